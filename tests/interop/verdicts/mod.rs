//! Verdicts on real applications, sick and healthy, with the default thresholds.
//!
//! `LAGTOP_LONG=1 tests/interop/run verdicts --nocapture` stages every case, and prints the figures in
//! `docs/lag.md`. Otherwise only the quick cases are staged.

mod cases;
mod gates;
mod pauses;
mod stage;
mod watchers;

use std::{
    collections::BTreeSet,
    thread,
    time::{Duration, Instant},
};

use cases::{CASES, Case, Reader};
use stage::Stage;
use watchers::{Exporter, far_from};

use crate::{
    kafka::Kafka,
    support::{Home, PATIENCE},
};

const WITHOUT_THE_PAST: &str = "[past]\nmax_fetch_mib = 0\nmax_lookups = 0\n";
const SCRAPE_INTERVAL: Duration = Duration::from_millis(500);
/// A healthy sink is checked this often, so that the checks begin all over its minute.
const SINK_CHECKS: u32 = 6;
const UNDECIDED: i32 = 3;

fn is_long() -> bool {
    std::env::var_os("LAGTOP_LONG").is_some()
}

/// What one exporter has said of one group.
#[derive(Default)]
struct Story {
    verdict: String,
    is_named: bool,
}

struct Audience<'a> {
    stage: &'a Stage,
    exporters: &'a [(&'static str, Exporter)],
    /// For each exporter, one for each case.
    stories: Vec<Vec<Story>>,
    incident: Option<Instant>,
    faults: BTreeSet<String>,
}

impl Audience<'_> {
    /// Notes all that is wrong, until `is_done` holds for every story or patience ends.
    fn watch(&mut self, patience: Duration, is_done: impl Fn(&Case, &Story) -> bool) {
        let began = Instant::now();
        loop {
            self.look();
            let stories = self.stories.iter();
            let mut open = stories
                .flat_map(|stories| self.stage.cases.iter().zip(stories))
                .filter(|(case, story)| !is_done(case, story))
                .peekable();
            if open.peek().is_none() || began.elapsed() > patience {
                let stays = open.map(|(case, it)| format!("{} stays {}", case.name, it.verdict));
                return self.faults.extend(stays);
            }
            thread::sleep(SCRAPE_INTERVAL);
        }
    }

    fn look(&mut self) {
        let second = self.incident.map(|it| it.elapsed().as_secs());
        for ((place, exporter), stories) in self.exporters.iter().zip(&mut self.stories) {
            let scrape = exporter.scrape();
            if scrape.is_alarmed(&self.stage.workers()) {
                self.faults.insert(format!("{place}: the workers are sick"));
            }
            for (case, story) in self.stage.cases.iter().zip(stories) {
                let group = self.stage.group(case);
                let verdict = scrape.verdict(&group);
                let said = format!("{place}: {} is {verdict}", case.name);
                if story.verdict != verdict {
                    println!("{second:?} s, {said}");
                    story.verdict = verdict.into();
                }
                let expected = case.verdict.filter(|_| second.is_some());
                story.is_named |= expected == Some(verdict);
                // A partition that has passed some records must be seen to stick again.
                let may_waver = case.name == "stuck-twice" && matches!(second, Some(120..180));
                let is_wrong = match expected {
                    None => scrape.is_alarmed(&group),
                    Some(expected) => story.is_named && verdict != expected && !may_waver,
                };
                if is_wrong || scrape.claims_loss(&group) {
                    let loss = scrape.claims_loss(&group);
                    self.faults.insert(format!("{said}; claims loss: {loss}"));
                }
            }
        }
    }
}

/// What is wrong with the answer of a `check` that starts now, if anything.
fn check(home: &Home, past: &str, address: &str, group: &str, case: &Case) -> Option<String> {
    let began = Instant::now();
    let mut command = home.command(&["check", "-b", address, "--group", group]);
    let ran = command.args(["--fail-on", case.fail_on]).output().unwrap();
    let (code, line) = (ran.status.code(), [ran.stdout, ran.stderr].concat());
    let said = format!(
        "check {past} exits {code:?} after {} s: {}",
        began.elapsed().as_secs(),
        String::from_utf8_lossy(&line).trim()
    );
    println!("{said}");
    // Streams trims the past that would prove its rise, and 3% is near what commits 5 s apart can show.
    let may_not_know =
        matches!(case.name, "streams-slow" | "reads-194-of-200") && code == Some(UNDECIDED);
    (code != Some(case.verdict.is_some().into()) && !may_not_know).then_some(said)
}

#[test]
fn the_sick_are_named_and_the_healthy_are_not() {
    let (home, forgetful, address) = (Home::new(), Home::new(), Kafka::Latest.address());
    forgetful.write_config(WITHOUT_THE_PAST);
    let cases = CASES.iter().filter(|case| is_long() || case.is_quick());
    let mut stage = Stage::open(&home, &address, cases.collect());
    let mut groups: Vec<_> = stage.cases.iter().map(|case| stage.group(case)).collect();
    groups.push(stage.workers());
    let exporters = [("near", address.clone()), ("far", far_from(&address))]
        .map(|(place, address)| (place, Exporter::start(&home, &address, &groups, &[])));
    stage.deploy_sinks();
    let stories = |_| groups.iter().map(|_| Story::default()).collect();
    let mut audience = Audience {
        stage: &stage,
        exporters: &exporters,
        stories: exporters.iter().map(stories).collect(),
        incident: None,
        faults: BTreeSet::new(),
    };
    audience.watch(PATIENCE * 3, |_, story| story.verdict == "caught_up");

    let incident = *audience.incident.insert(stage.begin_incidents());
    let (lasts, sink_checks) = match is_long() {
        true => (Duration::from_mins(4), SINK_CHECKS),
        false => (Duration::ZERO, 1),
    };
    let is_told = |case: &Case, story: &Story| match case.verdict {
        Some(_) => story.is_named,
        None => story.verdict != "unknown",
    };
    audience.watch(PATIENCE * 8, |case, story| {
        is_told(case, story) && incident.elapsed() >= lasts
    });

    thread::scope(|scope| {
        let mut checks = Vec::new();
        for (case, group) in stage.cases.iter().zip(&groups) {
            let is_healthy_sink = matches!((case.reader, case.verdict), (Reader::Sink, None));
            // Without the past, a slow rise takes longer to show than `check` watches.
            let is_plain = case.verdict != Some("growing") || case.name == "reads-a-fifth";
            let homes = [(&home, "with the past"), (&forgetful, "without the past")];
            for (home, past) in homes.into_iter().take(1 + usize::from(is_plain)) {
                for turn in 0..if is_healthy_sink { sink_checks } else { 1 } {
                    let address = &address;
                    checks.push(scope.spawn(move || {
                        thread::sleep(Duration::from_mins(1) * turn / sink_checks);
                        check(home, past, address, group, case)
                    }));
                }
            }
        }
        audience.watch(PATIENCE * 4, |_, _| {
            checks.iter().all(|it| it.is_finished())
        });
        let faults = checks.into_iter().filter_map(|it| it.join().unwrap());
        audience.faults.extend(faults);
    });
    let last = exporters[0].1.scrape();
    println!("{} polls by each exporter", last.polls());
    assert!(!is_long() || last.verdict(&stage.workers()) == "caught_up");
    assert!(audience.faults.is_empty(), "{:#?}", audience.faults);
}
