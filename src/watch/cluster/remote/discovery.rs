//! Asking any broker who is where, and keeping the answer in the topology.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};

use super::{
    Remote,
    miss::{Miss, Retry, Right},
    net::Broker,
    settings::Address,
    topology::{Layout, Layouts},
};
use crate::{
    common::{
        model::{GroupId, Placement, TopicName, Unknown},
        wire,
        wire::{ApiKey, ErrorCode, messages::*},
    },
    watch::cluster::ClusterError,
};

/// How long one broker has to itself before the next is asked as well.
const HEAD_START: Duration = Duration::from_secs(1);
const MAX_BROKERS: usize = 2_000;

impl Remote {
    /// Reads the brokers and the layout of `topics`, or of every topic.
    pub(super) async fn refresh(
        &self,
        topics: Option<&[TopicName]>,
    ) -> Result<Layouts, ClusterError> {
        let named = |topic: &TopicName| {
            MetadataRequestTopic::default().with_name(Some(wire::string(topic)))
        };
        let request = &MetadataRequestData::default()
            .with_topics(topics.map(|topics| topics.iter().map(named).collect()))
            .with_allow_auto_topic_creation(false);
        let reply = self
            .first_answer(|broker| async move {
                let reply = broker.ask(request).await?;
                match reply.brokers.len() {
                    1..=MAX_BROKERS => Ok(reply),
                    count => Err(Miss::unavailable(
                        format!(
                            "{} lists {count} brokers; it may still be starting",
                            broker.name()
                        ),
                        Retry::Never,
                    )),
                }
            })
            .await?;

        let mut topology = self.topology.lock();
        let layouts: Layouts = reply
            .topics
            .iter()
            .filter_map(|topic| {
                let name = topic.name.as_ref()?.as_str();
                let layout = layout(name, topic).map(|layout| topology.shared(name, layout));
                Some((topology.topic_name(name), layout))
            })
            .collect();
        topology.controller = reply.controller_id;
        topology.set_brokers(reply.brokers.iter().filter_map(|broker| {
            let address = Address {
                host: broker.host.to_string(),
                port: broker.port.try_into().ok()?,
            };
            Some((broker.node_id, address))
        }));
        if topics.is_none() {
            topology.topics.clear();
        }
        topology.topics.extend(layouts.clone());
        Ok(layouts)
    }

    pub(super) async fn find_coordinators(&self, groups: &[GroupId]) -> Result<(), ClusterError> {
        let found = self
            .first_answer(|broker| async move { coordinators(&broker, groups).await })
            .await?;
        self.topology.lock().coordinators.extend(found);
        Ok(())
    }

    /// Tries one broker after another, without waiting out one that is slow.
    pub(super) async fn first_answer<T, F>(
        &self,
        ask: impl Fn(Arc<Broker>) -> F,
    ) -> Result<T, ClusterError>
    where
        F: Future<Output = Result<T, Miss>>,
    {
        let mut untried = self.topology.lock().candidates().into_iter();
        let mut running = FuturesUnordered::new();
        let mut misses = Vec::new();
        loop {
            if let Some(broker) = untried.next() {
                let asked = ask(broker.clone());
                running.push(async move { (broker, asked.await) });
            }
            match tokio::time::timeout(HEAD_START, running.next()).await {
                Ok(Some((broker, Ok(answer)))) => {
                    self.topology.lock().favourite = Some(broker);
                    return Ok(answer);
                }
                Ok(Some((_, Err(miss)))) => misses.push(miss),
                Ok(None) => return Err(all_failed(&misses)),
                Err(_still_waiting) => {}
            }
        }
    }
}

/// Gives one reason. A lasting one, such as a refused login, says more than a broker being down.
pub fn all_failed(misses: &[Miss]) -> ClusterError {
    let telling =
        (misses.iter()).min_by_key(|miss| (Reverse(miss.kind), miss.retry != Retry::Never));
    let Miss { why, kind, .. } = telling.cloned().unwrap_or_else(Miss::left_out);
    match misses.len() {
        ..=1 => ClusterError::new(kind, why),
        count => ClusterError::new(
            kind,
            format!("{why} (none of {count} brokers could be used)"),
        ),
    }
}

fn layout(name: &str, topic: &MetadataResponseTopic) -> Result<Arc<Layout>, Unknown> {
    if topic.error_code == ErrorCode::InvalidTopicException.code() {
        return Err(Unknown::Missing);
    }
    Right::Describe
        .check_topic(topic.error_code, name)
        .map_err(|miss| miss.why)?;
    let mut placements = vec![Placement::default(); topic.partitions.len()];
    for partition in &topic.partitions {
        let index = usize::try_from(partition.partition_index).ok();
        if let Some(placement) = index.and_then(|index| placements.get_mut(index)) {
            *placement = Placement {
                leader: Some(partition.leader_id).filter(|node| *node >= 0),
                replicas: partition.replica_nodes.clone(),
                in_sync: partition.isr_nodes.clone(),
            };
        }
    }
    Ok(Arc::new(Layout {
        id: wire::topic_id(topic.topic_id),
        internal: topic.is_internal,
        leaders: placements.iter().map(|it| it.leader).collect(),
        placements: placements.into(),
    }))
}

async fn coordinators(
    broker: &Broker,
    groups: &[GroupId],
) -> Result<Vec<(GroupId, Result<i32, Miss>)>, Miss> {
    let entry = |group: &str, error_code, node| {
        (
            group.into(),
            Right::Describe
                .check_group(error_code, group)
                .map(|()| node),
        )
    };
    let mut lease = broker.lease().await?;
    let keys = groups.iter().map(|group| wire::string(group));
    if lease.supports(ApiKey::FindCoordinator, 4) {
        let request = FindCoordinatorRequestData::default().with_coordinator_keys(keys.collect());
        let found = lease.ask(&request).await?.coordinators.into_iter();
        return Ok(found
            .map(|found| entry(found.key.as_str(), found.error_code, found.node_id))
            .collect());
    }
    let requests: Vec<_> = keys
        .map(|key| FindCoordinatorRequestData::default().with_key(key))
        .collect();
    let mut found = Vec::new();
    for (group, pending) in groups.iter().zip(lease.send_all(requests)?) {
        let reply = lease.receive(pending).await?;
        found.push(entry(group, reply.error_code, reply.node_id));
    }
    Ok(found)
}
