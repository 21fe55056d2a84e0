//! Everything that one poll learned. It is the analyzer's only input, and what a recording replays.

use std::collections::BTreeMap;

use lagtop_common::model::{
    Certainty, GroupId, Member, Offset, Rebalance, Snapshot, Timestamp, TopicPartition,
};

use super::{Applications, Past};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observation {
    pub snapshot: Snapshot,
    pub probes: BTreeMap<TopicPartition, Probed>,
    pub activity: Activity,
    pub applications: Applications,
    /// Groups whose offsets an operator changed since the last poll.
    pub offsets_changed: Vec<GroupId>,
    /// What has been read of the cluster's past since the last poll.
    pub past: Past,
    /// The poll came far later than it was due: the cluster did not answer, or this process did not run.
    pub was_away: bool,
}

/// What reading a partition's records added to its bounds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probed {
    /// From this offset to the log end there are only markers and aborted records.
    pub markers_from: Option<Offset>,
    /// A commit below this offset may have only markers ahead of it: the check was due, and was not made.
    pub unchecked_below: Option<Offset>,
    /// For some offsets, the time of the first record at or after them.
    pub times: BTreeMap<Offset, Timestamp>,
    /// When those of them that are retries are due.
    pub due: BTreeMap<Offset, Timestamp>,
}

/// What the cluster's internal topics gained since the last poll.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    /// How completely rebalances were read. `None` leaves them to be inferred from polls.
    pub source: Option<Certainty>,
    /// From the embedded engine, oldest first.
    pub rebalances: Vec<Rebalance>,
    /// From `__consumer_offsets`, oldest first within each group. An empty list says that the group's latest
    /// record could not be read, which leaves its rebalances to be inferred from polls.
    pub generations: BTreeMap<GroupId, Vec<Generation>>,
    pub commits: BTreeMap<GroupId, CommitsSeen>,
}

/// A group's members at the end of one rebalance.
#[derive(Clone, Debug, PartialEq)]
pub struct Generation {
    pub epoch: Option<i32>,
    pub at: Timestamp,
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CommitsSeen {
    /// Offsets stored since the last poll, one for each partition of each commit.
    pub count: u32,
    pub latest: Timestamp,
}
