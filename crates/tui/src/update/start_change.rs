//! Opens the dialog for a change, on whatever is selected. The key that opens it changes nothing.

use lagtop_common::model::{TopicPartition, human};
use lagtop_watch::{
    lag::GroupView,
    reset,
    reset::{Request, Selection},
};
use tui_input::Input;

use super::{Effect, change};
use crate::{
    action::Action,
    state::{Change, Dialog, Field, FieldKind, Intent, Pane, Question, Stage, State},
};

pub fn start(state: &mut State, action: Action) -> Vec<Effect> {
    show(state, |state| opened(state, action))
}

/// `prepare` gives the dialog, and what to plan at once.
pub fn show(
    state: &mut State,
    prepare: impl FnOnce(&State) -> Result<(Change, Option<Question>), String>,
) -> Vec<Effect> {
    // One change at a time: its keys lead back to the one under way.
    if let Some(change) = state.background.take() {
        state.dialog = Some(Dialog::Change(change));
        return Vec::new();
    }
    match allow_changes(state).and_then(|()| prepare(state)) {
        Ok((mut change, question)) => {
            let effects = question.map(|question| change::ask(&mut change, question, None));
            state.dialog = Some(Dialog::Change(Box::new(change)));
            effects.unwrap_or_default()
        }
        Err(why) => {
            state.notify(Err(why));
            Vec::new()
        }
    }
}

pub fn allow_changes(state: &State) -> Result<(), String> {
    let guards = state
        .source
        .guards
        .as_ref()
        .ok_or("A recording cannot be changed")?;
    if state.kept.shows_moment {
        let now = state.keymap.label(Action::Pause);
        return Err(format!(
            "This is a past moment; {now} returns to the present"
        ));
    }
    guards
        .allow_writing()
        .map_err(|refusal| refusal.to_string())
}

fn opened(state: &State, action: Action) -> Result<(Change, Option<Question>), String> {
    if action == Action::Undo {
        let entry = state
            .lists
            .journal
            .selected()
            .filter(|_| state.pane() == Pane::Journal);
        let question = entry.map_or(Question::UndoLast, |entry| {
            Question::Request(Box::new(Request::undo((**entry).clone())))
        });
        return Ok((
            Change::new(entry.map(|entry| entry.group.clone()), Intent::Undo),
            Some(question),
        ));
    }

    let (group, partition) = match (&state.viewer, state.pane()) {
        (Some(viewer), _) => (
            viewer.group.as_ref().and_then(|id| state.view.group(id)),
            Some(&viewer.request.partition),
        ),
        (None, Pane::Groups | Pane::Partitions) => {
            (state.group(), state.lists.partitions.selected())
        }
        _ => (None, None),
    };
    let group = group.ok_or("Select a group in the groups view first")?;
    let no_partition = || format!("{} has no partitions", group.id);
    let record = state
        .viewer
        .as_ref()
        .and_then(|viewer| viewer.records.selected());
    let mut change = Change::new(Some(group.id.clone()), Intent::Skip);
    let planned = match (action, partition.cloned(), record) {
        (Action::Reset, ..) => {
            change.intent = Intent::Reset(None, None);
            offer_scopes(state, &mut change, group, partition, "whole group");
            None
        }
        (Action::Delete, ..) => {
            change.intent = Intent::Delete;
            offer_scopes(state, &mut change, group, partition, "the group itself");
            change::action_of(&change)
        }
        (_, None, _) => return Err(no_partition()),
        (Action::Commit, Some(partition), Some(record)) => {
            Some(reset::Action::SkipPast(partition, record.offset))
        }
        (Action::Commit, Some(partition), None) => {
            let row = group.partition(&partition);
            let suggestion = row
                .and_then(|row| group.position(row).or(row.committed))
                .filter(|offset| *offset >= 0);
            change.stage = Stage::Typing(Field {
                kind: FieldKind::Offset,
                input: Input::new(
                    suggestion
                        .map(|offset| offset.to_string())
                        .unwrap_or_default(),
                ),
                is_suggestion: true,
            });
            change.intent = Intent::Commit(partition);
            None
        }
        (_, Some(partition), _) => Some(reset::Action::Skip(partition, 1)),
    };
    let question = planned.and_then(|action| change::question(state, &change, action));
    Ok((change, question))
}

/// From the narrowest to the widest. What the keys were last moving in is selected.
fn offer_scopes(
    state: &State,
    change: &mut Change,
    group: &GroupView,
    partition: Option<&TopicPartition>,
    whole: &str,
) {
    let mut scopes = Vec::new();
    if !state.marks.is_empty() && state.viewer.is_none() {
        let label = human::counted(state.marks.len(), "marked partition");
        scopes.push((label, Selection::partitions(state.marks.iter().cloned())));
    }
    let is_narrow = !scopes.is_empty() || state.pane() != Pane::Groups;
    if let Some(partition) = partition {
        scopes.push((
            partition.to_string(),
            Selection::partitions([partition.clone()]),
        ));
        scopes.push((
            format!("topic {}", partition.topic),
            Selection::topic(partition.topic.clone()),
        ));
    }
    scopes.push((whole.to_owned(), Selection::Group));
    change.scopes.replace(scopes, |_, _| false);
    if !is_narrow || group.partitions.is_empty() {
        change.scopes.cursor.select(usize::MAX);
    }
}
