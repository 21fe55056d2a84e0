//! `history` in JSON and CSV.

use std::io::{self, Write};

use lagtop_watch::monitor::{self, Ending, Origin, Timeline};
use serde::Serialize;

use super::{TerminalSafe, spreadsheet_text};

#[derive(Serialize)]
struct Document<'a> {
    since: String,
    until: String,
    step_seconds: f64,
    groups: Vec<Group<'a>>,
    incidents: Vec<Incident<'a>>,
}

#[derive(Serialize)]
struct Group<'a> {
    group: &'a str,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    at: String,
    lag: Option<u64>,
    source: &'static str,
    lag_bound: Option<&'static str>,
    gap: Option<&'static str>,
}

const CSV_HEADINGS: [&str; 6] = ["group", "at", "lag", "source", "lag_bound", "gap"];

/// Also the body of a notification.
#[derive(Serialize)]
pub struct Incident<'a> {
    pub id: &'a str,
    pub group: Option<&'a str>,
    pub verdict: &'static str,
    pub since: String,
    pub since_bound: &'static str,
    pub until: Option<String>,
    pub until_bound: Option<&'static str>,
    pub ending: Option<&'static str>,
    pub may_have_skipped: bool,
    pub peak_lag: Option<u64>,
    pub peak_lag_bound: Option<&'static str>,
    pub peak_age_seconds: Option<f64>,
    pub evidence: &'a str,
    pub causes: &'a [serde_json::Value],
    pub source: &'static str,
    pub silenced_until: Option<String>,
    pub silence_reason: Option<&'a str>,
}

impl<'a> From<&'a monitor::Incident> for Incident<'a> {
    fn from(it: &'a monitor::Incident) -> Self {
        Self {
            id: &it.id,
            group: it.group.as_deref(),
            verdict: it.name(),
            since: it.began.at.to_string(),
            since_bound: it.began.bound.name(),
            until: it.end.map(|end| end.at.to_string()),
            until_bound: it.end.map(|end| end.bound().name()),
            ending: it.end.and_then(|end| match end.how {
                Ending::Recovered | Ending::Leapt => Some("recovered"),
                Ending::Abandoned => Some("abandoned"),
                Ending::Gone => Some("gone"),
                Ending::Unseen => None,
            }),
            may_have_skipped: it.end.is_some_and(|end| end.how == Ending::Leapt),
            peak_lag: it.peak_lag,
            peak_lag_bound: it.peak_lag.map(|_| it.peak_precision.name()),
            peak_age_seconds: it.peak_age.map(|age| age.as_secs_f64()),
            evidence: &it.evidence,
            causes: &it.causes,
            source: source(it.origin != Origin::Rebuilt),
            silenced_until: it.silenced.as_ref().map(|it| it.until.to_string()),
            silence_reason: it.silenced.as_ref().map(|it| it.reason.as_str()),
        }
    }
}

fn source(is_observed: bool) -> &'static str {
    if is_observed { "observed" } else { "rebuilt" }
}

impl From<&monitor::Point> for Point {
    fn from(point: &monitor::Point) -> Self {
        Self {
            at: point.at.to_string(),
            lag: point.records(),
            source: source(point.is_observed),
            lag_bound: point.lag.ok().map(|(_, precision)| precision.name()),
            gap: point.lag.err().map(|blank| blank.name()),
        }
    }
}

pub fn write_json(timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    let groups = timeline.lines.iter().map(|line| Group {
        group: &line.group,
        points: line.points.iter().map(Point::from).collect(),
    });
    let document = Document {
        since: timeline.since.to_string(),
        until: timeline.until.to_string(),
        step_seconds: timeline.step.as_secs_f64(),
        groups: groups.collect(),
        incidents: timeline.incidents.iter().map(Incident::from).collect(),
    };
    out.write_all(&json_line(&document))
}

/// Safe for a terminal.
pub fn json_line(document: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut line, TerminalSafe);
    (document.serialize(&mut serializer)).expect("its keys are text, and memory takes any write");
    line.push(b'\n');
    line
}

pub fn write_csv(timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", CSV_HEADINGS.join(","))?;
    for line in &timeline.lines {
        // Through memory, since the CSV writer would disguise a closed pipe.
        let mut rows = csv::WriterBuilder::new()
            .has_headers(false)
            .from_writer(Vec::new());
        for point in &line.points {
            rows.serialize((spreadsheet_text(&line.group), Point::from(point)))?;
        }
        rows.flush()?;
        out.write_all(rows.get_ref())?;
    }
    Ok(())
}
