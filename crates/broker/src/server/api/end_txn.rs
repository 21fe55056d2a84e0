//! EndTxn. The reply comes after the markers are written, so the next transaction never has to wait.

use lagtop_common::{format::batch::Producer, wire::messages::*};

use super::{Call, Outcome};
use crate::engine::Engine;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: EndTxnRequestData = call.request()?;
    let (id, epoch) = (request.producer_id, request.producer_epoch);
    let allowed = call.fence_older_client(&request.transactional_id);
    let end = move |engine: &Engine| {
        allowed?;
        engine.end_transaction(
            request.transactional_id.as_str(),
            Producer { id, epoch },
            request.committed,
        )
    };
    let ended = call.syncing(end).await?;
    call.reply(&EndTxnResponseData::default().with_error_code(call.transaction_code(&ended, 2)))
}
