//! Applies a plan: guards, a fresh look, any copies, the journal, the commit, and the read-back.
//!
//! No offset is sent before the old offsets are synced to the journal. From then on there is no `Err`:
//! each partition carries its own outcome.

use std::time::Duration;

use lagtop_client::cluster::{CommitMode, ErrorKind, Scope};
use lagtop_common::model::{Snapshot, human::span};
use tokio::time::{Instant, sleep};

use super::{Changer, Entry, Error, Held, Plan, Progress, Tracker, error::refuse};

/// How often a group is looked at while a change waits for it or watches it.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Each look at a mirror reads records of every partition.
const MIRROR_INTERVAL: Duration = Duration::from_secs(1);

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
    pub can_be_undone: bool,
    /// How exact a move came out. After a wait, that may not be as previewed.
    pub accuracy: Option<String>,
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
                self.apply_now(&plan.refreshed(&snapshot)?, tracker).await
            }
            Mode::WhenEmpty { timeout } => self.apply_when_empty(plan, timeout, tracker).await,
            Mode::Live {
                force,
                watch,
                timeout,
            } => self.apply_live(plan, force, watch, timeout, tracker).await,
        }
    }

    /// A fresh look for several plans at once, for [`Self::apply_as_seen`].
    pub async fn look_again(&self, plans: &[&Plan]) -> Result<Snapshot, Error> {
        let scope = Scope::union(plans.iter().map(|plan| plan.scope()));
        Ok(self.cluster.snapshot(&scope).await?)
    }

    /// Applies a plan in [`Mode::Now`], after a look that has just been taken.
    pub async fn apply_as_seen(
        &self,
        plan: &Plan,
        consent: &Consent,
        tracker: &Tracker,
        seen: &Snapshot,
    ) -> Result<Applied, Error> {
        self.guards.allow(&plan.group, consent.typed.as_deref())?;
        let fresh = tracker.unless_cancelled(async { plan.refreshed(seen) });
        self.apply_now(&fresh.await??, tracker).await
    }

    pub(super) async fn apply_now(&self, plan: &Plan, tracker: &Tracker) -> Result<Applied, Error> {
        if plan.is_blocked() {
            return Err(Error::HasMembers(plan.occupants()));
        }
        let mode = if plan.is_checkpoint() {
            CommitMode::Checkpoint
        } else {
            CommitMode::Stopped
        };
        let mut applied = self.begin(plan, tracker).await?;
        self.commit(&mut applied.entry, mode, tracker).await;
        self.put_back_if_passed(plan, &mut applied.entry, mode, tracker)
            .await;
        self.delete(plan, &mut applied.entry, tracker).await;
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
        let mut copies = plan.copies.clone();
        loop {
            // A broker that is away for a moment does not disarm the change.
            let mut obstacle = format!("{} could not be read", plan.group);
            let snapshot = tracker
                .unless_cancelled(self.cluster.snapshot(&scope))
                .await?;
            let is_readable = |now: &_| plan.is_readable_in(now) && plan.source_is_readable_in(now);
            let fresh = match snapshot.ok().filter(is_readable) {
                Some(now) => Some(
                    tracker
                        .unless_cancelled(self.follow_source(plan, &now))
                        .await?,
                ),
                None => None,
            };
            let mut pause = POLL_INTERVAL;
            if let Some(Err(Error::Cluster(error))) = &fresh
                && error.kind == ErrorKind::Unavailable
            {
                obstacle = error.to_string();
            } else if let Some(mut fresh) = fresh.transpose()? {
                fresh.copies.clone_from(&copies);
                obstacle = fresh.occupants();
                if !fresh.members.is_empty() {
                    tracker.report(Progress::WaitingForEmpty(fresh.members));
                } else if let Some((source, why)) = plan.source_name().zip(fresh.moving_source()) {
                    obstacle = why;
                    tracker.report(Progress::WaitingForSource(source, fresh.source_members));
                } else if let Some(why) = fresh.lagging_mirror() {
                    obstacle.clone_from(&why);
                    pause = MIRROR_INTERVAL;
                    tracker.report(Progress::WaitingForMirror(why));
                } else {
                    tracker.report(Progress::Applying);
                    let applied = self.apply_now(&fresh, tracker).await?;
                    if !applied.entry.lost_to_members() {
                        return Ok(applied);
                    }
                    copies = applied.entry.copies;
                }
            }
            if let Some(timeout) = timeout.filter(|timeout| started.elapsed() >= *timeout) {
                refuse!(
                    "gave up after {}, and nothing was changed: {obstacle}",
                    span(timeout)
                );
            }
            tracker.unless_cancelled(sleep(pause)).await?;
        }
    }

    pub(super) async fn begin(&self, plan: &Plan, tracker: &Tracker) -> Result<Applied, Error> {
        if let Some(why) = plan.lagging_mirror() {
            refuse!("{why}; nothing was changed");
        }
        let mut entry = Entry::of(plan, &self.name, self.batch);
        entry.copies = self.make_copies(plan, tracker).await?;
        Ok(Applied {
            entry: self
                .journal
                .blocking(move |journal| journal.add(entry))
                .await?,
            journal_error: None,
            can_be_undone: plan.can_be_undone(),
            accuracy: plan.accuracy(),
        })
    }

    pub(super) async fn record(&self, mut applied: Applied) -> Applied {
        let entry = applied.entry.clone();
        let saved = self.journal.blocking(move |journal| journal.update(&entry));
        applied.journal_error = saved.await.err().map(|error| error.to_string());
        applied
    }
}
