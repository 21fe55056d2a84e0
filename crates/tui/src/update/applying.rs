//! What becomes of a change after it is agreed to: its progress and its outcome.

use lagtop_watch::{
    monitor::Control,
    reset,
    reset::{Applied, Progress},
};

use super::{Effect, change::ask};
use crate::{
    action::Action,
    state::{Change, Dialog, Stage, State},
};

fn under_way(state: &mut State) -> Option<&mut Change> {
    match (&mut state.background, &mut state.dialog) {
        (Some(change), _) | (None, Some(Dialog::Change(change))) => Some(change),
        _ => None,
    }
}

pub fn progressed(state: &mut State, latest: Progress) -> Vec<Effect> {
    let Some(Stage::Applying { plan, progress, .. }) =
        under_way(state).map(|change| &mut change.stage)
    else {
        return Vec::new();
    };
    let is_watching = |progress: &Progress| matches!(progress, Progress::Watching(_));
    let has_just_moved = is_watching(&latest) && !is_watching(progress);
    *progress = latest;
    Vec::from_iter(
        has_just_moved.then(|| Effect::Monitor(Control::OffsetsChanged(plan.group.clone()))),
    )
}

/// A plain success closes the dialog. Anything else stays on screen until it has been read.
pub fn applied(state: &mut State, outcome: Result<Box<Applied>, reset::Error>) -> Vec<Effect> {
    let was_put_away = state.background.is_some();
    let mut change = match (state.background.take(), state.dialog.take()) {
        (Some(change), other) => {
            state.dialog = other.filter(|dialog| !matches!(dialog, Dialog::Quit));
            change
        }
        (None, Some(Dialog::Change(change))) => change,
        (None, other) => {
            state.dialog = other;
            return Vec::new();
        }
    };
    let was_marked = matches!(
        change.stage,
        Stage::Applying {
            progress: Progress::Watching(_),
            ..
        }
    );
    let mut effects = Vec::new();
    state.journal.asked_at = None;
    match outcome {
        Ok(applied) => {
            let entry = &applied.entry;
            let moved = entry.rows.iter().any(|row| row.may_have_changed());
            effects.extend(
                (moved && !was_marked)
                    .then(|| Effect::Monitor(Control::OffsetsChanged(entry.group.clone()))),
            );
            effects.push(Effect::Monitor(Control::Refresh));
            let report = format!("{} {}: {}", entry.group, entry.summary, entry.result());
            state.marks.clear();
            let was_left = entry.rows.iter().any(|row| row.passed.is_some());
            if applied.succeeded() && (was_put_away || !(entry.live || was_left)) {
                state.notify(Ok(match entry.has_moved() && applied.can_be_undone {
                    true => format!("✓ {report}. {} undoes it", state.keymap.label(Action::Undo)),
                    false => format!("✓ {report}"),
                }));
                return effects;
            } else if state.dialog.is_some() {
                state.notify(Err(report));
                return effects;
            }
            change.show_rows(entry.rows.len());
            change.stage = Stage::Done(applied);
        }
        Err(error) if error == reset::Error::Cancelled || state.dialog.is_some() => {
            state.notify(Err(error.to_string()));
            return effects;
        }
        Err(error) => {
            (change.stage, change.problem) = (Stage::Open, Some(error.to_string()));
            // A fresh preview must not appear under keys that were meant for the dashboard.
            let plans_again = matches!(error, reset::Error::Stale(_) | reset::Error::HasMembers(_))
                && !was_put_away;
            if let Some(question) = change.question.clone().filter(|_| plans_again) {
                effects = ask(&mut change, question, None);
            }
        }
    }
    state.dialog = Some(Dialog::Change(change));
    effects
}
