//! What one receiver has been told, and what waits for it. Pure.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::message::{Event, Notice};
use crate::{
    common::model::Timestamp,
    watch::{monitor::Incident, report::Deliveries},
};

pub const MAX_QUEUED: usize = 5_000;
const MAX_AT_ONCE: usize = 500;
/// So many notices within this time are a storm, and go as one message.
const STORM: (usize, Duration) = (5, Duration::from_secs(10));
/// A storm is waited out for this long at most.
const LONGEST_GATHERING: Duration = Duration::from_secs(30);
pub const LONGEST_PAUSE: Duration = Duration::from_hours(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Mailbox {
    /// The open incidents whose `opened` has been queued, by id, each with its verdict at that time.
    told: BTreeMap<String, String>,
    /// Oldest first.
    queue: VecDeque<Notice>,
    pub not_before: Timestamp,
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

    pub fn open(&mut self, incident: Incident, now: Timestamp) {
        let notice = Notice::opening(incident, now);
        (self.told).insert(notice.incident.id.clone(), notice.opened_as.clone());
        self.push(notice);
    }

    /// Nothing, if its opening was not for this receiver.
    pub fn resolve(&mut self, incident: &Incident, at: Timestamp) {
        if let Some(opened_as) = self.told.remove(&incident.id) {
            let (event, incident) = (Event::Resolved, incident.clone());
            self.push(Notice {
                event,
                at,
                opened_as,
                incident,
            });
        }
    }

    /// Its `opened` once more, as things now stand.
    pub fn reminder(&self, incident: &Incident, at: Timestamp) -> Option<Notice> {
        let opened_as = self.told.get(&incident.id)?.clone();
        let incident = Incident {
            end: None,
            ..incident.clone()
        };
        Some(Notice {
            opened_as,
            ..Notice::opening(incident, at)
        })
    }

    fn push(&mut self, notice: Notice) {
        self.arrivals.push_back(notice.at);
        (self.arrivals).drain(..self.arrivals.len().saturating_sub(STORM.0));
        if self.arrivals.len() == STORM.0 && notice.at.since(self.arrivals[0]) <= STORM.1 {
            self.last_storm = Some(notice.at);
        }
        self.queue.push_back(notice);
        if self.queue.len() > MAX_QUEUED {
            // What is over matters least.
            let over = self.queue.iter().find(|it| it.event == Event::Resolved);
            let id = over.unwrap_or(&self.queue[0]).incident.id.clone();
            self.queue.retain(|it| it.incident.id != id);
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
        let wait = self.not_before.max(gathered.unwrap_or(now)).since(now);
        // Any longer, and the clock has been set back.
        if !wait.is_zero() && wait <= LONGEST_PAUSE {
            return Next::Wait(wait);
        }
        // One group's notices keep their order.
        let mut held_up = BTreeSet::new();
        let alike = self.queue.iter().filter(|it| {
            if it.event != first.event {
                held_up.insert(it.incident.group.clone());
            }
            !held_up.contains(&it.incident.group)
        });
        let mut notices = Vec::from_iter(alike.take(MAX_AT_ONCE).cloned());
        if lull.is_some() && storm.is_none() && notices.len() < STORM.0 {
            notices.truncate(1);
        }
        Next::Send(notices)
    }

    pub fn remove(&mut self, done: &[Notice]) {
        let done = BTreeSet::from_iter(done.iter().map(|it| (it.event, &it.incident.id)));
        (self.queue).retain(|it| !done.contains(&(it.event, &it.incident.id)));
    }
}
