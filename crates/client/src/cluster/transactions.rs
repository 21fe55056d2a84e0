//! Open transactions, as their partition and their coordinator tell of them. Times allow for a [`Skew`](super::Skew).

use std::time::Duration;

use lagtop_common::model::{BrokerId, Offset, Timestamp, TopicPartition, Unknown};

use super::Refusal;

/// For each partition asked about, its open transactions, the oldest first.
pub type OpenTransactions = Vec<Result<Vec<OpenTransaction>, Unknown>>;

/// A transaction that has records in a partition, and no marker yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenTransaction {
    pub producer_id: i64,
    pub producer_epoch: i16,
    /// Readers of committed records stop here.
    pub first_offset: Offset,
    /// On Kafka, the stamp of the producer's last batch: its own clock, or an event's time.
    pub last_write: Option<Timestamp>,
    /// Changes with each write, whatever the stamps say.
    pub last_sequence: i32,
    /// Of the last marker for this producer. The next may not carry a lower one.
    pub coordinator_epoch: i32,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Its coordinator will end it, at the latest when it times out.
    Known(Coordinated),
    /// Proven: no coordinator will ever end it. The id is set where one knows the producer, but not this partition.
    Hanging { transactional_id: Option<String> },
    /// It may be either. Holds the missing right, or the broker that did not answer.
    Untold(Unknown),
}

/// What a coordinator knows of a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coordinated {
    /// As it was given. It may hold control characters.
    pub transactional_id: String,
    pub coordinator: BrokerId,
    pub started: Option<Timestamp>,
    pub timeout: Duration,
    /// It is decided, and only its markers are still to come.
    pub is_ending: bool,
    /// All that it spans, those of its offset commits included.
    pub partitions: Vec<TopicPartition>,
}

impl OpenTransaction {
    pub fn transactional_id(&self) -> Option<&str> {
        match &self.standing {
            Standing::Known(known) => Some(&known.transactional_id),
            Standing::Hanging { transactional_id } => transactional_id.as_deref(),
            Standing::Untold(_) => None,
        }
    }

    /// Whether both are looks at one transaction.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.producer_id, self.first_offset) == (other.producer_id, other.first_offset)
    }
}

impl Coordinated {
    pub fn times_out_at(&self) -> Option<Timestamp> {
        Some(self.started? + self.timeout)
    }
}

impl Refusal {
    pub fn not_proven_to_hang() -> Self {
        Self::Other("the transaction is not proven to hang".into())
    }
}
