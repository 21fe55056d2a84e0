//! Kafka Streams with `exactly_once_v2`: a repartition topic, a changelog and offsets in transactions.

use std::{collections::BTreeMap, time::Duration};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};

use super::{
    broker::Broker,
    programs::{Client, Member},
};
use crate::{
    kafka::{Kafka, unique},
    support::wait_until,
};

const WORDS: usize = 12;

#[test]
fn counts_exactly_once_through_a_rebalance_and_a_reset() {
    Broker::each(|broker| {
        let input = broker.create_topic("words", 2);
        let output = broker.create_topic("counts", 1);
        let application = unique("word-count");
        let state = tempfile::tempdir().unwrap();
        // Each instance starts without state, so it must restore the counts from the changelog.
        let start = || {
            let mut command = Kafka::Latest.program("clients/java/WordCount.java");
            command
                .args([&broker.address, &application, &input, &output])
                .arg(state.path().join(unique("instance")));
            Member::start(command)
        };
        let words: Vec<_> = (0..WORDS).map(|n| format!("word-{n}")).collect();
        let mut counts = Counts::follow(&broker.address, &output);

        Client::Kcat.produce(&broker.address, &input, &words);
        let first = start();
        counts.await_each(1);

        let second = start();
        broker.await_group(&application, "both to own partitions", |group| {
            let rows = group["partitions"].as_array().into_iter().flatten();
            let mut owners: Vec<_> = rows.map(|row| row["client_id"].as_str()).collect();
            owners.sort();
            owners.dedup();
            group["state"] == "Stable" && owners.len() == 2 && owners[0].is_some()
        });
        Client::Kcat.produce(&broker.address, &input, &words);
        counts.await_each(2);

        broker.await_caught_up(&application, 2);
        std::thread::scope(|scope| {
            for instance in [first, second] {
                scope.spawn(|| instance.stop());
            }
        });
        broker.await_caught_up(&application, 0);
        broker.reset(&application, &input, "--to-earliest");
        let _resumed = start();
        counts.await_each(4);
        broker.await_caught_up(&application, 1);
        counts.await_each(4);
    });
}

/// The latest committed count of each word.
struct Counts {
    consumer: BaseConsumer,
    latest: BTreeMap<Vec<u8>, u32>,
}

impl Counts {
    fn follow(address: &str, topic: &str) -> Self {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", address)
            .set("group.id", unique("reader"))
            .set("enable.auto.commit", "false")
            .set("isolation.level", "read_committed")
            .create()
            .unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions
            .add_partition_offset(topic, 0, Offset::Beginning)
            .unwrap();
        consumer.assign(&partitions).unwrap();
        Self {
            consumer,
            latest: BTreeMap::new(),
        }
    }

    fn await_each(&mut self, expected: u32) {
        wait_until(&format!("each word to be counted {expected} times"), || {
            while let Some(record) = self.consumer.poll(Duration::ZERO) {
                let record = record.unwrap();
                let count = record.payload_view::<str>().unwrap().unwrap();
                let count = count.parse().unwrap();
                assert!(count <= expected, "a word was counted twice");
                self.latest.insert(record.key().unwrap().to_vec(), count);
            }
            self.latest.len() == WORDS && self.latest.values().all(|&count| count == expected)
        });
    }
}
