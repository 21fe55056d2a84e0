//! What is known of who is where: brokers, partition leaders and group coordinators. No I/O.
//!
//! Metadata and FindCoordinator replies give addresses. Everything else names a broker by its id.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use lagtop_common::{
    model::{GroupId, Placement, TopicId, TopicName, TopicPartition, Unknown},
    wire::ErrorCode,
};
use tokio::time::Instant;

use super::{
    miss::{Miss, Retry},
    net::{Admission, Broker},
    settings::Settings,
};
use crate::{cluster::ClusterError, route::Address};

/// A broker writes each question about a denied topic to its audit log.
const DENIED_FOR: Duration = Duration::from_mins(10);

pub type Brokers = BTreeMap<i32, Arc<Broker>>;
pub type Layouts = BTreeMap<TopicName, Result<Arc<Layout>, Unknown>>;

#[derive(PartialEq)]
pub struct Layout {
    pub id: Option<TopicId>,
    pub internal: bool,
    /// The leading broker's id, by partition number.
    pub leaders: Vec<Option<i32>>,
    pub placements: Arc<[Placement]>,
}

/// Which broker must answer for something.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Leader(&'a TopicPartition),
    Coordinator(&'a GroupId),
    Controller,
    Broker(i32),
}

pub struct Topology {
    pub controller: i32,
    pub brokers: Brokers,
    /// The advertised address of the only broker, which failed or leads to the same port, and the bootstrap broker that is used for it.
    pub stand_in: Option<(Address, Arc<Broker>)>,
    /// Coordinators that were named with an address which the metadata does not give them.
    pub coordinators_elsewhere: Brokers,
    pub topics: Layouts,
    pub coordinators: HashMap<GroupId, Result<i32, Miss>>,
    /// The broker that last answered a request which any could.
    pub favourite: Option<Arc<Broker>>,
    denied: HashMap<TopicName, (Unknown, Instant)>,
    bootstrap: Vec<Arc<Broker>>,
    settings: Arc<Settings>,
    admission: Arc<Admission>,
}

impl Topology {
    pub fn new(settings: Arc<Settings>, admission: Arc<Admission>) -> Self {
        let broker =
            |address: &Address| Broker::new(address.clone(), settings.clone(), admission.clone());
        Self {
            controller: -1,
            brokers: Brokers::new(),
            stand_in: None,
            coordinators_elsewhere: Brokers::new(),
            denied: HashMap::new(),
            topics: Layouts::new(),
            coordinators: HashMap::new(),
            favourite: None,
            bootstrap: settings.bootstrap.iter().map(broker).collect(),
            settings,
            admission,
        }
    }

    /// The brokers for these advertised addresses.
    pub fn brokers_at(&mut self, listed: BTreeMap<i32, Address>) -> Result<Brokers, ClusterError> {
        self.check_maps(&listed)?;
        // Among several brokers, the bootstrap address may lead to any.
        (self.stand_in).take_if(|(dead, _)| !listed.values().eq([&*dead]));
        *self.admission.advertised.lock() = listed.values().cloned().collect();
        let broker = |(node, address): (&i32, _)| (*node, self.broker_at(*node, address));
        Ok(listed.iter().map(broker).collect())
    }

    /// Two brokers behind one port would pass for both, and one's groups would be missed.
    /// With TLS, a gateway can tell them apart by name.
    fn check_maps(&self, listed: &BTreeMap<i32, Address>) -> Result<(), ClusterError> {
        let Settings { route, tls, .. } = &*self.settings;
        for mapped in listed.values().filter(|it| tls.is_none() && route.maps(it)) {
            let reachable = route.reachable(mapped);
            let is_twin =
                |other: &&Address| *other != mapped && route.reachable(other) == reachable;
            if let Some(twin) = listed.values().find(is_twin) {
                return Err(ClusterError::settings(format!(
                    "the brokers at {mapped} and {twin} both lead to {reachable}; give each a tunnel and a --map of its own"
                )));
            }
        }
        Ok(())
    }

    /// A broker whose address is already known keeps its connections and its health.
    fn broker_at(&self, node: i32, address: &Address) -> Arc<Broker> {
        let stand_in = self.stand_in.as_ref().filter(|(dead, _)| dead == address);
        let mut known = (self.brokers.values().chain(&self.bootstrap))
            .chain(self.coordinators_elsewhere.values());
        let broker = (stand_in.map(|(_, broker)| broker))
            .or_else(|| known.find(|broker| broker.address == *address));
        let broker = broker.cloned().unwrap_or_else(|| {
            Broker::new(
                address.clone(),
                self.settings.clone(),
                self.admission.clone(),
            )
        });
        broker.set_node(node);
        broker
    }

    pub fn set_coordinator_address(&mut self, node: i32, address: &Address) {
        let broker = self.broker_at(node, address);
        match self.brokers.get(&node) {
            Some(listed) if Arc::ptr_eq(listed, &broker) => {
                self.coordinators_elsewhere.remove(&node)
            }
            _ => self.coordinators_elsewhere.insert(node, broker),
        };
    }

    /// As the brokers advertise them, whatever stands in.
    pub fn addresses(&self) -> BTreeMap<i32, String> {
        let dead = self.stand_in.as_ref().map(|(dead, _)| dead);
        (self.brokers.iter())
            .map(|(node, broker)| (*node, dead.unwrap_or(&broker.address).to_string()))
            .collect()
    }

    /// Those of `topics` that are not to be asked about yet, with the answer that they got.
    pub fn lately_denied(&mut self, topics: &[TopicName]) -> Layouts {
        (self.denied).retain(|_, (_, at)| at.elapsed() < DENIED_FOR);
        let denial = |name: &TopicName| Some((name.clone(), Err(self.denied.get(name)?.0.clone())));
        topics.iter().filter_map(denial).collect()
    }

    pub fn note_denial(&mut self, topic: &TopicName, why: Option<&Unknown>) {
        match why {
            Some(why @ Unknown::Denied(_)) => self
                .denied
                .insert(topic.clone(), (why.clone(), Instant::now())),
            _ => self.denied.remove(topic),
        };
    }

    /// Everyone who can be asked about the cluster, the likeliest to answer first.
    pub fn candidates(&self) -> Vec<Arc<Broker>> {
        let mut candidates: Vec<Arc<Broker>> = Vec::new();
        for broker in self
            .favourite
            .iter()
            .chain(&self.bootstrap)
            .chain(self.brokers.values())
        {
            if candidates
                .iter()
                .all(|other| other.address != broker.address)
            {
                candidates.push(broker.clone());
            }
        }
        candidates
    }

    pub fn locate(&self, destination: Destination) -> Result<&Arc<Broker>, Miss> {
        let node = match destination {
            Destination::Leader(partition) => self.leader(partition)?,
            Destination::Coordinator(group) => self
                .coordinators
                .get(group)
                .ok_or_else(Miss::left_out)?
                .clone()?,
            // Under KRaft, every broker forwards to the controller.
            Destination::Controller if !self.brokers.contains_key(&self.controller) => self
                .brokers
                .keys()
                .next()
                .copied()
                .unwrap_or(self.controller),
            Destination::Controller => self.controller,
            Destination::Broker(node) => node,
        };
        let elsewhere = self.coordinators_elsewhere.get(&node);
        elsewhere
            .filter(|_| matches!(destination, Destination::Coordinator(_)))
            .or(self.brokers.get(&node))
            .ok_or_else(|| Miss::unavailable(format!("broker {node} is down"), Retry::Later))
    }

    fn leader(&self, partition: &TopicPartition) -> Result<i32, Miss> {
        let layout = self.topics.get(&partition.topic).ok_or(Unknown::Missing)?;
        let leaders = &layout.as_ref().map_err(Unknown::clone)?.leaders;
        let leader = usize::try_from(partition.partition)
            .ok()
            .and_then(|index| leaders.get(index));
        Ok(leader
            .ok_or(Unknown::Missing)?
            .ok_or(ErrorCode::LeaderNotAvailable)?)
    }

    /// The one shared copy of a known topic's name.
    pub fn topic_name(&self, name: &str) -> TopicName {
        self.topics
            .get_key_value(name)
            .map_or_else(|| name.into(), |(known, _)| known.clone())
    }

    /// The copy of this layout that earlier polls hold, if nothing has changed.
    pub fn shared(&self, name: &str, layout: Arc<Layout>) -> Arc<Layout> {
        match self.topics.get(name) {
            Some(Ok(known)) if *known == layout => known.clone(),
            _ => layout,
        }
    }
}
