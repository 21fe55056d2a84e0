//! Holds a plan against a later look at the cluster.
//!
//! A commit goes to its previewed offset, in its previewed direction, or nowhere. Only a copy that has
//! waited for its source to stop takes other offsets: those at which the source stopped.

use lagtop_client::cluster::Scope;
use lagtop_common::model::{Snapshot, TopicName, Unknown};

use super::{
    Kind, Movement, Plan, Step,
    build::{Lookups, already_passed, build, readable_group, stored},
};
use crate::reset::Error;

impl Plan {
    /// The snapshot that [`Self::refreshed`] needs.
    pub(in crate::reset) fn scope(&self) -> Scope {
        let topics = self.steps.iter().map(|step| step.partition.topic.clone());
        let mut topics: Vec<TopicName> = topics.collect();
        topics.dedup();
        Scope {
            groups: Some(
                self.source()
                    .into_iter()
                    .chain([&self.group])
                    .cloned()
                    .collect(),
            ),
            topics: Some(topics),
            ..Scope::default()
        }
    }

    pub(in crate::reset) fn is_readable_in(&self, snapshot: &Snapshot) -> bool {
        readable_group(&self.group, snapshot).is_ok()
    }

    /// The same plan with the members and old offsets of now, if its preview still holds.
    pub(in crate::reset) fn refreshed(&self, now: &Snapshot) -> Result<Self, Error> {
        self.check_topics(now)?;
        let group = readable_group(&self.group, now)?;
        let mut plan = self.clone();
        if let Some(group) = group {
            plan.group_kind = group.kind.clone();
        }
        if plan.is_share() != self.is_share() {
            return Err(Error::Stale(format!(
                "{} has become another kind of group",
                self.group
            )));
        }
        plan.creates_group = group.is_none() && self.sets_offsets();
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
            let offset = old.as_ref().map(|old| old.offset);
            let would_skip = matches!(step.movement(), Movement::Replays(_) | Movement::Unchanged)
                && offset < step.new_offset();
            if would_skip || (was_still && old != step.old) {
                return Err(moved());
            }
            step.old = old;
            if self.kind != Kind::Undo {
                step.inherit_metadata(self.request.keeps_metadata);
            }
            step.stay_if_passed();
            step.bounds = now.bounds(&step.partition).ok();
        }
        // A commit that the plan does not list would be deleted without a trace in the journal.
        let listed = plan.steps.iter().filter(|step| step.old.is_some()).count();
        if self.deletes_group && group.is_some_and(|g| g.commits.len() != listed) {
            return Err(moved());
        }
        Ok(plan)
    }

    /// As [`Self::refreshed`], but a copy takes the offsets and members that its source has now.
    pub(in crate::reset) fn following_source(&self, now: &Snapshot) -> Result<Self, Error> {
        let fresh = self.refreshed(now)?;
        if self.source().is_none() {
            return Ok(fresh);
        }
        let mut plan = build(&self.request, now, Lookups::default())?;
        for step in &mut plan.steps {
            let previewed = self
                .steps
                .binary_search_by(|other| other.partition.cmp(&step.partition));
            step.never_back = previewed
                .ok()
                .is_none_or(|index| self.steps[index].never_back);
            step.stay_if_passed();
        }
        Ok(plan)
    }

    pub(in crate::reset) fn source_is_readable_in(&self, snapshot: &Snapshot) -> bool {
        self.source()
            .is_none_or(|source| readable_group(source, snapshot).is_ok())
    }

    pub(in crate::reset) fn check_topics(&self, now: &Snapshot) -> Result<(), Error> {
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

impl Step {
    fn stay_if_passed(&mut self) {
        if self.never_back && self.old_offset() > self.new_offset() {
            self.passed = self.new_offset();
            self.new.clone_from(&self.old);
        }
    }
}
