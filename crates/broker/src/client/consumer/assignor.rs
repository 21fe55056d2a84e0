//! What a consumer does when it leads its group. The other members may be any Kafka client.

use std::collections::BTreeSet;

use bytes::Bytes;
use lagtop_common::{
    format::member::{Subscription, encode_assignment},
    model::{MemberId, TopicName},
};

use crate::{
    engine::Engine,
    group::{
        JoinedMember, assignors,
        assignors::{PartitionCounts, Subscriber},
    },
};

/// How a group shares out partitions. All its members must agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assignor {
    /// A run of each topic's partitions to each member. All partitions pause during a rebalance.
    #[default]
    Range,
    /// All partitions dealt out in turn. All partitions pause during a rebalance.
    RoundRobin,
    /// As few moves as balance allows. Only the partitions that move pause.
    CooperativeSticky,
}

impl Assignor {
    /// The name that every Kafka client knows it by.
    pub(super) fn protocol(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
            Self::CooperativeSticky => "cooperative-sticky",
        }
    }

    pub(super) fn is_cooperative(self) -> bool {
        self == Self::CooperativeSticky
    }

    /// Each member's assignment, and the topics as they stood. An unreadable subscription gets nothing.
    pub(super) fn assign(
        self,
        engine: &Engine,
        members: &[JoinedMember],
    ) -> (Vec<(MemberId, Bytes)>, Basis) {
        let subscribers: Vec<_> = members.iter().map(subscriber).collect();
        let topics = subscribers
            .iter()
            .flat_map(|each| each.topics.iter().cloned());
        let basis = Basis::of(engine, topics.collect());
        let assign = match self {
            Self::Range => assignors::range,
            Self::RoundRobin => assignors::round_robin,
            Self::CooperativeSticky => assignors::cooperative_sticky,
        };
        let assignments = assign(&subscribers, &basis.counts)
            .into_iter()
            .map(|(member, partitions)| (member, encode_assignment(&partitions)));
        (assignments.collect(), basis)
    }
}

fn subscriber(member: &JoinedMember) -> Subscriber {
    let subscription = Subscription::decode(&member.metadata).unwrap_or_default();
    Subscriber {
        id: member.id.clone(),
        instance_id: member.instance_id.clone(),
        topics: subscription.topics.into_iter().collect(),
        owned: subscription.owned,
        generation: subscription.generation,
    }
}

/// What an assignment was made from. In a classic group it is the leader's job to notice a change.
#[derive(Debug, Default)]
pub(super) struct Basis {
    topics: BTreeSet<TopicName>,
    counts: PartitionCounts,
}

impl Basis {
    fn of(engine: &Engine, topics: BTreeSet<TopicName>) -> Self {
        let counts = (topics.iter())
            .filter_map(|name| Some((name.clone(), engine.topic(name)?.partition_count())))
            .collect();
        Self { topics, counts }
    }

    pub(super) fn is_stale(&self, engine: &Engine) -> bool {
        self.topics.iter().any(|name| {
            let count = engine.topic(name).map(|topic| topic.partition_count());
            count.as_ref() != self.counts.get(name)
        })
    }
}
