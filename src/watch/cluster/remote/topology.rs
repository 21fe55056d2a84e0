//! What is known of who is where: brokers, partition leaders and group coordinators. No I/O.
//!
//! Only Metadata replies give addresses. Everything else names a broker by its id.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    miss::{Miss, Retry},
    net::{Admission, Broker},
    settings::{Address, Settings},
};
use crate::common::{
    model::{GroupId, Placement, TopicId, TopicName, TopicPartition, Unknown},
    wire::ErrorCode,
};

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
    pub brokers: BTreeMap<i32, Arc<Broker>>,
    pub topics: Layouts,
    pub coordinators: HashMap<GroupId, Result<i32, Miss>>,
    /// The broker that last answered a request which any could.
    pub favourite: Option<Arc<Broker>>,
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
            brokers: BTreeMap::new(),
            topics: Layouts::new(),
            coordinators: HashMap::new(),
            favourite: None,
            bootstrap: settings.bootstrap.iter().map(broker).collect(),
            settings,
            admission,
        }
    }

    /// A broker whose address is already known keeps its connections and its health.
    pub fn set_brokers(&mut self, brokers: impl Iterator<Item = (i32, Address)>) {
        let with_state = |(node, address): (i32, Address)| {
            let mut known = self.brokers.values().chain(&self.bootstrap);
            let broker = known.find(|broker| broker.address == address).cloned();
            let broker = broker.unwrap_or_else(|| {
                Broker::new(address, self.settings.clone(), self.admission.clone())
            });
            broker.set_node(node);
            (node, broker)
        };
        self.brokers = brokers.map(with_state).collect();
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
        self.brokers
            .get(&node)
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
