//! The public library, as an application uses it.

mod commits;
mod compatibility;
mod demo;
mod engine;
mod guarantees;
mod producer;
mod reading;
mod rebalances;
mod transactions;

use std::{ops::Deref, time::Duration};

use lagtop::{
    Consumer, ConsumerBuilder, Engine, NewRecord, Offset, OffsetReset, Record, TopicPartition,
};

use crate::support::{PATIENCE, wait_until};

const GROUP: &str = "billing";
const TOPIC: &str = "orders";

fn orders(partition: i32) -> TopicPartition {
    TopicPartition::new(TOPIC, partition)
}

/// An engine in a folder of its own, with one topic.
struct Shop {
    engine: Engine,
    folder: tempfile::TempDir,
}

impl Shop {
    /// Each partition holds `records` records.
    fn new(partitions: i32, records: usize) -> Self {
        Self::with(&[], partitions, records)
    }

    fn with(settings: &[(&str, &str)], partitions: i32, records: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let engine = Engine::open_with(&folder, settings).unwrap();
        engine.create_topic(TOPIC, partitions, &[]).unwrap();
        let shop = Self { engine, folder };
        (0..partitions).for_each(|partition| shop.add(partition, records));
        shop
    }

    fn add(&self, partition: i32, records: usize) {
        let records = vec![NewRecord::new("order"); records];
        let mut producer = self.producer().unwrap();
        producer.send_batch(&orders(partition), records).unwrap();
    }

    /// Starts at the beginning, and commits only when told to.
    fn manual(&self) -> ConsumerBuilder {
        let consumer = self.consumer(GROUP).auto_commit(None);
        consumer.auto_offset_reset(OffsetReset::Earliest)
    }

    fn commit_of(&self, partition: i32) -> Option<Offset> {
        self.committed(GROUP, &orders(partition))
    }
}

impl Deref for Shop {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

/// The offsets of the next records, which must come.
#[track_caller]
fn next_offsets(consumer: &mut Consumer) -> Vec<Offset> {
    let records = consumer.poll(PATIENCE).unwrap();
    records.iter().map(|record| record.offset).collect()
}

/// What is there now.
#[track_caller]
fn poll(consumer: &mut Consumer) -> Vec<Record> {
    consumer.poll(Duration::ZERO).unwrap()
}

/// Polls each in turn until they hold these numbers of partitions.
#[track_caller]
fn settle<const N: usize>(mut consumers: [&mut Consumer; N], shares: [usize; N]) {
    wait_until("the group to settle", || {
        let held = consumers.each_mut().map(|consumer| {
            poll(consumer);
            consumer.assignment().len()
        });
        held == shares
    });
}
