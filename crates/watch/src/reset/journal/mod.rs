//! The record of every change: a folder with one file for each, named by its number.
//!
//! A file is only ever replaced whole, by the process that added it, so readers need no lock and a
//! crash leaves either version. The lock is held just to hand out a number.

mod entry;
mod file;
mod last;
#[cfg(test)]
mod tests;

use std::{
    io::{self, ErrorKind},
    path::PathBuf,
    sync::Arc,
};

pub use entry::{Entry, Outcome, Row, Side};
use lagtop_common::disk::{Disk, RealDisk};
pub use last::LastChange;

use super::error::{Error, refuse};

const EXTENSION: &str = ".change";
/// Room for some 400,000 partitions without metadata.
const MAX_ENTRY_BYTES: u64 = 128 << 20;

#[derive(Clone)]
pub struct Journal {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// A sentence for each file that could not be read.
    pub unreadable: Vec<String>,
}

impl Journal {
    /// Touches nothing until it is used.
    pub fn at(folder: PathBuf) -> Self {
        Self::on(Arc::new(RealDisk), folder)
    }

    pub fn on(disk: Arc<dyn Disk>, folder: PathBuf) -> Self {
        Self { disk, folder }
    }

    /// The newest entries that are `wanted`.
    pub fn list(&self, limit: usize, wanted: impl Fn(&Entry) -> bool) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        for id in self.ids()? {
            if listing.entries.len() == limit {
                break;
            }
            match self.entry(id) {
                Ok(entry) => listing.entries.extend(Some(entry).filter(&wanted)),
                Err(error) => listing.unreadable.push(error.to_string()),
            }
        }
        Ok(listing)
    }

    pub fn entry(&self, id: u64) -> Result<Entry, Error> {
        let path = self.path(id);
        let entry = match self.disk.size(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                refuse!("the journal has no change {id}")
            }
            Ok(size) if size > MAX_ENTRY_BYTES => Err("it is too large".to_owned()),
            _ => (self.disk.read(&path))
                .map_err(|error| error.to_string())
                .and_then(|bytes| file::decode(id, &bytes)),
        };
        entry.map_err(|why| {
            Error::Journal(format!(
                "cannot read change {id} in {}: {why}",
                path.display()
            ))
        })
    }

    /// Gives the entry its number, and returns once it is durable.
    pub(super) fn add(&self, mut entry: Entry) -> Result<Entry, Error> {
        let failed = |error: io::Error| {
            let folder = self.folder.display();
            Error::Journal(format!(
                "cannot write the journal in {folder}: {error}; nothing was changed"
            ))
        };
        self.disk
            .create_folder_durably(&self.folder)
            .map_err(failed)?;
        let _lock = self.disk.lock(&self.folder.join("lock")).map_err(failed)?;
        entry.id = self.ids()?.first().map_or(1, |last| last.saturating_add(1));
        self.write(&entry).map_err(failed)?;
        Ok(entry)
    }

    pub(super) fn update(&self, entry: &Entry) -> Result<(), Error> {
        self.write(entry).map_err(|error| {
            Error::Journal(format!(
                "the journal has the old offsets of change {}, but could not take its outcome: {error}",
                entry.id
            ))
        })
    }

    /// Runs `work` where waiting for the disk holds up no other task.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let journal = self.clone();
        let done = tokio::task::spawn_blocking(move || work(journal)).await;
        done.map_err(|error| Error::Journal(format!("the journal failed: {error}")))?
    }

    fn write(&self, entry: &Entry) -> io::Result<()> {
        let bytes = file::encode(entry);
        if bytes.len() as u64 > MAX_ENTRY_BYTES {
            return Err(io::Error::other(
                "the change is over 128 MiB; split it by topic",
            ));
        }
        self.disk.replace(&self.path(entry.id), &bytes)
    }

    /// Newest first.
    fn ids(&self) -> Result<Vec<u64>, Error> {
        let names = match self.disk.list(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names.map_err(|error| {
                let folder = self.folder.display();
                Error::Journal(format!("cannot read the journal in {folder}: {error}"))
            })?,
        };
        let id = |name: &String| name.strip_suffix(EXTENSION)?.parse().ok();
        let mut ids: Vec<u64> = names.iter().filter_map(id).collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        Ok(ids)
    }

    fn path(&self, id: u64) -> PathBuf {
        self.folder.join(format!("{id:06}{EXTENSION}"))
    }
}
