//! The producer of one topic.

use std::{f64::consts::TAU, time::Duration};

use fastrand::Rng;
use lagtop_broker::client::{
    Engine, Header, NewRecord, Offset, Producer, Result, Timestamp, TopicPartition,
};

use super::{
    payloads,
    scenarios::{TopicPlan, Trouble},
};

const CUSTOMERS: std::ops::Range<i32> = 10_000..100_000;
const HOT_CUSTOMER: i32 = 41_317;
/// Traffic swells and ebbs by this share, once in each `SWELL_PERIOD`.
const SWELL: f64 = 0.2;
const SWELL_PERIOD: Duration = Duration::from_secs(40);

pub(super) struct Feed {
    pub plan: &'static TopicPlan,
    engine: Engine,
    producer: Producer,
    headers: [Header; 1],
    random: Rng,
    /// Since the start of the backlog.
    age: Duration,
    /// The age at which it is to write a record that cannot be parsed, and where.
    poison: Option<(Duration, i32)>,
    /// The fraction of a record left over from the last tick.
    owed: f64,
    /// Where it left a transaction open.
    pub obstacle: Option<(TopicPartition, Offset)>,
}

impl Feed {
    /// Creates the topic, and writes its backlog.
    pub(super) fn start(plan: &'static TopicPlan, engine: &Engine, past: Duration) -> Result<Self> {
        engine.create_topic(plan.name, plan.partitions, plan.configs)?;
        let mut feed = Self {
            plan,
            engine: engine.clone(),
            producer: engine.producer()?,
            headers: [Header {
                name: "source".to_owned(),
                value: Some(plan.payload.source().into()),
            }],
            random: Rng::new(),
            age: Duration::ZERO,
            poison: match plan.trouble {
                Some(Trouble::Poison { partition, age }) => {
                    Some(((plan.backlog + past).saturating_sub(age), partition))
                }
                _ => None,
            },
            owed: 0.0,
            obstacle: None,
        };
        let now = engine.core().now();
        for ago in (0..plan.backlog.as_secs()).rev().map(Duration::from_secs) {
            feed.produce(Duration::from_secs(1), now - ago)?;
        }
        if let Some(Trouble::HungTransaction { partition, timeout }) = plan.trouble {
            feed.hang_transaction(engine, partition, timeout)?;
        }
        Ok(feed)
    }

    pub(super) fn tick(&mut self, elapsed: Duration) -> Result<()> {
        self.produce(elapsed, self.engine.core().now())
    }

    fn produce(&mut self, span: Duration, time: Timestamp) -> Result<()> {
        self.owed += self.records_per_second() * span.as_secs_f64();
        self.age += span;
        let mut batches = vec![Vec::new(); self.plan.partitions as usize];
        if let Some((_, partition)) = self.poison.take_if(|(due, _)| *due <= self.age) {
            let key = self.key_in(partition);
            let value = payloads::poison(&key, &mut self.random);
            batches[partition as usize].push((key, value));
        }
        while self.owed >= 1.0 {
            self.owed -= 1.0;
            let customer = match self.plan.trouble {
                Some(Trouble::HotKey { share }) if self.random.f64() < share => HOT_CUSTOMER,
                _ => self.random.i32(CUSTOMERS),
            };
            let key = key_of(customer);
            let value = self.plan.payload.make(&key, &mut self.random);
            batches[(customer % self.plan.partitions) as usize].push((key, value));
        }
        (0..)
            .zip(batches)
            .filter(|(_, batch)| !batch.is_empty())
            .try_for_each(|(partition, batch)| self.send(partition, &batch, time).map(drop))
    }

    fn records_per_second(&self) -> f64 {
        let factor = match self.plan.trouble {
            Some(Trouble::Bursts { period }) => match self.age.as_secs() % period.as_secs() {
                0 => period.as_secs_f64(),
                _ => 0.0,
            },
            _ => 1.0 + SWELL * (TAU * self.age.div_duration_f64(SWELL_PERIOD)).sin(),
        };
        self.plan.records_per_second * factor
    }

    fn send(
        &mut self,
        partition: i32,
        batch: &[(String, Vec<u8>)],
        time: Timestamp,
    ) -> Result<Offset> {
        let records = batch.iter().map(|(key, value)| {
            let record = NewRecord::new(value).key(key);
            record.headers(&self.headers).timestamp(time)
        });
        let partition = TopicPartition::new(self.plan.name, partition);
        Ok(self.producer.send_batch(&partition, records)?.start)
    }

    fn hang_transaction(
        &mut self,
        engine: &Engine,
        partition: i32,
        timeout: Duration,
    ) -> Result<()> {
        let key = self.key_in(partition);
        let value = self.plan.payload.make(&key, &mut self.random);
        let mut producer = engine.transactional_producer("refunds", timeout)?;
        let mut transaction = producer.begin()?;
        let partition = TopicPartition::new(self.plan.name, partition);
        let offsets = transaction.send_batch(&partition, [NewRecord::new(&value).key(&key)])?;
        self.obstacle = Some((partition, offsets.start));
        // A dead producer does not get to abort.
        std::mem::forget(transaction);
        Ok(())
    }

    fn key_in(&mut self, partition: i32) -> String {
        let customer = self.random.i32(CUSTOMERS);
        key_of(customer - customer % self.plan.partitions + partition)
    }
}

fn key_of(customer: i32) -> String {
    format!("cus_{customer}")
}
