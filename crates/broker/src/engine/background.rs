//! The engine's three threads: timeouts, timed syncs, and cleaning. None of them holds up another.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use lagtop_common::wire::ErrorCode;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::{Engine, Error, Result};

const LONGEST_TICK: Duration = Duration::from_millis(250);
/// Short processes should see retention too, but not in their first moments.
const LONGEST_FIRST_RETENTION_DELAY: Duration = Duration::from_secs(30);
const IDLE_FILE_AGE: Duration = Duration::from_secs(10);
const COMPLAINT_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Background {
    stopping: Arc<AtomicBool>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    failure: SetOnce<Error>,
    last_complaint: Mutex<Option<Instant>>,
}

impl Background {
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        let threads = std::mem::take(&mut *self.threads.lock());
        threads.iter().for_each(|thread| thread.thread().unpark());
        // One of them may be the last owner of the engine, and so be the caller.
        let others = (threads.into_iter()).filter(|it| it.thread().id() != thread::current().id());
        others.for_each(|thread| drop(thread.join()));
    }
}

impl Engine {
    pub(super) fn start_background(self: &Arc<Self>) -> io::Result<()> {
        self.repeat("lagtop-clock", Duration::ZERO, Self::tick)?;

        let interval = self.settings.flush_interval;
        let mut last_release = Instant::now();
        self.repeat("lagtop-sync", interval, move |engine| {
            let began = Instant::now();
            engine.complain_of(engine.checkpoint());
            if began - last_release >= IDLE_FILE_AGE {
                engine.store.release_idle_files();
                last_release = began;
            }
            interval.saturating_sub(began.elapsed())
        })?;

        let (backoff, between) = (
            self.settings.cleaner_backoff,
            self.settings.retention_check_interval,
        );
        let pause = backoff.min(between);
        let mut retention_due = Instant::now() + between.min(LONGEST_FIRST_RETENTION_DELAY);
        self.repeat("lagtop-cleaner", pause, move |engine| {
            if Instant::now() >= retention_due {
                engine.complain_of(engine.apply_retention());
                retention_due = Instant::now() + between;
            }
            // A pass that meets damage or a full disk would otherwise be made over and over.
            let compacted = engine.compact().inspect_err(|error| engine.complain(error));
            compacted.map_or(COMPLAINT_INTERVAL, |()| pause)
        })?;
        Ok(())
    }

    /// Runs `work` on a thread, again after each pause that it asks for. The thread does not keep the engine alive.
    pub(super) fn repeat(
        self: &Arc<Self>,
        name: &str,
        mut pause: Duration,
        mut work: impl FnMut(&Self) -> Duration + Send + 'static,
    ) -> io::Result<()> {
        let (engine, stopping) = (Arc::downgrade(self), self.background.stopping.clone());
        let handle = thread::Builder::new().name(name.into()).spawn(move || {
            while !stopping.load(Ordering::Relaxed) {
                thread::park_timeout(pause);
                let running = engine
                    .upgrade()
                    .filter(|_| !stopping.load(Ordering::Relaxed));
                let Some(engine) = running else { return };
                match panic::catch_unwind(AssertUnwindSafe(|| work(&engine))) {
                    Ok(next) => pause = next,
                    Err(_) => return engine.fail(),
                }
            }
        })?;

        self.background.threads.lock().push(handle);
        Ok(())
    }

    /// Work that panicked may have left anything half done, such as a log that is wrongly taken for synced.
    fn fail(&self) {
        let reason = format!(
            "the engine has stopped after a bug in its thread {}. Restart lagtop, and please report this",
            thread::current().name().unwrap_or_default()
        );
        self.store.stop(reason.clone());
        let error = Error::new(ErrorCode::KafkaStorageError, reason);
        // The first to fail has told the cause.
        let _ = self.background.failure.set(error);
    }

    /// Completes if one of the engine's threads panics. Every write fails from then on.
    pub async fn failure(&self) -> Error {
        self.background.failure.wait().await.clone()
    }

    /// Acts on every timeout that is due, and returns how long the next tick may wait.
    pub fn tick(&self) -> Duration {
        self.complain_of(self.time_out_transactions());
        self.limit_producers();
        let wait = self.groups.tick(self).since(self.steady_now());
        wait.clamp(Duration::from_millis(1), LONGEST_TICK)
    }

    fn limit_producers(&self) {
        let census = self.store.producer_census();
        if census.may_be_over_limit() {
            let topics = self.topics();
            census.enforce(topics.iter().flat_map(|topic| &topic.logs));
        }
    }

    pub(super) fn checkpoint(&self) -> Result<()> {
        Ok(self.store.checkpoint()?)
    }

    /// Never runs beside [`Self::compact`]. One log's failure does not stop the others.
    pub(super) fn apply_retention(&self) -> Result<()> {
        let now = self.now();
        let silent_since = now - self.settings.producer_id_expiration;
        let mut outcome = self.expire_transactional_ids();
        let topics = self.topics();
        for topic in &topics {
            for log in &topic.logs {
                log.forget_producers(silent_since);
                let expired = log.expire(&topic.config.policy, now);
                outcome = outcome.and(expired.map_err(Error::from));
            }
        }
        // On a full disk the checkpoint fails, and removing files is the way out.
        outcome = outcome.and(self.sync()).and(self.checkpoint());
        for log in topics.iter().flat_map(|topic| &topic.logs) {
            outcome = outcome.and(log.remove_expired_files().map_err(Error::from));
        }
        outcome
    }

    pub(super) fn compact(&self) -> Result<()> {
        let cancelled = || self.background.stopping.load(Ordering::Relaxed);
        let mut outcome = Ok(());
        for topic in self
            .topics()
            .iter()
            .filter(|topic| topic.config.policy.compact)
        {
            let policy = &topic.config.policy;
            for log in (topic.logs.iter()).filter(|log| log.wants_compaction(policy, self.now())) {
                self.checkpoint()?;
                let compacted = log.compact(policy, self.now(), &cancelled);
                outcome = outcome.and(compacted.map_err(Error::from));
            }
        }
        outcome
    }

    fn complain_of(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.complain(&error);
        }
    }

    /// Logs trouble with the disk, which a client learns of only as a code. At most once a minute.
    pub fn complain(&self, error: &Error) {
        use ErrorCode::{CoordinatorNotAvailable, CorruptMessage, KafkaStorageError};
        if matches!(
            error.code,
            KafkaStorageError | CorruptMessage | CoordinatorNotAvailable
        ) {
            let mut last = self.background.last_complaint.lock();
            if last.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
                *last = Some(Instant::now());
                tracing::error!("{error}");
            }
        }
    }
}
