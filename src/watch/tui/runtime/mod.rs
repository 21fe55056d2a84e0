//! The event loop, and all of the dashboard's I/O. It sleeps until a key, a poll or the next second.

pub(super) mod queries;
mod tasks;
mod terminal;
pub(super) mod warnings;

use std::{io, time::Duration};

use crossterm::event::{Event as Input, KeyEventKind};
use ratatui::layout::Size;
use tasks::Tasks;
use terminal::Terminal;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval, sleep_until},
};

use super::{
    Dashboard, Session, screens,
    state::{Source, State},
    theme::{ColorSupport, parse_color, to_256_colors, to_ascii},
    update::{Effect, Event, update},
};
use crate::common::model::Timestamp;

/// Keys wait this long for a preview, so that `R` `e` `y` at speed does what it does slowly.
/// After that they are handled at once, and a `y` without a preview on screen does nothing.
const PREVIEW_GRACE: Duration = Duration::from_millis(300);
/// While input keeps coming, frames are skipped for this long at most.
const LONGEST_UNDRAWN: Duration = Duration::from_millis(30);

struct Runtime {
    dashboard: Dashboard,
    state: State,
    terminal: Terminal,
    tasks: Tasks,
    /// The first session, if it has no name in `config.toml` by which it could be opened again.
    home: Option<Session>,
    opening: JoinSet<Result<Session, String>>,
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
    state.clusters = dashboard
        .opener
        .iter()
        .flat_map(|opener| opener.names())
        .collect();
    let home = (!state.clusters.contains(&session.name)).then(|| session.clone());
    if let Some(home) = home.as_ref().filter(|_| !state.clusters.is_empty()) {
        state.clusters.insert(0, home.name.clone());
    }
    if let Some(error) = dashboard.themes.skipped.first() {
        state.notify(Err(format!("Left out {error}")));
    }

    let stopped = stop_signal()?;
    let mut runtime = Runtime {
        terminal: Terminal::take(dashboard.mouse)?,
        dashboard,
        state,
        tasks: Tasks::new(session),
        home,
        opening: JoinSet::new(),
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
            let event = tokio::select! {
                received = input.recv(), if held_until.is_none() => match received {
                    Some(input) => translate(input),
                    None => return Ok(()),
                },
                () = sleep_until(held_until.unwrap_or(drawn_at)), if held_until.is_some() => {
                    self.keys_held_until = None;
                    None
                }
                event = self.tasks.next_event() => Some(event),
                Some(Ok(opened)) = self.opening.join_next() => Some(self.switch_to(opened)),
                Some(warning) = self.dashboard.warnings.recv() => Some(Event::Notice(Err(warning))),
                _ = ticks.tick() => Some(Event::Tick(self.outside_clients())),
            };
            let is_key = matches!(event, Some(Event::Key(_) | Event::Mouse(_)));
            if let Some(event) = event {
                self.handle(event)?;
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
        if matches!(event, Event::Planned(..)) {
            self.keys_held_until = None;
        }
        for effect in update(&mut self.state, Timestamp::now(), event) {
            match effect {
                Effect::Quit => self.is_done = true,
                Effect::Monitor(control) => self.tasks.session.monitor.send(control),
                Effect::Copy(text) => self.terminal.copy(&text)?,
                Effect::SaveHistory => self.tasks.save_history(),
                Effect::Demo(group, action) => {
                    if let Some(demo) = self.dashboard.demo.clone() {
                        self.tasks.steer_demo(demo, group, action);
                    }
                }
                Effect::Switch(name) => self.open(name),
                Effect::ReadPage(request) => self.tasks.read_page(request),
                Effect::ReadJournal => self.tasks.read_journal(),
                Effect::Plan(question) => {
                    self.keys_held_until = Some(Instant::now() + PREVIEW_GRACE);
                    self.tasks.plan(question);
                }
                Effect::Apply(plan, consent) => self.tasks.apply(plan, consent),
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

    fn outside_clients(&self) -> usize {
        let feed = self.home.as_ref().map(|home| home.monitor.feed());
        feed.and_then(|feed| feed.borrow().view.as_ref()?.outside_clients)
            .unwrap_or(0)
    }

    fn open(&mut self, name: String) {
        let home = self.home.clone().filter(|home| home.name == name);
        let Some(opener) = self.dashboard.opener.clone() else {
            return;
        };
        self.opening.abort_all();
        self.opening.spawn(async move {
            match home {
                Some(home) => Ok(home),
                None => opener.open(&name).await,
            }
        });
    }

    fn switch_to(&mut self, opened: Result<Session, String>) -> Event {
        match opened {
            Ok(_) if self.tasks.is_applying() => Event::Notice(Err(
                "Stayed on this cluster, as a change is under way".into(),
            )),
            Ok(session) => {
                session
                    .monitor
                    .send(crate::watch::monitor::Control::Interval(session.interval));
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
