//! Sends dead letters back to where they came from, once. It takes a change's path, but cannot be undone.
//!
//! The letters stay in their topic. What has been sent is a checkpoint in the cluster, which is written in the
//! same transaction as the letters.

mod checkpoint;
mod groups;
mod outbox;
mod reader;
mod run;
mod survey;
mod tally;
mod walk;

use std::{collections::BTreeSet, num::NonZeroU32};

pub use checkpoint::CHECKPOINTS;
use lagtop_client::cluster::{Glob, Scope};
use lagtop_common::model::{
    Bounds, Offset, Snapshot, Timestamp, TopicId, TopicName, TopicPartition,
    human::{counted, exact},
    text::printable,
};
pub use run::Redriven;
pub use survey::{Waiting, is_dead_letter_topic, survey, survey_for};
pub use tally::{Count, Failure, Fate, Tally};

use self::{
    checkpoint::Checkpoints,
    tally::{Label, MAX_REDRIVES},
    walk::{CHUNK_LETTERS, Item, Walk},
};
use super::{Changer, Error, Progress, Tracker, error::refuse};

pub const NO_SOURCE: &str = "the headers name no source";
/// So many of the letters that stay are named, for each reason.
const MAX_NAMED: usize = 10;
const MAX_REASONS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    pub topic: TopicName,
    /// For the letters whose headers name no source.
    pub to: Option<TopicName>,
    /// Matches an exception's class, with or without its package.
    pub error: Option<Glob>,
    pub since: Option<Timestamp>,
    pub count: Option<u64>,
    /// Letters a second.
    pub rate: Option<NonZeroU32>,
    /// Those too that were sent before, or are held.
    pub again: bool,
}

impl Choice {
    fn takes(&self, label: &Label) -> bool {
        let name = label.failure.exception.as_deref().unwrap_or_default();
        let short = name.rsplit(['.', '$']).next().unwrap_or_default();
        (self.error.as_ref()).is_none_or(|glob| glob.matches(name) || glob.matches(short))
            && label.time >= self.since
    }

    /// The most letters that one transaction holds: those of a fifth of a second.
    fn chunk_letters(&self) -> usize {
        let paced = self.rate.map(|rate| rate.get() as usize / 5);
        paced.unwrap_or(usize::MAX).clamp(1, CHUNK_LETTERS)
    }

    pub fn summary(&self) -> String {
        let parts = [
            Some(format!("redrive {}", self.topic)),
            (self.error.as_ref()).map(|it| format!("only {}", printable(&it.pattern()))),
            self.since.map(|it| format!("since {it}")),
            self.count.map(|it| format!("at most {}", exact(it))),
            (self.to.as_ref()).map(|it| format!("to {it} where no source is named")),
            self.again.then(|| "again".to_owned()),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}

/// A reason to stay, how many do, and the partitions and offsets of the first.
type Staying = (Fate, u64, Vec<(usize, Offset)>);

/// What becomes, or became, of the letters that were read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub tally: Tally,
    staying: Vec<Staying>,
}

impl Account {
    fn add(&mut self, item: Item) {
        if matches!(item.fate, Fate::Held | Fate::Stays(_)) {
            let known = self.staying.iter().any(|(fate, ..)| *fate == item.fate);
            if !known && self.staying.len() < MAX_REASONS {
                self.staying.push((item.fate.clone(), 0, Vec::new()));
            }
            if let Some((_, count, places)) = self.staying.iter_mut().find(|it| it.0 == item.fate) {
                *count += 1;
                places.extend((places.len() < MAX_NAMED).then_some((item.index, item.offset)));
            }
        }
        self.tally.add(item.fate, item.label);
    }

    /// A sentence for each reason that keeps letters in `topic`.
    pub fn staying(&self, topic: &TopicName) -> Vec<String> {
        let sentence = |(fate, count, places): &Staying| {
            let why = match fate {
                Fate::Stays(why) => printable(why).into_owned(),
                _ => format!("back again after {MAX_REDRIVES} redrives"),
            };
            let mut named = Vec::from_iter(
                places
                    .iter()
                    .map(|(number, at)| format!("{topic}/{number}@{at}")),
            );
            named.extend((*count > places.len() as u64).then(|| "…".to_owned()));
            let verb = if *count == 1 { "stays" } else { "stay" };
            format!(
                "{} {verb} ({}): {why}.",
                counted(*count, "letter"),
                named.join(", ")
            )
        };
        self.staying.iter().map(sentence).collect()
    }
}

/// The preview of a redrive. The run ends where the topic ended then.
#[derive(Clone, Debug, PartialEq)]
pub struct Redrive {
    pub choice: Choice,
    pub account: Account,
    /// Offsets that the preview had no budget for.
    pub unread: u64,
    logs: Vec<Bounds>,
    topic_id: Option<TopicId>,
    remarks: Vec<String>,
}

impl Changer {
    /// Reads the letters that wait, or the first `budget_bytes` of them. It changes nothing.
    pub async fn plan_redrive(
        &self,
        choice: Choice,
        budget_bytes: usize,
        tracker: &Tracker,
    ) -> Result<Redrive, Error> {
        let (cluster, name) = (&*self.cluster, &choice.topic);
        let (snapshot, logs) = self.look_at_letters(name).await?;
        let mut remarks = Vec::new();
        let checkpoints = Checkpoints::load(cluster, &snapshot)
            .await
            .unwrap_or_else(|why| {
                remarks.push(format!(
                    "Warning: some may have been sent before, and none can be now: {why}."
                ));
                Checkpoints::default()
            });
        let (mut walk, mut account) = (
            Walk::new(cluster, &choice, &logs, &checkpoints),
            Account::default(),
        );
        if let Some(to) = &choice.to
            && let Err(why) = walk.target(to).await?
        {
            refuse!("{why}; name another target");
        }
        walk.reader.budget_bytes = budget_bytes;
        let mut targets = BTreeSet::new();
        while let chunk = tracker
            .unless_cancelled(walk.chunk(CHUNK_LETTERS))
            .await??
            && !chunk.is_empty()
        {
            for mut item in chunk {
                targets.extend(item.delivery.take().map(|(to, _)| to.topic));
                account.add(item);
            }
            tracker.report(Progress::Redriving {
                percent: walk.reader.percent(),
                sent: None,
            });
        }
        if !targets.is_empty() {
            remarks.extend(
                self.other_readers(&choice, &targets, &account.tally)
                    .await?,
            );
        }
        if logs.iter().any(|log| log.stable < log.end) {
            remarks.push(format!(
                "An open transaction hides the newest letters in {name}; they wait for a later run."
            ));
        }
        Ok(Redrive {
            unread: walk.reader.offsets_left(),
            topic_id: snapshot.topics[name].id,
            choice,
            account,
            logs,
            remarks,
        })
    }

    async fn look_at_letters(&self, name: &TopicName) -> Result<(Snapshot, Vec<Bounds>), Error> {
        let scope = Scope::of(Vec::new(), vec![name.clone(), CHECKPOINTS.into()]);
        let snapshot = self.cluster.snapshot(&scope).await?;
        let topic = snapshot.topics.get(name);
        if topic.is_some_and(|it| it.internal) || name.as_str() == CHECKPOINTS {
            refuse!("{name} is an internal topic, and holds no dead letters");
        }
        let numbers = 0..topic.map_or(1, |it| it.partitions.len() as i32);
        let logs = numbers.map(|number| {
            let partition = TopicPartition::new(name.clone(), number);
            (snapshot.bounds(&partition)).or_else(|why| refuse!("cannot read {partition}: {why}"))
        });
        let logs = logs.collect::<Result<_, Error>>()?;
        Ok((snapshot, logs))
    }
}

impl Redrive {
    pub fn has_work(&self) -> bool {
        self.unread > 0 || self.account.tally.letters(Fate::goes) > 0
    }

    /// Those that a glob can name, of the letters that go.
    pub fn exceptions(&self) -> Vec<String> {
        let going = self.account.tally.0.keys().filter(|(fate, _)| fate.goes());
        let names = BTreeSet::from_iter(going.filter_map(|(_, it)| it.exception.clone()));
        names
            .into_iter()
            .filter(|it| it.parse::<Glob>().is_ok())
            .collect()
    }

    /// What goes with the table of its tally: a sentence each.
    pub fn preview(&self) -> Vec<String> {
        let mut lines = self.account.staying(&self.choice.topic);
        if self.unread > 0 {
            lines.push(format!(
                "These are the first: {} follow, which may add topics and groups.",
                counted(self.unread, "more offset")
            ));
        }
        lines.extend_from_slice(&self.remarks);
        if self.has_work() {
            let going = self
                .account
                .tally
                .letters(Fate::goes)
                .saturating_add(self.unread);
            lines.push(format!(
                "A redrive cannot be undone. If it is killed, consumers that are not read_committed may get up to {} twice.",
                counted(going.min(self.choice.chunk_letters() as u64), "letter")
            ));
        }
        lines
    }
}
