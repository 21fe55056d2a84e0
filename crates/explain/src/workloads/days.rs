//! Habits of hours and days.

use std::{sync::Arc, time::Duration};

use lagtop_common::disk::RealDisk;
use lagtop_watch::{
    lag::Verdict,
    monitor::{Chronicle, Feed, Origin, Retention, Settings, Store},
};

use super::ways::{Owed, owed, seconds, told, watch, why};
use crate::workloads::capture::Capture;

const SEED: u64 = 1;

#[tokio::test]
async fn watched_for_days_each_trouble_is_paged_and_a_habit_only_until_it_is_known() {
    let capture = Capture::simulated(SEED);
    let watched = watch(&capture, Duration::from_secs(30), &[], None).await;
    let mut faults = Vec::new();
    for scene in capture.scenes() {
        let pages = watched.pages.iter();
        let pages = pages.filter(|(_, page)| page.group.as_ref() == Some(&scene.group));
        for (at, page) in pages
            .clone()
            .filter(|(at, _)| matches!(owed(scene, *at), Owed::Calm))
        {
            faults.push(format!(
                "{} at {} s: {}",
                scene.name,
                seconds(&capture, *at),
                page.evidence
            ));
        }
        for trouble in &scene.truth.troubles {
            let in_time = trouble.began..=trouble.began + trouble.due;
            if !pages.clone().any(|(at, _)| in_time.contains(at)) {
                faults.push(format!(
                    "{} missed at {} s",
                    scene.name,
                    seconds(&capture, trouble.began)
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn opened_cold_the_days_before_tell_a_habit_from_trouble() {
    let capture = Capture::simulated(SEED);
    let troubles = capture
        .scenes()
        .iter()
        .flat_map(|scene| &scene.truth.troubles);
    let due = troubles.map(|trouble| trouble.began + trouble.due);
    // Through the last morning, with its peak.
    let morning = (0..14).map(|step| capture.end() - Duration::from_mins(29) * step);
    let mut faults = Vec::new();
    for at in due.chain(morning).filter(|at| *at <= capture.end()) {
        let (view, _) = why(capture.cluster_at(at), &Settings::default()).await;
        for scene in capture.scenes() {
            let group = view.group(&scene.group);
            let is_right = match (owed(scene, at), told(group)) {
                (Owed::Either, _) | (Owed::Calm, None) => true,
                (Owed::Verdict(trouble), Some((_, began))) => (trouble.began - trouble.slack
                    ..=trouble.began + trouble.slack)
                    .contains(&began.at),
                _ => false,
            };
            if !is_right {
                let said =
                    group.map(|it| (it.verdict, seconds(&capture, it.began.at), &it.evidence));
                faults.push(format!(
                    "{} at {} s: {said:?}",
                    scene.name,
                    seconds(&capture, at)
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn kept_history_knows_the_habit_that_the_cluster_hides() {
    let (capture, folder) = (Capture::simulated(SEED), tempfile::tempdir().unwrap());
    let store = Store::new(
        Arc::new(RealDisk),
        folder.path().into(),
        Retention::default(),
    );
    let kept = Settings {
        store: Some(store.clone()),
        ..Settings::default()
    };
    let (earlier, job) = (
        capture.end() - Duration::from_hours(1),
        &capture.scene("nightly-job").group,
    );
    let (view, _) = why(capture.cluster_at(earlier), &Settings::default()).await;
    let chronicle = Chronicle::new(&kept, Some(store), Origin::Observed);
    chronicle.take(
        &Feed {
            view: Some(Arc::new(view)),
            ..Feed::default()
        },
        earlier,
    );
    chronicle.write();
    for (settings, verdict) in [
        (Settings::default(), Verdict::NoConsumers),
        (kept, Verdict::Waiting),
    ] {
        let (view, _) = why(
            capture.cluster_at(capture.end()).hiding_offsets_topic(),
            &settings,
        )
        .await;
        assert_eq!(view.group(job).unwrap().verdict, verdict);
    }
}
