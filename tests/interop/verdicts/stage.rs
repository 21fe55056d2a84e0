//! Runs the cases' producers and readers, until it is dropped.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::Stdio,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::Consumer,
    producer::{BaseProducer, BaseRecord},
};

use super::cases::{AMPLE, Case, Reader};
use crate::{
    kafka::{Kafka, unique},
    support::{Home, Process, consumer::Closable, http, wait_until},
};

const TICK: Duration = Duration::from_millis(100);
/// How long a crashed consumer, or a flapping one, stays away.
const RESTART: Duration = Duration::from_secs(10);

pub struct Stage {
    script: Arc<Script>,
    actors: Vec<JoinHandle<()>>,
}

pub struct Script {
    pub cases: Vec<&'static Case>,
    address: String,
    folder: PathBuf,
    suffix: String,
    incident: OnceLock<Instant>,
    over: AtomicBool,
}

impl Stage {
    pub fn open(home: &Home, address: &str, cases: Vec<&'static Case>) -> Self {
        let script = Arc::new(Script {
            cases,
            address: address.into(),
            folder: home.path().into(),
            suffix: unique(""),
            incident: OnceLock::new(),
            over: false.into(),
        });
        let actors = Vec::new();
        let mut stage = Self { script, actors };
        for case in stage.cases.clone() {
            let (topic, partitions) = (stage.topic(case), case.partitions.to_string());
            let create = ["topic", "create", &topic, "--partitions", &partitions];
            home.run(&[&create[..], &["-b", address]].concat()).ok();
            match case.reader {
                Reader::Paced(share) => stage.cast(move |it| it.read(case, share)),
                Reader::Flapping => {
                    stage.cast(|it| it.read(case, |_, _| AMPLE));
                    stage.cast(|it| it.flap(case));
                }
                Reader::Exits => stage.cast(move |it| it.supervise("exits", &[topic])),
                Reader::Killed => stage.cast(move |it| it.supervise("killed", &[topic])),
                Reader::Streams | Reader::Sink => {}
            }
        }
        stage.cast(Script::produce);
        let streams = stage.topics(|reader| matches!(reader, Reader::Streams));
        if !streams.is_empty() {
            stage.cast(move |it| it.supervise("streams", &streams));
        }
        stage
    }

    /// Starts a Connect worker and gives it each sink, one after the other.
    pub fn deploy_sinks(&mut self) {
        let sinks = self.topics(|reader| matches!(reader, Reader::Sink));
        if sinks.is_empty() {
            return;
        }
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let rest = free.unwrap().to_string();
        let args = [self.workers(), rest.clone()];
        self.cast(move |it| it.supervise("connect", &args));
        wait_until("Connect to listen", || TcpStream::connect(&rest).is_ok());
        wait_until("Connect", || http::get(&rest, "/health").is_some());
        for name in sinks {
            let body = format!(r#"{{"connector.class": "Applications$Sink", "topics": "{name}"}}"#);
            let request = format!(
                "PUT /connectors/{name}/config HTTP/1.0\r\nContent-Type: application/json\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            // It refuses while it rebalances.
            wait_until("Connect to take a connector", || {
                let (mut socket, mut reply) = (TcpStream::connect(&rest).unwrap(), String::new());
                socket.write_all(request.as_bytes()).unwrap();
                socket.read_to_string(&mut reply).unwrap();
                reply.starts_with("HTTP/1.1 20")
            });
        }
    }

    fn cast(&mut self, part: impl FnOnce(&Script) + Send + 'static) {
        let script = self.script.clone();
        self.actors.push(thread::spawn(move || part(&script)));
    }
}

impl std::ops::Deref for Stage {
    type Target = Script;

    fn deref(&self) -> &Script {
        &self.script
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.over.store(true, Relaxed);
        for actor in self.actors.drain(..) {
            let _ = actor.join();
        }
    }
}

impl Script {
    fn topic(&self, case: &Case) -> String {
        format!("{}{}", case.name, self.suffix)
    }

    fn topics(&self, wanted: fn(Reader) -> bool) -> Vec<String> {
        let cases = self.cases.iter().filter(|case| wanted(case.reader));
        cases.map(|case| self.topic(case)).collect()
    }

    pub fn group(&self, case: &Case) -> String {
        match case.reader {
            Reader::Sink => format!("connect-{}", self.topic(case)),
            _ => self.topic(case),
        }
    }

    /// The group of Connect's workers.
    pub fn workers(&self) -> String {
        format!("workers{}", self.suffix)
    }

    pub fn begin_incidents(&self) -> Instant {
        *self.incident.get_or_init(Instant::now)
    }

    /// Lets a tick pass, and tells whether the play goes on.
    fn goes_on(&self) -> bool {
        thread::sleep(TICK);
        !self.over.load(Relaxed)
    }

    fn stay_away(&self) {
        let left = Instant::now();
        while left.elapsed() < RESTART && self.goes_on() {}
    }

    fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address);
        config
    }

    /// Records arrive at random, as from many independent users.
    fn produce(&self) {
        let producer: BaseProducer = self.client().create().unwrap();
        let (began, mut due) = (Instant::now(), vec![0.0; self.cases.len()]);
        let mut random = fastrand::Rng::with_seed(1);
        while self.goes_on() {
            for (case, due) in self.cases.iter().zip(&mut due) {
                let topic = self.topic(case);
                let value = self.incident.get().map_or("0", |_| case.value);
                while *due < began.elapsed().as_secs_f64() {
                    *due -= (1.0 - random.f64()).ln() / (case.rate * f64::from(case.partitions));
                    let key = random.u32(..).to_string();
                    let record = BaseRecord::to(&topic).key(&key).payload(value);
                    producer.send(record).unwrap();
                    producer.poll(Duration::ZERO);
                }
            }
        }
    }

    fn join(&self, case: &Case) -> Closable {
        let mut config = self.client();
        config
            .set("group.id", self.group(case))
            .set("auto.offset.reset", "earliest")
            .set("enable.auto.offset.store", "false");
        if let Reader::Flapping = case.reader {
            config.set("group.protocol", "consumer");
        } else {
            // It must outlast the longest pause of the broker, or it is not healthy afterwards.
            config.set("session.timeout.ms", "180000");
        }
        let consumer: Closable = config.create().unwrap();
        consumer.subscribe(&[&self.topic(case)]).unwrap();
        consumer
    }

    /// Hands records to a worker for each partition, and stores the offsets that those have finished.
    fn read(&self, case: &Case, share: fn(i32, f64) -> f64) {
        let (consumer, topic) = (self.join(case), self.topic(case));
        let mut workers = vec![(0.0_f64, 0.0_f64); case.partitions as usize];
        let mut last = Instant::now();
        while self.goes_on() {
            while let Some(Ok(record)) = consumer.poll(Duration::ZERO) {
                workers[record.partition() as usize].0 = record.offset() as f64 + 1.0;
            }
            let worked = std::mem::replace(&mut last, Instant::now()).elapsed();
            let second = self.incident.get().map(|it| it.elapsed().as_secs_f64());
            let mut offsets = TopicPartitionList::new();
            for (partition, (received, done)) in (0..).zip(&mut workers) {
                let share = second.map_or(AMPLE, |second| share(partition, second));
                *done = received.min(*done + case.rate * share * worked.as_secs_f64());
                let offset = Offset::Offset(*done as i64);
                (offsets.add_partition_offset(&topic, partition, offset)).unwrap();
            }
            // Fails for partitions that a rebalance has taken away.
            let _ = consumer.store_offsets(&offsets);
        }
    }

    fn flap(&self, case: &Case) {
        while self.goes_on() {
            if self.incident.get().is_some() {
                let consumer = self.join(case);
                while consumer.assignment().unwrap().count() == 0 && self.goes_on() {
                    consumer.poll(Duration::ZERO);
                }
                drop(consumer);
                self.stay_away();
            }
        }
    }

    /// Runs one of the Java applications, and starts it again whenever it ends.
    fn supervise(&self, kind: &str, args: &[String]) {
        while self.goes_on() {
            let mut java = Kafka::Latest.program("verdicts/Applications.java");
            java.args([kind, &self.address]).args(args);
            java.current_dir(&self.folder).stdout(Stdio::null());
            let mut process = Process(java.spawn().unwrap());
            while process.0.try_wait().unwrap().is_none() && self.goes_on() {}
            self.stay_away();
        }
    }
}
