//! Reads a few records to learn what offsets alone cannot tell. A probe that fails leaves things unknown.

mod ages;
mod tails;
mod unread;

use std::{collections::BTreeMap, time::Duration};

pub use ages::AgeBudget;

use crate::{
    common::model::{Isolation, Snapshot, Timestamp, TopicName, TopicPartition, Unknown},
    watch::{
        cluster::{Cluster, Fetched, Read},
        lag::Probed,
    },
};

/// How long a topic is left alone after reading it was denied, to keep the broker's audit log quiet.
pub const DENIED_PAUSE: Duration = Duration::from_secs(600);
/// Enough for the largest batch that a broker accepts by default.
const LARGEST_BATCH_BYTES: usize = 1_100_000;

#[derive(Default)]
pub struct Prober {
    tails: tails::Tails,
    ages: ages::Ages,
    denied_until: BTreeMap<TopicName, Timestamp>,
}

/// Reads for probes, noting the topics that may not be read.
struct Reader<'a> {
    cluster: &'a dyn Cluster,
    denied: Vec<TopicName>,
}

impl Prober {
    pub async fn probe(
        &mut self,
        cluster: &dyn Cluster,
        snapshot: &Snapshot,
        budget: AgeBudget<'_>,
    ) -> BTreeMap<TopicPartition, Probed> {
        self.denied_until
            .retain(|_, until| *until > snapshot.taken_at);
        let may_read = |topic: &TopicName| !self.denied_until.contains_key(topic);
        let unread = unread::places(snapshot, may_read, |group| budget.urgency(group));
        let mut readers = [(); 2].map(|()| Reader {
            cluster,
            denied: Vec::new(),
        });
        let [for_tails, for_ages] = &mut readers;
        tokio::join!(
            self.tails.update(for_tails, &unread),
            self.ages.update(for_ages, &unread, budget)
        );
        let denied = readers.into_iter().flat_map(|reader| reader.denied);
        self.denied_until
            .extend(denied.map(|topic| (topic, snapshot.taken_at + DENIED_PAUSE)));

        let mut probes: BTreeMap<TopicPartition, Probed> = BTreeMap::new();
        for (partition, from) in self.tails.markers() {
            probes.entry(partition.clone()).or_default().markers_from = Some(from);
        }
        for (partition, offset, time) in self.ages.times() {
            probes
                .entry(partition.clone())
                .or_default()
                .times
                .insert(offset, time);
        }
        probes
    }
}

impl Reader<'_> {
    /// Pairs each read that succeeded with its answer.
    async fn read(&mut self, reads: Vec<Read>, isolation: Isolation) -> Vec<(Read, Fetched)> {
        if reads.is_empty() {
            return Vec::new();
        }
        let answers = self
            .cluster
            .read(&reads, isolation)
            .await
            .unwrap_or_default();
        let mut found = Vec::new();
        for (read, answer) in reads.into_iter().zip(answers) {
            match answer {
                Ok(fetched) => found.push((read, fetched)),
                Err(Unknown::Denied(_)) => self.denied.push(read.partition.topic),
                Err(_) => {}
            }
        }
        found
    }
}
