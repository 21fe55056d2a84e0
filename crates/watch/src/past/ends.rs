//! Log ends at past times, by the records' stamps.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use lagtop_client::cluster::{Cluster, offsets_at_locally};
use lagtop_common::model::{GroupId, Snapshot, Timestamp, TopicPartition};

use super::{Ask, Budget};
use crate::lag::{Past, PastEnd, telling_times};

const AT_ONCE: usize = 4;
/// A lookup further back may go to tiered storage, whose queue of 100 the consumers need too.
const LOCAL_TIME: Duration = Duration::from_mins(65);
const REMOTE_PER_CALL: usize = 20;
/// What a call has found is lost if the time runs out before its end.
const LOCAL_PER_CALL: usize = 2_000;
/// This share of the lookups is left for sampling the offsets topic, and for pauses.
const KEPT_SHARE: usize = 4;
/// However many groups read a partition, so many of their pauses are looked into.
const MAX_PAUSES: usize = 24;

pub async fn look_up(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    ask: &Ask,
    mut times: Vec<Timestamp>,
    budget: &Budget,
) -> BTreeMap<TopicPartition, Vec<PastEnd>> {
    let affordable = budget.lookups() - budget.lookups() / KEPT_SHARE;
    times.sort_by(|a, b| b.cmp(a));
    times.dedup();
    let Some(most) = affordable.checked_div(times.len()) else {
        return BTreeMap::new();
    };
    let partitions = most_urgent_partitions(snapshot, ask, most);
    let one_in = (times.len() * partitions.len())
        .div_ceil(affordable.max(1))
        .max(1);
    let at = |time| Vec::from_iter(partitions.iter().map(|it| (it.clone(), time)));
    let rounds = times.into_iter().step_by(one_in).map(at);
    look_in_rounds(cluster, snapshot, rounds, budget).await
}

/// The ends that show whether records waited in the pauses between commits.
pub async fn look_into_pauses(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    ask: &Ask,
    past: &Past,
    budget: &Budget,
) -> Past {
    let Some(until) = ask.pauses_until else {
        return Past::default();
    };
    let (mut rounds, mut taken) = (vec![Vec::new(); MAX_PAUSES], HashMap::new());
    let groups = ask.groups.iter().filter_map(|id| past.groups.get(id));
    for (partition, commits) in groups.flat_map(|group| &group.commits) {
        let mut times = telling_times(commits, until);
        // A group that stopped long ago has no habit to learn.
        if matches!(times[..], [only] if !is_local(only, snapshot))
            || snapshot.bounds(partition).is_err()
        {
            times.clear();
        }
        let taken: &mut usize = taken.entry(partition).or_default();
        for (round, time) in rounds.iter_mut().skip(*taken).zip(times) {
            round.push((partition.clone(), time));
            *taken += 1;
        }
    }
    Past {
        ends: look_in_rounds(cluster, snapshot, rounds.into_iter(), budget).await,
        ..Past::default()
    }
}

/// The groups whose commits have gone on after a pause, since that time, in which records waited, each with its end. `least` gives the
/// shortest wait that counts for a group. Each partition's longest pause costs one lookup.
pub async fn kept_waiting(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    past: &Past,
    since: Timestamp,
    least: impl Fn(&GroupId) -> Option<Duration>,
    budget: &Budget,
) -> BTreeMap<GroupId, Timestamp> {
    let mut pauses = Vec::new();
    let (mut rounds, mut taken) = (vec![Vec::new(); MAX_PAUSES], HashMap::new());
    for (id, group) in &past.groups {
        let Some((least, known)) = least(id).zip(group.whole_since()) else {
            continue;
        };
        for (partition, commits) in &group.commits {
            let before = std::iter::once(None).chain(commits.iter().map(Some));
            let each = before.zip(commits).map(|(before, next)| {
                let from = before.map_or(known, |it| it.at).max(known).max(since);
                (next.at.since(from), from, before.map(|it| it.offset))
            });
            // Before its first commit ever, a group was not there to keep anything waiting.
            let longest = each.filter(|(.., offset)| *offset != Some(None)).max();
            let taken: &mut usize = taken.entry(partition).or_default();
            if let Some((length, from, offset)) = longest.filter(|it| it.0 >= least)
                && let Some(round) = rounds.get_mut(*taken)
            {
                round.push((partition.clone(), from));
                *taken += 1;
                pauses.push((
                    id,
                    partition,
                    from..from + length - least,
                    offset.flatten(),
                    from + length,
                ));
            }
        }
    }
    let ends = look_in_rounds(cluster, snapshot, rounds.into_iter(), budget).await;
    pauses.retain(|(_, partition, early, commit, _)| {
        let mut ends = ends.get(*partition).into_iter().flatten();
        ends.find(|end| end.at == early.start).is_some_and(|end| {
            // A single offset may be a transaction marker.
            let had_backlog = commit.is_some_and(|commit| end.offset.saturating_sub(commit) > 1);
            had_backlog || end.next_at.is_some_and(|at| at < early.end)
        })
    });
    pauses
        .into_iter()
        .map(|(id, .., end)| (id.clone(), end))
        .collect()
}

fn is_local(time: Timestamp, snapshot: &Snapshot) -> bool {
    snapshot.taken_at.since(time) <= LOCAL_TIME
}

/// What the budget does not cover is left out, from the end.
async fn look_in_rounds(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    rounds: impl Iterator<Item = Vec<(TopicPartition, Timestamp)>>,
    budget: &Budget,
) -> BTreeMap<TopicPartition, Vec<PastEnd>> {
    let places = Vec::from_iter(rounds.flatten().take(budget.lookups()));
    budget.spend_lookups(places.len());
    let (local, remote): (Vec<_>, Vec<_>) =
        (places.into_iter()).partition(|(_, time)| is_local(*time, snapshot));
    let calls = local
        .chunks(LOCAL_PER_CALL)
        .chain(remote.chunks(REMOTE_PER_CALL));
    let requests =
        Vec::from_iter(calls.map(|places| look_at(cluster, snapshot, places.to_vec(), budget)));
    let mut ends = BTreeMap::<_, Vec<_>>::new();
    let mut answers = stream::iter(requests).buffered(AT_ONCE);
    while let Some(found) = answers.next().await {
        for (partition, end) in found {
            ends.entry(partition).or_default().push(end);
        }
    }
    ends.values_mut()
        .for_each(|ends| ends.sort_by_key(|end| end.at));
    ends
}

/// Whole groups, the most urgent first. The first is always taken, if need be at fewer times.
fn most_urgent_partitions(snapshot: &Snapshot, ask: &Ask, most: usize) -> Vec<TopicPartition> {
    let mut chosen = BTreeSet::new();
    let without_ends: HashSet<_> = ask.without_ends.iter().collect();
    let wanted = ask.groups.iter().filter(|id| !without_ends.contains(id));
    for group in wanted.filter_map(|id| snapshot.group(id)) {
        let committed = group.commits.iter().map(|commit| &commit.partition);
        let assigned = group.members.iter().flat_map(|member| &member.assignment);
        let read = committed
            .chain(assigned)
            .filter(|it| snapshot.bounds(it).is_ok());
        let new: BTreeSet<_> = read.filter(|it| !chosen.contains(it)).collect();
        if chosen.is_empty() || chosen.len() + new.len() <= most {
            chosen.extend(new);
        }
    }
    chosen.into_iter().cloned().collect()
}

async fn look_at(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    places: Vec<(TopicPartition, Timestamp)>,
    budget: &Budget,
) -> Vec<(TopicPartition, PastEnd)> {
    let answers = budget.in_time(offsets_at_locally(cluster, places.clone()));
    let answers = answers.await.and_then(Result::ok).unwrap_or_default();
    let end = |((partition, at), answer): (_, Result<Option<(i64, Timestamp)>, _>)| {
        let (found, end) = (answer.ok()?, snapshot.bounds(&partition).ok()?.end);
        let offset = found.map_or(end, |(offset, _)| offset.min(end));
        let next_at = found.map(|(_, stamp)| stamp);
        Some((
            partition,
            PastEnd {
                at,
                offset,
                next_at,
            },
        ))
    };
    places.into_iter().zip(answers).filter_map(end).collect()
}
