//! Follows one group from poll to poll, and gives its verdict.

use std::{sync::Arc, time::Duration};

use super::{
    Age, Began, CommitsSeen, GroupPast, GroupView, Lag, Observation, PartitionView, Rebuilt,
    Series, Severity, Verdict, evidence,
    leaps::Leaps,
    logs::Logs,
    membership::Membership,
    notes, onset,
    partition::{Moment, PartitionTrack},
    presence::Presence,
    progress::Rate,
    recall::recall,
    rows::{self, Measured},
    rules::{self, Surroundings},
    slots::Slots,
    storm::Storm,
    summary::summarise,
    trend::{Sample, Trend},
    turns,
};
use crate::common::model::{Certainty, GroupKind, GroupSnapshot, Rebalance, Timestamp};

#[derive(Clone, Debug, Default)]
pub struct GroupTrack {
    pub series: Series,
    pub kind: GroupKind,
    /// Sorted, and in step with the rows of the last view.
    pub partitions: Vec<PartitionTrack>,
    pub storm: Storm,
    pub presence: Presence,
    pub trend: Trend,
    pub leaps: Leaps,
    pub commit_rate: Rate,
    membership: Membership,
    rebalances: u64,
    verdict: Verdict,
    since: Timestamp,
    /// When it changed from one known verdict to another.
    changed_at: Option<Timestamp>,
    has_been_judged: bool,
    known_since: Timestamp,
    /// The last rebalance that the past told of. Polls may still come upon it, and those before it.
    recalled: Option<Arc<Rebalance>>,
    last_logged_commit: Option<Timestamp>,
    rebuilt: Option<Arc<Rebuilt>>,
}

impl GroupTrack {
    pub fn new(series: Series, now: Timestamp) -> Self {
        Self {
            series,
            since: now,
            known_since: now,
            ..Self::default()
        }
    }

    pub fn add_rebalance(&mut self, rebalance: Arc<Rebalance>, now: Timestamp) {
        self.rebalances += u64::from(rebalance.rounds);
        self.presence.add_rebalance(&rebalance, now);
        self.storm.add(rebalance);
    }

    /// Takes all of the group's known rebalances, oldest first, now that the past has added to them.
    pub fn recall_rebalances(
        &mut self,
        group: &GroupSnapshot,
        all: &[Arc<Rebalance>],
        past: &GroupPast,
        moment: Moment,
    ) {
        self.known_since = self
            .known_since
            .min(past.whole_since().unwrap_or(moment.now));
        self.last_logged_commit = self.last_logged_commit.max(past.last_commit);
        self.recalled = all.last().cloned();
        self.presence.recall(all, past.last_write, moment.now);
        self.storm
            .recall(all, &group.members, &self.kind, moment.thresholds);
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
        let (now, is_deserted) = (moment.now, self.presence.is_deserted());
        let had_rows = !self.partitions.is_empty();
        let tracks = &mut self.partitions;
        let Measured {
            mut rows,
            deletions,
            advanced,
            jumped,
            leaps,
            read_at,
        } = rows::measure(tracks, group, observation, logs, slots, is_deserted, moment);
        if jumped && had_rows {
            self.trend.restart();
        }
        leaps.into_iter().for_each(|by| self.leaps.add(now, by));
        if let Some(past) = observation.past.groups.get(&group.id) {
            recall(self, &mut rows, past, &observation.past, moment);
            Arc::make_mut(self.rebuilt.get_or_insert_default()).add(
                &rows,
                past,
                &observation.past,
                now,
            );
            if group.members.is_empty() && self.commits_without_members(past) {
                self.presence.recall_job();
            }
        }
        let usual_wait = self.usual_wait();
        self.presence.update(group, advanced, usual_wait, moment);
        self.storm
            .update(now, &group.members, &self.kind, moment.thresholds);
        turns::mark_queued(&mut self.partitions, &rows, usual_wait, moment);

        let tracks = || self.partitions.iter();
        let caught_up = tracks().filter(|track| track.verdict == Verdict::CaughtUp);
        let around = Surroundings {
            presence: &self.presence,
            storm: self.storm.began().is_some(),
            abandoned: self.presence.is_abandoned(group, moment),
            usual_wait,
            busy_since: tracks().filter_map(|it| it.progress.advance(2)).max(),
            keeping_up_since: caught_up.filter_map(|it| it.progress.advance(1)).max(),
        };
        for ((track, row), deletion) in self.partitions.iter_mut().zip(&mut rows).zip(deletions) {
            rules::judge(track, row, around, moment);
            if track.is_queued {
                // The pace of its last turn would count its owner's work twice.
                (row.is_queued, row.rates.consumed) = (true, Some(0.0));
            }
            row.loses_data_in = track.exposure.countdown(row, deletion, moment.thresholds);
        }
        let mut view = GroupView {
            kind: self.kind.clone(),
            abandoned: around.abandoned,
            in_storm: around.storm,
            read_at,
            ..summarise(group, rows)
        };
        self.follow_trend(&view, advanced, moment);
        view.verdict = self.judge(&view, moment);
        self.complete(&mut view, moment);
        view
    }

    fn complete(&mut self, view: &mut GroupView, moment: Moment) {
        if std::mem::replace(&mut self.verdict, view.verdict) != view.verdict {
            self.since = moment.now;
            self.changed_at = self.has_been_judged.then_some(moment.now);
        }
        self.has_been_judged |= view.verdict != Verdict::Unknown;
        let given = self.changed_at.map(Began::exactly);
        view.known_since = self.known_since;
        view.began =
            (onset::began(self, view, moment).or(given)).unwrap_or(Began::at_least(self.since));
        view.since = self.since;
        view.suspect = view.verdict == Verdict::Unknown
            && view
                .partitions
                .iter()
                .any(|row| evidence::leaves_doubt(row) && rules::is_suspect(row, moment));
        view.idle_since = self
            .presence
            .idle()
            .map(|idle| idle.at)
            .filter(|at| *at < moment.now);
        view.idle_bound = self.presence.idle().unwrap_or_default().bound;
        view.series = self.series;
        view.rebuilt.clone_from(&self.rebuilt);
        view.leaps.clone_from(&self.leaps.0);
        view.rebalances = self.rebalances;
        view.last_commit = view.last_commit.max(self.last_logged_commit);
        view.flapping = self.storm.flapping().map(|(client, _)| client.clone());
        view.moves_without_members = self.presence.moves_without_members();
        view.evidence = evidence::sentence(view, self, moment);
        view.notes = notes::about(view, moment);
    }

    /// Whether some commit has advanced twice while the group had no members.
    fn commits_without_members(&self, past: &GroupPast) -> bool {
        let mut twice = self
            .partitions
            .iter()
            .filter_map(|it| it.progress.advance(1));
        twice.any(|since| self.kind == GroupKind::Simple || past.was_empty_at(since))
    }

    /// The longest that any partition usually waits for a commit.
    fn usual_wait(&self) -> Duration {
        let waits = self.partitions.iter().map(|track| track.wait.usual());
        waits.max().unwrap_or_default()
    }

    /// The rows that the group still reads and has a lag on, each with its track.
    pub fn read<'a>(
        &'a self,
        view: &'a GroupView,
    ) -> impl Iterator<Item = (&'a PartitionView, &'a PartitionTrack)> {
        let rows = view.partitions.iter().zip(&self.partitions);
        rows.filter(|(row, _)| !row.no_longer_read && !matches!(row.lag, Lag::NoCommit { .. }))
    }

    /// Many partitions can each fall behind by too little to count.
    fn follow_trend(&mut self, view: &GroupView, advanced: bool, moment: Moment) {
        // Lag that rose for a reason with a name of its own is no trend. But an overloaded consumer leaves
        // some partitions waiting while it works on others.
        let others = || {
            self.read(view)
                .filter(|(row, _)| row.verdict != Verdict::Stalled)
        };
        let is_overloaded =
            || others().next().is_some() && others().all(|(_, it)| it.backlog > Some(0.0));
        let is_explained = |row: &PartitionView| match row.verdict {
            Verdict::Stalled => !is_overloaded(),
            verdict => verdict == Verdict::NoConsumers,
        };
        if view.total.lag == Some(0) || view.partitions.iter().any(is_explained) {
            return self.trend.restart();
        }
        // Until every partition has had its turn, one burst would look like a steady rise.
        let turn = self.usual_wait().min(moment.thresholds.growing_after);
        let last = self.trend.latest().map(|last| last.at);
        if !advanced || last.is_some_and(|last| moment.now.since(last) < turn) {
            return;
        }
        let latest = |(row, track): (&PartitionView, &PartitionTrack)| {
            track.latest_sample(row, moment.thresholds)
        };
        let total = self.read(view).map(latest).reduce(|a, b| Some(a?.plus(b?)));
        if let Some(total) = total.flatten() {
            if view.age.map(Age::duration) >= Some(moment.thresholds.growing_after / 2) {
                self.trend.give_head_start();
            }
            let at = moment.now;
            self.trend.add(Sample { at, ..total }, moment.thresholds);
        }
    }

    fn judge(&self, view: &GroupView, moment: Moment) -> Verdict {
        let thresholds = moment.thresholds;
        let read = || view.partitions.iter().filter(|row| !row.no_longer_read);
        let worst = read().map(|row| row.verdict).max();
        if let Some(worst) = worst.filter(|worst| worst.severity() == Severity::Critical) {
            return worst;
        }
        if view.in_storm && !self.presence.is_deserted() {
            return Verdict::Rebalancing;
        }
        if let Some(worst) = worst.filter(|worst| worst.severity() == Severity::Warning) {
            return worst;
        }
        if view.unknown.is_some() || read().any(|row| matches!(row.lag, Lag::Unknown(_))) {
            return Verdict::Unknown;
        }
        if self.trend.growth().is_some() {
            return Verdict::Growing;
        }
        if read().any(evidence::leaves_doubt) || (worst.is_none() && view.state.is_rebalancing()) {
            return Verdict::Unknown;
        }
        if read().all(|row| matches!(row.verdict, Verdict::CaughtUp | Verdict::Unknown)) {
            return Verdict::CaughtUp;
        }
        // Partitions that are read in turns each seem to drain, and rates say nothing of commits minutes apart.
        let waits = self.read(view).map(|(_, track)| track.wait.length());
        let turn = waits.fold(self.usual_wait(), Duration::max);
        // What arrived in less than two turns may have been a lull.
        let has_rates = turn < thresholds.group_stalled_after
            && moment.now.since(self.series.since) >= turn * 2;
        let is_too_early = !has_rates && !self.trend.covers_turns(turn);
        match is_too_early || self.trend.is_rising(thresholds) {
            true => Verdict::Unknown,
            false => rules::behind(self.verdict, view.rates),
        }
    }
}
