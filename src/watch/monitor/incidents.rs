//! Joins one group's verdicts, moment after moment, into incidents.

use super::timeline::Point;
use crate::{
    common::model::Timestamp,
    watch::lag::{Began, Bound, GroupView, Severity, Verdict},
};

#[derive(Clone, Debug)]
pub struct Incident {
    pub verdict: Verdict,
    pub began: Began,
    /// `None` if it lasts to the end of the period. About, it was over by then; at least, it still held then.
    pub until: Option<(Timestamp, Bound)>,
    /// The highest of the points, so the true peak is at least this.
    pub peak_lag: Option<u64>,
    /// Of the last moment at which it held.
    pub evidence: String,
    last_seen: Timestamp,
}

#[derive(Default)]
pub(super) struct Incidents(Vec<Incident>);

impl Incidents {
    pub fn would_open(&self, group: &GroupView) -> bool {
        let goes_on = |last: &Incident| last.until.is_none() && last.verdict == group.verdict;
        trouble(group).is_some() && !self.0.last().is_some_and(goes_on)
    }

    /// `group` is `None` where nothing is known of that moment.
    pub fn add(&mut self, at: Timestamp, group: Option<&GroupView>) {
        let found = group.and_then(|group| Some((group, trouble(group)?)));
        if let Some(last) = self.0.last_mut() {
            // What began before it was last seen is the same trouble, whatever lay in between.
            if let Some((group, began)) = found
                && group.verdict == last.verdict
                && (began.at <= last.last_seen
                    || (last.until.is_none() && began.bound != Bound::Exact))
            {
                if last.began.bound == Bound::AtLeast && began.at < last.began.at {
                    last.began = began;
                }
                (last.until, last.last_seen) = (None, at);
                return last.evidence.clone_from(&group.evidence);
            }
            let is_known = group.is_some_and(|it| it.verdict != Verdict::Unknown && !it.abandoned);
            let over_by = found.map_or(at, |(_, next)| next.at.max(last.last_seen));
            last.until.get_or_insert(match is_known {
                true => (over_by, Bound::About),
                false => (last.last_seen, Bound::AtLeast),
            });
        }
        self.0.extend(found.map(|(group, began)| Incident {
            verdict: group.verdict,
            began,
            until: None,
            peak_lag: None,
            evidence: group.evidence.clone(),
            last_seen: at,
        }));
    }

    pub fn finish(mut self, points: &[Point]) -> Vec<Incident> {
        for incident in &mut self.0 {
            let during = incident.began.at..=incident.last_seen;
            let points = points.iter().filter(|point| during.contains(&point.at));
            incident.peak_lag = points.filter_map(Point::records).max();
        }
        self.0
    }
}

fn trouble(group: &GroupView) -> Option<Began> {
    (group.verdict.severity() >= Severity::Warning && !group.abandoned).then_some(group.began)
}
