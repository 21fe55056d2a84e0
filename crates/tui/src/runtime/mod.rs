//! The event loop, and all of the dashboard's I/O. It sleeps until a key, a poll or the next second.

mod clusters;
pub(super) mod queries;
mod tasks;
mod terminal;
pub(super) mod warnings;

use std::{io, sync::Arc, time::Duration};

use clusters::Clusters;
use crossterm::event::{Event as Input, KeyEventKind};
use lagtop_common::model::{Timestamp, human};
use ratatui::layout::Size;
use tasks::Tasks;
use terminal::Terminal;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until},
};

use super::{
    Dashboard, Session, screens,
    state::{Source, State},
    theme::{ColorSupport, parse_color, to_256_colors, to_ascii},
    update::{Effect, Event, update},
};

/// Keys wait this long for a preview, so that `x` `d` at speed does what it does slowly.
const PREVIEW_GRACE: Duration = Duration::from_millis(300);
/// While input keeps coming, frames are skipped for this long at most.
const LONGEST_UNDRAWN: Duration = Duration::from_millis(30);

struct Runtime {
    dashboard: Dashboard,
    state: State,
    terminal: Terminal,
    tasks: Tasks,
    clusters: Clusters,
    keys_held_until: Option<Instant>,
    is_done: bool,
}

pub async fn run(dashboard: Dashboard, session: Session) -> io::Result<()> {
    let mut state = State::new(
        dashboard.themes.clone(),
        dashboard.keymap.clone(),
        dashboard.source(&session),
    );
    (state.zone, state.now) = (jiff::tz::TimeZone::system(), Timestamp::now());
    state.is_demo = dashboard.demo.is_some();
    let clusters = Clusters::new(dashboard.opener.clone(), &session);
    state.clusters = clusters.rows();
    if let Some(error) = dashboard.themes.skipped.first() {
        state.notify(Err(format!("Left out {error}")));
    }

    let stopped = stop_signal()?;
    let mut runtime = Runtime {
        terminal: Terminal::take(dashboard.mouse)?,
        dashboard,
        state,
        tasks: Tasks::new(session),
        clusters,
        keys_held_until: None,
        is_done: false,
    };
    let outcome = tokio::select! {
        biased;
        () = stopped => Ok(()),
        outcome = runtime.run() => outcome,
    };
    drop(runtime.terminal);
    runtime.tasks.finish().await;
    outcome
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut quit = signal(SignalKind::quit())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
            _ = quit.recv() => {}
        }
    })
}

impl Dashboard {
    fn source(&self, session: &Session) -> Source {
        let color = session
            .colour
            .as_deref()
            .and_then(|name| parse_color(name).ok());
        Source {
            name: session.name.clone(),
            color: color.filter(|_| self.colors != ColorSupport::None),
            chosen_groups: session.chosen_groups.clone(),
            listening: session.listening.clone(),
            interval: session.interval,
            has_store: session.chronicle.is_kept().is_some(),
            guards: session
                .changer
                .as_ref()
                .map(|changer| changer.guards().clone()),
        }
    }
}

impl Runtime {
    async fn run(&mut self) -> io::Result<()> {
        let mut input = terminal::input()?;
        let mut ticks = interval(Duration::from_secs(1));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.draw()?;
        let mut drawn_at = Instant::now();
        while !self.is_done {
            let held_until = self.keys_held_until;
            let due = self.state.pauses.next_due(self.state.now);
            let due_in = due.map(|due| due.since(Timestamp::now()));
            let mut came_at = None;
            let event = tokio::select! {
                received = input.recv(), if held_until.is_none() => match received {
                    Some((at, input)) => {
                        came_at = Some(at);
                        translate(input)
                    }
                    None => return Ok(()),
                },
                () = sleep(due_in.unwrap_or_default()), if due_in.is_some() => {
                    input.is_empty().then_some(Event::Quiet)
                }
                () = sleep_until(held_until.unwrap_or(drawn_at)), if held_until.is_some() => {
                    self.keys_held_until = None;
                    None
                }
                event = self.tasks.next_event() => Some(event),
                Some(opened) = self.clusters.next_wanted() => Some(self.switch_to(opened)),
                Some(warning) = self.dashboard.warnings.recv() => Some(Event::Notice(Err(warning))),
                _ = ticks.tick() => {
                    self.handle(Event::Clusters(self.clusters.rows()))?;
                    let silences = self.tasks.session.chronicle.tracked().silences.clone();
                    self.handle(Event::Silences(silences))?;
                    Some(Event::Tick(self.clusters.outside_clients()))
                }
            };
            let is_key = matches!(event, Some(Event::Key(_) | Event::Mouse(_)));
            if let Some(event) = event {
                self.handle_at(came_at.unwrap_or_else(Timestamp::now), event)?;
            }
            let more_keys = is_key && !input.is_empty() && self.keys_held_until.is_none();
            if !more_keys || drawn_at.elapsed() > LONGEST_UNDRAWN {
                self.draw()?;
                drawn_at = Instant::now();
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> io::Result<()> {
        self.handle_at(Timestamp::now(), event)
    }

    fn handle_at(&mut self, now: Timestamp, event: Event) -> io::Result<()> {
        if matches!(event, Event::Planned(..)) {
            self.keys_held_until = None;
        }
        let shown = self.state.view.clone();
        let effects = update(&mut self.state, now, event);
        // Freeing the view of a large cluster takes longer than a frame.
        if let Some(outdated) = Arc::into_inner(shown) {
            tokio::spawn(async { drop(outdated) });
        }
        for effect in effects {
            match effect {
                Effect::Quit => self.is_done = true,
                Effect::Monitor(control) => self.tasks.session.monitor.send(control),
                Effect::Copy(text) => self.terminal.copy(&text)?,
                Effect::SaveHistory => self.tasks.save_history(),
                Effect::Silence(silence) => self.tasks.change_silences(move |silences| {
                    let it = silences.add(silence)?;
                    let length = human::span(it.until.since(it.since));
                    Ok(format!("Silenced {} for {length}", it.subject()))
                }),
                Effect::EndSilence(id) => self.tasks.change_silences(move |silences| {
                    let ended = silences.end(id, Timestamp::now())?;
                    Ok(format!("Ended the silence of {}", ended.subject()))
                }),
                Effect::Demo(group, action) => {
                    if let Some(demo) = self.dashboard.demo.clone() {
                        self.tasks.steer_demo(demo, group, action);
                    }
                }
                Effect::Switch(name) => {
                    if let Some(session) = self.clusters.want(name) {
                        let switched = self.switch_to(Ok(session));
                        self.handle(switched)?;
                    }
                }
                Effect::ReadPage(request) => self.tasks.read_page(request),
                Effect::Look(look) => self.tasks.look(look),
                Effect::StopSearch => self.tasks.stop_search(),
                Effect::ReadJournal => self.tasks.read_journal(),
                Effect::ReadIncidents => self.tasks.read_incidents(),
                Effect::ReadKept(cluster, groups, grid) => {
                    self.tasks.read_kept(cluster, groups, grid)
                }
                Effect::ReadMoment(at) => self.tasks.read_moment(at),
                Effect::Explain(group) => self.tasks.explain(self.state.view.clone(), group),
                Effect::CopyExplanation => {
                    let state = &self.state;
                    if let Some(group) = state.group() {
                        let diagnosis = state.answer_for(group).map(|it| &it.diagnosis);
                        let ticket = (self.dashboard.ticket)(
                            &state.source.name,
                            &state.view,
                            group,
                            diagnosis,
                        );
                        self.terminal.copy(&ticket)?;
                    }
                }
                Effect::Plan(question) => {
                    self.keys_held_until = Some(Instant::now() + PREVIEW_GRACE);
                    self.tasks.plan(question);
                }
                Effect::Apply(plan, consent) => self.tasks.apply(plan, consent),
                Effect::PlanAbort(partition) => self.tasks.plan_abort(partition),
                Effect::Abort(plan, typed) => self.tasks.abort(plan, typed),
                Effect::CountLetters(topics) => {
                    self.tasks.count_letters(self.state.view.clone(), topics)
                }
                Effect::PlanRedrive(choice) => self.tasks.plan_redrive(choice),
                Effect::Redrive(plan, typed) => self.tasks.redrive(plan, typed),
                Effect::CancelApply => self.tasks.cancel_apply(),
            }
        }
        Ok(())
    }

    fn draw(&mut self) -> io::Result<()> {
        let (state, dashboard) = (&self.state, &self.dashboard);
        let mut size = state.size;
        self.terminal.draw(|frame| {
            size = frame.area().as_size();
            if size != state.size {
                return;
            }
            if let Some(position) = screens::draw(state, frame.buffer_mut()) {
                frame.set_cursor_position(position);
            }
            if dashboard.colors != ColorSupport::Full {
                to_256_colors(frame.buffer_mut());
            }
            if dashboard.ascii {
                to_ascii(frame.buffer_mut());
            }
        })?;
        // The frame's own size is the one to trust: the news of a resize can come after it.
        if size != self.state.size {
            self.handle(Event::Resize(size))?;
            return self.draw();
        }
        Ok(())
    }

    fn switch_to(&mut self, opened: Result<Session, String>) -> Event {
        match opened {
            Ok(_) if self.tasks.is_applying() => Event::Notice(Err(
                "Stayed on this cluster, as a change is under way".into(),
            )),
            Ok(session) => {
                clusters::put_off_screen(&self.tasks.session);
                clusters::put_on_screen(&session);
                let source = self.dashboard.source(&session);
                self.tasks = Tasks::new(session);
                Event::Switched(source)
            }
            Err(error) => Event::Notice(Err(error)),
        }
    }
}

fn translate(input: Input) -> Option<Event> {
    match input {
        Input::Key(key) if key.kind != KeyEventKind::Release => Some(Event::Key(key)),
        Input::Mouse(mouse) => Some(Event::Mouse(mouse)),
        Input::Paste(text) => Some(Event::Paste(text)),
        Input::Resize(width, height) => Some(Event::Resize(Size::new(width, height))),
        _ => None,
    }
}
