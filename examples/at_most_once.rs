//! At most once: commit first, then process. A crash loses the rest of the batch, and repeats nothing.
//!
//! `cargo run --example at_most_once`

use std::{error::Error, time::Duration};

use lagtop::{Engine, NewRecord, OffsetReset, Record};

type Outcome = Result<(), Box<dyn Error>>;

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
        consumer.commit()?;
        records.iter().try_for_each(&mut process)?;
    }
}

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    let engine = Engine::open(&folder)?;
    let mut producer = engine.producer()?;
    for amount in 1..=100 {
        producer.send("payments", NewRecord::new(&amount.to_string()))?;
    }

    let mut processed = 0;
    let crash = consume(&engine, |payment| {
        processed += 1;
        match payment.offset {
            43 => Err("crashed after offset 43".into()),
            _ => Ok(()),
        }
    });
    println!("first run: {crash:?}");
    consume(&engine, |_| {
        processed += 1;
        Ok(())
    })?;
    println!("sent 100, processed {processed}");
    Ok(())
}
