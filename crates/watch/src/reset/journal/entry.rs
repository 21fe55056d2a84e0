//! One change to one group, as the journal knows it.

use lagtop_client::cluster::{Refusal, Stored};
use lagtop_common::model::{
    GroupId, Offset, Timestamp, TopicId, TopicPartition,
    human::{counted, exact},
    text::printable,
};
use serde::{Deserialize, Serialize};

use crate::reset::{
    Held, Kind, Plan, Step, Watched, dead_letter::Copies, offsets_csv, redrive::Redriven,
};

const UNDO_SUMMARY: &str = "undo change ";

/// Text in an entry is as it was stored; the methods' sentences are safe for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Counts up from 1, across all clusters. It is the name of the entry's file.
    #[serde(skip)]
    pub id: u64,
    pub at: Timestamp,
    pub user: String,
    /// How the cluster was named.
    pub cluster: String,
    pub cluster_id: Option<String>,
    pub group: GroupId,
    /// The rows hold a share group's start offsets.
    #[serde(rename = "share", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_share: bool,
    /// The group did not exist before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(in crate::reset) created_group: bool,
    pub kind: Kind,
    pub summary: String,
    pub rows: Vec<Row>,
    /// Whether members were evicted for it.
    pub live: bool,
    pub watched: Option<Watched>,
    /// Of deleting the group, an abort, or an undo with nothing left to restore: each may have no rows.
    pub(in crate::reset) group_outcome: Option<Outcome>,
    /// Shared by the entries of one command that changed several groups.
    pub(super) batch: Option<u32>,
    /// An undo of one chosen entry, which owes nothing to the other groups of that entry's command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) by_number: bool,
    /// Where the skipped records were set aside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::reset) copies: Option<Copies>,
    /// What a redrive came to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::reset) redriven: Option<Redriven>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub partition: TopicPartition,
    /// `None` is no commit.
    #[serde(with = "super::file::commit")]
    pub old: Option<Stored>,
    #[serde(with = "super::file::commit")]
    pub new: Option<Stored>,
    /// `None` if lagtop stopped before it could record one.
    pub outcome: Option<Outcome>,
    pub(in crate::reset) topic_id: Option<TopicId>,
    /// The previewed target, where the group had passed it and was left alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed: Option<Offset>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Stored, and read back.
    Done,
    GroupHasMembers,
    Refused(String),
    /// It may or may not have been stored.
    Unconfirmed(String),
    /// Accepted, but this was read back instead.
    Differs(Option<Offset>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

impl Outcome {
    pub(in crate::reset) fn refused(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::GroupHasMembers => Self::GroupHasMembers,
            other => Self::Refused(other.to_string()),
        }
    }
}

fn describe(outcome: Option<&Outcome>) -> String {
    match outcome {
        None => "no outcome: lagtop was interrupted, or is still at work".to_owned(),
        Some(Outcome::Done) => "done".to_owned(),
        Some(Outcome::GroupHasMembers) => "refused: the group has members".to_owned(),
        Some(Outcome::Refused(why)) => format!("refused: {}", printable(why)),
        Some(Outcome::Unconfirmed(why)) => format!("unconfirmed: {}", printable(why)),
        Some(Outcome::Differs(Some(found))) => format!("differs: read back {}", exact(*found)),
        Some(Outcome::Differs(None)) => "differs: read back no commit".to_owned(),
    }
}

impl Row {
    pub(in crate::reset) fn of(step: &Step) -> Self {
        Self {
            partition: step.partition.clone(),
            old: step.old.clone(),
            new: step.new.clone(),
            outcome: step.passed.map(|_| Outcome::Done),
            topic_id: step.topic_id,
            passed: step.passed,
        }
    }

    /// Whether the new commit may have been stored, even if it is the same as the old.
    pub fn may_have_changed(&self) -> bool {
        let is_refused = matches!(
            self.outcome,
            Some(Outcome::GroupHasMembers | Outcome::Refused(_))
        );
        !is_refused && self.passed.is_none()
    }

    /// Whether there may be something to take back.
    pub fn has_moved(&self) -> bool {
        self.may_have_changed() && self.old != self.new
    }

    pub(in crate::reset) fn goes_back(&self) -> bool {
        let both = self.old.as_ref().zip(self.new.as_ref());
        both.is_some_and(|(old, new)| old.offset > new.offset)
    }

    /// The outcome in words.
    pub fn result(&self) -> String {
        match self.passed {
            Some(target) => format!("left alone: already past {}", exact(target)),
            None => describe(self.outcome.as_ref()),
        }
    }
}

impl Entry {
    pub(in crate::reset) fn of(plan: &Plan, cluster: &str, batch: Option<u32>) -> Self {
        let series = plan.request.series;
        let batch = series.map(|series| series.batch).or(batch);
        Self {
            group: plan.group.clone(),
            is_share: plan.is_share(),
            created_group: plan.creates_group,
            rows: plan.steps.iter().map(Row::of).collect(),
            group_outcome: (plan.kind == Kind::Undo && plan.steps.is_empty())
                .then_some(Outcome::Done),
            batch: batch.or_else(|| Some(fastrand::u32(..))),
            by_number: plan.kind == Kind::Undo && series.is_none_or(|series| series.by_number),
            ..Self::new(
                plan.kind,
                plan.summary.clone(),
                cluster,
                plan.cluster_id.clone(),
            )
        }
    }

    /// Without a group, rows or an outcome.
    pub(in crate::reset) fn new(
        kind: Kind,
        summary: String,
        cluster: &str,
        cluster_id: Option<String>,
    ) -> Self {
        Self {
            id: 0,
            at: Timestamp::now(),
            user: user(),
            cluster: cluster.to_owned(),
            cluster_id,
            group: GroupId::default(),
            is_share: false,
            created_group: false,
            kind,
            summary,
            rows: Vec::new(),
            live: false,
            watched: None,
            group_outcome: None,
            batch: None,
            by_number: false,
            copies: None,
            redriven: None,
        }
    }

    /// What was changed: the group's name, which may hold control characters.
    pub fn subject(&self) -> &str {
        match self.kind {
            Kind::Abort => "(transaction)",
            Kind::Redrive => "(dead letters)",
            _ => &self.group,
        }
    }

    pub(in crate::reset) fn summary_of_undo(&self) -> String {
        format!("{UNDO_SUMMARY}{}", self.id)
    }

    /// The change that this one takes back. Version 1 of the format has it only in the summary.
    pub(super) fn undoes(&self) -> Option<u64> {
        self.summary.strip_prefix(UNDO_SUMMARY)?.parse().ok()
    }

    /// Whether there may be something to take back.
    pub fn has_moved(&self) -> bool {
        self.rows.iter().any(Row::has_moved)
    }

    fn outcomes(&self) -> impl Iterator<Item = Option<&Outcome>> {
        let of_group = self.rows.is_empty().then_some(&self.group_outcome);
        let of_rows = self.rows.iter().map(|row| &row.outcome);
        of_rows.chain(of_group).map(Option::as_ref)
    }

    pub fn may_have_changed(&self) -> bool {
        self.rows.iter().any(Row::may_have_changed)
    }

    pub fn is_done(&self) -> bool {
        self.outcomes()
            .all(|outcome| outcome == Some(&Outcome::Done))
    }

    /// A member joined between the last look and the commit, so nothing changed.
    pub(in crate::reset) fn lost_to_members(&self) -> bool {
        let is_lost = |outcome: Option<&Outcome>| outcome == Some(&Outcome::GroupHasMembers);
        self.outcomes().any(is_lost) && !self.may_have_changed()
    }

    /// The commits before or after the change, in the format of Kafka's tool.
    pub fn to_csv(&self, side: Side) -> String {
        offsets_csv::write(self.rows.iter().filter_map(|row| {
            let commit = match side {
                Side::Old => &row.old,
                Side::New => &row.new,
            };
            Some((None, &row.partition, commit.as_ref()?.offset))
        }))
    }

    /// One word or a few, for a column: `done`, `held`, `partly done`, `interrupted`.
    pub fn status(&self) -> &'static str {
        let any = |holds: fn(&Outcome) -> bool| self.outcomes().flatten().any(holds);
        match &self.watched {
            _ if let Some(redriven) = &self.redriven => redriven.status(),
            _ if self.outcomes().any(|outcome| outcome.is_none()) => "interrupted",
            Some(watched) if self.is_done() || watched.held == Held::Overwritten => {
                watched.held.label()
            }
            None if self.is_done() && self.live => "done, not watched",
            _ if self.is_done() => "done",
            _ if any(|outcome| *outcome == Outcome::Done) => "partly done",
            _ if any(|outcome| {
                matches!(outcome, Outcome::Unconfirmed(_) | Outcome::Differs(_))
            }) =>
            {
                "unconfirmed"
            }
            _ => "refused",
        }
    }

    /// What became of the change, in a sentence or two.
    pub fn result(&self) -> String {
        let passed = self.rows.iter().filter(|row| row.passed.is_some()).count();
        let is_done = |outcome: &Option<&Outcome>| *outcome == Some(&Outcome::Done);
        let done = self
            .outcomes()
            .filter(is_done)
            .count()
            .saturating_sub(passed);
        let partitions = counted(self.rows.len() - passed, "partition");
        let mut result = match self.outcomes().find(|outcome| !is_done(outcome)) {
            _ if let Some(redriven) = &self.redriven => redriven.to_string(),
            None if self.kind == Kind::DeleteGroup => "the group is deleted".to_owned(),
            None if self.kind == Kind::Abort => "the transaction has ended".to_owned(),
            None if !self.has_moved() => "no offset moved".to_owned(),
            None if self.group_outcome.is_some() => "the group is deleted".to_owned(),
            None => format!("{partitions} changed and read back"),
            Some(failure) if done == 0 => describe(failure),
            Some(failure) => format!("{done} of {partitions} changed; {}", describe(failure)),
        };
        if passed > 0 {
            result += &format!(
                "; {} left alone, already past the target",
                counted(passed, "partition")
            );
        }
        if let Some(copies) = &self.copies {
            result += &format!("; {}", copies.made());
        }
        match &self.watched {
            Some(Watched { held, evidence }) => {
                format!("{result}; {}: {}", held.label(), printable(evidence))
            }
            None => result,
        }
    }
}

fn user() -> String {
    let named = ["SUDO_USER", "USER", "LOGNAME"].into_iter();
    named
        .filter_map(|name| std::env::var(name).ok())
        .find(|name| !name.is_empty())
        .unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}
