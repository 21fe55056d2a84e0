//! Avro, straight from bytes to JSON. The library parses the schema; its own reader would not say
//! in which field or at which byte a record fails, nor keep the fields before that.

mod essentials;
mod logical;

use std::{collections::HashMap, sync::Arc};

use apache_avro::schema::{InnerDecimalSchema, Name, ResolvedSchema, Schema, UuidSchema};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use lagtop_common::model::human::{counted, exact};
use serde::Serialize;
use serde_json::json;

use super::{
    Fault, MAX_DEPTH, Outcome, Stop, TOO_DEEP, TOO_LONG, Text, into_text, max_json_bytes, zigzag,
};

pub struct Avro {
    pub label: Arc<str>,
    root: Schema,
    is_bytes: bool,
    named: HashMap<Name, Schema>,
}

impl Avro {
    pub fn parse(text: &str, references: &[Text]) -> Result<Self, String> {
        let texts = references.iter().map(|it| it.text.as_str()).chain([text]);
        let parsed = essentials::parse(texts)?;
        let all = ResolvedSchema::new(&parsed.all).map_err(|error| error.to_string())?;
        let named = all.get_names().iter();
        let named = named.map(|(name, &schema)| (name.clone(), schema.clone()));
        let root = match &parsed.all {
            Schema::Record(all) => all.fields.last(),
            _ => None,
        };
        let name = parsed.name.as_ref().map(|name| format!(" {name:.200}"));
        Ok(Self {
            label: format!("Avro{}", name.unwrap_or_default()).into(),
            named: named.collect(),
            root: root.ok_or("it declares nothing")?.schema.clone(),
            is_bytes: parsed.is_bytes,
        })
    }

    /// In Confluent's framing, a root of `bytes` is written without its length.
    pub fn decode(&self, payload: &[u8], is_confluent: bool) -> Outcome {
        let mut walk = Walk {
            named: &self.named,
            rest: payload,
            json: Vec::with_capacity(payload.len() * 2 + 64),
            max_json_bytes: max_json_bytes(payload),
        };
        let walked = if self.is_bytes && is_confluent {
            let bytes = std::mem::take(&mut walk.rest);
            walk.put_bytes(&self.root, bytes);
            Ok(())
        } else {
            walk.value(&self.root, 0)
        };
        let (json, left) = (into_text(walk.json), walk.rest.len());
        match walked {
            Ok(()) if left == 0 => Outcome::Decoded(json),
            Ok(()) => {
                let why = format!(
                    "it goes on for {} after its last field",
                    counted(left, "byte")
                );
                Outcome::Odd(json, Fault::new(why).at(left))
            }
            Err(Stop::Limit(why)) => Outcome::Unread(why.into()),
            Err(Stop::Fault(fault)) => Outcome::Broken((json.len() > 2).then_some(json), fault),
        }
    }
}

/// However it stops, `json` is left whole: a value that fails writes nothing, and what is open is closed.
struct Walk<'a> {
    named: &'a HashMap<Name, Schema>,
    rest: &'a [u8],
    json: Vec<u8>,
    max_json_bytes: usize,
}

impl<'a> Walk<'a> {
    fn value(&mut self, schema: &Schema, depth: usize) -> Result<(), Stop> {
        if depth > MAX_DEPTH {
            return Err(Stop::Limit(TOO_DEEP));
        } else if self.json.len() > self.max_json_bytes {
            return Err(Stop::Limit(TOO_LONG));
        }
        let left = self.rest.len();
        let walked = match schema {
            Schema::Ref { name } => match self.named.get(name) {
                Some(schema) => self.value(schema, depth),
                None => Err(Stop::Limit(
                    "its schema names a type that it does not define",
                )),
            },
            Schema::Union(union) => (self.choice(union.variants(), "branch", "union"))
                .and_then(|branch| self.value(branch, depth)),
            Schema::Record(record) => self.between(*b"{}", |walk| {
                record.fields.iter().try_for_each(|field| {
                    let step = || format!(".{}", field.name);
                    walk.member(Some(&field.name), &field.schema, depth, step)
                })
            }),
            Schema::Array(array) => self.between(*b"[]", |walk| {
                walk.blocks(|walk, n| walk.member(None, &array.items, depth, || format!("[{n}]")))
            }),
            Schema::Map(map) => self.between(*b"{}", |walk| {
                walk.blocks(|walk, n| {
                    let key = walk.text()?;
                    walk.member(Some(key), &map.types, depth, || format!("[{n}]"))
                })
            }),
            _ => self.scalar(schema),
        };
        walked.map_err(|stop| match stop {
            Stop::Fault(fault) if fault.byte.is_none() => Stop::Fault(fault.at(left)),
            other => other,
        })
    }

    fn between(
        &mut self,
        [open, close]: [u8; 2],
        members: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.json.push(open);
        let walked = members(self);
        self.json.pop_if(|last| *last == b',');
        self.json.push(close);
        walked
    }

    fn member(
        &mut self,
        name: Option<&str>,
        schema: &Schema,
        depth: usize,
        step: impl FnOnce() -> String,
    ) -> Result<(), Stop> {
        let before_name = self.json.len();
        if let Some(name) = name {
            self.put(name);
            self.json.push(b':');
        }
        let before_value = self.json.len();
        let walked = self.value(schema, depth + 1);
        match self.json.len() == before_value {
            true => self.json.truncate(before_name),
            false => self.json.push(b','),
        }
        walked.map_err(|stop| stop.within(step()))
    }

    /// Arrays and maps come in counted blocks. A negative count is followed by the block's size.
    fn blocks(
        &mut self,
        mut item: impl FnMut(&mut Self, u64) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut done = 0;
        loop {
            let count = self.long()?;
            match count {
                0 => return Ok(()),
                ..0 => drop(self.long()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                item(self, done)?;
                done += 1;
            }
        }
    }

    fn scalar(&mut self, schema: &Schema) -> Result<(), Stop> {
        match schema {
            Schema::Null => self.put(()),
            Schema::Boolean => match self.array()? {
                [flag @ (0 | 1)] => self.put(flag == 1),
                _ => Err("it is neither true nor false")?,
            },
            Schema::Float => match f32::from_le_bytes(self.array()?) {
                number if number.is_finite() => self.put(number),
                other => self.put(other.to_string()),
            },
            Schema::Double => match f64::from_le_bytes(self.array()?) {
                number if number.is_finite() => self.put(number),
                other => self.put(other.to_string()),
            },
            Schema::String | Schema::Uuid(UuidSchema::String) => {
                let text = self.text()?;
                self.put(text);
            }
            Schema::Enum(symbols) => {
                let symbol = self.choice(&symbols.symbols, "symbol", "enum")?;
                self.put(symbol);
            }
            Schema::Duration(_) => {
                let [months, days, millis] =
                    [self.array()?, self.array()?, self.array()?].map(u32::from_le_bytes);
                self.put(json!({ "months": months, "days": days, "millis": millis }));
            }
            Schema::Bytes
            | Schema::Fixed(_)
            | Schema::Uuid(_)
            | Schema::Decimal(_)
            | Schema::BigDecimal => {
                let bytes = match fixed_size(schema) {
                    Some(size) => self.take(size)?,
                    None => self.bytes()?,
                };
                self.put_bytes(schema, bytes);
            }
            _ => {
                let number = self.long()?;
                let is_int = matches!(schema, Schema::Int | Schema::Date | Schema::TimeMillis);
                match logical::of_number(schema, number) {
                    _ if is_int && i32::try_from(number).is_err() => {
                        Err("it is too large for an int")?
                    }
                    Some(text) => self.put(text),
                    None => self.put(number),
                }
            }
        }
        Ok(())
    }

    fn choice<'s, T>(&mut self, all: &'s [T], one: &str, of: &str) -> Result<&'s T, Stop> {
        let index = self.long()?;
        let chosen = usize::try_from(index).ok().and_then(|index| all.get(index));
        chosen
            .ok_or_else(|| format!("it picks {one} {index}, and the {of} has {}", all.len()).into())
    }

    fn long(&mut self) -> Result<i64, Stop> {
        match self.rest {
            [] => Err("the record ends before it".into()),
            _ => zigzag(&mut self.rest).ok_or_else(|| "its number has no end".into()),
        }
    }

    fn bytes(&mut self) -> Result<&'a [u8], Stop> {
        let length = usize::try_from(self.long()?).map_err(|_| "its length is negative")?;
        self.take(length)
    }

    fn text(&mut self) -> Result<&'a str, Stop> {
        str::from_utf8(self.bytes()?).map_err(|_| "its text is not UTF-8".into())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Stop> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], Stop> {
        self.rest.split_off(..count).ok_or_else(|| {
            let (needed, left) = (counted(count, "byte"), exact(self.rest.len() as u64));
            format!("it needs {needed}, and the record ends after {left}").into()
        })
    }

    fn put_bytes(&mut self, schema: &Schema, bytes: &[u8]) {
        let text = logical::of_bytes(schema, bytes);
        self.put(text.unwrap_or_else(|| BASE64_STANDARD.encode(bytes)));
    }

    fn put(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.json, &value).expect("writing to memory cannot fail");
    }
}

fn fixed_size(schema: &Schema) -> Option<usize> {
    match schema {
        Schema::Fixed(fixed) | Schema::Uuid(UuidSchema::Fixed(fixed)) => Some(fixed.size),
        Schema::Decimal(decimal) if let InnerDecimalSchema::Fixed(fixed) = &decimal.inner => {
            Some(fixed.size)
        }
        _ => None,
    }
}
