//! `history` in JSON and CSV.

use std::io::{self, Write};

use serde::Serialize;

use super::{TerminalSafe, spreadsheet_text};
use crate::watch::monitor::{self, Timeline};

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

#[derive(Serialize)]
struct Incident<'a> {
    id: String,
    group: &'a str,
    verdict: &'static str,
    since: String,
    since_bound: &'static str,
    until: Option<String>,
    until_bound: Option<&'static str>,
    peak_lag: Option<u64>,
    evidence: &'a str,
}

impl From<&monitor::Point> for Point {
    fn from(point: &monitor::Point) -> Self {
        Self {
            at: point.at.to_string(),
            lag: point.records(),
            source: if point.is_observed {
                "observed"
            } else {
                "rebuilt"
            },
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
    let incidents = timeline
        .incidents()
        .into_iter()
        .map(|(group, it)| Incident {
            id: format!("{}/{}/{}", group.as_str(), it.verdict.name(), it.began.at),
            group,
            verdict: it.verdict.name(),
            since: it.began.at.to_string(),
            since_bound: it.began.bound.name(),
            until: it.until.map(|(at, _)| at.to_string()),
            until_bound: it.until.map(|(_, bound)| bound.name()),
            peak_lag: it.peak_lag,
            evidence: &it.evidence,
        });
    let document = Document {
        since: timeline.since.to_string(),
        until: timeline.until.to_string(),
        step_seconds: timeline.step.as_secs_f64(),
        groups: groups.collect(),
        incidents: incidents.collect(),
    };
    document.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out,
        TerminalSafe,
    ))?;
    writeln!(out)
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
