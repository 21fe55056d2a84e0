//! The trouble follows a broker, whatever the group.

use std::{collections::BTreeSet, time::Duration};

use lagtop_common::{
    format::offsets_topic::partition_of,
    model::{BrokerId, OFFSETS_TOPIC, Placement, TopicPartition, human::counted},
};
use lagtop_watch::lag::{GroupView, PartitionView, Verdict, View};

use super::{Case, Cause, Found, Kind, ruled_out, some_of};
use crate::cause::{Subject, Task};

/// Fewer partitions or groups than this can share a broker by chance.
const NO_COINCIDENCE: usize = 3;
/// Groups whose trouble began within this time began together.
const TOGETHER: Duration = Duration::from_secs(60);

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let mut causes = offline(case);
    if causes.is_empty() {
        causes.extend(shared_leader(case).or_else(|| shared_coordinator(case)));
    }
    match causes.is_empty() {
        true => ruled_out(
            "a broker: every partition has a leader, and the trouble is not confined to one broker",
        ),
        false => Ok(causes),
    }
}

pub fn placement<'a>(view: &'a View, partition: &TopicPartition) -> Option<&'a Placement> {
    let placements = &view.topic(&partition.topic)?.topic.placements;
    placements.get(usize::try_from(partition.partition).ok()?)
}

/// That of the partition which holds the group's commits.
fn coordination<'a>(view: &'a View, group: &GroupView) -> Option<&'a Placement> {
    let topic = view.topic(OFFSETS_TOPIC)?;
    let placements = &topic.topic.placements;
    placements.get(partition_of(&group.id, placements.len()) as usize)
}

fn cause(case: &Case, broker: BrokerId, summary: String, proof: Vec<String>) -> Cause {
    Cause {
        proof,
        advice: format!("look at broker {broker}, and leave the consumers alone"),
        next: case.steps([Task::Lag]),
        subject: Subject {
            broker: Some(broker),
            ..Subject::default()
        },
        ..Cause::likely(Kind::Broker, summary)
    }
}

/// The broker that had a leaderless partition last.
fn lost_leader(placement: &Placement) -> Option<BrokerId> {
    let last = placement.in_sync.first().or(placement.replicas.first());
    last.copied().filter(|_| placement.leader.is_none())
}

fn offline(case: &Case) -> Vec<Cause> {
    let view = case.view;
    let lost_for = |row: &PartitionView| lost_leader(placement(view, &row.partition)?);
    let of_group = coordination(view, case.group).and_then(lost_leader);
    let brokers = BTreeSet::from_iter(case.rows().filter_map(lost_for).chain(of_group));
    let describe =
        |broker| {
            let rows = view.groups.iter().flat_map(|group| &group.partitions);
            let lost = rows.filter(|row| lost_for(row) == Some(broker));
            let lost = BTreeSet::from_iter(lost.map(|row| &row.partition));
            let mut proof = Vec::from_iter(
                (!lost.is_empty()).then(|| format!("without a leader: {}", some_of(&lost))),
            );
            proof.extend((of_group == Some(broker)).then(|| {
                "it was the group's coordinator too, so nothing can be committed".to_owned()
            }));
            let summary = format!("broker {broker} is offline, and no replica has taken over");
            Cause {
                is_proven: true,
                ..cause(case, broker, summary, proof)
            }
        };
    brokers.into_iter().map(describe).collect()
}

/// Every busy partition that one broker leads is in trouble, in several groups, and no other is.
fn shared_leader(case: &Case) -> Option<Cause> {
    let view = case.view;
    let leader = |row: &PartitionView| placement(view, &row.partition)?.leader;
    let is_bad = |row: &&PartitionView| row.is_problem() && row.verdict != Verdict::NoConsumers;
    let broker = leader(case.rows().find(is_bad)?)?;
    let follows_it = |group: &&GroupView| {
        let (own, others): (Vec<_>, Vec<_>) =
            (group.partitions.iter()).partition(|row| leader(row) == Some(broker));
        own.iter().any(is_bad)
            && own
                .iter()
                .all(|row| is_bad(row) || row.lag.records() == Some(0))
            && !others.is_empty()
            && !others.iter().any(is_bad)
    };
    follows_it(&case.group).then_some(())?;
    let mut all_rows = view.groups.iter().flat_map(|group| &group.partitions);
    let is_served = |row: &PartitionView| {
        row.verdict == Verdict::CaughtUp
            && row.rates.consumed > Some(0.0)
            && leader(row) == Some(broker)
    };
    if all_rows.any(is_served) {
        return None;
    }
    let groups = Vec::from_iter(view.groups.iter().filter(follows_it));
    let rows = groups.iter().flat_map(|it| &it.partitions).filter(is_bad);
    let partitions = BTreeSet::from_iter(rows.map(|row| &row.partition));
    if groups.len() < 2 || partitions.len() < NO_COINCIDENCE.min(groups.len()) {
        return None;
    }
    let placements = partitions.iter().filter_map(|it| placement(view, it));
    let short = placements.filter(|it| it.in_sync.len() < it.replicas.len());
    let mut proof = vec![
        format!("it leads {}", some_of(&partitions)),
        "the same groups keep up on the other brokers".to_owned(),
    ];
    if let short @ 1.. = short.count() {
        proof.push(format!("{short} of them are short of replicas"));
    }
    let groups = counted(groups.len(), "group");
    let summary = format!("broker {broker} leads every partition that is in trouble in {groups}");
    Some(cause(case, broker, summary, proof))
}

/// Every running group that one broker coordinates stopped together, while others are well.
fn shared_coordinator(case: &Case) -> Option<Cause> {
    let coordinator = |group: &GroupView| coordination(case.view, group)?.leader;
    let broker = coordinator(case.group)?;
    let is_busy = |group: &&GroupView| {
        group.unknown.is_some() || (!group.members.is_empty() && group.total.lag > Some(0))
    };
    let stopped_with_it = |group: &&GroupView| {
        let apart = group.began.at.0.abs_diff(case.group.began.at.0);
        let is_stopped = matches!(group.verdict, Verdict::Stalled | Verdict::Rebalancing)
            && !(group.partitions.iter()).any(|row| row.rates.consumed > Some(0.0));
        group.unknown.is_some() || (is_stopped && Duration::from_millis(apart) <= TOGETHER)
    };
    let busy = || case.view.groups.iter().filter(is_busy);
    let is_own = |group: &&GroupView| coordinator(group) == Some(broker);
    // Each troubled group asks this, so it ends at the first group that says no.
    if !stopped_with_it(&case.group) || !busy().filter(is_own).all(|it| stopped_with_it(&it)) {
        return None;
    }
    let own = busy().filter(is_own).count();
    let is_shared = own >= NO_COINCIDENCE && busy().any(|it| !is_own(&it) && !it.needs_a_look());
    let groups = counted(own, "group");
    let summary = format!("broker {broker} coordinates {groups} that stopped together");
    let proof = vec!["groups that other brokers coordinate commit as usual".to_owned()];
    is_shared.then(|| cause(case, broker, summary, proof))
}
