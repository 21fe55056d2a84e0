//! A stopped group's tracks between polls, in a fraction of the room. Most groups of a large cluster are stopped,
//! and their tracks would be its largest use of memory. Nothing here is ever stored.

use lagtop_common::model::TopicPartition;
use lz4_flex::{compress_prepend_size, decompress_size_prepended};
use serde::Deserialize;

use super::partition::PartitionTrack;

/// About what one track takes.
const TRACK_BYTES: usize = 112;

#[derive(Clone, Debug)]
pub struct Packed {
    /// Apart from the rest, so that the names stay shared.
    partitions: Box<[TopicPartition]>,
    /// Compressed, since a group's tracks have most of their times in common.
    rest: Box<[u8]>,
}

impl Packed {
    /// So many tracks take 24 MB. Fewer are not worth the fifth of a poll's time that packing adds.
    pub const WORTHWHILE_ABOVE: usize = 64_000;

    pub fn new(tracks: &[PartitionTrack]) -> Self {
        let room = Vec::with_capacity(tracks.len() * TRACK_BYTES);
        let rest = (tracks.iter()).try_fold(room, |bytes, it| postcard::to_extend(it, bytes));
        Self {
            partitions: tracks.iter().map(|it| it.partition.clone()).collect(),
            rest: compress_prepend_size(&rest.expect("a track is only numbers"))[..].into(),
        }
    }

    pub fn unpack(self) -> Vec<PartitionTrack> {
        let rest = decompress_size_prepended(&self.rest).expect("`new` wrote it");
        let mut rest = postcard::Deserializer::from_bytes(&rest);
        let track = |partition| {
            let mut track = PartitionTrack::deserialize(&mut rest).expect("`new` wrote it");
            track.partition = partition;
            track
        };
        self.partitions.into_iter().map(track).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{
        lag::{Analyzer, Observation, Series, Thresholds},
        testing::cluster::{FakeCluster, bounds, orders},
    };

    /// The views of a stopped group, which commits once and then is left behind, beside another of so many partitions.
    fn views_beside(partitions: usize) -> Vec<String> {
        let (cluster, mut analyzer) = (FakeCluster::new(), Analyzer::new(Thresholds::default()));
        let state = &mut *cluster.state();
        let wide = state.snapshot.topics.entry("wide".into()).or_default();
        wide.partitions = vec![bounds(0, 0); partitions];
        state.store("audit", &TopicPartition::new("wide", 0), 0, None);
        let poll = |poll: i64| {
            state.snapshot.taken_at = state.snapshot.taken_at + Duration::from_secs(40);
            state.orders().partitions = vec![bounds(10, 100 + poll * 50); 3];
            state.store("billing", &orders(0), 40 + poll.min(1) * 100, None);
            let mut view = analyzer.observe(&Observation {
                snapshot: state.snapshot.clone(),
                ..Observation::default()
            });
            let mut billing = view.groups.pop().unwrap();
            (billing.partitions.iter_mut()).for_each(|row| row.series = Series::default());
            format!("{billing:?}")
        };
        (0..5).map(poll).collect()
    }

    #[test]
    fn a_group_is_judged_the_same_when_it_is_packed() {
        let plain = views_beside(1);
        assert_ne!(plain[0], plain[4]);
        assert_eq!(views_beside(Packed::WORTHWHILE_ABOVE), plain);
    }
}
