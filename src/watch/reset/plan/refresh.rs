//! Holds a plan against a later look at the cluster. The new offsets never change: they were previewed.

use super::{
    Kind, Plan,
    build::{already_passed, readable_group, stored},
};
use crate::{
    common::model::{Snapshot, TopicName, Unknown},
    watch::{cluster::Scope, reset::Error},
};

impl Plan {
    /// The snapshot that [`Self::refreshed`] needs.
    pub(in crate::watch::reset) fn scope(&self) -> Scope {
        let topics = self.steps.iter().map(|step| step.partition.topic.clone());
        let mut topics: Vec<TopicName> = topics.collect();
        topics.dedup();
        Scope {
            groups: Some(vec![self.group.clone()]),
            topics: Some(topics),
        }
    }

    pub(in crate::watch::reset) fn is_readable_in(&self, snapshot: &Snapshot) -> bool {
        readable_group(&self.group, snapshot).is_ok()
    }

    /// The same plan with the members and old offsets of now, if its preview still holds.
    pub(in crate::watch::reset) fn refreshed(&self, now: &Snapshot) -> Result<Self, Error> {
        self.check_topics(now)?;
        let group = readable_group(&self.group, now)?;
        let mut plan = self.clone();
        if let Some(group) = group {
            plan.group_kind = group.kind.clone();
        }
        plan.members = group.map(|g| g.members.clone()).unwrap_or_default();

        // Only a group that was running is expected to have moved.
        let was_still = self.members.is_empty() && !self.moves_without_members;
        let moved = || Error::Stale(format!("the offsets of {} have moved", self.group));
        let only_forward = self.kind == Kind::Skip || self.is_checkpoint();
        for step in &mut plan.steps {
            let old = stored(group, &step.partition);
            if only_forward
                && let (Some(old), Some(new)) = (&old, step.new_offset())
                && (old.offset > new || (old.offset == new && self.kind == Kind::Skip))
            {
                return Err(already_passed(&self.group, &step.partition, new - 1));
            }
            if was_still && old != step.old {
                return Err(moved());
            }
            if let Some(new) = step.new.as_mut().filter(|_| self.kind != Kind::Undo) {
                new.metadata = old.as_ref().and_then(|old| old.metadata.clone());
            }
            step.old = old;
            step.bounds = now.bounds(&step.partition).ok();
        }
        // A commit that the plan does not list would be deleted without a trace in the journal.
        let listed = plan.steps.iter().filter(|step| step.old.is_some()).count();
        if self.kind == Kind::DeleteGroup && group.is_some_and(|g| g.commits.len() != listed) {
            return Err(moved());
        }
        Ok(plan)
    }

    fn check_topics(&self, now: &Snapshot) -> Result<(), Error> {
        let stale = |what| Err(Error::Stale(what));
        if now.cluster_id != self.cluster_id {
            return stale("another cluster has taken this address".to_owned());
        }
        for (name, count) in &self.whole_topics {
            if now
                .topics
                .get(name)
                .is_some_and(|t| t.partitions.len() > *count)
            {
                return stale(format!("topic {name} has gained partitions"));
            }
        }
        for step in &self.steps {
            let (partition, Some(before)) = (&step.partition, step.bounds) else {
                continue;
            };
            let id = now.topics.get(&partition.topic).and_then(|topic| topic.id);
            let bounds = now.bounds(partition);
            if bounds == Err(Unknown::Missing) || id.is_some_and(|id| Some(id) != step.topic_id) {
                return stale(format!("topic {} was deleted", partition.topic));
            }
            if let (Some(target), Ok(after)) = (step.new_offset(), bounds)
                && (before.start..=before.end).contains(&target)
                && !(after.start..=after.end).contains(&target)
            {
                return stale(format!("the target has left the log of {partition}"));
            }
        }
        Ok(())
    }
}
