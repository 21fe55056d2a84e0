//! Asking any broker who is where, and keeping the answer in the topology.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use lagtop_common::{
    model::{GroupId, Placement, TopicName, Unknown},
    wire,
    wire::{ApiKey, ErrorCode, KafkaString, messages::*},
};

use super::{
    Remote,
    miss::{Miss, Retry, Right},
    net::Broker,
    topology::{Brokers, Layout, Layouts},
};
use crate::{
    cluster::ClusterError,
    route::{Address, first_success},
};

/// How long one broker has to itself before the next is asked as well.
const HEAD_START: Duration = Duration::from_secs(1);
const MAX_BROKERS: usize = 2_000;
/// For the advertised address of an only broker, when another address of it has just answered.
const SOLE_BROKER_PATIENCE: Duration = Duration::from_secs(3);

impl Remote {
    /// Reads the brokers and the layout of `topics`, or of every topic.
    pub(super) async fn refresh(
        &self,
        topics: Option<&[TopicName]>,
    ) -> Result<Layouts, ClusterError> {
        let named = |topic: &TopicName| {
            MetadataRequestTopic::default().with_name(Some(wire::string(topic)))
        };
        let mut layouts = self
            .topology
            .lock()
            .lately_denied(topics.unwrap_or_default());
        let is_open = |topic: &&TopicName| !layouts.contains_key(*topic);
        let request = &MetadataRequestData::default()
            .with_topics(topics.map(|topics| topics.iter().filter(is_open).map(named).collect()))
            .with_allow_auto_topic_creation(false);
        let (reply, informant) = self
            .first_answer(|broker| async move {
                let reply = broker.ask(request).await?;
                match reply.brokers.len() {
                    1..=MAX_BROKERS => Ok((reply, broker)),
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

        let brokers = self.reach(&reply.brokers, informant).await?;
        let mut topology = self.topology.lock();
        for topic in &reply.topics {
            if let Some(name) = topic.name.as_ref().map(KafkaString::as_str) {
                let layout = layout(name, topic).map(|layout| topology.shared(name, layout));
                let name = topology.topic_name(name);
                topology.note_denial(&name, layout.as_ref().err());
                layouts.insert(name, layout);
            }
        }
        topology.controller = reply.controller_id;
        topology.brokers = brokers;
        if topics.is_none() {
            topology.topics.clear();
        }
        topology.topics.extend(layouts.clone());
        Ok(layouts)
    }

    /// The brokers as they can be reached from here, which is not always as they advertise.
    async fn reach(
        &self,
        listed: &[MetadataResponseBroker],
        informant: Arc<Broker>,
    ) -> Result<Brokers, ClusterError> {
        let listed =
            (listed.iter()).filter_map(|it| Some((it.node_id, address(&it.host, it.port)?)));
        let mut brokers = self.topology.lock().brokers_at(listed.collect())?;
        if brokers.len() == 1
            && let Some((&node, sole)) = brokers.iter_mut().next()
            && !Arc::ptr_eq(sole, &informant)
        {
            let route = &self.settings.route;
            // Two names for one tunnel need no second connection.
            if route.reachable(&sole.address) != route.reachable(&informant.address) {
                let patience = SOLE_BROKER_PATIENCE.min(self.settings.timeout);
                let Err(why) = sole.try_out(patience).await else {
                    return Ok(brokers);
                };
                if self.topology.lock().stand_in.is_none() {
                    let instead = &informant.address;
                    tracing::warn!("going on through {instead}, since the cluster's only {why}");
                }
            }
            informant.set_node(node);
            self.topology.lock().stand_in = Some((sole.address.clone(), informant.clone()));
            *sole = informant;
        }
        Ok(brokers)
    }

    pub(super) async fn find_coordinators(&self, groups: &[GroupId]) -> Result<(), ClusterError> {
        let found = self
            .first_answer(|broker| async move { coordinators(&broker, groups).await })
            .await?;
        let mut topology = self.topology.lock();
        for (group, coordinator) in found {
            if let Ok((node, Some(address))) = &coordinator
                && topology.coordinators_elsewhere.len() < MAX_BROKERS
            {
                topology.set_coordinator_address(*node, address);
            }
            (topology.coordinators).insert(group, coordinator.map(|(node, _)| node));
        }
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
        let attempt = |broker: Arc<Broker>| {
            let asked = ask(broker.clone());
            async move { Ok((asked.await?, broker)) }
        };
        let candidates = self.topology.lock().candidates();
        let outcome =
            first_success(candidates.into_iter().map(attempt).collect(), HEAD_START).await;
        let (answer, broker) = outcome.map_err(|misses: Vec<Miss>| all_failed(&misses))?;
        self.topology.lock().favourite = Some(broker);
        Ok(answer)
    }
}

fn address(host: &KafkaString, port: i32) -> Option<Address> {
    let (host, port) = (host.to_string(), port.try_into().ok()?);
    Some(Address { host, port })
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

/// A broker's id, and the address that came with it.
type Coordinator = (i32, Option<Address>);

async fn coordinators(
    broker: &Broker,
    groups: &[GroupId],
) -> Result<Vec<(GroupId, Result<Coordinator, Miss>)>, Miss> {
    let entry = |group: &str, error_code, node, address: Option<Address>| {
        (
            group.into(),
            Right::Describe
                .check_group(error_code, group)
                .map(|()| (node, address.filter(|it| !it.host.is_empty()))),
        )
    };
    let mut lease = broker.lease().await?;
    let keys = groups.iter().map(|group| wire::string(group));
    if lease.supports(ApiKey::FindCoordinator, 4) {
        let request = FindCoordinatorRequestData::default().with_coordinator_keys(keys.collect());
        let found = lease.ask(&request).await?.coordinators.into_iter();
        return Ok(found
            .map(|it| {
                entry(
                    it.key.as_str(),
                    it.error_code,
                    it.node_id,
                    address(&it.host, it.port),
                )
            })
            .collect());
    }
    let requests: Vec<_> = keys
        .map(|key| FindCoordinatorRequestData::default().with_key(key))
        .collect();
    let mut found = Vec::new();
    for (group, pending) in groups.iter().zip(lease.send_all(requests)?) {
        let reply = lease.receive(pending).await?;
        let address = address(&reply.host, reply.port);
        found.push(entry(group, reply.error_code, reply.node_id, address));
    }
    Ok(found)
}
