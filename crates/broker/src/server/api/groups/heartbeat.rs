//! Heartbeat: keeps a classic member's session alive, and tells it of a rebalance.

use lagtop_common::wire::messages::{HeartbeatRequestData, HeartbeatResponseData};

use super::convert::{caller, code};
use crate::server::api::{Call, Outcome};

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
