//! Draws the state, and changes nothing. One file for each pane or view.

mod abandoned;
mod abort;
mod change;
mod change_words;
mod chrome;
mod dialogs;
mod explanation;
mod finding;
mod footer;
mod groups;
mod header;
mod help;
mod history;
mod incidents;
mod journal;
mod members;
mod partitions;
mod placeholder;
mod preview;
mod rebalances;
mod records;
mod redrive;
mod topics;

pub use chrome::tab_at;
pub use explanation::{explanation_overflow, letter_of};
pub use help::help_overflow;
pub use partitions::diagnosis;
use ratatui::{buffer::Buffer, layout::Position};
pub use records::record_overflow;

use super::{
    layout::{Layout, SMALLEST},
    state::{Dialog, State, Tab},
    widgets::canvas::{Canvas, below},
};

/// Returns where the terminal's cursor belongs, if anywhere.
pub fn draw(state: &State, buffer: &mut Buffer) -> Option<Position> {
    let (theme, screen) = (state.themes.current(), buffer.area);
    buffer.set_style(screen, theme.base());
    let canvas = &mut Canvas {
        buffer,
        theme,
        cursor: None,
    };
    if screen.width < SMALLEST.width || screen.height < SMALLEST.height {
        placeholder::too_small(canvas, screen);
        return None;
    }

    let layout = &Layout::of(state);
    header::draw(canvas, state, layout);
    if state.feed.view.is_none() {
        placeholder::no_view_yet(canvas, state, layout.body);
    } else {
        draw_view(canvas, state, layout);
        if state.is_stale() && !state.kept.shows_moment {
            canvas.dim(layout.body);
        }
    }
    match &state.dialog {
        None | Some(Dialog::Filter | Dialog::Find(_) | Dialog::Silence(..)) => {}
        Some(Dialog::Help { scroll }) => help::draw(canvas, state, layout, *scroll),
        Some(Dialog::Explanation { scroll }) => explanation::draw(canvas, state, layout, *scroll),
        Some(Dialog::Abort(stage)) => abort::draw(canvas, state, layout, stage),
        Some(Dialog::Redrive(dialog)) => redrive::draw(canvas, state, layout, dialog),
        Some(Dialog::Quit) => dialogs::quit(canvas, state, layout),
        Some(Dialog::Clusters(list)) => dialogs::clusters(canvas, state, layout, list),
        Some(Dialog::Change(change)) => change::draw(canvas, state, layout, change),
    }
    footer::draw(canvas, state, layout.footer);
    canvas.cursor
}

fn draw_view(canvas: &mut Canvas, state: &State, layout: &Layout) {
    if let Some(viewer) = &state.viewer {
        return records::draw(canvas, state, layout, viewer);
    }
    match (state.tab, state.group()) {
        (Tab::Groups | Tab::Heatmap, None) if state.is_on_fold() => {
            groups::draw(canvas, state, layout.main);
            abandoned::draw(canvas, state, below(layout.body, layout.main.height));
        }
        (Tab::Groups | Tab::Heatmap, None) => placeholder::no_groups(canvas, state, layout.body),
        (Tab::Groups, Some(group)) => {
            groups::draw(canvas, state, layout.main);
            partitions::draw(canvas, state, layout, group);
            members::draw_for_group(canvas, layout.side, group);
            history::draw_beside_groups(canvas, state, layout, group);
            rebalances::draw_recent(canvas, state, layout.rebalances, group);
        }
        (Tab::Heatmap, Some(group)) => history::draw(canvas, state, layout, group),
        (Tab::Topics, _) => topics::draw(canvas, state, layout),
        (Tab::Members, _) => members::draw(canvas, state, layout),
        (Tab::Rebalances, _) => rebalances::draw(canvas, state, layout),
        (Tab::Incidents, _) => incidents::draw(canvas, state, layout),
        (Tab::Journal, _) => journal::draw(canvas, state, layout),
    }
}
