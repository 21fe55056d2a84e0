//! A schema that is ready to decode with, from a registry's texts or from a file.

mod avro;
pub mod json;
mod lenient;
mod protobuf;

use std::{fmt::Display, fs::File, io::Read, path::Path, sync::Arc};

use self::{avro::Avro, json::JsonSchema, protobuf::Protobuf};
use super::{
    framing::{Frame, zigzag},
    reading::{Fault, Outcome, Reading},
};
use crate::document;

/// For a schema together with its references, and for each file.
pub const MAX_SCHEMA_BYTES: usize = 4 << 20;
const MAX_DECODED_BYTES: usize = 8 << 20;
/// Of objects and arrays within each other.
const MAX_DEPTH: usize = 64;
const TOO_DEEP: &str = "it is nested over 64 levels deep";
const TOO_LONG: &str = "its JSON would be over 100 times its size, or over 16 MiB";
/// For the tree of values that a library builds of one key or value, which can be 200 times its size.
const MAX_TREE_BYTES: usize = 32 << 20;

/// A few bytes can stand for endless JSON, such as a billion nulls.
fn max_json_bytes(payload: &[u8]) -> usize {
    ((256 << 10) + 100 * payload.len()).min(16 << 20)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Format {
    #[default]
    Avro,
    Protobuf,
    Json,
}

/// A schema's text, and the name by which others refer to it.
pub struct Text {
    pub name: String,
    pub text: String,
}

pub enum Schema {
    Avro(Avro),
    Protobuf(Protobuf),
    Json(JsonSchema),
}

impl Schema {
    /// Each of `references` comes after those that it refers to.
    pub fn parse(format: Format, text: String, references: Vec<Text>) -> Result<Self, String> {
        match format {
            Format::Avro => Avro::parse(&text, &references).map(Self::Avro),
            Format::Protobuf => Protobuf::parse(text, references).map(Self::Protobuf),
            Format::Json => JsonSchema::parse(&text, &references).map(Self::Json),
        }
    }

    /// After a `#`, the path may name a Protobuf message.
    pub fn open(path: &Path) -> Result<Self, String> {
        let whole = path.to_string_lossy();
        let (path, message) = match whole.rsplit_once('#').filter(|(_, it)| !it.contains('/')) {
            Some((path, message)) => (Path::new(path), Some(message)),
            None => (path, None),
        };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let opened = read(path).and_then(|bytes| match extension.to_str() {
            Some("avsc") => Self::parse(Format::Avro, document::decode(&bytes)?, Vec::new()),
            Some("json") => Self::parse(Format::Json, document::decode(&bytes)?, Vec::new()),
            Some("proto") => Protobuf::open(path, message).map(Self::Protobuf),
            _ => Protobuf::from_descriptors(&bytes, message).map(Self::Protobuf),
        });
        opened.map_err(|why| format!("cannot use {}: {why}", path.display()))
    }

    /// `bytes` is the whole key or value.
    pub fn decode(&self, bytes: &[u8], frame: Option<Frame>) -> Reading {
        let payload = frame.map_or(bytes, |frame| frame.payload());
        let (schema, mut outcome) = match frame.filter(Frame::is_compressed) {
            Some(_) => self.decode_compressed(payload, frame),
            None => self.decode_payload(payload, frame),
        };
        // The formats count back from the end, so that they need not know what framing came before.
        if let Outcome::Broken(_, fault) | Outcome::Odd(_, fault) = &mut outcome {
            let left = fault
                .byte
                .filter(|_| !frame.is_some_and(|it| it.is_compressed()));
            fault.byte = left.map(|left| bytes.len().saturating_sub(left));
        }
        Reading {
            id: frame.map(|frame| frame.id),
            schema,
            has_fixed_types: !matches!(self, Self::Json(_)),
            outcome,
        }
    }

    fn decode_compressed(&self, zlib: &[u8], frame: Option<Frame>) -> (Option<Arc<str>>, Outcome) {
        let mut payload = Vec::new();
        let mut reader = flate2::read::ZlibDecoder::new(zlib).take(MAX_DECODED_BYTES as u64 + 1);
        match reader.read_to_end(&mut payload) {
            Ok(_) => self.decode_payload(&payload, frame),
            Err(_) => (
                None,
                Outcome::Broken(None, Fault::new("its zlib stream is damaged")),
            ),
        }
    }

    /// With the format and the type.
    fn decode_payload(&self, payload: &[u8], frame: Option<Frame>) -> (Option<Arc<str>>, Outcome) {
        match self {
            _ if payload.len() >= MAX_DECODED_BYTES => {
                (None, Outcome::Unread("it is 8 MiB or more".into()))
            }
            Self::Avro(avro) => {
                let is_confluent = frame.is_some_and(|it| it.id.is_confluent());
                (Some(avro.label.clone()), avro.decode(payload, is_confluent))
            }
            Self::Json(json) => (Some(json.label.clone()), json.decode(payload)),
            Self::Protobuf(file) => {
                let (message, outcome) = file.decode(payload, frame);
                let label = message.map(|it| format!("Protobuf {}", it.full_name()));
                (Some(label.as_deref().unwrap_or("Protobuf").into()), outcome)
            }
        }
    }
}

/// Why a walk over a payload ended early.
enum Stop {
    Fault(Fault),
    Limit(&'static str),
}

impl Stop {
    fn within(self, step: impl Display) -> Self {
        match self {
            Self::Fault(fault) => Self::Fault(fault.within(step)),
            limit => limit,
        }
    }
}

impl<T: Into<String>> From<T> for Stop {
    fn from(why: T) -> Self {
        Self::Fault(Fault::new(why))
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let limit = MAX_SCHEMA_BYTES as u64 + 1;
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    match read.map_err(|error| error.to_string())? {
        ..=MAX_SCHEMA_BYTES => Ok(bytes),
        _ => Err("it is over 4 MiB".to_owned()),
    }
}

fn into_text(mut json: Vec<u8>) -> String {
    json.shrink_to_fit();
    String::from_utf8(json).expect("JSON is written as UTF-8")
}
