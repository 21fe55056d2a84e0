//! The recovery checkpoint: one file that says, for every log, what is known to be synced.
//!
//! Each round appends one frame with the logs and producers that changed, so its cost follows the activity
//! and not the number of either. The file is rewritten as a single frame when it has doubled.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Buf;
use lagtop_common::{
    disk::{Access, Disk},
    format,
    model::{Offset, Timestamp, TopicId},
};
use serde::{Deserialize, Serialize};

use super::{
    Damage, Result,
    error::{IoContext, optional},
    files::Files,
    producers::{Aborted, Producers},
    segment::Facts,
};

pub const FILE_NAME: &str = "checkpoint";
const EXTRAS_VERSION: u8 = 1;
const REWRITE_SLACK_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 256 << 10 };

pub type LogKey = (TopicId, i32);

/// How far compaction has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cleaned {
    /// Below this, each key occurs once and no aborted record is left.
    pub until: Offset,
    /// Tombstones and markers below this offset have been all that is left of their data since this time.
    pub tombstones: Option<(Offset, Timestamp)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recorded {
    pub start: Offset,
    pub segments: Vec<Facts>,
    /// In a frame with `extra`, only those that have changed since the log's previous frame.
    pub producers: Producers,
    /// In a frame, only those since the log's previous frame.
    pub aborted: Vec<Aborted>,
    pub cleaned: Cleaned,
    /// `None` where an older lagtop wrote the log's last frame.
    #[serde(skip)]
    pub extra: Option<Extra>,
}

/// Stands after the logs in a frame, where an older lagtop does not look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extra {
    pub stamped_from: Offset,
    /// The producers that were last seen before this, and have no transaction open, are forgotten.
    pub producers_since: Timestamp,
}

impl Recorded {
    pub fn end(&self) -> Offset {
        self.segments.last().map_or(self.start, |last| last.next)
    }

    /// The last segment that begins at or before the offset.
    pub fn segment_at(&self, offset: Offset) -> Option<Facts> {
        let later = (self.segments).partition_point(|facts| facts.name.base <= offset);
        self.segments[..later].last().copied()
    }

    fn update(&mut self, mut newer: Self) {
        if newer.extra.is_some() {
            std::mem::swap(&mut self.producers, &mut newer.producers);
            newer.producers.update(std::mem::take(&mut self.producers));
        }
        let mut aborted = std::mem::take(&mut self.aborted);
        if let Some(first) = newer.aborted.first() {
            aborted.truncate(aborted.partition_point(|older| older.marker < first.marker));
        }
        aborted.append(&mut newer.aborted);
        let needed_from = newer.start.max(newer.cleaned.until);
        aborted.drain(..aborted.partition_point(|entry| entry.marker < needed_from));
        *self = Self { aborted, ..newer };
    }

    /// Left until all frames are in, since it takes a look at every producer.
    fn without_forgotten(mut self) -> Self {
        if let Some(extra) = self.extra {
            (self.producers).forget_silent_since(extra.producers_since - Duration::from_millis(1));
        }
        self
    }
}

/// The value in postcard, behind its length and its checksum.
pub fn frame(value: &impl Serialize, path: &Path) -> Result<Vec<u8>> {
    let body =
        (postcard::to_stdvec(value).map_err(std::io::Error::other)).cannot("encode", path)?;
    let (length, checksum) = (body.len() as u32, format::checksum(&[&body]));
    Ok([&length.to_be_bytes()[..], &checksum.to_be_bytes(), &body].concat())
}

/// Takes a frame off the front of `bytes`. One that is whole is taken off even if it is unsound.
pub fn unframe<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, checksum) = (bytes.try_get_u32().ok()?, bytes.try_get_u32().ok()?);
    let body = bytes.split_off(..length as usize)?;
    (format::checksum(&[body]) == checksum).then_some(body)
}

struct Frame {
    boot_id: u128,
    logs: Vec<(LogKey, Recorded)>,
    has_extras: bool,
}

impl Frame {
    fn new(boot_id: u128, logs: Vec<(LogKey, Recorded)>) -> Self {
        Self {
            boot_id,
            logs,
            has_extras: true,
        }
    }

    fn encode(&self, path: &Path) -> Result<Vec<u8>> {
        let extras: Vec<_> = self.logs.iter().map(|(_, log)| log.extra).collect();
        frame(&(self.boot_id, &self.logs, EXTRAS_VERSION, extras), path)
    }

    fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let ((boot_id, logs), rest) = postcard::take_from_bytes(unframe(bytes)?).ok()?;
        let mut frame = Self::new(boot_id, logs);
        match rest {
            [EXTRAS_VERSION, extras @ ..] => {
                let extras: Vec<_> = postcard::from_bytes(extras).ok()?;
                (frame.logs.iter_mut().zip(extras)).for_each(|((_, log), extra)| log.extra = extra);
            }
            _ => frame.has_extras = false,
        }
        Some(frame)
    }
}

#[derive(Default)]
pub struct Contents {
    pub logs: HashMap<LogKey, Recorded>,
    /// The boot in which the last frame was written. `None` if there is no checkpoint.
    pub boot_id: Option<u128>,
    /// Of the whole file.
    pub checksum: Option<u32>,
    /// For a log that is younger than the last frame.
    extra: Option<Extra>,
}

impl Contents {
    fn add(&mut self, frame: Frame) {
        self.boot_id = Some(frame.boot_id);
        self.extra = frame.has_extras.then(Extra::default);
        for (key, recorded) in frame.logs {
            self.logs.entry(key).or_default().update(recorded);
        }
    }

    pub fn take(&mut self, log: LogKey) -> Recorded {
        let unknown = || Recorded {
            extra: self.extra,
            ..Recorded::default()
        };
        (self.logs.remove(&log)).map_or_else(unknown, Recorded::without_forgotten)
    }
}

pub struct Checkpoint {
    pub path: PathBuf,
    pub boot_id: u128,
    /// Where to append. `None` while the end of the file may be torn.
    size: Option<u64>,
    rewrite_above: u64,
}

impl Checkpoint {
    pub fn new(folder: &Path, boot_id: u128) -> Self {
        Self {
            path: folder.join(FILE_NAME),
            boot_id,
            size: None,
            rewrite_above: 0,
        }
    }

    pub fn read(&self, disk: &dyn Disk) -> Result<Contents> {
        let mut contents = Contents::default();
        let Some(file) = optional(disk.read(&self.path)).cannot("read", &self.path)? else {
            return Ok(contents);
        };
        contents.checksum = Some(format::checksum(&[&file]));
        let mut rest = &file[..];
        loop {
            let position = file.len() - rest.len();
            match Frame::decode(&mut rest) {
                Some(frame) => contents.add(frame),
                // Only the last frame can be torn, and the first is put in place whole.
                None if position == 0 || Frame::decode(&mut rest).is_some() => {
                    let reason = "the entry does not match its checksum";
                    return Err(Damage::new(&self.path, position as u64, reason).into());
                }
                None => return Ok(contents),
            }
        }
    }

    /// What [`Contents::checksum`] will be, as the file stands.
    pub fn checksum(&self, disk: &dyn Disk) -> Result<Option<u32>> {
        let file = optional(disk.read(&self.path)).cannot("read", &self.path)?;
        Ok(file.map(|file| format::checksum(&[&file])))
    }

    /// Durably records the logs. `exists` tells which topics are worth keeping when the file is rewritten.
    pub fn record(
        &mut self,
        files: &Files,
        logs: Vec<(LogKey, Recorded)>,
        exists: impl Fn(&TopicId) -> bool,
    ) -> Result<()> {
        let (disk, path, boot_id) = (&*files.disk, &self.path, self.boot_id);
        let frame = Frame::new(boot_id, logs);
        if let Some(size) = self.size.take().filter(|size| *size <= self.rewrite_above) {
            let bytes = frame.encode(path)?;
            let file = disk.open(path, Access::Write).cannot("open", path)?;
            file.write_at(size, &[&bytes]).cannot("write", path)?;
            files.vital(file.sync(), "sync", path)?;
            self.size = Some(size + bytes.len() as u64);
        } else {
            let mut contents = self.read(disk)?;
            contents.add(frame);
            let logs = (contents.logs.into_iter()).filter(|((topic, _), _)| exists(topic));
            let logs = logs.map(|(key, log)| (key, log.without_forgotten()));
            let bytes = Frame::new(boot_id, logs.collect()).encode(path)?;
            disk.replace(path, &bytes).cannot("write", path)?;
            self.size = Some(bytes.len() as u64);
            self.rewrite_above = 2 * bytes.len() as u64 + REWRITE_SLACK_BYTES;
        }
        Ok(())
    }
}
