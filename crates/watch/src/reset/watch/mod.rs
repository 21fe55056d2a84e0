//! Judges from a group's commits whether a live change lasted. Pure.
//!
//! A stale commit is at or past the old offset. So after a rewind, a commit below the old offset can
//! only come from a consumer that started again at the target, and that consumer reads on for as long
//! as it keeps the partition. "Held" needs such proof; whatever could be either is "could not tell".

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use lagtop_common::model::{
    GroupId, GroupKind, GroupSnapshot, MemberId, Offset, Snapshot, TopicPartition, human::exact,
};
use serde::{Deserialize, Serialize};

use super::{Plan, Row, Step};

/// A step this many times the longest other one is no ordinary progress.
const LEAP_FACTOR: u64 = 4;
/// The step assumed of a consumer that has shown none longer.
const MIN_STRIDE: u64 = 25;
/// A consumer that has read everything can stay this far short of the end, on transaction markers.
const TRAILING_MARKERS: Offset = 25;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    #[serde(rename = "held")]
    Yes,
    CouldNotTell,
    Overwritten,
}

impl Held {
    pub fn label(self) -> &'static str {
        match self {
            Self::Yes => "held",
            Self::CouldNotTell => "could not tell",
            Self::Overwritten => "overwritten",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watched {
    pub held: Held,
    /// One sentence that supports the verdict.
    pub evidence: String,
}

impl Watched {
    pub(super) fn unsure(evidence: &str) -> Self {
        Self {
            held: Held::CouldNotTell,
            evidence: evidence.to_owned(),
        }
    }
}

pub(super) struct Watch {
    trails: Vec<Trail>,
    /// Only the classic coordinator is sure to turn down an evicted member's commit.
    fences_stale_commits: bool,
    members_returned: bool,
    in_sight: bool,
}

/// What one partition's commit has done since the change.
struct Trail {
    partition: TopicPartition,
    old: Offset,
    target: Offset,
    /// The end of what could be read when the change was made.
    end_then: Offset,
    end_now: Offset,
    /// Members subscribed to its topic when the change was made, or there were none to ask.
    is_read: bool,
    commit: Offset,
    owner: Option<MemberId>,
    /// The longest step forward, apart from the crossing.
    stride: u64,
    moved: bool,
    moved_without_members: bool,
    fell_below_target: bool,
    /// After a rewind: a consumer has committed below the old offset.
    resumed: bool,
    crossing: Option<Crossing>,
}

/// The latest step from below the old offset to or past it.
struct Crossing {
    from: Offset,
    to: Offset,
    /// One member had the partition from before this step until the next.
    owner_kept: bool,
    followed: bool,
}

impl Watch {
    pub fn new(plan: &Plan, rows: &[Row]) -> Self {
        let trail = |(step, row): (&Step, &Row)| {
            let target = row.new.as_ref().filter(|_| row.may_have_changed())?.offset;
            let end = step.bounds.map_or(Offset::MAX, |bounds| bounds.stable);
            Some(Trail {
                partition: row.partition.clone(),
                old: row.old.as_ref().map_or(-1, |old| old.offset),
                target,
                end_then: end,
                end_now: end,
                is_read: plan.members.is_empty() || plan.is_read(&row.partition.topic),
                commit: target,
                owner: None,
                stride: 0,
                moved: false,
                moved_without_members: false,
                fell_below_target: false,
                resumed: false,
                crossing: None,
            })
        };
        Self {
            trails: plan.steps.iter().zip(rows).filter_map(trail).collect(),
            fences_stale_commits: plan.group_kind == GroupKind::Classic && !plan.members.is_empty(),
            members_returned: false,
            in_sight: false,
        }
    }

    /// `None` is a look that failed.
    pub fn observe(&mut self, group: &GroupId, snapshot: Option<&Snapshot>) {
        let group = snapshot.and_then(|snapshot| snapshot.group(group));
        let seen = snapshot.zip(group.filter(|group| group.unknown.is_none()));
        self.in_sight = seen.is_some();
        let Some((snapshot, group)) = seen else {
            return;
        };
        self.members_returned |= !group.members.is_empty();
        let owners = owners(group);
        for trail in &mut self.trails {
            if let Ok(bounds) = snapshot.bounds(&trail.partition) {
                trail.end_now = bounds.end;
            }
            let commit = group
                .commit(&trail.partition)
                .map_or(-1, |commit| commit.offset);
            let owner = owners.get(&trail.partition).copied().cloned();
            trail.observe(commit, owner, self.members_returned);
        }
    }

    /// That of the worst partition.
    pub fn verdict(&self) -> Watched {
        if !self.in_sight {
            return Watched::unsure("the group could not be read at the end of the watch");
        }
        let verdicts = self
            .trails
            .iter()
            .map(|trail| (trail.verdict(self.fences_stale_commits), trail));
        let worst = verdicts.rev().max_by_key(|((held, _), _)| *held);
        match worst {
            Some(((held @ (Held::CouldNotTell | Held::Overwritten), evidence), trail)) => Watched {
                held,
                evidence: format!("{} {evidence}", trail.partition),
            },
            _ => Watched {
                held: Held::Yes,
                evidence: "the consumers went on from the new offsets".to_owned(),
            },
        }
    }
}

fn owners(group: &GroupSnapshot) -> HashMap<&TopicPartition, &MemberId> {
    let members = group.members.iter();
    members
        .flat_map(|member| {
            member
                .assignment
                .iter()
                .map(|partition| (partition, &member.id))
        })
        .collect()
}

impl Trail {
    fn observe(&mut self, commit: Offset, owner: Option<MemberId>, members_returned: bool) {
        let owner_kept = owner.is_some() && owner == self.owner;
        self.owner = owner;
        let from = std::mem::replace(&mut self.commit, commit);
        if let Some(crossing) = self.crossing.as_mut().filter(|crossing| !crossing.followed) {
            crossing.owner_kept &= owner_kept;
            crossing.followed = commit != from;
        }
        if commit == from {
            return;
        }
        self.moved = true;
        self.moved_without_members |= !members_returned;
        self.fell_below_target |= commit < self.target;
        if from < self.old && commit >= self.old {
            self.crossing = Some(Crossing {
                from,
                to: commit,
                owner_kept,
                followed: false,
            });
            return;
        }
        if commit > from {
            self.stride = self.stride.max(commit.abs_diff(from));
        }
        if (self.target..self.old).contains(&commit) {
            (self.resumed, self.crossing) = (true, None);
        }
    }

    fn verdict(&self, fences_stale_commits: bool) -> (Held, String) {
        let unsure = |why: &str| (Held::CouldNotTell, why.to_owned());
        let held = (Held::Yes, String::new());
        let [target, commit] = [self.target, self.commit].map(exact);
        if self.fell_below_target {
            return (
                Held::Overwritten,
                format!("fell back below {target}, and is at {commit}"),
            );
        }
        if !self.moved {
            let has_nothing_to_read = self.target >= self.end_now || self.target == self.old;
            let is_settled = has_nothing_to_read && self.owner.is_some() && fences_stale_commits;
            return match is_settled || !self.is_read {
                true => held,
                false => unsure("is still at the new offset, but no consumer has committed since"),
            };
        }
        if self.moved_without_members && !self.resumed {
            let evidence = format!("was moved to {commit} from outside the group");
            return (Held::Overwritten, evidence);
        }
        match &self.crossing {
            Some(crossing) => self.judge_crossing(crossing),
            None if self.resumed || fences_stale_commits || self.target == self.old => held,
            None => unsure("is past the new offset, where a stale commit could also have put it"),
        }
    }

    fn judge_crossing(&self, crossing: &Crossing) -> (Held, String) {
        let unread = self.old.abs_diff(crossing.from);
        let is_leap = unread > self.stride.max(MIN_STRIDE).saturating_mul(LEAP_FACTOR);
        // A fast consumer leaps too, but to the log end; it has no reason to stop at the old offset.
        let has_backlog = crossing.to < self.end_then.saturating_sub(TRAILING_MARKERS);
        let lands_at_old = crossing.to.abs_diff(self.old) <= unread && has_backlog;
        let [from, to, old] = [crossing.from, crossing.to, self.old].map(exact);
        if is_leap && lands_at_old {
            let evidence =
                format!("jumped from {from} to {to}, back to its old offset {old} or just past it");
            (Held::Overwritten, evidence)
        } else if self.resumed && crossing.owner_kept {
            (Held::Yes, String::new())
        } else {
            let evidence = format!(
                "went from {from} to {to} in one step, as both a quick replay and a stale commit would"
            );
            (Held::CouldNotTell, evidence)
        }
    }
}
