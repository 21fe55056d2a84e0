//! How each kind of value is written. What is not known is a dash, never a number.

use std::time::Duration;

use jiff::tz::TimeZone;
use lagtop_common::model::{MemberId, Timestamp, TopicPartition, human, text::printable};
use lagtop_watch::lag::{Age, Bound, CatchUp, GroupView, Severity, Verdict};
use ratatui::{
    style::Color,
    text::{Line, Span},
};

use crate::theme::{Theme, bold, tinted};

impl Theme {
    pub fn unknown(&self) -> Span<'static> {
        self.muted("–")
    }

    /// Text that came from a cluster or a file.
    pub fn foreign(&self, text: &str) -> Span<'static> {
        self.text(printable(text).into_owned())
    }

    pub fn exact(&self, number: Option<impl Into<i128>>) -> Span<'static> {
        number.map_or(self.unknown(), |number| self.text(human::exact(number)))
    }

    pub fn count(&self, count: usize) -> Span<'static> {
        self.exact(Some(count as u64))
    }

    /// Three digits and a dim unit.
    pub fn scaled(&self, quantity: Option<f64>, color: Color) -> Line<'static> {
        match quantity.map(human::scaled) {
            Some((digits, unit)) => vec![tinted(digits, color), self.muted(unit)].into(),
            None => self.unknown().into(),
        }
    }

    pub fn rate(&self, per_second: Option<f32>) -> Line<'static> {
        self.scaled(per_second.map(f64::from), self.text)
    }

    pub fn bytes(&self, bytes: Option<u64>) -> Line<'static> {
        let mut line = self.scaled(bytes.map(|bytes| bytes as f64), self.text);
        line.extend(bytes.map(|_| self.muted("B")));
        line
    }

    pub fn sign(&self, precision: Bound) -> Span<'static> {
        self.muted(match precision {
            Bound::Exact => "",
            Bound::AtLeast => "≥",
            Bound::AtMost => "≤",
            Bound::About => "~",
        })
    }

    pub fn sum(&self, sum: Option<u64>, precision: Bound, color: Color) -> Line<'static> {
        let mut line = self.scaled(sum.map(|sum| sum as f64), color);
        if sum.is_some() {
            line.spans.insert(0, self.sign(precision));
        }
        line
    }

    pub fn duration(&self, span: Option<Duration>) -> Span<'static> {
        span.map_or(self.unknown(), |span| self.text(human::span(span)))
    }

    pub fn age(&self, age: Option<Age>) -> Line<'static> {
        let Some(age) = age else {
            return self.unknown().into();
        };
        let qualifier = match age {
            Age::Exact(_) => "",
            Age::About(_) => "~",
            Age::AtLeast(_) => "≥",
            Age::AtMost(_) => "≤",
        };
        match age.duration().as_millis() {
            1..1_000 if qualifier != "≥" => self.text("<1s").into(),
            _ => vec![
                self.muted(qualifier),
                self.text(whole_seconds(age.duration())),
            ]
            .into(),
        }
    }

    pub fn catch_up(&self, catch_up: Option<CatchUp>) -> Span<'static> {
        match catch_up {
            Some(CatchUp::Done) => self.muted("done"),
            Some(CatchUp::In(span)) => self.text(whole_seconds(span.max(Duration::from_secs(1)))),
            Some(CatchUp::Never) => self.text("never"),
            None => self.unknown(),
        }
    }

    pub fn ago(&self, time: Option<Timestamp>, now: Timestamp) -> Line<'static> {
        match time {
            Some(time) => vec![
                self.text(whole_seconds(now.since(time))),
                self.muted(" ago"),
            ]
            .into(),
            None => self.unknown().into(),
        }
    }

    /// The topic is a span of its own, so that shortening it spares the number.
    pub fn partition(&self, partition: &TopicPartition) -> Line<'static> {
        let number = self.bright(partition.partition.to_string());
        vec![self.foreign(&partition.topic), self.muted("/"), number].into()
    }

    /// A shape, a colour and a word. Only trouble colours the word.
    pub fn verdict(&self, verdict: Verdict) -> Line<'static> {
        let shape = match verdict {
            Verdict::CaughtUp | Verdict::Steady => "● ",
            Verdict::Waiting => "◔ ",
            Verdict::Late => "△ ",
            Verdict::Starved => "◌ ",
            Verdict::Draining => "▼ ",
            Verdict::Unknown => "? ",
            Verdict::NoConsumers => "○ ",
            Verdict::Growing => "▲ ",
            Verdict::Rebalancing => "◆ ",
            Verdict::Stalled => "■ ",
            Verdict::LosingData => "× ",
        };
        let label = verdict.label();
        match verdict.severity() {
            Severity::Healthy => vec![tinted(shape, self.ok), self.muted(label)].into(),
            Severity::Unknown => self.muted(format!("{shape}{label}")).into(),
            Severity::Warning => tinted(format!("{shape}{label}"), self.warning).into(),
            Severity::Critical => bold(tinted(format!("{shape}{label}"), self.critical)).into(),
        }
    }

    /// An abandoned group's verdict is no alarm.
    pub fn verdict_of(&self, group: &GroupView) -> Line<'static> {
        match group.abandoned {
            true => self.muted("○ abandoned").into(),
            false => self.verdict(group.verdict),
        }
    }

    /// A label and its value, for the details of a row.
    pub fn field(&self, label: &str, value: impl Into<Line<'static>>) -> Line<'static> {
        let mut line = value.into();
        line.spans.insert(0, self.muted(format!("{label:<11} ")));
        line
    }
}

pub fn whole_seconds(span: Duration) -> String {
    human::span(Duration::from_secs(span.as_secs()))
}

/// Local time in a `strftime` format, or the raw number where no calendar reaches.
pub fn local_time(time: Timestamp, zone: &TimeZone, format: &str) -> String {
    match time.to_jiff() {
        Some(instant) => instant
            .to_zoned_datetime(zone.clone())
            .strftime(format)
            .to_string(),
        None => time.to_string(),
    }
}

/// The time of day, with the date unless it is the same as `now`'s.
pub fn clock(time: Timestamp, now: Timestamp, zone: &TimeZone) -> String {
    let is_today = local_time(time, zone, "%F") == local_time(now, zone, "%F");
    local_time(time, zone, if is_today { "%T" } else { "%F %T" })
}

/// A member's client id. Where one of `others` has the same, as every librdkafka client does by
/// default, the end of its member id tells them apart.
pub fn member_name<'a>(
    (client_id, id): (&str, &MemberId),
    mut others: impl Iterator<Item = (&'a str, &'a MemberId)>,
) -> String {
    if client_id.is_empty() {
        id.to_string()
    } else if others.any(|other| other.0 == client_id && other.1 != id) {
        let tail = &id[id.floor_char_boundary(id.len().saturating_sub(4))..];
        printable(&format!("{client_id}·{tail}")).into_owned()
    } else {
        printable(client_id).into_owned()
    }
}

/// `orders/0,1,2 audit/0`
pub fn partition_list<'a>(partitions: impl IntoIterator<Item = &'a TopicPartition>) -> String {
    let mut text = String::new();
    let mut topic = None;
    for partition in partitions {
        text += &match topic.replace(&partition.topic) {
            Some(previous) if *previous == partition.topic => format!(",{}", partition.partition),
            Some(_) => format!(" {partition}"),
            None => partition.to_string(),
        };
    }
    text
}
