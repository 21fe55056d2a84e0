//! The bottom row: the keys that work here, a notice, or the filter being typed.

use lagtop_common::model::text::printable;
use lagtop_explain::cause::is_worth_a_case;
use ratatui::{
    layout::{Margin, Rect},
    text::{Line, Span},
};

use super::{chrome::hint, finding};
use crate::{
    action::Action,
    state::{Dialog, Pane, State, Tab, Viewer},
    theme::tinted,
    widgets::{
        canvas::{Canvas, below, cells, indented},
        text::{join_fitting, paragraph},
    },
};

pub fn draw(canvas: &mut Canvas, state: &State, row: Rect) {
    let theme = canvas.theme;
    let area = row.inner(Margin::new(1, 0));
    if let Some(notice) = &state.notice {
        let sentence = match &notice.text {
            Ok(text) => theme.bright(printable(text).into_owned()),
            Err(text) => tinted(format!("▲ {}", printable(text)), theme.warning),
        };
        // A long notice grows upwards: its end often says what to do.
        let lines = paragraph(&sentence, area.width.into());
        let rows = cells(lines.len()).min(4);
        let covered = below(canvas.buffer.area, row.bottom().saturating_sub(rows));
        canvas.clear(covered);
        return canvas.lines(covered.inner(Margin::new(1, 0)), lines);
    }
    match &state.dialog {
        Some(Dialog::Filter) => {
            let mut keys = vec![
                (0, hint(theme, "enter", "keep")),
                (0, hint(theme, "esc", "clear")),
            ];
            if state.filter.value().is_empty() {
                keys.insert(
                    0,
                    (
                        1,
                        theme.muted("such as orders, ci-*, !test, stalled").into(),
                    ),
                );
            }
            let room = usize::from(area.width).saturating_sub(12);
            let keys = join_fitting(keys, &Span::raw("  "), room);
            let field = Rect {
                width: area.width.saturating_sub(cells(keys.width() + 1)),
                ..area
            };
            canvas.line(field, 0, theme.key("filter"));
            canvas.input(indented(field, 7), &state.filter);
            canvas.right(area, 0, keys);
        }
        Some(Dialog::Find(prompt)) => finding::prompt(canvas, area, prompt),
        Some(Dialog::Silence(group, prompt)) => {
            finding::silence(canvas, state, area, group, prompt)
        }
        Some(_) => {}
        None if let Some(search) = state.viewer.as_ref().and_then(Viewer::searching) => {
            finding::progress(canvas, state, area, search)
        }
        None => {
            let hints = offered(state).into_iter();
            let hints =
                hints.filter_map(|(priority, actions)| Some((priority, describe(state, actions)?)));
            canvas.line(
                area,
                0,
                join_fitting(hints.collect(), &Span::raw("  "), area.width.into()),
            );
        }
    }
}

/// `None` when the actions have no keys.
fn describe(state: &State, actions: &[Action]) -> Option<Line<'static>> {
    let keys: Vec<_> = actions
        .iter()
        .filter_map(|action| state.keymap.labels(*action).next())
        .collect();
    let is_held = state
        .feed
        .playback
        .map_or(state.paused, |playback| !playback.playing);
    let word = match (actions[0], state.pane()) {
        (Action::Pause, _) if is_held => "resume",
        (Action::Increase, _) if state.is_replay() => "speed",
        (Action::Open, Pane::Groups | Pane::Partitions) if state.is_on_fold() => {
            if state.lists.fold.is_open {
                "fold"
            } else {
                "unfold"
            }
        }
        (Action::Open, Pane::Groups | Pane::Topics) => "partitions",
        (Action::Open, Pane::Records) => "scroll",
        (Action::Open, Pane::Incidents) => "that moment",
        (Action::Open, _) => "group",
        (Action::Commit, Pane::Records) => "commit past it",
        (Action::Filter, Pane::Records) => "find or go to",
        (Action::NextIncident, Pane::Records) => "match",
        (Action::Records, Pane::Topics | Pane::TopicPartitions) => "newest records",
        (action, _) => action.entry().hint,
    };
    let are_letters = keys.concat().chars().all(char::is_alphanumeric);
    let keys = keys.join(if are_letters { "/" } else { " " });
    (!keys.is_empty()).then(|| hint(state.themes.current(), keys, word))
}

/// A higher number is dropped sooner.
fn offered(state: &State) -> Vec<(u8, &'static [Action])> {
    use Action::*;
    let mut hints: Vec<(u8, &[Action])> = Vec::new();
    let shows_a_group =
        matches!(state.pane(), Pane::Groups | Pane::Partitions) && state.group().is_some();
    if state.is_replay() {
        hints.extend([
            (1, &[Pause][..]),
            (1, &[SeekBack, SeekForward]),
            (6, &[JumpBack, JumpForward]),
            (1, &[NextIncident, PreviousIncident]),
            (2, &[Increase, Decrease]),
        ]);
    }
    hints.extend::<&[(u8, &[Action])]>(match state.pane() {
        _ if state.feed.view.is_none() => &[],
        Pane::Groups | Pane::Partitions if state.is_on_fold() => &[(1, &[Open])],
        Pane::Groups | Pane::Partitions if !shows_a_group => &[(2, &[NextView])],
        _ if state.tab == Tab::Heatmap && state.viewer.is_none() => &[
            (1, &[PreviousGroup, NextGroup]),
            (1, &[ZoomIn, ZoomOut]),
            (3, &[Records]),
        ],
        Pane::Groups => &[(2, &[Open]), (3, &[Records])],
        Pane::Partitions => &[(2, &[Back]), (3, &[Records]), (4, &[Mark])],
        Pane::Topics => &[(2, &[Open]), (2, &[Records])],
        Pane::TopicPartitions => &[(2, &[Back]), (2, &[Records])],
        Pane::Members => &[(2, &[Open]), (4, &[Copy])],
        Pane::Rebalances => &[(2, &[Open]), (3, &[ZoomIn, ZoomOut])],
        Pane::Journal => &[(2, &[Open]), (1, &[Undo])],
        Pane::Incidents => &[(1, &[Open]), (4, &[Copy])],
        Pane::Records => &[
            (1, &[Back]),
            (3, &[Open]),
            (2, &[Format]),
            (2, &[Filter]),
            (2, &[Skip]),
            (3, &[Commit]),
            (4, &[Copy]),
        ],
    });
    if state
        .viewer
        .as_ref()
        .is_some_and(|viewer| viewer.sought.is_some())
    {
        hints.push((1, &[NextIncident, PreviousIncident]));
    }
    let waiting = state
        .topic_to_redrive()
        .and_then(|it| state.dead_letters.waiting.get(it));
    hints.extend(
        waiting
            .filter(|it| it.letters(None).0 > 0)
            .map(|_| (1, &[Redrive][..])),
    );
    if shows_a_group {
        let is_troubled = state.group().is_some_and(is_worth_a_case);
        hints.extend(is_troubled.then_some((1, &[Explain][..])));
        hints.extend([
            (1, &[Reset][..]),
            (3, &[Commit]),
            (4, &[Skip]),
            (6, &[Undo]),
        ]);
        if state.is_demo {
            hints.extend([
                (2, &[StopConsumers, StartConsumers][..]),
                (2, &[AddConsumer, RemoveConsumer]),
            ]);
        }
    }
    if state.viewer.is_none() && state.feed.view.is_some() {
        hints.extend([
            (3, &[Filter][..]),
            (5, &[Problems]),
            (7, &[Sort]),
            (9, &[Theme]),
        ]);
        hints.extend(
            (!state.is_replay()).then_some((if state.paused { 0 } else { 8 }, &[Pause][..])),
        );
    }
    if !state.clusters.is_empty() {
        hints.push((7, &[Clusters]));
    }
    hints.extend([(0, &[Help][..]), (0, &[Quit])]);
    hints.retain(|(_, actions)| match actions[0] {
        Commit | Skip
            if state
                .viewer
                .as_ref()
                .is_some_and(|viewer| viewer.group.is_none()) =>
        {
            false
        }
        Mark | Commit | Reset | Skip | Undo | Redrive => state.can_change(),
        Records => !state.is_replay(),
        Sort => !state.pane().sort_keys().is_empty(),
        Problems => state.tab != Tab::Journal,
        _ => true,
    });
    hints
}
