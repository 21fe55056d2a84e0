//! The vocabulary that every other module shares. Plain data: no I/O, no clock.

pub mod fields;
mod group;
mod headers;
pub mod human;
mod ids;
mod rebalance;
mod record;
mod shared;
mod snapshot;
pub mod text;
mod time;

pub use group::{Commit, GroupKind, GroupSnapshot, GroupState, Member};
pub use headers::{Header, Headers, RawHeader};
pub use ids::{
    EVENTS_TOPIC, GroupId, IN_PROCESS_HOST, MemberId, OFFSETS_TOPIC, Offset, TopicId, TopicName,
    TopicPartition,
};
pub use rebalance::{Cause, Certainty, MemberRef, Move, Rebalance};
pub use record::{Isolation, Record, RecordKind};
pub use shared::Shared;
pub use snapshot::{Bounds, BrokerId, Placement, Snapshot, TopicSnapshot, Unknown};
pub use time::Timestamp;
