//! The thread that polls a cluster. Polls never overlap, and a slow one is followed by a rest.
//!
//! It is a thread and not a task because analysis blocks, and because the allocator keeps a heap for each
//! thread: a large poll that wandered among workers would leave its peak in every one.

use std::{io, sync::Arc, time::Duration};

use lagtop_client::cluster::{Cluster, ErrorKind, Rounds, Traffic};
use lagtop_common::model::{GroupId, Timestamp};
use tokio::{
    runtime::Handle,
    task::{JoinHandle, spawn_blocking},
    time::{Instant, sleep_until},
};

use super::{
    Control, Monitor, Poller, Settings,
    backfill::Backfill,
    handle::{Message, Source},
    recording::{Entry, Tape},
};
use crate::lag::{Analyzer, View};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// A group's past is read once it has been selected for this long, and not while someone runs down the list.
const CHART_DELAY: Duration = Duration::from_millis(300);
/// The longest that a first view is held back for the past.
const FIRST_VIEW_PATIENCE: Duration = Duration::from_secs(5);
/// A poll is late at this many times its interval, or the time that polls take.
const LATE_POLL: u32 = 3;
/// The compressed history that [`Monitor::save`] can write out.
const HELD_BYTES: u64 = 8 << 20;

struct Watcher {
    source: Source,
    settings: Settings,
    focus: Vec<GroupId>,
    poller: Poller,
    offsets_changed: Vec<GroupId>,
    /// The time that the chart shows, if there is one.
    span: Option<Duration>,
    selected_at: Instant,
    backfill: Backfill,
    analyzer: Analyzer,
    tape: Option<Tape>,
}

impl Monitor {
    /// Starts polling on the current runtime. The first view waits a little for the cluster's past, since
    /// a gate or an alert acts on it.
    pub fn watch(cluster: Arc<dyn Cluster>, settings: Settings) -> Self {
        Self::start(cluster, settings, None, Rounds::default()).0
    }

    /// For a screen: the first view comes at once, and recent history is held for [`Self::save`].
    pub fn watch_with_tape(cluster: Arc<dyn Cluster>, settings: Settings) -> Self {
        let tape = Tape::in_memory(&settings.thresholds, HELD_BYTES);
        Self::start(cluster, settings, Some(tape), Rounds::FOR_A_SCREEN).0
    }

    /// Polls onto a tape. The task ends early only if the tape cannot be written.
    pub fn record(
        cluster: Arc<dyn Cluster>,
        settings: Settings,
        tape: Tape,
    ) -> (Self, JoinHandle<io::Result<()>>) {
        Self::start(cluster, settings, Some(tape), Rounds::default())
    }

    fn start(
        cluster: Arc<dyn Cluster>,
        settings: Settings,
        tape: Option<Tape>,
        rounds: Rounds,
    ) -> (Self, JoinHandle<io::Result<()>>) {
        let (monitor, source) = Self::pair();
        let mut poller = Poller::default();
        poller.pace.rounds = rounds;
        let watcher = Watcher {
            analyzer: Analyzer::new(settings.thresholds.clone()),
            span: None,
            selected_at: Instant::now(),
            backfill: Backfill::new(&settings),
            tape,
            source,
            settings,
            focus: Vec::new(),
            poller,
            offsets_changed: Vec::new(),
        };
        (
            monitor,
            spawn_blocking(move || Handle::current().block_on(watcher.run(cluster))),
        )
    }
}

impl Watcher {
    async fn run(mut self, cluster: Arc<dyn Cluster>) -> io::Result<()> {
        let held_until = (self.tape.is_none()).then(|| Instant::now() + FIRST_VIEW_PATIENCE);
        let mut held: Option<Arc<View>> = None;
        let mut last_poll: Option<(Timestamp, Duration)> = None;
        loop {
            let began = Instant::now();
            let last = (held.take()).or_else(|| self.source.feed.borrow().view.clone());
            let past = self.backfill.take();
            let polled = (self.poller)
                .poll(&cluster, &self.settings.scope, &self.focus, last.as_deref())
                .await;
            drop(last);
            let traffic = cluster.traffic();
            if let Some(Traffic {
                requests,
                sent_bytes,
                received_bytes,
            }) = traffic
            {
                let took = began.elapsed();
                tracing::debug!(
                    "polled in {took:.1?}; so far {requests} requests, {sent_bytes} B out, {received_bytes} B back"
                );
            }
            let is_replaced =
                matches!(&polled, Err(error) if error.kind == ErrorKind::WrongCluster);
            let entry = match polled {
                Ok(mut observation) => {
                    observation.offsets_changed = std::mem::take(&mut self.offsets_changed);
                    observation.past = past;
                    // By the wall clock, which also runs while the machine sleeps.
                    let at = observation.snapshot.taken_at;
                    observation.was_away = last_poll.is_some_and(|(last, took)| {
                        let usual = self.settings.interval.max(took).max(Duration::from_secs(1));
                        at.since(last) > usual * LATE_POLL
                    });
                    last_poll = Some((at, began.elapsed()));
                    Entry::Seen(Box::new(observation))
                }
                Err(error) => {
                    self.backfill.put_back(past);
                    Entry::Failed(Timestamp::now(), error.to_string())
                }
            };
            let outcome = entry.view(&mut self.analyzer);
            if let (Entry::Seen(observation), Ok(view)) = (&entry, &outcome) {
                let is_due =
                    self.backfill.has_steps_left() || self.selected_at.elapsed() >= CHART_DELAY;
                let chart = self.focus.first().zip(self.span).filter(|_| is_due);
                (self.backfill).go_on(&cluster, &observation.snapshot, view, chart);
            }
            let awaits_connectors = self.poller.applications.is_starting();
            match outcome {
                Ok(view)
                    if (self.backfill.is_starting() || awaits_connectors)
                        && Some(Instant::now()) < held_until =>
                {
                    held = Some(Arc::new(view));
                }
                outcome => self.source.feed.send_modify(|feed| {
                    feed.take_poll(outcome, began.elapsed());
                    feed.traffic = traffic;
                    feed.is_replaced = is_replaced;
                    feed.reading_past = self.backfill.is_busy() || awaits_connectors;
                }),
            }
            if let Some(tape) = &mut self.tape {
                tape.append(entry)?;
            }
            // The allocator returns memory only while a thread is busy, and this one is about to rest.
            #[cfg(target_os = "linux")]
            mimalloc::collect(true);
            // It also keeps freed pages for seconds, so a large poll would come on top of the last.
            #[cfg(target_os = "linux")]
            if self.analyzer.is_large() {
                mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
            }
            let at_the_latest = held_until.filter(|_| held.is_some());
            if self.rest(began, at_the_latest).await.is_none() {
                return Ok(());
            }
        }
    }

    /// Handles messages until the next poll is due. `None` when nobody is listening any more.
    async fn rest(&mut self, poll_began: Instant, at_the_latest: Option<Instant>) -> Option<()> {
        let earliest = Instant::now() + poll_began.elapsed() / 4;
        let mut hurry = false;
        loop {
            let chart = self.focus.first().zip(self.span);
            let lacks_chart = chart.is_some_and(|it| self.backfill.lacks(it, Timestamp::now()));
            let interval = if hurry {
                Duration::ZERO
            } else if lacks_chart
                && !self.backfill.is_busy()
                && self.source.feed.borrow().error.is_none()
            {
                let settled = self.selected_at + CHART_DELAY;
                (self.settings.interval).min(settled.saturating_duration_since(poll_began))
            } else {
                self.settings.interval
            };
            let due = earliest.max(poll_began + interval.max(SHORTEST_INTERVAL));
            let due = at_the_latest.map_or(due, |latest| due.min(latest));
            let message = tokio::select! {
                biased;
                message = self.source.messages.recv() => message?,
                () = self.backfill.finished() => Message::Control(Control::Refresh),
                () = sleep_until(due) => return Some(()),
            };
            match message {
                Message::Control(Control::Refresh) => hurry = true,
                Message::Control(Control::Interval(interval)) => self.settings.interval = interval,
                Message::Control(Control::Span(span)) => self.span = Some(span),
                Message::Control(Control::Focus(groups)) => {
                    if groups.first() != self.focus.first() {
                        self.selected_at = Instant::now();
                    }
                    self.focus = groups;
                }
                Message::Control(Control::TopicsInSight(topics)) => {
                    self.poller.pace.topics_in_sight = topics;
                }
                Message::Control(Control::OffsetsChanged(group)) => {
                    self.poller.pace.wake(&group);
                    if !self.offsets_changed.contains(&group) {
                        self.offsets_changed.push(group);
                    }
                    hurry = true;
                }
                Message::Control(Control::Playback(_)) => {}
                Message::Save(path, reply) => {
                    let saved = match &mut self.tape {
                        Some(tape) => tape.save(&path),
                        None => Err(io::Error::other("this monitor keeps no history")),
                    };
                    let _ = reply.send(
                        saved.map_err(|error| format!("cannot save {}: {error}", path.display())),
                    );
                }
            }
        }
    }
}

impl super::Feed {
    pub(super) fn take_poll(&mut self, outcome: Result<View, String>, took: Duration) {
        self.polls += 1;
        self.poll_took = took;
        self.error = outcome.map(|view| self.view = Some(Arc::new(view))).err();
        self.failed_polls += u64::from(self.error.is_some());
    }
}
