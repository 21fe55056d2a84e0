//! When a log end that was found by the records' stamps cannot be believed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::Duration,
};

use lagtop_client::cluster::{Cluster, Scope, offsets_at_locally};
use lagtop_common::model::{
    Bounds, Commit, Offset, Snapshot, Timestamp, TopicName, TopicPartition,
};

use super::{Ask, Budget};
use crate::lag::{CLOCK_SLACK, Edge, Gap, GroupPast, Past, PastEnd, is_relay};

/// Records that arrive in this time show whether their stamps run behind the clock.
const WITNESS_TIME: Duration = Duration::from_millis(500);
/// So many commits in a row, each at the end of a log that is said to stand still, show that it does not.
const STEPS_AT_THE_END: usize = 4;

/// No record of the snapshot can be stamped this late. A look there finds any that is.
pub fn future(snapshot: &Snapshot) -> Timestamp {
    snapshot.taken_at + CLOCK_SLACK
}

/// Topics that have had no record of late by their stamps, and yet get one with an old stamp while this waits.
pub async fn topics_with_late_stamps(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    ask: &Ask,
    past: &Past,
    budget: &Budget,
) -> BTreeSet<TopicName> {
    let mut is_silent = BTreeMap::new();
    for (partition, ends) in &past.ends {
        // The look into the future finds nothing on any log.
        let last = ends
            .iter()
            .rfind(|end| end.at <= snapshot.taken_at - CLOCK_SLACK);
        *is_silent.entry(&partition.topic).or_insert(true) &=
            last.is_some_and(|it| it.next_at.is_none());
    }
    let running = ask.groups.iter().filter_map(|id| snapshot.group(id));
    let read = running
        .filter(|group| !group.members.is_empty())
        .flat_map(|it| &it.commits);
    let is_behind = |it: &&Commit| {
        snapshot
            .bounds(&it.partition)
            .is_ok_and(|log| log.end > it.offset)
    };
    let read = BTreeSet::from_iter(read.filter(is_behind).map(|it| it.partition.topic.clone()));
    let silent = Vec::from_iter(
        read.into_iter()
            .filter(|it| is_silent.get(it) == Some(&true)),
    );
    let watched =
        (ask.witness.as_ref()).map_or(Duration::ZERO, |(at, _)| snapshot.taken_at.since(*at));
    if silent.is_empty() || ask.pauses_until.is_none() || watched >= WITNESS_TIME {
        return BTreeSet::new();
    }
    let check = async {
        tokio::time::sleep(WITNESS_TIME).await;
        let scope = Scope {
            groups: Some(Vec::new()),
            topics: Some(silent),
            ..Scope::default()
        };
        let later = cluster.snapshot(&scope).await.ok()?;
        let end_in = |snapshot: &Snapshot, it: &TopicPartition| Some(snapshot.bounds(it).ok()?.end);
        let has_grown = |it: &&TopicPartition| end_in(&later, it) > end_in(snapshot, it);
        let grown = Vec::from_iter(past.ends.keys().filter(has_grown).cloned());
        budget.spend_lookups(grown.len()).then_some(())?;
        let lately = |it: &TopicPartition| (it.clone(), snapshot.taken_at - CLOCK_SLACK);
        let answers = offsets_at_locally(cluster, grown.iter().map(lately).collect());
        let answers = answers.await.ok()?;
        let late = grown
            .into_iter()
            .zip(answers)
            .filter(|(_, found)| matches!(found, Ok(None)));
        Some(late.map(|(partition, _)| partition.topic).collect())
    };
    budget.in_time(check).await.flatten().unwrap_or_default()
}

/// What is known of one partition besides its stamps.
struct Evidence<'a> {
    partition: &'a TopicPartition,
    bounds: Bounds,
    /// Each group that reads it, with its present commit.
    readers: Vec<(&'a GroupPast, Offset)>,
}

/// Removes every log end that something contradicts, and all before it, and tells its groups why.
pub fn drop_the_untrue(past: &mut Past, snapshot: &Snapshot, ask: &Ask) {
    let Past {
        groups,
        ends,
        stamps_run_behind: behind,
        ..
    } = past;
    let commits_of = |id: &str| snapshot.group(id).into_iter().flat_map(|it| &it.commits);
    let mut all = HashMap::new();
    for partition in ends.keys() {
        if let Ok(bounds) = snapshot.bounds(partition) {
            all.insert(partition.clone(), (bounds, Vec::new()));
        }
    }
    for (id, group) in groups.iter() {
        for commit in commits_of(id) {
            if let Some((_, readers)) = all.get_mut(&commit.partition) {
                readers.push((group, commit.offset));
            }
        }
    }
    let mut cuts = HashMap::new();
    // Only some partitions can show it, and a topic's producers are usually all alike.
    for (partition, (bounds, readers)) in all {
        let evidence = Evidence {
            partition: &partition,
            bounds,
            readers,
        };
        let ends = &ends[&partition];
        if ends.iter().any(|end| came_later(ask, &partition, end))
            || evidence.is_read_while_still(ends, snapshot.taken_at)
        {
            behind.insert(partition.topic.clone());
        }
        let cut = evidence.cut(ends, future(snapshot));
        cuts.extend(cut.map(|cut| (partition, cut)));
    }
    let late = behind.clone();
    behind.retain(|topic| !(is_relay(topic) && waits_for_input(topic, ends, &late, snapshot)));
    let mut edges = HashMap::new();
    for (partition, ends) in ends.iter_mut() {
        let cut = match behind.contains(&partition.topic) {
            true => Some((ends.len(), Gap::Clocks)),
            false => cuts.remove(partition),
        };
        ends.drain(..cut.map_or(0, |(untrue, _)| untrue));
        ends.retain(|end| end.at < future(snapshot));
        let at = ends.first().map_or(snapshot.taken_at, |first| first.at);
        edges.insert(partition.clone(), cut.map(|(_, why)| Edge { at, why }));
    }
    ends.retain(|_, ends| !ends.is_empty());
    let clocks = Some(Edge {
        at: snapshot.taken_at,
        why: Gap::Clocks,
    });
    let without_ends: HashSet<_> = ask.without_ends.iter().collect();
    for (id, group) in groups {
        let not_looked_up = Some(Edge {
            at: snapshot.taken_at,
            why: Gap::OverBudget,
        })
        .filter(|_| !ask.looks.is_empty() && !without_ends.contains(id));
        let of_logs = commits_of(id)
            .filter(|it| snapshot.bounds(&it.partition).is_ok())
            .filter_map(|it| {
                if behind.contains(&it.partition.topic) {
                    clocks
                } else {
                    *edges.get(&it.partition).unwrap_or(&not_looked_up)
                }
            });
        group.edge = of_logs.chain(group.edge).max_by_key(|edge| edge.at);
    }
}

/// Whether a repartition topic lacks new stamps only because its application has not read so far in its input.
/// Then they still tell when each record reached the application.
fn waits_for_input(
    relay: &TopicName,
    ends: &BTreeMap<TopicPartition, Vec<PastEnd>>,
    late: &BTreeSet<TopicName>,
    snapshot: &Snapshot,
) -> bool {
    let still_since = |ends: &Vec<PastEnd>| Some(ends.iter().find(|it| it.next_at.is_none())?.at);
    let logs = ends.iter().filter(|(it, _)| it.topic == *relay);
    let Some(still) = logs.filter_map(|(_, ends)| still_since(ends)).max() else {
        return false;
    };
    let is_unread = |commit: &Commit| {
        let mut ends = ends.get(&commit.partition).into_iter().flatten();
        let then = ends.find(|end| end.at >= still && end.at < snapshot.taken_at);
        !late.contains(&commit.partition.topic) && then.is_some_and(|it| commit.offset <= it.offset)
    };
    let mut all = snapshot.groups.iter().map(|group| &group.commits);
    let own = all.find(|commits| commits.iter().any(|it| it.partition.topic == *relay));
    let inputs = own.into_iter().flatten();
    let mut inputs = inputs
        .filter(|it| !is_relay(&it.partition.topic))
        .peekable();
    inputs.peek().is_some() && inputs.all(is_unread)
}

impl Evidence<'_> {
    /// How many of the oldest `ends` are untrue, and why.
    fn cut(&self, ends: &[PastEnd], future: Timestamp) -> Option<(usize, Gap)> {
        let mut faults = (ends.iter().enumerate())
            .filter_map(|(index, end)| Some((index + 1, self.doubt(end, future)?)));
        // A clock that is wrong at one time is no better at the others.
        match faults.clone().any(|(_, why)| why == Gap::Clocks) {
            true => Some((ends.len(), Gap::Clocks)),
            false => faults.next_back(),
        }
    }

    fn doubt(&self, end: &PastEnd, future: Timestamp) -> Option<Gap> {
        if end.offset < self.bounds.end && end.next_at >= Some(future) {
            return Some(Gap::Clocks);
        }
        let mut readers = self.readers.iter();
        let contradicted = readers.find_map(|(group, _)| self.contradiction(group, end));
        // The log may have ended anywhere below what retention has left, unless a commit had come that far.
        let had_come_that_far = |(group, present): &(&GroupPast, Offset)| {
            group.commit_at(self.partition, end.at, Some(*present)) >= Some(self.bounds.start)
        };
        let is_deleted = self.bounds.start > 0
            && end.offset <= self.bounds.start
            && end.at < future
            && !self.readers.iter().any(had_come_that_far);
        contradicted.or(is_deleted.then_some(Gap::Retention))
    }

    /// A group cannot have read records before they came.
    fn contradiction(&self, group: &GroupPast, end: &PastEnd) -> Option<Gap> {
        let commits = group.commits_of(self.partition);
        let (before, after) =
            commits.split_at(commits.partition_point(|it| it.at <= end.at - CLOCK_SLACK));
        let commit = before.last()?.offset.filter(|it| *it > end.offset)?;
        // Deleting a topic deletes its commits; or, on older brokers, leaves them to start again from below.
        match after.iter().any(|later| later.offset < Some(commit)) {
            true => Some(Gap::Recreated),
            // A commit beyond today's end is wrong by itself, and says nothing of the stamps.
            false => (commit <= self.bounds.end).then_some(Gap::Clocks),
        }
    }

    /// Whether a group keeps advancing at the very end of a log that its stamps say has stopped growing.
    /// The last steps of a backlog being drained look the same, for a few seconds.
    fn is_read_while_still(&self, ends: &[PastEnd], now: Timestamp) -> bool {
        let has_stamps = self.bounds.start < self.bounds.end;
        let Some(still) = ends.iter().find(|end| has_stamps && end.next_at.is_none()) else {
            return false;
        };
        self.readers.iter().any(|(group, _)| {
            let commits = group.commits_of(self.partition);
            let Some(steps @ [first, .., last]) = commits.last_chunk::<STEPS_AT_THE_END>() else {
                return false;
            };
            let Some((from, to)) = first.offset.zip(last.offset) else {
                return false;
            };
            let left = self.bounds.end.saturating_sub(to);
            steps.is_sorted_by(|a, b| a.offset < b.offset)
                && first.at > still.at + CLOCK_SLACK
                && now.since(last.at) <= last.at.since(first.at) / 2
                && left <= (to - from) / 2
        })
    }
}

/// Whether records that were seen to arrive after `end.at` are stamped before it: mirrored, or by event time.
fn came_later(ask: &Ask, partition: &TopicPartition, end: &PastEnd) -> bool {
    let Some((seen_at, topics)) = &ask.witness else {
        return false;
    };
    let seen = topics
        .get(&partition.topic)
        .and_then(|it| it.bounds(partition.partition).ok());
    end.at + CLOCK_SLACK <= *seen_at && seen.is_some_and(|seen| end.offset > seen.end)
}
