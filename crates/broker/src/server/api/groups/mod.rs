//! The requests about groups and their offsets, one to a file. They only translate: the rules are in `group`.

mod consumer_group_describe;
mod consumer_group_heartbeat;
mod convert;
mod delete_groups;
mod describe_groups;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;
mod txn_offset_commit;

use lagtop_common::wire::ApiKey;

use super::Api;

/// For requests that grow with a group's partitions, or that name thousands of groups.
const LARGE: usize = 4 << 20;

#[rustfmt::skip]
pub const APIS: &[Api] = &[
    Api::new(ApiKey::OffsetCommit, 2..=9, |call| Box::pin(offset_commit::handle(call))).up_to(LARGE),
    Api::new(ApiKey::OffsetFetch, 1..=9, |call| Box::pin(offset_fetch::handle(call))).up_to(LARGE),
    Api::new(ApiKey::JoinGroup, 0..=9, |call| Box::pin(join_group::handle(call))).up_to(LARGE),
    Api::new(ApiKey::Heartbeat, 0..=4, |call| Box::pin(heartbeat::handle(call))),
    Api::new(ApiKey::LeaveGroup, 0..=5, |call| Box::pin(leave_group::handle(call))),
    Api::new(ApiKey::SyncGroup, 0..=5, |call| Box::pin(sync_group::handle(call))).up_to(LARGE),
    Api::new(ApiKey::DescribeGroups, 0..=6, |call| Box::pin(describe_groups::handle(call))).up_to(LARGE),
    Api::new(ApiKey::ListGroups, 0..=5, |call| Box::pin(list_groups::handle(call))),
    Api::new(ApiKey::TxnOffsetCommit, 0..=3, |call| Box::pin(txn_offset_commit::handle(call))).up_to(LARGE),
    Api::new(ApiKey::DeleteGroups, 0..=2, |call| Box::pin(delete_groups::handle(call))),
    Api::new(ApiKey::OffsetDelete, 0..=0, |call| Box::pin(offset_delete::handle(call))),
    Api::new(ApiKey::ConsumerGroupHeartbeat, 0..=1, |call| Box::pin(consumer_group_heartbeat::handle(call))),
    Api::new(ApiKey::ConsumerGroupDescribe, 0..=1, |call| Box::pin(consumer_group_describe::handle(call))).up_to(LARGE),
];
