//! TxnOffsetCommit: offsets that take effect only if their producer's transaction commits.

use lagtop_common::{
    format::batch::Producer,
    wire::{
        ErrorCode,
        messages::{
            TxnOffsetCommitRequestData, TxnOffsetCommitResponseData,
            TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
        },
    },
};

use super::convert::{caller, code, partition_commit, partitions};
use crate::{
    engine::groups::unless_lost,
    group::CommitRequest,
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: TxnOffsetCommitRequestData = call.request()?;
    let (engine, commit) = (call.engine, translate(&request));
    let producer = Producer {
        id: request.producer_id,
        epoch: request.producer_epoch,
    };
    let outcomes = engine.within_transaction(request.transactional_id.as_str(), producer, || {
        engine.groups().commit_in_transaction(&commit, producer)
    });
    let outcomes = outcomes.unwrap_or_else(|error| {
        // In these versions, clients know a fenced producer only by the older code.
        let code = match error.code {
            ErrorCode::ProducerFenced => ErrorCode::InvalidProducerEpoch,
            code => code,
        };
        vec![Err(code); commit.offsets.len()]
    });
    let mut outcomes = unless_lost(outcomes, &engine.settled().await).into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut outcomes)
            .map(|(partition, outcome)| {
                TxnOffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code(&outcome))
            });
        TxnOffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    call.reply(&TxnOffsetCommitResponseData::default().with_topics(topics.collect()))
}

fn translate(request: &TxnOffsetCommitRequestData) -> CommitRequest {
    let offsets = request.topics.iter().flat_map(|topic| {
        let numbers = topic.partitions.iter().map(|it| it.partition_index);
        partitions(&topic.name, numbers)
            .zip(&topic.partitions)
            .map(|(partition, it)| {
                partition_commit(
                    partition,
                    it.committed_offset,
                    it.committed_leader_epoch,
                    &it.committed_metadata,
                )
            })
    });
    let caller = caller(
        &request.group_id,
        &request.member_id,
        &request.group_instance_id,
        request.generation_id,
    );
    CommitRequest::new(caller, offsets.collect())
}
