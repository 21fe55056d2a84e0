//! Decides what a poll of a large cluster reads, and what it takes over from the poll before. No I/O.
//!
//! Running groups, and whatever is on screen, are read at every poll. The rest takes turns. A commit that has
//! changed always has its log ends read after it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    time::Duration,
};

use lagtop_common::model::{
    GroupId, GroupSnapshot, GroupState, Snapshot, Timestamp, TopicName, TopicSnapshot,
};

/// A cluster with no more partitions and commits than this is read whole.
const SMALL: usize = 2_000;
/// A group is read at every poll for this long after it had members or moved a commit.
const AWAKE_FOR: Duration = Duration::from_mins(5);
/// How often the commits of the other groups are read, and the layouts of the topics that any group reads.
const TURN: Duration = Duration::from_secs(8);
/// How often the layout of every topic is read, which finds the new ones.
const CENSUS: Duration = Duration::from_mins(1);

/// How often the log ends are read that no running group needs.
#[derive(Clone, Copy, Debug)]
pub struct Rounds {
    read_topics: Duration,
    unread_topics: Duration,
    /// Someone is waiting for the first poll.
    is_awaited: bool,
}

impl Rounds {
    /// What comes into sight is read at once, so the rest can wait.
    pub const FOR_A_SCREEN: Self = Self {
        read_topics: Duration::from_mins(1),
        unread_topics: Duration::from_mins(5),
        is_awaited: true,
    };
}

impl Default for Rounds {
    /// Any figure may be scraped at any time.
    fn default() -> Self {
        Self {
            read_topics: Duration::from_secs(15),
            unread_topics: Duration::from_secs(15),
            is_awaited: false,
        }
    }
}

/// The default knows nothing, so everything is read.
#[derive(Default)]
pub struct Pace {
    pub rounds: Rounds,
    pub groups_in_sight: Vec<GroupId>,
    pub topics_in_sight: Vec<TopicName>,
    last: Option<Last>,
    awake_until: HashMap<GroupId, Timestamp>,
    now: Timestamp,
    has_polled: bool,
}

struct Last {
    began: Timestamp,
    census_at: Timestamp,
    /// Something could not be read, so leaders may have moved.
    had_faults: bool,
    /// Those without members, sorted.
    groups: Vec<GroupSnapshot>,
    topics: BTreeMap<TopicName, TopicSnapshot>,
    read_topics: Vec<TopicName>,
}

impl Pace {
    pub fn begin(&mut self, now: Timestamp) {
        self.now = now;
        self.awake_until.retain(|_, until| *until > now);
    }

    /// For a group that is known to have changed.
    pub fn wake(&mut self, group: &GroupId) {
        self.awake_until.insert(group.clone(), self.now + AWAKE_FOR);
    }

    /// The topics whose layouts are to be read, or `None` for all.
    pub fn layouts_due(&self) -> Option<Vec<TopicName>> {
        let last = self.last.as_ref().filter(|last| !self.is_census(last))?;
        let read = last.read_topics.iter().enumerate();
        let due = read.filter(|(index, _)| {
            last.had_faults || self.has_turn(last, *index, last.read_topics.len(), TURN)
        });
        let due = due.map(|(_, name)| name).chain(&self.topics_in_sight);
        Some(due.cloned().collect())
    }

    /// Whether this is the first poll, and someone is waiting for it.
    pub fn is_awaited(&self) -> bool {
        self.rounds.is_awaited && !self.has_polled
    }

    /// Whether the topics that no group reads are left to the next poll, on a cluster of so many partitions and commits.
    pub fn puts_off_unread(&self, size: usize) -> bool {
        self.is_awaited() && size > SMALL
    }

    /// A group that is listed as empty, as it was last read; unless it is due.
    pub fn sleeping(&self, id: &GroupId) -> Option<GroupSnapshot> {
        let (last, index) = self.find(id).filter(|_| !self.is_wanted(id))?;
        (!self.has_turn(last, index, last.groups.len(), TURN)).then(|| last.groups[index].clone())
    }

    /// The topics that this poll need not read, now that it has its groups.
    pub fn resting_topics(&self, groups: &[GroupSnapshot]) -> BTreeMap<&TopicName, &TopicSnapshot> {
        let Some(last) = &self.last else {
            return BTreeMap::new();
        };
        let stirring = groups
            .iter()
            .filter(|group| self.is_wanted(&group.id) || self.has_changed(group));
        let mut needed = topics_of(stirring);
        needed.extend(self.topics_in_sight.iter().cloned());
        let rests = |(index, (name, topic)): &(usize, (&TopicName, &TopicSnapshot))| {
            let round = match last.read_topics.binary_search(name) {
                Ok(_) => self.rounds.read_topics,
                Err(_) => self.rounds.unread_topics,
            };
            !topic.internal
                && topic.partitions.iter().all(Result::is_ok)
                && !needed.contains(*name)
                && !self.has_turn(last, *index, last.topics.len(), round)
        };
        let resting = last.topics.iter().enumerate().filter(rests);
        resting.map(|(_, topic)| topic).collect()
    }

    /// Wakes the sleeping groups that retention seems to have just overtaken: they may have committed since.
    pub fn wake_overtaken(&mut self, snapshot: &Snapshot) -> bool {
        let Some(last) = &self.last else {
            return false;
        };
        let starts = |topic: &TopicSnapshot| {
            Vec::from_iter(topic.partitions.iter().flatten().map(|bounds| bounds.start))
        };
        let trimmed: HashMap<_, _> = (snapshot.topics.iter())
            .filter(|(_, topic)| topic.read_at.is_none())
            .filter_map(|(name, topic)| Some((name, (last.topics.get(name)?, topic))))
            .filter(|(_, (before, now))| starts(before) != starts(now))
            .collect();
        let is_overtaken = |group: &&GroupSnapshot| {
            group.commits.iter().any(|commit| {
                let start = |topic: &TopicSnapshot| {
                    let bounds = topic.bounds(commit.partition.partition);
                    bounds.map_or(0, |bounds| bounds.start)
                };
                (trimmed.get(&commit.partition.topic)).is_some_and(|(before, now)| {
                    (start(before)..start(now)).contains(&commit.offset)
                })
            })
        };
        let carried = snapshot.groups.iter().filter(|it| it.read_at.is_some());
        let overtaken: Vec<_> = carried.filter(is_overtaken).collect();
        overtaken.iter().for_each(|group| self.wake(&group.id));
        !overtaken.is_empty()
    }

    pub fn remember(&mut self, snapshot: &Snapshot) {
        self.has_polled = true;
        let has_run = |it: &&GroupSnapshot| {
            !it.members.is_empty() || (self.last.is_some() && self.has_changed(it))
        };
        let running: Vec<_> = snapshot.groups.iter().filter(has_run).collect();
        running.iter().for_each(|group| self.wake(&group.id));

        let commits = snapshot.groups.iter().map(|group| group.commits.len());
        let partitions = || snapshot.topics.values().flat_map(|it| &it.partitions);
        let last = self.last.take().filter(|last| !self.is_census(last));
        let census_at = last.map_or(self.now, |last| last.census_at);
        if commits.sum::<usize>() + partitions().count() <= SMALL {
            return;
        }
        let dated = |read_at: Option<_>| read_at.or(Some(snapshot.taken_at));
        let group = |group: &GroupSnapshot| GroupSnapshot {
            read_at: dated(group.read_at),
            ..group.clone()
        };
        let topic = |(name, topic): (&TopicName, &TopicSnapshot)| {
            let read_at = dated(topic.read_at);
            (
                name.clone(),
                TopicSnapshot {
                    read_at,
                    ..topic.clone()
                },
            )
        };
        let is_empty = |it: &&GroupSnapshot| it.state == GroupState::Empty && it.unknown.is_none();
        let mut groups = Vec::from_iter(snapshot.groups.iter().filter(is_empty).map(group));
        groups.shrink_to_fit();
        self.last = Some(Last {
            began: self.now,
            census_at,
            had_faults: !snapshot.gaps.is_empty() || partitions().any(Result::is_err),
            groups,
            topics: snapshot.topics.iter().map(topic).collect(),
            read_topics: topics_of(&snapshot.groups).into_iter().collect(),
        });
    }

    fn is_census(&self, last: &Last) -> bool {
        !(last.census_at..last.census_at + CENSUS).contains(&self.now)
    }

    fn is_wanted(&self, id: &GroupId) -> bool {
        self.awake_until.contains_key(id) || self.groups_in_sight.contains(id)
    }

    fn find(&self, id: &GroupId) -> Option<(&Last, usize)> {
        let last = self.last.as_ref()?;
        let index = last.groups.binary_search_by(|group| group.id.cmp(id));
        Some((last, index.ok()?))
    }

    fn has_changed(&self, group: &GroupSnapshot) -> bool {
        let is_same = |(last, index): (&Last, usize)| {
            group.state == GroupState::Empty && last.groups[index].commits == group.commits
        };
        group.read_at.is_none() && !self.find(&group.id).is_some_and(is_same)
    }

    /// Each of `count` has its own moment in a round, which spreads the reads evenly over the polls.
    fn has_turn(&self, last: &Last, index: usize, count: usize, round: Duration) -> bool {
        let round = round.as_millis() as i64;
        let moment = round * index as i64 / count as i64;
        (self.now.0 - moment).div_euclid(round) != (last.began.0 - moment).div_euclid(round)
    }
}

/// The topics that the groups have committed to or are assigned.
pub fn topics_of<'a>(groups: impl IntoIterator<Item = &'a GroupSnapshot>) -> BTreeSet<TopicName> {
    let mut distinct = HashSet::new();
    for group in groups {
        distinct.extend(group.commits_by_topic().map(|it| &it[0].partition.topic));
        for member in &group.members {
            let assigned = member.assignment.chunk_by(|a, b| a.topic == b.topic);
            distinct.extend(assigned.map(|partitions| &partitions[0].topic));
        }
    }
    distinct.into_iter().cloned().collect()
}
