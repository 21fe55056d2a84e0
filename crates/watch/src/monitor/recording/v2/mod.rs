//! Version 2: MessagePack maps with named fields. A reader passes over the fields that it does not know.
//!
//! To store something more, add a field with `#[serde(default)]` and copy it in both directions. A field is
//! never renamed, and never changes its type. Kinds and causes are words, so a new one needs no new version.

mod activity;
mod applications;
mod groups;
mod outline;
mod past;

use std::{collections::BTreeMap, io};

use lagtop_common::model::{self, GroupId, Timestamp, TopicName, TopicPartition};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::codec::Changes;
use crate::lag;

/// Our own types nest eight deep. The limit keeps a damaged file from exhausting the stack.
const MAX_DEPTH: usize = 32;

/// What is empty is left out, since most polls bring only new numbers.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Poll {
    #[serde(skip_serializing_if = "is_default")]
    probes: Vec<(Partition, Option<Probed>)>,
    #[serde(skip_serializing_if = "is_default")]
    activity: activity::Activity,
    #[serde(skip_serializing_if = "is_default")]
    offsets_changed: Vec<GroupId>,
    #[serde(skip_serializing_if = "is_default")]
    past: past::Past,
    #[serde(skip_serializing_if = "is_default")]
    staleness: Vec<Option<i64>>,
    #[serde(skip_serializing_if = "is_default")]
    was_away: bool,
    /// Only when they have changed.
    #[serde(skip_serializing_if = "is_default")]
    applications: Option<applications::Applications>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Partition(TopicName, i32);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Probed {
    #[serde(skip_serializing_if = "is_default")]
    markers_from: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    unchecked_below: Option<i64>,
    times: BTreeMap<i64, Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    due: BTreeMap<i64, Timestamp>,
}

/// The numbers, as postcard's varints because they compress best; the poll; and the outline if that is new.
pub fn write_changes(changes: Changes, outline: Option<&[u8]>) -> io::Result<Vec<u8>> {
    // Every field is named, so that a new one cannot be forgotten.
    let lag::Observation {
        snapshot: _,
        probes: _,
        applications: _,
        activity,
        offsets_changed,
        past,
        was_away,
    } = changes.news;
    let probes = changes.probes.into_iter();
    let mut plain = postcard::to_stdvec(&changes.numbers).map_err(io::Error::other)?;
    plain.extend(write(&Poll {
        probes: (probes.map(|(at, probed)| (at.into(), probed.map(Into::into)))).collect(),
        activity: activity.into(),
        offsets_changed,
        past: past.into(),
        staleness: changes.staleness,
        was_away,
        applications: changes.applications.map(Into::into),
    })?);
    plain.extend_from_slice(outline.unwrap_or_default());
    Ok(plain)
}

pub fn read_changes(plain: &[u8]) -> Option<(Changes, Option<&[u8]>)> {
    let (numbers, mut plain) = postcard::take_from_bytes(plain).ok()?;
    let poll: Poll = read(&mut plain)?;
    let probes = poll.probes.into_iter();
    let changes = Changes {
        numbers,
        staleness: poll.staleness,
        applications: poll.applications.map(Into::into),
        probes: (probes.map(|(at, probed)| (at.into(), probed.map(Into::into)))).collect(),
        news: lag::Observation {
            activity: poll.activity.into(),
            offsets_changed: poll.offsets_changed,
            past: poll.past.into(),
            was_away: poll.was_away,
            ..Default::default()
        },
    };
    Some((changes, (!plain.is_empty()).then_some(plain)))
}

pub fn write_outline(snapshot: model::Snapshot) -> io::Result<Vec<u8>> {
    write(&outline::Snapshot::from(snapshot))
}

pub fn read_outline(mut bytes: &[u8]) -> Option<model::Snapshot> {
    read::<outline::Snapshot>(&mut bytes).map(Into::into)
}

fn write(value: &impl Serialize) -> io::Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(io::Error::other)
}

/// Takes one value off the front.
fn read<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let mut reader = rmp_serde::Deserializer::new(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader).ok()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<TopicPartition> for Partition {
    fn from(live: TopicPartition) -> Self {
        Self(live.topic, live.partition)
    }
}

impl From<Partition> for TopicPartition {
    fn from(Partition(topic, partition): Partition) -> Self {
        Self::new(topic, partition)
    }
}

impl From<lag::Probed> for Probed {
    fn from(live: lag::Probed) -> Self {
        Self {
            markers_from: live.markers_from,
            unchecked_below: live.unchecked_below,
            times: live.times,
            due: live.due,
        }
    }
}

impl From<Probed> for lag::Probed {
    fn from(stored: Probed) -> Self {
        Self {
            markers_from: stored.markers_from,
            unchecked_below: stored.unchecked_below,
            times: stored.times,
            due: stored.due,
        }
    }
}
