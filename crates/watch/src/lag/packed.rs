//! A stopped group's tracks between polls, in a quarter of the room. Most groups of a large cluster are stopped,
//! and their tracks would be its largest use of memory. Nothing here is ever stored.

use lagtop_common::model::TopicPartition;
use serde::Deserialize;

use super::partition::PartitionTrack;

/// About what one track takes.
const TRACK_BYTES: usize = 96;

#[derive(Clone, Debug)]
pub struct Packed {
    /// Apart from the rest, so that the names stay shared.
    partitions: Box<[TopicPartition]>,
    rest: Box<[u8]>,
}

impl Packed {
    pub fn new(tracks: &[PartitionTrack]) -> Self {
        let room = Vec::with_capacity(tracks.len() * TRACK_BYTES);
        let rest = (tracks.iter()).try_fold(room, |bytes, it| postcard::to_extend(it, bytes));
        Self {
            partitions: tracks.iter().map(|it| it.partition.clone()).collect(),
            rest: rest.expect("a track is only numbers")[..].into(),
        }
    }

    pub fn unpack(self) -> Vec<PartitionTrack> {
        let mut rest = postcard::Deserializer::from_bytes(&self.rest);
        let track = |partition| {
            let mut track = PartitionTrack::deserialize(&mut rest).expect("`new` wrote it");
            track.partition = partition;
            track
        };
        self.partitions.into_iter().map(track).collect()
    }
}
