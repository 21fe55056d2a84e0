//! Keys while a dialog is open. Each handler is given its dialog, and puts it back to keep it open.

use crossterm::event::{Event, KeyCode, KeyEvent};
use lagtop_common::model::text::printable;
use tui_input::{Input, InputRequest, backend::crossterm::to_input_request};

use super::{Effect, abort, actions, change, explanation, finding, redrive, silence};
use crate::{
    action::Action,
    keymap::Key,
    screens::help_overflow,
    state::{Aborting, Dialog, RedriveStage, Stage, State},
};

/// Far more than any name or time needs.
const MAX_TYPED_BYTES: usize = 1_024;
const PAGE_ROWS: u16 = 10;

pub fn press(state: &mut State, dialog: Dialog, event: KeyEvent) -> Vec<Effect> {
    let key = Key::from(event);
    let action = state.keymap.action(key);
    let distance = action.and_then(|action| actions::distance(action, PAGE_ROWS));
    let closes = key.code == KeyCode::Esc || matches!(action, Some(Action::Back | Action::Quit));
    match dialog {
        Dialog::Change(change) => return change::press(state, change, event, distance),
        Dialog::Abort(stage) => return abort::press(state, stage, event),
        Dialog::Redrive(dialog) => return redrive::press(state, dialog, event),
        Dialog::Explanation { scroll } => return explanation::press(state, scroll, key, distance),
        Dialog::Filter => filter(state, event),
        Dialog::Find(prompt) => return finding::press(state, prompt, event),
        Dialog::Silence(group, prompt) => return silence::press(state, group, prompt, event),
        Dialog::Help { scroll } => {
            let scrolled =
                distance.map(|rows| scroll.saturating_add_signed(rows).min(help_overflow(state)));
            state.dialog = scrolled.map(|scroll| Dialog::Help { scroll });
        }
        Dialog::Quit if key.letter() == Some('y') => return vec![Effect::Quit],
        Dialog::Quit if key.code == KeyCode::Esc || key.letter() == Some('n') => {}
        Dialog::Quit => state.dialog = Some(Dialog::Quit),
        Dialog::Clusters(list) if key.code == KeyCode::Enter => {
            if let Some(name) = list.selected().filter(|name| **name != state.source.name) {
                state.notify(Ok(format!("Opening {name}…")));
                return vec![Effect::Switch(name.clone())];
            }
        }
        Dialog::Clusters(_) if closes => {}
        Dialog::Clusters(mut list) => {
            list.cursor.move_by(distance.unwrap_or(0));
            state.dialog = Some(Dialog::Clusters(list));
        }
    }
    Vec::new()
}

/// Asks first if quitting would cut someone off. Asking twice is an answer.
pub fn quit(state: &mut State) -> Vec<Effect> {
    match state.dialog.take() {
        Some(Dialog::Quit) => return vec![Effect::Quit],
        Some(Dialog::Change(change)) if matches!(change.stage, Stage::Applying { .. }) => {
            state.background = Some(change);
        }
        // Quitting can be called off, and the run would then go on unseen.
        Some(Dialog::Redrive(dialog))
            if matches!(dialog.stage, RedriveStage::Sending(_)) && state.outside_clients > 0 =>
        {
            state.dialog = Some(Dialog::Redrive(dialog));
            return vec![Effect::CancelApply];
        }
        _ => {}
    }
    if state.outside_clients == 0 && state.background.is_none() {
        return vec![Effect::Quit];
    }
    state.dialog = Some(Dialog::Quit);
    Vec::new()
}

fn filter(state: &mut State, event: KeyEvent) {
    match event.code {
        KeyCode::Enter => state.lists.groups.cursor.chosen |= !state.filter.value().is_empty(),
        KeyCode::Esc => {
            state.filter.reset();
            state.relist();
        }
        code => {
            state.dialog = Some(Dialog::Filter);
            if let KeyCode::Up | KeyCode::Down = code {
                actions::move_in(
                    state,
                    state.pane(),
                    if code == KeyCode::Up { -1 } else { 1 },
                );
            } else if edit(&mut state.filter, event) {
                refilter(state);
            }
        }
    }
}

/// The first match is selected; or among groups, the one whose name is or begins with the text.
fn refilter(state: &mut State) {
    state.in_detail = false;
    if let Some(cursor) = state.cursor_mut(state.pane()) {
        cursor.chosen = false;
    }
    state.relist();
    let typed = state.filter.value().trim().to_owned();
    if !typed.is_empty()
        && (state.select_group(|id| id.as_str() == typed)
            || state.select_group(|id| id.starts_with(&typed)))
    {
        state.relist_details();
    }
}

/// Returns whether the text changed.
pub fn edit(input: &mut Input, event: KeyEvent) -> bool {
    to_input_request(&Event::Key(event)).is_some_and(|request| apply(input, request))
}

fn apply(input: &mut Input, request: InputRequest) -> bool {
    if let InputRequest::InsertChar(character) = request {
        let text = character.to_string();
        if input.value().len() >= MAX_TYPED_BYTES || printable(&text) != text {
            return false;
        }
    }
    input.handle(request).is_some_and(|changed| changed.value)
}

/// Pasted text goes into the field being typed in, and is never taken for keys.
pub fn paste(state: &mut State, text: &str) {
    let input = match &mut state.dialog {
        Some(Dialog::Filter) => &mut state.filter,
        Some(Dialog::Find(prompt) | Dialog::Silence(_, prompt)) => &mut prompt.input,
        Some(Dialog::Abort(Aborting::Naming(_, input))) => input,
        Some(Dialog::Redrive(dialog)) => match &mut dialog.stage {
            RedriveStage::Naming(_, input) => input,
            _ => return,
        },
        Some(Dialog::Change(change)) => match &mut change.stage {
            Stage::Typing(field) => {
                if std::mem::take(&mut field.is_suggestion) {
                    field.input.reset();
                }
                &mut field.input
            }
            Stage::Naming(_, _, input) => input,
            _ => return,
        },
        _ => return,
    };
    // A line break becomes a space, so that two pasted numbers cannot run together into one.
    for character in text.trim().chars().take(MAX_TYPED_BYTES) {
        apply(
            input,
            InputRequest::InsertChar(if character.is_control() {
                ' '
            } else {
                character
            }),
        );
    }
    if matches!(state.dialog, Some(Dialog::Filter)) {
        refilter(state);
    }
}
