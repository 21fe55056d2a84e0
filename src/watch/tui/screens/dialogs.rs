//! The small dialogs: quitting, and switching clusters.

use ratatui::text::{Line, Span};

use super::chrome::{self, hint};
use crate::{
    common::model::human,
    watch::tui::{
        layout::Layout,
        state::{List, State},
        widgets::{
            canvas::{Canvas, Corner, cells},
            table::draw_cursor,
            text::{join_fitting, paragraph},
        },
    },
};

/// The keys of a dialog, on its bottom border.
pub fn keys(canvas: &mut Canvas, area: ratatui::layout::Rect, keys: &[(&str, &str)]) {
    let hints = keys
        .iter()
        .map(|(key, does)| (0, hint(canvas.theme, *key, *does)))
        .collect();
    let line = join_fitting(hints, &Span::raw("  "), area.width.saturating_sub(4).into());
    canvas.caption(area, Corner::BottomLeft, line);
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
    let area = layout.dialog(48, cells(list.rows().len()).saturating_add(2));
    let inner = canvas.dialog(area, chrome::title(theme, "Clusters", []));
    draw_cursor(canvas, inner, &list.cursor, true);
    for (row, name) in list.visible(inner.height).iter().enumerate() {
        canvas.line(inner, row, theme.foreign(name));
        if *name == state.source.name {
            canvas.right(inner, row, theme.muted(" watching"));
        }
    }
    keys(canvas, area, &[("enter", "switch"), ("esc", "cancel")]);
}
