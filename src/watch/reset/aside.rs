//! Keeps copies of the records that a skip passes over, before the commit moves.
//!
//! Records of aborted transactions are left out: a copy would be a committed record, and could be put back.

use std::{
    fs::{File, OpenOptions},
    io::{self, Write},
    ops::Range,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Changer, Error, Plan, Tracker, error::refuse, probe};
use crate::{
    common::model::{
        Header, Isolation, OFFSETS_TOPIC, Offset, Record, RecordKind, Snapshot, TopicName,
        TopicPartition,
        human::{counted, exact},
        text::{closest, printable},
    },
    watch::{
        cluster::NewRecord,
        records::{Decoded, lines},
    },
};

/// Where copies are to go.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SetAside {
    pub topic: Option<TopicName>,
    /// Added to, as lines of JSON.
    pub file: Option<PathBuf>,
}

/// Where copies are to go and of what; or, in the journal, where they went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Copies {
    dead_letters: Option<TopicPartition>,
    /// Of the first copy there.
    offset: Option<Offset>,
    /// Absolute.
    file: Option<PathBuf>,
    count: usize,
    aborted: usize,
    /// The source offsets that have been dealt with.
    covers: Range<Offset>,
}

impl Copies {
    /// `orders.dlq/3 from offset 12 and /home/ops/bad.jsonl`.
    pub fn place(&self) -> String {
        let topic = self
            .dead_letters
            .as_ref()
            .map(|partition| match self.offset {
                Some(offset) if self.count == 1 => {
                    format!("{partition} at offset {}", exact(offset))
                }
                Some(offset) => format!("{partition} from offset {}", exact(offset)),
                None => partition.to_string(),
            });
        let file = self.file.as_ref().map(|file| file.display().to_string());
        printable(&Vec::from_iter(topic.into_iter().chain(file)).join(" and ")).into_owned()
    }

    pub(super) fn made(&self) -> String {
        let made = format!(
            "{} set aside in {}",
            counted(self.count, "record"),
            self.place()
        );
        match self.aborted {
            0 => made,
            aborted => format!("{made}, without {}", counted(aborted, "aborted record")),
        }
    }
}

impl SetAside {
    /// Checks all that can be known without writing. `None` if no copy is wanted.
    pub(super) fn plan(&self, plan: &Plan, snapshot: &Snapshot) -> Result<Option<Copies>, Error> {
        let Some(step) = plan.steps.first().filter(|_| *self != Self::default()) else {
            return Ok(None);
        };
        let (source, crossed) = (&step.partition, step.crossed());
        let Some(crossed) = crossed else {
            refuse!(
                "{} has no commit on {source}, so no record is skipped to set aside",
                plan.group
            );
        };
        if crossed.end.abs_diff(crossed.start) > probe::MAX_SKIP as u64 {
            let most = exact(probe::MAX_SKIP as u64);
            refuse!("at most {most} records can be set aside at once; skip in several steps");
        }
        if let Some(log) = step.bounds.filter(|log| log.stable < crossed.end) {
            let stable = exact(log.stable);
            refuse!(
                "{source} has an open transaction from offset {stable}, whose records cannot be set aside until it ends"
            );
        }
        let dead_letters = self
            .topic
            .as_ref()
            .map(|it| partition_for(it, source, snapshot));
        Ok(Some(Copies {
            dead_letters: dead_letters.transpose()?,
            file: self.file.as_deref().map(usable_file).transpose()?,
            ..Copies::default()
        }))
    }
}

/// The same number where there are enough partitions, so that the copies keep their order.
fn partition_for(
    name: &TopicName,
    source: &TopicPartition,
    snapshot: &Snapshot,
) -> Result<TopicPartition, Error> {
    let count = snapshot
        .topics
        .get(name)
        .map_or(0, |it| it.partitions.len());
    if *name == source.topic || name.as_str() == OFFSETS_TOPIC {
        refuse!("{name} cannot take these dead letters; name a topic of their own");
    } else if count == 0 {
        let others = snapshot
            .topics
            .keys()
            .filter(|other| **other != source.topic);
        let guess = closest(name, others.map(|other| other.as_str()));
        let guess = guess.map(|it| format!(" (did you mean {}?)", printable(it)));
        let (guess, name) = (guess.unwrap_or_default(), name.to_string());
        let typed = shlex::try_quote(&name).unwrap_or_default();
        refuse!(
            "there is no topic {name}{guess}; create it with `lagtop topic create {typed}` on the same cluster"
        );
    }
    let partition = TopicPartition::new(name.clone(), source.partition % count as i32);
    match snapshot.bounds(&partition) {
        Ok(_) => Ok(partition),
        Err(why) => refuse!("cannot use {partition} for dead letters: {why}"),
    }
}

fn usable_file(path: &Path) -> Result<PathBuf, Error> {
    // No shell has seen what is typed into the dashboard.
    let at_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    let path = at_home.map_or(path.to_owned(), |(rest, home)| home.join(rest));
    let path = std::path::absolute(&path).unwrap_or(path);
    let why = match path.metadata() {
        _ if path.to_str().is_none() => "its name is not UTF-8",
        Ok(file) if !file.is_file() => "it is not a regular file",
        _ if !path.parent().is_some_and(Path::is_dir) => "its folder does not exist",
        _ => return Ok(path),
    };
    refuse!(
        "cannot save to {}: {why}",
        printable(&path.to_string_lossy())
    )
}

impl Changer {
    /// Returns once the copies are acknowledged by every in-sync replica, and synced.
    pub(super) async fn set_aside(
        &self,
        plan: &Plan,
        tracker: &Tracker,
    ) -> Result<Option<Copies>, Error> {
        let (Some(mut copies), [step]) = (plan.copies.clone(), &plan.steps[..]) else {
            return Ok(None);
        };
        let crossed = step.crossed().unwrap_or_default();
        // An attempt that a returning member foiled has made them already.
        if copies.covers.contains(&crossed.start) {
            return Ok(Some(copies));
        }
        let mut saved = None;
        copies.covers = crossed;
        let copying = self.copy(plan, &mut copies, &mut saved, tracker).await;
        let Err(why) = copying else {
            return Ok(Some(copies));
        };
        if let Some(saved) = saved {
            let _ = saved.file.set_len(saved.length_before);
        }
        copies.file = None;
        let left = copies
            .offset
            .map(|_| format!("; the copies made so far remain in {}", copies.place()));
        refuse!(
            "nothing was skipped, as the records could not be set aside: {why}{}",
            left.unwrap_or_default()
        )
    }

    async fn copy(
        &self,
        plan: &Plan,
        copies: &mut Copies,
        saved: &mut Option<Saved>,
        tracker: &Tracker,
    ) -> Result<(), Error> {
        let (source, mut offsets) = (&plan.steps[0].partition, copies.covers.clone());
        let path = copies.file.clone().unwrap_or_default();
        let unsaved = |error: io::Error| {
            Error::Refused(format!(
                "cannot save to {}: {error}",
                printable(&path.to_string_lossy())
            ))
        };
        *saved = (copies.file.as_deref().map(Saved::open).transpose()).map_err(unsaved)?;
        while !offsets.is_empty() {
            let wanted = offsets.end.abs_diff(offsets.start) as usize;
            let read = probe::read(
                &*self.cluster,
                source,
                offsets.start,
                wanted,
                Isolation::ReadCommitted,
            );
            let Ok(fetched) = tracker.unless_cancelled(read).await else {
                refuse!("it was cancelled");
            };
            let mut fetched = fetched?;
            fetched.records.retain(|record| record.offset < offsets.end);
            let aborted = fetched
                .records
                .iter()
                .filter(|it| it.kind == RecordKind::Aborted);
            copies.aborted += aborted.count();
            fetched
                .records
                .retain(|record| record.kind == RecordKind::Data);
            if let Some(saved) = saved {
                saved.add(source, &fetched.records).await.map_err(unsaved)?;
            }
            copies.count += fetched.records.len();
            self.send_dead_letters(plan, fetched.records, copies)
                .await?;
            offsets.start = fetched.next;
        }
        Ok(())
    }

    async fn send_dead_letters(
        &self,
        plan: &Plan,
        records: Vec<Record>,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        let Some(partition) = &copies.dead_letters else {
            return Ok(());
        };
        let mut letters = records
            .into_iter()
            .map(|it| dead_letter(plan, it))
            .peekable();
        while let Some(first) = letters.next() {
            let (mut size, mut batch) = (first.batched_bytes(), vec![first]);
            batch.extend(std::iter::from_fn(|| {
                letters.next_if(|next| {
                    size += next.batched_bytes();
                    size <= NewRecord::MAX_BATCH_BYTES
                })
            }));
            match self.cluster.produce(partition, &batch).await? {
                Ok(offset) => copies.offset = copies.offset.or(Some(offset)),
                Err(why) => refuse!("cannot write to {partition}: {why}"),
            }
        }
        Ok(())
    }
}

fn dead_letter(plan: &Plan, mut record: Record) -> NewRecord {
    let source = &plan.steps[0].partition;
    let added = [
        (lines::SOURCE_TOPIC, source.topic.as_str().to_owned()),
        (lines::SOURCE_PARTITION, source.partition.to_string()),
        (lines::SOURCE_OFFSET, record.offset.to_string()),
        (lines::SOURCE_GROUP, plan.group.as_str().to_owned()),
    ];
    record.headers.extend(added.map(|(name, value)| Header {
        name: name.to_owned(),
        value: Some(value.into()),
    }));
    NewRecord {
        key: record.key,
        value: record.value,
        headers: record.headers,
        timestamp: Some(record.timestamp.unwrap_or(lines::NO_TIME)),
    }
}

/// A file that is being added to. What it held before is kept.
struct Saved {
    file: File,
    length_before: u64,
}

impl Saved {
    fn open(path: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        let mut file = options
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)?;
        let (length_before, mut last) = (file.metadata()?.len(), *b"\n");
        file.read_at(&mut last, length_before.saturating_sub(1))?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
        path.parent()
            .map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
        Ok(Self {
            file,
            length_before,
        })
    }

    async fn add(&self, source: &TopicPartition, records: &[Record]) -> io::Result<()> {
        let (mut file, mut text) = (self.file.try_clone()?, Vec::new());
        for record in records {
            lines::write(&mut text, source, record, &Decoded::default());
            text.push(b'\n');
        }
        tokio::task::spawn_blocking(move || file.write_all(&text).and_then(|()| file.sync_all()))
            .await?
    }
}
