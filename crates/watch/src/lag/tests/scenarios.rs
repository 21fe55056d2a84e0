//! The drills, as data: incidents that must be named, and look-alikes that must not be.

use super::run::Setup;
use crate::{
    lag::Verdict,
    testing::traffic::{Partition, Simulation},
};

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Every partition is read at up to this many times its traffic.
    Reads(f64),
    /// The same for one partition.
    OneReads(f64),
    /// That partition passes so many records, by itself.
    Passes(f64),
    Traffic(f64),
    OneIsQuiet,
    /// A member leaves, or comes back.
    Toggle(usize),
    ToggleAll,
    /// Every commit goes back by so many seconds of traffic.
    Rewind(f64),
    /// Retention keeps so many seconds of traffic.
    Retain(f64),
    Trims,
    Assigns,
    /// Records are left until they are so many seconds old.
    Waits(u64),
    /// For so many seconds nothing is written or read, and no poll is answered.
    Outage(u64),
}

pub enum Expect {
    /// This verdict, from the second given, within so many seconds; and it stays.
    Named(Verdict, u64, fn(&Setup) -> f64),
    NoAlarm,
}

pub struct Scenario {
    pub name: &'static str,
    /// Each at its second.
    pub events: &'static [(u64, Event)],
    /// The events happen again after so many seconds.
    pub period: Option<u64>,
    pub expect: Expect,
}

use Event::*;
use Expect::*;
use Verdict::*;

const fn once(name: &'static str, events: &'static [(u64, Event)], expect: Expect) -> Scenario {
    let period = None;
    Scenario {
        name,
        events,
        period,
        expect,
    }
}

const fn every(seconds: u64, scenario: Scenario) -> Scenario {
    let period = Some(seconds);
    Scenario { period, ..scenario }
}

/// Three rounds of commits must pass it by, once records wait.
fn stall(it: &Setup) -> f64 {
    (20.0 + it.cycle()).max(it.cycle() * 4.0) + it.poll * 2.0 + 9.0 / it.rate
}

fn group_stall(it: &Setup) -> f64 {
    (it.cycle() * 2.5).max(90.0) + it.cycle() + it.poll * 2.0 + 9.0 / it.rate
}

/// The rise must last, and be more than chance and the gaps between polls explain.
fn growth<const PERCENT: u8>(it: &Setup) -> f64 {
    let deficit = f64::from(PERCENT) / 100.0;
    let records = (it.rate * 60.0).clamp(10.0, 100.0).max(16.0 / deficit);
    (it.cycle() * 5.0).max(75.0)
        + it.cycle()
        + (it.poll * 3.0 + records / it.rate * 2.0) / deficit
        + 1.0 / deficit.powi(2)
}

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    once("one partition stuck", &[(0, OneReads(0.0))], Named(Stalled, 0, stall)),
    once("stuck again after a few records", &[(0, OneReads(0.0)), (400, Passes(2.0))], Named(Stalled, 400, stall)),
    once("stuck again after catching up", &[(0, OneReads(0.0)), (400, OneReads(1e3)), (465, OneReads(0.0))], Named(Stalled, 465, stall)),
    once("the whole group stuck", &[(0, Reads(0.0))], Named(Stalled, 0, group_stall)),
    once("the whole group stuck twice", &[(0, Reads(0.0)), (400, Reads(1e3)), (465, Reads(0.0))], Named(Stalled, 465, group_stall)),
    once("reads 30%", &[(0, Reads(0.3))], Named(Growing, 0, growth::<70>)),
    once("reads 70%", &[(0, Reads(0.7))], Named(Growing, 0, growth::<30>)),
    once("reads 90%", &[(0, Reads(0.9))], Named(Growing, 0, growth::<10>)),
    once("reads 98%", &[(0, Reads(0.98))], Named(Growing, 0, growth::<2>)),
    once("one partition reads a third", &[(0, OneReads(0.33))], Named(Growing, 0, growth::<67>)),
    once("too slow twice", &[(0, Reads(0.5)), (400, Reads(9.0)), (600, Reads(0.5))], Named(Growing, 600, growth::<50>)),
    once("all members gone", &[(0, ToggleAll)], Named(NoConsumers, 0, |it| 17.0 + it.poll * 2.0 + 3.0 / it.rate)),
    every(6, once("a member flaps", &[(0, Toggle(2))], Named(Rebalancing, 0, |it| 36.0 + it.poll * 2.0))),
    every(10, once("crash loop", &[(0, Reads(0.0)), (0, ToggleAll), (9, ToggleAll)], Named(Stalled, 0, |it| 40.0 + it.cycle() + it.poll * 2.0 + 9.0 / it.rate))),
    once("overtaken by retention", &[(0, Reads(0.0)), (0, Retain(100.0))], Named(LosingData, 0, |it| 100.0 + it.poll + 30.0 / it.rate)),
    once("healthy", &[], NoAlarm),
    once("one quiet partition", &[(0, OneIsQuiet)], NoAlarm),
    once("assign() job", &[(0, Assigns)], NoAlarm),
    every(400, once("sixfold bursts of 30 s", &[(0, Reads(2.0)), (0, Traffic(6.0)), (30, Traffic(1.0 / 6.0))], NoAlarm)),
    once("deliberate rewind", &[(0, Rewind(100.0))], NoAlarm),
    once("rolling restart", &[(0, Toggle(1)), (6, Toggle(1)), (12, Toggle(2)), (18, Toggle(2)), (24, Toggle(3)), (30, Toggle(3))], NoAlarm),
    once("ten seconds behind on purpose", &[(0, Waits(10))], NoAlarm),
    once("deletes what it has read", &[(0, Trims)], NoAlarm),
    every(400, once("the cluster is away", &[(0, Outage(150))], NoAlarm)),
];

impl Event {
    pub fn happen(self, simulation: &mut Simulation) {
        let workload = &mut simulation.workloads[0];
        let reads = |it: &mut Partition, share: f64| it.capacity = it.produced * share;
        match self {
            Reads(share) => workload.each(|it| reads(it, share)),
            OneReads(share) => reads(&mut workload.partitions[3], share),
            Passes(records) => workload.partitions[3].position += records,
            Traffic(factor) => workload.each(|it| it.produced *= factor),
            OneIsQuiet => workload.partitions[0].produced = 0.01,
            Toggle(member) => simulation.toggle_member(0, member),
            ToggleAll => {
                workload.each(|it| it.position = it.committed.unwrap() as f64);
                (1..=3).for_each(|member| simulation.toggle_member(0, member));
            }
            Rewind(seconds) => workload.each(|it| {
                it.position -= it.produced * seconds;
                it.committed = Some(it.position as i64);
            }),
            Retain(seconds) => workload.retained = workload.partitions[0].produced * seconds,
            Waits(seconds) => workload.delay = std::time::Duration::from_secs(seconds),
            Trims => workload.trims = true,
            Assigns => (workload.assigns, workload.members) = (true, Vec::new()),
            Outage(seconds) => simulation.pause(seconds),
        }
    }
}
