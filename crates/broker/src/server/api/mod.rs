//! The requests that are served, one file each. The table here is also what ApiVersions advertises.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod alter_configs;
mod api_versions;
mod call;
mod create_partitions;
mod create_topics;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_log_dirs;
mod describe_producers;
mod describe_transactions;
mod end_txn;
mod fetch;
mod fetch_reply;
mod find_coordinator;
mod groups;
mod incremental_alter_configs;
mod init_producer_id;
mod list_offsets;
mod list_transactions;
mod metadata;
mod offset_for_leader_epoch;
mod produce;

use std::{ops::RangeInclusive, pin::Pin};

use bytes::{Buf, Bytes};
pub use call::{Call, Reply};
use lagtop_common::wire::{ApiKey, RequestHeader};

use super::{
    Shared,
    connection::{Hangup, Peer},
};

pub type Outcome = Result<Reply, Hangup>;
type Handler = for<'a> fn(Call<'a>) -> Pin<Box<dyn Future<Output = Outcome> + Send + 'a>>;

const MIB: usize = 1 << 20;
/// A client id may take 32 KiB; the rest is for tagged fields.
const MAX_HEADER_BYTES: usize = 64 << 10;

pub struct Api {
    pub key: ApiKey,
    pub versions: RangeInclusive<i16>,
    pub max_request_bytes: usize,
    handler: Handler,
}

#[rustfmt::skip]
const APIS: &[Api] = &[
    // Versions 0 to 2 are refused, but librdkafka before 2.11.1 compresses only if they are advertised.
    Api::new(ApiKey::Produce, 0..=9, |call| Box::pin(produce::handle(call))).up_to(64 * MIB),
    Api::new(ApiKey::Fetch, 4..=12, |call| Box::pin(fetch::handle(call))).up_to(4 * MIB),
    Api::new(ApiKey::ListOffsets, 1..=7, |call| Box::pin(list_offsets::handle(call))).up_to(4 * MIB),
    Api::new(ApiKey::Metadata, 0..=12, |call| Box::pin(metadata::handle(call))).up_to(2 * MIB),
    Api::new(ApiKey::ApiVersions, 0..=4, |call| Box::pin(api_versions::handle(call))),
    Api::new(ApiKey::FindCoordinator, 0..=4, |call| Box::pin(find_coordinator::handle(call))),
    Api::new(ApiKey::CreateTopics, 2..=7, |call| Box::pin(create_topics::handle(call))),
    Api::new(ApiKey::DeleteTopics, 1..=6, |call| Box::pin(delete_topics::handle(call))),
    Api::new(ApiKey::CreatePartitions, 0..=3, |call| Box::pin(create_partitions::handle(call))),
    Api::new(ApiKey::DeleteRecords, 0..=2, |call| Box::pin(delete_records::handle(call))),
    Api::new(ApiKey::OffsetForLeaderEpoch, 2..=4, |call| Box::pin(offset_for_leader_epoch::handle(call))),
    Api::new(ApiKey::DescribeConfigs, 1..=4, |call| Box::pin(describe_configs::handle(call))).up_to(4 * MIB),
    Api::new(ApiKey::AlterConfigs, 0..=2, |call| Box::pin(alter_configs::handle(call))),
    Api::new(ApiKey::IncrementalAlterConfigs, 0..=1, |call| Box::pin(incremental_alter_configs::handle(call))),
    Api::new(ApiKey::DescribeCluster, 0..=1, |call| Box::pin(describe_cluster::handle(call))),
    Api::new(ApiKey::DescribeLogDirs, 1..=3, |call| Box::pin(describe_log_dirs::handle(call))),
    Api::new(ApiKey::InitProducerId, 0..=4, |call| Box::pin(init_producer_id::handle(call))),
    Api::new(ApiKey::AddPartitionsToTxn, 0..=3, |call| Box::pin(add_partitions_to_txn::handle(call))),
    Api::new(ApiKey::AddOffsetsToTxn, 0..=3, |call| Box::pin(add_offsets_to_txn::handle(call))),
    Api::new(ApiKey::EndTxn, 0..=3, |call| Box::pin(end_txn::handle(call))),
    Api::new(ApiKey::DescribeProducers, 0..=0, |call| Box::pin(describe_producers::handle(call))),
    Api::new(ApiKey::ListTransactions, 0..=1, |call| Box::pin(list_transactions::handle(call))),
    Api::new(ApiKey::DescribeTransactions, 0..=0, |call| Box::pin(describe_transactions::handle(call))),
];

pub fn all() -> impl Iterator<Item = &'static Api> {
    APIS.iter().chain(groups::APIS)
}

pub fn find(key: i16) -> Option<&'static Api> {
    all().find(|api| api.key as i16 == key)
}

impl Api {
    const fn new(key: ApiKey, versions: RangeInclusive<i16>, handler: Handler) -> Self {
        Self {
            key,
            versions,
            max_request_bytes: MIB,
            handler,
        }
    }

    const fn up_to(mut self, max_request_bytes: usize) -> Self {
        self.max_request_bytes = max_request_bytes;
        self
    }

    pub fn is_produce(&self) -> bool {
        self.key == ApiKey::Produce
    }

    pub async fn answer(&self, shared: &Shared, peer: &Peer, mut frame: Bytes) -> Outcome {
        let mut front = frame.slice(..frame.len().min(MAX_HEADER_BYTES));
        let offered = front.len();
        let header = RequestHeader::decode(&mut front)?;
        frame.advance(offered - front.len());
        if self.versions.contains(&header.version) {
            (self.handler)(Call::new(shared, peer, &header, frame)).await
        } else if self.key == ApiKey::ApiVersions {
            api_versions::refuse(header)
        } else {
            Err(Hangup::Version {
                api: self.key,
                version: header.version,
            })
        }
    }
}
