//! The steps of an abort's dialog. As with an offset change, a key that it does not offer closes it.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_common::model::TopicPartition;
use lagtop_watch::reset::{self, Abort};
use tui_input::Input;

use super::{Effect, dialogs::edit, start_change::allow_changes};
use crate::{
    keymap::Key,
    state::{Aborting, Dialog, State},
};

pub fn start(state: &mut State, partition: TopicPartition) -> Vec<Effect> {
    let busy = (state.background.as_ref())
        .map(|_| "A change is under way; let it end, or cancel it".to_owned());
    if let Some(why) = allow_changes(state).err().or(busy) {
        state.notify(Err(why));
        return Vec::new();
    }
    state.dialog = Some(Dialog::Abort(Aborting::Watching(partition.clone())));
    vec![Effect::PlanAbort(partition)]
}

pub fn planned(
    state: &mut State,
    partition: &TopicPartition,
    plan: Result<Arc<Abort>, reset::Error>,
) {
    let is_awaited =
        |it: &mut Dialog| matches!(it, Dialog::Abort(Aborting::Watching(it)) if it == partition);
    match state.dialog.take_if(is_awaited).map(|_| plan) {
        Some(Ok(plan)) => state.dialog = Some(Dialog::Abort(Aborting::Preview(plan))),
        Some(Err(error)) => state.notify(Err(error.to_string())),
        None => {}
    }
}

pub fn press(state: &mut State, stage: Aborting, event: KeyEvent) -> Vec<Effect> {
    let is_protected = state.is_protected();
    let agrees = Key::from(event).letter() == Some('y');
    let next = match stage {
        Aborting::Watching(_) if agrees => stage,
        Aborting::Preview(plan) if agrees && is_protected => {
            Aborting::Naming(plan, Input::default())
        }
        Aborting::Preview(plan) if agrees => return apply(state, plan, None),
        Aborting::Naming(plan, typed) if event.code == KeyCode::Enter => {
            return apply(state, plan, Some(typed.into()));
        }
        Aborting::Naming(plan, mut typed) if event.code != KeyCode::Esc => {
            edit(&mut typed, event);
            Aborting::Naming(plan, typed)
        }
        _ => {
            state.notify(Ok("Nothing was aborted".into()));
            return Vec::new();
        }
    };
    state.dialog = Some(Dialog::Abort(next));
    Vec::new()
}

fn apply(state: &mut State, plan: Arc<Abort>, typed: Option<String>) -> Vec<Effect> {
    state.notify(Ok("Aborting…".into()));
    vec![Effect::Abort(plan, typed)]
}
