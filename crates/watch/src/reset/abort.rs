//! Ends the transaction that blocks a partition. It takes an offset change's path, but cannot be undone.

use std::{collections::BTreeMap, slice, time::Duration};

use lagtop_client::cluster::{ErrorKind, OpenTransaction, Standing};
use lagtop_common::model::{
    Timestamp, TopicPartition,
    human::{counted, exact, span},
    text::printable,
};
use tokio::time::{Instant, sleep};

use super::{Applied, Changer, Entry, Error, Kind, Outcome, apply::POLL_INTERVAL, error::refuse};

/// How long the marker may take to show.
const READ_BACK: Duration = Duration::from_secs(30);

/// The oldest open transaction of a partition, which was seen to stand still.
#[derive(Clone, Debug, PartialEq)]
pub struct Abort {
    pub partition: TopicPartition,
    /// Known to its coordinator, or proven to hang.
    pub transaction: OpenTransaction,
    /// How many later transactions are open in the partition.
    pub behind: usize,
    /// Its last sequence number in each of its partitions. `None` where that cannot be read.
    writes: BTreeMap<TopicPartition, Option<i32>>,
}

impl Changer {
    /// Looks twice, `quiet` apart: record stamps are the producer's to choose, so they prove no silence.
    pub async fn plan_abort(
        &self,
        partition: &TopicPartition,
        quiet: Duration,
    ) -> Result<Abort, Error> {
        let first = self.blocker(partition).await?;
        sleep(quiet).await;
        let second = self.blocker(partition).await?;
        if !first.transaction.is_same(&second.transaction) {
            refuse!(
                "the transaction at offset {} of {partition} has just ended by itself",
                exact(first.transaction.first_offset)
            );
        } else if first.writes != second.writes {
            refuse!(
                "{} is still writing its transaction; let it finish, or stop that producer first",
                second.owner()
            );
        }
        Ok(second)
    }

    /// `typed` is the topic's name, as typed for a protected cluster.
    pub async fn abort(&self, plan: &Abort, typed: Option<&str>) -> Result<Applied, Error> {
        self.guards.allow(&plan.partition.topic, typed)?;
        let cluster_id = self.cluster_id().await?;
        let fresh = self.blocker(&plan.partition).await?;
        if (&fresh.transaction, &fresh.writes) != (&plan.transaction, &plan.writes) {
            return Err(Error::Stale("the transaction has moved on".into()));
        }
        let entry = Entry::new(Kind::Abort, plan.summary(), &self.name, cluster_id);
        let mut entry = self.journal.blocking(|journal| journal.add(entry)).await?;
        let sent = (self.cluster).abort_transaction(&plan.partition, &plan.transaction);
        entry.group_outcome = Some(match sent.await {
            Ok(Ok(())) => self.await_marker(plan).await,
            Ok(Err(refusal)) => Outcome::refused(&refusal),
            Err(error) if error.kind == ErrorKind::WrongCluster => {
                Outcome::Refused(error.to_string())
            }
            Err(error) => Outcome::Unconfirmed(error.to_string()),
        });
        let applied = Applied {
            entry,
            journal_error: None,
            can_be_undone: false,
            accuracy: None,
        };
        Ok(self.record(applied).await)
    }

    async fn open_in(&self, partition: &TopicPartition) -> Result<Vec<OpenTransaction>, Error> {
        let found = self.cluster.open_transactions(slice::from_ref(partition));
        match found.await?.remove(0) {
            Ok(open) => Ok(open),
            Err(why) => refuse!("cannot see the transactions of {partition}: {why}"),
        }
    }

    async fn blocker(&self, partition: &TopicPartition) -> Result<Abort, Error> {
        let open = self.open_in(partition).await?;
        let Some((transaction, later)) = open.split_first() else {
            refuse!("{partition} has no open transaction");
        };
        let mut plan = Abort {
            partition: partition.clone(),
            transaction: transaction.clone(),
            behind: later.len(),
            writes: [(partition.clone(), Some(transaction.last_sequence))].into(),
        };
        match &transaction.standing {
            Standing::Hanging { .. } => {}
            Standing::Untold(why) => refuse!(
                "cannot tell whether the transaction of {} in {partition} hangs or is in use: {why}",
                plan.owner()
            ),
            Standing::Known(known) if known.is_ending => {
                refuse!("the transaction of {} is already ending", plan.owner())
            }
            // Its producer may be busy in its other partitions.
            Standing::Known(known) => {
                let found = self.cluster.open_transactions(&known.partitions).await?;
                for (other, open) in known.partitions.iter().zip(found) {
                    let sequence = open.ok().map(|open| {
                        let mut open = open.into_iter();
                        let own = open.find(|it| it.producer_id == transaction.producer_id);
                        own.map_or(-1, |own| own.last_sequence)
                    });
                    plan.writes.entry(other.clone()).or_insert(sequence);
                }
            }
        }
        Ok(plan)
    }

    async fn await_marker(&self, plan: &Abort) -> Outcome {
        let deadline = Instant::now() + READ_BACK;
        loop {
            let why = match self.open_in(&plan.partition).await {
                Ok(open) if open.iter().any(|it| it.is_same(&plan.transaction)) => {
                    format!("still open after {}", span(READ_BACK))
                }
                Ok(_) => return Outcome::Done,
                Err(error) => format!("not read back: {error}"),
            };
            if Instant::now() >= deadline {
                return Outcome::Unconfirmed(format!("accepted, but {why}"));
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

impl Abort {
    fn owner(&self) -> String {
        let producer = format!("producer {}", self.transaction.producer_id);
        match self.transaction.transactional_id() {
            Some(id) => format!("{} ({producer})", printable(id)),
            None => producer,
        }
    }

    pub fn summary(&self) -> String {
        let kind = match self.transaction.standing {
            Standing::Known(_) => "open",
            _ => "hanging",
        };
        format!(
            "abort the {kind} transaction of {} at {}, offset {}",
            self.owner(),
            self.partition,
            exact(self.transaction.first_offset)
        )
    }

    /// How it stands, and what the abort would do: a sentence each.
    pub fn preview(&self, now: Timestamp) -> Vec<String> {
        let mut lines = Vec::new();
        if let Standing::Known(known) = &self.transaction.standing {
            if let Some((started, deadline)) = known.started.zip(known.times_out_at()) {
                lines.push(format!(
                    "It began {} ago, and its coordinator will abort it anyway in {}, at {deadline}.",
                    span(now.since(started)),
                    span(deadline.since(now))
                ));
            }
            lines.push(format!(
                "Fencing its transactional id discards what it wrote to {}. A producer that still has the id must start again.",
                counted(known.partitions.len(), "partition")
            ));
        } else {
            lines.push(format!(
                "No coordinator has it, so it will never end by itself. An abort marker discards its records in {}, even if the rest of it was committed.",
                self.partition
            ));
        }
        let unseen = self.writes.iter().filter(|(_, last)| last.is_none());
        let unseen: Vec<_> = unseen.map(|(partition, _)| partition).collect();
        if !unseen.is_empty() {
            lines.push(format!(
                "Warning: its writes to {} could not be watched.",
                super::name_some(unseen.into_iter())
            ));
        }
        if self.behind > 0 {
            lines.push(format!(
                "Behind it, the partition has {}.",
                counted(self.behind, "more open transaction")
            ));
        }
        lines.push("An abort cannot be undone.".to_owned());
        lines
    }
}
