//! OffsetCommit: errors appear only per partition, and a request can partly succeed.

use super::convert::{caller, code, partition_commit, partitions, timeout};
use crate::{
    engine::groups::unless_lost,
    group::CommitRequest,
    server::api::{Call, Outcome},
    wire::messages::{
        OffsetCommitRequestData, OffsetCommitResponseData, OffsetCommitResponsePartition,
        OffsetCommitResponseTopic,
    },
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: OffsetCommitRequestData = call.request()?;
    let outcomes = call
        .engine
        .groups()
        .commit(&translate(&request, call.version));
    let mut outcomes = unless_lost(outcomes, &call.engine.settled().await).into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut outcomes)
            .map(|(partition, outcome)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code(&outcome))
            });
        OffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    call.reply(&OffsetCommitResponseData::default().with_topics(topics.collect()))
}

fn translate(request: &OffsetCommitRequestData, version: i16) -> CommitRequest {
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
    CommitRequest {
        caller: caller(
            &request.group_id,
            &request.member_id,
            &request.group_instance_id,
            request.generation_id_or_member_epoch,
        ),
        offsets: offsets.collect(),
        retention: (request.retention_time_ms != -1).then(|| timeout(request.retention_time_ms)),
        before_kip_848: version < 9,
    }
}
