//! `lagtop produce`: one record for each line of standard input.
//!
//! Lines are written in their order, one request at a time, since a broker may take one partition's batch and refuse
//! another's. So whatever stops it, the lines before the one that it names are written, and no later one.
//! `--unordered` gives that up for speed.

mod placement;

use std::{
    io::{self, BufRead, BufReader, Read},
    process::ExitCode,
};

use anyhow::{Context as _, bail};
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures_util::future::join_all;
use lagtop_client::{
    cluster::{NewRecord, NewTopic},
    records::{
        append,
        lines::{self, Parsed},
    },
};
use lagtop_common::model::{
    TopicPartition,
    human::{counted, exact},
};
use lagtop_watch::reset::{TopicSelection, typed};
use tokio::sync::mpsc;

use self::placement::{Placed, Placement};
use super::topic;
use crate::cli::{Connection, Context, exit::Usage, note};

/// A record this long still fits Kafka's default limit for a batch.
const MAX_LINE_BYTES: usize = 1_000_000;
/// Room for a large record with its escapes and its decoded form.
const MAX_JSON_LINE_BYTES: usize = 64_000_000;
/// Each has up to a batch, or one larger record.
const QUEUED_CHUNKS: usize = 4;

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
    /// Write to all partitions at once, for bulk loads; after an error, later lines may have been written too
    #[arg(long)]
    unordered: bool,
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
    let (partitions, snapshot) = topic::find(&connection, &args.topic).await?;
    let partitioner = connection.cluster.partitioner();
    let mut placement = Placement::new(&partitions, &snapshot.topics[name], partitioner)?;

    let (sender, mut chunks) = mpsc::channel(QUEUED_CHUNKS);
    let (format, separator) = (args.format, args.key_separator);
    let reader = tokio::task::spawn_blocking(move || {
        read_lines(io::stdin(), format, separator.as_deref(), |chunk| {
            sender.blocking_send(chunk).is_ok()
        })
    });
    let mut written = 0;
    let outcome: anyhow::Result<()> = async {
        let mut queued = Vec::new();
        while chunks.recv_many(&mut queued, QUEUED_CHUNKS).await > 0 {
            let (mut placed, outcome) = placement.place(queued.drain(..).flatten());
            if args.unordered {
                placed.sort_by_key(|line| line.index);
            }
            let runs = Vec::from_iter(placed.chunk_by(|a, b| a.index == b.index));
            let at_once = if args.unordered { partitions.len() } else { 1 };
            for runs in runs.chunks(at_once) {
                write(&connection, &partitions, runs, &mut written).await?;
            }
            outcome?;
        }
        reader.await?
    }
    .await;
    let written = counted(written, "record");
    outcome.with_context(|| format!("stopped after writing {written}"))?;
    note(format_args!("Wrote {written} to {name}."));
    if placement.restamped > 0 {
        let records = counted(placement.restamped, "record");
        note(format_args!(
            "{records} got the present time, lest retention remove them; lagtop.source.timestamp has the old one."
        ));
    }
    if placement.expired > 0 {
        let records = counted(placement.expired, "record");
        note(format_args!(
            "warning: {name} may soon delete {records} older than its retention.ms"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Hands on records in chunks that fit one batch, and never holds one back while waiting for input.
fn read_lines(
    input: impl Read,
    format: Format,
    separator: Option<&str>,
    send: impl Fn(Vec<(u64, Parsed)>) -> bool,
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
        let parsed = parsed.with_context(|| format!("line {number}"))?;
        chunk.extend(parsed.map(|parsed| (number, parsed)));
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

/// Writes runs of lines, each to a partition of its own. An error names the first line that was not written.
async fn write(
    connection: &Connection,
    partitions: &[TopicPartition],
    runs: &[&[Placed]],
    written: &mut usize,
) -> anyhow::Result<()> {
    let appends = runs.iter().map(async |run| {
        let records = Vec::from_iter(run.iter().map(|line| line.record.clone()));
        append(&*connection.cluster, &partitions[run[0].index], &records).await
    });
    let outcomes = join_all(appends).await;
    *written += outcomes.iter().map(|it| it.count).sum::<usize>();
    let failures = runs.iter().zip(outcomes).filter_map(|(run, appended)| {
        let failure = appended.failure?;
        let batch = &run[appended.count..][..failure.records];
        Some((batch.first()?.number, batch.last()?.number, failure.why))
    });
    match failures.min() {
        None => Ok(()),
        Some((first, last, why)) if first == last => bail!("line {first}: {why}"),
        Some((first, last, why)) => bail!("line {first}, in a batch up to line {last}: {why}"),
    }
}
