//! Plays every scenario with other poll intervals, commit habits and rates, watched from the start or late.
//!
//! `LAGTOP_LONG=1 cargo test --lib lag::tests::drills -- --nocapture` prints the figures in `docs/lag.md`.

use std::time::Duration;

use super::scenarios::{Event, Expect, SCENARIOS, Scenario};
use crate::{
    common::model::Timestamp,
    testing::traffic::{Simulation, TICK, Workload},
    watch::lag::{Analyzer, Bound, GroupView, Severity, Thresholds, Verdict},
};

const POLL_SECONDS: [f64; 4] = [0.5, 2.0, 10.0, 30.0];
/// Seconds between commits, and how late one may be: Java, librdkafka, and a Connect sink.
const HABITS: [(u64, u64); 3] = [(5, 1), (5, 0), (60, 0)];
/// Records a second in each partition.
const RATES: [f64; 5] = [0.1, 1.0, 30.0, 200.0, 10_000.0];
const CALM_SECONDS: u64 = 150;
/// How long a verdict must stay, and half as long as a look-alike is watched.
const HOLD_SECONDS: f64 = 300.0;
/// The rules look back an hour.
const LONGEST_SECONDS: f64 = 3_600.0;
/// Without `LAGTOP_LONG`, each scenario gets one setup in so many, and only those that end soon.
const QUICK: (usize, f64) = (7, 600.0);

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub poll: f64,
    habit: (u64, u64),
    pub rate: f64,
    seed: u64,
}

impl Setup {
    fn all() -> impl Iterator<Item = Self> {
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

    fn is_usual(&self) -> bool {
        self.poll == 2.0 && self.habit.0 == 5 && self.rate >= 30.0
    }
}

struct Run {
    simulation: Simulation,
    analyzer: Analyzer,
    setup: Setup,
    /// When the scenario's first event is due.
    zero: Timestamp,
}

impl Run {
    fn new(setup: Setup) -> Self {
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

    fn second(&self) -> f64 {
        (self.simulation.now.0 - self.zero.0) as f64 / 1_000.0
    }

    fn pass(&mut self, scenario: &Scenario, seconds: f64) {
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

    fn poll(&mut self, scenario: &Scenario) -> GroupView {
        self.pass(scenario, self.setup.poll);
        let mut observation = self.simulation.look();
        observation.probes = self.simulation.stamps();
        self.analyzer.observe(&observation).groups.remove(0)
    }

    /// The first view of someone who comes only now, to a cluster that tells its past.
    fn open(&mut self) -> GroupView {
        let mut observation = self.simulation.look();
        observation.activity.rebalances.clear();
        observation.probes = self.simulation.stamps();
        observation.past = self
            .simulation
            .past(crate::watch::lag::USUAL_LOOKS.into_iter());
        self.analyzer.observe(&observation).groups.remove(0)
    }
}

fn setups(scenario: &Scenario) -> impl Iterator<Item = Setup> {
    let is_long = std::env::var_os("LAGTOP_LONG").is_some();
    let (one_in, longest) = if is_long { (1, LONGEST_SECONDS) } else { QUICK };
    let chosen = Setup::all()
        .skip(scenario.name.len() % one_in)
        .step_by(one_in);
    chosen.filter(move |setup| match scenario.expect {
        Expect::Named(_, _, within) => within(setup) <= longest,
        Expect::NoAlarm => true,
    })
}

/// The seconds until it was named.
fn watch_incident(scenario: &Scenario, setup: Setup) -> Result<f64, String> {
    let Expect::Named(expected, from, within) = scenario.expect else {
        unreachable!()
    };
    let (mut run, mut named) = (Run::new(setup), None);
    loop {
        let group = run.poll(scenario);
        let second = run.second() - from as f64;
        let said = || {
            Err(format!(
                "at {second} s, {:?}: {}",
                group.verdict, group.evidence
            ))
        };
        match named {
            _ if run.second() <= 0.0 && group.verdict.severity() >= Severity::Warning => {
                return said();
            }
            // The verdict of an earlier incident does not count.
            None if group.verdict == expected
                && group.since > run.zero + Duration::from_secs(from) =>
            {
                named = Some(second)
            }
            None if second > within(&setup) => return said(),
            Some(_) if group.verdict != expected => return said(),
            Some(named) if second > named + HOLD_SECONDS => return Ok(named),
            _ => {}
        }
    }
}

fn watch_look_alike(scenario: &Scenario, setup: Setup) -> Result<f64, String> {
    let (mut run, mut known_at) = (Run::new(setup), 0.0);
    while run.second() < HOLD_SECONDS * 2.0 {
        let group = run.poll(scenario);
        let is_away = run.second() - known_at > 150.0 && scenario.name.contains("away");
        if group.verdict != Verdict::Unknown || is_away && group.since == run.simulation.now {
            known_at = run.second();
        }
        let stays_unknown = run.second() - known_at.max(0.0) > 60.0 + setup.cycle() * 3.0;
        if group.verdict.severity() >= Severity::Warning
            || group.loses_data_in.is_some()
            || stays_unknown
        {
            return Err(format!(
                "at {} s, {:?}: {}",
                run.second(),
                group.verdict,
                group.evidence
            ));
        }
    }
    Ok(0.0)
}

/// Runs `drill` on each setup of each scenario, and prints what it measured.
fn play(wanted: fn(&Scenario) -> bool, drill: fn(&Scenario, Setup) -> Result<f64, String>) {
    let mut failures = Vec::new();
    for scenario in SCENARIOS.iter().filter(|scenario| wanted(scenario)) {
        let (mut all, mut usual) = (Vec::new(), Vec::new());
        for setup in setups(scenario) {
            match drill(scenario, setup) {
                Ok(seconds) => {
                    all.push(seconds);
                    usual.extend(setup.is_usual().then_some(seconds));
                }
                Err(why) => failures.push(format!("{}, {setup:?}: {why}", scenario.name)),
            }
        }
        all.sort_by(f64::total_cmp);
        let (median, usual) = (all.get(all.len() / 2), usual.into_iter().reduce(f64::max));
        println!(
            "{}: {} runs; usual setups at most {usual:?}, median {median:?}, at most {:?}",
            scenario.name,
            all.len(),
            all.last()
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn is_incident(scenario: &Scenario) -> bool {
    matches!(scenario.expect, Expect::Named(..))
}

#[test]
fn incidents_are_named_and_stay_named() {
    play(is_incident, watch_incident);
}

#[test]
fn look_alikes_raise_no_alarm_and_do_not_stay_unknown() {
    play(|scenario| !is_incident(scenario), watch_look_alike);
}

/// Measures how far off the start is.
#[test]
fn whoever_comes_late_gets_the_verdict_and_its_start_at_once() {
    play(is_incident, |scenario, setup| {
        let Expect::Named(expected, from, within) = scenario.expect else {
            unreachable!()
        };
        let lasted = (within(&setup) * 1.5).clamp(300.0, LONGEST_SECONDS).round();
        let mut run = Run::new(setup);
        run.zero = run.zero + Duration::from_secs_f64(lasted);
        run.pass(scenario, from as f64 + lasted - run.second());
        let group = run.open();
        let error = (group.began.at.0 - run.zero.0) as f64 / 1_000.0 - from as f64;
        let commit = (setup.habit.0 + setup.habit.1) as f64;
        let allowed = match expected {
            // A faint rise among few commits is dated too, but that is only measured.
            Verdict::Growing if within(&setup) < 150.0 => (lasted / 10.0).max(15.0),
            Verdict::Growing | Verdict::LosingData => f64::INFINITY,
            _ => commit * 2.0 + 5.0 / setup.rate,
        };
        let is_dated = group.began.bound != Bound::AtLeast || expected == Verdict::LosingData;
        match group.verdict == expected && error.abs() <= allowed && is_dated {
            true => Ok(error.abs()),
            false => Err(format!(
                "{:?} {error} s off, {:?}: {}",
                group.verdict, group.began.bound, group.evidence
            )),
        }
    });
}

#[test]
fn whoever_comes_late_to_a_look_alike_gets_no_alarm() {
    play(
        |scenario| !is_incident(scenario),
        |scenario, setup| {
            for lasted in [20.0, 50.0, 100.0, 300.0] {
                let mut run = Run::new(setup);
                run.pass(scenario, CALM_SECONDS as f64 + lasted);
                if scenario.name.contains("away") {
                    // Until its first commit afterwards, it really has not moved.
                    run.pass(scenario, setup.cycle());
                }
                let group = run.open();
                let is_undecided = scenario.events.is_empty() && group.verdict != Verdict::CaughtUp;
                if group.verdict.severity() >= Severity::Warning || is_undecided {
                    return Err(format!(
                        "after {lasted} s, {:?}: {}",
                        group.verdict, group.evidence
                    ));
                }
            }
            Ok(0.0)
        },
    );
}

#[test]
fn without_the_past_old_records_make_a_suspect_and_a_few_commits_a_verdict() {
    for (name, expected, within) in [
        ("one partition stuck", Verdict::Stalled, 12.0),
        ("reads 70%", Verdict::Growing, 30.0),
    ] {
        let scenario = SCENARIOS.iter().find(|it| it.name == name).unwrap();
        for setup in Setup::all().filter(|it| it.is_usual() && it.habit.1 == 0) {
            let mut run = Run::new(setup);
            run.pass(scenario, CALM_SECONDS as f64 + 300.0 - TICK.as_secs_f64());
            assert!(run.poll(scenario).suspect, "{name}, {setup:?}");
            let opened = run.second();
            while run.poll(scenario).verdict != expected {
                assert!(run.second() - opened < within, "{name}, {setup:?}");
            }
        }
    }
}
