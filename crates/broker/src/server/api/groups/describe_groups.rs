//! DescribeGroups: classic groups. Any other reads as dead, which is an error only from version 6.

use bytes::Bytes;
use lagtop_common::{
    format::offsets_topic::{ClassicGroup, ClassicMember},
    model::GroupState,
    wire::{
        ErrorCode, KafkaString, WireError,
        messages::{
            DescribeGroupsRequestData, DescribeGroupsResponseData,
            describe_groups_response::{DescribedGroup, DescribedGroupMember},
        },
        string,
    },
};

use super::convert::{authorized_operations, once_each};
use crate::{
    group::Description,
    server::{
        api::{Call, Outcome},
        connection::Hangup,
    },
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: DescribeGroupsRequestData = call.request()?;
    let mut tab = call.tab();
    let describe = |id: KafkaString| {
        let dead = DescribedGroup::default().with_group_state(string(GroupState::Dead.label()));
        let described = match call.engine.groups().describe(id.as_str()) {
            Some(Description::Classic(state, group)) => classic(&state, group),
            _ if call.version < 6 => dead,
            _ => dead
                .with_error_code(ErrorCode::GroupIdNotFound.code())
                .with_error_message(Some(string("There is no classic group of this name."))),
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
    let ids = once_each(request.groups, KafkaString::clone);
    let groups = ids
        .into_iter()
        .map(describe)
        .collect::<Result<_, Hangup>>()?;
    call.reply(&DescribeGroupsResponseData::default().with_groups(groups))
}

/// The protocol and the subscriptions are told only of a stable group.
fn classic(state: &GroupState, group: ClassicGroup) -> DescribedGroup {
    let is_stable = *state == GroupState::Stable;
    let member = |member: ClassicMember| {
        DescribedGroupMember::default()
            .with_member_id(string(&member.id))
            .with_group_instance_id(member.instance_id.map(Into::into))
            .with_client_id(member.client_id.into())
            .with_client_host(member.host.into())
            .with_member_metadata(if is_stable {
                member.subscription
            } else {
                Bytes::new()
            })
            .with_member_assignment(member.assignment)
    };
    DescribedGroup::default()
        .with_group_state(string(state.label()))
        .with_protocol_type(group.protocol_type.into())
        .with_protocol_data(
            group
                .protocol
                .filter(|_| is_stable)
                .unwrap_or_default()
                .into(),
        )
        .with_members(group.members.into_iter().map(member).collect())
}
