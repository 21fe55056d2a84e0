//! A seeded model of producers and consumers, for tests of verdicts, screens and recordings.

use std::time::Duration;

use crate::{
    common::model::{
        Bounds, Cause, Certainty, Commit, GroupKind, GroupSnapshot, GroupState, Member, MemberRef,
        Move, Rebalance, Snapshot, Timestamp, TopicPartition, TopicSnapshot,
    },
    watch::lag::{Activity, Analyzer, Observation, Thresholds, View},
};

pub const POLL: Duration = Duration::from_secs(2);
/// 2026-01-31T12:00:00Z.
const BEGINNING: Timestamp = Timestamp(1_769_860_800_000);
const TICKS_PER_POLL: u32 = 8;

/// One group that reads a topic of its own.
#[derive(Clone)]
pub struct Workload {
    pub group: String,
    pub topic: String,
    pub partitions: Vec<Partition>,
    /// Each member's number, and how often it has joined.
    pub members: Vec<(usize, u32)>,
    pub commit_every: Duration,
    /// Reads through `assign()`, without joining.
    pub assigns: bool,
    /// Records kept in each partition.
    pub retained: f64,
    joins: u32,
    paused_until: Timestamp,
}

#[derive(Clone, Default)]
pub struct Partition {
    /// Records per second.
    pub produced: f64,
    pub capacity: f64,
    pub end: f64,
    pub position: f64,
    pub committed: Option<i64>,
    next_commit: Option<Timestamp>,
}

impl Workload {
    /// A healthy group of three, with twice the capacity that it needs.
    pub fn new(group: &str, topic: &str, partitions: usize, per_second: f64) -> Self {
        let read = (per_second * 9_000.0).round();
        let partition = Partition {
            produced: per_second,
            capacity: (per_second * 2.0).max(5.0),
            end: read,
            position: read,
            committed: Some(read as i64),
            next_commit: None,
        };
        Self {
            group: group.into(),
            topic: topic.into(),
            partitions: vec![partition; partitions],
            members: vec![(1, 0), (2, 0), (3, 0)],
            commit_every: Duration::from_secs(5),
            assigns: false,
            retained: f64::MAX,
            joins: 0,
            paused_until: Timestamp::default(),
        }
    }

    pub fn each(&mut self, change: impl FnMut(&mut Partition)) {
        self.partitions.iter_mut().for_each(change);
    }

    fn tick(&mut self, now: Timestamp, random: &mut fastrand::Rng) {
        let seconds = (POLL / TICKS_PER_POLL).as_secs_f64();
        let running = (self.assigns || !self.members.is_empty()) && now >= self.paused_until;
        for partition in &mut self.partitions {
            let expected = partition.produced * seconds * 2.0 * random.f64();
            partition.end += expected.floor() + f64::from(random.f64() < expected.fract());
            if !running {
                continue;
            }
            let read = partition.capacity * seconds * (0.5 + random.f64());
            partition.position = (partition.position + read).min(partition.end);
            let due = partition
                .next_commit
                .get_or_insert_with(|| now + self.commit_every.mul_f64(random.f64()));
            if now >= *due {
                *due = now + self.commit_every;
                partition.committed = Some(partition.position as i64);
            }
        }
    }

    fn member(&self, (number, joins): (usize, u32)) -> MemberRef {
        let client_id = format!("{}-{number}", self.group);
        MemberRef {
            id: format!("{client_id}-{joins:08x}").into(),
            client_id,
            host: format!("/10.0.4.{number}"),
        }
    }

    fn owner(&self, partition: usize) -> Option<MemberRef> {
        Some(
            self.member(
                *self
                    .members
                    .get(partition * self.members.len() / self.partitions.len())?,
            ),
        )
    }

    fn partition(&self, index: usize) -> TopicPartition {
        TopicPartition::new(self.topic.as_str(), index as i32)
    }

    fn snapshot(&self) -> (GroupSnapshot, TopicSnapshot) {
        let members = self.members.iter().map(|member| {
            let known = self.member(*member);
            let owned = (0..self.partitions.len())
                .filter(|index| self.owner(*index).as_ref() == Some(&known));
            Member {
                assignment: owned.map(|index| self.partition(index)).collect(),
                subscription: Some(vec![self.topic.as_str().into()]),
                id: known.id,
                client_id: known.client_id,
                host: known.host,
                ..Member::default()
            }
        });
        let commits = self
            .partitions
            .iter()
            .enumerate()
            .filter_map(|(index, partition)| {
                Some(Commit {
                    partition: self.partition(index),
                    offset: partition.committed?,
                    metadata: None,
                    committed_at: None,
                })
            });
        let group = GroupSnapshot {
            id: self.group.as_str().into(),
            kind: if self.assigns {
                GroupKind::Simple
            } else {
                GroupKind::Classic
            },
            state: if self.members.is_empty() {
                GroupState::Empty
            } else {
                GroupState::Stable
            },
            assignor: (!self.members.is_empty()).then(|| "range".into()),
            members: members.collect(),
            commits: commits.collect(),
            ..GroupSnapshot::default()
        };
        let bounds = |partition: &Partition| {
            Ok(Bounds {
                start: (partition.end - self.retained).max(0.0) as i64,
                stable: partition.end as i64,
                end: partition.end as i64,
            })
        };
        (
            group,
            TopicSnapshot {
                partitions: self.partitions.iter().map(bounds).collect(),
                ..TopicSnapshot::default()
            },
        )
    }
}

pub struct Simulation {
    pub now: Timestamp,
    pub workloads: Vec<Workload>,
    /// Whether rebalances are reported as the embedded engine does, or left to be inferred.
    pub exact: bool,
    pub random: fastrand::Rng,
    rebalances: Vec<Rebalance>,
}

impl Simulation {
    pub fn new(seed: u64, workloads: Vec<Workload>) -> Self {
        Self {
            now: BEGINNING,
            workloads,
            exact: true,
            random: fastrand::Rng::with_seed(seed),
            rebalances: Vec::new(),
        }
    }

    /// Takes a member out of a workload's group, or puts it back in.
    pub fn toggle_member(&mut self, workload: usize, number: usize) {
        let workload = &mut self.workloads[workload];
        let before = workload.clone();
        workload.joins += 1;
        let (cause, joined, left) = match workload
            .members
            .iter()
            .position(|member| member.0 == number)
        {
            Some(index) => {
                let member = before.member(workload.members.remove(index));
                (Cause::TimedOut(member.clone()), vec![], vec![member])
            }
            None => {
                workload.members.push((number, workload.joins));
                let member = workload.member((number, workload.joins));
                (Cause::Joined(member.clone()), vec![member], vec![])
            }
        };
        let duration = Duration::from_millis(self.random.u64(200..1_800));
        workload.paused_until = self.now + duration;
        let moves = (0..workload.partitions.len()).map(|index| Move {
            partition: workload.partition(index),
            from: before.owner(index),
            to: workload.owner(index),
        });
        self.rebalances.push(Rebalance {
            group: workload.group.as_str().into(),
            epoch: Some(workload.joins as i32),
            finished_at: self.now + duration,
            duration: Some(duration),
            cause,
            joined,
            left,
            moves: moves.filter(|change| change.from != change.to).collect(),
            members: workload.members.len(),
            rounds: 1,
            certainty: Certainty::Exact,
        });
    }

    /// Lets one poll interval pass, and looks.
    pub fn poll(&mut self) -> Observation {
        for _ in 0..TICKS_PER_POLL {
            self.now = self.now + POLL / TICKS_PER_POLL;
            self.workloads
                .iter_mut()
                .for_each(|workload| workload.tick(self.now, &mut self.random));
        }
        let mut snapshot = Snapshot {
            taken_at: self.now,
            cluster_id: Some("simulated".into()),
            brokers: 1,
            ..Snapshot::default()
        };
        for workload in &self.workloads {
            let (group, topic) = workload.snapshot();
            snapshot.groups.push(group);
            snapshot
                .topics
                .insert(workload.topic.as_str().into(), topic);
        }
        snapshot.groups.sort_by(|a, b| a.id.cmp(&b.id));
        let rebalances = std::mem::take(&mut self.rebalances);
        let activity = if self.exact {
            Activity {
                source: Some(Certainty::Exact),
                rebalances,
                ..Activity::default()
            }
        } else {
            Activity::default()
        };
        Observation {
            snapshot,
            activity,
            ..Observation::default()
        }
    }
}

/// Four minutes of a cluster with one group for each common verdict.
pub fn incidents() -> Vec<Observation> {
    let mut simulation = Simulation::new(
        7,
        vec![
            Workload::new("billing", "orders", 6, 40.0),
            Workload::new("search", "products", 4, 90.0),
            Workload::new("mailer", "signups", 3, 8.0),
            Workload::new("archiver", "audit", 3, 15.0),
            Workload::new("checkout", "payments", 6, 25.0),
            Workload::new("analytics", "clicks", 12, 120.0),
        ],
    );
    let observe = |poll: u32| {
        match poll {
            5 => simulation.workloads[1].each(|partition| partition.capacity = 60.0),
            20 => (1..=3).for_each(|member| simulation.toggle_member(3, member)),
            60 => simulation.workloads[0].partitions[3].capacity = 0.0,
            80 => simulation.workloads[5].each(|partition| partition.end += 30_000.0),
            _ if poll > 70 && poll.is_multiple_of(6) => simulation.toggle_member(2, 3),
            _ => {}
        }
        simulation.poll()
    };
    (0..120).map(observe).collect()
}

/// The view after the last of the observations.
pub fn view_after(observations: &[Observation]) -> View {
    let mut analyzer = Analyzer::new(Thresholds::default());
    observations
        .iter()
        .map(|observation| analyzer.observe(observation))
        .fold(View::default(), |_, view| view)
}
