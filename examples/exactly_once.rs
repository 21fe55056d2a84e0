//! Exactly once: consume, transform and produce, with the output and the commit in one transaction.
//! A crash aborts both, so a `read_committed` reader sees each invoice once.
//!
//! `cargo run --example exactly_once`

use std::{error::Error, time::Duration};

use lagtop::{Engine, Isolation, NewRecord, OffsetReset, Record};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Writes an invoice for each payment, until none is left or `after_each` fails.
pub fn consume(engine: &Engine, mut after_each: impl FnMut(&Record) -> Outcome) -> Outcome {
    // Taking the id fences an earlier run, and aborts what that left open.
    let mut producer = engine.transactional_producer("billing", Duration::from_secs(60))?;
    let mut consumer = engine
        .consumer("billing")
        .auto_commit(None)
        .auto_offset_reset(OffsetReset::Earliest)
        .isolation(Isolation::ReadCommitted)
        .max_poll_records(10)
        .subscribe(["payments"])?;
    loop {
        let records = consumer.poll(Duration::from_millis(100))?;
        if records.is_empty() {
            return Ok(consumer.close()?);
        }
        let mut transaction = producer.begin()?;
        for payment in &records {
            let amount = str::from_utf8(payment.value.as_deref().unwrap_or_default())?;
            transaction.send("invoices", NewRecord::new(&format!("{amount} EUR")))?;
            after_each(payment)?;
        }
        transaction.send_offsets(&consumer)?;
        transaction.commit()?;
    }
}

/// The invoices that a reader sees.
pub fn invoices(engine: &Engine, isolation: Isolation) -> Outcome<Vec<Record>> {
    let mut reader = engine
        .consumer("reader")
        .auto_commit(None)
        .auto_offset_reset(OffsetReset::Earliest)
        .isolation(isolation)
        .subscribe(["invoices"])?;
    Ok(reader.poll(Duration::from_secs(1))?)
}

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    let engine = Engine::open(&folder)?;
    let mut producer = engine.producer()?;
    for amount in 1..=100 {
        producer.send("payments", NewRecord::new(&amount.to_string()))?;
    }

    let crash = consume(&engine, |payment| match payment.offset {
        43 => Err("crashed after offset 43".into()),
        _ => Ok(()),
    });
    println!("first run: {crash:?}");
    consume(&engine, |_| Ok(()))?;
    let written = invoices(&engine, Isolation::ReadUncommitted)?.len();
    let committed = invoices(&engine, Isolation::ReadCommitted)?.len();
    let aborted = written - committed;
    println!("sent 100 payments; {committed} invoices were committed, and {aborted} aborted");
    Ok(())
}
