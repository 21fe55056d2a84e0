//! What watchers saw, on disk: a folder for each cluster id, of small files that are only ever replaced whole.
//!
//! Every writer has files of its own, and a reader merges whatever is there. So no process waits for
//! another, a crash leaves nothing to repair, and a damaged file costs only its own time.

mod block;
#[cfg(test)]
mod tests;
mod tidy;
mod usual;
pub(super) mod v1;

use std::{
    io::{self, ErrorKind, Read},
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use block::{Block, Grid, Seen};
use lagtop_common::{
    disk::{Access, Disk, File},
    model::{Timestamp, text::printable},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
pub use usual::Habits;

use super::incidents::{Incident, join};

/// An incident that nobody has confirmed for this long is no longer known to go on.
const CONFIRMED_FOR: Duration = Duration::from_secs(90);
/// A file can be merged away between the listing and the reading.
const LISTINGS: usize = 3;

/// The `[history]` table of `config.toml`. Both cover all clusters together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub keep_days: NonZeroU32,
    pub max_mib: NonZeroU32,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            keep_days: const { NonZeroU32::new(14).unwrap() },
            max_mib: const { NonZeroU32::new(256).unwrap() },
        }
    }
}

/// The time that one file covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Minute,
    Hour,
    Day,
}

impl Tier {
    fn name(self) -> &'static str {
        match self {
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
        }
    }

    /// Of the file that holds this time.
    pub fn grid(self, time: Timestamp) -> Grid {
        let (seconds, cells) = match self {
            Self::Minute => (10, 6),
            Self::Hour => (60, 60),
            Self::Day => (600, 144),
        };
        let past_the_start = time.0.rem_euclid(i64::from(seconds * cells) * 1_000);
        Grid {
            start: Timestamp(time.0.saturating_sub(past_the_start)),
            step: Duration::from_secs(seconds.into()),
            cells,
        }
    }
}

struct Listed {
    tier: Tier,
    grid: Grid,
    path: PathBuf,
}

impl Listed {
    /// A replacement that has not been finished, and may never be.
    fn is_draft(&self) -> bool {
        self.path.extension().is_some_and(|it| it == "new")
    }
}

/// Cheap to clone. Every call blocks, and a reading one gives what it can and warns of the rest.
#[derive(Clone)]
pub struct Store {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    retention: Retention,
    has_warned: Arc<AtomicBool>,
}

impl Store {
    pub fn new(disk: Arc<dyn Disk>, root: PathBuf, retention: Retention) -> Self {
        Self {
            disk,
            root,
            retention,
            has_warned: Arc::default(),
        }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Those that lasted until `since` or later, in the order in which they began.
    pub fn incidents(&self, cluster: &str, since: Timestamp, now: Timestamp) -> Vec<Incident> {
        let mut incidents = Vec::new();
        // An incident is in the file of the time at which it was last seen.
        let is_wanted = |grid: Grid| grid.end() > since;
        self.visit(cluster, is_wanted, |_, file| {
            incidents.extend(v1::incidents(file)?);
            Ok(())
        });
        let mut incidents = join(incidents);
        let is_stale = |it: &&mut Incident| now.since(it.last_seen) > CONFIRMED_FOR;
        (incidents.iter_mut().filter(is_stale)).for_each(Incident::leave);
        incidents
    }

    pub fn lag(&self, cluster: &str, grid: Grid, wanted: impl Fn(&str) -> bool) -> Block {
        let mut block = Block::new(grid);
        let overlaps = |it: Grid| !grid.cells_in(it.start..it.end()).is_empty();
        self.visit(cluster, overlaps, |from, file| {
            v1::rows(file, &wanted, |id, cells| block.add_row(id, from, cells))
        });
        block
    }

    /// Replaces what this `writer` wrote for that time before.
    pub(super) fn write(
        &self,
        cluster: &str,
        writer: u64,
        block: &Block,
        incidents: &[Arc<Incident>],
    ) -> io::Result<()> {
        let folder = self.folder(cluster);
        self.disk.create_folder(&folder)?;
        let path = file_path(&folder, Tier::Minute, block.grid, writer);
        self.disk.replace(&path, &v1::encode(block, incidents)?)
    }

    /// A file may be visited twice.
    fn visit(
        &self,
        cluster: &str,
        is_wanted: impl Fn(Grid) -> bool,
        mut each: impl FnMut(Grid, &dyn File) -> io::Result<()>,
    ) {
        let folder = self.folder(cluster);
        for _ in 0..LISTINGS {
            let mut is_whole = true;
            let files = match self.list(&folder) {
                Ok(files) => files.into_iter(),
                Err(error) => return self.warn_unread(&folder, &error),
            };
            for it in files.filter(|it| !it.is_draft() && is_wanted(it.grid)) {
                let file = self.disk.open(&it.path, Access::Read);
                match file.and_then(|file| each(it.grid, &*file)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => is_whole = false,
                    Err(error) => self.warn_unread(&it.path, &error),
                    Ok(()) => {}
                }
            }
            if is_whole {
                return;
            }
        }
    }

    /// Passes over names that are not ours.
    fn list(&self, folder: &Path) -> io::Result<Vec<Listed>> {
        let listed = |name: &String| {
            let (tier, rest) = name.split_once('-')?;
            let mut tiers = [Tier::Minute, Tier::Hour, Tier::Day].into_iter();
            let tier = tiers.find(|it| it.name() == tier)?;
            let grid = tier.grid(Timestamp(rest.split_once('-')?.0.parse().ok()?));
            let path = folder.join(name);
            Some(Listed { tier, grid, path })
        };
        match self.disk.list(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            names => Ok(names?.iter().filter_map(listed).collect()),
        }
    }

    fn folder(&self, cluster: &str) -> PathBuf {
        self.root.join(file_name(cluster))
    }

    /// Once, since a dashboard reads again and again.
    fn warn_unread(&self, path: &Path, error: &io::Error) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            let path = path.display().to_string();
            let path = printable(&path);
            tracing::warn!("some history is left out: cannot read {path}: {error}");
        }
    }
}

fn file_path(folder: &Path, tier: Tier, grid: Grid, writer: u64) -> PathBuf {
    folder.join(format!("{}-{}-{writer:016x}", tier.name(), grid.start.0))
}

/// Any text as one short name in a folder.
pub fn file_name(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    const MAX_BYTES: usize = 200;
    let name = utf8_percent_encode(text, ESCAPED).to_string();
    if (1..=MAX_BYTES).contains(&name.len()) {
        return name;
    }
    let sum = lagtop_common::format::checksum(&[text.as_bytes()]);
    format!("{name:.MAX_BYTES$}-{sum:08x}")
}

/// A JSON file with a `version`; the default if there is none. A newer one is `Unsupported`.
pub fn read_versioned<T: DeserializeOwned + Default>(
    disk: &dyn Disk,
    path: &Path,
    newest: u32,
    max_bytes: u64,
) -> io::Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut json = match disk.size(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
        Ok(size) if size > max_bytes => return Err(ErrorKind::FileTooLarge.into()),
        _ => disk.read(path)?,
    };
    if json.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes()) {
        let packed = std::mem::take(&mut json);
        (zstd::Decoder::with_buffer(&packed[..])?.take(max_bytes)).read_to_end(&mut json)?;
    }
    if serde_json::from_slice::<Versioned>(&json)?.version > newest {
        let why = "it is from a newer lagtop";
        return Err(io::Error::new(ErrorKind::Unsupported, why));
    }
    Ok(serde_json::from_slice(&json)?)
}
