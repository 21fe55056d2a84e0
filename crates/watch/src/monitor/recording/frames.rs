//! The container: a header, then frames that each carry their length, time and checksum.

use bytes::{Buf, BufMut};
use lagtop_common::{disk::File, format, model::Timestamp};

use super::RecordingError;
use crate::lag::Thresholds;

const MAGIC: &[u8; 10] = b"lagtop-rec";
/// Checksum, body length, time, kind.
const FRAME_HEADER_BYTES: usize = 4 + 4 + 8 + 1;
/// The limit on a frame, compressed or not. A poll of 100,000 group-partitions takes about 3 MiB.
pub const MAX_FRAME_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub enum Version {
    One = 1,
    Two = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Thresholds = 0,
    /// A poll that can be decoded without those before it.
    Whole = 1,
    /// A poll as its differences from the one before.
    Changes = 2,
    Failure = 3,
    /// Any kind that a later lagtop added. It is passed over.
    Newer = 255,
}

impl Kind {
    pub fn is_poll(self) -> bool {
        matches!(self, Self::Whole | Self::Changes | Self::Failure)
    }
}

pub struct Frame {
    pub kind: Kind,
    pub time: Timestamp,
    pub body: Vec<u8>,
}

impl Frame {
    pub fn encode(&self) -> Vec<u8> {
        let mut checked = Vec::with_capacity(FRAME_HEADER_BYTES + self.body.len());
        checked.put_u32(self.body.len() as u32);
        checked.put_i64(self.time.0);
        checked.put_u8(self.kind as u8);
        checked.put_slice(&self.body);
        [&format::checksum(&[&checked]).to_be_bytes()[..], &checked].concat()
    }

    /// The frame at `position` and the position after it, or `None` if no sound frame is there.
    pub fn read(
        file: &dyn File,
        position: u64,
        file_size: u64,
    ) -> std::io::Result<Option<(Self, u64)>> {
        let mut header = [0; FRAME_HEADER_BYTES];
        let body_at = position + FRAME_HEADER_BYTES as u64;
        if body_at > file_size {
            return Ok(None);
        }
        file.read_at(position, &mut header)?;
        let mut fields = &header[..];
        let (checksum, length, time, kind) = (
            fields.get_u32(),
            fields.get_u32(),
            Timestamp(fields.get_i64()),
            fields.get_u8(),
        );
        let end = body_at + u64::from(length);
        if length as usize > MAX_FRAME_BYTES || end > file_size {
            return Ok(None);
        }
        let mut body = vec![0; length as usize];
        file.read_at(body_at, &mut body)?;
        let is_sound = format::checksum(&[&header[4..], &body]) == checksum;
        let kind = [Kind::Thresholds, Kind::Whole, Kind::Changes, Kind::Failure]
            .into_iter()
            .find(|known| *known as u8 == kind)
            .unwrap_or(Kind::Newer);
        Ok(is_sound.then_some((Self { kind, time, body }, end)))
    }
}

pub fn encode_header(thresholds: &Thresholds) -> Vec<u8> {
    let body = serde_json::to_vec(thresholds).expect("thresholds are plain fields");
    let frame = Frame {
        kind: Kind::Thresholds,
        time: Timestamp::default(),
        body,
    };
    [
        &MAGIC[..],
        &(Version::Two as u16).to_be_bytes(),
        &frame.encode(),
    ]
    .concat()
}

/// The version, the thresholds that were in force, and the position of the next frame.
pub fn read_header(
    file: &dyn File,
    file_size: u64,
) -> Result<(Version, Thresholds, u64), RecordingError> {
    let mut start = [0; MAGIC.len() + 2];
    if file_size < start.len() as u64 {
        return Err(RecordingError::NotARecording);
    }
    file.read_at(0, &mut start)?;
    let version = match start
        .strip_prefix(MAGIC)
        .map(|mut version| version.get_u16())
    {
        Some(1) => Version::One,
        Some(2) => Version::Two,
        Some(newer @ 3..) => return Err(RecordingError::Newer(newer)),
        _ => return Err(RecordingError::NotARecording),
    };
    let (frame, end) =
        Frame::read(file, start.len() as u64, file_size)?.ok_or(RecordingError::Empty)?;
    let thresholds = read_thresholds(&frame.body).map_err(|_| RecordingError::NotARecording)?;
    Ok((version, thresholds, end))
}

/// The keys are those of `config.toml`. There an unknown one is a mistake; here it is a later lagtop's.
fn read_thresholds(json: &[u8]) -> serde_json::Result<Thresholds> {
    let known = serde_json::to_value(Thresholds::default())?;
    let mut stored: serde_json::Map<_, _> = serde_json::from_slice(json)?;
    stored.retain(|key, _| known.get(key).is_some());
    serde_json::from_value(stored.into())
}
