//! Ends transactions: on request, at their timeout, and after a crash.
//!
//! A commit goes: sync the records, write the decision, sync it, write the markers. So the decision is never
//! more durable than the records, nor a marker than the decision, and start-up can finish what a crash cut off.

use std::mem;

use lagtop_common::{
    format::{batch, batch::Producer},
    wire::ErrorCode,
};

use super::unavailable;
use crate::{
    engine::{Engine, Internal, Result},
    txn::{Closing, Partition, Settlement},
};

/// The markers of transactions that are decided.
#[derive(Default)]
pub(super) struct Owed {
    markers: Vec<Marker>,
    /// The transactional ids that wait for them.
    held: Vec<String>,
}

#[derive(Clone, Copy)]
struct Marker {
    partition: Partition,
    producer: Producer,
    commit: bool,
}

impl Engine {
    /// A commit is durable when this returns, whatever `--sync` says.
    pub fn end_transaction(&self, id: &str, producer: Producer, commit: bool) -> Result<()> {
        let log_end =
            |(topic, partition)| Some(self.topic_by_id(topic)?.log(partition).ok()?.bounds().end);
        let closing = (self.transactions.coordinator.write()).end(
            id,
            producer,
            commit,
            log_end,
            self.now(),
        )?;
        match closing {
            Some(closing) => self.close_transaction(id, closing),
            // The decision may be one that a killed process wrote and did not sync.
            None => self.sync_entries(),
        }
    }

    pub(super) fn close_transaction(&self, id: &str, closing: Closing) -> Result<()> {
        // All logs, which covers the records that the transaction read and the last commit's markers too.
        let records_synced = if closing.commit {
            self.sync().map_err(unavailable)
        } else {
            Ok(())
        };
        let mut coordinator = self.transactions.coordinator.write();
        records_synced
            .and_then(|()| self.write_state(&mut coordinator, id, Some(closing.state.clone())))
            .inspect_err(|_| coordinator.release(id))?;
        drop(coordinator);
        let (producer, commit) = (closing.state.producer, closing.commit);
        let marker = |partition| Marker {
            partition,
            producer,
            commit,
        };
        self.write_markers(Owed {
            markers: closing.unmarked.into_iter().map(marker).collect(),
            held: vec![id.into()],
        })
    }

    pub(in crate::engine) fn time_out_transactions(&self) -> Result<()> {
        let unfinished = mem::take(&mut *self.transactions.unfinished.lock());
        let overdue = self.transactions.coordinator.write().time_out(self.now());
        let retried = unfinished.into_iter().map(|owed| self.write_markers(owed));
        let aborted =
            (overdue.into_iter()).map(|(id, closing)| self.close_transaction(&id, closing));
        // Every one is tried, since each holds its id until it is.
        let outcomes: Vec<_> = retried.chain(aborted).collect();
        outcomes.into_iter().collect()
    }

    /// Marks the transactions that are open in a log and that no producer can carry on.
    pub(super) fn end_interrupted_transactions(&self) {
        let mut coordinator = self.transactions.coordinator.write();
        let mut owed = Owed::default();
        for topic in self.topics() {
            for (log, number) in topic.logs.iter().zip(0..) {
                let open = log.producers().into_iter();
                for (producer, first) in open.filter_map(|it| Some((it.producer, it.open_since?))) {
                    let partition = (topic.id, number);
                    if let Settlement::Mark { commit, held } =
                        coordinator.settle(producer, partition, first)
                    {
                        owed.markers.push(Marker {
                            partition,
                            producer,
                            commit,
                        });
                        owed.held.extend(held);
                    }
                }
            }
        }
        drop(coordinator);
        // On a full disk, the engine starts and serves reads all the same.
        if let Err(error) = self.write_markers(owed) {
            self.complain(&error);
        }
    }

    /// What the disk refuses is left to the clock.
    fn write_markers(&self, mut owed: Owed) -> Result<()> {
        let mut attempt = || -> Result<()> {
            if owed.markers.iter().any(|marker| marker.commit) {
                self.sync_entries()?;
            }
            while let Some(&marker) = owed.markers.last() {
                self.write_marker(marker)?;
                owed.markers.pop();
            }
            Ok(())
        };
        if let Err(error) = attempt() {
            self.transactions.unfinished.lock().push(owed);
            return Err(unavailable(error));
        }
        let mut coordinator = self.transactions.coordinator.write();
        owed.held.iter().for_each(|id| coordinator.release(id));
        Ok(())
    }

    fn write_marker(&self, marker: Marker) -> Result<()> {
        let Marker {
            partition: (topic, partition),
            producer,
            commit,
        } = marker;
        let Some(topic) = self.topic_by_id(topic) else {
            return Ok(());
        };
        let batch = batch::marker(producer, commit, self.now());
        let write = || match self.append_own(&topic, partition, &batch) {
            Err(deleted) if deleted.code == ErrorCode::UnknownTopicOrPartition => Ok(()),
            written => written.map(drop),
        };
        if topic.id == Internal::Offsets.id() {
            self.groups.end_transaction(producer.id, commit, write)
        } else {
            write()
        }
    }
}
