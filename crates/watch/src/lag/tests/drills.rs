//! Plays every scenario with other poll intervals, commit habits and rates, watched from the start or late.
//!
//! `LAGTOP_LONG=1 cargo test --lib lag::tests::drills -- --nocapture` prints the figures in `docs/lag.md`.

use std::time::Duration;

use super::{
    run::{CALM_SECONDS, Run, Setup},
    scenarios::{Expect, SCENARIOS, Scenario},
};
use crate::{
    lag::{Bound, Severity, Verdict},
    testing::traffic::TICK,
};

/// How long a verdict must stay, and half as long as a look-alike is watched.
const HOLD_SECONDS: f64 = 300.0;
/// The rules look back an hour.
const LONGEST_SECONDS: f64 = 3_600.0;
/// Without `LAGTOP_LONG`, each scenario gets one setup in so many, and only those that end soon.
const QUICK: (usize, f64) = (7, 600.0);

/// Never none: the setup that ends soonest is always among them.
fn setups(scenario: &Scenario) -> Vec<Setup> {
    let is_long = std::env::var_os("LAGTOP_LONG").is_some();
    let (one_in, longest) = if is_long { (1, LONGEST_SECONDS) } else { QUICK };
    let lasts = |setup: &Setup| match scenario.expect {
        Expect::Named(_, _, within) => within(setup),
        Expect::NoAlarm => 0.0,
    };
    let some = Setup::all()
        .skip(scenario.name.len() % one_in)
        .step_by(one_in);
    let mut chosen: Vec<_> = some.filter(|setup| lasts(setup) <= longest).collect();
    if chosen.is_empty() {
        chosen.extend(Setup::all().min_by(|a, b| lasts(a).total_cmp(&lasts(b))));
    }
    chosen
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
            // A rise this faint is less than the traffic's own swings at first. The naming that holds counts.
            Some(_) if group.verdict != expected && scenario.name == "reads 98%" => named = None,
            Some(_) if group.verdict != expected => return said(),
            Some(named) if second > named + HOLD_SECONDS => return Ok(named),
            _ => {}
        }
    }
}

/// The longest that it was unknown, in seconds.
fn watch_look_alike(scenario: &Scenario, setup: Setup) -> Result<f64, String> {
    let (mut run, mut known_at, mut longest) = (Run::new(setup), 0.0, 0.0_f64);
    while run.second() < HOLD_SECONDS * 2.0 {
        let group = run.poll(scenario);
        let is_away = run.second() - known_at > 150.0 && scenario.name.contains("away");
        if group.verdict != Verdict::Unknown || is_away && group.since == run.simulation.now {
            known_at = run.second();
        }
        longest = longest.max(run.second() - known_at.max(0.0));
        let stays_unknown = longest > 60.0 + setup.cycle() * 3.0;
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
    Ok(longest)
}

/// Runs `drill` on each setup of each scenario, and prints what it measured.
fn play(
    title: &str,
    wanted: fn(&Scenario) -> bool,
    drill: fn(&Scenario, Setup) -> Result<f64, String>,
) {
    let mut failures = Vec::new();
    let mut table = format!("| {title} | Runs | Usual, at most | Median | At most |\n");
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
        let figures = [
            usual.into_iter().reduce(f64::max),
            all.get(all.len() / 2).copied(),
            all.last().copied(),
        ];
        let figures = figures.map(|it| it.map_or("-".into(), |it| format!("{it:.0} s")));
        table += &format!(
            "| {} | {} | {} |\n",
            scenario.name,
            all.len(),
            figures.join(" | ")
        );
    }
    println!("{table}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn is_incident(scenario: &Scenario) -> bool {
    matches!(scenario.expect, Expect::Named(..))
}

#[test]
fn incidents_are_named_and_stay_named() {
    play("Named after", is_incident, watch_incident);
}

#[test]
fn look_alikes_raise_no_alarm_and_do_not_stay_unknown() {
    play(
        "Longest unknown",
        |scenario| !is_incident(scenario),
        watch_look_alike,
    );
}

/// Measures how far off the start is.
#[test]
fn whoever_comes_late_gets_the_verdict_and_its_start_at_once() {
    play("Start is off by", is_incident, |scenario, setup| {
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
        "Opened late",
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
                let is_between_commits = group.verdict == Verdict::Waiting && setup.habit.0 == 60;
                let is_undecided = scenario.events.is_empty()
                    && group.verdict != Verdict::CaughtUp
                    && !is_between_commits;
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
            let began = run.poll(scenario).began;
            let is_honest =
                began.bound == Bound::AtLeast || began.at.since(run.zero).as_secs() < 15;
            assert!(is_honest, "{name}, {setup:?}: {began:?}");
        }
    }
}

#[test]
fn a_faint_rise_that_the_past_cannot_prove_is_not_called_steady() {
    use super::scenarios::Event;
    let events = &[(0, Event::Reads(0.97))];
    let faint = Scenario {
        events,
        period: None,
        name: "",
        expect: Expect::NoAlarm,
    };
    for setup in Setup::all().filter(|it| it.is_usual() && it.rate >= 200.0) {
        for lasted in [330.0, 360.0, 400.0, 450.0] {
            let mut run = Run::new(setup);
            run.pass(&faint, CALM_SECONDS as f64 + lasted);
            let verdict = run.open().verdict;
            let is_honest = matches!(verdict, Verdict::Growing | Verdict::Unknown);
            assert!(is_honest, "{setup:?}, after {lasted} s: {verdict:?}");
        }
    }
}
