//! Whether a group is within the limits of a deploy gate. What cannot be told never passes.

use std::time::Duration;

use crate::{
    common::model::{
        GroupId, Timestamp,
        human::{counted, exact, span},
    },
    watch::lag::{Age, GroupView, Lag, PartitionView, Thresholds, Verdict, View},
};

/// Ordered by which one decides when groups differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Pass,
    Fail,
    CannotTell,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub outcome: Outcome,
    /// One line, which names the group.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub max_lag: Option<u64>,
    pub max_age: Option<Duration>,
}

/// Judges each group, and names every one that does not pass.
pub fn judge(
    view: &View,
    groups: &[GroupId],
    judge_group: impl Fn(&GroupView) -> (Outcome, String),
) -> Finding {
    let finding = |id: &GroupId| {
        let (outcome, reason) = match view.group(id) {
            None => (
                Outcome::CannotTell,
                "no such group; `lagtop lag` lists them".to_owned(),
            ),
            Some(GroupView {
                unknown: Some(why), ..
            }) => (Outcome::CannotTell, why.to_string()),
            Some(group) => judge_group(group),
        };
        (outcome, format!("{id}: {reason}"))
    };
    let findings: Vec<_> = groups.iter().map(finding).collect();
    let outcome = findings
        .iter()
        .map(|(outcome, _)| *outcome)
        .max()
        .unwrap_or(Outcome::CannotTell);
    let reasons: Vec<_> = findings
        .into_iter()
        .filter(|finding| finding.0 != Outcome::Pass || outcome == Outcome::Pass)
        .map(|(_, reason)| reason)
        .collect();
    Finding {
        outcome,
        reason: reasons.join("; "),
    }
}

/// The records that a group has yet to read.
pub struct Backlog {
    pub records: u64,
    /// Partitions that hold records and have no commit. All that they hold is counted.
    uncommitted: usize,
}

impl Backlog {
    pub fn of(group: &GroupView) -> Result<Self, String> {
        if group.partitions.is_empty() {
            return Err("it has no committed or assigned partitions".into());
        }
        let mut backlog = Self {
            records: 0,
            uncommitted: 0,
        };
        for PartitionView { partition, lag, .. } in &group.partitions {
            let records = match *lag {
                Lag::NoCommit { held } => {
                    backlog.uncommitted += usize::from(held > 0);
                    held
                }
                _ => lag
                    .records()
                    .ok_or_else(|| format!("{partition}: {}", lag.remark().unwrap_or_default()))?,
            };
            backlog.records = backlog.records.saturating_add(records);
        }
        Ok(backlog)
    }
}

impl Limits {
    pub fn judge(self, group: &GroupView) -> (Outcome, String) {
        let backlog = match Backlog::of(group) {
            Ok(backlog) => backlog,
            Err(why) => return (Outcome::CannotTell, why),
        };
        let mut said = format!("lag {}", exact(backlog.records));
        if backlog.uncommitted > 0 {
            said += &format!(
                " (counting all of {} without a commit)",
                counted(backlog.uncommitted, "partition")
            );
        }
        match self.max_lag {
            Some(limit) if backlog.records > limit => {
                return (Outcome::Fail, format!("{said} is over {}", exact(limit)));
            }
            Some(limit) => said += &format!(" is within {}", exact(limit)),
            None => {}
        }
        let Some(limit) = self.max_age else {
            return (Outcome::Pass, said);
        };
        let aged = group
            .partitions
            .iter()
            .filter(|row| !row.no_longer_read)
            .filter_map(|row| Some((row.age?, row)));
        let is_ageless = |row: &&PartitionView| {
            !row.no_longer_read
                && row.lag.records() > Some(0)
                && matches!(row.age, None | Some(Age::AtLeast(_)))
        };
        match (
            aged.max_by_key(|(age, _)| age.duration()),
            group.partitions.iter().find(is_ageless),
        ) {
            (Some((age, row)), _) if age.duration() > limit => (
                Outcome::Fail,
                format!(
                    "the oldest unread record, on {}, is {age} old, over {}",
                    row.partition,
                    span(limit)
                ),
            ),
            (_, Some(row)) => (
                Outcome::CannotTell,
                format!(
                    "the age of {} is unknown; it needs Read on the topic and records with timestamps that are not in the future",
                    row.partition
                ),
            ),
            _ if backlog.uncommitted > 0 => (
                Outcome::CannotTell,
                format!("{said}, so its age is unknown"),
            ),
            (oldest, None) => (
                Outcome::Pass,
                format!(
                    "{said}, age {} is within {}",
                    oldest.map_or(Age::Exact(Duration::ZERO), |(age, _)| age),
                    span(limit)
                ),
            ),
        }
    }
}

/// How much of a group's time must be known, by watching or from the cluster's past, before the absence
/// of a verdict means anything.
fn time_to_tell(verdict: Verdict, group: &GroupView, thresholds: &Thresholds) -> Duration {
    match verdict {
        Verdict::Stalled => thresholds.stalled_after,
        Verdict::Growing => thresholds.growing_after * 3 / 2,
        // A storm would have shown one rebalance in half the window, but may need all of it to be named.
        Verdict::Rebalancing if group.rebalances == 0 => thresholds.rebalance_window / 2,
        Verdict::Rebalancing => thresholds.rebalance_window,
        _ => Duration::ZERO,
    }
}

/// The same for all of the `unwanted` verdicts.
pub fn time_to_rule_out(
    unwanted: &[Verdict],
    group: &GroupView,
    thresholds: &Thresholds,
) -> Duration {
    let times = unwanted
        .iter()
        .map(|it| time_to_tell(*it, group, thresholds));
    times.max().unwrap_or_default()
}

/// Fails a group, or one of its partitions, that has one of the `unwanted` verdicts.
pub fn judge_verdict(
    group: &GroupView,
    unwanted: &[Verdict],
    now: Timestamp,
    thresholds: &Thresholds,
) -> (Outcome, String) {
    let said = format!("{}: {}", group.verdict.label(), group.evidence);
    let is_hidden_by_worse = |verdict: &Verdict| match verdict {
        Verdict::Rebalancing => group.in_storm,
        // Its consumer keeps crashing.
        Verdict::NoConsumers => {
            group.verdict == Verdict::Stalled
                && group.members.is_empty()
                && !group.moves_without_members
        }
        _ => false,
    };
    if unwanted.contains(&group.verdict) || unwanted.iter().any(is_hidden_by_worse) {
        return (Outcome::Fail, said);
    }
    for row in &group.partitions {
        let has_lost = unwanted.contains(&Verdict::LosingData) && row.lag.lost() > Some(0);
        let found = match row.remark().filter(|_| has_lost) {
            _ if unwanted.contains(&row.verdict) => format!(" is {}", row.verdict.label()),
            Some(remark) => format!(": {remark}"),
            None => continue,
        };
        return (Outcome::Fail, format!("{}{found}", row.partition));
    }
    let known_for = now.since(group.known_since);
    // A group that is caught up is neither stalled nor growing, but may still be between two rebalances.
    let is_open = |verdict: &Verdict| {
        let is_behind = matches!(group.verdict, Verdict::Steady | Verdict::Draining);
        (is_behind || *verdict == Verdict::Rebalancing)
            && known_for < time_to_tell(*verdict, group, thresholds)
    };
    if group.verdict == Verdict::Unknown {
        (Outcome::CannotTell, said)
    } else if unwanted.iter().any(is_open) {
        let said = format!("{said}, but --observe is too short to tell");
        (Outcome::CannotTell, said)
    } else {
        (Outcome::Pass, said)
    }
}
