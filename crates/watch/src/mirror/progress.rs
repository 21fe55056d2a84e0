//! How far MirrorMaker has copied each partition, as the commits of a group that reads the source.
//!
//! It stores its own offsets only once a minute. In between, its last offset sync and what the copy has
//! gained since then tell the place.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lagtop_client::{
    cluster::{Cluster, ClusterError, Scope},
    records::mirror_maker::{OFFSET_SYNCS_PREFIX, OFFSETS_PREFIX, Translation},
};
use lagtop_common::model::{
    Commit, Offset, Record, Snapshot, Timestamp, TopicName, TopicPartition, text::printable,
};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Tail, copy_of};

/// MirrorMaker's `offset.lag.max`: it writes a new sync by then, so a copy that gains more has other writers.
const SYNC_DISTANCE: Offset = 100;
/// How often the topics of both clusters are listed, which finds new copies.
const CENSUS: Duration = Duration::from_mins(1);
const MAX_PARTITIONS: usize = 100_000;

/// One of the two clusters.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub cluster: Arc<dyn Cluster>,
}

#[derive(Default)]
pub struct Progress {
    /// The topics of the source and of the target, and when they were listed.
    census: Option<(Instant, [Vec<TopicName>; 2])>,
    tails: [Tail; 2],
    /// By the source's partitions.
    marks: BTreeMap<TopicPartition, Marks>,
}

#[derive(Default)]
struct Marks {
    /// The last offset that was copied.
    stored: Option<Offset>,
    /// One record's offsets on the source and on the target.
    synced: Option<(Offset, Offset)>,
    written_at: Option<Timestamp>,
}

impl Progress {
    /// The commits, sorted, and the source's topics as they were afterwards.
    pub async fn read(
        &mut self,
        source: &Named,
        target: &Named,
    ) -> Result<(Vec<Commit>, Snapshot), ClusterError> {
        let names = match self.census.take().filter(|(at, _)| at.elapsed() < CENSUS) {
            Some(census) => census,
            None => {
                let (there, here) = tokio::try_join!(source.topic_names(), target.topic_names())?;
                (Instant::now(), [there, here])
            }
        };
        let [there, here] = &names.1;
        // Offset syncs are on the source unless `offset-syncs.topic.location` says otherwise.
        let topics = [
            Vec::from_iter(internal(there, OFFSET_SYNCS_PREFIX, &target.name)),
            Vec::from_iter(
                [OFFSETS_PREFIX, OFFSET_SYNCS_PREFIX]
                    .into_iter()
                    .filter_map(|prefix| internal(here, prefix, &source.name)),
            ),
        ];
        for ((side, tail), topics) in [source, target].iter().zip(&mut self.tails).zip(topics) {
            let snapshot = side.look_at(topics.clone()).await?;
            for topic in &topics {
                let take = |record: &Record| note(&mut self.marks, topic, record);
                let read = tail.read(&*side.cluster, &snapshot, topic, take).await;
                read.map_err(|why| side.blame(&why))?;
            }
        }
        let mut copies = BTreeMap::new();
        for TopicPartition { topic, .. } in self.marks.keys() {
            let copy = || copy_of(topic, &source.name, here).first().copied().cloned();
            copies.entry(topic.clone()).or_insert_with(copy);
        }
        let copies = BTreeMap::from_iter(
            copies
                .into_iter()
                .filter_map(|(it, copy)| Some((it, copy?))),
        );
        if copies.is_empty() {
            return Err(ClusterError::unavailable(format!(
                "found no offsets of MirrorMaker: it has copied nothing from {} to {} yet, or its topics \
                 {OFFSETS_PREFIX}* and {OFFSET_SYNCS_PREFIX}* are hidden or have other names",
                printable(&source.name),
                printable(&target.name)
            )));
        }
        let copied = target.look_at(copies.values().cloned().collect()).await?;
        let originals = source.look_at(copies.keys().cloned().collect()).await?;
        self.census = Some(names);
        let mut commits = Vec::new();
        for (name, topic) in &originals.topics {
            for (number, log) in (0..).zip(&topic.partitions) {
                let partition = TopicPartition::new(name.clone(), number);
                let copy = (copies.get(name).and_then(|copy| copied.topics.get(copy)))
                    .and_then(|copy| copy.bounds(number).ok());
                let (marks, log) = (self.marks.get(&partition), log.as_ref().ok());
                let offset = match marks {
                    Some(marks) => marks.position(copy.map(|it| it.end), log.map(|it| it.end)),
                    None => log
                        .filter(|_| copy.is_some_and(|it| it.end == 0))
                        .map(|it| it.start),
                };
                commits.extend(offset.map(|offset| Commit {
                    partition,
                    offset,
                    metadata: None,
                    committed_at: marks.and_then(|marks| marks.written_at),
                }));
            }
        }
        Ok((commits, originals))
    }
}

impl Named {
    async fn topic_names(&self) -> Result<Vec<TopicName>, ClusterError> {
        let names = self.cluster.topic_names().await;
        names.map_err(|why| self.blame(&why))
    }

    async fn look_at(&self, topics: Vec<TopicName>) -> Result<Snapshot, ClusterError> {
        let snapshot = self.cluster.snapshot(&Scope::of(Vec::new(), topics)).await;
        snapshot.map_err(|why| self.blame(&why))
    }

    fn blame(&self, why: &ClusterError) -> ClusterError {
        ClusterError::new(
            why.kind,
            format!("cluster {}: {why}", printable(&self.name)),
        )
    }
}

impl Marks {
    /// The next offset to copy, given the log ends of the copy and of the source.
    fn position(&self, copied: Option<Offset>, end: Option<Offset>) -> Option<Offset> {
        let synced = self.synced.map(|(upstream, downstream)| {
            let gained = copied.map_or(1, |end| end.saturating_sub(downstream));
            let position = upstream.saturating_add(gained.clamp(1, SYNC_DISTANCE + 1));
            position.min(end.unwrap_or(position))
        });
        synced.max(self.stored.map(|last| last.saturating_add(1)))
    }
}

/// MirrorMaker's topic `PREFIX` `ALIAS.internal`. Its alias need not be our name, if there is only one.
pub fn internal(names: &[TopicName], prefix: &str, alias: &str) -> Option<TopicName> {
    let fitting = names.iter().filter_map(|name| {
        let found = name.strip_prefix(prefix)?.strip_suffix(".internal")?;
        Some((name, found))
    });
    match &Vec::from_iter(fitting)[..] {
        [(only, _)] => Some((*only).clone()),
        all => (all.iter().find(|(_, found)| *found == alias)).map(|(name, _)| (*name).clone()),
    }
}

fn note(all: &mut BTreeMap<TopicPartition, Marks>, topic: &str, record: &Record) {
    #[derive(Deserialize)]
    struct SourcePartition {
        topic: TopicName,
        partition: i32,
    }
    #[derive(Deserialize)]
    struct SourceOffset {
        offset: Offset,
    }
    let key = record.key.as_deref().unwrap_or_default();
    let (partition, synced) = match (Translation::of(topic, record), serde_json::from_slice(key)) {
        (Some(Translation { key, value }), _) => (
            TopicPartition::new(key.topic, key.partition),
            Some((value.upstream_offset, value.downstream_offset)),
        ),
        // The other connectors have offsets here too.
        (_, Ok::<(String, SourcePartition), _>((connector, key)))
            if connector == "MirrorSourceConnector" =>
        {
            (TopicPartition::new(key.topic, key.partition), None)
        }
        _ => return,
    };
    if all.len() >= MAX_PARTITIONS && !all.contains_key(&partition) {
        return;
    }
    let Some(value) = &record.value else {
        all.remove(&partition);
        return;
    };
    let marks = all.entry(partition).or_default();
    match serde_json::from_slice(value) {
        _ if synced.is_some() => marks.synced = synced,
        Ok(SourceOffset { offset }) => marks.stored = Some(offset),
        Err(_) => return,
    }
    marks.written_at = marks.written_at.max(record.timestamp);
}
