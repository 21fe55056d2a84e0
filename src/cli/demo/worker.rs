//! One consumer of the demo: an ordinary poll loop, with a speed and perhaps a fault.

use std::time::Duration;

use lagtop_broker::client::{
    Consumer, Engine, Isolation, OffsetReset, Producer, Record, Result, TopicPartition,
};

use super::{
    dead_letters::ship,
    payloads::can_be_billed,
    scenarios::{GroupPlan, Habit},
};

/// Small batches keep a slow consumer's commits moving on all of its partitions.
const POLLS_PER_SECOND: f64 = 20.0;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// A flapping consumer freezes for the last `FREEZE` of each `FLAP_PERIOD`, which is too long for its group.
const FLAP_PERIOD: Duration = Duration::from_secs(4);
const FREEZE: Duration = Duration::from_secs(2);
const FLAPPER_POLL_INTERVAL: Duration = Duration::from_millis(1_200);

pub(super) struct Worker {
    pub name: String,
    plan: &'static GroupPlan,
    consumer: Consumer,
    /// For its dead letters.
    producer: Option<Producer>,
    flaps: bool,
    age: Duration,
    /// Records that it has polled and not yet had the time to process.
    in_hand: f64,
    /// Paused at a record that it could not parse.
    blocked: Vec<TopicPartition>,
    retried_at: Duration,
}

impl Worker {
    pub(super) fn start(plan: &'static GroupPlan, engine: &Engine, number: usize) -> Result<Self> {
        let name = format!("{}-{number}", plan.name);
        let flaps = plan.habit == Habit::Flapping && number == plan.consumers;
        let mut builder = engine
            .consumer(plan.name)
            .client_id(&name)
            .assignor(plan.assignor)
            .auto_commit(plan.commit_interval)
            .auto_offset_reset(OffsetReset::Earliest)
            .isolation(Isolation::ReadCommitted)
            .max_poll_records((plan.records_per_second / POLLS_PER_SECOND) as usize);
        if flaps {
            builder = builder.max_poll_interval(FLAPPER_POLL_INTERVAL);
        }
        Ok(Self {
            name,
            plan,
            consumer: builder.subscribe([plan.topic])?,
            producer: (plan.habit == Habit::GivingUp)
                .then(|| engine.producer())
                .transpose()?,
            flaps,
            age: Duration::ZERO,
            in_hand: 0.0,
            blocked: Vec::new(),
            retried_at: Duration::ZERO,
        })
    }

    pub(super) fn tick(&mut self, elapsed: Duration) -> Result<()> {
        self.age += elapsed;
        if self.is_frozen() {
            return Ok(());
        }
        if self.age - self.retried_at >= RETRY_INTERVAL {
            self.retry();
        }
        self.in_hand -= self.plan.records_per_second * elapsed.as_secs_f64();
        while self.in_hand <= 0.0 {
            let records = self.consumer.poll(Duration::ZERO)?;
            if records.is_empty() {
                // Idle time cannot be saved up.
                self.in_hand = 0.0;
                break;
            }
            self.in_hand += records.len() as f64;
            if self.plan.habit == Habit::Strict {
                records.iter().try_for_each(|record| self.bill(record))?;
            } else if let Some(producer) = &mut self.producer {
                let mut records = records.iter();
                records.try_for_each(|record| ship(record, self.plan.name, self.age, producer))?;
            }
        }
        Ok(())
    }

    /// For a time that passes too fast for the consumer's own timer.
    pub(super) fn commit(&mut self) {
        if self.plan.commit_interval.is_some() && !self.is_frozen() {
            // One that meets a rebalance is refused, and the next makes up for it.
            let _ = self.consumer.commit();
        }
    }

    fn is_frozen(&self) -> bool {
        self.flaps
            && self.age.as_millis() % FLAP_PERIOD.as_millis() >= (FLAP_PERIOD - FREEZE).as_millis()
    }

    fn bill(&mut self, record: &Record) -> Result<()> {
        let is_billed = record.value.as_deref().is_some_and(can_be_billed);
        if !is_billed && !self.blocked.contains(&record.partition) {
            self.consumer.seek(&record.partition, record.offset)?;
            self.consumer.set_paused(&record.partition, true)?;
            self.blocked.push(record.partition.clone());
        }
        Ok(())
    }

    fn retry(&mut self) {
        self.retried_at = self.age;
        for partition in self.blocked.drain(..) {
            // It fails only if the partition has gone to another member, whose problem it now is.
            let _ = self.consumer.set_paused(&partition, false);
        }
    }

    pub(super) fn stop(self) {
        // A last commit that meets a rebalance is refused, and the records are read again.
        let _ = self.consumer.close();
    }
}
