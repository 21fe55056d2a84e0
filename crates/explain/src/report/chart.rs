//! One group's lag over time as text: the chart, its times, and why it has gaps.

use lagtop_watch::{
    lag::rebuilt,
    monitor::{Line, Point, Timeline},
};

use super::clock::Clock;
use crate::plot::{Plot, round_label, scale_top};

/// Fewer leave no room for the times.
const MIN_COLUMNS: usize = 44;
const MAX_COLUMNS: usize = 130;
const SCALE_COLUMNS: usize = 7;
const MAX_GAPS_TOLD: usize = 4;

/// Without a single known point there is no chart, only the reasons.
pub fn lines(line: &Line, timeline: &Timeline, columns: usize, rows: u16) -> Vec<String> {
    let clock = Clock(timeline.until);
    let mut lines = Vec::new();
    if line.points.iter().any(|point| point.lag.is_ok()) {
        let margin = SCALE_COLUMNS;
        let width = columns.clamp(MIN_COLUMNS, MAX_COLUMNS) - margin;
        lines = plot(
            &values(line, timeline, width * 2),
            rows.saturating_sub(1).into(),
        );
        let (first, last) = (clock.at(timeline.since), clock.at(timeline.until));
        let room = width - first.len().min(width);
        let middle = clock.at(timeline.since + timeline.until.since(timeline.since) / 2);
        let before = (width.saturating_sub(middle.len()) / 2).saturating_sub(first.len());
        lines.push(match room.checked_sub(before + middle.len()) {
            Some(after) if before > 2 && after > last.len() + 2 => {
                format!("{:margin$}{first}{:before$}{middle}{last:>after$}", "", "")
            }
            _ => format!("{:margin$}{first}{last:>room$}", ""),
        });
    }
    lines.extend(gaps(line, clock));
    lines
}

/// Two `values` fill a column. The time axis comes below the `rows`.
fn plot(values: &[Option<f64>], rows: usize) -> Vec<String> {
    let plot = Plot::new(values, scale_top(values.iter().flatten().copied()), rows);
    let line = |row| {
        let scale = (plot.mark(row)).map_or("│".to_owned(), |it| round_label(it) + " ┤");
        let glyphs = String::from_iter(
            plot.cells(row)
                .map(|cell| cell.map_or(' ', |(glyph, _)| glyph)),
        );
        format!("{scale:>SCALE_COLUMNS$}{}", glyphs.trim_end())
    };
    let axis = format!("{:>SCALE_COLUMNS$}{}", "0 └", "─".repeat(values.len() / 2));
    (0..rows).map(line).chain([axis]).collect()
}

/// A column shows the highest point in it, or else the line from one point to the next.
fn values(line: &Line, timeline: &Timeline, buckets: usize) -> Vec<Option<f64>> {
    let span = timeline.until.since(timeline.since);
    let points = line.points.iter().map(|it| (it.at, it.records())).collect();
    let mut values = rebuilt::sample(&points, timeline.until, span, buckets);
    for (at, lag) in points {
        let share = at.since(timeline.since).div_duration_f64(span);
        let value = &mut values[((share * buckets as f64) as usize).min(buckets - 1)];
        *value = (lag.map(|lag| value.unwrap_or(0.0).max(lag as f64))).or(*value);
    }
    values
}

fn gaps(line: &Line, clock: Clock) -> Vec<String> {
    let runs: Vec<_> = (line.points.chunk_by(|a, b| a.lag.err() == b.lag.err())).collect();
    let tell = |(index, run): (usize, &&[Point])| {
        let reason = run[0].lag.err()?.reason();
        let (from, to) = (clock.at(run[0].at), clock.at(run[run.len() - 1].at));
        Some(match runs.get(index + 1) {
            None if index == 0 => format!("no lag to show: {reason}"),
            Some(next) if index == 0 => format!("gap before {}: {reason}", clock.at(next[0].at)),
            _ if run.len() == 1 => format!("gap at {from}: {reason}"),
            _ => format!("gap from {from} to {to}: {reason}"),
        })
    };
    let mut gaps: Vec<_> = runs.iter().enumerate().filter_map(tell).collect();
    if gaps.len() > MAX_GAPS_TOLD {
        let rest = gaps.split_off(MAX_GAPS_TOLD - 1).len();
        gaps.push(format!("and {rest} more gaps"));
    }
    gaps
}
