//! ListTransactions: every transactional id, or those of the given states, producers and age.

use std::collections::HashSet;

use lagtop_common::wire::messages::{
    ListTransactionsRequestData,
    list_transactions_response::{ListTransactionsResponseData, TransactionState},
};

use super::{Call, Outcome};
use crate::engine::Transaction;

const KAFKA_STATES: [&str; 8] = [
    "Empty",
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "CompleteCommit",
    "CompleteAbort",
    "Dead",
    "PrepareEpochFence",
];

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: ListTransactionsRequestData = call.request()?;
    let states: HashSet<_> = request.state_filters.iter().map(|it| it.as_str()).collect();
    let producers: HashSet<_> = request.producer_id_filters.iter().collect();
    let (now, least_ms) = (call.engine.now(), request.duration_filter);
    let is_wanted = |it: &Transaction| {
        (states.is_empty() || states.contains(format!("{:?}", it.stage).as_str()))
            && (producers.is_empty() || producers.contains(&it.producer.id))
            && (least_ms < 0 || it.started.is_some_and(|since| now.0 - since.0 > least_ms))
    };
    let (mut listed, mut tab) = (call.engine.transactions(), call.tab());
    listed.retain(is_wanted);
    tab.charge::<TransactionState>(listed.len(), listed.iter().map(|it| it.id.len()).sum())?;
    let listed = listed.into_iter().map(|it| {
        TransactionState::default()
            .with_transactional_id(it.id.into())
            .with_producer_id(it.producer.id)
            .with_transaction_state(format!("{:?}", it.stage).into())
    });
    let unknown = (request.state_filters.iter()).filter(|it| !KAFKA_STATES.contains(&it.as_str()));
    call.reply(
        &ListTransactionsResponseData::default()
            .with_unknown_state_filters(unknown.cloned().collect())
            .with_transaction_states(listed.collect()),
    )
}
