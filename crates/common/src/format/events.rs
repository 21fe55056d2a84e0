//! The records of `__lagtop_events`: one rebalance each, under a key of its own so that compaction keeps it.
//!
//! A value is a version byte and then the stored types below in postcard's encoding. They are apart from
//! the model's so that the model can change freely; changing them takes a new version.

use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::offsets_topic::DecodeError;
use crate::model::{
    Cause, Certainty, MemberRef, Move, Rebalance, Timestamp, TopicName, TopicPartition,
};

const VERSION: u8 = 1;

/// Members are stored once and copied for each mention, so a small record could otherwise fill memory.
const MAX_DECODED_BYTES: usize = 64 << 20;

/// A place in [`Stored::people`].
type Person = usize;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    group: &'a str,
    epoch: Option<i32>,
    finished_at_ms: i64,
    duration_ms: Option<u64>,
    /// Member id, client id and host.
    people: Vec<[&'a str; 3]>,
    cause: StoredCause,
    joined: Vec<Person>,
    left: Vec<Person>,
    moves: Vec<(&'a str, Vec<StoredMove>)>,
    members: usize,
    rounds: u32,
}

#[derive(Serialize, Deserialize)]
enum StoredCause {
    Unknown,
    TopicsChanged,
    Joined(Person),
    Left(Person),
    TimedOut(Person),
    TooSlow(Person),
    Evicted(Person),
    Rejoined(Person),
    Gone(Person),
}

#[derive(Serialize, Deserialize)]
struct StoredMove {
    partition: i32,
    from: Option<Person>,
    to: Option<Person>,
}

/// The key and the value.
pub fn encode<'a>(rebalance: &'a Rebalance) -> (Bytes, Bytes) {
    let mut people = Vec::new();
    let mut places = HashMap::new();
    let mut person = |member: &'a MemberRef| {
        let fields = [member.id.as_str(), &member.client_id, &member.host];
        *places.entry(fields).or_insert_with(|| {
            people.push(fields);
            people.len() - 1
        })
    };
    let same_topic = |a: &Move, b: &Move| a.partition.topic == b.partition.topic;
    let stored = Stored {
        group: &rebalance.group,
        epoch: rebalance.epoch,
        finished_at_ms: rebalance.finished_at.0,
        duration_ms: rebalance.duration.map(|span| span.as_millis() as u64),
        cause: match &rebalance.cause {
            Cause::Unknown => StoredCause::Unknown,
            Cause::TopicsChanged => StoredCause::TopicsChanged,
            Cause::Joined(member) => StoredCause::Joined(person(member)),
            Cause::Left(member) => StoredCause::Left(person(member)),
            Cause::TimedOut(member) => StoredCause::TimedOut(person(member)),
            Cause::TooSlow(member) => StoredCause::TooSlow(person(member)),
            Cause::Evicted(member) => StoredCause::Evicted(person(member)),
            Cause::Rejoined(member) => StoredCause::Rejoined(person(member)),
            Cause::Gone(member) => StoredCause::Gone(person(member)),
        },
        joined: rebalance.joined.iter().map(&mut person).collect(),
        left: rebalance.left.iter().map(&mut person).collect(),
        moves: (rebalance.moves.chunk_by(same_topic))
            .map(|moves| {
                let stored = moves.iter().map(|each| StoredMove {
                    partition: each.partition.partition,
                    from: each.from.as_ref().map(&mut person),
                    to: each.to.as_ref().map(&mut person),
                });
                (moves[0].partition.topic.as_str(), stored.collect())
            })
            .collect(),
        members: rebalance.members,
        rounds: rebalance.rounds,
        people,
    };
    let value = postcard::to_extend(&stored, vec![VERSION]).expect("a Vec takes any length");
    let epoch = stored.epoch.unwrap_or_default();
    let key = format!("{}/{epoch}/{}", stored.group, stored.finished_at_ms);
    (key.into(), value.into())
}

pub fn decode(value: &[u8]) -> Result<Rebalance, DecodeError> {
    let stored: Stored = match value.split_first() {
        Some((&VERSION, body)) => postcard::from_bytes(body).map_err(|_| DecodeError::Malformed)?,
        Some((&newer, _)) if newer > VERSION => {
            return Err(DecodeError::NewerVersion(newer.into()));
        }
        _ => return Err(DecodeError::Malformed),
    };
    let mut budget = MAX_DECODED_BYTES;
    let mut member = |person: Person| {
        let [id, client_id, host] = *stored.people.get(person).ok_or(DecodeError::Malformed)?;
        let size = size_of::<MemberRef>() + id.len() + client_id.len() + host.len();
        budget = budget.checked_sub(size).ok_or(DecodeError::Malformed)?;
        Ok(MemberRef {
            id: id.into(),
            client_id: client_id.into(),
            host: host.into(),
        })
    };
    let mut moves = Vec::new();
    for (topic, stored_moves) in &stored.moves {
        let topic = TopicName::from(*topic);
        for each in stored_moves {
            moves.push(Move {
                partition: TopicPartition::new(topic.clone(), each.partition),
                from: each.from.map(&mut member).transpose()?,
                to: each.to.map(&mut member).transpose()?,
            });
        }
    }
    let mut members = |people: &[Person]| -> Result<Vec<_>, DecodeError> {
        people.iter().copied().map(&mut member).collect()
    };
    Ok(Rebalance {
        group: stored.group.into(),
        epoch: stored.epoch,
        finished_at: Timestamp(stored.finished_at_ms),
        duration: stored.duration_ms.map(Duration::from_millis),
        joined: members(&stored.joined)?,
        left: members(&stored.left)?,
        cause: match stored.cause {
            StoredCause::Unknown => Cause::Unknown,
            StoredCause::TopicsChanged => Cause::TopicsChanged,
            StoredCause::Joined(person) => Cause::Joined(member(person)?),
            StoredCause::Left(person) => Cause::Left(member(person)?),
            StoredCause::TimedOut(person) => Cause::TimedOut(member(person)?),
            StoredCause::TooSlow(person) => Cause::TooSlow(member(person)?),
            StoredCause::Evicted(person) => Cause::Evicted(member(person)?),
            StoredCause::Rejoined(person) => Cause::Rejoined(member(person)?),
            StoredCause::Gone(person) => Cause::Gone(member(person)?),
        },
        moves,
        members: stored.members,
        rounds: stored.rounds,
        certainty: Certainty::Exact,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::damage::mutations;

    const VERSION_1: &[u8] = b"\x01\x07billing\x01\x0e\xd0\x0f\x01\xfa\x01\
        \x02\x03a-1\x01a\x02/h\x03b-1\x01b\x02/h\x04\x00\x01\x01\x01\x00\
        \x01\x06orders\x02\x00\x01\x00\x01\x01\x06\x01\x00\x00\x01\x01";

    fn rebalance() -> Rebalance {
        let [a, b] = ["a", "b"].map(|client| MemberRef {
            id: format!("{client}-1").into(),
            client_id: client.into(),
            host: "/h".into(),
        });
        let from_a = |partition, to| Move {
            partition: TopicPartition::new("orders", partition),
            from: Some(a.clone()),
            to,
        };
        Rebalance {
            group: "billing".into(),
            epoch: Some(7),
            finished_at: Timestamp(1_000),
            duration: Some(Duration::from_millis(250)),
            cause: Cause::TimedOut(a.clone()),
            moves: vec![from_a(0, Some(b.clone())), from_a(3, None)],
            joined: vec![b],
            left: vec![a],
            members: 1,
            rounds: 1,
            certainty: Certainty::Exact,
        }
    }

    #[test]
    fn the_first_version_stays_as_it_is() {
        assert_eq!(decode(VERSION_1), Ok(rebalance()));
        assert_eq!(
            encode(&rebalance()),
            ("billing/7/1000".into(), VERSION_1.into())
        );
    }

    #[test]
    fn a_newer_version_is_refused() {
        assert_eq!(decode(&[2, 0]), Err(DecodeError::NewerVersion(2)));
    }

    #[test]
    fn fuzzed_events_are_refused_or_read_consistently() {
        for value in mutations(VERSION_1) {
            if let Ok(read) = decode(&value) {
                assert_eq!(decode(&encode(&read).1), Ok(read));
            }
        }
    }
}
