//! Time in which the broker, or lagtop itself, was away is not time that records have waited.

use std::{thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

use super::{cases::CASES, is_long, stage::Stage, watchers::Exporter};
use crate::{
    kafka::{Kafka, Setup},
    support::{Home, wait_until},
};

/// So many polls after a pause are looked at, at least.
const POLLS: u64 = 5;

#[test]
fn a_healthy_group_is_not_stalled_after_a_pause() {
    let (home, cluster) = (Home::new(), Setup::new(Kafka::Latest).start());
    // Longer than `group_stalled_after`.
    let pause = Duration::from_secs(if is_long() { 100 } else { 22 });
    if !is_long() {
        home.write_config("[verdicts]\nstalled_after = \"15s\"\ngroup_stalled_after = \"20s\"\n");
    }
    let stage = Stage::open(&home, &cluster.address(), vec![&CASES[0]]);
    let groups = [stage.group(&CASES[0])];
    let exporter = Exporter::start(&home, &cluster.address(), &groups, &[]);
    let is_healthy_again = |after: &str| {
        let first = exporter.scrape().polls();
        wait_until("the group to be healthy", || {
            let scrape = exporter.scrape();
            let verdict = scrape.verdict(&groups[0]);
            assert!(!scrape.is_alarmed(&groups[0]), "{verdict} after {after}");
            // What could not be written during the long pause takes as long again to read.
            let is_healthy = verdict == "caught_up" || (is_long() && verdict == "draining");
            is_healthy && scrape.polls() >= first + POLLS
        });
    };
    is_healthy_again("the start");

    cluster.freeze(0);
    thread::sleep(pause);
    cluster.thaw(0);
    is_healthy_again("the broker's pause");

    let lagtop = Pid::from_child(&exporter.0.process.0);
    kill_process(lagtop, Signal::STOP).unwrap();
    thread::sleep(pause);
    kill_process(lagtop, Signal::CONT).unwrap();
    is_healthy_again("lagtop's pause");
}
