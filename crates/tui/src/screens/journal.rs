//! Past offset changes on this cluster, and each one's partitions.

use lagtop_common::model::{human, text::printable};
use lagtop_watch::reset::{Entry, Held, Outcome, Row};
use ratatui::{layout::Rect, text::Span};

use super::{chrome, history, preview};
use crate::{
    action::Action,
    layout::Layout,
    state::{Cursor, State},
    theme::{Theme, tinted},
    widgets::{
        canvas::{Canvas, Corner, below, cells},
        figures::clock,
        table::{Column, Table},
        text::paragraph,
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, layout: &Layout) {
    let (theme, list) = (canvas.theme, &state.lists.journal);
    let problem = state
        .journal
        .problem
        .as_deref()
        .map(|problem| printable(problem).into_owned());
    let Some(selected) = list.selected() else {
        let inner = chrome::main_pane(canvas, state, layout.body);
        let words = match (problem, &state.journal.entries) {
            _ if state.is_replay() => "A recording holds no journal".to_owned(),
            (Some(problem), _) => {
                return canvas.centered(
                    inner,
                    paragraph(&tinted(problem, theme.warning), inner.width.into()),
                );
            }
            (None, None) => "Reading…".to_owned(),
            (None, Some(_)) => format!(
                "No changes on this cluster yet. Each is kept here, and {} undoes it.",
                state.keymap.label(Action::Undo)
            ),
        };
        return chrome::empty_list(canvas, state, inner, &words);
    };

    let inner = chrome::main_pane(canvas, state, layout.main);
    let height = inner.height.saturating_sub(1);
    type Change<'a> = &'a Entry;
    let columns = vec![
        Column::number("ID", 0, 2, |entry: &Change| {
            theme.muted(entry.id.to_string())
        }),
        Column::number("TIME", 1, 8, |entry: &Change| {
            theme.muted(clock(entry.at, state.now, &state.zone))
        }),
        Column::name("GROUP", 0, 8, |entry: &Change| {
            theme.bright(printable(entry.subject()).into_owned())
        }),
        Column::words("CHANGE", 0, 16, |entry: &Change| {
            theme.foreign(&entry.summary)
        }),
        Column::number("PARTS", 3, 2, |entry: &Change| {
            theme.count(entry.rows.len())
        }),
        Column::words("OUTCOME", 0, 8, |entry: &Change| status(theme, entry)),
        Column::name("USER", 2, 8, |entry: &Change| theme.foreign(&entry.user)),
    ];
    let rows = list.visible(height).iter().map(|entry| &**entry).collect();
    Table {
        columns,
        rows,
        cursor: Some(&list.cursor),
        focused: true,
    }
    .draw(canvas, inner);
    canvas.caption(
        layout.main,
        Corner::BottomLeft,
        tinted(problem.unwrap_or_default(), theme.warning),
    );
    chrome::position(canvas, layout.main, &list.cursor, height);

    let facts = [selected.subject().to_owned(), selected.summary.clone()];
    let inner = canvas.pane(
        layout.detail,
        chrome::title(theme, &format!("Change {}", selected.id), facts),
    );
    let result = paragraph(&theme.bright(selected.result()), inner.width.into());
    let table = below(inner, cells(result.len() + 1));
    canvas.lines(inner, result);
    draw_rows(canvas, table, selected, None);
    let hidden = selected
        .rows
        .len()
        .saturating_sub(table.height.saturating_sub(1).into());
    if hidden > 0 {
        let more = format!(
            "{} more: lagtop journal {}",
            human::exact(hidden as u64),
            selected.id
        );
        canvas.caption(layout.detail, Corner::BottomRight, theme.muted(more));
    }
    history::draw_below_details(canvas, state, layout.chart);
}

fn status(theme: &Theme, entry: &Entry) -> Span<'static> {
    match entry.watched.as_ref().map(|watched| watched.held) {
        Some(Held::Overwritten) => tinted(format!("× {}", entry.status()), theme.critical),
        None | Some(Held::Yes) if entry.is_done() => {
            tinted(format!("✓ {}", entry.status()), theme.ok)
        }
        _ => tinted(format!("▲ {}", entry.status()), theme.warning),
    }
}

/// Each partition's old and new offset, and what became of it.
pub fn draw_rows(canvas: &mut Canvas, area: Rect, entry: &Entry, cursor: Option<&Cursor>) {
    let theme = canvas.theme;
    let columns = vec![
        Column::name("PARTITION", 0, 10, |row: &&Row| {
            theme.partition(&row.partition)
        }),
        Column::number("OLD", 1, 4, |row: &&Row| {
            preview::commit(theme, row.old.as_ref().map(|stored| stored.offset))
        }),
        Column::number("NEW", 1, 4, |row: &&Row| {
            preview::commit(theme, row.new.as_ref().map(|stored| stored.offset))
        }),
        Column::words("OUTCOME", 0, 10, |row: &&Row| match row.outcome {
            Some(Outcome::Done) => theme.muted(row.result()),
            _ => tinted(row.result(), theme.warning),
        }),
    ];
    let height = usize::from(area.height.saturating_sub(1));
    let cursor = cursor.filter(|_| entry.rows.len() > height);
    let first = cursor.map_or(0, |cursor| cursor.window(height).start);
    let rows = entry.rows.iter().skip(first).take(height).collect();
    Table {
        columns,
        rows,
        cursor,
        focused: true,
    }
    .draw(canvas, area);
}
