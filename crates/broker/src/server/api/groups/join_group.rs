//! JoinGroup: answered once all the members of a classic group have gathered.

use bytes::Bytes;
use lagtop_common::wire::{
    KafkaString,
    messages::{
        JoinGroupRequestData, JoinGroupRequestProtocol, JoinGroupResponseData,
        JoinGroupResponseMember,
    },
    string,
};

use super::convert::{client, text, timeout};
use crate::{
    group::{Join, Joined, JoinedMember, Protocol},
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request = call.request()?;
    let join = translate(request, &call);
    let asker = join.member.clone();
    let response = match call.engine.groups().join(join).await {
        Ok(joined) => accepted(joined),
        Err(refused) => JoinGroupResponseData::default()
            .with_error_code(refused.code.code())
            .with_generation_id(-1)
            .with_protocol_name((call.version < 7).then(KafkaString::default))
            .with_member_id(string(&refused.member.unwrap_or(asker))),
    };
    call.reply(&response)
}

fn translate(request: JoinGroupRequestData, call: &Call) -> Join {
    // Copied, or the group would keep the whole request in memory.
    let protocol = |offered: &JoinGroupRequestProtocol| Protocol {
        name: offered.name.as_str().to_owned(),
        metadata: Bytes::copy_from_slice(&offered.metadata),
    };
    Join {
        group: request.group_id.as_str().into(),
        member: request.member_id.as_str().into(),
        instance_id: text(&request.group_instance_id),
        client: client(call),
        session_timeout: timeout(request.session_timeout_ms),
        rebalance_timeout: timeout(match call.version {
            0 => request.session_timeout_ms,
            _ => request.rebalance_timeout_ms,
        }),
        protocol_type: request.protocol_type.as_str().to_owned(),
        protocols: request.protocols.iter().map(protocol).collect(),
        id_first: call.version >= 4,
        can_skip_assignment: call.version >= 9,
    }
}

fn accepted(joined: Joined) -> JoinGroupResponseData {
    let member = |member: JoinedMember| {
        JoinGroupResponseMember::default()
            .with_member_id(string(&member.id))
            .with_group_instance_id(member.instance_id.map(Into::into))
            .with_metadata(member.metadata)
    };
    JoinGroupResponseData::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(joined.protocol_type.into()))
        .with_protocol_name(Some(joined.protocol.into()))
        .with_leader(string(&joined.leader))
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(string(&joined.member))
        .with_members(joined.members.into_iter().map(member).collect())
}
