//! A producer, and consumers that get into trouble on cue and out of it again.

use std::{
    io::Write,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message,
    consumer::Consumer,
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::now;
use crate::{
    kafka::Kafka,
    support::{PATIENCE, Process, consumer::Closable},
};

pub const PARTITIONS: i32 = 2;
/// Each topic, with the seconds by which its stamps are off.
pub const TOPICS: [(&str, f64); 3] = [("orders", 0.0), ("ahead", 3_600.0), ("behind", -3_600.0)];
const PACE: Duration = Duration::from_millis(200);
const RECORDS_PER_PACE: usize = 4;
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Stage {
    script: Arc<Script>,
    actors: Vec<JoinHandle<()>>,
    java: Process,
}

struct Script {
    address: String,
    is_troubled: AtomicBool,
    is_over: AtomicBool,
}

impl Stage {
    pub fn open(address: &str) -> Self {
        let script = Arc::new(Script {
            address: address.into(),
            is_troubled: false.into(),
            is_over: false.into(),
        });
        let parts: [fn(&Script); 11] = [
            Script::produce,
            Script::transact,
            |it| it.consume("stuck", "orders", "classic"),
            |it| it.consume("slowed", "orders", "classic"),
            |it| it.consume("healthy", "orders", "consumer"),
            |it| it.consume("ahead", "ahead", "classic"),
            |it| it.consume("behind", "behind", "classic"),
            |it| it.depart("departed-classic", "classic"),
            |it| it.depart("departed-kip848", "consumer"),
            |it| it.flap("storm-classic", "classic"),
            |it| it.flap("storm-kip848", "consumer"),
        ];
        let cast = |part: fn(&Script)| {
            let script = script.clone();
            thread::spawn(move || part(&script))
        };
        let mut java = Kafka::Latest.program("past/Pausing.java");
        java.args([address, "orders", "java-classic:classic"]);
        java.arg("java-kip848:consumer").stdin(Stdio::piped());
        Self {
            java: Process(java.spawn().unwrap()),
            actors: parts.map(cast).into(),
            script,
        }
    }

    /// Returns the time of the cue.
    pub fn cue(&mut self, is_troubled: bool) -> f64 {
        writeln!(self.java.0.stdin.as_ref().unwrap(), "{is_troubled}").unwrap();
        self.script.is_troubled.store(is_troubled, Relaxed);
        now()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.script.is_over.store(true, Relaxed);
        for actor in self.actors.drain(..) {
            let _ = actor.join();
        }
    }
}

impl Script {
    fn goes_on(&self) -> bool {
        !self.is_over.load(Relaxed)
    }

    fn is_troubled(&self) -> bool {
        self.is_troubled.load(Relaxed)
    }

    fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    fn produce(&self) {
        let producer: BaseProducer = self.client().create().unwrap();
        while self.goes_on() {
            for (topic, skew) in TOPICS {
                for partition in (0..PARTITIONS).flat_map(|it| [it; RECORDS_PER_PACE]) {
                    let record = BaseRecord::<(), _>::to(topic).partition(partition);
                    let stamp = ((now() + skew) * 1_000.0) as i64;
                    producer.send(record.payload("v").timestamp(stamp)).unwrap();
                    producer.poll(Duration::ZERO);
                }
            }
            thread::sleep(PACE);
        }
    }

    /// It commits only the offsets that are stored.
    fn join(&self, group: &str, topic: &str, protocol: &str) -> Closable {
        let mut config = self.client();
        config
            .set("group.id", group)
            .set("group.protocol", protocol)
            .set("auto.offset.reset", "earliest")
            .set("enable.auto.offset.store", "false")
            .set("fetch.wait.max.ms", "200")
            .set("auto.commit.interval.ms", "1000");
        let consumer: Closable = config.create().unwrap();
        consumer.subscribe(&[topic]).unwrap();
        consumer
    }

    fn consume(&self, group: &str, topic: &str, protocol: &str) {
        let consumer = self.join(group, topic, protocol);
        while self.goes_on() {
            let Some(Ok(message)) = consumer.poll(PACE) else {
                continue;
            };
            match group {
                "stuck" if self.is_troubled() && message.partition() == 0 => continue,
                // At most half of what arrives.
                "slowed" if self.is_troubled() => thread::sleep(PACE / RECORDS_PER_PACE as u32),
                _ => {}
            }
            let _ = consumer.store_offset_from_message(&message);
        }
    }

    fn read_while(&self, consumer: &Closable, holds: impl Fn() -> bool) {
        while self.goes_on() && holds() {
            if let Some(Ok(message)) = consumer.poll(PACE) {
                let _ = consumer.store_offset_from_message(&message);
            }
        }
    }

    fn depart(&self, group: &str, protocol: &str) {
        while self.goes_on() {
            if !self.is_troubled() {
                let consumer = self.join(group, "orders", protocol);
                self.read_while(&consumer, || !self.is_troubled());
            }
            thread::sleep(PACE);
        }
    }

    fn flap(&self, group: &str, protocol: &str) {
        while self.goes_on() {
            let (consumer, joined) = (self.join(group, "orders", protocol), Instant::now());
            let stays = || !self.is_troubled() || joined.elapsed() < COMMIT_INTERVAL * 2;
            self.read_while(&consumer, stays);
        }
    }

    /// Commits in transactions. In trouble it reads on, and aborts them all.
    fn transact(&self) {
        let consumer = self.join("aborting", "orders", "classic");
        let mut config = self.client();
        let producer: BaseProducer = config.set("transactional.id", "a").create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        while self.goes_on() {
            let (began, mut has_read) = (Instant::now(), false);
            while began.elapsed() < COMMIT_INTERVAL {
                has_read |= matches!(consumer.poll(PACE), Some(Ok(_)));
            }
            if !has_read {
                continue;
            }
            let (read, member) = (consumer.position().unwrap(), consumer.group_metadata());
            producer.begin_transaction().unwrap();
            let sent = producer.send_offsets_to_transaction(&read, &member.unwrap(), PATIENCE);
            match sent.is_err() || self.is_troubled() {
                true => producer.abort_transaction(PATIENCE).unwrap(),
                false => producer.commit_transaction(PATIENCE).unwrap(),
            }
        }
    }
}
