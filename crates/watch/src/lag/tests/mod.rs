//! The rules, on simulated traffic.

mod cases;
mod drills;
mod habits;
mod run;
mod scenarios;

use lagtop_common::model::{TopicId, Unknown};

use super::{Age, CatchUp, Caveat, Lag, Verdict};
use crate::testing::traffic::{POLL, Simulation, Workload, incidents, view_after};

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
        let view = view_after(&observations[from..]);
        let row = &view.group("billing").unwrap().partitions[3];
        row.age(view.taken_at).unwrap()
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
    let caveat = billing.partitions[3].caveat.as_deref();
    assert!(matches!(caveat, Some(Caveat::LastKnown(4_001.., _))));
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
    observations[100].was_away = true;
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
