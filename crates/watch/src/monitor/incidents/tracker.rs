//! Opens and ends incidents, poll after poll.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lagtop_common::model::{GroupId, Timestamp, Unknown, human::counted, text::printable};

use super::{
    Blindness, End, Ending, Incident, OUT_OF_SIGHT, Origin,
    sight::{Sight, blind_spot},
};
use crate::{
    lag::{Age, Began, Bound, GroupView, Lag, PartitionView, Severity, Thresholds, Verdict, View},
    monitor::Silence,
};

/// A pause between polls of so many times the one before, and of this length, is a step of the clock or a sleep.
const LEAP: (u32, Duration) = (10, Duration::from_secs(30));
/// An incident remembers so many of its topics.
const MAX_TOPICS: usize = 20;

struct Trouble<'a> {
    verdict: Verdict,
    began: Began,
    lag: Option<u64>,
    age: Option<Duration>,
    precision: Bound,
    evidence: &'a str,
}

#[derive(Clone)]
pub struct Incidents {
    /// Among them those with an end that has not held for long enough yet.
    /// Shared, so that whoever writes or announces thousands of them need not copy each.
    pub open: BTreeMap<Option<GroupId>, Arc<Incident>>,
    /// For the owner to take away.
    pub ended: Vec<Incident>,
    /// From the owner: groups that exist but cannot be seen, and why. They do not get well.
    pub withheld: BTreeMap<GroupId, String>,
    /// From the owner: polls fail because another cluster answers.
    pub is_replaced: bool,
    /// From the owner: why this may not be the cluster that was meant, although it is watched.
    pub stranger: Option<String>,
    /// From the owner: those in force. They mark incidents, and change nothing else about them.
    pub silences: Vec<Silence>,
    origin: Origin,
    resolved_after: Duration,
    out_of_sight_after: Duration,
    abandoned_after: Duration,
    min_growth: u64,
    sight: Sight,
    /// The last poll, and the pause before it.
    last_poll: Option<(Timestamp, Option<Duration>)>,
    /// Since when each group with an open incident has had no verdict.
    unknown_since: BTreeMap<GroupId, Timestamp>,
    /// When each group that still exists last got well.
    recoveries: BTreeMap<GroupId, Timestamp>,
}

impl Incidents {
    pub fn new(thresholds: &Thresholds, origin: Origin) -> Self {
        Self {
            open: BTreeMap::new(),
            ended: Vec::new(),
            origin,
            resolved_after: thresholds.resolved_after,
            out_of_sight_after: thresholds.out_of_sight_after,
            abandoned_after: thresholds.abandoned_after,
            min_growth: thresholds.min_growth,
            withheld: BTreeMap::new(),
            is_replaced: false,
            stranger: None,
            silences: Vec::new(),
            sight: Sight::default(),
            last_poll: None,
            unknown_since: BTreeMap::new(),
            recoveries: BTreeMap::new(),
        }
    }

    /// Goes on with those that an earlier process left open. A recovery that it saw must be seen again.
    pub fn resume(&mut self, open: impl IntoIterator<Item = Incident>) {
        let mut open = Vec::from_iter(open);
        open.sort_by_key(|it| it.last_seen);
        for incident in open {
            // Two earlier processes may each have left one.
            let key = incident.group.clone();
            self.close(&key);
            let end = None;
            self.open.insert(key, Incident { end, ..incident }.into());
        }
    }

    /// For when the cluster turns out to be another, whose groups only share their names.
    pub fn forget_cluster(&mut self, at: Timestamp) {
        let how = Ending::Gone;
        let is_of_groups =
            |it: &&Arc<Incident>| it.group.is_some() || it.blindness == Blindness::Withheld;
        for key in Vec::from_iter(
            self.open
                .values()
                .filter(is_of_groups)
                .map(|it| it.group.clone()),
        ) {
            (self.open.entry(key.clone()))
                .and_modify(|it| Arc::make_mut(it).end = Some(End { at, how }));
            self.close(&key);
        }
    }

    pub fn is_silenced(&self, group: &GroupId) -> bool {
        Silence::covering(&self.silences, group).is_some()
    }

    /// How many things it remembers.
    #[cfg(any(test, feature = "testing"))]
    pub fn held(&self) -> usize {
        let groups = self.unknown_since.len() + self.recoveries.len() + self.withheld.len();
        groups + self.open.len() + self.ended.len() + self.silences.len()
    }

    /// Its incident keeps the causes of the worst verdict for which some were found.
    pub fn explain(&mut self, group: &GroupView, causes: &[serde_json::Value]) {
        if let Some(incident) = self.open.get_mut(&Some(group.id.clone()))
            && !causes.is_empty()
            && (incident.causes.is_empty() || group.verdict >= incident.verdict)
        {
            Arc::make_mut(incident).causes = causes.to_vec();
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Incident> {
        self.ended.iter().chain(self.open.values().map(|it| &**it))
    }

    /// Takes one poll, and returns whether that opened an incident.
    pub fn follow(&mut self, at: Timestamp, poll: Result<&View, &str>, reading_past: bool) -> bool {
        let pause = self.follow_clock(at);
        let mut opened = self.follow_sight(at, pause, self.blindness(poll));
        let Ok(view) = poll else {
            self.mark_silenced(at);
            return opened;
        };
        for group in &view.groups {
            // The past may yet show that it was abandoned, or that this is its way.
            if !(reading_past && group.trouble_began().is_some()) {
                opened |= self.add(at, group);
            }
        }
        if view.gaps.is_empty() {
            self.recoveries.retain(|id, _| view.group(id).is_some());
            let groups = self.open.keys().flatten();
            for id in Vec::from_iter(groups.filter(|id| view.group(id).is_none()).cloned()) {
                self.clear(&Some(id), at, Ending::Gone);
            }
        }
        self.mark_silenced(at);
        opened
    }

    fn mark_silenced(&mut self, at: Timestamp) {
        for (group, incident) in &mut self.open {
            let silence = (group.as_ref()).and_then(|id| Silence::covering(&self.silences, id));
            match (silence, &mut Arc::make_mut(incident).silenced) {
                (Some(silence), mark) => *mark = Some(silence.into()),
                // It may have been ended early.
                (None, Some(mark)) => mark.until = mark.until.min(at),
                (None, None) => {}
            }
        }
    }

    /// Gives the time since the last poll. Time that nobody watched ends no incident.
    fn follow_clock(&mut self, at: Timestamp) -> Duration {
        let Some((last, usual)) = self.last_poll else {
            self.last_poll = Some((at, None));
            return Duration::ZERO;
        };
        let pause = at.since(last);
        self.last_poll = Some((at, Some(pause)));
        if at < last || usual.is_some_and(|usual| pause > (usual * LEAP.0).max(LEAP.1)) {
            self.unknown_since.clear();
            for incident in self.open.values_mut().map(Arc::make_mut) {
                incident.end = None;
                if let Some((rose_at, _)) = &mut incident.unread {
                    *rose_at = at - last.since(*rose_at);
                }
            }
        }
        pause
    }

    fn blindness(&self, poll: Result<&View, &str>) -> Option<(Blindness, String)> {
        let withheld = || {
            let mut heeded = self.withheld.iter().filter(|it| !self.is_silenced(it.0));
            let (id, why) = heeded.next()?;
            let (count, id) = (counted(heeded.count() + 1, "group"), printable(id));
            Some(format!("{count} cannot be seen; {id}: {why}"))
        };
        let withheld = || {
            Some((
                Blindness::Withheld,
                self.stranger.clone().or_else(withheld)?,
            ))
        };
        match poll {
            Err(error) if self.is_replaced => Some((Blindness::Replaced, printable(error).into())),
            Err(error) => Some((Blindness::Total, printable(error).into())),
            Ok(view) => (blind_spot(view).map(|why| (Blindness::Partial, why))).or_else(withheld),
        }
    }

    fn follow_sight(
        &mut self,
        at: Timestamp,
        pause: Duration,
        blindness: Option<(Blindness, String)>,
    ) -> bool {
        let limit = self.out_of_sight_after;
        (self.sight).follow(at, pause, blindness.as_ref().map(|it| it.0), limit);
        let Some((mut degree, mut evidence)) = blindness else {
            self.clear(&None, at, Ending::Recovered);
            return false;
        };
        if self.sight.debt(Blindness::Withheld) < limit {
            return false;
        }
        if let Some(open) = self.open.get_mut(&None).map(Arc::make_mut) {
            let has_eased = degree < open.blindness;
            if has_eased && self.sight.free_of(open.blindness, at) >= self.resolved_after {
                // What remains is an incident of its own, or it would hide the next outage.
                let how = Ending::Recovered;
                open.end = Some(End { at, how });
                self.close(&None);
            } else if has_eased || self.sight.debt(degree) < limit && degree > open.blindness {
                (degree, evidence) = (open.blindness, open.evidence.clone());
            }
        }
        let trouble = Trouble {
            verdict: Verdict::Unknown,
            began: Began::exactly(self.sight.since().min(at)),
            lag: None,
            age: None,
            precision: Bound::Exact,
            evidence: &evidence,
        };
        let is_new = self.trouble(None, at, trouble);
        self.open
            .entry(None)
            .and_modify(|it| Arc::make_mut(it).blindness = degree);
        is_new
    }

    /// Takes one group's moment, and returns whether that opened an incident.
    pub(in crate::monitor) fn add(&mut self, at: Timestamp, group: &GroupView) -> bool {
        let key = Some(group.id.clone());
        let Some(open) = self.open.get_mut(&key).map(Arc::make_mut) else {
            let is_trouble = group.verdict.severity() >= Severity::Warning && !group.abandoned;
            return is_trouble && group.conditions.is_due() && self.suffer(at, group);
        };
        note_unread(open, at, group);
        // A dead consumer is not junk while records keep coming for it.
        let is_long_ago = |time: Timestamp| at.since(time) >= self.abandoned_after;
        let is_missed = group.idle_since.is_some_and(is_long_ago)
            && open
                .unread
                .is_some_and(|(rose_at, _)| !is_long_ago(rose_at));
        let has_lost_a_topic = open.has_lost_a_topic(group);
        let mut leaps = group.leaps.iter().filter(|leap| leap.at >= open.began.at);
        let has_leapt = leaps.any(|leap| leap.may_have_skipped(group, self.min_growth));
        match group.verdict.severity() {
            _ if group.abandoned && !is_missed => self.clear(&key, at, Ending::Abandoned),
            Severity::Healthy if has_lost_a_topic => self.clear(&key, at, Ending::Gone),
            Severity::Healthy if group.abandoned && lost(group) > 0 => {
                return self.suffer(at, group);
            }
            Severity::Healthy if has_leapt => self.clear(&key, at, Ending::Leapt),
            Severity::Healthy => self.clear(&key, at, Ending::Recovered),
            Severity::Unknown if lacks_only_deleted_topics(group) => {
                self.clear(&key, at, Ending::Gone)
            }
            Severity::Unknown => _ = self.unknown_since.entry(group.id.clone()).or_insert(at),
            Severity::Warning | Severity::Critical => {
                // Trouble that began long after the last was lost from view is news.
                let is_another = (self.unknown_since.get(&group.id)).is_some_and(|since| {
                    group.began.bound != Bound::AtLeast
                        && group.began.at > *since + self.resolved_after
                });
                if is_another && !group.conditions.is_due() {
                    return false;
                } else if is_another {
                    self.close(&key);
                }
                return self.suffer(at, group);
            }
        }
        false
    }

    fn suffer(&mut self, at: Timestamp, group: &GroupView) -> bool {
        // An abandoned group is never judged to be losing data.
        let loss = (group.abandoned && lost(group) > 0).then(|| {
            format!(
                "retention has removed {} that it never read",
                counted(lost(group), "record")
            )
        });
        let trouble = Trouble {
            verdict: loss.as_ref().map_or(group.verdict, |_| Verdict::LosingData),
            began: group.began,
            lag: group.total.lag,
            age: group.age.map(Age::least),
            precision: group.precision(),
            evidence: loss.as_ref().unwrap_or(&group.evidence),
        };
        let key = Some(group.id.clone());
        let is_new = self.trouble(key.clone(), at, trouble);
        self.unknown_since.remove(&group.id);
        let is_troubled = |row: &PartitionView| row.verdict.severity() >= Severity::Warning;
        let troubled = group.by_topic().filter(|rows| rows.iter().any(is_troubled));
        let topics = troubled.map(|rows| rows[0].partition.topic.clone());
        self.open.entry(key).and_modify(|incident| {
            let incident = Arc::make_mut(incident);
            incident.topics = topics.take(MAX_TOPICS).collect();
            incident.usual_age = incident.usual_age.or(group.usual.age);
            incident.max_age = group.max_age;
            incident.has_members = !group.members.is_empty();
            note_unread(incident, at, group);
        });
        is_new
    }

    fn trouble(&mut self, key: Option<GroupId>, at: Timestamp, mut trouble: Trouble) -> bool {
        let was_over = |end: End| trouble.began.at > end.at + self.resolved_after;
        if (self.open.get(&key)).is_some_and(|it| it.end.is_some_and(was_over)) {
            self.close(&key);
        }
        // A group can be without consumers for long, and in trouble only while records wait.
        let recovery = key.as_ref().and_then(|id| self.recoveries.get(id));
        if recovery.is_some_and(|it| trouble.began.at < *it) {
            trouble.began = Began {
                at,
                bound: Bound::About,
            };
        }
        // Two spells can have one start, but never one opening.
        let stamp = if self.origin == Origin::Rebuilt {
            trouble.began.at
        } else {
            at
        };
        let is_new = !self.open.contains_key(&key);
        let incident = self.open.entry(key).or_insert_with_key(|group| {
            let name = group.as_deref().unwrap_or("cluster");
            let verdict = group
                .as_ref()
                .map_or(OUT_OF_SIGHT, |_| trouble.verdict.name());
            Arc::new(Incident {
                id: format!("{name}/{verdict}/{stamp}"),
                group: group.clone(),
                began: trouble.began,
                peak_at: at,
                origin: self.origin,
                ..Incident::default()
            })
        });
        let incident = Arc::make_mut(incident);
        if incident.began.bound == Bound::AtLeast && trouble.began.at < incident.began.at {
            incident.began = trouble.began;
        }
        if trouble.verdict >= incident.verdict {
            incident.verdict = trouble.verdict;
            trouble.evidence.clone_into(&mut incident.evidence);
        }
        if trouble.lag >= incident.peak_lag {
            (incident.peak_lag, incident.peak_at) = (trouble.lag, at);
            incident.peak_precision = trouble.precision;
        }
        incident.peak_age = incident.peak_age.max(trouble.age);
        (incident.end, incident.last_seen) = (None, at);
        is_new
    }

    fn clear(&mut self, key: &Option<GroupId>, at: Timestamp, how: Ending) {
        if key
            .as_ref()
            .is_some_and(|id| self.withheld.contains_key(id))
        {
            return;
        }
        let Some(incident) = self.open.get_mut(key).map(Arc::make_mut) else {
            return;
        };
        let end = incident.end.get_or_insert(End { at, how });
        end.how = how;
        if at.since(end.at) >= self.resolved_after {
            self.close(key);
        }
    }

    /// Ends it now, with what is known.
    pub(in crate::monitor) fn close(&mut self, key: &Option<GroupId>) {
        if let Some(mut incident) = self.open.remove(key).map(Arc::unwrap_or_clone) {
            if let (
                Some(id),
                Some(End {
                    at,
                    how: Ending::Recovered | Ending::Leapt,
                }),
            ) = (key, incident.end)
            {
                self.recoveries.insert(id.clone(), at);
            }
            match key {
                Some(id) => _ = self.unknown_since.remove(id),
                None => {
                    (self.sight).begin_again(incident.end.map_or(incident.last_seen, |end| end.at))
                }
            }
            incident.leave();
            self.ended.push(incident);
        }
    }
}

/// A single offset may have been a transaction marker.
fn lost(group: &GroupView) -> u64 {
    let read = group.partitions.iter().filter(|row| !row.no_longer_read);
    let lost = read.filter_map(|row| row.lag.lost().filter(|lost| *lost > 1));
    lost.fold(0, u64::saturating_add)
}

fn note_unread(incident: &mut Incident, at: Timestamp, group: &GroupView) {
    if let Some(lag) = group.total.lag {
        let unread = lag.saturating_add(lost(group));
        let (rose_at, before) = incident.unread.unwrap_or((incident.began.at, unread));
        incident.unread = Some((if unread > before { at } else { rose_at }, unread));
    }
}

/// Commits can outlive their topic, and would leave the verdict unknown for good.
fn lacks_only_deleted_topics(group: &GroupView) -> bool {
    let read = || group.partitions.iter().filter(|row| !row.no_longer_read);
    let is_deleted = |row: &PartitionView| row.lag == Lag::Unknown(Unknown::Missing);
    group.unknown.is_none()
        && read().any(is_deleted)
        && read().all(|row| is_deleted(row) || row.verdict.severity() == Severity::Healthy)
}
