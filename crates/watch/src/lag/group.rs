//! Follows one group from poll to poll, and makes its view.

use std::{sync::Arc, time::Duration};

use lagtop_common::model::{Certainty, GroupKind, GroupSnapshot, Rebalance, Shared, Timestamp};

use super::{
    Age, Began, Bound, CatchUp, Caveat, CommitsSeen, Condition, Conditions, Connector, GroupLimits,
    GroupPast, GroupView, Lag, Observation, PartitionView, Rebuilt, Series, Thresholds, Verdict,
    applications,
    assignment::{align, assigned},
    evidence,
    judge::Judge,
    logs::Logs,
    membership::Membership,
    naming::{self, Naming},
    notes,
    packed::Packed,
    partition::{IN_FLIGHT, PartitionTrack},
    progress::Rate,
    replay::replay,
    rows::{self, Measured},
    rules::Rules,
    silence::{self, QUIET},
    slots::Slots,
    storm::Storm,
    summary::{conclude, summarise},
    verdict::PAGE_AFTER,
};

const CONSOLE_CONSUMER: &str = "console-consumer-";

#[derive(Clone, Debug, Default)]
pub struct GroupTrack {
    pub series: Series,
    pub kind: GroupKind,
    /// Sorted, and in step with the rows of the last view. Empty while they are `packed`.
    pub partitions: Vec<PartitionTrack>,
    packed: Option<Packed>,
    pub storm: Storm,
    pub judge: Judge,
    pub commit_rate: Rate,
    max_age: Option<Duration>,
    max_silence: Option<Duration>,
    not_ready_since: Option<Began>,
    membership: Membership,
    rebalances: u64,
    verdict: Verdict,
    since: Timestamp,
    /// When it changed from one known verdict to another.
    changed_at: Option<Timestamp>,
    has_been_judged: bool,
    was_due: bool,
    known_since: Timestamp,
    /// The last rebalance that the past told of. Polls may still come upon it, and those before it.
    recalled: Option<Arc<Rebalance>>,
    last_logged_commit: Option<Timestamp>,
    rebuilt: Option<Arc<Rebuilt>>,
    last_rows: Shared<PartitionView>,
}

/// The poll that is being analysed.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now: Timestamp,
    /// The time since the poll before; or what that usually is, if the cluster or lagtop was away.
    pub interval: Duration,
    pub was_away: bool,
    pub thresholds: &'a Thresholds,
}

impl GroupTrack {
    pub fn new(series: Series, limits: Option<&GroupLimits>) -> Self {
        Self {
            series,
            max_age: limits.and_then(|it| it.max_age),
            max_silence: limits.and_then(|it| it.max_silence),
            since: series.since,
            known_since: series.since,
            ..Self::default()
        }
    }

    pub fn unpack(&mut self) {
        if let Some(packed) = self.packed.take() {
            self.partitions = packed.unpack();
        }
    }

    pub fn pack_if_worthwhile(&mut self, group: &GroupSnapshot, slots: &Slots) {
        if slots.are_many() && group.members.is_empty() && self.packed.is_none() {
            self.packed = Some(Packed::new(&std::mem::take(&mut self.partitions)));
        }
    }

    pub fn add_rebalance(&mut self, rebalance: Arc<Rebalance>, now: Timestamp) {
        self.rebalances += u64::from(rebalance.rounds);
        self.judge.attendance.add_rebalance(&rebalance, now);
        self.storm.add(rebalance);
    }

    /// Takes the group's past, and all of its known rebalances, oldest first.
    pub fn recall(
        &mut self,
        group: &GroupSnapshot,
        all: &[Arc<Rebalance>],
        past: &GroupPast,
        observation: &Observation,
        slots: &mut Slots,
        moment: Moment,
    ) {
        let whole_since = past.whole_since();
        // What has been watched for long is known better than from a past that does not reach beyond it.
        let is_young = moment.now.since(self.series.since) <= PAGE_AFTER;
        let tells_more = whole_since.is_some_and(|since| is_young || since < self.series.since);
        if tells_more && !observation.past.is_for_chart && group.unknown.is_none() {
            self.unpack();
            let assigned = assigned(group, &observation.snapshot, &self.partitions);
            align(&mut self.partitions, &assigned, slots, moment.now);
            let rules = self.rules(moment);
            let mut judge = self.judge.afresh();
            judge.attendance.is_simple = self.kind == GroupKind::Simple;
            replay(
                &mut judge,
                &mut self.partitions,
                group,
                past,
                all,
                observation,
                rules,
            );
            judge.take_over(std::mem::take(&mut self.judge));
            self.judge = judge;
            self.pack_if_worthwhile(group, slots);
        }
        self.judge.is_blind = whole_since.is_none() && self.known_since >= self.series.since;
        if let Some((usual, at)) = past.kept {
            self.judge.resume(usual, at);
        }
        self.known_since = self.known_since.min(whole_since.unwrap_or(moment.now));
        self.last_logged_commit = self.last_logged_commit.max(past.last_commit);
        self.recalled = all.last().cloned();
        (self.storm).recall(all, &group.members, &self.kind, moment.thresholds);
    }

    fn rules<'a>(&self, moment: Moment<'a>) -> Rules<'a> {
        Rules {
            thresholds: moment.thresholds,
            max_age: self.max_age,
        }
    }

    /// The rebalances since the last poll, on a cluster that does not record them itself.
    pub fn deduce_rebalances(
        &mut self,
        group: &GroupSnapshot,
        observation: &Observation,
    ) -> Vec<Rebalance> {
        if group.unknown.is_none() {
            self.kind = group.kind.clone();
        }
        let activity = &observation.activity;
        if activity.source == Some(Certainty::Exact) {
            return Vec::new();
        }
        let generations = activity.generations.get(&group.id).into_iter().flatten();
        let mut found: Vec<_> = generations
            .filter_map(|generation| self.membership.logged(&group.id, generation))
            .collect();
        let is_logged = activity.source == Some(Certainty::Logged)
            && !activity
                .generations
                .get(&group.id)
                .is_some_and(Vec::is_empty)
            && !matches!(
                group.kind,
                GroupKind::Consumer | GroupKind::Streams | GroupKind::Share
            );
        if group.unknown.is_none() && !(is_logged && self.membership.is_known()) {
            found.extend(self.membership.polled(group, observation.snapshot.taken_at));
        }
        if let Some(known) = &self.recalled {
            let is_same = |it: &Rebalance| it.epoch.is_some() && it.epoch == known.epoch;
            found.retain(|it| it.finished_at > known.finished_at && !is_same(it));
        }
        found
    }

    pub fn note_commits(&mut self, seen: Option<&CommitsSeen>, over: Duration) {
        self.commit_rate
            .add(seen.map_or(0, |seen| seen.count.into()), over);
        self.last_logged_commit = self.last_logged_commit.max(seen.map(|seen| seen.latest));
    }

    pub fn update(
        &mut self,
        group: &GroupSnapshot,
        observation: &Observation,
        logs: &mut Logs,
        slots: &mut Slots,
        moment: Moment,
    ) -> GroupView {
        let (now, rules) = (moment.now, self.rules(moment));
        let past = observation.past.groups.get(&group.id);
        self.unpack();
        self.judge.attendance.is_simple = self.kind == GroupKind::Simple;
        // A commit that comes with a join, or with a leave, is the member's.
        if !group.members.is_empty() {
            self.see_members(group, past.is_some(), moment);
        }
        let (tracks, judge) = (&mut self.partitions, &mut self.judge);
        let measured = rows::measure(tracks, judge, group, observation, logs, slots, moment);
        let Measured {
            mut rows,
            deletions,
            read_at,
            stale,
        } = measured;
        self.see_members(group, past.is_some(), moment);
        if let Some(past) = past {
            past.last_write
                .inspect(|at| self.judge.attendance.recall_idle(*at));
            let rebuilt = Arc::make_mut(self.rebuilt.get_or_insert_default());
            rebuilt.add(&rows, past, &observation.past, now);
        }
        if (self.judge.attendance).runs_in_turns(moment.thresholds.rebalance_window, now) {
            self.storm = Storm::default();
        }
        (self.storm).update(now, &group.members, &self.kind, moment.thresholds);
        let in_storm = self.storm.began().is_some();
        let connector = observation.applications.connectors.get(&group.id);
        let resumed = |it: &Arc<Connector>| if it.is_paused() { now } else { it.since };
        self.judge.excused_until = connector.map(resumed).unwrap_or_default();
        self.judge.is_paused = connector.is_some_and(|it| it.is_paused());
        let conditions = rules.apply(&mut self.judge, &mut self.partitions, now, in_storm);
        for (track, row) in self.partitions.iter().zip(&mut rows) {
            rows::fill_in(track, &self.judge, row, moment);
        }
        let mut view = GroupView {
            kind: self.kind.clone(),
            conditions,
            read_at,
            connector: connector.cloned(),
            ..summarise(group, rows, now)
        };
        self.add_idleness(&mut view, group, moment);
        let naming = Naming {
            judge: &self.judge,
            rules,
            conditions: &conditions,
            now,
            usual_stand: self.judge.usual_stand(),
            outlook: naming::outlook(&self.judge, rules, self.verdict, view.rates),
            loads: naming::loads(&view),
        };
        let rows = self
            .partitions
            .iter()
            .zip(view.partitions.iter_mut())
            .zip(deletions);
        for ((track, row), deletion) in rows {
            naming.name_row(track, row);
            if track.exposure.is_losing(row, moment) && !view.abandoned {
                row.verdict = Verdict::LosingData;
                row.catch_up = Some(CatchUp::Never);
            }
            if let Some(left) = track.exposure.countdown(row, deletion, moment) {
                row.caveat = Some(Caveat::LosesDataIn(left).into());
            }
        }
        conclude(&mut view);
        let healthy = naming.name_group(&view);
        view.conditions = self.with_storm_and_loss(&view, moment);
        self.add_reports(&mut view, moment);
        self.add_silences(&mut view, logs);
        view.verdict = (view.conditions.worst()).map_or(healthy, |(verdict, _)| verdict);
        self.complete(&mut view, moment);
        view.notes.extend(stale.map(notes::stale_stamps));
        if view.partitions != self.last_rows {
            self.last_rows = view.partitions;
        }
        view.partitions = self.last_rows.clone();
        view
    }

    /// The lag of a group that is seen once, without verdicts or ages.
    pub fn tally(
        &mut self,
        group: &GroupSnapshot,
        observation: &Observation,
        moment: Moment,
    ) -> GroupView {
        let assigned = assigned(group, &observation.snapshot, &[]);
        let rows = rows::start(assigned, group, observation);
        self.judge.attendance.is_simple = self.kind == GroupKind::Simple;
        self.see_members(group, false, moment);
        let mut view = summarise(group, rows, moment.now);
        view.kind = self.kind.clone();
        self.add_idleness(&mut view, group, moment);
        view
    }

    /// What the application, or the broker, says of it.
    fn add_reports(&mut self, view: &mut GroupView, moment: Moment) {
        let now = moment.now;
        let began = if now > self.series.since + moment.thresholds.prompt() || self.has_been_judged
        {
            Began::exactly(now)
        } else {
            Began::at_least(now)
        };
        if view.unknown.is_none() {
            self.not_ready_since = view
                .state
                .is_not_ready()
                .then(|| self.not_ready_since.unwrap_or(began));
        }
        if let Some(stall) = applications::stall(view, self.not_ready_since, moment) {
            view.conditions.stalled = stall;
        }
        if view.partitions.is_empty()
            && let Some(failure) = view.failure()
        {
            view.abandoned = now.since(failure.at) >= moment.thresholds.abandoned_after;
        }
        view.is_delayed = self.partitions.iter().any(|track| track.is_delayed);
        view.due = self
            .partitions
            .iter()
            .filter(|track| track.is_on_schedule(now))
            .filter_map(|track| track.due)
            .min();
    }

    fn add_silences(&self, view: &mut GroupView, logs: &Logs) {
        let all = || silence::of_group(view.by_topic(), |name| logs.traffic(name));
        let starved = self
            .max_silence
            .map(|limit| silence::starvation(all().map(|(_, it)| it), limit));
        let least = self.max_silence.map_or(QUIET, |limit| limit.min(QUIET));
        let silences = Vec::from_iter(all().filter_map(|(rows, silence)| {
            let silence = silence.filter(|it| it.lasted >= least && silence::has_read_all(rows))?;
            Some((rows[0].partition.topic.clone(), silence))
        }));
        view.conditions.starved = starved.unwrap_or(Condition::Clear);
        view.silences = silences;
    }

    fn see_members(&mut self, group: &GroupSnapshot, has_past: bool, moment: Moment) {
        let (attendance, has_members) = (&mut self.judge.attendance, !group.members.is_empty());
        let Moment {
            now,
            interval,
            was_away,
            ..
        } = moment;
        // The log of rebalances is read a moment after the members, and knows better.
        let lead = interval.min(IN_FLIGHT) * 2;
        if group.unknown.is_some() || attendance.has_changed_within(lead, now) {
            return;
        }
        let is_watched = !was_away && !interval.is_zero();
        let is_seen = attendance.is_seen() || (is_watched && has_members);
        let when = if !is_seen {
            let stamps = group
                .commits
                .iter()
                .filter_map(|commit| commit.committed_at);
            let of_a_job = stamps.max().filter(|_| attendance.is_simple);
            of_a_job.map_or(Began::at_least(now), Began::exactly)
        } else if has_past && !has_members {
            // Its last write will tell.
            Began::at_least(now)
        } else if has_members || was_away {
            Began::exactly(now)
        } else if attendance.has_changed_within(lead + interval, now) {
            Began::exactly(attendance.changed_at())
        } else {
            Began::exactly(now - interval)
        };
        attendance.see(when, has_members);
    }

    /// A job that is away for days at a time is not junk until it has missed two runs.
    fn add_idleness(&self, view: &mut GroupView, group: &GroupSnapshot, moment: Moment) {
        let (thresholds, usual) = (moment.thresholds, self.judge.usual());
        let away = usual.absence.max(usual.stand).unwrap_or_default();
        let is_junk = |idle: Began| {
            let lasted = moment.now.since(idle.at);
            let has_stopped = view.conditions.no_consumers.since().is_some()
                || idle.bound == Bound::AtLeast
                || lasted >= thresholds.no_consumers_after();
            lasted >= thresholds.abandoned_after.max(away.saturating_mul(3))
                || (has_stopped && group.id.starts_with(CONSOLE_CONSUMER))
        };
        let idle = self.judge.attendance.idle();
        view.abandoned = group.unknown.is_none() && idle.is_some_and(is_junk);
        let has_idled = |at: &Timestamp| *at < moment.now && !view.is_source();
        view.idle_since = idle.map(|idle| idle.at).filter(has_idled);
        view.idle_bound = idle.unwrap_or_default().bound;
    }

    fn with_storm_and_loss(&self, view: &GroupView, moment: Moment) -> Conditions {
        let holds = |since| Condition::Holds {
            since,
            is_due: true,
        };
        let (thresholds, known_for) = (moment.thresholds, moment.now.since(self.known_since));
        let is_deserted = view.conditions.no_consumers.since().is_some();
        let rebalancing = match self.storm.began().filter(|_| !is_deserted) {
            Some(at) if at.since(self.known_since) < thresholds.no_consumers_after() => {
                holds(Began::at_least(at))
            }
            Some(at) => holds(Began::exactly(at)),
            // A storm would have shown one rebalance in half the window, but may need all of it to be named.
            None if self.rebalances == 0 => {
                Condition::clear_if(known_for >= thresholds.rebalance_window / 2)
            }
            None => Condition::clear_if(known_for >= thresholds.rebalance_window),
        };
        let is_losing = view
            .partitions
            .iter()
            .any(|row| row.verdict == Verdict::LosingData);
        let is_unread =
            |row: &PartitionView| matches!(row.lag, Lag::Unknown(_)) && !row.no_longer_read;
        let losing_data = match self.verdict {
            _ if !is_losing => Condition::clear_if(!view.partitions.iter().any(is_unread)),
            Verdict::LosingData => holds(self.given()),
            _ if self.has_been_judged => holds(Began::exactly(moment.now)),
            _ => holds(Began::at_least(moment.now)),
        };
        Conditions {
            rebalancing,
            losing_data,
            ..view.conditions
        }
    }

    /// When the verdict was first given.
    fn given(&self) -> Began {
        (self.changed_at).map_or(Began::at_least(self.since), Began::exactly)
    }

    fn complete(&mut self, view: &mut GroupView, moment: Moment) {
        if std::mem::replace(&mut self.verdict, view.verdict) != view.verdict {
            self.since = moment.now;
            self.changed_at = self.has_been_judged.then_some(moment.now);
        }
        let was_due = std::mem::replace(&mut self.was_due, view.conditions.is_due());
        if self.was_due && !was_due {
            self.since = moment.now;
        }
        self.has_been_judged |= view.verdict != Verdict::Unknown;
        view.known_since = self.known_since;
        view.began = (view.conditions.worst()).map_or(self.given(), |(_, since)| since);
        view.since = self.since;
        let is_old = |age: Age| age.least() > moment.thresholds.growing_after();
        let mut doubtful = view
            .partitions
            .iter()
            .filter(|row| naming::leaves_doubt(row));
        view.suspect = view.verdict == Verdict::Unknown
            && doubtful.any(|row| row.age(moment.now).is_some_and(is_old));
        view.usual = self.judge.usual();
        view.max_age = self.max_age;
        view.max_silence = self.max_silence;
        view.series = self.series;
        view.rebuilt.clone_from(&self.rebuilt);
        view.leaps.clone_from(&self.judge.leaps.0);
        view.rebalances = self.rebalances;
        view.last_commit = view.last_commit.max(self.last_logged_commit);
        view.flapping = self
            .storm
            .flapping()
            .map(|(client, _)| client.clone().into());
        view.moves_without_members = self.judge.attendance.moves_without_members();
        view.evidence = evidence::sentence(view, self, moment);
        view.notes = notes::about(view, moment);
    }
}
