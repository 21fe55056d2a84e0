//! AddOffsetsToTxn. All groups share one partition of offsets, so the group makes no difference.

use lagtop_common::{format::batch::Producer, wire::messages::*};

use super::{Call, Outcome};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: AddOffsetsToTxnRequestData = call.request()?;
    let producer = Producer {
        id: request.producer_id,
        epoch: request.producer_epoch,
    };
    let id = &request.transactional_id;
    let added = (call.fence_older_client(id)).and_then(|()| {
        call.engine
            .add_offsets_to_transaction(id.as_str(), producer)
    });
    call.reply(
        &AddOffsetsToTxnResponseData::default().with_error_code(call.transaction_code(&added, 2)),
    )
}
