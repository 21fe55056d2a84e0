//! The mouse selects and scrolls. It never confirms anything.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position};

use super::{Effect, actions, explanation, viewer};
use crate::{
    layout::Layout,
    screens::{help_overflow, tab_at},
    state::{Dialog, Pane, State},
};

pub fn handle(state: &mut State, event: MouseEvent) -> Vec<Effect> {
    let at = Position::new(event.column, event.row);
    match event.kind {
        MouseEventKind::ScrollUp => scroll(state, at, -1),
        MouseEventKind::ScrollDown => scroll(state, at, 1),
        MouseEventKind::Down(MouseButton::Left) if state.dialog.is_none() => click(state, at),
        _ => Vec::new(),
    }
}

fn scroll(state: &mut State, at: Position, rows: isize) -> Vec<Effect> {
    match &mut state.dialog {
        Some(Dialog::Change(change)) => change.rows.cursor.move_by(rows),
        Some(Dialog::Clusters(list)) => list.cursor.move_by(rows),
        Some(Dialog::Help { scroll }) => {
            let scroll = scroll.saturating_add_signed(rows).min(help_overflow(state));
            state.dialog = Some(Dialog::Help { scroll });
        }
        &mut Some(Dialog::Explanation { scroll }) => explanation::scroll_by(state, scroll, rows),
        Some(
            Dialog::Quit
            | Dialog::Abort(_)
            | Dialog::Redrive(_)
            | Dialog::Find(_)
            | Dialog::Silence(..),
        ) => {}
        Some(Dialog::Filter) | None => {
            let layout = Layout::of(state);
            viewer::set_scrolling(state, layout.detail.contains(at));
            let lists = layout.lists(state);
            let under = lists
                .iter()
                .find(|(_, area)| area.outer(Margin::new(2, 1)).contains(at));
            return actions::move_in(state, under.map_or(state.pane(), |(pane, _)| *pane), rows);
        }
    }
    Vec::new()
}

fn click(state: &mut State, at: Position) -> Vec<Effect> {
    let layout = Layout::of(state);
    if at.y == layout.main.y && state.viewer.is_none() {
        if let Some(tab) = tab_at(state, layout.main, at.x) {
            actions::show(state, tab);
        }
        return Vec::new();
    }
    let lists = layout.lists(state).into_iter();
    let mut under = lists.filter(|(_, rows)| rows.outer(Margin::new(1, 0)).contains(at));
    let Some((pane, rows)) = under.next() else {
        return Vec::new();
    };
    let Some(cursor) = state.cursor_mut(pane) else {
        return Vec::new();
    };
    let Some(index) = cursor
        .window(rows.height.into())
        .nth((at.y - rows.y).into())
    else {
        return Vec::new();
    };
    let distance = index as isize - cursor.index() as isize;
    if pane != Pane::Records {
        state.in_detail = matches!(pane, Pane::Partitions | Pane::TopicPartitions);
    }
    viewer::set_scrolling(state, false);
    actions::move_in(state, pane, distance)
}
