//! One member of a KIP-848 group.

use std::time::Duration;

use regex_lite::{Regex, RegexBuilder};

use super::AWAY;
use crate::{
    broker::group::{Context, history::member_ref},
    common::{
        format::offsets_topic::{CurrentAssignment, MemberMetadata, Progress, TargetAssignment},
        model::{MemberId, MemberRef, Timestamp, TopicName},
    },
};

/// For one compiled pattern.
const MAX_PATTERN_BYTES: usize = 128 << 10;

/// The pattern must match the whole of a topic's name. `None` when it is invalid or too large.
pub fn compile(regex: &str) -> Option<Regex> {
    let build = |regex: &str| {
        RegexBuilder::new(regex)
            .size_limit(MAX_PATTERN_BYTES)
            .build()
    };
    // Alone first: the wrapping could balance a stray bracket.
    build(regex)
        .and_then(|_| build(&format!("^(?:{regex})$")))
        .ok()
}

pub struct Member {
    pub id: MemberId,
    pub metadata: MemberMetadata,
    /// Compiled from `metadata.regex`.
    pub pattern: Option<Regex>,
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
            pattern: None,
            target: TargetAssignment::default(),
            current: CurrentAssignment::default(),
            session_ends: Timestamp::default(),
            revoke_by: None,
        }
    }

    pub fn set_metadata(&mut self, metadata: MemberMetadata) {
        self.pattern = metadata.regex.as_deref().and_then(compile);
        self.metadata = metadata;
    }

    pub fn subscribes_to(&self, topic: &TopicName) -> bool {
        self.metadata.topics.contains(topic)
            || self.pattern.as_ref().is_some_and(|it| it.is_match(topic))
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
