//! Version 1 of a history file, as `docs/storage.md` lays it out. A field or a code may be added, and none changes.

use std::{
    io::{self, Read, Write},
    sync::Arc,
    time::Duration,
};

use bytes::{Buf, BufMut};
use lagtop_common::{
    disk::File,
    model::{GroupId, Timestamp, TopicName},
};
use serde::{Deserialize, Serialize};

use super::block::{Block, Seen};
use crate::{
    lag::{Began, Bound, Verdict},
    monitor::incidents::{self as live, Blindness, End, Ending, Origin, Silenced},
};

const MAGIC: &[u8; 10] = b"lagtop-his";
const VERSION: u16 = 1;
const HEADER_BYTES: usize = MAGIC.len() + 2 + 4;
/// Of a part, compressed or not. A day of 10,000 groups takes about 5 MiB.
const MAX_PART_BYTES: u64 = 256 << 20;

// Each is stored as its place here.
const VERDICTS: [Verdict; 12] = [
    Verdict::CaughtUp,
    Verdict::Steady,
    Verdict::Draining,
    Verdict::Unknown,
    Verdict::NoConsumers,
    Verdict::Growing,
    Verdict::Rebalancing,
    Verdict::Stalled,
    Verdict::LosingData,
    Verdict::Waiting,
    Verdict::Late,
    Verdict::Starved,
];
const PRECISIONS: [Bound; 4] = [Bound::Exact, Bound::AtLeast, Bound::AtMost, Bound::About];
const BOUNDS: [Bound; 3] = [Bound::Exact, Bound::About, Bound::AtLeast];
const ENDINGS: [Ending; 5] = [
    Ending::Recovered,
    Ending::Abandoned,
    Ending::Gone,
    Ending::Unseen,
    Ending::Leapt,
];
const BLINDNESS: [Blindness; 4] = [
    Blindness::Partial,
    Blindness::Withheld,
    Blindness::Total,
    Blindness::Replaced,
];
const ORIGINS: [Origin; 3] = [Origin::Rebuilt, Origin::Observed, Origin::Announced];

fn code<T: PartialEq>(table: &[T], value: T) -> u8 {
    (table.iter().position(|it| *it == value)).map_or(u8::MAX, |place| place as u8)
}

fn meaning<T: Copy>(table: &[T], code: u8) -> Option<T> {
    table.get(usize::from(code)).copied()
}

/// From the top: the lag plus one, four bits of verdict and two of precision. Zero is "not seen".
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell(u64);

impl Cell {
    const MAX_LAG: u64 = (u64::MAX >> 6) - 1;

    pub fn seen(self) -> Option<Seen> {
        Some(Seen {
            lag: (self.0 >> 6).checked_sub(1)?,
            verdict: meaning(&VERDICTS, self.0 as u8 >> 2 & 0xf).unwrap_or_default(),
            precision: PRECISIONS[self.0 as usize & 3],
        })
    }
}

impl From<Seen> for Cell {
    fn from(seen: Seen) -> Self {
        let precision = (seen.precision).and(Bound::new(seen.lag > Self::MAX_LAG, false));
        let codes = code(&VERDICTS, seen.verdict).min(0xf) << 2 | code(&PRECISIONS, precision);
        Self((seen.lag.min(Self::MAX_LAG) + 1) << 6 | u64::from(codes))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Incident {
    id: String,
    group: Option<GroupId>,
    verdict: u8,
    began: (Timestamp, u8),
    end: Option<(Timestamp, u8)>,
    peak: (Timestamp, Option<u64>, u8),
    last_seen: Timestamp,
    evidence: String,
    causes: Vec<serde_json::Value>,
    origin: u8,
    #[serde(default)]
    peak_age_ms: Option<u64>,
    #[serde(default)]
    blindness: u8,
    #[serde(default)]
    topics: Vec<TopicName>,
    #[serde(default)]
    unread: Option<(Timestamp, u64)>,
    #[serde(default)]
    usual_age_ms: Option<u64>,
    #[serde(default)]
    max_age_ms: Option<u64>,
    #[serde(default)]
    has_members: bool,
    #[serde(default)]
    silenced: Option<(Timestamp, String)>,
}

impl From<live::Incident> for Incident {
    fn from(it: live::Incident) -> Self {
        let millis = |age: Duration| age.as_millis().try_into().ok();
        Self {
            id: it.id,
            group: it.group,
            verdict: code(&VERDICTS, it.verdict),
            began: (it.began.at, code(&BOUNDS, it.began.bound)),
            end: it.end.map(|end| (end.at, code(&ENDINGS, end.how))),
            peak: (
                it.peak_at,
                it.peak_lag,
                code(&PRECISIONS, it.peak_precision),
            ),
            last_seen: it.last_seen,
            evidence: it.evidence,
            causes: it.causes,
            origin: code(&ORIGINS, it.origin),
            blindness: code(&BLINDNESS, it.blindness),
            topics: it.topics,
            unread: it.unread,
            peak_age_ms: it.peak_age.and_then(millis),
            usual_age_ms: it.usual_age.and_then(millis),
            max_age_ms: it.max_age.and_then(millis),
            has_members: it.has_members,
            silenced: it.silenced.map(|it| (it.until, it.reason)),
        }
    }
}

impl From<Incident> for live::Incident {
    fn from(it: Incident) -> Self {
        Self {
            id: it.id,
            group: it.group,
            verdict: meaning(&VERDICTS, it.verdict).unwrap_or_default(),
            began: Began {
                at: it.began.0,
                bound: meaning(&BOUNDS, it.began.1).unwrap_or_default(),
            },
            end: it.end.map(|(at, how)| End {
                at,
                how: meaning(&ENDINGS, how).unwrap_or(Ending::Unseen),
            }),
            peak_lag: it.peak.1,
            peak_precision: meaning(&PRECISIONS, it.peak.2).unwrap_or(Bound::About),
            peak_at: it.peak.0,
            blindness: meaning(&BLINDNESS, it.blindness).unwrap_or_default(),
            topics: it.topics,
            unread: it.unread,
            peak_age: it.peak_age_ms.map(Duration::from_millis),
            usual_age: it.usual_age_ms.map(Duration::from_millis),
            max_age: it.max_age_ms.map(Duration::from_millis),
            has_members: it.has_members,
            silenced: (it.silenced).map(|(until, reason)| Silenced { until, reason }),
            last_seen: it.last_seen,
            evidence: it.evidence,
            causes: it.causes,
            origin: meaning(&ORIGINS, it.origin).unwrap_or_default(),
        }
    }
}

pub fn encode(block: &Block, incidents: &[Arc<live::Incident>]) -> io::Result<Vec<u8>> {
    let mut first = packer()?;
    serde_json::to_writer(io::BufWriter::new(&mut first), incidents)?;
    let first = first.finish()?;
    let mut second = packer()?;
    for (group, cells) in &block.rows {
        // Each row has its length, so that a reader can pass over it.
        let row = postcard::to_stdvec(cells).and_then(|it| postcard::to_stdvec(&(group, it)));
        second.write_all(&row.map_err(io::Error::other)?)?;
    }
    let mut header = MAGIC.to_vec();
    header.put_u16(VERSION);
    header.put_u32(first.len().try_into().map_err(io::Error::other)?);
    Ok([header, first, second.finish()?].concat())
}

fn packer() -> io::Result<zstd::Encoder<'static, Vec<u8>>> {
    let mut packer = zstd::Encoder::new(Vec::new(), 1)?;
    packer.include_checksum(true)?;
    Ok(packer)
}

pub fn incidents(file: &dyn File) -> io::Result<Vec<live::Incident>> {
    let json = part(file, HEADER_BYTES as u64, lags_at(file)?)?;
    serde_json::from_slice(&json).map_err(|_| damaged())
}

/// Calls `each` with the cells of every group that is `wanted`.
pub fn rows(
    file: &dyn File,
    wanted: impl Fn(&str) -> bool,
    mut each: impl FnMut(GroupId, &[Cell]),
) -> io::Result<()> {
    let rows = part(file, lags_at(file)?, file.size()?)?;
    let mut rest = &rows[..];
    while !rest.is_empty() {
        let (group, cells): (&str, &[u8]);
        ((group, cells), rest) = postcard::take_from_bytes(rest).map_err(|_| damaged())?;
        if wanted(group) {
            let cells: Vec<Cell> = postcard::from_bytes(cells).map_err(|_| damaged())?;
            each(group.into(), &cells);
        }
    }
    Ok(())
}

fn lags_at(file: &dyn File) -> io::Result<u64> {
    let mut header = [0; HEADER_BYTES];
    if file.size()? < HEADER_BYTES as u64 {
        return Err(damaged());
    }
    file.read_at(0, &mut header)?;
    let mut fields = header.strip_prefix(MAGIC).ok_or_else(damaged)?;
    match fields.get_u16() {
        VERSION => Ok(HEADER_BYTES as u64 + u64::from(fields.get_u32())),
        0 => Err(damaged()),
        _ => Err(io::Error::other("it is from a newer lagtop")),
    }
}

fn part(file: &dyn File, from: u64, to: u64) -> io::Result<Vec<u8>> {
    if from >= to || to > file.size()? || to - from > MAX_PART_BYTES {
        return Err(damaged());
    }
    let (mut packed, mut plain) = (vec![0; (to - from) as usize], Vec::new());
    file.read_at(from, &mut packed)?;
    let mut unpacker = zstd::Decoder::with_buffer(&packed[..])?.take(MAX_PART_BYTES);
    match unpacker.read_to_end(&mut plain) {
        Ok(_) if unpacker.limit() > 0 => Ok(plain),
        _ => Err(damaged()),
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is damaged")
}
