//! What shows when there is nothing to show: loading, disconnected, empty, or no room.

use lagtop_common::model::{human, text::printable};
use ratatui::{layout::Rect, text::Line};

use super::chrome;
use crate::{
    layout::SMALLEST,
    state::State,
    theme::{bold, tinted},
    widgets::{canvas::Canvas, text::paragraph},
};

const TEXT_WIDTH: u16 = 72;

pub fn too_small(canvas: &mut Canvas, area: Rect) {
    let needed = format!("lagtop needs {}x{}", SMALLEST.width, SMALLEST.height);
    canvas.centered(
        area,
        paragraph(&canvas.theme.muted(needed), area.width.into()),
    );
}

pub fn no_view_yet(canvas: &mut Canvas, state: &State, area: Rect) {
    let theme = canvas.theme;
    let inner = canvas.pane(area, Line::default());
    let name = printable(&state.source.name);
    let Some(error) = &state.feed.error else {
        let lines = vec![
            tinted("▁▂▃▅▇▅▃▂▁", theme.series).into(),
            Line::default(),
            theme.strong(format!("Connecting to {name}")).into(),
            theme.muted("Reading groups, commits and log ends").into(),
        ];
        return canvas.centered(inner, lines);
    };
    let mut lines = vec![
        bold(tinted(format!("× Cannot read {name}"), theme.critical)).into(),
        Line::default(),
    ];
    lines.extend(paragraph(
        &theme.foreign(error),
        inner.width.min(TEXT_WIDTH).into(),
    ));
    if !state.is_replay() {
        let polls = human::counted(state.feed.failed_polls, "failed poll");
        lines.extend([
            Line::default(),
            theme.muted(format!("Still trying, after {polls}")).into(),
        ]);
    }
    canvas.centered(inner, lines);
}

pub fn no_groups(canvas: &mut Canvas, state: &State, area: Rect) {
    let theme = canvas.theme;
    let inner = chrome::main_pane(canvas, state, area);
    if !state.view.groups.is_empty() {
        return chrome::empty_list(canvas, state, inner, "");
    }
    if let Some(groups) = &state.source.chosen_groups {
        let advice = "A group appears when a consumer joins it. --match '*' shows every group.";
        let mut lines = paragraph(
            &theme.strong(format!("No group matches ({groups})")),
            inner.width.into(),
        );
        lines.push(Line::default());
        lines.extend(paragraph(&theme.muted(advice), inner.width.into()));
        return canvas.centered(inner, lines);
    }
    let mut lines: Vec<Line> = vec![
        theme.strong("No consumer groups yet").into(),
        Line::default(),
    ];
    let Some(address) = &state.source.listening else {
        let why = "A group appears when a consumer joins it or commits an offset. On a cluster with ACLs, only groups that you may Describe are listed.";
        lines.extend(paragraph(
            &theme.muted(why),
            inner.width.min(TEXT_WIDTH).into(),
        ));
        return canvas.centered(inner, lines);
    };
    let steps = [
        (
            "Point any Kafka client at this engine:",
            vec![format!("bootstrap.servers={address}")],
        ),
        (
            "Or try it from another terminal:",
            vec![
                format!("seq 1000 | kcat -b {address} -P -t orders"),
                format!("kcat -b {address} -G billing -X auto.offset.reset=earliest orders"),
            ],
        ),
        (
            "Or see lagtop at work, or watch a cluster:",
            vec!["lagtop demo".to_owned(), "lagtop -b HOST:9092".to_owned()],
        ),
    ];
    for (advice, commands) in steps {
        lines.push(theme.muted(advice).into());
        lines.extend(
            commands
                .into_iter()
                .map(|command| tinted(format!("  {command}"), theme.accent).into()),
        );
        lines.push(Line::default());
    }
    // Padded to one width, the lines are centred as a block.
    let width = lines
        .iter()
        .map(Line::width)
        .max()
        .unwrap_or(0)
        .min(inner.width.into());
    for line in &mut lines {
        line.push_span(" ".repeat(width.saturating_sub(line.width())));
    }
    canvas.centered(inner, lines);
}
