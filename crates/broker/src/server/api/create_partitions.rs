//! CreatePartitions.

use lagtop_common::wire::messages::*;

use super::{
    Call, Outcome,
    call::{code, message},
    create_topics::check_replicas,
};
use crate::{engine, engine::Engine};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: CreatePartitionsRequestData = call.request()?;
    let grow_all = move |engine: &Engine| {
        let grow_one = |topic: &CreatePartitionsTopic| {
            let grown = grow(engine, topic, request.validate_only);
            CreatePartitionsTopicResult::default()
                .with_name(topic.name.clone())
                .with_error_code(code(&grown))
                .with_error_message(message(&grown))
        };
        request.topics.iter().map(grow_one).collect()
    };
    let results = call.syncing(grow_all).await?;
    call.reply(&CreatePartitionsResponseData::default().with_results(results))
}

fn grow(
    engine: &Engine,
    topic: &CreatePartitionsTopic,
    validate_only: bool,
) -> Result<(), engine::Error> {
    let name = topic.name.as_str();
    engine.check_partition_count(engine.existing_topic(name)?.partition_count(), topic.count)?;
    check_replicas(
        topic
            .assignments
            .iter()
            .flatten()
            .map(|assignment| &assignment.broker_ids),
    )?;
    if validate_only {
        Ok(())
    } else {
        engine.grow_topic(name, topic.count)
    }
}
