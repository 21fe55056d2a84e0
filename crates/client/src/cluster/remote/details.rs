//! What is nice to know about topics and seldom changes: their clean-up settings, and the size of the
//! offsets topic. Each needs a right of its own, so a failure only leaves the detail out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use lagtop_common::{
    model::{OFFSETS_TOPIC, TopicId, TopicName, Unknown},
    wire,
    wire::{ErrorCode, messages::*},
};
use tokio::time::Instant;

use super::{
    Remote,
    miss::{Miss, Right},
    topology::Layout,
};
use crate::cluster::{Cleanup, ClusterError};

const FRESH_FOR: Duration = Duration::from_secs(30);
/// Every denial is a line in the broker's audit log.
const DENIED_FOR: Duration = Duration::from_secs(15 * 60);
const TOPIC_RESOURCE: i8 = 2;
/// All that a snapshot holds.
const POLLED_CONFIGS: &[&str] = &[Cleanup::POLICY, Cleanup::RETENTION];

#[derive(Default)]
pub struct Details {
    /// Keyed by id too, so that a recreated topic is read afresh.
    cleanups: HashMap<(TopicName, Option<TopicId>), (Cleanup, Instant)>,
    offsets_topic_bytes: Option<(Option<u64>, Instant)>,
}

impl Remote {
    pub(super) async fn fresh_cleanup(
        &self,
        topic: &TopicName,
    ) -> Result<Result<Cleanup, Unknown>, ClusterError> {
        self.first_answer(|broker| async move {
            let reply = broker
                .ask(&cleanup_request([topic], &Cleanup::CONFIGS))
                .await?;
            let result = reply.results.first().ok_or_else(Miss::left_out)?;
            let checked = Right::DescribeConfigs.check_topic(result.error_code, topic);
            Ok(checked.map(|()| cleanup(result)).map_err(|miss| miss.why))
        })
        .await
    }

    /// One for each topic, in order.
    pub(super) async fn cleanups(&self, topics: &[(TopicName, Arc<Layout>)]) -> Vec<Cleanup> {
        let keys: Vec<_> = topics
            .iter()
            .map(|(name, layout)| (name.clone(), layout.id))
            .collect();
        let now = Instant::now();
        let due: Vec<_> = {
            let known = &mut self.details.lock().cleanups;
            // An expired entry stands in for a while, in case its refresh fails.
            known.retain(|_, (_, until)| now < *until + DENIED_FOR);
            keys.iter()
                .filter(|key| known.get(key).is_none_or(|(_, until)| *until <= now))
                .collect()
        };
        let broker = self.topology.lock().favourite.clone();
        if let Some(broker) = broker.filter(|_| !due.is_empty()) {
            let request = cleanup_request(due.iter().map(|(topic, _)| topic), POLLED_CONFIGS);
            let results = broker.ask(&request).await.unwrap_or_default().results;
            let results: HashMap<_, _> = results
                .iter()
                .map(|result| (result.resource_name.as_str(), result))
                .collect();
            let known = &mut self.details.lock().cleanups;
            for key in due {
                let entry = known
                    .entry(key.clone())
                    .or_insert((Cleanup::default(), now));
                match results
                    .get(key.0.as_str())
                    .map(|result| (result, result.error_code.into()))
                {
                    Some((result, ErrorCode::None)) => *entry = (cleanup(result), now + FRESH_FOR),
                    Some((_, ErrorCode::TopicAuthorizationFailed)) => entry.1 = now + DENIED_FOR,
                    // A new topic has yet to reach this broker.
                    Some((_, ErrorCode::UnknownTopicOrPartition)) => {}
                    _ => entry.1 = now + FRESH_FOR,
                }
            }
        }
        let known = &self.details.lock().cleanups;
        keys.iter()
            .map(|key| {
                known
                    .get(key)
                    .map(|(cleanup, _)| *cleanup)
                    .unwrap_or_default()
            })
            .collect()
    }

    /// The size of one copy, if the offsets topic is among `topics` and every partition was heard of.
    pub(super) async fn offsets_topic_bytes(
        &self,
        topics: &[(TopicName, Arc<Layout>)],
    ) -> Option<u64> {
        let (_, layout) = topics
            .iter()
            .find(|(name, _)| name.as_str() == OFFSETS_TOPIC)?;
        let now = Instant::now();
        if let Some((bytes, until)) = self.details.lock().offsets_topic_bytes
            && now < until
        {
            return bytes;
        }
        let topic = DescribableLogDirTopic::default()
            .with_topic(wire::string(OFFSETS_TOPIC))
            .with_partitions((0..).take(layout.leaders.len()).collect());
        let request = DescribeLogDirsRequestData::default().with_topics(Some(vec![topic]));
        let mut brokers = self.topology.lock().brokers.clone();
        brokers.retain(|node, _| layout.leaders.contains(&Some(*node)));
        let asked: Vec<_> = brokers
            .values()
            .map(|broker| broker.ask(&request))
            .collect();
        let replies: Vec<_> = join_all(asked).await.into_iter().flatten().collect();

        let mut largest = HashMap::new();
        let topics = replies
            .iter()
            .flat_map(|reply| &reply.results)
            .flat_map(|folder| &folder.topics);
        for replica in topics
            .filter(|topic| topic.name.as_str() == OFFSETS_TOPIC)
            .flat_map(|topic| &topic.partitions)
        {
            let size: &mut u64 = largest.entry(replica.partition_index).or_default();
            *size = (*size).max(replica.partition_size.try_into().unwrap_or(0));
        }
        let bytes = (largest.len() == layout.leaders.len())
            .then(|| largest.into_values().fold(0, u64::saturating_add));
        let denied = replies
            .iter()
            .any(|reply| reply.error_code == ErrorCode::ClusterAuthorizationFailed.code());
        self.details.lock().offsets_topic_bytes =
            Some((bytes, now + if denied { DENIED_FOR } else { FRESH_FOR }));
        bytes
    }
}

fn cleanup_request<'a>(
    topics: impl IntoIterator<Item = &'a TopicName>,
    keys: &[&str],
) -> DescribeConfigsRequestData {
    let resources = topics.into_iter().map(|topic| {
        DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(wire::string(topic))
            .with_configuration_keys(Some(keys.iter().map(|key| wire::string(key)).collect()))
    });
    DescribeConfigsRequestData::default().with_resources(resources.collect())
}

fn cleanup(result: &DescribeConfigsResult) -> Cleanup {
    let configs = result.configs.iter();
    let configs = configs.filter_map(|it| Some((it.name.as_str(), it.value.as_ref()?.as_str())));
    Cleanup::of(&Vec::from_iter(configs))
}
