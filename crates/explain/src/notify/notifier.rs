//! Watches one cluster: finds each incident's cause, and posts its opening and its end to the mailboxes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use lagtop_common::model::{GroupId, Timestamp, text::printable};
use lagtop_watch::{
    lag::{Condition, Verdict, View},
    monitor::{Blindness, Chronicle, Feed, Incident, Monitor},
};
use tokio::time::{sleep, timeout};

use super::{Outbox, Receiver, Sender, courier::Courier, withheld};
use crate::{
    cause::{Case, Diagnoses, Facts},
    inquiry::Inquirer,
    report::{Deliveries, Watchfulness},
};

/// An `opened` waits for its cause for three quarters of a poll's interval, within these limits.
const CAUSE_PATIENCE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(5));
/// Most causes are found within this time, and then the courier's write serves for the opening too.
const SAVE_DELAY: Duration = Duration::from_millis(250);
/// The peaks of open incidents are saved this often.
const SAVE_EVERY: Duration = Duration::from_secs(20);

/// Cheap to clone.
#[derive(Clone)]
pub struct Notifier {
    pub sender: Sender,
    pub chronicle: Chronicle,
    /// Set before the first view.
    pub inquirer: Arc<OnceLock<Inquirer>>,
    pub outbox: Outbox,
    pub receivers: Arc<[Receiver]>,
}

/// What is remembered from one poll to the next.
#[derive(Default)]
pub(super) struct Memory {
    /// The verdict for which each open incident's cause was last looked for, by id.
    explained: BTreeMap<String, Verdict>,
    saved_at: Timestamp,
    /// The named groups that have been said not to exist.
    absent: BTreeSet<GroupId>,
    /// The silences that have been said to hold, by id.
    silences: BTreeSet<u64>,
}

#[cfg(test)]
impl Memory {
    pub fn held(&self) -> usize {
        self.explained.len() + self.absent.len() + self.silences.len()
    }
}

impl Notifier {
    /// Ends only if the monitor dies, or nobody reads standard output any more.
    pub async fn run(&self, monitor: &Monitor) -> io::Error {
        self.resume();
        // Not tasks, so that their commands are dead by the time that this has been dropped.
        let mut couriers = FuturesUnordered::from_iter(self.receivers.iter().map(|receiver| {
            let courier = Courier {
                receiver: receiver.clone(),
                sender: self.sender.clone(),
                outbox: self.outbox.clone(),
                lull: (self.chronicle.settings().interval * 2).max(CAUSE_PATIENCE.0 * 2),
            };
            courier.run()
        }));
        let watching = async {
            let (mut feed, mut memory) = (monitor.feed(), Memory::default());
            while feed.changed().await.is_ok() {
                let latest = feed.borrow_and_update().clone();
                self.chronicle.read_silences(&latest).await;
                self.take(&latest, &mut memory, Timestamp::now()).await;
            }
        };
        tokio::select! {
            () = watching => io::Error::other("polling has stopped on an internal error; restart lagtop"),
            Some(ended) = couriers.next() => ended,
        }
    }

    pub(super) fn resume(&self) {
        let open = self.outbox.look().open.clone();
        self.chronicle
            .tracked()
            .resume(open.into_iter().map(Arc::unwrap_or_clone));
    }

    pub(super) async fn take(&self, feed: &Feed, memory: &mut Memory, now: Timestamp) {
        let view = feed.view.as_ref().filter(|_| feed.error.is_none());
        let mut has_changed = false;
        if let Some(view) = view {
            has_changed |= self.check_identity(view);
            self.look_for_the_missing(view, memory).await;
        }
        self.log_silences(memory);
        let ended = self.chronicle.take(feed, now);
        let open = Vec::from_iter(self.chronicle.tracked().open.values().cloned());
        let is_silenced = |it: &&Arc<Incident>| {
            (it.group.as_ref()).is_some_and(|id| self.chronicle.tracked().is_silenced(id))
        };
        let silenced = BTreeMap::from_iter(open.iter().filter(is_silenced).map(|it| (&it.id, it)));
        for mailbox in self.outbox.look().mailboxes.values_mut() {
            mailbox.offer_again_when_due(now);
            (silenced.values()).for_each(|it| has_changed |= mailbox.tell_later(it));
        }
        let (mut news, mut unexplained) = (Vec::new(), Vec::new());
        for (present, is_due) in open
            .iter()
            .filter_map(|it| at_present(it, view.map(|it| &**it)))
        {
            let is_untold = !silenced.contains_key(&present.id)
                && (self.receivers.iter()).any(|receiver| {
                    let mut state = self.outbox.look();
                    (state.mailbox(receiver)).has_news_of(
                        &present,
                        is_due,
                        receiver.wants(&present),
                    )
                });
            if is_untold || memory.explained.get(&present.id) < Some(&present.verdict) {
                memory.explained.insert(present.id.clone(), present.verdict);
                unexplained.extend(present.group.clone());
            }
            news.extend(is_untold.then_some((present, is_due)));
        }
        (ended.iter()).for_each(|it| _ = memory.explained.remove(&it.id));

        let is_due =
            !open.is_empty() && !(memory.saved_at..memory.saved_at + SAVE_EVERY).contains(&now);
        if is_due || has_changed || !ended.is_empty() || !news.is_empty() {
            memory.saved_at = now;
            self.record(open, &ended, now);
        }
        let mut causes = match view
            .zip(self.inquirer.get())
            .filter(|_| !unexplained.is_empty())
        {
            Some((view, inquirer)) => self.explain(inquirer, view, unexplained).await,
            None => BTreeMap::new(),
        };
        if !news.is_empty() {
            for (incident, _) in &mut news {
                incident.causes = (incident.group.as_ref())
                    .and_then(|id| causes.remove(id))
                    .unwrap_or_default();
            }
            self.announce(&news, now);
        }
    }

    /// A cluster that was replaced while no watch ran is watched, and is an incident until the next start.
    /// Returns whether the outbox has changed.
    fn check_identity(&self, view: &View) -> bool {
        let (mut state, mut tracked) = (self.outbox.look(), self.chronicle.tracked());
        let is_news = view.cluster_id.is_some() && view.cluster_id != state.cluster_id;
        let blindness = tracked.open.get(&None).map(|it| it.blindness);
        if is_news
            && let Some(former) = std::mem::replace(&mut state.cluster_id, view.cluster_id.clone())
        {
            tracked.forget_cluster(view.taken_at);
            // A restart is how the operator accepts one that was told.
            state.former_id = Some(former).filter(|_| blindness != Some(Blindness::Replaced));
        }
        if let Some(former) = &state.former_id {
            let [former, found] = [former, view.cluster_id.as_deref().unwrap_or_default()]
                .map(|id| format!("{:.100}", printable(id)));
            tracked.stranger = Some(format!(
                "another cluster answers at its address: {found}, and not {former}. Its groups are watched; if it is the right one, restart lagtop"
            ));
        }
        let told = tracked.open.get(&None).map(|it| &it.evidence);
        let is_told = told.is_some() && told == tracked.stranger.as_ref();
        state.former_id.take_if(|_| is_told).is_some() || is_news
    }

    /// Whoever reads the log must be able to tell a silence from a watch that is broken.
    fn log_silences(&self, memory: &mut Memory) {
        let (cluster, silences) = (
            printable(&self.sender.cluster),
            self.chronicle.tracked().silences.clone(),
        );
        let before = std::mem::replace(
            &mut memory.silences,
            silences.iter().map(|it| it.id).collect(),
        );
        for it in silences.iter().filter(|it| !before.contains(&it.id)) {
            tracing::warn!(
                "silence {} holds on {cluster} until {}: {}",
                it.id,
                it.until,
                it.subject()
            );
        }
        for id in before.difference(&memory.silences) {
            tracing::warn!("silence {id} is over on {cluster}");
        }
    }

    async fn look_for_the_missing(&self, view: &View, memory: &mut Memory) {
        let scope = &self.chronicle.settings().scope;
        for id in scope.filter.named.iter().filter(|_| view.gaps.is_empty()) {
            if view.group(id).is_some() {
                memory.absent.remove(id);
            } else if memory.absent.insert(id.clone()) {
                let (cluster, id) = (printable(&self.sender.cluster), printable(id));
                tracing::warn!(
                    "{cluster} shows no group {id}; check its name and lagtop's rights. It is watched once it appears"
                );
            }
        }
        let open = Vec::from_iter(self.chronicle.tracked().open.values().cloned());
        let cluster = self.inquirer.get().map(|it| &*it.cluster);
        let withheld = withheld::find(cluster, scope, view, &open).await;
        self.chronicle.tracked().withheld = withheld;
    }

    /// It is saved soon, so that what a crash keeps from being announced is announced after it.
    fn record(&self, open: Vec<Arc<Incident>>, ended: &[Incident], now: Timestamp) {
        self.outbox.change(|state| {
            state.open = open;
            for incident in ended {
                let is_untold = incident.silenced.is_none()
                    && !state.mailboxes.values().any(|it| it.knows(incident));
                for receiver in self.receivers.iter() {
                    let mailbox = state.mailbox(receiver);
                    if is_untold && receiver.wants(incident) {
                        mailbox.tell(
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
        tokio::spawn(async move {
            sleep(SAVE_DELAY).await;
            outbox.save().await;
        });
    }

    fn announce(&self, news: &[(Incident, bool)], now: Timestamp) {
        let open = self.chronicle.tracked().open.values().cloned().collect();
        self.outbox.change(|state| {
            state.open = open;
            for receiver in self.receivers.iter() {
                let mailbox = state.mailbox(receiver);
                for (incident, is_due) in news {
                    if mailbox.has_news_of(incident, *is_due, receiver.wants(incident)) {
                        mailbox.tell(incident.clone(), now);
                    }
                }
            }
        });
    }

    /// If the reads take too long, it gives what the view alone shows, and theirs go only into the incidents.
    async fn explain(
        &self,
        inquirer: &Inquirer,
        view: &Arc<View>,
        ids: Vec<GroupId>,
    ) -> BTreeMap<GroupId, Vec<serde_json::Value>> {
        let (notifier, seen, asked) = (self.clone(), view.clone(), ids.clone());
        let reader = inquirer.clone();
        let inquiry = tokio::spawn(async move {
            let groups = asked.iter().filter_map(|id| seen.group(id)).collect();
            let diagnoses = reader.explain(&seen, groups).await;
            notifier.note(&seen, diagnoses)
        });
        let patience = self.chronicle.settings().interval * 3 / 4;
        match timeout(patience.clamp(CAUSE_PATIENCE.0, CAUSE_PATIENCE.1), inquiry).await {
            Ok(Ok(causes)) => causes,
            _ => self.note(view, Self::at_a_glance(inquirer, view, &ids)),
        }
    }

    fn at_a_glance(inquirer: &Inquirer, view: &View, ids: &[GroupId]) -> Diagnoses {
        let (
            facts,
            Inquirer {
                thresholds, flags, ..
            },
        ) = (&Facts::default(), inquirer);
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
            let mut state = self.outbox.look();
            let mailbox = state.mailbox(receiver);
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

/// With the verdict that holds now, which routes go by, and whether that has lasted long enough to page by itself.
/// `None` unless the trouble is there to be seen.
fn at_present(incident: &Incident, view: Option<&View>) -> Option<(Incident, bool)> {
    let Some(id) = &incident.group else {
        return incident.end.is_none().then(|| (incident.clone(), true));
    };
    let view = view.filter(|view| view.taken_at == incident.last_seen)?;
    let group = view.group(id)?;
    // Only its incident knows of its losses.
    if group.abandoned {
        return Some((incident.clone(), true));
    }
    let is_due = group
        .conditions
        .all()
        .into_iter()
        .any(|(verdict, condition)| {
            verdict == group.verdict && matches!(condition, Condition::Holds { is_due: true, .. })
        });
    let present = Incident {
        verdict: group.verdict,
        evidence: group.evidence.clone(),
        ..incident.clone()
    };
    Some((present, is_due))
}
