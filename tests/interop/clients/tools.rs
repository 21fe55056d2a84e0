//! Kafka's own command-line tools against the engine.

use rdkafka::{
    ClientConfig,
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::{broker::Broker, programs::Client};
use crate::{
    kafka::{Kafka, Tool, finish},
    support::PATIENCE,
};

fn run(broker: &Broker, tool: Tool, args: &str) -> String {
    let args: Vec<_> = args.split(' ').collect();
    Kafka::Latest.run(tool, &broker.address, &args).ok()
}

/// Asserts that some line holds these words in a row, however they are spaced.
#[track_caller]
fn assert_shows(output: &str, words: &str) {
    let single_spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut lines = output.lines().map(single_spaced);
    assert!(
        lines.any(|line| line.contains(words)),
        "no {words:?} in:\n{output}"
    );
}

#[test]
fn kafka_topics_creates_grows_describes_and_deletes() {
    let broker = Broker::engine();
    let topics = |args| run(&broker, Tool::TOPICS, args);
    topics("--create --topic prices --partitions 2 --config cleanup.policy=compact");
    topics("--alter --topic prices --partitions 3");
    let description = topics("--describe --topic prices");
    assert_shows(&description, "PartitionCount: 3 ReplicationFactor: 1");
    assert_shows(&description, "cleanup.policy=compact");
    topics("--delete --topic prices");
    assert_eq!(topics("--list --exclude-internal").trim(), "");
}

#[test]
fn the_console_tools_and_kafka_consumer_groups_agree_on_offsets() {
    let broker = Broker::engine();
    let groups = |args| run(&broker, Tool::CONSUMER_GROUPS, args);
    let consume = |args: &str| {
        let args = format!("--topic lines --group readers {args}");
        run(&broker, Tool::CONSOLE_CONSUMER, &args)
    };
    let topic = ["--topic", "lines"];
    let producer = Kafka::Latest.tool(Tool::CONSOLE_PRODUCER, &broker.address, &topic);
    finish(producer, "a\nb\nc\nd\ne\n").ok();
    assert_eq!(consume("--from-beginning --max-messages 3"), "a\nb\nc\n");

    assert_eq!(groups("--list").trim(), "readers");
    assert_shows(&groups("--describe --group readers"), "lines 0 3 5 2");
    groups("--reset-offsets --group readers --topic lines --to-offset 1 --execute");
    assert_eq!(broker.group("readers")["lag"], 4);
    assert_eq!(consume("--max-messages 2"), "b\nc\n");

    let deleted = groups("--delete-offsets --group readers --topic lines");
    assert_shows(&deleted, "lines 0 Successful");
    assert_shows(&groups("--delete --group readers"), "successful");
    assert!(broker.group("readers").is_null());
}

#[test]
fn kafka_consumer_groups_describes_running_members_of_both_protocols() {
    let broker = Broker::engine();
    let topic = broker.create_topic("orders", 2);
    let protocols = ["classic", "consumer"];
    let _members = protocols
        .map(|protocol| Client::Java { protocol }.consume(&broker.address, &topic, protocol));
    for group in protocols {
        broker.await_group(group, "the member to own partitions", |group| {
            group["partitions"][0]["client_id"].is_string()
        });
    }
    let groups = |args| run(&broker, Tool::CONSUMER_GROUPS, args);
    let states = groups("--describe --all-groups --state");
    assert_shows(&states, "range Stable 1");
    assert_shows(&states, "uniform Stable 1");
    let members = groups("--describe --all-groups --members");
    assert_shows(&members, "consumer-classic-1 2");
    assert_shows(&members, "consumer-consumer-1 2");
}

#[test]
fn kafka_transactions_finds_describes_and_terminates_an_open_transaction() {
    let broker = Broker::engine();
    let topic = broker.create_topic("orders", 1);
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", &broker.address)
        .set("transactional.id", "writer")
        .set("transaction.timeout.ms", "600000")
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    let record = BaseRecord::<str, str>::to(&topic).payload("v");
    producer.send(record).unwrap();
    producer.flush(PATIENCE).unwrap();

    let transactions = |args: &str| run(&broker, Tool::TRANSACTIONS, args);
    assert_shows(
        &transactions("list --duration-filter 0"),
        "writer 1 0 Ongoing",
    );
    let described = transactions("describe --transactional-id writer");
    assert_shows(&described, "1 writer 0 0 Ongoing 600000");
    assert_shows(&described, &format!("{topic}-0"));
    let producers = transactions(&format!("describe-producers --topic {topic} --partition 0"));
    let row: Vec<_> = producers
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!([&row[..4], &row[5..]].concat(), ["0"; 5], "{producers}");
    let hanging = transactions("find-hanging --broker-id 1 --max-transaction-timeout 0");
    assert_eq!(hanging.trim().lines().count(), 1, "{hanging}");
    transactions("forceTerminateTransaction --transactionalId writer");
    assert!(producer.commit_transaction(PATIENCE).is_err());
}
