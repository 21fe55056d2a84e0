//! From the four describe replies to the model's groups and members.

use std::collections::HashMap;

use lagtop_common::{
    format::member::{CONSUMER_PROTOCOL, Subscription, decode_assignment},
    model::{
        GroupId, GroupKind, GroupSnapshot, GroupState, Member, TopicName, TopicPartition, Unknown,
    },
    wire::{
        ErrorCode, KafkaString,
        messages::{
            consumer_group_describe_response as consumer, describe_groups_response as classic,
            share_group_describe_response as share, streams_group_describe_response as streams,
        },
    },
};

use crate::cluster::remote::miss::{Miss, Right};

pub type Described = (GroupId, Result<GroupSnapshot, Miss>);

/// Tasks multiply by source topics, so a small reply could otherwise fill the memory.
const MAX_PARTITIONS_PER_STREAMS_GROUP: usize = 200_000;

pub fn classic_kind(protocol_type: &str) -> GroupKind {
    match protocol_type {
        "" => GroupKind::Simple,
        CONSUMER_PROTOCOL => GroupKind::Classic,
        "connect" => GroupKind::Connect,
        other => GroupKind::Other(other.to_owned()),
    }
}

pub fn classic(group: &classic::DescribedGroup) -> Described {
    let kind = classic_kind(group.protocol_type.as_str());
    let members = group.members.iter().map(|entry| {
        let mut member = member(
            &entry.member_id,
            &entry.group_instance_id,
            &entry.client_id,
            &entry.client_host,
        );
        if kind == GroupKind::Classic {
            member.subscription =
                Subscription::decode(&entry.member_metadata).map(|found| found.topics);
            member.assignment = decode_assignment(&entry.member_assignment).unwrap_or_default();
        }
        member
    });
    let details = GroupSnapshot {
        members: members.collect(),
        assignor: unless_blank(&group.protocol_data),
        kind,
        ..Default::default()
    };
    described(
        &group.group_id,
        group.error_code,
        &group.group_state,
        details,
    )
}

pub fn consumer(group: &consumer::DescribedGroup) -> Described {
    let members = group.members.iter().map(|entry| {
        let assigned = entry.assignment.topic_partitions.iter();
        let assignment =
            sorted(assigned.flat_map(|topic| partitions(&topic.topic_name, &topic.partitions)));
        let mut subscription = names(&entry.subscribed_topic_names);
        // The broker does not say what a pattern matched; the assignment shows at least a part.
        if entry
            .subscribed_topic_regex
            .as_ref()
            .is_some_and(|pattern| !pattern.is_empty())
        {
            subscription = sorted(
                subscription
                    .into_iter()
                    .chain(assignment.iter().map(|each| each.topic.clone())),
            );
        }
        Member {
            subscription: Some(subscription),
            assignment,
            ..member(
                &entry.member_id,
                &entry.instance_id,
                &entry.client_id,
                &entry.client_host,
            )
        }
    });
    let details = GroupSnapshot {
        kind: GroupKind::Consumer,
        assignor: unless_blank(&group.assignor_name),
        epoch: Some(group.group_epoch),
        members: members.collect(),
        ..Default::default()
    };
    described(
        &group.group_id,
        group.error_code,
        &group.group_state,
        details,
    )
}

/// A task reads the partition of its number in every source topic of its subtopology.
pub fn streams(group: &streams::DescribedGroup) -> Described {
    let subtopologies = group
        .topology
        .iter()
        .flat_map(|topology| topology.subtopologies.iter().flatten());
    let sources: HashMap<_, Vec<_>> = subtopologies
        .map(|each| {
            let repartitioned = each
                .repartition_source_topics
                .iter()
                .map(|topic| &topic.name);
            (
                &each.subtopology_id,
                each.source_topics.iter().chain(repartitioned).collect(),
            )
        })
        .collect();
    let mut room = MAX_PARTITIONS_PER_STREAMS_GROUP;
    let members = group.members.iter().map(|entry| {
        let assigned = entry.assignment.active_tasks.iter().flat_map(|tasks| {
            let topics = sources.get(&tasks.subtopology_id).into_iter().flatten();
            topics.flat_map(|topic| partitions(topic, &tasks.partitions))
        });
        let assignment = sorted(assigned.take(room));
        room -= assignment.len();
        Member {
            subscription: Some(sorted(assignment.iter().map(|each| each.topic.clone()))),
            assignment,
            ..member(
                &entry.member_id,
                &entry.instance_id,
                &entry.client_id,
                &entry.client_host,
            )
        }
    });
    let details = GroupSnapshot {
        kind: GroupKind::Streams,
        epoch: Some(group.group_epoch),
        members: members.collect(),
        ..Default::default()
    };
    described(
        &group.group_id,
        group.error_code,
        &group.group_state,
        details,
    )
}

/// Several members may be assigned one partition.
pub fn share(group: &share::DescribedGroup) -> Described {
    let members = group.members.iter().map(|entry| Member {
        subscription: Some(names(&entry.subscribed_topic_names)),
        assignment: sorted(
            (entry.assignment.topic_partitions.iter())
                .flat_map(|topic| partitions(&topic.topic_name, &topic.partitions)),
        ),
        ..member(
            &entry.member_id,
            &None,
            &entry.client_id,
            &entry.client_host,
        )
    });
    let details = GroupSnapshot {
        kind: GroupKind::Share,
        assignor: unless_blank(&group.assignor_name),
        epoch: Some(group.group_epoch),
        members: members.collect(),
        ..Default::default()
    };
    described(
        &group.group_id,
        group.error_code,
        &group.group_state,
        details,
    )
}

fn described(
    id: &KafkaString,
    error_code: i16,
    state: &KafkaString,
    mut details: GroupSnapshot,
) -> Described {
    let id = GroupId::from(id.as_str());
    let state = GroupState::from_label(state.as_str());
    details.members.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    let outcome = match error_code.into() {
        ErrorCode::None if state == GroupState::Dead => Err(Unknown::Missing.into()),
        // This kind of group is switched off.
        ErrorCode::UnsupportedVersion => Err(Unknown::Missing.into()),
        // Only a classic group can be named "".
        ErrorCode::InvalidGroupId if id.is_empty() => Err(Unknown::Missing.into()),
        ErrorCode::TopicAuthorizationFailed => Err(Unknown::Denied(
            format!("Describe on every topic that group {} reads", id.as_str()).into(),
        )
        .into()),
        _ => Right::Describe
            .check_group(error_code, &id)
            .map(|()| GroupSnapshot {
                id: id.clone(),
                state,
                ..details
            }),
    };
    (id, outcome)
}

fn member(
    id: &KafkaString,
    instance_id: &Option<KafkaString>,
    client_id: &KafkaString,
    host: &KafkaString,
) -> Member {
    Member {
        id: id.as_str().into(),
        instance_id: instance_id.as_ref().map(ToString::to_string),
        client_id: client_id.to_string(),
        host: host.to_string(),
        ..Default::default()
    }
}

fn unless_blank(text: &KafkaString) -> Option<String> {
    (!text.is_empty()).then(|| text.to_string())
}

fn names(topics: &[KafkaString]) -> Vec<TopicName> {
    sorted(topics.iter().map(|topic| topic.as_str().into()))
}

fn partitions(topic: &KafkaString, numbers: &[i32]) -> impl Iterator<Item = TopicPartition> {
    let topic = TopicName::from(topic.as_str());
    numbers
        .iter()
        .map(move |&number| TopicPartition::new(topic.clone(), number))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}
