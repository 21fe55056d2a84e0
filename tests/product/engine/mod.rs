//! `lagtop serve` and `lagtop verify` as processes, with librdkafka and with raw sockets.

mod clients;
mod folder;
mod kills;
mod limits;
mod serving;

use std::{process::Command, sync::Mutex, time::Duration};

use rdkafka::{
    ClientConfig, ClientContext, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};

use crate::support::{Home, PATIENCE, Server, wait_until};

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];
const MOMENT: Duration = Duration::from_millis(5);

fn config(server: &Server, settings: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &server.address);
    for (name, value) in settings {
        config.set(*name, *value);
    }
    config
}

/// Starts `lagtop serve` after shell commands that set its limits.
fn serve_limited(home: &Home, limits: &str) -> Server {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!(r#"{limits} && exec "$@""#),
        "sh",
        env!("CARGO_BIN_EXE_lagtop"),
    ]);
    command.args(SERVE).envs(home.environment());
    Server::start(command)
}

/// A record's offset and value.
type Stored = (i64, String);

/// The records that were acknowledged, and the errors of those that were not.
#[derive(Default)]
struct Receipts(Mutex<(Vec<Stored>, Vec<KafkaError>)>);

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let (acknowledged, failed) = &mut *self.0.lock().unwrap();
        match result {
            Ok(message) => acknowledged.push(stored(message)),
            Err((error, _)) => failed.push(error.clone()),
        }
    }
}

fn stored(message: &impl Message) -> Stored {
    let value = String::from_utf8_lossy(message.payload().unwrap());
    (message.offset(), value.into_owned())
}

fn producer(server: &Server, settings: &[(&str, &str)]) -> BaseProducer<Receipts> {
    config(server, settings)
        .create_with_context(Receipts::default())
        .unwrap()
}

/// To partition 0. False if the producer would not take it.
fn send(producer: &BaseProducer<Receipts>, topic: &str, value: &str) -> bool {
    producer
        .send(BaseRecord::<(), _>::to(topic).partition(0).payload(value))
        .is_ok()
}

fn produce(
    server: &Server,
    topic: &str,
    values: &[&str],
    settings: &[(&str, &str)],
) -> Result<(), KafkaError> {
    let producer = producer(server, settings);
    assert!(values.iter().all(|value| send(&producer, topic, value)));
    producer.flush(PATIENCE).unwrap();
    producer
        .context()
        .0
        .lock()
        .unwrap()
        .1
        .pop()
        .map_or(Ok(()), Err)
}

fn consumer(server: &Server) -> BaseConsumer {
    let settings = [
        ("group.id", "billing"),
        ("enable.auto.commit", "false"),
        ("enable.partition.eof", "true"),
        ("check.crcs", "true"),
        ("fetch.wait.max.ms", "10"),
    ];
    config(server, &settings).create().unwrap()
}

fn at(topic: &str, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, 0, offset).unwrap();
    list
}

/// Partition 0 under `read_committed`, up to its end or the first error.
fn try_consume(server: &Server, topic: &str) -> (Vec<Stored>, Option<KafkaError>) {
    let consumer = consumer(server);
    consumer.assign(&at(topic, Offset::Beginning)).unwrap();
    let (mut records, mut failure) = (Vec::new(), None);
    wait_until("the end of the partition", || {
        while let Some(polled) = consumer.poll(MOMENT) {
            match polled {
                Ok(message) => records.push(stored(&message)),
                Err(error) => {
                    failure =
                        Some(error).filter(|error| !matches!(error, KafkaError::PartitionEOF(_)));
                    return true;
                }
            }
        }
        false
    });
    (records, failure)
}

fn consume(server: &Server, topic: &str) -> Vec<String> {
    let (records, failure) = try_consume(server, topic);
    assert_eq!(failure, None);
    records.into_iter().map(|(_, value)| value).collect()
}

/// Group `billing`'s commit on partition 0.
fn committed(server: &Server, topic: &str) -> Offset {
    let found = consumer(server).committed_offsets(at(topic, Offset::Invalid), PATIENCE);
    found.unwrap().elements()[0].offset()
}

/// Stops it with SIGTERM, and expects a clean exit.
fn stop(mut server: Server) {
    let child = &mut server.process.0;
    let pid = rustix::process::Pid::from_child(child);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert!(child.wait().unwrap().success());
}
