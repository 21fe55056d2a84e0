//! Consumers with a pace, on librdkafka or on Java. `Members.java` does the same as [`consume`].

use std::{
    io::Write,
    process::Stdio,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};

use super::scenes::{Event, Plan};
use crate::{kafka::Kafka, support::Process};

pub const POISON: &str = "<html>502</html>";
const REST: Duration = Duration::from_millis(250);
/// So much time that a busy machine takes from a consumer is made up for.
const MADE_UP: Duration = Duration::from_secs(1);
/// As a pace.
const LEAVE: f64 = -1.0;

/// One JVM for all Java consumers, and for the producer: librdkafka would send a request for each partition.
pub struct Java(Mutex<Process>);

impl Java {
    pub fn start(address: &str) -> Arc<Self> {
        let mut java = Kafka::Latest.program("causes/Members.java");
        java.args([address, POISON]).stdin(Stdio::piped());
        Arc::new(Self(Process(java.spawn().unwrap()).into()))
    }

    /// `-` is any key, or any value.
    pub fn send(&self, plan: &Plan, partition: i32, count: usize, key: &str, value: &str) {
        self.tell(format!(
            "send {} {partition} {count} {key} {value}",
            plan.name
        ));
    }

    fn tell(&self, line: String) {
        let process = self.0.lock().unwrap();
        let _ = (process.0.stdin.as_ref().unwrap()).write_all((line + "\n").as_bytes());
    }
}

/// It leaves its group when it is dropped.
pub enum Member {
    Java(Arc<Java>, String),
    Librdkafka(Arc<AtomicU64>),
}

impl Member {
    pub fn start(
        address: &str,
        java: &Arc<Java>,
        plan: &Arc<Plan>,
        number: usize,
        pace: f64,
    ) -> Self {
        let client = format!("{}-worker-{number}", plan.name);
        if plan.is_java {
            let on_poison = [Event::Poison, Event::BlockingPoison, Event::DeadlyPoison];
            let on_poison = on_poison.into_iter().find(|it| plan.has(*it));
            java.tell(format!(
                "{client} {pace} {} {} {} {} {:?}",
                plan.name,
                plan.protocol,
                plan.commit_interval.as_millis(),
                plan.backoff.as_millis(),
                on_poison.unwrap_or(Event::Poison)
            ));
            return Self::Java(java.clone(), client);
        }
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", address)
            .set("client.id", client)
            .set("group.id", &plan.name)
            .set("group.protocol", plan.protocol)
            .set("auto.offset.reset", "earliest")
            .set("enable.auto.offset.store", "false")
            .set(
                "auto.commit.interval.ms",
                plan.commit_interval.as_millis().to_string(),
            )
            .set("fetch.wait.max.ms", "2000")
            .set("max.poll.interval.ms", "3600000");
        if plan.has(Event::NewPartitions) {
            config.set("topic.metadata.refresh.interval.ms", "3600000");
        }
        let pace = Arc::new(AtomicU64::new(pace.to_bits()));
        let (shared, plan) = (pace.clone(), plan.clone());
        thread::spawn(move || {
            let pace = || f64::from_bits(shared.load(Relaxed));
            while pace() != LEAVE {
                consume(&config.create().unwrap(), &plan, pace);
                thread::sleep(plan.backoff);
            }
        });
        Self::Librdkafka(pace)
    }

    /// At zero it hangs.
    pub fn set_pace(&self, pace: f64) {
        match self {
            Self::Java(java, client) => java.tell(format!("{client} {pace}")),
            Self::Librdkafka(shared) => shared.store(pace.to_bits(), Relaxed),
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.set_pace(LEAVE);
    }
}

/// Until it is to leave, or dies.
fn consume(consumer: &BaseConsumer, plan: &Plan, pace: impl Fn() -> f64) {
    let partitions = |first, last| {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&plan.name, first, last);
        list
    };
    match plan.has(Event::Job) {
        true => consumer
            .assign(&partitions(0, plan.partitions - 1))
            .unwrap(),
        false => consumer.subscribe(&[&plan.name]).unwrap(),
    }
    let (mut busy_until, mut is_blocked) = (Instant::now(), false);
    while let pace @ 0.0.. = pace() {
        if pace == 0.0 || is_blocked || busy_until > Instant::now() {
            thread::sleep(REST);
            continue;
        }
        let Some(Ok(message)) = consumer.poll(REST) else {
            continue;
        };
        busy_until = busy_until.max(Instant::now() - MADE_UP);
        if message.payload() != Some(POISON.as_bytes()) {
            busy_until += Duration::from_secs_f64(1.0 / pace);
            let _ = consumer.store_offset_from_message(&message);
        } else if plan.has(Event::DeadlyPoison) {
            return;
        } else if plan.has(Event::BlockingPoison) {
            is_blocked = true;
        } else {
            let (partition, at) = (
                message.partition(),
                rdkafka::Offset::Offset(message.offset()),
            );
            let _ = consumer.pause(&partitions(partition, partition));
            let _ = consumer.seek(&plan.name, partition, at, REST);
        }
    }
}
