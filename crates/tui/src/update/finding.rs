//! Going to an offset or a time in the viewer, and searching its partition a stretch at a time.

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_client::records::Searched;
use lagtop_common::model::{Offset, TopicPartition, human::exact};
use lagtop_watch::reset::typed;

use super::{Effect, dialogs::edit, viewer::go_to};
use crate::{
    action::Action,
    state::{Dialog, Look, Prompt, Search, Sight, State, Viewer},
};

pub fn press(state: &mut State, mut prompt: Prompt, event: KeyEvent) -> Vec<Effect> {
    let text = prompt.input.value().trim().to_owned();
    prompt.mistake = None;
    match event.code {
        KeyCode::Esc => return Vec::new(),
        KeyCode::Enter if text.is_empty() => return Vec::new(),
        KeyCode::Enter if !prompt.is_place => return start(state, Some(text), false),
        KeyCode::Enter => match jump(state, &text) {
            Ok(effects) => return effects,
            Err(mistake) => prompt.mistake = Some(mistake),
        },
        KeyCode::Tab | KeyCode::BackTab => prompt.is_place = !prompt.is_place,
        _ => drop(edit(&mut prompt.input, event)),
    }
    state.dialog = Some(Dialog::Find(prompt));
    Vec::new()
}

fn jump(state: &mut State, place: &str) -> Result<Vec<Effect>, String> {
    let Some(viewer) = &state.viewer else {
        return Ok(Vec::new());
    };
    let (partition, log) = (viewer.request.partition.clone(), viewer.bounds);
    let Ok(offset) = typed::offset(place) else {
        return Ok(vec![Effect::Look(Look::Time(
            partition,
            typed::local_time(place, state.now, &state.zone)?,
        ))]);
    };
    match (log.start..=log.end).contains(&offset) {
        true => Ok(go_to(state, offset)),
        false => Err(format!(
            "the log runs from {} to {}",
            exact(log.start),
            exact(log.end)
        )),
    }
}

pub fn seen(state: &mut State, sight: Sight) -> Vec<Effect> {
    match sight {
        Sight::Time(partition, found) => found_time(state, &partition, found),
        Sight::Search(search, result) => searched(state, search, result),
        Sight::Closer(partition, mut closer) => {
            let viewer = state
                .viewer
                .as_mut()
                .filter(|it| it.request.partition == partition);
            for (offset, insight) in viewer.into_iter().flat_map(|it| &mut it.insights) {
                if let Some(closer) = closer.remove(offset) {
                    *insight = closer;
                }
            }
            Vec::new()
        }
    }
}

fn found_time(
    state: &mut State,
    partition: &TopicPartition,
    found: Result<Option<Offset>, String>,
) -> Vec<Effect> {
    if (state.viewer.as_ref()).is_none_or(|viewer| viewer.request.partition != *partition) {
        return Vec::new();
    }
    match found {
        Ok(Some(offset)) => return go_to(state, offset),
        Ok(None) => state.notify(Err("No record is that recent".into())),
        Err(why) => state.notify(Err(format!("That time cannot be looked up: {why}"))),
    }
    Vec::new()
}

/// Without `text`, the last search goes on: from where it ended in vain, or else from the selection.
pub fn start(state: &mut State, text: Option<String>, backwards: bool) -> Vec<Effect> {
    let Some(viewer) = &mut state.viewer else {
        return Vec::new();
    };
    let is_new = text.is_some();
    let Some(text) = text.or_else(|| viewer.sought.clone()) else {
        state.dialog = Some(Dialog::Find(Prompt::default()));
        return Vec::new();
    };
    let selected = viewer.records.selected().filter(|_| !viewer.is_loading);
    let at = selected.map_or(viewer.request.select, |record| record.offset);
    let searched = (viewer.search.take()).filter(|last| !is_new && last.backwards == backwards);
    let searched = searched.map(|last| last.done());
    let (log, skips_own) = (viewer.bounds, Offset::from(!is_new));
    let offsets = match (backwards, searched) {
        (true, Some(done)) if done.end == at => log.start..done.start,
        (true, _) => log.start..at,
        (false, Some(done)) if (at..=at + 1).contains(&done.start) => done.end..log.end,
        (false, _) => log.start.max(at.saturating_add(skips_own))..log.end,
    };
    viewer.sought = Some(text.clone());
    let partition = viewer.request.partition.clone();
    go_on(state, Search::new(partition, text, offsets, backwards))
}

fn searched(
    state: &mut State,
    mut search: Search,
    result: Result<Searched, String>,
) -> Vec<Effect> {
    let is_awaited = |viewer: &&mut Viewer| viewer.searching() == Some(&search);
    let Some(viewer) = state.viewer.as_mut().filter(is_awaited) else {
        return Vec::new();
    };
    viewer.search = None;
    match result {
        Ok(Searched {
            found: Some(offset),
            ..
        }) => go_to(state, offset),
        Ok(Searched { obstacle, .. }) => {
            search.obstacle = search.obstacle.or(obstacle);
            search.advance();
            go_on(state, search)
        }
        Err(why) => {
            state.notify(Err(format!("The search stopped: {why}")));
            Vec::new()
        }
    }
}

fn go_on(state: &mut State, search: Search) -> Vec<Effect> {
    let Some(viewer) = &mut state.viewer else {
        return Vec::new();
    };
    viewer.search = Some(search.clone());
    if !search.left.is_empty() {
        return vec![Effect::Look(Look::Search(search))];
    }
    let (log, done) = (viewer.bounds, search.done());
    let [next, previous] =
        [Action::NextIncident, Action::PreviousIncident].map(|it| state.keymap.label(it));
    let (end, advice) = match search.backwards {
        true if done.start > log.start => (exact(done.start), format!("{previous} searches on")),
        true => (
            "the log's start".to_owned(),
            format!("{next} searches forwards"),
        ),
        false if done.end < log.end => (exact(done.end - 1), format!("{next} searches on")),
        false => (
            "the log's end".to_owned(),
            format!("{previous} searches backwards"),
        ),
    };
    let undecoded = (search.obstacle).map(|why| format!(". Some records were not decoded: {why}"));
    let (text, undecoded) = (search.text, undecoded.unwrap_or_default());
    state.notify(Err(format!(
        "No {text:?} from here to {end}; {advice}{undecoded}"
    )));
    Vec::new()
}

/// `None` if no search is under way.
pub fn stop(state: &mut State) -> Option<Vec<Effect>> {
    let viewer = state
        .viewer
        .as_mut()
        .filter(|it| it.searching().is_some())?;
    viewer.search.as_mut()?.is_stopped = true;
    state.notify(Ok("Search stopped".into()));
    Some(vec![Effect::StopSearch])
}
