//! The consumers of the group `billing`, polled in turn on the test's thread.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use rdkafka::{
    ClientConfig, Message,
    consumer::{CommitMode, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::support::{PATIENCE, consumer::Closable, wait_for, wait_until};

pub const PARTITIONS: usize = 6;

/// The partitions that one member owns.
pub type Share = BTreeSet<(String, i32)>;

/// Adds `count` records to each partition of `orders`.
pub fn produce(address: &str, count: usize) {
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", address)
        .create()
        .unwrap();
    for number in 0..count * PARTITIONS {
        let record = BaseRecord::<(), str>::to("orders").payload("order");
        producer
            .send(record.partition((number % PARTITIONS) as i32))
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

pub struct Members {
    config: ClientConfig,
    running: Vec<(&'static str, Closable)>,
    /// Partition and offset of each record since the last commit.
    read: Vec<(i32, i64)>,
}

impl Members {
    pub fn new(address: &str, settings: &[(&str, &str)]) -> Self {
        let mut config = ClientConfig::new();
        let common = [
            ("bootstrap.servers", address),
            ("group.id", "billing"),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.commit", "false"),
            ("fetch.wait.max.ms", "50"),
            ("reconnect.backoff.max.ms", "200"),
        ];
        for (name, value) in common.iter().chain(settings) {
            config.set(*name, *value);
        }
        Self {
            config,
            running: Vec::new(),
            read: Vec::new(),
        }
    }

    pub fn add(&mut self, name: &'static str, settings: &[(&str, &str)]) -> &mut Self {
        let mut config = self.config.clone();
        for (name, value) in settings.iter().chain(&[("client.id", name)]) {
            config.set(*name, *value);
        }
        self.running.push((name, config.create().unwrap()));
        self.subscribe_to("orders");
        self
    }

    /// For the member that was added last.
    pub fn subscribe_to(&self, topic: &str) {
        self.running.last().unwrap().1.subscribe(&[topic]).unwrap();
    }

    pub fn remove(&mut self, name: &str) {
        self.running.retain(|(running, _)| *running != name);
    }

    /// Lets each member work, and gives what each owns. Errors are the client's to recover from.
    pub fn poll(&mut self) -> Vec<Share> {
        let mut shares = Vec::new();
        for (_, consumer) in &self.running {
            while let Some(polled) = consumer.poll(Duration::from_millis(5)) {
                self.read
                    .extend(polled.map(|it| (it.partition(), it.offset())));
            }
            let assignment = consumer.assignment().unwrap();
            let owned = assignment.elements().into_iter();
            shares.push(
                owned
                    .map(|it| (it.topic().to_owned(), it.partition()))
                    .collect(),
            );
        }
        shares
    }

    /// Waits until all the partitions are shared out evenly.
    pub fn settle(&mut self) -> Vec<Share> {
        wait_for("even shares", || {
            let shares = self.poll();
            let is_even = shares
                .iter()
                .all(|it| it.len() == PARTITIONS / shares.len());
            let is_whole = BTreeSet::from_iter(shares.iter().flatten()).len() == PARTITIONS;
            (is_even && is_whole).then_some(shares)
        })
    }

    /// Between them the members read exactly these offsets of each partition, once.
    pub fn read_and_commit(&mut self, offsets: Range<i64>) {
        let of_partition = |partition| offsets.clone().map(move |offset| (partition, offset));
        let expected: Vec<_> = (0..PARTITIONS as i32).flat_map(of_partition).collect();
        wait_until("the records", || {
            self.poll();
            self.read.len() >= expected.len()
        });
        self.read.sort_unstable();
        assert_eq!(std::mem::take(&mut self.read), expected);
        for (_, consumer) in &self.running {
            wait_until("a commit", || {
                consumer.commit_consumer_state(CommitMode::Sync).is_ok()
            });
        }
    }
}
