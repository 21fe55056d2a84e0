//! Translations that several requests share.

use std::{collections::HashSet, hash::Hash, time::Duration};

use lagtop_common::{
    model::{Offset, TopicName, TopicPartition},
    wire::{ErrorCode, KafkaString},
};

use crate::{
    engine::groups::NOT_STORED,
    group::{Caller, Client, PartitionCommit},
    server::api::Call,
};

pub fn client(call: &Call) -> Client {
    Client {
        id: call.client_id.to_owned(),
        host: call.client_host.to_owned(),
    }
}

pub fn caller(
    group: &KafkaString,
    member: &KafkaString,
    instance_id: &Option<KafkaString>,
    generation: i32,
) -> Caller {
    Caller {
        group: group.as_str().into(),
        member: member.as_str().into(),
        instance_id: text(instance_id),
        generation,
    }
}

pub fn text(optional: &Option<KafkaString>) -> Option<String> {
    optional.as_ref().map(|text| text.as_str().to_owned())
}

/// A negative timeout is none at all.
pub fn timeout(millis: impl Into<i64>) -> Duration {
    Duration::from_millis(millis.into().max(0) as u64)
}

pub fn code<T>(outcome: &Result<T, ErrorCode>) -> i16 {
    outcome.as_ref().map_or_else(ErrorCode::code, |_| 0)
}

pub fn partitions(
    topic: &KafkaString,
    numbers: impl Iterator<Item = i32>,
) -> impl Iterator<Item = TopicPartition> {
    let topic = TopicName::from(topic.as_str());
    numbers.map(move |number| TopicPartition::new(topic.clone(), number))
}

pub fn partition_commit(
    partition: TopicPartition,
    offset: Offset,
    leader_epoch: i32,
    metadata: &Option<KafkaString>,
) -> PartitionCommit {
    let metadata = metadata.as_ref().filter(|metadata| !metadata.is_empty());
    PartitionCommit {
        partition,
        offset,
        leader_epoch: (leader_epoch >= 0).then_some(leader_epoch),
        metadata: metadata.map(|metadata| metadata.as_str().into()),
    }
}

/// What is named twice is answered once, or a small request could ask for an answer of any size.
pub fn once_each<T, K: Eq + Hash>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(key(item)));
    items
}

/// With no access control, anyone may read, delete and describe a group: operations 3, 6 and 8.
pub fn authorized_operations(were_asked_for: bool) -> i32 {
    if were_asked_for {
        1 << 3 | 1 << 6 | 1 << 8
    } else {
        i32::MIN
    }
}

/// Clients retry on [`NOT_STORED`]. lagtop reports to a person, and is told the cause.
pub fn code_for<T>(client_id: &str, outcome: &Result<T, ErrorCode>) -> i16 {
    match outcome {
        Err(NOT_STORED) if client_id == "lagtop" => ErrorCode::KafkaStorageError.code(),
        outcome => code(outcome),
    }
}
