//! The embedded engine: topics, joined with storage and the two coordinators. It owns the clock.
//!
//! Methods block, briefly unless they sync, and need no runtime; the few futures need none either, except
//! [`Engine::synced`] and [`Engine::settled`]. Locks are taken in this order: topic changes, transactions,
//! groups, one log.

mod address;
mod background;
mod descriptors;
mod error;
pub mod groups;
mod internal;
mod partitions;
mod settings;
#[cfg(test)]
mod tests;
mod topic_config;
mod topics;
mod transactions;
mod verify;
mod waiting;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

pub use address::{Announcement, served_at};
pub use descriptors::connection_limit;
pub use error::{Error, OpenError};
pub use internal::Internal;
use lagtop_common::{
    disk::{Disk, RealDisk},
    model::Timestamp,
};
pub use settings::Settings;
pub use topic_config::{ConfigSource, TopicConfig};
pub use topics::{MAX_PARTITIONS, Topic};
pub use verify::verify;
pub use waiting::{any_readable, block_on};

use crate::storage::{Store, TopicRules};
pub use crate::{
    storage::{ActiveProducer, Finding, LEADER_EPOCH, Log, Room, Slice, is_data_folder},
    txn::{Description as Transaction, Stage},
};

type Result<T> = std::result::Result<T, Error>;

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Options {
    pub folder: PathBuf,
    pub settings: Settings,
    pub disk: Arc<dyn Disk>,
    pub clock: Clock,
    /// Times the sessions of members. Only its differences count, and it never steps.
    pub steady_clock: Clock,
    /// Without it, nothing happens between calls: no timeouts, timed syncs, retention or compaction.
    pub background: bool,
}

impl Options {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let began = Instant::now();
        Self {
            folder: folder.into(),
            settings: Settings::default(),
            disk: Arc::new(RealDisk),
            clock: Arc::new(Timestamp::now),
            steady_clock: Arc::new(move || Timestamp::default() + began.elapsed()),
            background: true,
        }
    }
}

fn topic_rules(settings: &Settings) -> TopicRules<'_> {
    TopicRules {
        permanent: Internal::ALL.map(|it| it.entry(settings)).into(),
        expires: Box::new(|entry| {
            TopicConfig::new(entry.configs.clone(), settings).is_ok_and(|it| it.policy.delete)
        }),
    }
}

pub struct Engine {
    settings: Settings,
    clock: Clock,
    steady_clock: Clock,
    store: Store,
    topics: topics::Topics,
    internal: internal::InternalTopics,
    groups: groups::Groups,
    transactions: transactions::Transactions,
    background: background::Background,
    /// Makes asynchronous callers of a sync queue up as tasks rather than as threads.
    sync_turn: tokio::sync::Mutex<()>,
    outside_clients: AtomicUsize,
}

impl Engine {
    /// Opens the folder, creating it if need be, and recovers from however the last process ended.
    pub fn open(options: Options) -> std::result::Result<Arc<Self>, OpenError> {
        let background = options.background;
        let engine = Self::load(options)?;
        engine.store.start()?;
        // Groups come first: a marker would move the log ends that their commits are held to.
        engine.groups.resume(&engine);
        engine.resume_transactions();
        if background {
            engine.start_background().map_err(OpenError::Threads)?;
        }
        Ok(engine)
    }

    /// The part of a start that only reads, and in which all that a folder can hold is accepted or refused.
    fn load(options: Options) -> std::result::Result<Arc<Self>, OpenError> {
        let Options {
            folder,
            settings,
            disk,
            clock,
            steady_clock,
            background: _,
        } = options;
        let transactions = transactions::Transactions::new(disk.boot_id());
        let (store, mut stored) = Store::open(
            disk,
            &folder,
            &topic_rules(&settings),
            descriptors::file_limit()?,
            clock(),
        )?;
        let internal = internal::InternalTopics::new(&store, &settings, &mut stored)?;
        let engine = Arc::new(Self {
            topics: topics::Topics::new(&settings, &internal, stored)?,
            groups: groups::Groups::new(&settings),
            background: background::Background::default(),
            sync_turn: tokio::sync::Mutex::default(),
            outside_clients: AtomicUsize::new(0),
            settings,
            clock,
            steady_clock,
            store,
            internal,
            transactions,
        });
        engine.groups.load(&engine)?;
        engine.load_transactions()?;
        Ok(engine)
    }

    /// Stops the engine's threads, syncs, and frees the folder. Writes fail from then on.
    pub fn close(&self) -> Result<()> {
        self.background.stop();
        // A transaction outlives a clean stop, so none may write behind the last sync.
        Ok(self.without_transactions(|| self.store.close())?)
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    fn steady_now(&self) -> Timestamp {
        (self.steady_clock)()
    }

    pub fn folder(&self) -> &Path {
        self.store.path()
    }

    pub fn cluster_id(&self) -> &str {
        self.store.cluster_id()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns once everything appended so far is durable. Concurrent callers share one sync.
    pub fn sync(&self) -> Result<()> {
        Ok(self.store.sync(self.store.ticket())?)
    }

    /// [`Self::sync`] for callers inside tokio.
    pub async fn synced(self: &Arc<Self>) -> Result<()> {
        let ticket = self.store.ticket();
        let _turn = self.sync_turn.lock().await;
        if self.store.has_synced(ticket) {
            return Ok(());
        }
        let engine = self.clone();
        Ok(tokio::task::spawn_blocking(move || engine.store.sync(ticket)).await??)
    }

    /// Comes between a write and its acknowledgement: a sync under `--sync always`, otherwise nothing.
    pub fn settle(&self) -> Result<()> {
        if self.settings.sync_always {
            self.sync()
        } else {
            Ok(())
        }
    }

    /// [`Self::settle`] for callers inside tokio.
    pub async fn settled(self: &Arc<Self>) -> Result<()> {
        if self.settings.sync_always {
            self.synced().await
        } else {
            Ok(())
        }
    }

    /// How many network connections are open.
    pub fn outside_clients(&self) -> usize {
        self.outside_clients.load(Ordering::Relaxed)
    }

    /// Counts a network connection for as long as the result lives.
    pub fn admit_client(self: &Arc<Self>) -> OutsideClient {
        self.outside_clients.fetch_add(1, Ordering::Relaxed);
        OutsideClient(self.clone())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!("{error}");
        }
    }
}

pub struct OutsideClient(Arc<Engine>);

impl Drop for OutsideClient {
    fn drop(&mut self) {
        self.0.outside_clients.fetch_sub(1, Ordering::Relaxed);
    }
}
