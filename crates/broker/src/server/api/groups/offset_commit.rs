//! OffsetCommit: errors appear only per partition, and a request can partly succeed.

use lagtop_common::wire::messages::{
    OffsetCommitRequestData, OffsetCommitResponseData, OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
};

use super::convert::{caller, code_for, partition_commit, partitions, timeout};
use crate::{
    engine::groups::unless_lost,
    group::CommitRequest,
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: OffsetCommitRequestData = call.request()?;
    let commit = translate(&request, call.version);
    let outcomes = call.engine.groups().commit(&commit);
    let stored = match commit.caller.is_outsider() && is_operator(call.client_id) {
        true => call.engine.synced().await,
        false => call.engine.settled().await,
    };
    let mut outcomes = unless_lost(outcomes, &stored).into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut outcomes)
            .map(|(partition, outcome)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code_for(call.client_id, &outcome))
            });
        OffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    call.reply(&OffsetCommitResponseData::default().with_topics(topics.collect()))
}

/// An operator's change is always synced. Only the client id tells it from the steady commits of an
/// `assign()` job: these are the defaults of lagtop and of Kafka's own tools.
fn is_operator(client_id: &str) -> bool {
    client_id == "lagtop" || client_id.starts_with("adminclient-")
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
