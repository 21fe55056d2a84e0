//! Heartbeat: keeps a classic member's session alive, and tells it of a rebalance.

use super::convert::{caller, code};
use crate::{
    broker::server::api::{Call, Outcome},
    common::wire::messages::{HeartbeatRequestData, HeartbeatResponseData},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: HeartbeatRequestData = call.request()?;
    let caller = caller(
        &request.group_id,
        &request.member_id,
        &request.group_instance_id,
        request.generation_id,
    );
    let outcome = call.engine.groups().heartbeat(&caller);
    call.reply(&HeartbeatResponseData::default().with_error_code(code(&outcome)))
}
