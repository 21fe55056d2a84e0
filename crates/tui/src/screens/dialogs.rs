//! The small dialogs: quitting, and switching clusters.

use lagtop_common::model::{human, text::printable};
use ratatui::{
    layout::Rect,
    text::{Line, Span},
};

use super::{
    chrome::{self, hint},
    header,
};
use crate::{
    layout::Layout,
    state::{Health, List, State},
    theme::tinted,
    widgets::{
        canvas::{Canvas, Corner, cells, indented},
        table::draw_cursor,
        text::{fit, join_fitting, paragraph},
    },
};

const CLUSTERS_WIDTH: u16 = 72;
const MAX_NAME_WIDTH: usize = 28;

/// The keys of a dialog, on its bottom border.
pub fn keys(canvas: &mut Canvas, area: Rect, keys: &[(&str, &str)]) {
    let hints = keys
        .iter()
        .map(|(key, does)| (0, hint(canvas.theme, *key, *does)))
        .collect();
    let line = join_fitting(hints, &Span::raw("  "), area.width.saturating_sub(4).into());
    canvas.caption(area, Corner::BottomLeft, line);
}

/// The keys of a change's dialog. Those that agree to it appear once it would take them.
pub fn answers(canvas: &mut Canvas, state: &State, area: Rect, all: &[(&str, &str)]) {
    let pauses = &state.pauses;
    let mut offered = all.to_vec();
    if pauses.held.is_some() {
        offered = vec![("▶", "applying…"), ("esc", "cancel")];
    } else if pauses.asking.is_some() && !pauses.is_read(state.now) {
        offered.retain(|(key, _)| !matches!(*key, "y" | "w" | "L" | "F"));
    }
    keys(canvas, area, &offered);
}

pub fn quit(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let theme = canvas.theme;
    let mut sentences = Vec::new();
    if state.outside_clients > 0 {
        sentences.push(format!(
            "The engine stops with the dashboard, which closes {} from other programs. An engine started with `lagtop serve` keeps running.",
            human::counted(state.outside_clients, "connection")
        ));
    }
    if let Some(plan) = state.background.as_ref().and_then(|change| change.plan()) {
        sentences.push(format!(
            "A change to {} is still armed or being watched. Quitting ends that.",
            plan.group
        ));
    }
    if sentences.is_empty() {
        sentences.push("The other programs have left, so quitting cuts nobody off.".to_owned());
    }
    let width = layout.body.width.min(60);
    let mut lines = Vec::new();
    for sentence in sentences {
        lines.push(Line::default());
        lines.extend(paragraph(
            &theme.text(sentence),
            width.saturating_sub(4).into(),
        ));
    }
    let area = layout.dialog(width, cells(lines.len() + 3));
    let inner = canvas.dialog(area, chrome::title(theme, "Quit?", []));
    canvas.lines(inner, lines);
    keys(canvas, area, &[("y", "quit"), ("esc", "stay")]);
}

pub fn clusters(canvas: &mut Canvas, state: &State, layout: &Layout, list: &List<String>) {
    let theme = canvas.theme;
    let area = layout.dialog(CLUSTERS_WIDTH, cells(list.rows().len()).saturating_add(2));
    let inner = canvas.dialog(area, chrome::title(theme, "Clusters", []));
    draw_cursor(canvas, inner, &list.cursor, true);
    let widths = list.rows().iter().map(|name| theme.foreign(name).width());
    let name_width = widths.max().unwrap_or(0).min(MAX_NAME_WIDTH);
    let shown = state.clusters.get(list.cursor.window(inner.height.into()));
    for (row, cluster) in shown.into_iter().flatten().enumerate() {
        canvas.line(
            inner,
            row,
            fit(theme.foreign(&cluster.name).into(), name_width),
        );
        let mut health = match &cluster.health {
            Health::Unopened => theme.faint("not opened").into(),
            Health::Connecting => theme.muted("○ connecting").into(),
            Health::Offline(why) => tinted(format!("× {}", printable(why)), theme.critical).into(),
            Health::Watched(problems) => header::problems(theme, *problems),
        };
        health.extend((cluster.name == state.source.name).then(|| theme.muted("  on screen")));
        canvas.line(indented(inner, cells(name_width + 2)), row, health);
    }
    keys(canvas, area, &[("enter", "switch"), ("esc", "cancel")]);
}
