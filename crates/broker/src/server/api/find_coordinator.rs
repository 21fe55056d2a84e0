//! FindCoordinator: always this broker, for groups and for transactions.

use lagtop_common::{
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{Call, Outcome};
use crate::server::NODE_ID;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const FIRST_BATCHED_VERSION: i16 = 4;
/// An empty key takes one byte in the request, and over a hundred in memory.
const MAX_KEYS: usize = 200_000;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: FindCoordinatorRequestData = call.request()?;
    if request.coordinator_keys.len() > MAX_KEYS {
        return Err(wire::WireError::TooManyEntries.into());
    }
    let found = match request.key_type {
        GROUP | TRANSACTION => Coordinator::default()
            .with_node_id(NODE_ID)
            .with_host(wire::string(&call.broker.host))
            .with_port(call.broker.port.into()),
        _ => Coordinator::default()
            .with_node_id(-1)
            .with_port(-1)
            .with_error_code(ErrorCode::InvalidRequest.code()),
    }
    .with_error_message(None);
    let response = FindCoordinatorResponseData::default().with_error_message(None);
    call.reply(&if call.version >= FIRST_BATCHED_VERSION {
        let keys = request.coordinator_keys.into_iter();
        response.with_coordinators(keys.map(|key| found.clone().with_key(key)).collect())
    } else {
        let Coordinator {
            node_id,
            host,
            port,
            error_code,
            ..
        } = found;
        FindCoordinatorResponseData {
            node_id,
            host,
            port,
            error_code,
            ..response
        }
    })
}
