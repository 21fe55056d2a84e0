//! The records, keys, transactions and timeouts of one group.

use std::fmt::Display;

use lagtop_client::{
    cluster::{Cluster, ClusterError},
    records::{Backlog, Sampler},
};
use lagtop_common::model::{MemberId, Offset, Timestamp, TopicPartition, Unknown};
use lagtop_watch::{
    lag::{Gap, GroupView},
    past::{Budget, offsets_reader::search},
};
use tokio::time::{Instant, timeout_at};

use super::applications::Quotas;
use crate::cause::{Facts, Timeouts, Wants};

/// For the seconds around a join, in a busy partition of the offsets topic.
const JOIN_BYTES: usize = 2 << 20;
const JOIN_LOOKUPS: usize = 100;
/// Any record is stamped later. Zero itself means something else to Kafka.
const DAWN: Timestamp = Timestamp(1);

pub(super) struct Reader<'a> {
    pub cluster: &'a dyn Cluster,
    pub deadline: Instant,
    pub facts: Facts,
    /// Asked for once, for all the groups.
    pub quotas: &'a Quotas,
}

pub async fn gather(
    cluster: &dyn Cluster,
    sampler: &Sampler<'_>,
    group: &GroupView,
    wants: &Wants,
    (quotas, deadline): (&Quotas, Instant),
) -> Facts {
    let facts = Facts::default();
    let mut reader = Reader {
        cluster,
        deadline,
        facts,
        quotas,
    };
    reader.transactions(&wants.transactions).await;
    reader.records(sampler, group, wants).await;
    reader.first_stamps(&wants.first_stamps).await;
    if let Some((member, joined_at)) = &wants.timeouts {
        reader.timeouts(group, member, *joined_at).await;
    }
    reader.applications(group, wants).await;
    reader.allow_for_skew().await;
    reader.facts.lacks.dedup();
    reader.facts
}

impl Reader<'_> {
    /// The answers that came, each with its partition. The first that did not is noted.
    pub async fn ask<T>(
        &mut self,
        what: &str,
        partitions: Vec<TopicPartition>,
        call: impl Future<Output = Result<Vec<Result<T, Unknown>>, ClusterError>>,
    ) -> Vec<(TopicPartition, T)> {
        let Some(first) = partitions.first() else {
            return Vec::new();
        };
        let lack = |partition: &TopicPartition, why: &dyn Display| {
            format!("the {what} of {partition}: {why}")
        };
        let answers = match timeout_at(self.deadline, call).await {
            Ok(Ok(answers)) => answers,
            Ok(Err(error)) => vec![Err(Unknown::Unavailable(error.to_string().into()))],
            Err(_) => {
                self.facts.lacks.push(lack(first, &"no answer in time"));
                Vec::new()
            }
        };
        let mut failures = partitions.iter().zip(&answers);
        let failure = failures.find_map(|(it, answer)| Some(lack(it, answer.as_ref().err()?)));
        self.facts.lacks.extend(failure);
        let answered = partitions.into_iter().zip(answers);
        answered
            .filter_map(|(it, answer)| Some((it, answer.ok()?)))
            .collect()
    }

    async fn transactions(&mut self, partitions: &[TopicPartition]) {
        let call = self.cluster.open_transactions(partitions);
        let open = self.ask("transactions", partitions.to_vec(), call).await;
        self.facts.transactions.extend(open);
    }

    async fn records(&mut self, sampler: &Sampler<'_>, group: &GroupView, wants: &Wants) {
        let backlog = |partition: &TopicPartition, from: Offset| {
            let log = group.partition(partition)?.bounds?;
            Some(Backlog {
                partition: partition.clone(),
                log_start: log.start,
                offsets: from.max(log.start)..log.stable,
            })
        };
        let names = |all: &[Backlog]| all.iter().map(|it| it.partition.clone()).collect();
        let still = Vec::from_iter(wants.records.iter().filter_map(|(it, at)| backlog(it, *at)));
        let unread = self
            .ask("records", names(&still), sampler.unread(&still))
            .await;
        self.facts.unread.extend(unread);
        let skewed = Vec::from_iter(wants.keys.iter().filter_map(|(it, at)| backlog(it, *at)));
        let samples = self
            .ask("keys", names(&skewed), sampler.keys(&skewed))
            .await;
        self.facts.keys.extend(samples);
    }

    async fn first_stamps(&mut self, partitions: &[TopicPartition]) {
        let call = self.cluster.offsets_at(partitions, DAWN);
        let found = self.ask("first record", partitions.to_vec(), call).await;
        let stamps = found
            .into_iter()
            .filter_map(|(it, first)| Some((it, first?.1)));
        self.facts.first_stamps.extend(stamps);
    }

    /// The causes hold these stamps against this machine's times.
    async fn allow_for_skew(&mut self) {
        let (facts, skew) = (&mut self.facts, self.cluster.skew().await);
        let batches = facts.unread.values_mut();
        let records = batches.flat_map(|it| it.first.iter_mut().chain(&mut it.suspects));
        let stamps = records.filter_map(|record| record.timestamp.as_mut());
        for stamp in stamps.chain(facts.first_stamps.values_mut()) {
            *stamp = skew.to_local(*stamp);
        }
    }

    /// From the record that the coordinator wrote when the member joined.
    async fn timeouts(&mut self, group: &GroupView, member: &MemberId, joined_at: Timestamp) {
        let budget = Budget::new(JOIN_BYTES, JOIN_LOOKUPS, self.deadline - Instant::now());
        let times = (Timestamp::now(), Some(joined_at));
        let (notes, gap) = search(self.cluster, &group.id, times, |_| true, &budget).await;
        let found = notes
            .iter()
            .rev()
            .find_map(|note| note.members()?.timeouts_of(member));
        let [session, poll] = found.unwrap_or_default();
        self.facts.timeouts = Timeouts { session, poll };
        let lack = |gap: Gap| format!("the members' timeouts: {}", gap.reason());
        self.facts
            .lacks
            .extend(gap.filter(|_| found.is_none()).map(lack));
    }
}
