//! OffsetDelete: removes commits for topics that the group's members do not read.

use lagtop_common::wire::messages::{
    OffsetDeleteRequestData, OffsetDeleteResponseData, OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
};

use super::convert::{code, code_for, partitions};
use crate::{
    engine::groups::NOT_STORED,
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: OffsetDeleteRequestData = call.request()?;
    let named: Vec<_> = (request.topics.iter())
        .flat_map(|topic| {
            partitions(
                &topic.name,
                topic.partitions.iter().map(|it| it.partition_index),
            )
        })
        .collect();
    let deleted = call
        .engine
        .groups()
        .delete_offsets(&request.group_id.as_str().into(), &named);
    let response = OffsetDeleteResponseData::default();
    let mut outcomes = match call
        .engine
        .synced()
        .await
        .and(deleted)
        .unwrap_or(Err(NOT_STORED))
    {
        Ok(outcomes) => outcomes.into_iter(),
        refused => {
            let code = code_for(call.client_id, &refused);
            return call.reply(&response.with_error_code(code));
        }
    };
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut outcomes)
            .map(|(partition, outcome)| {
                OffsetDeleteResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code(&outcome))
            });
        OffsetDeleteResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    call.reply(&response.with_topics(topics.collect()))
}
