//! Watches one cluster: finds each incident's cause, and posts its opening and its end to the mailboxes.

use std::{collections::BTreeMap, io, sync::Arc, time::Duration};

use tokio::{task::JoinSet, time::timeout};

use super::{Outbox, Receiver, Sender, courier::Courier};
use crate::{
    common::model::{GroupId, Timestamp},
    watch::{
        cause::{Case, Diagnoses, Facts},
        inquiry::Inquirer,
        lag::{Verdict, View},
        monitor::{Chronicle, Feed, Incident, Monitor},
        report::{Deliveries, Watchfulness},
    },
};

/// An `opened` waits for its cause for three quarters of a poll's interval, within these limits.
const CAUSE_PATIENCE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(5));
/// The peaks of open incidents are saved this often.
const SAVE_EVERY: Duration = Duration::from_secs(20);

/// Cheap to clone.
#[derive(Clone)]
pub struct Vigil {
    pub sender: Sender,
    pub monitor: Monitor,
    pub chronicle: Chronicle,
    pub inquirer: Inquirer,
    pub outbox: Outbox,
    pub receivers: Arc<[Receiver]>,
}

/// What is remembered from one poll to the next.
#[derive(Default)]
struct Memory {
    /// The verdict for which each open incident's cause was last looked for, by id.
    explained: BTreeMap<String, Verdict>,
    saved_at: Timestamp,
}

impl Vigil {
    /// Ends only if the monitor dies, or nobody reads standard output any more.
    pub async fn run(&self) -> io::Error {
        let open = self.outbox.look().open.clone();
        self.chronicle.tracked().resume(open);
        let mut couriers = JoinSet::from_iter(self.receivers.iter().map(|receiver| {
            let courier = Courier {
                receiver: receiver.clone(),
                sender: self.sender.clone(),
                outbox: self.outbox.clone(),
                lull: (self.chronicle.settings().interval * 2).max(CAUSE_PATIENCE.0 * 2),
            };
            courier.run()
        }));
        let watching = async {
            let (mut feed, mut memory) = (self.monitor.feed(), Memory::default());
            while feed.changed().await.is_ok() {
                let latest = feed.borrow_and_update().clone();
                self.take(&latest, &mut memory).await;
            }
        };
        tokio::select! {
            () = watching => io::Error::other("polling has stopped on an internal error; restart lagtop"),
            Some(ended) = couriers.join_next() => ended.unwrap_or_else(io::Error::from),
        }
    }

    async fn take(&self, feed: &Feed, memory: &mut Memory) {
        let now = Timestamp::now();
        let ended = self.chronicle.take(feed, now);
        let view = feed.view.as_ref().filter(|_| feed.error.is_none());
        let open = Vec::from_iter(self.chronicle.tracked().open.values().cloned());
        let (mut news, mut unexplained) = (Vec::new(), Vec::new());
        for present in open
            .iter()
            .filter_map(|it| at_present(it, view.map(|it| &**it)))
        {
            let is_untold = (self.receivers.iter()).any(|receiver| {
                receiver.wants(&present, present.name())
                    && !self.outbox.look().mailbox(receiver).knows(&present)
            });
            if is_untold || memory.explained.get(&present.id) < Some(&present.verdict) {
                memory.explained.insert(present.id.clone(), present.verdict);
                unexplained.extend(present.group.clone());
            }
            news.extend(is_untold.then_some(present));
        }
        (ended.iter()).for_each(|it| _ = memory.explained.remove(&it.id));

        let is_due =
            !open.is_empty() && !(memory.saved_at..memory.saved_at + SAVE_EVERY).contains(&now);
        if is_due || !ended.is_empty() || !news.is_empty() {
            memory.saved_at = now;
            self.record(open, &ended, now);
        }
        let mut causes = match view.filter(|_| !unexplained.is_empty()) {
            Some(view) => self.explain(view, unexplained).await,
            None => BTreeMap::new(),
        };
        if !news.is_empty() {
            for incident in &mut news {
                incident.causes = (incident.group.as_ref())
                    .and_then(|id| causes.remove(id))
                    .unwrap_or_default();
            }
            self.announce(&news, now);
        }
    }

    /// It is saved at once, so that what a crash keeps from being announced is announced after it.
    fn record(&self, open: Vec<Incident>, ended: &[Incident], now: Timestamp) {
        self.outbox.change(|ledger| {
            ledger.open = open;
            for receiver in self.receivers.iter() {
                let mailbox = ledger.mailbox(receiver);
                for incident in ended {
                    if !mailbox.knows(incident) && receiver.wants(incident, incident.name()) {
                        mailbox.open(
                            Incident {
                                end: None,
                                ..incident.clone()
                            },
                            now,
                        );
                    }
                    mailbox.resolve(incident, now);
                }
            }
        });
        let outbox = self.outbox.clone();
        tokio::spawn(async move { outbox.save().await });
    }

    fn announce(&self, news: &[Incident], now: Timestamp) {
        let open = self.chronicle.tracked().open.values().cloned().collect();
        self.outbox.change(|ledger| {
            ledger.open = open;
            for receiver in self.receivers.iter() {
                let mailbox = ledger.mailbox(receiver);
                for incident in news.iter().filter(|it| receiver.wants(it, it.name())) {
                    if !mailbox.knows(incident) {
                        mailbox.open(incident.clone(), now);
                    }
                }
            }
        });
    }

    /// If the reads take too long, it gives what the view alone shows, and theirs go only into the incidents.
    async fn explain(
        &self,
        view: &Arc<View>,
        ids: Vec<GroupId>,
    ) -> BTreeMap<GroupId, Vec<serde_json::Value>> {
        let (vigil, seen, asked) = (self.clone(), view.clone(), ids.clone());
        let inquiry = tokio::spawn(async move {
            let groups = asked.iter().filter_map(|id| seen.group(id)).collect();
            let diagnoses = vigil.inquirer.explain(&seen, groups).await;
            vigil.note(&seen, diagnoses)
        });
        let patience = self.chronicle.settings().interval * 3 / 4;
        match timeout(patience.clamp(CAUSE_PATIENCE.0, CAUSE_PATIENCE.1), inquiry).await {
            Ok(Ok(causes)) => causes,
            _ => self.note(view, self.at_a_glance(view, &ids)),
        }
    }

    fn at_a_glance(&self, view: &View, ids: &[GroupId]) -> Diagnoses {
        let (
            facts,
            Inquirer {
                thresholds, flags, ..
            },
        ) = (&Facts::default(), &self.inquirer);
        let diagnose = |group| {
            Case {
                view,
                group,
                facts,
                thresholds,
                flags,
            }
            .diagnose()
        };
        (ids.iter())
            .filter_map(|id| Some((id.clone(), diagnose(view.group(id)?))))
            .collect()
    }

    fn note(&self, view: &View, diagnoses: Diagnoses) -> BTreeMap<GroupId, Vec<serde_json::Value>> {
        let causes = diagnoses.into_iter().map(|(id, it)| (id, it.to_keep()));
        let causes = BTreeMap::from_iter(causes);
        for (id, causes) in &causes {
            if let Some(group) = view.group(id) {
                self.chronicle.tracked().explain(group, causes);
            }
        }
        causes
    }

    pub fn watchfulness(&self) -> Watchfulness {
        let deliveries = self.receivers.iter().map(|receiver| {
            let mut ledger = self.outbox.look();
            let mailbox = ledger.mailbox(receiver);
            let queued = mailbox.queued();
            (
                receiver.name.clone(),
                Deliveries {
                    queued,
                    ..mailbox.tally
                },
            )
        });
        let open_incidents = self.chronicle.tracked().open.len();
        Watchfulness {
            open_incidents,
            keeps_history: self.chronicle.is_kept(),
            deliveries: deliveries.collect(),
        }
    }
}

/// With the verdict that holds now, which routes go by; `None` unless the trouble is there to be seen.
fn at_present(incident: &Incident, view: Option<&View>) -> Option<Incident> {
    let Some(id) = &incident.group else {
        return incident.end.is_none().then(|| incident.clone());
    };
    let view = view.filter(|view| view.taken_at == incident.last_seen)?;
    let group = view.group(id)?;
    Some(Incident {
        verdict: group.verdict,
        evidence: group.evidence.clone(),
        ..incident.clone()
    })
}
