//! Protobuf, straight from bytes to its JSON mapping. The library's reader refuses records that Google's accept,
//! gives up a whole record for one value that it cannot show, and does not say where a record fails.

use std::{borrow::Cow, collections::BTreeMap, fmt::Display, slice};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use prost_reflect::{
    FieldDescriptor, Kind, MessageDescriptor, Syntax,
    prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, key_len, skip_field},
};
use serde::Serialize;

use super::items::{Field, Item, in_effect, numbered};
use crate::records::schema::{
    Fault, MAX_DEPTH, Outcome, Stop, TOO_DEEP, TOO_LONG, into_text, max_json_bytes,
};

/// In one key or value. Each takes 32 bytes while its message is written.
const MAX_ITEMS: usize = 500_000;
const TOO_MANY: &str = "it has too many fields to decode, over 500,000";

/// Also says whether the message accounts for every byte, with nothing odd.
pub fn decode(message: &MessageDescriptor, payload: &[u8]) -> (Outcome, bool) {
    let mut walk = Walk::new(payload, true);
    let outcome = match (
        walk.message(message, &[Item::whole(payload)], 0),
        walk.oddity,
    ) {
        (Ok(()), None) => return (Outcome::Decoded(into_text(walk.json)), !walk.has_unknown),
        (Ok(()), Some(oddity)) => Outcome::Odd(into_text(walk.json), oddity),
        (Err(Stop::Limit(why)), _) => Outcome::Unread(why.into()),
        (Err(Stop::Fault(fault)), _) => Outcome::Broken(before(message, payload, &fault), fault),
    };
    (outcome, false)
}

/// The outermost fields that end before the fault. One that was not reached is not shown with its default.
fn before(message: &MessageDescriptor, payload: &[u8], fault: &Fault) -> Option<String> {
    let (mut walk, mut rest, mut sound) = (Walk::new(payload, false), payload, 0);
    while walk.item(&mut rest).is_ok() && Some(rest.len()) >= fault.byte {
        sound = payload.len() - rest.len();
    }
    let sound = Some(&payload[..sound]).filter(|it| !it.is_empty())?;
    walk.message(message, &[Item::whole(sound)], 0).ok()?;
    Some(into_text(walk.json))
}

pub struct Walk<'a> {
    payload: &'a [u8],
    pub json: Vec<u8>,
    shows_defaults: bool,
    items_left: usize,
    /// The first.
    pub oddity: Option<Fault>,
    has_unknown: bool,
}

impl<'a> Walk<'a> {
    fn new(payload: &'a [u8], shows_defaults: bool) -> Self {
        Self {
            payload,
            json: Vec::with_capacity(payload.len() * 3 + 64),
            shows_defaults,
            items_left: MAX_ITEMS,
            oddity: None,
            has_unknown: false,
        }
    }

    /// A message that occurs several times is the merger of its `parts`.
    pub fn message(
        &mut self,
        message: &MessageDescriptor,
        parts: &[Item<'a>],
        depth: usize,
    ) -> Result<(), Stop> {
        let items = self.split(message, parts, depth)?;
        if self.well_known(message, &items, depth)? {
            return Ok(());
        }
        self.json.push(b'{');
        self.members(message, &items, depth)?;
        self.close(b'}');
        Ok(())
    }

    /// In the order of their numbers, and within a number as they came.
    pub fn split(
        &mut self,
        message: &MessageDescriptor,
        parts: &[Item<'a>],
        depth: usize,
    ) -> Result<Vec<Item<'a>>, Stop> {
        if depth > MAX_DEPTH {
            return Err(Stop::Limit(TOO_DEEP));
        }
        let mut items = Vec::new();
        for mut rest in parts.iter().map(|part| part.body) {
            while !rest.is_empty() {
                self.items_left = self
                    .items_left
                    .checked_sub(1)
                    .ok_or(Stop::Limit(TOO_MANY))?;
                let item = self.item(&mut rest).map_err(|(number, fault)| {
                    let name = |number| match message.get_field(number) {
                        Some(field) => format!(".{}", field.name()),
                        None => format!(".field {number}"),
                    };
                    Stop::Fault(fault.within(number.map(name).unwrap_or_default()))
                })?;
                items.push(item);
            }
        }
        items.sort_by_key(|item| item.number);
        Ok(items)
    }

    /// Takes one from `rest`, which lies within the payload. A fault comes with the field's number.
    fn item(&self, rest: &mut &'a [u8]) -> Result<Item<'a>, (Option<u32>, Fault)> {
        let left = self.payload.as_ptr_range().end.addr() - rest.as_ptr().addr();
        let fault = |number, why: &str| (number, Fault::new(why).at(left));
        let (number, wire_type) =
            decode_key(rest).map_err(|_| fault(None, "no field can start with this byte"))?;
        let start = *rest;
        skip_field(wire_type, number, rest, DecodeContext::default())
            .map_err(|_| fault(Some(number), "it is cut short"))?;
        let mut body = &start[..start.len() - rest.len()];
        match wire_type {
            WireType::LengthDelimited => drop(decode_varint(&mut body)),
            WireType::StartGroup => body = &body[..body.len().saturating_sub(key_len(number))],
            _ => {}
        }
        Ok(Item {
            number,
            wire_type,
            left,
            body,
        })
    }

    /// Each is followed by a comma.
    pub fn members(
        &mut self,
        message: &MessageDescriptor,
        items: &[Item<'a>],
        depth: usize,
    ) -> Result<(), Stop> {
        let mut known = 0;
        for descriptor in message.fields() {
            known += numbered(items, descriptor.number()).len();
            let is_always_shown = self.shows_defaults && !descriptor.supports_presence();
            let own = in_effect(&descriptor, items);
            if is_always_shown || !own.is_empty() {
                self.member(
                    descriptor.name(),
                    &Field::of(&descriptor),
                    own,
                    is_always_shown,
                    depth,
                )?;
            }
        }
        if known < items.len() {
            for extension in message.extensions() {
                let field = Field {
                    kind: extension.kind(),
                    is_list: extension.is_list(),
                    is_group: extension.is_group(),
                    syntax: extension.parent_file().syntax(),
                };
                let own = numbered(items, extension.number());
                known += own.len();
                self.member(extension.json_name(), &field, own, false, depth)?;
            }
        }
        self.has_unknown |= known < items.len();
        Ok(())
    }

    fn member(
        &mut self,
        name: &str,
        field: &Field,
        items: &[Item<'a>],
        is_always_shown: bool,
        depth: usize,
    ) -> Result<(), Stop> {
        self.within(format_args!(".{name}"), |walk| {
            let items = walk.fitting(field, items);
            if is_always_shown || !items.is_empty() {
                walk.put(name);
                walk.json.push(b':');
                walk.field(field, &items, depth)?;
                walk.json.push(b',');
            }
            Ok(())
        })
    }

    /// The value of one field among a message's `items`, or its default.
    pub fn value_of(
        &mut self,
        descriptor: &FieldDescriptor,
        items: &[Item<'a>],
        depth: usize,
    ) -> Result<(), Stop> {
        let field = Field::of(descriptor);
        let own = self.fitting(&field, in_effect(descriptor, items));
        self.field(&field, &own, depth)
    }

    /// Google's readers pass over a field that comes with another wire type.
    fn fitting<'i>(&mut self, field: &Field, items: &'i [Item<'a>]) -> Cow<'i, [Item<'a>]> {
        let Some(misfit) = items.iter().find(|it| !field.fits(it)) else {
            return items.into();
        };
        let why = "its wire type is not the schema's, so it is left out";
        self.oddity
            .get_or_insert_with(|| Fault::new(why).at(misfit.left));
        items.iter().copied().filter(|it| field.fits(it)).collect()
    }

    fn field(&mut self, field: &Field, items: &[Item<'a>], depth: usize) -> Result<(), Stop> {
        match &field.kind {
            Kind::Message(entry) if entry.is_map_entry() && field.is_list => {
                self.map(entry, items, depth)
            }
            _ if field.is_list => self.list(field, items, depth),
            _ => self.single(field, items, depth),
        }
    }

    fn list(&mut self, field: &Field, items: &[Item<'a>], depth: usize) -> Result<(), Stop> {
        let (wire_type, mut index) = (field.kind.wire_type(), 0);
        let mut element = |walk: &mut Self, item: Item<'a>| {
            walk.within(format_args!("[{index}]"), |walk| {
                walk.single(field, &[item], depth)
            })?;
            walk.json.push(b',');
            index += 1;
            Ok::<_, Stop>(())
        };
        self.json.push(b'[');
        for item in items {
            if field.is_group || item.wire_type == wire_type {
                element(self, *item)?;
                continue;
            }
            let mut packed = item.body;
            while !packed.is_empty() {
                let start = packed;
                skip_field(
                    wire_type,
                    item.number,
                    &mut packed,
                    DecodeContext::default(),
                )
                .map_err(|_| Stop::Fault(Fault::new("it is cut short").at(item.left)))?;
                let body = &start[..start.len() - packed.len()];
                element(
                    self,
                    Item {
                        wire_type,
                        body,
                        ..*item
                    },
                )?;
            }
        }
        self.close(b']');
        Ok(())
    }

    /// In the order of its keys. Of two entries with one key, the later counts.
    fn map(
        &mut self,
        entry: &MessageDescriptor,
        items: &[Item<'a>],
        depth: usize,
    ) -> Result<(), Stop> {
        let (Some(key), Some(value)) = (entry.get_field(1), entry.get_field(2)) else {
            return Err(Stop::Limit("its schema has a map without a key or a value"));
        };
        let (start, mut entries) = (self.json.len(), BTreeMap::new());
        for (index, item) in items.iter().enumerate() {
            self.within(format_args!("[{index}]"), |walk| {
                let own = walk.split(entry, slice::from_ref(item), depth)?;
                walk.value_of(&key, &own, depth)?;
                entries.insert(walk.json.split_off(start), (index, own));
                Ok(())
            })?;
        }
        self.json.push(b'{');
        for (key, (index, own)) in entries {
            let quote: &[u8] = if key.starts_with(b"\"") { b"" } else { b"\"" };
            self.json
                .extend([quote, &key, quote, b":"].into_iter().flatten());
            self.within(format_args!("[{index}]"), |walk| {
                walk.value_of(&value, &own, depth + 1)
            })?;
            self.json.push(b',');
        }
        self.close(b'}');
        Ok(())
    }

    /// Of several occurrences, the last counts.
    fn single(&mut self, field: &Field, items: &[Item<'a>], depth: usize) -> Result<(), Stop> {
        if self.json.len() > max_json_bytes(self.payload) {
            return Err(Stop::Limit(TOO_LONG));
        }
        let item = items.last().copied().unwrap_or(Item::DEFAULT);
        let unzigzag = |bits: u64| (bits >> 1) as i64 ^ -((bits & 1) as i64);
        match &field.kind {
            Kind::Message(message) => return self.message(message, items, depth + 1),
            Kind::String => match str::from_utf8(item.body) {
                Ok(text) => self.put(text),
                Err(_) => {
                    let fault = Fault::new("its text is not UTF-8").at(item.left);
                    if field.syntax == Syntax::Proto3 {
                        return Err(Stop::Fault(fault));
                    }
                    self.oddity.get_or_insert(fault);
                    self.put(String::from_utf8_lossy(item.body));
                }
            },
            Kind::Bytes => self.put(BASE64_STANDARD.encode(item.body)),
            Kind::Bool => self.put(item.bits() != 0),
            Kind::Int32 | Kind::Sfixed32 => self.put(item.bits() as i32),
            Kind::Int64 | Kind::Sfixed64 => self.put(item.bits() as i64),
            Kind::Uint32 | Kind::Fixed32 => self.put(item.bits() as u32),
            Kind::Uint64 | Kind::Fixed64 => self.put(item.bits()),
            Kind::Sint32 => self.put(unzigzag(u64::from(item.bits() as u32))),
            Kind::Sint64 => self.put(unzigzag(item.bits())),
            Kind::Float => self.put_float(f32::from_bits(item.bits() as u32)),
            Kind::Double => self.put_float(f64::from_bits(item.bits())),
            Kind::Enum(symbols) => match symbols.get_value(item.bits() as i32) {
                _ if symbols.full_name() == "google.protobuf.NullValue" => self.put(()),
                Some(symbol) => self.put(symbol.name()),
                None => self.put(item.bits() as i32),
            },
        }
        Ok(())
    }

    /// Adds `step` to the place of whatever `walk` finds.
    fn within(
        &mut self,
        step: impl Display,
        walk: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let was_odd = self.oddity.is_some();
        walk(self).map_err(|stop| stop.within(&step))?;
        if !was_odd && let Some(oddity) = self.oddity.take() {
            self.oddity = Some(oddity.within(step));
        }
        Ok(())
    }

    pub fn close(&mut self, bracket: u8) {
        self.json.pop_if(|last| *last == b',');
        self.json.push(bracket);
    }

    fn put_float(&mut self, number: impl Serialize + Copy + Into<f64>) {
        match number.into() {
            f64::INFINITY => self.put("Infinity"),
            f64::NEG_INFINITY => self.put("-Infinity"),
            wide if wide.is_nan() => self.put("NaN"),
            _ => self.put(number),
        }
    }

    pub fn put(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.json, &value).expect("writing to memory cannot fail");
    }
}
