//! What an operator may ask about a transactional id.

use std::time::Duration;

use lagtop_common::{format::batch::Producer, model::Timestamp};

use super::{Coordinator, Partition, state::Phase};

/// Kafka's states of a transactional id. `Debug` gives its names for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Empty,
    Ongoing,
    PrepareCommit,
    PrepareAbort,
    CompleteCommit,
    CompleteAbort,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub id: String,
    pub producer: Producer,
    pub stage: Stage,
    pub timeout: Duration,
    /// Forgotten once the transaction is decided, as its partitions are.
    pub started: Option<Timestamp>,
    pub partitions: Vec<Partition>,
}

impl Coordinator {
    pub fn describe(&self, id: &str) -> Option<Description> {
        let state = self.states.get(id)?;
        let stage = match (self.closing.get(id), &state.phase) {
            (Some(true), _) => Stage::PrepareCommit,
            (Some(false), _) => Stage::PrepareAbort,
            (None, Phase::Empty) => Stage::Empty,
            (None, Phase::Open { .. }) => Stage::Ongoing,
            (None, Phase::Ended { committed: true }) => Stage::CompleteCommit,
            (None, Phase::Ended { committed: false } | Phase::TimedOut) => Stage::CompleteAbort,
        };
        Some(Description {
            id: id.into(),
            producer: state.producer,
            stage,
            timeout: state.timeout,
            started: match state.phase {
                Phase::Open { since, .. } => Some(since),
                _ => None,
            },
            partitions: state.partitions().collect(),
        })
    }

    pub fn describe_producer(&self, producer_id: i64) -> Option<Description> {
        self.describe(self.ids_by_producer.get(&producer_id)?)
    }

    pub fn describe_all(&self) -> Vec<Description> {
        let ids = self.states.keys();
        ids.filter_map(|id| self.describe(id)).collect()
    }
}
