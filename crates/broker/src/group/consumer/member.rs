//! One member of a KIP-848 group.

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::{CurrentAssignment, MemberMetadata, Progress, TargetAssignment},
    model::{MemberId, MemberRef, Timestamp},
};

use super::{AWAY, pattern::MAX_PATTERN_BYTES};
use crate::group::{Context, history::member_ref};

pub struct Member {
    pub id: MemberId,
    pub metadata: MemberMetadata,
    pub target: TargetAssignment,
    pub current: CurrentAssignment,
    pub session_ends: Timestamp,
    /// Set while it has partitions to give up.
    pub revoke_by: Option<Timestamp>,
}

impl Member {
    pub fn new(id: MemberId) -> Self {
        Self {
            id,
            metadata: MemberMetadata::default(),
            target: TargetAssignment::default(),
            current: CurrentAssignment::default(),
            session_ends: Timestamp::default(),
            revoke_by: None,
        }
    }

    pub fn is_away(&self) -> bool {
        self.current.epoch == AWAY
    }

    pub fn keep_alive(&mut self, context: &Context) {
        self.session_ends = context.now + context.settings.consumer_session_timeout;
    }

    /// Call when `current` has changed.
    pub fn start_revocation_clock(&mut self, now: Timestamp) {
        let allowed = Duration::from_millis(self.metadata.rebalance_timeout_ms.max(0) as u64);
        self.revoke_by = (self.current.progress == Progress::Revoking).then(|| now + allowed);
    }

    pub fn deadline(&self) -> Timestamp {
        (self.revoke_by).map_or(self.session_ends, |it| it.min(self.session_ends))
    }

    pub fn weigh(&self) -> usize {
        let partitions = self.target.0.len() + self.current.assigned.len();
        size_of::<Self>() + self.id.len() + weigh_metadata(&self.metadata) + 64 * partitions
    }

    pub fn to_ref(&self) -> MemberRef {
        member_ref(&self.id, &self.metadata.client_id, &self.metadata.host)
    }
}

pub fn weigh_metadata(metadata: &MemberMetadata) -> usize {
    let names = [&metadata.instance_id, &metadata.rack]
        .into_iter()
        .flatten();
    let topics = metadata.topics.iter().map(|topic| 48 + topic.len());
    let pattern = metadata.regex.as_ref().map(|_| MAX_PATTERN_BYTES);
    metadata.client_id.len()
        + names
            .map(String::len)
            .chain(topics)
            .chain(pattern)
            .sum::<usize>()
}
