//! Version 1, which is read and never written. Postcard has no names, so the order of every field and variant
//! here is the format: nothing in these types may change.

// What the model has gained since is left at its default.
#![allow(clippy::needless_update)]

mod activity;
mod outline;

use std::collections::BTreeMap;

use lagtop_common::model::{self, GroupId, TopicName};
use serde::Deserialize;

use super::codec::Changes;
use crate::lag;

#[derive(Deserialize)]
struct Body<'a> {
    outline: Option<&'a [u8]>,
    changes: Vec<i64>,
    probes: Vec<(Partition, Option<Probed>)>,
    activity: activity::Activity,
    offsets_changed: Vec<GroupId>,
}

#[derive(Deserialize)]
struct Partition(TopicName, i32);

#[derive(Deserialize)]
struct Probed {
    markers_from: Option<i64>,
    times: BTreeMap<i64, model::Timestamp>,
}

/// The changes, and the outline if it is new.
pub fn read_changes(plain: &[u8]) -> Option<(Changes, Option<&[u8]>)> {
    let body: Body = postcard::from_bytes(plain).ok()?;
    let probes = body.probes.into_iter().map(|(partition, probed)| {
        let probed = probed.map(|probed| lag::Probed {
            due: Default::default(),
            markers_from: probed.markers_from,
            times: probed.times,
            ..Default::default()
        });
        (partition.into(), probed)
    });
    let changes = Changes {
        staleness: Vec::new(),
        applications: None,
        numbers: body.changes,
        probes: probes.collect(),
        news: lag::Observation {
            activity: body.activity.into(),
            offsets_changed: body.offsets_changed,
            ..Default::default()
        },
    };
    Some((changes, body.outline))
}

pub fn read_outline(bytes: &[u8]) -> Option<model::Snapshot> {
    let outline: outline::Snapshot = postcard::from_bytes(bytes).ok()?;
    Some(outline.into())
}

impl From<Partition> for model::TopicPartition {
    fn from(Partition(topic, partition): Partition) -> Self {
        Self::new(topic, partition)
    }
}
