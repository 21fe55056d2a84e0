//! Whether a group is within the limits of a deploy gate. What cannot be told never passes.

use std::time::Duration;

use lagtop_common::model::{
    GroupId,
    human::{counted, exact, span},
};
use lagtop_watch::lag::{Age, Condition, GroupView, Lag, PartitionView, Thresholds, Verdict, View};

/// Ordered by which one decides when groups differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Pass,
    CannotTell,
    Fail,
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
            .filter_map(|row| Some((row.age(group.taken_at)?, row)));
        let is_ageless = |row: &&PartitionView| {
            !row.no_longer_read
                && row.lag.records() > Some(0)
                && row
                    .age(group.taken_at)
                    .is_none_or(|age| matches!(age, Age::AtLeast(_)) || age.duration() > limit)
        };
        match (
            aged.max_by_key(|(age, _)| (age.least(), age.duration())),
            group.partitions.iter().find(is_ageless),
        ) {
            (Some((age, row)), _) if age.least() > limit => (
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
                    "the age of {} is unknown; it needs Read on the topic and records whose timestamps are neither in the future nor long before their arrival",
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

/// How long watching may take to tell whether a group has any of the `unwanted` verdicts.
pub fn time_to_tell(unwanted: &[Verdict], thresholds: &Thresholds) -> Duration {
    let times = unwanted.iter().map(|verdict| match verdict {
        Verdict::Growing => thresholds.growing_after() * 3 / 2,
        Verdict::Rebalancing => thresholds.rebalance_window,
        _ => Duration::ZERO,
    });
    times.fold(thresholds.group_stalled_after(), Duration::max)
}

/// Fails a group for which the condition of an `unwanted` verdict holds, even if it has a worse one.
pub fn judge_verdict(group: &GroupView, unwanted: &[Verdict]) -> (Outcome, String) {
    let said = format!("{}: {}", group.verdict.label(), group.evidence);
    let conditions = group.conditions.all().into_iter();
    let mut conditions = conditions.filter(|(verdict, _)| unwanted.contains(verdict));
    if let Some((verdict, _)) = conditions.clone().find(|(_, it)| it.since().is_some()) {
        let row = group.partitions.iter().find(|row| row.verdict == verdict);
        return match row {
            _ if verdict == group.verdict => (Outcome::Fail, said),
            Some(row) => (
                Outcome::Fail,
                format!("{} is {}", row.partition, verdict.label()),
            ),
            None => (Outcome::Fail, format!("{}, and {said}", verdict.label())),
        };
    }
    let lost = group.partitions.iter().find(|row| row.lag.lost() > Some(0));
    if let Some(row) = lost.filter(|_| unwanted.contains(&Verdict::LosingData)) {
        let remark = row.remark().unwrap_or_default();
        (Outcome::Fail, format!("{}: {remark}", row.partition))
    } else if group.verdict == Verdict::Unknown {
        (Outcome::CannotTell, said)
    } else if conditions.any(|(_, condition)| condition == Condition::Unknown) {
        (
            Outcome::CannotTell,
            format!("{said}, but --observe is too short to tell"),
        )
    } else {
        (Outcome::Pass, said)
    }
}

#[cfg(test)]
mod tests {
    use lagtop_common::model::TopicPartition;
    use lagtop_watch::{
        lag::{Age, Observation},
        testing::watch::Watch,
    };

    use super::*;

    #[test]
    fn a_gate_asks_for_its_own_condition_and_a_certain_failure_decides() {
        let mut watch = Watch::of("billing");
        watch.after(30);
        watch.workload().each(|it| it.capacity = 0.0);
        watch.workload().retained = 5_000.0;
        watch.after(70);
        let view = watch.1.observe(&watch.0.poll());
        assert_eq!(view.groups[0].verdict, Verdict::LosingData);
        let groups = ["billing".into(), "unheard-of".into()];
        let finding = judge(&view, &groups, |group| {
            judge_verdict(group, &[Verdict::Stalled])
        });
        assert_eq!(finding.outcome, Outcome::Fail, "{}", finding.reason);
    }

    #[test]
    fn growth_is_not_ruled_out_by_a_past_without_log_ends() {
        let mut watch = Watch::of("billing");
        watch.workload().each(|it| it.capacity = 25.0);
        (0..150).for_each(|_| drop(watch.0.poll()));
        let mut first = watch.0.look();
        first.past = watch.0.past([].into_iter());
        let group = watch.1.observe(&first).groups.remove(0);
        assert_eq!(group.conditions.growing, Condition::Unknown);
        assert_eq!(
            judge_verdict(&group, &[Verdict::Growing]).0,
            Outcome::CannotTell
        );
    }

    #[test]
    fn age_is_the_wait_since_arrival_whatever_the_stamps_say() {
        let mut watch = Watch::of("billing");
        watch.after(10);
        let two_days_ago = watch.0.now - Duration::from_hours(48);
        let stamp = |observation: &mut Observation| {
            let commit = observation.snapshot.groups[0].commits[0].offset;
            let probed = observation.probes.entry(TopicPartition::new("orders", 0));
            probed.or_default().times.insert(commit, two_days_ago);
        };
        let group = watch.after_altered(4, stamp);
        let limits = Limits {
            max_lag: None,
            max_age: Some(Duration::from_secs(300)),
        };
        assert_eq!(
            (group.verdict, limits.judge(&group).0),
            (Verdict::CaughtUp, Outcome::Pass)
        );
        assert!(matches!(group.age, Some(Age::About(age)) if age < Duration::from_secs(10)));
        assert!(group.notes[0].starts_with("records reach orders well after their timestamps"));
    }
}
