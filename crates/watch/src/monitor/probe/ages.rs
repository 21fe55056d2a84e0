//! Reads the timestamp of the first unread record. A time is read once, and kept while a commit points at it.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream};
use lagtop_client::cluster::{Cluster, Read};
use lagtop_common::model::{
    GroupId, Isolation, Offset, Record, RecordKind, Timestamp, TopicId, TopicPartition,
};
use parking_lot::Mutex;

use super::{
    Effort, Findings, fetch,
    unread::{Unread, Urgency},
};
use crate::lag::{Verdict, View};

const READS_PER_POLL: usize = 32;
/// Keeps the replies of one call to about 32 MiB.
const READS_PER_CALL: usize = 4_000;
/// As many as a broker has connections for.
const CALLS_AT_ONCE: usize = 3;
/// Markers come one to a producer, so a real record is usually among the first few.
const RECORDS_PER_READ: usize = 4;
const BYTES_PER_READ: usize = 8 << 10;
/// A batch comes whole, whatever its size, so large ones are paid for with a rest.
const BYTES_PER_SECOND: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy)]
pub enum AgeBudget<'a> {
    None,
    Everything,
    /// None for a group that was `last` caught up. A poll makes a few reads: half for the groups in `focus` and the
    /// largest lags, and half by turns.
    Watching {
        focus: &'a [GroupId],
        last: Option<&'a View>,
    },
}

impl AgeBudget<'_> {
    pub(super) fn urgency(self, id: &GroupId) -> Urgency {
        let (focus, last) = match self {
            Self::None => return Urgency::NotWanted,
            Self::Everything => return Urgency::InSight,
            Self::Watching { focus, last } => (focus, last),
        };
        // The commit of a group that keeps up is gone by the next poll, and interpolation serves it well.
        let group = last.and_then(|view| view.group(id));
        if group.is_some_and(|group| group.verdict == Verdict::CaughtUp && !group.is_delayed) {
            return Urgency::NotWanted;
        }
        match focus.iter().position(|focused| focused == id) {
            Some(0) => Urgency::Selected,
            Some(_) => Urgency::InSight,
            None => Urgency::OutOfSight,
        }
    }
}

type Place = (TopicPartition, Offset);

#[derive(Default)]
pub struct Ages {
    places: HashMap<Place, Age>,
    /// A commit that moves is a new place at every poll, so its turn goes by its partition.
    last_turns: HashMap<TopicPartition, Timestamp>,
    rested_at: Timestamp,
}

struct Age {
    topic_id: Option<TopicId>,
    rank: (Urgency, Reverse<Offset>),
    reading: Reading,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    QueuedAt(Timestamp),
    /// With its due time, if it is a retry.
    Stamped(Timestamp, Option<Timestamp>),
    NotToBeHad,
}

pub(super) async fn read(cluster: &dyn Cluster, findings: &Mutex<Findings>, effort: Effort) {
    let mut open = queue(&findings.lock(), effort);
    // A quota or large batches can cut a call short, so a report asks again for as long as that helps.
    while !open.is_empty() {
        let calls = open.chunks(READS_PER_CALL);
        let calls = Vec::from_iter(calls.map(|places| read_places(cluster, findings, places)));
        (stream::iter(calls).for_each_concurrent(CALLS_AT_ONCE, |call| call)).await;
        let asked = open.len();
        open = match effort {
            Effort::OnePoll => return,
            Effort::UntilDone => queue(&findings.lock(), effort),
        };
        if open.len() == asked {
            return;
        }
    }
}

async fn read_places(
    cluster: &dyn Cluster,
    findings: &Mutex<Findings>,
    places: &[(Place, Option<TopicId>)],
) {
    let to_read = |((partition, from), _): &(Place, _)| Read {
        partition: partition.clone(),
        from: *from,
        max_records: RECORDS_PER_READ,
        max_bytes: BYTES_PER_READ,
        whole_batch: true,
        with_contents: false,
    };
    let places: Vec<_> = places
        .iter()
        .filter(|((partition, _), _)| findings.lock().may_read(partition))
        .cloned()
        .collect();
    let reads: Vec<_> = places.iter().map(to_read).collect();
    let answers = fetch(cluster, findings, &reads, Isolation::ReadUncommitted);
    let (answers, skew) = tokio::join!(answers, cluster.skew());
    let Findings { ages, now, .. } = &mut *findings.lock();
    let bytes: usize = answers.iter().flatten().map(|fetched| fetched.bytes).sum();
    // The first second's worth is free, so that a short interval does not lose every other poll.
    let seconds = (bytes as f64 / BYTES_PER_SECOND).floor();
    ages.rested_at = *now + Duration::from_secs_f64(seconds);
    for ((place, topic_id), answer) in places.into_iter().zip(answers) {
        ages.last_turns.insert(place.0.clone(), *now);
        let age = ages.places.get_mut(&place);
        let Some(age) = age.filter(|age| age.topic_id == topic_id) else {
            continue;
        };
        let Some(fetched) = answer.filter(|fetched| fetched.next > place.1) else {
            age.reading = Reading::QueuedAt(*now);
            continue;
        };
        let data = (fetched.records.iter()).find(|record| record.kind == RecordKind::Data);
        let time = data.or(fetched.records.first()).and_then(|it| it.timestamp);
        let due = data.and_then(Record::due_at);
        let [time, due] = [time, due].map(|at| Some(skew.to_local(at?)));
        age.reading = time.map_or(Reading::NotToBeHad, |time| Reading::Stamped(time, due));
    }
}

/// The places to read in this round.
fn queue(findings: &Findings, effort: Effort) -> Vec<(Place, Option<TopicId>)> {
    let ages = &findings.ages;
    let is_rested = effort == Effort::UntilDone || ages.rested_at <= findings.now;
    let mut open: Vec<_> = (ages.places.iter())
        .filter_map(|(place, age)| match age.reading {
            Reading::QueuedAt(since) => Some((place, age, since)),
            Reading::Stamped(..) | Reading::NotToBeHad => None,
        })
        .filter(|(place, ..)| is_rested && findings.may_read(&place.0))
        .collect();
    if effort == Effort::OnePoll && open.len() > READS_PER_POLL {
        let half = READS_PER_POLL / 2;
        open.select_nth_unstable_by_key(half, |(_, age, _)| age.rank);
        open[half..].select_nth_unstable_by_key(half, |(place, age, since)| {
            (*since, ages.last_turns.get(&place.0), age.rank)
        });
        open.truncate(READS_PER_POLL);
    }
    // A quota cuts a call short, so the longest wait goes first, and equals by lot.
    fastrand::shuffle(&mut open);
    open.sort_by_key(|(.., since)| *since);
    let tagged = |(place, age, _): (&Place, &Age, _)| (place.clone(), age.topic_id);
    open.into_iter().map(tagged).collect()
}

impl Ages {
    pub fn want(&mut self, unread: &[Unread], now: Timestamp) {
        let mut known = std::mem::take(&mut self.places);
        for place in unread.iter().filter(|it| it.urgency != Urgency::NotWanted) {
            let key = (place.partition.clone(), place.from);
            let kept = (known.remove(&key)).filter(|age| age.topic_id == place.topic_id);
            let age = Age {
                topic_id: place.topic_id,
                rank: (place.urgency, Reverse(place.bounds.end - place.from)),
                reading: kept.map_or(Reading::QueuedAt(now), |age| age.reading),
            };
            self.places.insert(key, age);
        }
        self.last_turns.retain(|partition, _| {
            (unread.binary_search_by_key(&partition, |place| place.partition)).is_ok()
        });
    }

    pub fn known(
        &self,
    ) -> impl Iterator<Item = (&TopicPartition, Offset, Timestamp, Option<Timestamp>)> {
        (self.places.iter()).filter_map(|((partition, offset), age)| match age.reading {
            Reading::Stamped(time, due) => Some((partition, *offset, time, due)),
            Reading::QueuedAt(_) | Reading::NotToBeHad => None,
        })
    }
}
