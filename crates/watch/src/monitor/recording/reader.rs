//! Opens a recording and reads its polls in order.

use std::{path::Path, sync::Arc};

use lagtop_common::{
    disk::{Access, Disk, File, RealDisk},
    model::Timestamp,
};

use super::{
    Entry, RecordingError,
    codec::Codec,
    frames::{Frame, Version, read_header},
};
use crate::lag::Thresholds;

#[derive(Clone)]
pub struct Recording {
    file: Arc<dyn File>,
    version: Version,
    first_frame: u64,
    /// The end of the last sound frame.
    sound_bytes: u64,
    pub thresholds: Thresholds,
    pub start: Timestamp,
    pub end: Timestamp,
    pub polls: usize,
    /// Something follows the last sound frame, as after a crash.
    pub cut_off: bool,
}

/// A place in a recording. Cloning it is a bookmark.
#[derive(Clone, Default)]
pub struct Cursor {
    /// From the first frame.
    position: u64,
    codec: Codec,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let file = RealDisk.open(path, Access::Read)?;
        let size = file.size()?;
        let (version, thresholds, first_frame) = read_header(&*file, size)?;
        let (mut sound_bytes, mut times, mut polls) = (first_frame, None, 0);
        while let Some((frame, next)) = Frame::read(&*file, sound_bytes, size)? {
            if frame.kind.is_poll() {
                times.get_or_insert((frame.time, frame.time)).1 = frame.time;
                polls += 1;
            }
            sound_bytes = next;
        }
        let (start, end) = times.ok_or(RecordingError::Empty)?;
        Ok(Self {
            file,
            version,
            first_frame,
            sound_bytes,
            thresholds,
            start,
            end,
            polls,
            cut_off: sound_bytes < size,
        })
    }

    /// The next poll, unless there is none or it came after `until`.
    pub fn next(
        &self,
        cursor: &mut Cursor,
        until: Timestamp,
    ) -> Result<Option<Entry>, RecordingError> {
        let mut position = self.first_frame + cursor.position;
        let (frame, next) = loop {
            match Frame::read(&*self.file, position, self.sound_bytes)? {
                Some((frame, next)) if !frame.kind.is_poll() => position = next,
                Some((frame, next)) if frame.time <= until => break (frame, next),
                _ => return Ok(None),
            }
        };
        // Left at the end if the frame is bad, since every later one builds on it.
        cursor.position = self.sound_bytes - self.first_frame;
        let entry = cursor
            .codec
            .decode(&frame, self.version)
            .ok_or(RecordingError::Damaged(position))?;
        cursor.position = next - self.first_frame;
        Ok(Some(entry))
    }
}
