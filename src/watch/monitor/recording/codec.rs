//! Turns a poll into a frame and back, each as its differences from the poll before.

use std::{
    collections::BTreeMap,
    io::{self, Read},
};

use serde::{Deserialize, Serialize};

use super::{
    Entry,
    frames::{Frame, Kind, MAX_FRAME_BYTES},
    numbers,
};
use crate::{
    common::model::{GroupId, Snapshot, Timestamp, TopicPartition},
    watch::lag::{Activity, Observation, Probed},
};

const COMPRESSION_LEVEL: i32 = 3;

#[derive(Serialize, Deserialize)]
struct Body<'a> {
    /// The snapshot without its numbers. `None` when it is as before.
    outline: Option<&'a [u8]>,
    /// Each number minus the one in the same place before.
    changes: Vec<i64>,
    /// The probes that are new or different, and as `None` those that are gone.
    probes: Vec<(TopicPartition, Option<Probed>)>,
    activity: Activity,
    offsets_changed: Vec<GroupId>,
}

/// The poll before. The writer's and the reader's stay equal.
#[derive(Clone, Default)]
pub struct Codec {
    outline: Vec<u8>,
    numbers: Vec<i64>,
    probes: BTreeMap<TopicPartition, Probed>,
}

impl Codec {
    /// A codec that is new writes a whole frame.
    pub fn encode(&mut self, entry: Entry) -> io::Result<Frame> {
        let Observation {
            mut snapshot,
            probes,
            activity,
            offsets_changed,
        } = match entry {
            Entry::Seen(observation) => *observation,
            Entry::Failed(time, reason) => {
                return Ok(Frame {
                    kind: Kind::Failure,
                    time,
                    body: reason.into(),
                });
            }
        };
        let time = std::mem::take(&mut snapshot.taken_at);
        // Metadata is the application's own data.
        snapshot
            .groups
            .iter_mut()
            .flat_map(|group| &mut group.commits)
            .for_each(|commit| commit.metadata = None);
        let numbers = numbers::take(&mut snapshot);
        let outline = postcard::to_stdvec(&snapshot).map_err(io::Error::other)?;
        let changed = probes
            .iter()
            .filter(|(partition, probed)| self.probes.get(partition) != Some(probed));
        let gone = self
            .probes
            .keys()
            .filter(|partition| !probes.contains_key(partition));
        let body = Body {
            outline: (outline != self.outline).then_some(&outline),
            changes: self.relative(&numbers, i64::wrapping_sub),
            probes: changed
                .map(|(partition, probed)| (partition.clone(), Some(probed.clone())))
                .chain(gone.map(|partition| (partition.clone(), None)))
                .collect(),
            activity,
            offsets_changed,
        };
        let plain = postcard::to_stdvec(&body).map_err(io::Error::other)?;
        if plain.len() > MAX_FRAME_BYTES {
            let reason = "the poll was too large to record; narrow it with --group";
            return self.encode(Entry::Failed(time, reason.into()));
        }
        // A changed outline is mostly the old one, so that serves as the dictionary.
        let dictionary = if body.outline.is_some() {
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
        };
        Ok(Frame { kind, time, body })
    }

    /// `None` if the frame makes no sense.
    pub fn decode(&mut self, frame: &Frame) -> Option<Entry> {
        match frame.kind {
            Kind::Thresholds => return None,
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
        let body: Body = postcard::from_bytes(&plain).ok()?;
        if let Some(outline) = body.outline {
            self.outline = outline.to_vec();
        }
        self.numbers = self.relative(&body.changes, i64::wrapping_add);
        for (partition, probed) in body.probes {
            match probed {
                Some(probed) => self.probes.insert(partition, probed),
                None => self.probes.remove(&partition),
            };
        }
        let snapshot = self.snapshot(frame.time)?;
        Some(Entry::Seen(Box::new(Observation {
            snapshot,
            probes: self.probes.clone(),
            activity: body.activity,
            offsets_changed: body.offsets_changed,
        })))
    }

    fn snapshot(&self, taken_at: Timestamp) -> Option<Snapshot> {
        let mut snapshot = Snapshot {
            taken_at,
            ..postcard::from_bytes(&self.outline).ok()?
        };
        numbers::put_back(&mut snapshot, &self.numbers)?;
        Some(snapshot)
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
