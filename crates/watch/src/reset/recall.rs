//! What the newest records of `__consumer_offsets` add to a preview, and no request tells: whether a job
//! commits for a group without members, and how long a static member's session lasts.
//!
//! It is an extra. Where the topic is hidden or denied, the preview says only what holds in general.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::{
    format::offsets_topic::Change,
    model::{GroupId, GroupKind, Member, Timestamp, human::span, text::printable},
};

use super::{Changer, Plan, name_some};
use crate::{
    lag::Gap,
    past::{
        Budget,
        offsets_reader::{Note, What, search},
    },
};

/// How long a preview waits for each search.
const PATIENCE: Duration = Duration::from_secs(10);
/// A session's length may have been written weeks ago, so its search gets one part in so many of the limit.
const SESSION_SHARE: usize = 16;
/// A job may commit as seldom as it checkpoints.
const RECENT: Duration = Duration::from_mins(10);
/// Between this machine's clock and a broker's.
const CLOCK_SLACK: Duration = Duration::from_mins(5);
/// How many journal entries are searched for a commit of our own.
const OWN_CHANGES: usize = 100;
/// The member epoch of a static KIP-848 member that has closed.
const AWAY: i32 = -2;
/// Kafka's `group.consumer.session.timeout.ms`, which the log does not hold.
const DEFAULT_SESSION: Duration = Duration::from_secs(45);

impl Changer {
    pub(super) async fn recall(&self, plan: &mut Plan) {
        let group = plan.group.clone();
        let has_commits = plan.steps.iter().any(|step| step.old.is_some());
        if plan.members.is_empty() && !plan.moves_without_members && has_commits && !plan.is_share()
        {
            match self.outside_commit(&group).await {
                Ok(found) => {
                    plan.may_hide_a_job = false;
                    plan.warnings.extend(found.map(|at| format!(
                        "{group} has no members, yet something else committed for it at {at}; if that is a job \
                         that uses assign(), stop it first, or it will overwrite this"
                    )));
                }
                Err(Gap::OverBudget) if !plan.may_hide_a_job => plan.warnings.push(unread(&group)),
                Err(_) => {}
            }
        }
        if let Some(source) = plan
            .source()
            .filter(|_| plan.source_members.is_empty())
            .cloned()
        {
            match self.outside_commit(&source).await {
                Ok(found) => plan.warnings.extend(found.map(|at| format!(
                    "{source} has no members to wait for, yet something committed for it at {at}; if that \
                     is a job that uses assign(), the offsets to copy are still moving"
                ))),
                Err(Gap::OverBudget) => plan.warnings.push(unread(&source)),
                Err(_) => {}
            }
        }
        let is_static = |member: &&Member| member.instance_id.is_some();
        let statics: Vec<_> = plan.members.iter().filter(is_static).cloned().collect();
        if !statics.is_empty() && plan.is_blocked() {
            let budget = Budget::new(self.past.bytes() / SESSION_SHARE, 0, PATIENCE);
            let is_generation = |note: &Note| matches!(note.members(), Some(Change::Classic(_)));
            let times = (Timestamp::default(), None);
            let (past, _) = search(&*self.cluster, &group, times, is_generation, &budget).await;
            let sessions = statics.iter().map(|member| {
                let left_at = left_at(member, &past);
                plan.departed.extend(left_at.map(|_| member.id.clone()));
                session(member, &plan.group_kind, left_at, &past)
            });
            let sessions = name_some(sessions.collect::<Vec<_>>().into_iter());
            plan.warnings.push(format!(
                "a static member that stops is in the way until its session ends: {sessions}"
            ));
        }
    }

    /// The time of a recent commit that came after the last member had left, and is not in our journal.
    async fn outside_commit(&self, group: &GroupId) -> Result<Option<Timestamp>, Gap> {
        let since = Timestamp::now() - RECENT;
        let listing = self
            .journal
            .blocking(|journal| journal.list(OWN_CHANGES, |_| true));
        let mut entries = listing.await.unwrap_or_default().entries;
        entries.retain(|entry| entry.group == *group && entry.at >= since - CLOCK_SLACK);
        let rows = entries.iter().flat_map(|entry| &entry.rows);
        let rows = rows.filter(|row| row.may_have_changed());
        let mut ours = BTreeMap::<_, usize>::new();
        for row in rows {
            let offset = row.new.as_ref().map(|new| new.offset);
            *ours.entry((row.partition.clone(), offset)).or_default() += 1;
        }
        let is_enough = |note: &Note| match &note.what {
            What::Commit(partition, offset) => {
                offset.is_some() && !ours.contains_key(&(partition.clone(), *offset))
            }
            _ => true,
        };
        let budget = Budget::new(self.past.bytes(), 0, PATIENCE);
        let (notes, gap) = search(&*self.cluster, group, (since, None), is_enough, &budget).await;
        // Each of our rows answers for one commit: a job may well commit the very offset that we set.
        let is_outside = |note: &&Note| match &note.what {
            What::Commit(_, None) => false,
            What::Commit(partition, offset) => match ours.get_mut(&(partition.clone(), *offset)) {
                Some(left @ 1..) => {
                    *left -= 1;
                    false
                }
                _ => true,
            },
            _ => true,
        };
        let memberless = notes.rsplit(|note| note.members().is_some()).next();
        let outside = memberless.into_iter().flatten().filter(is_outside);
        let latest = outside.map(|note| note.at).max().filter(|at| *at >= since);
        gap.filter(|_| latest.is_none()).map_or(Ok(latest), Err)
    }
}

fn unread(group: &GroupId) -> String {
    format!(
        "whether a job commits for {group} with assign() could not be read within the [past] limits"
    )
}

/// Only under KIP-848 does a static member say that it stops.
fn left_at(member: &Member, past: &[Note]) -> Option<Timestamp> {
    past.iter().rev().find_map(|note| match note.members()? {
        Change::Current(id, now) if *id == member.id => Some(
            now.as_ref()
                .filter(|now| now.epoch == AWAY)
                .map(|_| note.at),
        ),
        _ => None,
    })?
}

fn session(member: &Member, kind: &GroupKind, left_at: Option<Timestamp>, past: &[Note]) -> String {
    let timeout = (past.iter().rev()).find_map(|note| note.members()?.timeouts_of(&member.id)?[0]);
    let (instance, usual) = (
        printable(member.instance_id.as_deref().unwrap_or_default()),
        span(DEFAULT_SESSION),
    );
    match (left_at, timeout) {
        (Some(at), _) => format!(
            "{instance} stopped at {at}, and goes at {} if sessions last the default {usual}",
            at + DEFAULT_SESSION
        ),
        (None, Some(timeout)) => format!("{instance} goes {} after it stops", span(timeout)),
        (None, None) if *kind == GroupKind::Classic => {
            format!("{instance} goes its session.timeout.ms after it stops ({usual} by default)")
        }
        (None, None) => {
            format!("{instance} goes {usual} after it stops unless the broker says otherwise")
        }
    }
}
