//! Why one item of a request got no answer, and whether asking again may help.

use lagtop_common::{model::Unknown, wire, wire::ErrorCode};

use crate::cluster::{ClusterError, ErrorKind, Refusal};

#[derive(Clone, Debug)]
pub struct Miss {
    pub why: Unknown,
    pub retry: Retry,
    pub kind: ErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// The broker could not be asked, and another may have taken over.
    Once,
    /// As `Once`, but the reply may also have been too large for one side to take.
    Smaller,
    /// Something has just moved.
    Soon,
    /// An election is needed. A change waits for it; a poll does not.
    Later,
    /// The broker failed in a way that passes. A read is repeated; a change may have been made, and is not.
    IfRead,
}

impl Retry {
    /// Whether a change may be sent again.
    pub fn allows_change(self) -> bool {
        !matches!(self, Self::Never | Self::IfRead)
    }
}

/// An operation in Kafka's ACLs, as its own tool names it.
#[derive(Clone, Copy, Debug)]
pub enum Right {
    Describe,
    DescribeConfigs,
    Read,
    Write,
    Create,
    Delete,
}

impl Right {
    pub fn on_topic(self, topic: &str) -> Unknown {
        Unknown::Denied(format!("{self:?} on topic {topic}").into())
    }

    pub fn on_group(self, group: &str) -> Unknown {
        Unknown::Denied(format!("{self:?} on group {group}").into())
    }

    /// The outcome of a request about a topic that needed this right.
    pub fn check_topic(self, error_code: i16, topic: &str) -> Result<(), Miss> {
        wire::check(error_code).map_err(|code| match code {
            ErrorCode::TopicAuthorizationFailed => self.on_topic(topic).into(),
            // The metadata named this broker, so one of the two is behind.
            ErrorCode::UnknownTopicOrPartition => Miss {
                retry: Retry::Soon,
                ..Unknown::Missing.into()
            },
            other => other.into(),
        })
    }

    /// The outcome of a request about a group that needed this right.
    pub fn check_group(self, error_code: i16, group: &str) -> Result<(), Miss> {
        wire::check(error_code).map_err(|code| match code {
            ErrorCode::GroupAuthorizationFailed => self.on_group(group).into(),
            ErrorCode::GroupIdNotFound => Unknown::Missing.into(),
            other => other.into(),
        })
    }
}

impl Miss {
    pub fn unavailable(why: impl AsRef<str>, retry: Retry) -> Self {
        Self {
            why: Unknown::Unavailable(why.as_ref().into()),
            retry,
            kind: ErrorKind::Unavailable,
        }
    }

    pub fn left_out() -> Self {
        Self::unavailable("the broker left it out of its reply", Retry::Once)
    }

    /// For a change that was sent and never answered, which must not be sent again.
    pub fn unconfirmed(self) -> Self {
        Self::unavailable(
            format!("{}; the change may or may not have been made", self.why),
            Retry::Never,
        )
    }

    /// A change that the cluster turned down is a refusal. One that could not be put to it is an error.
    pub fn refusal(self) -> Result<Refusal, ClusterError> {
        match self.why {
            Unknown::Unavailable(_) => Err(self.into()),
            why => Ok(Refusal::Unknown(why)),
        }
    }
}

impl From<Unknown> for Miss {
    fn from(why: Unknown) -> Self {
        Self {
            why,
            retry: Retry::Never,
            kind: ErrorKind::Unavailable,
        }
    }
}

impl From<ErrorCode> for Miss {
    fn from(code: ErrorCode) -> Self {
        use ErrorCode::*;
        let (why, retry) = match code {
            NotLeaderOrFollower | FencedLeaderEpoch | UnknownLeaderEpoch => {
                ("the partition's leader is moving", Retry::Soon)
            }
            OffsetNotAvailable => ("the partition's new leader is catching up", Retry::Soon),
            LeaderNotAvailable => ("the partition has no leader", Retry::Later),
            NotCoordinator => ("the group's coordinator is moving", Retry::Soon),
            CoordinatorLoadInProgress => ("the coordinator is loading its groups", Retry::Soon),
            CoordinatorNotAvailable => ("the group has no coordinator", Retry::Later),
            NotController => ("the controller is moving", Retry::Soon),
            RequestTimedOut | NetworkException | ReplicaNotAvailable | KafkaStorageError
            | ListenerNotFound | CorruptMessage | UnknownTopicId | InconsistentTopicId
            | UnstableOffsetCommit => return Self::unavailable(in_words(code), Retry::IfRead),
            other => return Self::unavailable(in_words(other), Retry::Never),
        };
        Self::unavailable(why, retry)
    }
}

impl From<Miss> for ClusterError {
    fn from(miss: Miss) -> Self {
        Self::new(miss.kind, miss.why)
    }
}

pub fn in_words(code: ErrorCode) -> String {
    format!(
        "the broker answered with error {}: {}",
        code.code(),
        code.to_string().trim_end_matches('.')
    )
}
