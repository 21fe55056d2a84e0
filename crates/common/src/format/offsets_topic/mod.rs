//! The records of `__consumer_offsets`, in Kafka's own formats.
//!
//! A key starts with the record's type and a value with its version. A missing value deletes the key.

mod classic;
mod consumer;
mod describe;
mod fields;
mod offset;
#[cfg(test)]
mod tests;

use bytes::Bytes;
pub use classic::{ClassicGroup, ClassicMember};
pub use consumer::{
    CurrentAssignment, GroupEpoch, HeldPartitions, MemberMetadata, PartitionId, Progress,
    ResolvedRegex, TargetAssignment, TargetEpoch, TopicCounts,
};
pub use describe::describe;
use fields::{Reader, Writer};
pub use offset::OffsetValue;

use crate::model::{GroupId, MemberId, TopicPartition};

/// The partition that holds a group. Kafka's choice is the absolute value of Java's hash of the name.
pub fn partition_of(group: &str, partitions: usize) -> i32 {
    let units = group.encode_utf16();
    let hash = units.fold(0_i32, |hash, unit| {
        hash.wrapping_mul(31).wrapping_add(unit.into())
    });
    (hash.checked_abs().unwrap_or(0) as usize % partitions.max(1)) as i32
}

/// The group that a key names, also in the records of streams groups, which are not read otherwise.
pub fn group_of(key: &[u8]) -> Option<&str> {
    let mut key = Reader::new(key, false);
    let record_type = key.i16().ok()?;
    key.str()
        .ok()
        .filter(|_| matches!(record_type, 0..=8 | 16..=23))
}

/// One record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub group: GroupId,
    pub change: Change,
}

/// The rest of the key, then the value. `None` is a deletion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Types 0 and 1.
    Offset(TopicPartition, Option<OffsetValue>),
    /// Type 2: a whole classic group.
    Classic(Option<ClassicGroup>),
    /// Type 3. This and the rest describe KIP-848 groups.
    GroupEpoch(Option<GroupEpoch>),
    /// Type 4, written by Kafka 4.0.
    TopicCounts(Option<TopicCounts>),
    /// Type 5.
    Member(MemberId, Option<MemberMetadata>),
    /// Type 6.
    TargetEpoch(Option<TargetEpoch>),
    /// Type 7.
    Target(MemberId, Option<TargetAssignment>),
    /// Type 8.
    Current(MemberId, Option<CurrentAssignment>),
    /// Type 16.
    Regex(String, Option<ResolvedRegex>),
}

impl Change {
    /// A member's session and rebalance timeouts, if this describes it. Under KIP-848 the first is the broker's.
    pub fn timeouts_of(&self, id: &MemberId) -> Option<[Option<std::time::Duration>; 2]> {
        let millis = match self {
            Self::Classic(Some(group)) => {
                let member = group.members.iter().find(|member| member.id == *id)?;
                [member.session_timeout_ms, member.rebalance_timeout_ms]
            }
            Self::Member(its_id, Some(member)) if its_id == id => [-1, member.rebalance_timeout_ms],
            _ => return None,
        };
        Some(millis.map(|it| it.try_into().ok().map(std::time::Duration::from_millis)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// Share groups, streams groups, or something newer.
    #[error("a record of type {0}, which lagtop does not read")]
    UnknownType(i16),
    #[error("a record in version {0} of its format, which is newer than this lagtop")]
    NewerVersion(i16),
    #[error("a malformed record")]
    Malformed,
}

/// The value of one type of record.
trait Value: Sized {
    const NEWEST_VERSION: i16 = 0;
    const FLEXIBLE_FROM: i16 = 0;

    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError>;

    fn write(&self, writer: &mut Writer);

    /// The version that `write` writes.
    fn version(&self) -> i16 {
        Self::NEWEST_VERSION
    }
}

impl Entry {
    pub fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Self, DecodeError> {
        let mut key = Reader::new(key, false);
        let record_type = key.i16()?;
        if !matches!(record_type, 0..=8 | 16) {
            return Err(DecodeError::UnknownType(record_type));
        }
        let group = key.str()?.into();
        let change = match record_type {
            0 | 1 => Change::Offset(TopicPartition::new(key.str()?, key.i32()?), read(value)?),
            2 => Change::Classic(read(value)?),
            3 => Change::GroupEpoch(read(value)?),
            4 => Change::TopicCounts(read(value)?),
            5 => Change::Member(key.str()?.into(), read(value)?),
            6 => Change::TargetEpoch(read(value)?),
            7 => Change::Target(key.str()?.into(), read(value)?),
            8 => Change::Current(key.str()?.into(), read(value)?),
            _ => Change::Regex(key.str()?.into(), read(value)?),
        };
        Ok(Self { group, change })
    }

    /// The key and the value. Names in the key must fit Kafka's 32,767 bytes.
    pub fn encode(&self) -> (Bytes, Option<Bytes>) {
        let (record_type, name, value) = match &self.change {
            Change::Offset(partition, value) => (1, Some(partition.topic.as_str()), write(value)),
            Change::Classic(value) => (2, None, write(value)),
            Change::GroupEpoch(value) => (3, None, write(value)),
            Change::TopicCounts(value) => (4, None, write(value)),
            Change::Member(member, value) => (5, Some(member.as_str()), write(value)),
            Change::TargetEpoch(value) => (6, None, write(value)),
            Change::Target(member, value) => (7, Some(member.as_str()), write(value)),
            Change::Current(member, value) => (8, Some(member.as_str()), write(value)),
            Change::Regex(regex, value) => (16, Some(regex.as_str()), write(value)),
        };
        let mut key = Writer::new(false);
        key.i16(record_type);
        key.str(&self.group);
        if let Some(name) = name {
            key.str(name);
        }
        if let Change::Offset(partition, _) = &self.change {
            key.i32(partition.partition);
        }
        (key.finish(), value)
    }
}

fn read<V: Value>(value: Option<&[u8]>) -> Result<Option<V>, DecodeError> {
    let Some(value) = value else { return Ok(None) };
    let (version, body) = value.split_first_chunk().ok_or(DecodeError::Malformed)?;
    match i16::from_be_bytes(*version) {
        ..0 => Err(DecodeError::Malformed),
        version if version > V::NEWEST_VERSION => Err(DecodeError::NewerVersion(version)),
        version => V::read(&mut Reader::new(body, version >= V::FLEXIBLE_FROM), version).map(Some),
    }
}

fn write<V: Value>(value: &Option<V>) -> Option<Bytes> {
    let value = value.as_ref()?;
    let mut writer = Writer::new(value.version() >= V::FLEXIBLE_FROM);
    writer.i16(value.version());
    value.write(&mut writer);
    Some(writer.finish())
}
