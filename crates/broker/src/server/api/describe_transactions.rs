//! DescribeTransactions: the state of some transactional ids, and the partitions that each has open.

use lagtop_common::{
    wire,
    wire::{
        ErrorCode,
        messages::{
            DescribeTransactionsRequestData,
            describe_transactions_response::{
                DescribeTransactionsResponseData, TopicData, TransactionState,
            },
        },
    },
};

use super::{Call, Outcome};
use crate::engine::{Engine, Transaction};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: DescribeTransactionsRequestData = call.request()?;
    let (mut states, mut tab) = (Vec::new(), call.tab());
    for id in request.transactional_ids {
        let refused = |code: ErrorCode| TransactionState::default().with_error_code(code.code());
        let state = match call.engine.transaction(id.as_str()) {
            Some(transaction) => state(call.engine, &transaction),
            None if id.is_empty() => refused(ErrorCode::InvalidRequest),
            None => refused(ErrorCode::TransactionalIdNotFound),
        };
        let bytes = state.encoded_len(call.version);
        tab.charge::<TransactionState>(
            1 + state.topics.len(),
            bytes.map_err(wire::WireError::from)?,
        )?;
        states.push(state.with_transactional_id(id));
    }
    call.reply(&DescribeTransactionsResponseData::default().with_transaction_states(states))
}

fn state(engine: &Engine, transaction: &Transaction) -> TransactionState {
    let by_topic = transaction.partitions.chunk_by(|a, b| a.0 == b.0);
    let topics = by_topic.filter_map(|partitions| {
        let topic = engine.topic_by_id(partitions[0].0)?;
        let numbers = partitions.iter().map(|(_, number)| *number);
        let data = TopicData::default().with_topic(wire::string(&topic.name));
        Some(data.with_partitions(numbers.collect()))
    });
    TransactionState::default()
        .with_transaction_state(format!("{:?}", transaction.stage).into())
        .with_transaction_timeout_ms(transaction.timeout.as_millis() as i32)
        .with_transaction_start_time_ms(transaction.started.map_or(-1, |since| since.0))
        .with_producer_id(transaction.producer.id)
        .with_producer_epoch(transaction.producer.epoch)
        .with_topics(topics.collect())
}
