//! The causes, on simulated traffic that nobody watched. `tests/interop/causes` stages them on Apache Kafka.

use std::time::Duration;

use lagtop_client::records::KeySample;
use lagtop_common::model::{OFFSETS_TOPIC, Placement, TopicPartition};
use lagtop_watch::{
    lag::{Analyzer, Began, Bound, Observation, Thresholds, USUAL_LOOKS, View},
    testing::traffic::{Simulation, TICK, Workload},
};

use super::{Case, Diagnosis, Facts, Kind, Step, Task, is_worth_a_case};

/// Records a second in each of six partitions, which three members read.
const RATE: f64 = 40.0;

/// After five calm minutes.
fn calm(groups: &[&str]) -> Simulation {
    let workload = |group: &&str| Workload::new(group, &format!("{group}-in"), 6, RATE);
    let mut simulation = Simulation::new(1, groups.iter().map(workload).collect());
    pass(&mut simulation, 300);
    simulation
}

fn pass(simulation: &mut Simulation, seconds: u64) {
    let ticks = Duration::from_secs(seconds).div_duration_f32(TICK);
    (0..ticks as u32).for_each(|_| simulation.tick());
}

fn open(simulation: &mut Simulation, change: impl FnOnce(&mut Observation)) -> View {
    let mut observation = simulation.look();
    observation.activity.rebalances.clear();
    observation.probes = simulation.stamps();
    observation.past = simulation.past(USUAL_LOOKS.into_iter());
    change(&mut observation);
    Analyzer::new(Thresholds::default()).observe(&observation)
}

/// Of the first group, with the past that it asks for.
fn diagnose(simulation: &Simulation, view: &View, mut facts: Facts) -> Diagnosis {
    let case = Case {
        view,
        group: &view.groups[0],
        facts: &Facts::default(),
        thresholds: &Thresholds::default(),
        flags: &[("-b", "kafka:9092".to_owned())],
    };
    if let Some(span) = case.wants().flow {
        let mut past = simulation.past(super::looks_over(span).iter().map(Duration::as_secs));
        (facts.commits, facts.ends) = (past.groups.remove(&case.group.id).unwrap(), past.ends);
    }
    Case {
        facts: &facts,
        ..case
    }
    .diagnose()
}

/// Three minutes after `trouble`.
fn after(trouble: impl FnOnce(&mut Simulation), facts: Facts) -> Diagnosis {
    let mut simulation = calm(&["billing"]);
    trouble(&mut simulation);
    pass(&mut simulation, 180);
    let view = open(&mut simulation, |_| ());
    assert!(is_worth_a_case(&view.groups[0]));
    diagnose(&simulation, &view, facts)
}

fn first_after(trouble: impl FnOnce(&mut Workload)) -> super::Cause {
    let mut diagnosis = after(|it| trouble(&mut it.workloads[0]), Facts::default());
    assert!(!diagnosis.causes.is_empty(), "{diagnosis:#?}");
    diagnosis.causes.remove(0)
}

#[test]
fn one_partition_that_stops_is_a_record_and_all_of_a_members_are_that_member() {
    let record = first_after(|it| it.partitions[3].capacity = 0.0);
    let offset = record.subject.offset.unwrap();
    assert_eq!((record.kind, record.is_proven), (Kind::StuckRecord, false));
    let commands = Vec::from_iter(record.next.iter().map(|step| &step.command));
    assert!(
        matches!(record.next[..], [Step { task: Task::View(_, at), .. }] if at == offset),
        "nothing speaks against the record: {commands:?}"
    );
    let member = first_after(|it| {
        it.partitions[2..4]
            .iter_mut()
            .for_each(|it| it.capacity = 0.0)
    });
    assert_eq!(
        (member.kind, member.subject.client_id.as_deref()),
        (Kind::StuckMember, Some("billing-2"))
    );
}

#[test]
fn a_commit_that_is_written_again_has_not_moved() {
    let mut simulation = calm(&["billing"]);
    simulation.workloads[0].partitions[3].capacity = 0.0;
    pass(&mut simulation, 180);
    let view = open(&mut simulation, |it| {
        let now = it.snapshot.taken_at;
        let commits = it.snapshot.groups[0].commits.iter_mut();
        commits.for_each(|commit| commit.committed_at = Some(now));
    });
    assert_eq!(view.groups[0].last_commit, Some(view.taken_at));
    let diagnosis = diagnose(&simulation, &view, Facts::default());
    assert_eq!(
        diagnosis.causes[0].proof[0],
        "it goes on with 1 other partition"
    );
}

#[test]
fn the_side_that_changed_is_named() {
    let slower = first_after(|it| it.each(|it| it.capacity = RATE / 2.0));
    assert_eq!(
        (slower.kind, slower.is_proven),
        (Kind::SlowerConsumers, true),
        "{slower:#?}"
    );
    let surge = first_after(|it| it.each(|it| it.produced = RATE * 3.0));
    assert_eq!(
        (surge.kind, surge.is_proven),
        (Kind::Burst, true),
        "{surge:#?}"
    );
}

#[test]
fn a_group_that_never_kept_up_has_not_slowed_wherever_its_start_is_put() {
    let mut workload = Workload::new("billing", "billing-in", 6, RATE);
    workload.each(|it| it.capacity = RATE * 0.6);
    let mut simulation = Simulation::new(1, vec![workload]);
    pass(&mut simulation, 380);
    let mut view = open(&mut simulation, |_| ());
    let at = view.taken_at - Duration::from_secs(190);
    for bound in [Bound::AtLeast, Bound::About] {
        view.groups[0].began = Began { at, bound };
        let causes = diagnose(&simulation, &view, Facts::default()).causes;
        assert_eq!(causes[0].kind, Kind::TooFewConsumers, "{causes:#?}");
        assert!(causes.iter().all(|it| !it.is_proven), "{causes:#?}");
    }
}

#[test]
fn the_advised_number_of_consumers_counts_whole_partitions() {
    // A member manages 50 a second: four or five of them would still leave one with two partitions.
    let slowed = |it: &mut Simulation| it.workloads[0].each(|it| it.capacity = 25.0);
    let diagnosis = after(slowed, Facts::default());
    let too_few = diagnosis
        .causes
        .iter()
        .find(|it| it.kind == Kind::TooFewConsumers);
    assert_eq!(too_few.unwrap().subject.consumers_needed, Some(6));
}

#[test]
fn a_hot_key_is_told_only_to_whoever_asked() {
    let sample = KeySample {
        records: 1_000,
        counts: [("secret".into(), 800), ("other".into(), 20)].into(),
        ..KeySample::default()
    };
    let facts = Facts {
        keys: [(TopicPartition::new("billing-in", 1), sample)].into(),
        ..Facts::default()
    };
    let flood = |it: &mut Simulation| it.workloads[0].partitions[1].produced = RATE * 8.0;
    let hot = after(flood, facts).causes.remove(0);
    assert_eq!(
        (hot.kind, hot.subject.key_share),
        (Kind::HotKey, Some(0.8)),
        "{hot:#?}"
    );
    let json = |cause| serde_json::to_string(&cause).unwrap();
    assert!(
        json(hot.clone()).contains("secret") && !json(hot.without_contents()).contains("secret")
    );
}

#[test]
fn a_rewind_is_taken_back_as_of_the_time_before_it() {
    let rewind = first_after(|it| {
        it.each(|it| {
            it.position -= RATE * 290.0;
            it.committed = Some(it.position as i64);
            it.capacity = RATE * 1.3;
        });
    });
    assert_eq!(rewind.kind, Kind::OffsetsMoved, "{rewind:#?}");
    assert!(matches!(rewind.next[0].task, Task::ResetAsOf(_)));
}

#[test]
fn a_rewind_that_a_poll_found_is_taken_back_as_of_the_poll_before() {
    for seconds_between_polls in [2, 10, 60] {
        let mut simulation = calm(&["billing"]);
        let mut analyzer = Analyzer::new(Thresholds::default());
        let mut poll = |simulation: &mut Simulation| {
            pass(simulation, seconds_between_polls);
            let mut observation = simulation.look();
            observation.probes = simulation.stamps();
            analyzer.observe(&observation)
        };
        let rewound_at = (0..5).map(|_| poll(&mut simulation).taken_at).max();
        simulation.workloads[0].each(|it| {
            it.position -= RATE * 290.0;
            it.committed = Some(it.position as i64);
            it.capacity = RATE * 1.3;
        });
        poll(&mut simulation);
        let view = poll(&mut simulation);
        let causes = diagnose(&simulation, &view, Facts::default()).causes;
        let rewind = causes.iter().find(|it| it.kind == Kind::OffsetsMoved);
        let Task::ResetAsOf(advised) = rewind.unwrap().next[0].task else {
            panic!("{causes:#?}");
        };
        let early_by = rewound_at.unwrap().since(advised).as_secs();
        assert!((1..=3).contains(&early_by), "{early_by} s");
    }
}

#[test]
fn a_group_that_keeps_up_is_not_read_for_and_has_no_cause() {
    let mut simulation = calm(&["billing"]);
    let view = open(&mut simulation, |_| ());
    assert!(!is_worth_a_case(&view.groups[0]));
    assert_eq!(diagnose(&simulation, &view, Facts::default()).causes, []);
}

/// Partition N is on broker N modulo 3, in every topic.
fn spread(observation: &mut Observation, offline: Option<i32>) {
    let topics = &mut observation.snapshot.topics;
    let offsets = topics.values().next().cloned();
    topics.insert(OFFSETS_TOPIC.into(), offsets.unwrap());
    for topic in topics.values_mut() {
        let placement = |partition: i32| Placement {
            leader: Some(partition % 3).filter(|it| Some(*it) != offline),
            replicas: [partition % 3].into(),
            in_sync: [partition % 3].into(),
        };
        topic.placements = (0..6).map(placement).collect();
    }
}

#[test]
fn trouble_that_follows_a_broker_across_groups_is_that_broker() {
    let mut simulation = calm(&["audit", "billing"]);
    let stop_on_broker_1 = |simulation: &mut Simulation, group: usize, offline| {
        for partition in [1, 4] {
            simulation.workloads[group].partitions[partition].capacity = 0.0;
        }
        pass(simulation, 120);
        let view = open(simulation, |it| spread(it, offline));
        let first = diagnose(simulation, &view, Facts::default())
            .causes
            .remove(0);
        (first.kind, first.subject.broker, first.is_proven)
    };
    assert_eq!(
        stop_on_broker_1(&mut simulation, 0, None),
        (Kind::StuckRecord, None, false)
    );
    assert_eq!(
        stop_on_broker_1(&mut simulation, 1, None),
        (Kind::Broker, Some(1), false)
    );
    assert_eq!(
        stop_on_broker_1(&mut simulation, 1, Some(1)),
        (Kind::Broker, Some(1), true)
    );
}

#[test]
fn groups_that_stop_together_with_their_coordinator_name_it() {
    // By Kafka's hash of the name, broker 1 coordinates all but the last.
    let mut simulation = calm(&["a", "d", "g", "h"]);
    (simulation.workloads[..3].iter_mut()).for_each(|it| it.each(|it| it.capacity = 0.0));
    pass(&mut simulation, 180);
    let view = open(&mut simulation, |it| spread(it, None));
    let first = diagnose(&simulation, &view, Facts::default())
        .causes
        .remove(0);
    assert_eq!(
        first.summary,
        "broker 1 coordinates 3 groups that stopped together"
    );
}

#[test]
fn any_name_comes_through_a_shell_as_it_is() {
    for name in [
        "plain",
        "a b",
        "it's",
        "$(id);`id`*",
        "-x",
        "\"\\",
        "注文",
        "!!",
        "a\nb\u{1b}[2J\u{202e}1",
    ] {
        let step = Step::new(Task::Lag, &name.into(), &[]).unwrap();
        assert!(
            !step
                .command
                .contains(lagtop_common::model::text::is_unprintable)
        );
        let script = format!("lagtop() {{ printf '%s|' \"$@\"; }}; {}", step.command);
        let output = std::process::Command::new("bash")
            .args(["-c", &script])
            .output();
        let joint = if name.starts_with('-') { '=' } else { '|' };
        assert_eq!(
            output.unwrap().stdout,
            format!("lag|--group{joint}{name}|").as_bytes()
        );
    }
}
