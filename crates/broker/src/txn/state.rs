//! What is stored for each transactional id, and its encoding in `__lagtop_transactions`.

use std::{collections::BTreeSet, time::Duration};

use lagtop_common::{
    format::batch::Producer,
    model::{Offset, Timestamp, TopicId},
};
use serde::{Deserialize, Serialize};

/// By topic id, so that a topic made again under the same name is no part of an old transaction.
pub type Partition = (TopicId, i32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub producer: Producer,
    /// Who asked for the present epoch, so that a retry of that request is not fenced.
    pub(super) predecessor: Option<Producer>,
    pub(super) timeout: Duration,
    pub(super) phase: Phase,
    pub(super) updated: Timestamp,
    /// After a restart of the machine, records that this producer saw acknowledged may be gone.
    pub(super) boot_id: u128,
    /// Kept until the next commit, because its markers are not synced before then.
    pub(super) last_commit: Option<Commit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Phase {
    Empty,
    Open {
        since: Timestamp,
        partitions: BTreeSet<Partition>,
    },
    Ended {
        committed: bool,
    },
    /// Aborted without the producer's knowledge. It can do nothing until it has aborted too.
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Commit {
    pub producer_id: i64,
    /// Each partition, in order, with its end when the commit was asked for.
    /// The producer's records below it are committed.
    pub ends: Vec<(Partition, Offset)>,
}

impl State {
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        match self.phase {
            Phase::Open { since, .. } => Some(since + self.timeout),
            _ => None,
        }
    }

    pub(super) fn partitions(&self) -> impl Iterator<Item = Partition> {
        let open = match &self.phase {
            Phase::Open { partitions, .. } => Some(partitions),
            _ => None,
        };
        open.into_iter().flatten().copied()
    }

    pub(super) fn covers(&self, partition: &Partition) -> bool {
        matches!(&self.phase, Phase::Open { partitions, .. } if partitions.contains(partition))
    }

    /// Aborted under an epoch that no producer holds.
    pub(super) fn fenced(&self) -> Self {
        let mut next = self.clone();
        next.producer.epoch = next.producer.epoch.saturating_add(1);
        next.predecessor = None;
        next.phase = Phase::Ended { committed: false };
        next
    }

    /// Fenced, and out of epochs, so that the next producer gets a new producer id.
    pub(super) fn retired(&self) -> Self {
        let mut next = self.fenced();
        next.producer.epoch = i16::MAX;
        next
    }

    /// How many partitions its last commit spanned.
    pub(super) fn committed_count(&self) -> usize {
        self.last_commit.as_ref().map_or(0, |it| it.ends.len())
    }

    /// How many partitions it names, in its open transaction and its last commit.
    pub(super) fn partition_count(&self) -> usize {
        self.partitions().count() + self.committed_count()
    }
}

/// One record of the topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// `None` forgets the id.
    Transaction(String, Option<State>),
    /// Producer ids below this may have been given out.
    ReservedIds(i64),
}

const TRANSACTION: u8 = b't';
const RESERVED_IDS: u8 = b'p';
const VERSION: u8 = 1;

impl Entry {
    pub fn encode(&self) -> postcard::Result<(Vec<u8>, Option<Vec<u8>>)> {
        Ok(match self {
            Self::Transaction(id, state) => {
                let value = (state.as_ref()).map(|state| postcard::to_stdvec(&(VERSION, state)));
                ([&[TRANSACTION], id.as_bytes()].concat(), value.transpose()?)
            }
            Self::ReservedIds(end) => (
                vec![RESERVED_IDS],
                Some(postcard::to_stdvec(&(VERSION, end))?),
            ),
        })
    }

    /// `None` for what this version cannot read.
    pub fn decode(key: &[u8], value: Option<&[u8]>) -> Option<Self> {
        let body = match value {
            Some([VERSION, body @ ..]) => Some(body),
            Some(_) => return None,
            None => None,
        };
        match key {
            [TRANSACTION, id @ ..] => {
                let state = body.map(postcard::from_bytes).transpose().ok()?;
                Some(Self::Transaction(str::from_utf8(id).ok()?.into(), state))
            }
            [RESERVED_IDS] => postcard::from_bytes(body?).ok().map(Self::ReservedIds),
            _ => None,
        }
    }
}
