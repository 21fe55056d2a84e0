//! Rebalances, generations and commits.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{self, Cause, Certainty, GroupId, MemberId, Timestamp};
use serde::{Deserialize, Serialize};

use super::{super::each, Partition, groups::Member, is_default};
use crate::lag;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    source: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    rebalances: Vec<Rebalance>,
    #[serde(skip_serializing_if = "is_default")]
    generations: BTreeMap<GroupId, Vec<Generation>>,
    #[serde(skip_serializing_if = "is_default")]
    commits: BTreeMap<GroupId, CommitsSeen>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Rebalance {
    group: GroupId,
    epoch: Option<i32>,
    finished_at: Timestamp,
    duration: Option<Duration>,
    cause: String,
    caused_by: Option<Person>,
    joined: Vec<Person>,
    left: Vec<Person>,
    /// From whom, and to whom.
    moves: Vec<(Partition, Option<Person>, Option<Person>)>,
    members: usize,
    rounds: u32,
    certainty: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Person {
    id: MemberId,
    client_id: String,
    host: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Generation {
    epoch: Option<i32>,
    at: Timestamp,
    members: Vec<Member>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct CommitsSeen {
    count: u32,
    latest: Timestamp,
}

impl From<lag::Activity> for Activity {
    fn from(live: lag::Activity) -> Self {
        let generations = live.generations.into_iter();
        let commits = (live.commits.into_iter())
            .map(|(id, lag::CommitsSeen { count, latest })| (id, CommitsSeen { count, latest }));
        Self {
            source: live.source.map(certainty_word),
            rebalances: each(live.rebalances),
            generations: generations.map(|(id, all)| (id, each(all))).collect(),
            commits: commits.collect(),
        }
    }
}

impl From<Activity> for lag::Activity {
    fn from(stored: Activity) -> Self {
        let generations = stored.generations.into_iter();
        let commits = (stored.commits.into_iter())
            .map(|(id, CommitsSeen { count, latest })| (id, lag::CommitsSeen { count, latest }));
        Self {
            source: stored.source.map(certainty_of),
            rebalances: each(stored.rebalances),
            generations: generations.map(|(id, all)| (id, each(all))).collect(),
            commits: commits.collect(),
        }
    }
}

fn certainty_word(certainty: Certainty) -> String {
    match certainty {
        Certainty::Exact => "exact".into(),
        Certainty::Logged => "logged".into(),
        Certainty::Inferred => "inferred".into(),
    }
}

fn certainty_of(word: String) -> Certainty {
    match word.as_str() {
        "exact" => Certainty::Exact,
        "logged" => Certainty::Logged,
        _ => Certainty::Inferred,
    }
}

impl From<model::Rebalance> for Rebalance {
    fn from(live: model::Rebalance) -> Self {
        let cause = match live.cause {
            Cause::Joined(_) => "joined",
            Cause::Left(_) => "left",
            Cause::TimedOut(_) => "timed_out",
            Cause::TooSlow(_) => "too_slow",
            Cause::Evicted(_) => "evicted",
            Cause::Rejoined(_) => "rejoined",
            Cause::Gone(_) => "gone",
            Cause::TopicsChanged => "topics_changed",
            Cause::Unknown => "unknown",
        };
        let moves = live.moves.into_iter().map(|moved| {
            let [from, to] = [moved.from, moved.to].map(|who| who.map(Into::into));
            (moved.partition.into(), from, to)
        });
        Self {
            group: live.group,
            epoch: live.epoch,
            finished_at: live.finished_at,
            duration: live.duration,
            cause: cause.into(),
            caused_by: live.cause.member().cloned().map(Into::into),
            joined: each(live.joined),
            left: each(live.left),
            moves: moves.collect(),
            members: live.members,
            rounds: live.rounds,
            certainty: certainty_word(live.certainty),
        }
    }
}

impl From<Rebalance> for model::Rebalance {
    fn from(stored: Rebalance) -> Self {
        let moves = (stored.moves.into_iter()).map(|(partition, from, to)| model::Move {
            partition: partition.into(),
            from: from.map(Into::into),
            to: to.map(Into::into),
        });
        Self {
            group: stored.group,
            epoch: stored.epoch,
            finished_at: stored.finished_at,
            duration: stored.duration,
            cause: match (stored.cause.as_str(), stored.caused_by.map(Into::into)) {
                ("joined", Some(who)) => Cause::Joined(who),
                ("left", Some(who)) => Cause::Left(who),
                ("timed_out", Some(who)) => Cause::TimedOut(who),
                ("too_slow", Some(who)) => Cause::TooSlow(who),
                ("evicted", Some(who)) => Cause::Evicted(who),
                ("rejoined", Some(who)) => Cause::Rejoined(who),
                ("gone", Some(who)) => Cause::Gone(who),
                ("topics_changed", _) => Cause::TopicsChanged,
                _ => Cause::Unknown,
            },
            joined: each(stored.joined),
            left: each(stored.left),
            moves: moves.collect(),
            members: stored.members,
            rounds: stored.rounds,
            certainty: certainty_of(stored.certainty),
        }
    }
}

impl From<model::MemberRef> for Person {
    fn from(live: model::MemberRef) -> Self {
        Self {
            id: live.id,
            client_id: live.client_id,
            host: live.host,
        }
    }
}

impl From<Person> for model::MemberRef {
    fn from(stored: Person) -> Self {
        Self {
            id: stored.id,
            client_id: stored.client_id,
            host: stored.host,
        }
    }
}

impl From<lag::Generation> for Generation {
    fn from(live: lag::Generation) -> Self {
        Self {
            epoch: live.epoch,
            at: live.at,
            members: each(live.members),
        }
    }
}

impl From<Generation> for lag::Generation {
    fn from(stored: Generation) -> Self {
        Self {
            epoch: stored.epoch,
            at: stored.at,
            members: each(stored.members),
        }
    }
}
