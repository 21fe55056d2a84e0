//! Stands between the keys and every dialog that changes something.
//!
//! An answer counts only on a preview that there was time to read, and with a pause on either side of it.
//! So neither the `y` of "proxy" nor that of "yes, will do" agrees to anything.

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_watch::reset::Live;

use super::{Effect, change, dialogs};
use crate::{
    keymap::Key,
    layout::SMALLEST,
    state::{Aborting, Asking, Dialog, RedriveStage, Stage, State},
};

/// What a key means on the screen that is asking.
#[derive(PartialEq)]
enum Answer {
    Applies,
    /// To a warning, or to typing a name.
    LeadsOn,
}

/// Whether the key is kept from the dialog, for now or for good.
pub fn intercepts(state: &mut State, event: KeyEvent) -> bool {
    let (key, was_typing) = (Key::from(event), state.pauses.is_typing(state.now));
    // Arrows scroll a preview, and are part of no word.
    if key.code.as_char().is_some() || matches!(key.code, KeyCode::Enter | KeyCode::Backspace) {
        state.pauses.typed_at = state.now;
    }
    if state.pauses.held.is_some() {
        // Many people end an answer with Enter.
        if key.code != KeyCode::Enter {
            withdraw(state);
        }
        return true;
    }
    let Some(answer) = answer(state, key) else {
        return false;
    };
    if was_typing || !state.pauses.is_read(state.now) {
        state.notify(Err(format!(
            "{key} came too soon, so nothing was changed. Read the preview, then press {key} by itself"
        )));
        return true;
    }
    state.pauses.held = (answer == Answer::Applies).then_some(event);
    state.pauses.held.is_some()
}

/// For input that follows an answer too closely.
pub fn withdraw(state: &mut State) {
    if let Some(held) = state.pauses.held.take() {
        let key = Key::from(held);
        state.dialog = None;
        state.notify(Err(format!(
            "Closed, as another key followed {key} at once; nothing was changed"
        )));
    }
}

/// Gives the dialog its answer, if the pause after that is over.
pub fn release(state: &mut State) -> Vec<Effect> {
    let is_typing = state.pauses.is_typing(state.now);
    let Some(answer) = state.pauses.held.take_if(|_| !is_typing) else {
        return Vec::new();
    };
    let dialog = state.dialog.take();
    dialog.map_or_else(Vec::new, |dialog| dialogs::press(state, dialog, answer))
}

/// Starts the time for reading whenever a preview has come on screen. One never follows another at once.
pub fn follow_screen(state: &mut State) {
    let asking = match &state.dialog {
        _ if state.size.width < SMALLEST.width || state.size.height < SMALLEST.height => None,
        Some(Dialog::Change(change)) => match change.stage {
            Stage::Preview(_) => Some(Asking::Preview),
            Stage::Warned(_) => Some(Asking::Warning),
            _ => None,
        },
        Some(Dialog::Abort(Aborting::Preview(_))) => Some(Asking::Abort),
        Some(Dialog::Redrive(it)) if matches!(it.stage, RedriveStage::Preview(_)) => {
            Some(Asking::Redrive)
        }
        _ => None,
    };
    if asking != state.pauses.asking.map(|(asking, _)| asking) {
        state.pauses.asking = asking.map(|asking| (asking, state.now));
        state.pauses.held = None;
    }
}

fn answer(state: &State, key: Key) -> Option<Answer> {
    let letter = key.letter()?;
    let agrees = match state.dialog.as_ref()? {
        Dialog::Change(change) if change::is_offered(change, key, None) => {
            match (&change.stage, letter) {
                (Stage::Preview(_), 'L') => return Some(Answer::LeadsOn),
                (Stage::Preview(plan), 'y') => !plan.is_blocked(),
                (Stage::Preview(_), 'w') => true,
                (Stage::Warned(plan), _) => {
                    (letter == 'F') == matches!(plan.live(), Live::NeedsForce(_))
                }
                _ => false,
            }
        }
        Dialog::Abort(Aborting::Preview(_)) => letter == 'y',
        Dialog::Redrive(it) if let RedriveStage::Preview(plan) = &it.stage => {
            letter == 'y' && plan.has_work()
        }
        _ => false,
    };
    agrees.then_some(if state.is_protected() {
        Answer::LeadsOn
    } else {
        Answer::Applies
    })
}
