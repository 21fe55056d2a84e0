//! Decides what becomes of each letter. The preview and the run take the same walk.

use std::{collections::HashMap, sync::Arc};

use bytes::BytesMut;
use lagtop_client::{
    cluster::{Cluster, NewRecord, Partitioner, Scope},
    records::origin::{self, Letter, Writer},
};
use lagtop_common::model::{Bounds, Offset, Record, TopicName, TopicPartition, Unknown};

use super::{
    Choice,
    checkpoint::{CHECKPOINTS, Checkpoint, Checkpoints},
    reader::{Reader, size},
    tally::{Fate, Label},
};
use crate::reset::{Error, error::refuse};

/// A chunk is one transaction, so this is also the most that a kill makes anyone read twice.
pub const CHUNK_LETTERS: usize = 5_000;
const CHUNK_BYTES: usize = 16 << 20;
/// Each costs a look at the cluster.
const MAX_TARGETS: usize = 1_000;

pub struct Item {
    /// The number of its partition of dead letters.
    pub index: usize,
    pub offset: Offset,
    pub label: Label,
    pub fate: Fate,
    /// Set if it goes.
    pub delivery: Option<(TopicPartition, NewRecord)>,
}

pub struct Walk<'a> {
    cluster: &'a dyn Cluster,
    choice: &'a Choice,
    pub reader: Reader<'a>,
    /// As they stood at the start.
    checkpoints: Vec<Checkpoint>,
    /// How many partitions each has, or why it takes no letters.
    pub targets: HashMap<TopicName, Result<usize, Arc<str>>>,
    partitioner: Partitioner,
    /// Room for the headers of the letters that go.
    headers: BytesMut,
    /// How many more may go.
    pub allowance: u64,
}

impl<'a> Walk<'a> {
    pub fn new(
        cluster: &'a dyn Cluster,
        choice: &'a Choice,
        logs: &[Bounds],
        sent: &Checkpoints,
    ) -> Self {
        let (mut checkpoints, mut ranges) = (Vec::new(), Vec::new());
        for (number, log) in (0..).zip(logs) {
            let partition = TopicPartition::new(choice.topic.clone(), number);
            let checkpoint = sent.of(&partition);
            let start = if choice.again { 0 } else { checkpoint.offset };
            ranges.push((partition, start.max(log.start)..log.stable));
            checkpoints.push(checkpoint);
        }
        Self {
            cluster,
            choice,
            reader: Reader::new(cluster, ranges),
            checkpoints,
            targets: HashMap::new(),
            partitioner: cluster.partitioner(),
            headers: BytesMut::new(),
            allowance: choice.count.unwrap_or(u64::MAX),
        }
    }

    /// The next letters, of which at most `going` go. Empty at the end.
    pub async fn chunk(&mut self, mut going: usize) -> Result<Vec<Item>, Error> {
        let (mut items, mut bytes) = (Vec::with_capacity(CHUNK_LETTERS), 0);
        while going > 0 && items.len() < CHUNK_LETTERS && bytes < CHUNK_BYTES {
            let Some((index, record)) = self.reader.next().await? else {
                break;
            };
            bytes += size(&record);
            let item = self.decide(index, record, items.last()).await?;
            going -= usize::from(item.fate.goes());
            items.push(item);
        }
        Ok(items)
    }

    async fn decide(
        &mut self,
        index: usize,
        record: Record,
        before: Option<&Item>,
    ) -> Result<Item, Error> {
        let (letter, offset) = (Letter::of(&record.headers), record.offset);
        let label = Label::of(&record, letter.as_ref(), before.map(|it| &it.label));
        let was_sent = self.checkpoints[index].has(label.class, offset);
        let mut place = None;
        let fate = if was_sent && !self.choice.again {
            Fate::WasSent
        } else if !self.choice.takes(&label) || self.allowance == 0 {
            if was_sent {
                Fate::WasSent
            } else {
                Fate::NotChosen
            }
        } else if label.is_worn && !self.choice.again {
            Fate::Held
        } else {
            match self.place(index, &record, letter.as_ref(), &label).await? {
                Ok(partition) => {
                    self.allowance -= 1;
                    place = Some(partition);
                    if was_sent || label.is_worn {
                        Fate::GoesAgain
                    } else {
                        Fate::Goes
                    }
                }
                Err(why) => Fate::Stays(why),
            }
        };
        let time = letter.and_then(|it| it.timestamp);
        let delivery =
            place.map(|partition| (partition, origin::redriven(record, time, &mut self.headers)));
        Ok(Item {
            index,
            offset,
            label,
            fate,
            delivery,
        })
    }

    /// The partition that the headers name, or else its key's.
    async fn place(
        &mut self,
        index: usize,
        record: &Record,
        letter: Option<&Letter<'_>>,
        label: &Label,
    ) -> Result<Result<TopicPartition, Arc<str>>, Error> {
        let Some(topic) = label.failure.source.as_ref().or(self.choice.to.as_ref()) else {
            return Ok(Err(super::NO_SOURCE.into()));
        };
        // It would arrive as a tombstone.
        if letter.is_some_and(|it| it.writer == Writer::ShareGroup)
            && record.key.is_none()
            && record.value.is_none()
        {
            return Ok(Err("the share group kept no copy of the record".into()));
        }
        let count = match self.target(topic).await? {
            Ok(count) => count,
            Err(why) => return Ok(Err(why)),
        };
        let named = letter.and_then(|it| usize::try_from(it.partition?).ok());
        let number = match named.filter(|it| *it < count && label.failure.source.is_some()) {
            Some(number) => Ok(number),
            None => (self.partitioner.hash(record.key.as_deref(), count))
                .map(|it| it.unwrap_or(index) % count),
        };
        Ok((number.map(|it| TopicPartition::new(topic.clone(), it as i32))).map_err(Into::into))
    }

    pub async fn target(&mut self, name: &TopicName) -> Result<Result<usize, Arc<str>>, Error> {
        if let Some(known) = self.targets.get(name) {
            return Ok(known.clone());
        } else if self.targets.len() >= MAX_TARGETS {
            refuse!("the letters name over {MAX_TARGETS} topics; choose fewer of them");
        }
        let snapshot = self
            .cluster
            .snapshot(&Scope::of(Vec::new(), vec![name.clone()]))
            .await?;
        let found = match snapshot.topics.get(name) {
            _ if *name == self.choice.topic => {
                Err(format!("{name} is the dead-letter topic itself"))
            }
            Some(topic) if topic.internal || name.as_str() == CHECKPOINTS => {
                Err(format!("{name} is an internal topic"))
            }
            Some(topic) if !topic.partitions.is_empty() => Ok(topic.partitions.len()),
            _ => match snapshot.unknown_topics.get(name) {
                None | Some(Unknown::Missing) => Err(format!("there is no topic {name}")),
                Some(why @ Unknown::Denied(_)) => Err(format!("lagtop {why}")),
                Some(why) => refuse!("cannot look up {name}: {why}"),
            },
        };
        let found = found.map_err(Arc::from);
        self.targets.insert(name.clone(), found.clone());
        Ok(found)
    }
}
