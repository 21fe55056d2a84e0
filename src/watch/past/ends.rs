//! Log ends at past times, by the records' stamps.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, stream};

use super::{Ask, Budget};
use crate::{
    common::model::{Snapshot, Timestamp, TopicPartition},
    watch::{cluster::Cluster, lag::PastEnd},
};

const AT_ONCE: usize = 4;
/// A lookup further back may go to tiered storage, whose queue of 100 the consumers need too.
const LOCAL_TIME: Duration = Duration::from_mins(65);
const REMOTE_PER_REQUEST: usize = 20;
/// This share of the lookups is left for sampling the offsets topic.
const KEPT_SHARE: usize = 10;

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
fn most_urgent_partitions(snapshot: &Snapshot, ask: &Ask, most: usize) -> Vec<TopicPartition> {
    let mut chosen = BTreeSet::new();
    let without_ends: HashSet<_> = ask.without_ends.iter().collect();
    let wanted = ask.groups.iter().filter(|id| !without_ends.contains(id));
    for group in wanted.filter_map(|id| snapshot.group(id)) {
        let committed = group.commits.iter().map(|commit| &commit.partition);
        let committed = committed.filter(|it| snapshot.bounds(it).is_ok());
        let new: Vec<_> = committed.filter(|it| !chosen.contains(it)).collect();
        if chosen.is_empty() || chosen.len() + new.len() <= most {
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
