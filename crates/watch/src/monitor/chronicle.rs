//! Follows a monitor's polls: tracks their incidents, and has both written to the store.
//!
//! Polling and drawing never wait for it, and it holds no more than the last minute of lag.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
    time::Duration,
};

use lagtop_client::cluster::{Cluster, ClusterError};
use lagtop_common::model::{GroupId, Timestamp, text::printable};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    Feed, Monitor, Period, Settings, Silences, USUAL_SPAN,
    incidents::{Incident, Incidents, Origin, join},
    look_at,
    recording::{Cursor, Recording},
    retrace,
    store::{Block, Grid, Habits, Store, Tier},
};
use crate::lag::{Analyzer, Usual, View};

const WRITE_EVERY: Duration = Duration::from_secs(20);
/// An incident that opens or ends is written sooner.
const WRITE_NEWS_AFTER: Duration = Duration::from_secs(2);
const HABITS_EVERY: Duration = Duration::from_hours(1);
/// After a longer pause, a poll says nothing of the time before it.
const LONGEST_PAUSE: Duration = Duration::from_secs(65);
/// While the disk hangs, so many minutes wait for it.
const MAX_UNWRITTEN: usize = 5;
/// Ended incidents stay in memory too, for where there is no store.
const MAX_ENDED: usize = 1_000;
/// While the disk hangs, a poll waits so long for the silences, and then none holds.
const SILENCES_PATIENCE: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone)]
pub struct Chronicle(Arc<Shared>);

struct Shared {
    settings: Settings,
    store: Option<Store>,
    /// With the cluster's name.
    silences: OnceLock<(Silences, String)>,
    /// Held while they are read. Whether that failed the last time.
    silences_failed: Arc<tokio::sync::Mutex<bool>>,
    notes: Mutex<Notes>,
    /// Held while writing. The minute in which the store was last tidied.
    tidied: Mutex<Option<Grid>>,
}

struct Notes {
    incidents: Incidents,
    ended: VecDeque<Incident>,
    cluster_id: Option<String>,
    /// Oldest first; the last is the present one.
    minutes: VecDeque<Minute>,
    last_poll: Option<Timestamp>,
    /// As last noted, and whether that is news to the store.
    habits: (Habits, bool),
    written_at: Option<Timestamp>,
    has_news: bool,
    is_writing: bool,
    is_failing: bool,
    /// How far a recording has been read, until all of it has.
    read_until: Option<Timestamp>,
}

#[derive(Clone)]
struct Minute {
    /// Part of its file's name. A minute that the clock goes through twice has two files.
    writer: u64,
    lag: Block,
    ended: Vec<Arc<Incident>>,
}

impl Chronicle {
    pub fn new(settings: &Settings, store: Option<Store>, origin: Origin) -> Self {
        Self(Arc::new(Shared {
            settings: settings.clone(),
            store,
            silences: OnceLock::new(),
            silences_failed: Arc::default(),
            notes: Mutex::new(Notes {
                incidents: Incidents::new(&settings.thresholds, origin),
                ended: VecDeque::new(),
                cluster_id: None,
                minutes: VecDeque::new(),
                last_poll: None,
                habits: Default::default(),
                written_at: None,
                has_news: false,
                is_writing: false,
                is_failing: false,
                read_until: None,
            }),
            tidied: Mutex::default(),
        }))
    }

    /// Reads all of it beside whatever plays it, on the current runtime.
    pub fn of_recording(recording: Recording) -> Self {
        let settings = Settings {
            thresholds: recording.thresholds.clone(),
            ..Settings::default()
        };
        let chronicle = Self::new(&settings, None, Origin::Observed);
        chronicle.0.notes.lock().read_until = Some(recording.start);
        let reader = chronicle.clone();
        spawn_blocking(move || {
            let (mut cursor, mut analyzer) =
                (Cursor::default(), Analyzer::new(settings.thresholds));
            let mut feed = Feed::default();
            // The player tells of damage when it gets there.
            while let Ok(Some(entry)) = recording.next(&mut cursor, recording.end) {
                feed.take_poll(entry.view(&mut analyzer), Duration::ZERO);
                reader.take(&feed, entry.time());
                reader.0.notes.lock().read_until = Some(entry.time());
            }
            reader.0.notes.lock().read_until = None;
        });
        chronicle
    }

    pub fn read_until(&self) -> Option<Timestamp> {
        self.0.notes.lock().read_until
    }

    /// Takes every poll, on the current runtime, for as long as the monitor runs.
    pub fn following(self, monitor: &Monitor) -> Self {
        let (chronicle, mut feed) = (self.clone(), monitor.feed());
        tokio::spawn(async move {
            while feed.changed().await.is_ok() {
                let latest = feed.borrow_and_update().clone();
                chronicle.read_silences(&latest).await;
                chronicle.take(&latest, Timestamp::now());
            }
        });
        self
    }

    /// Marks the incidents that are silenced on the `cluster` of this name.
    pub fn heeding(self, silences: Silences, cluster: &str) -> Self {
        self.0
            .silences
            .get_or_init(|| (silences, cluster.to_owned()));
        self
    }

    pub fn silences(&self) -> Option<&Silences> {
        self.0.silences.get().map(|it| &it.0)
    }

    /// Before a poll is taken.
    pub async fn read_silences(&self, feed: &Feed) {
        let Some((silences, cluster)) = self.0.silences.get().cloned() else {
            return;
        };
        let id = feed.view.as_ref().and_then(|it| it.cluster_id.clone());
        let reading = async {
            let mut failed = self.0.silences_failed.clone().lock_owned().await;
            let read = move || {
                let found = silences.in_force(&cluster, id.as_deref(), Timestamp::now());
                if let (false, Err(why)) = (std::mem::replace(&mut *failed, found.is_err()), &found)
                {
                    tracing::warn!("nothing is silenced: {why}");
                }
                found.ok()
            };
            spawn_blocking(read).await.ok()?
        };
        let found = timeout(SILENCES_PATIENCE, reading).await.ok().flatten();
        self.tracked().silences = found.unwrap_or_default();
    }

    /// How many things it remembers.
    #[cfg(any(test, feature = "testing"))]
    pub fn held(&self) -> usize {
        let notes = self.0.notes.lock();
        let minutes = notes.minutes.iter().map(|it| it.ended.len() + 1);
        notes.incidents.held() + notes.ended.len() + notes.habits.0.len() + minutes.sum::<usize>()
    }

    /// Takes one poll, and returns the incidents that it has ended.
    pub fn take(&self, feed: &Feed, now: Timestamp) -> Vec<Incident> {
        let poll = match (&feed.error, &feed.view) {
            (Some(error), _) => Err(error.as_str()),
            (None, Some(view)) => Ok(&**view),
            (None, None) => return Vec::new(),
        };
        let at = poll.map_or(now, |view| view.taken_at);
        let notes = &mut *self.0.notes.lock();
        notes.incidents.is_replaced = feed.is_replaced;
        notes.has_news |= notes.incidents.follow(at, poll, feed.reading_past);
        let ended = std::mem::take(&mut notes.incidents.ended);
        notes.has_news |= !ended.is_empty();
        notes.ended.extend(ended.iter().cloned());
        (notes.ended).drain(..notes.ended.len().saturating_sub(MAX_ENDED));
        if self.0.store.is_some() {
            notes.add(at, poll.ok(), &ended);
            if let Ok(view) = poll {
                notes.note_habits(view);
            }
            if notes.is_due(at) {
                (notes.written_at, notes.is_writing) = (Some(at), true);
                let chronicle = self.clone();
                spawn_blocking(move || chronicle.write());
            }
        }
        ended
    }

    /// Blocks until what has been taken is in the store, or a warning has said why not.
    pub fn write(&self) {
        let Some(store) = &self.0.store else { return };
        let mut tidied = self.0.tidied.lock();
        let Some((cluster, minutes)) = self.0.notes.lock().unwritten() else {
            return;
        };
        // The newest first: the open incidents are in it before they leave the one before.
        let written = (minutes.iter().rev())
            .try_for_each(|it| store.write(&cluster, it.writer, &it.lag, &it.ended));
        let present = minutes[minutes.len() - 1].lag.grid;
        drop(minutes);
        let habits = {
            let (habits, is_news) = &mut self.0.notes.lock().habits;
            std::mem::take(is_news).then(|| habits.clone())
        };
        let keep = |habits| store.keep_usual(&cluster, &habits, present.start);
        let written = written.and_then(|()| habits.map_or(Ok(()), keep));
        let tidy = match tidied.replace(present) == Some(present) {
            true => Ok(()),
            false => store.tidy(present.start),
        };
        let (outcome, mut notes) = (written.and(tidy), self.0.notes.lock());
        notes.is_writing = false;
        let was_failing = std::mem::replace(&mut notes.is_failing, outcome.is_err());
        drop(notes);
        if let (Err(error), false) = (outcome, was_failing) {
            let folder = store.root().display().to_string();
            tracing::warn!(
                "history is not being kept, and watching goes on: cannot write to {}: {error}",
                printable(&folder)
            );
        }
    }

    /// `None` where no history is wanted.
    pub fn is_kept(&self) -> Option<bool> {
        (self.0.store.as_ref()).map(|_| !self.0.notes.lock().is_failing)
    }

    pub fn tracked(&self) -> MappedMutexGuard<'_, Incidents> {
        MutexGuard::map(self.0.notes.lock(), |notes| &mut notes.incidents)
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// What the store has of these groups. It blocks.
    pub fn lag(&self, cluster: &str, groups: &[GroupId], grid: Grid) -> Block {
        let is_wanted = |id: &str| groups.iter().any(|it| it.as_str() == id);
        (self.0.store.as_ref()).map_or(Block::new(grid), |store| {
            store.lag(cluster, grid, is_wanted)
        })
    }

    /// The groups as they stood then, by the cluster's memory and the store's.
    pub async fn moment(&self, cluster: &dyn Cluster, at: Timestamp) -> Result<View, ClusterError> {
        let (view, _) = look_at(cluster, self.settings(), self.0.store.as_ref(), at).await?;
        Ok(view)
    }

    /// Adds the incidents that the cluster remembers from before this process, as `history` lists them.
    pub async fn recall(&self, cluster: &dyn Cluster, now: Timestamp) -> Result<(), ClusterError> {
        let period = Period {
            since: now - USUAL_SPAN,
            until: None,
            step: None,
        };
        let rebuilt = retrace(cluster, self.settings(), period).await?.incidents;
        // Those that go on are being watched.
        let ended = rebuilt.into_iter().filter(|it| it.end.is_some());
        self.0.notes.lock().ended.extend(ended.take(MAX_ENDED));
        Ok(())
    }

    /// The store, and the id of the cluster in it, once a poll has told that.
    fn store(&self) -> Option<(&Store, String)> {
        let store = self.0.store.as_ref()?;
        Some((store, self.0.notes.lock().cluster_id.clone()?))
    }

    /// Its own and the store's, in the order in which they began. It blocks.
    pub fn incidents(&self, now: Timestamp) -> Vec<Incident> {
        let kept = |(store, id): (&Store, String)| store.incidents(&id, Timestamp::default(), now);
        let mut all = self.store().map(kept).unwrap_or_default();
        all.retain(|it| (it.group.iter()).all(|id| self.0.settings.scope.covers(id)));
        let notes = self.0.notes.lock();
        all.extend(notes.ended.iter().chain(notes.incidents.all()).cloned());
        drop(notes);
        join(all)
    }
}

impl Notes {
    fn add(&mut self, at: Timestamp, view: Option<&View>, ended: &[Incident]) {
        let last_poll = std::mem::replace(&mut self.last_poll, view.map(|_| at));
        let from = last_poll.filter(|last| *last < at && at.since(*last) <= LONGEST_PAUSE);
        let grid = Tier::Minute.grid(at);
        if self.minutes.back().is_none_or(|it| it.lag.grid != grid) {
            let writer = match self.minutes.back() {
                Some(last) if last.lag.grid < grid => last.writer,
                _ => fastrand::u64(..),
            };
            let (lag, ended) = (Block::new(grid), Vec::new());
            self.minutes.push_back(Minute { writer, lag, ended });
            (self.minutes).drain(..self.minutes.len().saturating_sub(MAX_UNWRITTEN));
        }
        if let Some(view) = view {
            self.cluster_id.clone_from(&view.cluster_id);
            (self.minutes.iter_mut()).for_each(|it| it.lag.add_view(view, from.unwrap_or(at)));
        }
        if let Some(minute) = self.minutes.back_mut() {
            minute.ended.extend(ended.iter().cloned().map(Arc::new));
        }
    }

    /// A habit drifts with every commit, so only a real change is worth a write.
    fn note_habits(&mut self, view: &View) {
        let ((habits, is_news), now) = (&mut self.habits, view.taken_at);
        let size = |usual: Usual| {
            usual
                .to_millis()
                .map(|millis| millis.map(|it| (it / 4_000).checked_ilog2()))
        };
        for group in view.groups.iter().filter(|it| it.usual != Usual::default()) {
            let is_same = |(usual, at): &(Usual, Timestamp)| {
                size(*usual) == size(group.usual) && now.since(*at) < HABITS_EVERY
            };
            if !habits.get(&group.id).is_some_and(is_same) {
                habits.insert(group.id.clone(), (group.usual, now));
                *is_news = true;
            }
        }
        if habits.len() > view.groups.len() {
            habits.retain(|id, _| view.group(id).is_some());
        }
    }

    fn is_due(&mut self, at: Timestamp) -> bool {
        let pause = [WRITE_EVERY, WRITE_NEWS_AFTER][usize::from(self.has_news)];
        // Not at the first poll, when a dashboard has better things to do.
        let last = *self.written_at.get_or_insert(at);
        // The clock may have been set back.
        let waited = at.since(last).max(last.since(at));
        waited >= pause && self.cluster_id.is_some() && !self.is_writing
    }

    /// The present minute, which also holds the open incidents, after those that are over.
    fn unwritten(&mut self) -> Option<(String, Vec<Minute>)> {
        let (cluster, mut present) = (self.cluster_id.clone()?, self.minutes.back()?.clone());
        let ended = self.incidents.ended.iter().cloned().map(Arc::new);
        (present.ended).extend(ended.chain(self.incidents.open.values().cloned()));
        self.has_news = false;
        let over = self.minutes.drain(..self.minutes.len() - 1);
        Some((cluster, over.chain([present]).collect()))
    }
}
