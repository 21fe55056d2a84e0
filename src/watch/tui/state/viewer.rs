//! The record viewer: one page of one partition, and the selected record as text that is safe to show.

use std::fmt::Write;

use serde::de::IgnoredAny;

use super::List;
use crate::common::{
    format::offsets_topic,
    model::{
        Bounds, GroupId, OFFSETS_TOPIC, Offset, Record, RecordKind, TopicPartition, text::printable,
    },
};

/// Of a larger value, only the start is shown.
const MAX_SHOWN_BYTES: usize = 64 * 1024;
const MAX_JSON_INDENT: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageRequest {
    pub partition: TopicPartition,
    pub from: Offset,
    /// The last record at or before this offset is selected.
    pub select: Offset,
}

impl PageRequest {
    pub const RECORDS: usize = 200;
}

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub records: Vec<Record>,
    pub next: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueFormat {
    Json,
    Text,
    Hex,
}

#[derive(Debug)]
pub struct Viewer {
    /// The group whose commit it was opened at.
    pub group: Option<GroupId>,
    pub bounds: Bounds,
    /// The page on screen, or the one being read.
    pub request: PageRequest,
    pub is_loading: bool,
    pub error: Option<String>,
    pub records: List<Record>,
    /// Where the next page begins.
    pub next: Offset,
    /// `None` picks what suits each value.
    pub format: Option<ValueFormat>,
    /// How far the record is scrolled, while the keys move in it.
    pub scroll: Option<usize>,
}

impl Viewer {
    pub fn new(group: Option<GroupId>, bounds: Bounds, request: PageRequest) -> Self {
        Self {
            group,
            bounds,
            next: request.from,
            request,
            is_loading: true,
            error: None,
            records: List::default(),
            format: None,
            scroll: None,
        }
    }

    /// A record of `__consumer_offsets`, in words.
    pub fn decoded(&self, record: &Record) -> Option<String> {
        let is_decodable = self.request.partition.topic.as_str() == OFFSETS_TOPIC
            && record.kind == RecordKind::Data;
        is_decodable
            .then(|| offsets_topic::describe(record.key.as_deref(), record.value.as_deref()))
    }

    pub fn format_of(&self, value: &[u8]) -> ValueFormat {
        match self.format {
            None | Some(ValueFormat::Json) if is_json(value) => ValueFormat::Json,
            None | Some(ValueFormat::Json) if as_text(value).is_some() => ValueFormat::Text,
            None | Some(ValueFormat::Json) => ValueFormat::Hex,
            Some(chosen) => chosen,
        }
    }
}

impl ValueFormat {
    pub fn label(self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::Text => "text",
            Self::Hex => "hex",
        }
    }

    /// The next format that can show this value.
    pub fn next(self, value: &[u8]) -> Self {
        match self {
            Self::Text => Self::Hex,
            Self::Hex if is_json(value) => Self::Json,
            Self::Hex | Self::Json => Self::Text,
        }
    }

    /// Only hex is fitted to `width`.
    pub fn lines(self, value: &[u8], width: usize) -> Vec<String> {
        let shown = &value[..value.len().min(MAX_SHOWN_BYTES)];
        let text = match self {
            Self::Json => indent_json(&String::from_utf8_lossy(shown)),
            Self::Text => String::from_utf8_lossy(shown).into_owned(),
            Self::Hex => hex_dump(shown, if width >= 74 { 16 } else { 8 }),
        };
        let mut lines: Vec<_> = text
            .split('\n')
            .map(|line| printable(line).into_owned())
            .collect();
        if shown.len() < value.len() {
            lines.push(format!(
                "… only the first {} KiB are shown",
                MAX_SHOWN_BYTES / 1024
            ));
        }
        lines
    }
}

fn is_json(value: &[u8]) -> bool {
    value.len() <= MAX_SHOWN_BYTES
        && matches!(value.trim_ascii_start().first(), Some(b'{' | b'['))
        && serde_json::from_slice::<IgnoredAny>(value).is_ok()
}

/// A zero byte marks binary formats that happen to be valid UTF-8, such as Avro behind a schema id.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
}

/// The start of a key or value on one line: as text if it is text, or else in hex.
pub fn one_line(bytes: &[u8]) -> String {
    const SHOWN: usize = 400;
    match as_text(bytes) {
        Some(text) => {
            let shown = &text[..text.floor_char_boundary(SHOWN)];
            format!(
                "{}{}",
                printable(shown),
                if shown.len() < text.len() { "…" } else { "" }
            )
        }
        None => {
            let digits: String = bytes
                .iter()
                .take(SHOWN)
                .map(|byte| format!("{byte:02x}"))
                .collect();
            format!("0x{digits}{}", if bytes.len() > SHOWN { "…" } else { "" })
        }
    }
}

/// Changes only white space. Parsing and printing would reorder keys and round numbers, and the
/// record under suspicion has to be seen as it is.
fn indent_json(json: &str) -> String {
    let mut text = String::new();
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    let mut previous = ' ';
    for character in json.chars() {
        if in_string {
            in_string = escaped || character != '"';
            escaped = !escaped && character == '\\';
        } else if character.is_ascii_whitespace() {
            continue;
        } else {
            let (opened, closes) = (
                matches!(previous, '{' | '['),
                matches!(character, '}' | ']'),
            );
            depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
            if opened != closes || previous == ',' {
                text.push('\n');
                text += &"  ".repeat(depth.min(MAX_JSON_INDENT));
            } else if previous == ':' {
                text.push(' ');
            }
            in_string = character == '"';
            previous = character;
        }
        text.push(character);
    }
    text
}

fn hex_dump(bytes: &[u8], per_line: usize) -> String {
    let line = |(index, chunk): (usize, &[u8])| {
        let mut line = format!("{:04x}  ", index * per_line);
        for byte in chunk {
            let _ = write!(line, "{byte:02x} ");
        }
        line += &" ".repeat(3 * (per_line - chunk.len()) + 1);
        line.extend(chunk.iter().map(|byte| match byte {
            b' '..=b'~' => char::from(*byte),
            _ => '.',
        }));
        line
    };
    let lines: Vec<_> = bytes.chunks(per_line).enumerate().map(line).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDER: &[u8] = br#"{"z":12345678901234567890123, "a":[1,{}],"s":"x\",{ "}"#;

    #[test]
    fn json_keeps_its_key_order_and_its_digits() {
        let expected = "{\n  \"z\": 12345678901234567890123,\n  \"a\": [\n    1,\n    {}\n  ],\n  \"s\": \"x\\\",{ \"\n}";
        assert_eq!(ValueFormat::Json.lines(ORDER, 80).join("\n"), expected);
    }

    #[test]
    fn binary_is_shown_in_hex() {
        assert_eq!(one_line(b"\0\0\0\0\x07ab"), "0x00000000076162");
        assert_eq!(
            ValueFormat::Hex.lines(b"\0ab", 40),
            ["0000  00 61 62                 .ab"]
        );
    }

    #[test]
    fn no_value_puts_a_control_character_on_screen() {
        for value in offsets_topic::tests::mutations(ORDER) {
            let formats = [ValueFormat::Json, ValueFormat::Text, ValueFormat::Hex];
            let shown = formats
                .map(|format| format.lines(&value, 80).concat())
                .concat()
                + &one_line(&value);
            assert!(!shown.contains(char::is_control), "{value:?}");
        }
    }
}
