//! Where a recording is written: a file or memory. At its size cap the oldest polls make room.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use lagtop_common::{
    disk::{Access, Disk, File, RealDisk},
    model::Timestamp,
};

use super::{
    Entry,
    codec::Codec,
    frames::{Kind, encode_header},
};
use crate::lag::Thresholds;

/// The cap is shared among about this many reels, each of which begins with a whole frame.
const REELS: u64 = 8;
const COPY_BYTES: u64 = 1 << 20;

pub struct Tape {
    header: Vec<u8>,
    max_bytes: u64,
    codec: Codec,
    /// Oldest first.
    reels: VecDeque<Reel>,
    latest: Timestamp,
    medium: Medium,
}

struct Reel {
    began: Timestamp,
    bytes: u64,
}

enum Medium {
    Memory(VecDeque<u8>),
    File(PathBuf, Arc<dyn File>),
}

impl Tape {
    pub fn in_memory(thresholds: &Thresholds, max_bytes: u64) -> Self {
        // One that grew by doubling would come to use twice the cap.
        let ring = VecDeque::with_capacity(max_bytes as usize);
        Self::on(Medium::Memory(ring), thresholds, max_bytes)
    }

    /// Refuses a file that exists: it may be the only record of an incident.
    pub fn create(path: &Path, thresholds: &Thresholds, max_bytes: u64) -> io::Result<Self> {
        let file = create_new(path)?;
        file.write_at(0, &[&encode_header(thresholds)])?;
        Ok(Self::on(
            Medium::File(path.to_owned(), file),
            thresholds,
            max_bytes,
        ))
    }

    fn on(medium: Medium, thresholds: &Thresholds, max_bytes: u64) -> Self {
        Self {
            header: encode_header(thresholds),
            max_bytes,
            codec: Codec::default(),
            reels: VecDeque::new(),
            latest: Timestamp::default(),
            medium,
        }
    }

    pub fn append(&mut self, entry: Entry) -> io::Result<()> {
        self.latest = entry.time();
        let reel_is_full = self
            .reels
            .back()
            .is_none_or(|reel| reel.bytes >= self.max_bytes / REELS);
        if reel_is_full {
            self.codec = Codec::default();
            self.reels.push_back(Reel {
                began: self.latest,
                bytes: 0,
            });
        }
        let frame = self.codec.encode(entry)?;
        debug_assert!(!reel_is_full || frame.kind != Kind::Changes);
        let frame = frame.encode();
        self.make_room(frame.len() as u64)?;
        let size = self.size();
        match &mut self.medium {
            Medium::Memory(bytes) => bytes.extend(&frame),
            Medium::File(_, file) => file.write_at(size, &[&frame])?,
        }
        if let Some(reel) = self.reels.back_mut() {
            reel.bytes += frame.len() as u64;
        }
        Ok(())
    }

    fn size(&self) -> u64 {
        self.header.len() as u64 + self.reels.iter().map(|reel| reel.bytes).sum::<u64>()
    }

    fn make_room(&mut self, needed: u64) -> io::Result<()> {
        let old_size = self.size();
        while self.size() + needed > self.max_bytes && self.reels.len() > 1 {
            self.reels.pop_front();
        }
        let dropped = old_size - self.size();
        let is_too_small = self.size() + needed > self.max_bytes;
        match &mut self.medium {
            Medium::Memory(bytes) => drop(bytes.drain(..dropped as usize)),
            Medium::File(..) if is_too_small => {
                return Err(io::Error::other(
                    "the size cap is too small for this cluster; raise --max-size",
                ));
            }
            Medium::File(..) if dropped == 0 => {}
            Medium::File(path, file) => {
                *file = rewrite(
                    path,
                    &**file,
                    &self.header,
                    self.header.len() as u64 + dropped..old_size,
                )?
            }
        }
        Ok(())
    }

    /// Writes what is held in memory to a new file, and returns the time that it spans.
    pub fn save(&self, path: &Path) -> io::Result<Duration> {
        let (Medium::Memory(bytes), Some(oldest)) = (&self.medium, self.reels.front()) else {
            return Err(io::Error::other("no history is held"));
        };
        let (front, back) = bytes.as_slices();
        let file = create_new(path)?;
        file.write_at(0, &[&self.header, front, back])?;
        file.sync()?;
        Ok(self.latest.since(oldest.began))
    }
}

fn create_new(path: &Path) -> io::Result<Arc<dyn File>> {
    let file = RealDisk.open(path, Access::Create)?;
    if file.size()? > 0 {
        return Err(io::Error::new(
            ErrorKind::AlreadyExists,
            "the file exists; choose another name, or remove it",
        ));
    }
    Ok(file)
}

/// Replaces the file with its header and one stretch of it. A crash leaves the old file or the new.
fn rewrite(
    path: &Path,
    old: &dyn File,
    header: &[u8],
    kept: std::ops::Range<u64>,
) -> io::Result<Arc<dyn File>> {
    let draft = path.with_added_extension("new");
    let new = RealDisk.open(&draft, Access::Create)?;
    new.truncate(0)?;
    new.write_at(0, &[header])?;
    for position in kept.clone().step_by(COPY_BYTES as usize) {
        let mut piece = vec![0; COPY_BYTES.min(kept.end - position) as usize];
        old.read_at(position, &mut piece)?;
        new.write_at(header.len() as u64 + position - kept.start, &[&piece])?;
    }
    new.sync()?;
    RealDisk.rename(&draft, path)?;
    Ok(new)
}
