//! Puts records into force: each stored one at start-up, and each staged one once it is written.
//!
//! Compaction keeps only the last record of each key, so no record may rely on one of another key
//! having come before it.

use lagtop_common::{
    format::offsets_topic::{Change, Entry},
    model::GroupId,
};

use super::{
    Coordinator, Step,
    classic::Classic,
    consumer::Consumer,
    offsets::{self, Offsets},
    state::Membership,
};

impl Coordinator {
    /// `producer` is given for an offset written in a transaction, which then waits for
    /// [`Self::end_transaction`].
    pub fn apply(&mut self, Entry { group: id, change }: Entry, producer: Option<i64>) {
        match change {
            Change::Offset(partition, Some(value)) => {
                self.create(&id);
                if let Some(producer) = producer {
                    let groups = self.transactions.entry(producer).or_default();
                    groups.insert(id.clone());
                }
                self.applied += 1;
                let order = self.applied;
                self.edit_offsets(&id, |it| it.store(partition, value, order, producer));
            }
            Change::Offset(partition, None) => self.edit_offsets(&id, |it| it.delete(&partition)),
            Change::Classic(Some(stored)) => {
                let classic = Classic::restore(stored, &self.topics);
                self.groups.entry(id).or_default().membership = Membership::Classic(classic);
            }
            Change::Classic(None) | Change::GroupEpoch(None) => self.erase(&id, &change),
            Change::Member(_, None)
            | Change::TargetEpoch(None)
            | Change::Target(_, None)
            | Change::Current(_, None) => self.apply_to_consumer(&id, change),
            Change::GroupEpoch(_)
            | Change::Member(..)
            | Change::TargetEpoch(_)
            | Change::Target(..)
            | Change::Current(..) => {
                let group = self.groups.entry(id.clone()).or_default();
                if let Membership::Classic(_) = group.membership {
                    group.membership = Membership::Consumer(Consumer::default());
                }
                self.apply_to_consumer(&id, change);
            }
            // This coordinator derives both from the topics, and writes neither.
            Change::TopicCounts(_) | Change::Regex(..) => {}
        }
    }

    /// The transaction's marker is in the log.
    pub fn end_transaction(&mut self, producer: i64, committed: bool) {
        for id in self.transactions.remove(&producer).unwrap_or_default() {
            self.edit_offsets(&id, |offsets| offsets.end_transaction(producer, committed));
        }
    }

    /// Ends the replay. Members get a fresh session in which to find the coordinator again.
    pub fn resume(&mut self, step: &mut Step) {
        self.next_sweep = step.now + self.settings.retention_check_interval;
        for id in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.update(&id, step, |group, context| {
                // A crash may have come between a topic's deletion and that of its offsets.
                offsets::delete_orphans(&id, group.offsets.all(), context.topics, context.step);
                match &mut group.membership {
                    Membership::Classic(classic) => classic.resume(context),
                    Membership::Consumer(consumer) => consumer.resume(context),
                }
            });
        }
    }

    fn edit_offsets(&mut self, id: &GroupId, edit: impl FnOnce(&mut Offsets)) {
        if let Some(group) = self.groups.get_mut(id) {
            self.state_bytes -= group.offsets.bytes();
            edit(&mut group.offsets);
            self.state_bytes += group.offsets.bytes();
        }
    }

    fn apply_to_consumer(&mut self, id: &GroupId, change: Change) {
        let membership = self.groups.get_mut(id).map(|group| &mut group.membership);
        if let Some(Membership::Consumer(consumer)) = membership {
            consumer.apply(change);
        }
    }

    /// A group that still has offsets was not deleted: it changed protocol.
    fn erase(&mut self, id: &GroupId, tombstone: &Change) {
        let Some(group) = self.groups.get_mut(id) else {
            return;
        };
        if !group.tombstones().contains(tombstone) {
            return;
        }
        group.membership = Membership::default();
        let is_deleted = group.offsets.is_empty();
        self.refresh(id);
        if is_deleted && let Some(group) = self.groups.remove(id) {
            self.state_bytes -= group.membership_bytes;
        }
    }
}
