//! JSON and CSV. Scripts depend on these field names: add to them, never change them.

pub mod history;
pub mod why;

use std::{
    borrow::Cow,
    io::{self, Write},
};

use lagtop_common::model::{
    Offset,
    text::{is_unprintable, printable},
};
use lagtop_watch::lag::{Age, Bound, GroupView, PartitionView, lag_no_longer_read};
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};

use super::{Report, Section};

#[derive(Serialize)]
struct Document<'a> {
    taken_at: String,
    groups: Vec<Group<'a>>,
}

#[derive(Serialize)]
struct Group<'a> {
    group: &'a str,
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    state: Option<&'a str>,
    members: Option<usize>,
    lag: Option<u64>,
    unknown_partitions: usize,
    error: Option<String>,
    lag_bound: Option<&'static str>,
    lag_no_longer_read: Option<u64>,
    verdict: &'static str,
    since: Option<String>,
    since_bound: Option<&'static str>,
    idle_since: Option<String>,
    idle_since_bound: Option<&'static str>,
    abandoned: Option<bool>,
    #[serde(flatten)]
    wait: Wait,
    partitions: Vec<Partition<'a>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    topic: Cow<'a, str>,
    partition: i32,
    log_start: Option<Offset>,
    log_end: Option<Offset>,
    committed: Option<Offset>,
    lag: Option<u64>,
    raw_lag: Option<i64>,
    lost: Option<u64>,
    status: &'static str,
    age_seconds: Option<f64>,
    client_id: Option<Cow<'a, str>>,
    note: Option<Cow<'a, str>>,
    lag_bound: Option<&'static str>,
    no_longer_read: bool,
}

/// How long a group's oldest unread record has waited, and usually does.
#[derive(Default, Serialize)]
struct Wait {
    age_seconds: Option<f64>,
    age_bound: Option<&'static str>,
    usual_age_seconds: Option<f64>,
}

impl Wait {
    fn of(group: &GroupView) -> Self {
        Self {
            age_seconds: group.age.map(|age| age.duration().as_secs_f64()),
            age_bound: group.age.map(|age| age.bound().name()),
            usual_age_seconds: group.usual.age.map(|usual| usual.as_secs_f64()),
        }
    }
}

const CSV_HEADINGS: [&str; 15] = [
    "group",
    "topic",
    "partition",
    "log_start",
    "log_end",
    "committed",
    "lag",
    "raw_lag",
    "lost",
    "status",
    "age_seconds",
    "client_id",
    "note",
    "lag_bound",
    "no_longer_read",
];

impl<'a> Partition<'a> {
    fn new(
        report: &Report,
        group: &'a GroupView,
        row: &'a PartitionView,
        name: fn(&str) -> Cow<str>,
    ) -> Self {
        Self {
            topic: name(&row.partition.topic),
            partition: row.partition.partition,
            log_start: row.bounds.map(|bounds| bounds.start),
            log_end: row.bounds.map(|bounds| bounds.end),
            committed: row.committed,
            lag: row.lag.records(),
            raw_lag: row.lag.raw(),
            lost: row.lag.lost(),
            status: row.lag.status(),
            age_seconds: match row.age(group.taken_at) {
                Some(Age::Exact(age)) if report.with_ages => Some(age.as_secs_f64()),
                _ => None,
            },
            client_id: group.owner(row).map(|member| name(&member.client_id)),
            note: row.remark().map(|remark| name(&remark).into_owned().into()),
            lag_bound: row.lag.records().map(|_| row.precision().name()),
            no_longer_read: row.no_longer_read,
        }
    }
}

pub fn write_json(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let groups = report
        .groups
        .iter()
        .map(|section @ Section { group, rows, total }| Group {
            group: &group.id,
            kind: group.unknown.is_none().then(|| group.kind.label()),
            state: group.unknown.is_none().then(|| group.state.label()),
            members: group.member_count(),
            lag: total.lag,
            unknown_partitions: total.unknown_partitions,
            error: group.unknown.as_ref().map(ToString::to_string),
            lag_bound: total.lag.map(|_| section.precision().name()),
            lag_no_longer_read: total.lag.map(|_| lag_no_longer_read(rows.iter().copied())),
            verdict: group.verdict.name(),
            since: group.trouble_began().map(|began| began.at.to_string()),
            since_bound: (group.trouble_began()).map(|began| began.bound.name()),
            idle_since: group.idle_since.map(|time| time.to_string()),
            idle_since_bound: group.idle().map(|idle| idle.bound.name()),
            abandoned: (group.abandoned || is_known_to_be_in_use(group)).then_some(group.abandoned),
            wait: if report.with_ages {
                Wait::of(group)
            } else {
                Wait::default()
            },
            partitions: rows
                .iter()
                .map(|row| Partition::new(report, group, row, |name| name.into()))
                .collect(),
        });
    let document = Document {
        taken_at: report.taken_at.to_string(),
        groups: groups.collect(),
    };
    document.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        TerminalSafe,
    ))?;
    writeln!(out)
}

/// A group that is idle since nobody knows when may well be abandoned.
fn is_known_to_be_in_use(group: &GroupView) -> bool {
    !group.members.is_empty()
        || group
            .idle()
            .is_some_and(|idle| idle.bound != Bound::AtLeast)
}

/// JSON allows raw C1 controls and direction marks in strings; a terminal would obey them.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return CompactFormatter.write_string_fragment(out, fragment);
        }
        fragment
            .chars()
            .try_for_each(|character| match is_unprintable(character) {
                true => write!(out, "\\u{:04x}", u32::from(character)),
                false => write!(out, "{character}"),
            })
    }
}

pub fn write_csv(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(out);
    writer.write_record(CSV_HEADINGS).map_err(as_io)?;
    for Section { group, rows, .. } in &report.groups {
        let name = spreadsheet_text(&group.id);
        for row in rows {
            writer
                .serialize((&name, Partition::new(report, group, row, spreadsheet_text)))
                .map_err(as_io)?;
        }
    }
    writer.flush()
}

/// A leading apostrophe keeps a spreadsheet from running the name as a formula.
fn spreadsheet_text(name: &str) -> Cow<'_, str> {
    match printable(name) {
        text if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}").into(),
        text => text,
    }
}
