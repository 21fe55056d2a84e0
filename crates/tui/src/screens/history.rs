//! One group over time: its lag as a chart, and each partition's as a heatmap on the same axis.

use lagtop_common::model::human;
use lagtop_explain::plot::scale_top;
use lagtop_watch::lag::{Edge, GroupView, PartitionView};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{chrome, partitions};
use crate::{
    layout::Layout,
    state::{Sampled, State, Tab},
    theme::tinted,
    widgets::{
        canvas::{Canvas, Corner, below, cells, indented},
        chart::{Chart, Measure, REBUILT, USUAL, time_labels},
        heat,
        table::{draw_cursor, shorten_first},
        text::wrap,
    },
};

/// The width of the chart's scale, when no partition names are set under it.
pub const SCALE_WIDTH: u16 = 6;

/// The heatmap view.
pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, group: &GroupView) {
    let theme = canvas.theme;
    let inner = chrome::main_pane(canvas, state, layout.main);
    let mut lines = vec![chrome::title(theme, &group.id, facts(state, group))];
    lines.extend(partitions::diagnosis(state, group, inner.width.into()));
    lines.truncate(usize::from(inner.height / 2).max(1));
    let chart = below(inner, cells(lines.len()).max(inner.height.min(12) / 3));
    canvas.lines(inner, lines);
    let margin = label_width(state, layout.heatmap, group);
    draw_chart(canvas, state, layout.main, chart, group, margin);
    draw_heatmap(canvas, state, layout.heatmap, group, margin);
}

/// The lower panes of the groups view.
pub fn draw_beside_groups(canvas: &mut Canvas, state: &State, layout: &Layout, group: &GroupView) {
    let inner = canvas.pane(
        layout.chart,
        chrome::title(canvas.theme, measure_name(state), facts(state, group)),
    );
    let margin = match layout.heatmap.is_empty() {
        true => SCALE_WIDTH,
        false => label_width(state, layout.heatmap, group),
    };
    draw_chart(canvas, state, layout.chart, inner, group, margin);
    draw_heatmap(canvas, state, layout.heatmap, group, margin);
}

/// Below the details of a topic, a member or a change.
pub fn draw_below_details(canvas: &mut Canvas, state: &State, pane: Rect) {
    if let Some(group) = state.charted_group() {
        let name = format!("{} of {}", measure_name(state), group.id);
        let inner = canvas.pane(
            pane,
            chrome::title(canvas.theme, &name, facts(state, group)),
        );
        draw_chart(canvas, state, pane, inner, group, SCALE_WIDTH);
    }
}

fn measure_name(state: &State) -> &'static str {
    if state.charts_age { "Age" } else { "Lag" }
}

fn facts(state: &State, group: &GroupView) -> impl Iterator<Item = String> {
    let band = match (group.max_age, group.usual.age) {
        (Some(limit), _) => format!("{USUAL}{USUAL}{USUAL} max_age {}", human::span(limit)),
        (None, Some(usual)) => format!("{USUAL}{USUAL}{USUAL} usual age {}", human::roughly(usual)),
        (None, None) => "usual age not known".to_owned(),
    };
    [span_fact(state)]
        .into_iter()
        .chain(state.charts_age.then_some(band))
}

pub fn span_fact(state: &State) -> String {
    format!("last {}", human::span(state.window().span))
}

/// What the right end of a time axis is called.
pub fn newest(state: &State) -> &'static str {
    if state.paused || state.is_stale() || state.is_replay() {
        "0s"
    } else {
        "now"
    }
}

fn draw_chart(
    canvas: &mut Canvas,
    state: &State,
    pane: Rect,
    area: Rect,
    group: &GroupView,
    margin: u16,
) {
    let (theme, window, view) = (canvas.theme, state.window(), &state.view);
    let plot = indented(area, margin);
    if plot.is_empty() {
        return;
    }
    let start = window.end - window.span;
    let rebalances = view
        .rebalances
        .iter()
        .map(|row| &row.rebalance)
        .take_while(|event| event.finished_at > start);
    let rebalances: Vec<_> = rebalances
        .filter(|event| event.group == group.id)
        .map(|event| event.finished_at)
        .collect();
    let resets = view
        .resets
        .iter()
        .filter(|(id, time)| *id == group.id && *time > start);
    let kinds = [
        (rebalances, tinted("◆", theme.mark), " rebalance"),
        (
            resets.map(|(_, time)| *time).collect(),
            theme.strong("▲"),
            " reset",
        ),
    ];

    let (mut marks, mut legend) = (Vec::new(), Line::default());
    for (times, mark, name) in kinds.into_iter().filter(|(times, ..)| !times.is_empty()) {
        marks.extend(times.into_iter().map(|time| (time, mark.clone())));
        legend.extend((legend.width() > 0).then_some(Span::raw("  ")));
        legend.extend([mark, theme.muted(name)]);
    }
    let (past, buckets) = (group.rebuilt.as_deref(), usize::from(plot.width) * 2);
    let Sampled {
        mut values,
        rebuilt,
    } = state.lag_of(&group.id, window, buckets);
    let (mut measure, usual) = (Measure::Lag, group.max_age.or(group.usual.age));
    if state.charts_age {
        values = window.sample_age(&view.history, group, buckets);
        measure = Measure::Age {
            usual: usual.map(|usual| usual.as_secs_f64()),
        };
    }
    let blank_columns = values.iter().take_while(|value| value.is_none()).count() / 2;
    let edge = past.and_then(|it| it.edge).filter(|edge| edge.at > start);
    // Kept history may reach beyond it.
    let kept = |edge: &Edge| state.kept.lag.as_ref()?.seen(&group.id, start..edge.at);
    let edge = edge.filter(|edge| kept(edge).is_none());
    marks.splice(..0, edge.map(|edge| (edge.at, theme.muted("├"))));
    let chart = Chart {
        measure,
        window,
        values,
        rebuilt,
        color: theme.alarm(group.verdict.severity(), theme.series),
        marks,
    };
    if (0..plot.width.into()).any(|column| chart.is_rebuilt(column)) {
        legend.extend((legend.width() > 0).then_some(Span::raw("  ")));
        legend.push_span(theme.muted(format!("{REBUILT} rebuilt")));
    }
    canvas.caption(pane, Corner::TopRight, legend);
    if chart.values.iter().all(Option::is_none) {
        let unknown = theme.muted(format!(
            "The {} is not known for this time",
            measure_name(state).to_lowercase()
        ));
        return canvas.centered(area, vec![unknown.into()]);
    }
    chart.draw(canvas, area, margin);
    let why_blank = match edge {
        _ if chart.rebuilt[0] && state.feed.reading_past => "reading the cluster's past",
        Some(edge) => edge.why.reason(),
        None => "",
    };
    explain_blank(canvas, plot, blank_columns, why_blank);
    if Layout::of(state).heatmap.is_empty() {
        time_labels(
            canvas,
            Rect {
                y: plot.bottom(),
                height: 1,
                ..plot
            },
            window,
            newest(state),
        );
    }
}

/// Writes in the empty `columns` at the left of a plot, if the words fit there.
fn explain_blank(canvas: &mut Canvas, plot: Rect, columns: usize, why: &str) {
    let lines = wrap(why, columns.saturating_sub(2));
    let longest_word = why.split(' ').map(str::len).max().unwrap_or(0);
    if longest_word + 2 <= columns && lines.len() < plot.height.into() {
        let lines = lines
            .into_iter()
            .map(|line| canvas.theme.muted(line).into());
        let blank = Rect {
            width: cells(columns),
            height: plot.height - 1,
            ..plot
        };
        canvas.centered(blank, lines.collect());
    }
}

/// Room for a partition's name and its lag.
fn label_width(state: &State, pane: Rect, group: &GroupView) -> u16 {
    let theme = state.themes.current();
    let rows = state
        .lists
        .partitions
        .visible(pane.height)
        .iter()
        .filter_map(|row| group.partition(row));
    let widths = rows.map(|row| {
        theme.partition(&row.partition).width() + partitions::lag(theme, row).width().max(6)
    });
    cells(widths.max().unwrap_or(0) + 4)
        .min(pane.width / 3)
        .max(SCALE_WIDTH)
}

fn draw_heatmap(canvas: &mut Canvas, state: &State, pane: Rect, group: &GroupView, margin: u16) {
    let (theme, window) = (canvas.theme, state.window());
    let inner = canvas.pane(pane, chrome::title(theme, "Lag by partition", []));
    let (list, body) = (&state.lists.partitions, below(inner, 1));
    let plot = indented(body, margin);
    if plot.is_empty() {
        return;
    }
    let sample = |row: &PartitionView| {
        let rebuilt = (group.rebuilt.as_ref()).and_then(|it| it.partitions.get(&row.partition));
        window.sample(&state.view.history, row.series, rebuilt, plot.width.into())
    };
    let rows = list
        .visible(body.height)
        .iter()
        .filter_map(|row| group.partition(row));
    let rows: Vec<_> = rows.map(|row| (row, sample(row))).collect();
    let top = scale_top(
        rows.iter()
            .flat_map(|(_, values)| values.iter().flatten().copied()),
    );

    let labels = Rect {
        width: margin - 2,
        ..body
    };
    canvas.line(
        Rect {
            y: inner.y,
            ..labels
        },
        0,
        Span::styled("PARTITION", theme.muted_style()),
    );
    canvas.right(
        Rect {
            y: inner.y,
            ..labels
        },
        0,
        theme.muted(" LAG"),
    );
    time_labels(
        canvas,
        Rect {
            y: inner.y,
            height: 1,
            ..plot
        },
        window,
        newest(state),
    );
    if state.tab == Tab::Heatmap {
        draw_cursor(canvas, body, &list.cursor, true);
    }
    let lag_of = |row| {
        let lag = partitions::lag(theme, row);
        Some(lag)
            .filter(|lag| lag.width() + 6 <= labels.width.into())
            .unwrap_or_default()
    };
    // The same for every row, so that long names are cut alike.
    let widest_lag = rows.iter().map(|(row, _)| lag_of(row).width()).max();
    let room = usize::from(labels.width).saturating_sub(widest_lag.unwrap_or(0) + 1);
    for (index, (row, values)) in rows.iter().enumerate() {
        canvas.line(
            labels,
            index,
            shorten_first(theme.partition(&row.partition), room),
        );
        canvas.right(labels, index, lag_of(row));
        canvas.line(plot, index, heat::row(theme, values, top));
    }
    canvas.caption(pane, Corner::TopRight, heat::legend(theme, top));
    chrome::position(canvas, pane, &list.cursor, body.height);
}
