//! `lagtop consume`: a topic's records as lines. It joins no group and commits nothing.

use std::{
    io::{self, BufWriter, IsTerminal, Stdout, Write},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{anyhow, bail};
use lagtop_client::{
    cluster::{Read, ReadBudget},
    records::{Decoded, Decoder, Reading, lines, one_line, origin::Letter},
};
use lagtop_common::model::{
    Bounds, Isolation, Offset, Record, RecordKind, Timestamp, TopicPartition,
    human::{counted, exact},
    text::printable,
};
use lagtop_watch::reset::{TopicSelection, typed};

use super::topic;
use crate::cli::{Connection, Context, note};

const PARTITIONS_PER_READ: usize = 32;
const RECORDS_PER_READ: usize = 10_000;
const BYTES_PER_READ: usize = 1 << 20;
const MAX_WARNINGS: usize = 10;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
/// Five seconds: most transactions end sooner.
const LOOKS_BEFORE_WARNING: u32 = 25;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The topic, or some of its partitions, like orders:0,1
    #[arg(long, value_name = "TOPIC[:P,..]", value_parser = typed::topic)]
    topic: TopicSelection,
    /// Where to start: earliest, latest, an offset, or a time like "10m ago"
    #[arg(long, value_name = "WHERE", value_parser = start, default_value = "earliest")]
    from: Start,
    /// Stop after this many records
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Wait for new records, rather than stop at the end
    #[arg(short, long)]
    follow: bool,
    /// Include the records of open and aborted transactions
    #[arg(long)]
    read_uncommitted: bool,
    /// What a line holds
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// The record's value: decoded for a terminal, and its exact bytes for a pipe
    #[default]
    Value,
    /// Its partition, offset, time, key, value and headers, and what they decode to
    Json,
}

#[derive(Clone, Copy, Debug)]
enum Start {
    /// Clamped to each partition's log.
    Offset(Offset),
    Time(Timestamp),
}

fn start(text: &str) -> Result<Start, String> {
    match (text, typed::offset(text)) {
        ("earliest", _) => Ok(Start::Offset(0)),
        ("latest", _) => Ok(Start::Offset(Offset::MAX)),
        (_, Ok(offset)) => Ok(Start::Offset(offset)),
        _ => typed::time(text, Timestamp::now()).map(Start::Time),
    }
}

/// What is left to read of one partition.
struct Cursor {
    partition: TopicPartition,
    next: Offset,
    end: Offset,
    /// Beyond `end` where an open transaction holds records back.
    log_end: Offset,
    /// The looks for which it has.
    looks_held: u32,
}

impl Cursor {
    fn tell_if_held(&self) {
        let Self {
            partition,
            end,
            log_end,
            ..
        } = self;
        if end < log_end {
            note(format_args!(
                "warning: {partition} is read only up to offset {}, where an open transaction holds back {}; \
                 --read-uncommitted shows them",
                exact(*end),
                counted(log_end.abs_diff(*end), "offset")
            ));
        }
    }
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let connection = match args.follow {
        true => context.connect_to_watch().await?,
        false => context.connect().await?,
    };
    let mut printer = Printer::new(args.format, connection.changer.decoder().clone());
    if context.options.schema_registry.is_some() && !printer.decodes() {
        note("A pipe gets each value's exact bytes; --format json has them decoded too.");
    }
    consume(&args, &connection, &mut printer).await?;
    Ok(ExitCode::SUCCESS)
}

async fn consume(
    args: &Args,
    connection: &Connection,
    printer: &mut Printer,
) -> anyhow::Result<()> {
    let mut cursors = cursors(args, connection).await?;
    let mut left = args.count.unwrap_or(usize::MAX);
    let mut width = PARTITIONS_PER_READ;
    while left > 0 {
        let mut behind: Vec<_> = cursors
            .iter_mut()
            .filter(|cursor| cursor.next < cursor.end)
            .collect();
        if behind.is_empty() && !args.follow {
            cursors.iter().for_each(Cursor::tell_if_held);
            break;
        } else if behind.is_empty() {
            tokio::time::sleep(FOLLOW_INTERVAL).await;
            // A partition that is away for a moment keeps its last end.
            let snapshot = topic::look(connection, Some(&args.topic.topic)).await?;
            for cursor in &mut cursors {
                let Ok(bounds) = snapshot.bounds(&cursor.partition) else {
                    continue;
                };
                let is_held = cursor.end == args.end(bounds) && cursor.end < bounds.end;
                cursor.looks_held = if is_held {
                    cursor.looks_held.saturating_add(1)
                } else {
                    0
                };
                cursor.end = args.end(bounds);
                cursor.log_end = bounds.end;
                if cursor.looks_held == LOOKS_BEFORE_WARNING {
                    cursor.tell_if_held();
                }
            }
            continue;
        }
        let mut waiting = &mut behind[..];
        while left > 0 && !waiting.is_empty() {
            let (cursors, later) = waiting.split_at_mut(width.min(waiting.len()));
            let found = read(connection, cursors, args.isolation(), left).await?;
            // What a call has no memory left for is transferred in vain.
            width = match found.len() < cursors.len() {
                true => found.len().max(1),
                false => PARTITIONS_PER_READ.min(width + 1),
            };
            for (partition, records) in found {
                let records = &records[..records.len().min(left)];
                printer.print(&partition, records).await?;
                left -= records.len();
            }
            waiting = later;
        }
    }
    Ok(())
}

impl Args {
    fn isolation(&self) -> Isolation {
        match self.read_uncommitted {
            true => Isolation::ReadUncommitted,
            false => Isolation::ReadCommitted,
        }
    }

    fn end(&self, bounds: Bounds) -> Offset {
        if self.read_uncommitted {
            bounds.end
        } else {
            bounds.stable
        }
    }
}

async fn cursors(args: &Args, connection: &Connection) -> anyhow::Result<Vec<Cursor>> {
    let (partitions, snapshot) = topic::find(connection, &args.topic).await?;
    let starts = match args.from {
        Start::Offset(offset) => vec![Ok(offset); partitions.len()],
        Start::Time(time) => {
            let found = connection
                .cluster
                .offsets_at(&partitions, time.max(Timestamp(0)))
                .await?;
            let or_end =
                |found: Option<(Offset, _)>| found.map_or(Offset::MAX, |(offset, _)| offset);
            found.into_iter().map(|found| found.map(or_end)).collect()
        }
    };
    let cursor = |(partition, start): (TopicPartition, Result<Offset, _>)| {
        let found = snapshot
            .bounds(&partition)
            .and_then(|bounds| Ok((bounds, start?)));
        let (bounds, start) = found.map_err(|why| anyhow!("cannot read {partition}: {why}"))?;
        let end = args.end(bounds);
        let next = start.min(end).max(bounds.start);
        Ok(Cursor {
            partition,
            next,
            end,
            log_end: bounds.end,
            looks_held: 0,
        })
    };
    partitions.into_iter().zip(starts).map(cursor).collect()
}

/// Moves on as many cursors as one call has memory for, and returns the records that applications would see.
async fn read(
    connection: &Connection,
    cursors: &mut [&mut Cursor],
    isolation: Isolation,
    wanted: usize,
) -> anyhow::Result<Vec<(TopicPartition, Vec<Record>)>> {
    let request = |cursor: &&mut Cursor| Read {
        partition: cursor.partition.clone(),
        from: cursor.next,
        max_records: wanted.min(RECORDS_PER_READ),
        max_bytes: BYTES_PER_READ,
        whole_batch: true,
        with_contents: true,
    };
    let reads: Vec<_> = cursors.iter().map(request).collect();
    let answers = connection.cluster.read(&reads, isolation).await?;
    let mut found = Vec::new();
    for (cursor, answer) in cursors.iter_mut().zip(answers) {
        let Cursor {
            partition,
            next,
            end,
            ..
        } = &mut **cursor;
        if answer.as_ref().is_err_and(ReadBudget::is_cause_of) {
            continue;
        }
        let mut fetched =
            answer.map_err(|why| anyhow!("cannot read {partition} at offset {next}: {why}"))?;
        if fetched.next <= *next {
            bail!("cannot read {partition} at offset {next}: the cluster sent no records");
        }
        *next = fetched.next.min(*end);
        fetched
            .records
            .retain(|record| record.kind == RecordKind::Data && record.offset < *end);
        found.push((partition.clone(), fetched.records));
    }
    Ok(found)
}

/// A pipe gets a value's exact bytes; a terminal gets it decoded, with control characters as escapes.
struct Printer {
    out: BufWriter<Stdout>,
    format: Format,
    is_terminal: bool,
    decoder: Decoder,
    /// Each reason for leaving records undecoded is given once.
    warned_of: Vec<Arc<str>>,
}

impl Printer {
    fn new(format: Format, decoder: Decoder) -> Self {
        Self {
            out: BufWriter::with_capacity(64 << 10, io::stdout()),
            format,
            is_terminal: io::stdout().is_terminal(),
            decoder,
            warned_of: Vec::new(),
        }
    }

    fn decodes(&self) -> bool {
        self.format == Format::Json || self.is_terminal
    }

    async fn print(&mut self, partition: &TopicPartition, records: &[Record]) -> io::Result<()> {
        if self.decodes() {
            self.decoder.load(&partition.topic, records).await;
        }
        let mut line = Vec::new();
        for record in records {
            let decoded = self.decode(partition, record);
            line.clear();
            match (self.format, &decoded.value) {
                (Format::Json, _) => lines::write(&mut line, partition, record, &decoded),
                (Format::Value, Some(reading)) => line.extend(for_people(record, reading).bytes()),
                (Format::Value, None) => line.extend(record.value.as_deref().unwrap_or_default()),
            }
            match self.is_terminal {
                true => write!(self.out, "{}", printable(&String::from_utf8_lossy(&line)))?,
                false => self.out.write_all(&line)?,
            }
            self.out.write_all(b"\n")?;
            if self.is_terminal
                && self.format == Format::Value
                && let Some(letter) = Letter::of(&record.headers)
            {
                writeln!(self.out, "  dead letter {letter}")?;
            }
        }
        self.out.flush()
    }

    fn decode(&mut self, partition: &TopicPartition, record: &Record) -> Decoded {
        if !self.decodes() {
            return Decoded::default();
        }
        let decoded = self.decoder.decode(&partition.topic, record);
        for why in decoded.obstacles() {
            if !self.warned_of.contains(why) && self.warned_of.len() < MAX_WARNINGS {
                note(format_args!(
                    "warning: some records are not decoded: {}",
                    printable(why)
                ));
                self.warned_of.push(why.clone());
            }
        }
        decoded
    }
}

fn for_people(record: &Record, reading: &Reading) -> String {
    match reading.problem() {
        None => reading.json().unwrap_or_default().to_owned(),
        Some(problem) => {
            let shown = one_line(record.value.as_deref().unwrap_or_default(), Some(reading));
            format!("{shown} ({}, {problem})", reading.label())
        }
    }
}
