//! The prompt that silences the selected group, or ends its silence.

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_common::model::GroupId;
use lagtop_watch::monitor::Silence;

use super::{Effect, dialogs::edit};
use crate::state::{Dialog, Prompt, State};

pub fn open(state: &mut State) {
    let group = match state.incident() {
        Some(incident) => incident.group.clone(),
        None => state.charted_group().map(|group| group.id.clone()),
    };
    match group {
        _ if state.is_replay() => state.notify(Err("A recording pages nobody".into())),
        Some(group) => state.dialog = Some(Dialog::Silence(group, Prompt::default())),
        None => state.notify(Err("Select a group to silence".into())),
    }
}

pub fn press(
    state: &mut State,
    group: GroupId,
    mut prompt: Prompt,
    event: KeyEvent,
) -> Vec<Effect> {
    prompt.mistake = None;
    match event.code {
        KeyCode::Esc => return Vec::new(),
        KeyCode::Enter => match answer(state, &group, prompt.input.value().trim()) {
            Ok(effect) => return vec![effect],
            Err(mistake) => prompt.mistake = Some(mistake),
        },
        _ => drop(edit(&mut prompt.input, event)),
    }
    state.dialog = Some(Dialog::Silence(group, prompt));
    Vec::new()
}

fn answer(state: &State, group: &GroupId, text: &str) -> Result<Effect, String> {
    if let ("end", Some(silence)) = (text, state.silence_of(group)) {
        return Ok(Effect::EndSilence(silence.id));
    }
    let (length, reason) = text.split_once(' ').unwrap_or((text, ""));
    Ok(Effect::Silence(Silence {
        id: 0,
        cluster: state.source.name.clone(),
        cluster_id: state.view.cluster_id.clone(),
        groups: vec![group.clone()],
        matching: Vec::new(),
        since: state.now,
        until: state.now + Silence::parse_length(length)?,
        reason: Silence::parse_reason(reason)?,
    }))
}
