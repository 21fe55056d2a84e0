//! Moves a running group: evict its members, commit in the moment that it is empty, then watch.

use std::time::Duration;

use lagtop_client::cluster::CommitMode;
use lagtop_common::model::{GroupKind, GroupState, human::span};
use tokio::time::{Instant, sleep};

use super::{
    Applied, Changer, Entry, Error, Kind, Live, Outcome, Plan, Progress, Row, Tracker, Watched,
    apply::POLL_INTERVAL, error::refuse, watch::Watch,
};

pub const DEFAULT_WATCH: Duration = Duration::from_secs(30);
/// What the operator must be told before agreeing to a live change.
pub const EVICTION_WARNING: &str = "Every member is evicted, and rejoins after a few seconds. \
    A commit in flight fails in the application.";

/// A refused attempt has still evicted everyone, so there are few.
pub(super) const MAX_ATTEMPTS: usize = 3;
const DEFAULT_STABLE_TIMEOUT: Duration = Duration::from_secs(60);
/// Evicted members notice at their next heartbeat. One that stays away longer is not waited for.
const REJOIN_TIME: Duration = Duration::from_secs(10);

impl Changer {
    pub(super) async fn apply_live(
        &self,
        plan: &Plan,
        force: bool,
        watch: Duration,
        timeout: Option<Duration>,
        tracker: &Tracker,
    ) -> Result<Applied, Error> {
        check_live(plan, force)?;
        let timeout = timeout.unwrap_or(DEFAULT_STABLE_TIMEOUT);
        let mut fresh = self.stable(plan, 1, 0, timeout, tracker).await?;
        check_live(&fresh, force)?;
        if fresh.kind == Kind::DeleteGroup
            || fresh.is_share()
            || fresh.steps.iter().any(|step| step.new.is_none())
        {
            return self.apply_now(&fresh, tracker).await;
        }
        let evicted = fresh.members.len();
        let mut applied = self.begin(&fresh, tracker).await?;
        applied.entry.live = true;
        for next_attempt in 2.. {
            tracker.report(Progress::Applying);
            self.commit(&mut applied.entry, CommitMode::Evicting, tracker)
                .await;
            if !applied.entry.lost_to_members() || next_attempt > MAX_ATTEMPTS {
                break;
            }
            match self
                .stable(plan, next_attempt, evicted, timeout, tracker)
                .await
            {
                Ok(later) => fresh = later,
                Err(why) => {
                    let outcome =
                        Outcome::Refused(format!("a member came back first; then: {why}"));
                    for row in applied
                        .entry
                        .rows
                        .iter_mut()
                        .filter(|row| row.passed.is_none())
                    {
                        row.outcome = Some(outcome.clone());
                    }
                    break;
                }
            }
            applied.entry.rows = fresh.steps.iter().map(Row::of).collect();
        }
        self.put_back_if_passed(&fresh, &mut applied.entry, CommitMode::Evicting, tracker)
            .await;
        let mut applied = self.record(applied).await;
        if !applied.entry.may_have_changed() {
            return Ok(applied);
        }
        let watched = self.watch(&fresh, &applied.entry, watch, tracker).await;
        applied.entry.watched = Some(watched);
        Ok(self.record(applied).await)
    }

    /// Waits until the group is not rebalancing and its `expected` members are back.
    async fn stable(
        &self,
        plan: &Plan,
        attempt: usize,
        expected: usize,
        timeout: Duration,
        tracker: &Tracker,
    ) -> Result<Plan, Error> {
        let started = Instant::now();
        let scope = plan.scope();
        loop {
            let snapshot = tracker
                .unless_cancelled(self.cluster.snapshot(&scope))
                .await??;
            let fresh = plan.refreshed(&snapshot)?;
            let state = snapshot.group(&plan.group).map(|group| &group.state);
            // Under KIP-848, a static member that has stopped keeps its group Reconciling.
            let may_never_settle = fresh.group_kind == GroupKind::Consumer
                && fresh
                    .members
                    .iter()
                    .any(|member| member.instance_id.is_some());
            let is_steady =
                fresh.members.is_empty() || may_never_settle || state == Some(&GroupState::Stable);
            if is_steady && (fresh.members.len() >= expected || started.elapsed() >= REJOIN_TIME) {
                return Ok(fresh);
            }
            if started.elapsed() >= timeout {
                refuse!(
                    "{} was not stable within {}; nothing was changed",
                    plan.group,
                    span(timeout)
                );
            }
            tracker.report(Progress::WaitingForStable { attempt });
            tracker.unless_cancelled(sleep(POLL_INTERVAL)).await?;
        }
    }

    async fn watch(
        &self,
        plan: &Plan,
        entry: &Entry,
        length: Duration,
        tracker: &Tracker,
    ) -> Watched {
        let mut watch = Watch::new(plan, &entry.rows);
        let scope = plan.scope();
        let started = Instant::now();
        let looks = async {
            loop {
                let snapshot = self.cluster.snapshot(&scope).await.ok();
                watch.observe(&plan.group, snapshot.as_ref());
                let Some(left) = length.checked_sub(started.elapsed()) else {
                    return;
                };
                tracker.report(Progress::Watching(Duration::from_secs(left.as_secs() + 1)));
                sleep(POLL_INTERVAL).await;
            }
        };
        match tracker.unless_cancelled(looks).await {
            Ok(()) => watch.verdict(),
            Err(_) => Watched::unsure("the watch was cancelled"),
        }
    }
}

fn check_live(plan: &Plan, force: bool) -> Result<(), Error> {
    match plan.live() {
        Live::Impossible(why) => Err(Error::Refused(why)),
        Live::NeedsForce(why) if !force => Err(Error::NeedsForce(why)),
        Live::NeedsForce(_) | Live::Possible => Ok(()),
    }
}
