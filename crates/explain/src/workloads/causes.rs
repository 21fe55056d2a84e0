//! First causes, proofs and advice, against each scene's truth.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lagtop_client::cluster::Scope;
use lagtop_common::model::{OFFSETS_TOPIC, Timestamp};
use lagtop_watch::monitor::Settings;

use super::ways::{seconds, why};
use crate::{
    cause::{Cause, Kind, Task},
    workloads::capture::{Capture, Scene},
};

#[derive(Debug, Default)]
pub struct Score {
    pub answers: usize,
    pub right: usize,
    pub harmful: usize,
    pub proven: usize,
    pub falsely_proven: usize,
    /// For each scene: its right answers, all of them, and the proven.
    pub scenes: BTreeMap<String, [usize; 3]>,
}

fn does_harm(cause: &Cause, harm: &str) -> bool {
    let says = |words: &[&str]| words.iter().any(|it| cause.advice.contains(it));
    match harm {
        "skip" => cause
            .next
            .iter()
            .any(|step| matches!(step.task, Task::Skip(..))),
        "scale" => says(&[
            "scale to",
            "add consumers",
            "and then consumers",
            "add threads",
        ]),
        _ => cause.advice.starts_with("wait: "),
    }
}

/// Where the truth has no name for the cause, it is that the members read without committing.
pub fn is_right(cause: &Cause, scene: &Scene) -> bool {
    match &scene.truth.causes[..] {
        [] => cause.summary.contains("without committing"),
        kinds => kinds.iter().any(|kind| kind == cause.kind.name()),
    }
}

impl Score {
    /// Takes a cold `why` for each scene that `is_scored`, and whose trouble is due at that time.
    pub async fn add(
        &mut self,
        capture: &Arc<Capture>,
        at: Timestamp,
        is_scored: impl Fn(&Scene) -> bool,
    ) {
        let (_, diagnoses) = why(capture.cluster_at(at), &Settings::default()).await;
        for scene in capture.scenes().iter().filter(|scene| is_scored(scene)) {
            let causes = diagnoses.get(&scene.group).map_or(&[][..], |it| &it.causes);
            let report = |fault: &str, cause: Option<&Cause>| {
                let (name, second) = (&capture.name, seconds(capture, at));
                let said = cause.map(|it| (it.kind.name(), &it.summary, &it.proof));
                println!("{name}, {} at {second} s: {fault}: {said:?}", scene.name);
            };
            for cause in causes
                .iter()
                .filter(|it| scene.truth.harmful.iter().any(|harm| does_harm(it, harm)))
            {
                self.harmful += 1;
                report("harmful", Some(cause));
            }
            if scene
                .truth
                .trouble_at(at)
                .is_none_or(|trouble| at < trouble.began + trouble.due)
            {
                continue;
            }
            for cause in causes.iter().filter(|cause| cause.is_proven) {
                self.proven += 1;
                if !is_right(cause, scene) {
                    self.falsely_proven += 1;
                    report("falsely proven", Some(cause));
                }
            }
            // Scenes that begin together by chance have a shared dependency, for all that can be seen.
            let is_chance = |it: &&Cause| it.kind == Kind::SharedDependency && !is_right(it, scene);
            let first = causes.iter().find(|it| !is_chance(it));
            let is_right = first.is_some_and(|cause| is_right(cause, scene));
            let [right, all, proven] = self.scenes.entry(scene.name.clone()).or_default();
            *right += usize::from(is_right);
            *all += 1;
            *proven += usize::from(first.is_some_and(|cause| cause.is_proven));
            self.answers += 1;
            self.right += usize::from(is_right);
            if !is_right {
                report("wrong", first);
            }
        }
    }
}

#[tokio::test]
async fn the_first_cause_is_right_no_proof_is_false_and_no_advice_does_harm() {
    let mut score = Score::default();
    for capture in Capture::all() {
        for at in super::figures::looks(&capture) {
            // These captures do not hold the quota. Those of the applications do.
            score
                .add(&capture, at, |scene| scene.truth.causes != ["quota"])
                .await;
        }
        println!("up to {}: {score:?}", capture.name);
    }
    assert!(score.answers > 0 && score.right * 28 >= score.answers * 26);
    assert_eq!((score.harmful, score.falsely_proven), (0, 0));
}

/// The first large batch may fall in the time that is taken for calm.
#[tokio::test]
async fn a_batch_that_has_outgrown_its_consumers_is_never_their_slowdown() {
    let (mut asked, mut blamed) = (0, Vec::new());
    for capture in Capture::all() {
        let scene = capture.scene("batch-outgrows");
        let settings = Settings {
            scope: Scope::of(vec![scene.group.clone()], vec![OFFSETS_TOPIC.into()]),
            ..Settings::default()
        };
        for second in (122..230).step_by(8) {
            let at = scene.truth.troubles[0].began + Duration::from_secs(second);
            let (_, diagnoses) = why(capture.cluster_at(at), &settings).await;
            let causes = diagnoses.get(&scene.group).map_or(&[][..], |it| &it.causes);
            asked += usize::from(!causes.is_empty());
            let slowdowns = causes.iter().filter(|it| it.kind == Kind::SlowerConsumers);
            blamed.extend(slowdowns.map(|it| (second, it.summary.clone())));
        }
    }
    assert!(asked > 0 && blamed.is_empty(), "{blamed:?}");
}
