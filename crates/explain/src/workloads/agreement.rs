//! One judge: however a scene is asked about, its verdict and its start are the same.

use lagtop_watch::{
    lag::{Analyzer, Bound, Gap},
    monitor::{
        Incident, Period, Settings, look_at,
        recording::{Cursor, Recording},
        retrace,
    },
    past::moment::Blank,
};

use super::{
    figures::looks,
    ways::{Owed, Told, owed, seconds, told, watch, why},
};
use crate::workloads::capture::Capture;

#[tokio::test]
async fn watching_opening_late_asking_for_a_time_history_and_a_replay_agree() {
    let (settings, folder) = (Settings::default(), tempfile::tempdir().unwrap());
    let mut differences = Vec::new();
    for capture in Capture::all() {
        let (times, path) = (looks(&capture), folder.path().join(&capture.name));
        let watched = watch(&capture, settings.interval, &times, Some(&path)).await;
        let afterwards = capture.cluster_at(capture.end());
        let period = Period {
            since: capture.start,
            until: None,
            step: None,
        };
        let history = retrace(&afterwards, &settings, period).await.unwrap();
        let (recording, mut cursor) = (Recording::open(&path).unwrap(), Cursor::default());
        let mut analyzer = Analyzer::new(recording.thresholds.clone());
        for at in times {
            let mut replayed = None;
            while let Some(entry) = recording.next(&mut cursor, at).unwrap() {
                replayed = entry.view(&mut analyzer).ok();
            }
            let (late, _) = why(capture.cluster_at(at), &settings).await;
            let (past, blanks) = look_at(&afterwards, &settings, None, at).await.unwrap();
            for scene in capture.scenes() {
                let id = &scene.group;
                let live = told(watched.views[&at].group(id));
                assert_eq!(
                    told(replayed.as_ref().unwrap().group(id)),
                    live,
                    "{}",
                    scene.name
                );
                let slack = match owed(scene, at) {
                    Owed::Either => continue,
                    // An incident that opens later may be dated from before now, and polls blur that date.
                    Owed::Calm => settings.interval,
                    Owed::Verdict(trouble) => trouble.slack,
                };
                // An incident has the worst verdict of its whole length.
                let listed = |all: &[Incident]| -> Told {
                    let mut own = all.iter().filter(|it| it.group.as_ref() == Some(id));
                    own.find(|it| it.touches(at, at))
                        .map(|it| (it.verdict, it.began))
                };
                let ways = [
                    ("opened late", told(late.group(id)), live),
                    ("--at", told(past.group(id)), live),
                    (
                        "history",
                        listed(&history.incidents),
                        listed(&watched.incidents),
                    ),
                ];
                // The cluster does not tell when records came that it has deleted, or whose stamps run behind.
                let is_forgotten = scene
                    .truth
                    .causes
                    .iter()
                    .any(|cause| cause == "losing_data");
                let is_untold = blanks.get(id) == Some(&Blank::Gap(Gap::Clocks));
                let asked = |(way, ..): &(&str, _, _)| {
                    *way == "opened late" || !(is_forgotten || (is_untold && *way == "--at"))
                };
                for (way, answer, expected) in ways.into_iter().filter(asked) {
                    let agrees = match (answer, expected) {
                        (Some((one, began)), Some((other, also))) => {
                            let is_close =
                                began.at.since(also.at).max(also.at.since(began.at)) <= slack;
                            one == other
                                && (is_close
                                    || (began.bound == Bound::AtLeast && began.at > also.at))
                        }
                        (one, other) => one.is_none() && other.is_none(),
                    };
                    if !agrees {
                        let brief =
                            |told: Told| told.map(|(it, began)| (it, seconds(&capture, began.at)));
                        let (second, answer, expected) =
                            (seconds(&capture, at), brief(answer), brief(expected));
                        differences.push(format!(
                            "{}, {} at {second} s, {way}: {answer:?}, but watched {expected:?}",
                            capture.name, scene.name
                        ));
                    }
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
