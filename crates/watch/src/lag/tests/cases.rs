//! Single situations that each once got a wrong answer.

use std::time::Duration;

use lagtop_common::model::{Bounds, GroupKind, TopicPartition};

use crate::{
    lag::{Age, Began, GroupView, Lag, Observation, Verdict},
    testing::{
        traffic::{Simulation, Workload, view_after},
        watch::Watch,
    },
};

fn add_partition(end: i64) -> impl Fn(&mut Observation) {
    move |observation| {
        let topic = observation.snapshot.topics.get_mut("orders").unwrap();
        let (start, stable) = (0, end);
        topic.partitions.push(Ok(Bounds { start, stable, end }));
    }
}

#[test]
fn a_new_partition_has_a_row_and_casts_doubt_only_if_it_has_records() {
    let empty = Watch::of("billing").after_altered(10, add_partition(0));
    assert_eq!(
        (empty.verdict, empty.total.unknown_partitions),
        (Verdict::CaughtUp, 0)
    );
    let filled = Watch::of("billing").after_altered(10, add_partition(1_000));
    assert_eq!(filled.partitions[3].lag, Lag::NoCommit { held: 1_000 });
    assert_eq!(
        filled.evidence,
        "has no commit on 1 partition, so up to 1,000 records may be unread"
    );
}

#[test]
fn a_stamp_from_the_future_gives_no_age() {
    let mut watch = Watch::of("billing");
    watch
        .workload()
        .each(|it| (it.capacity, it.end) = (0.0, it.end + 10.0));
    let ahead = watch.0.now + Duration::from_mins(30);
    let stamp = |observation: &mut Observation| {
        let probed = observation.probes.entry(TopicPartition::new("orders", 0));
        probed.or_default().times.insert(450_000, ahead);
    };
    assert_eq!(watch.after_altered(1, stamp).partitions[0].oldest, None);
    let later = watch.after_altered(930, stamp);
    let later = later.partitions[0].age(later.taken_at);
    assert_eq!(later, Some(Age::AtLeast(Duration::from_mins(31))));
}

#[test]
fn a_stamp_far_beyond_retention_starts_no_countdown() {
    let countdown = |age: Duration| {
        let mut watch = Watch::of("billing");
        (watch.workload()).each(|it| (it.capacity, it.end) = (0.0, it.end + 1_000.0));
        let written = watch.0.now - age;
        let stamp = |observation: &mut Observation| {
            let topic = observation.snapshot.topics.get_mut("orders").unwrap();
            topic.retention = Some(Duration::from_hours(24));
            let probed = observation.probes.entry(TopicPartition::new("orders", 0));
            probed.or_default().times.insert(450_000, written);
        };
        watch.after_altered(1, stamp).loses_data_in
    };
    assert_eq!(countdown(Duration::from_hours(25)), Some(Duration::ZERO));
    assert_eq!(countdown(Duration::from_hours(24 * 365)), None);
}

#[test]
fn a_leap_is_told_with_its_size_and_time() {
    let mut watch = Watch::of("billing");
    watch.after(10);
    let shift = |watch: &mut Watch, by: f64| {
        watch.workload().each(|it| {
            it.position = it.committed.unwrap() as f64 + by;
            it.committed = Some(it.position as i64);
        });
        let observation = watch.0.look();
        watch.1.observe(&observation);
        watch.after(15).notes.remove(0)
    };
    assert_eq!(
        shift(&mut watch, -200_000.0),
        "its commits leapt back by 600,000 on 3 partitions, 30s ago at 2026-01-31T12:00:20Z"
    );
    assert_eq!(
        shift(&mut watch, 150_000.0),
        "its commits leapt forward by 450,000 on 3 partitions, 30s ago at 2026-01-31T12:00:50Z"
    );
}

#[test]
fn a_consumer_that_races_through_its_backlog_has_not_leapt() {
    let mut watch = Watch::of("billing");
    watch.after(30);
    watch.workload().each(|it| it.capacity = 0.0);
    watch.after(450);
    for step in [500.0, 8_000.0, 8_000.0, 8_000.0] {
        watch.workload().each(|it| {
            it.position = (it.committed.unwrap() as f64 + step).min(it.end);
            it.committed = Some(it.position as i64);
        });
        assert_eq!(watch.after(1).leaps, []);
    }
}

#[test]
fn an_application_that_deletes_what_it_has_read_is_never_about_to_lose_data() {
    for capacity in [0.0, 20.0, 45.0] {
        let mut watch = Watch::of("streams");
        watch.workload().trims = true;
        watch.after(40);
        watch.workload().each(|it| it.capacity = capacity);
        for _ in 0..200 {
            let group = watch.after(1);
            assert!(group.loses_data_in.is_none() && group.verdict != Verdict::LosingData);
        }
    }
}

#[test]
fn loss_is_recent_only_once_it_has_been_seen_to_happen() {
    let mut watch = Watch::of("archiver");
    (watch.workload().members, watch.workload().retained) = (Vec::new(), 100.0);
    watch
        .workload()
        .each(|it| (it.produced, it.end) = (0.0, it.end + 1_100.0));
    let old = watch.after(5);
    assert_eq!(old.verdict, Verdict::NoConsumers);
    assert_eq!(old.notes[0], "retention has deleted 3,000 unread records");
    watch.workload().each(|it| it.end += 50.0);
    assert_eq!(watch.after(1).verdict, Verdict::LosingData);
}

#[test]
fn connect_workers_have_no_lag_and_deploying_is_no_storm() {
    let mut watch = Watch::of("workers");
    watch.0.exact = false;
    let mut worst = Verdict::CaughtUp;
    for epoch in 0..20 {
        let group = watch.after_altered(1, |observation| {
            let group = &mut observation.snapshot.groups[0];
            (group.kind, group.epoch, group.commits) =
                (GroupKind::Connect, Some(epoch), Vec::new().into());
            group
                .members
                .iter_mut()
                .for_each(|it| it.assignment.clear());
        });
        worst = worst.max(group.verdict);
    }
    assert_eq!(worst, Verdict::CaughtUp);
}

#[test]
fn a_group_is_abandoned_only_when_it_is_known_to_have_been_idle() {
    let stopped = |name: &str, idle_hours: Option<u64>| {
        let mut workload = Workload::new(name, "orders", 1, 50.0);
        workload.members.clear();
        let mut simulation = Simulation::new(1, vec![workload]);
        let mut observation = simulation.poll();
        if let Some(hours) = idle_hours {
            observation.past = simulation.past([].into_iter());
            let past = observation.past.groups.get_mut(name).unwrap();
            past.last_write = Some(Began::exactly(simulation.now - Duration::from_hours(hours)));
        }
        let group = view_after(&[observation]).groups.remove(0);
        assert_eq!(
            (group.verdict, group.is_problem()),
            (Verdict::NoConsumers, !group.abandoned)
        );
        group.abandoned
    };
    assert!(stopped("console-consumer-123", None) && stopped("ci-pr-4000", Some(27)));
    assert!(!stopped("ci-pr-4000", None) && !stopped("nightly", Some(24)));
}

/// One member with half the capacity that it needs, after a calm time.
fn overloaded(partitions: usize, commit_seconds: u64) -> Watch {
    let mut watch = Watch::of("billing");
    *watch.workload() = Workload::new("billing", "orders", partitions, 25.0);
    watch.workload().members.truncate(1);
    watch.workload().commit_every = Duration::from_secs(commit_seconds);
    watch.after(100);
    watch.workload().each(|it| it.capacity = it.produced / 2.0);
    watch
}

#[test]
fn a_consumer_that_reads_its_partitions_in_turns_is_growing_and_never_stalled() {
    for (partitions, commit_seconds) in [(2, 5), (2, 30), (2, 60), (4, 5), (4, 60)] {
        let mut watch = overloaded(partitions, commit_seconds);
        watch.workload().fetches = (0..partitions).map(|index| (index, 0.0)).collect();
        let groups: Vec<_> = (0..450).map(|_| watch.after(1)).collect();
        let setup = format!("{partitions} partitions, commits every {commit_seconds} s");
        for (poll, group) in groups.iter().enumerate() {
            let was_named = groups[..poll]
                .iter()
                .any(|it| it.verdict == Verdict::Growing);
            let is_right = match was_named || poll >= 210 {
                true => group.verdict == Verdict::Growing,
                false => group.verdict != Verdict::Stalled,
            };
            assert!(is_right, "{setup}, poll {poll}: {}", group.evidence);
            assert_eq!(group.leaps, [], "{setup}, poll {poll}");
        }
        let paces = groups[210..].iter().filter_map(|it| it.rates.consumed);
        let usual = paces.clone().sum::<f32>() / paces.count() as f32;
        assert!(usual < partitions as f32 * 12.5 * 1.2, "{setup}: {usual}/s");
    }
}

#[test]
fn a_partition_is_stalled_once_its_overloaded_owner_reads_newer_records() {
    let mut watch = overloaded(2, 5);
    assert_eq!(watch.after(60).verdict, Verdict::Growing);
    watch.workload().partitions[1].capacity = 0.0;
    // At half the pace, the minute that it is behind takes two.
    assert_eq!(watch.after(50).verdict, Verdict::Growing);
    assert_eq!(watch.after(20).verdict, Verdict::Stalled);
}

#[test]
fn a_lull_just_after_opening_is_not_draining() {
    let mut watch = Watch::of("streams");
    watch.workload().commit_every = Duration::from_secs(30);
    watch.workload().each(|it| it.capacity = 25.0);
    (0..150).for_each(|_| drop(watch.0.poll()));
    watch.workload().each(|it| it.produced = 5.0);
    // Streams has trimmed the records that would tell of earlier log ends.
    let mut first = watch.0.look();
    first.past = watch.0.past([].into_iter());
    watch.1.observe(&first);
    for _ in 0..20 {
        assert_eq!(watch.after(1).verdict, Verdict::Unknown);
    }
    assert_eq!(watch.after(40).verdict, Verdict::Draining);
}

#[test]
fn the_backlog_of_an_outage_drains_to_its_end() {
    let mut watch = Watch::of("billing");
    *watch.workload() = Workload::new("billing", "orders", 4, 5.0);
    watch.workload().members.truncate(1);
    watch.after(8);
    watch.0.pause(100);
    watch.workload().each(|it| it.end += 500.0);
    let groups = Vec::from_iter((0..90).map(|_| watch.after(1)));
    let draining = groups
        .iter()
        .skip_while(|it| it.verdict != Verdict::Draining);
    assert!(draining.clone().count() > 0);
    for group in draining {
        assert_ne!(group.verdict, Verdict::Unknown, "{}", group.evidence);
    }
}

/// The same traffic as a share group's, with two members on every partition and half of what follows each start done.
fn as_share_group(observation: &mut Observation) {
    let mut group = observation.snapshot.groups.remove(0);
    group.kind = GroupKind::Share;
    for commit in &group.commits {
        let end = observation.snapshot.bounds(&commit.partition).unwrap().end;
        let lag = end.abs_diff(commit.offset).div_ceil(2);
        group.share_lags.insert(commit.partition.clone(), lag);
    }
    group.members.truncate(1);
    group.members[0].assignment = group.share_lags.keys().cloned().collect();
    group.members.push(group.members[0].clone());
    observation.snapshot.groups.push(group);
}

#[test]
fn a_share_group_has_the_brokers_lag_and_the_verdicts_of_its_start_offsets() {
    let mut watch = Watch::of("jobs");
    let well = watch.after_altered(30, as_share_group);
    assert_eq!(well.verdict, Verdict::CaughtUp);
    assert!((140.0..160.0).contains(&well.rates.consumed.unwrap()));
    watch.workload().partitions[1].capacity = 0.0;
    let stuck = watch.after_altered(40, as_share_group);
    let row = &stuck.partitions[1];
    let offsets = row.bounds.unwrap().end.abs_diff(row.committed.unwrap());
    assert_eq!(
        (stuck.verdict, row.lag.records()),
        (Verdict::Stalled, Some(offsets.div_ceil(2)))
    );
    assert_eq!(stuck.reader(row).unwrap(), "2 members");
    assert!(stuck.members.iter().all(|it| it.total == stuck.total));

    let uncounted = watch.after_altered(1, |observation| {
        as_share_group(observation);
        observation.snapshot.groups[0].share_lags.clear();
    });
    assert_eq!(uncounted.partitions[1].lag.records(), None);
}

#[test]
fn retention_costs_a_share_group_only_what_it_certainly_had_not_done() {
    let (start, stable, end) = (50, 100, 100);
    let lag = |counted| {
        Lag::of(Some(0), Ok(Bounds { start, stable, end }), None).of_share_group(Some(counted))
    };
    let left_and_lost = [100, 70, 1, 0].map(|it| lag(it).records().zip(lag(it).lost()).unwrap());
    assert_eq!(left_and_lost, [(50, 50), (50, 20), (0, 1), (0, 0)]);
}

#[test]
fn views_share_the_rows_of_a_group_that_stands_still_while_its_age_goes_on() {
    let mut watch = Watch::of("billing");
    let mut observation = watch.0.poll();
    observation.snapshot.groups[0].members.clear();
    for commit in &mut observation.snapshot.groups[0].commits {
        commit.offset = 1;
    }
    let mut poll = || {
        observation.snapshot.taken_at = observation.snapshot.taken_at + Duration::from_mins(1);
        watch.1.observe(&observation).groups.remove(0)
    };
    let [.., before, after] = [(); 20].map(|()| poll());
    assert!(std::ptr::eq(&before.partitions[0], &after.partitions[0]));
    let age = |group: &GroupView| group.partitions[0].age(group.taken_at).unwrap().duration();
    assert_eq!(age(&after) - age(&before), Duration::from_mins(1));
}
