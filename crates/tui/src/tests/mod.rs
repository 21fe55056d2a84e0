//! The dashboard without a terminal: keys go in, and screens and effects come out.

mod changes;
mod explanation;
mod finding;
mod junk;
mod navigation;
mod robustness;
mod screens;
mod typing;

use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock},
    time::Duration,
};

use crossterm::event::KeyEvent;
use lagtop_common::{model::Snapshot, testing::disk::SimulatedDisk};
use lagtop_explain::inquiry::Inquirer;
use lagtop_watch::{
    lag::{Observation, View},
    monitor::Feed,
    reset::{Changer, Guards, Tracker},
    testing::{cluster::FakeCluster, traffic},
};
use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect, Size},
};
use unicode_width::UnicodeWidthStr;

use super::{
    Keys,
    keymap::{Key, Keymap},
    runtime::queries,
    state::{Source, State},
    theme::{ColorSupport, Themes},
    update::{Effect, Event, update},
};

/// The last snapshot of the simulated incidents, and the view that they lead to.
static INCIDENTS: LazyLock<(Snapshot, Arc<View>)> = LazyLock::new(|| {
    let mut observations = traffic::incidents();
    let view = traffic::view_after(&observations);
    (observations.pop().unwrap().snapshot, Arc::new(view))
});

/// A dashboard on a cluster in memory.
struct Desk {
    state: State,
    cluster: FakeCluster,
    changer: Changer,
    /// Effects that have not been carried out.
    effects: VecDeque<Effect>,
}

impl Desk {
    fn new(guards: Guards) -> Self {
        let cluster = FakeCluster::new();
        let source = Source {
            name: "test".to_owned(),
            interval: Duration::from_secs(2),
            guards: Some(guards.clone()),
            ..Source::default()
        };
        let themes = Themes::load(None, None, ColorSupport::Full).unwrap();
        let mut desk = Self {
            state: State::new(themes, Keymap::new(&Keys::default()).unwrap(), source),
            changer: cluster.changer(guards, &SimulatedDisk::new()),
            cluster,
            effects: VecDeque::new(),
        };
        desk.resize(120, 36);
        desk
    }

    /// On [`FakeCluster`]'s stopped group.
    fn billing(guards: Guards) -> Self {
        let mut desk = Self::new(guards);
        desk.poll();
        desk
    }

    fn incidents() -> Self {
        let mut desk = Self::new(Guards::default());
        desk.cluster.state().snapshot = INCIDENTS.0.clone();
        desk.show(Arc::clone(&INCIDENTS.1));
        desk
    }

    fn send(&mut self, event: Event) {
        let now = self.state.now;
        self.effects.extend(update(&mut self.state, now, event));
    }

    fn show(&mut self, view: Arc<View>) {
        self.state.now = view.taken_at;
        self.send(Event::Feed(Feed {
            view: Some(view),
            ..Feed::default()
        }));
    }

    fn poll(&mut self) {
        let snapshot = self.cluster.state().snapshot.clone();
        self.show(Arc::new(traffic::view_after(&[Observation {
            snapshot,
            ..Observation::default()
        }])));
    }

    fn resize(&mut self, width: u16, height: u16) {
        self.send(Event::Resize(Size::new(width, height)));
    }

    /// Lets time pass as the runtime does, which wakes when the pauses ask for it.
    fn wait(&mut self, span: Duration) -> &mut Self {
        let until = self.state.now + span;
        while let Some(due) =
            (self.state.pauses.next_due(self.state.now)).filter(|due| *due <= until)
        {
            self.state.now = due;
            self.send(Event::Quiet);
        }
        self.state.now = until;
        self
    }

    fn look(&mut self) -> &mut Self {
        self.wait(Duration::from_secs(1))
    }

    /// Keys as `[keys]` writes them, separated by spaces; `(y)` has a look before and after it.
    /// No effect is carried out.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.split_whitespace() {
            if let Some(answer) = key.strip_prefix('(').and_then(|key| key.strip_suffix(')')) {
                self.look().press(answer).look();
                continue;
            }
            let key: Key = key.parse().unwrap();
            self.send(Event::Key(KeyEvent::new(key.code, key.modifiers)));
        }
        self
    }

    /// Like [`Self::press`], but the cluster answers after each key.
    async fn work(&mut self, keys: &str) -> &mut Self {
        for key in keys.split_whitespace() {
            self.press(key).answer().await;
        }
        self
    }

    async fn answer(&mut self) {
        while let Some(effect) = self.effects.pop_front() {
            let event = match effect {
                Effect::ReadPage(request) => {
                    let page = queries::page(&self.cluster, self.changer.decoder(), &request).await;
                    Event::Page(request, page)
                }
                Effect::Look(look) => {
                    Event::Seen(queries::look(&self.cluster, self.changer.decoder(), look).await)
                }
                Effect::Plan(question) => {
                    let plan = queries::plan(&self.changer, &question).await;
                    Event::Planned(question, plan)
                }
                Effect::Apply(plan, consent) => {
                    let outcome = self
                        .changer
                        .apply(&plan, &consent, &Tracker::default())
                        .await;
                    Event::Applied(outcome.map(Box::new))
                }
                Effect::Explain(group) => {
                    let inquirer = Inquirer {
                        cluster: Arc::new(self.cluster.clone()),
                        changer: self.changer.clone(),
                        thresholds: Default::default(),
                        budget: None,
                        limits: Default::default(),
                        flags: [].into(),
                    };
                    let answer = queries::explain(&inquirer, &self.state.view, &group).await;
                    Event::Explained(group, answer)
                }
                Effect::ReadJournal => Event::Journal(self.changer.history(100).await),
                _ => continue,
            };
            self.send(event);
        }
    }

    fn buffer(&self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::from((Position::ORIGIN, self.state.size)));
        super::screens::draw(&self.state, &mut buffer);
        buffer
    }

    fn screen(&self) -> String {
        text_of(&self.buffer())
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not in\n{screen}");
    }

    fn selected_group(&self) -> &str {
        self.state.selected_group().unwrap()
    }

    fn groups(&self) -> Vec<&str> {
        let rows = self.state.lists.groups.rows().iter();
        rows.filter_map(|row| Some(row.id()?.as_str())).collect()
    }
}

fn text_of(buffer: &Buffer) -> String {
    let line = |cells: &[ratatui::buffer::Cell]| {
        let (mut line, mut column) = (String::new(), 0);
        while let Some(cell) = cells.get(column) {
            line += cell.symbol();
            column += cell.symbol().width().max(1);
        }
        line.trim_end().to_owned()
    };
    let lines: Vec<_> = buffer
        .content
        .chunks(buffer.area.width.max(1).into())
        .map(line)
        .collect();
    lines.join("\n")
}
