//! How much of a cluster cannot be seen, and for how long.

use std::time::Duration;

use lagtop_common::model::{Timestamp, Unknown, human::counted, text::printable};

use crate::lag::{Lag, View};

/// The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blindness {
    /// The cluster answers, but withholds a group that matters.
    Withheld,
    #[default]
    Partial,
    /// Polls fail.
    Total,
    /// Another cluster answers at its address.
    Replaced,
}

impl Blindness {
    pub const ALL: [Self; 4] = [Self::Withheld, Self::Partial, Self::Total, Self::Replaced];

    /// Its name in an outbox.
    pub fn name(self) -> &'static str {
        match self {
            Self::Withheld => "withheld",
            Self::Partial => super::OUT_OF_SIGHT,
            Self::Total => "unreachable",
            Self::Replaced => "replaced",
        }
    }
}

/// Of one degree of blindness, or worse.
#[derive(Clone, Copy, Default)]
struct Gauge {
    /// Blind time, less half of the time with sight: a glimpse does not make up for an outage.
    debt: Duration,
    since: Timestamp,
    last: Option<Timestamp>,
}

#[derive(Clone, Default)]
pub(super) struct Sight {
    gauges: [Gauge; Blindness::ALL.len()],
    present: Option<Blindness>,
}

impl Sight {
    /// Takes a poll, `pause` after the one before. No debt grows beyond `limit`.
    pub fn follow(
        &mut self,
        at: Timestamp,
        pause: Duration,
        now: Option<Blindness>,
        limit: Duration,
    ) {
        let before = std::mem::replace(&mut self.present, now);
        for (degree, gauge) in Blindness::ALL.map(Some).into_iter().zip(&mut self.gauges) {
            if before >= degree {
                gauge.debt = (gauge.debt + pause).min(limit);
            } else {
                gauge.debt = gauge.debt.saturating_sub(pause / 2);
                if gauge.debt.is_zero() {
                    gauge.since = at;
                }
            }
            if now >= degree || gauge.last.is_none_or(|last| last > at) {
                gauge.last = Some(at);
            }
        }
    }

    pub fn debt(&self, degree: Blindness) -> Duration {
        self.gauges[degree as usize].debt
    }

    /// How long it has been better than this.
    pub fn free_of(&self, degree: Blindness, now: Timestamp) -> Duration {
        now.since(self.gauges[degree as usize].last.unwrap_or(now))
    }

    pub fn since(&self) -> Timestamp {
        self.gauges[0].since
    }

    /// The next incident does not reach back into one that is over.
    pub fn begin_again(&mut self, at: Timestamp) {
        self.gauges[0].since = at;
    }
}

/// Why trouble could go unnoticed, although the poll succeeded.
pub(super) fn blind_spot(view: &View) -> Option<String> {
    if let Some(gap) = view.gaps.first() {
        return Some(format!("groups may be missing: {}", printable(gap)));
    }
    let groups = view.groups.iter().filter(|group| !group.abandoned);
    let mut unread = groups.filter_map(|group| {
        let read = group.partitions.iter().filter(|row| !row.no_longer_read);
        let rows = read.filter_map(|row| match &row.lag {
            Lag::Unknown(why) => Some(why),
            _ => None,
        });
        // Rights are often withheld on purpose, so they count only for groups that matter.
        (group.unknown.iter().chain(rows)).find(|why| matches!(why, Unknown::Unavailable(_)))
    });
    let why = unread.next()?;
    let groups = counted(unread.count() + 1, "group");
    Some(format!("the lag of {groups} cannot be read: {why}"))
}
