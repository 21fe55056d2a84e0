//! The consumer protocol of KIP-848: the coordinator assigns, and each member moves to its target alone.
//!
//! Any change to the members or their topics starts a new epoch, with new targets at once. A partition
//! is given to a member only when no other holds it or is still giving it up, so it never has two owners.
//! Everything but the timers changes through [`Consumer::apply`], live as in a replay.

mod describe;
mod heartbeat;
mod leave;
mod member;
mod pattern;
mod reconcile;
mod target;

use std::collections::{BTreeMap, BTreeSet};

pub use describe::{ConsumerDescription, MemberDescription};
pub use heartbeat::check_heartbeat;
use lagtop_common::{
    format::offsets_topic::{Change, GroupEpoch},
    model::{Cause, GroupState, MemberId, Timestamp, TopicName},
    wire::ErrorCode,
};
use member::Member;
use pattern::Pattern;
pub use pattern::{Matches, match_ahead};

use super::{
    Caller, Catalog, CommitRequest, Context,
    history::{History, Roster},
};

/// The member epoch of a heartbeat that joins.
const JOINING: i32 = 0;
const LEAVING: i32 = -1;
/// The epoch of a static member that has stopped, and whose partitions are kept for its return.
const AWAY: i32 = -2;

#[derive(Default)]
pub struct Consumer {
    epoch: GroupEpoch,
    target_epoch: i32,
    members: BTreeMap<MemberId, Member>,
    /// The members' patterns, by their text.
    patterns: BTreeMap<String, Pattern>,
    history: History,
}

impl Consumer {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::GroupEpoch(Some(epoch)) => self.epoch = epoch,
            Change::TargetEpoch(Some(epoch)) => self.target_epoch = epoch.0,
            Change::Member(id, Some(metadata)) => self.entry(id).metadata = metadata,
            Change::Target(id, Some(target)) => self.entry(id).target = target,
            Change::Current(id, Some(current)) => self.entry(id).current = current,
            // A member's three records are always deleted together.
            Change::Member(id, None) => drop(self.members.remove(&id)),
            _ => {}
        }
    }

    fn entry(&mut self, id: MemberId) -> &mut Member {
        let entry = self.members.entry(id);
        entry.or_insert_with_key(|id| Member::new(id.clone()))
    }

    fn write(&mut self, change: Change, context: &mut Context) {
        self.apply(change.clone());
        context.record(change);
    }

    pub fn has_pattern(&self, regex: &str) -> bool {
        self.patterns.contains_key(regex)
    }

    /// Call when members may have come, gone or changed their pattern.
    fn update_patterns(&mut self, topics: &Catalog, known: &Matches) {
        let members = self.members.values();
        let wanted: BTreeSet<_> = members.flat_map(|it| &it.metadata.regex).collect();
        self.patterns.retain(|regex, _| wanted.contains(regex));
        for regex in wanted {
            if !self.patterns.contains_key(regex) {
                let pattern = Pattern::resolve(regex, topics, known);
                self.patterns.extend(pattern.map(|it| (regex.clone(), it)));
            }
        }
    }

    pub fn set_topic(&mut self, name: &TopicName, exists: bool) {
        (self.patterns.values_mut()).for_each(|pattern| pattern.set_topic(name, exists));
    }

    pub fn resume(&mut self, context: &mut Context) {
        self.update_patterns(context.topics, &Matches::new());
        for member in self.members.values_mut() {
            member.keep_alive(context);
            member.start_revocation_clock(context.now);
        }
        self.history.settle(self.roster(context.topics), context);
        if self
            .members
            .values()
            .any(|it| !it.is_away() && !self.is_reconciled(it))
        {
            self.history.disturb(Cause::Unknown, context.now);
        }
        self.topics_changed(context);
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn state(&self) -> GroupState {
        if self.is_empty() {
            GroupState::Empty
        } else if self.members.values().all(|it| self.is_reconciled(it)) {
            GroupState::Stable
        } else {
            GroupState::Reconciling
        }
    }

    pub fn subscribes_to(&self, topic: &TopicName) -> bool {
        (self.members.values()).any(|it| it.metadata.topics.contains(topic))
            || self.patterns.values().any(|it| it.topics.contains(topic))
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.members.values().map(Member::deadline).min()
    }

    pub fn weigh(&self) -> usize {
        self.members.values().map(Member::weigh).sum()
    }

    pub fn check_epoch(&self, caller: &Caller) -> Result<(), ErrorCode> {
        match self.member(&caller.member, None)?.current.epoch == caller.generation {
            true => Ok(()),
            false => Err(ErrorCode::StaleMemberEpoch),
        }
    }

    /// A member learns of its new epoch only at a heartbeat, so an older one will do for partitions that
    /// it has held since then (KIP-1251).
    pub fn check_commit(&self, request: &CommitRequest, topics: &Catalog) -> Result<(), ErrorCode> {
        let current = &self.member(&request.caller.member, None)?.current;
        if request.before_kip_848 {
            return Err(ErrorCode::UnsupportedVersion);
        }
        let epoch = request.caller.generation;
        let mut partitions = (request.offsets.iter()).filter_map(|it| topics.id_of(&it.partition));
        let held_since_then = |partition| {
            let since = current.assigned.get(&partition);
            let since = since.or(current.revoking.get(&partition));
            since.is_some_and(|&since| since <= epoch)
        };
        if epoch == current.epoch || (epoch < current.epoch && partitions.all(held_since_then)) {
            return Ok(());
        }
        Err(ErrorCode::StaleMemberEpoch)
    }

    fn holder_of(&self, instance_id: &str) -> Option<&Member> {
        let mut members = self.members.values();
        members.find(|it| it.metadata.instance_id.as_deref() == Some(instance_id))
    }

    fn member(&self, id: &MemberId, instance_id: Option<&str>) -> Result<&Member, ErrorCode> {
        let member = match instance_id {
            Some(instance_id) => self.holder_of(instance_id),
            None => self.members.get(id),
        };
        match member {
            Some(member) if member.id == *id => Ok(member),
            Some(_) => Err(ErrorCode::FencedInstanceId),
            None => Err(ErrorCode::UnknownMemberId),
        }
    }

    /// Ends the rebalance in the history once every member has reached its target.
    fn rest_if_settled(&mut self, context: &mut Context) {
        if !self.state().is_rebalancing() {
            self.history.settle(self.roster(context.topics), context);
        }
    }

    fn roster(&self, topics: &Catalog) -> Roster {
        let members = self.members.values();
        let members = members.map(|it| (it.to_ref(), topics.named(it.current.assigned.keys())));
        Roster::new(self.epoch.epoch, members)
    }
}
