//! A seeded model of producers and consumers, for tests of verdicts, screens and recordings.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use lagtop_common::model::{
    Bounds, Cause, Certainty, Commit, GroupKind, GroupSnapshot, GroupState, Member, MemberRef,
    Move, Rebalance, Snapshot, Timestamp, TopicPartition, TopicSnapshot,
};

use crate::lag::{
    Activity, Analyzer, Began, Condition, Conditions, Generation, GroupPast, Observation, Past,
    PastCommit, PastEnd, Probed, Thresholds, View, telling_times,
};

pub const POLL: Duration = Duration::from_secs(2);
/// 2026-01-31T12:00:00Z.
const BEGINNING: Timestamp = Timestamp(1_769_860_800_000);
pub const TICK: Duration = Duration::from_millis(250);

/// One group that reads a topic of its own.
#[derive(Clone)]
pub struct Workload {
    pub group: String,
    pub topic: String,
    pub partitions: Vec<Partition>,
    /// Each member's number, and how often it has joined.
    pub members: Vec<(usize, u32)>,
    pub commit_every: Duration,
    /// A commit comes up to this much later, as when it waits for the application's next poll.
    pub commit_delay: Duration,
    /// Deletes what it has committed, as Kafka Streams does.
    pub trims: bool,
    /// Reads no record before it is this old, as from a retry topic.
    pub delay: Duration,
    /// Reads through `assign()`, without joining.
    pub assigns: bool,
    /// If any, all its capacity goes to the first: a partition and the end fetched, which it then fetches again.
    pub fetches: VecDeque<(usize, f64)>,
    /// Records kept in each partition.
    pub retained: f64,
    joins: u32,
    generations: Vec<Generation>,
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
    trimmed_to: i64,
    /// What the cluster remembers: each change of the commit, and of the log end.
    commits: Vec<PastCommit>,
    ends: Vec<(Timestamp, i64)>,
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
            ..Partition::default()
        };
        Self {
            group: group.into(),
            topic: topic.into(),
            partitions: vec![partition; partitions],
            members: vec![(1, 0), (2, 0), (3, 0)],
            commit_every: Duration::from_secs(5),
            commit_delay: Duration::ZERO,
            trims: false,
            delay: Duration::ZERO,
            assigns: false,
            fetches: VecDeque::new(),
            retained: f64::MAX,
            joins: 0,
            generations: Vec::new(),
            paused_until: Timestamp::default(),
        }
    }

    pub fn each(&mut self, change: impl FnMut(&mut Partition)) {
        self.partitions.iter_mut().for_each(change);
    }

    fn tick(&mut self, now: Timestamp, random: &mut fastrand::Rng) {
        let seconds = TICK.as_secs_f64();
        let running = (self.assigns || !self.members.is_empty()) && now >= self.paused_until;
        let is_read = |(index, end): &mut (usize, f64)| self.partitions[*index].position >= *end;
        if let Some((index, _)) = self.fetches.pop_front_if(is_read) {
            self.fetches.push_back((index, self.partitions[index].end));
        }
        let (turn, count) = (self.fetches.front(), self.partitions.len() as f64);
        for (index, partition) in self.partitions.iter_mut().enumerate() {
            let expected = partition.produced * seconds * 2.0 * random.f64();
            partition.end += expected.floor() + f64::from(random.f64() < expected.fract());
            if partition
                .ends
                .last()
                .is_none_or(|last| last.1 != partition.end as i64)
            {
                partition.ends.push((now, partition.end as i64));
            }
            if partition.commits.last().map(|last| last.offset) != Some(partition.committed) {
                let (at, offset) = (now - TICK, partition.committed);
                partition.commits.push(PastCommit { at, offset });
            }
            if !running {
                continue;
            }
            let share = turn.map_or(1.0, |it| count * f64::from(it.0 == index));
            let read = partition.capacity * share * seconds * (0.5 + random.f64());
            let due = partition
                .ends
                .partition_point(|end| end.0 <= now - self.delay);
            let ripe = due.checked_sub(1).filter(|_| !self.delay.is_zero());
            let ripe = ripe.map_or(partition.end, |last| partition.ends[last].1 as f64);
            partition.position = (partition.position + read).min(ripe.max(partition.position));
            let due = partition
                .next_commit
                .get_or_insert_with(|| now + self.commit_every.mul_f64(random.f64()));
            if now >= *due {
                *due = now + self.commit_every;
                if !self.commit_delay.is_zero() {
                    *due = *due + self.commit_delay.mul_f64(random.f64());
                }
                if self.trims && random.bool() {
                    partition.trimmed_to = partition.position as i64;
                }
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
                start: partition
                    .trimmed_to
                    .max((partition.end - self.retained) as i64),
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
    /// How many of them polls have reported.
    reported: usize,
}

impl Simulation {
    pub fn new(seed: u64, workloads: Vec<Workload>) -> Self {
        Self {
            now: BEGINNING,
            workloads,
            exact: true,
            random: fastrand::Rng::with_seed(seed),
            rebalances: Vec::new(),
            reported: 0,
        }
    }

    /// Takes a member out of a workload's group, or puts it back in.
    pub fn toggle_member(&mut self, workload: usize, number: usize) {
        let workload = &mut self.workloads[workload];
        let before = Workload {
            partitions: vec![Partition::default(); workload.partitions.len()],
            members: workload.members.clone(),
            ..Workload::new(&workload.group, &workload.topic, 0, 0.0)
        };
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
        workload.generations.push(Generation {
            epoch: Some(workload.joins as i32 + 1),
            at: self.now,
            members: workload.snapshot().0.members,
        });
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
        (0..POLL.div_duration_f32(TICK) as u32).for_each(|_| self.tick());
        self.look()
    }

    /// Time passes, and nothing else.
    pub fn pause(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        for partition in self.workloads.iter_mut().flat_map(|it| &mut it.partitions) {
            partition.next_commit = None;
        }
    }

    pub fn tick(&mut self) {
        self.now = self.now + TICK;
        for workload in &mut self.workloads {
            workload.tick(self.now, &mut self.random);
        }
    }

    /// Everything that has happened, with the log ends of so many `seconds_ago`.
    pub fn past(&self, seconds_ago: impl Iterator<Item = u64>) -> Past {
        let mut times: Vec<_> = seconds_ago
            .map(|ago| self.now - Duration::from_secs(ago))
            .collect();
        times.sort();
        let mut past = Past::default();
        for workload in &self.workloads {
            let mut group = GroupPast {
                whole: vec![BEGINNING..=self.now],
                generations: workload.generations.clone(),
                ..GroupPast::default()
            };
            for (index, partition) in workload.partitions.iter().enumerate() {
                let end_at = |at: &Timestamp| {
                    let next = partition.ends.partition_point(|end| end.0 <= *at);
                    Some(PastEnd {
                        at: *at,
                        offset: partition.ends[next.checked_sub(1)?].1,
                        next_at: partition.ends.get(next).map(|end| end.0),
                    })
                };
                let pauses = telling_times(&partition.commits, self.now).into_iter();
                let pauses = pauses.filter(|_| !times.is_empty());
                let times = BTreeSet::from_iter(pauses.chain(times.iter().copied()));
                let ends = times.iter().filter_map(end_at).collect();
                past.ends.insert(workload.partition(index), ends);
                (group.commits).insert(workload.partition(index), partition.commits.clone());
            }
            group.last_commit = group.commits.values().flatten().map(|it| it.at).max();
            let last_rebalance = group.generations.last().map(|it| it.at);
            group.last_write = group.last_commit.max(last_rebalance).map(Began::exactly);
            past.groups.insert(workload.group.as_str().into(), group);
        }
        past
    }

    /// The stamp of the record at each commit, as a probe reads it.
    pub fn stamps(&self) -> BTreeMap<TopicPartition, Probed> {
        let mut probes = BTreeMap::<_, Probed>::new();
        for workload in &self.workloads {
            for (index, partition) in workload.partitions.iter().enumerate() {
                let commit = partition.committed.unwrap_or(0);
                let next = partition.ends.partition_point(|end| end.1 <= commit);
                let probed = probes.entry(workload.partition(index)).or_default();
                (probed.times).extend(partition.ends.get(next).map(|end| (commit, end.0)));
            }
        }
        probes
    }

    pub fn look(&mut self) -> Observation {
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
        let rebalances = self.rebalances[self.reported..].to_vec();
        self.reported = self.rebalances.len();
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

/// Conditions under which a view that was made by hand opens an incident, if its verdict is trouble.
pub fn due() -> Conditions {
    let stalled = Condition::Holds {
        since: Began::default(),
        is_due: true,
    };
    Conditions {
        stalled,
        ..Conditions::default()
    }
}
