//! `lagtop produce`: one record for each line of standard input.

use std::{
    io::{self, BufRead, BufReader, Read},
    process::ExitCode,
};

use anyhow::{Context as _, bail};
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures_util::future::join_all;
use tokio::sync::mpsc;

use super::topic;
use crate::{
    broker::client::partition_of_key,
    cli::{Connection, Context, note},
    common::model::{TopicPartition, human::counted},
    watch::{
        cluster::{NewRecord, NewTopic},
        reset::{TopicSelection, typed},
    },
};

/// A record this long still fits Kafka's default limit for a batch.
const MAX_LINE_BYTES: usize = 1_000_000;
/// What a record adds to its batch besides its key and value, at most.
const RECORD_OVERHEAD: usize = 24;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The topic, or some of its partitions, like orders:0,1
    #[arg(long, value_name = "TOPIC[:P,..]", value_parser = typed::topic)]
    topic: TopicSelection,
    /// Take what stands before this text in each line as the record's key
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let connection = context.connect_to_write().await?;
    let name = &args.topic.topic;
    if context.creates_topics_on_first_use()
        && !topic::look(&connection, Some(name))
            .await?
            .topics
            .contains_key(name)
    {
        let defaults = NewTopic {
            name: name.clone(),
            partitions: None,
            replication_factor: None,
            configs: Vec::new(),
        };
        topic::create(&connection, &defaults).await?;
    }
    let (partitions, _) = topic::find(&connection, &args.topic).await?;

    let (sender, mut chunks) = mpsc::channel(2);
    let separator = args.key_separator;
    let reader = tokio::task::spawn_blocking(move || {
        read_lines(io::stdin(), separator.as_deref(), |chunk| {
            sender.blocking_send(chunk).is_ok()
        })
    });
    let mut written = 0;
    let outcome: anyhow::Result<()> = async {
        while let Some(chunk) = chunks.recv().await {
            write(&connection, &partitions, chunk, &mut written).await?;
        }
        reader.await?
    }
    .await;
    let written = counted(written, "record");
    outcome.with_context(|| format!("stopped after writing {written}"))?;
    note(format_args!("Wrote {written} to {name}."));
    Ok(ExitCode::SUCCESS)
}

/// Hands on records in chunks that fit one batch, and never holds one back while waiting for input.
fn read_lines(
    input: impl Read,
    separator: Option<&str>,
    send: impl Fn(Vec<NewRecord>) -> bool,
) -> anyhow::Result<()> {
    let mut input = BufReader::with_capacity(256 << 10, input);
    let (mut chunk, mut size) = (Vec::new(), 0);
    for number in 1_u64.. {
        let mut line = Vec::new();
        if (&mut input)
            .take(MAX_LINE_BYTES as u64 + 2)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        if number == 1 {
            strip_byte_order_mark(&mut line)?;
        }
        let line_size = line.len() + RECORD_OVERHEAD;
        let record = parse(line, separator);
        if record.is_err() || size + line_size > MAX_LINE_BYTES {
            size = 0;
            send(std::mem::take(&mut chunk));
        }
        chunk.push(record.with_context(|| format!("line {number}"))?);
        size += line_size;
        if !input.buffer().contains(&b'\n') {
            size = 0;
            if !send(std::mem::take(&mut chunk)) {
                break;
            }
        }
    }
    Ok(())
}

/// Values are bytes, so nothing is converted; but UTF-16 would be split in mid-character.
fn strip_byte_order_mark(first_line: &mut Vec<u8>) -> anyhow::Result<()> {
    match Encoding::for_bom(first_line) {
        Some((encoding, length)) if encoding == UTF_8 => drop(first_line.drain(..length)),
        Some(_) => bail!("the input is UTF-16; pipe it through `iconv -f UTF-16 -t UTF-8`"),
        None => {}
    }
    Ok(())
}

fn parse(mut line: Vec<u8>, separator: Option<&str>) -> anyhow::Result<NewRecord> {
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    }
    if line.len() > MAX_LINE_BYTES {
        bail!("it is longer than 1,000,000 bytes");
    }
    let line = Bytes::from(line);
    let Some(separator) = separator else {
        return Ok(NewRecord {
            key: None,
            value: Some(line),
        });
    };
    let found = line
        .windows(separator.len())
        .position(|window| window == separator.as_bytes());
    let at = found.with_context(|| format!("it has no {separator:?} after its key"))?;
    Ok(NewRecord {
        key: Some(line.slice(..at)),
        value: Some(line.slice(at + separator.len()..)),
    })
}

/// A key picks its partition as in Kafka's Java client; records without one take turns.
async fn write(
    connection: &Connection,
    partitions: &[TopicPartition],
    chunk: Vec<NewRecord>,
    written: &mut usize,
) -> anyhow::Result<()> {
    let count = i32::try_from(partitions.len())
        .ok()
        .filter(|count| *count > 0);
    let count = count.context("the topic has no partitions")?;
    let mut batches = vec![Vec::new(); partitions.len()];
    for (record, turn) in chunk.into_iter().zip(*written..) {
        let by_key = record
            .key
            .as_ref()
            .map(|key| partition_of_key(key, count) as usize);
        batches[by_key.unwrap_or(turn % partitions.len())].push(record);
    }
    let batches = partitions
        .iter()
        .zip(batches)
        .filter(|(_, batch)| !batch.is_empty());
    let appends = batches.map(async |(partition, batch)| {
        let appended = connection.cluster.produce(partition, &batch).await?;
        appended.with_context(|| format!("cannot write to {partition}"))?;
        anyhow::Ok(batch.len())
    });
    let outcomes = join_all(appends).await;
    *written += outcomes.iter().flatten().sum::<usize>();
    outcomes
        .into_iter()
        .try_for_each(|outcome| outcome.map(drop))
}
