//! Groups' lag over a period, and their incidents: each point is a moment that the analyzer has judged.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use lagtop_client::cluster::{Cluster, ClusterError};
use lagtop_common::model::{GroupId, Timestamp};

use super::{
    Settings,
    as_of::{Present, judge, looks_before, probe},
    incidents::{Incident, Incidents, Origin, join},
};
use crate::{
    lag::{Bound, Past, Thresholds, USUAL_LOOKS},
    past::moment::{Blank, Memory},
};

/// How far back history is told, unless someone says.
pub const USUAL_SPAN: Duration = Duration::from_hours(1);
pub const MAX_POINTS: u32 = 2_000;
pub const MAX_GROUPS: usize = 500;
/// Left to choose, a period is cut into between so many steps: fewer where there are many partitions.
const USUAL_STEPS: (usize, usize) = (12, 120);
const ROUND_STEP_SECONDS: [u64; 17] = [
    1, 2, 5, 10, 15, 30, 60, 120, 180, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200,
];
const DAY_SECONDS: u64 = 86_400;
/// Each moment replays this many commits of each partition.
const MAX_COMMITS: usize = 400;
/// For this many moments that seem to open an incident, the waiting records are read.
const MAX_PROBES: usize = 200;

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub since: Timestamp,
    /// `None` is the present.
    pub until: Option<Timestamp>,
    pub step: Option<Duration>,
}

#[derive(Debug)]
pub struct Timeline {
    pub since: Timestamp,
    pub until: Timestamp,
    pub step: Duration,
    /// Of every line's points.
    pub(super) times: Vec<Timestamp>,
    pub(super) cluster_id: Option<String>,
    /// Sorted by group.
    pub lines: Vec<Line>,
    /// In the order in which they began.
    pub incidents: Vec<Incident>,
    /// Groups beyond [`MAX_GROUPS`]: the least behind.
    pub left_out: usize,
    /// Why groups may be absent.
    pub gaps: Vec<String>,
    /// What it was rebuilt from, if the cluster answered.
    pub(super) recalled: Option<(Present, Past)>,
}

impl Timeline {
    pub(super) fn empty(
        since: Timestamp,
        until: Timestamp,
        step: Duration,
        cluster_id: Option<String>,
    ) -> Self {
        Self {
            since,
            until,
            step,
            times: times(since, until, step),
            cluster_id,
            lines: Vec::new(),
            incidents: Vec::new(),
            left_out: 0,
            gaps: Vec::new(),
            recalled: None,
        }
    }

    /// For a cluster that does not answer, to be filled from the store.
    pub fn unanswered(period: Period, cluster_id: String) -> Self {
        let until = period.until.unwrap_or_else(Timestamp::now);
        let usual = round_step(until.since(period.since) / USUAL_STEPS.1 as u32);
        let step = period.step.unwrap_or(usual);
        Self::empty(period.since, until, step, Some(cluster_id))
    }

    pub fn cluster_id(&self) -> Option<&str> {
        self.cluster_id.as_deref()
    }
}

#[derive(Debug)]
pub struct Line {
    pub group: GroupId,
    /// Oldest first.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub at: Timestamp,
    pub lag: Result<(u64, Bound), Blank>,
    /// It was seen, and not rebuilt.
    pub is_observed: bool,
}

impl Point {
    pub fn records(&self) -> Option<u64> {
        self.lag.ok().map(|(lag, _)| lag)
    }
}

/// The scope must cover `__consumer_offsets`.
pub async fn retrace(
    cluster: &dyn Cluster,
    settings: &Settings,
    period: Period,
) -> Result<Timeline, ClusterError> {
    let mut present = Present::take(cluster, settings).await?;
    let left_out = present.groups.len().saturating_sub(MAX_GROUPS);
    present.groups.truncate(MAX_GROUPS);
    let now = present.snapshot.taken_at;
    let (since, until) = (period.since, period.until.map_or(now, |it| it.min(now)));
    let step = period.step.unwrap_or_else(|| {
        let steps = affordable_steps(&present, settings.past.max_lookups);
        round_step(until.since(since) / steps as u32)
    });
    let times = times(since, until, step);
    // The first point needs a past of its own, and the last should be judged as finely as the present is.
    let around = looks_before(times[0]).step_by(2).chain(looks_before(until));
    let looks = around.chain(times.iter().copied().filter(|at| *at < now));
    let past = present
        .recall(cluster, settings, looks.collect(), until)
        .await;

    let (mut lines, mut incidents, mut probes_left) = (Vec::new(), Vec::new(), MAX_PROBES);
    for memory in present.memories(&past) {
        let thresholds = &settings.thresholds;
        let (line, found) = follow(cluster, memory, &times, thresholds, &mut probes_left).await;
        lines.push(line);
        incidents.extend(found);
    }
    lines.sort_by(|a, b| a.group.cmp(&b.group));
    Ok(Timeline {
        since,
        until,
        step,
        times,
        cluster_id: present.snapshot.cluster_id.clone(),
        lines,
        incidents: join(incidents),
        left_out,
        gaps: present.snapshot.gaps.clone(),
        recalled: Some((present, past)),
    })
}

pub(super) async fn follow(
    cluster: &dyn Cluster,
    memory: Memory<'_>,
    times: &[Timestamp],
    thresholds: &Thresholds,
    probes_left: &mut usize,
) -> (Line, Vec<Incident>) {
    let (mut points, mut incidents) = (Vec::new(), Incidents::new(thresholds, Origin::Rebuilt));
    let key = Some(memory.group.id.clone());
    // They hold for as long as neither the commits nor the log ends move.
    let mut last_probed = None;
    for &at in times {
        let is_observed = at >= memory.snapshot.taken_at;
        let mut judged = None;
        let lag = match memory.moment(at, MAX_COMMITS) {
            Ok(mut moment) => {
                let snapshot = &moment.observation.snapshot;
                let place = (snapshot.groups[0].commits.clone(), snapshot.topics.clone());
                let probed = last_probed.take().filter(|(then, _)| *then == place);
                if let Some((_, probes)) = &probed {
                    moment.observation.probes.clone_from(probes);
                }
                last_probed = probed;
                let (mut group, _) = judge(&moment, thresholds);
                let goes_on = |it: &Arc<Incident>| it.end.is_none() && it.verdict >= group.verdict;
                let is_due = last_probed.is_none()
                    && group.conditions.is_due()
                    && !group.abandoned
                    && !incidents.open.get(&key).is_some_and(goes_on);
                // The end gets all the care that `why` would give it, so that the two agree.
                let is_end = times.last() == Some(&at) && group.total.lag != Some(0);
                if is_end || (is_due && *probes_left > 0) {
                    *probes_left = probes_left.saturating_sub(usize::from(!is_end));
                    probe(cluster, &mut moment).await;
                    (group, _) = judge(&moment, thresholds);
                    last_probed = Some((place, moment.observation.probes));
                }
                let group = judged.insert(group);
                match (moment.partly, group.total.lag) {
                    (None, Some(lag)) => Ok((lag, group.precision())),
                    (blank, _) => Err(blank.unwrap_or(Blank::Unavailable)),
                }
            }
            Err(blank) => Err(blank),
        };
        // Unlike polls, points can lie so far apart that one trouble has ended and another begun.
        let began = judged.as_ref().and_then(|group| group.trouble_began());
        let began = began.filter(|began| began.bound == Bound::Exact);
        let is_over = |it: &Arc<Incident>| {
            began.is_some_and(|began| began.at > it.last_seen + thresholds.resolved_after)
        };
        if judged.is_none() || incidents.open.get(&key).is_some_and(is_over) {
            incidents.close(&key);
        }
        if let Some(group) = &judged {
            incidents.add(at, group);
        }
        points.push(Point {
            at,
            lag,
            is_observed,
        });
    }
    if (incidents.open.get(&key)).is_some_and(|it| times.last() != Some(&it.last_seen)) {
        incidents.close(&key);
    }
    let group = memory.group.id.clone();
    (Line { group, points }, incidents.all().cloned().collect())
}

fn affordable_steps(present: &Present, lookups: usize) -> usize {
    let groups = (present.groups.iter()).filter_map(|id| present.snapshot.group(id));
    let partitions = groups.flat_map(|it| &it.commits).map(|it| &it.partition);
    // The rest goes to samples of the commits, and to their pauses.
    let looks = lookups / 4 * 3 / BTreeSet::from_iter(partitions).len().max(1);
    (looks.saturating_sub(USUAL_LOOKS.len() * 2)).clamp(USUAL_STEPS.0, USUAL_STEPS.1)
}

pub(super) fn round_step(least: Duration) -> Duration {
    let mut round = ROUND_STEP_SECONDS.into_iter();
    let seconds = round.find(|seconds| *seconds >= least.as_secs_f64().round() as u64);
    Duration::from_secs(seconds.unwrap_or(least.as_secs().next_multiple_of(DAY_SECONDS)))
}

/// Round times, so that two runs can be laid side by side, and then the end.
fn times(since: Timestamp, until: Timestamp, step: Duration) -> Vec<Timestamp> {
    let step_ms = i64::try_from(step.as_millis()).unwrap_or(i64::MAX).max(1);
    let to_round = (step_ms - since.0.rem_euclid(step_ms)) % step_ms;
    let first = Timestamp(since.0.saturating_add(to_round));
    // Times are shown to the second, and no two may look the same.
    let is_early = |at: &Timestamp| at.0.div_euclid(1_000) < until.0.div_euclid(1_000);
    let round = std::iter::successors(Some(first), |at| Some(*at + step)).take_while(is_early);
    round.take(MAX_POINTS as usize + 1).chain([until]).collect()
}
