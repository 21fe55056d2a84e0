//! Rebalances, generations and commits in version 1.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{self, GroupId, MemberId, Timestamp};
use serde::Deserialize;

use super::{super::each, Partition, outline::Member};
use crate::lag;

#[derive(Deserialize)]
pub struct Activity {
    source: Option<Certainty>,
    rebalances: Vec<Rebalance>,
    generations: BTreeMap<GroupId, Vec<Generation>>,
    /// How many, and the time of the latest.
    commits: BTreeMap<GroupId, (u32, Timestamp)>,
}

#[derive(Deserialize)]
enum Certainty {
    Exact,
    Logged,
    Inferred,
}

#[derive(Deserialize)]
struct Rebalance {
    group: GroupId,
    epoch: Option<i32>,
    finished_at: Timestamp,
    duration: Option<Duration>,
    cause: Cause,
    joined: Vec<Person>,
    left: Vec<Person>,
    /// From whom, and to whom.
    moves: Vec<(Partition, Option<Person>, Option<Person>)>,
    members: usize,
    rounds: u32,
    certainty: Certainty,
}

#[derive(Deserialize)]
enum Cause {
    Joined(Person),
    Left(Person),
    TimedOut(Person),
    TooSlow(Person),
    Evicted(Person),
    Rejoined(Person),
    TopicsChanged,
    Gone(Person),
    Unknown,
}

#[derive(Deserialize)]
struct Person {
    id: MemberId,
    client_id: String,
    host: String,
}

#[derive(Deserialize)]
struct Generation {
    epoch: Option<i32>,
    at: Timestamp,
    members: Vec<Member>,
}

impl From<Activity> for lag::Activity {
    fn from(old: Activity) -> Self {
        let generations = old.generations.into_iter();
        let commits = old.commits.into_iter().map(|(group, (count, latest))| {
            let seen = lag::CommitsSeen {
                count,
                latest,
                ..Default::default()
            };
            (group, seen)
        });
        Self {
            source: old.source.map(Into::into),
            rebalances: each(old.rebalances),
            generations: generations.map(|(id, all)| (id, each(all))).collect(),
            commits: commits.collect(),
            ..Default::default()
        }
    }
}

impl From<Certainty> for model::Certainty {
    fn from(old: Certainty) -> Self {
        match old {
            Certainty::Exact => Self::Exact,
            Certainty::Logged => Self::Logged,
            Certainty::Inferred => Self::Inferred,
        }
    }
}

impl From<Rebalance> for model::Rebalance {
    fn from(old: Rebalance) -> Self {
        let moves = old
            .moves
            .into_iter()
            .map(|(partition, from, to)| model::Move {
                partition: partition.into(),
                from: from.map(Into::into),
                to: to.map(Into::into),
            });
        Self {
            group: old.group,
            epoch: old.epoch,
            finished_at: old.finished_at,
            duration: old.duration,
            cause: match old.cause {
                Cause::Joined(who) => model::Cause::Joined(who.into()),
                Cause::Left(who) => model::Cause::Left(who.into()),
                Cause::TimedOut(who) => model::Cause::TimedOut(who.into()),
                Cause::TooSlow(who) => model::Cause::TooSlow(who.into()),
                Cause::Evicted(who) => model::Cause::Evicted(who.into()),
                Cause::Rejoined(who) => model::Cause::Rejoined(who.into()),
                Cause::TopicsChanged => model::Cause::TopicsChanged,
                Cause::Gone(who) => model::Cause::Gone(who.into()),
                Cause::Unknown => model::Cause::Unknown,
            },
            joined: each(old.joined),
            left: each(old.left),
            moves: moves.collect(),
            members: old.members,
            rounds: old.rounds,
            certainty: old.certainty.into(),
        }
    }
}

impl From<Person> for model::MemberRef {
    fn from(old: Person) -> Self {
        Self {
            id: old.id,
            client_id: old.client_id,
            host: old.host,
        }
    }
}

impl From<Generation> for lag::Generation {
    fn from(old: Generation) -> Self {
        Self {
            epoch: old.epoch,
            at: old.at,
            members: each(old.members),
        }
    }
}
