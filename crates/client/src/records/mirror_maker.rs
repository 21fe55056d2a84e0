//! MirrorMaker 2's checkpoints, offset syncs and heartbeats. They start with zeros, as Confluent's framing does.

use bytes::Buf;
use lagtop_common::model::{Offset, Record, Timestamp};
use serde::Serialize;

use super::{
    framing::Part,
    reading::{Outcome, Reading},
};

pub const CHECKPOINTS_SUFFIX: &str = ".checkpoints.internal";
pub const OFFSETS_PREFIX: &str = "mm2-offsets.";
pub const OFFSET_SYNCS_PREFIX: &str = "mm2-offset-syncs.";

/// An offset of the source with its counterpart on the target: a group's in a checkpoint, a record's in a sync.
#[derive(Debug, PartialEq)]
pub struct Translation {
    pub key: TranslationKey,
    pub value: TranslationValue,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct TranslationKey {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The target's in a checkpoint, and the source's in a sync.
    pub topic: String,
    pub partition: i32,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct TranslationValue {
    pub upstream_offset: Offset,
    pub downstream_offset: Offset,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<String>,
}

impl Translation {
    /// `None` unless the topic has such a name, and the record fits to its last byte.
    pub fn of(topic: &str, record: &Record) -> Option<Self> {
        let is_checkpoint = topic.ends_with(CHECKPOINTS_SUFFIX);
        if !is_checkpoint && !topic.starts_with(OFFSET_SYNCS_PREFIX) {
            return None;
        }
        let (mut key, mut value) = (record.key.as_deref()?, record.value.as_deref()?);
        if is_checkpoint {
            value = value.strip_prefix(&VERSION)?;
        }
        let if_checkpoint = |bytes: &mut &[u8]| match is_checkpoint {
            true => string(bytes).map(Some),
            false => Some(None),
        };
        let translation = Self {
            key: TranslationKey {
                group: if_checkpoint(&mut key)?,
                topic: string(&mut key)?,
                partition: key.try_get_i32().ok()?,
            },
            value: TranslationValue {
                upstream_offset: value.try_get_i64().ok()?,
                downstream_offset: value.try_get_i64().ok()?,
                metadata: if_checkpoint(&mut value)?,
            },
        };
        (key.is_empty() && value.is_empty()).then_some(translation)
    }
}

const VERSION: [u8; 2] = [0, 0];

fn string(bytes: &mut &[u8]) -> Option<String> {
    let length = bytes.try_get_u16().ok()?;
    String::from_utf8(bytes.split_off(..usize::from(length))?.to_vec()).ok()
}

fn heartbeat(topic: &str, record: &Record, part: Part) -> Option<String> {
    topic
        .rsplit('.')
        .next()
        .filter(|name| *name == "heartbeats")?;
    let mut key = record.key.as_deref()?;
    let (source, target) = (string(&mut key)?, string(&mut key)?);
    let time = record.value.as_deref()?.strip_prefix(&VERSION)?;
    let time = Timestamp(i64::from_be_bytes(time.try_into().ok()?));
    let json = match part {
        Part::Key => serde_json::json!({ "source": source, "target": target }),
        Part::Value => serde_json::json!({ "time": time.to_string() }),
    };
    key.is_empty().then(|| json.to_string())
}

pub(super) fn read(topic: &str, record: &Record, part: Part) -> Option<Reading> {
    let (name, json) = match Translation::of(topic, record) {
        None => ("heartbeat", heartbeat(topic, record, part)?),
        Some(Translation { key, value }) => {
            let json = match part {
                Part::Key => serde_json::to_string(&key),
                Part::Value => serde_json::to_string(&value),
            };
            (
                key.group.map_or("offset sync", |_| "checkpoint"),
                json.ok()?,
            )
        }
    };
    Some(Reading {
        id: None,
        has_fixed_types: true,
        schema: Some(format!("MirrorMaker {name}").into()),
        outcome: Outcome::Decoded(json),
    })
}
