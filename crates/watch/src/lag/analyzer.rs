//! Takes one observation after another, and gives a view for each.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use lagtop_common::model::{
    Cause, Certainty, EVENTS_TOPIC, GroupId, GroupKind, GroupSnapshot, GroupState, Rebalance,
    Timestamp, Unknown,
};

use super::{
    GroupView, History, Observation, RebalanceView, Thresholds, TopicView, View,
    group::{GroupTrack, Moment},
    history::Sample,
    logs::Logs,
    membership,
    slots::Slots,
    topics, upstream,
};

const MAX_REBALANCES: usize = 2_000;
const MAX_RESET_MARKS: usize = 500;

#[derive(Clone, Debug)]
pub struct Analyzer {
    thresholds: Thresholds,
    /// Boxed, because the map leaves half its slots empty.
    groups: BTreeMap<GroupId, Box<GroupTrack>>,
    logs: Logs,
    slots: Slots,
    history: History,
    /// Newest first.
    rebalances: VecDeque<RebalanceView>,
    resets: VecDeque<(GroupId, Timestamp)>,
    last_poll: Option<Timestamp>,
    /// The last time between two polls in which nothing was missed.
    interval: Duration,
    /// A poll has failed since the last one that did not.
    was_away: bool,
    mode: Mode,
}

/// Where no poll follows, each group's tracks make room for the next group's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Watching,
    Once,
    Tally,
}

impl Analyzer {
    pub fn new(thresholds: Thresholds) -> Self {
        Self {
            thresholds,
            groups: BTreeMap::new(),
            logs: Logs::default(),
            slots: Slots::default(),
            history: History::default(),
            rebalances: VecDeque::new(),
            resets: VecDeque::new(),
            last_poll: None,
            interval: Duration::ZERO,
            was_away: false,
            mode: Mode::Watching,
        }
    }

    /// The view of an observation that stands alone.
    pub fn once(observation: &Observation, thresholds: Thresholds) -> View {
        let mut analyzer = Self::new(thresholds);
        analyzer.mode = Mode::Once;
        analyzer.observe(observation)
    }

    /// The same, for a report that shows neither verdicts nor ages.
    pub fn tally(observation: &Observation, thresholds: Thresholds) -> View {
        let mut analyzer = Self::new(thresholds);
        analyzer.mode = Mode::Tally;
        analyzer.observe(observation)
    }

    /// Whether there are so many groups' partitions that memory counts for more than time.
    pub fn is_large(&self) -> bool {
        self.slots.are_many()
    }

    pub fn note_failed_poll(&mut self) {
        self.was_away = true;
    }

    pub fn observe(&mut self, observation: &Observation) -> View {
        let snapshot = &observation.snapshot;
        let now = snapshot.taken_at;
        let pause = self.last_poll.replace(now).map(|last| now.since(last));
        let was_away = std::mem::take(&mut self.was_away) || observation.was_away;
        if !was_away {
            self.interval = pause.unwrap_or_default();
        }
        let interval = self.interval.min(pause.unwrap_or_default());
        let thresholds = self.thresholds.clone();
        let moment = Moment {
            now,
            interval,
            was_away,
            thresholds: &thresholds,
        };

        self.logs.update(snapshot);
        self.logs.recall(&observation.past, snapshot);
        let unseen = self.forget_or_keep_unseen(observation);
        let mut listed: Vec<&GroupSnapshot> = snapshot.groups.iter().chain(&unseen).collect();
        listed.sort_by(|a, b| a.id.cmp(&b.id));
        let mut rebalances = self.collect_rebalances(&listed, observation);
        if !observation.past.groups.is_empty() {
            self.recall(&listed, observation, &mut rebalances, moment);
        }
        let mut groups = Vec::with_capacity(listed.len());
        let mut topics = topics::views(snapshot, &mut self.logs);
        let (group_cells, partition_cells) = self.slots.sizes();
        let mut sample = Sample::new(now - interval, now, group_cells, partition_cells);
        for group in listed {
            let Some(track) = self.groups.get_mut(&group.id) else {
                continue;
            };
            let commits = observation.activity.commits.get(&group.id);
            track.note_commits(commits, pause.unwrap_or_default());
            let view = if self.mode != Mode::Tally {
                let view =
                    track.update(group, observation, &mut self.logs, &mut self.slots, moment);
                // Now, while the rows are in the processor's cache.
                sample.add(&view);
                view
            } else {
                track.tally(group, observation, moment)
            };
            match self.mode {
                Mode::Watching => track.pack_if_worthwhile(group, &self.slots),
                Mode::Once | Mode::Tally => track.partitions = Vec::new(),
            }
            topics::add_group(&mut topics, &view);
            groups.push(view);
        }
        upstream::trace(&mut groups, &observation.applications, &thresholds);
        self.remember_rebalances(&groups, rebalances, moment);
        self.history.push(&sample);
        self.resets.extend(
            observation
                .offsets_changed
                .iter()
                .map(|group| (group.clone(), now)),
        );
        self.resets
            .drain(..self.resets.len().saturating_sub(MAX_RESET_MARKS));
        self.view(observation, groups, topics)
    }

    /// Drops groups that are gone. While the list is not whole, they stay as unavailable instead.
    fn forget_or_keep_unseen(&mut self, observation: &Observation) -> Vec<GroupSnapshot> {
        let snapshot = &observation.snapshot;
        let is_unseen = |id: &GroupId| snapshot.group(id).is_none();
        if let Some(gap) = snapshot.gaps.first() {
            let why = Unknown::Unavailable(gap.as_str().into());
            let stand_in = |id: &GroupId| GroupSnapshot {
                id: id.clone(),
                state: GroupState::Unknown,
                unknown: Some(why.clone()),
                ..GroupSnapshot::default()
            };
            return self
                .groups
                .keys()
                .filter(|id| is_unseen(id))
                .map(stand_in)
                .collect();
        }
        // A source connector has no group. It gets a row once it is not running, and keeps it.
        let connectors = &observation.applications.connectors;
        let sources = connectors.iter().filter(|(id, it)| {
            is_unseen(id)
                && (it.is_paused() || it.failure().is_some() || self.groups.contains_key(*id))
        });
        let sources = Vec::from_iter(sources.map(|(id, _)| GroupSnapshot {
            id: id.clone(),
            kind: GroupKind::Connect,
            ..GroupSnapshot::default()
        }));
        for (_, mut gone) in self
            .groups
            .extract_if(.., |id, _| is_unseen(id) && !connectors.contains_key(id))
        {
            gone.unpack();
            for series in gone
                .partitions
                .iter()
                .map(|track| track.series)
                .chain([gone.series])
            {
                self.slots.release(series, snapshot.taken_at);
            }
        }
        sources
    }

    /// Tells each group of its new rebalances, and returns them all, oldest first.
    fn collect_rebalances(
        &mut self,
        listed: &[&GroupSnapshot],
        observation: &Observation,
    ) -> Vec<Arc<Rebalance>> {
        let now = observation.snapshot.taken_at;
        let mut found = observation.activity.rebalances.clone();
        for group in listed {
            let track = self.groups.entry(group.id.clone()).or_insert_with(|| {
                Box::new(GroupTrack::new(
                    self.slots.take(true, now),
                    self.thresholds.limits(&group.id),
                ))
            });
            found.extend(track.deduce_rebalances(group, observation));
        }
        found.sort_by_key(|rebalance| rebalance.finished_at);
        let found: Vec<_> = found.into_iter().map(Arc::new).collect();
        for rebalance in &found {
            if let Some(track) = self.groups.get_mut(&rebalance.group) {
                track.add_rebalance(rebalance.clone(), now);
            }
        }
        found
    }

    /// Adds to `new` the past rebalances that are not known yet, and tells each group of its past.
    fn recall(
        &mut self,
        listed: &[&GroupSnapshot],
        observation: &Observation,
        new: &mut Vec<Arc<Rebalance>>,
        moment: Moment,
    ) {
        // The engine's own account is better.
        let is_engine = observation.snapshot.topics.contains_key(EVENTS_TOPIC);
        let mut known = HashMap::<_, Vec<_>>::new();
        for it in self.rebalances.iter().map(|it| &it.rebalance).chain(&*new) {
            known.entry(it.group.clone()).or_default().push(it.clone());
        }
        let mut stale = HashSet::new();
        let identity = |it: &Rebalance| (it.group.clone(), it.epoch, it.finished_at);
        let mut added = Vec::new();
        for group in listed {
            let Some(past) = observation.past.groups.get(&group.id) else {
                continue;
            };
            let mut all = known.remove(&group.id).unwrap_or_default();
            let recalled = match is_engine {
                true => Vec::new(),
                false => membership::rebalances(&group.id, &past.generations),
            };
            // What was inferred from polls, or without the generation before, is now known better.
            let is_stale = |it: &mut Arc<Rebalance>| {
                (it.certainty == Certainty::Inferred || it.cause == Cause::Unknown)
                    && (past.whole.last()).is_some_and(|whole| whole.contains(&it.finished_at))
                    && !recalled.is_empty()
            };
            stale.extend(all.extract_if(.., is_stale).map(|it| identity(&it)));
            let kept: HashSet<_> = all.iter().map(|it| identity(it)).collect();
            for rebalance in recalled.into_iter().map(Arc::new) {
                if !kept.contains(&identity(&rebalance)) {
                    all.push(rebalance.clone());
                    added.push(rebalance);
                }
            }
            all.sort_by_key(|rebalance| rebalance.finished_at);
            if let Some(track) = self.groups.get_mut(&group.id) {
                track.recall(group, &all, past, observation, &mut self.slots, moment);
            }
        }
        (self.rebalances).retain(|it| !stale.contains(&identity(&it.rebalance)));
        new.retain(|it| !stale.contains(&identity(it)));
        new.extend(added);
    }

    fn remember_rebalances(
        &mut self,
        groups: &[GroupView],
        rebalances: Vec<Arc<Rebalance>>,
        moment: Moment,
    ) {
        for rebalance in rebalances {
            let group = groups
                .binary_search_by(|group| group.id.cmp(&rebalance.group))
                .ok();
            let lag_cost =
                group.and_then(|index| self.lag_cost(&groups[index], &rebalance, moment));
            let newer = self
                .rebalances
                .partition_point(|known| known.rebalance.finished_at > rebalance.finished_at);
            self.rebalances.insert(
                newer,
                RebalanceView {
                    rebalance,
                    lag_cost,
                },
            );
            self.rebalances.truncate(MAX_REBALANCES);
        }
    }

    /// The rise from the last poll before a rebalance to the first poll after it, which is this one.
    fn lag_cost(&self, group: &GroupView, rebalance: &Rebalance, moment: Moment) -> Option<u64> {
        if moment.now.since(rebalance.finished_at) > moment.interval * 2 {
            return None;
        }
        let began =
            rebalance.finished_at - rebalance.duration.unwrap_or_default() - moment.interval;
        let before = self
            .history
            .lag(group.series, began, Duration::from_millis(1), 1)[0]?;
        Some(group.total.lag?.saturating_sub(before as u64))
    }

    fn view(
        &self,
        observation: &Observation,
        groups: Vec<GroupView>,
        topics: Vec<TopicView>,
    ) -> View {
        let snapshot = &observation.snapshot;
        let commit_rates = self
            .groups
            .iter()
            .filter_map(|(id, track)| Some((id, track.commit_rate.per_second()?)));
        View {
            taken_at: snapshot.taken_at,
            cluster_id: snapshot.cluster_id.clone(),
            brokers: snapshot.brokers,
            addresses: snapshot.addresses.clone(),
            outside_clients: snapshot.outside_clients,
            gaps: snapshot.gaps.clone(),
            offsets_topic: topics::offsets_topic_health(&topics, commit_rates),
            groups,
            topics,
            rebalances: self.rebalances.iter().cloned().collect(),
            rebalance_source: Some(observation.activity.source.unwrap_or(Certainty::Inferred)),
            resets: self.resets.iter().cloned().collect(),
            history: self.history.clone(),
            past: None,
        }
    }
}
