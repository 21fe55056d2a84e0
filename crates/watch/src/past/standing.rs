//! Where a group's commits stood at a past time, for a reset to go back to. Only what is certain is given:
//! a chart may assume that a commit stood still across a gap, but a reset may not.

use std::{collections::BTreeMap, time::Duration};

use lagtop_client::cluster::{Cluster, offsets_at_locally};
use lagtop_common::{
    format::offsets_topic::partition_of,
    model::{GroupId, OFFSETS_TOPIC, Offset, Snapshot, Timestamp, TopicPartition},
};

use super::{Ask, Budget, Limits, offsets_reader};
use crate::lag::{Edge, Gap, GroupPast};

const PATIENCE: Duration = Duration::from_secs(60);
/// A running group has committed within this time. Only for the others is the search taken further.
const FIRST_REACH: Duration = Duration::from_mins(2);

/// `Ok(None)` is known to have had no commit.
pub type Stood = Result<Option<Offset>, Doubt>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// With the time from which on no commit is missing, if there is one.
    Gap(Gap, Option<Timestamp>),
    /// The commit was deleted later, which is also what deleting the topic does.
    Deleted { stood: Offset, at: Timestamp },
    /// The log is younger than the commit, or shorter.
    OtherLog,
    /// Behind it, aborted commits cannot be told from real ones.
    OpenTransaction,
}

/// An answer for each of the `partitions`, and for any other that was seen to have a commit then.
/// The `snapshot` must cover the group, the partitions and `__consumer_offsets`.
pub async fn read(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    (group, partitions): (&GroupId, &[TopicPartition]),
    at: Timestamp,
    limits: Limits,
) -> BTreeMap<TopicPartition, Stood> {
    let unread = Err(Doubt::Gap(Gap::OverBudget, None));
    let mut found: BTreeMap<_, _> = partitions.iter().map(|it| (it.clone(), unread)).collect();
    let mut deleted_by_then = Vec::new();
    let mut spare_bytes = 0;
    for since in [at - FIRST_REACH, Timestamp::default()] {
        let bytes = limits.bytes() / 2 + spare_bytes;
        let budget = Budget::new(bytes, limits.max_lookups, PATIENCE);
        let ask = Ask {
            groups: vec![group.clone()],
            since,
            samples: vec![at],
            ..Ask::default()
        };
        let mut pasts = offsets_reader::read(cluster, snapshot, &ask, &budget).await;
        let known = pasts.remove(group).unwrap_or_default();
        for partition in known.commits.keys() {
            found.entry(partition.clone()).or_insert(unread);
        }
        let is_open =
            |stood: &Stood| matches!(stood, Err(Doubt::Gap(Gap::OverBudget | Gap::Compacted, _)));
        for (partition, stood) in found.iter_mut().filter(|(_, it)| is_open(it)) {
            let present = snapshot.group(group).and_then(|it| it.commit(partition));
            *stood = stood_at(&known, partition, at, present.map(|it| it.offset));
            let mut by_then = known.commits_of(partition).iter().filter(|it| it.at <= at);
            if *stood == Ok(None) && by_then.any(|it| it.at != Timestamp::default()) {
                match known.edge.map(|edge| edge.why) {
                    Some(Gap::Recreated) => *stood = Err(Doubt::OtherLog),
                    _ => deleted_by_then.push(partition.clone()),
                }
            }
        }
        if !partitions.iter().any(|it| is_open(&found[it])) {
            break;
        }
        spare_bytes = budget.bytes();
    }
    let doubt = transaction_doubt(cluster, snapshot, group, at).await;
    let places = partitions.iter().map(|it| (it.clone(), at)).collect();
    let first_records = (offsets_at_locally(cluster, places).await).unwrap_or_default();
    for (index, partition) in partitions.iter().enumerate() {
        let Some(stood) = found.get_mut(partition).filter(|it| it.is_ok()) else {
            continue;
        };
        let (Ok(log), Some(Ok(first))) = (snapshot.bounds(partition), first_records.get(index))
        else {
            *stood = unread;
            continue;
        };
        // Nothing in the log is as old as that time.
        let is_younger = first.map_or(log.end, |(offset, _)| offset) <= log.start;
        let is_other = match *stood {
            Ok(Some(offset)) => offset > log.end || (is_younger && offset > log.start),
            // A commit on an earlier topic of the same name reads as a deleted one.
            _ => is_younger && log.start == 0 && deleted_by_then.contains(partition),
        };
        if let Some(doubt) = doubt.or(is_other.then_some(Doubt::OtherLog)) {
            *stood = Err(doubt);
        }
    }
    found
}

/// `known` must have been read without a break back from the present, but for one sample at `at`.
fn stood_at(
    known: &GroupPast,
    partition: &TopicPartition,
    at: Timestamp,
    present: Option<Offset>,
) -> Stood {
    let commits = known.commits_of(partition);
    let (before, after) = commits.split_at(commits.partition_point(|it| it.at <= at));
    let is_recent = known.whole_since().is_some_and(|since| since <= at);
    let stood = match before.last() {
        // What compaction has left before the last stretch is the last commit before it.
        Some(last) if is_recent || known.is_whole(last.at, at) => last.offset,
        None if is_recent && after.is_empty() => present.filter(|offset| *offset >= 0),
        _ => {
            let why = known.edge.map_or(Gap::Hidden, |Edge { why, .. }| why);
            return Err(Doubt::Gap(why, known.whole_since()));
        }
    };
    match (stood, after.iter().find(|it| it.offset.is_none())) {
        (Some(stood), Some(deletion)) => Err(Doubt::Deleted {
            stood,
            at: deletion.at,
        }),
        _ => Ok(stood),
    }
}

/// A transaction on the group's part of the offsets topic may have been open since before `at`.
async fn transaction_doubt(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    group: &GroupId,
    at: Timestamp,
) -> Option<Doubt> {
    let (name, topic) = snapshot.topics.get_key_value(OFFSETS_TOPIC)?;
    let number = partition_of(group, topic.partitions.len());
    let log = topic.bounds(number).ok().filter(|it| it.stable < it.end)?;
    let after = at + Duration::from_millis(1);
    let place = (TopicPartition::new(name.clone(), number), after);
    match offsets_at_locally(cluster, vec![place]).await.as_deref() {
        Ok([Ok(Some((first, _)))]) if *first <= log.stable => None,
        _ => Some(Doubt::OpenTransaction),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lag::PastCommit;

    /// Where the commit stood at 50, going by these `whole` stretches and `commits`, when it is 9 now.
    fn at_50(whole: &[(i64, i64)], commits: &[(i64, Option<Offset>)], why: Gap) -> Stood {
        let partition = TopicPartition::new("orders", 0);
        let commit = |&(at, offset): &(i64, _)| PastCommit {
            at: Timestamp(at),
            offset,
        };
        let known = GroupPast {
            whole: whole
                .iter()
                .map(|(from, to)| Timestamp(*from)..=Timestamp(*to))
                .collect(),
            commits: [(partition.clone(), commits.iter().map(commit).collect())].into(),
            edge: Some(Edge {
                at: Timestamp(0),
                why,
            }),
            ..GroupPast::default()
        };
        stood_at(&known, &partition, Timestamp(50), Some(9))
    }

    #[test]
    fn only_what_is_certain_is_given() {
        use Gap::{Compacted, OverBudget};
        let doubt = |why, since| Err(Doubt::Gap(why, Some(Timestamp(since))));
        let moved = [(10, Some(5)), (60, Some(9))];
        assert_eq!(at_50(&[(40, 100)], &moved, Compacted), Ok(Some(5)));
        assert_eq!(at_50(&[(55, 100)], &moved, Compacted), doubt(Compacted, 55));
        assert_eq!(
            at_50(&[(40, 100)], &moved[1..], Compacted),
            doubt(Compacted, 40)
        );
        assert_eq!(at_50(&[(40, 100)], &[], OverBudget), Ok(Some(9)));
        assert_eq!(
            at_50(&[(5, 52), (90, 100)], &moved, OverBudget),
            Ok(Some(5))
        );
        // It may have gone away and come back.
        let same = [(10, Some(9)), (95, Some(9))];
        assert_eq!(
            at_50(&[(5, 20), (90, 100)], &same, OverBudget),
            doubt(OverBudget, 90)
        );
        assert_eq!(
            at_50(&[(0, 100)], &[(0, None), (60, Some(9))], Compacted),
            Ok(None)
        );
        let (stood, at) = (5, Timestamp(70));
        let recreated = [(10, Some(5)), (70, None), (80, Some(9))];
        assert_eq!(
            at_50(&[(0, 100)], &recreated, Compacted),
            Err(Doubt::Deleted { stood, at })
        );
    }
}
