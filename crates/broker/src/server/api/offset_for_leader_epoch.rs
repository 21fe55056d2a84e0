//! OffsetForLeaderEpoch. There is only one epoch, and it ends where the log does.

use lagtop_common::wire::messages::{offset_for_leader_epoch_response::EpochEndOffset, *};

use super::{
    Call, Outcome,
    call::{check_leader_epoch, code},
};
use crate::engine::LEADER_EPOCH;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: OffsetForLeaderEpochRequestData = call.request()?;
    let answer_topic = |wanted: OffsetForLeaderTopic| {
        let topic = call.engine.existing_topic(wanted.topic.as_str());
        let answer_partition = |partition: &OffsetForLeaderPartition| {
            let end = check_leader_epoch(partition.current_leader_epoch)
                .and(topic.clone())
                .and_then(|topic| Ok(topic.log(partition.partition)?.bounds().end));
            let answer = EpochEndOffset::default()
                .with_partition(partition.partition)
                .with_error_code(code(&end));
            match end {
                Ok(end) if partition.leader_epoch == LEADER_EPOCH => {
                    answer.with_leader_epoch(LEADER_EPOCH).with_end_offset(end)
                }
                _ => answer,
            }
        };
        OffsetForLeaderTopicResult::default()
            .with_partitions(wanted.partitions.iter().map(answer_partition).collect())
            .with_topic(wanted.topic)
    };
    let topics = request.topics.into_iter().map(answer_topic).collect();
    call.reply(&OffsetForLeaderEpochResponseData::default().with_topics(topics))
}
