//! Whether anyone reads for a group: members, a job that uses `assign()`, or a consumer that keeps crashing.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{Began, Bound, partition::Moment};
use crate::common::model::{GroupKind, GroupSnapshot, Rebalance, Timestamp};

const MAX_RETURNS: usize = 100;
/// A consumer that has started this often, while one commit never moved, is in a crash loop.
pub const CRASH_LOOP_STARTS: usize = 3;
/// Kubernetes waits up to five minutes between two starts.
const LONGEST_BACKOFF: Duration = Duration::from_mins(6);
const CONSOLE_CONSUMER: &str = "console-consumer-";

#[derive(Clone, Debug, Default)]
pub struct Presence {
    /// Since when it has had no members, and its offsets have not moved. `None` while it has some.
    idle: Option<Began>,
    /// How much of that time counts: not an outage.
    idle_for: Duration,
    /// How long it has had members since it was last deserted. `None` if it never was.
    back_for: Option<Duration>,
    /// When an empty group gained members, oldest first.
    returns: VecDeque<Timestamp>,
    /// Polls that saw offsets advance while there were no members. One could be a reset.
    memberless_advances: u32,
    was_seen: bool,
    had_members: bool,
    deserted: bool,
}

impl Presence {
    pub fn add_rebalance(&mut self, rebalance: &Rebalance, now: Timestamp) {
        let at = rebalance.finished_at;
        let came_back = match rebalance.members {
            // It came and went between two polls.
            0 => rebalance.rounds > 1,
            members => rebalance.joined.len() == members,
        };
        if came_back && self.returns.back().is_none_or(|last| *last < at) {
            self.returns.push_back(at);
            self.returns
                .drain(..self.returns.len().saturating_sub(MAX_RETURNS));
        }
        let is_news = |idle: Began| idle.at < at || idle.bound == Bound::AtLeast;
        if rebalance.members == 0 && self.idle.is_none_or(is_news) {
            self.stop(Began::exactly(at), now);
        }
    }

    fn stop(&mut self, since: Began, now: Timestamp) {
        (self.idle, self.idle_for) = (Some(since), now.since(since.at));
    }

    /// Takes what the cluster remembers: every rebalance of late, and the group's last sign of life.
    pub fn recall(
        &mut self,
        rebalances: &[Arc<Rebalance>],
        last_write: Option<Began>,
        now: Timestamp,
    ) {
        let idle = self.idle;
        self.returns.clear();
        for rebalance in rebalances {
            self.add_rebalance(rebalance, now);
        }
        if let Some(last) = self.returns.back() {
            self.back_for.get_or_insert(now.since(*last));
        }
        match (idle, last_write) {
            (Some(seen), _) if self.was_seen && seen.bound == Bound::Exact => self.stop(seen, now),
            // A shorter read than the one before tells less.
            (Some(known), Some(written))
                if written.bound == Bound::AtLeast && known.at < written.at =>
            {
                self.stop(known, now)
            }
            (_, Some(written)) if !self.had_members => self.stop(written, now),
            _ => self.idle = idle,
        }
    }

    /// The cluster's past shows commits that no member made.
    pub fn recall_job(&mut self) {
        self.memberless_advances = self.memberless_advances.max(2);
    }

    pub fn update(
        &mut self,
        group: &GroupSnapshot,
        advanced: bool,
        usual_wait: Duration,
        moment: Moment,
    ) {
        let (now, thresholds) = (moment.now, moment.thresholds);
        if group.unknown.is_some() {
            return;
        }
        let was_seen = std::mem::replace(&mut self.was_seen, true);
        let had_members = std::mem::replace(&mut self.had_members, !group.members.is_empty());
        if self.had_members {
            (self.idle, self.memberless_advances) = (None, 0);
            self.back_for = match self.deserted {
                true => Some(Duration::ZERO),
                false => self.back_for.map(|time| time + moment.watched),
            };
        } else if advanced && !had_members {
            self.stop(Began::exactly(now), now);
            self.memberless_advances = self.memberless_advances.saturating_add(1);
        } else if let Some(idle) = self.idle {
            self.idle_for = (self.idle_for + moment.watched).min(now.since(idle.at));
        } else if was_seen {
            self.stop(Began::exactly(now - moment.watched), now);
        } else {
            let stamps = group.commits.iter().filter_map(|it| it.committed_at);
            let of_a_job = stamps.max().filter(|_| group.kind == GroupKind::Simple);
            self.stop(of_a_job.map_or(Began::at_least(now), Began::exactly), now);
        }
        // A job that uses assign() shows itself only by its commits, which may be far apart.
        let may_be_a_job = group.kind == GroupKind::Simple || self.memberless_advances > 0;
        self.deserted = self.idle.is_some_and(|idle| match may_be_a_job {
            true => self.idle_for >= thresholds.group_stalled_after.max(usual_wait * 2),
            false => idle.bound == Bound::AtLeast || self.idle_for >= thresholds.no_consumers_after,
        });
        if self.deserted && self.moves_without_members() {
            self.memberless_advances = 1;
        }
    }

    /// How often a consumer has started since `time`, unless it has given up.
    pub fn starts_since(&self, time: Timestamp, now: Timestamp) -> usize {
        match self.returns.back() {
            Some(last) if now.since(*last) <= LONGEST_BACKOFF => {
                self.returns.len() - self.returns.partition_point(|start| *start <= time)
            }
            _ => 0,
        }
    }

    /// The part of a wait in which somebody could have ended it.
    pub fn attended(&self, wait: Duration) -> Duration {
        self.back_for.map_or(wait, |back_for| wait.min(back_for))
    }

    pub fn is_abandoned(&self, group: &GroupSnapshot, moment: Moment) -> bool {
        let is_long = |idle: Began| moment.now.since(idle.at) >= moment.thresholds.abandoned_after;
        self.deserted
            && group.unknown.is_none()
            && (self.idle.is_some_and(is_long) || group.id.starts_with(CONSOLE_CONSUMER))
    }

    pub fn idle(&self) -> Option<Began> {
        self.idle
    }

    pub fn is_deserted(&self) -> bool {
        self.deserted
    }

    pub fn moves_without_members(&self) -> bool {
        self.memberless_advances >= 2
    }
}
