//! Seeded incidents that must be named, and innocent look-alikes that must not be.
//!
//! `cargo test --lib lag::tests -- --nocapture` prints the figures in `docs/lag.md`.

use std::time::Duration;

use super::{Age, Analyzer, CatchUp, Lag, Severity, Thresholds, Verdict};
use crate::{
    common::model::{TopicId, Unknown},
    testing::traffic::{POLL, Simulation, Workload, incidents, view_after},
};

/// Called before each poll, with the seconds since the event began.
type Script = fn(&mut Simulation, i64);

const CALM_SECONDS: i64 = 60;
const EVENT_SECONDS: i64 = 400;

fn seeds() -> u64 {
    if std::env::var_os("LAGTOP_LONG").is_some() {
        100
    } else {
        12
    }
}

/// The group's verdict at each poll, on a workload whose size, pace and backend vary with the seed.
fn play(seed: u64, script: Script) -> Vec<(i64, Verdict)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut workload = Workload::new(
        "billing",
        "orders",
        random.usize(4..=12),
        10.0 * 100_f64.powf(random.f64()),
    );
    workload.commit_every = Duration::from_millis(random.u64(500..=5_000));
    let mut simulation = Simulation::new(seed, vec![workload]);
    simulation.exact = seed.is_multiple_of(2);
    let mut analyzer = Analyzer::new(Thresholds::default());
    let verdict_at = |second| {
        script(&mut simulation, second);
        (
            second,
            analyzer.observe(&simulation.poll()).groups[0].verdict,
        )
    };
    (-CALM_SECONDS..EVENT_SECONDS)
        .step_by(POLL.as_secs() as usize)
        .map(verdict_at)
        .collect()
}

fn incident(name: &str, expected: Verdict, within_seconds: i64, script: Script) {
    let mut delays: Vec<i64> = (0..seeds())
        .map(|seed| {
            let verdicts = play(seed, script);
            let first = verdicts
                .iter()
                .position(|(_, verdict)| *verdict == expected);
            let named = &verdicts
                [first.unwrap_or_else(|| panic!("{name}, seed {seed}: missed: {verdicts:?}"))..];
            let delay = named[0].0 + POLL.as_secs() as i64;
            assert!(
                (0..=within_seconds).contains(&delay),
                "{name}, seed {seed}: named after {delay} s"
            );
            assert!(
                named.iter().all(|(_, verdict)| *verdict == expected),
                "{name}, seed {seed}: flickered: {named:?}"
            );
            delay
        })
        .collect();
    delays.sort_unstable();
    println!(
        "{name}: {} in a median of {} s, at most {} s",
        expected.name(),
        delays[delays.len() / 2],
        delays[delays.len() - 1]
    );
}

fn innocent(name: &str, script: Script) {
    const MAX_CHANGES: usize = 8;
    for seed in 0..seeds() {
        let mut verdicts = play(seed, script);
        verdicts.dedup_by_key(|(_, verdict)| *verdict);
        assert!(
            verdicts
                .iter()
                .all(|(_, verdict)| verdict.severity() < Severity::Warning),
            "{name}, seed {seed}: false alarm: {verdicts:?}"
        );
        assert!(
            verdicts.len() <= MAX_CHANGES,
            "{name}, seed {seed}: flickered: {verdicts:?}"
        );
    }
    println!("{name}: no alarm in {} runs", seeds());
}

#[test]
fn incidents_are_named_and_stay_named() {
    incident(
        "stuck partition",
        Verdict::Stalled,
        30,
        |simulation, second| {
            if second == 0 {
                simulation.workloads[0].partitions[3].capacity = 0.0;
            }
        },
    );
    incident(
        "whole group stuck",
        Verdict::Stalled,
        100,
        |simulation, second| {
            if second == 0 {
                simulation.workloads[0].each(|partition| partition.capacity = 0.0);
            }
        },
    );
    incident("too slow", Verdict::Growing, 130, |simulation, second| {
        if second == 0 {
            simulation.workloads[0].each(|partition| partition.capacity = partition.produced * 0.7);
        }
    });
    incident(
        "consumers gone",
        Verdict::NoConsumers,
        20,
        |simulation, second| {
            if second == 0 {
                (1..=3).for_each(|member| simulation.toggle_member(0, member));
            }
        },
    );
    incident(
        "flapping member",
        Verdict::Rebalancing,
        30,
        |simulation, second| {
            if second >= 0 && second % 4 == 0 {
                simulation.toggle_member(0, 2);
            }
        },
    );
    incident(
        "overtaken by retention",
        Verdict::LosingData,
        4,
        |simulation, second| {
            if second == 0 {
                simulation.workloads[0].retained = 1_000.0;
                simulation.workloads[0].each(|partition| {
                    (partition.end, partition.capacity) =
                        (partition.end + 2_000.0, partition.produced / 2.0)
                });
            }
        },
    );
}

#[test]
fn look_alikes_raise_no_alarm() {
    innocent("healthy", |_, _| {});
    innocent("quiet topic", |simulation, _| {
        simulation.workloads[0].each(|partition| partition.produced = 0.01)
    });
    innocent("one quiet partition", |simulation, _| {
        simulation.workloads[0].partitions[0].produced = 0.01
    });
    innocent("commits once a minute", |simulation, _| {
        simulation.workloads[0].commit_every = Duration::from_secs(60)
    });
    innocent("assign() job", |simulation, _| {
        let workload = &mut simulation.workloads[0];
        (workload.assigns, workload.members, workload.commit_every) =
            (true, Vec::new(), Duration::from_secs(30));
    });
    innocent("30 s burst", |simulation, second| match second {
        0 => simulation.workloads[0].each(|partition| partition.produced *= 6.0),
        30 => simulation.workloads[0].each(|partition| partition.produced /= 6.0),
        _ => {}
    });
    innocent("deliberate rewind", |simulation, second| {
        if second == 0 {
            simulation.workloads[0].each(|partition| {
                partition.position -= partition.produced * 200.0;
                partition.committed = Some(partition.position as i64);
            });
        }
    });
    innocent("rolling restart", |simulation, second| {
        if (0..36).contains(&second) && second % 6 == 0 {
            simulation.toggle_member(0, second as usize / 12 + 1);
        }
    });
}

#[test]
fn each_verdict_comes_with_its_evidence() {
    let view = view_after(&incidents());
    let said: Vec<_> = view
        .groups
        .iter()
        .map(|group| format!("{} {}: {}", group.id, group.verdict.name(), group.evidence))
        .collect();
    insta::assert_snapshot!(said.join("\n"));
    assert_eq!(
        view.group("billing").unwrap().catch_up,
        Some(CatchUp::Never)
    );
    assert_eq!(
        view.group("mailer")
            .unwrap()
            .flapping
            .as_ref()
            .unwrap()
            .host,
        "/10.0.4.3"
    );
}

#[test]
fn age_is_interpolated_within_history_and_at_least_beyond_it() {
    let observations = incidents();
    let age = |from: usize| {
        view_after(&observations[from..])
            .group("billing")
            .unwrap()
            .partitions[3]
            .age
            .unwrap()
    };
    assert!(
        matches!(age(0), Age::About(age) if (117..=124).contains(&age.as_secs())),
        "{:?}",
        age(0)
    );
    assert_eq!(age(100), Age::AtLeast(POLL * 19));
}

#[test]
fn a_group_behind_a_lost_broker_stays_with_its_last_lag() {
    let mut observations = incidents();
    let last = &mut observations.last_mut().unwrap().snapshot;
    last.groups.retain(|group| group.id.as_str() != "billing");
    last.gaps.push("broker 2 did not answer".into());
    let view = view_after(&observations);
    let billing = view.group("billing").unwrap();
    assert_eq!(
        (
            billing.verdict,
            billing.total.lag,
            billing.total.unknown_partitions
        ),
        (Verdict::Unknown, None, 6)
    );
    assert_eq!(
        billing.partitions[3].lag,
        Lag::Unknown(Unknown::Unavailable("broker 2 did not answer".into()))
    );
    assert!(billing.partitions[3].last_known.as_ref().unwrap().0 > 4_000);
}

#[test]
fn a_recreated_topic_starts_a_new_history() {
    let mut observations = incidents();
    observations
        .last_mut()
        .unwrap()
        .snapshot
        .topics
        .get_mut("orders")
        .unwrap()
        .id = Some(TopicId([1; 16]));
    let view = view_after(&observations);
    let row = &view.group("billing").unwrap().partitions[3];
    let known = view
        .history
        .lag(row.series, view.taken_at, POLL * 60, 60)
        .into_iter()
        .flatten()
        .count();
    assert_eq!((known, row.verdict), (1, Verdict::Unknown));
}

#[test]
fn an_outage_is_a_gap_in_the_chart() {
    let mut observations = incidents();
    observations.drain(100..110);
    let view = view_after(&observations);
    let chart = view
        .history
        .lag(view.groups[0].series, view.taken_at, POLL * 30, 30);
    let gaps: Vec<_> = (0..30).filter(|bucket| chart[*bucket].is_none()).collect();
    assert_eq!(gaps, (10..20).collect::<Vec<_>>());
}

#[test]
fn retention_closing_in_on_a_stopped_group_is_counted_down() {
    let mut workload = Workload::new("archiver", "audit", 2, 100.0);
    (workload.members, workload.retained) = (Vec::new(), 30_000.0);
    let mut simulation = Simulation::new(1, vec![workload]);
    let observations: Vec<_> = (0..50).map(|_| simulation.poll()).collect();
    let left = view_after(&observations).groups[0].loses_data_in.unwrap();
    assert!(
        (150..250).contains(&left.as_secs()),
        "200 s are left, not {left:?}"
    );
}
