//! Moves one member a step towards its target: first it gives partitions up, then it is given more.

use std::collections::BTreeSet;

use lagtop_common::{
    format::offsets_topic::{Change, CurrentAssignment, HeldPartitions, PartitionId, Progress},
    model::MemberId,
};

use super::{Consumer, Member};
use crate::group::Context;

impl Consumer {
    pub(super) fn is_reconciled(&self, member: &Member) -> bool {
        member.current.progress == Progress::Stable && member.current.epoch == self.target_epoch
    }

    /// `owned` is what the member says it holds, if it said. Tells whether its assignment changed.
    pub(super) fn reconcile(
        &mut self,
        id: &MemberId,
        owned: Option<&BTreeSet<PartitionId>>,
        context: &mut Context,
    ) -> bool {
        let member = &self.members[id];
        let Some(next) = self.next_assignment(member, owned) else {
            return false;
        };
        let changed = !next.assigned.keys().eq(member.current.assigned.keys());
        self.set_current(id, next, context);
        changed
    }

    pub(super) fn set_current(
        &mut self,
        id: &MemberId,
        next: CurrentAssignment,
        context: &mut Context,
    ) {
        self.write(Change::Current(id.clone(), Some(next)), context);
        self.entry(id.clone()).start_revocation_clock(context.now);
    }

    fn next_assignment(
        &self,
        member: &Member,
        owned: Option<&BTreeSet<PartitionId>>,
    ) -> Option<CurrentAssignment> {
        let (current, target) = (&member.current, &member.target.0);
        let may_hold_any = |partitions: &HeldPartitions| {
            (partitions.keys()).any(|it| owned.is_none_or(|owned| owned.contains(it)))
        };
        if self.is_reconciled(member) || may_hold_any(&current.revoking) {
            return None;
        }
        let held = current.assigned.clone().into_iter();
        let (mut assigned, revoking) = held.partition(|(it, _)| target.contains(it));
        if may_hold_any(&revoking) {
            return Some(CurrentAssignment {
                epoch: current.epoch,
                previous_epoch: current.epoch,
                progress: Progress::Revoking,
                assigned,
                revoking,
            });
        }
        for partition in target {
            if !assigned.contains_key(partition) && !self.is_held_by_another(partition, member) {
                assigned.insert(*partition, self.target_epoch);
            }
        }
        let next = CurrentAssignment {
            epoch: self.target_epoch,
            previous_epoch: match current.epoch == self.target_epoch {
                true => current.previous_epoch,
                false => current.epoch,
            },
            progress: match assigned.len() == target.len() {
                true => Progress::Stable,
                false => Progress::Waiting,
            },
            assigned,
            revoking: HeldPartitions::new(),
        };
        (next != *current).then_some(next)
    }

    fn is_held_by_another(&self, partition: &PartitionId, asker: &Member) -> bool {
        let mut others = self.members.values().filter(|it| it.id != asker.id);
        others.any(|Member { current, .. }| {
            current.assigned.contains_key(partition) || current.revoking.contains_key(partition)
        })
    }
}
