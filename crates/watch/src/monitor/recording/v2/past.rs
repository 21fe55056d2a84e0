//! What was read of the cluster's past.

use std::collections::{BTreeMap, BTreeSet};

use lagtop_common::model::{GroupId, Timestamp, TopicName};
use serde::{Deserialize, Serialize};

use super::{super::each, Partition, activity::Generation};
use crate::lag::{self, Began, Bound, Edge, Gap, PastCommit, PastEnd, Usual};

/// A time, an offset, and the stamp of the record there.
type End = (Timestamp, i64, Option<Timestamp>);
type Commit = (Timestamp, Option<i64>);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Past {
    groups: BTreeMap<GroupId, Group>,
    ends: Vec<(Partition, Vec<End>)>,
    stamps_run_behind: BTreeSet<TopicName>,
    is_for_chart: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Group {
    whole: Vec<(Timestamp, Timestamp)>,
    commits: Vec<(Partition, Vec<Commit>)>,
    last_commit: Option<Timestamp>,
    last_write: Option<(Timestamp, String)>,
    generations: Vec<Generation>,
    edge: Option<(Timestamp, String)>,
    /// When, and the usual age, stand and absence in milliseconds.
    kept: Option<(Timestamp, [Option<u64>; 3])>,
}

fn by_partition<P: Into<Q>, Q, T, U, C: FromIterator<(Q, Vec<U>)>>(
    all: impl IntoIterator<Item = (P, Vec<T>)>,
    convert: fn(T) -> U,
) -> C {
    let one = |(at, list): (P, Vec<T>)| (at.into(), list.into_iter().map(convert).collect());
    all.into_iter().map(one).collect()
}

impl From<lag::Past> for Past {
    fn from(live: lag::Past) -> Self {
        Self {
            groups: (live.groups.into_iter().map(|(id, it)| (id, it.into()))).collect(),
            stamps_run_behind: live.stamps_run_behind,
            is_for_chart: live.is_for_chart,
            ends: by_partition(live.ends, |end| (end.at, end.offset, end.next_at)),
        }
    }
}

impl From<Past> for lag::Past {
    fn from(stored: Past) -> Self {
        Self {
            groups: (stored.groups.into_iter().map(|(id, it)| (id, it.into()))).collect(),
            stamps_run_behind: stored.stamps_run_behind,
            is_for_chart: stored.is_for_chart,
            ends: by_partition(stored.ends, |(at, offset, next_at)| PastEnd {
                at,
                offset,
                next_at,
            }),
        }
    }
}

impl From<lag::GroupPast> for Group {
    fn from(live: lag::GroupPast) -> Self {
        Self {
            whole: live.whole.into_iter().map(|it| it.into_inner()).collect(),
            commits: by_partition(live.commits, |commit| (commit.at, commit.offset)),
            last_commit: live.last_commit,
            last_write: live.last_write.map(|it| (it.at, it.bound.name().into())),
            generations: each(live.generations),
            kept: live.kept.map(|(usual, at)| (at, usual.to_millis())),
            edge: live.edge.map(|edge| (edge.at, edge.why.name().into())),
        }
    }
}

impl From<Group> for lag::GroupPast {
    fn from(stored: Group) -> Self {
        let began = |(at, word): (Timestamp, String)| {
            let bound = [Bound::Exact, Bound::About]
                .into_iter()
                .find(|it| it.name() == word);
            let bound = bound.unwrap_or(Bound::AtLeast);
            Began { at, bound }
        };
        let edge = |(at, word): (Timestamp, String)| {
            let why = Gap::ALL.into_iter().find(|gap| gap.name() == word);
            let why = why.unwrap_or(Gap::OverBudget);
            Edge { at, why }
        };
        Self {
            whole: (stored.whole.into_iter().map(|(from, to)| from..=to)).collect(),
            commits: by_partition(stored.commits, |(at, offset)| PastCommit { at, offset }),
            last_commit: stored.last_commit,
            last_write: stored.last_write.map(began),
            generations: each(stored.generations),
            kept: stored
                .kept
                .map(|(at, millis)| (Usual::from_millis(millis), at)),
            edge: stored.edge.map(edge),
        }
    }
}
