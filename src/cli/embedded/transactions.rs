//! The engine's open transactions. It checks every write against its coordinator, so none can hang.

use lagtop_broker::{
    engine::{ActiveProducer, Engine, Stage},
    server::NODE_ID,
};
use lagtop_client::cluster::{self, Coordinated, OpenTransaction, Refusal, Standing};
use lagtop_common::model::{TopicPartition, Unknown};

use super::{changes::failure, reads::unknown};

pub fn producers(
    engine: &Engine,
    partition: &TopicPartition,
) -> Result<Vec<cluster::ActiveProducer>, Unknown> {
    let mut producers = engine.log(partition).map_err(unknown)?.producers();
    producers.sort_by_key(|active| active.producer.id);
    let describe = |active: ActiveProducer| cluster::ActiveProducer {
        id: active.producer.id,
        last_write: Some(active.last_seen),
    };
    Ok(producers.into_iter().map(describe).collect())
}

pub fn ids(engine: &Engine) -> Vec<(String, i64)> {
    let transactions = engine.transactions().into_iter();
    let mut ids = Vec::from_iter(transactions.map(|known| (known.id, known.producer.id)));
    ids.sort();
    ids
}

pub fn open(engine: &Engine, partition: &TopicPartition) -> Result<Vec<OpenTransaction>, Unknown> {
    let producers = engine.log(partition).map_err(unknown)?.producers();
    let describe = |active: ActiveProducer| {
        Some(OpenTransaction {
            producer_id: active.producer.id,
            producer_epoch: active.producer.epoch,
            first_offset: active.open_since?,
            last_write: Some(active.last_seen),
            last_sequence: active.last_sequence,
            coordinator_epoch: 0,
            standing: standing(engine, active.producer.id)?,
        })
    };
    let mut open: Vec<_> = producers.into_iter().filter_map(describe).collect();
    open.sort_by_key(|it| it.first_offset);
    Ok(open)
}

/// `None` if the transaction has ended since its partition was looked at.
fn standing(engine: &Engine, producer_id: i64) -> Option<Standing> {
    let Some(transaction) = engine.transaction_of(producer_id) else {
        let why = "the engine will abort it as soon as its disk takes the marker";
        return Some(Standing::Untold(Unknown::Unavailable(why.into())));
    };
    let is_ending = match transaction.stage {
        Stage::Ongoing => false,
        Stage::PrepareCommit | Stage::PrepareAbort => true,
        Stage::Empty | Stage::CompleteCommit | Stage::CompleteAbort => return None,
    };
    let named = |&(topic, number)| {
        let name = engine.topic_by_id(topic)?.name.clone();
        Some(TopicPartition::new(name, number))
    };
    Some(Standing::Known(Coordinated {
        transactional_id: transaction.id,
        coordinator: NODE_ID,
        started: transaction.started,
        timeout: transaction.timeout,
        is_ending,
        partitions: transaction.partitions.iter().filter_map(named).collect(),
    }))
}

pub fn abort(engine: &Engine, transaction: &OpenTransaction) -> Result<(), Refusal> {
    let Standing::Known(known) = &transaction.standing else {
        return Err(Refusal::not_proven_to_hang());
    };
    // A restart may have lowered the limit.
    let timeout = known.timeout.min(engine.settings().transaction_max_timeout);
    let fenced = engine.init_producer(Some(&known.transactional_id), timeout, None);
    fenced.map(drop).map_err(failure)
}
