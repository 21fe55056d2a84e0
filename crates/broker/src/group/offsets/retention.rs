//! When offsets expire, by Kafka's rules (KIP-211 and KIP-496).

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::Change,
    model::{Timestamp, TopicName, TopicPartition},
};

use crate::group::{
    Coordinator, Step,
    state::{Group, Membership},
};

impl Group {
    /// The offsets that will expire if the group stays as it is, each with its time.
    pub fn expiries(
        &self,
        retention: Duration,
    ) -> impl Iterator<Item = (&TopicPartition, Timestamp)> {
        let (is_safe, emptied_at) = match &self.membership {
            Membership::Classic(it) => (it.state().is_rebalancing(), it.emptied_at()),
            Membership::Consumer(_) => (false, None),
        };
        let mut last_topic: Option<(&TopicName, bool)> = None;
        let offsets = self.offsets.committed();
        offsets.filter_map(move |(partition, value)| {
            let topic = &partition.topic;
            let is_read = match last_topic {
                Some((last, is_read)) if last == topic => is_read,
                _ => last_topic.insert((topic, self.subscribes_to(topic))).1,
            };
            if is_safe || is_read || self.offsets.is_pending(partition) {
                return None;
            }
            let clock_started = emptied_at.unwrap_or(value.committed_at);
            Some((
                partition,
                value.expires_at.unwrap_or(clock_started + retention),
            ))
        })
    }
}

impl Coordinator {
    /// Deletes expired offsets, and the empty groups that are left without any.
    pub(in crate::group) fn sweep(&self, step: &mut Step) {
        for (id, group) in &self.groups {
            let mut remaining = group.offsets.all().count();
            for (partition, time) in group.expiries(self.settings.offset_retention) {
                if time <= step.wall_time {
                    step.stage(id, Change::Offset(partition.clone(), None));
                    remaining -= 1;
                }
            }
            // An alarm on an empty group means that a member has been given its id and is about to join.
            if remaining == 0 && group.is_empty() && group.alarm.is_none() {
                for tombstone in group.tombstones() {
                    step.stage(id, tombstone);
                }
            }
        }
    }
}
