//! What one receiver has been told, and what waits for it. Pure.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use lagtop_common::model::Timestamp;
use lagtop_watch::monitor::Incident;
use serde::{Deserialize, Serialize};

use super::{
    message::{Event, Notice},
    target::Remedy,
};
use crate::report::Deliveries;

pub const MAX_QUEUED: usize = 5_000;
const MAX_AT_ONCE: usize = 500;
/// So many notices within this time are a storm, and go as one message.
const STORM: (usize, Duration) = (5, Duration::from_secs(10));
/// A storm is waited out for this long at most.
const LONGEST_GATHERING: Duration = Duration::from_secs(30);
/// The pause after a failure doubles from the first to the second.
pub const BACK_OFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_mins(1));
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// A receiver may be mended at any time, and does not say so.
pub const REFUSED_FOR: Duration = Duration::from_mins(10);

#[derive(Default, Serialize, Deserialize)]
pub struct Mailbox {
    /// The open incidents whose `opened` has been queued, by id, each with the worst grade queued since.
    told: BTreeMap<String, String>,
    /// Those among them that the receiver turned away, or that a full queue dropped.
    #[serde(default)]
    refused: BTreeSet<String>,
    /// Those among them that are to be told again, as soon as no silence covers them.
    #[serde(default)]
    again: BTreeSet<String>,
    /// Oldest first.
    queue: VecDeque<Notice>,
    not_before: Timestamp,
    /// Of the latest attempt that failed.
    #[serde(default)]
    failed_at: Timestamp,
    /// As in the receiver.
    #[serde(default)]
    pub fetcher: Option<String>,
    #[serde(skip)]
    refused_at: Timestamp,
    #[serde(skip)]
    pause: Duration,
    /// How many go into a message after a larger one was refused, until the queue is empty.
    #[serde(skip)]
    most: Option<usize>,
    /// When the latest notices came.
    #[serde(skip)]
    arrivals: VecDeque<Timestamp>,
    #[serde(skip)]
    last_storm: Option<Timestamp>,
    #[serde(skip)]
    pub tally: Deliveries,
}

pub enum Next {
    Send(Vec<Notice>),
    Wait(Duration),
    Idle,
}

impl Mailbox {
    pub fn knows(&self, incident: &Incident) -> bool {
        self.told.contains_key(&incident.id)
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Whether there is news of this open incident. A worse verdict is none until it `is_due`.
    pub fn has_news_of(&self, incident: &Incident, is_due: bool, is_wanted: bool) -> bool {
        match self.told.get(&incident.id) {
            Some(told) => {
                self.again.contains(&incident.id) || is_due && incident.is_worse_than(told)
            }
            None => is_wanted,
        }
    }

    /// Queues an `opened`, or a `worsened` if the receiver was told of something better.
    pub fn tell(&mut self, incident: Incident, now: Timestamp) {
        let mut notice = Notice::opening(incident, now);
        let id = &notice.incident.id;
        self.again.remove(id);
        self.refused.remove(id);
        let was = self.told.insert(id.clone(), notice.told_as.clone());
        if was
            .as_ref()
            .is_some_and(|it| notice.incident.is_worse_than(it))
        {
            notice.event = Event::Worsened;
        }
        notice.was = was.filter(|it| *it != notice.told_as);
        self.push(notice);
    }

    /// For one that is silenced. Returns whether that changed anything.
    pub fn tell_later(&mut self, incident: &Incident) -> bool {
        self.knows(incident) && self.again.insert(incident.id.clone())
    }

    fn note_refused(&mut self, id: &str, now: Timestamp) {
        if self.refused.is_empty() {
            self.refused_at = now;
        }
        self.refused
            .extend(self.told.contains_key(id).then(|| id.to_owned()));
    }

    /// The receiver may have been mended, so what it turned away is news again.
    pub fn offer_again(&mut self) {
        self.again.append(&mut self.refused);
    }

    pub fn offer_again_when_due(&mut self, now: Timestamp) {
        if !(self.refused_at..self.refused_at + REFUSED_FOR).contains(&now) {
            self.offer_again();
        }
    }

    /// Takes over what another watch has told this receiver of these `open` incidents, and has queued for it.
    pub fn take_from(
        &mut self,
        old: &mut Self,
        open: &[Arc<Incident>],
        is_ours: impl Fn(&Incident) -> bool,
    ) {
        for id in open.iter().map(|it| &it.id) {
            self.told.extend(old.told.remove_entry(id));
            self.again
                .extend(old.again.take(id).or(old.refused.take(id)));
        }
        let (ours, others) =
            (old.queue.drain(..)).partition::<VecDeque<_>, _>(|it| is_ours(&it.incident));
        old.queue = others;
        ours.into_iter().for_each(|it| self.push(it));
    }

    pub fn forget_all_but(&mut self, open: &[Arc<Incident>]) {
        self.told.retain(|id, _| open.iter().any(|it| it.id == *id));
        self.again.retain(|id| self.told.contains_key(id));
    }

    /// Nothing, if its opening was not for this receiver.
    pub fn resolve(&mut self, incident: &Incident, at: Timestamp) {
        self.refused.remove(&incident.id);
        self.again.remove(&incident.id);
        if let Some(told_as) = self.told.remove(&incident.id) {
            let (event, incident) = (Event::Resolved, incident.clone());
            self.push(Notice {
                event,
                at,
                told_as,
                was: None,
                incident,
            });
        }
    }

    /// Its `opened` once more, as things now stand.
    pub fn reminder(&self, incident: &Incident, at: Timestamp) -> Option<Notice> {
        let told_as = self.told.get(&incident.id)?.clone();
        let incident = Incident {
            end: None,
            ..incident.clone()
        };
        Some(Notice {
            told_as,
            ..Notice::opening(incident, at)
        })
    }

    fn push(&mut self, notice: Notice) {
        self.arrivals.push_back(notice.at);
        (self.arrivals).drain(..self.arrivals.len().saturating_sub(STORM.0));
        if self.arrivals.len() == STORM.0 && notice.at.since(self.arrivals[0]) <= STORM.1 {
            self.last_storm = Some(notice.at);
        }
        let now = notice.at;
        self.queue.push_back(notice);
        if self.queue.len() > MAX_QUEUED {
            // What is over matters least.
            let over = self.queue.iter().find(|it| it.event == Event::Resolved);
            let id = over.unwrap_or(&self.queue[0]).incident.id.clone();
            self.queue.retain(|it| it.incident.id != id);
            self.note_refused(&id, now);
            self.tally.dropped += (MAX_QUEUED + 1 - self.queue.len()) as u64;
        }
    }

    /// With a `lull`, notices go one by one, except those of a storm: that is over after so long without news.
    pub fn next(&self, now: Timestamp, lull: Option<Duration>) -> Next {
        let Some(first) = self.queue.front() else {
            return Next::Idle;
        };
        let storm = self
            .last_storm
            .filter(|last| *last >= first.at && *last <= now);
        let gathered =
            (storm.zip(lull)).map(|(last, lull)| (last + lull).min(first.at + LONGEST_GATHERING));
        // The clock may have been set back since.
        let not_before = Some(self.not_before).filter(|_| self.failed_at <= now);
        let wait = not_before.max(gathered).unwrap_or(now).since(now);
        if !wait.is_zero() && wait <= LONGEST_PAUSE {
            return Next::Wait(wait);
        }
        // One group's notices keep their order.
        let mut seen = BTreeSet::new();
        let alike = (self.queue.iter())
            .filter(|it| seen.insert(&it.incident.group) && it.event == first.event);
        let mut alike = Vec::from_iter(alike);
        let is_one_by_one = lull.is_some() && storm.is_none() && alike.len() < STORM.0;
        alike.sort_by_key(|it| it.urgency());
        alike.truncate(if is_one_by_one {
            1
        } else {
            self.most.unwrap_or(MAX_AT_ONCE)
        });
        Next::Send(alike.into_iter().cloned().collect())
    }

    /// Takes the outcome of an attempt. `chance`, from 0 to 1, keeps watchers that failed together from returning together.
    pub fn settle(&mut self, sent: &[Notice], remedy: Option<Remedy>, now: Timestamp, chance: f64) {
        match remedy {
            Some(Remedy::Retry(asked)) => {
                self.pause = (self.pause * 2).clamp(BACK_OFF.0, BACK_OFF.1);
                let own = self.pause.mul_f64(1.0 - chance / 4.0);
                self.failed_at = now;
                self.not_before = now + asked.clamp(own, LONGEST_PAUSE);
                return;
            }
            Some(Remedy::Drop) if sent.len() > 1 => {
                self.most = Some(sent.len().div_ceil(2));
                return;
            }
            Some(_) => {
                (sent.iter()).for_each(|it| self.note_refused(&it.incident.id, now));
                self.tally.dropped += sent.len() as u64;
            }
            None => {
                self.offer_again();
                self.tally.sent += sent.len() as u64;
            }
        }
        self.pause = Duration::ZERO;
        self.not_before = Timestamp::default();
        let identity = |it: &Notice| (it.event, it.incident.id.clone(), it.told_as.clone());
        // Only the first of each: the same may have been queued again, behind a notice that undoes it.
        let mut done = BTreeSet::from_iter(sent.iter().map(identity));
        self.queue.retain(|it| !done.remove(&identity(it)));
        self.most = self.most.filter(|_| !self.queue.is_empty());
    }
}
