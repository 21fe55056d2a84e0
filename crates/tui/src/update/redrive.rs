//! Keeps the counts of dead letters fresh, and takes the keys of the dialog that sends them back.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_common::model::{Offset, TopicName};
use lagtop_watch::{
    lag::TopicView,
    reset::{
        self, Progress,
        redrive::{CHECKPOINTS, Choice, Redrive, Waiting, is_dead_letter_topic},
    },
};
use tui_input::Input;

use super::{Effect, dialogs::edit, start_change::allow_changes};
use crate::{
    keymap::Key,
    state::{Dialog, RedriveStage, Redriving, State},
};

const RECOUNT_AFTER: Duration = Duration::from_secs(15);
/// Letters a second; 0 is as fast as they go.
const RATES: [u32; 4] = [0, 1_000, 100, 10];

/// Only topics that have changed are read again, and all once somebody has sent letters back.
pub fn recount(state: &mut State) -> Option<Effect> {
    let is_early = |asked| state.now.since(asked) < RECOUNT_AFTER;
    if state.dead_letters.asked_at.is_some_and(is_early)
        || state.is_replay()
        || state.kept.shows_moment
        || state.feed.view.is_none()
    {
        return None;
    }
    let mark = |topic: &TopicView| {
        let logs = topic.topic.partitions.iter().flatten();
        logs.flat_map(|log| [log.start, log.stable])
            .fold(0, Offset::wrapping_add)
    };
    let sent = state.topic(&CHECKPOINTS.into()).map_or(0, mark);
    let topics = state
        .view
        .topics
        .iter()
        .filter(|it| is_dead_letter_topic(&it.name));
    let marks = topics
        .map(|it| (it.name.clone(), mark(it).wrapping_add(sent)))
        .collect();
    let known = &mut state.dead_letters;
    let before = std::mem::replace(&mut known.asked, marks);
    known
        .waiting
        .retain(|name, _| known.asked.contains_key(name));
    known.asked_at = Some(state.now);
    let changed = known
        .asked
        .iter()
        .filter(|(name, mark)| before.get(*name) != Some(mark));
    let changed = Vec::from_iter(changed.map(|(name, _)| name.clone()));
    (!changed.is_empty()).then_some(Effect::CountLetters(changed))
}

pub fn counted(state: &mut State, all: Vec<Waiting>) {
    for waiting in all {
        if waiting.unknown.is_some() {
            state.dead_letters.asked.remove(&waiting.topic);
        }
        (state.dead_letters.waiting).insert(waiting.topic.clone(), waiting);
    }
}

pub fn start(state: &mut State) -> Vec<Effect> {
    let topic = allow_changes(state).and_then(|()| match state.background {
        Some(_) => Err("A change is under way; let it end, or cancel it".to_owned()),
        None => (state.topic_to_redrive().cloned())
            .ok_or("Select a dead-letter topic, or a group whose dead letters wait".to_owned()),
    });
    match topic {
        Ok(topic) => read(
            state,
            Choice {
                topic,
                ..Choice::default()
            },
            Vec::new(),
        ),
        Err(why) => {
            state.notify(Err(why));
            Vec::new()
        }
    }
}

fn read(state: &mut State, choice: Choice, exceptions: Vec<String>) -> Vec<Effect> {
    let (effect, stage) = (
        Effect::PlanRedrive(Some(choice.clone())),
        RedriveStage::Reading,
    );
    state.dialog = Some(Dialog::Redrive(Box::new(Redriving {
        choice,
        exceptions,
        stage,
    })));
    vec![effect]
}

pub fn planned(state: &mut State, choice: &Choice, plan: Result<Arc<Redrive>, reset::Error>) {
    let Some(Dialog::Redrive(dialog)) = &mut state.dialog else {
        return;
    };
    match plan {
        _ if dialog.choice != *choice || !matches!(dialog.stage, RedriveStage::Reading) => {}
        Ok(plan) => {
            if dialog.exceptions.is_empty() {
                dialog.exceptions = plan.exceptions();
            }
            dialog.stage = RedriveStage::Preview(plan);
        }
        Err(error) => {
            state.dialog = None;
            state.notify(Err(error.to_string()));
        }
    }
}

/// As with an offset change, a key that a preview does not offer closes it.
pub fn press(state: &mut State, mut dialog: Box<Redriving>, event: KeyEvent) -> Vec<Effect> {
    let (letter, mut effects) = (Key::from(event).letter(), Vec::new());
    let mut send = |plan, typed| {
        effects.push(Effect::Redrive(plan, typed));
        RedriveStage::Sending(Progress::Applying)
    };
    dialog.stage = match dialog.stage {
        RedriveStage::Preview(plan) if letter == Some('y') && plan.has_work() => {
            match state.is_protected() {
                true => RedriveStage::Naming(plan, Input::default()),
                false => send(plan, None),
            }
        }
        RedriveStage::Naming(plan, typed) if event.code == KeyCode::Enter => {
            send(plan, Some(typed.into()))
        }
        RedriveStage::Naming(plan, mut typed) if event.code != KeyCode::Esc => {
            edit(&mut typed, event);
            RedriveStage::Naming(plan, typed)
        }
        RedriveStage::Reading | RedriveStage::Preview(_)
            if let Some(key @ ('e' | 'p')) = letter =>
        {
            let Redriving {
                mut choice,
                exceptions,
                ..
            } = *dialog;
            if key == 'e' {
                let shown = choice.error.map(|it| it.pattern());
                let next = exceptions
                    .iter()
                    .position(|it| Some(it) == shown.as_ref())
                    .map_or(0, |it| it + 1);
                choice.error = exceptions.get(next).and_then(|it| it.parse().ok());
            } else {
                let rate = choice.rate.map_or(0, NonZeroU32::get);
                let next = RATES.iter().skip_while(|it| **it != rate).nth(1);
                choice.rate = next.copied().and_then(NonZeroU32::new);
            }
            return read(state, choice, exceptions);
        }
        RedriveStage::Reading if letter == Some('y') => RedriveStage::Reading,
        RedriveStage::Sending(progress) => {
            effects.extend((event.code == KeyCode::Esc).then_some(Effect::CancelApply));
            RedriveStage::Sending(progress)
        }
        _ => {
            state.notify(Ok("Nothing was sent".into()));
            return vec![Effect::PlanRedrive(None)];
        }
    };
    state.dialog = Some(Dialog::Redrive(dialog));
    effects
}

pub fn progressed(state: &mut State, progress: Progress) {
    if let Some(Dialog::Redrive(dialog)) = &mut state.dialog {
        dialog.stage = RedriveStage::Sending(progress);
    }
}

pub fn ended(state: &mut State, topic: TopicName, outcome: Result<String, String>) -> Vec<Effect> {
    state.dialog.take_if(|it| matches!(it, Dialog::Redrive(_)));
    state.notify(outcome);
    let is_counted = is_dead_letter_topic(&topic);
    Vec::from_iter(is_counted.then(|| Effect::CountLetters(vec![topic])))
}
