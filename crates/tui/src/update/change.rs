//! The steps of a change's dialog. Only a plan that is on screen can be applied, and only by an answer that
//! [`consent`](super::consent) has let through. A key that the dialog does not offer closes it, so that text
//! typed into the wrong window seldom leaves one open.

use std::{sync::Arc, time::Duration};

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_watch::{
    reset,
    reset::{
        Consent, DEFAULT_WATCH, Live, Mode, Plan, Progress, Request, Seen, Selection, Target, typed,
    },
};
use tui_input::Input;

use super::{Effect, dead_letter, dialogs::edit};
use crate::{
    keymap::Key,
    state::{
        ARMED_FOR, CHOICES, Change, Choice, Dialog, Field, FieldKind, Intent, Question, Stage,
        State,
    },
};

pub fn press(
    state: &mut State,
    mut change: Box<Change>,
    event: KeyEvent,
    distance: Option<isize>,
) -> Vec<Effect> {
    let key = Key::from(event);
    let is_typing = matches!(change.stage, Stage::Typing(_) | Stage::Naming(..));
    let declines =
        key.code == KeyCode::Esc || (!is_typing && matches!(key.letter(), Some('n' | 'q')));
    let is_offered = is_offered(&change, key, distance);
    let mut effects = Vec::new();
    match &mut change.stage {
        Stage::Applying { .. } if key.code == KeyCode::Enter => {
            state.background = Some(change);
            return effects;
        }
        Stage::Applying { .. } if key.code == KeyCode::Esc => effects.push(Effect::CancelApply),
        Stage::Done(_) if declines || key.code == KeyCode::Enter => return effects,
        Stage::Applying { .. } | Stage::Done(_) => {
            change.rows.cursor.move_by(distance.unwrap_or(0))
        }
        Stage::Warned(plan) | Stage::Naming(plan, ..) if declines => {
            (change.stage, change.problem) = (Stage::Preview(Arc::clone(plan)), None);
        }
        Stage::Typing(_) if declines && matches!(change.intent, Intent::Reset(..)) => {
            (change.stage, change.intent, change.problem) =
                (Stage::Open, Intent::Reset(None, None), None);
        }
        Stage::Typing(_) if declines && change.intent == Intent::Skip => {
            effects = dead_letter::submit(&mut change, None)
        }
        _ if declines => return effects,
        Stage::Typing(field) if key.code == KeyCode::Enter => {
            let field = field.clone();
            effects = submit(state, &mut change, field);
        }
        Stage::Typing(field) => {
            if std::mem::take(&mut field.is_suggestion) && key.letter().is_some() {
                field.input.reset();
            }
            edit(&mut field.input, event);
            change.problem = None;
        }
        Stage::Naming(plan, mode, input) if key.code == KeyCode::Enter => {
            let (plan, consent) = (
                Arc::clone(plan),
                Consent {
                    mode: *mode,
                    typed: Some(input.value().to_owned()),
                },
            );
            effects = apply(state, &mut change, plan, consent);
        }
        Stage::Naming(_, _, input) => {
            edit(input, event);
            change.problem = None;
        }
        _ if !is_offered => {
            state.notify(Err(format!(
                "Closed, as {key} is not one of its keys; nothing was changed"
            )));
            return effects;
        }
        Stage::Warned(plan) => {
            let force = matches!(plan.live(), Live::NeedsForce(_));
            if key.letter() == Some(if force { 'F' } else { 'y' }) {
                let (plan, mode) = (
                    Arc::clone(plan),
                    Mode::Live {
                        force,
                        watch: DEFAULT_WATCH,
                        timeout: Some(ARMED_FOR),
                    },
                );
                effects = agree(state, &mut change, plan, mode);
            }
        }
        Stage::Preview(plan)
            if change.intent == Intent::Skip && matches!(key.letter(), Some('d' | 's')) =>
        {
            let is_topic = key.letter() == Some('d');
            change.stage = Stage::Typing(dead_letter::field(
                state,
                plan,
                &change.dead_letters,
                is_topic,
            ));
            change.problem = None;
        }
        Stage::Preview(plan) if key.letter() == Some('m') => {
            change.keeps_metadata = !plan.keeps_metadata();
            if let Some(Question::Request(mut request)) = change.question.clone() {
                request.keeps_metadata = change.keeps_metadata;
                effects = ask(&mut change, Question::Request(request), None);
            }
        }
        Stage::Preview(plan) if matches!(key.letter(), Some('y' | 'w' | 'L')) => {
            let plan = Arc::clone(plan);
            effects = decide(state, &mut change, plan, key.letter());
        }
        Stage::Open | Stage::Planning(_) | Stage::Preview(_) => {
            effects = choose(state, &mut change, key, distance)
        }
    }
    state.dialog = Some(Dialog::Change(change));
    effects
}

/// Before the change is agreed to. An answer that does not fit the plan counts, and is told why not.
pub fn is_offered(change: &Change, key: Key, distance: Option<isize>) -> bool {
    let is_choice = |letter| {
        matches!(change.intent, Intent::Reset(..))
            && CHOICES.iter().any(|choice| choice.0 == letter)
    };
    match (&change.stage, key.letter()) {
        (Stage::Warned(_), letter) => matches!(letter, Some('y' | 'F')),
        (Stage::Planning(_) | Stage::Preview(_), Some('y')) => true,
        (Stage::Preview(plan), Some('w')) => plan.can_wait(),
        (Stage::Preview(plan), Some('L')) => plan.is_blocked() || plan.live() != Live::Possible,
        (Stage::Preview(plan), Some('m')) => plan.moves_metadata(),
        (Stage::Preview(_), Some('d' | 's')) if change.intent == Intent::Skip => true,
        (_, Some(letter)) if is_choice(letter) => true,
        // Every other letter that stayed would let more words through to their `y`.
        (_, Some(letter)) => matches!(letter, 'j' | 'k') && change.plan().is_some(),
        _ => {
            let switches_scope = matches!(
                key.code,
                KeyCode::Tab | KeyCode::BackTab | KeyCode::Left | KeyCode::Right
            );
            distance.is_some() || (switches_scope && change.scopes.rows().len() > 1)
        }
    }
}

/// Picks another scope or target.
fn choose(state: &State, change: &mut Change, key: Key, distance: Option<isize>) -> Vec<Effect> {
    let scopes = change.scopes.rows().len();
    let choice = CHOICES
        .iter()
        .find(|(letter, ..)| key.letter() == Some(*letter));
    match (key.code, choice) {
        (KeyCode::Tab | KeyCode::Right | KeyCode::BackTab | KeyCode::Left, _) if scopes > 1 => {
            let step = if matches!(key.code, KeyCode::Tab | KeyCode::Right) {
                1
            } else {
                scopes - 1
            };
            change
                .scopes
                .cursor
                .select((change.scopes.cursor.index() + step) % scopes);
        }
        (_, Some((letter, _, choice))) if matches!(change.intent, Intent::Reset(..)) => {
            let target = match *choice {
                Choice::Earliest => Some(Target::Earliest),
                Choice::Latest => Some(Target::Latest),
                Choice::HourAgo => Some(Target::Time(state.now - Duration::from_hours(1))),
                Choice::Typed(kind) => {
                    change.stage = Stage::Typing(Field {
                        kind,
                        input: Input::default(),
                        is_suggestion: false,
                    });
                    None
                }
            };
            change.intent = Intent::Reset(Some(*letter), target);
        }
        _ => {
            change.rows.cursor.move_by(distance.unwrap_or(0));
            return Vec::new();
        }
    }
    change.problem = None;
    let question = action_of(change).and_then(|action| question(state, change, action));
    question.map_or_else(Vec::new, |question| ask(change, question, None))
}

fn submit(state: &State, change: &mut Change, field: Field) -> Vec<Effect> {
    let text = field.input.value().trim();
    let target = match field.kind {
        FieldKind::Offset => typed::offset(text).map(Target::Offset),
        FieldKind::Shift => typed::shift(text).map(Target::Shift),
        FieldKind::Time => typed::local_time(text, state.now, &state.zone).map(Target::Time),
        FieldKind::AsOf => typed::local_time(text, state.now, &state.zone).map(Target::AsOf),
        FieldKind::Group => Ok(Target::Group(text.into())),
        FieldKind::DeadLetter | FieldKind::File => return dead_letter::submit(change, Some(field)),
    };
    let action = match (target, &mut change.intent) {
        (Err(mistake), _) => {
            change.problem = Some(mistake);
            return Vec::new();
        }
        (Ok(Target::Offset(offset)), Intent::Commit(partition)) => {
            Some(reset::Action::Commit(partition.clone(), offset))
        }
        (Ok(target), Intent::Reset(_, chosen)) => {
            *chosen = Some(target);
            action_of(change)
        }
        _ => None,
    };
    let question = action.and_then(|action| question(state, change, action));
    question.map_or_else(Vec::new, |question| ask(change, question, Some(field)))
}

/// What the chosen scope and target of a reset or a deletion come to.
pub fn action_of(change: &Change) -> Option<reset::Action> {
    let (_, selection) = change.scopes.selected()?;
    match (&change.intent, selection.clone()) {
        (Intent::Reset(_, target), selection) => {
            Some(reset::Action::Reset(selection, target.clone()?))
        }
        (Intent::Delete, Selection::Group) => Some(reset::Action::DeleteGroup),
        (Intent::Delete, selection) => Some(reset::Action::DeleteOffsets(selection)),
        _ => None,
    }
}

pub fn question(state: &State, change: &Change, action: reset::Action) -> Option<Question> {
    let group = change.group.clone()?;
    let seen = state.view.group(&group).map(Seen::of).unwrap_or_default();
    Some(Question::Request(Box::new(Request {
        seen,
        keeps_metadata: change.keeps_metadata,
        dead_letters: change.dead_letters.clone(),
        ..Request::new(group, action)
    })))
}

pub fn ask(change: &mut Change, question: Question, typed: Option<Field>) -> Vec<Effect> {
    (change.stage, change.question) = (Stage::Planning(typed), Some(question.clone()));
    vec![Effect::Plan(question)]
}

pub fn planned(state: &mut State, question: &Question, plan: Result<Arc<Plan>, reset::Error>) {
    let Some(Dialog::Change(change)) = &mut state.dialog else {
        return;
    };
    let Stage::Planning(typed) = &mut change.stage else {
        return;
    };
    if change.question.as_ref() != Some(question) {
        return;
    }
    match plan {
        Ok(plan) => {
            change.group = Some(plan.group.clone());
            if let Question::Request(request) = question {
                change.dead_letters.clone_from(&request.dead_letters);
            }
            change.show_rows(plan.steps.len());
            change.stage = Stage::Preview(plan);
        }
        Err(error) => {
            change.stage = typed.take().map_or(Stage::Open, Stage::Typing);
            change.problem = Some(error.to_string());
        }
    }
}

/// Answers the preview: now, when the group is empty, or live.
fn decide(
    state: &State,
    change: &mut Change,
    plan: Arc<Plan>,
    letter: Option<char>,
) -> Vec<Effect> {
    change.problem = None;
    match (letter, plan.live()) {
        (Some('y'), _) if plan.is_blocked() => {
            change.problem = Some("not while the group has members; nothing was changed".into())
        }
        (Some('y'), _) => return agree(state, change, plan, Mode::Now),
        (Some('w'), _) => {
            return agree(
                state,
                change,
                plan,
                Mode::WhenEmpty {
                    timeout: Some(ARMED_FOR),
                },
            );
        }
        (Some('L'), Live::Impossible(why)) => change.problem = Some(why),
        (Some('L'), live) if plan.is_blocked() || live != Live::Possible => {
            change.stage = Stage::Warned(plan)
        }
        _ => {}
    }
    Vec::new()
}

fn agree(state: &State, change: &mut Change, plan: Arc<Plan>, mode: Mode) -> Vec<Effect> {
    if state.is_protected() {
        change.stage = Stage::Naming(plan, mode, Input::default());
        return Vec::new();
    }
    apply(state, change, plan, Consent { mode, typed: None })
}

fn apply(state: &State, change: &mut Change, plan: Arc<Plan>, consent: Consent) -> Vec<Effect> {
    // The changer checks again; asking here leaves a mistyped name on screen to be corrected.
    let mistyped = consent
        .typed
        .as_ref()
        .filter(|typed| **typed != *plan.group);
    change.problem = mistyped.map(|_| "that is not the group's name".to_owned());
    if change.problem.is_some() {
        return Vec::new();
    }
    change.stage = Stage::Applying {
        plan: Arc::clone(&plan),
        progress: Progress::default(),
        since: state.now,
    };
    vec![Effect::Apply(plan, consent)]
}
