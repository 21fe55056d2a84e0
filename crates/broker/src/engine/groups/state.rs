//! Carries out the coordinator's steps: writes, applies, then replies.

use std::collections::HashMap;

use bytes::Bytes;
use lagtop_common::{
    format::{batch::Producer, events, offsets_topic::Entry},
    model::Rebalance,
    wire::ErrorCode,
};
use tokio::sync::oneshot;

use crate::{
    engine::{Engine, Error, Internal},
    group::{Coordinator, Reply, Step, Ticket},
};

/// How far membership may run ahead of a log that takes no writes.
const MAX_UNWRITTEN_BYTES: usize = 16 << 20;

/// Keeps the batch small when a great many offsets expire at once.
const MAX_BATCH_RECORDS: usize = 10_000;

pub struct State {
    pub coordinator: Coordinator,
    /// Membership records that are in force and not in the log yet. Empty while the disk works.
    unwritten: Vec<(Bytes, Option<Bytes>)>,
    waiting: HashMap<Ticket, oneshot::Sender<Reply>>,
    tickets_issued: u64,
}

impl State {
    pub fn new(coordinator: Coordinator) -> Self {
        Self {
            coordinator,
            unwritten: Vec::new(),
            waiting: HashMap::new(),
            tickets_issued: 0,
        }
    }

    pub fn new_ticket(&mut self) -> (Ticket, oneshot::Receiver<Reply>) {
        self.tickets_issued += 1;
        let (ticket, (sender, receiver)) = (Ticket(self.tickets_issued), oneshot::channel());
        self.waiting.insert(ticket, sender);
        (ticket, receiver)
    }

    /// Call before any request that can make a group grow. Clients retry on the error.
    pub fn check_backlog(&self) -> Result<(), ErrorCode> {
        let weigh = |(key, value): &(Bytes, Option<Bytes>)| {
            key.len() + value.as_ref().map_or(0, Bytes::len)
        };
        if self.unwritten.iter().map(weigh).sum::<usize>() > MAX_UNWRITTEN_BYTES {
            return Err(ErrorCode::CoordinatorNotAvailable);
        }
        Ok(())
    }

    /// Runs a step that changes offsets. An error means that the changes did not take effect.
    pub fn change<T>(
        &mut self,
        engine: &Engine,
        transaction: Option<Producer>,
        act: impl FnOnce(&mut Coordinator, &mut Step) -> T,
    ) -> (T, Result<(), Error>) {
        let mut step = Step {
            wall_time: engine.now(),
            ..Step::at(engine.steady_now())
        };
        let result = act(&mut self.coordinator, &mut step);
        let mut written = Ok(());
        if !step.membership.is_empty() || !step.staged.is_empty() {
            self.unwritten
                .extend(step.membership.iter().map(Entry::encode));
            written = self.write_membership(engine);
        }
        if !step.staged.is_empty() {
            written = written.and_then(|()| self.write_staged(engine, step.staged, transaction));
        }
        if let Err(error) = &written {
            engine.complain(error);
        }
        record_history(engine, &step.rebalances);
        for (ticket, reply) in step.replies {
            // The client may have hung up.
            let _ = self
                .waiting
                .remove(&ticket)
                .map(|sender| sender.send(reply));
        }
        (result, written)
    }

    /// Runs a step that can do without its writes for now: membership is written once the disk takes it,
    /// and offsets that should have gone are found again by the next sweep or start.
    pub fn tend<T>(
        &mut self,
        engine: &Engine,
        act: impl FnOnce(&mut Coordinator, &mut Step) -> T,
    ) -> T {
        self.change(engine, None, act).0
    }

    /// Tries again to write what the disk refused, which was reported at the time.
    pub fn catch_up(&mut self, engine: &Engine) {
        let _ = self.write_membership(engine);
    }

    fn write_membership(&mut self, engine: &Engine) -> Result<(), Error> {
        if !self.unwritten.is_empty() {
            engine.append_internal(Internal::Offsets, &self.unwritten, None)?;
            self.unwritten = Vec::new();
        }
        Ok(())
    }

    fn write_staged(
        &mut self,
        engine: &Engine,
        staged: Vec<Entry>,
        transaction: Option<Producer>,
    ) -> Result<(), Error> {
        let mut staged = staged.into_iter();
        while staged.len() > 0 {
            let batch = staged.as_slice().iter().take(MAX_BATCH_RECORDS);
            let batch: Vec<_> = batch.map(Entry::encode).collect();
            engine.append_internal(Internal::Offsets, &batch, transaction)?;
            for entry in staged.by_ref().take(batch.len()) {
                self.coordinator
                    .apply(entry, transaction.map(|producer| producer.id));
            }
        }
        Ok(())
    }
}

/// No group waits on its history: a record that cannot be written is lost.
fn record_history(engine: &Engine, rebalances: &[Rebalance]) {
    for rebalance in rebalances {
        let (key, value) = events::encode(rebalance);
        if let Err(error) = engine.append_internal(Internal::Events, &[(key, Some(value))], None) {
            engine.complain(&error);
        }
    }
}
