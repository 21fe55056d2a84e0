//! Merges old files into coarser ones, and removes what is beyond the limits. One process at a time does it.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::Path,
    time::Duration,
};

use lagtop_common::{disk::Access, model::Timestamp};

use super::{Block, Grid, Listed, Store, Tier, file_path, v1};
use crate::monitor::incidents::{Incident, join};

/// No cluster's folder has a dot in its name.
const LOCK: &str = "tidy.lock";
const DAY: Duration = Duration::from_hours(24);
/// Each tier takes over a period once that has been over for so long.
const MERGED_AFTER: [(Tier, Duration); 2] = [
    (Tier::Day, Duration::from_hours(48)),
    (Tier::Hour, Duration::from_hours(1)),
];

impl Store {
    /// For every cluster, also those that nobody watches any more.
    pub(in crate::monitor) fn tidy(&self, now: Timestamp) -> io::Result<()> {
        let Some(_lock) = self.disk.try_lock(&self.root.join(LOCK))? else {
            return Ok(());
        };
        let names = self.disk.list(&self.root)?.into_iter();
        let clusters = names.filter(|name| !name.contains('.'));
        let folders: Vec<_> = clusters.map(|name| self.root.join(name)).collect();
        // First, since on a full disk a merge needs the room.
        let listings = folders.iter().flat_map(|folder| self.list(folder));
        self.expire(listings.flatten().collect(), now)?;
        for folder in &folders {
            let mut merges = BTreeMap::<_, Vec<_>>::new();
            for file in self.list(folder).unwrap_or_default() {
                let due = MERGED_AFTER.into_iter().find_map(|(tier, wait)| {
                    let grid = tier.grid(file.grid.start);
                    (tier >= file.tier && grid.end() + wait <= now).then_some((tier, grid))
                });
                if let Some(target) = due {
                    merges.entry(target).or_default().push(file);
                }
            }
            merges.retain(|(tier, _), files| files.len() > 1 || files[0].tier != *tier);
            for ((tier, grid), files) in merges {
                self.merge(folder, tier, grid, &files)?;
            }
        }
        Ok(())
    }

    fn expire(&self, mut files: Vec<Listed>, now: Timestamp) -> io::Result<()> {
        let mut room = Some(u64::from(self.retention.max_mib.get()) << 20);
        files.sort_by_key(|file| std::cmp::Reverse(file.grid.end()));
        let oldest = borne_out(&files, now) - DAY * self.retention.keep_days.get();
        for file in files {
            const DISK_BLOCK: u64 = 4_096;
            let size = self.disk.size(&file.path).unwrap_or(0);
            room = room.and_then(|room| room.checked_sub(size.next_multiple_of(DISK_BLOCK)));
            if room.is_none() || file.grid.end() <= oldest {
                self.disk.remove(&file.path)?;
            }
        }
        Ok(())
    }

    /// A crash part way leaves some time in two files, which changes no answer.
    fn merge(&self, folder: &Path, tier: Tier, grid: Grid, files: &[Listed]) -> io::Result<()> {
        let (mut block, mut incidents, mut spent) = (Block::new(grid), Vec::new(), Vec::new());
        for file in files {
            match self.add_file(file, &mut block, &mut incidents) {
                Err(error) => {
                    self.warn_unread(&file.path, &error);
                    spent.extend((error.kind() == ErrorKind::InvalidData).then_some(file));
                }
                Ok(()) => spent.push(file),
            }
        }
        // What remains beside the merged file may be a newer lagtop's.
        if matches!(spent[..], []) || matches!(spent[..], [only] if only.tier == tier) {
            return Ok(());
        }
        let path = file_path(folder, tier, grid, fastrand::u64(..));
        let incidents = Vec::from_iter(join(incidents).into_iter().map(Into::into));
        (self.disk).replace(&path, &v1::encode(&block, &incidents)?)?;
        spent.iter().try_for_each(|it| self.disk.remove(&it.path))
    }

    fn add_file(&self, it: &Listed, block: &mut Block, all: &mut Vec<Incident>) -> io::Result<()> {
        if it.is_draft() {
            return Ok(());
        }
        let file = self.disk.open(&it.path, Access::Read)?;
        all.extend(v1::incidents(&*file)?);
        let add = |group, cells: &[_]| block.add_row(group, it.grid, cells);
        v1::rows(&*file, |_| true, add)
    }
}

/// The present, less any gap in the last day's worth of `files`, which come newest first.
///
/// A clock that jumps a year ahead so expires nothing, unless it stays there for a day of watching.
fn borne_out(files: &[Listed], now: Timestamp) -> Timestamp {
    let (mut from, mut covered) = (now, Duration::ZERO);
    for grid in files.iter().map(|file| file.grid) {
        if grid.start < from && covered < DAY {
            covered += from.min(grid.end()).since(grid.start);
            from = grid.start;
        }
    }
    from + covered
}
