//! One request as its handler sees it, and the small conversions that many handlers share.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use bytes::{Bytes, BytesMut};
use lagtop_common::{
    model::Isolation,
    wire,
    wire::{ErrorCode, KafkaString, Message, RequestHeader},
};
use tokio::sync::Semaphore;

use super::Outcome;
use crate::{
    engine,
    engine::{Engine, LEADER_EPOCH},
    server::{
        Endpoint, Shared,
        budget::Tab,
        connection::{Hangup, Peer},
    },
};

pub struct Call<'a> {
    pub engine: &'a Arc<Engine>,
    pub version: i16,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub(super) broker: &'a Endpoint,
    pub(super) shared: &'a Shared,
    pub(super) header: &'a RequestHeader,
    pub(super) body: Bytes,
}

/// A whole frame in parts, none of them empty. No parts, no reply.
#[derive(Default)]
pub struct Reply {
    pub parts: Vec<Bytes>,
    /// How much of it is on the heap rather than in a map.
    pub allocated_bytes: usize,
}

impl Reply {
    pub(super) fn encode(request: &RequestHeader, response: &impl Message) -> Outcome {
        let mut buffer = BytesMut::with_capacity(128);
        wire::encode_response(&mut buffer, request, response)?;
        Ok(Self {
            allocated_bytes: buffer.len(),
            parts: vec![buffer.freeze()],
        })
    }
}

impl<'a> Call<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        peer: &'a Peer,
        header: &'a RequestHeader,
        body: Bytes,
    ) -> Self {
        Self {
            engine: &shared.engine,
            version: header.version,
            client_id: header.client_id.as_str(),
            client_host: &peer.host,
            broker: &peer.broker,
            shared,
            header,
            body,
        }
    }

    pub fn request<R: Message>(&mut self) -> Result<R, Hangup> {
        Ok(R::decode(&mut self.body, self.version)?)
    }

    /// Keep it until the reply is made.
    pub fn tab(&self) -> Tab<'a> {
        Tab::new(&self.shared.budget)
    }

    pub fn reply(&self, response: &impl Message) -> Outcome {
        Reply::encode(self.header, response)
    }

    /// Runs work that syncs, off the runtime's workers.
    pub(super) async fn syncing<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, Hangup> {
        self.blocking(&self.shared.syncing, work).await
    }

    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        lane: &Arc<Semaphore>,
        work: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, Hangup> {
        let (turn, engine) = (lane.clone().acquire_owned().await, self.engine.clone());
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&engine)
        });
        Ok(task.await.map_err(engine::Error::from)?)
    }

    /// The code for a transaction request, in which `PRODUCER_FENCED` exists only from some version on.
    pub(super) fn transaction_code<T>(
        &self,
        outcome: &Result<T, engine::Error>,
        fenced_since: i16,
    ) -> i16 {
        let Err(error) = outcome else { return 0 };
        self.engine.complain(error);
        match error.code {
            ErrorCode::ProducerFenced if self.version < fenced_since => {
                ErrorCode::InvalidProducerEpoch.code()
            }
            // Kafka's answer to the commit of a transaction that has timed out.
            ErrorCode::TransactionAbortable => ErrorCode::InvalidTxnState.code(),
            code => code.code(),
        }
    }

    /// On Kafka, only clients of its newer transaction protocol outlive a timeout. Here they are known by
    /// sending the newest version, and the others are fenced as they would be there.
    pub(super) fn fence_older_client(&self, id: &KafkaString) -> Result<(), engine::Error> {
        const NEWEST_VERSION: i16 = 3;
        if self.version < NEWEST_VERSION && self.engine.has_timed_out(id.as_str()) {
            let reason = "the transaction timed out";
            return Err(engine::Error::new(ErrorCode::ProducerFenced, reason));
        }
        Ok(())
    }
}

pub(super) fn code<T>(outcome: &Result<T, engine::Error>) -> i16 {
    outcome.as_ref().err().map_or(0, |error| error.code.code())
}

pub(super) fn message<T>(outcome: &Result<T, engine::Error>) -> Option<KafkaString> {
    outcome
        .as_ref()
        .err()
        .map(|error| wire::string(&error.message))
}

pub(super) fn isolation(level: i8) -> Isolation {
    if level == 1 {
        Isolation::ReadCommitted
    } else {
        Isolation::ReadUncommitted
    }
}

/// A client that knows a later leader epoch has been talking to another cluster.
pub(super) fn check_leader_epoch(known: i32) -> Result<(), engine::Error> {
    if known > LEADER_EPOCH {
        return Err(engine::Error::new(
            ErrorCode::UnknownLeaderEpoch,
            "unknown leader epoch",
        ));
    }
    Ok(())
}

/// The keys that occur more than once, which Kafka refuses in many requests.
pub(super) fn repeated<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> HashSet<K> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0) += 1);
    (counts
        .into_iter()
        .filter_map(|(key, count)| (count > 1).then_some(key)))
    .collect()
}

/// Keeps the last mention of each partition, as Kafka does. `parts` gives a topic's name and its partitions.
pub(super) fn keep_last_mentions<T, P>(
    topics: &mut [T],
    parts: impl Fn(&mut T) -> (&KafkaString, &mut Vec<P>),
    number: impl Fn(&P) -> i32,
) {
    if let [topic] = topics
        && parts(topic).1.is_sorted_by(|a, b| number(a) < number(b))
    {
        return;
    }
    // By topic first: a name may take 32 KiB, too much to hash for every partition.
    let mut seen = HashMap::<_, HashSet<_>>::new();
    for (name, partitions) in topics.iter_mut().rev().map(parts) {
        let seen = seen.entry(name.as_str()).or_default();
        partitions.reverse();
        partitions.retain(|partition| seen.insert(number(partition)));
        partitions.reverse();
    }
}

pub(super) fn invalid_request(message: &str) -> engine::Error {
    engine::Error::new(ErrorCode::InvalidRequest, message)
}
