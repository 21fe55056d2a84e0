//! Incidents, and the lag that the history store has kept from before this dashboard.

use std::{sync::Arc, time::Duration};

use lagtop_common::model::{GroupId, Timestamp};
use lagtop_watch::{
    lag::GroupView,
    monitor::{Block, Incident, Silence},
};

use super::{State, Tab};
use crate::widgets::window::Window;

/// An incident's chart has a quarter of its length on either side, and at least this.
const LEAST_MARGIN: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Kept {
    /// Newest first; `None` until they have been read.
    pub incidents: Option<Vec<Arc<Incident>>>,
    /// How far a recording has been searched, until all of it has.
    pub searched_until: Option<Timestamp>,
    pub asked_at: Option<Timestamp>,
    /// Those in force.
    pub silences: Vec<Silence>,
    pub lag: Option<Block>,
    /// What `lag` was last asked for, and whether the answer is still to come.
    pub lag_asked: Option<(Vec<GroupId>, Window)>,
    pub is_reading_lag: bool,
    /// The past moment that is being rebuilt.
    pub wanted_moment: Option<Timestamp>,
    /// The view on screen is of a past moment, and paused.
    pub shows_moment: bool,
}

/// A group's lag in equal parts of a window.
pub struct Sampled {
    pub values: Vec<Option<f64>>,
    /// For each: it comes from the cluster's past, and nobody watched it.
    pub rebuilt: Vec<bool>,
}

impl State {
    /// What this dashboard saw; or else what was kept; or else what the cluster remembers.
    pub fn lag_of(&self, id: &str, window: Window, buckets: usize) -> Sampled {
        let history = &self.view.history;
        let mut values = self.view.group(id).map_or(vec![None; buckets], |group| {
            let rebuilt = group.rebuilt.as_ref().map(|it| &it.total);
            window.sample(history, group.series, rebuilt, buckets)
        });
        let unwatched = window.unwatched(history, buckets);
        let mut rebuilt = Vec::from_iter((0..buckets).map(|bucket| bucket < unwatched));
        if let Some(block) = &self.kept.lag {
            for (bucket, period) in window.periods(buckets).enumerate() {
                if (rebuilt[bucket] || values[bucket].is_none())
                    && let Some(seen) = block.over(values[bucket].map(|lag| lag as u64), id, period)
                {
                    (values[bucket], rebuilt[bucket]) = (Some(seen.lag as f64), false);
                }
            }
        }
        Sampled { values, rebuilt }
    }

    pub fn silence_of(&self, group: &GroupId) -> Option<&Silence> {
        Silence::covering(&self.kept.silences, group).filter(|_| !self.kept.shows_moment)
    }

    pub fn incident(&self) -> Option<&Incident> {
        let selected = self.lists.incidents.selected();
        selected
            .filter(|_| self.tab == Tab::Incidents)
            .map(|it| &**it)
    }

    pub fn window_on(&self, incident: &Incident) -> Window {
        let (from, to) = (
            incident.began.at,
            incident.end.map_or(incident.last_seen, |end| end.at),
        );
        let margin = (to.since(from) / 4).max(LEAST_MARGIN);
        let end = (to + margin).min(self.view.taken_at.max(to));
        Window {
            end,
            span: end.since(from - margin),
        }
    }

    pub(super) fn list_incidents(&mut self) {
        let filter = self.needle();
        let is_shown = |it: &&Arc<Incident>| {
            let then = GroupView {
                verdict: it.verdict,
                ..GroupView::default()
            };
            let name = it.group.as_deref().unwrap_or("cluster");
            filter.shows(name, [], [&then]) && (!self.only_problems || it.end.is_none())
        };
        let rows = self.kept.incidents.iter().flatten().filter(is_shown);
        (self.lists.incidents).replace(rows.cloned().collect(), |a, b| a.id == b.id);
    }
}
