//! A closer look at a timeline's incidents, for a post-mortem. The commits have been read; only log ends are added.

use std::{cmp::Reverse, collections::HashSet, time::Duration};

use lagtop_client::cluster::Cluster;
use lagtop_common::model::{GroupId, GroupKind, GroupSnapshot, Rebalance, Timestamp};

use super::{
    Incident, Settings, Timeline,
    as_of::{Present, looks_before},
    incidents::join,
    timeline::{follow, round_step},
};
use crate::{
    lag::{self, CLOCK_SLACK, GroupView, PAGE_AFTER, Past, USUAL_LOOKS, View, Waits},
    past::{self, Ask, Budget},
};

/// So many incidents get a closer look: the worst, and of equals the longest.
pub const MAX_REVIEWS: usize = 10;
/// An incident and its margins are cut into between so many steps: fewer where there are many partitions.
const STEPS: (usize, usize) = (12, 90);
const LEAST_MARGIN: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Review {
    pub incident: Incident,
    /// The group's lag around it.
    pub chart: Timeline,
    /// The group and those near it, when its lag was highest. `None` where that cannot be rebuilt.
    pub peak: Option<View>,
    pub waits: Option<Waits>,
    /// In the time of the chart, oldest first. `None` where they are not known for all of the incident.
    pub rebalances: Option<Vec<Rebalance>>,
}

impl Review {
    pub fn group(&self) -> Option<&GroupView> {
        self.peak.as_ref()?.group(self.incident.group.as_ref()?)
    }

    /// A record that waits longer is late: the group's `max_age`, or else what is usual, as far as stamps can tell.
    pub fn limit(&self) -> Duration {
        let usual = |group: &GroupView| {
            let seconds = group.usual.age?.as_secs_f64().ceil();
            Some(Duration::from_secs_f64(seconds).max(CLOCK_SLACK))
        };
        let limit = (self.group()).and_then(|group| group.max_age.or_else(|| usual(group)));
        limit.unwrap_or(PAGE_AFTER)
    }

    fn count(&mut self, present: &Present, past: &Past, horizon: Timestamp) {
        let end = self.incident.end.map_or(horizon, |end| end.at);
        let (trouble, known) = (self.incident.began.at..end, (&present.snapshot, past));
        let count = |group| Waits::of(group, known, trouble, horizon, self.limit());
        self.waits = self.group().and_then(count);
    }
}

impl Timeline {
    /// In the order in which they began. Each takes its share of the lookups that the command has left.
    pub async fn review(&mut self, cluster: &dyn Cluster, settings: &Settings) -> Vec<Review> {
        let lasted = |it: &Incident| it.end.map_or(self.until, |end| end.at).since(it.began.at);
        let mut chosen = self.incidents.clone();
        chosen.sort_by_key(|it| Reverse((it.verdict, lasted(it))));
        chosen.truncate(MAX_REVIEWS);
        chosen.sort_by_key(|it| it.began.at);
        let (mut recalled, mut reviews) = (self.recalled.take(), Vec::new());
        for (left, incident) in (1..=chosen.len()).rev().zip(chosen) {
            let mut review = Review {
                chart: self.around(&incident, None, STEPS.1),
                incident,
                peak: None,
                waits: None,
                rebalances: None,
            };
            if let Some((present, past)) = &mut recalled {
                let whole = settings.budget.as_ref();
                let lookups = whole.map_or(settings.past.max_lookups, |it| it.lookups());
                let budget = Budget::new(0, lookups / left, PATIENCE).part_of(whole);
                let known = (&*present, past);
                (self.look_closer(&mut review, known, cluster, settings, &budget)).await;
            }
            if let Some((store, id)) = settings.store.as_ref().zip(review.incident.group.as_ref()) {
                store.add_lag(&mut review.chart, |other| other == id.as_str());
            }
            reviews.push(review);
        }
        reviews
    }

    /// An empty chart for an incident, whose backlog lasted until it was `cleared`.
    fn around(&self, incident: &Incident, cleared: Option<Timestamp>, steps: usize) -> Self {
        let (began, end) = (incident.began.at, incident.end.map(|end| end.at));
        let end = end.unwrap_or(self.until).max(cleared.unwrap_or(began));
        let margin = (end.since(began) / 5).max(LEAST_MARGIN);
        let (since, until) = (began - margin, (end + margin).min(self.until));
        let step = round_step(until.since(since) / steps as u32);
        Self::empty(since, until, step, self.cluster_id.clone())
    }

    async fn look_closer(
        &self,
        review: &mut Review,
        (present, past): (&Present, &mut Past),
        cluster: &dyn Cluster,
        settings: &Settings,
        budget: &Budget,
    ) -> Option<()> {
        let (id, snapshot) = (review.incident.group.clone()?, &present.snapshot);
        let (group, edge) = (snapshot.group(&id)?, past.groups.get(&id)?.edge);
        let look_up = async |mut looks: Vec<Timestamp>, past: &mut Past| {
            // Before the edge, log ends have been found untrue, or there are no commits to go with them.
            looks.retain(|at| *at < snapshot.taken_at && edge.is_none_or(|edge| edge.at <= *at));
            let ask = Ask {
                groups: vec![id.clone()],
                looks,
                ..Ask::default()
            };
            past.absorb(Past {
                ends: past::read_ends(cluster, snapshot, &ask, budget).await,
                ..Past::default()
            });
        };

        let peak = review.incident.peak_at.min(self.until);
        look_up(looks_before(peak).chain([peak]).collect(), past).await;
        let near = self.near(group, present, peak);
        let is_near = |other: &GroupId| near.contains(other);
        let (view, _) = (present.view_at(cluster, past, settings, peak, is_near)).await;
        review.peak = Some(view);
        // A first count finds how long the backlog outlasted the incident.
        let later = self
            .incidents
            .iter()
            .filter(|it| it.group.as_ref() == Some(&id));
        let mut later = later.map(|it| it.began.at);
        let next = later.find(|at| *at > review.incident.began.at);
        let horizon = next.unwrap_or(self.until);
        review.count(present, past, horizon);

        let cleared = review.waits.and_then(|it| it.last_late);
        let affordable = budget.lookups() / 4 * 3 / group.commits.len().max(1);
        let steps = (affordable * 2 / 3).saturating_sub(USUAL_LOOKS.len());
        let mut chart = self.around(&review.incident, cleared, steps.clamp(STEPS.0, STEPS.1));
        let known = past.groups.get(&id)?;
        if known.whole.len() > 1 && !known.is_whole(chart.since, chart.until) {
            // The commits were only sampled, at the timeline's own points.
            let mut before = self.times.iter().rev();
            let until = before.find(|at| **at <= chart.until + self.step && **at > chart.since);
            let until = until.copied().unwrap_or(chart.until);
            chart = Self::empty(chart.since, until, self.step, chart.cluster_id);
        }
        let is_logged = !matches!(group.kind, GroupKind::Streams | GroupKind::Share)
            && (known.whole_since()).is_some_and(|since| since <= review.incident.began.at);
        let mut rebalances = lag::rebalances(&id, &known.generations);
        rebalances.retain(|it| (chart.since..=chart.until).contains(&it.finished_at));
        review.rebalances = is_logged.then_some(rebalances);

        let first = review.incident.began.at - review.limit();
        look_up([&chart.times[..], &[first]].concat(), past).await;
        let memory = present.memories(past).find(|it| it.group.id == id)?;
        let thresholds = &settings.thresholds;
        let (line, mut finer) = follow(cluster, memory, &chart.times, thresholds, &mut 0).await;
        finer.retain(|it| it.touches(peak, peak));
        finer.insert(0, review.incident.clone());
        if let [both] = &join(finer)[..] {
            review.incident = both.clone();
        }
        review.count(present, past, horizon.min(chart.until));
        chart.lines.push(line);
        review.chart = chart;
        Some(())
    }

    /// The groups that a cause may speak of: they read the same topics, or were in trouble too.
    fn near(&self, group: &GroupSnapshot, present: &Present, at: Timestamp) -> HashSet<GroupId> {
        let shares = |other: &&GroupSnapshot| {
            (other.commits.iter()).any(|it| group.commit(&it.partition).is_some())
        };
        let readers = present.snapshot.groups.iter().filter(shares);
        let troubled = self.incidents.iter().filter(|it| it.touches(at, at));
        let troubled = troubled.filter_map(|it| it.group.clone());
        readers.map(|it| it.id.clone()).chain(troubled).collect()
    }
}
