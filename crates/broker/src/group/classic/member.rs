//! One member of a classic group.

use std::time::Duration;

use bytes::Bytes;
use lagtop_common::{
    format::member::{CONSUMER_PROTOCOL, Subscription, decode_assignment},
    model,
    model::{IN_PROCESS_HOST, MemberId, MemberRef, Offset, Timestamp, TopicName, TopicPartition},
    wire::ErrorCode,
};

use crate::group::{Catalog, Client, Context, Join, Protocol, Reply, Ticket, history::member_ref};

/// A request that has not been answered yet. The member's session does not run meanwhile.
#[derive(Clone, Copy)]
pub enum Waiting {
    Join(Ticket),
    Sync(Ticket),
}

#[derive(Default)]
pub struct Member {
    pub id: MemberId,
    pub instance_id: Option<String>,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocols: Vec<Protocol>,
    pub assignment: Bytes,
    /// Read from `protocols`; `None` where that fails.
    pub topics: Option<Vec<TopicName>>,
    /// Read from `assignment`, and sorted.
    pub partitions: Vec<TopicPartition>,
    /// Only ever of `partitions`.
    pub positions: Vec<(TopicPartition, Offset)>,
    pub session_ends: Timestamp,
    /// Set until it has asked for its assignment in this generation.
    pub sync_by: Option<Timestamp>,
    pub waiting: Option<Waiting>,
}

impl Member {
    pub fn update(&mut self, request: Join) {
        self.client = request.client;
        self.session_timeout = request.session_timeout;
        self.rebalance_timeout = request.rebalance_timeout;
        self.offer(request.protocols, &request.protocol_type);
    }

    pub fn offer(&mut self, protocols: Vec<Protocol>, protocol_type: &str) {
        let first = protocols
            .first()
            .filter(|_| protocol_type == CONSUMER_PROTOCOL);
        let subscription = first.and_then(|protocol| Subscription::decode(&protocol.metadata));
        self.topics = subscription.map(|subscription| subscription.topics);
        self.protocols = protocols;
    }

    pub fn assign(&mut self, assignment: Bytes, protocol_type: &str, topics: &Catalog) {
        self.partitions = match protocol_type {
            CONSUMER_PROTOCOL => decode_assignment(&assignment).unwrap_or_default(),
            _ => Vec::new(),
        };
        self.partitions.retain(|it| topics.id_of(it).is_some());
        self.partitions.shrink_to_fit();
        self.assignment = assignment;
        let positions = std::mem::take(&mut self.positions);
        self.set_positions(positions);
    }

    pub fn set_positions(&mut self, mut positions: Vec<(TopicPartition, Offset)>) {
        positions.retain(|(partition, _)| self.partitions.binary_search(partition).is_ok());
        self.positions = positions;
    }

    pub fn metadata(&self, protocol: &str) -> Option<&Bytes> {
        let offered = self.protocols.iter().find(|it| it.name == protocol);
        offered.map(|protocol| &protocol.metadata)
    }

    pub fn is_in_process(&self) -> bool {
        self.client.host == IN_PROCESS_HOST
    }

    pub fn has_joined(&self) -> bool {
        matches!(self.waiting, Some(Waiting::Join(_)))
    }

    pub fn keep_alive(&mut self, now: Timestamp) {
        self.session_ends = now + self.session_timeout;
    }

    /// When it is removed unless it is heard from.
    pub fn deadline(&self) -> Option<Timestamp> {
        let deadline = (self.sync_by).map_or(self.session_ends, |it| it.min(self.session_ends));
        self.waiting.is_none().then_some(deadline)
    }

    /// A client that gave up on a request and sent another gets an answer to both.
    pub fn wait(&mut self, waiting: Waiting, context: &mut Context) {
        self.refuse(ErrorCode::RebalanceInProgress, context);
        self.waiting = Some(waiting);
    }

    /// Answers the request that it waits on, if there is one.
    pub fn refuse(&mut self, code: ErrorCode, context: &mut Context) {
        match self.waiting.take() {
            Some(Waiting::Join(ticket)) => context.reply(ticket, Reply::Join(Err(code.into()))),
            Some(Waiting::Sync(ticket)) => context.reply(ticket, Reply::Sync(Err(code))),
            None => return,
        }
        self.keep_alive(context.now);
    }

    pub fn weigh(&self) -> usize {
        let topics = self.topics.iter().flatten();
        size_of::<Self>()
            + self.id.len()
            + self.instance_id.as_deref().map_or(0, str::len)
            + self.client.id.len()
            + weigh_protocols(&self.protocols)
            + self.assignment.len()
            + topics.map(|topic| 48 + topic.len()).sum::<usize>()
            + self.partitions.len() * 4 * size_of::<TopicPartition>()
    }

    pub fn to_ref(&self) -> MemberRef {
        member_ref(&self.id, &self.client.id, &self.client.host)
    }

    pub fn snapshot(&self) -> model::Member {
        model::Member {
            id: self.id.clone(),
            instance_id: self.instance_id.clone(),
            client_id: self.client.id.clone(),
            host: self.client.host.clone(),
            subscription: self.topics.clone(),
            assignment: self.partitions.clone(),
            positions: self.is_in_process().then(|| self.positions.clone()),
        }
    }
}

pub fn weigh_protocols(protocols: &[Protocol]) -> usize {
    let weigh = |it: &Protocol| size_of::<Protocol>() + it.name.len() + it.metadata.len();
    protocols.iter().map(weigh).sum()
}
