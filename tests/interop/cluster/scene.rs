//! Sets up topics, records and groups through librdkafka, and reads lagtop's report of them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
    time::Duration,
};

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, CommitMode, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};
use serde_json::Value;

use crate::support::{Home, PATIENCE, consumer::Closable, wait_until};

const ONE_TRY: Duration = Duration::from_secs(2);

pub struct Scene {
    pub address: String,
    pub home: Home,
    admin: AdminClient<DefaultClientContext>,
    producer: BaseProducer,
}

fn client(address: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", address)
        .set("enable.auto.commit", "false")
        .set("enable.idempotence", "true");
    config
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(future)
}

fn offsets(topic: &str, offsets: &[i64]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, &offset) in (0..).zip(offsets) {
        list.add_partition_offset(topic, partition, Offset::Offset(offset))
            .unwrap();
    }
    list
}

impl Scene {
    pub fn new(address: String) -> Self {
        Self {
            admin: client(&address).create().unwrap(),
            producer: client(&address).create().unwrap(),
            home: Home::new(),
            address,
        }
    }

    pub fn topic(&self, name: &str, partitions: i32) {
        self.create(&NewTopic::new(
            name,
            partitions,
            TopicReplication::Fixed(-1),
        ));
    }

    pub fn create(&self, topic: &NewTopic) {
        finish(self.admin.create_topics([topic], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        let client = self.admin.inner();
        wait_until("the leaders", || {
            client.fetch_metadata(None, ONE_TRY).is_ok()
                && (0..topic.num_partitions).all(|partition| {
                    client
                        .fetch_watermarks(topic.name, partition, ONE_TRY)
                        .is_ok()
                })
        });
    }

    /// So many records to each partition, from 0.
    pub fn produce(&self, topic: &str, counts: &[usize]) {
        for (partition, &count) in (0..).zip(counts) {
            for _ in 0..count {
                self.producer
                    .send(
                        BaseRecord::to(topic)
                            .partition(partition)
                            .key("k")
                            .payload("v"),
                    )
                    .unwrap();
            }
        }
        self.producer.flush(PATIENCE).unwrap();
    }

    pub fn producer(&self, transactional_id: Option<&str>) -> BaseProducer {
        let mut config = client(&self.address);
        config.extend(transactional_id.map(|id| ("transactional.id".to_owned(), id.to_owned())));
        config.create().unwrap()
    }

    pub fn delete_records_before(&self, topic: &str, starts: &[i64]) {
        finish(
            self.admin
                .delete_records(&offsets(topic, starts), &AdminOptions::new()),
        )
        .unwrap();
    }

    pub fn delete_topic(&self, topic: &str) {
        finish(self.admin.delete_topics(&[topic], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    /// An offset for each partition, from 0.
    pub fn commit(&self, group: &str, topic: &str, committed: &[i64]) {
        let consumer: BaseConsumer = client(&self.address)
            .set("group.id", group)
            .create()
            .unwrap();
        wait_until("a commit", || {
            consumer
                .commit(&offsets(topic, committed), CommitMode::Sync)
                .is_ok()
        });
    }

    /// A member that holds its partitions and never commits. Returns once it has them.
    pub fn join(&self, group: &str, topic: &str, protocol: &str) -> Member {
        let mut config = client(&self.address);
        config
            .set("group.id", group)
            .set("group.protocol", protocol)
            .set("client.id", "worker");
        let consumer: Arc<Closable> = Arc::new(config.create().unwrap());
        consumer.subscribe(&[topic]).unwrap();
        let stop = Arc::new(AtomicBool::new(false));
        let (polled, stopped) = (consumer.clone(), stop.clone());
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                polled.poll(Duration::from_millis(50));
            }
        });
        wait_until("an assignment", || {
            consumer.assignment().unwrap().count() > 0
        });
        Member {
            stop,
            thread: Some(thread),
        }
    }

    /// The group's entry in `lagtop lag --format json`.
    pub fn report(&self, group: &str, more: &[&str]) -> Value {
        let args = [
            "lag",
            "-b",
            &self.address,
            "--format",
            "json",
            "--group",
            group,
        ];
        self.home.run(&[&args, more].concat()).json()["groups"][0].take()
    }
}

pub struct Member {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Member {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// One field of each of a group's partitions.
pub fn column(group: &Value, field: &str) -> Value {
    group["partitions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

pub fn find<'a>(report: &'a Value, group: &str) -> Option<&'a Value> {
    report["groups"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["group"] == group)
}

#[track_caller]
pub fn assert_says(text: &Value, words: &str) {
    assert!(
        text.as_str().is_some_and(|text| text.contains(words)),
        "{text} lacks {words:?}"
    );
}
