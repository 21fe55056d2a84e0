//! Confluent's framing: which schema a key or value names, and where its payload starts.
//!
//! The id is a zero byte and four of a number, or a one and sixteen of a GUID. It stands before the
//! payload or in a header. After the id of a Protobuf schema come the indexes of a message in it.

use std::fmt;

use uuid::Uuid;

use crate::common::model::Record;

/// Protobuf's compiler lets messages be declared no deeper.
const MAX_INDEXES: i64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    Key,
    Value,
}

impl Part {
    pub const BOTH: [Self; 2] = [Self::Key, Self::Value];

    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    pub fn of(self, record: &Record) -> Option<&[u8]> {
        match self {
            Self::Key => record.key.as_deref(),
            Self::Value => record.value.as_deref(),
        }
    }

    fn id_header(self) -> &'static str {
        match self {
            Self::Key => "__key_schema_id",
            Self::Value => "__value_schema_id",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(i32),
    Guid(Uuid),
}

impl SchemaId {
    /// Registries count from 1, so a run of zeros is no id.
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        match bytes.split_off_first()? {
            0 => {
                let number = i32::from_be_bytes(*bytes.split_off(..4)?.first_chunk()?);
                (number > 0).then_some(Self::Number(number))
            }
            1 => Uuid::from_slice(bytes.split_off(..16)?)
                .ok()
                .map(Self::Guid),
            _ => None,
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "schema id {number}"),
            Self::Guid(guid) => write!(f, "schema id {guid}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub id: SchemaId,
    /// What follows the id.
    rest: &'a [u8],
    /// The whole key or value, if the id came from a header.
    apart: Option<&'a [u8]>,
}

impl<'a> Frame<'a> {
    pub fn of(record: &'a Record, part: Part) -> Option<Self> {
        let bytes = part.of(record)?;
        let header = (record.headers.iter().rev()).find(|it| it.name == part.id_header());
        let header = header.and_then(|header| header.value.as_deref());
        let mut rest = header.unwrap_or(bytes);
        let id = SchemaId::take(&mut rest)?;
        let apart = header.map(|_| bytes);
        Some(Self { id, rest, apart })
    }

    pub fn is_in_header(&self) -> bool {
        self.apart.is_some()
    }

    pub fn payload(&self) -> &'a [u8] {
        self.apart.unwrap_or(self.rest)
    }

    /// For Protobuf: the position of the message among those of its file, level by level, and the payload.
    pub fn indexed_payload(mut self) -> Option<(Vec<usize>, &'a [u8])> {
        let indexes = match zigzag(&mut self.rest)? {
            0 => vec![0],
            count @ 1..=MAX_INDEXES => (0..count)
                .map(|_| zigzag(&mut self.rest)?.try_into().ok())
                .collect::<Option<_>>()?,
            _ => return None,
        };
        Some((indexes, self.payload()))
    }
}

/// Takes a number as Avro and the message indexes write it.
pub fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    let number = prost_reflect::prost::encoding::decode_varint(bytes).ok()?;
    Some((number >> 1) as i64 ^ -((number & 1) as i64))
}
