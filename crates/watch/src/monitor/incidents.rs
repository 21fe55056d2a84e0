//! Joins verdicts, moment after moment, into incidents. Pure: watching, a replay and a rebuilt past all come here.
//!
//! An incident is one group's spell of trouble, whatever verdicts it passes through. It opens once the
//! trouble is due, and is over once the group has been well for `resolved_after`. Not knowing ends nothing.

mod sight;
mod tracker;

use std::time::Duration;

use lagtop_common::model::{GroupId, Timestamp, TopicName};
use serde::{Deserialize, Serialize};
pub use sight::Blindness;
pub use tracker::Incidents;

use super::store::v1;
use crate::lag::{Began, Bound, GroupView, Verdict};

/// What stands for a verdict in an incident of the cluster itself.
pub const OUT_OF_SIGHT: &str = "out_of_sight";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "v1::Incident", into = "v1::Incident")]
pub struct Incident {
    /// Given when it opens, and never changed.
    pub id: String,
    /// `None` is the cluster itself, out of sight; its verdict is `Unknown`.
    pub group: Option<GroupId>,
    /// The worst so far.
    pub verdict: Verdict,
    /// The same for the cluster itself.
    pub blindness: Blindness,
    pub began: Began,
    /// `None` while it lasts.
    pub end: Option<End>,
    /// The highest lag seen, so the true peak is at least this.
    pub peak_lag: Option<u64>,
    pub peak_precision: Bound,
    pub peak_at: Timestamp,
    /// The longest that a record is known to have waited.
    pub peak_age: Option<Duration>,
    /// The last moment at which it held.
    pub last_seen: Timestamp,
    /// Of the last moment with that verdict.
    pub evidence: String,
    /// As in the JSON of `why`, without keys or contents.
    pub causes: Vec<serde_json::Value>,
    pub origin: Origin,
    /// Those on which it was last in trouble.
    pub topics: Vec<TopicName>,
    /// When the records that it has not read, lost ones included, last became more; and their number.
    pub unread: Option<(Timestamp, u64)>,
    /// What its waits were judged against.
    pub usual_age: Option<Duration>,
    pub max_age: Option<Duration>,
    /// When it was last seen in trouble.
    pub has_members: bool,
    /// The last silence that it was under.
    pub silenced: Option<Silenced>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Silenced {
    pub until: Timestamp,
    pub reason: String,
}

impl Silenced {
    /// `silenced until 14:30 (deploy)`
    pub fn words(&self, clock: impl Fn(Timestamp) -> String) -> String {
        match self.reason.as_str() {
            "" => format!("silenced until {}", clock(self.until)),
            reason => format!("silenced until {} ({reason})", clock(self.until)),
        }
    }
}

impl From<&super::Silence> for Silenced {
    fn from(silence: &super::Silence) -> Self {
        Self {
            until: silence.until,
            reason: silence.reason.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    pub at: Timestamp,
    pub how: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Recovered,
    /// It is well again, but its commits leapt forward, so it may not have read its backlog.
    Leapt,
    Abandoned,
    /// The group or its topic was deleted, or it is no longer among those watched.
    Gone,
    /// It still held then, and nothing is known of later.
    Unseen,
}

/// The better source comes later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    #[default]
    Rebuilt,
    Observed,
    /// Others have been told its id.
    Announced,
}

impl End {
    pub fn bound(self) -> Bound {
        match self.how {
            Ending::Unseen => Bound::AtLeast,
            _ => Bound::About,
        }
    }
}

impl Incident {
    /// Its verdict in JSON and in routes.
    pub fn name(&self) -> &'static str {
        self.group
            .as_ref()
            .map_or(OUT_OF_SIGHT, |_| self.verdict.name())
    }

    /// As [`Self::name`], but it also tells the degrees of blindness apart.
    pub fn grade(&self) -> &'static str {
        (self.group.as_ref()).map_or(self.blindness.name(), |_| self.verdict.name())
    }

    pub fn is_worse_than(&self, grade: &str) -> bool {
        match self.group {
            Some(_) => (Verdict::ALL.iter()).any(|it| it.name() == grade && *it < self.verdict),
            None => (Blindness::ALL.iter()).any(|it| it.name() == grade && *it < self.blindness),
        }
    }

    /// Kafka leaves out a group's commits on a topic that is deleted or denied.
    pub fn has_lost_a_topic(&self, group: &GroupView) -> bool {
        let is_there = |name: &TopicName| {
            group
                .by_topic()
                .any(|rows| rows[0].partition.topic == *name)
        };
        !self.topics.iter().all(is_there)
    }

    pub fn label(&self) -> &'static str {
        match self.group {
            Some(_) => self.verdict.label(),
            None => "out of sight",
        }
    }

    /// The best cause, in a clause.
    pub fn summary(&self) -> Option<&str> {
        self.causes.first()?["summary"].as_str()
    }

    /// The same in a sentence.
    pub fn cause(&self) -> Option<String> {
        let cause = self.causes.first()?;
        let label = if cause["certainty"] == "proven" {
            "Proven cause"
        } else {
            "Likely cause"
        };
        Some(format!("{label}: {}", self.summary()?))
    }

    /// The best cause's advice, and its commands.
    pub fn remedy(&self) -> Option<(String, Vec<String>)> {
        let cause = self.causes.first()?;
        let commands = Vec::deserialize(&cause["next"]).unwrap_or_default();
        Some((cause["advice"].as_str()?.to_owned(), commands))
    }

    /// Whether it is known to have held at some time of this period.
    pub fn touches(&self, since: Timestamp, until: Timestamp) -> bool {
        self.began.at <= until && self.end.is_none_or(|end| end.at >= since)
    }

    /// For when nobody looks any more.
    pub(super) fn leave(&mut self) {
        let (at, how) = (self.last_seen, Ending::Unseen);
        self.end.get_or_insert(End { at, how });
    }

    /// Takes in another account of the same trouble.
    fn absorb(&mut self, mut other: Self) {
        if other.origin > self.origin {
            std::mem::swap(self, &mut other);
        }
        let last_seen = self.last_seen.max(other.last_seen);
        let ends = [self.end, other.end];
        let known = ends.into_iter().flatten();
        let over = known.filter(|end| end.how != Ending::Unseen && end.at >= last_seen);
        let latest = ends[usize::from(other.last_seen > self.last_seen)];
        self.end = over.min_by_key(|end| end.at).or(latest);
        if self.began.bound == Bound::AtLeast && other.began.at < self.began.at {
            self.began = other.began;
        }
        if other.peak_lag > self.peak_lag {
            (self.peak_lag, self.peak_at) = (other.peak_lag, other.peak_at);
            self.peak_precision = other.peak_precision;
        }
        self.peak_age = self.peak_age.max(other.peak_age);
        self.usual_age = self.usual_age.or(other.usual_age);
        self.max_age = self.max_age.or(other.max_age);
        if other.silenced.is_some()
            && (self.silenced.is_none() || other.last_seen >= self.last_seen)
        {
            self.silenced = other.silenced;
        }
        if self.causes.is_empty() {
            self.causes = other.causes;
        }
        if (other.verdict, other.last_seen) > (self.verdict, self.last_seen) {
            (self.verdict, self.evidence) = (other.verdict, other.evidence);
        }
        self.last_seen = last_seen;
    }
}

/// One incident for each spell, however many accounts of it there are, in the order in which they began.
pub fn join(mut accounts: Vec<Incident>) -> Vec<Incident> {
    accounts.sort_by(|a, b| (&a.group, a.began.at).cmp(&(&b.group, b.began.at)));
    accounts.dedup_by(|later, first| {
        let were_told_apart = first.origin.min(later.origin) == Origin::Announced;
        let overlap = later.began.at <= first.last_seen && !were_told_apart;
        let is_same = first.group == later.group && (first.id == later.id || overlap);
        if is_same {
            first.absorb(std::mem::take(later));
        }
        is_same
    });
    accounts.sort_by_key(|incident| incident.began.at);
    accounts
}

#[cfg(test)]
mod tests;
