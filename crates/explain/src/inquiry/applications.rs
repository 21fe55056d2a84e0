//! What the brokers know of a group's application: its quotas, its pending commits, its topology.

use lagtop_client::cluster::{ClusterError, FetchQuota, Read, Scope};
use lagtop_common::{
    format::offsets_topic::group_of,
    model::{Isolation, Offset, TopicPartition, Unknown},
};
use lagtop_watch::lag::GroupView;
use tokio::{sync::OnceCell, time::timeout_at};

use super::reads::Reader;
use crate::cause::{Wants, quota_of};

const SAMPLE_BYTES: usize = 64 << 10;
/// Of a partition's open transactions, and of the topics that a group asks for, so many are looked into.
const MAX_TRANSACTIONS: usize = 16;
const MAX_TOPICS: usize = 100;

pub type Quotas = OnceCell<Option<Result<Vec<FetchQuota>, Unknown>>>;

fn sample(partition: &TopicPartition, from: Offset, with_contents: bool) -> Read {
    Read {
        partition: partition.clone(),
        from,
        max_records: SAMPLE_BYTES,
        max_bytes: SAMPLE_BYTES,
        whole_batch: true,
        with_contents,
    }
}

impl Reader<'_> {
    pub(super) async fn applications(&mut self, group: &GroupView, wants: &Wants) {
        if let Some(partition) = &wants.pending_offsets {
            self.pending_offsets(group, partition).await;
        }
        if let Some((partition, from)) = &wants.quotas {
            self.quotas(group, partition, *from).await;
        }
        if wants.streams {
            match self.in_time(self.cluster.streams_status(&group.id)).await {
                Some(Ok(status)) => self.facts.streams = Some(status),
                Some(Err(why)) => self.facts.lacks.push(format!("its tasks: {why}")),
                None => {}
            }
        }
        if wants.missing_topics {
            self.missing_topics(group).await;
        }
    }

    async fn in_time<T>(&self, call: impl Future<Output = Result<T, ClusterError>>) -> Option<T> {
        timeout_at(self.deadline, call).await.ok()?.ok()
    }

    /// The partition is shared with other groups, so a transaction's first records must show that it is this one's.
    async fn pending_offsets(
        &mut self,
        group: &GroupView,
        partition: &TopicPartition,
    ) -> Option<()> {
        let partitions = vec![partition.clone()];
        let call = self.cluster.open_transactions(&partitions);
        let (_, mut open) = self
            .ask("transactions", partitions.clone(), call)
            .await
            .pop()?;
        open.truncate(MAX_TRANSACTIONS);
        let reads = Vec::from_iter(
            open.iter()
                .map(|it| sample(partition, it.first_offset, true)),
        );
        let answers = self
            .in_time(self.cluster.read(&reads, Isolation::ReadUncommitted))
            .await?;
        let (own, _) = open.into_iter().zip(answers).find(|(open, answer)| {
            let mut records = answer.iter().flat_map(|it| &it.records);
            records.any(|it| {
                it.transaction == Some(open.producer_id)
                    && it.key.as_deref().and_then(group_of) == Some(&group.id)
            })
        })?;
        self.facts.pending_offsets = Some((partition.clone(), own));
        Some(())
    }

    async fn quotas(
        &mut self,
        group: &GroupView,
        partition: &TopicPartition,
        from: Offset,
    ) -> Option<()> {
        let quotas = match self
            .quotas
            .get_or_init(|| self.in_time(self.cluster.fetch_quotas()))
            .await
        {
            Some(Ok(quotas)) => quotas,
            Some(Err(why @ Unknown::Denied(_))) => {
                self.facts.lacks.push(format!("quotas: {why}"));
                return None;
            }
            // It has none.
            _ => return None,
        };
        self.facts.quotas = Some(quotas.clone());
        group
            .members
            .iter()
            .find_map(|it| quota_of(quotas, &it.member.client_id))?;
        let reads = [sample(partition, from, false)];
        let call = self.cluster.read(&reads, Isolation::ReadUncommitted);
        let (_, fetched) = self
            .ask("records", vec![partition.clone()], call)
            .await
            .pop()?;
        self.facts.record_bytes = (fetched.next > from)
            .then(|| fetched.bytes as f64 / fetched.next.abs_diff(from) as f64);
        Some(())
    }

    async fn missing_topics(&mut self, group: &GroupView) -> Option<()> {
        let subscribed = group
            .members
            .iter()
            .flat_map(|it| it.member.subscription.iter().flatten());
        let sources = self.facts.streams.iter().flat_map(|it| &it.source_topics);
        let scope = Scope::of(
            Vec::new(),
            sources
                .chain(subscribed)
                .take(MAX_TOPICS)
                .cloned()
                .collect(),
        );
        let unknown = self
            .in_time(self.cluster.snapshot(&scope))
            .await?
            .unknown_topics;
        let missing = unknown
            .into_iter()
            .filter(|(_, why)| *why == Unknown::Missing);
        self.facts.missing_topics = missing.map(|(name, _)| name).collect();
        Some(())
    }
}
