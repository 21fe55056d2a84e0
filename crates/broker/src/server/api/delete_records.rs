//! DeleteRecords: moves log starts forward.

use lagtop_common::{
    model::{TopicName, TopicPartition},
    wire::messages::*,
};

use super::{
    Call, Outcome,
    call::{code, keep_last_mentions},
};
use crate::engine::Engine;

const LOG_END: i64 = -1;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let mut request: DeleteRecordsRequestData = call.request()?;
    keep_last_mentions(
        &mut request.topics,
        |it| (&it.name, &mut it.partitions),
        |it| it.partition_index,
    );
    let topics = request.topics.into_iter();
    let topics = call
        .syncing(|engine| topics.map(|topic| delete(engine, topic)).collect())
        .await?;
    call.reply(&DeleteRecordsResponseData::default().with_topics(topics))
}

fn delete(engine: &Engine, topic: DeleteRecordsTopic) -> DeleteRecordsTopicResult {
    let name = TopicName::from(topic.name.as_str());
    let delete_one = |wanted: &DeleteRecordsPartition| {
        let partition = TopicPartition::new(name.clone(), wanted.partition_index);
        let before = match wanted.offset {
            LOG_END => engine.bounds(&partition).map(|bounds| bounds.end),
            offset => Ok(offset),
        };
        let start = before.and_then(|before| engine.delete_records(&partition, before));
        DeleteRecordsPartitionResult::default()
            .with_partition_index(wanted.partition_index)
            .with_error_code(code(&start))
            .with_low_watermark(start.unwrap_or(-1))
    };
    DeleteRecordsTopicResult::default()
        .with_partitions(topic.partitions.iter().map(delete_one).collect())
        .with_name(topic.name)
}
