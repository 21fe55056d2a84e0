//! Carries out a redrive: guards, the transactional id, a fresh look at what has been sent, the journal, and
//! then chunk after chunk. From the journal on there is no `Err`.

use std::{fmt, sync::Arc, time::Duration};

use lagtop_client::cluster::Cluster;
use lagtop_common::model::{
    Bounds, TopicPartition,
    human::{counted, exact, span},
    text::printable,
};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{
    Account, Choice, Fate, Redrive,
    checkpoint::{self, Checkpoints, Marker},
    outbox::Outbox,
    walk::{Item, Walk},
};
use crate::reset::{
    Applied, Changer, Entry, Error, Kind, Outcome, Progress, Tracker, error::refuse,
};

/// For so long a killed run can hold up the `read_committed` consumers of its targets.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
/// A checkpoint is one record, which each transaction writes anew.
const MAX_RANGES: usize = 10_000;

/// What a run came to, as the journal keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Redriven {
    sent: u64,
    held: u64,
    /// Those that could not go.
    stayed: u64,
    /// Why it did not reach the end.
    stopped: Option<String>,
}

impl Redriven {
    fn is_whole(&self) -> bool {
        self.stayed == 0 && self.stopped.is_none()
    }

    pub fn status(&self) -> &'static str {
        match self.sent {
            _ if self.is_whole() => "done",
            0 => "stopped",
            _ => "partly done",
        }
    }
}

impl fmt::Display for Redriven {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} sent back", counted(self.sent, "letter"))?;
        for (count, words) in [(self.held, "held"), (self.stayed, "could not go")] {
            if count > 0 {
                write!(f, ", {} {words}", exact(count))?;
            }
        }
        match &self.stopped {
            Some(why) => write!(
                f,
                "; the rest wait for another run, as it stopped: {}",
                printable(why)
            ),
            None => Ok(()),
        }
    }
}

impl Changer {
    /// `typed` is the topic's name, as typed for a protected cluster. Cancelling ends it after the chunk in hand.
    /// `warn` is told, before the first letter goes, if there are no transactions to be had.
    pub async fn redrive(
        &self,
        plan: &Redrive,
        typed: Option<&str>,
        tracker: &Tracker,
        warn: impl FnOnce(String),
    ) -> Result<(Applied, Account), Error> {
        let (cluster, name) = (&*self.cluster, &plan.choice.topic);
        self.guards.allow(name, typed)?;
        let id = format!("lagtop-redrive-{}", name.as_str());
        let taken = cluster.transactional_producer(&id, TRANSACTION_TIMEOUT);
        let producer = tracker.unless_cancelled(taken).await??;

        // Only now has the run before this one ended for certain.
        let (mut snapshot, mut logs) = self.look_at_letters(name).await?;
        if snapshot.topics[name].id != plan.topic_id || logs.len() < plan.logs.len() {
            return Err(Error::Stale(format!("{name} has been recreated")));
        }
        logs.truncate(plan.logs.len());
        for (log, previewed) in logs.iter_mut().zip(&plan.logs) {
            log.stable = log.stable.min(previewed.stable);
        }
        let checkpoints = Checkpoints::load(cluster, &snapshot).await?;
        if checkpoints.is_unsettled {
            refuse!(
                "another redrive of {name} is under way, or was killed; try again in {}",
                span(TRANSACTION_TIMEOUT)
            );
        }
        checkpoint::prepare(cluster, &snapshot).await?;
        let partitions = (0..logs.len() as i32).map(|it| TopicPartition::new(name.clone(), it));
        let mut outbox = Outbox {
            cluster,
            plan,
            producer: producer.as_deref().ok(),
            markers: partitions
                .map(|it| Marker::new(checkpoints.of(&it)))
                .collect(),
            sequences: Default::default(),
        };
        let at_risk = counted(plan.choice.chunk_letters(), "letter");
        if let Err(why) = &producer {
            // Letters that went without a checkpoint would go again at every run.
            let first = outbox.markers[0]
                .checkpoint
                .to_record(&TopicPartition::new(name.clone(), 0), plan.topic_id);
            outbox
                .write_checkpoints(&checkpoint::partition(), &[first])
                .await?;
            warn(format!(
                "Going on without transactions ({why}). After a kill up to {at_risk} may go twice, and two runs at once would each send all."
            ));
        }

        let entry = Entry::new(
            Kind::Redrive,
            plan.choice.summary(),
            &self.name,
            snapshot.cluster_id.take(),
        );
        let mut entry = self.journal.blocking(|journal| journal.add(entry)).await?;
        let mut account = Account::default();
        let chunks = read_ahead(self.cluster.clone(), plan.choice.clone(), logs, checkpoints);
        let stopped = match send_all(chunks, &mut outbox, &mut account, tracker).await {
            Ok(stopped) => stopped,
            Err(error) => Some(match outbox.producer {
                Some(producer) => {
                    // If this fails too, the next run or the timeout ends it.
                    let _ = producer.end(false).await;
                    error.to_string()
                }
                None => format!("{error}; up to {at_risk} may go twice"),
            }),
        };
        let redriven = Redriven {
            sent: account.tally.letters(Fate::goes),
            held: account.tally.letters(|it| *it == Fate::Held),
            stayed: account.tally.letters(|it| matches!(it, Fate::Stays(_))),
            stopped,
        };
        entry.group_outcome = Some(match redriven.is_whole() {
            true => Outcome::Done,
            false => Outcome::Refused(redriven.to_string()),
        });
        entry.redriven = Some(redriven);
        let applied = Applied {
            entry,
            journal_error: None,
            can_be_undone: false,
            accuracy: None,
        };
        Ok((self.record(applied).await, account))
    }
}

/// The next letters, and the percent that have been read with them. They are none at the end.
type Chunk = Result<(Vec<Item>, u8), Error>;

/// Reads the next chunk on a task of its own while one is written. It ends with the receiver.
fn read_ahead(
    cluster: Arc<dyn Cluster>,
    choice: Choice,
    logs: Vec<Bounds>,
    sent: Checkpoints,
) -> mpsc::Receiver<Chunk> {
    let (chunks, receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut walk = Walk::new(&*cluster, &choice, &logs, &sent);
        while let Ok(room) = chunks.reserve().await {
            let going = walk.allowance.min(choice.chunk_letters() as u64) as usize;
            let items = walk.chunk(going).await;
            room.send(items.map(|items| (items, walk.reader.percent())));
        }
    });
    receiver
}

/// Returns why it stopped short, if it did so between two chunks.
async fn send_all(
    mut chunks: mpsc::Receiver<Chunk>,
    outbox: &mut Outbox<'_>,
    account: &mut Account,
    tracker: &Tracker,
) -> Result<Option<String>, Error> {
    let choice = &outbox.plan.choice;
    let ranges = |outbox: &Outbox| {
        outbox
            .markers
            .iter()
            .map(|it| it.checkpoint.range_count())
            .max()
    };
    let most_ranges = ranges(outbox).max(Some(MAX_RANGES));
    let mut due = Instant::now();
    loop {
        let (mut chunk, percent) = match chunks.recv().await {
            None => return Ok(Some("reading the letters failed".to_owned())),
            Some(Err(error)) => return Ok(Some(error.to_string())),
            Some(Ok((next, _))) if next.is_empty() => return Ok(None),
            Some(Ok(_)) if ranges(outbox) > most_ranges => {
                return Ok(Some(format!(
                    "over {MAX_RANGES} stretches of letters have been passed over; send those first"
                )));
            }
            Some(Ok(next)) => next,
        };
        // The pause is between transactions, where it holds up no consumer.
        if tracker.unless_cancelled(sleep_until(due)).await.is_err() {
            return Ok(Some("cancelled".to_owned()));
        }
        let began = Instant::now();
        let failure = outbox.send(&mut chunk).await?;
        if let Some(rate) = choice.rate {
            let gone = chunk.iter().filter(|it| it.fate.goes()).count() as u32;
            due = began + Duration::from_secs(1) * gone / rate.get();
        }
        chunk.into_iter().for_each(|item| account.add(item));
        let sent = Some(account.tally.letters(Fate::goes));
        tracker.report(Progress::Redriving { percent, sent });
        if failure.is_some() {
            return Ok(failure);
        }
    }
}
