//! The ways to ask about a capture: by watching it, cold, for a past time, as history, and from a recording.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use lagtop_client::cluster::Cluster;
use lagtop_common::model::{GroupId, Timestamp};
use lagtop_watch::{
    lag::{Analyzer, Began, GroupView, Verdict, View},
    monitor::{
        Chronicle, Feed, Incident, Origin, Poller, Settings, look_back,
        recording::{Entry, Tape},
    },
    reset::{Changer, Guards, Journal},
};

use crate::{
    cause::{Diagnoses, is_worth_a_case},
    inquiry::Inquirer,
    workloads::capture::{Capture, Scene, Trouble},
};

/// The backlog of an outage is worked off within this time of its end.
const AFTERMATH: Duration = Duration::from_secs(90);

/// A group's verdict and its start, if that is trouble.
pub type Told = Option<(Verdict, Began)>;

pub fn told(group: Option<&GroupView>) -> Told {
    group.and_then(|group| Some((group.verdict, group.trouble_began()?)))
}

/// What a scene owes at some time.
pub enum Owed<'a> {
    Calm,
    Verdict(&'a Trouble),
    /// Its trouble is young, has just ended, or leaves no lag; or it has not shown its habit yet.
    Either,
}

pub fn owed(scene: &Scene, at: Timestamp) -> Owed<'_> {
    let truth = &scene.truth;
    let is_near = |it: &Trouble| it.began <= at && it.ended.is_none_or(|end| at < end + AFTERMATH);
    let is_unsettled =
        truth.fair_from.is_some_and(|from| from <= at) || Some(at) < truth.judged_from;
    match truth.trouble_at(at) {
        Some(trouble) if at >= trouble.began + trouble.due && !truth.leaves_no_lag => {
            Owed::Verdict(trouble)
        }
        _ if is_unsettled || truth.troubles.iter().any(is_near) => Owed::Either,
        _ => Owed::Calm,
    }
}

pub fn seconds(capture: &Capture, at: Timestamp) -> i64 {
    (at.0 - capture.start.0) / 1_000
}

/// What a watcher made of a capture from its start.
#[derive(Default)]
pub struct Watched {
    /// At the polls that were asked for.
    pub views: BTreeMap<Timestamp, Arc<View>>,
    /// When each incident opened.
    pub pages: Vec<(Timestamp, Incident)>,
    /// When each group's verdict was first trouble after it had been none.
    pub shown: Vec<(Timestamp, GroupId, Verdict)>,
    pub incidents: Vec<Incident>,
}

/// Polls at the `interval`, and keeps the views of the times in `kept`, which must be those of polls.
pub async fn watch(
    capture: &Arc<Capture>,
    interval: Duration,
    kept: &[Timestamp],
    recording: Option<&Path>,
) -> Watched {
    let (settings, playback) = (Settings::default(), capture.cluster_at(capture.start));
    let cluster: Arc<dyn Cluster> = Arc::new(playback.clone());
    let (mut poller, mut analyzer) = (
        Poller::default(),
        Analyzer::new(settings.thresholds.clone()),
    );
    let chronicle = Chronicle::new(&settings, None, Origin::Observed);
    let mut tape = recording.map(|path| Tape::create(path, &settings.thresholds, 1 << 30).unwrap());
    let (mut watched, mut feed) = (Watched::default(), Feed::default());
    while playback.now() <= capture.end() {
        let (now, last) = (playback.now(), feed.view.take());
        let polled = poller.poll(&cluster, &settings.scope, &[], last.as_deref());
        let entry = Entry::Seen(Box::new(polled.await.unwrap()));
        let view = Arc::new(entry.view(&mut analyzer).unwrap());
        for group in view
            .groups
            .iter()
            .filter(|group| group.trouble_began().is_some())
        {
            if told(last.as_ref().and_then(|last| last.group(&group.id))).is_none() {
                watched.shown.push((now, group.id.clone(), group.verdict));
            }
        }
        if kept.contains(&now) {
            watched.views.insert(now, view.clone());
        }
        feed.view = Some(view);
        watched.incidents.extend(chronicle.take(&feed, now));
        for incident in chronicle.tracked().open.values() {
            if watched
                .pages
                .iter()
                .all(|(_, known)| known.id != incident.id)
            {
                watched.pages.push((now, Incident::clone(incident)));
            }
        }
        if let Some(tape) = &mut tape {
            tape.append(entry).unwrap();
        }
        playback.set_now(now + interval);
    }
    watched.incidents.extend(chronicle.tracked().all().cloned());
    watched
}

/// What `why` finds when it is opened on this cluster.
pub async fn why(cluster: impl Cluster + 'static, settings: &Settings) -> (View, Diagnoses) {
    let cluster: Arc<dyn Cluster> = Arc::new(cluster);
    let view = look_back(&cluster, &settings.clone().for_causes())
        .await
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let inquirer = inquirer(cluster, settings, folder.path());
    let cases = view.groups.iter().filter(|group| is_worth_a_case(group));
    let diagnoses = inquirer.explain(&view, cases.collect()).await;
    (view, diagnoses)
}

/// Its journal lies in the `folder`.
pub fn inquirer(cluster: Arc<dyn Cluster>, settings: &Settings, folder: &Path) -> Inquirer {
    let journal = Journal::at(folder.join("journal"));
    Inquirer {
        changer: Changer::new(
            cluster.clone(),
            "capture".into(),
            Guards::default(),
            journal,
        ),
        cluster,
        thresholds: settings.thresholds.clone(),
        limits: settings.past,
        budget: None,
        flags: Arc::default(),
    }
}
