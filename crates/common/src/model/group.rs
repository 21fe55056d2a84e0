//! A group as an observer sees it.

use std::{collections::BTreeMap, sync::Arc};

use super::{GroupId, MemberId, Offset, Shared, Timestamp, TopicName, TopicPartition, Unknown};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GroupKind {
    /// Consumers on the classic protocol.
    #[default]
    Classic,
    /// Consumers on the KIP-848 protocol.
    Consumer,
    /// Has only ever stored offsets: an `assign()` job, or a group seeded by a reset.
    Simple,
    Connect,
    Share,
    Streams,
    /// Some other protocol on the classic coordinator, by its protocol type.
    Other(String),
}

impl GroupKind {
    /// No group at all, but how far a mirror has copied. Recordings keep it as any other protocol.
    pub fn mirror() -> Self {
        Self::Other("mirror".to_owned())
    }

    pub fn is_mirror(&self) -> bool {
        self.label() == "mirror"
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::Simple => "simple",
            Self::Connect => "connect",
            Self::Share => "share",
            Self::Streams => "streams",
            Self::Other(protocol_type) => protocol_type,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GroupState {
    #[default]
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Assigning,
    Reconciling,
    Stable,
    Dead,
    /// The group could not be described.
    Unknown,
    /// A state from a newer broker.
    Other(String),
}

impl GroupState {
    /// Kafka's name for the state.
    pub fn label(&self) -> &str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
            Self::Dead => "Dead",
            Self::Unknown => "Unknown",
            Self::Other(name) => name,
        }
    }

    pub fn from_label(label: &str) -> Self {
        use GroupState::*;
        [
            Empty,
            PreparingRebalance,
            CompletingRebalance,
            Assigning,
            Reconciling,
            Stable,
            Dead,
            Unknown,
        ]
        .into_iter()
        .find(|state| state.label().eq_ignore_ascii_case(label))
        .unwrap_or_else(|| Other(label.to_owned()))
    }

    /// A streams group that the broker gives no tasks.
    pub fn is_not_ready(&self) -> bool {
        self.label().eq_ignore_ascii_case("NotReady")
    }

    pub fn is_rebalancing(&self) -> bool {
        matches!(
            self,
            Self::PreparingRebalance
                | Self::CompletingRebalance
                | Self::Assigning
                | Self::Reconciling
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub id: MemberId,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    /// `None` while the group rebalances, or when the member's payload cannot be read.
    pub subscription: Option<Vec<TopicName>>,
    pub assignment: Vec<TopicPartition>,
    /// The next offset that an in-process consumer will read. `None` for a member on the network.
    pub positions: Option<Vec<(TopicPartition, Offset)>>,
}

/// A stored offset. It may be negative: the coordinator never checks the value.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub partition: TopicPartition,
    pub offset: Offset,
    /// `None` when blank.
    pub metadata: Option<Arc<str>>,
    /// Known only in the engine's own process: OffsetFetch does not carry it.
    pub committed_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupSnapshot {
    pub id: GroupId,
    pub kind: GroupKind,
    pub state: GroupState,
    pub assignor: Option<String>,
    /// The classic generation or the KIP-848 group epoch, where the backend tells.
    pub epoch: Option<i32>,
    pub members: Vec<Member>,
    /// Sorted by partition. Those of a share group are its start offsets: all before them is done.
    pub commits: Shared<Commit>,
    /// A share group's lag as the broker counts it, where it does: later records may be done too.
    pub share_lags: BTreeMap<TopicPartition, u64>,
    /// When offset retention first removes one of the commits, where the backend tells.
    pub expires_at: Option<Timestamp>,
    /// Set when the members or the commits could not be read; neither is then to be trusted as whole.
    pub unknown: Option<Unknown>,
    /// Set if the commits are those of an earlier poll, to that poll's time.
    pub read_at: Option<Timestamp>,
}

impl GroupSnapshot {
    /// The commits, one slice for each topic.
    pub fn commits_by_topic(&self) -> impl Iterator<Item = &[Commit]> {
        self.commits
            .chunk_by(|a, b| a.partition.topic == b.partition.topic)
    }

    pub fn commit(&self, partition: &TopicPartition) -> Option<&Commit> {
        let index = self
            .commits
            .binary_search_by(|commit| commit.partition.cmp(partition));
        index.ok().map(|index| &self.commits[index])
    }
}
