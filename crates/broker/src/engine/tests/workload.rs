//! Seeded operations on an engine, mirrored in a model: appends, transactions, syncs and cleaning.

use std::time::Duration;

use bytes::Bytes;
use lagtop_common::{
    format::batch::{Builder, Codec, Producer},
    model::{Timestamp, TopicPartition},
    testing::disk::SimulatedDisk,
    wire::ErrorCode,
};

use super::{
    Rig, TIMEOUT,
    model::{Fate, Model, Written},
};
use crate::{
    engine::{Error, verify},
    group::{Caller, CommitRequest, PartitionCommit},
};

pub const ID: &str = "mover";

pub struct Workload {
    pub rig: Rig,
    pub model: Model,
    random: fastrand::Rng,
    serial: u64,
    /// With its next sequence number in each partition.
    producer: Option<(Producer, [i32; 4])>,
    in_transaction: bool,
}

fn partitions() -> [TopicPartition; 4] {
    [("trimmed", 0), ("table", 0), ("ledger", 0), ("ledger", 1)]
        .map(|(topic, index)| TopicPartition::new(topic, index))
}

impl Workload {
    pub fn new(seed: u64) -> Self {
        let rig = Rig::new();
        rig.create("trimmed", 1, &[("retention.bytes", "1500")]);
        let eager = ("min.cleanable.dirty.ratio", "0.1");
        rig.create(
            "table",
            1,
            &[
                ("cleanup.policy", "compact"),
                ("delete.retention.ms", "500"),
                eager,
            ],
        );
        rig.create("ledger", 2, &[]);
        let logs = partitions()
            .map(|partition| (partition, Default::default()))
            .into();
        Self::on(
            rig,
            Model {
                logs,
                fates: Vec::new(),
            },
            seed,
        )
    }

    fn on(rig: Rig, model: Model, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self {
            rig,
            model,
            random,
            serial: seed << 20,
            producer: None,
            in_transaction: false,
        }
    }

    pub fn step(&mut self) -> Result<(), Error> {
        self.rig.advance(Duration::from_millis(100));
        let outcome = match self.random.u8(..20) {
            0..8 => self.append(false),
            8..12 => self.append(true),
            12..15 => self.end_transaction(),
            15 => self.rig.sync().map(|()| self.model.promise_all()),
            16 => self.delete_records(),
            _ => self.rig.clean().map(|()| self.model.promise_all()),
        };
        for (partition, log) in &mut self.model.logs {
            log.greatest_start = log
                .greatest_start
                .max(self.rig.bounds(partition).unwrap().start);
        }
        outcome
    }

    /// A step that takes no checkpoint.
    pub fn write(&mut self) -> Result<(), Error> {
        match self.random.u8(..4) {
            0 => self.end_transaction(),
            kind => self.append(kind > 1),
        }
    }

    fn append(&mut self, transactional: bool) -> Result<(), Error> {
        let index = [0, 0, 1, 1, 1, 2, 3][self.random.usize(..7)];
        let partition = &partitions()[index];
        let codec = [Codec::None, Codec::None, Codec::Snappy][self.random.usize(..3)];
        let mut builder = Builder::new().compressed(codec);
        if transactional {
            let (producer, sequences) = self.begin_transaction()?;
            self.rig
                .add_to_transaction(ID, producer, std::slice::from_ref(partition))?;
            builder = builder.transactional(producer, sequences[index]);
        }
        let mut records = Vec::new();
        for _ in 0..self.random.usize(1..5) {
            self.serial += 1;
            let key = Bytes::from(self.random.u8(..12).to_string());
            let value =
                (self.random.u8(..6) > 0).then(|| Bytes::from(format!("{:>150}", self.serial)));
            let time = Timestamp(self.rig.now().0 - self.random.i64(0..2_000));
            builder.push(time, Some(&key), value.as_deref());
            records.push((key, value));
        }
        let batch = builder.finish();
        let first = self.rig.append(partition, &batch)?;
        if let Some((_, sequences)) = self.producer.as_mut().filter(|_| transactional) {
            sequences[index] += records.len() as i32;
            // A retry gets the same offset, unless the disk has failed since.
            assert_eq!(self.rig.append(partition, &batch).unwrap_or(first), first);
        }

        let transaction = transactional.then(|| self.model.fates.len() - 1);
        let log = self.model.logs.get_mut(partition).unwrap();
        assert!(
            first >= log.durable_end,
            "a durable offset was given out twice"
        );
        let written = (records.into_iter().zip(first..)).map(|((key, value), offset)| Written {
            offset,
            key,
            value,
            transaction,
        });
        log.written.extend(written);
        Ok(())
    }

    /// Each transaction commits its own number as a group's offset, which thus shows its fate.
    fn begin_transaction(&mut self) -> Result<(Producer, [i32; 4]), Error> {
        let (producer, sequences) = match self.producer {
            Some(known) => known,
            None => *self
                .producer
                .insert((self.rig.init_producer(Some(ID), TIMEOUT, None)?, [0; 4])),
        };
        if !self.in_transaction {
            self.rig.add_offsets_to_transaction(ID, producer)?;
            let offset = PartitionCommit {
                partition: partitions()[2].clone(),
                offset: self.model.fates.len() as i64,
                leader_epoch: None,
                metadata: None,
            };
            let request = CommitRequest::new(Caller::outsider(ID.into()), vec![offset]);
            let commit = || self.rig.groups().commit_in_transaction(&request, producer);
            let outcomes = self.rig.within_transaction(ID, producer, commit)?;
            outcomes[0].map_err(|code| Error::new(code, "the offset was refused"))?;
            self.model.fates.push(Fate::Aborted);
            self.in_transaction = true;
        }
        Ok((producer, sequences))
    }

    fn end_transaction(&mut self) -> Result<(), Error> {
        let Some((producer, _)) = self.producer.filter(|_| self.in_transaction) else {
            return Ok(());
        };
        let commit = self.random.u8(..3) > 0;
        let outcome = self.rig.end_transaction(ID, producer, commit);
        if commit {
            *self.model.fates.last_mut().unwrap() = if outcome.is_ok() {
                Fate::Committed
            } else {
                Fate::InDoubt
            };
        }
        self.in_transaction = false;
        outcome
    }

    fn delete_records(&mut self) -> Result<(), Error> {
        let partition = &partitions()[0];
        let bounds = self.rig.bounds(partition)?;
        let start = self
            .rig
            .delete_records(partition, self.random.i64(bounds.start..=bounds.end))?;
        self.model.logs.get_mut(partition).unwrap().durable_start = start;
        Ok(())
    }

    /// Ends any open transaction, as the application's next instance would, and checks everything.
    fn check(&mut self) {
        self.rig.tick();
        let producer = self.rig.init_producer(Some(ID), TIMEOUT, None).unwrap();
        (self.producer, self.in_transaction) = (Some((producer, [0; 4])), false);
        let committed = self
            .rig
            .groups()
            .committed(ID, Some(&partitions()[2..3]), true);
        let committed: Result<_, ErrorCode> = committed[0].1.clone();
        self.model.check(
            &self.rig,
            committed.unwrap().map(|value| value.offset as usize),
        );
    }

    /// All that was acknowledged must be there now, though a later power cut may still take it.
    pub fn check_nothing_is_lost(&mut self) {
        let promised: Vec<_> = (self.model.logs.values().map(|log| log.durable_end)).collect();
        self.model.promise_all();
        self.check();
        for (log, durable_end) in self.model.logs.values_mut().zip(promised) {
            log.durable_end = durable_end;
        }
    }

    /// The same workload on a copy of the disk, recovered and checked.
    pub fn after_kill(&self) -> Self {
        let mut next = self.reopened(self.rig.disk.after_kill());
        next.check_nothing_is_lost();
        next
    }

    pub fn after_power_cut(&self, seed: u64) -> Self {
        let mut next = self.reopened(self.rig.disk.after_power_cut(seed));
        next.check();
        next
    }

    fn reopened(&self, disk: SimulatedDisk) -> Self {
        let rig = Rig::open(disk, self.rig.now()).unwrap();
        Self::on(rig, self.model.clone(), self.random.clone().u64(..1 << 40))
    }

    pub fn assert_verifies(&self) {
        let verified = verify(Rig::options(&self.rig.disk.after_kill()), false).unwrap();
        assert_eq!(verified.report.findings, []);
        assert!(verified.obstacle.is_none());
    }
}
