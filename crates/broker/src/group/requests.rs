//! What members ask of the coordinator and what they get back, free of wire versions.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bytes::Bytes;
use lagtop_common::{
    format::offsets_topic::PartitionId,
    model::{GroupId, IN_PROCESS_HOST, MemberId, Offset, TopicName, TopicPartition},
    wire::ErrorCode,
};

/// The program behind a request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Client {
    pub id: String,
    pub host: String,
}

impl Client {
    /// Such a member may choose any session timeout, and does not outlive the engine.
    pub fn in_process(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            host: IN_PROCESS_HOST.to_owned(),
        }
    }
}

/// Who a request claims to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub group: GroupId,
    pub member: MemberId,
    pub instance_id: Option<String>,
    /// The classic generation, or the KIP-848 member epoch.
    pub generation: i32,
}

impl Caller {
    /// An operator, or a consumer that assigns its own partitions.
    pub fn outsider(group: GroupId) -> Self {
        Self {
            group,
            member: MemberId::default(),
            instance_id: None,
            generation: -1,
        }
    }

    pub fn is_outsider(&self) -> bool {
        self.generation < 0 && self.member.is_empty() && self.instance_id.is_none()
    }
}

/// A way of sharing out work that a classic member offers: for consumers, an assignor and a subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub name: String,
    pub metadata: Bytes,
}

#[derive(Clone, Debug, Default)]
pub struct Join {
    pub group: GroupId,
    /// Blank the first time.
    pub member: MemberId,
    pub instance_id: Option<String>,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocol_type: String,
    /// The preferred one first.
    pub protocols: Vec<Protocol>,
    /// Gives a new dynamic member only its id, with which it joins again (JoinGroup v4).
    pub id_first: bool,
    /// A returning static leader can be told that it leads and need not assign (JoinGroup v9).
    pub can_skip_assignment: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Joined {
    pub member: MemberId,
    pub generation: i32,
    pub protocol_type: String,
    pub protocol: String,
    pub leader: MemberId,
    /// Empty except for the leader.
    pub members: Vec<JoinedMember>,
    pub skip_assignment: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinedMember {
    pub id: MemberId,
    pub instance_id: Option<String>,
    pub metadata: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinRefused {
    pub code: ErrorCode,
    /// With `MemberIdRequired`, the id to come back with.
    pub member: Option<MemberId>,
}

impl From<ErrorCode> for JoinRefused {
    fn from(code: ErrorCode) -> Self {
        Self { code, member: None }
    }
}

#[derive(Clone, Debug)]
pub struct SyncRequest {
    pub caller: Caller,
    /// This and `protocol` are checked when given.
    pub protocol_type: Option<String>,
    pub protocol: Option<String>,
    /// Empty except from the leader.
    pub assignments: Vec<(MemberId, Bytes)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synced {
    pub protocol_type: String,
    pub protocol: String,
    pub assignment: Bytes,
}

/// A member that leaves or is removed. A static one may be named by its instance id alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Leaver {
    pub member: MemberId,
    pub instance_id: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CommitRequest {
    pub caller: Caller,
    pub offsets: Vec<PartitionCommit>,
    /// Replaces the engine's offset retention for these offsets.
    pub retention: Option<Duration>,
    /// The request has a version too old for members of KIP-848 groups.
    pub before_kip_848: bool,
}

impl CommitRequest {
    pub fn new(caller: Caller, offsets: Vec<PartitionCommit>) -> Self {
        Self {
            caller,
            offsets,
            retention: None,
            before_kip_848: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionCommit {
    pub partition: TopicPartition,
    pub offset: Offset,
    pub leader_epoch: Option<i32>,
    pub metadata: Option<Arc<str>>,
}

/// One outcome for each item of a request, in order.
pub type Outcomes = Vec<Result<(), ErrorCode>>;

/// A KIP-848 heartbeat. `None` means unchanged since the last one.
#[derive(Clone, Debug, Default)]
pub struct ConsumerHeartbeat {
    pub group: GroupId,
    /// The coordinator makes one up for a joining member that leaves it blank.
    pub member: MemberId,
    /// 0 joins, -1 leaves, and -2 is a static member that means to return.
    pub epoch: i32,
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub client: Client,
    pub rebalance_timeout: Option<Duration>,
    pub topics: Option<BTreeSet<TopicName>>,
    pub regex: Option<String>,
    pub assignor: Option<String>,
    pub owned: Option<BTreeSet<PartitionId>>,
    /// What the caller has found out about `regex`. Any other name is matched in the step.
    pub matches: super::consumer::Matches,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerReply {
    pub member: MemberId,
    pub epoch: i32,
    pub interval: Duration,
    /// `None` when unchanged.
    pub assignment: Option<BTreeSet<PartitionId>>,
}

/// A refused KIP-848 heartbeat. Clients show the reason to their user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    pub code: ErrorCode,
    pub reason: Option<&'static str>,
}

impl From<ErrorCode> for Refused {
    fn from(code: ErrorCode) -> Self {
        Self { code, reason: None }
    }
}

/// A timeout as Kafka's messages and records carry it.
pub fn whole_millis(span: Duration) -> i32 {
    span.as_millis().try_into().unwrap_or(i32::MAX)
}
