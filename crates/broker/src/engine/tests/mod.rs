//! The engine and its storage on the simulated disk and a manual clock.

mod crashes;
mod damage;
mod logs;
mod model;
mod producers;
mod repairs;
mod restarts;
mod stamps;
mod transactions;
mod workload;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use lagtop_common::{
    disk::Disk,
    format::batch::Builder,
    model::{Isolation, Record, RecordKind, Timestamp, TopicPartition},
    testing::disk::SimulatedDisk,
};

use super::{Clock, Engine, Error, OpenError, Options};

const FOLDER: &str = "/data";
const TIMEOUT: Duration = Duration::from_mins(1);

fn is_long_run() -> bool {
    std::env::var_os("LAGTOP_LONG").is_some()
}

struct Rig {
    engine: Arc<Engine>,
    disk: SimulatedDisk,
    clock: Arc<AtomicI64>,
    steady_clock: Arc<AtomicI64>,
}

impl std::ops::Deref for Rig {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl Rig {
    fn new() -> Self {
        Self::open(SimulatedDisk::new(), Timestamp(1_000_000)).unwrap()
    }

    /// Has topic `orders`, with the smallest segments there are.
    fn with_orders(configs: &[(&str, &str)]) -> Self {
        let rig = Self::new();
        rig.create("orders", 1, configs);
        rig
    }

    fn options(disk: &SimulatedDisk) -> Options {
        let mut options = Options {
            disk: Arc::new(disk.clone()),
            background: false,
            ..Options::new(FOLDER)
        };
        for name in ["log.segment.bytes", "offsets.topic.segment.bytes"] {
            options.settings.set(name, "1024").unwrap();
        }
        options
    }

    fn open(disk: SimulatedDisk, now: Timestamp) -> Result<Self, OpenError> {
        let [clock, steady_clock] = [now.0, 0].map(|start| Arc::new(AtomicI64::new(start)));
        let reading = |time: Arc<AtomicI64>| -> Clock {
            Arc::new(move || Timestamp(time.load(Ordering::Relaxed)))
        };
        let engine = Engine::open(Options {
            clock: reading(clock.clone()),
            steady_clock: reading(steady_clock.clone()),
            ..Self::options(&disk)
        })?;
        Ok(Self {
            engine,
            disk,
            clock,
            steady_clock,
        })
    }

    fn after_kill(&self) -> Self {
        Self::open(self.disk.after_kill(), self.now()).unwrap()
    }

    fn after_power_cut(&self) -> Self {
        Self::open(self.disk.after_power_cut(0), self.now()).unwrap()
    }

    fn advance(&self, span: Duration) {
        for clock in [&self.clock, &self.steady_clock] {
            clock.fetch_add(span.as_millis() as i64, Ordering::Relaxed);
        }
    }

    fn create(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) {
        let configs: Vec<_> = (configs.iter())
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        self.create_topic(name, Some(partitions), &configs).unwrap();
    }

    fn batch(&self, mut builder: Builder, key: &str, value: Option<&str>) -> Bytes {
        builder.push(self.now(), Some(key.as_bytes()), value.map(str::as_bytes));
        builder.finish()
    }

    /// Appends records of which five fill a segment.
    fn fill(&self, count: usize) {
        let batch = self.batch(Builder::new(), "filler", Some(&"x".repeat(120)));
        for _ in 0..count {
            self.append(&orders(), &batch).unwrap();
        }
    }

    fn clean(&self) -> Result<(), Error> {
        self.apply_retention()?;
        self.compact()
    }

    /// All that a `read_committed` fetch returns, markers and aborted records included.
    fn try_read(&self, partition: &TopicPartition) -> Result<Vec<Record>, Error> {
        let bounds = self.bounds(partition)?;
        let (mut records, mut from) = (Vec::new(), bounds.start);
        while from < bounds.stable {
            let decoded = self.read(partition, from, 7, 700, Isolation::ReadCommitted)?;
            assert!(
                decoded.next > from,
                "a read of {partition} is stuck at {from}"
            );
            records.extend(decoded.records);
            from = decoded.next;
        }
        Ok(records)
    }

    /// The keys that an application reads from `orders`, fillers aside.
    fn keys(&self) -> Vec<Bytes> {
        let data = (self.try_read(&orders()).unwrap().into_iter())
            .filter(|record| record.kind == RecordKind::Data);
        data.filter_map(|record| record.key)
            .filter(|key| key != "filler")
            .collect()
    }

    /// A topic's files with this extension, in order.
    fn files(&self, topic: &str, extension: &str) -> Vec<PathBuf> {
        let list = |folder: &Path| -> Vec<_> {
            (self.disk.list(folder).unwrap().iter())
                .map(|name| folder.join(name))
                .collect()
        };
        let topics = Path::new(FOLDER).join("topics");
        (list(&topics).iter())
            .filter(|folder| folder.to_string_lossy().contains(topic))
            .flat_map(|folder| list(folder))
            .filter(|path| path.extension().is_some_and(|found| found == extension))
            .collect()
    }
}

fn orders() -> TopicPartition {
    TopicPartition::new("orders", 0)
}
