//! The producer and the consumers of the drill.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::{
    kafka::unique,
    support::{Home, PATIENCE},
};

const PARTITIONS: i32 = 6;
const STUCK_PARTITION: i32 = 3;
/// One record to each partition in this time.
const PACE: Duration = Duration::from_millis(100);

/// Two groups on one busy topic. In the incidents, `billing` sticks on a partition and `search` gains a flapping member.
pub struct Stage {
    pub billing: String,
    pub search: String,
    script: Arc<Script>,
    actors: Vec<JoinHandle<()>>,
}

struct Script {
    address: String,
    topic: String,
    incidents: AtomicBool,
    over: AtomicBool,
}

impl Stage {
    pub fn open(home: &Home, address: &str) -> Self {
        let script = Script {
            address: address.into(),
            topic: unique("orders"),
            incidents: false.into(),
            over: false.into(),
        };
        home.run(&[
            "topic",
            "create",
            &script.topic,
            "--partitions",
            &PARTITIONS.to_string(),
            "-b",
            address,
        ])
        .ok();
        let mut stage = Self {
            billing: unique("billing"),
            search: unique("search"),
            script: script.into(),
            actors: Vec::new(),
        };
        let (billing, search) = (stage.billing.clone(), stage.search.clone());
        stage.cast("", |script, _| script.produce());
        stage.cast(&billing, |script, group| {
            script.consume(group, "billing-1", true)
        });
        stage.cast(&billing, |script, group| {
            script.consume(group, "billing-2", true)
        });
        stage.cast(&search, |script, group| {
            script.consume(group, "search-1", false)
        });
        stage.cast(&search, Script::flap);
        stage
    }

    fn cast(&mut self, group: &str, part: fn(&Script, &str)) {
        let (script, group) = (self.script.clone(), group.to_owned());
        self.actors
            .push(thread::spawn(move || part(&script, &group)));
    }

    /// Holds back the stable offset of the `__consumer_offsets` partition in which `search` is recorded.
    pub fn open_transaction(&self, home: &Home) -> BaseProducer {
        let (address, topic) = (&self.script.address, unique("other"));
        home.run(&[
            "topic",
            "create",
            &topic,
            "--partitions",
            "1",
            "-b",
            address,
        ])
        .ok();
        let config = || {
            ClientConfig::new()
                .set("bootstrap.servers", address)
                .clone()
        };
        let outsider: BaseConsumer = config().set("group.id", &self.search).create().unwrap();
        let producer: BaseProducer = config()
            .set("transactional.id", &topic)
            .set("transaction.timeout.ms", "300000")
            .create()
            .unwrap();
        let mut offsets = TopicPartitionList::new();
        offsets
            .add_partition_offset(&topic, 0, Offset::Offset(0))
            .unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        producer
            .send_offsets_to_transaction(&offsets, &outsider.group_metadata().unwrap(), PATIENCE)
            .unwrap();
        producer
    }

    pub fn begin_incidents(&self) {
        self.script.incidents.store(true, Relaxed);
    }

    pub fn end_incidents(&self) {
        self.script.incidents.store(false, Relaxed);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.script.over.store(true, Relaxed);
        for actor in self.actors.drain(..) {
            let _ = actor.join();
        }
    }
}

impl Script {
    fn produce(&self) {
        let producer: BaseProducer = ClientConfig::new()
            .set("bootstrap.servers", &self.address)
            .create()
            .unwrap();
        while !self.over.load(Relaxed) {
            for partition in 0..PARTITIONS {
                producer
                    .send(
                        BaseRecord::<(), _>::to(&self.topic)
                            .partition(partition)
                            .payload("order"),
                    )
                    .unwrap();
                producer.poll(Duration::ZERO);
            }
            thread::sleep(PACE);
        }
    }

    fn join(&self, group: &str, client: &str) -> BaseConsumer {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.address)
            .set("group.id", group)
            .set("client.id", client);
        config
            .set("auto.offset.reset", "earliest")
            .set("enable.auto.offset.store", "false");
        config
            .set("auto.commit.interval.ms", "1000")
            .set("heartbeat.interval.ms", "500");
        let consumer: BaseConsumer = config.create().unwrap();
        consumer.subscribe(&[&self.topic]).unwrap();
        consumer
    }

    fn consume(&self, group: &str, client: &str, sticks: bool) {
        let consumer = self.join(group, client);
        while !self.over.load(Relaxed) {
            if let Some(Ok(message)) = consumer.poll(PACE)
                && !(sticks
                    && message.partition() == STUCK_PARTITION
                    && self.incidents.load(Relaxed))
            {
                // Fails when a rebalance has just taken the partition away.
                let _ = consumer.store_offset_from_message(&message);
            }
        }
    }

    fn flap(&self, group: &str) {
        while !self.over.load(Relaxed) {
            if self.incidents.load(Relaxed) {
                let consumer = self.join(group, "search-flapping");
                while consumer.assignment().unwrap().count() == 0 && !self.over.load(Relaxed) {
                    consumer.poll(PACE);
                }
            }
            thread::sleep(PACE * 20);
        }
    }
}
