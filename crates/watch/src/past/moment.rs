//! Rebuilds what a poll would have seen of one group at a past time, had it also read the past up to then.
//!
//! Nothing later than that time goes into the observation, so the analyzer judges it as it judges the present.

use std::{collections::BTreeSet, time::Duration};

use lagtop_common::model::{
    Bounds, Commit, GroupKind, GroupSnapshot, GroupState, Offset, Snapshot, Timestamp,
    TopicPartition, TopicSnapshot, Unknown,
};

use super::roll::{self, Roll};
use crate::lag::{
    Began, Connector, Gap, GroupPast, Observation, Past, PastCommit, PastEnd, USUAL_LOOKS,
    telling_times,
};

/// Stands for "no commit", as it does in Kafka.
pub const NO_COMMIT: Offset = -1;
/// A moment is judged with so many of each partition's latest log ends, besides those near the usual looks.
const LATEST_ENDS: usize = 8;

/// Why nothing can be said of a group at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blank {
    Gap(Gap),
    NoCommits,
    /// The group or its log cannot be read now.
    Unavailable,
    ShareGroup,
}

impl Blank {
    /// Its name in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gap(gap) => gap.name(),
            Self::NoCommits => "no_commits",
            Self::Unavailable => "unavailable",
            Self::ShareGroup => "share_group",
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Gap(Gap::OverBudget) => "not read within the [past] limits of config.toml",
            Self::Gap(Gap::Recreated) => "a topic was recreated, or its commits deleted",
            Self::Gap(gap) => gap.reason(),
            Self::NoCommits => "the group had no commits",
            Self::Unavailable => "the group or its log cannot be read",
            Self::ShareGroup => "the cluster does not tell a share group's past",
        }
    }
}

pub struct Moment {
    /// Of the one group.
    pub observation: Observation,
    /// Why some of its partitions are not known.
    pub partly: Option<Blank>,
    /// A member stands in for whoever may have been there.
    pub doubts_members: bool,
}

/// One group's present and past. `group` must list every partition of its topics, if need be with [`NO_COMMIT`].
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub snapshot: &'a Snapshot,
    pub past: &'a Past,
    pub group: &'a GroupSnapshot,
    pub connector: Option<&'a Connector>,
}

impl Memory<'_> {
    /// `at` is a time whose log ends were looked up, or else the snapshot's own.
    /// The moment remembers up to `max_commits` for each partition.
    pub fn moment(self, at: Timestamp, max_commits: usize) -> Result<Moment, Blank> {
        if self.group.kind == GroupKind::Share {
            return self
                .is_present(at)
                .then(|| self.as_polled())
                .ok_or(Blank::ShareGroup);
        }
        let known = self.past.groups.get(&self.group.id);
        let known = known
            .filter(|_| self.group.unknown.is_none())
            .ok_or(Blank::Unavailable)?;
        let mut observation = Observation::default();
        let (mut commits, mut partly, mut is_any_known) = (Vec::new(), None, false);
        let present = self.group.commits.iter().map(|it| &it.partition);
        for partition in BTreeSet::from_iter(present.chain(known.commits.keys())) {
            let commit = self.commit(known, partition, at);
            if commit == Ok(None) && self.group.commit(partition).is_none() {
                continue;
            }
            let bounds = commit.and_then(|_| self.bounds(known, partition, at));
            let mut offset = commit.ok().flatten().unwrap_or(NO_COMMIT);
            match bounds {
                // A record's stamp can be a moment later than the commit that covers it.
                Ok(bounds) if !self.is_present(at) => offset = offset.min(bounds.end),
                Ok(_) => {}
                Err(blank) => partly = Some(blank),
            }
            is_any_known |= bounds.is_ok() && offset >= 0;
            self.add_log(&mut observation, known, partition, bounds, at);
            commits.push(Commit {
                partition: partition.clone(),
                offset,
                metadata: None,
                committed_at: None,
            });
        }
        if !is_any_known {
            let had_none = commits.iter().all(|it| it.offset < 0)
                && (commits.iter()).all(|it| self.commit(known, &it.partition, at).is_ok());
            // Commits on an earlier topic of the same name read as deletions.
            let mut records = known.commits.values().flatten();
            let had_some = records.any(|it| it.at != Timestamp::default() && it.at <= at);
            return Err(match partly.filter(|_| !had_none) {
                Some(blank) => blank,
                None if had_some => Blank::Gap(Gap::Recreated),
                None => Blank::NoCommits,
            });
        }
        let Roll {
            members,
            is_certain,
        } = match self.is_present(at) {
            true => Roll::of(self.group.members.clone()),
            false => roll::at(known, self.group, at),
        };
        observation.snapshot.taken_at = at;
        observation.snapshot.groups = vec![GroupSnapshot {
            id: self.group.id.clone(),
            kind: self.group.kind.clone(),
            state: GroupState::Unknown,
            // It tells a Streams application, which a group seldom ceases to be.
            assignor: self.group.assignor.clone(),
            members,
            commits: commits.into(),
            ..GroupSnapshot::default()
        }];
        let connector = self.connector.and_then(|it| it.as_of(at));
        (observation.applications.connectors)
            .extend(connector.map(|it| (self.group.id.clone(), it.into())));
        let earlier = up_to(known, at, max_commits);
        (observation.past.groups).insert(self.group.id.clone(), earlier);
        Ok(Moment {
            observation,
            partly,
            doubts_members: !is_certain,
        })
    }

    fn as_polled(self) -> Moment {
        let mut observation = Observation::default();
        let names = self
            .group
            .commits_by_topic()
            .map(|it| &it[0].partition.topic);
        let topics =
            names.filter_map(|name| Some((name.clone(), self.snapshot.topics.get(name)?.clone())));
        observation.snapshot.topics = topics.collect();
        observation.snapshot.taken_at = self.snapshot.taken_at;
        observation.snapshot.groups = vec![self.group.clone()];
        Moment {
            observation,
            partly: None,
            doubts_members: false,
        }
    }

    fn is_present(self, at: Timestamp) -> bool {
        at >= self.snapshot.taken_at
    }

    /// `None` where it is known to have had none.
    fn commit(
        self,
        known: &GroupPast,
        partition: &TopicPartition,
        at: Timestamp,
    ) -> Result<Option<Offset>, Blank> {
        let present = self.group.commit(partition).map(|it| it.offset);
        let present = present.filter(|offset| *offset >= 0);
        let commits = known.commits_of(partition);
        // A deletion is no sign of life, and yet a change.
        let is_unchanged = commits.last().is_none_or(|last| last.at <= at);
        if self.is_present(at) || (is_unchanged && roll::is_quiet_since(known, at)) {
            return Ok(present);
        }
        if let Some(offset) = known.commit_at(partition, at, present) {
            return Ok(Some(offset));
        }
        let last = commits[..commits.partition_point(|it| it.at <= at)].last();
        let had_none = match last {
            Some(last) => last.offset.is_none() && known.is_whole(last.at, at),
            // The first commit of a partition was not seen, or it has none to this day.
            None => commits.is_empty() && present.is_none(),
        };
        match known.edge {
            _ if had_none => Ok(None),
            Some(edge) if at < edge.at || edge.why == Gap::Compacted => Err(Blank::Gap(edge.why)),
            _ => Err(Blank::Gap(Gap::OverBudget)),
        }
    }

    fn bounds(
        self,
        known: &GroupPast,
        partition: &TopicPartition,
        at: Timestamp,
    ) -> Result<Bounds, Blank> {
        if self.group.commit(partition).is_none() {
            return Err(Blank::Gap(Gap::Recreated));
        }
        let present = (self.snapshot.bounds(partition)).map_err(|_| Blank::Unavailable)?;
        if self.is_present(at) {
            return Ok(present);
        }
        let ends = self.past.ends_of(partition);
        let Ok(index) = ends.binary_search_by_key(&at, |end| end.at) else {
            let edge = known.edge.filter(|edge| at < edge.at);
            return Err(Blank::Gap(edge.map_or(Gap::OverBudget, |it| it.why)));
        };
        // The log start of that time is not known, and today's would tell of loss.
        let (start, end) = (0, ends[index].offset);
        Ok(Bounds {
            start,
            stable: end,
            end,
        })
    }

    fn add_log(
        self,
        observation: &mut Observation,
        known: &GroupPast,
        partition: &TopicPartition,
        bounds: Result<Bounds, Blank>,
        at: Timestamp,
    ) {
        let bounds = bounds.map_err(|blank| Unknown::Unavailable(blank.reason().into()));
        let Some(present) = self.snapshot.topics.get(&partition.topic) else {
            let why = bounds.err().unwrap_or(Unknown::Missing);
            (observation.snapshot.unknown_topics).insert(partition.topic.clone(), why);
            return;
        };
        let topics = &mut observation.snapshot.topics;
        let topic = (topics.entry(partition.topic.clone())).or_insert_with(|| TopicSnapshot {
            id: present.id,
            compacted: present.compacted,
            partitions: vec![Err(Unknown::Missing); present.partitions.len()],
            ..TopicSnapshot::default()
        });
        if let Some(slot) = topic.partitions.get_mut(partition.partition as usize) {
            *slot = bounds;
        }
        if self.past.stamps_run_behind.contains(&partition.topic) {
            observation
                .past
                .stamps_run_behind
                .insert(partition.topic.clone());
        }
        let ends = telling_ends(
            self.past.ends_of(partition),
            known.commits_of(partition),
            at,
        );
        observation.past.ends.insert(partition.clone(), ends);
    }
}

/// Few, and spread as a start would look them up, however fine or coarse the steps between them are.
fn telling_ends(ends: &[PastEnd], commits: &[PastCommit], at: Timestamp) -> Vec<PastEnd> {
    let count_by = |time: Timestamp| ends.partition_point(|end| end.at <= time);
    let usual = USUAL_LOOKS.map(|ago| count_by(at - Duration::from_secs(ago)).saturating_sub(1));
    let pauses = telling_times(commits, at)
        .into_iter()
        .map(|time| count_by(time).saturating_sub(1));
    let count = count_by(at);
    let chosen = (count.saturating_sub(LATEST_ENDS)..count)
        .chain(usual)
        .chain(pauses);
    let chosen = BTreeSet::from_iter(chosen.filter(|index| *index < count));
    chosen.into_iter().map(|index| ends[index]).collect()
}

/// The past as it would have been read at `at`.
fn up_to(known: &GroupPast, at: Timestamp, max_commits: usize) -> GroupPast {
    let begun = known.whole.iter().filter(|it| *it.start() <= at);
    let mut whole: Vec<_> = begun.map(|it| *it.start()..=at.min(*it.end())).collect();
    // The last stretch is taken to reach the present.
    if !known.is_whole(at, at) && !known.whole.is_empty() {
        whole.push(at..=at);
    }
    let mut earlier = GroupPast {
        whole,
        edge: known.edge,
        ..GroupPast::default()
    };
    for (partition, commits) in &known.commits {
        let count = commits.partition_point(|it| it.at <= at);
        let kept = commits[count.saturating_sub(max_commits)..count].to_vec();
        earlier.commits.insert(partition.clone(), kept);
    }
    let generations = known.generations.iter().filter(|it| it.at <= at);
    earlier.generations = generations.cloned().collect();
    if roll::is_quiet_since(known, at) {
        (earlier.last_commit, earlier.last_write) = (known.last_commit, known.last_write);
    } else if let Some(since) = earlier.whole_since() {
        let lasts = earlier.commits.values().filter_map(|it| it.last());
        let written = lasts.filter(|it| it.offset.is_some() && it.at >= since);
        earlier.last_commit = written.map(|it| it.at).max();
        let last = (earlier.generations.last().map(|it| it.at)).max(earlier.last_commit);
        earlier.last_write = Some(last.map_or(Began::at_least(since), Began::exactly));
    }
    earlier
}
