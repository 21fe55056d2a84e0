//! Brings the transactional ids back at a start, and decides which of their producers may carry on.

use lagtop_common::{model::RecordKind, wire::ErrorCode};

use super::ID_BLOCK;
use crate::{
    engine::{Engine, Error, Internal, Result},
    txn::Entry,
};

/// A client may put any producer id on a batch. From here up, none is taken for one that was given out.
const MAX_GIVEN_ID: i64 = 1 << 62;

impl Engine {
    /// Writes nothing.
    pub(in crate::engine) fn load_transactions(&self) -> Result<()> {
        let mut coordinator = self.transactions.coordinator.write();
        self.replay(Internal::Transactions, |record, _| {
            // An older lagtop let producers add this topic to a transaction, and wrote their markers here.
            if record.kind != RecordKind::Data {
                return Ok(());
            }
            match Entry::decode(&record.key.unwrap_or_default(), record.value.as_deref()) {
                Some(Entry::Transaction(id, state)) => coordinator.apply(id, state),
                Some(Entry::ReservedIds(end)) => self.skip_producer_ids(end),
                None => {
                    let message = format!(
                        "transaction record {} was written by a newer lagtop; upgrade",
                        record.offset
                    );
                    return Err(Error::new(ErrorCode::UnsupportedVersion, message));
                }
            }
            Ok(())
        })?;
        // This topic may have lost records, while the logs still know the ids and epochs that they gave out.
        for topic in self.topics() {
            for active in topic.logs.iter().flat_map(|log| log.producers()) {
                coordinator.witness(active.producer);
                self.skip_producer_id(active.producer.id);
            }
        }
        (coordinator.producer_ids()).for_each(|id| self.skip_producer_id(id));
        Ok(())
    }

    /// On a full disk, the engine starts and serves reads all the same.
    pub(in crate::engine) fn resume_transactions(&self) {
        let outcome = match self.store.last_run().repaired {
            true => self.retire_producers(),
            false => self.carry_producers_over(),
        };
        if let Err(error) = outcome {
            self.complain(&error);
        }
        self.transactions.coordinator.write().fence_earlier_boots();
        self.end_interrupted_transactions();
    }

    /// After a clean stop nothing that a producer saw acknowledged is gone, even if the machine has restarted.
    fn carry_producers_over(&self) -> Result<()> {
        let mut coordinator = self.transactions.coordinator.write();
        let stopped_in = self.store.last_run().stopped_cleanly_in;
        let Some(boot_id) = stopped_in.filter(|_| coordinator.producer_ids().next().is_some())
        else {
            return Ok(());
        };
        // The note of that stop must be gone for good before a producer writes what a power cut could take.
        self.sync_entries()?;
        (coordinator.carried_over(boot_id).into_iter())
            .try_for_each(|(id, state)| self.write_state(&mut coordinator, &id, Some(state)))
    }

    /// A repair may have dropped any record, so no id or epoch from before it is used again.
    fn retire_producers(&self) -> Result<()> {
        // An id that no log knows yet may be in a producer's hands. Each block costs a sync, so they
        // have been given out more slowly than a block for every millisecond since 1970.
        self.skip_producer_ids(self.now().0.saturating_mul(ID_BLOCK).min(MAX_GIVEN_ID));
        let mut coordinator = self.transactions.coordinator.write();
        for (id, state) in coordinator.retire_all() {
            self.write_entry(&Entry::Transaction(id, Some(state)))?;
        }
        let end = self.transactions.reserved_ids.lock().end;
        self.write_entry(&Entry::ReservedIds(end))?;
        self.sync()?;
        Ok(self.store.forget_repair()?)
    }

    fn skip_producer_id(&self, id: i64) {
        if id < MAX_GIVEN_ID {
            self.skip_producer_ids(id + 1);
        }
    }

    fn skip_producer_ids(&self, below: i64) {
        let mut reserved = self.transactions.reserved_ids.lock();
        let first = reserved.end.max(below);
        *reserved = first..first;
    }
}
