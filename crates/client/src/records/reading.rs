//! What became of a key or a value, and the words for it.

use std::{fmt, sync::Arc};

use lagtop_common::model::text::printable;

use super::framing::{Part, SchemaId};

/// `None` where the bytes name no schema, and no file is set for them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decoded {
    pub key: Option<Reading>,
    pub value: Option<Reading>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub(super) id: Option<SchemaId>,
    /// The format and the type, such as `Avro shop.Payment`, once the schema is at hand.
    pub(super) schema: Option<Arc<str>>,
    /// The schema settles each field's type, so another type in the JSON is only our way to show a value.
    pub(super) has_fixed_types: bool,
    pub outcome: Outcome,
}

/// JSON is on one line, with fields in the schema's order.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Decoded(String),
    /// Deserializers read it, though it is not quite as its schema has it.
    Odd(String, Fault),
    /// Holds the fields before the fault.
    Broken(Option<String>, Fault),
    /// For a reason that need not be the record's: no registry, or a limit.
    Unread(Arc<str>),
    /// The schema has not come yet.
    Pending,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fault {
    /// Such as `.items[2].sku`; empty for the whole.
    pub(super) field: String,
    /// Counted from the start of the key or value.
    pub byte: Option<usize>,
    why: String,
}

impl Fault {
    pub(super) fn new(why: impl Into<String>) -> Self {
        let why = why.into();
        Self {
            why,
            ..Self::default()
        }
    }

    pub(super) fn at(self, byte: usize) -> Self {
        let byte = Some(byte);
        Self { byte, ..self }
    }

    /// The same fault, seen from what holds the field or item `step`.
    pub(super) fn within(mut self, step: impl fmt::Display) -> Self {
        self.field = format!("{step}{}", self.field);
        self
    }
}

/// Reads on from a verb: ` at amount, byte 31: it is cut short`.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = printable(self.field.trim_start_matches('.'));
        match (&*field, self.byte) {
            ("", None) => {}
            ("", Some(byte)) => write!(f, " at byte {byte}")?,
            (field, None) => write!(f, " at {field:.200}")?,
            (field, Some(byte)) => write!(f, " at {field:.200}, byte {byte}")?,
        }
        write!(f, ": {}", printable(&self.why))
    }
}

impl Decoded {
    pub(super) fn readings(&self) -> impl Iterator<Item = (Part, &Reading)> {
        let readings = Part::BOTH.into_iter().zip([&self.key, &self.value]);
        readings.filter_map(|(part, reading)| Some((part, reading.as_ref()?)))
    }

    pub(super) fn has_fault(&self) -> bool {
        self.readings()
            .any(|(_, reading)| reading.fault().is_some())
    }

    pub(super) fn is_odd(&self) -> bool {
        self.readings()
            .any(|(_, reading)| reading.oddity().is_some())
    }

    /// Keeps as much JSON as there is `room` for, and every fault.
    pub(super) fn fit(&mut self, room: &mut usize) {
        for reading in [&mut self.key, &mut self.value].into_iter().flatten() {
            match room.checked_sub(reading.json_so_far().map_or(0, str::len)) {
                Some(left) => *room = left,
                None => {
                    reading.outcome = match reading.fault() {
                        Some(fault) => Outcome::Broken(None, fault.clone()),
                        None => Outcome::Unread(
                            "the records before it fill the 24 MiB for decoded ones".into(),
                        ),
                    }
                }
            }
        }
    }

    /// Why a schema could not be used.
    pub fn obstacles(&self) -> impl Iterator<Item = &Arc<str>> {
        self.readings()
            .filter_map(|(_, reading)| match &reading.outcome {
                Outcome::Unread(why) => Some(why),
                _ => None,
            })
    }
}

impl Reading {
    /// `Avro shop.Payment, schema id 7`, or with no schema `Confluent framing, schema id 7`.
    pub fn label(&self) -> String {
        let framing = self.id.map_or("", SchemaId::framing);
        let schema = printable(self.schema.as_deref().unwrap_or(framing));
        match self.id {
            Some(id) => format!("{schema}, {id}"),
            None if self.schema.is_some() => schema.into_owned(),
            None => "a schema file".to_owned(),
        }
    }

    /// All of it.
    pub fn json(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Decoded(json) | Outcome::Odd(json, _) => Some(json),
            _ => None,
        }
    }

    /// All of it, or what stands before the fault.
    pub fn json_so_far(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Broken(before, _) => before.as_deref(),
            _ => self.json(),
        }
    }

    /// Why it cannot be decoded, by its own bytes.
    pub fn fault(&self) -> Option<&Fault> {
        match &self.outcome {
            Outcome::Broken(_, fault) => Some(fault),
            _ => None,
        }
    }

    pub fn oddity(&self) -> Option<&Fault> {
        match &self.outcome {
            Outcome::Odd(_, oddity) => Some(oddity),
            _ => None,
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        matches!(self.outcome, Outcome::Decoded(_))
    }

    /// Reads on from "the value".
    pub fn problem(&self) -> Option<String> {
        Some(match &self.outcome {
            Outcome::Decoded(_) => return None,
            Outcome::Odd(_, oddity) => format!("decodes, but is odd{oddity}"),
            Outcome::Broken(_, fault) => format!("does not decode{fault}"),
            Outcome::Unread(why) => format!("is not decoded: {}", printable(why)),
            Outcome::Pending => "is not decoded: its schema has not come yet".to_owned(),
        })
    }
}

/// A zero byte marks binary formats that happen to be valid UTF-8, such as Avro behind a schema id.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
}

/// The start of a key or value on one line: decoded if it can be, as text if it is text, or else in hex.
pub fn one_line(bytes: &[u8], reading: Option<&Reading>) -> String {
    const SHOWN: usize = 400;
    match reading.and_then(Reading::json).or_else(|| as_text(bytes)) {
        Some(text) => {
            let shown = &text[..text.floor_char_boundary(SHOWN)];
            let rest = if shown.len() < text.len() { "…" } else { "" };
            format!("{}{rest}", printable(shown))
        }
        None => {
            let digits = bytes.iter().take(SHOWN).map(|byte| format!("{byte:02x}"));
            let rest = if bytes.len() > SHOWN { "…" } else { "" };
            format!("0x{}{rest}", digits.collect::<String>())
        }
    }
}
