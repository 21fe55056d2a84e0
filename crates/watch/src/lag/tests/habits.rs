//! Limits, habits and outages of the link, each of which once gave a wrong answer.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use crate::{
    lag::{Analyzer, GroupLimits, GroupPast, Thresholds, USUAL_LOOKS, Usual, Verdict},
    testing::watch::Watch,
};

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn judged_by(thresholds: Thresholds) -> Watch {
    let mut watch = Watch::of("billing");
    watch.1 = Analyzer::new(thresholds);
    watch
}

fn with_max_age(max_age: Duration) -> Watch {
    let limits = |glob: &str, max_age| GroupLimits {
        max_silence: None,
        writes: Vec::new(),
        globs: vec![glob.into()],
        max_age: Some(max_age),
    };
    let groups = vec![
        limits("audit", seconds(1)),
        limits("bill*", max_age),
        limits("*", seconds(1)),
    ];
    judged_by(Thresholds {
        groups,
        ..Thresholds::default()
    })
}

#[test]
fn within_max_age_nothing_is_raised_and_beyond_it_a_group_is_at_least_late() {
    let mut stuck = with_max_age(seconds(300));
    stuck.after(30);
    stuck.workload().each(|it| it.capacity = 0.0);
    let within = stuck.after(140);
    assert_eq!(within.verdict, Verdict::Waiting);
    assert!(
        within.evidence.ends_with("its max_age is 5m"),
        "{}",
        within.evidence
    );
    assert_eq!(stuck.after(15).verdict, Verdict::Stalled);

    let mut delayed = with_max_age(seconds(30));
    delayed.workload().delay = seconds(40);
    let late = delayed.after(200);
    assert_eq!(
        (late.verdict, late.conditions.is_due()),
        (Verdict::Late, true)
    );
}

#[test]
fn a_stall_shows_at_once_and_pages_after_a_minute_unless_a_time_is_written() {
    for (written, pages_at_once) in [(None, false), (Some(seconds(20)), true)] {
        let mut watch = judged_by(Thresholds {
            stalled_after: written,
            ..Thresholds::default()
        });
        watch.after(30);
        watch.workload().partitions[1].capacity = 0.0;
        let early = watch.after(13);
        assert_eq!(
            (early.verdict, early.conditions.is_due()),
            (Verdict::Stalled, pages_at_once)
        );
        assert!(watch.after(20).conditions.is_due());
    }
}

#[test]
fn a_stuck_group_is_named_behind_a_link_that_is_mostly_down() {
    let mut watch = Watch::of("billing");
    watch.after(30);
    watch.workload().each(|it| it.capacity = 0.0);
    let glimpse = |_| {
        (0..6).for_each(|_| drop(watch.0.poll()));
        watch.1.note_failed_poll();
        watch.after(1).verdict
    };
    assert_eq!((0..7).map(glimpse).last(), Some(Verdict::Stalled));
}

#[test]
fn a_healthy_group_does_not_flicker_when_polls_are_as_far_apart_as_its_commits() {
    let mut watch = Watch::of("billing");
    watch.workload().commit_delay = seconds(1);
    for poll in 0..300 {
        (0..20).for_each(|_| watch.0.tick());
        let group = watch.1.observe(&watch.0.look()).groups.remove(0);
        assert!(
            poll < 3 || group.verdict == Verdict::CaughtUp,
            "{}",
            group.evidence
        );
    }
}

#[test]
fn repeated_outages_never_become_the_habit() {
    let mut watch = Watch::of("billing");
    for outage in 0..6 {
        watch.workload().each(|it| it.capacity = 1e6);
        watch.after(40);
        watch.workload().each(|it| it.capacity = 0.0);
        let group = watch.after(34);
        assert_eq!(group.verdict, Verdict::Stalled, "outage {outage}");
        assert!(group.usual.age < Some(seconds(10)), "outage {outage}");
        watch.after(100);
    }
}

#[test]
fn without_past_commits_a_kept_habit_tells_what_is_overdue() {
    let verdict = |usual: Option<u64>| {
        let mut watch = Watch::of("billing");
        watch.workload().each(|it| it.capacity = 0.0);
        (0..90).for_each(|_| drop(watch.0.poll()));
        let mut first = watch.0.look();
        let usual = usual.map(seconds);
        let usual = Usual {
            age: usual,
            stand: usual,
            absence: None,
        };
        let kept = Some((usual, Timestamp::default()));
        first.probes = watch.0.stamps();
        (first.past.groups).insert(
            "billing".into(),
            GroupPast {
                kept,
                ..GroupPast::default()
            },
        );
        watch.1.observe(&first).groups[0].verdict
    };
    assert_eq!(
        [None, Some(5)].map(verdict),
        [Verdict::Unknown, Verdict::Late]
    );
    assert!(verdict(Some(300)) <= Verdict::Unknown);
}

#[test]
fn a_rate_fades_after_the_last_record_and_a_slow_one_is_not_zero() {
    let mut watch = Watch::of("billing");
    watch.after(30);
    watch.workload().each(|it| it.produced = 0.0);
    let rates = watch.after(90).rates;
    assert_eq!((rates.produced, rates.consumed), (Some(0.0), Some(0.0)));
    watch.workload().each(|it| it.produced = 0.02);
    let produced = watch.after(600).rates.produced.unwrap();
    assert!((0.02..0.15).contains(&produced), "{produced}");
}

#[test]
fn a_commit_just_after_the_past_was_read_does_not_hide_a_backlog() {
    let mut watch = Watch::of("billing");
    watch.workload().each(|it| it.capacity = 25.0);
    watch.workload().commit_every = seconds(2);
    (0..150).for_each(|_| drop(watch.0.poll()));
    watch.1.observe(&watch.0.look());
    let past = watch.0.past([].into_iter());
    let mut second = watch.0.poll();
    second.past = past;
    let group = watch.1.observe(&second).groups.remove(0);
    assert_eq!(group.verdict, Verdict::Unknown, "{}", group.evidence);
}

#[test]
fn a_second_read_of_fewer_commits_forgets_no_habit() {
    let mut watch = Watch::of("billing");
    (0..30).for_each(|_| drop(watch.0.poll()));
    watch.workload().each(|it| it.capacity = 0.0);
    (0..60).for_each(|_| drop(watch.0.poll()));
    for kept in [usize::MAX, 1] {
        let mut observation = watch.0.poll();
        observation.probes = watch.0.stamps();
        observation.past = watch.0.past(USUAL_LOOKS.into_iter());
        let groups = observation.past.groups.values_mut();
        for commits in groups.flat_map(|group| group.commits.values_mut()) {
            commits.drain(..commits.len().saturating_sub(kept));
        }
        let group = watch.1.observe(&observation).groups.remove(0);
        assert_eq!(group.verdict, Verdict::Stalled, "{}", group.evidence);
    }
}

#[test]
fn without_past_commits_one_last_offset_is_late_only_beside_a_commit_at_a_log_end() {
    let verdict = |left: [i64; 3]| {
        let mut watch = Watch::of("billing");
        let mut first = watch.0.look();
        for (commit, left) in first.snapshot.groups[0].commits.iter_mut().zip(left) {
            commit.offset -= left;
            let probed = first.probes.entry(commit.partition.clone()).or_default();
            (probed.times).insert(commit.offset, watch.0.now - seconds(720));
        }
        (first.past.groups).insert("billing".into(), GroupPast::default());
        watch.1.observe(&first).groups[0].verdict
    };
    assert_eq!(
        [[1, 1, 1], [1, 1, 0], [1, 1, 2]].map(verdict),
        [Verdict::Unknown, Verdict::Late, Verdict::Late]
    );
}

#[test]
fn a_job_that_runs_every_twenty_seconds_is_no_storm_unless_its_runs_read_nothing() {
    for (capacity, expected) in [(1_000.0, None), (0.0, Some(Verdict::Stalled))] {
        let mut watch = Watch::of("billing");
        watch.workload().members.clear();
        watch.workload().commit_every = seconds(1);
        watch.workload().each(|it| it.capacity = capacity);
        let mut worst = None;
        for _ in 0..20 {
            for polls in [3, 7] {
                (1..=2).for_each(|member| watch.0.toggle_member(0, member));
                for _ in 0..polls {
                    let group = watch.after(1);
                    worst = worst.max(group.conditions.is_due().then_some(group.verdict));
                }
            }
        }
        assert_eq!(worst, expected);
    }
}

#[test]
fn a_storm_is_not_dated_by_a_restart_a_minute_before_it() {
    let mut watch = Watch::of("billing");
    watch.after(100);
    watch.0.toggle_member(0, 3);
    watch.after(30);
    let onset = watch.0.now;
    let flap = |_| {
        watch.0.toggle_member(0, 1);
        watch.after(1)
    };
    let group = (0..12).map(flap).last().unwrap();
    assert_eq!(group.verdict, Verdict::Rebalancing);
    assert!((onset..onset + seconds(2)).contains(&group.began.at));
}
