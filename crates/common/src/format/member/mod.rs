//! The payloads that classic consumers exchange through the coordinator: subscriptions and assignments.
//!
//! Each version only appends fields, so a newer payload is read as the newest that we know, and one whose
//! tail is damaged still gives its topics.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{
    model::{TopicName, TopicPartition},
    wire::messages::{
        consumer_protocol_assignment as assignment, consumer_protocol_subscription as subscription,
    },
};

/// The protocol type of groups whose payloads this module reads.
pub const CONSUMER_PROTOCOL: &str = "consumer";

const NEWEST_VERSION: i16 = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscription {
    pub topics: Vec<TopicName>,
    /// What a cooperative member still holds.
    pub owned: Vec<TopicPartition>,
    /// The generation in which it was given `owned`. The member says so itself: only a hint.
    pub generation: Option<i32>,
}

impl Subscription {
    /// `None` when the payload is empty or not a subscription.
    pub fn decode(payload: &Bytes) -> Option<Self> {
        let (version, body) = split_version(payload)?;
        let read = |version| {
            subscription::ConsumerProtocolSubscriptionData::read(&mut body.clone(), version).ok()
        };
        let data = (0..=version).rev().find_map(read)?;
        let owned = data.owned_partitions.iter();
        Some(Self {
            topics: data.topics.iter().map(|it| it.as_str().into()).collect(),
            owned: flatten(owned.map(|it| (it.topic.as_str(), &it.partitions))),
            generation: (data.generation_id >= 0).then_some(data.generation_id),
        })
    }

    pub fn encode(&self) -> Bytes {
        let owned = by_topic(&self.owned).map(|(topic, partitions)| {
            subscription::TopicPartition::default()
                .with_topic(topic.into())
                .with_partitions(partitions)
        });
        let topics = self.topics.iter().map(|it| it.as_str().to_owned().into());
        let data = subscription::ConsumerProtocolSubscriptionData::default()
            .with_topics(topics.collect())
            .with_owned_partitions(owned.collect())
            .with_generation_id(self.generation.unwrap_or(-1));
        with_version(|buffer| data.write(buffer, NEWEST_VERSION).is_ok())
    }
}

/// The partitions, sorted. An empty payload assigns nothing; `None` when it is not an assignment.
pub fn decode_assignment(payload: &Bytes) -> Option<Vec<TopicPartition>> {
    if payload.is_empty() {
        return Some(Vec::new());
    }
    let (version, mut body) = split_version(payload)?;
    let data = assignment::ConsumerProtocolAssignmentData::read(&mut body, version).ok()?;
    let topics = data.assigned_partitions.iter();
    Some(flatten(
        topics.map(|it| (it.topic.as_str(), &it.partitions)),
    ))
}

pub fn encode_assignment(partitions: &[TopicPartition]) -> Bytes {
    let topics = by_topic(partitions).map(|(topic, partitions)| {
        assignment::TopicPartition::default()
            .with_topic(topic.into())
            .with_partitions(partitions)
    });
    let data = assignment::ConsumerProtocolAssignmentData::default()
        .with_assigned_partitions(topics.collect());
    with_version(|buffer| data.write(buffer, NEWEST_VERSION).is_ok())
}

fn split_version(payload: &Bytes) -> Option<(i16, Bytes)> {
    let mut body = payload.clone();
    let version = body.try_get_i16().ok().filter(|version| *version >= 0)?;
    Some((version.min(NEWEST_VERSION), body))
}

/// Only a name longer than any topic's cannot be written. The payload is then empty, and names nothing.
fn with_version(write: impl FnOnce(&mut BytesMut) -> bool) -> Bytes {
    let mut buffer = BytesMut::new();
    buffer.put_i16(NEWEST_VERSION);
    if !write(&mut buffer) {
        buffer.clear();
    }
    buffer.freeze()
}

fn flatten<'a>(topics: impl Iterator<Item = (&'a str, &'a Vec<i32>)>) -> Vec<TopicPartition> {
    let mut all = Vec::new();
    for (topic, partitions) in topics {
        let topic = TopicName::from(topic);
        all.extend(
            partitions
                .iter()
                .map(|&partition| TopicPartition::new(topic.clone(), partition)),
        );
    }
    all.sort_unstable();
    all.dedup();
    all
}

fn by_topic(partitions: &[TopicPartition]) -> impl Iterator<Item = (String, Vec<i32>)> {
    let mut topics = std::collections::BTreeMap::<&str, Vec<i32>>::new();
    for each in partitions {
        topics.entry(&each.topic).or_default().push(each.partition);
    }
    topics
        .into_iter()
        .map(|(topic, partitions)| (topic.to_owned(), partitions))
}

#[cfg(test)]
mod tests;
