//! ConsumerGroupHeartbeat: all that a member of a KIP-848 group says about its membership.

use std::collections::BTreeSet;

use lagtop_common::{
    format::offsets_topic::PartitionId,
    model::TopicId,
    wire::{
        messages::{
            ConsumerGroupHeartbeatRequestData, ConsumerGroupHeartbeatResponseData,
            consumer_group_heartbeat_response::{Assignment, TopicPartitions},
        },
        string, topic_id, uuid,
    },
};

use super::convert::{client, text, timeout};
use crate::{
    engine::Engine,
    group::{ConsumerHeartbeat, whole_millis},
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request = call.request()?;
    let request = translate(request, &call);
    let is_slow = request.regex.as_ref().is_some_and(|it| !it.is_empty());
    let beat = move |engine: &Engine| engine.groups().consumer_heartbeat(request);
    let reply = match is_slow {
        true => call.blocking(&call.shared.matching, beat).await?,
        false => beat(call.engine),
    };
    if reply.as_ref().is_ok_and(|reply| reply.assignment.is_some()) {
        // A failing disk stops commits, not reading, so the member gets its assignment either way.
        let _ = call.engine.settled().await;
    }
    let response = ConsumerGroupHeartbeatResponseData::default();
    call.reply(&match reply {
        Ok(reply) => response
            .with_member_id(Some(string(&reply.member)))
            .with_member_epoch(reply.epoch)
            .with_heartbeat_interval_ms(whole_millis(reply.interval))
            .with_assignment(reply.assignment.map(assignment)),
        Err(refused) => response
            .with_error_code(refused.code.code())
            .with_error_message(refused.reason.map(string)),
    })
}

fn translate(request: ConsumerGroupHeartbeatRequestData, call: &Call) -> ConsumerHeartbeat {
    let owned = request.topic_partitions.map(|topics| {
        let partitions = topics.iter().flat_map(|topic| {
            let id = topic_id(topic.topic_id).unwrap_or(TopicId([0; 16]));
            topic
                .partitions
                .iter()
                .map(move |&partition| (id, partition))
        });
        partitions.collect()
    });
    let topics = request.subscribed_topic_names;
    ConsumerHeartbeat {
        group: request.group_id.as_str().into(),
        member: request.member_id.as_str().into(),
        epoch: request.member_epoch,
        instance_id: text(&request.instance_id),
        rack: text(&request.rack_id),
        client: client(call),
        rebalance_timeout: (request.rebalance_timeout_ms != -1)
            .then(|| timeout(request.rebalance_timeout_ms)),
        topics: topics.map(|names| names.iter().map(|it| it.as_str().into()).collect()),
        regex: text(&request.subscribed_topic_regex),
        assignor: text(&request.server_assignor),
        owned,
        matches: Default::default(),
    }
}

fn assignment(partitions: BTreeSet<PartitionId>) -> Box<Assignment> {
    let partitions = Vec::from_iter(partitions);
    let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|topic| {
        TopicPartitions::default()
            .with_topic_id(uuid(topic[0].0))
            .with_partitions(topic.iter().map(|(_, partition)| *partition).collect())
    });
    Box::new(Assignment::default().with_topic_partitions(topics.collect()))
}
