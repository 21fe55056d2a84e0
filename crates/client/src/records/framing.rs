//! Framing: which schema a key or value names, and where its payload starts.
//!
//! Confluent's id is a zero byte and four of a number, or a one and sixteen of a GUID. It stands before the
//! payload or in a header. After the id of a Protobuf schema come the indexes of a message in it.
//!
//! AWS Glue's is a three, a byte for the compression, and a UUID. Apicurio's is a zero and eight bytes of
//! a number, or that number in a header.

use std::fmt;

use lagtop_common::model::Record;
use prost_reflect::prost::encoding::decode_varint;
use uuid::{Uuid, Variant};

/// Protobuf's compiler lets messages be declared no deeper.
const MAX_INDEXES: i64 = 32;
const GLUE_ZLIB: u8 = 5;
/// Apicurio counts from 1, so a larger number is other data that starts with zeros.
const MAX_APICURIO_ID: i64 = 1 << 24;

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

    fn apicurio_headers(self) -> [&'static str; 2] {
        match self {
            Self::Key => ["apicurio.key.globalId", "apicurio.key.contentId"],
            Self::Value => ["apicurio.value.globalId", "apicurio.value.contentId"],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(i32),
    Guid(Uuid),
    Glue(Uuid),
    Apicurio(i64),
}

impl SchemaId {
    /// Registries count from 1, so a run of zeros is no id.
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let uuid = |bytes: &mut &[u8]| Uuid::from_slice(bytes.split_off(..16)?).ok();
        match bytes.split_off_first()? {
            0 if bytes.starts_with(&[0; 4]) => {
                let number = i64::from_be_bytes(*bytes.split_off(..8)?.first_chunk()?);
                let is_id = (1..MAX_APICURIO_ID).contains(&number) && !bytes.is_empty();
                is_id.then_some(Self::Apicurio(number))
            }
            0 => {
                let number = i32::from_be_bytes(*bytes.split_off(..4)?.first_chunk()?);
                (number > 0).then_some(Self::Number(number))
            }
            1 => uuid(bytes).map(Self::Guid),
            3 if matches!(bytes.split_off_first(), Some(&(0 | GLUE_ZLIB))) => {
                let is_random =
                    |it: &Uuid| it.get_version_num() == 4 && it.get_variant() == Variant::RFC4122;
                uuid(bytes).filter(is_random).map(Self::Glue)
            }
            _ => None,
        }
    }

    pub fn is_confluent(self) -> bool {
        matches!(self, Self::Number(_) | Self::Guid(_))
    }

    pub fn framing(self) -> &'static str {
        match self {
            Self::Number(_) | Self::Guid(_) => "Confluent framing",
            Self::Glue(_) => "AWS Glue framing",
            Self::Apicurio(_) => "Apicurio framing",
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "schema id {number}"),
            Self::Apicurio(number) => write!(f, "schema id {number}"),
            Self::Guid(guid) | Self::Glue(guid) => write!(f, "schema id {guid}"),
        }
    }
}

/// How a record names one message of a Protobuf file.
pub enum MessagePath<'a> {
    Unnamed,
    /// Confluent's: its position among those of its file, level by level.
    Indexes(Vec<usize>),
    /// Glue's: its position among all of them, by full name.
    Rank(usize),
    /// Apicurio's.
    Name(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub id: SchemaId,
    /// The whole key or value.
    bytes: &'a [u8],
    /// What follows the id, there or in its header.
    rest: &'a [u8],
    pub is_in_header: bool,
}

impl<'a> Frame<'a> {
    pub fn of(record: &'a Record, part: Part) -> Option<Self> {
        let bytes = part.of(record)?;
        let header = |name: &str| record.headers.last(name);
        let (id, rest, is_in_header) = match part.apicurio_headers().into_iter().find_map(header) {
            Some(id) => (
                SchemaId::Apicurio(i64::from_be_bytes(id.try_into().ok()?)),
                &[][..],
                true,
            ),
            None => {
                let header = header(part.id_header());
                let mut rest = header.unwrap_or(bytes);
                (SchemaId::take(&mut rest)?, rest, header.is_some())
            }
        };
        Some(Self {
            id,
            bytes,
            rest,
            is_in_header,
        })
    }

    /// From 16,777,216 on, a number of eight bytes starts as Confluent's framing does.
    pub fn may_be_number(&self) -> bool {
        !self.is_in_header && self.bytes.len() == 8
    }

    pub fn is_compressed(&self) -> bool {
        matches!(self.id, SchemaId::Glue(_)) && self.bytes.get(1) == Some(&GLUE_ZLIB)
    }

    pub fn payload(&self) -> &'a [u8] {
        if self.is_in_header {
            self.bytes
        } else {
            self.rest
        }
    }

    /// For Protobuf: which message it is, and what remains of the expanded `payload`.
    pub fn message_path<'p>(&self, mut payload: &'p [u8]) -> Option<(MessagePath<'p>, &'p [u8])> {
        let path = match self.id {
            SchemaId::Glue(_) => MessagePath::Rank(length(&mut payload)?),
            SchemaId::Apicurio(_) if self.is_in_header => MessagePath::Unnamed,
            SchemaId::Apicurio(_) => MessagePath::Name(message_name(&mut payload)?),
            _ if self.is_in_header => MessagePath::Indexes(indexes(&mut { self.rest })?),
            // Apicurio 3 writes its id as Confluent does. A name of three letters would be an index over 30.
            _ if message_name(&mut { payload }).is_some_and(|name| name.len() >= 3) => {
                MessagePath::Name(message_name(&mut payload)?)
            }
            _ => MessagePath::Indexes(indexes(&mut payload)?),
        };
        Some((path, payload))
    }
}

fn length(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

/// Apicurio writes a message of its own, with the name as its one field.
fn message_name<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let size = length(bytes)?;
    let mut name = bytes.split_off(..size)?.strip_prefix(b"\x0a")?;
    let is_name = length(&mut name)? == name.len() && name.first()?.is_ascii_alphabetic();
    str::from_utf8(name).ok().filter(|_| is_name)
}

fn indexes(bytes: &mut &[u8]) -> Option<Vec<usize>> {
    match zigzag(bytes)? {
        0 => Some(vec![0]),
        count @ 1..=MAX_INDEXES => (0..count).map(|_| zigzag(bytes)?.try_into().ok()).collect(),
        _ => None,
    }
}

/// Takes a number as Avro and the message indexes write it.
pub fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    let number = decode_varint(bytes).ok()?;
    Some((number >> 1) as i64 ^ -((number & 1) as i64))
}
