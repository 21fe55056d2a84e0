//! A segment's sparse index by offset and by time.
//!
//! Slot `n` describes the batch that holds byte `(n + 1) * 64 KiB`, so a segment's size alone says how many
//! slots it has. The index file is a cache: it is never synced, and what it lacks is rebuilt from the segment.

use std::path::Path;

use bytes::{Buf, BufMut};
use lagtop_common::{
    disk::{Access, Disk},
    format,
    model::{Offset, Timestamp},
};

use super::walk::Walk;

const SLOT_BYTES: u64 = if cfg!(test) { 256 } else { 64 << 10 };
const ENTRY_BYTES: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub offset: Offset,
    pub position: u64,
    /// The greatest timestamp before this batch in the segment.
    pub latest_before: Timestamp,
}

impl Entry {
    pub fn first(base: Offset) -> Self {
        Self {
            offset: base,
            position: 0,
            latest_before: Timestamp(-1),
        }
    }

    fn encode(&self, output: &mut Vec<u8>) {
        let start = output.len();
        output.put_i64(self.offset);
        output.put_u64(self.position);
        output.put_i64(self.latest_before.0);
        output.put_u32(format::checksum(&[&output[start..]]));
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let checksum = format::checksum(&[&bytes[..ENTRY_BYTES - 4]]);
        let entry = Self {
            offset: bytes.get_i64(),
            position: bytes.get_u64(),
            latest_before: Timestamp(bytes.get_i64()),
        };
        (bytes.get_u32() == checksum).then_some(entry)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Seek {
    Offset(Offset),
    Time(Timestamp),
}

impl Seek {
    /// Whether nothing that is sought lies before the entry.
    fn may_start_at(self, entry: &Entry) -> bool {
        match self {
            Self::Offset(offset) => entry.offset <= offset,
            Self::Time(time) => entry.latest_before < time,
        }
    }
}

#[derive(Debug)]
pub struct Index {
    /// How many slots, from before this process, are still only on disk.
    unloaded: usize,
    /// The slots after those.
    entries: Vec<Entry>,
    /// How many slots have been written to the file.
    stored: usize,
}

fn slots(segment_size: u64) -> usize {
    (segment_size.saturating_sub(1) / SLOT_BYTES) as usize
}

impl Index {
    pub fn unloaded(segment_size: u64) -> Self {
        Self {
            unloaded: slots(segment_size),
            entries: Vec::new(),
            stored: slots(segment_size),
        }
    }

    /// Notes a batch that has brought the segment to `segment_size`.
    pub fn add(&mut self, entry: Entry, segment_size: u64) {
        (self.entries).resize(slots(segment_size) - self.unloaded, entry);
    }

    pub fn must_load_for(&self, seek: Seek) -> bool {
        self.unloaded > 0 && !(self.entries.first()).is_some_and(|entry| seek.may_start_at(entry))
    }

    /// The last entry from which a walk finds what is sought.
    pub fn find(&self, seek: Seek) -> Option<Entry> {
        let usable = (self.entries).partition_point(|entry| seek.may_start_at(entry));
        self.entries[..usable].last().copied()
    }

    /// Reads the slots that are on disk. `whole` stands at the start of the segment.
    pub fn load(&mut self, disk: &dyn Disk, mut whole: Walk) {
        let path = whole.path.with_extension("index");
        let file = disk.read(&path).unwrap_or_default();
        let mut older: Vec<_> = (file.chunks_exact(ENTRY_BYTES).take(self.unloaded))
            .map_while(Entry::decode)
            .take_while(|entry| entry.position < whole.rest.len() as u64)
            .collect();
        let found = older.len();

        let mut entry = older.last().copied().unwrap_or(Entry::first(whole.offset));
        whole.rest = &whole.rest[entry.position as usize..];
        (whole.position, whole.offset) = (entry.position, entry.offset);
        while older.len() < self.unloaded
            && let Ok(Some(batch)) = whole.next_verified()
        {
            older.resize(slots(whole.position).min(self.unloaded), entry);
            entry = Entry {
                offset: whole.offset,
                position: whole.position,
                latest_before: entry.latest_before.max(batch.header.max_timestamp()),
            };
        }
        write(disk, &path, found, &older[found..]);

        // Slots beyond damage lead to the damage, where a read reports it.
        older.resize(self.unloaded, entry);
        self.entries.splice(..0, older);
        self.unloaded = 0;
    }

    /// Writes the slots that describe synced bytes, which no crash can take back.
    pub fn store(&mut self, disk: &dyn Disk, segment: &Path, synced_size: u64) {
        let due = slots(synced_size);
        if due > self.stored {
            let entries = &self.entries[self.stored - self.unloaded..due - self.unloaded];
            write(disk, &segment.with_extension("index"), self.stored, entries);
            self.stored = due;
        }
    }
}

fn write(disk: &dyn Disk, path: &Path, first_slot: usize, entries: &[Entry]) {
    if entries.is_empty() {
        return;
    }
    let mut bytes = Vec::with_capacity(entries.len() * ENTRY_BYTES);
    entries.iter().for_each(|entry| entry.encode(&mut bytes));
    // A failure costs only a rebuild.
    let _ = (disk.open(path, Access::Create))
        .and_then(|file| file.write_at((first_slot * ENTRY_BYTES) as u64, &[&bytes]));
}
