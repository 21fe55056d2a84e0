//! LeaveGroup: one member leaves, or from version 3 an operator removes several.

use lagtop_common::wire::messages::{
    LeaveGroupRequestData, LeaveGroupResponseData, MemberIdentity, MemberResponse,
};

use super::convert::{client, code, text};
use crate::{
    group::Leaver,
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: LeaveGroupRequestData = call.request()?;
    let is_batch = call.version >= 3;
    let members = match is_batch {
        true => request.members,
        false => vec![MemberIdentity::default().with_member_id(request.member_id)],
    };
    let leaver = |member: &MemberIdentity| Leaver {
        member: member.member_id.as_str().into(),
        instance_id: text(&member.group_instance_id),
    };
    let leavers: Vec<_> = members.iter().map(leaver).collect();
    let group = request.group_id.as_str().into();
    let answer = |(member, outcome): (MemberIdentity, _)| {
        MemberResponse::default()
            .with_member_id(member.member_id)
            .with_group_instance_id(member.group_instance_id)
            .with_error_code(code(outcome))
    };
    let response = LeaveGroupResponseData::default();
    let response = match call.engine.groups().leave(&group, &client(&call), &leavers) {
        Ok(outcomes) if is_batch => {
            response.with_members(members.into_iter().zip(&outcomes).map(answer).collect())
        }
        Ok(outcomes) => response.with_error_code(code(&outcomes[0])),
        Err(code) => response.with_error_code(code.code()),
    };
    call.reply(&response)
}
