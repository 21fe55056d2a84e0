//! Reads what a cluster remembers: commits and rebalances from `__consumer_offsets`, and log ends by time.
//!
//! Every read has a [`Budget`], and gives what it has when that runs out. What it could not read is a gap
//! with a reason. The result holds for a snapshot taken afterwards, whose commits are at least as new.

mod assemble;
mod budget;
mod ends;
mod entries;
mod members;
pub mod moment;
pub mod offsets_reader;
mod roll;
mod scan;
pub mod standing;
#[cfg(test)]
mod tests;
mod timestamp_checks;

use std::{collections::BTreeMap, time::Duration};

pub use budget::{Budget, Limits};
pub use ends::kept_waiting;
use lagtop_client::cluster::Cluster;
use lagtop_common::model::{
    Commit, GroupId, GroupKind, GroupSnapshot, Snapshot, Timestamp, TopicName, TopicPartition,
    TopicSnapshot,
};
pub use members::classic_generation;

use super::lag::{Began, Edge, Gap, GroupPast, Past, PastCommit, PastEnd, Usual};

/// What to find out.
#[derive(Clone, Debug, Default)]
pub struct Ask {
    /// The most urgent first.
    pub groups: Vec<GroupId>,
    /// Commits are read back to this time. Where that costs too much, they are sampled.
    pub since: Timestamp,
    /// Stops sooner, as soon as each group's last sign of life is found.
    pub only_last_write: bool,
    /// But not before it has got back to this time.
    pub at_least_since: Option<Timestamp>,
    /// The times at which the lag is wanted: log ends are looked up, and commits sampled.
    pub looks: Vec<Timestamp>,
    /// Log ends are also looked up where pauses between commits began, up to this time.
    pub pauses_until: Option<Timestamp>,
    /// Groups that need no log ends.
    pub without_ends: Vec<GroupId>,
    /// Further times at which commits are sampled.
    pub samples: Vec<Timestamp>,
    /// Commits that stand still, the most urgent first. Each group's are sampled where its next record came.
    pub undated: Vec<(GroupId, TopicPartition)>,
    /// Log ends that were seen earlier. Records that came since then show whether stamps run behind.
    pub witness: Option<(Timestamp, BTreeMap<TopicName, TopicSnapshot>)>,
}

/// The `snapshot` must cover the groups, and `__consumer_offsets` if that is to be read.
pub async fn read(cluster: &dyn Cluster, snapshot: &Snapshot, ask: &Ask, budget: &Budget) -> Past {
    let ask = &without_share_groups(ask, snapshot);
    let mut times = ask.looks.clone();
    times.extend(
        ask.looks
            .first()
            .map(|_| timestamp_checks::future(snapshot)),
    );
    let (groups, ends) = tokio::join!(
        offsets_reader::read(cluster, snapshot, ask, budget),
        ends::look_up(cluster, snapshot, ask, times, budget)
    );
    let mut past = Past {
        groups,
        ends,
        ..Past::default()
    };
    let mirrors = ask
        .groups
        .iter()
        .filter_map(|id| past_of_mirror(snapshot.group(id)?, snapshot.taken_at));
    past.groups.extend(mirrors);
    let (pauses, behind) = tokio::join!(
        ends::look_into_pauses(cluster, snapshot, ask, &past, budget),
        timestamp_checks::topics_with_late_stamps(cluster, snapshot, ask, &past, budget)
    );
    past.stamps_run_behind = behind;
    past.absorb(pauses);
    timestamp_checks::drop_the_untrue(&mut past, snapshot, ask);
    past
}

/// The least is the most urgent: running groups, and then the furthest behind.
pub fn urgency(group: &GroupSnapshot, snapshot: &Snapshot) -> impl Ord + use<> {
    let behind = |commit: &Commit| {
        let end = snapshot.bounds(&commit.partition).ok()?.end;
        (commit.offset >= 0).then(|| i128::from(end) - i128::from(commit.offset))
    };
    let lag: i128 = group.commits.iter().filter_map(behind).sum();
    (group.members.is_empty(), -lag)
}

/// The offsets topic does not have their start offsets, so they would seem never to have moved.
fn without_share_groups(ask: &Ask, snapshot: &Snapshot) -> Ask {
    let commits = |id: &GroupId| {
        snapshot
            .group(id)
            .is_none_or(|it| it.kind != GroupKind::Share)
    };
    let mut ask = ask.clone();
    ask.groups.retain(commits);
    ask.undated.retain(|(group, _)| commits(group));
    ask
}

/// The offsets topic has nothing of a mirror. Its commits tell since when each has stood.
fn past_of_mirror(group: &GroupSnapshot, now: Timestamp) -> Option<(GroupId, GroupPast)> {
    let commits = group.kind.is_mirror().then_some(&group.commits)?;
    let mut past = GroupPast::default();
    for commit in commits {
        let (at, offset) = (
            commit.committed_at.unwrap_or(now).min(now),
            Some(commit.offset),
        );
        (past.commits).insert(commit.partition.clone(), vec![PastCommit { at, offset }]);
    }
    let times = || past.commits.values().flatten().map(|commit| commit.at);
    let (first, last) = (times().min().unwrap_or(now), times().max());
    past.whole = vec![first..=now];
    past.edge = Some(Edge {
        at: first,
        why: Gap::OverBudget,
    });
    // MirrorMaker stores its offsets once a minute.
    let usual = Usual {
        stand: Some(Duration::from_mins(1)),
        ..Usual::default()
    };
    past.kept = Some((usual, now));
    past.last_commit = last;
    past.last_write = last.map(Began::exactly);
    Some((group.id.clone(), past))
}

/// The log ends alone, which need only the right to describe.
pub async fn read_ends(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    ask: &Ask,
    budget: &Budget,
) -> BTreeMap<TopicPartition, Vec<PastEnd>> {
    let mut past = Past {
        ends: ends::look_up(cluster, snapshot, ask, ask.looks.clone(), budget).await,
        ..Past::default()
    };
    timestamp_checks::drop_the_untrue(&mut past, snapshot, ask);
    past.ends
}
