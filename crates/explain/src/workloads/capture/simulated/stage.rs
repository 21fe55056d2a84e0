//! Turns a workload into the logs and descriptions that Kafka would hold, had librdkafka played it.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use bytes::Bytes;
use lagtop_common::{
    format::{
        member::{CONSUMER_PROTOCOL, Subscription, encode_assignment},
        offsets_topic::{Change, ClassicGroup, ClassicMember, Entry, OffsetValue, partition_of},
    },
    model::*,
};

use super::{END, START, at};
use crate::workloads::capture::{
    Capture, Scene, Topic, Truth,
    groups::{Descriptions, Group},
    log::{Log, record},
};

const PARTITIONS: usize = 2;
const OFFSETS_PARTITIONS: usize = 5;
const AUTO_COMMIT_SECONDS: f64 = 5.0;
const ASSIGNOR: &str = "range";

/// One topic, and a member for each of its partitions. Times are seconds since the start, in order.
pub struct Workload {
    pub arrivals: Vec<f64>,
    /// The mean time that a record takes.
    pub cost: f64,
    /// When the members are in the group.
    pub present: Vec<Range<f64>>,
    /// When they take up records.
    pub working: Vec<Range<f64>>,
    /// When they commit. With `None` they do every five seconds, if there is something new.
    pub flushes: Option<Vec<f64>>,
}

impl Workload {
    /// Members that are there from `born` on, and take no time. It has no traffic yet.
    pub fn service(born: f64) -> Self {
        let always = Vec::from_iter(Some(born..f64::INFINITY));
        Self {
            arrivals: Vec::new(),
            cost: 0.0,
            present: always.clone(),
            working: always,
            flushes: None,
        }
    }

    /// When a record that is next in line at `ready` is taken up.
    fn taken_up(&self, ready: f64) -> Option<f64> {
        let shift = self.working.iter().find(|shift| ready < shift.end)?;
        Some(ready.max(shift.start))
    }

    fn commit_after(&self, done: f64) -> Option<f64> {
        if let Some(flushes) = &self.flushes {
            return flushes.iter().copied().find(|flush| *flush >= done);
        }
        // A member that leaves commits first.
        let stay = self.present.iter().rfind(|stay| stay.start <= done)?;
        let ticks = ((done - stay.start) / AUTO_COMMIT_SECONDS).ceil();
        Some((stay.start + ticks * AUTO_COMMIT_SECONDS).min(stay.end.max(done)))
    }
}

pub struct Stage {
    chance: fastrand::Rng,
    scenes: Vec<Scene>,
    topics: BTreeMap<TopicName, Topic>,
    described: BTreeMap<GroupId, Descriptions>,
    /// The records of the offsets topic, in no order yet.
    entries: Vec<(Timestamp, Entry)>,
}

impl Stage {
    pub fn new(seed: u64) -> Self {
        Self {
            chance: fastrand::Rng::with_seed(seed),
            scenes: Vec::new(),
            topics: BTreeMap::new(),
            described: BTreeMap::new(),
            entries: Vec::new(),
        }
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.chance.f64()
    }

    pub fn about(&mut self, value: f64) -> f64 {
        value * self.between(0.85, 1.15)
    }

    /// A Poisson process whose rate, in records a second, changes slowly.
    pub fn arrivals(&mut self, from: f64, rate: impl Fn(f64) -> f64) -> Vec<f64> {
        let next = |last: &f64| Some(last - (1.0 - self.chance.f64()).ln() / rate(*last));
        std::iter::successors(Some(from), next)
            .take_while(|second| *second < END)
            .collect()
    }

    pub fn play(&mut self, name: &str, story: &str, workload: &Workload, truth: Truth) {
        let group = GroupId::from(name);
        let topic = TopicName::from(format!("{name}.1"));
        let mut arrivals = vec![Vec::new(); PARTITIONS];
        for &second in &workload.arrivals {
            arrivals[self.chance.usize(..PARTITIONS)].push(second);
        }
        let mut logs = Vec::new();
        for (number, arrivals) in (0..).zip(arrivals) {
            let partition = TopicPartition::new(topic.clone(), number);
            self.consume(&group, &partition, &arrivals, workload);
            logs.push(self.produce(number, &arrivals));
        }
        for (number, stay) in (0..).zip(&workload.present) {
            self.rebalance(&group, &topic, stay.start, 2 * number + 1, PARTITIONS);
            if stay.end < END {
                self.rebalance(&group, &topic, stay.end + 1.0, 2 * number + 2, 0);
            }
        }
        self.add_topic(topic, logs);
        self.scenes.push(Scene {
            name: name.to_owned(),
            group,
            story: story.to_owned(),
            truth,
        });
    }

    fn add_topic(&mut self, name: TopicName, logs: Vec<Log>) {
        let id = TopicId(self.chance.u128(..).to_be_bytes());
        self.topics.insert(
            name,
            Topic {
                id,
                compacted: false,
                logs,
            },
        );
    }

    fn produce(&mut self, partition: i32, arrivals: &[f64]) -> Log {
        let keys =
            Vec::from_iter((0..32).map(|user| Bytes::from(format!("user-{partition}-{user}"))));
        let value = Bytes::from_static(br#"{"type": "order"}"#);
        let mut log = Log::default();
        for &second in arrivals {
            let key = self.chance.choice(&keys).cloned();
            log.append(at(second), [record(at(second), key, Some(value.clone()))]);
        }
        log
    }

    fn consume(
        &mut self,
        group: &GroupId,
        partition: &TopicPartition,
        arrivals: &[f64],
        workload: &Workload,
    ) {
        let mut commits = BTreeMap::new();
        let mut done = 0.0;
        for (next_offset, arrival) in (1..).zip(arrivals) {
            let Some(start) = workload.taken_up(arrival.max(done)) else {
                break;
            };
            done = start + workload.cost * self.between(0.5, 1.5);
            if let Some(second) = workload.commit_after(done).filter(|second| *second < END) {
                commits.insert(at(second), next_offset);
            }
        }
        for (committed_at, offset) in commits {
            let value = OffsetValue {
                offset,
                leader_epoch: Some(0),
                metadata: None,
                committed_at,
                expires_at: None,
                topic_id: None,
            };
            self.write(
                committed_at,
                group,
                Change::Offset(partition.clone(), Some(value)),
            );
        }
    }

    fn rebalance(
        &mut self,
        group: &GroupId,
        topic: &TopicName,
        second: f64,
        generation: i32,
        size: usize,
    ) {
        let subscription = Subscription {
            topics: vec![topic.clone()],
            ..Subscription::default()
        };
        let members = Vec::from_iter((0..size as i32).map(|number| Member {
            id: format!("app-{number}-{:032x}", self.chance.u128(..)).into(),
            client_id: format!("app-{number}"),
            host: "/127.0.0.1".to_owned(),
            subscription: Some(subscription.topics.clone()),
            assignment: vec![TopicPartition::new(topic.clone(), number)],
            ..Member::default()
        }));
        let stored = members.iter().map(|member| ClassicMember {
            id: member.id.clone(),
            instance_id: None,
            client_id: member.client_id.clone(),
            host: member.host.clone(),
            rebalance_timeout_ms: 300_000,
            session_timeout_ms: 45_000,
            subscription: subscription.encode(),
            assignment: encode_assignment(&member.assignment),
        });
        let assignor = (size > 0).then(|| ASSIGNOR.to_owned());
        let state = ClassicGroup {
            protocol_type: CONSUMER_PROTOCOL.to_owned(),
            generation,
            protocol: assignor.clone(),
            leader: members.first().map(|member| member.id.clone()),
            changed_at: Some(at(second)),
            members: stored.collect(),
        };
        self.write(at(second), group, Change::Classic(Some(state)));
        let described = GroupSnapshot {
            state: if size > 0 {
                GroupState::Stable
            } else {
                GroupState::Empty
            },
            assignor,
            members,
            ..GroupSnapshot::default()
        };
        let descriptions = self.described.entry(group.clone()).or_default();
        descriptions.push((at(second), described));
    }

    fn write(&mut self, time: Timestamp, group: &GroupId, change: Change) {
        let group = group.clone();
        self.entries.push((time, Entry { group, change }));
    }

    pub fn finish(mut self, name: String) -> Capture {
        let mut logs = Vec::from_iter((0..OFFSETS_PARTITIONS).map(|_| Log::default()));
        self.entries.sort_by_key(|(time, _)| *time);
        for (time, entry) in &self.entries {
            let (key, value) = entry.encode();
            let partition = partition_of(&entry.group, OFFSETS_PARTITIONS);
            logs[partition as usize].append(*time, [record(*time, Some(key), value)]);
        }
        self.add_topic(OFFSETS_TOPIC.into(), logs);
        Capture {
            name,
            start: START,
            length: Duration::from_secs_f64(END),
            scenes: self.scenes,
            groups: Group::all(self.described, &self.topics[OFFSETS_TOPIC]),
            topics: self.topics,
            transactions: Vec::new(),
            witnessed: Default::default(),
            applications: Default::default(),
        }
    }
}
