//! The rules: who may do what to a transactional id, and what follows.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use lagtop_common::{
    format::batch::Producer,
    model::{Offset, Timestamp},
};

use super::{
    Partition, State, TxnError,
    state::{Commit, Phase},
};

pub const MAX_TRANSACTIONAL_IDS: usize = 100_000;
/// Over the open transaction and the last commit of every id.
pub const MAX_PARTITIONS: usize = if cfg!(test) { 100 } else { 1_000_000 };

/// A transaction on its way to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closing {
    /// The decision. Once it is written there is no way back.
    pub state: State,
    pub commit: bool,
    /// The partitions that are still to get a marker from `state.producer`.
    pub unmarked: Vec<Partition>,
}

/// The next step towards giving a transactional id to a new producer.
#[derive(Debug, PartialEq, Eq)]
pub enum Init {
    /// Close the old producer's transaction, then ask again without naming a current producer.
    Abort(Closing),
    /// Ask again with an unused producer id.
    NeedsProducerId,
    Write(State),
    Repeated(Producer),
}

#[derive(Debug)]
pub struct Coordinator {
    pub(super) boot_id: u128,
    pub(super) states: HashMap<String, State>,
    pub(super) ids_by_producer: HashMap<i64, String>,
    /// When each open transaction times out.
    deadlines: BTreeSet<(Timestamp, String)>,
    /// The ids held by a [`Closing`], and whether it commits.
    pub(super) closing: HashMap<String, bool>,
    /// The sum of [`State::partition_count`].
    partition_count: usize,
}

impl Coordinator {
    pub fn new(boot_id: u128) -> Self {
        Self {
            boot_id,
            states: HashMap::new(),
            ids_by_producer: HashMap::new(),
            deadlines: BTreeSet::new(),
            closing: HashMap::new(),
            partition_count: 0,
        }
    }

    pub fn apply(&mut self, id: String, state: Option<State>) {
        if let Some(old) = self.states.remove(&id) {
            self.partition_count -= old.partition_count();
            self.ids_by_producer.remove(&old.producer.id);
            (old.deadline()).map(|deadline| self.deadlines.remove(&(deadline, id.clone())));
        }
        if let Some(state) = state {
            self.partition_count += state.partition_count();
            self.ids_by_producer.insert(state.producer.id, id.clone());
            (self.deadlines).extend(state.deadline().map(|deadline| (deadline, id.clone())));
            self.states.insert(id, state);
        }
    }

    /// `current` is who the caller says it is, if it has had this id before.
    pub fn init(
        &mut self,
        id: &str,
        timeout: Duration,
        current: Option<Producer>,
        unused_producer_id: Option<i64>,
        now: Timestamp,
    ) -> Result<Init, TxnError> {
        let old = self.states.get(id);
        match old {
            None if self.states.len() >= MAX_TRANSACTIONAL_IDS => return Err(TxnError::TooManyIds),
            Some(_) if self.closing.contains_key(id) => return Err(TxnError::Busy),
            Some(old) if current.is_some() && current == old.predecessor => {
                return Ok(Init::Repeated(old.producer));
            }
            Some(old) if current.is_some_and(|current| current != old.producer) => {
                return Err(TxnError::Fenced);
            }
            Some(old) if old.deadline().is_some() => {
                let closing = self.abort(id, State::fenced, now);
                return Ok(closing.map_or(Init::NeedsProducerId, Init::Abort));
            }
            _ => {}
        }
        // The last epoch is kept free for fencing.
        let bumped = (old.map(|old| old.producer))
            .filter(|old| old.epoch < i16::MAX - 1)
            .map(|old| Producer {
                epoch: old.epoch + 1,
                ..old
            });
        let Some(producer) = bumped.or(unused_producer_id.map(|id| Producer { id, epoch: 0 }))
        else {
            return Ok(Init::NeedsProducerId);
        };
        Ok(Init::Write(State {
            producer,
            predecessor: current,
            timeout,
            phase: Phase::Empty,
            updated: now,
            boot_id: self.boot_id,
            last_commit: old.and_then(|old| old.last_commit.clone()),
        }))
    }

    fn held_by(&self, id: &str, producer: Producer) -> Result<&State, TxnError> {
        match self.states.get(id) {
            Some(state) if state.producer == producer => Ok(state),
            Some(state) if state.producer.id == producer.id => Err(TxnError::Fenced),
            _ => Err(TxnError::UnknownProducer),
        }
    }

    pub fn has_timed_out(&self, id: &str) -> bool {
        (self.states.get(id)).is_some_and(|state| state.phase == Phase::TimedOut)
    }

    /// Opens a transaction if none is open. `None` if it has these partitions already, or has timed out:
    /// an error would be fatal to a client here, and it can recover from the one that its write will get.
    pub fn add(
        &self,
        id: &str,
        producer: Producer,
        added: &[Partition],
        now: Timestamp,
    ) -> Result<Option<State>, TxnError> {
        let state = self.held_by(id, producer)?;
        if self.closing.contains_key(id) {
            return Err(TxnError::Busy);
        } else if state.phase == Phase::TimedOut || added.iter().all(|it| state.covers(it)) {
            return Ok(None);
        }
        let partitions: BTreeSet<_> = state.partitions().chain(added.iter().copied()).collect();
        // At the limit, the producers that are already here carry on.
        let growth = partitions.len() - state.partitions().count();
        if self.partition_count + growth > MAX_PARTITIONS
            && partitions.len() > state.committed_count()
        {
            return Err(TxnError::TooManyPartitions);
        }
        let phase = Phase::Open {
            since: match state.phase {
                Phase::Open { since, .. } => since,
                _ => now,
            },
            partitions,
        };
        Ok(Some(State {
            phase,
            updated: now,
            ..state.clone()
        }))
    }

    /// Whether the producer may write to the partition now. Without `id`, the producer id alone names it.
    pub fn check_write(
        &self,
        id: Option<&str>,
        producer: Producer,
        partition: &Partition,
    ) -> Result<(), TxnError> {
        let id = id.or_else(|| self.ids_by_producer.get(&producer.id).map(String::as_str));
        let id = id.ok_or(TxnError::UnknownProducer)?;
        let state = self.held_by(id, producer)?;
        if state.phase == Phase::TimedOut {
            Err(TxnError::TimedOut)
        } else if state.covers(partition) && !self.closing.contains_key(id) {
            Ok(())
        } else {
            Err(TxnError::WrongPhase)
        }
    }

    /// `None` for a retry of a request that succeeded. `log_end` is `None` for a deleted topic.
    pub fn end(
        &mut self,
        id: &str,
        producer: Producer,
        commit: bool,
        log_end: impl Fn(Partition) -> Option<Offset>,
        now: Timestamp,
    ) -> Result<Option<Closing>, TxnError> {
        let state = self.held_by(id, producer)?;
        match (self.closing.get(id), &state.phase) {
            (Some(committing), _) if *committing == commit => return Err(TxnError::Busy),
            (None, Phase::Ended { committed }) if *committed == commit => return Ok(None),
            (_, Phase::TimedOut) if commit => return Err(TxnError::TimedOut),
            (None, Phase::Open { .. } | Phase::TimedOut) => {}
            _ => return Err(TxnError::WrongPhase),
        }
        let mut next = State {
            phase: Phase::Ended { committed: commit },
            updated: now,
            ..state.clone()
        };
        if commit {
            let ends = state.partitions().filter_map(|it| Some((it, log_end(it)?)));
            next.last_commit = Some(Commit {
                producer_id: producer.id,
                ends: ends.collect(),
            });
        }
        let unmarked = state.partitions().collect();
        self.closing.insert(id.into(), commit);
        Ok(Some(Closing {
            state: next,
            commit,
            unmarked,
        }))
    }

    fn abort(&mut self, id: &str, aborted: fn(&State) -> State, now: Timestamp) -> Option<Closing> {
        let state = self.states.get(id)?;
        self.closing.insert(id.into(), false);
        Some(Closing {
            state: State {
                updated: now,
                ..aborted(state)
            },
            commit: false,
            unmarked: state.partitions().collect(),
        })
    }

    /// Lets go of an id whose [`Closing`] is finished, or was given up before its state was written.
    pub fn release(&mut self, id: &str) {
        self.closing.remove(id);
    }

    /// Starts to abort the transactions that have outlived their timeout.
    pub fn time_out(&mut self, now: Timestamp) -> Vec<(String, Closing)> {
        let overdue = (self.deadlines.iter())
            .take_while(|(deadline, _)| *deadline <= now)
            .filter(|(_, id)| !self.closing.contains_key(id));
        let ids: Vec<_> = overdue.map(|(_, id)| id.clone()).collect();
        let timed_out = |state: &State| State {
            phase: Phase::TimedOut,
            ..state.clone()
        };
        (ids.into_iter())
            .filter_map(|id| self.abort(&id, timed_out, now).map(|closing| (id, closing)))
            .collect()
    }

    /// The ids that may be forgotten.
    pub fn unused_since(&self, cutoff: Timestamp) -> Vec<String> {
        let unused = self.states.iter().filter(|(id, state)| {
            state.updated < cutoff && state.deadline().is_none() && !self.closing.contains_key(*id)
        });
        unused.map(|(id, _)| id.clone()).collect()
    }
}
