//! Keeps the incidents and the stored lag fresh, and goes to an incident's moment and back.

use std::{sync::Arc, time::Duration};

use lagtop_common::model::{GroupId, Timestamp};
use lagtop_watch::{
    lag::View,
    monitor::{Block, Control, Grid, Incident, PlaybackControl},
};

use super::{Effect, actions, show_newest_view};
use crate::{
    state::{State, Summary, Tab},
    widgets::{figures::clock, window::Window},
};

const INCIDENTS_REREAD: Duration = Duration::from_secs(2);
/// Another lagtop may have written the moments before this one began by then.
const LAG_REREAD: Duration = Duration::from_secs(25);
/// About as many as the widest chart has dots.
const CELLS: u32 = 400;

pub fn reread_incidents(state: &mut State) -> Option<Effect> {
    let is_due =
        (state.kept.asked_at).is_none_or(|asked| state.now.since(asked) >= INCIDENTS_REREAD);
    (state.tab == Tab::Incidents && is_due).then(|| {
        state.kept.asked_at = Some(state.now);
        Effect::ReadIncidents
    })
}

pub fn show_incidents(
    state: &mut State,
    incidents: Vec<Incident>,
    searched_until: Option<Timestamp>,
) {
    state.kept.incidents = Some(incidents.into_iter().rev().map(Arc::new).collect());
    state.kept.searched_until = searched_until;
    state.relist();
}

/// For the groups on screen, one read at a time.
pub fn reread_lag(state: &mut State) -> Option<Effect> {
    if !state.source.has_store || state.kept.is_reading_lag {
        return None;
    }
    let cluster = state.view.cluster_id.clone()?;
    let (mut groups, window) = match state.incident() {
        Some(incident) => (
            Vec::from_iter(incident.group.clone()),
            state.window_on(incident),
        ),
        None => {
            let charted = state.charted_group().map(|it| it.id.clone());
            let groups = state.watched.iter().cloned().chain(charted);
            let (end, span) = (
                state.view.taken_at,
                state.wanted_span().max(state.window().span),
            );
            (groups.collect(), Window { end, span })
        }
    };
    groups.sort();
    groups.dedup();
    let is_near = |a: Timestamp, b: Timestamp| a.max(b).since(a.min(b)) < LAG_REREAD;
    let still_serves = |(asked, then): &(Vec<GroupId>, Window)| {
        *asked == groups
            && is_near(then.end, window.end)
            && is_near(then.end - then.span, window.end - window.span)
    };
    if state.kept.lag_asked.as_ref().is_some_and(still_serves) {
        return None;
    }
    state.kept.lag_asked = Some((groups.clone(), window));
    state.kept.is_reading_lag = true;
    // Cell edges stay at fixed times, so that a new read does not make the chart shimmer.
    let step = Duration::from_secs((window.span / CELLS).as_secs() + 1);
    let first = window.end - window.span;
    let start = Timestamp(first.0 - first.0.rem_euclid(step.as_millis() as i64));
    let cells = window.end.since(start).div_duration_f64(step) as u32 + 1;
    Some(Effect::ReadKept(
        cluster,
        groups,
        Grid { start, step, cells },
    ))
}

pub fn show_lag(state: &mut State, lag: Block) {
    (state.kept.lag, state.kept.is_reading_lag) = (Some(lag), false);
    state.fit_zoom();
}

/// To the moment of its highest lag. One that goes on is best seen live.
pub fn open(state: &mut State) -> Vec<Effect> {
    let Some(incident) = state.incident().cloned() else {
        return Vec::new();
    };
    state.lists.incidents.cursor.chosen = true;
    let at = incident.peak_at;
    if state.is_replay() {
        state.kept.wanted_moment = Some(at);
        let pause = Effect::Monitor(Control::Playback(PlaybackControl::PauseAt(at)));
        if state.view.taken_at == at {
            arrive(state);
        }
        return vec![pause];
    }
    if incident.end.is_none() {
        arrive(state);
        return Vec::new();
    }
    state.kept.wanted_moment = Some(at);
    let time = clock(at, state.now, &state.zone);
    state.notify(Ok(format!("Rebuilding {time}…")));
    vec![Effect::ReadMoment(at)]
}

pub fn show_moment(state: &mut State, at: Timestamp, view: Result<Arc<View>, String>) {
    if state.kept.wanted_moment != Some(at) || state.dialog.is_some() {
        return;
    }
    match view {
        Err(why) => state.notify(Err(format!("That moment cannot be rebuilt: {why}"))),
        Ok(view) => {
            (state.paused, state.kept.shows_moment, state.notice) = (true, true, None);
            state.summary = Summary::of(&view);
            state.view = view;
            state.fit_zoom();
            arrive(state);
        }
    }
}

/// Shows the selected incident's group, in the view that is on screen.
pub fn arrive(state: &mut State) {
    let group = state.incident().and_then(|it| it.group.clone());
    actions::show(state, Tab::Groups);
    if let Some(group) = group {
        actions::go_to_group(state, &group);
    }
}

pub fn leave_moment(state: &mut State) {
    if std::mem::take(&mut state.kept.shows_moment) {
        state.paused = false;
        show_newest_view(state);
    }
}
