//! One scenario, played with one poll interval, commit habit and rate.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use super::scenarios::{Event, Scenario};
use crate::{
    lag::{Analyzer, GroupView, Thresholds},
    testing::traffic::{Simulation, Workload},
};

const POLL_SECONDS: [f64; 4] = [0.5, 2.0, 10.0, 30.0];
/// Seconds between commits, and how late one may be: Java, librdkafka, and a Connect sink.
const HABITS: [(u64, u64); 3] = [(5, 1), (5, 0), (60, 0)];
/// Records a second in each partition.
const RATES: [f64; 5] = [0.1, 1.0, 30.0, 200.0, 10_000.0];
pub const CALM_SECONDS: u64 = 150;

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub poll: f64,
    pub habit: (u64, u64),
    pub rate: f64,
    seed: u64,
}

impl Setup {
    pub fn all() -> impl Iterator<Item = Self> {
        let paced = POLL_SECONDS
            .into_iter()
            .flat_map(|poll| HABITS.map(|habit| (poll, habit)));
        let crossed = paced.flat_map(|(poll, habit)| RATES.map(|rate| (poll, habit, rate)));
        (crossed.zip(0..)).map(|((poll, habit, rate), seed)| Self {
            poll,
            habit,
            rate,
            seed,
        })
    }

    /// The time from one commit that a poll can show to the next.
    pub fn cycle(&self) -> f64 {
        ((self.habit.0 + self.habit.1) as f64).max(self.poll)
    }

    pub fn is_usual(&self) -> bool {
        self.poll == 2.0 && self.habit.0 == 5 && self.rate >= 30.0
    }
}

pub struct Run {
    pub simulation: Simulation,
    analyzer: Analyzer,
    setup: Setup,
    /// When the scenario's first event is due.
    pub zero: Timestamp,
}

impl Run {
    pub fn new(setup: Setup) -> Self {
        let mut workload =
            Workload::new("billing", "orders", 4 + setup.seed as usize % 3, setup.rate);
        workload.commit_every = Duration::from_secs(setup.habit.0);
        workload.commit_delay = Duration::from_secs(setup.habit.1);
        let simulation = Simulation::new(setup.seed, vec![workload]);
        Self {
            zero: simulation.now + Duration::from_secs(CALM_SECONDS),
            analyzer: Analyzer::new(Thresholds::default()),
            simulation,
            setup,
        }
    }

    pub fn second(&self) -> f64 {
        (self.simulation.now.0 - self.zero.0) as f64 / 1_000.0
    }

    pub fn pass(&mut self, scenario: &Scenario, seconds: f64) {
        let until = self.second() + seconds;
        while self.second() < until {
            let second = self.second();
            let within = scenario
                .period
                .map_or(second, |period| second % period as f64);
            for (_, event) in scenario
                .events
                .iter()
                .filter(|(at, _)| *at as f64 == within && second >= 0.0)
            {
                event.happen(&mut self.simulation);
                if let Event::Outage(_) = event {
                    self.analyzer.note_failed_poll();
                }
            }
            self.simulation.tick();
        }
    }

    pub fn poll(&mut self, scenario: &Scenario) -> GroupView {
        self.pass(scenario, self.setup.poll);
        let mut observation = self.simulation.look();
        observation.probes = self.simulation.stamps();
        self.analyzer.observe(&observation).groups.remove(0)
    }

    /// The first view of someone who comes only now, to a cluster that tells its past.
    pub fn open(&mut self) -> GroupView {
        let mut observation = self.simulation.look();
        observation.activity.rebalances.clear();
        observation.probes = self.simulation.stamps();
        observation.past = self.simulation.past(crate::lag::USUAL_LOOKS.into_iter());
        self.analyzer.observe(&observation).groups.remove(0)
    }
}
