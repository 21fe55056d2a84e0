//! The morning after: what is told of each scene once the capture has ended, against its truth.

use std::{sync::Arc, time::Duration};

use lagtop_client::cluster::Cluster;
use lagtop_watch::{
    lag::Bound,
    monitor::{Period, Settings, look_at, look_back_lately, retrace},
};

use super::{
    causes::is_right,
    ways::{inquirer, seconds},
};
use crate::{
    cause::{Kind, Task},
    workloads::capture::Capture,
};

#[tokio::test]
async fn a_post_mortem_counts_the_late_records_and_the_longest_wait() {
    let (capture, settings) = (Capture::all().remove(0), Settings::default());
    let cluster = capture.cluster_at(capture.end());
    let period = Period {
        since: capture.start,
        until: None,
        step: None,
    };
    let (mut counted, mut wrong) = (0, Vec::new());
    for scene in capture.scenes().iter().filter(|it| !it.truth.is_healthy()) {
        let mut settings = settings.clone();
        settings.scope.groups = Some(vec![scene.group.clone()]);
        let mut timeline = retrace(&cluster, &settings, period).await.unwrap();
        for review in timeline.review(&cluster, &settings).await {
            let Some(waits) = review.waits else { continue };
            let during = review.incident.began.at..=waits.last_late.unwrap_or(review.chart.until);
            let (late, longest) = capture.true_waits(&scene.group, during, review.limit());
            let told = waits.longest.map(|it| it.duration()).unwrap_or_default();
            let (name, peak) = (&scene.name, review.incident.peak_lag);
            println!("{name}: {waits:?}; truly {late}, {longest:?}; peak lag {peak:?}");
            let (slack, patience) = (late / 10 + 10, longest / 10 + review.limit());
            // Retention may have taken the oldest, and with them their times.
            let is_bounded = waits.longest.is_some_and(|it| it.bound() == Bound::AtLeast);
            let is_right = match waits.is_whole && !is_bounded {
                true => waits.late.abs_diff(late) <= slack && told.abs_diff(longest) <= patience,
                false => waits.late <= late + slack && told <= longest + patience,
            };
            counted += usize::from(waits.is_whole);
            wrong.extend((!is_right).then_some(name));
        }
    }
    assert!(counted >= 15 && wrong.is_empty(), "{counted}: {wrong:?}");
}

#[tokio::test]
async fn a_past_time_has_its_causes_and_no_step_that_changes_anything() {
    let (capture, settings) = (Capture::all().remove(0), Settings::default());
    let cluster: Arc<dyn Cluster> = Arc::new(capture.cluster_at(capture.end()));
    let folder = tempfile::tempdir().unwrap();
    let inquirer = inquirer(cluster.clone(), &settings, folder.path());
    let (mut due, mut right, mut wrong) = (0, 0, 0);
    for at in [606, 900].map(|second| capture.start + Duration::from_secs(second)) {
        let (view, _) = look_at(&*cluster, &settings, None, at).await.unwrap();
        let problems = view.groups.iter().filter(|it| it.is_problem());
        let diagnoses = inquirer.explain(&view, problems.collect()).await;
        for scene in capture.scenes() {
            let causes = diagnoses.get(&scene.group).map_or(&[][..], |it| &it.causes);
            let mut steps = causes.iter().flat_map(|it| &it.next);
            assert!(steps.all(|it| matches!(it.task, Task::View(..) | Task::Why(_))));
            if (scene.truth.trouble_at(at)).is_none_or(|it| at < it.began + it.due) {
                continue;
            }
            let first = causes.iter().find(|it| it.kind != Kind::SharedDependency);
            due += 1;
            match first {
                Some(cause) if is_right(cause, scene) => right += 1,
                _ => {
                    let (second, said) = (seconds(&capture, at), first.map(|it| &it.summary));
                    println!("{} at {second} s: {said:?}", scene.name);
                    assert!(first.is_none_or(|it| !it.is_proven), "{}", scene.name);
                    wrong += usize::from(first.is_some());
                }
            }
        }
    }
    println!("of {due} troubles: {right} right, {wrong} wrong");
    assert!(due > 0 && right * 4 >= due * 3 && wrong * 8 <= due);
}

#[tokio::test]
async fn trouble_that_has_ended_is_mentioned_and_a_healthy_scene_never() {
    for capture in Capture::all() {
        mentions_what_ended(capture).await;
    }
}

async fn mentions_what_ended(capture: Arc<Capture>) {
    let settings = Settings::default().for_causes();
    let cluster: Arc<dyn Cluster> = Arc::new(capture.cluster_at(capture.end()));
    let (view, ended) = look_back_lately(&cluster, &settings).await.unwrap();
    let mut outages = 0;
    for scene in capture.scenes() {
        let is_told = (ended.iter()).any(|it| it.group.as_ref() == Some(&scene.group));
        let is_well = view
            .group(&scene.group)
            .is_some_and(|it| !it.needs_a_look());
        let lengths = scene.truth.troubles.iter();
        let longest = lengths
            .filter_map(|it| Some(it.ended?.since(it.began)))
            .max();
        println!("{}: {longest:?}, {is_well}, told: {is_told}", scene.name);
        assert!(!(is_told && scene.truth.is_healthy()), "{}", scene.name);
        outages += usize::from(is_told && longest.is_some());
    }
    assert!(outages > 0);
}
