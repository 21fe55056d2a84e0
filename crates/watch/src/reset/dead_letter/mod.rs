//! Keeps copies of the records that a skip passes over, before the commit moves.
//!
//! Records of aborted transactions are left out: a copy would be a committed record, and could be put back.

mod file;

use std::{ops::Range, path::PathBuf, time::Duration};

use lagtop_client::{
    cluster::NewRecord,
    records::{append, origin},
};
use lagtop_common::model::{
    Isolation, OFFSETS_TOPIC, Offset, RecordKind, Snapshot, TopicName, TopicPartition,
    human::{counted, exact, span},
    text::{closest, printable},
};
use serde::{Deserialize, Serialize};

use self::file::Spool;
use super::{Changer, Error, Plan, Tracker, error::refuse, probe};

/// A topic must keep dead letters this long, or as long as their source does.
const SHORTEST_RETENTION: Duration = Duration::from_hours(24);

/// Where copies are to go.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeadLetters {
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
    /// Dead letters that fitted only without our headers.
    #[serde(default)]
    bare: usize,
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
        let mut made = format!(
            "{} set aside in {}",
            counted(self.count, "record"),
            self.place()
        );
        if self.aborted > 0 {
            made += &format!(", without {}", counted(self.aborted, "aborted record"));
        }
        if self.bare > 0 {
            made += &format!(
                "; {} had no room for the lagtop.source headers",
                exact(self.bare as u64)
            );
        }
        made
    }
}

impl DeadLetters {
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
            file: self.file.as_deref().map(file::usable).transpose()?,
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

impl Changer {
    /// Refuses a topic that would not keep the dead letters. Returns how many bytes of them it would.
    pub(super) async fn check_dead_letter_topic(&self, plan: &Plan) -> Result<u64, Error> {
        let Some(Copies {
            dead_letters: Some(partition),
            file,
            ..
        }) = &plan.copies
        else {
            return Ok(u64::MAX);
        };
        let (name, instead) = (
            &partition.topic,
            "name another topic, or save to a file instead",
        );
        let cleanup = match self.cluster.cleanup(name).await? {
            Ok(cleanup) => cleanup,
            Err(_) if file.is_some() => return Ok(u64::MAX),
            Err(why) => refuse!(
                "cannot tell whether {name} would keep the copies ({why}); save them to a file too"
            ),
        };
        if cleanup.compacted {
            refuse!("{name} is compacted, and would keep only one copy for each key; {instead}");
        }
        if let Some(retention) = cleanup.retention.filter(|it| *it < SHORTEST_RETENTION) {
            let source = self.cluster.cleanup(&plan.steps[0].partition.topic).await?;
            if source
                .ok()
                .and_then(|it| it.retention)
                .is_none_or(|it| it > retention)
            {
                refuse!(
                    "{name} would delete the copies after {} (retention.ms); {instead}",
                    span(retention)
                );
            }
        }
        Ok(cleanup.retention_bytes.unwrap_or(u64::MAX))
    }

    /// Returns once the copies are acknowledged by every in-sync replica, and synced.
    pub(super) async fn make_copies(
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

        copies.covers = crossed;
        let copying = self.copy(plan, &mut copies, tracker).await;
        let Err(why) = copying else {
            return Ok(Some(copies));
        };

        copies.file = None;
        let left = copies
            .offset
            .map(|_| format!("; the copies made so far remain in {}", copies.place()));
        refuse!(
            "nothing was skipped, as the records could not be set aside: {why}{}",
            left.unwrap_or_default()
        )
    }

    async fn copy(&self, plan: &Plan, copies: &mut Copies, tracker: &Tracker) -> Result<(), Error> {
        let (source, mut offsets) = (&plan.steps[0].partition, copies.covers.clone());
        let mut room_bytes = self.check_dead_letter_topic(plan).await?;
        let spool = copies.file.as_deref().map(Spool::new).transpose()?;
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
            if let Some(spool) = &spool {
                spool.add(source, &fetched.records).await?;
            }
            copies.count += fetched.records.len();
            let letters = fetched.records.into_iter();
            let letters = letters.map(|record| origin::dead_letter(record, source, &plan.group));
            self.send_dead_letters(letters.collect(), copies, &mut room_bytes)
                .await?;
            offsets.start = fetched.next;
        }
        match spool {
            Some(spool) => spool.save().await,
            None => Ok(()),
        }
    }

    async fn send_dead_letters(
        &self,
        letters: Vec<NewRecord>,
        copies: &mut Copies,
        room_bytes: &mut u64,
    ) -> Result<(), Error> {
        let Some(partition) = &copies.dead_letters else {
            return Ok(());
        };
        let bytes: usize = letters.iter().map(NewRecord::batched_bytes).sum();
        let Some(left) = room_bytes.checked_sub(bytes as u64) else {
            refuse!(
                "they are more than {} keeps; raise its retention.bytes",
                partition.topic
            );
        };
        *room_bytes = left;
        let appended = append(&*self.cluster, partition, &letters).await;
        copies.offset = copies.offset.or(appended.first_offset);
        copies.bare += appended.bare;
        appended
            .failure
            .map_or(Ok(()), |failure| Err(Error::Refused(failure.why)))
    }
}
