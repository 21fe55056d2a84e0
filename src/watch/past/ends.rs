//! Log ends at past times, by the records' stamps; and when those cannot be believed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::{StreamExt, stream};

use super::{Ask, Budget};
use crate::{
    common::model::{Snapshot, Timestamp, TopicPartition},
    watch::{
        cluster::Cluster,
        lag::{Edge, Gap, GroupPast, Past, PastEnd},
    },
};

const AT_ONCE: usize = 4;
/// A lookup further back may go to tiered storage, whose queue of 100 the consumers need too.
const LOCAL_TIME: Duration = Duration::from_mins(65);
const REMOTE_PER_REQUEST: usize = 20;
/// This share of the lookups is left for sampling the offsets topic.
const KEPT_SHARE: usize = 20;
/// How far a producer's clock, and its wait for a batch, may set a stamp from the record's arrival.
const CLOCK_SLACK: Duration = Duration::from_secs(5);
/// A stamp this far past the snapshot is not of a record that came while the lookup was under way.
const FUTURE: Duration = Duration::from_secs(60);

pub async fn look_up(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    ask: &Ask,
    budget: &Budget,
) -> BTreeMap<TopicPartition, Vec<PastEnd>> {
    let affordable = budget.lookups() - budget.lookups() / KEPT_SHARE;
    let partitions = affordable_partitions(snapshot, ask, affordable);
    let mut times = ask.looks.clone();
    times.sort_by(|a, b| b.cmp(a));
    times.dedup();
    let one_in = (times.len() * partitions.len())
        .div_ceil(affordable.max(1))
        .max(1);
    let mut requests = Vec::new();
    for time in times.into_iter().step_by(one_in) {
        let is_local = snapshot.taken_at.since(time) <= LOCAL_TIME;
        let most = if is_local {
            usize::MAX
        } else {
            REMOTE_PER_REQUEST
        };
        let parts = partitions
            .chunks(most)
            .filter(|it| budget.spend_lookups(it.len()));
        requests.extend(parts.map(|part| look_at(cluster, snapshot, part, time, budget)));
    }
    let mut ends = BTreeMap::<_, Vec<_>>::new();
    let mut answers = stream::iter(requests).buffered(AT_ONCE);
    while let Some(found) = answers.next().await {
        for (partition, end) in found {
            ends.entry(partition).or_default().push(end);
        }
    }
    ends.values_mut().for_each(|ends| ends.reverse());
    ends
}

/// Whole groups, the most urgent first. The first is always taken, if need be at fewer times.
fn affordable_partitions(snapshot: &Snapshot, ask: &Ask, affordable: usize) -> Vec<TopicPartition> {
    let mut chosen = BTreeSet::new();
    let wanted = ask
        .groups
        .iter()
        .filter(|id| !ask.without_ends.contains(id));
    for group in wanted.filter_map(|id| snapshot.group(id)) {
        let committed = group.commits.iter().map(|commit| &commit.partition);
        let new: Vec<_> = committed.filter(|it| !chosen.contains(it)).collect();
        if chosen.is_empty() || (chosen.len() + new.len()) * ask.looks.len() <= affordable {
            chosen.extend(new);
        }
    }
    chosen.into_iter().cloned().collect()
}

async fn look_at(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    partitions: &[TopicPartition],
    at: Timestamp,
    budget: &Budget,
) -> Vec<(TopicPartition, PastEnd)> {
    let answers = budget.in_time(cluster.offsets_at(partitions, at)).await;
    let answers = answers.and_then(Result::ok).unwrap_or_default();
    let end = |(partition, answer): (&TopicPartition, Result<Option<(i64, Timestamp)>, _>)| {
        let (found, end) = (answer.ok()?, snapshot.bounds(partition).ok()?.end);
        let offset = found.map_or(end, |(offset, _)| offset.min(end));
        let next_at = found.map(|(_, stamp)| stamp);
        Some((
            partition.clone(),
            PastEnd {
                at,
                offset,
                next_at,
            },
        ))
    };
    partitions.iter().zip(answers).filter_map(end).collect()
}

/// Removes every log end that something contradicts, and all before it, and tells its groups why.
pub fn drop_the_untrue(past: &mut Past, snapshot: &Snapshot, ask: &Ask) {
    for (partition, ends) in &mut past.ends {
        let reads = |id: &str| {
            snapshot
                .group(id)
                .is_some_and(|it| it.commit(partition).is_some())
        };
        let readers = past.groups.iter_mut().filter(|(id, _)| reads(id));
        let mut readers: Vec<_> = readers.map(|(_, group)| group).collect();
        let start = snapshot.bounds(partition).map_or(0, |bounds| bounds.start);
        let doubt = |end: &PastEnd| {
            // The log may have ended anywhere below what retention has left.
            let is_deleted = start > 0 && end.offset <= start && end.next_at.is_some();
            let mut of_readers = readers
                .iter()
                .filter_map(|group| contradiction(group, partition, end));
            let is_misstamped =
                end.next_at > Some(snapshot.taken_at + FUTURE) || runs_behind(ask, partition, end);
            (of_readers.next().filter(|_| !is_deleted))
                .or(is_misstamped.then_some(Gap::Clocks))
                .or(is_deleted.then_some(Gap::Retention))
        };
        let doubts = ends.iter().enumerate().rev();
        let Some((index, why)) = doubts
            .filter_map(|(index, end)| Some((index, doubt(end)?)))
            .next()
        else {
            continue;
        };
        // A clock that is wrong at one time is no better at the others.
        let kept_from = if why == Gap::Clocks {
            ends.len()
        } else {
            index + 1
        };
        ends.drain(..kept_from);
        let at = ends.first().map_or(snapshot.taken_at, |first| first.at);
        for group in readers
            .iter_mut()
            .filter(|it| it.edge.is_none_or(|edge| edge.at < at))
        {
            group.edge = Some(Edge { at, why });
        }
    }
    past.ends.retain(|_, ends| !ends.is_empty());
}

/// A group cannot have read records before they came.
fn contradiction(group: &GroupPast, partition: &TopicPartition, end: &PastEnd) -> Option<Gap> {
    let commits = group.commits_of(partition);
    let (before, after) =
        commits.split_at(commits.partition_point(|it| it.at <= end.at - CLOCK_SLACK));
    let commit = before.last()?.offset?;
    // Deleting a topic deletes its commits; or, on older brokers, leaves them to start again from below.
    let starts_again = after.iter().any(|later| later.offset < Some(commit));
    (commit > end.offset).then_some(if starts_again {
        Gap::Recreated
    } else {
        Gap::Clocks
    })
}

/// Whether records that were seen to arrive after `end.at` are stamped before it: mirrored, or by event time.
fn runs_behind(ask: &Ask, partition: &TopicPartition, end: &PastEnd) -> bool {
    let Some((seen_at, topics)) = &ask.witness else {
        return false;
    };
    let seen = topics
        .get(&partition.topic)
        .and_then(|it| it.bounds(partition.partition).ok());
    end.at + CLOCK_SLACK <= *seen_at && seen.is_some_and(|seen| end.offset > seen.end)
}
