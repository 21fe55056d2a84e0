//! One group: its offsets, and its members under whichever protocol they speak.
//!
//! The offsets outlast the members. An empty group may pass from one protocol to the other.

use lagtop_common::{
    format::offsets_topic::Change,
    model::{Timestamp, TopicName},
};

use super::{Context, classic::Classic, consumer::Consumer, offsets::Offsets};

#[derive(Default)]
pub struct Group {
    pub membership: Membership,
    pub offsets: Offsets,
    /// This group's entry in the coordinator's alarms.
    pub alarm: Option<Timestamp>,
    /// What the coordinator last counted for everything but the offsets.
    pub membership_bytes: usize,
}

pub enum Membership {
    Classic(Classic),
    Consumer(Consumer),
}

impl Default for Membership {
    fn default() -> Self {
        Self::Classic(Classic::default())
    }
}

impl Group {
    pub fn is_empty(&self) -> bool {
        match &self.membership {
            Membership::Classic(classic) => classic.is_empty(),
            Membership::Consumer(consumer) => consumer.is_empty(),
        }
    }

    /// Also true where a member's subscription cannot be read.
    pub fn subscribes_to(&self, topic: &TopicName) -> bool {
        match &self.membership {
            Membership::Classic(classic) => classic.subscribes_to(topic),
            Membership::Consumer(consumer) => consumer.subscribes_to(topic),
        }
    }

    pub fn topics_changed(&mut self, context: &mut Context) {
        match &mut self.membership {
            Membership::Classic(classic) => classic.topics_changed(),
            Membership::Consumer(consumer) => consumer.topics_changed(context),
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        match &self.membership {
            Membership::Classic(classic) => classic.next_deadline(),
            Membership::Consumer(consumer) => consumer.next_deadline(),
        }
    }

    pub fn expire_members(&mut self, context: &mut Context) {
        match &mut self.membership {
            Membership::Classic(classic) => classic.expire_members(context),
            Membership::Consumer(consumer) => consumer.expire_members(context),
        }
    }

    pub fn weigh_membership(&self) -> usize {
        size_of::<Self>()
            + match &self.membership {
                Membership::Classic(classic) => classic.weigh(),
                Membership::Consumer(consumer) => consumer.weigh(),
            }
    }

    /// The records that erase an empty group's membership.
    pub fn tombstones(&self) -> Vec<Change> {
        match self.membership {
            Membership::Classic(_) => vec![Change::Classic(None)],
            Membership::Consumer(_) => vec![Change::TargetEpoch(None), Change::GroupEpoch(None)],
        }
    }

    /// Hands an empty group over to the other protocol.
    pub fn convert(&mut self, membership: Membership, context: &mut Context) {
        for tombstone in self.tombstones() {
            context.record(tombstone);
        }
        self.membership = membership;
    }
}
