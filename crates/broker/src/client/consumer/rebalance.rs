//! Keeps a consumer's partitions in step with its group, and tells the application.

use lagtop_common::model::TopicPartition;

use super::{Consumer, membership::Step};
use crate::client::Result;

/// Told when a consumer's partitions change. The calls come from inside [`Consumer::poll`] and
/// [`Consumer::close`], never with an empty list. They may commit and seek, but not poll.
#[expect(unused_variables, reason = "the names document the methods")]
pub trait RebalanceListener: Send {
    /// These partitions are new to the consumer, and nothing of them has been read: the time to seek.
    fn assigned(&mut self, consumer: &mut Consumer, partitions: &[TopicPartition]) {}

    /// These partitions are about to go to another member: the last chance to commit.
    fn revoked(&mut self, consumer: &mut Consumer, partitions: &[TopicPartition]) {}

    /// The group removed the consumer, which was too slow or was evicted by a reset. Others may own these
    /// partitions already, so it is too late to commit.
    fn lost(&mut self, consumer: &mut Consumer, partitions: &[TopicPartition]) {}
}

type Notice = fn(&mut (dyn RebalanceListener + 'static), &mut Consumer, &[TopicPartition]);

impl Consumer {
    /// Heartbeats, and takes every step of a rebalance that needs no waiting.
    pub(super) fn follow_group(&mut self) -> Result<()> {
        while let Some(membership) = &mut self.membership {
            match membership.step(self.engine.core())? {
                Step::Nothing => break,
                Step::Join => self.join(),
                Step::Assigned(partitions) => self.take_up(&partitions),
                Step::Removed => {
                    let lost = self.assignment();
                    self.cursors.remove(&lost);
                    self.notify(RebalanceListener::lost, &lost);
                }
            }
        }
        Ok(())
    }

    fn join(&mut self) {
        if self.settings.assignor.is_cooperative() {
            self.auto_commit();
        } else {
            self.revoke(&self.assignment());
        }
        let owned = self.assignment();
        if let Some(membership) = &mut self.membership {
            membership.join(self.engine.core(), &self.settings, owned);
        }
    }

    /// `assignment` is sorted.
    fn take_up(&mut self, assignment: &[TopicPartition]) {
        let mut revoked = self.assignment();
        revoked.retain(|partition| assignment.binary_search(partition).is_err());
        self.revoke(&revoked);
        // The leader hands a partition on only in the round after its owner has let go.
        if let Some(membership) = self.membership.as_mut().filter(|_| !revoked.is_empty()) {
            membership.join_again();
        }
        let mut added = assignment.to_vec();
        added.retain(|partition| self.cursors.add(partition.clone()));
        self.notify(RebalanceListener::assigned, &added);
    }

    pub(super) fn revoke(&mut self, partitions: &[TopicPartition]) {
        if !partitions.is_empty() {
            self.auto_commit();
            self.notify(RebalanceListener::revoked, partitions);
            self.cursors.remove(partitions);
        }
    }

    fn notify(&mut self, notice: Notice, partitions: &[TopicPartition]) {
        if let Some(mut listener) = self.listener.take_if(|_| !partitions.is_empty()) {
            self.in_listener = true;
            notice(listener.as_mut(), self, partitions);
            self.in_listener = false;
            self.listener = Some(listener);
        }
    }
}
