//! DescribeProducers: who has written to a partition lately, and whose transaction is open there.

use lagtop_common::wire::messages::{
    DescribeProducersRequestData,
    describe_producers_response::{
        DescribeProducersResponseData, PartitionResponse, ProducerState, TopicResponse,
    },
};

use super::{
    Call, Outcome,
    call::{code, keep_last_mentions},
};
use crate::engine::ActiveProducer;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let mut request: DescribeProducersRequestData = call.request()?;
    keep_last_mentions(
        &mut request.topics,
        |it| (&it.name, &mut it.partition_indexes),
        |it| *it,
    );
    let (mut topics, mut tab) = (Vec::new(), call.tab());
    for wanted in request.topics {
        let topic = call.engine.existing_topic(wanted.name.as_str());
        let mut partitions = Vec::new();
        for index in wanted.partition_indexes {
            let found = (topic.clone()).and_then(|topic| Ok(topic.log(index)?.producers()));
            tab.charge::<ProducerState>(1 + found.as_ref().map_or(0, Vec::len), 0)?;
            partitions.push(
                PartitionResponse::default()
                    .with_partition_index(index)
                    .with_error_code(code(&found))
                    .with_active_producers(found.iter().flatten().map(state).collect()),
            );
        }
        let topic = TopicResponse::default().with_name(wanted.name);
        topics.push(topic.with_partitions(partitions));
    }
    call.reply(&DescribeProducersResponseData::default().with_topics(topics))
}

fn state(active: &ActiveProducer) -> ProducerState {
    // The one coordinator never changes, so its epoch stays 0.
    ProducerState::default()
        .with_producer_id(active.producer.id)
        .with_producer_epoch(active.producer.epoch.into())
        .with_last_sequence(active.last_sequence)
        .with_last_timestamp(active.last_seen.0)
        .with_coordinator_epoch(0)
        .with_current_txn_start_offset(active.open_since.unwrap_or(-1))
}
