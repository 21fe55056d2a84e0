//! DeleteTopics, by name or by id.

use lagtop_common::{
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{
    Call, Outcome,
    call::{code, message},
};
use crate::{engine, engine::Engine};

const MAX_TOPICS: usize = 100_000;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: DeleteTopicsRequestData = call.request()?;
    if request.topic_names.len() > MAX_TOPICS {
        return Err(wire::WireError::TooManyEntries.into());
    }
    let named = (request.topic_names.into_iter())
        .map(|name| DeleteTopicState::default().with_name(Some(name)));
    let wanted = named.chain(request.topics);
    let responses = call
        .syncing(|engine| wanted.map(|topic| delete(engine, topic)).collect())
        .await?;
    call.reply(&DeleteTopicsResponseData::default().with_responses(responses))
}

fn delete(engine: &Engine, wanted: DeleteTopicState) -> DeletableTopicResult {
    let mut result = DeletableTopicResult::default().with_topic_id(wanted.topic_id);
    let found = match &wanted.name {
        Some(name) => engine.existing_topic(name.as_str()),
        None => (wire::topic_id(wanted.topic_id).and_then(|id| engine.topic_by_id(id)))
            .ok_or_else(|| engine::Error::new(ErrorCode::UnknownTopicId, "no topic has this id")),
    };
    result.name = wanted.name;
    let deleted = found.and_then(|topic| {
        (result.name, result.topic_id) = (Some(wire::string(&topic.name)), wire::uuid(topic.id));
        engine.delete_topic(&topic.name)
    });
    result
        .with_error_code(code(&deleted))
        .with_error_message(message(&deleted))
}
