//! How many letters wait in the topics that are named as dead-letter topics, from their newest records.
//!
//! A cluster without such a topic is asked nothing.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use lagtop_client::{
    cluster::{Cluster, Read, Scope},
    records::origin::Letter,
};
use lagtop_common::model::{
    GroupId, Isolation, Offset, Snapshot, Timestamp, TopicName, TopicPartition, human::counted,
};
use tokio::time::{Instant, timeout_at};

use super::{
    CHECKPOINTS, Count, Failure, Fate, Tally, checkpoint::Checkpoints, reader::Reader, tally::Label,
};
use crate::{
    lag::{Bound, View},
    reset::{Error, error::refuse},
};

/// Shared among a topic's partitions.
const NEWEST_OFFSETS: Offset = 1_000;
const TOPIC_BYTES: usize = 4 << 20;
const MAX_BYTES: usize = 32 << 20;
/// The oldest letter is looked for in so many partitions, at a batch each.
const MAX_DATED_PARTITIONS: usize = 8;
const TOPICS_AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(5);

/// `orders-dlt`, `orders.DLT`, `dlq.orders`, `orders-dead-letters`.
pub fn is_dead_letter_topic(name: &str) -> bool {
    let is = |word: &str, names: &[&str]| names.iter().any(|it| word.eq_ignore_ascii_case(it));
    let words = || name.split(['.', '-', '_']);
    words().any(|word| is(word, &["dlt", "dlq", "deadletter", "deadletters"]))
        || (words().zip(words().skip(1)))
            .any(|(a, b)| is(a, &["dead"]) && is(b, &["letter", "letters"]))
}

/// The letters of one topic that have not been sent back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Waiting {
    pub topic: TopicName,
    /// Of those that were read, the commonest first.
    pub failures: Vec<(Failure, Count)>,
    /// Offsets that were not read, and may each hold one more.
    pub unread: u64,
    pub since: Option<Timestamp>,
    /// The checkpoints could not be read.
    pub may_be_sent: bool,
    /// Why nothing is known.
    pub unknown: Option<String>,
}

impl Waiting {
    /// Of one group, or of all: how many wait, and since when.
    pub fn letters(&self, group: Option<&GroupId>) -> (u64, Bound, Option<Timestamp>) {
        let is_wanted = |it: &&(Failure, Count)| group.is_none() || it.0.group.as_ref() == group;
        let wanted = || {
            self.failures
                .iter()
                .filter(is_wanted)
                .map(|(_, count)| count)
        };
        let read: u64 = wanted().map(|it| it.letters).sum();
        let has_all = group.is_none() || (read > 0 && wanted().count() == self.failures.len());
        match (self.unread, has_all) {
            (1.., true) => (read.saturating_add(self.unread), Bound::AtMost, self.since),
            (unread, _) => {
                let bound = match (unread > 0, self.may_be_sent) {
                    (false, false) => Bound::Exact,
                    (true, false) => Bound::AtLeast,
                    (false, true) => Bound::AtMost,
                    (true, true) => Bound::About,
                };
                (read, bound, wanted().filter_map(|it| it.oldest).min())
            }
        }
    }

    /// `12 dead letters wait in orders-dlt`, if any do.
    pub fn headline(&self, group: Option<&GroupId>) -> Option<String> {
        let (letters, bound, _) = self.letters(group);
        let verb = if letters == 1 { "waits" } else { "wait" };
        (letters > 0).then(|| {
            format!(
                "{}{} {verb} in {}",
                bound.words(),
                counted(letters, "dead letter"),
                self.topic
            )
        })
    }
}

/// The topics with letters of the groups in a view of `scope`. If that names its topics, the others are listed.
pub async fn survey_for(cluster: &dyn Cluster, view: &View, scope: &Scope) -> Vec<Waiting> {
    let mut topics = match scope.topics {
        Some(_) => cluster.topic_names().await.unwrap_or_default(),
        None => {
            let filled = view.topics.iter().filter(|it| it.records != Some(0));
            filled.map(|it| it.name.clone()).collect()
        }
    };
    topics.retain(|name| is_dead_letter_topic(name));
    let is_chosen = |(failure, _): &(Failure, Count)| match &failure.group {
        Some(group) => scope.covers(group),
        None => scope.topics.is_none(),
    };
    let mut all = survey(cluster, view, topics).await;
    all.retain(|it| {
        it.failures.iter().any(is_chosen)
            || it.unknown.is_some()
            || (it.failures.is_empty() && it.unread > 0 && scope.topics.is_none())
    });
    all
}

/// One for each of `topics`. The view tells which group wrote the letters that do not say.
pub async fn survey(cluster: &dyn Cluster, view: &View, topics: Vec<TopicName>) -> Vec<Waiting> {
    if topics.is_empty() {
        return Vec::new();
    }
    let deadline = Instant::now() + PATIENCE;
    let scope = Scope::of(Vec::new(), [&topics[..], &[CHECKPOINTS.into()]].concat());
    let snapshot = by(deadline, async { Ok(cluster.snapshot(&scope).await?) }).await;
    // Many may read a topic of dead letters and not the checkpoints.
    let sent = match &snapshot {
        Ok(snapshot) => by(deadline, Checkpoints::load(cluster, snapshot))
            .await
            .ok(),
        Err(_) => None,
    };
    let (snapshot, sent, budget_bytes) = (
        &snapshot,
        sent.as_ref(),
        TOPIC_BYTES.min(MAX_BYTES / topics.len()),
    );
    let count = |topic| async move {
        let mut waiting = Waiting {
            topic,
            may_be_sent: sent.is_none(),
            ..Waiting::default()
        };
        let outcome = match snapshot {
            Ok(snapshot) => {
                by(
                    deadline,
                    read(cluster, snapshot, sent, budget_bytes, view, &mut waiting),
                )
                .await
            }
            Err(error) => Err(error.clone()),
        };
        waiting.unknown = outcome.err().map(|it| it.to_string());
        waiting
    };
    let counts = Vec::from_iter(topics.into_iter().map(count));
    stream::iter(counts)
        .buffered(TOPICS_AT_ONCE)
        .collect()
        .await
}

async fn by<T>(
    deadline: Instant,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let outcome = timeout_at(deadline, work).await;
    outcome.unwrap_or_else(|_| refuse!("reading took over {}s", PATIENCE.as_secs()))
}

async fn read(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    sent: Option<&Checkpoints>,
    budget_bytes: usize,
    view: &View,
    waiting: &mut Waiting,
) -> Result<(), Error> {
    let count = snapshot
        .topics
        .get(&waiting.topic)
        .map_or(1, |it| it.partitions.len());
    let (mut ranges, mut checkpoints, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..count as i32 {
        let partition = TopicPartition::new(waiting.topic.clone(), number);
        let log = (snapshot.bounds(&partition))
            .or_else(|why| refuse!("cannot read {partition}: {why}"))?;
        let checkpoint = sent.map(|it| it.of(&partition)).unwrap_or_default();
        let first = checkpoint.offset.max(log.start);
        let from = first.max(
            log.stable
                .saturating_sub((NEWEST_OFFSETS / count as Offset).max(1)),
        );
        firsts.extend((first < from).then(|| Read {
            partition: partition.clone(),
            from: first,
            max_records: 1,
            max_bytes: 1,
            whole_batch: true,
            with_contents: false,
        }));
        ranges.push((partition, from..log.stable));
        checkpoints.push((checkpoint, first..from));
    }
    let (mut reader, mut tally) = (Reader::new(cluster, ranges), Tally::default());
    reader.budget_bytes = budget_bytes;
    while let Some((index, record)) = reader.next().await? {
        let mut label = Label::of(&record, Letter::of(&record.headers).as_ref(), None);
        let (checkpoint, _) = &mut checkpoints[index];
        if !checkpoint.has(label.class, record.offset) {
            let is_counted = record.offset < checkpoint.seen;
            checkpoint.passed_over = checkpoint.passed_over.saturating_sub(is_counted.into());
            let Failure { source, group, .. } = Arc::make_mut(&mut label.failure);
            *group = group.take().or_else(|| sole_reader(view, source.as_ref()?));
            tally.add(Fate::Goes, label);
        }
    }
    let mut times = Vec::from_iter(tally.0.values().filter_map(|it| it.oldest));
    if !firsts.is_empty() {
        firsts.truncate(MAX_DATED_PARTITIONS);
        let oldest = cluster.read(&firsts, Isolation::ReadCommitted).await?;
        times.extend(
            oldest
                .iter()
                .flatten()
                .filter_map(|it| it.records.first()?.timestamp),
        );
    }
    waiting.since = times.into_iter().min();
    let older = checkpoints.iter().map(|(checkpoint, older)| {
        let unseen = older.end.saturating_sub(checkpoint.seen).max(0) as u64;
        older
            .end
            .abs_diff(older.start)
            .min(unseen.saturating_add(checkpoint.passed_over))
    });
    waiting.unread = older.fold(reader.offsets_left(), u64::saturating_add);
    waiting.failures = tally
        .0
        .into_iter()
        .map(|((_, failure), count)| (Arc::unwrap_or_clone(failure), count))
        .collect();
    waiting
        .failures
        .sort_by_key(|(_, count)| Reverse(count.letters));
    Ok(())
}

fn sole_reader(view: &View, topic: &TopicName) -> Option<GroupId> {
    let index = view.topics.binary_search_by(|it| it.name.cmp(topic)).ok()?;
    match &view.topics[index].groups[..] {
        [(only, _)] => Some(only.clone()),
        _ => None,
    }
}
