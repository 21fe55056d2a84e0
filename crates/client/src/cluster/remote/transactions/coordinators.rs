//! What the coordinators know of some producers. Only a transactional id leads to one, so all are asked.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use futures_util::future::join_all;
use lagtop_common::{
    model::{BrokerId, TopicName, TopicPartition, Unknown},
    wire,
    wire::{
        ApiKey, ErrorCode,
        messages::{
            DescribeTransactionsRequestData, ListTransactionsRequestData,
            describe_transactions_response::TransactionState,
        },
    },
};

use super::{lease_for, time};
use crate::cluster::{
    ClusterError, Coordinated, Standing,
    remote::{
        Remote,
        miss::{Miss, Retry},
        net::Broker,
    },
};

const STATE_TOPIC: &str = "__transaction_state";

pub struct Knowledge {
    /// By producer id.
    described: HashMap<i64, (BrokerId, TransactionState)>,
    /// Why a producer that is not among them may have a coordinator all the same.
    doubt: Option<Unknown>,
}

impl Knowledge {
    pub fn standing(&self, producer_id: i64, partition: &TopicPartition) -> Standing {
        let Some((coordinator, state)) = self.described.get(&producer_id) else {
            let transactional_id = None;
            let doubt = self.doubt.clone();
            return doubt.map_or(Standing::Hanging { transactional_id }, Standing::Untold);
        };
        let transactional_id = state.transactional_id.to_string();
        let mut partitions = Vec::new();
        for listed in &state.topics {
            let topic = TopicName::from(listed.topic.as_str());
            let named = |number: &i32| TopicPartition::new(topic.clone(), *number);
            partitions.extend(listed.partitions.iter().map(named));
        }
        let is_ending = match state.transaction_state.as_str() {
            "Ongoing" if partitions.contains(partition) => false,
            "PrepareCommit" | "PrepareAbort" | "PrepareEpochFence" => true,
            "Ongoing" | "Empty" | "CompleteCommit" | "CompleteAbort" => {
                let transactional_id = Some(transactional_id);
                return Standing::Hanging { transactional_id };
            }
            newer => {
                let why = format!("its coordinator calls it {newer}, which lagtop does not know");
                return Standing::Untold(Unknown::Unavailable(why.into()));
            }
        };
        Standing::Known(Coordinated {
            transactional_id,
            coordinator: *coordinator,
            started: time(state.transaction_start_time_ms),
            timeout: Duration::from_millis(state.transaction_timeout_ms.max(0) as u64),
            is_ending,
            partitions,
        })
    }
}

impl Remote {
    pub(super) async fn ask_coordinators(&self, producers: &BTreeSet<i64>) -> Knowledge {
        let brokers = self.topology.lock().brokers.clone();
        let asked = brokers.values().map(|broker| describe(broker, producers));
        let (mut described, mut doubt) = (HashMap::new(), None);
        for (node, answer) in brokers.keys().zip(join_all(asked).await) {
            match answer {
                Ok(states) => {
                    described.extend(states.into_iter().map(|it| (it.producer_id, (*node, it))));
                }
                Err(miss) => doubt = Some(miss.why),
            }
        }
        if doubt.is_none() && producers.iter().any(|id| !described.contains_key(id)) {
            let asked: Vec<_> = brokers.into_keys().collect();
            let (sight, reach) = tokio::join!(self.sees_every_id(), self.all_coordinate(&asked));
            doubt = sight.and(reach).err();
        }
        Knowledge { described, doubt }
    }

    /// Sorted. Unknown unless every broker answers, since each lists only the ids that it coordinates.
    pub(in crate::cluster::remote) async fn list_transactional_ids(
        &self,
    ) -> Result<Result<Vec<(String, i64)>, Unknown>, ClusterError> {
        self.refresh(Some(&[])).await?;
        let brokers = self.topology.lock().brokers.clone();
        let everyone = BTreeSet::new();
        let asked: Vec<_> = brokers
            .values()
            .map(|broker| list(broker, &everyone))
            .collect();
        let lists: Result<Vec<_>, _> = join_all(asked).await.into_iter().collect();
        Ok(lists.map_err(|miss| miss.why).map(|lists| {
            let mut ids = lists.concat();
            ids.sort();
            ids
        }))
    }

    /// A broker that is down is no longer in the metadata, so nothing fails to list its transactions.
    async fn all_coordinate(&self, asked: &[BrokerId]) -> Result<(), Unknown> {
        let layouts = self.refresh(Some(&[TopicName::from(STATE_TOPIC)])).await;
        let mut layouts =
            layouts.map_err(|error| Unknown::Unavailable(error.to_string().into()))?;
        let layout = match layouts.remove(STATE_TOPIC) {
            // No transactional id was ever used here.
            Some(Err(Unknown::Missing)) => return Ok(()),
            layout => layout.ok_or_else(|| Miss::left_out().why)??,
        };
        let was_asked = |leader: &Option<_>| leader.is_some_and(|node| asked.contains(&node));
        if layout.leaders.iter().all(was_asked) {
            return Ok(());
        }
        let why = format!("a partition of {STATE_TOPIC} has no leader, so a coordinator is away");
        Err(Unknown::Unavailable(why.into()))
    }
}

fn check(broker: &Broker, error_code: i16) -> Result<(), Miss> {
    wire::check(error_code).map_err(|code: ErrorCode| {
        let why = format!("{} did not tell of its transactions: {code}", broker.name());
        Miss::unavailable(why, Retry::Never)
    })
}

/// The transactional ids of these producers, or of all if none is named.
async fn list(broker: &Broker, producers: &BTreeSet<i64>) -> Result<Vec<(String, i64)>, Miss> {
    let mut lease = lease_for(broker, ApiKey::ListTransactions).await?;
    let request = ListTransactionsRequestData::default()
        .with_producer_id_filters(producers.iter().copied().collect());
    let listed = lease.ask(&request).await?;
    check(broker, listed.error_code)?;
    let states = listed.transaction_states.iter();
    Ok(Vec::from_iter(states.map(|state| {
        (state.transactional_id.to_string(), state.producer_id)
    })))
}

async fn describe(
    broker: &Broker,
    producers: &BTreeSet<i64>,
) -> Result<Vec<TransactionState>, Miss> {
    let listed = list(broker, producers).await?;
    let ids: Vec<_> = listed.iter().map(|(id, _)| wire::string(id)).collect();
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let count = ids.len();
    let request = DescribeTransactionsRequestData::default().with_transactional_ids(ids);
    let mut lease = lease_for(broker, ApiKey::DescribeTransactions).await?;
    let states = lease.ask(&request).await?.transaction_states;
    states
        .iter()
        .try_for_each(|it| check(broker, it.error_code))?;
    if states.len() < count {
        return Err(Miss::left_out());
    }
    Ok(states)
}
