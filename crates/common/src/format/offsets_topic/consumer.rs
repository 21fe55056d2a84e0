//! The values that describe a KIP-848 group, one aspect to a record. All are version 0 and flexible.

use std::collections::{BTreeMap, BTreeSet};

use super::{DecodeError, Reader, Value, Writer};
use crate::model::{Timestamp, TopicId, TopicName};

/// KIP-848 names a partition by its topic's id.
pub type PartitionId = (TopicId, i32);

/// Partitions, each with the member epoch at which the member was given it.
pub type HeldPartitions = BTreeMap<PartitionId, i32>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupEpoch {
    pub epoch: i32,
    /// Changes when a subscribed topic does.
    pub topics_hash: i64,
}

impl Value for GroupEpoch {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        Ok(Self {
            epoch: reader.i32()?,
            topics_hash: reader.end()?.map_or(Ok(0), |mut tag| tag.i64())?,
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.i32(self.epoch);
        writer.end_with(|tag| tag.i64(self.topics_hash));
    }
}

/// Each subscribed topic with its number of partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicCounts(pub Vec<(TopicId, TopicName, i32)>);

impl Value for TopicCounts {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        let skip_racks = |reader: &mut Reader| {
            reader.i32()?;
            reader.array::<_, ()>(|reader| reader.str().map(drop))?;
            reader.end().map(drop)
        };
        let topics = reader.array(|reader| {
            let topic = (reader.topic_id()?, reader.str()?.into(), reader.i32()?);
            reader.array::<_, ()>(skip_racks)?;
            reader.end()?;
            Ok(topic)
        });
        topics.map(Self)
    }

    fn write(&self, writer: &mut Writer) {
        writer.array(&self.0, |writer, (id, name, partitions)| {
            writer.topic_id(*id);
            writer.str(name);
            writer.i32(*partitions);
            writer.array([], |_, ()| {});
            writer.end();
        });
        writer.end();
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemberMetadata {
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub client_id: String,
    pub host: String,
    pub topics: BTreeSet<TopicName>,
    pub regex: Option<String>,
    pub rebalance_timeout_ms: i32,
    pub assignor: Option<String>,
}

impl Value for MemberMetadata {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        Ok(Self {
            instance_id: reader.nullable_string()?,
            rack: reader.nullable_string()?,
            client_id: reader.str()?.into(),
            host: reader.str()?.into(),
            topics: reader.array(|reader| reader.str().map(TopicName::from))?,
            regex: reader.nullable_string()?,
            rebalance_timeout_ms: reader.i32()?,
            assignor: reader.nullable_string()?,
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.nullable_str(self.instance_id.as_deref());
        writer.nullable_str(self.rack.as_deref());
        writer.str(&self.client_id);
        writer.str(&self.host);
        writer.array(&self.topics, |writer, topic| writer.str(topic));
        writer.nullable_str(self.regex.as_deref());
        writer.i32(self.rebalance_timeout_ms);
        writer.nullable_str(self.assignor.as_deref());
        writer.end();
    }
}

/// The group epoch for which the members' targets were computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetEpoch(pub i32);

impl Value for TargetEpoch {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        reader.i32().map(Self)
    }

    fn write(&self, writer: &mut Writer) {
        writer.i32(self.0);
        writer.end();
    }
}

/// What a member is to own once the group has settled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetAssignment(pub BTreeSet<PartitionId>);

impl Value for TargetAssignment {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        Ok(Self(read_partitions(reader, 0)?.into_keys().collect()))
    }

    fn write(&self, writer: &mut Writer) {
        let partitions: Vec<_> = self.0.iter().collect();
        let topics: Vec<_> = partitions.chunk_by(|a, b| a.0 == b.0).collect();
        writer.array(topics, |writer, topic| {
            writer.topic_id(topic[0].0);
            writer.array(topic, |writer, (_, partition)| writer.i32(*partition));
            writer.end();
        });
        writer.end();
    }
}

/// How far a member has come towards its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Stable = 0,
    /// It has partitions to give up.
    Revoking = 1,
    /// It waits for other members to give partitions up.
    Waiting = 2,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CurrentAssignment {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub progress: Progress,
    pub assigned: HeldPartitions,
    pub revoking: HeldPartitions,
}

impl Value for CurrentAssignment {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        let epoch = reader.i32()?;
        Ok(Self {
            epoch,
            previous_epoch: reader.i32()?,
            progress: match reader.i8()? {
                0 => Progress::Stable,
                1 => Progress::Revoking,
                2 => Progress::Waiting,
                _ => return Err(DecodeError::Malformed),
            },
            assigned: read_partitions(reader, epoch)?,
            revoking: read_partitions(reader, epoch)?,
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.i32(self.epoch);
        writer.i32(self.previous_epoch);
        writer.i8(self.progress as i8);
        for held in [&self.assigned, &self.revoking] {
            let partitions: Vec<_> = held.iter().collect();
            let topics: Vec<_> = partitions.chunk_by(|a, b| a.0.0 == b.0.0).collect();
            writer.array(topics, |writer, topic| {
                writer.topic_id(topic[0].0.0);
                writer.array(topic, |writer, ((_, partition), _)| writer.i32(*partition));
                writer.end_with(|tag| tag.array(topic, |tag, (_, epoch)| tag.i32(**epoch)));
            });
        }
        writer.end();
    }
}

/// Brokers before Kafka 4.3 store no epoch for each partition; `default_epoch` stands in.
fn read_partitions(reader: &mut Reader, default_epoch: i32) -> Result<HeldPartitions, DecodeError> {
    let mut held = HeldPartitions::new();
    reader.array::<_, ()>(|reader| {
        let topic = reader.topic_id()?;
        let partitions: Vec<i32> = reader.array(Reader::i32)?;
        let epochs: Vec<i32> = match reader.end()? {
            Some(mut tag) => tag.array(Reader::i32)?,
            None => Vec::new(),
        };
        let epochs = epochs.into_iter().chain(std::iter::repeat(default_epoch));
        held.extend(partitions.into_iter().map(|it| (topic, it)).zip(epochs));
        Ok(())
    })?;
    Ok(held)
}

/// The topics that a subscription's pattern matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedRegex {
    pub topics: Vec<TopicName>,
    pub version: i64,
    pub resolved_at: Timestamp,
}

impl Value for ResolvedRegex {
    fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
        Ok(Self {
            topics: reader.array(|reader| reader.str().map(TopicName::from))?,
            version: reader.i64()?,
            resolved_at: Timestamp(reader.i64()?),
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.array(&self.topics, |writer, topic| writer.str(topic));
        writer.i64(self.version);
        writer.i64(self.resolved_at.0);
        writer.end();
    }
}
