//! Spells of trouble, newest first, and the selected one's evidence, cause and chart.

use lagtop_common::model::Timestamp;
use lagtop_watch::{
    lag::{Age, Bound},
    monitor::{Ending, Incident},
};
use ratatui::{layout::Rect, text::Line};

use super::{chrome, history};
use crate::{
    layout::Layout,
    state::{Sampled, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::{Canvas, Corner, indented},
        chart::{Chart, Measure},
        figures::clock,
        table::{Column, Table},
        text::paragraph,
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let (theme, list) = (canvas.theme, &state.lists.incidents);
    let searching = (state.kept.searched_until)
        .map(|at| format!("Searching the recording, at {}…", time(state, at)));
    let Some(selected) = list.selected() else {
        let inner = chrome::main_pane(canvas, state, layout.body);
        let words = match &searching {
            Some(searching) => searching,
            None if state.kept.incidents.is_none() => "Reading…",
            None if state.is_replay() => "No incidents in this recording",
            None if state.source.has_store => {
                "No incidents were seen. lagtop watch sees them while you are away."
            }
            None => "No incidents since this dashboard opened",
        };
        return chrome::empty_list(canvas, state, inner, words);
    };

    let inner = chrome::main_pane(canvas, state, layout.main);
    let height = inner.height.saturating_sub(1);
    let columns = vec![
        Column::number("SINCE", 0, 8, |it: &&Incident| {
            let sign = match it.began.bound {
                Bound::Exact => "",
                Bound::About => "~",
                Bound::AtLeast => "≤",
                Bound::AtMost => "≥",
            };
            theme.muted(format!("{sign}{}", time(state, it.began.at)))
        }),
        Column::name("GROUP", 0, 8, |it: &&Incident| match &it.group {
            Some(group) => theme.bright(group.to_string()),
            None => theme.muted("the cluster"),
        }),
        Column::name("INCIDENT", 0, 14, |it: &&Incident| verdict(theme, it)),
        Column::number("LASTED", 1, 6, |it: &&Incident| theme.age(Some(length(it)))),
        Column::number("PEAK", 1, 5, |it: &&Incident| {
            theme.sum(it.peak_lag, it.peak_precision, theme.text)
        }),
        Column::name("END", 0, 9, |it: &&Incident| {
            match it.end.map(|end| end.how) {
                None => theme.strong("not over"),
                Some(Ending::Recovered) => theme.muted("recovered"),
                Some(Ending::Leapt) => theme.strong("skipped?"),
                Some(Ending::Abandoned) => theme.muted("abandoned"),
                Some(Ending::Gone) => theme.muted("gone"),
                Some(Ending::Unseen) => theme.muted("not seen"),
            }
        }),
        Column::words("WHY", 2, 20, |it: &&Incident| {
            theme.foreign(it.summary().unwrap_or(&it.evidence))
        }),
    ];
    let rows = list.visible(height).iter().map(|it| &**it).collect();
    Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: true,
    }
    .draw(canvas, inner);
    if let Some(searching) = searching {
        canvas.caption(layout.main, Corner::BottomLeft, theme.muted(searching));
    }
    chrome::position(canvas, layout.main, &list.cursor, height);
    draw_details(canvas, state, layout.detail, selected);
    draw_chart(canvas, state, layout.chart, selected);
}

/// A recording's own day goes without a date.
fn time(state: &State, at: Timestamp) -> String {
    clock(at, state.view.taken_at, &state.zone)
}

fn verdict(theme: &Theme, incident: &Incident) -> Line<'static> {
    let mut line = match incident.group {
        Some(_) => theme.verdict(incident.verdict),
        None => tinted(format!("? {}", incident.label()), theme.warning).into(),
    };
    line.extend(incident.silenced.iter().map(|_| theme.muted(", silenced")));
    line
}

fn length(incident: &Incident) -> Age {
    match incident.end {
        Some(end) if end.how == Ending::Unseen => Age::AtLeast(end.at.since(incident.began.at)),
        end => incident
            .began
            .age(end.map_or(incident.last_seen, |end| end.at)),
    }
}

fn draw_details(canvas: &mut Canvas, state: &State, pane: Rect, incident: &Incident) {
    let (theme, from) = (canvas.theme, time(state, incident.began.at));
    let period = match incident.end {
        Some(end) if end.how == Ending::Unseen => {
            format!("{from} until last watched, {}", time(state, end.at))
        }
        Some(end) => format!("{from} to {}", time(state, end.at)),
        None => format!("since {from}"),
    };
    let name = incident.group.as_deref().unwrap_or("The cluster");
    let inner = canvas.pane(
        pane,
        chrome::title(theme, name, [incident.label().to_owned(), period]),
    );
    let advice = incident.remedy().filter(|_| incident.end.is_none());
    let sentences = [
        Some(incident.evidence.clone()),
        (incident.silenced.as_ref()).map(|it| it.words(|at| time(state, at))),
        incident.cause(),
        advice.map(|it| format!("Next: {}", it.0)),
    ];
    let lines = sentences.iter().flatten();
    let lines = lines.flat_map(|it| paragraph(&theme.foreign(it), inner.width.into()));
    canvas.lines(inner, lines.collect());
}

fn draw_chart(canvas: &mut Canvas, state: &State, pane: Rect, incident: &Incident) {
    let (theme, window) = (canvas.theme, state.window_on(incident));
    let peak = format!("highest at {}", time(state, incident.peak_at));
    let inner = canvas.pane(
        pane,
        chrome::title(theme, "Lag", incident.peak_lag.map(|_| peak)),
    );
    let plot = indented(inner, history::SCALE_WIDTH);
    let Some(group) = incident.group.as_ref().filter(|_| !plot.is_empty()) else {
        return;
    };
    let Sampled { values, rebuilt } = state.lag_of(group, window, usize::from(plot.width) * 2);
    if values.iter().all(Option::is_none) {
        let words = match state.is_replay() {
            true => "The replay is at another time",
            false => "The lag of that time was not kept",
        };
        return canvas.centered(inner, vec![theme.muted(words).into()]);
    }
    let edges = [
        (Some(incident.began.at), "├"),
        (incident.end.map(|end| end.at), "┤"),
    ];
    let marks = edges
        .into_iter()
        .filter_map(|(at, mark)| Some((at?, theme.strong(mark))));
    let color = theme.alarm(incident.verdict.severity(), theme.series);
    Chart {
        measure: Measure::Lag,
        window,
        values,
        rebuilt,
        color,
        marks: marks.collect(),
    }
    .draw(canvas, inner, history::SCALE_WIDTH);
    for (corner, at) in [
        (Corner::BottomLeft, window.end - window.span),
        (Corner::BottomRight, window.end),
    ] {
        canvas.caption(pane, corner, theme.muted(time(state, at)));
    }
}
