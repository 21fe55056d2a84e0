//! Whether a group is within the limits of a deploy gate. What cannot be told never passes.

use std::time::Duration;

use crate::{
    common::model::{
        GroupId,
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

/// Judges each group, and reports those with the worst outcome.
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
        .filter(|finding| finding.0 == outcome)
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
    pub fn of(view: &View, group: &GroupView) -> Result<Self, String> {
        if group.partitions.is_empty() {
            return Err("it has no committed or assigned partitions".into());
        }
        let mut backlog = Self {
            records: 0,
            uncommitted: 0,
        };
        let rows = group
            .partitions
            .iter()
            .map(|row| (row.partition.clone(), row.lag.clone()));
        for (partition, lag) in rows.chain(view.partitions_without_rows(group)) {
            let records = match lag {
                Lag::NoCommit { held } => {
                    backlog.uncommitted += usize::from(held > 0);
                    held
                }
                lag => lag
                    .records()
                    .ok_or_else(|| format!("{partition}: {}", lag.remark().unwrap_or_default()))?,
            };
            backlog.records = backlog.records.saturating_add(records);
        }
        Ok(backlog)
    }
}

impl Limits {
    pub fn judge(self, view: &View, group: &GroupView) -> (Outcome, String) {
        let backlog = match Backlog::of(view, group) {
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
                    "the age of {} is unknown; it needs Read on the topic and records with timestamps",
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

/// How long a group must be watched before the absence of a verdict means anything.
pub fn time_to_tell(verdict: Verdict, thresholds: &Thresholds) -> Duration {
    match verdict {
        Verdict::Stalled => thresholds.stalled_after,
        Verdict::Growing => thresholds.growing_after * 3 / 2,
        _ => Duration::ZERO,
    }
}

/// Fails a group, or one of its partitions, that has one of the `unwanted` verdicts.
pub fn judge_verdict(
    group: &GroupView,
    unwanted: &[Verdict],
    watched_long_enough: bool,
) -> (Outcome, String) {
    let said = format!("{}: {}", group.verdict.label(), group.evidence);
    if unwanted.contains(&group.verdict) {
        return (Outcome::Fail, said);
    }
    if let Some(row) = group
        .partitions
        .iter()
        .find(|row| unwanted.contains(&row.verdict))
    {
        return (
            Outcome::Fail,
            format!("{} is {}", row.partition, row.verdict.label()),
        );
    }
    match group.verdict {
        Verdict::Unknown => (Outcome::CannotTell, said),
        Verdict::Steady | Verdict::Draining if !watched_long_enough => (
            Outcome::CannotTell,
            format!("{said}, but --observe is too short to tell"),
        ),
        _ => (Outcome::Pass, said),
    }
}
