//! CreateTopics.

use lagtop_common::{
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{
    Call, Outcome,
    call::{code, invalid_request, message, repeated},
    describe_configs::source_id,
};
use crate::{
    engine,
    engine::{Engine, TopicConfig},
    server::NODE_ID,
};

const USE_DEFAULT: i32 = -1;
/// Each topic's configs take some kilobytes of the reply.
const MAX_TOPICS: usize = 10_000;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: CreateTopicsRequestData = call.request()?;
    if request.topics.len() > MAX_TOPICS {
        return Err(wire::WireError::TooManyEntries.into());
    }
    let mut tab = call.tab();
    tab.charge::<CreatableTopicConfigs>(request.topics.len() * TopicConfig::COUNT, 0)?;
    let create_all = move |engine: &Engine| {
        let twice = repeated(request.topics.iter().map(|topic| topic.name.as_str()));
        let create_one = |topic: &CreatableTopic| {
            let created = match twice.contains(topic.name.as_str()) {
                true => Err(invalid_request("the topic is named twice")),
                false => create(engine, topic, request.validate_only),
            };
            CreatableTopicResult {
                name: topic.name.clone(),
                error_code: code(&created),
                error_message: message(&created),
                ..created.unwrap_or_default()
            }
        };
        request.topics.iter().map(create_one).collect()
    };
    let topics = call.syncing(create_all).await?;
    call.reply(&CreateTopicsResponseData::default().with_topics(topics))
}

fn create(
    engine: &Engine,
    topic: &CreatableTopic,
    validate_only: bool,
) -> Result<CreatableTopicResult, engine::Error> {
    let name = topic.name.as_str();
    let configs = topic.configs.iter().map(|config| match &config.value {
        Some(value) => Ok((config.name.to_string(), value.to_string())),
        None => Err(engine::Error::new(
            ErrorCode::InvalidConfig,
            "a topic config has no value",
        )),
    });
    let configs = configs.collect::<Result<Vec<_>, _>>()?;
    let (partitions, config) = engine.check_new_topic(name, partition_count(topic)?, &configs)?;
    let described = (config.describe(engine.settings())).map(|(name, value, source)| {
        CreatableTopicConfigs::default()
            .with_name(wire::string(name))
            .with_value(Some(wire::string(value)))
            .with_config_source(source_id(source))
    });
    let mut result = CreatableTopicResult::default()
        .with_num_partitions(partitions)
        .with_replication_factor(1)
        .with_configs(Some(described.collect()));
    if !validate_only {
        result.topic_id = wire::uuid(engine.create_topic(name, Some(partitions), &configs)?.id);
    }
    Ok(result)
}

fn partition_count(topic: &CreatableTopic) -> Result<Option<i32>, engine::Error> {
    let replicas = i32::from(topic.replication_factor);
    if topic.assignments.is_empty() {
        if ![USE_DEFAULT, 1].contains(&replicas) {
            let message = format!(
                "the engine is one broker, so the replication factor must be 1, not {replicas}"
            );
            return Err(engine::Error::new(
                ErrorCode::InvalidReplicationFactor,
                message,
            ));
        }
        return Ok(Some(topic.num_partitions).filter(|count| *count != USE_DEFAULT));
    }
    if (topic.num_partitions, replicas) != (USE_DEFAULT, USE_DEFAULT) {
        return Err(invalid_request(
            "give either an assignment, or partitions and a replication factor",
        ));
    }
    check_replicas(
        topic
            .assignments
            .iter()
            .map(|assignment| &assignment.broker_ids),
    )?;
    Ok(Some(topic.assignments.len() as i32))
}

pub fn check_replicas<'a>(
    mut assignments: impl Iterator<Item = &'a Vec<i32>>,
) -> Result<(), engine::Error> {
    if assignments.any(|brokers| brokers != &[NODE_ID]) {
        let message = format!("the only broker is {NODE_ID}");
        return Err(engine::Error::new(
            ErrorCode::InvalidReplicaAssignment,
            message,
        ));
    }
    Ok(())
}
