//! The record viewer: one page of one partition, and the selected record as text that is safe to show.

use std::{fmt::Write, ops::Range};

use lagtop_client::records::{Insight, Insights, Reading, as_text};
use lagtop_common::{
    format::offsets_topic,
    model::{
        Bounds, GroupId, OFFSETS_TOPIC, Offset, Record, RecordKind, TopicPartition, text::printable,
    },
};
use serde::de::IgnoredAny;

use super::{List, Search};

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
    /// With the schemas that were at hand.
    pub insights: Insights,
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
    pub insights: Insights,
    /// Where the next page begins.
    pub next: Offset,
    /// `None` picks what suits each value.
    pub format: Option<ValueFormat>,
    /// How far the record is scrolled, while the keys move in it.
    pub scroll: Option<usize>,
    /// The text that was last searched for.
    pub sought: Option<String>,
    /// The search under way, or the last one if it ended without a match.
    pub search: Option<Search>,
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
            insights: Insights::new(),
            sought: None,
            search: None,
        }
    }

    /// A record of `__consumer_offsets`, in words.
    pub fn decoded(&self, record: &Record) -> Option<String> {
        let is_decodable = self.request.partition.topic.as_str() == OFFSETS_TOPIC
            && record.kind == RecordKind::Data;
        is_decodable
            .then(|| offsets_topic::describe(record.key.as_deref(), record.value.as_deref()))
    }

    pub fn searching(&self) -> Option<&Search> {
        (self.search.as_ref()).filter(|search| !search.is_stopped && !search.left.is_empty())
    }

    pub fn insight(&self, record: &Record) -> &Insight {
        Insight::of(&self.insights, record)
    }

    /// The format that the record's value is shown in, and the value: decoded, if that is JSON.
    pub fn shown<'a>(&'a self, record: &'a Record) -> Option<(ValueFormat, &'a [u8])> {
        let value = record.value.as_deref()?;
        let reading = self.insight(record).decoded.value.as_ref();
        Some(match (self.format, reading.and_then(Reading::json)) {
            (Some(chosen @ (ValueFormat::Text | ValueFormat::Hex)), _) => (chosen, value),
            (_, Some(json)) => (ValueFormat::Json, json.as_bytes()),
            _ if reading.and_then(Reading::fault).is_some() => (ValueFormat::Hex, value),
            _ if is_json(value) => (ValueFormat::Json, value),
            _ if as_text(value).is_some() => (ValueFormat::Text, value),
            _ => (ValueFormat::Hex, value),
        })
    }

    /// The next format that can show the record's value.
    pub fn next_format(&self, record: &Record) -> Option<ValueFormat> {
        let (format, value) = self.shown(record)?;
        let reading = self.insight(record).decoded.value.as_ref();
        let has_json = reading.and_then(Reading::json).is_some() || is_json(value);
        Some(match format {
            ValueFormat::Text => ValueFormat::Hex,
            ValueFormat::Hex if has_json => ValueFormat::Json,
            ValueFormat::Hex | ValueFormat::Json => ValueFormat::Text,
        })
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

    /// The line and the columns of a byte's digits in a hex dump, if that shows it and fits the width.
    pub fn place_in_hex(byte: usize, width: usize) -> Option<(usize, Range<usize>)> {
        let per_line = bytes_per_line(width);
        let column = 6 + 3 * (byte % per_line);
        let is_there = byte < MAX_SHOWN_BYTES && width >= 7 + 4 * per_line;
        is_there.then_some((byte / per_line, column..column + 2))
    }

    /// Only hex is fitted to `width`.
    pub fn lines(self, value: &[u8], width: usize) -> Vec<String> {
        let shown = &value[..value.len().min(MAX_SHOWN_BYTES)];
        let text = match self {
            Self::Json => indent_json(&String::from_utf8_lossy(shown)),
            Self::Text => String::from_utf8_lossy(shown).into_owned(),
            Self::Hex => hex_dump(shown, bytes_per_line(width)),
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

fn bytes_per_line(width: usize) -> usize {
    if width >= 74 { 16 } else { 8 }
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
    use lagtop_client::records::one_line;

    use super::*;

    const ORDER: &[u8] = br#"{"z":12345678901234567890123, "a":[1,{}],"s":"x\",{ "}"#;

    #[test]
    fn json_keeps_its_key_order_and_its_digits() {
        let expected = "{\n  \"z\": 12345678901234567890123,\n  \"a\": [\n    1,\n    {}\n  ],\n  \"s\": \"x\\\",{ \"\n}";
        assert_eq!(ValueFormat::Json.lines(ORDER, 80).join("\n"), expected);
    }

    #[test]
    fn binary_is_shown_in_hex() {
        assert_eq!(one_line(b"\0\0\0\0\x07ab", None), "0x00000000076162");
        assert_eq!(
            ValueFormat::Hex.lines(b"\0ab", 40),
            ["0000  00 61 62                 .ab"]
        );
    }

    #[test]
    fn no_value_puts_a_control_character_on_screen() {
        for value in lagtop_common::testing::damage::mutations(ORDER) {
            let formats = [ValueFormat::Json, ValueFormat::Text, ValueFormat::Hex];
            let shown = formats
                .map(|format| format.lines(&value, 80).concat())
                .concat()
                + &one_line(&value, None);
            assert!(!shown.contains(char::is_control), "{value:?}");
        }
    }
}
