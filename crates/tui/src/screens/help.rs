//! Every key, from the action table and the bindings in force.

use ratatui::{layout::Rect, text::Line};

use super::chrome;
use crate::{
    action::{ACTIONS, Section},
    layout::Layout,
    state::State,
    widgets::canvas::{Canvas, Corner, cells, indented},
};

const COLUMN_WIDTH: u16 = 38;
const MOST_COLUMNS: u16 = 3;

fn section(state: &State, section: Section) -> Vec<Line<'static>> {
    let theme = state.themes.current();
    let entries = ACTIONS
        .iter()
        .filter(|entry| entry.section == section)
        .map(|entry| {
            let keys: Vec<_> = state.keymap.labels(entry.action).collect();
            vec![
                theme.key(format!("{:<9} ", keys.join(" "))),
                theme.text(entry.help),
            ]
            .into()
        });
    [theme.strong(section.title()).into()]
        .into_iter()
        .chain(entries)
        .collect()
}

fn legend(state: &State) -> Vec<Line<'static>> {
    let theme = state.themes.current();
    let mut lines = vec![theme.strong("Reading the screen").into()];
    for (sign, meaning) in [
        ("AGE", "Of the oldest unread record"),
        ("CATCH UP", "For the slowest partition"),
        ("≥ ≤ ~", "At least, at most, about"),
        ("–", "Not known"),
    ] {
        lines.push(vec![theme.muted(format!("{sign:<9} ")), theme.text(meaning)].into());
    }
    lines
}

/// The sections, each put in the column that is shortest so far.
fn columns(state: &State) -> Vec<Vec<Line<'static>>> {
    let count = (state.size.width.saturating_sub(4) / COLUMN_WIDTH).clamp(1, MOST_COLUMNS);
    let applies = |section: &Section| match section {
        Section::Demo => state.is_demo,
        Section::Replay => state.is_replay(),
        Section::Offsets => state.can_change(),
        _ => true,
    };
    let sections = Section::ALL
        .into_iter()
        .filter(applies)
        .map(|title| section(state, title));
    let mut columns = vec![Vec::new(); count.into()];
    for lines in sections.chain([legend(state)]) {
        if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
            shortest.extend((!shortest.is_empty()).then(Line::default));
            shortest.extend(lines);
        }
    }
    columns
}

fn area(layout: &Layout, columns: &[Vec<Line>]) -> (Rect, usize) {
    let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
    let area = layout.dialog(cells(columns.len()) * COLUMN_WIDTH + 4, cells(rows + 2));
    (area, (rows + 2).saturating_sub(area.height.into()))
}

/// How many lines of the help do not fit.
pub fn help_overflow(state: &State) -> usize {
    area(&Layout::of(state), &columns(state)).1
}

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout, scroll: usize) {
    let theme = canvas.theme;
    let columns = columns(state);
    let (area, overflow) = area(layout, &columns);
    let inner = canvas.dialog(
        area,
        chrome::title(
            theme,
            "Keys",
            [format!("lagtop {}", env!("CARGO_PKG_VERSION"))],
        ),
    );
    for (index, lines) in columns.into_iter().enumerate() {
        let column = indented(inner, cells(index) * COLUMN_WIDTH);
        for (row, line) in lines.into_iter().skip(scroll.min(overflow)).enumerate() {
            canvas.line(
                Rect {
                    width: column.width.min(COLUMN_WIDTH - 1),
                    ..column
                },
                row,
                line,
            );
        }
    }
    if overflow > 0 {
        canvas.caption(
            area,
            Corner::BottomLeft,
            chrome::hint(theme, "↑↓", "scroll for more"),
        );
    }
    canvas.caption(
        area,
        Corner::BottomRight,
        chrome::hint(theme, "esc", "close"),
    );
}
