//! A throw-away engine with producers and consumers that act out a [`Scenario`].
//!
//! They use only the public library, so every figure on screen comes from real records and real commits.
//! One thread moves them all, a tick at a time; no call of theirs waits. A scenario's past is played the same
//! way, at once, while the engine's clock is set back.

mod crew;
mod dead_letters;
mod feed;
mod payloads;
mod scenarios;
#[cfg(test)]
mod tests;
mod worker;

use std::{
    path::Path,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

pub use crew::Crew;
use feed::Feed;
use lagtop_broker::{
    client::{self, Engine},
    engine::Options,
};
use parking_lot::Mutex;
pub use payloads::Schemas;
pub use scenarios::{SCENARIOS, Scenario};

const TICK: Duration = Duration::from_millis(100);
const PAST_TICK: Duration = Duration::from_millis(500);
/// A longer gap, as after a laptop's sleep, is not made up for.
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// These bound the disk: each partition keeps 4 MiB and the segment that it is writing.
const ENGINE_SETTINGS: &[(&str, &str)] = &[
    ("log.retention.bytes", "4194304"),
    ("log.segment.bytes", "1048576"),
    ("log.retention.check.interval.ms", "1000"),
];

#[derive(Debug, thiserror::Error)]
pub enum DemoError {
    #[error("the demo's engine failed")]
    Engine(#[from] client::Error),
    #[error("cannot start the demo's thread")]
    Thread(#[from] std::io::Error),
}

/// A running demo. Dropping it stops the producers and consumers.
pub struct Demo {
    pub scenario: &'static Scenario,
    engine: Engine,
    stage: Arc<Mutex<Stage>>,
    stop: mpsc::Sender<()>,
    thread: JoinHandle<client::Result<()>>,
}

impl Demo {
    /// `folder` becomes the engine's data folder.
    pub fn start(scenario: &'static Scenario, folder: &Path) -> Result<Self, DemoError> {
        let (stage, engine) = Stage::set(scenario, folder)?;
        let stage = Arc::new(Mutex::new(stage));
        let (stop, stopped) = mpsc::channel();
        let played = stage.clone();
        let thread = thread::Builder::new()
            .name("demo".to_owned())
            .spawn(move || play(&played, &stopped))?;
        Ok(Self {
            scenario,
            engine,
            stage,
            stop,
            thread,
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn controls(&self) -> Controls {
        Controls(self.stage.clone())
    }

    /// Closes the engine, and reports the first failure that the producers and consumers met.
    pub fn finish(self) -> Result<(), DemoError> {
        drop(self.stop);
        let played = (self.thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.stage.lock().crews.clear();
        Ok(self.engine.close().and(played)?)
    }
}

/// Lets the operator steer the consumers.
pub struct Controls(Arc<Mutex<Stage>>);

impl Controls {
    /// `action` is one of [`Crew`]'s. Either way, the result is a sentence for the operator.
    pub fn steer(
        &self,
        group: &str,
        action: fn(&mut Crew) -> Result<String, String>,
    ) -> Result<String, String> {
        let mut stage = self.0.lock();
        let crew = stage.crews.iter_mut().find(|crew| crew.group() == group);
        action(crew.ok_or("this group's consumers are not the demo's")?)
    }
}

/// Plays on after a failure: an operator may have deleted a topic, and the rest still has a story to tell.
fn play(stage: &Mutex<Stage>, stopped: &mpsc::Receiver<()>) -> client::Result<()> {
    let mut outcome = Ok(());
    let mut last_tick = Instant::now();
    while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        let since = std::mem::replace(&mut last_tick, Instant::now()).elapsed();
        outcome = outcome.and(stage.lock().tick(since.min(LONGEST_TICK)));
    }
    outcome
}

struct Stage {
    feeds: Vec<Feed>,
    crews: Vec<Crew>,
}

impl Stage {
    fn set(scenario: &'static Scenario, folder: &Path) -> client::Result<(Self, Engine)> {
        let behind = Arc::new(Mutex::new(scenario.past));
        let mut options = Options::new(folder);
        for clock in [&mut options.clock, &mut options.steady_clock] {
            let (real, set_back) = (clock.clone(), behind.clone());
            *clock = Arc::new(move || real() - *set_back.lock());
        }
        let engine = Engine::start(options, ENGINE_SETTINGS)?;
        let feeds = scenario
            .topics
            .iter()
            .map(|plan| Feed::start(plan, &engine, scenario.past));
        let feeds: Vec<_> = feeds.collect::<client::Result<_>>()?;
        let crews = scenario
            .groups
            .iter()
            .map(|plan| Crew::new(plan, &engine, &feeds));
        let crews = crews.collect::<client::Result<_>>()?;
        let mut stage = Self { feeds, crews };
        while !behind.lock().is_zero() {
            let left = behind.lock().saturating_sub(PAST_TICK);
            *behind.lock() = left;
            engine.core().tick();
            stage.tick(PAST_TICK)?;
            // A rebalance takes several polls, and would otherwise never end between two freezes.
            (0..2).try_for_each(|_| stage.tick(Duration::ZERO))?;
            stage.crews.iter_mut().for_each(Crew::commit);
        }
        Ok((stage, engine))
    }

    fn tick(&mut self, elapsed: Duration) -> client::Result<()> {
        let down = self.crews.iter().filter(|crew| !crew.is_running());
        let down = Vec::from_iter(down.map(|crew| crew.group().to_owned()));
        let is_fed = |feed: &&mut Feed| !down.iter().any(|group| feed.plan.writer == Some(group));
        let produced = self
            .feeds
            .iter_mut()
            .filter(is_fed)
            .map(|feed| feed.tick(elapsed));
        let consumed = self.crews.iter_mut().map(|crew| crew.tick(elapsed));
        first_failure(produced.chain(consumed))
    }
}

/// Unlike `try_for_each`, it runs every step.
fn first_failure(steps: impl Iterator<Item = client::Result<()>>) -> client::Result<()> {
    steps.fold(Ok(()), Result::and)
}
