//! Google's types that have a JSON form of their own. A value that has no such form, as a time beyond the year
//! 9999, is shown as the plain message that it is.

use std::{ops::RangeInclusive, slice};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use prost_reflect::{MessageDescriptor, prost_types};

use super::{
    items::{Item, in_effect, numbered},
    walk::Walk,
};
use crate::records::schema::Stop;

/// From the year 1 to 9999.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
const MAX_DURATION_SECONDS: u64 = 315_576_000_000;
const MAX_NANOS: i32 = 999_999_999;

enum Form {
    Any,
    Timestamp,
    Duration,
    FieldMask,
    /// It is shown as its one field, or the one that is set.
    Wrapper,
}

fn form_of(message: &MessageDescriptor) -> Option<Form> {
    Some(
        match message.full_name().strip_prefix("google.protobuf.")? {
            "Any" => Form::Any,
            "Timestamp" => Form::Timestamp,
            "Duration" => Form::Duration,
            "FieldMask" => Form::FieldMask,
            "Struct" | "ListValue" | "Value" | "BoolValue" | "StringValue" | "BytesValue"
            | "FloatValue" | "DoubleValue" | "Int32Value" | "Int64Value" | "UInt32Value"
            | "UInt64Value" => Form::Wrapper,
            _ => return None,
        },
    )
}

impl<'a> Walk<'a> {
    /// Whether it has written the message.
    pub fn well_known(
        &mut self,
        message: &MessageDescriptor,
        items: &[Item<'a>],
        depth: usize,
    ) -> Result<bool, Stop> {
        let last = |number| numbered(items, number).last();
        let time = || {
            let [seconds, nanos] = [1, 2].map(|number| last(number).map_or(0, |it| it.bits()));
            (seconds as i64, nanos as i32)
        };
        let text = match form_of(message) {
            None => None,
            Some(Form::Timestamp) => timestamp(time()),
            Some(Form::Duration) => duration(time()),
            Some(Form::FieldMask) => field_mask(numbered(items, 1)),
            Some(Form::Any) => {
                let Ok(url) = str::from_utf8(last(1).map_or(&[], |it| it.body)) else {
                    return Ok(false);
                };
                return self.any(message, url, last(2), depth).map(|()| true);
            }
            Some(Form::Wrapper) => {
                let set = message.fields().find(|it| !in_effect(it, items).is_empty());
                let Some(field) = set.or_else(|| message.get_field(1)) else {
                    return Ok(false);
                };
                return self.value_of(&field, items, depth).map(|()| true);
            }
        };
        Ok(text.map(|text| self.put(text)).is_some())
    }

    /// Deserializers do not look inside, so a type that is unknown or does not fit costs only this field.
    fn any(
        &mut self,
        any: &MessageDescriptor,
        url: &str,
        value: Option<&Item<'a>>,
        depth: usize,
    ) -> Result<(), Stop> {
        self.json.extend(b"{\"@type\":");
        self.put(url);
        self.json.push(b',');
        let (start, name) = (self.json.len(), url.rsplit('/').next().unwrap_or(url));
        if let Some(inner) = any.parent_pool().get_message_by_name(name) {
            match self.unpack(&inner, value.map_or(&[], slice::from_ref), depth + 1) {
                Err(Stop::Fault(fault)) => drop(self.oddity.get_or_insert(fault)),
                unpacked => {
                    self.close(b'}');
                    return unpacked;
                }
            }
        }
        self.json.truncate(start);
        self.json.extend(b"\"value\":");
        self.put(BASE64_STANDARD.encode(value.map_or(&[][..], |it| it.body)));
        self.close(b'}');
        Ok(())
    }

    fn unpack(
        &mut self,
        inner: &MessageDescriptor,
        parts: &[Item<'a>],
        depth: usize,
    ) -> Result<(), Stop> {
        if form_of(inner).is_some() {
            self.json.extend(b"\"value\":");
            return self.message(inner, parts, depth);
        }
        let items = self.split(inner, parts, depth)?;
        self.members(inner, &items, depth)
    }
}

fn timestamp((seconds, nanos): (i64, i32)) -> Option<String> {
    (TIMESTAMP_SECONDS.contains(&seconds) && (0..=MAX_NANOS).contains(&nanos))
        .then(|| prost_types::Timestamp { seconds, nanos }.to_string())
}

fn duration((seconds, nanos): (i64, i32)) -> Option<String> {
    let is_in_range =
        seconds.unsigned_abs() <= MAX_DURATION_SECONDS && (-MAX_NANOS..=MAX_NANOS).contains(&nanos);
    let has_one_sign = seconds.signum() * i64::from(nanos.signum()) >= 0;
    (is_in_range && has_one_sign).then(|| prost_types::Duration { seconds, nanos }.to_string())
}

/// `a.order_id` and `b` are `a.orderId,b`. A path that could not be told from the result has no such form.
fn field_mask(paths: &[Item]) -> Option<String> {
    let camel_case = |path: &Item| {
        let path = str::from_utf8(path.body).ok();
        let mut words = path
            .filter(|it| !it.contains(char::is_uppercase))?
            .split('_');
        let mut text = words.next()?.to_owned();
        for word in words {
            let initial = word.chars().next().filter(char::is_ascii_lowercase)?;
            text.push(initial.to_ascii_uppercase());
            text.push_str(&word[1..]);
        }
        Some(text)
    };
    let paths: Option<Vec<_>> = paths.iter().map(camel_case).collect();
    Some(paths?.join(","))
}
