//! Turns an event into the next state and a list of effects. Pure: no clock, no terminal, no network.

mod abort;
mod actions;
mod applying;
mod change;
mod consent;
mod copy;
mod dead_letter;
mod dialogs;
mod explanation;
mod finding;
mod kept;
mod mouse;
mod redrive;
mod silence;
mod start_change;
mod viewer;

use std::{sync::Arc, time::Duration};

use crossterm::event::{KeyEvent, MouseEvent};
use lagtop_common::model::{GroupId, Timestamp, TopicName, TopicPartition};
use lagtop_watch::{
    lag::{GroupView, View},
    monitor::{Block, Control, Feed, Grid, Incident, Silence},
    reset,
    reset::{
        Abort, Applied, Consent, Listing, Plan, Progress,
        redrive::{Choice, Redrive, Waiting},
    },
};
use ratatui::layout::Size;

use super::{
    DemoAction,
    keymap::Key,
    layout::Layout,
    state::{
        Answer, ClusterRow, GroupRow, Look, Page, PageRequest, Pane, Question, Sight, Source,
        State, Summary, Tab,
    },
};

/// Another lagtop may write to the journal, so it is read again while it is on screen.
const JOURNAL_REREAD: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub enum Event {
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    Resize(Size),
    /// Once a second, with the number of outside connections to the engine in this process.
    Tick(usize),
    /// No input is waiting, and the time has come that the state's pauses named.
    Quiet,
    Feed(Feed),
    Notice(Result<String, String>),
    Clusters(Vec<ClusterRow>),
    Switched(Source),
    Page(PageRequest, Result<Page, String>),
    Seen(Sight),
    Journal(Result<Listing, reset::Error>),
    Explained(GroupId, Answer),
    /// Oldest first, and how far a recording has been searched for them.
    Incidents(Vec<Incident>, Option<Timestamp>),
    Kept(Block),
    /// Those in force.
    Silences(Vec<Silence>),
    Moment(Timestamp, Result<Arc<View>, String>),
    Planned(Question, Result<Arc<Plan>, reset::Error>),
    AbortPlanned(TopicPartition, Result<Arc<Abort>, reset::Error>),
    LettersCounted(Vec<Waiting>),
    RedrivePlanned(Box<Choice>, Result<Arc<Redrive>, reset::Error>),
    Redriven(TopicName, Result<String, String>),
    Progress(Progress),
    Applied(Result<Box<Applied>, reset::Error>),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Quit,
    Monitor(Control),
    Copy(String),
    SaveHistory,
    Silence(Silence),
    EndSilence(u64),
    Demo(GroupId, DemoAction),
    Switch(String),
    ReadPage(PageRequest),
    Look(Look),
    StopSearch,
    ReadJournal,
    ReadIncidents,
    /// From the cluster with this id.
    ReadKept(String, Vec<GroupId>, Grid),
    ReadMoment(Timestamp),
    Explain(GroupId),
    /// That of the selected group, as Markdown.
    CopyExplanation,
    Plan(Question),
    /// The only effect that changes an offset.
    Apply(Arc<Plan>, Consent),
    CancelApply,
    PlanAbort(TopicPartition),
    /// With the topic's name, as typed for a protected cluster.
    Abort(Arc<Abort>, Option<String>),
    CountLetters(Vec<TopicName>),
    /// `None` stops the reading.
    PlanRedrive(Option<Choice>),
    Redrive(Arc<Redrive>, Option<String>),
}

pub fn update(state: &mut State, now: Timestamp, event: Event) -> Vec<Effect> {
    state.now = now;
    state.notice.take_if(|notice| notice.until <= now);
    let is_tick = matches!(event, Event::Tick(_));
    let mut effects = match event {
        Event::Key(key) => press(state, key),
        Event::Mouse(event) => mouse::handle(state, event),
        Event::Paste(text) => {
            consent::withdraw(state);
            dialogs::paste(state, &text);
            Vec::new()
        }
        Event::Resize(size) => {
            state.size = size;
            Vec::new()
        }
        Event::Tick(outside_clients) => {
            state.outside_clients = outside_clients;
            Vec::new()
        }
        Event::Quiet => consent::release(state),
        Event::Feed(feed) => {
            state.feed = feed;
            show_newest_view(state);
            Vec::from_iter(viewer::follow_transactions(state))
        }
        Event::Notice(text) => {
            state.notify(text);
            Vec::new()
        }
        Event::Clusters(clusters) => {
            state.clusters = clusters;
            Vec::new()
        }
        Event::Switched(source) => {
            state.switch_to(source);
            Vec::new()
        }
        Event::Page(request, page) => viewer::show_page(state, &request, page),
        Event::Seen(sight) => finding::seen(state, sight),
        Event::Journal(listing) => {
            show_journal(state, listing);
            Vec::new()
        }
        Event::Explained(group, answer) => {
            explanation::answered(state, group, answer);
            Vec::new()
        }
        Event::Incidents(incidents, searched_until) => {
            kept::show_incidents(state, incidents, searched_until);
            Vec::new()
        }
        Event::Silences(silences) => {
            state.kept.silences = silences;
            Vec::new()
        }
        Event::Kept(lag) => {
            kept::show_lag(state, lag);
            Vec::new()
        }
        Event::Moment(at, view) => {
            kept::show_moment(state, at, view);
            Vec::new()
        }
        Event::Planned(question, plan) => {
            change::planned(state, &question, plan);
            Vec::new()
        }
        Event::AbortPlanned(partition, plan) => {
            abort::planned(state, &partition, plan);
            Vec::new()
        }
        Event::LettersCounted(waiting) => {
            redrive::counted(state, waiting);
            Vec::new()
        }
        Event::RedrivePlanned(choice, plan) => {
            redrive::planned(state, &choice, plan);
            Vec::new()
        }
        Event::Redriven(topic, outcome) => redrive::ended(state, topic, outcome),
        Event::Progress(progress @ Progress::Redriving { .. }) => {
            redrive::progressed(state, progress);
            Vec::new()
        }
        Event::Progress(progress) => applying::progressed(state, progress),
        Event::Applied(outcome) => applying::applied(state, outcome),
    };
    consent::follow_screen(state);
    let span = state.wanted_span();
    if std::mem::replace(&mut state.told_span, span) != span {
        effects.push(Effect::Monitor(Control::Span(span)));
    }
    effects.extend(settle(state));
    effects.extend(reread_journal(state));
    effects.extend(kept::reread_incidents(state));
    effects.extend(kept::reread_lag(state));
    effects.extend(redrive::recount(state));
    effects.extend(explanation::inquire(state, is_tick));
    effects
}

fn press(state: &mut State, event: KeyEvent) -> Vec<Effect> {
    state.notice = None;
    let key = Key::from(event);
    if key == Key::INTERRUPT {
        return dialogs::quit(state);
    }
    if consent::intercepts(state, event) {
        return Vec::new();
    }
    match (state.dialog.take(), state.keymap.action(key)) {
        (Some(dialog), _) => dialogs::press(state, dialog, event),
        (None, Some(action)) => actions::perform(state, action),
        (None, None) => Vec::new(),
    }
}

fn show_newest_view(state: &mut State) {
    let Some(view) = &state.feed.view else { return };
    state.outside_clients = view.outside_clients.unwrap_or(state.outside_clients);
    if state.paused || Arc::ptr_eq(view, &state.view) {
        return;
    }
    state.view = Arc::clone(view);
    state.summary = Summary::of(&state.view);
    state.fit_zoom();
    state.relist();
    viewer::follow_log(state);
    if state.kept.wanted_moment == Some(state.view.taken_at) {
        kept::arrive(state);
    } else if state
        .feed
        .playback
        .is_some_and(|playback| !playback.playing)
    {
        select_incident(state);
    }
}

/// A replay that stops at an incident shows the group that it is about.
fn select_incident(state: &mut State) {
    let view = Arc::clone(&state.view);
    let is_new = |group: &GroupView| group.since == view.taken_at && group.is_problem();
    if state.select_group(|id| view.group(id).is_some_and(is_new)) {
        state.relist_details();
    }
}

fn show_journal(state: &mut State, listing: Result<Listing, reset::Error>) {
    match listing {
        Ok(listing) => {
            state.journal.entries = Some(listing.entries.into_iter().map(Arc::new).collect());
            state.journal.problem = listing.unreadable.into_iter().next();
        }
        Err(error) => state.journal.problem = Some(error.to_string()),
    }
    state.relist();
}

fn reread_journal(state: &mut State) -> Option<Effect> {
    let is_due = state
        .journal
        .asked_at
        .is_none_or(|asked| state.now.since(asked) >= JOURNAL_REREAD);
    (state.tab == Tab::Journal && is_due && !state.is_replay()).then(|| {
        state.journal.asked_at = Some(state.now);
        Effect::ReadJournal
    })
}

/// Fixes what each list shows, and tells the monitor when other groups or topics have come on screen.
fn settle(state: &mut State) -> impl Iterator<Item = Effect> + use<> {
    let mut topics = Vec::new();
    let mut on_screen = Vec::from_iter(state.selected_group().cloned());
    for (pane, rows) in Layout::of(state).lists(state) {
        if let Some(cursor) = state.cursor_mut(pane).filter(|_| rows.height > 0) {
            cursor.settle(rows.height.into());
        }
        if pane == Pane::Topics {
            topics = state.lists.topics.visible(rows.height).to_vec();
        } else if pane == Pane::Groups {
            let selected = state.selected_group();
            let visible = state
                .lists
                .groups
                .visible(rows.height)
                .iter()
                .filter_map(GroupRow::id);
            on_screen.extend(visible.filter(|id| Some(*id) != selected).cloned());
        }
    }
    let topics = (topics != state.lists.told_topics).then(|| {
        state.lists.told_topics.clone_from(&topics);
        Control::TopicsInSight(topics)
    });
    let groups = (on_screen != state.watched).then(|| {
        state.watched.clone_from(&on_screen);
        Control::Focus(on_screen)
    });
    topics.into_iter().chain(groups).map(Effect::Monitor)
}
