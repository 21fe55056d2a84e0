//! False alarms, misses and delays, against each scene's truth.

use std::{sync::Arc, time::Duration};

use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::{OFFSETS_TOPIC, Timestamp};
use lagtop_watch::{
    lag::{Began, Bound, Verdict},
    monitor::{Settings, look_back},
};

use super::ways::{Owed, owed, seconds, told, watch, why};
use crate::{
    cause::Kind,
    workloads::capture::{Capture, Trouble},
};

/// Seconds into a capture, off the scenes' periods.
pub const LOOKS: [u64; 6] = [366, 490, 606, 746, 900, 1_102];

pub fn looks(capture: &Capture) -> Vec<Timestamp> {
    let looks = LOOKS.map(|second| capture.start + Duration::from_secs(second));
    looks
        .into_iter()
        .filter(|at| *at <= capture.end())
        .collect()
}

#[derive(Default)]
struct Answers {
    calm: usize,
    alarms: usize,
    due: usize,
    given: usize,
    dated: usize,
}

fn is_dated(began: Began, trouble: &Trouble) -> bool {
    let is_bound = began.bound == Bound::AtLeast && began.at > trouble.began;
    is_bound || u128::from(began.at.0.abs_diff(trouble.began.0)) <= trouble.slack.as_millis()
}

async fn score_cold(capture: &Arc<Capture>, answers: &mut Answers) {
    for at in looks(capture) {
        let cluster = capture
            .cluster_at(at)
            .running_on(Duration::from_millis(300));
        let (view, diagnoses) = why(cluster, &Settings::default()).await;
        for scene in capture.scenes() {
            let group = view.group(&scene.group);
            let cause = diagnoses.get(&scene.group).and_then(|it| it.causes.first());
            let report = |fault: &str| {
                let said = group.map(|it| format!("{}: {}", it.verdict.name(), it.evidence));
                let (name, second) = (&capture.name, seconds(capture, at));
                let cause = cause.map(|it| it.kind.name());
                println!(
                    "{name}, {} at {second} s: {fault}: {said:?} {cause:?}",
                    scene.name
                );
            };
            match (owed(scene, at), told(group)) {
                (Owed::Either, _) => {}
                (Owed::Calm, told) => {
                    answers.calm += 1;
                    // That a replay moved its offsets is true, and worth telling.
                    let is_blamed = cause.is_some_and(|cause| cause.kind != Kind::OffsetsMoved);
                    if told.is_some() || (is_blamed && scene.truth.is_healthy()) {
                        answers.alarms += 1;
                        report("alarm");
                    }
                }
                (Owed::Verdict(_), None) => {
                    answers.due += 1;
                    report("missed");
                }
                (Owed::Verdict(trouble), Some((_, began))) => {
                    let error = began.at.0 - trouble.began.0;
                    answers.due += 1;
                    answers.given += 1;
                    if is_dated(began, trouble) {
                        answers.dated += 1;
                    } else {
                        report(&format!("dated {} s off", error / 1_000));
                    }
                }
            }
        }
    }
}

#[tokio::test]
async fn opened_cold_the_healthy_raise_no_alarm_and_the_sick_are_named_and_dated() {
    let mut all = Answers::default();
    for capture in Capture::all() {
        score_cold(&capture, &mut all).await;
        let Answers {
            calm,
            alarms,
            due,
            given,
            dated,
        } = all;
        println!(
            "up to {}: {alarms} alarms in {calm}; of {due} due, {given} given and {dated} dated",
            capture.name
        );
    }
    assert!(all.calm > 0 && all.alarms * 100 <= all.calm * 2);
    assert!(all.due > 0 && all.given * 100 >= all.due * 98);
    assert!(all.dated * 100 >= all.due * 95);
}

/// A line between two looks at the log would spread a flood's first records over the calm before it.
#[tokio::test]
async fn a_growth_is_dated_wherever_its_start_falls_between_two_looks() {
    let (mut asked, mut misdated) = (0, Vec::new());
    for capture in Capture::all() {
        let scene = capture.scene("hot-key");
        let trouble = &scene.truth.troubles[0];
        let settings = Settings {
            scope: Scope::of(vec![scene.group.clone()], vec![OFFSETS_TOPIC.into()]),
            ..Settings::default()
        };
        let mut at = trouble.began + trouble.due;
        while at <= capture.end() {
            let cluster: Arc<dyn Cluster> = Arc::new(capture.cluster_at(at));
            let view = look_back(&cluster, &settings).await.unwrap();
            let (_, began) = told(view.group(&scene.group)).unwrap();
            asked += 1;
            if !is_dated(began, trouble) {
                misdated.push((capture.name.clone(), seconds(&capture, at)));
            }
            at = at + Duration::from_secs(5);
        }
    }
    assert!(asked > 0 && misdated.is_empty(), "{misdated:?}");
}

#[tokio::test]
async fn watched_few_pages_are_false_and_the_true_ones_come_soon() {
    for capture in Capture::all() {
        let watched = watch(&capture, Settings::default().interval, &[], None).await;
        let (mut false_pages, mut delays, mut missed) = (0, Vec::new(), Vec::new());
        for scene in capture.scenes() {
            let pages = watched.pages.iter();
            let pages = pages.filter(|(_, page)| page.group.as_ref() == Some(&scene.group));
            let first_trouble = scene.truth.troubles.first().map(|trouble| trouble.began);
            let fair_from = scene.truth.fair_from.or(first_trouble);
            for (at, page) in pages.clone() {
                // Even before a group has shown its habit.
                if fair_from.is_none_or(|from| *at < from) || matches!(owed(scene, *at), Owed::Calm)
                {
                    false_pages += 1;
                    let second = seconds(&capture, *at);
                    println!(
                        "{}, {} at {second} s: false page: {}",
                        capture.name, scene.name, page.evidence
                    );
                }
            }
            for trouble in scene
                .truth
                .troubles
                .iter()
                .filter(|_| !scene.truth.leaves_no_lag)
            {
                match pages.clone().find(|(at, _)| *at >= trouble.began) {
                    Some((at, _)) => delays.push((at.since(trouble.began).as_secs(), &scene.name)),
                    None => missed.push(&scene.name),
                }
            }
        }
        delays.sort();
        let median = delays[delays.len() / 2].0;
        println!(
            "{}: {false_pages} false pages; median {median} s of {delays:?}",
            capture.name
        );
        assert!(
            false_pages <= 2 && median <= 70 && missed.is_empty(),
            "missed {missed:?}"
        );

        let poisoned = capture.scene("quick-committer-sticks");
        let mut shown = watched.shown.iter();
        let (at, _, verdict) = shown
            .find(|(_, group, _)| *group == poisoned.group)
            .unwrap();
        let delay = at.since(poisoned.truth.troubles[0].began);
        assert!(
            *verdict == Verdict::Stalled && delay.as_secs() <= 25,
            "{verdict:?} after {delay:?}"
        );
    }
}

#[tokio::test]
async fn a_group_that_falls_behind_its_batches_is_told_the_pace_at_which_it_reads() {
    let capture = Capture::all().remove(0);
    let times = Vec::from_iter((0..600).map(|poll| capture.start + Duration::from_secs(poll * 2)));
    let watched = watch(&capture, Settings::default().interval, &times, None).await;
    let (id, mut told) = (&capture.scene("batch-outgrows").group, 0);
    for group in watched.views.values().filter_map(|view| view.group(id)) {
        let Some((_, pace)) = group.evidence.split_once("keeps falling behind: reads ") else {
            continue;
        };
        // Its consumers manage 4 records a second.
        let read = pace.split_once("/s while").map(|(it, _)| it.parse::<f32>());
        assert!(matches!(read, Some(Ok(3.0..5.0))), "{}", group.evidence);
        told += 1;
    }
    assert!(told > 100, "{told}");
}

#[tokio::test]
async fn without_past_commits_only_a_very_old_record_gives_a_verdict_and_nothing_else_a_cause() {
    let capture = Capture::all().remove(0);
    let at = *looks(&capture).last().unwrap();
    let (view, diagnoses) = why(
        capture.cluster_at(at).hiding_offsets_topic(),
        &Settings::default(),
    )
    .await;
    for group in &view.groups {
        let has_cause = diagnoses
            .get(&group.id)
            .is_some_and(|it| !it.causes.is_empty());
        assert!(group.is_problem() || !has_cause, "{}", group.id);
        if group.suspect {
            assert!(
                group.evidence.ends_with("the usual wait is not known"),
                "{}",
                group.evidence
            );
        }
    }
    let verdict = |name: &str| view.group(&capture.scene(name).group).unwrap().verdict;
    assert_eq!(verdict("early-poison"), Verdict::Late);
    assert!(verdict("cron-job") <= Verdict::Unknown);
}
