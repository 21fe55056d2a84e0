//! Carries out effects in the background, and brings their results back as events.

mod redrive;

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use lagtop_client::records::Decoder;
use lagtop_common::model::{GroupId, Timestamp, TopicPartition};
use lagtop_watch::{
    lag::View,
    monitor::{Control, Feed, Grid, Silences},
    reset::{Abort, Consent, Plan, Progress, Tracker},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::{AbortHandle, JoinHandle, JoinSet, spawn_blocking},
};

use super::queries;
use crate::{
    DemoAction, DemoControls, Session,
    state::{Aborting, Look, PageRequest, Question},
    update::Event,
    widgets::figures::{local_time, whole_seconds},
};

const JOURNAL_ENTRIES: usize = 500;
/// Past this many, further key presses start no task.
const MAX_TASKS: usize = 64;

/// A change that is being applied. It is cancelled and awaited, never dropped half way.
struct Applying {
    tracker: Tracker,
    progress: watch::Receiver<Progress>,
    task: JoinHandle<Event>,
}

/// All that is under way for one session. Dropping it abandons the reads.
pub struct Tasks {
    pub session: Session,
    feed: Option<watch::Receiver<Feed>>,
    running: JoinSet<Event>,
    /// Only the latest question of each kind is worth an answer.
    paging: Option<AbortHandle>,
    inspecting: Option<AbortHandle>,
    finding: Option<AbortHandle>,
    planning: Option<AbortHandle>,
    listing: Option<AbortHandle>,
    recounting: Option<AbortHandle>,
    /// The cluster's past incidents have been read, or are being.
    has_recalled: Arc<AtomicBool>,
    rebuilding: Option<AbortHandle>,
    explaining: Option<AbortHandle>,
    applying: Option<Applying>,
}

impl Tasks {
    pub fn new(session: Session) -> Self {
        let mut feed = session.monitor.feed();
        feed.mark_changed();
        Self {
            session,
            feed: Some(feed),
            running: JoinSet::new(),
            paging: None,
            inspecting: None,
            finding: None,
            planning: None,
            listing: None,
            recounting: None,
            has_recalled: Arc::default(),
            rebuilding: None,
            explaining: None,
            applying: None,
        }
    }

    /// Safe to cancel.
    pub async fn next_event(&mut self) -> Event {
        loop {
            tokio::select! {
                feed = next_feed(&mut self.feed) => return Event::Feed(feed),
                event = next_of_change(&mut self.applying) => return event,
                Some(finished) = self.running.join_next() => {
                    if let Ok(event) = finished {
                        return event;
                    }
                }
            }
        }
    }

    pub fn read_page(&mut self, request: PageRequest) {
        let Some(cluster) = self.session.cluster.clone() else {
            return;
        };
        let decoder = self.decoder();
        let task = self.running.spawn(async move {
            let page = queries::page(&*cluster, &decoder, &request).await;
            Event::Page(request, page)
        });
        supersede(&mut self.paging, task);
    }

    pub fn look(&mut self, look: Look) {
        let Some(cluster) = self.session.cluster.clone() else {
            return;
        };
        let decoder = self.decoder();
        let slot = match look {
            Look::Closer(..) => &mut self.inspecting,
            Look::Time(..) | Look::Search(_) => &mut self.finding,
        };
        let seen = async move { Event::Seen(queries::look(&*cluster, &decoder, look).await) };
        supersede(slot, self.running.spawn(seen));
    }

    fn decoder(&self) -> Decoder {
        let changer = self.session.changer.as_ref();
        changer.map(|it| it.decoder().clone()).unwrap_or_default()
    }

    pub fn stop_search(&mut self) {
        self.finding.take().inspect(|task| task.abort());
    }

    pub fn plan(&mut self, question: Question) {
        let Some(changer) = self.session.changer.clone() else {
            return;
        };
        let task = self.running.spawn(async move {
            let plan = queries::plan(&changer, &question).await;
            Event::Planned(question, plan)
        });
        supersede(&mut self.planning, task);
    }

    pub fn explain(&mut self, view: Arc<View>, group: GroupId) {
        if let Some(inquirer) = self.session.inquirer.clone() {
            let chronicle = self.session.chronicle.clone();
            let task = self.running.spawn(async move {
                let answer = queries::explain(&inquirer, &view, &group).await;
                if let Some(group) = view.group(&group).filter(|_| view.past.is_none()) {
                    chronicle
                        .tracked()
                        .explain(group, &answer.diagnosis.to_keep());
                }
                Event::Explained(group, answer)
            });
            supersede(&mut self.explaining, task);
        } else {
            let thresholds = &self.session.chronicle.settings().thresholds;
            let answer = queries::explain_recorded(&view, &group, thresholds);
            let task = (self.running).spawn(async move { Event::Explained(group, answer) });
            supersede(&mut self.explaining, task);
        }
    }

    pub fn read_journal(&mut self) {
        let is_idle = self.listing.as_ref().is_none_or(AbortHandle::is_finished);
        if let Some(changer) = self.session.changer.clone().filter(|_| is_idle) {
            let listing = async move { Event::Journal(changer.history(JOURNAL_ENTRIES).await) };
            self.listing = Some(self.running.spawn(listing));
        }
    }

    pub fn read_incidents(&mut self) {
        if let Some(cluster) = self.session.cluster.clone()
            && !self.has_recalled.swap(true, Ordering::Relaxed)
        {
            let (chronicle, has_recalled) =
                (self.session.chronicle.clone(), self.has_recalled.clone());
            self.running.spawn(async move {
                let recalled = chronicle.recall(&*cluster, Timestamp::now()).await;
                has_recalled.store(recalled.is_ok(), Ordering::Relaxed);
                Event::Incidents(
                    spawn_blocking(move || chronicle.incidents(Timestamp::now()))
                        .await
                        .unwrap_or_default(),
                    None,
                )
            });
        }
        if self
            .recounting
            .as_ref()
            .is_none_or(AbortHandle::is_finished)
        {
            let chronicle = self.session.chronicle.clone();
            self.recounting = Some(self.running.spawn_blocking(move || {
                let searched_until = chronicle.read_until();
                Event::Incidents(chronicle.incidents(Timestamp::now()), searched_until)
            }));
        }
    }

    pub fn read_kept(&mut self, cluster: String, groups: Vec<GroupId>, grid: Grid) {
        let chronicle = self.session.chronicle.clone();
        (self.running).spawn_blocking(move || Event::Kept(chronicle.lag(&cluster, &groups, grid)));
    }

    pub fn read_moment(&mut self, at: Timestamp) {
        let Some(cluster) = self.session.cluster.clone() else {
            return;
        };
        let chronicle = self.session.chronicle.clone();
        let task = self.running.spawn(async move {
            let view = chronicle.moment(&*cluster, at).await;
            Event::Moment(at, view.map(Arc::new).map_err(|error| error.to_string()))
        });
        supersede(&mut self.rebuilding, task);
    }

    pub fn apply(&mut self, plan: Arc<Plan>, consent: Consent) {
        let Some(changer) = self.session.changer.clone() else {
            return;
        };
        let tracker = Tracker::default();
        let (progress, shared) = (tracker.progress(), tracker.clone());
        let task = tokio::spawn(async move {
            Event::Applied(changer.apply(&plan, &consent, &shared).await.map(Box::new))
        });
        self.applying = Some(Applying {
            tracker,
            progress,
            task,
        });
    }

    pub fn plan_abort(&mut self, partition: TopicPartition) {
        if let Some(changer) = self.session.changer.clone() {
            let task = self.running.spawn(async move {
                let plan = changer.plan_abort(&partition, Aborting::WATCH).await;
                Event::AbortPlanned(partition, plan.map(Arc::new))
            });
            supersede(&mut self.planning, task);
        }
    }

    /// Like any change it is awaited at the end, so that its outcome reaches the journal.
    pub fn abort(&mut self, plan: Arc<Abort>, typed: Option<String>) {
        let Some(changer) = self.session.changer.clone() else {
            return;
        };
        let task = tokio::spawn(async move {
            let applied = changer.abort(&plan, typed.as_deref()).await;
            Event::Notice(
                applied
                    .map_err(|error| error.to_string())
                    .and_then(|applied| {
                        let result =
                            format!("Change {}: {}", applied.entry.id, applied.entry.result());
                        if applied.succeeded() {
                            Ok(result)
                        } else {
                            Err(result)
                        }
                    }),
            )
        });
        let tracker = Tracker::default();
        self.applying = Some(Applying {
            progress: tracker.progress(),
            tracker,
            task,
        });
    }

    pub fn is_applying(&self) -> bool {
        self.applying.is_some()
    }

    pub fn cancel_apply(&self) {
        if let Some(applying) = &self.applying {
            applying.tracker.cancel();
        }
    }

    /// Lets a commit that is under way reach the journal. The terminal has been restored by now.
    pub async fn finish(self) {
        self.cancel_apply();
        let Some(Applying {
            tracker,
            mut progress,
            task,
        }) = self.applying
        else {
            return;
        };
        let impatient = tokio::spawn(async move {
            if progress
                .wait_for(|now| *now == Progress::Stopping)
                .await
                .is_ok()
            {
                let mut interrupt = signal(SignalKind::interrupt())?;
                let _ = writeln!(
                    io::stderr(),
                    "lagtop: {}. Ctrl-C leaves it unconfirmed.",
                    Progress::Stopping
                );
                interrupt.recv().await;
                tracker.cancel();
            }
            io::Result::Ok(())
        });
        let ended = task.await;
        if let Ok(Event::Redriven(_, Ok(words) | Err(words))) = &ended {
            let _ = writeln!(io::stderr(), "{words}");
        } else if let Ok(Event::Applied(Ok(applied))) = ended {
            let entry = &applied.entry;
            let _ = writeln!(
                io::stderr(),
                "Change {} to {}: {}.",
                entry.id,
                entry.group,
                entry.result()
            );
        }
        impatient.abort();
    }

    /// Into the current folder, under a name that tells the time.
    pub fn save_history(&mut self) {
        let monitor = self.session.monitor.clone();
        let name = local_time(
            Timestamp::now(),
            &jiff::tz::TimeZone::UTC,
            "lagtop-%Y%m%dT%H%M%SZ.lagrec",
        );
        self.notify_when_done(async move {
            let span = monitor.save(PathBuf::from(&name)).await?;
            Ok(format!(
                "Saved {} of history. Open it with: lagtop replay {name}",
                whole_seconds(span)
            ))
        });
    }

    pub fn change_silences(
        &mut self,
        change: impl FnOnce(&Silences) -> Result<String, String> + Send + 'static,
    ) {
        let Some(silences) = self.session.chronicle.silences().cloned() else {
            return;
        };
        let monitor = self.session.monitor.clone();
        self.notify_when_done(async move {
            let outcome = spawn_blocking(move || change(&silences)).await;
            monitor.send(Control::Refresh);
            outcome.map_err(|error| error.to_string())?
        });
    }

    pub fn steer_demo(&mut self, demo: Arc<dyn DemoControls>, group: GroupId, action: DemoAction) {
        let monitor = self.session.monitor.clone();
        self.notify_when_done(async move {
            let outcome = demo.apply(&group, action).await;
            monitor.send(Control::Refresh);
            outcome
        });
    }

    fn notify_when_done(
        &mut self,
        work: impl Future<Output = Result<String, String>> + Send + 'static,
    ) {
        if self.running.len() < MAX_TASKS {
            self.running.spawn(async { Event::Notice(work.await) });
        }
    }
}

fn supersede(slot: &mut Option<AbortHandle>, task: AbortHandle) {
    if let Some(earlier) = slot.replace(task) {
        earlier.abort();
    }
}

/// A monitor that has stopped is reported once, with its last view.
async fn next_feed(slot: &mut Option<watch::Receiver<Feed>>) -> Feed {
    let Some(feed) = slot else {
        return std::future::pending().await;
    };
    let is_running = feed.changed().await.is_ok();
    let mut latest = feed.borrow_and_update().clone();
    if !is_running {
        latest
            .error
            .get_or_insert_with(|| "polling has stopped".to_owned());
        *slot = None;
    }
    latest
}

async fn next_of_change(slot: &mut Option<Applying>) -> Event {
    let Some(applying) = slot else {
        return std::future::pending().await;
    };
    tokio::select! {
        Ok(()) = applying.progress.changed() => Event::Progress(applying.progress.borrow_and_update().clone()),
        finished = &mut applying.task => {
            *slot = None;
            finished.unwrap_or_else(|error| Event::Notice(Err(error.to_string())))
        }
    }
}
