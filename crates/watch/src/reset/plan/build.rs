//! Turns a request into a plan: the checks and warnings that all actions share.

use std::{collections::BTreeMap, time::Duration};

use lagtop_client::cluster::Stored;
use lagtop_common::model::{
    Bounds, GroupId, GroupKind, GroupSnapshot, Offset, Record, Snapshot, TopicPartition,
    human::{exact, span},
};

use super::{
    Kind, Movement, Places, Plan, Step, keeps_offsets,
    preview::name_some,
    select::{check_exists, is_streams_internal, missing_group},
};
use crate::{
    mirror,
    reset::{
        Action, Request, Selection, Target,
        error::{Error, refuse},
    },
};

/// Offsets that expire sooner than this after a change are worth a warning.
const EXPIRY_WARNING: Duration = Duration::from_secs(24 * 3600);

/// What had to be asked of the logs before the plan could be made.
#[derive(Debug, Default)]
pub struct Lookups {
    /// For a reset to a time: the first offset at or after it, where there is one.
    pub offsets_at_time: BTreeMap<TopicPartition, Offset>,
    /// For a reset as of a time: where the commits stood then. A selected partition that is absent had none.
    pub commits_then: BTreeMap<TopicPartition, Offset>,
    /// For a skip: the records to pass over, in order.
    pub records: Vec<Record>,
    /// For a move from another cluster.
    pub places: Places,
}

pub fn build(request: &Request, snapshot: &Snapshot, lookups: Lookups) -> Result<Plan, Error> {
    let group = readable_group(&request.group, snapshot)?;
    let mut builder = Builder {
        request,
        snapshot,
        group,
        plan: Plan {
            group: request.group.clone(),
            kind: Kind::Reset,
            summary: String::new(),
            steps: Vec::new(),
            members: group.map(|g| g.members.clone()).unwrap_or_default(),
            skipped_records: Vec::new(),
            insights: Default::default(),
            copies: None,
            warnings: Vec::new(),
            source_members: Vec::new(),
            awaited: Vec::new(),
            may_hide_a_job: false,
            creates_group: false,
            deletes_group: request.action == Action::DeleteGroup,
            inabilities: Default::default(),
            departed: Vec::new(),
            request: request.clone(),
            cluster_id: snapshot.cluster_id.clone(),
            group_kind: group.map(|g| g.kind.clone()).unwrap_or_default(),
            moves_without_members: request.seen.moves_without_members,
            whole_topics: Vec::new(),
        },
    };
    builder.check_group()?;
    (builder.plan.kind, builder.plan.summary) = match &request.action {
        Action::Reset(selection, Target::Cluster(from)) => {
            builder.move_from(selection, from, lookups.places)?
        }
        Action::Reset(selection, target) => builder.reset(selection, target, &lookups)?,
        Action::Commit(partition, offset) => builder.commit(partition, *offset)?,
        Action::Skip(partition, count) => builder.skip(partition, *count, lookups.records)?,
        Action::SkipPast(partition, offset) => {
            builder.skip_past(partition, *offset, lookups.records)?
        }
        Action::Import(offsets) => builder.import(offsets)?,
        Action::DeleteOffsets(selection) => {
            builder.delete(selection)?;
            (Kind::DeleteOffsets, "delete offsets".to_owned())
        }
        Action::DeleteGroup => {
            builder.delete(&Selection::Group)?;
            (Kind::DeleteGroup, "delete the group".to_owned())
        }
        Action::Undo(entry) => builder.undo(entry)?,
    };
    builder.finish()
}

/// `None` if the group is known not to exist.
pub fn readable_group<'a>(
    id: &GroupId,
    snapshot: &'a Snapshot,
) -> Result<Option<&'a GroupSnapshot>, Error> {
    let group = snapshot.group(id);
    if group.is_some_and(|group| group.kind.is_mirror()) {
        refuse!("{}", mirror::refusal(id));
    }
    match (group.map(|group| &group.unknown), snapshot.gaps.first()) {
        (Some(Some(why)), _) => refuse!("cannot read group {id}: {why}"),
        (None, Some(gap)) => refuse!("cannot tell whether group {id} exists: {gap}"),
        _ => Ok(group),
    }
}

pub fn stored(group: Option<&GroupSnapshot>, partition: &TopicPartition) -> Option<Stored> {
    let commit = group?.commit(partition)?;
    Some(Stored {
        offset: commit.offset,
        metadata: commit.metadata.clone(),
    })
}

pub(super) struct Builder<'a> {
    pub request: &'a Request,
    pub snapshot: &'a Snapshot,
    pub group: Option<&'a GroupSnapshot>,
    pub plan: Plan,
}

/// A plan's kind and summary.
pub(super) type Title = Result<(Kind, String), Error>;

impl Builder<'_> {
    fn check_group(&mut self) -> Result<(), Error> {
        let id = &self.request.group;
        let missing = || missing_group(id, self.snapshot);
        match (self.group.map(|group| &group.kind), &self.request.action) {
            (Some(kind), Action::Undo(entry)) if entry.is_share != (*kind == GroupKind::Share) => {
                refuse!(
                    "{id} has become a {:?} group since change {}",
                    kind.label(),
                    entry.id
                )
            }
            (None, Action::Undo(entry)) if entry.is_share => {
                self.plan.group_kind = GroupKind::Share
            }
            (Some(GroupKind::Share), _)
            | (Some(_), Action::DeleteGroup)
            | (None, Action::Undo(_)) => {}
            // The group named "" is restored like any other, but not made by an unset shell variable.
            (None, action) if id.is_empty() && !matches!(action, Action::Import(_)) => {
                refuse!("the group's name is empty")
            }
            (Some(kind), _) if !keeps_offsets(kind) => {
                refuse!(
                    "{id} is a {:?} group, which keeps no consumer offsets",
                    kind.label()
                )
            }
            (Some(_), _) | (None, Action::Reset(_, Target::Cluster(_))) => {}
            (
                None,
                Action::Reset(Selection::Topics(_), _)
                | Action::Reset(_, Target::Group(_))
                | Action::Commit(..)
                | Action::Import(_),
            ) => self.warn(format!(
                "{}; this creates it as a consumer group, which share consumers cannot join",
                missing()
            )),
            (None, _) => refuse!("{}", missing()),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Plan, Error> {
        let group = &self.request.group;
        if self.plan.steps.is_empty() && self.plan.kind != Kind::DeleteGroup {
            match &self.request.action {
                Action::Undo(_) | Action::Reset(_, Target::Cluster(_)) => {}
                Action::Reset(_, Target::Group(source)) => {
                    refuse!("{source} has no offsets there to copy")
                }
                Action::Reset(_, Target::AsOf(_)) => {
                    refuse!("{group} had no commits there at that time")
                }
                Action::DeleteOffsets(_) => refuse!("{group} has no offsets there to delete"),
                _ => refuse!("{group} has no offsets to change; name a topic"),
            }
        }
        self.plan
            .steps
            .sort_by(|a, b| a.partition.cmp(&b.partition));
        self.mark_directions();
        self.plan.creates_group = self.group.is_none() && self.plan.sets_offsets();
        self.plan.copies = self.request.dead_letters.plan(&self.plan, self.snapshot)?;
        if self.plan.copies.is_some() {
            self.plan.summary += ", set aside";
        }
        self.warn_of_open_transactions();
        self.warn_of_double_replay();
        self.warn_of_overshoot();
        if self.plan.is_share() {
            self.warn(format!(
                "{group} is a share group: this discards its acknowledgements, so even records that are done \
                 come again from the start offset on; undo restores only the start offset"
            ));
        }
        if self.plan.moves_without_members {
            self.warn(format!(
                "the offsets of {group} move although it has no members; stop the job that commits them, or it will overwrite this"
            ));
        }
        let is_unwatched = self.request.seen.rates.is_empty();
        if self.plan.group_kind == GroupKind::Simple && is_unwatched {
            self.warn(format!(
                "{group} has never had members; if a job commits under this name with assign(), stop it first"
            ));
        }
        self.plan.may_hide_a_job = is_unwatched
            && self.plan.members.is_empty()
            && !matches!(self.plan.group_kind, GroupKind::Simple | GroupKind::Share)
            && self.group.is_some_and(|group| !group.commits.is_empty());
        // A commit does not restart the retention clock of an empty classic group.
        let expires_at = self.group.and_then(|group| group.expires_at);
        if let Some(left) = expires_at.map(|at| at.since(self.snapshot.taken_at))
            && left < EXPIRY_WARNING
            && self.plan.group_kind == GroupKind::Classic
            && self.plan.members.is_empty()
        {
            let left = span(left);
            self.warn(format!(
                "the offsets of {group} expire in {left} unless a consumer joins"
            ));
        }
        Ok(self.plan)
    }

    fn mark_directions(&mut self) {
        for step in &mut self.plan.steps {
            step.never_back = match step.movement() {
                // What moved the commit beyond the source's place has not consumed for it.
                _ if step.read_twice.is_some() => false,
                Movement::Skips(_) | Movement::Unchanged => true,
                // A first commit at the log end promises that nothing is read again.
                Movement::Starts => step.lag_after() == Some(0),
                Movement::Replays(_) | Movement::Deletes => false,
            };
        }
    }

    fn warn_of_double_replay(&mut self) {
        let steps = self.plan.steps.iter();
        let replayed = steps.filter(|step| matches!(step.movement(), Movement::Replays(1..)));
        let (internal, input): (Vec<_>, Vec<_>) = replayed
            .map(|step| step.partition.clone())
            .partition(|it| is_streams_internal(&self.plan.group, &it.topic));
        if !input.is_empty() {
            self.warn_of(
                &internal,
                "Kafka Streams fills this from its input, so replaying both processes records twice",
            );
        }
    }

    fn warn_of_overshoot(&mut self) {
        let mut steps = Vec::from_iter(self.plan.steps.iter().filter(|step| step.overshoots()));
        steps.retain(|step| matches!(step.movement(), Movement::Skips(1..)));
        let partitions = Vec::from_iter(steps.iter().map(|step| step.partition.clone()));
        self.warn_of(
            &partitions,
            "the offset lies past the log end, so this skips every unread record there",
        );
    }

    fn warn_of_open_transactions(&mut self) {
        let steps = self.plan.steps.iter().filter(|step| {
            let open_from = step.bounds.filter(|b| b.stable < b.end).map(|b| b.stable);
            open_from.is_some() && step.new_offset() > open_from.max(step.old_offset())
        });
        let partitions: Vec<_> = steps.map(|step| step.partition.clone()).collect();
        self.warn_of(
            &partitions,
            "the target lies beyond the start of an open transaction, \
             so read_committed consumers will wait there until it ends",
        );
    }

    pub fn bounds(&self, partition: &TopicPartition) -> Result<Bounds, Error> {
        check_exists(partition, self.snapshot)?;
        let bounds = self.snapshot.bounds(partition);
        bounds.map_err(|why| Error::Refused(format!("cannot read {partition}: {why}")))
    }

    pub fn current(&self, partition: &TopicPartition) -> Option<Offset> {
        Some(stored(self.group, partition)?.offset).filter(|offset| *offset >= 0)
    }

    pub fn set_clamped(&mut self, partition: &TopicPartition, wanted: Offset) -> Result<(), Error> {
        let Bounds { start, end, .. } = self.bounds(partition)?;
        let offset = wanted.min(end).max(start);
        self.set(partition, offset).clamped_from = (offset != wanted).then_some(wanted);
        Ok(())
    }

    pub fn set(&mut self, partition: &TopicPartition, offset: Offset) -> &mut Step {
        let (keeps_metadata, metadata) = (self.request.keeps_metadata, None);
        let step = self.push(partition, Some(Stored { offset, metadata }));
        step.inherit_metadata(keeps_metadata);
        step
    }

    pub fn push(&mut self, partition: &TopicPartition, new: Option<Stored>) -> &mut Step {
        let topic = self.snapshot.topics.get(&partition.topic);
        let rates = self.request.seen.rates.get(partition);
        self.plan.steps.push_mut(Step {
            partition: partition.clone(),
            bounds: self.snapshot.bounds(partition).ok(),
            old: stored(self.group, partition),
            new,
            clamped_from: None,
            target_time: None,
            span: None,
            read_twice: None,
            topic_id: topic.and_then(|topic| topic.id),
            never_back: false,
            passed: None,
            rates: rates.copied().unwrap_or_default(),
        })
    }

    pub fn warn(&mut self, warning: String) {
        self.plan.warnings.push(warning);
    }

    pub fn warn_of(&mut self, partitions: &[TopicPartition], what: &str) {
        if !partitions.is_empty() {
            self.warn(format!("{}: {what}", name_some(partitions.iter())));
        }
    }
}

pub(super) fn already_passed(group: &GroupId, partition: &TopicPartition, offset: Offset) -> Error {
    let offset = exact(offset);
    Error::Refused(format!(
        "{group} has already passed offset {offset} of {partition}; nothing was changed"
    ))
}
