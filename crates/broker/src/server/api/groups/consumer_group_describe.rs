//! ConsumerGroupDescribe: KIP-848 groups. On the error for any other, clients try DescribeGroups.

use lagtop_common::wire::{
    ErrorCode, KafkaString, WireError,
    messages::{
        ConsumerGroupDescribeRequestData, ConsumerGroupDescribeResponseData,
        consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions},
    },
    string, uuid,
};

use super::convert::{authorized_operations, once_each};
use crate::{
    group::{ConsumerDescription, Description, MemberDescription, TopicShare},
    server::{
        api::{Call, Outcome},
        connection::Hangup,
    },
};

/// As against a classic member of a group that is changing protocol.
const CONSUMER_MEMBER: i8 = 1;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: ConsumerGroupDescribeRequestData = call.request()?;
    let mut tab = call.tab();
    let describe = |id: KafkaString| {
        let described = match call.engine.groups().describe(id.as_str()) {
            Some(Description::Consumer(description)) => group(description),
            _ => DescribedGroup::default()
                .with_error_code(ErrorCode::GroupIdNotFound.code())
                .with_error_message(Some(string("There is no consumer group of this name."))),
        };
        let encoded_bytes = described
            .encoded_len(call.version)
            .map_err(WireError::from)?;
        tab.charge::<DescribedGroup>(1 + described.members.len(), encoded_bytes)?;
        Ok(described
            .with_group_id(id)
            .with_authorized_operations(authorized_operations(
                request.include_authorized_operations,
            )))
    };
    let ids = once_each(request.group_ids, KafkaString::clone);
    let groups = ids
        .into_iter()
        .map(describe)
        .collect::<Result<_, Hangup>>()?;
    call.reply(&ConsumerGroupDescribeResponseData::default().with_groups(groups))
}

fn group(group: ConsumerDescription) -> DescribedGroup {
    DescribedGroup::default()
        .with_group_state(string(group.state.label()))
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.target_epoch)
        .with_assignor_name(string(group.assignor))
        .with_members(group.members.into_iter().map(member).collect())
}

fn member(member: MemberDescription) -> Member {
    let metadata = member.metadata;
    Member::default()
        .with_member_id(string(&member.id))
        .with_instance_id(metadata.instance_id.map(Into::into))
        .with_rack_id(metadata.rack.map(Into::into))
        .with_member_epoch(member.epoch)
        .with_client_id(metadata.client_id.into())
        .with_client_host(metadata.host.into())
        .with_subscribed_topic_names(metadata.topics.iter().map(|it| string(it)).collect())
        .with_subscribed_topic_regex(metadata.regex.map(Into::into))
        .with_assignment(assignment(member.assigned))
        .with_target_assignment(assignment(member.target))
        .with_member_type(CONSUMER_MEMBER)
}

fn assignment(shares: Vec<TopicShare>) -> Assignment {
    let topics = shares.into_iter().map(|share| {
        TopicPartitions::default()
            .with_topic_id(uuid(share.id))
            .with_topic_name(string(&share.name))
            .with_partitions(share.partitions)
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
