//! How a record differs from those around it. A consumer got through the ones before it, so those are the
//! measure where there are any.

use std::collections::BTreeMap;

use lagtop_common::model::{Record, human::counted, text::printable};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    framing::{Part, SchemaId},
    reading::{Decoded, Reading, as_text},
    schema::json::type_of,
};

/// On each side.
pub const NEIGHBOURS: usize = 10;
const FEWEST_NEIGHBOURS: usize = 2;
/// A value is far larger at this many times the largest neighbour, and `LARGE_BYTES` at least.
const LARGER_BY: usize = 10;
const LARGE_BYTES: usize = 1_000;
/// The fields of a longer value are not compared.
const MAX_COMPARED_BYTES: usize = 64 << 10;
const MAX_FIELDS_NAMED: usize = 2;
/// Where more records than this are alike, or stand out, that is how the topic is.
pub const MAX_RARE: usize = 3;

/// How much speaks against a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    #[default]
    None,
    /// It is well formed, and few others are like it: a tombstone, another schema, a missing field.
    Unusual,
    /// What reads its neighbours cannot read it.
    Malformed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub clause: String,
    /// A field's name may be a key of a map, and so part of the contents.
    pub names_a_field: bool,
    pub suspicion: Suspicion,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Null,
    Empty,
    Framed(SchemaId),
    Json,
    Text,
    Binary,
}

impl Form {
    fn of(bytes: Option<&[u8]>, reading: Option<&Reading>) -> Self {
        let is_json = |text: &str| {
            text.trim_start().starts_with(['{', '['])
                && serde_json::from_str::<IgnoredAny>(text).is_ok()
        };
        match (bytes, reading.and_then(|reading| reading.id)) {
            (None, _) => Self::Null,
            (_, Some(id)) => Self::Framed(id),
            (Some([]), _) => Self::Empty,
            // Bare Avro and Protobuf are text in one record and not in the next.
            _ if reading.is_some() => Self::Binary,
            (Some(bytes), _) => match as_text(bytes) {
                Some(text) if is_json(text) => Self::Json,
                Some(_) => Self::Text,
                None => Self::Binary,
            },
        }
    }

    fn is_malformed_among(self, usual: Self) -> bool {
        matches!(usual, Self::Json | Self::Framed(_))
            && !matches!(self, Self::Null | Self::Framed(_))
    }

    /// Reads on from "the value", for one record or for several.
    fn contrast(self, usual: Self) -> Option<(String, String)> {
        let own = match (self, usual) {
            (Self::Text, Self::Binary) | (Self::Binary, Self::Text) => return None,
            (Self::Null, _) => "is null".to_owned(),
            (Self::Empty, _) => "is empty".to_owned(),
            (Self::Framed(id), _) => format!("has {id}"),
            (_, Self::Framed(id)) => format!("has no {}", id.framing()),
            (Self::Json, _) => "is JSON".to_owned(),
            (_, Self::Json) => "is not valid JSON".to_owned(),
            (Self::Text | Self::Binary, _) => "is set".to_owned(),
        };
        let usual = match usual {
            Self::Null => "have none".to_owned(),
            Self::Empty => "have an empty one".to_owned(),
            Self::Framed(id) => format!("have {id}"),
            Self::Json => "have JSON".to_owned(),
            Self::Text => "have text".to_owned(),
            Self::Binary => "have other bytes".to_owned(),
        };
        Some((own, usual))
    }
}

/// What is compared of one record.
pub struct Traits {
    forms: [Form; 2],
    size: usize,
    has_fault: bool,
    is_odd: bool,
    has_fixed_types: bool,
    /// The type of each field of the value, by its path. Arrays are not looked into.
    fields: Option<BTreeMap<String, &'static str>>,
}

impl Traits {
    /// Its fields are listed while there is `field_room`.
    pub fn of(record: &Record, decoded: &Decoded, field_room: &mut usize) -> Self {
        let value = record.value.as_deref();
        let json = match &decoded.value {
            Some(reading) => reading.json().map(str::as_bytes),
            None => value,
        };
        let json = json.filter(|json| json.len() <= MAX_COMPARED_BYTES && *field_room > 0);
        let parsed = json.and_then(|json| serde_json::from_slice::<Value>(json).ok());
        Self {
            forms: [
                Form::of(record.key.as_deref(), decoded.key.as_ref()),
                Form::of(value, decoded.value.as_ref()),
            ],
            has_fault: decoded.has_fault(),
            is_odd: decoded.is_odd(),
            has_fixed_types: decoded.value.as_ref().is_some_and(|it| it.has_fixed_types),
            size: value.map_or(0, <[u8]>::len),
            fields: parsed.filter(Value::is_object).map(|parsed| {
                let mut fields = BTreeMap::new();
                list_fields(&parsed, "", &mut fields);
                *field_room = field_room.saturating_sub(fields.len());
                fields
            }),
        }
    }
}

fn list_fields(value: &Value, path: &str, fields: &mut BTreeMap<String, &'static str>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        let path = format!("{path}{name:.80}");
        if path.len() < 200 {
            list_fields(member, &format!("{path}."), fields);
        }
        fields.insert(path, type_of(member));
    }
}

/// Whether `all[index]` fails to decode as those before it do, which a consumer has got through.
pub fn shares_its_fault(all: &[Traits], index: usize) -> bool {
    let before = &all[index.saturating_sub(NEIGHBOURS)..=index];
    before.len() > FEWEST_NEIGHBOURS && before.iter().all(|it| it.has_fault)
}

/// What it says of `all[index]` that it fails its schema, or is odd.
pub fn suspicion_of_fault(all: &[Traits], index: usize) -> Suspicion {
    if all[index].has_fault && !shares_its_fault(all, index) {
        suspicion(all, index, true, |it| it.has_fault)
    } else if all[index].is_odd {
        suspicion(all, index, false, |it| it.is_odd)
    } else {
        Suspicion::None
    }
}

/// Of `all[index]`, for a trait that it shares with the records that are `alike`. If those after it have it too,
/// the producer has changed, and a skip would only lead to the next.
fn suspicion(
    all: &[Traits],
    index: usize,
    is_malformed: bool,
    alike: impl Fn(&Traits) -> bool,
) -> Suspicion {
    let after = &all[index + 1..all.len().min(index + 1 + NEIGHBOURS)];
    let lasts_for = if after.iter().all(&alike) {
        after.len()
    } else {
        0
    };
    if is_malformed && lasts_for < NEIGHBOURS {
        Suspicion::Malformed
    } else if lasts_for == 0 && all.iter().filter(|it| alike(it)).count() <= MAX_RARE {
        Suspicion::Unusual
    } else {
        Suspicion::None
    }
}

/// Each way in which `all[index]` stands out.
pub fn differences(all: &[Traits], index: usize) -> Vec<Difference> {
    let own = &all[index];
    let before = &all[index.saturating_sub(NEIGHBOURS)..index];
    let after = &all[index + 1..all.len().min(index + 1 + NEIGHBOURS)];
    let (others, side) = match before.len() >= FEWEST_NEIGHBOURS {
        true => (before, "before"),
        false => (after, "after"),
    };
    if others.len() < FEWEST_NEIGHBOURS {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (slot, part) in Part::BOTH.into_iter().enumerate() {
        let form = own.forms[slot];
        let count =
            |among: &[Traits], form| among.iter().filter(|it| it.forms[slot] == form).count();
        let mut forms = others.iter().map(|other| other.forms[slot]);
        // One odd record among the neighbours must not hide the next.
        let usual = forms.find(|form| count(others, *form) * 10 >= others.len() * 9);
        let Some(usual) = usual.filter(|usual| *usual != form) else {
            continue;
        };
        if let Some((this, those)) = form.contrast(usual) {
            let most = if count(others, usual) < others.len() {
                "most"
            } else {
                "the"
            };
            // A skip would then only lead to the next one like it.
            let lasting = match count(after, form) {
                alike if alike > 0 && alike == after.len() => "; those after it are like it",
                _ => "",
            };
            let part = part.name();
            let is_alike = |it: &Traits| it.forms[slot] == form;
            found.push(Difference {
                clause: format!(
                    "the {part} {this}, where {most} records {side} it {those}{lasting}"
                ),
                names_a_field: false,
                suspicion: suspicion(all, index, form.is_malformed_among(usual), is_alike),
            });
        }
    }
    let largest = others.iter().map(|other| other.size).max().unwrap_or(0);
    if own.size >= LARGE_BYTES.max(largest * LARGER_BY) {
        let [size, largest] = [own.size, largest].map(|size| counted(size, "byte"));
        found.push(Difference {
            clause: format!(
                "the value is far larger, at {size}, where the records {side} it have {largest} at most"
            ),
            names_a_field: false,
            suspicion: suspicion(all, index, false, |it| it.size >= own.size / 2),
        });
    }
    let fields = odd_fields(own, others).into_iter().flatten();
    found.extend(fields.take(MAX_FIELDS_NAMED).map(|(path, this, usual)| {
        let is_alike = |it: &Traits| {
            it.fields
                .as_ref()
                .is_some_and(|it| it.get(path).copied() == this)
        };
        let (name, usual) = (printable(path), with_article(usual));
        let this = this.map_or("missing".to_owned(), with_article);
        Difference {
            clause: format!("{name} is {this}, where the records {side} it have {usual}"),
            names_a_field: true,
            suspicion: suspicion(all, index, false, is_alike),
        }
    }));
    found
}

/// The fields that have one type in all the others, and another type or none here.
fn odd_fields<'a>(
    own: &'a Traits,
    others: &'a [Traits],
) -> Option<impl Iterator<Item = (&'a str, Option<&'static str>, &'static str)>> {
    let (fields, first) = (own.fields.as_ref()?, others.first()?.fields.as_ref()?);
    let odd = first.iter().filter(move |(path, usual)| {
        let has_it =
            |other: &Traits| other.fields.as_ref().and_then(|it| it.get(*path)) == Some(usual);
        let parent = path
            .rsplit_once('.')
            .and_then(|(parent, _)| first.get_key_value(parent));
        let is_within_odd = parent.is_some_and(|(parent, usual)| fields.get(parent) != Some(usual));
        // A time out of range is shown as a number among strings, and NaN as a string among numbers.
        let is_only_shown_so =
            own.has_fixed_types && fields.get(*path).is_some_and(|it| *it != "null");
        **usual != "null"
            && !has_it(own)
            && !is_only_shown_so
            && !is_within_odd
            && others.iter().all(has_it)
    });
    Some(odd.map(|(path, usual)| (path.as_str(), fields.get(path).copied(), *usual)))
}

fn with_article(json_type: &str) -> String {
    match json_type {
        "null" => "null".to_owned(),
        "array" | "object" => format!("an {json_type}"),
        _ => format!("a {json_type}"),
    }
}
