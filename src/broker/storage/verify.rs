//! Reads every byte of a data folder's logs, and on request rewrites damaged segments without the damage.

use std::{ops::Range, path::Path, sync::Arc};

use bytes::Bytes;

use super::{
    Damage, Result, StorageError,
    checkpoint::{Checkpoint, Recorded},
    error::IoContext,
    folder::Folder,
    rewrite::Rewrite,
    segment::{Facts, SegmentName, View, remove_files},
};
use crate::common::{
    disk::{Access, Disk},
    format::batch::Batch,
    model::{Offset, Timestamp, TopicPartition},
};

/// Added to the name of a file that a repair has replaced.
const DAMAGED_EXTENSION: &str = "damaged";

#[derive(Debug, Default)]
pub struct Report {
    pub partitions: usize,
    pub bytes: u64,
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    Lost {
        damage: Damage,
        partition: TopicPartition,
        offsets: Range<Offset>,
    },
    /// An unfinished write past the checkpoint, which the next start cuts off.
    TornTail(Damage),
    Checkpoint(Damage),
}

/// Needs the folder's lock. A repair keeps each file that it replaces, under another name.
pub fn verify(disk: Arc<dyn Disk>, path: &Path, repair: bool) -> Result<Report> {
    let (folder, _lock) = Folder::open(disk.clone(), path)?;
    let mut report = Report::default();
    let boot_id = disk.boot_id();
    let checkpoint = Checkpoint::new(path, boot_id);
    let mut recorded = match checkpoint.read(&*disk) {
        Err(StorageError::Damaged(damage)) => {
            if repair {
                set_aside(&*disk, &checkpoint.path)?;
            }
            report.findings.push(Finding::Checkpoint(damage));
            Default::default()
        }
        contents => contents?,
    };
    for listing in folder.list()? {
        for partition in 0..listing.entry.partitions {
            let first = (listing.segments).partition_point(|name| name.partition < partition);
            let end = (listing.segments).partition_point(|name| name.partition <= partition);
            let mut check = Check {
                disk: &*disk,
                folder: &listing.folder,
                partition: TopicPartition::new(listing.entry.name.clone(), partition),
                recorded: (recorded.logs.remove(&(listing.entry.id, partition)))
                    .unwrap_or_default(),
                power_was_cut: recorded.boot_id.is_some_and(|then| then != boot_id),
                repair,
                report: &mut report,
            };
            check.log(&listing.segments[first..end])?;
        }
    }
    Ok(report)
}

fn set_aside(disk: &dyn Disk, path: &Path) -> Result<()> {
    let kept = path.with_added_extension(DAMAGED_EXTENSION);
    disk.rename(path, &kept).cannot("rename", path)
}

struct Check<'a> {
    disk: &'a dyn Disk,
    folder: &'a Path,
    partition: TopicPartition,
    recorded: Recorded,
    power_was_cut: bool,
    repair: bool,
    report: &'a mut Report,
}

impl Check<'_> {
    fn log(&mut self, names: &[SegmentName]) -> Result<()> {
        self.report.partitions += 1;
        let mut end = None;
        for (index, name) in names.iter().enumerate() {
            // A file that compaction has superseded is removed at the next start.
            if end.is_some_and(|end| name.base < end) {
                continue;
            }
            let later = &names[index + 1..];
            match self.segment(*name, later)? {
                Some(next) => end = Some(next),
                None => return Ok(()),
            }
        }
        if end.is_none() && self.recorded.end() > 0 {
            let name = SegmentName {
                partition: self.partition.partition,
                base: self.recorded.start.min(self.recorded.end() - 1),
                generation: 0,
            };
            let damage = Damage::new(
                &self.folder.join(name.to_string()),
                0,
                "the file is missing",
            );
            self.lose(damage, name.base..self.recorded.end());
            if self.repair {
                self.rewrite(name, &[], self.recorded.end())?;
            }
        }
        Ok(())
    }

    /// Returns the offset that the segment reaches once repaired, or `None` if the log is torn here.
    fn segment(&mut self, name: SegmentName, later: &[SegmentName]) -> Result<Option<Offset>> {
        let view = self.map(name)?;
        self.report.bytes += view.bytes.len() as u64;
        let durable_end = self.recorded.end();
        let findings_before = self.report.findings.len();
        let (mut walk, mut sound, mut run) = (view.walk(), Vec::new(), view.walk().rest);
        let next = loop {
            let fault = match walk.next_verified() {
                Ok(Some(_)) => continue,
                Ok(None) => None,
                Err(damage) => Some(damage),
            };
            sound.push(&run[..run.len() - walk.rest.len()]);
            let reached = walk.offset;
            let successor = later
                .iter()
                .map(|later| later.base)
                .find(|base| *base >= reached && *base > name.base);
            let due = successor.unwrap_or(durable_end.max(reached));
            let damage = match fault {
                Some(damage) => damage,
                None if reached < due => {
                    walk.damage("the file ends early, or the next one is missing")
                }
                None => break reached,
            };
            let is_tail =
                self.power_was_cut || (successor.is_none() && !walk.has_sound_successor());
            if reached >= durable_end && is_tail {
                self.report.findings.push(Finding::TornTail(damage));
                if findings_before + 1 == self.report.findings.len() {
                    return Ok(None);
                }
                break reached;
            }
            if !walk.skip_damage() {
                self.lose(damage, reached..due);
                break due;
            }
            self.lose(damage, reached..walk.offset);
            run = walk.rest;
        };
        if self.repair && self.report.findings.len() > findings_before {
            self.rewrite(name, &sound, next)?;
            set_aside(self.disk, &view.path)?;
            remove_files(self.disk, &view.path)?;
        }
        Ok(Some(next))
    }

    fn map(&self, name: SegmentName) -> Result<View> {
        let path = self.folder.join(name.to_string());
        let file = self.disk.open(&path, Access::Read).cannot("open", &path)?;
        let bytes = match file.size().cannot("measure", &path)? as usize {
            0 => Bytes::new(),
            size => file.map(size).cannot("map", &path)?.slice(0..size),
        };
        Ok(View {
            bytes,
            path: path.into(),
            position: 0,
            offset: name.base,
        })
    }

    fn lose(&mut self, damage: Damage, offsets: Range<Offset>) {
        let partition = self.partition.clone();
        (self.report.findings).push(Finding::Lost {
            damage,
            partition,
            offsets,
        });
    }

    fn rewrite(&self, name: SegmentName, sound: &[&[u8]], next: Offset) -> Result<()> {
        let mut output = Rewrite::begin(self.disk, self.folder, name)?;
        (sound.iter().flat_map(|run| Batch::all(run).flatten()))
            .try_for_each(|batch| output.push(&batch))?;
        output.cover(&Facts {
            next,
            ..Facts::empty(name, Timestamp::now())
        });
        output.finish()?;
        self.disk
            .sync_folder(self.folder)
            .cannot("sync", self.folder)
    }
}
