//! A librdkafka consumer that works through a backlog at a steady pace, and tells what it read.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    time::Duration,
};

use rdkafka::{
    ClientConfig, Message,
    consumer::{BaseConsumer, Consumer},
};

const BATCH: usize = 20;
const PAUSE: Duration = Duration::from_millis(100);
/// librdkafka can wait for ever if a rebalance reaches it while it closes.
const CLOSING: Duration = Duration::from_secs(20);

/// Dropping it closes the consumer.
pub struct Busy {
    stop: Sender<()>,
    closed: Receiver<()>,
}

impl Busy {
    /// `read` is given the partition and offset of each record.
    pub fn start(
        address: &str,
        topic: &str,
        settings: &[(&str, &str)],
        read: impl Fn(i32, i64) + Send + 'static,
    ) -> Self {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", address)
            .set("heartbeat.interval.ms", "300")
            .set("auto.commit.interval.ms", "200")
            .set("auto.offset.reset", "earliest");
        for (name, value) in settings {
            config.set(*name, *value);
        }
        let consumer: BaseConsumer = config.create().unwrap();
        consumer.subscribe(&[topic]).unwrap();
        let (stop, stopped) = mpsc::channel();
        let (has_closed, closed) = mpsc::channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                let polls = (0..BATCH).map_while(|_| consumer.poll(Duration::from_millis(5)));
                for record in polls.flatten() {
                    read(record.partition(), record.offset());
                }
            }
            drop(consumer);
            let _ = has_closed.send(());
        });
        Self { stop, closed }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.closed.recv_timeout(CLOSING);
    }
}
