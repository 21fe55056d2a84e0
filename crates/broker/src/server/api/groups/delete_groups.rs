//! DeleteGroups: removes empty groups with all their offsets.

use lagtop_common::wire::{
    KafkaString,
    messages::{DeletableGroupResult, DeleteGroupsRequestData, DeleteGroupsResponseData},
};

use super::convert::{code_for, once_each};
use crate::{
    engine::groups::{NOT_STORED, unless_lost},
    server::api::{Call, Outcome},
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: DeleteGroupsRequestData = call.request()?;
    let ids = once_each(request.groups_names, KafkaString::clone);
    let delete = |id: &KafkaString| {
        let deleted = call.engine.groups().delete_group(&id.as_str().into());
        deleted.unwrap_or(Err(NOT_STORED))
    };
    let outcomes = ids.iter().map(delete).collect();
    let outcomes = unless_lost(outcomes, &call.engine.synced().await);
    let results = ids.into_iter().zip(&outcomes).map(|(id, outcome)| {
        DeletableGroupResult::default()
            .with_group_id(id)
            .with_error_code(code_for(call.client_id, outcome))
    });
    call.reply(&DeleteGroupsResponseData::default().with_results(results.collect()))
}
