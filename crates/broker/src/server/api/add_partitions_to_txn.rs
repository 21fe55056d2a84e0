//! AddPartitionsToTxn, as producers send it. If one partition is unknown or internal, none is added.

use lagtop_common::{
    format::batch::Producer,
    model::{TopicName, TopicPartition},
    wire::{ErrorCode, messages::*},
};

use super::{Call, Outcome};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: AddPartitionsToTxnRequestData = call.request()?;
    let producer = Producer {
        id: request.v3_and_below_producer_id,
        epoch: request.v3_and_below_producer_epoch,
    };
    let partitions_of = |topic: &AddPartitionsToTxnTopic| -> Vec<_> {
        let name = TopicName::from(topic.name.as_str());
        (topic.partitions.iter())
            .map(|index| TopicPartition::new(name.clone(), *index))
            .collect()
    };
    let topics = &request.v3_and_below_topics;
    let all: Vec<_> = topics.iter().flat_map(partitions_of).collect();
    let id = &request.v3_and_below_transactional_id;
    let added = (call.fence_older_client(id))
        .and_then(|()| call.engine.add_to_transaction(id.as_str(), producer, &all));
    let shared_code = call.transaction_code(&added, 2);

    let refusals = [
        ErrorCode::UnknownTopicOrPartition,
        ErrorCode::TopicAuthorizationFailed,
    ];
    let some_refused = added.is_err_and(|error| refusals.contains(&error.code));
    let result = |partition: TopicPartition| {
        let code = match some_refused.then(|| call.engine.transactable(&partition)) {
            Some(Ok(_)) => ErrorCode::OperationNotAttempted.code(),
            Some(Err(error)) => error.code.code(),
            None => shared_code,
        };
        AddPartitionsToTxnPartitionResult::default()
            .with_partition_index(partition.partition)
            .with_partition_error_code(code)
    };
    let results = topics.iter().map(|topic| {
        AddPartitionsToTxnTopicResult::default()
            .with_name(topic.name.clone())
            .with_results_by_partition(partitions_of(topic).into_iter().map(result).collect())
    });
    call.reply(
        &AddPartitionsToTxnResponseData::default()
            .with_results_by_topic_v3_and_below(results.collect()),
    )
}
