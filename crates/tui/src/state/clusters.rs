//! How each of the clusters that can be switched to is doing.

use lagtop_watch::{
    lag::{Severity, View},
    monitor::Feed,
};

use super::State;

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterRow {
    pub name: String,
    pub health: Health,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Unopened,
    Connecting,
    /// With the reason.
    Offline(String),
    Watched(Problems),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Problems {
    pub count: usize,
    /// Among the groups that are not abandoned.
    pub worst: Option<Severity>,
}

impl Problems {
    pub fn of(view: &View) -> Self {
        let live = view.groups.iter().filter(|group| !group.abandoned);
        Self {
            count: live.clone().filter(|group| group.is_problem()).count(),
            worst: live.map(|group| group.verdict.severity()).max(),
        }
    }
}

impl Health {
    pub fn of(feed: &Feed) -> Self {
        match (&feed.error, &feed.view) {
            (Some(error), _) => Self::Offline(error.clone()),
            (None, Some(view)) => Self::Watched(Problems::of(view)),
            (None, None) => Self::Connecting,
        }
    }
}

impl State {
    /// The other watched clusters that have a problem, or cannot be seen.
    pub fn troubled_clusters(&self) -> impl Iterator<Item = &ClusterRow> {
        let others = self.clusters.iter();
        let others = others.filter(|cluster| cluster.name != self.source.name);
        others.filter(|cluster| match cluster.health {
            Health::Offline(_) => true,
            Health::Watched(problems) => problems.count > 0,
            Health::Unopened | Health::Connecting => false,
        })
    }
}
