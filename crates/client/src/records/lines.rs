//! Records as lines of JSON. What is written here reads back as the same bytes.

use std::borrow::Cow;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use lagtop_common::model::{Offset, Record, Timestamp, TopicPartition, text::printable};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error as _, IgnoredAny},
};
use serde_json::Value;

use super::{
    framing::{Part, SchemaId},
    origin,
    reading::{Decoded, Reading, as_text},
};
use crate::cluster::NewRecord;

#[derive(Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object like {\"key\": \"k\", \"value\": \"v\"}"
)]
struct Line<'a> {
    #[serde(default)]
    headers: Vec<LineHeader>,
    #[serde(default, with = "data")]
    key: Option<Bytes>,
    offset: Option<Offset>,
    partition: Option<i32>,
    /// Absent is now, and null is no time.
    #[serde(default, deserialize_with = "present")]
    timestamp: Option<Option<Timestamp>>,
    topic: Option<Cow<'a, str>>,
    /// Required, so that no slip of the hand writes a tombstone.
    #[serde(with = "data")]
    value: Option<Bytes>,
    #[serde(default, skip_serializing, rename = "decoded")]
    _decoded: IgnoredAny,
    #[serde(default, skip_serializing, rename = "dead_letter")]
    _dead_letter: IgnoredAny,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a name and a value")]
struct LineHeader {
    #[serde(with = "data")]
    name: Option<Bytes>,
    #[serde(with = "data")]
    value: Option<Bytes>,
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// Null, a string, or `{"base64": "..."}` for bytes that are not UTF-8.
mod data {
    use super::*;

    pub fn serialize<S: Serializer>(bytes: &Option<Bytes>, to: S) -> Result<S::Ok, S::Error> {
        match bytes.as_deref().map(|bytes| (bytes, str::from_utf8(bytes))) {
            None => to.serialize_none(),
            Some((_, Ok(text))) => to.serialize_str(text),
            Some((bytes, Err(_))) => to.collect_map([("base64", BASE64_STANDARD.encode(bytes))]),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Bytes>, D::Error> {
        match Value::deserialize(from)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.into())),
            Value::Object(object) if object.len() == 1 && object.contains_key("base64") => {
                let bytes = object["base64"]
                    .as_str()
                    .map(|it| BASE64_STANDARD.decode(it));
                let bytes = bytes.and_then(Result::ok).map(Bytes::from);
                bytes
                    .map(Some)
                    .ok_or_else(|| D::Error::custom("this is not valid base64"))
            }
            _ => Err(D::Error::custom(
                "expected a string, null or {\"base64\": \"...\"}; JSON goes inside a string",
            )),
        }
    }
}

/// Appends the record's line, without a line end. It has `decoded` only if a schema is in play.
pub fn write(out: &mut Vec<u8>, partition: &TopicPartition, record: &Record, decoded: &Decoded) {
    let headers = record.headers.iter().map(|(name, value)| LineHeader {
        name: Some(Bytes::copy_from_slice(name)),
        value: value.map(Bytes::copy_from_slice),
    });
    let line = Line {
        headers: headers.collect(),
        key: record.key.clone(),
        offset: Some(record.offset),
        partition: Some(partition.partition),
        timestamp: Some(record.timestamp),
        topic: Some(partition.topic.as_str().into()),
        value: record.value.clone(),
        _decoded: IgnoredAny,
        _dead_letter: IgnoredAny,
    };
    put(out, line);
    if let Some(letter) = origin::Letter::of(&record.headers) {
        out.pop();
        out.extend(b",\"dead_letter\":");
        put(out, letter);
        out.push(b'}');
    }
    if decoded.readings().next().is_some() {
        // The decoders' JSON goes in as it is: parsing it again would reorder fields and round numbers.
        out.pop();
        out.extend(b",\"decoded\":{");
        write_part(out, Part::Key, record, decoded.key.as_ref());
        out.push(b',');
        write_part(out, Part::Value, record, decoded.value.as_ref());
        out.extend(b"}}");
    }
}

fn write_part(out: &mut Vec<u8>, part: Part, record: &Record, reading: Option<&Reading>) {
    let name = |out: &mut Vec<u8>, before: &str, after: &str| {
        for piece in [before, "\"", part.name(), after, "\":"] {
            out.extend(piece.as_bytes());
        }
    };
    name(out, "", "");
    let Some(reading) = reading else {
        return put(out, part.of(record).and_then(as_text));
    };
    out.extend(reading.json().unwrap_or("null").as_bytes());
    name(out, ",", "_schema_id");
    match reading.id {
        Some(SchemaId::Number(number)) => put(out, number),
        Some(SchemaId::Apicurio(number)) => put(out, number),
        Some(SchemaId::Guid(guid) | SchemaId::Glue(guid)) => put(out, guid.to_string()),
        None => put(out, ()),
    }
    if let Some(problem) = reading.problem() {
        name(out, ",", reading.oddity().map_or("_error", |_| "_warning"));
        put(
            out,
            format!("the {} ({}) {problem}", part.name(), reading.label()),
        );
    }
    if let (None, Some(before)) = (reading.json(), reading.json_so_far()) {
        name(out, ",", "_before_error");
        out.extend(before.as_bytes());
    }
}

fn put(out: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(out, &value).expect("writing to memory cannot fail");
}

/// A record to write, and where its line says that it was.
#[derive(Debug, Default)]
pub struct Parsed {
    pub record: NewRecord,
    pub topic: Option<String>,
    pub offset: Option<Offset>,
    pub partition: Option<i32>,
}

impl Parsed {
    /// Its partition in `topic`, if it came from there: directly, or by way of a dead-letter topic.
    pub fn home_in(&self, topic: &str) -> Option<i32> {
        let direct = self
            .partition
            .filter(|_| self.topic.as_deref() == Some(topic));
        direct.or_else(|| origin::partition_in(topic, &self.record.headers))
    }
}

pub fn parse(text: &[u8]) -> Result<Parsed, String> {
    let explain = |field: String, error: serde_json::Error| {
        let words = error
            .to_string()
            .replace(" at line 1 column ", " at column ");
        let words = match field.trim_matches(['.', '?']) {
            _ if !error.is_data() => format!("it is not one line of JSON: {words}"),
            "" => words,
            field => format!("{field}: {words}"),
        };
        format!("{:.300}", printable(&words))
    };
    // Serde would take an array's items for the fields, in order.
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err("it is not an object like {\"key\": \"k\", \"value\": \"v\"}".to_owned());
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let line: Line = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| explain(error.path().to_string(), error.into_inner()))?;
    reader
        .end()
        .map_err(|error| explain(String::new(), error))?;
    let named = |header: LineHeader| Some((header.name?, header.value));
    let headers: Option<_> = line.headers.into_iter().map(named).collect();
    Ok(Parsed {
        record: NewRecord {
            key: line.key,
            value: line.value,
            headers: headers.ok_or("a header's name cannot be null")?,
            timestamp: line
                .timestamp
                .map(|time| time.unwrap_or(NewRecord::NO_TIME)),
        },
        topic: line.topic.map(Cow::into_owned),
        partition: line.partition,
        offset: line.offset,
    })
}
