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
    cli::{Connection, Context, exit::Usage, note},
    common::model::{
        TopicPartition,
        human::{counted, exact},
    },
    watch::{
        cluster::{NewRecord, NewTopic},
        records::lines::{self, Parsed},
        reset::{TopicSelection, typed},
    },
};

/// A record this long still fits Kafka's default limit for a batch.
const MAX_LINE_BYTES: usize = 1_000_000;
/// Room for a large record with its escapes and its decoded form.
const MAX_JSON_LINE_BYTES: usize = 64_000_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The topic, or some of its partitions, like orders:0,1
    #[arg(long, value_name = "TOPIC[:P,..]", value_parser = typed::topic)]
    topic: TopicSelection,
    /// Take what stands before this text in each line as the record's key
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// What a line holds
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// The record's value
    #[default]
    Value,
    /// A whole record, as `consume --format json` and `skip --save` write it
    Json,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    if args.format == Format::Json && args.key_separator.is_some() {
        let why = "--key-separator is for plain lines; a line of JSON names its own key";
        return Err(Usage(why.to_owned()).into());
    }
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
    let (format, separator) = (args.format, args.key_separator);
    let reader = tokio::task::spawn_blocking(move || {
        read_lines(io::stdin(), format, separator.as_deref(), |chunk| {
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
    format: Format,
    separator: Option<&str>,
    send: impl Fn(Vec<Parsed>) -> bool,
) -> anyhow::Result<()> {
    let mut input = BufReader::with_capacity(256 << 10, input);
    let limit = match format {
        Format::Value => MAX_LINE_BYTES,
        Format::Json => MAX_JSON_LINE_BYTES,
    };
    let (mut chunk, mut size) = (Vec::new(), 0);
    for number in 1_u64.. {
        let mut line = Vec::new();
        if (&mut input)
            .take(limit as u64 + 2)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        if number == 1 {
            strip_byte_order_mark(&mut line)?;
            refuse_bare_carriage_returns(&line)?;
        }
        let parsed = without_line_end(line, limit).and_then(|line| parse(line, format, separator));
        let added = parsed
            .iter()
            .flatten()
            .map(|it| it.record.batched_bytes())
            .sum::<usize>();
        if parsed.is_err() || size + added > NewRecord::MAX_BATCH_BYTES {
            size = 0;
            send(std::mem::take(&mut chunk));
        }
        chunk.extend(parsed.with_context(|| format!("line {number}"))?);
        size += added;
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

/// A first line without an end is the whole input. As text it would be one record; bytes are meant to be.
fn refuse_bare_carriage_returns(first_line: &[u8]) -> anyhow::Result<()> {
    let is_text = (first_line.iter()).all(|byte| *byte >= b' ' || b"\r\t".contains(byte));
    if is_text && first_line.trim_ascii_end().contains(&b'\r') {
        bail!("the input's lines end in CR alone; pipe it through `tr '\\r' '\\n'`");
    }
    Ok(())
}

fn without_line_end(mut line: Vec<u8>, limit: usize) -> anyhow::Result<Bytes> {
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    }
    if line.len() > limit {
        bail!("it is longer than {} bytes", exact(limit as u64));
    }
    Ok(line.into())
}

/// `None` for a blank line, where that cannot be a record.
fn parse(line: Bytes, format: Format, separator: Option<&str>) -> anyhow::Result<Option<Parsed>> {
    let is_blank = line.trim_ascii().is_empty();
    let (key, value) = match (format, separator) {
        (Format::Json, _) if is_blank => return Ok(None),
        (Format::Json, _) => return lines::parse(&line).map(Some).map_err(anyhow::Error::msg),
        (Format::Value, None) => (None, line),
        (Format::Value, Some(separator)) => {
            let mut windows = line.windows(separator.len());
            match windows.position(|window| window == separator.as_bytes()) {
                Some(at) => (Some(line.slice(..at)), line.slice(at + separator.len()..)),
                None if is_blank => return Ok(None),
                None => bail!("it has no {separator:?} after its key"),
            }
        }
    };
    let record = NewRecord {
        key,
        value: Some(value),
        ..NewRecord::default()
    };
    Ok(Some(Parsed {
        record,
        ..Parsed::default()
    }))
}

/// A record that came from this topic goes back to its partition. Otherwise a key picks one as in Kafka's
/// Java client. Records without a key stay with those of their old partition, or else take turns.
async fn write(
    connection: &Connection,
    partitions: &[TopicPartition],
    chunk: Vec<Parsed>,
    written: &mut usize,
) -> anyhow::Result<()> {
    let count = i32::try_from(partitions.len())
        .ok()
        .filter(|count| *count > 0);
    let count = count.context("the topic has no partitions")?;
    let mut batches = vec![Vec::new(); partitions.len()];
    for (parsed, turn) in chunk.into_iter().zip(*written..) {
        let home = parsed.home_in(&partitions[0].topic);
        let home = home.and_then(|home| partitions.iter().position(|it| it.partition == home));
        let by_key = || Some(partition_of_key(parsed.record.key.as_ref()?, count) as usize);
        let old = || usize::try_from(parsed.partition?).ok();
        let index = home.or_else(by_key).or_else(old).unwrap_or(turn);
        batches[index % partitions.len()].push(parsed.record);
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
