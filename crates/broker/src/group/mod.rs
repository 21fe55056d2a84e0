//! The group coordinator: membership under both protocols, and committed offsets.
//!
//! Pure: the caller supplies the time, the seed and the topics, and does all the writing. See [`Step`]
//! for what it owes the coordinator after each call.

pub mod assignors;
mod catalog;
mod classic;
mod consumer;
mod describe;
mod history;
mod membership;
mod offsets;
mod replay;
mod requests;
mod settings;
mod state;
mod step;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use catalog::Catalog;
pub use catalog::{TopicInfo, TopicShare};
pub use consumer::{ConsumerDescription, MemberDescription, match_ahead};
pub use describe::{Description, Listed};
use lagtop_common::{
    model::{GroupId, Timestamp, TopicName},
    wire::ErrorCode,
};
pub use offsets::{CheckpointRefused, Committed};
pub use requests::*;
pub use settings::Settings;
use settings::{MAX_GROUPS, MAX_NAME_BYTES, MAX_STATE_BYTES};
use state::{Group, Membership};
use step::Context;
pub use step::{Reply, Step, Ticket};

/// To start: [`Self::set_topic`] for each topic, [`Self::apply`] for each stored record, then
/// [`Self::resume`]. From then on, call [`Self::tick`] at [`Self::next_deadline`].
pub struct Coordinator {
    settings: Settings,
    topics: Catalog,
    groups: BTreeMap<GroupId, Group>,
    /// When to look at each group again. A heartbeat leaves its entry early, which costs one idle look.
    alarms: BTreeSet<(Timestamp, GroupId)>,
    next_sweep: Timestamp,
    /// The groups in which each producer has offsets waiting for the end of its transaction.
    transactions: BTreeMap<i64, BTreeSet<GroupId>>,
    /// How many offset records have been applied, which orders them as the log does.
    applied: u64,
    /// Roughly the memory that all groups take.
    state_bytes: usize,
    random: fastrand::Rng,
}

impl Coordinator {
    /// `seed` makes the member ids, so it must differ from one start to the next.
    pub fn new(settings: Settings, seed: u64) -> Self {
        Self {
            settings,
            topics: Catalog::default(),
            groups: BTreeMap::new(),
            alarms: BTreeSet::new(),
            next_sweep: Timestamp(i64::MAX),
            transactions: BTreeMap::new(),
            applied: 0,
            state_bytes: 0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn next_deadline(&self) -> Timestamp {
        let alarm = self.alarms.first().map(|(time, _)| *time);
        alarm.map_or(self.next_sweep, |alarm| alarm.min(self.next_sweep))
    }

    /// Acts on every timeout that has passed.
    pub fn tick(&mut self, step: &mut Step) {
        let due = self.alarms.iter().take_while(|(time, _)| *time <= step.now);
        for id in due.map(|(_, id)| id.clone()).collect::<Vec<_>>() {
            self.update(&id, step, |group, context| group.expire_members(context));
        }
        if self.next_sweep <= step.now {
            self.next_sweep = step.now + self.settings.retention_check_interval;
            self.sweep(step);
        }
    }

    /// A topic was created, grew, or with `None` was deleted.
    pub fn set_topic(&mut self, name: &TopicName, topic: Option<TopicInfo>, step: &mut Step) {
        self.topics.set(name, topic);
        let mut readers = Vec::new();
        for (id, group) in &mut self.groups {
            let of_topic = group.offsets.of_topic(name);
            offsets::delete_orphans(id, of_topic, &self.topics, step);
            let was_reader = group.subscribes_to(name);
            if let Membership::Consumer(consumer) = &mut group.membership {
                consumer.set_topic(name, topic.is_some());
            }
            if was_reader || group.subscribes_to(name) {
                readers.push(id.clone());
            }
        }
        for id in readers {
            self.update(&id, step, |group, context| group.topics_changed(context));
        }
    }

    /// Refuses a group that does not exist and cannot be added.
    fn admit(&self, id: &GroupId) -> Result<(), ErrorCode> {
        if id.len() > MAX_NAME_BYTES {
            return Err(ErrorCode::InvalidGroupId);
        }
        let full = self.groups.len() >= MAX_GROUPS || !self.has_room();
        if full && !self.groups.contains_key(id) {
            return Err(ErrorCode::PolicyViolation);
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.state_bytes < MAX_STATE_BYTES
    }

    /// Runs `act` on a group, if it exists, when that may change its members.
    fn update<T>(
        &mut self,
        id: &GroupId,
        step: &mut Step,
        act: impl FnOnce(&mut Group, &mut Context) -> T,
    ) -> Option<T> {
        let result = self.visit(id, step, act);
        self.refresh(id);
        result
    }

    /// [`Self::update`] without its walk over the members.
    fn visit<T>(
        &mut self,
        id: &GroupId,
        step: &mut Step,
        act: impl FnOnce(&mut Group, &mut Context) -> T,
    ) -> Option<T> {
        let mut context = Context {
            group: id,
            now: step.now,
            has_room: self.has_room(),
            settings: &self.settings,
            topics: &self.topics,
            random: &mut self.random,
            step,
        };
        Some(act(self.groups.get_mut(id)?, &mut context))
    }

    /// Brings a group's alarm and its share of `state_bytes` up to date.
    fn refresh(&mut self, id: &GroupId) {
        let Some(group) = self.groups.get_mut(id) else {
            return;
        };
        self.state_bytes -= group.membership_bytes;
        group.membership_bytes = id.len() + group.weigh_membership();
        self.state_bytes += group.membership_bytes;
        let alarm = group.next_deadline();
        if let Some(old) = std::mem::replace(&mut group.alarm, alarm) {
            self.alarms.remove(&(old, id.clone()));
        }
        self.alarms.extend(alarm.map(|time| (time, id.clone())));
    }

    fn create(&mut self, id: &GroupId) {
        if !self.groups.contains_key(id) {
            self.groups.insert(id.clone(), Group::default());
            self.refresh(id);
        }
    }
}
