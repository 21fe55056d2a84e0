//! The handle to an open data folder.

use std::{
    fmt,
    net::SocketAddr,
    ops::Range,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use lagtop_common::model::{Offset, TopicName, TopicPartition};
use parking_lot::Mutex;

use super::{
    ConsumerBuilder, Error, ErrorKind, Producer, Result, TransactionalProducer, listener::Listener,
};
use crate::{
    engine,
    engine::{OpenError, Options},
};

/// A log engine on a data folder: topics, consumer groups and transactions, by Kafka's rules.
///
/// A write is in the kernel when its call returns, and on the disk within a second. With the setting
/// `log.flush.interval.messages=1` it is on the disk when the call returns.
///
/// Clones share one engine. It closes when the last clone, producer and consumer are dropped.
///
/// ```
/// use std::time::Duration;
/// use lagtop::{Engine, NewRecord, OffsetReset};
///
/// # let folder = tempfile::tempdir()?;
/// let engine = Engine::open(&folder)?;
/// engine.create_topic("orders", 3, &[])?;
/// engine.producer()?.send("orders", NewRecord::new("two coffees").key("ada"))?;
///
/// let mut consumer = engine
///     .consumer("billing")
///     .auto_offset_reset(OffsetReset::Earliest)
///     .subscribe(["orders"])?;
/// let records = consumer.poll(Duration::from_secs(1))?;
/// assert_eq!(records[0].value.as_deref(), Some(&b"two coffees"[..]));
/// consumer.commit()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    core: Arc<engine::Engine>,
    listener: Mutex<Option<Listener>>,
    closed: AtomicBool,
}

impl Engine {
    /// Opens the folder, or creates it. One engine at a time may have it open.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, &[])
    }

    /// Like [`Engine::open`], with broker settings under Kafka's names: `("num.partitions", "3")`.
    pub fn open_with(folder: impl AsRef<Path>, settings: &[(&str, &str)]) -> Result<Self> {
        Self::start(Options::new(folder.as_ref()), settings)
    }

    #[doc(hidden)]
    pub fn start(mut options: Options, settings: &[(&str, &str)]) -> Result<Self> {
        for (name, value) in settings {
            (options.settings.set(name, value))
                .map_err(|reason| Error::new(ErrorKind::InvalidInput, reason))?;
        }
        let core = engine::Engine::open(options).map_err(|error| match error {
            OpenError::Locked(folder) => Error::new(
                ErrorKind::Locked,
                format!(
                    "another engine has {} open; close it first",
                    folder.display()
                ),
            ),
            _ => Error::new(ErrorKind::Other, error),
        })?;
        Ok(Self(Arc::new(Shared {
            core,
            listener: Mutex::default(),
            closed: AtomicBool::new(false),
        })))
    }

    /// Serves Kafka's protocol on a port of `127.0.0.1`, and returns the address. Port 0 takes a free one.
    ///
    /// Kafka clients can then connect, and `lagtop --data-dir FOLDER` attaches its dashboard.
    pub fn listen(&self, port: u16) -> Result<SocketAddr> {
        let mut listener = self.0.listener.lock();
        self.check_open()?;
        if let Some(running) = &*listener {
            let message = format!("the engine listens on {} already", running.address);
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(listener.insert(Listener::start(self.core(), port)?).address)
    }

    /// `configs` are topic settings under Kafka's names: `("cleanup.policy", "compact")`.
    pub fn create_topic(
        &self,
        name: &str,
        partitions: i32,
        configs: &[(&str, &str)],
    ) -> Result<()> {
        let configs: Vec<_> = (configs.iter())
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let created = self.core().create_topic(name, Some(partitions), &configs);
        created.map(drop).map_err(Error::from_engine)
    }

    /// Removes the topic, its records, and every group's commits on it.
    pub fn delete_topic(&self, name: &str) -> Result<()> {
        self.core().delete_topic(name).map_err(Error::from_engine)
    }

    /// Each topic but the engine's own, with its number of partitions.
    pub fn topics(&self) -> Vec<(TopicName, i32)> {
        let topics = self.core().topics().into_iter();
        topics
            .filter(|topic| !topic.is_internal())
            .map(|topic| (topic.name.clone(), topic.partition_count()))
            .collect()
    }

    /// From the partition's log start to its log end.
    pub fn offsets(&self, partition: &TopicPartition) -> Result<Range<Offset>> {
        let bounds = self.core().bounds(partition).map_err(Error::from_engine)?;
        Ok(bounds.start..bounds.end)
    }

    /// The next offset that the group will read, if it has committed one.
    pub fn committed(&self, group: &str, partition: &TopicPartition) -> Option<Offset> {
        let partitions = std::slice::from_ref(partition);
        let mut commits = (self.core().groups()).committed(group, Some(partitions), false);
        let (_, commit) = commits.pop()?;
        Some(commit.ok()??.offset).filter(|&offset| offset >= 0)
    }

    /// A producer whose records can be read as soon as they are sent.
    pub fn producer(&self) -> Result<Producer> {
        Producer::new(self)
    }

    /// A producer that sends in transactions, each of which is aborted if it outlasts `timeout`.
    ///
    /// It fences any earlier producer with this id, and aborts the transaction that one left open.
    pub fn transactional_producer(
        &self,
        id: &str,
        timeout: Duration,
    ) -> Result<TransactionalProducer> {
        TransactionalProducer::new(self, id, timeout)
    }

    /// Starts on a consumer that commits under `group`.
    pub fn consumer(&self, group: &str) -> ConsumerBuilder {
        ConsumerBuilder::new(self, group)
    }

    /// Stops listening, syncs and frees the folder now, and reports a failure that dropping would hide.
    /// Producers and consumers that remain get errors.
    pub fn close(self) -> Result<()> {
        self.0.close()
    }

    pub(super) fn check_open(&self) -> Result<()> {
        match self.0.closed.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Other, "the engine is closed")),
            false => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn core(&self) -> &Arc<engine::Engine> {
        &self.0.core
    }
}

impl Shared {
    fn close(&self) -> Result<()> {
        self.closed.store(true, Ordering::Relaxed);
        self.listener.lock().take();
        self.core.close().map_err(Error::from_engine)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine")
            .field(&self.core().folder())
            .finish()
    }
}
