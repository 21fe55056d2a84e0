//! Asks why the selected group is in trouble, and leads from the answer to the preview of a fix.

use lagtop_common::model::GroupId;
use lagtop_explain::cause::{Task, is_worth_a_case, skipped_file};
use lagtop_watch::reset::{self, Selection, Target};

use super::{Effect, abort, change, start_change, viewer};
use crate::{
    action::Action,
    keymap::Key,
    screens::{explanation_overflow, letter_of},
    state::{Answer, Change, Dialog, Intent, Pane, Question, State},
};

pub fn open(state: &mut State) {
    let shows_a_group = matches!(state.pane(), Pane::Groups | Pane::Partitions);
    if shows_a_group && state.group().is_some() {
        state.dialog = Some(Dialog::Explanation { scroll: 0 });
    } else {
        state.notify(Err("Select a group in the groups view first".into()));
    }
}

/// Unless the explanation is open, it waits for a tick: moving through the groups asks about none of them.
pub fn inquire(state: &mut State, is_tick: bool) -> Option<Effect> {
    let is_open = matches!(state.dialog, Some(Dialog::Explanation { .. }));
    let group = state.group()?;
    let is_shown = matches!(state.pane(), Pane::Groups | Pane::Partitions);
    let is_wanted =
        is_open || (is_tick && is_shown && !state.feed.reading_past && is_worth_a_case(group));
    let is_fresh = (state.answer_for(group)).is_some_and(|it| state.age_of(it) < state.renewal());
    let is_asked = state.explanations.asked.as_ref() == Some(&group.id);
    if !is_wanted || is_fresh || is_asked {
        return None;
    }
    state.explanations.asked = Some(group.id.clone());
    state.explanations.asked.clone().map(Effect::Explain)
}

pub fn answered(state: &mut State, group: GroupId, answer: Answer) {
    let (view, explanations) = (&state.view, &mut state.explanations);
    explanations.asked.take_if(|asked| *asked == group);
    (explanations.answers)
        .retain(|id, it| view.group(id).is_some_and(|now| now.verdict == it.verdict));
    explanations.answers.insert(group, answer);
}

pub fn scroll_by(state: &mut State, scroll: usize, rows: isize) {
    let scroll = scroll
        .saturating_add_signed(rows)
        .min(explanation_overflow(state));
    state.dialog = Some(Dialog::Explanation { scroll });
}

/// A key that it does not offer closes it.
pub fn press(state: &mut State, scroll: usize, key: Key, distance: Option<isize>) -> Vec<Effect> {
    let Some(group) = state.group() else {
        return Vec::new();
    };
    let causes = state
        .answer_for(group)
        .into_iter()
        .flat_map(|it| &it.diagnosis.causes);
    let mut tasks = causes.flat_map(|it| &it.next).map(|step| &step.task);
    let task = tasks.find(|task| letter_of(task).is_some_and(|(it, _)| Some(it) == key.letter()));
    let id = group.id.clone();
    if let Some(task) = task.cloned() {
        return take_step(state, id, task);
    } else if let Some(rows) = distance {
        scroll_by(state, scroll, rows);
    } else if state.keymap.action(key) == Some(Action::Copy) {
        state.dialog = Some(Dialog::Explanation { scroll });
        state.notify(Ok("Copied as Markdown".into()));
        return vec![Effect::CopyExplanation];
    }
    Vec::new()
}

fn take_step(state: &mut State, group: GroupId, task: Task) -> Vec<Effect> {
    let mut change = Change::new(Some(group), Intent::Skip);
    let question = match task {
        Task::View(partition, offset) => {
            state.lists.partitions.select_where(|it| *it == partition);
            state.lists.partitions.cursor.chosen = true;
            // The page at the commit is not the one that is wanted.
            viewer::open(state);
            return viewer::go_to(state, offset);
        }
        Task::Skip(partition, past) => {
            change.dead_letters.file = Some(skipped_file(&partition.topic).into());
            change::question(state, &change, reset::Action::SkipPast(partition, past))
        }
        Task::Undo(id) => {
            change.intent = Intent::Undo;
            Some(Question::Undo(id))
        }
        Task::ResetAsOf(time) => {
            change.intent = Intent::Reset(Some('a'), Some(Target::AsOf(time)));
            (change.scopes).replace(vec![("whole group".into(), Selection::Group)], |_, _| false);
            change::action_of(&change).and_then(|action| change::question(state, &change, action))
        }
        Task::Abort(partition) => return abort::start(state, partition),
        Task::Lag | Task::History | Task::Topics | Task::Why(_) | Task::Restart(_) => {
            return Vec::new();
        }
    };
    start_change::show(state, |_| Ok((change, question)))
}
