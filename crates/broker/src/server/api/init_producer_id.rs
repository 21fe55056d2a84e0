//! InitProducerId, for idempotent and for transactional producers.

use std::time::Duration;

use lagtop_common::{
    format::batch::Producer,
    wire::{KafkaString, messages::*},
};

use super::{Call, Outcome};
use crate::engine::Engine;

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: InitProducerIdRequestData = call.request()?;
    let timeout = Duration::from_millis(request.transaction_timeout_ms.max(0) as u64);
    let (id, epoch) = (request.producer_id, request.producer_epoch);
    let current = (id >= 0).then_some(Producer { id, epoch });
    let init = move |engine: &Engine| {
        engine.init_producer(
            request.transactional_id.as_ref().map(KafkaString::as_str),
            timeout,
            current,
        )
    };
    let outcome = call.syncing(init).await?;
    let error_code = call.transaction_code(&outcome, 4);
    let producer = outcome.unwrap_or(Producer { id: -1, epoch: -1 });
    call.reply(&InitProducerIdResponseData {
        error_code,
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        ..Default::default()
    })
}
