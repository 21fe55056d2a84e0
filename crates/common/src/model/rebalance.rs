//! One rebalance of one group, and how well it is known.

use std::time::Duration;

use super::{
    GroupId, IN_PROCESS_HOST, Member, MemberId, Timestamp, TopicPartition, text::printable,
};

/// Names a member in a way that outlasts its membership.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemberRef {
    pub id: MemberId,
    pub client_id: String,
    pub host: String,
}

impl From<&Member> for MemberRef {
    fn from(member: &Member) -> Self {
        Self {
            id: member.id.clone(),
            client_id: member.client_id.clone(),
            host: member.host.clone(),
        }
    }
}

impl MemberRef {
    /// The client id, safe for a terminal, or the member id where the client gave none.
    pub fn name(&self) -> String {
        printable(if self.client_id.is_empty() {
            &self.id
        } else {
            &self.client_id
        })
        .into_owned()
    }

    /// `billing-2 on 10.0.0.7`
    pub fn with_host(&self) -> String {
        match self.host.trim_start_matches('/') {
            "" | IN_PROCESS_HOST => self.name(),
            host => format!("{} on {}", self.name(), printable(host)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Joined(MemberRef),
    Left(MemberRef),
    /// Its session ran out: it crashed, or lost its network.
    TimedOut(MemberRef),
    /// It did not rejoin or give up its partitions in time.
    TooSlow(MemberRef),
    /// An operator removed it.
    Evicted(MemberRef),
    /// A member asked: its subscription changed, or it began a cooperative second round.
    Rejoined(MemberRef),
    /// A subscribed topic appeared, grew or was deleted.
    TopicsChanged,
    /// It was seen to be gone. Kafka does not say whether it left or timed out.
    Gone(MemberRef),
    Unknown,
}

impl Cause {
    pub fn member(&self) -> Option<&MemberRef> {
        match self {
            Self::Joined(member)
            | Self::Left(member)
            | Self::TimedOut(member)
            | Self::TooSlow(member)
            | Self::Evicted(member)
            | Self::Rejoined(member)
            | Self::Gone(member) => Some(member),
            Self::TopicsChanged | Self::Unknown => None,
        }
    }

    /// In a few words: `billing-2 timed out`.
    pub fn describe(&self) -> String {
        let event = match self {
            Self::Joined(_) => "joined",
            Self::Left(_) => "left",
            Self::TimedOut(_) => "timed out",
            Self::TooSlow(_) => "was too slow",
            Self::Evicted(_) => "was evicted",
            Self::Rejoined(_) => "rejoined",
            Self::Gone(_) => "is gone",
            Self::TopicsChanged => "topics changed",
            Self::Unknown => "cause unknown",
        };
        self.member().map_or_else(
            || event.to_owned(),
            |member| format!("{} {event}", member.name()),
        )
    }
}

/// A partition changing hands. `None` is nobody.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub partition: TopicPartition,
    pub from: Option<MemberRef>,
    pub to: Option<MemberRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// Recorded by lagtop's own coordinator.
    Exact,
    /// Read from `__consumer_offsets`: the generation and its end are exact, the cause is deduced.
    Logged,
    /// Deduced from two polls. More may have happened between them.
    Inferred,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rebalance {
    pub group: GroupId,
    /// The generation or group epoch that it led to.
    pub epoch: Option<i32>,
    pub finished_at: Timestamp,
    pub duration: Option<Duration>,
    pub cause: Cause,
    pub joined: Vec<MemberRef>,
    pub left: Vec<MemberRef>,
    pub moves: Vec<Move>,
    /// How many members the group had afterwards.
    pub members: usize,
    /// How many rebalances this stands for: more than one where epochs were skipped unseen.
    pub rounds: u32,
    pub certainty: Certainty,
}
