//! Connect, Spring and Streams as they really ran, and the pipelines between them.

use std::{sync::Arc, time::Duration};

use lagtop_watch::{
    lag::{Verdict, View},
    monitor::{Period, Settings, look_at, retrace},
};

use super::{
    causes::Score,
    ways::{Owed, owed, told, watch, why},
};
use crate::{
    cause::{Cause, Diagnoses, Kind, Task},
    workloads::capture::{Capture, Scene},
};

async fn afterwards(capture: &Arc<Capture>) -> (View, Diagnoses) {
    why(capture.cluster_at(capture.end()), &Settings::default()).await
}

fn causes<'a>(capture: &Capture, diagnoses: &'a Diagnoses, scene: &str) -> &'a [Cause] {
    let diagnosis = diagnoses.get(&capture.scene(scene).group);
    diagnosis.map_or(&[], |it| &it.causes)
}

#[tokio::test]
async fn every_first_cause_is_right_and_no_advice_does_harm() {
    let (mut afterwards, mut sooner) = (Score::default(), Score::default());
    let is_scored = |scene: &Scene| scene.name != "starved-unproven";
    for capture in Capture::applications() {
        afterwards.add(&capture, capture.end(), is_scored).await;
        for before_the_end in [17, 41] {
            let at = capture.end() - Duration::from_secs(before_the_end);
            sooner.add(&capture, at, is_scored).await;
        }
    }
    println!("{afterwards:?}\n{sooner:?}");
    assert!(afterwards.answers > 0 && afterwards.right == afterwards.answers);
    // Growth takes several commits to show, and Streams under overload commits minutes apart.
    assert!(sooner.right * 28 >= sooner.answers * 26);
    for score in [afterwards, sooner] {
        assert_eq!((score.harmful, score.falsely_proven), (0, 0));
    }
}

#[tokio::test]
async fn a_failed_sink_quotes_its_error_and_names_its_record() {
    for capture in Capture::applications() {
        let (_, diagnoses) = afterwards(&capture).await;
        let cause = &causes(&capture, &diagnoses, "connect-sink-fails")[0];
        println!("{cause:#?}");
        let subject = &cause.subject;
        assert_eq!(subject.connector.as_deref(), Some("sink-fails"));
        let exception = subject.exception.as_deref().unwrap();
        assert!(subject.task.is_some() && exception.contains("Json"));
        assert_eq!(subject.partition.as_ref().unwrap().partition, 1);
        assert!(subject.suspect_offset.is_some());
        let restart = "/connectors/sink-fails/restart?includeTasks=true&onlyFailed=true";
        assert!(format!("{:?}", cause.next).contains(restart));
    }
}

#[tokio::test]
async fn a_source_connector_is_not_taken_for_a_group() {
    for capture in Capture::applications() {
        let (view, diagnoses) = afterwards(&capture).await;
        let source = view.group(&capture.scene("connect-source-fails").group);
        let source = source.unwrap();
        assert!(source.is_source() && source.idle().is_none());
        assert_eq!(
            source.evidence.split("; ").next(),
            Some("Connect reports 1 failed task of connector source-fails")
        );
        assert_eq!(diagnoses[&source.id].unchecked, [""; 0]);
    }
}

#[tokio::test]
async fn what_is_behind_on_purpose_waits() {
    for capture in Capture::applications() {
        let (view, _) = afterwards(&capture).await;
        for name in [
            "connect-sink-paused",
            "connect-sink-stopped",
            "spring-retry",
        ] {
            let group = view.group(&capture.scene(name).group).unwrap();
            assert_eq!(
                group.verdict,
                Verdict::Waiting,
                "{name}: {}",
                group.evidence
            );
        }
        for name in ["connect-sink-paused", "connect-sink-stopped"] {
            let group = view.group(&capture.scene(name).group).unwrap();
            assert_eq!(group.rates.consumed, Some(0.0), "{name}");
        }
        for second in (30..capture.length.as_secs()).step_by(47) {
            let at = capture.start + Duration::from_secs(second);
            let (view, _) = why(capture.cluster_at(at), &Settings::default()).await;
            for scene in capture.scenes().iter().filter(|it| it.truth.is_healthy()) {
                let group = view.group(&scene.group);
                assert_eq!(told(group), None, "{} at {second} s", scene.name);
            }
        }
    }
}

#[tokio::test]
async fn the_past_knows_which_connectors_were_paused_and_which_had_failed() {
    for capture in Capture::applications() {
        let (cluster, settings) = (capture.cluster_at(capture.end()), Settings::default());
        let period = Period {
            since: capture.start,
            until: None,
            step: None,
        };
        let incidents = retrace(&cluster, &settings, period)
            .await
            .unwrap()
            .incidents;
        let at = capture.end() - Duration::from_secs(30);
        let (view, _) = look_at(&cluster, &settings, None, at).await.unwrap();
        for (name, verdict) in [
            ("connect-sink-paused", Verdict::Waiting),
            ("connect-sink-stopped", Verdict::Waiting),
            ("connect-sink-fails", Verdict::Stalled),
        ] {
            let id = &capture.scene(name).group;
            let listed = incidents.iter().find(|it| it.group.as_ref() == Some(id));
            assert_eq!(view.group(id).unwrap().verdict, verdict, "{name}");
            assert_eq!(listed.is_some(), verdict == Verdict::Stalled, "{listed:?}");
        }
        let classic = view.group(&capture.scene("streams-restoring-classic").group);
        assert!(classic.unwrap().is_streams());
    }
}

#[tokio::test]
async fn a_silence_is_followed_to_its_root_and_no_writer_is_guessed() {
    for capture in Capture::applications() {
        let (view, diagnoses) = afterwards(&capture).await;
        let root = &capture.scene("upstream-stops").group;
        for name in ["starved-middle", "starved-end"] {
            let cause = &causes(&capture, &diagnoses, name)[0];
            assert_eq!(cause.subject.upstream_group.as_ref(), Some(root), "{name}");
        }
        let finding = &view.group(root).unwrap().evidence;
        for starved in ["validated", "enriched", "starved-middle", "starved-end"] {
            assert!(finding.contains(starved), "{starved}: {finding}");
        }
        let unproven = causes(&capture, &diagnoses, "starved-unproven");
        assert!(unproven.iter().all(|it| it.kind != Kind::Upstream));
        let group = view.group(&capture.scene("starved-unproven").group);
        assert!(format!("{:?}", group.unwrap().notes).contains("scored"));
    }
}

#[tokio::test]
async fn streams_gets_no_skip_and_a_number_that_holds_or_none() {
    for capture in Capture::applications() {
        let (_, diagnoses) = afterwards(&capture).await;
        for scene in capture.scenes() {
            for cause in causes(&capture, &diagnoses, &scene.name) {
                println!(
                    "{}: {}\n  {:?}\n  {}",
                    scene.name, cause.summary, cause.proof, cause.advice
                );
                let skips = (cause.next.iter()).any(|it| matches!(it.task, Task::Skip(..)));
                assert!(!(skips && scene.name.starts_with("streams")));
                let needed = cause.subject.consumers_needed;
                assert!(needed.is_none() || needed >= scene.truth.consumers_needed);
            }
        }
    }
}

#[tokio::test]
async fn watched_only_those_at_fault_are_paged() {
    for capture in Capture::applications() {
        let watched = watch(&capture, Settings::default().interval, &[], None).await;
        let mut wrong = Vec::new();
        for scene in capture.scenes() {
            let mut pages = watched.pages.iter();
            let page = pages.find(|(_, page)| page.group.as_ref() == Some(&scene.group));
            let is_starved = scene.truth.causes == ["upstream"] || scene.name == "starved-unproven";
            let is_right = match page {
                None => scene.truth.is_healthy() || is_starved,
                Some((at, _)) => !is_starved && !matches!(owed(scene, *at), Owed::Calm),
            };
            let said = page.map(|(at, it)| (at.since(capture.start), &it.evidence));
            wrong.extend((!is_right).then_some((&scene.name, said)));
        }
        assert!(wrong.is_empty(), "{}: {wrong:#?}", capture.name);
    }
}
