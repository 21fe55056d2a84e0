//! One file for each kind of cause, and the order in which they are tried.

mod broker;
mod burst;
mod connector;
mod crash_loop;
mod culprit;
mod hot_key;
mod losing_data;
mod mirror;
mod mixed_subscriptions;
mod no_consumers;
mod not_ready;
mod offsets_moved;
mod poll_timeout;
mod quota;
mod rebalancing;
mod restoring;
mod share_group;
mod shared_dependency;
mod slower_consumers;
mod stuck_member;
mod stuck_record;
mod too_few_consumers;
mod transaction;
mod uneven_assignment;
mod unread_partitions;
mod upstream;

pub(super) use culprit::rows_to_search;
use lagtop_common::model::{GroupKind, OFFSETS_TOPIC, human::some_of};
use lagtop_watch::lag::Verdict;
pub(super) use poll_timeout::last_to_leave;
pub use quota::quota_of;
pub(super) use rebalancing::last_join;
pub use shared_dependency::add as add_shared_dependencies;

use super::{Case, Cause, Diagnosis, flow::Flow};

/// Of two causes that both hold, the earlier explains more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Broker,
    LosingData,
    SharedDependency,
    ConnectorFailed,
    NotReady,
    HangingTransaction,
    OpenTransaction,
    PollTimeout,
    CrashLoop,
    Restoring,
    Quota,
    OffsetsMoved,
    NoConsumers,
    UnreadPartitions,
    StuckRecord,
    StuckMember,
    Rebalancing,
    HotKey,
    SlowerConsumers,
    UnevenAssignment,
    Burst,
    TooFewConsumers,
    MixedSubscriptions,
    Upstream,
    Mirror,
}

impl Kind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Broker => "broker",
            Self::LosingData => "losing_data",
            Self::HangingTransaction => "hanging_transaction",
            Self::OpenTransaction => "open_transaction",
            Self::CrashLoop => "crash_loop",
            Self::OffsetsMoved => "offsets_moved",
            Self::NoConsumers => "no_consumers",
            Self::UnreadPartitions => "unread_partitions",
            Self::StuckRecord => "stuck_record",
            Self::StuckMember => "stuck_member",
            Self::Rebalancing => "rebalancing",
            Self::HotKey => "hot_key",
            Self::SlowerConsumers => "slower_consumers",
            Self::SharedDependency => "shared_dependency",
            Self::ConnectorFailed => "connector_failed",
            Self::NotReady => "not_ready",
            Self::PollTimeout => "poll_timeout",
            Self::Restoring => "restoring",
            Self::Quota => "quota",
            Self::UnevenAssignment => "uneven_assignment",
            Self::MixedSubscriptions => "mixed_subscriptions",
            Self::Upstream => "upstream",
            Self::Burst => "burst",
            Self::TooFewConsumers => "too_few_consumers",
            Self::Mirror => "mirror",
        }
    }
}

/// Why a check found nothing.
enum Miss {
    RuledOut(String),
    Unchecked(String),
    /// It has nothing to add to another check.
    Moot,
}

type Found = Result<Vec<Cause>, Miss>;
/// It is also given the causes that were found before it.
type Check = fn(&Case, &[Cause]) -> Found;

/// Each with whether it also applies to a group that has no verdict of trouble.
const CHECKS: [(Check, bool); 22] = [
    (broker::check, false),
    (losing_data::check, false),
    (connector::check, true),
    (not_ready::check, true),
    (transaction::check, false),
    (poll_timeout::check, false),
    (crash_loop::check, false),
    (restoring::check, true),
    (quota::check, false),
    (offsets_moved::check, true),
    (no_consumers::check, false),
    (unread_partitions::check, true),
    (stuck_member::check, false),
    (stuck_record::check, false),
    (rebalancing::check, false),
    (slower_consumers::check, false),
    (hot_key::check, false),
    (uneven_assignment::check, false),
    (burst::check, true),
    (too_few_consumers::check, false),
    (mixed_subscriptions::check, true),
    (upstream::check, true),
];

/// The other checks take it that a partition has one consumer, which reads it in order.
const SHARE_GROUP_CHECKS: [(Check, bool); 7] = [
    (broker::check, false),
    (losing_data::check, false),
    (transaction::check, false),
    (share_group::starts_moved, true),
    (no_consumers::check, false),
    (share_group::check, false),
    (upstream::check, true),
];

/// Advice for consumers would be wrong for a mirror, and its brokers are another cluster's.
const MIRROR_CHECKS: [(Check, bool); 3] = [
    (losing_data::check, false),
    (connector::check, true),
    (mirror::check, false),
];

const SOURCE_CHECKS: [(Check, bool); 1] = [(connector::check, true)];

/// Of one kind, so many are told for a group.
const MAX_OF_A_KIND: usize = 3;

pub(super) fn check_all(case: &Case) -> Diagnosis {
    let mut diagnosis = Diagnosis {
        unchecked: case.facts.lacks.clone(),
        ..Diagnosis::default()
    };
    let checks = match case.group.kind {
        GroupKind::Share => &SHARE_GROUP_CHECKS[..],
        _ if case.group.kind.is_mirror() => &MIRROR_CHECKS,
        _ if case.group.is_source() => &SOURCE_CHECKS,
        _ => &CHECKS,
    };
    let applying = checks
        .iter()
        .filter(|(_, always)| *always || case.is_troubled());
    for (check, _) in applying {
        match check(case, &diagnosis.causes) {
            Ok(causes) => (diagnosis.causes).extend(causes.into_iter().take(MAX_OF_A_KIND)),
            Err(Miss::RuledOut(why)) => diagnosis.ruled_out.push(why),
            Err(Miss::Unchecked(why)) => diagnosis.unchecked.push(why),
            Err(Miss::Moot) => {}
        }
    }
    diagnosis
        .causes
        .sort_by_key(|it| (it.is_secondary, it.kind));
    diagnosis.unchecked.dedup();
    diagnosis
}

fn ruled_out(why: impl Into<String>) -> Found {
    Err(Miss::RuledOut(why.into()))
}

fn has(found: &[Cause], kind: Kind) -> bool {
    found.iter().any(|it| it.kind == kind && !it.is_secondary)
}

/// Whether something has been found that stops a consumer as a whole, so that its members and records are not to blame.
fn is_explained(found: &[Cause]) -> bool {
    use Kind::*;
    let stops_it = |it: &Cause| {
        matches!(
            it.kind,
            ConnectorFailed | NotReady | PollTimeout | CrashLoop | Restoring
        ) || it
            .subject
            .partition
            .as_ref()
            .is_some_and(|it| &*it.topic == OFFSETS_TOPIC)
    };
    found.iter().any(|it| stops_it(it) && !it.is_secondary)
}

/// Whether more consumers could help, for all that is known.
fn may_scale(case: &Case, found: &[Cause]) -> bool {
    let has_idle_member = case
        .group
        .members
        .iter()
        .any(|it| it.member.assignment.is_empty());
    !has_idle_member && !case.group.is_delayed && !found.iter().any(|it| it.forbids_scaling)
}

/// For the checks of a group that reads too slowly. In a storm, after a crash or under a quota, a pace says nothing.
fn flow<'a>(case: &Case<'a>, found: &[Cause]) -> Result<Flow<'a>, Miss> {
    let is_disturbed = case.group.in_storm() || is_explained(found) || has(found, Kind::Quota);
    if is_disturbed || case.group.verdict == Verdict::NoConsumers || case.behind().is_empty() {
        return Err(Miss::Moot);
    }
    let why = "the consumers' pace, which takes a few more commits to measure";
    Flow::of(case).ok_or_else(|| Miss::Unchecked(why.to_owned()))
}
