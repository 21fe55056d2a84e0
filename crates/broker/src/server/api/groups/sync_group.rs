//! SyncGroup: answered once the leader of a classic group has assigned.

use bytes::Bytes;
use lagtop_common::wire::messages::{SyncGroupRequestData, SyncGroupResponseData};

use super::convert::{caller, text};
use crate::{
    group::SyncRequest,
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let sync = translate(call.request()?);
    let synced = call.engine.groups().sync(sync).await;
    // A failing disk stops commits, not reading, so the member gets its assignment either way.
    let _ = call.engine.settled().await;
    call.reply(&match synced {
        Ok(synced) => SyncGroupResponseData::default()
            .with_protocol_type(Some(synced.protocol_type.into()))
            .with_protocol_name(Some(synced.protocol.into()))
            .with_assignment(synced.assignment),
        Err(code) => SyncGroupResponseData::default().with_error_code(code.code()),
    })
}

fn translate(request: SyncGroupRequestData) -> SyncRequest {
    // Copied, or the group would keep the whole request in memory.
    let assignments = (request.assignments.iter()).map(|it| {
        (
            it.member_id.as_str().into(),
            Bytes::copy_from_slice(&it.assignment),
        )
    });
    SyncRequest {
        caller: caller(
            &request.group_id,
            &request.member_id,
            &request.group_instance_id,
            request.generation_id,
        ),
        protocol_type: text(&request.protocol_type),
        protocol: text(&request.protocol_name),
        assignments: assignments.collect(),
    }
}
