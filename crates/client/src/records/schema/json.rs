//! JSON Schema. The payload is JSON already; the schema only says whether it has the right structure.
//!
//! Types, required and forbidden properties, enums, references and alternatives are checked. Other
//! keywords are passed over, so a record can be wrongly let through, but not wrongly accused.

use std::{cmp::Ordering, collections::HashMap, sync::Arc};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Fault, MAX_DEPTH, MAX_TREE_BYTES, Outcome, Text, lenient::quote_non_finite};

/// Alternatives within alternatives multiply. Past this many steps the rest goes unchecked.
const MAX_STEPS: usize = 100_000;

pub struct JsonSchema {
    pub label: Arc<str>,
    root: Value,
    references: HashMap<String, Value>,
}

impl JsonSchema {
    pub fn parse(text: &str, references: &[Text]) -> Result<Self, String> {
        let parse = |text| {
            let mut schema: Value =
                serde_json::from_str(text).map_err(|error| error.to_string())?;
            sort_enums(&mut schema);
            Ok::<_, String>(schema)
        };
        let root = parse(text)?;
        let references = references.iter();
        let references = references.map(|it| Ok((it.name.clone(), parse(&it.text)?)));
        let title = root["title"].as_str().map(|title| format!(" {title:.80}"));
        Ok(Self {
            label: format!("JSON Schema{}", title.unwrap_or_default()).into(),
            references: references.collect::<Result<_, String>>()?,
            root,
        })
    }

    pub fn decode(&self, payload: &[u8]) -> Outcome {
        let parsed = if tree_bytes(payload) <= MAX_TREE_BYTES {
            serde_json::from_slice::<Value>(payload).map(Some)
        } else {
            serde_json::from_slice::<IgnoredAny>(payload).map(|_| None)
        };
        let value = match parsed {
            Ok(value) => value,
            Err(error) if error.to_string().starts_with("recursion limit") => {
                return Outcome::Unread(super::TOO_DEEP.into());
            }
            Err(error) => {
                let fault = syntax_fault(payload, &error);
                return tolerated(payload, fault.byte).unwrap_or(Outcome::Broken(None, fault));
            }
        };
        // The text is kept, with its order and its digits. JSON has line breaks only between tokens.
        let json = String::from_utf8_lossy(payload).replace(['\n', '\r'], " ");
        let Some(value) = value else {
            return Outcome::Decoded(json);
        };
        let mut check = Check {
            references: &self.references,
            steps: 0,
        };
        match check.value(&value, &self.root, &self.root, 0) {
            Ok(()) => Outcome::Decoded(json),
            Err(fault) => Outcome::Odd(json, fault),
        }
    }
}

/// What is not JSON, and some deserializer reads all the same: `NaN`, or more bytes after the value.
fn tolerated(payload: &[u8], byte: Option<usize>) -> Option<Outcome> {
    let first_value = |bytes: &[u8]| {
        let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Value>();
        values.next()?.ok()?;
        let text = String::from_utf8_lossy(&bytes[..values.byte_offset()]);
        Some(text.replace(['\n', '\r'], " "))
    };
    if tree_bytes(payload) > MAX_TREE_BYTES {
        return None;
    }
    let (json, why) = match first_value(payload) {
        Some(json) => (json, "it goes on after its value"),
        None => {
            let quoted = quote_non_finite(str::from_utf8(payload).ok()?);
            (
                first_value(quoted.as_bytes())?,
                "JSON has no NaN or Infinity",
            )
        }
    };
    Some(Outcome::Odd(json, Fault::new(why).at(byte?)))
}

/// At most what a parsed [`Value`] takes, beyond its strings. One that is too large is checked only for its syntax.
fn tree_bytes(payload: &[u8]) -> usize {
    let cost = |byte: &u8| match byte {
        b'{' => 640,
        b'[' => 128,
        b',' | b':' => 64,
        _ => 0,
    };
    payload.iter().map(cost).sum()
}

/// So that a value is found among 100,000 in 17 steps.
fn sort_enums(schema: &mut Value) {
    for item in schema.as_array_mut().into_iter().flatten() {
        sort_enums(item);
    }
    for (keyword, member) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), member) {
            ("enum", Value::Array(values)) => values.sort_by(order),
            ("const", _) => {}
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(sort_enums)
            }
            (_, member) => sort_enums(member),
        }
    }
}

/// By type, and strings and numbers by their value too.
fn order(a: &Value, b: &Value) -> Ordering {
    let by_type = type_of(a).cmp(type_of(b));
    let by_number = || {
        a.as_f64()
            .partial_cmp(&b.as_f64())
            .unwrap_or(Ordering::Equal)
    };
    by_type
        .then_with(|| a.as_str().cmp(&b.as_str()))
        .then_with(by_number)
}

fn syntax_fault(payload: &[u8], error: &serde_json::Error) -> Fault {
    let lines = payload.split_inclusive(|byte| *byte == b'\n');
    let before = lines.take(error.line().saturating_sub(1)).flatten().count();
    let at = before + error.column().saturating_sub(1);
    let words = error.to_string();
    let why = words.split(" at line ").next().unwrap_or_default();
    Fault::new(format!("it is not JSON ({why})")).at(payload.len().saturating_sub(at))
}

/// A value's type in JSON Schema's words.
pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

struct Check<'a> {
    references: &'a HashMap<String, Value>,
    steps: usize,
}

impl<'a> Check<'a> {
    /// `document` is the schema within which `#` references resolve.
    fn value(
        &mut self,
        value: &Value,
        schema: &'a Value,
        document: &'a Value,
        depth: usize,
    ) -> Result<(), Fault> {
        self.steps += 1;
        if depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Ok(());
        }
        // Up to draft 7, a reference voids the keywords beside it.
        if let Some(target) = schema["$ref"].as_str() {
            let (name, pointer) = target.split_once('#').unwrap_or((target, ""));
            let document = (name.is_empty().then_some(document)).or(self.references.get(name));
            return match document.and_then(|it| Some((it, it.pointer(pointer)?))) {
                Some((document, schema)) => self.value(value, schema, document, depth + 1),
                None => Ok(()),
            };
        }
        self.steps += list(&schema["required"]).len() + list(&schema["type"]).len();
        check_own(value, schema)?;
        let mut check = |value: &Value, schema| self.value(value, schema, document, depth + 1);
        list(&schema["allOf"]).try_for_each(|schema| check(value, schema))?;
        for keyword in ["anyOf", "oneOf"] {
            let faults = list(&schema[keyword]).map(|schema| check(value, schema).err());
            // The alternative that got furthest is the one that was meant.
            let faults = faults.collect::<Option<Vec<_>>>().unwrap_or_default();
            let furthest = faults.into_iter().max_by_key(|fault| fault.field.len());
            furthest.map_or(Ok(()), Err)?;
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            let other =
                (schema["patternProperties"].is_null()).then(|| &schema["additionalProperties"]);
            if let Some(schema) = schema["properties"].get(name).or(other) {
                check(member, schema).map_err(|fault| fault.within(format_args!(".{name}")))?;
            }
        }
        for (index, item) in list(value)
            .enumerate()
            .skip(list(&schema["prefixItems"]).len())
        {
            check(item, &schema["items"]).map_err(|it| it.within(format_args!("[{index}]")))?;
        }
        Ok(())
    }
}

/// What can be told without looking into members.
fn check_own(value: &Value, schema: &Value) -> Result<(), Fault> {
    let types = || {
        list(&schema["type"])
            .chain([&schema["type"]])
            .filter_map(Value::as_str)
    };
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let is_type = |name| name == type_of(value) || (name == "integer" && is_whole);
    let is_same = |other: &Value| {
        other == value || value.as_f64().is_some_and(|it| Some(it) == other.as_f64())
    };
    let is_among = |sorted: &[Value]| {
        let from = sorted.partition_point(|other| order(other, value).is_lt());
        sorted[from..]
            .iter()
            .take_while(|other| order(other, value).is_eq())
            .any(is_same)
    };
    let mut required = list(&schema["required"]).filter_map(Value::as_str);
    if *schema == Value::Bool(false) {
        Err(Fault::new("the schema does not allow it"))
    } else if types().next().is_some() && !types().any(is_type) {
        let wanted = types().collect::<Vec<_>>().join(" or ");
        Err(Fault::new(format!(
            "its type is {}, not {wanted}",
            type_of(value)
        )))
    } else if schema["enum"]
        .as_array()
        .is_some_and(|sorted| !is_among(sorted))
        || schema.get("const").is_some_and(|only| !is_same(only))
    {
        Err(Fault::new("it is none of the values that the schema lists"))
    } else if let Some(name) = required.find(|name| value.is_object() && value.get(name).is_none())
    {
        Err(Fault::new("it is required, and missing").within(format_args!(".{name}")))
    } else {
        Ok(())
    }
}

fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}
