//! Follows one group from poll to poll, and gives its verdict.

use std::{sync::Arc, time::Duration};

use super::{
    Age, CatchUp, CommitsSeen, GroupView, Lag, MemberView, Observation, PartitionView, Rates,
    Series, Severity, Total, Verdict, evidence,
    logs::Logs,
    membership::Membership,
    notes,
    partition::{Moment, PartitionTrack, Surroundings, healthy_verdict, loses_data_in},
    progress::Rate,
    rows::{self, Measured},
    slots::Slots,
    storm::Storm,
    trend::Trend,
};
use crate::common::model::{Certainty, GroupKind, GroupSnapshot, Rebalance, Timestamp};

#[derive(Clone, Debug, Default)]
pub struct GroupTrack {
    pub series: Series,
    pub kind: GroupKind,
    /// Sorted, and in step with the rows of the last view.
    pub partitions: Vec<PartitionTrack>,
    pub storm: Storm,
    pub commit_rate: Rate,
    membership: Membership,
    rebalances: u64,
    trend: Trend,
    verdict: Verdict,
    since: Timestamp,
    last_logged_commit: Option<Timestamp>,
    /// When the group last had members, or its offsets last moved without any.
    last_alive: Option<Timestamp>,
    /// Polls that saw offsets advance while there were no members. One could be a reset.
    memberless_advances: u32,
    had_members: bool,
    deserted: bool,
}

impl GroupTrack {
    pub fn new(series: Series, now: Timestamp) -> Self {
        Self {
            series,
            since: now,
            ..Self::default()
        }
    }

    pub fn add_rebalance(&mut self, rebalance: Arc<Rebalance>) {
        self.rebalances += u64::from(rebalance.rounds);
        self.storm.add(rebalance);
    }

    /// The rebalances since the last poll, on a cluster that does not record them itself.
    pub fn deduce_rebalances(
        &mut self,
        group: &GroupSnapshot,
        observation: &Observation,
    ) -> Vec<Rebalance> {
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
        if group.unknown.is_none() {
            self.kind = group.kind.clone();
        }
        if self.deserted && !group.members.is_empty() {
            self.partitions.iter_mut().for_each(PartitionTrack::restart);
            self.trend = Trend::default();
        }
        let Measured {
            mut rows,
            deletions,
            advanced,
            jumped,
        } = rows::measure(
            &mut self.partitions,
            group,
            observation,
            logs,
            slots,
            moment,
        );
        if jumped {
            self.trend = Trend::default();
        }
        self.follow_presence(group, advanced, moment);
        self.storm
            .update(moment.now, &group.members, moment.thresholds);

        let around = Surroundings {
            deserted: self.deserted,
            storm: self.storm.is_raging(),
            busy_since: self
                .partitions
                .iter()
                .filter_map(|track| track.progress.advance(2))
                .max(),
        };
        for ((track, row), deletion) in self.partitions.iter_mut().zip(&mut rows).zip(deletions) {
            track.judge(row, around, moment);
            row.loses_data_in = loses_data_in(row, deletion, moment.thresholds);
        }
        let mut view = summarise(group, rows);
        let verdict = self.judge(&view, advanced, moment);
        if std::mem::replace(&mut self.verdict, verdict) != verdict {
            self.since = moment.now;
        }
        view.kind = self.kind.clone();
        view.verdict = verdict;
        view.since = self.since;
        view.began.at = self.since;
        view.series = self.series;
        view.rebalances = self.rebalances;
        view.last_commit = view.last_commit.max(self.last_logged_commit);
        view.flapping = self.storm.flapping().map(|(client, _)| client.clone());
        view.moves_without_members = self.moves_without_members();
        view.evidence = evidence::sentence(&view, self, moment);
        view.notes = notes::about(&view, moment);
        view
    }

    fn moves_without_members(&self) -> bool {
        self.memberless_advances >= 2
    }

    /// The longest that any partition usually waits for a commit.
    fn usual_wait(&self) -> Duration {
        self.partitions
            .iter()
            .map(|track| track.progress.usual_wait())
            .max()
            .unwrap_or_default()
    }

    fn follow_presence(
        &mut self,
        group: &GroupSnapshot,
        advanced: bool,
        Moment {
            now, thresholds, ..
        }: Moment,
    ) {
        if group.unknown.is_some() {
            return;
        }
        let had_members = std::mem::replace(&mut self.had_members, !group.members.is_empty());
        if self.had_members {
            (self.last_alive, self.memberless_advances) = (Some(now), 0);
        } else if advanced && !had_members {
            self.last_alive = Some(now);
            self.memberless_advances = self.memberless_advances.saturating_add(1);
        }
        // A job that uses assign() shows itself only by its commits, which may be far apart.
        let stamped = group
            .commits
            .iter()
            .filter_map(|commit| commit.committed_at);
        let last_commit = stamped.max().or(self.last_logged_commit);
        let may_be_a_job = self.kind == GroupKind::Simple || self.memberless_advances > 0;
        self.deserted = !self.had_members
            && if may_be_a_job {
                now.since(self.last_alive.or(last_commit).unwrap_or(self.series.since))
                    >= thresholds.group_stalled_after.max(self.usual_wait() * 2)
            } else {
                self.last_alive
                    .is_none_or(|alive| now.since(alive) >= thresholds.no_consumers_after)
            };
        if self.deserted && self.moves_without_members() {
            self.memberless_advances = 1;
        }
    }

    fn judge(&mut self, view: &GroupView, advanced: bool, moment: Moment) -> Verdict {
        let read = || view.partitions.iter().filter(|row| !row.no_longer_read);
        let lag = read()
            .filter_map(|row| row.lag.records())
            .reduce(u64::saturating_add);
        if let Some(lag) = lag {
            let window = moment.thresholds.growing_after.max(self.usual_wait() * 4);
            self.trend.update(
                moment.now,
                lag,
                advanced,
                window,
                moment.noise(view.rates.produced),
            );
        }
        let worst = read()
            .map(|row| row.verdict)
            .max()
            .unwrap_or(Verdict::Unknown);
        // Lag that rose for a reason with a name of its own is no trend, and neither is a partial sum.
        if matches!(worst, Verdict::Stalled | Verdict::NoConsumers)
            || read().any(|row| matches!(row.lag, Lag::Unknown(_)))
        {
            self.trend = Trend::default();
        }
        if worst.severity() == Severity::Critical {
            return worst;
        }
        if self.storm.is_raging() && !self.deserted {
            return Verdict::Rebalancing;
        }
        if worst.severity() == Severity::Warning {
            return worst;
        }
        if self.trend.is_growing() {
            return Verdict::Growing;
        }
        let Some(lag) = lag.filter(|_| !read().any(evidence::leaves_doubt)) else {
            return Verdict::Unknown;
        };
        if read().all(|row| matches!(row.verdict, Verdict::CaughtUp | Verdict::Unknown)) {
            return Verdict::CaughtUp;
        }
        healthy_verdict(
            self.verdict,
            lag,
            view.rates,
            self.usual_wait() + moment.interval * 2,
        )
    }
}

/// The group's figures, from its rows.
fn summarise(group: &GroupSnapshot, partitions: Vec<PartitionView>) -> GroupView {
    let mut members: Vec<_> = group
        .members
        .iter()
        .map(|member| MemberView {
            member: member.clone(),
            total: Total::default(),
        })
        .collect();
    let mut total = Total::default();
    for row in &partitions {
        total.add(&row.lag);
        if let Some(owner) = row.owner {
            members[owner as usize].total.add(&row.lag);
        }
    }
    let read = || partitions.iter().filter(|row| !row.no_longer_read);
    // A rate that is still being measured would make the sum too small.
    let consumed = read()
        .filter(|row| row.lag.records().is_some())
        .map(|row| row.rates.consumed)
        .reduce(|a, b| Some(a? + b?))
        .flatten();
    let oldest = read()
        .filter_map(|row| row.age)
        .max_by_key(|age| age.duration());
    let may_be_older = read().any(|row| {
        matches!(row.age, None | Some(Age::AtLeast(_))) && row.lag != Lag::NoCommit { held: 0 }
    });
    let slowest = read().filter_map(|row| row.catch_up).max();
    GroupView {
        id: group.id.clone(),
        state: group.state.clone(),
        assignor: group.assignor.clone(),
        unknown: group.unknown.clone(),
        expires_at: group.expires_at,
        total,
        rates: Rates {
            produced: read()
                .filter_map(|row| row.rates.produced)
                .reduce(|a, b| a + b),
            consumed,
        },
        age: match oldest {
            Some(age) if may_be_older => Some(age.duration())
                .filter(|age| !age.is_zero())
                .map(Age::AtLeast),
            age => age,
        },
        catch_up: slowest
            .filter(|slowest| *slowest == CatchUp::Never || !read().any(evidence::leaves_doubt)),
        last_commit: partitions.iter().filter_map(|row| row.last_commit).max(),
        loses_data_in: partitions.iter().filter_map(|row| row.loses_data_in).min(),
        members,
        partitions,
        ..GroupView::default()
    }
}
