//! Turns a poll into a frame and back, each as its differences from the poll before.

use std::{
    collections::BTreeMap,
    io::{self, Read},
};

use lagtop_common::model::TopicPartition;

use super::{
    Entry,
    frames::{Frame, Kind, MAX_FRAME_BYTES, Version},
    numbers, v1, v2,
};
use crate::lag::{Applications, Observation, Probed};

const COMPRESSION_LEVEL: i32 = 3;

/// How a poll differs from the one before, apart from its outline: the snapshot without its numbers.
pub struct Changes {
    /// Each number minus the one in the same place before.
    pub numbers: Vec<i64>,
    /// For each topic and then each group, how long before the poll it was read. The rest was read by it.
    pub staleness: Vec<Option<i64>>,
    /// The probes that are new or different, and as `None` those that are gone.
    pub probes: Vec<(TopicPartition, Option<Probed>)>,
    /// If they differ.
    pub applications: Option<Applications>,
    /// All that is neither snapshot nor probes, which is stored as it is.
    pub news: Observation,
}

/// The poll before. The writer's and the reader's stay equal.
#[derive(Clone, Default)]
pub struct Codec {
    outline: Vec<u8>,
    numbers: Vec<i64>,
    probes: BTreeMap<TopicPartition, Probed>,
    applications: Applications,
}

impl Codec {
    /// A codec that is new writes a whole frame.
    pub fn encode(&mut self, entry: Entry) -> io::Result<Frame> {
        let mut news = match entry {
            Entry::Seen(observation) => *observation,
            Entry::Failed(time, reason) => {
                return Ok(Frame {
                    kind: Kind::Failure,
                    time,
                    body: reason.into(),
                });
            }
        };
        let mut snapshot = std::mem::take(&mut news.snapshot);
        let probes = std::mem::take(&mut news.probes);
        let applications = std::mem::take(&mut news.applications);
        let time = snapshot.taken_at;
        let numbers = numbers::take(&mut snapshot);
        let staleness = numbers::take_staleness(&mut snapshot);
        let outline = v2::write_outline(snapshot)?;
        let new_outline = (outline != self.outline).then_some(&outline[..]);
        let changed = probes
            .iter()
            .filter(|(partition, probed)| self.probes.get(partition) != Some(probed));
        let gone = self
            .probes
            .keys()
            .filter(|partition| !probes.contains_key(partition));
        let changes = Changes {
            numbers: self.relative(&numbers, i64::wrapping_sub),
            staleness,
            applications: (applications != self.applications).then(|| applications.clone()),
            probes: changed
                .map(|(partition, probed)| (partition.clone(), Some(probed.clone())))
                .chain(gone.map(|partition| (partition.clone(), None)))
                .collect(),
            news,
        };
        let plain = v2::write_changes(changes, new_outline)?;
        if plain.len() > MAX_FRAME_BYTES {
            let reason = "the poll was too large to record; narrow it with --group";
            return self.encode(Entry::Failed(time, reason.into()));
        }
        // A changed outline is mostly the old one, so that serves as the dictionary.
        let dictionary = if new_outline.is_some() {
            &self.outline[..]
        } else {
            &[]
        };
        let body = zstd::bulk::Compressor::with_dictionary(COMPRESSION_LEVEL, dictionary)?
            .compress(&plain)?;
        let kind = if self.outline.is_empty() {
            Kind::Whole
        } else {
            Kind::Changes
        };
        *self = Self {
            outline,
            numbers,
            probes,
            applications,
        };
        Ok(Frame { kind, time, body })
    }

    /// `None` if the frame makes no sense.
    pub fn decode(&mut self, frame: &Frame, version: Version) -> Option<Entry> {
        match frame.kind {
            Kind::Thresholds | Kind::Newer => return None,
            Kind::Failure => {
                return Some(Entry::Failed(
                    frame.time,
                    String::from_utf8_lossy(&frame.body).into_owned(),
                ));
            }
            Kind::Whole => *self = Self::default(),
            Kind::Changes => {}
        }
        let mut plain = Vec::new();
        let decoder = zstd::Decoder::with_ref_prefix(&frame.body[..], &self.outline).ok()?;
        decoder
            .take(MAX_FRAME_BYTES as u64)
            .read_to_end(&mut plain)
            .ok()?;
        let (changes, outline) = match version {
            Version::One => v1::read_changes(&plain)?,
            Version::Two => v2::read_changes(&plain)?,
        };
        if let Some(outline) = outline {
            self.outline = outline.to_vec();
        }
        self.numbers = self.relative(&changes.numbers, i64::wrapping_add);
        for (partition, probed) in changes.probes {
            match probed {
                Some(probed) => self.probes.insert(partition, probed),
                None => self.probes.remove(&partition),
            };
        }
        if let Some(applications) = changes.applications {
            self.applications = applications;
        }
        let mut snapshot = match version {
            Version::One => v1::read_outline(&self.outline)?,
            Version::Two => v2::read_outline(&self.outline)?,
        };
        snapshot.taken_at = frame.time;
        numbers::put_back(&mut snapshot, &self.numbers)?;
        numbers::put_back_staleness(&mut snapshot, &changes.staleness);
        Some(Entry::Seen(Box::new(Observation {
            snapshot,
            probes: self.probes.clone(),
            applications: self.applications.clone(),
            ..changes.news
        })))
    }

    fn relative(&self, numbers: &[i64], combine: fn(i64, i64) -> i64) -> Vec<i64> {
        let before = self.numbers.iter().copied().chain(std::iter::repeat(0));
        numbers
            .iter()
            .zip(before)
            .map(|(number, before)| combine(*number, before))
            .collect()
    }
}
