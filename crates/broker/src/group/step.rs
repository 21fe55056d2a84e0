//! What one call to the coordinator leaves for its caller to do.

use std::collections::HashSet;

use lagtop_common::{
    format::offsets_topic::{Change, Entry},
    model::{GroupId, MemberId, Rebalance, Timestamp},
    wire::ErrorCode,
};

use super::{Catalog, JoinRefused, Joined, Settings, Synced};

/// The caller writes `membership` and then `staged` to the log, passes each staged record that it has
/// written to [`Coordinator::apply`](super::Coordinator::apply), and only then sends any reply.
///
/// So a failed write never shows as a commit, while groups can still rebalance on a full disk.
#[derive(Debug)]
pub struct Step {
    /// For timeouts and durations, on a clock that never steps.
    pub now: Timestamp,
    /// For what is stored or shown.
    pub wall_time: Timestamp,
    /// Already in force. If these cannot be written, they must be before any later record is.
    pub membership: Vec<Entry>,
    /// Commits and deletions. Not in force until applied, so they may be dropped.
    pub staged: Vec<Entry>,
    pub replies: Vec<(Ticket, Reply)>,
    pub rebalances: Vec<Rebalance>,
}

impl Step {
    /// With both clocks at `now`.
    pub fn at(now: Timestamp) -> Self {
        Self {
            now,
            wall_time: now,
            membership: Vec::new(),
            staged: Vec::new(),
            replies: Vec::new(),
            rebalances: Vec::new(),
        }
    }

    pub(super) fn stage(&mut self, group: &GroupId, change: Change) {
        let group = group.clone();
        self.staged.push(Entry { group, change });
    }

    /// Of one group's staged changes to an offset, keeps the last. Each would repeat the group's id in the log.
    pub(super) fn drop_superseded_offsets(&mut self) {
        if self.staged.len() > 1 {
            let mut seen = HashSet::with_capacity(self.staged.len());
            self.staged.reverse();
            self.staged.retain(|entry| match &entry.change {
                Change::Offset(partition, _) => seen.insert(partition.clone()),
                _ => true,
            });
            self.staged.reverse();
        }
    }
}

/// Chosen by the caller for a request that may have to wait. Each gets exactly one reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Join(Result<Joined, JoinRefused>),
    Sync(Result<Synced, ErrorCode>),
}

/// The world as one group sees it during a step.
pub(super) struct Context<'a> {
    pub group: &'a GroupId,
    pub now: Timestamp,
    /// Whether the coordinator is within its limit on memory.
    pub has_room: bool,
    pub settings: &'a Settings,
    pub topics: &'a Catalog,
    pub random: &'a mut fastrand::Rng,
    pub step: &'a mut Step,
}

impl Context<'_> {
    pub fn record(&mut self, change: Change) {
        let group = self.group.clone();
        self.step.membership.push(Entry { group, change });
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        self.step.replies.push((ticket, reply));
    }

    pub fn new_member_id(&mut self, prefix: &str) -> MemberId {
        let random = uuid::Builder::from_random_bytes(self.random.u128(..).to_be_bytes());
        format!("{}-{}", shortened(prefix), random.into_uuid()).into()
    }
}

/// A client id may take 32 KiB, which is too much to repeat in every member id and every move.
pub(super) fn shortened(client_id: &str) -> &str {
    &client_id[..client_id.floor_char_boundary(255)]
}
