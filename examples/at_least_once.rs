//! At least once: process first, then commit. A crash repeats part of the batch, and loses nothing.
//! The ledger makes the repeats harmless, by storing each offset together with its effect.
//!
//! `cargo run --example at_least_once`

use std::{collections::BTreeMap, error::Error, fs, path::Path, time::Duration};

use lagtop::{Engine, NewRecord, Offset, OffsetReset, Record};
use serde::{Deserialize, Serialize};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Hands each payment to `process`, until none is left or `process` fails.
pub fn consume(engine: &Engine, mut process: impl FnMut(&Record) -> Outcome) -> Outcome {
    let mut consumer = engine
        .consumer("billing")
        .auto_commit(None)
        .auto_offset_reset(OffsetReset::Earliest)
        .max_poll_records(10)
        .subscribe(["payments"])?;
    loop {
        let records = consumer.poll(Duration::from_millis(100))?;
        if records.is_empty() {
            return Ok(consumer.close()?);
        }
        records.iter().try_for_each(&mut process)?;
        consumer.commit()?;
    }
}

/// A file that stands in for a database row.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The sum of all payments.
    pub total: u64,
    /// For each partition, the last offset in the sum.
    applied: BTreeMap<i32, Offset>,
}

impl Ledger {
    /// An empty ledger if there is no file yet.
    pub fn load(file: &Path) -> Outcome<Self> {
        match file.try_exists()? {
            true => Ok(serde_json::from_slice(&fs::read(file)?)?),
            false => Ok(Self::default()),
        }
    }

    /// Adds the payment, unless it is in the sum already.
    pub fn apply(file: &Path, payment: &Record) -> Outcome {
        let mut ledger = Self::load(file)?;
        let partition = payment.partition.partition;
        if ledger.applied.get(&partition) >= Some(&payment.offset) {
            return Ok(());
        }
        let amount = str::from_utf8(payment.value.as_deref().unwrap_or_default())?;
        ledger.total += amount.parse::<u64>()?;
        ledger.applied.insert(partition, payment.offset);

        // The rename is the database's transaction: sum and offset change together.
        let draft = file.with_extension("draft");
        fs::write(&draft, serde_json::to_vec(&ledger)?)?;
        Ok(fs::rename(draft, file)?)
    }
}

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    let engine = Engine::open(folder.path().join("engine"))?;
    let mut producer = engine.producer()?;
    for amount in 1..=100 {
        producer.send("payments", NewRecord::new(&amount.to_string()))?;
    }

    let ledger = folder.path().join("ledger.json");
    let mut processed = 0;
    let crash = consume(&engine, |payment| {
        processed += 1;
        Ledger::apply(&ledger, payment)?;
        match payment.offset {
            43 => Err("crashed after offset 43".into()),
            _ => Ok(()),
        }
    });
    println!("first run: {crash:?}");
    consume(&engine, |payment| {
        processed += 1;
        Ledger::apply(&ledger, payment)
    })?;
    let total = Ledger::load(&ledger)?.total;
    println!("sent 100 worth 5050, processed {processed}, booked {total}");
    Ok(())
}
