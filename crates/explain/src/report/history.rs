//! Lag over time for people: charts on a terminal, and rows anywhere else.

use std::{
    cmp::Reverse,
    io::{self, Write},
};

use jiff::tz::TimeZone;
use lagtop_common::model::{
    human::{counted, exact, span, whole_span},
    text::printable,
};
use lagtop_watch::{
    lag::Bound,
    monitor::{Incident, Line, Point, Timeline},
    reset::typed::echo_time,
};

use super::{Table, chart, clock::Clock};
pub use super::{
    machine::history::{Incident as IncidentJson, json_line, write_csv, write_json},
    postmortem::write as write_markdown,
};

const CHART_ROWS: u16 = 9;
const MAX_CHARTS: usize = 10;

/// The worst groups first, and the incidents last, where the prompt leaves them in view.
pub fn write_charts(timeline: &Timeline, columns: usize, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "Lag over the {} up to {}, every {}",
        span(timeline.until.since(timeline.since)),
        echo_time(timeline.until, &TimeZone::system()),
        span(timeline.step)
    )?;
    let mut lines: Vec<_> = timeline.lines.iter().collect();
    lines.sort_by_cached_key(|line| {
        let own = (timeline.incidents.iter()).filter(|it| it.group.as_ref() == Some(&line.group));
        let worst = own.map(|it| it.verdict).max();
        Reverse((worst, peak(line).and_then(Point::records)))
    });
    for line in lines.iter().take(MAX_CHARTS) {
        writeln!(out, "\n{}", title(line, Clock(timeline.until)))?;
        for row in chart::lines(line, timeline, columns, CHART_ROWS) {
            writeln!(out, "{row}")?;
        }
    }
    if let rest @ 1.. = lines.len().saturating_sub(MAX_CHARTS) {
        let rest = counted(rest, "more group");
        writeln!(out, "\n{rest} without a chart; --group chooses")?;
    }
    writeln!(out)?;
    write_incidents(timeline, out)
}

fn peak(line: &Line) -> Option<&Point> {
    let known = line.points.iter().filter(|point| point.lag.is_ok());
    known.max_by_key(|point| point.records())
}

fn title(line: &Line, clock: Clock) -> String {
    let figure = |point: &Point| {
        let (lag, precision) = point.lag.ok()?;
        let (words, lag) = (precision.words(), exact(lag));
        Some(format!("{words}{lag} at {}", clock.at(point.at)))
    };
    let last = line.points.last().and_then(figure);
    let peak = peak(line)
        .and_then(figure)
        .filter(|it| Some(it) != last.as_ref());
    let figures = [
        last.map(|it| format!("lag {it}")),
        peak.map(|it| format!("highest {it}")),
    ];
    let figures: Vec<_> = figures.into_iter().flatten().collect();
    let title = format!("{}  {}", printable(&line.group), figures.join(", "));
    title.trim_end().to_owned()
}

pub(super) fn no_incidents(timeline: &Timeline) -> &'static str {
    let mut points = timeline.lines.iter().flat_map(|line| &line.points);
    match points.any(|point| point.lag.is_err()) {
        true => "No incidents found outside the gaps.",
        false => "No incidents found.",
    }
}

/// `stalled for about 7m20s, from 11:02:10 to about 11:09:30 UTC`
pub(super) fn spell(incident: &Incident, clock: Clock) -> String {
    let (label, began) = (incident.label(), incident.began);
    let Some(end) = incident.end else {
        return format!("{label} {}, and not over", clock.lasting(began));
    };
    let bound = match began.bound {
        Bound::AtLeast => Bound::AtLeast,
        _ => end.bound(),
    };
    format!(
        "{label} for {}{}, from {} to {} UTC",
        bound.words(),
        whole_span(end.at.since(began.at)),
        clock.within(began.at, began.bound, "earlier"),
        clock.within(end.at, end.bound(), "later"),
    )
}

pub fn write_incidents(timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    if timeline.incidents.is_empty() {
        return writeln!(out, "{}", no_incidents(timeline));
    }
    let clock = Clock(timeline.until);
    let mut table = Table::new(&[
        "GROUP",
        "INCIDENT",
        "SINCE (UTC)",
        "UNTIL",
        ">PEAK LAG",
        "CAUSE",
    ]);
    for incident in &timeline.incidents {
        table.row([
            incident.group.as_deref().unwrap_or("(the cluster)"),
            incident.label(),
            &clock.within(incident.began.at, incident.began.bound, "earlier"),
            &(incident.end).map_or("not over".to_owned(), |it| {
                clock.within(it.at, it.bound(), "later")
            }),
            &incident.peak_lag.map_or("-".to_owned(), |lag| {
                format!("{}{}", incident.peak_precision.words(), exact(lag))
            }),
            &(incident.summary().map(str::to_owned).into_iter())
                .chain((incident.silenced.iter()).map(|it| it.words(|at| clock.at(at))))
                .collect::<Vec<_>>()
                .join("; "),
        ]);
    }
    table.write(out)
}

/// One row for each point, and nothing else, so that `awk` can take it.
pub fn write_rows(timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&["GROUP", "TIME", ">LAG", "NOTE"]);
    for line in &timeline.lines {
        for point in &line.points {
            let (lag, note) = match point.lag {
                Ok((lag, precision)) => (lag.to_string(), Bound::words(precision)),
                Err(blank) => ("-".to_owned(), blank.reason()),
            };
            table.row([line.group.as_str(), &point.at.to_string(), &lag, note]);
        }
    }
    table.write(out)
}
