//! The headers in which a dead letter says where it came from and why: ours, and those of other writers.

use std::{borrow::Cow, fmt, str::FromStr};

use bytes::BytesMut;
use lagtop_common::model::{
    GroupId, Headers, Offset, RawHeader, Record, Timestamp, TopicPartition, human::exact,
    text::printable,
};
use serde::Serialize;

use super::one_line;
use crate::cluster::NewRecord;

const OURS: &str = "lagtop.source.";
const TIMESTAMP: &str = "lagtop.source.timestamp";
/// How often a record has been sent back. Every writer copies it into the next dead letter.
const REDRIVES: &str = "lagtop.redrives";
/// Longer names and messages are cut. A topic's name has at most 249 bytes.
const MAX_TEXT_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    Lagtop,
    Spring,
    Connect,
    Streams,
    ShareGroup,
    Smallrye,
}

impl Writer {
    const ALL: [Self; 6] = [
        Self::Lagtop,
        Self::Spring,
        Self::Connect,
        Self::Streams,
        Self::ShareGroup,
        Self::Smallrye,
    ];

    /// Spring's numbers are big-endian, in 4 or 8 bytes, and its retry times in as few as they need.
    fn number(self, bytes: &[u8]) -> Option<i64> {
        if self != Self::Spring {
            return decimal(bytes);
        }
        let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= 8)?;
        let shift_in = |number: i64, byte: &u8| number << 8 | i64::from(*byte);
        Some(rest.iter().fold(first.cast_signed().into(), shift_in))
    }
}

fn decimal<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Topic,
    Partition,
    Offset,
    Time,
    Group,
    Connector,
    Exception,
    /// The exception that the other one wraps.
    Cause,
    Message,
    /// Of a retry, and not of the record.
    RetryTime,
    Attempts,
    Other,
}

/// What a header says, if one of the writers added it. The application's own are `None`.
fn field_of(name: &[u8]) -> Option<(Writer, Field)> {
    const PREFIXES: [(&str, Writer); 11] = [
        (OURS, Writer::Lagtop),
        ("kafka_dlt-", Writer::Spring),
        ("kafka_", Writer::Spring),
        ("retry_topic-", Writer::Spring),
        ("springDeserializerException", Writer::Spring),
        ("__connect.errors.", Writer::Connect),
        ("__streams.errors.", Writer::Streams),
        ("__dlq.errors.", Writer::ShareGroup),
        ("dead-letter-", Writer::Smallrye),
        ("delayed-retry-", Writer::Smallrye),
        ("deserialization-failure-", Writer::Smallrye),
    ];
    let mut prefixes = PREFIXES.iter();
    let (prefix, writer, rest) = prefixes
        .find_map(|(prefix, by)| Some((*prefix, *by, name.strip_prefix(prefix.as_bytes())?)))?;
    // Spring has other headers under this prefix, such as `kafka_replyTopic`, which belong to the record.
    let is_failure = || {
        let kinds = [
            "original-",
            "exception-",
            "key-exception-",
            "deliveryAttempt",
        ];
        kinds.iter().any(|kind| rest.starts_with(kind.as_bytes()))
    };
    let bare = rest.strip_prefix(b"key-").unwrap_or(rest);
    let field = match bare.strip_prefix(b"original-").unwrap_or(bare) {
        _ if prefix == "kafka_" && !is_failure() => return None,
        _ if matches!(prefix, "delayed-retry-" | "deserialization-failure-") => Field::Other,
        b"timestamp" | b"backoff-timestamp" if prefix == "retry_topic-" => Field::RetryTime,
        b"topic" => Field::Topic,
        b"partition" => Field::Partition,
        b"offset" => Field::Offset,
        b"timestamp" => Field::Time,
        b"group" | b"consumer-group" => Field::Group,
        b"connector.name" => Field::Connector,
        b"exception" | b"exception-fqcn" | b"exception.class.name" | b"exception-class-name" => {
            Field::Exception
        }
        b"exception-cause-fqcn" | b"cause-class-name" => Field::Cause,
        b"message" | b"exception-message" | b"exception.message" | b"reason" => Field::Message,
        b"attempts" | b"deliveryAttempt" | b"delivery.count" => Field::Attempts,
        _ => Field::Other,
    };
    Some((writer, field))
}

/// What a record's headers say of its last failure. Its text is as it was stored, and `message` may quote the record.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Letter<'a> {
    pub writer: Writer,
    pub topic: Option<Cow<'a, str>>,
    pub partition: Option<i32>,
    pub offset: Option<Offset>,
    pub timestamp: Option<Timestamp>,
    pub group: Option<Cow<'a, str>>,
    /// The cause, where the writer names one: Spring wraps them all in the same exception.
    pub exception: Option<Cow<'a, str>>,
    pub message: Option<Cow<'a, str>>,
    pub attempts: Option<i64>,
    pub redrives: u32,
}

impl<'a> Letter<'a> {
    /// Headers repeat at each hop. Spring's hops are retries, so its first names the source; otherwise the last does.
    pub fn of(headers: &'a Headers) -> Option<Self> {
        let (mut last, mut redrives) = (None, None);
        let mut values = [[None; Field::Other as usize + 1]; Writer::ALL.len()];
        for (name, value) in headers.iter() {
            let Some((writer, field)) = field_of(name) else {
                redrives = if name == REDRIVES.as_bytes() {
                    value
                } else {
                    redrives
                };
                continue;
            };
            // A record that was sent back keeps only its time, and is no dead letter for that.
            if !matches!(field, Field::Time | Field::Other) {
                last = Some(writer);
            }
            let is_source = (field as usize) <= Field::Group as usize;
            let slot = &mut values[writer as usize][field as usize];
            if slot.is_none() || !(is_source && writer == Writer::Spring) {
                *slot = value;
            }
        }
        let writer = last?;
        let values = &values[writer as usize];
        let number = |field: Field| writer.number(values[field as usize]?);
        let text = |field: Field| {
            let bytes: &[u8] = values[field as usize].filter(|it| !it.is_empty())?;
            Some(String::from_utf8_lossy(
                &bytes[..bytes.len().min(MAX_TEXT_BYTES)],
            ))
        };
        let connector = || Some(format!("connect-{}", text(Field::Connector)?).into());
        Some(Self {
            writer,
            topic: text(Field::Topic),
            partition: number(Field::Partition).and_then(|it| it.try_into().ok()),
            offset: number(Field::Offset),
            timestamp: number(Field::Time).map(Timestamp),
            group: text(Field::Group).or_else(connector),
            exception: text(Field::Cause).or_else(|| text(Field::Exception)),
            message: text(Field::Message),
            attempts: number(Field::Attempts),
            redrives: redrives.and_then(decimal).unwrap_or(0),
        })
    }
}

/// `from orders/3 at offset 4,711, by billing: java.net.ConnectException: refused`, safe for a terminal.
impl fmt::Display for Letter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(format!(
                "from {}",
                self.topic.as_deref().unwrap_or("an unnamed topic")
            )),
            self.partition.map(|it| format!("/{it}")),
            self.offset.map(|it| format!(" at offset {}", exact(it))),
            self.group.as_ref().map(|it| format!(", by {it}")),
            (self.redrives > 0).then(|| format!(", after redrive {}", self.redrives)),
            self.exception.as_ref().map(|it| format!(": {it}")),
            self.message.as_ref().map(|it| format!(": {it}")),
        ];
        f.write_str(&printable(&String::from_iter(parts.into_iter().flatten())))
    }
}

/// A header's value on one line, with the writers' binary numbers and times spelt out.
pub fn header_value(name: &[u8], value: &[u8]) -> String {
    let spelt = field_of(name).and_then(|(writer, field)| match field {
        Field::Partition | Field::Offset | Field::Attempts => writer.number(value).map(exact),
        Field::Time | Field::RetryTime => Some(Timestamp(writer.number(value)?).to_string()),
        _ => None,
    });
    spelt.unwrap_or_else(|| one_line(value, None))
}

/// The first offset that the headers name, for less than a [`Letter`] costs.
pub fn offset(headers: &Headers) -> Option<Offset> {
    let mut likely = headers.iter().filter(|(name, _)| name.ends_with(b"offset"));
    likely.find_map(|(name, value)| field_of(name)?.0.number(value?))
}

pub fn redrives(headers: &Headers) -> u32 {
    headers.last(REDRIVES).and_then(decimal).unwrap_or(0)
}

/// A dead letter as it goes back, with the application's own headers. With its old time retention could take
/// it before it is read, so that goes in a header.
pub fn redriven(record: Record, original: Option<Timestamp>, room: &mut BytesMut) -> NewRecord {
    const ROOM_BYTES: usize = 64 << 10;
    let [a, b] = &mut [itoa::Buffer::new(); 2];
    let original = time(&record.headers).or(original).or(record.timestamp);
    let original = original.map(|time| a.format(time.0));
    let count = b.format(redrives(&record.headers).saturating_add(1));
    let added = [(TIMESTAMP, original), (REDRIVES, Some(count))];
    let added = (added.into_iter())
        .filter_map(|(name, value)| Some((name.as_bytes(), Some(value?.as_bytes()))));
    let is_own = |(name, _): &RawHeader| *name != REDRIVES.as_bytes() && field_of(name).is_none();
    if room.capacity() < ROOM_BYTES / 16 {
        room.reserve(ROOM_BYTES);
    }
    let headers = Headers::pack(record.headers.iter().filter(is_own).chain(added), room);
    NewRecord {
        key: record.key,
        value: record.value,
        headers,
        timestamp: None,
    }
}

/// It gets the time of its writing, since retention counts from that.
pub fn dead_letter(mut record: Record, source: &TopicPartition, group: &GroupId) -> NewRecord {
    let time = record.timestamp.unwrap_or(NewRecord::NO_TIME);
    let added = [
        ("topic", source.topic.as_str().to_owned()),
        ("partition", source.partition.to_string()),
        ("offset", record.offset.to_string()),
        ("group", group.as_str().to_owned()),
        ("timestamp", time.0.to_string()),
    ];
    for (name, value) in added {
        (record.headers).push(&format!("{OURS}{name}"), value.as_bytes());
    }
    NewRecord {
        key: record.key,
        value: record.value,
        headers: record.headers,
        timestamp: None,
    }
}

/// The partition of `topic` that the headers name. They repeat at each hop, so the last pair for that topic holds.
pub fn partition_in(topic: &str, headers: &Headers) -> Option<i32> {
    Writer::ALL.into_iter().find_map(|writer| {
        let values = |field: Field| {
            let named = headers
                .iter()
                .filter(|(name, _)| field_of(name) == Some((writer, field)));
            let values = Vec::from_iter(named.map(|(_, value)| value.unwrap_or_default()));
            values.into_iter().rev()
        };
        let hop = match values(Field::Topic).next() {
            Some(_) => values(Field::Topic).position(|name| name == topic.as_bytes())?,
            None => 0,
        };
        let number = writer.number(values(Field::Partition).nth(hop)?)?;
        number.try_into().ok()
    })
}

/// The time that one of our dead letters had in its source.
pub fn time(headers: &Headers) -> Option<Timestamp> {
    decimal(headers.last(TIMESTAMP)?).map(Timestamp)
}

/// Gives a record the time of its writing, and keeps its own in a header.
pub fn restamp(record: &mut NewRecord) {
    let own = record.timestamp.take();
    if let Some(unkept) = own.filter(|own| time(&record.headers) != Some(*own)) {
        (record.headers).push(TIMESTAMP, unkept.0.to_string().as_bytes());
    }
}

/// `None` if it has no header of ours.
pub(super) fn without_ours(record: &NewRecord) -> Option<NewRecord> {
    let others = (record.headers.iter()).filter(|(name, _)| !name.starts_with(OURS.as_bytes()));
    let bare = NewRecord {
        headers: others.collect(),
        ..record.clone()
    };
    (bare.headers.count() < record.headers.count()).then_some(bare)
}

#[cfg(test)]
mod tests;
