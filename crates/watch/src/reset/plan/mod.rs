//! A change as data: for each partition, the commit that is there and the one that will be. Pure.

mod actions;
mod build;
mod moved;
mod preview;
mod refresh;
mod select;
#[cfg(test)]
mod tests;
mod undo;

pub use build::stored;
pub(super) use build::{Lookups, build, readable_group};
use lagtop_client::{
    cluster::{Inabilities, Stored},
    records::Insights,
};
use lagtop_common::model::{
    Bounds, GroupId, GroupKind, Member, MemberId, Offset, Record, Timestamp, TopicId, TopicName,
    TopicPartition,
};
pub(super) use moved::Places;
pub(super) use preview::name_members;
pub use preview::{Movement, name_some};
pub use select::select_topics;
pub(super) use select::{missing_group, select};
use serde::{Deserialize, Serialize};

use super::error::{Error, refuse};
use crate::{
    lag::Rates,
    reset::{Request, dead_letter::Copies},
};

/// How many skipped records a plan keeps, to show them.
pub(super) const SHOWN_RECORDS: usize = 3;
/// A skip past an offset counts the records that go with it, if they lie within so many offsets.
pub(super) const COUNTED_OFFSETS: Offset = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Reset,
    Commit,
    Skip,
    Import,
    DeleteOffsets,
    DeleteGroup,
    Undo,
    /// Of a transaction. It has a journal entry, but no plan, group or rows.
    Abort,
    /// Of dead letters. As an abort, it has only a journal entry.
    Redrive,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub group: GroupId,
    pub kind: Kind,
    /// What is done, in a few words: `reset to earliest`.
    pub summary: String,
    /// Sorted by partition.
    pub steps: Vec<Step>,
    /// The members at the time of the preview.
    pub members: Vec<Member>,
    /// The first few records that a skip passes over; or the last, if it is a skip past that one.
    pub skipped_records: Vec<Record>,
    /// Into those records.
    pub insights: Insights,
    /// Where the skipped records are to be set aside.
    pub(super) copies: Option<Copies>,
    pub warnings: Vec<String>,
    /// The members of the group whose offsets are copied.
    pub source_members: Vec<Member>,
    /// The partitions that a move cannot place until the mirror has caught up.
    awaited: Vec<TopicPartition>,
    /// The group has no members, and nothing has shown whether a job commits under its name.
    pub may_hide_a_job: bool,
    pub(super) creates_group: bool,
    /// Also set for the undo of the change that created it.
    pub(super) deletes_group: bool,
    inabilities: Inabilities,
    /// Static members that have said goodbye, and only wait for their sessions to end.
    pub(super) departed: Vec<MemberId>,
    pub(super) request: Request,
    pub(super) cluster_id: Option<String>,
    pub(super) group_kind: GroupKind,
    pub(super) moves_without_members: bool,
    /// The topics that were chosen whole, each with the number of its partitions.
    whole_topics: Vec<(TopicName, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub partition: TopicPartition,
    /// `None` only where the change does not depend on the log.
    pub bounds: Option<Bounds>,
    /// `None` is no commit.
    pub old: Option<Stored>,
    /// `None` deletes the commit.
    pub new: Option<Stored>,
    /// The offset that was asked for, if it lay outside the log.
    pub clamped_from: Option<Offset>,
    /// The timestamp of the first record that the group will read.
    pub target_time: Option<Timestamp>,
    /// The timestamps of the first and last record replayed or skipped.
    pub span: Option<(Timestamp, Timestamp)>,
    /// For a move: at most so many records that were consumed on the source are read again.
    read_twice: Option<u64>,
    pub(super) topic_id: Option<TopicId>,
    /// The preview showed no replay, so the commit must not go back, however far the group reads on.
    pub(super) never_back: bool,
    /// The previewed target, if the group has passed it since. `new` is then the same as `old`.
    pub(super) passed: Option<Offset>,
    rates: Rates,
}

impl Step {
    pub fn old_offset(&self) -> Option<Offset> {
        self.old.as_ref().map(|stored| stored.offset)
    }

    pub fn new_offset(&self) -> Option<Offset> {
        self.new.as_ref().map(|stored| stored.offset)
    }

    /// Metadata describes one offset: parallel-consumer lists there the later records that are done.
    fn inherit_metadata(&mut self, keeps_metadata: bool) {
        if let Some(new) = &mut self.new {
            let old = self.old.as_ref();
            let fitting = old.filter(|old| keeps_metadata || old.offset == new.offset);
            new.metadata = fitting.and_then(|old| old.metadata.clone());
        }
    }

    /// Whether the commit moves away from an offset that has metadata.
    fn leaves_metadata(&self) -> bool {
        let moved = self.old.as_ref().zip(self.new_offset());
        moved.is_some_and(|(old, new)| old.metadata.is_some() && old.offset != new)
    }
}

/// Whether groups of this kind store their positions as consumer offsets.
pub fn keeps_offsets(kind: &GroupKind) -> bool {
    !matches!(
        kind,
        GroupKind::Connect | GroupKind::Share | GroupKind::Other(_)
    )
}

/// Whether a plan can be applied by evicting the group's members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Live {
    Possible,
    /// Holds the reason why the change may not last.
    NeedsForce(String),
    /// Holds the reason.
    Impossible(String),
}

impl Plan {
    /// The other group whose offsets are copied.
    pub fn source(&self) -> Option<&GroupId> {
        self.request.source()
    }

    /// Whether [`Request::keeps_metadata`] makes a difference to this plan.
    pub fn moves_metadata(&self) -> bool {
        self.kind != Kind::Undo && self.steps.iter().any(Step::leaves_metadata)
    }

    pub fn keeps_metadata(&self) -> bool {
        self.request.keeps_metadata
    }

    fn sets_offsets(&self) -> bool {
        self.steps.iter().any(|step| step.new.is_some())
    }

    /// Whether the offsets are a share group's start offsets.
    pub fn is_share(&self) -> bool {
        self.group_kind == GroupKind::Share
    }

    /// Whether the group's members are in the way: the plan must wait for them to stop, or evict them.
    pub fn is_blocked(&self) -> bool {
        !self.members.is_empty() && !self.is_checkpoint() && !self.deletes_only_unread_topics()
    }

    /// Whether there are members to wait for, of the group or of the one that it copies.
    pub fn can_wait(&self) -> bool {
        self.is_blocked() || !self.source_members.is_empty()
    }

    /// Whether this commits, for an in-process consumer, what it has read and not yet committed.
    pub fn is_checkpoint(&self) -> bool {
        let (Kind::Commit, [step]) = (self.kind, &self.steps[..]) else {
            return false;
        };
        let positions = self.members.iter().flat_map(|member| &member.positions);
        positions.flatten().any(|(partition, position)| {
            *partition == step.partition
                && (step.old_offset()..=Some(*position)).contains(&step.new_offset())
        })
    }

    fn deletes_only_unread_topics(&self) -> bool {
        let is_allowed = |step: &Step| step.new.is_none() && !self.is_read(&step.partition.topic);
        !self.deletes_group && !self.is_share() && self.steps.iter().all(is_allowed)
    }

    /// A member whose subscription is not known may read anything.
    pub(super) fn is_read(&self, topic: &TopicName) -> bool {
        let mut subscriptions = self.members.iter().map(|member| &member.subscription);
        subscriptions.any(|topics| topics.as_ref().is_none_or(|topics| topics.contains(topic)))
    }

    /// Refuses what the cluster cannot do, and warns of what it could not take back.
    pub(super) fn fit(&mut self, inabilities: Inabilities) -> Result<(), Error> {
        const CANNOT: &str = "this cluster cannot delete offsets, which came with Kafka 2.4";
        self.inabilities = inabilities;
        let deletes = !self.deletes_group && self.steps.iter().any(|it| it.new.is_none());
        if inabilities.to_delete_offsets && deletes {
            if self.kind != Kind::Undo || self.steps.iter().all(|it| it.new.is_none()) {
                refuse!("{CANNOT}; reset them, or delete the whole group");
            }
            self.steps.retain(|step| step.new.is_some());
            self.warnings
                .push(format!("{CANNOT}, so first commits stay"));
        } else if !self.can_be_undone() {
            self.warnings
                .push(format!("{CANNOT}, so undo cannot take back a first commit"));
        }
        Ok(())
    }

    pub fn can_be_undone(&self) -> bool {
        !self.inabilities.to_delete_offsets
            || self.creates_group
            || self.steps.iter().all(|step| step.old.is_some())
    }

    pub fn live(&self) -> Live {
        self.live_if(!self.members.is_empty())
    }

    /// The same for a group that has members, though it may have had none at the preview.
    pub fn live_among_members(&self) -> Live {
        self.live_if(true)
    }

    fn live_if(&self, is_running: bool) -> Live {
        let group = &self.group;
        let has_left = |member: &Member| self.departed.contains(&member.id);
        let all_have_left = !self.members.is_empty() && self.members.iter().all(has_left);
        let deletes = self.deletes_group || self.steps.iter().any(|s| s.new.is_none());
        if is_running && self.is_share() {
            Live::Impossible(format!(
                "{group} is a share group, whose members cannot be evicted"
            ))
        } else if self.moves_without_members {
            Live::NeedsForce(format!(
                "{group} has no members, yet its offsets move: a job that uses assign() commits \
                 under this name, cannot be evicted, and will overwrite the change unless it is stopped"
            ))
        } else if is_running && self.inabilities.to_evict {
            Live::Impossible("this cluster cannot evict members, which came with Kafka 2.4".into())
        } else if is_running && deletes {
            Live::Impossible(format!(
                "this change deletes commits, which the members of {group} would write again at once"
            ))
        } else if is_running && self.group_kind == GroupKind::Streams {
            Live::Impossible(format!(
                "{group} is a streams group, whose members cannot be evicted"
            ))
        } else if is_running && !all_have_left && self.group_kind == GroupKind::Consumer {
            Live::NeedsForce(format!(
                "{group} uses the KIP-848 protocol, where an evicted Java consumer that commits \
                 explicit offsets usually overwrites the change"
            ))
        } else {
            Live::Possible
        }
    }
}
