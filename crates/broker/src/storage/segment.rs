//! One file of a log: its name, what is known of it, and a view of its bytes.

use std::{
    cmp::Reverse,
    fmt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use lagtop_common::{
    disk::Disk,
    format::batch::Batch,
    model::{Offset, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::{
    Result,
    error::IoContext,
    files::Files,
    index::{Entry, Index, Seek},
    walk::Walk,
};

/// `PARTITION-BASE-GENERATION.log`. A rewritten segment gets the next generation, and supersedes every
/// file whose offsets it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentName {
    pub partition: i32,
    pub base: Offset,
    pub generation: u32,
}

impl SegmentName {
    pub fn parse(file_name: &str) -> Option<Self> {
        let mut parts = file_name.strip_suffix(".log")?.splitn(3, '-');
        let name = Self {
            partition: parts.next()?.parse().ok()?,
            base: parts.next()?.parse().ok()?,
            generation: parts.next()?.parse().ok()?,
        };
        (name.to_string() == file_name).then_some(name)
    }

    pub fn next_generation(self) -> Self {
        Self {
            generation: self.generation.saturating_add(1),
            ..self
        }
    }

    /// Puts a superseding file before those that it supersedes.
    pub fn sort_key(&self) -> impl Ord + use<> {
        (self.partition, self.base, Reverse(self.generation))
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}-{:020}-{}.log",
            self.partition, self.base, self.generation
        )
    }
}

/// What the checkpoint keeps of a segment, so that a restart need not read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub name: SegmentName,
    pub next: Offset,
    pub size: u64,
    /// The greatest record timestamp, or -1.
    pub latest: Timestamp,
    /// The time of the first batch, by [`State::time_of`](super::log::State::time_of).
    pub began: Timestamp,
    pub last_written: Timestamp,
}

impl Facts {
    pub fn empty(name: SegmentName, now: Timestamp) -> Self {
        Self {
            name,
            next: name.base,
            size: 0,
            latest: Timestamp(-1),
            began: now,
            last_written: now,
        }
    }

    /// The greatest stamp, or for records without one the time of the last write.
    pub fn newest(&self) -> Timestamp {
        match self.latest.0 {
            0.. => self.latest,
            _ => self.last_written,
        }
    }
}

#[derive(Debug)]
pub struct Segment {
    /// Names this segment's descriptor and map in [`Files`].
    pub id: u64,
    pub path: Arc<Path>,
    pub facts: Facts,
    pub synced_size: u64,
    pub index: Index,
}

impl Segment {
    /// A segment whose bytes, as far as `facts` describes them, are synced.
    pub fn new(folder: &Path, facts: Facts) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            path: folder.join(facts.name.to_string()).into(),
            facts,
            synced_size: facts.size,
            index: Index::unloaded(facts.size),
        }
    }

    /// Publishes a batch that has been written at the end of the file.
    pub fn note(&mut self, batch: &Batch, time: Timestamp, now: Timestamp) {
        let facts = &mut self.facts;
        let entry = Entry {
            offset: facts.next,
            position: facts.size,
            latest_before: facts.latest,
        };
        if facts.size == 0 {
            facts.began = time;
        }
        facts.last_written = now;
        facts.next = batch.header.next_offset();
        facts.size += batch.size() as u64;
        facts.latest = facts.latest.max(batch.header.max_timestamp());
        self.index.add(entry, facts.size);
    }

    /// The bytes from a little before what is sought to the end.
    pub fn seek(&mut self, files: &Files, seek: Seek) -> Result<View> {
        if self.index.must_load_for(seek) {
            let whole = self.whole(files)?;
            self.index.load(&*files.disk, whole.walk());
        }
        match self.index.find(seek) {
            Some(entry) => self.view(files, entry),
            None => self.whole(files),
        }
    }

    pub fn whole(&self, files: &Files) -> Result<View> {
        self.view(files, Entry::first(self.facts.name.base))
    }

    fn view(&self, files: &Files, from: Entry) -> Result<View> {
        Ok(View {
            bytes: files.bytes(self, from.position)?,
            path: self.path.clone(),
            position: from.position,
            offset: from.offset,
        })
    }
}

/// Removes a segment's file and its index.
pub fn remove_files(disk: &dyn Disk, segment: &Path) -> Result<()> {
    let index = segment.with_extension("index");
    disk.remove(&index).cannot("remove", &index)?;
    disk.remove(segment).cannot("remove", segment)
}

/// The end of a segment, from the start of a batch. It stays readable when the segment is removed.
pub struct View {
    pub bytes: Bytes,
    pub path: Arc<Path>,
    pub position: u64,
    pub offset: Offset,
}

impl View {
    pub fn walk(&self) -> Walk<'_> {
        Walk {
            path: &self.path,
            rest: &self.bytes,
            position: self.position,
            offset: self.offset,
        }
    }
}
