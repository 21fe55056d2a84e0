//! Reads a few records to learn what offsets alone cannot tell. A probe that fails leaves things unknown.
//!
//! Each poll says what is wanted and takes what is known; the reads in between may outlast it. A finding
//! is filed under the topic id and the offset that it was asked for, and goes when a poll shows others.

mod ages;
mod tails;
#[cfg(test)]
mod tests;
mod unread;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub use ages::AgeBudget;
use lagtop_client::cluster::{Cluster, Fetched, Read};
use lagtop_common::model::{Isolation, Snapshot, Timestamp, TopicName, TopicPartition, Unknown};
use parking_lot::Mutex;

use super::extra::Extra;
use crate::lag::Probed;

/// How long a topic is left alone after reading it was denied, to keep the broker's audit log quiet.
pub const DENIED_PAUSE: Duration = Duration::from_secs(600);

type Probes = BTreeMap<TopicPartition, Probed>;

#[derive(Default)]
pub struct Prober {
    findings: Arc<Mutex<Findings>>,
    tail_reads: Extra,
    age_reads: Extra,
}

#[derive(Default)]
struct Findings {
    /// The time of the latest poll.
    now: Timestamp,
    tails: tails::Tails,
    ages: ages::Ages,
    denied_until: BTreeMap<TopicName, Timestamp>,
}

/// How much a round may read.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    OnePoll,
    UntilDone,
}

impl Prober {
    /// What is known of this snapshot. Reads that are slow add to later ones.
    pub async fn probe(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        snapshot: &Snapshot,
        budget: AgeBudget<'_>,
    ) -> Probes {
        self.findings.lock().want(snapshot, budget);
        let (for_tails, findings) = (cluster.clone(), self.findings.clone());
        let tails = async move { tails::read(&*for_tails, &findings, Effort::OnePoll).await };
        let (for_ages, findings) = (cluster.clone(), self.findings.clone());
        let ages = async move { ages::read(&*for_ages, &findings, Effort::OnePoll).await };
        tokio::join!(self.tail_reads.offer(tails), self.age_reads.offer(ages));
        self.findings.lock().known()
    }
}

/// For a one-off report: tries every read that is wanted.
pub async fn probe_all(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    budget: AgeBudget<'_>,
) -> Probes {
    let findings = Mutex::new(Findings::default());
    findings.lock().want(snapshot, budget);
    tokio::join!(
        tails::read(cluster, &findings, Effort::UntilDone),
        ages::read(cluster, &findings, Effort::UntilDone)
    );
    findings.into_inner().known()
}

impl Findings {
    fn want(&mut self, snapshot: &Snapshot, budget: AgeBudget) {
        self.now = snapshot.taken_at;
        self.denied_until.retain(|_, until| *until > self.now);
        let unread = unread::places(snapshot, |group| budget.urgency(group));
        self.tails.want(&unread, self.now);
        self.ages.want(&unread, self.now);
    }

    fn known(&self) -> Probes {
        let mut probes = Probes::from_iter(self.tails.known(self.now));
        for (partition, offset, time, due) in self.ages.known() {
            let probed = probes.entry(partition.clone()).or_default();
            probed.times.insert(offset, time);
            probed.due.extend(due.map(|due| (offset, due)));
        }
        probes
    }

    fn may_read(&self, partition: &TopicPartition) -> bool {
        !self.denied_until.contains_key(&partition.topic)
    }
}

/// One answer for each read, `None` where it failed. Notes the topics that may not be read.
async fn fetch(
    cluster: &dyn Cluster,
    findings: &Mutex<Findings>,
    reads: &[Read],
    isolation: Isolation,
) -> Vec<Option<Fetched>> {
    let Ok(answers) = cluster.read(reads, isolation).await else {
        return vec![None; reads.len()];
    };
    let mut findings = findings.lock();
    let until = findings.now + DENIED_PAUSE;
    let noted = |(read, answer): (&Read, Result<Fetched, Unknown>)| {
        if matches!(answer, Err(Unknown::Denied(_))) {
            let topic = read.partition.topic.clone();
            findings.denied_until.insert(topic, until);
        }
        answer.ok()
    };
    reads.iter().zip(answers).map(noted).collect()
}
