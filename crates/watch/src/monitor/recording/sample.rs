//! A few polls that hold every variant of everything that a recording stores. The fixtures are these, as
//! each version first wrote them, so they stay as they are: what is added later gets a test of its own.

#![allow(clippy::needless_update)]

use std::time::Duration;

use lagtop_common::model::{
    Bounds, Cause, Certainty, Commit, GroupKind, GroupSnapshot, GroupState, Member, MemberRef,
    Move, Rebalance, Snapshot, Timestamp, TopicId, TopicPartition, TopicSnapshot, Unknown,
};

use super::Entry;
use crate::lag::{Activity, CommitsSeen, Generation, Observation, Probed};

const START: Timestamp = Timestamp(1_800_000_000_000);

/// A whole poll, one with new numbers alone, a failure, and two with a new outline.
pub fn every_variant() -> Vec<Entry> {
    let seen = |step, source| Entry::Seen(observation(step, source).into());
    vec![
        seen(0, None),
        seen(1, Some(Certainty::Exact)),
        Entry::Failed(time(1) + Duration::from_secs(1), "no answer".into()),
        seen(2, Some(Certainty::Logged)),
        seen(3, Some(Certainty::Inferred)),
    ]
}

fn time(step: i64) -> Timestamp {
    Timestamp(START.0 + step * 2_000)
}

fn orders(partition: i32) -> TopicPartition {
    TopicPartition::new("orders", partition)
}

fn failures() -> [Unknown; 3] {
    [
        Unknown::Unavailable("no leader".into()),
        Unknown::Denied("Describe on topic secret".into()),
        Unknown::Missing,
    ]
}

fn observation(step: i64, source: Option<Certainty>) -> Observation {
    let probed = Probed {
        due: Default::default(),
        markers_from: Some(90 + step),
        times: [(5, time(-9)), (40, time(step))].into(),
        ..Probed::default()
    };
    let mut observation = Observation {
        snapshot: snapshot(step),
        probes: [(orders(0), probed), (orders(1), Probed::default())].into(),
        ..Observation::default()
    };
    if step == 2 {
        observation.probes.remove(&orders(1));
        observation.offsets_changed = vec!["group-0".into(), "group-1".into()];
    }
    if let Some(source) = source {
        observation.activity = activity(step, source);
    }
    observation
}

fn snapshot(step: i64) -> Snapshot {
    let bounds = |start, stable, end| Ok(Bounds { start, stable, end });
    let readable = [bounds(step, 80, 100 + step * 7), bounds(0, 0, 0)];
    let full = TopicSnapshot {
        id: Some(TopicId(*b"0123456789abcdef")),
        compacted: true,
        retention: Some(Duration::from_millis(86_400_500)),
        size_bytes: Some(u64::MAX - step as u64),
        partitions: readable.into_iter().chain(failures().map(Err)).collect(),
        ..TopicSnapshot::default()
    };
    let bare = TopicSnapshot {
        internal: true,
        partitions: vec![bounds(3, i64::MAX, i64::MAX)],
        ..TopicSnapshot::default()
    };
    let names = ["a", "b", "c"].map(Into::into);
    Snapshot {
        taken_at: time(step),
        cluster_id: (step < 2).then(|| "cluster-1".into()),
        brokers: 3,
        outside_clients: (step < 3).then_some(4),
        topics: [("orders".into(), full), ("__internal".into(), bare)].into(),
        unknown_topics: names.into_iter().zip(failures()).collect(),
        groups: groups(step),
        gaps: vec!["broker 2 did not list its groups".into()],
        ..Snapshot::default()
    }
}

fn members(step: i64) -> Vec<Member> {
    let full = Member {
        id: "billing-1-x".into(),
        instance_id: Some("pod-1".into()),
        client_id: "billing-1 \u{1b}注文".into(),
        host: "/10.0.0.1".into(),
        subscription: Some(vec!["orders".into(), "a".into()]),
        assignment: vec![orders(1), orders(0), TopicPartition::new("a", 7)],
        positions: Some(vec![(orders(0), 50 + step), (orders(1), 0)]),
    };
    vec![full, Member::default()]
}

fn groups(step: i64) -> Vec<GroupSnapshot> {
    use GroupKind as Kind;
    use GroupState as State;
    let shapes = [
        (Kind::Classic, State::Stable),
        (Kind::Consumer, State::Assigning),
        (Kind::Simple, State::Empty),
        (Kind::Connect, State::PreparingRebalance),
        (Kind::Share, State::Dead),
        (Kind::Streams, State::Reconciling),
        (Kind::Other("sr".into()), State::CompletingRebalance),
        (Kind::Other("simple".into()), State::Unknown),
        (Kind::Classic, State::Other("NotReady".into())),
    ];
    let mut groups: Vec<_> = (shapes.into_iter().enumerate())
        .map(|(number, (kind, state))| GroupSnapshot {
            id: format!("group-{number}").into(),
            kind,
            state,
            ..GroupSnapshot::default()
        })
        .collect();
    let commit = |partition, offset, committed_at| Commit {
        partition,
        offset,
        metadata: None,
        committed_at,
    };
    groups[0].assignor = Some("range".into());
    groups[0].epoch = Some(7);
    groups[0].members = members(step);
    groups[0].expires_at = Some(time(step + 1_000));
    groups[0].commits = vec![
        commit(TopicPartition::new("a", 7), 1, None),
        commit(orders(0), 40 + step, Some(time(step))),
        commit(orders(1), -5, None),
        commit(orders(2), i64::MAX, None),
    ]
    .into();
    for (group, failure) in groups[6..].iter_mut().zip(failures()) {
        group.unknown = Some(failure);
    }
    groups
}

fn activity(step: i64, certainty: Certainty) -> Activity {
    let [a, b] = [0, 1].map(|index| MemberRef::from(&members(0)[index]));
    let causes = [
        Cause::Joined(a.clone()),
        Cause::Left(a.clone()),
        Cause::TimedOut(a.clone()),
        Cause::TooSlow(a.clone()),
        Cause::Evicted(a.clone()),
        Cause::Rejoined(a.clone()),
        Cause::TopicsChanged,
        Cause::Gone(b.clone()),
        Cause::Unknown,
    ];
    let moved = |partition, from: Option<&MemberRef>, to: Option<&MemberRef>| Move {
        partition: orders(partition),
        from: from.cloned(),
        to: to.cloned(),
    };
    let rebalances = causes.into_iter().zip(0..).map(|(cause, round)| Rebalance {
        group: "group-0".into(),
        epoch: (round > 0).then_some(round),
        finished_at: time(step),
        duration: (round > 1).then_some(Duration::from_micros(250_001)),
        cause,
        joined: vec![a.clone()],
        left: vec![b.clone(), a.clone()],
        moves: vec![moved(0, None, Some(&a)), moved(1, Some(&b), None)],
        members: 2,
        rounds: round as u32 + 1,
        certainty,
    });
    let generation = |epoch, members| Generation {
        epoch,
        at: time(step),
        members,
    };
    let generations = vec![generation(Some(6), members(step)), generation(None, vec![])];
    let commits = CommitsSeen {
        count: 12,
        latest: time(step),
    };
    Activity {
        source: Some(certainty),
        rebalances: rebalances.collect(),
        generations: [("group-0".into(), generations)].into(),
        commits: [("group-0".into(), commits)].into(),
        ..Activity::default()
    }
}
