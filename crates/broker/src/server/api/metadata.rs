//! Metadata: the one broker, and topics, which it may create on first use.

use std::{collections::HashSet, sync::Arc};

use lagtop_common::{
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{Call, Outcome};
use crate::{
    engine::{Engine, LEADER_EPOCH, Topic},
    server::NODE_ID,
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: MetadataRequestData = call.request()?;
    let engine = call.engine;
    let mut tab = call.tab();
    let mut charge = |topic: &Topic| {
        tab.charge::<MetadataResponsePartition>(
            1 + topic.partition_count() as usize,
            topic.name.len(),
        )
    };
    // Version 0 has no null list, and asks for everything with an empty one.
    let topics = match request
        .topics
        .filter(|topics| call.version > 0 || !topics.is_empty())
    {
        None => {
            let all = engine.topics();
            all.iter().try_for_each(|topic| charge(topic))?;
            all.iter().map(|topic| describe(topic)).collect()
        }
        Some(mut wanted) => {
            let mut seen = HashSet::new();
            wanted
                .retain(|topic| seen.insert((topic.name.clone(), wire::topic_id(topic.topic_id))));
            let mut some_missing = false;
            for topic in &wanted {
                match find(engine, topic, false) {
                    Ok(topic) => charge(&topic)?,
                    Err(code) => some_missing |= code == ErrorCode::UnknownTopicOrPartition,
                }
            }
            let create = some_missing
                && request.allow_auto_topic_creation
                && engine.settings().auto_create_topics;
            let look_up_all = move |engine: &Engine| -> Vec<_> {
                wanted
                    .into_iter()
                    .map(|topic| look_up(engine, topic, create))
                    .collect()
            };
            if create {
                call.syncing(look_up_all).await?
            } else {
                look_up_all(engine)
            }
        }
    };
    let broker = MetadataResponseBroker::default()
        .with_node_id(NODE_ID)
        .with_host(wire::string(&call.broker.host))
        .with_port(call.broker.port.into());
    call.reply(&MetadataResponseData {
        brokers: vec![broker],
        cluster_id: Some(wire::string(engine.cluster_id())),
        controller_id: NODE_ID,
        topics,
        ..Default::default()
    })
}

fn find(
    engine: &Engine,
    wanted: &MetadataRequestTopic,
    create: bool,
) -> Result<Arc<Topic>, ErrorCode> {
    match (wire::topic_id(wanted.topic_id), &wanted.name) {
        (Some(id), _) => engine.topic_by_id(id).ok_or(ErrorCode::UnknownTopicId),
        (None, Some(name)) if create => engine.topic_or_create(name.as_str()).map_err(|error| {
            engine.complain(&error);
            error.code
        }),
        (None, Some(name)) => {
            (engine.validly_named_topic(name.as_str())).map_err(|error| error.code)
        }
        (None, None) => Err(ErrorCode::InvalidRequest),
    }
}

fn look_up(engine: &Engine, wanted: MetadataRequestTopic, create: bool) -> MetadataResponseTopic {
    find(engine, &wanted, create).map_or_else(
        |code| MetadataResponseTopic {
            error_code: code.code(),
            name: wanted.name,
            topic_id: wanted.topic_id,
            ..Default::default()
        },
        |topic| describe(&topic),
    )
}

fn describe(topic: &Topic) -> MetadataResponseTopic {
    let partition = |partition_index| MetadataResponsePartition {
        partition_index,
        leader_id: NODE_ID,
        leader_epoch: LEADER_EPOCH,
        replica_nodes: vec![NODE_ID],
        isr_nodes: vec![NODE_ID],
        ..Default::default()
    };
    MetadataResponseTopic {
        name: Some(wire::string(&topic.name)),
        topic_id: wire::uuid(topic.id),
        is_internal: topic.is_internal(),
        partitions: (0..topic.partition_count()).map(partition).collect(),
        ..Default::default()
    }
}
