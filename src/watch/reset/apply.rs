//! Applies a plan: guards, a fresh look, the journal, the commit, and the read-back.
//!
//! Nothing is sent before the old offsets are synced to the journal. From then on there is no `Err`:
//! each partition carries its own outcome.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    Changer, Entry, Error, Held, Kind, Outcome, Plan, Progress, Row, Tracker, error::refuse,
};
use crate::{
    common::model::{Unknown, human::span},
    watch::cluster::{ClusterError, CommitMode, NewOffset, Refusal, Stored},
};

/// How often a group is looked at while a change waits for it or watches it.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Refused if members are in the way.
    #[default]
    Now,
    WhenEmpty {
        timeout: Option<Duration>,
    },
    /// Evicts the members, commits, and watches whether that holds. `timeout` bounds each wait for a
    /// stable group.
    Live {
        force: bool,
        watch: Duration,
        timeout: Option<Duration>,
    },
}

/// What the operator agreed to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Consent {
    pub mode: Mode,
    /// The group's name, as typed for a protected cluster.
    pub typed: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    /// With each partition's outcome, and the verdict of the watch after a live change.
    pub entry: Entry,
    /// Set if the journal holds the old offsets but could not take the outcome.
    pub journal_error: Option<String>,
}

impl Applied {
    pub fn succeeded(&self) -> bool {
        let overwritten = self
            .entry
            .watched
            .as_ref()
            .is_some_and(|w| w.held == Held::Overwritten);
        self.entry.is_done() && !overwritten && self.journal_error.is_none()
    }
}

impl Changer {
    /// Commits exactly the new offsets that `plan` previewed.
    pub async fn apply(
        &self,
        plan: &Plan,
        consent: &Consent,
        tracker: &Tracker,
    ) -> Result<Applied, Error> {
        self.guards.allow(&plan.group, consent.typed.as_deref())?;
        match consent.mode {
            Mode::Now => {
                let snapshot = tracker
                    .unless_cancelled(self.cluster.snapshot(&plan.scope()))
                    .await??;
                self.apply_now(&plan.refreshed(&snapshot)?).await
            }
            Mode::WhenEmpty { timeout } => self.apply_when_empty(plan, timeout, tracker).await,
            Mode::Live {
                force,
                watch,
                timeout,
            } => self.apply_live(plan, force, watch, timeout, tracker).await,
        }
    }

    pub(super) async fn apply_now(&self, plan: &Plan) -> Result<Applied, Error> {
        if plan.is_blocked() {
            return Err(Error::HasMembers(plan.occupants()));
        }
        let mode = if plan.is_checkpoint() {
            CommitMode::Checkpoint
        } else {
            CommitMode::Stopped
        };
        let mut applied = self.begin(plan).await?;
        self.commit(&mut applied.entry, mode).await;
        self.delete(plan, &mut applied.entry).await;
        Ok(self.record(applied).await)
    }

    async fn apply_when_empty(
        &self,
        plan: &Plan,
        timeout: Option<Duration>,
        tracker: &Tracker,
    ) -> Result<Applied, Error> {
        let started = Instant::now();
        let scope = plan.scope();
        loop {
            // A broker that is away for a moment does not disarm the change.
            let mut obstacle = format!("{} could not be read", plan.group);
            let snapshot = tracker
                .unless_cancelled(self.cluster.snapshot(&scope))
                .await?;
            if let Some(snapshot) = snapshot.ok().filter(|now| plan.is_readable_in(now)) {
                let fresh = plan.refreshed(&snapshot)?;
                obstacle = fresh.occupants();
                if fresh.members.is_empty() {
                    tracker.report(Progress::Applying);
                    let applied = self.apply_now(&fresh).await?;
                    if !applied.entry.lost_to_members() {
                        return Ok(applied);
                    }
                } else {
                    tracker.report(Progress::WaitingForEmpty(fresh.members));
                }
            }
            if let Some(timeout) = timeout.filter(|timeout| started.elapsed() >= *timeout) {
                refuse!(
                    "gave up after {}, and nothing was changed: {obstacle}",
                    span(timeout)
                );
            }
            tracker.unless_cancelled(sleep(POLL_INTERVAL)).await?;
        }
    }

    pub(super) async fn begin(&self, plan: &Plan) -> Result<Applied, Error> {
        let entry = Entry::of(plan, &self.name, self.batch);
        Ok(Applied {
            entry: self
                .journal
                .blocking(move |journal| journal.add(entry))
                .await?,
            journal_error: None,
        })
    }

    pub(super) async fn record(&self, mut applied: Applied) -> Applied {
        let entry = applied.entry.clone();
        let saved = self.journal.blocking(move |journal| journal.update(&entry));
        applied.journal_error = saved.await.err().map(|error| error.to_string());
        applied
    }

    /// Stores the rows that have a new offset.
    pub(super) async fn commit(&self, entry: &mut Entry, mode: CommitMode) {
        let rows: Vec<_> = entry
            .rows
            .iter_mut()
            .filter(|row| row.new.is_some())
            .collect();
        let offsets: Vec<_> = rows.iter().filter_map(|row| new_offset(row)).collect();
        if offsets.is_empty() {
            return;
        }
        let answers = match self.cluster.commit(&entry.group, &offsets, mode).await {
            Ok(answers) => answers,
            Err(error) => return unanswered(rows, &error),
        };
        for (row, answer) in rows.into_iter().zip(answers) {
            if let Ok(before) = answer.before {
                row.old = before;
            }
            row.outcome = Some(outcome(row, answer.result, answer.after));
        }
    }

    /// Deletes the commits of the rows that have no new offset, or the whole group.
    async fn delete(&self, plan: &Plan, entry: &mut Entry) {
        let rows: Vec<_> = entry
            .rows
            .iter_mut()
            .filter(|row| row.new.is_none())
            .collect();
        let partitions: Vec<_> = rows.iter().map(|row| row.partition.clone()).collect();
        let results = if plan.kind == Kind::DeleteGroup {
            let result = self.cluster.delete_group(&plan.group).await;
            entry.group_outcome = Some(match &result {
                Ok(Ok(())) => Outcome::Done,
                Ok(Err(refusal)) => Outcome::refused(refusal),
                Err(error) => Outcome::Unconfirmed(error.to_string()),
            });
            result.map(|result| vec![result; rows.len()])
        } else if partitions.is_empty() {
            return;
        } else {
            self.cluster.delete_offsets(&plan.group, &partitions).await
        };
        let results = match results {
            Ok(results) => results,
            Err(error) => return unanswered(rows, &error),
        };
        let after = self.cluster.snapshot(&plan.scope()).await;
        let after = after.ok().filter(|now| plan.is_readable_in(now));
        for (row, result) in rows.into_iter().zip(results) {
            let found = match &after {
                Some(after) => Ok(super::plan::stored(
                    after.group(&plan.group),
                    &row.partition,
                )),
                None => Err(Unknown::Unavailable("the group could not be read".into())),
            };
            row.outcome = Some(outcome(row, result, found));
        }
    }
}

fn new_offset(row: &Row) -> Option<NewOffset> {
    let Stored { offset, metadata } = row.new.clone()?;
    Some(NewOffset {
        partition: row.partition.clone(),
        offset,
        metadata,
    })
}

/// A request without an answer may still have been carried out.
fn unanswered(rows: Vec<&mut Row>, error: &ClusterError) {
    for row in rows {
        row.outcome = Some(Outcome::Unconfirmed(error.to_string()));
    }
}

fn outcome(
    row: &Row,
    result: Result<(), Refusal>,
    found: Result<Option<Stored>, Unknown>,
) -> Outcome {
    match (result, found) {
        // A commit that timed out inside the broker can still be stored.
        (Err(Refusal::Unknown(why @ Unknown::Unavailable(_))), _) => {
            Outcome::Unconfirmed(why.to_string())
        }
        (Err(refusal), _) => Outcome::refused(&refusal),
        (Ok(()), Err(why)) => Outcome::Unconfirmed(format!("accepted, but not read back: {why}")),
        (Ok(()), Ok(found)) if found == row.new => Outcome::Done,
        (Ok(()), Ok(found)) => Outcome::Differs(found.map(|found| found.offset)),
    }
}
