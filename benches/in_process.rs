//! The library beside the bare operations under it. Prints work, MiB/s, peer, MiB/s, separated by tabs.

use std::{
    error::Error,
    fs::File,
    hint::black_box,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use lagtop::{Engine, NewRecord, OffsetReset, TopicPartition};

const RECORD_BYTES: usize = 1 << 10;
const BATCH_RECORDS: usize = 64;
const TOTAL_BYTES: usize = 512 << 20;
const ROUNDS: usize = 9;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn mib_per_second(work: impl FnOnce() -> Outcome<()>) -> Outcome<f64> {
    let began = Instant::now();
    work()?;
    Ok((TOTAL_BYTES >> 20) as f64 / began.elapsed().as_secs_f64())
}

/// Leaves just-used pages for the next file. A virtual machine's host charges dearly for new ones.
fn warm_the_page_cache(batch: &[u8]) -> Outcome<()> {
    fill(&tempfile::tempfile()?, batch)
}

fn fill(file: &File, batch: &[u8]) -> Outcome<()> {
    for position in (0..TOTAL_BYTES).step_by(batch.len()) {
        file.write_all_at(batch, position as u64)?;
    }
    Ok(())
}

fn through_the_engine(batch: &[u8]) -> Outcome<[f64; 2]> {
    warm_the_page_cache(batch)?;
    let folder = tempfile::tempdir()?;
    let engine = Engine::open(folder.path())?;
    let partition = TopicPartition::new("load", 0);
    let mut producer = engine.producer()?;
    let append = mib_per_second(|| {
        for _ in 0..TOTAL_BYTES / batch.len() {
            producer.send_batch(&partition, batch.chunks(RECORD_BYTES).map(NewRecord::new))?;
        }
        Ok(())
    })?;

    let builder = engine
        .consumer("reader")
        .auto_offset_reset(OffsetReset::Earliest);
    let mut consumer = builder.auto_commit(None).assign([partition])?;
    let mut copy = [0; RECORD_BYTES];
    let read = mib_per_second(|| {
        let mut left = TOTAL_BYTES / RECORD_BYTES;
        while left > 0 {
            for record in consumer.poll(Duration::ZERO)? {
                black_box(&mut copy)
                    .copy_from_slice(record.value.as_deref().ok_or("a value is missing")?);
                left -= 1;
            }
        }
        Ok(())
    })?;
    Ok([append, read])
}

fn bare(batch: &[u8]) -> Outcome<[f64; 3]> {
    warm_the_page_cache(batch)?;
    let file = tempfile::tempfile()?;
    let write = mib_per_second(|| fill(&file, batch))?;

    let memory = batch.repeat(TOTAL_BYTES / batch.len());
    let mut copy = [0; RECORD_BYTES];
    let read = mib_per_second(|| {
        memory
            .chunks(RECORD_BYTES)
            .for_each(|record| black_box(&mut copy).copy_from_slice(record));
        Ok(())
    })?;

    let mut buffer = batch.to_vec();
    let checked_read = mib_per_second(|| {
        for position in (0..TOTAL_BYTES).step_by(batch.len()) {
            file.read_exact_at(&mut buffer, position as u64)?;
            black_box(crc_fast::crc32_iscsi(&buffer));
        }
        Ok(())
    })?;
    Ok([write, read, checked_read])
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

fn main() -> Outcome<()> {
    let batch: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..))
        .take(RECORD_BYTES * BATCH_RECORDS)
        .collect();
    let rounds = (0..ROUNDS)
        .map(|_| Ok((through_the_engine(&batch)?, bare(&batch)?)))
        .collect::<Outcome<Vec<_>>>()?;
    for (work, ours, peer, theirs) in [
        ("append", 0, "`pwrite`", 0),
        ("read", 1, "`memcpy`", 1),
        ("read", 1, "`pread` and a checksum", 2),
    ] {
        let ours = median(rounds.iter().map(|round| round.0[ours]).collect());
        let theirs = median(rounds.iter().map(|round| round.1[theirs]).collect());
        println!("In-process {work}\t{ours}\t{peer}\t{theirs}");
    }
    Ok(())
}
