//! The coordinator on a fake clock, with a log in memory.

mod classic;
mod consumer;
mod offsets;
mod simulation;

use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use lagtop_common::{
    format::{
        member::{CONSUMER_PROTOCOL, Subscription, encode_assignment},
        offsets_topic::Entry,
    },
    model::{
        GroupSnapshot, MemberId, MemberRef, Offset, Rebalance, TopicId, TopicPartition, human::span,
    },
};

use super::*;

const SESSION: Duration = Duration::from_secs(10);
const REBALANCE: Duration = Duration::from_secs(30);
const MOMENT: Duration = Duration::from_millis(1);

#[derive(Clone)]
enum Logged {
    Record(Bytes, Option<Bytes>, Option<i64>),
    Marker(i64, bool),
}

/// Plays the engine's part for the group `g`, with `orders` (4 partitions) and `refunds` (2) to read.
struct Rig {
    coordinator: Coordinator,
    now: Timestamp,
    topics: BTreeMap<TopicName, TopicInfo>,
    log: Vec<Logged>,
    replies: HashMap<Ticket, Reply>,
    rebalances: Vec<Rebalance>,
    /// Makes tickets, topic ids and seeds.
    counter: u64,
}

fn group() -> GroupId {
    "g".into()
}

fn orders(partition: i32) -> TopicPartition {
    TopicPartition::new("orders", partition)
}

fn client(name: &str) -> Client {
    Client {
        id: name.into(),
        host: "/10.0.0.1".into(),
    }
}

fn at(partition: TopicPartition, offset: Offset) -> PartitionCommit {
    PartitionCommit {
        partition,
        offset,
        leader_epoch: None,
        metadata: None,
    }
}

fn outsider() -> Caller {
    Caller::outsider(group())
}

fn offering(name: &str, subscription: &Subscription) -> Protocol {
    Protocol {
        name: name.into(),
        metadata: subscription.encode(),
    }
}

fn reading(topic: &str) -> Subscription {
    Subscription {
        topics: vec![topic.into()],
        ..Subscription::default()
    }
}

/// A first join by a reader of `orders`.
fn join(name: &str) -> Join {
    Join {
        group: group(),
        client: client(name),
        session_timeout: SESSION,
        rebalance_timeout: REBALANCE,
        protocol_type: CONSUMER_PROTOCOL.into(),
        protocols: vec![offering("range", &reading("orders"))],
        ..Join::default()
    }
}

/// A first heartbeat by a reader of `orders`.
fn first_heartbeat(name: &str) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        group: group(),
        member: name.into(),
        client: client(name),
        rebalance_timeout: Some(REBALANCE),
        topics: Some(["orders".into()].into()),
        owned: Some(BTreeSet::new()),
        ..ConsumerHeartbeat::default()
    }
}

impl Rig {
    fn new() -> Self {
        Self::with(Settings::default())
    }

    fn with(settings: Settings) -> Self {
        let mut rig = Self {
            coordinator: Coordinator::new(settings, 0),
            now: Timestamp(1_000_000),
            topics: BTreeMap::new(),
            log: Vec::new(),
            replies: HashMap::new(),
            rebalances: Vec::new(),
            counter: 0,
        };
        rig.set_topic("orders", Some(4));
        rig.set_topic("refunds", Some(2));
        rig.run(Coordinator::resume);
        rig
    }

    fn next(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn run<T>(&mut self, act: impl FnOnce(&mut Coordinator, &mut Step) -> T) -> T {
        self.run_as(None, act)
    }

    fn run_as<T>(
        &mut self,
        producer: Option<i64>,
        act: impl FnOnce(&mut Coordinator, &mut Step) -> T,
    ) -> T {
        let mut step = Step::at(self.now);
        let result = act(&mut self.coordinator, &mut step);
        for (key, value) in step.membership.iter().map(Entry::encode) {
            self.log.push(Logged::Record(key, value, None));
        }
        for entry in step.staged {
            let (key, value) = entry.encode();
            self.log.push(Logged::Record(key, value, producer));
            self.coordinator.apply(entry, producer);
        }
        for (ticket, reply) in step.replies {
            assert_eq!(self.replies.insert(ticket, reply), None, "two replies");
        }
        self.rebalances.extend(step.rebalances);
        result
    }

    fn advance(&mut self, span: Duration) {
        let end = self.now + span;
        while self.coordinator.next_deadline() <= end {
            self.now = self.now.max(self.coordinator.next_deadline());
            self.run(Coordinator::tick);
        }
        self.now = end;
    }

    fn set_topic(&mut self, name: &str, partitions: Option<i32>) {
        let name = TopicName::from(name);
        let new_id = TopicId(u128::from(self.next()).to_be_bytes());
        let id = self.topics.remove(&name).map_or(new_id, |old| old.id);
        let topic = partitions.map(|partitions| TopicInfo { id, partitions });
        self.topics.extend(topic.map(|topic| (name.clone(), topic)));
        self.run(|coordinator, step| coordinator.set_topic(&name, topic, step));
    }

    fn replayed(&mut self) -> Coordinator {
        let mut coordinator = Coordinator::new(self.coordinator.settings.clone(), self.next());
        for (name, topic) in &self.topics {
            coordinator.set_topic(name, Some(*topic), &mut Step::at(self.now));
        }
        for logged in &self.log {
            match logged {
                Logged::Record(key, value, producer) => {
                    coordinator.apply(Entry::decode(key, value.as_deref()).unwrap(), *producer);
                }
                Logged::Marker(producer, committed) => {
                    coordinator.end_transaction(*producer, *committed)
                }
            }
        }
        coordinator
    }

    fn restart(&mut self) {
        self.coordinator = self.replayed();
        self.run(Coordinator::resume);
    }

    /// Keeps the last record of each key, short of aborted ones and of any open transaction.
    fn compact(&mut self) {
        let mut outcomes = HashMap::new();
        let mut fates = Vec::new();
        for logged in self.log.iter().rev() {
            fates.push(match logged {
                Logged::Marker(producer, committed) => {
                    outcomes.insert(*producer, *committed);
                    Some(true)
                }
                Logged::Record(_, _, Some(producer)) => outcomes.get(producer).copied(),
                Logged::Record(..) => Some(true),
            });
        }
        fates.reverse();
        let stable = fates.iter().take_while(|fate| fate.is_some()).count();
        let tail = self.log.split_off(stable);
        let mut seen = BTreeSet::new();
        let newest_first = self.log.drain(..).zip(fates).rev();
        let kept = newest_first.filter(|(logged, fate)| match logged {
            Logged::Record(key, ..) => *fate == Some(true) && seen.insert(key.clone()),
            Logged::Marker(..) => true,
        });
        self.log = kept.map(|(logged, _)| logged).collect();
        self.log.reverse();
        self.log.extend(tail);
    }

    fn snapshot(&self) -> GroupSnapshot {
        self.coordinator.snapshot(&group()).unwrap_or_default()
    }

    fn send_join(&mut self, request: Join) -> Ticket {
        let ticket = Ticket(self.next());
        self.run(|coordinator, step| coordinator.join(request, ticket, step));
        ticket
    }

    fn joined(&mut self, ticket: Ticket) -> Option<Result<Joined, JoinRefused>> {
        self.replies.remove(&ticket).map(|reply| match reply {
            Reply::Join(joined) => joined,
            other => panic!("{other:?} answers a join"),
        })
    }

    fn send_sync(&mut self, caller: &Caller, assignments: &assignors::Assignments) -> Ticket {
        let encode = |(id, share): (&MemberId, &Vec<_>)| (id.clone(), encode_assignment(share));
        let request = SyncRequest {
            caller: caller.clone(),
            protocol_type: None,
            protocol: None,
            assignments: assignments.iter().map(encode).collect(),
        };
        let ticket = Ticket(self.next());
        self.run(|coordinator, step| coordinator.sync(request, ticket, step));
        ticket
    }

    fn synced(&mut self, ticket: Ticket) -> Option<Result<Synced, ErrorCode>> {
        self.replies.remove(&ticket).map(|reply| match reply {
            Reply::Sync(synced) => synced,
            other => panic!("{other:?} answers a sync"),
        })
    }

    /// What the leader would assign with `assignor`.
    fn assign(
        &self,
        joined: &Joined,
        assignor: fn(
            &[assignors::Subscriber],
            &assignors::PartitionCounts,
        ) -> assignors::Assignments,
    ) -> assignors::Assignments {
        let subscriber = |member: &JoinedMember| {
            let subscription = Subscription::decode(&member.metadata).unwrap();
            assignors::Subscriber {
                id: member.id.clone(),
                instance_id: member.instance_id.clone(),
                topics: subscription.topics.into_iter().collect(),
                owned: subscription.owned,
                generation: subscription.generation,
            }
        };
        let counts = self
            .topics
            .iter()
            .map(|(name, it)| (name.clone(), it.partitions));
        assignor(
            &Vec::from_iter(joined.members.iter().map(subscriber)),
            &counts.collect(),
        )
    }

    /// Completes a rebalance by range for the joins under `tickets`, which must all have been answered.
    fn finish<const N: usize>(&mut self, tickets: [Ticket; N]) -> [Caller; N] {
        let joined = tickets.map(|ticket| self.joined(ticket).unwrap().unwrap());
        joined.map(|joined| {
            let members = self.snapshot().members;
            let member = members
                .into_iter()
                .find(|it| it.id == joined.member)
                .unwrap();
            let caller = Caller {
                group: group(),
                member: member.id,
                instance_id: member.instance_id,
                generation: joined.generation,
            };
            self.send_sync(&caller, &self.assign(&joined, assignors::range));
            caller
        })
    }

    /// A stable classic group of one.
    fn alone(&mut self, request: Join) -> Caller {
        let ticket = self.send_join(request);
        let [caller] = self.finish([ticket]);
        caller
    }

    fn heartbeat(&mut self, caller: &Caller) -> Result<(), ErrorCode> {
        self.coordinator.heartbeat(caller, self.now)
    }

    fn leave(&mut self, caller: &Caller, by: &str) -> Result<(), ErrorCode> {
        let leaver = Leaver {
            member: caller.member.clone(),
            instance_id: caller.instance_id.clone(),
        };
        self.run(|coordinator, step| coordinator.leave(&group(), &client(by), &[leaver], step))?[0]
    }

    fn beat(&mut self, request: ConsumerHeartbeat) -> Result<ConsumerReply, ErrorCode> {
        let reply = self.run(|coordinator, step| coordinator.consumer_heartbeat(request, step));
        reply.map_err(|refused| refused.code)
    }

    fn send_commit(&mut self, request: &CommitRequest, producer: Option<i64>) -> Outcomes {
        self.run_as(producer, |coordinator, step| {
            coordinator.commit(request, producer.is_some(), step)
        })
    }

    fn commit(
        &mut self,
        caller: &Caller,
        partition: TopicPartition,
        offset: Offset,
    ) -> Result<(), ErrorCode> {
        self.send_commit(
            &CommitRequest::new(caller.clone(), vec![at(partition, offset)]),
            None,
        )[0]
    }

    fn end_transaction(&mut self, producer: i64, committed: bool) {
        self.log.push(Logged::Marker(producer, committed));
        self.coordinator.end_transaction(producer, committed);
    }

    fn offset(&self, partition: &TopicPartition) -> Option<Offset> {
        self.snapshot()
            .commit(partition)
            .map(|commit| commit.offset)
    }

    /// The latest rebalance as `cause, duration: partition from>to ...`.
    fn last_rebalance(&self) -> String {
        let rebalance = self.rebalances.last().unwrap();
        let name = |member: &Option<MemberRef>| member.as_ref().map_or("-".into(), |it| it.name());
        let moves = (rebalance.moves.iter()).map(|it| {
            format!(
                " {} {}>{}",
                it.partition.partition,
                name(&it.from),
                name(&it.to)
            )
        });
        let duration = span(rebalance.duration.unwrap());
        format!(
            "{}, {duration}:{}",
            rebalance.cause.describe(),
            moves.collect::<String>()
        )
    }
}
