//! Carries out the transaction coordinator's decisions: producer ids, open transactions, and their stored state.

mod ending;
mod recovery;

use std::{ops::Range, time::Duration};

use ending::Owed;
use lagtop_common::{format::batch::Producer, model::TopicPartition, wire::ErrorCode};
use parking_lot::{Mutex, RwLock};

use super::{Engine, Error, Internal, Result};
use crate::txn::{Coordinator, Description, Entry, Init, Partition, State, TxnError};

/// Producer ids are reserved this many at a time, each reservation costing a sync.
const ID_BLOCK: i64 = 1_000;
const MAX_ID_BYTES: usize = 1_024;

pub(super) struct Transactions {
    /// Read-locked across a transactional append, so that none can land after its marker.
    coordinator: RwLock<Coordinator>,
    reserved_ids: Mutex<Range<i64>>,
    /// Decided, but the disk refused a marker. The clock tries again.
    unfinished: Mutex<Vec<Owed>>,
}

impl Transactions {
    pub fn new(boot_id: u128) -> Self {
        Self {
            coordinator: RwLock::new(Coordinator::new(boot_id)),
            reserved_ids: Mutex::new(0..0),
            unfinished: Mutex::default(),
        }
    }
}

impl Engine {
    /// Gives a producer its id and epoch. With a transactional id, fences whoever had it and aborts their transaction.
    pub fn init_producer(
        &self,
        transactional_id: Option<&str>,
        timeout: Duration,
        mut current: Option<Producer>,
    ) -> Result<Producer> {
        let Some(id) = transactional_id else {
            return Ok(Producer {
                id: self.new_producer_id()?,
                epoch: 0,
            });
        };
        if id.is_empty() || id.len() > MAX_ID_BYTES {
            let message = format!("a transactional id is 1 to {MAX_ID_BYTES} bytes long");
            return Err(Error::new(ErrorCode::InvalidRequest, message));
        }
        let most = self.settings.transaction_max_timeout;
        if timeout.is_zero() || timeout > most {
            let message = format!(
                "transaction.timeout.ms must be from 1 to {}",
                most.as_millis()
            );
            return Err(Error::new(ErrorCode::InvalidTransactionTimeout, message));
        }
        let mut unused_id = None;
        let producer = loop {
            let mut coordinator = self.transactions.coordinator.write();
            match coordinator.init(id, timeout, current, unused_id, self.now())? {
                Init::Repeated(producer) => break producer,
                Init::Write(state) => {
                    let producer = state.producer;
                    self.write_state(&mut coordinator, id, Some(state))?;
                    break producer;
                }
                Init::NeedsProducerId => {
                    drop(coordinator);
                    unused_id = Some(self.new_producer_id()?);
                }
                Init::Abort(closing) => {
                    drop(coordinator);
                    self.close_transaction(id, closing)?;
                    current = None;
                }
            }
        };
        // An epoch that a power cut took back could be given out twice.
        self.sync_entries()?;
        Ok(producer)
    }

    pub fn transactions(&self) -> Vec<Description> {
        self.transactions.coordinator.read().describe_all()
    }

    pub fn transaction(&self, id: &str) -> Option<Description> {
        self.transactions.coordinator.read().describe(id)
    }

    pub fn transaction_of(&self, producer_id: i64) -> Option<Description> {
        (self.transactions.coordinator.read()).describe_producer(producer_id)
    }

    /// Whether the id's transaction has timed out, and its producer has not yet aborted it.
    pub fn has_timed_out(&self, id: &str) -> bool {
        self.transactions.coordinator.read().has_timed_out(id)
    }

    /// Runs `work` while no transaction can write or change.
    pub(super) fn without_transactions<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = self.transactions.coordinator.write();
        work()
    }

    fn new_producer_id(&self) -> Result<i64> {
        let mut reserved = self.transactions.reserved_ids.lock();
        if reserved.is_empty() {
            let end = reserved.end + ID_BLOCK;
            self.write_entry(&Entry::ReservedIds(end))?;
            self.sync_entries()?;
            reserved.end = end;
        }
        reserved.start += 1;
        Ok(reserved.start - 1)
    }

    /// The partition by its topic's id, if a producer may add it to a transaction.
    pub fn transactable(&self, partition: &TopicPartition) -> Result<Partition> {
        let topic = self.existing_topic(&partition.topic)?;
        topic.log(partition.partition)?;
        // Kafka's code in this request.
        (topic.check_open_to_clients())
            .map_err(|error| Error::new(ErrorCode::TopicAuthorizationFailed, error))?;
        Ok((topic.id, partition.partition))
    }

    pub fn add_to_transaction(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[TopicPartition],
    ) -> Result<()> {
        let added: Result<Vec<_>> = partitions.iter().map(|it| self.transactable(it)).collect();
        self.add(id, producer, &added?)
    }

    pub fn add_offsets_to_transaction(&self, id: &str, producer: Producer) -> Result<()> {
        self.add(id, producer, &[(Internal::Offsets.id(), 0)])
    }

    fn add(&self, id: &str, producer: Producer, partitions: &[Partition]) -> Result<()> {
        let mut coordinator = self.transactions.coordinator.write();
        match coordinator.add(id, producer, partitions, self.now())? {
            Some(state) => self.write_state(&mut coordinator, id, Some(state)),
            None => Ok(()),
        }
    }

    /// Runs an offset commit while the producer's transaction is open, has offsets added, and cannot end.
    pub fn within_transaction<T>(
        &self,
        id: &str,
        producer: Producer,
        commit: impl FnOnce() -> T,
    ) -> Result<T> {
        self.write_in_transaction(Some(id), producer, (Internal::Offsets.id(), 0), commit)
    }

    pub(super) fn write_in_transaction<T>(
        &self,
        id: Option<&str>,
        producer: Producer,
        partition: Partition,
        write: impl FnOnce() -> T,
    ) -> Result<T> {
        let coordinator = self.transactions.coordinator.read();
        match coordinator.check_write(id, producer, &partition) {
            Ok(()) => Ok(write()),
            Err(error @ (TxnError::Fenced | TxnError::TimedOut)) => {
                Err(Error::new(ErrorCode::InvalidProducerEpoch, error))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn write_state(
        &self,
        coordinator: &mut Coordinator,
        id: &str,
        state: Option<State>,
    ) -> Result<()> {
        self.write_entry(&Entry::Transaction(id.into(), state.clone()))?;
        coordinator.apply(id.into(), state);
        Ok(())
    }

    fn write_entry(&self, entry: &Entry) -> Result<()> {
        let (key, value) = entry.encode().map_err(unavailable)?;
        let record = (key.into(), value.map(Into::into));
        let appended = self.append_internal(Internal::Transactions, &[record], None);
        appended.map(drop).map_err(unavailable)
    }

    fn sync_entries(&self) -> Result<()> {
        self.sync_internal(Internal::Transactions)
            .map_err(unavailable)
    }

    pub(super) fn expire_transactional_ids(&self) -> Result<()> {
        let cutoff = self.now() - self.settings.transactional_id_expiration;
        if self
            .transactions
            .coordinator
            .read()
            .unused_since(cutoff)
            .is_empty()
        {
            return Ok(());
        }
        // A decision may be forgotten only once its markers are durable.
        self.sync()?;
        let mut coordinator = self.transactions.coordinator.write();
        (coordinator.unused_since(cutoff).iter())
            .try_for_each(|id| self.write_state(&mut coordinator, id, None))
    }
}

/// Clients retry a coordinator that is not available, while a storage error would be fatal to them here.
fn unavailable(error: impl ToString) -> Error {
    Error::new(ErrorCode::CoordinatorNotAvailable, error)
}
