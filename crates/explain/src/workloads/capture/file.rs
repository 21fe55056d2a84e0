//! The file that `tests/interop/workloads/pack.py` writes: JSON in gzip, with each log in columns.

use std::{collections::BTreeMap, io::Read, time::Duration};

use anyhow::{Context, ensure};
use bytes::Bytes;
use lagtop_common::model::*;
use serde::{Deserialize, Deserializer};

use super::{
    Capture, Scene, Topic, applications,
    groups::Group,
    log::{Log, record},
};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct FirstLine {
    version: u32,
}

#[derive(Deserialize)]
struct Body {
    /// Absent from the first captures.
    set: Option<String>,
    seed: u64,
    start: Timestamp,
    #[serde(deserialize_with = "millis")]
    length: Duration,
    scenes: Vec<Scene>,
    topics: BTreeMap<TopicName, PackedTopic>,
    groups: BTreeMap<GroupId, Vec<Description>>,
    transactions: Vec<Transaction>,
    witnessed: Witnessed,
    #[serde(flatten)]
    applications: applications::Packed,
}

/// One transaction as its coordinator described it.
#[derive(Deserialize)]
pub struct Transaction {
    pub id: String,
    pub producer: i64,
    pub epoch: i16,
    pub started: Timestamp,
    #[serde(deserialize_with = "millis")]
    pub timeout: Duration,
    pub partitions: Vec<TopicPartition>,
}

/// Some of Kafka's own answers, each given between two times. Nothing is served from them: they test what is.
#[derive(Default, Deserialize)]
pub struct Witnessed {
    pub commits: Vec<([Timestamp; 2], GroupId, TopicPartition, Offset)>,
    /// The log start, the last stable offset and the log end.
    pub bounds: Vec<([Timestamp; 2], TopicPartition, [Offset; 3])>,
}

#[derive(Deserialize)]
struct PackedTopic {
    id: TopicId,
    #[serde(default)]
    compacted: bool,
    shapes: Vec<Shape>,
    logs: Vec<PackedLog>,
}

/// What many records have in common. Each character of a text stands for one byte.
#[derive(Deserialize)]
struct Shape {
    /// Whether the marker commits, if it is one.
    marker: Option<bool>,
    key: Option<Latin1>,
    /// No part, the whole, or a commit's three parts around its offset and its time.
    value: Vec<Latin1>,
    #[serde(default)]
    headers: Vec<(String, Option<Latin1>)>,
}

#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Latin1(pub Bytes);

impl From<String> for Latin1 {
    fn from(text: String) -> Self {
        Self(text.chars().map(|character| character as u8).collect())
    }
}

#[derive(Deserialize)]
struct PackedLog {
    starts: Vec<(Timestamp, Offset)>,
    // For each batch: the time since the one before, its number of records, and its transaction's producer.
    gaps: Vec<i64>,
    counts: Vec<usize>,
    producers: Vec<Option<i64>>,
    /// For each batch outside a transaction, its producer if that has an id.
    #[serde(default)]
    idempotent: Vec<Option<i64>>,
    // For each record: its shape, and how old its stamp was on arrival.
    shapes: Vec<usize>,
    ages: Vec<i64>,
    // For each commit: how far it is past the last of its shape, and how long before its stamp it was made.
    advances: Vec<i64>,
    delays: Vec<i64>,
}

#[derive(Deserialize)]
struct Description {
    at: Timestamp,
    protocol_type: String,
    state: String,
    assignor: Option<String>,
    /// Only groups on the KIP-848 protocol tell theirs.
    epoch: Option<i32>,
    members: Vec<DescribedMember>,
}

#[derive(Deserialize)]
struct DescribedMember {
    id: MemberId,
    client_id: String,
    host: String,
    subscription: Option<Vec<TopicName>>,
    assignment: Vec<TopicPartition>,
}

pub fn millis<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    u64::deserialize(deserializer).map(Duration::from_millis)
}

pub fn unpack(packed: &[u8]) -> anyhow::Result<Capture> {
    let mut text = String::new();
    flate2::read::GzDecoder::new(packed).read_to_string(&mut text)?;
    let (header, body) = text.split_once('\n').context("it has no header line")?;
    let FirstLine { version } = serde_json::from_str(header)?;
    ensure!(
        version == VERSION,
        "it has version {version}, and only {VERSION} is known; make a new capture"
    );
    let body: Body = serde_json::from_str(body)?;
    let mut topics = BTreeMap::new();
    for (name, topic) in body.topics {
        let PackedTopic {
            id,
            compacted,
            shapes,
            logs,
        } = topic;
        let logs = logs.into_iter().map(|log| log.unpack(&shapes, body.start));
        let logs = logs.collect::<Option<_>>();
        let logs = logs.with_context(|| format!("the columns of {name} do not fit together"))?;
        topics.insert(
            name,
            Topic {
                id,
                compacted,
                logs,
            },
        );
    }
    let described = body.groups.into_iter().map(|(id, changes)| {
        let changes = changes.into_iter().map(Description::unpack);
        (id, changes.collect())
    });
    let mut described = described.collect();
    let applications = body.applications.unpack(&mut described)?;
    let offsets_topic = topics.get(OFFSETS_TOPIC).context("it has no commits")?;
    Ok(Capture {
        name: format!("{} {}", body.set.as_deref().unwrap_or("seed"), body.seed),
        start: body.start,
        length: body.length,
        scenes: body.scenes,
        groups: Group::all(described, offsets_topic),
        topics,
        transactions: body.transactions,
        witnessed: body.witnessed,
        applications,
    })
}

impl PackedLog {
    fn unpack(self, shapes: &[Shape], start: Timestamp) -> Option<Log> {
        let mut log = Log::default();
        log.starts = self.starts;
        let mut records = self.shapes.into_iter().zip(self.ages);
        let mut commits = self.advances.into_iter().zip(self.delays);
        let mut committed = vec![0; shapes.len()];
        let mut idempotent = self.idempotent.into_iter();
        let mut arrived = start;
        for ((gap, count), transaction) in
            self.gaps.into_iter().zip(self.counts).zip(self.producers)
        {
            arrived.0 += gap;
            let mut batch = Vec::with_capacity(count);
            for _ in 0..count {
                let (index, age) = records.next()?;
                let shape = shapes.get(index)?;
                let stamp = arrived.0 - age;
                let value = match &shape.value[..] {
                    [head, middle, tail] => {
                        let (advance, delay) = commits.next()?;
                        committed[index] += advance;
                        let [offset, time] =
                            [committed[index], stamp - delay].map(i64::to_be_bytes);
                        Some(
                            [&head.0[..], &offset, &middle.0, &time, &tail.0]
                                .concat()
                                .into(),
                        )
                    }
                    whole => whole.first().map(|value| value.0.clone()),
                };
                let key = shape.key.as_ref().map(|key| key.0.clone());
                let headers = (shape.headers.iter())
                    .map(|(name, value)| (name, value.as_ref().map(|value| &value.0)));
                batch.push(Record {
                    kind: match shape.marker {
                        Some(true) => RecordKind::CommitMarker,
                        Some(false) => RecordKind::AbortMarker,
                        None => RecordKind::Data,
                    },
                    transaction,
                    headers: headers.collect(),
                    ..record(Timestamp(stamp), key, value)
                });
            }
            log.append_from(idempotent.next().flatten().or(transaction), arrived, batch);
        }
        Some(log)
    }
}

impl Description {
    fn unpack(self) -> (Timestamp, GroupSnapshot) {
        let members = self.members.into_iter().map(|member| Member {
            id: member.id,
            client_id: member.client_id,
            host: member.host,
            subscription: member.subscription,
            assignment: member.assignment,
            ..Member::default()
        });
        let group = GroupSnapshot {
            kind: match self.epoch {
                Some(_) => GroupKind::Consumer,
                None if self.protocol_type.is_empty() => GroupKind::Simple,
                None if self.protocol_type == "connect" => GroupKind::Connect,
                None => GroupKind::Classic,
            },
            state: GroupState::from_label(&self.state),
            assignor: self.assignor,
            epoch: self.epoch,
            members: members.collect(),
            ..GroupSnapshot::default()
        };
        (self.at, group)
    }
}
