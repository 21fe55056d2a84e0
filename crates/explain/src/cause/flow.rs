//! How fast a group that is behind reads, beside how fast its records come.
//!
//! Only a member with a backlog shows its limit: one that keeps up reads whatever comes. And a partition's own
//! rate says little, since such a member reads its partitions in turns. So paces are by member, over a minute or two.

use std::time::Duration;

pub use lagtop_common::model::human::per_time as per_second;
use lagtop_common::model::{MemberRef, Timestamp};
use lagtop_watch::lag::{Bound, PartitionView};

use super::{Case, PACE_WINDOWS, arrivals::Arrivals};

/// A line through the lag needs this much watching.
const SHORTEST_WATCH: Duration = Duration::from_secs(15);
const WATCHED_POINTS: usize = 30;

pub struct Flow<'a> {
    /// The members that have a backlog.
    pub busy: Vec<Reader<'a>>,
    /// Those that keep up.
    pub others: Vec<Reader<'a>>,
    pub window: Duration,
    /// The paces are from the commits themselves, and each member's own.
    pub is_exact: bool,
}

pub struct Reader<'a> {
    /// `None` for a job that uses `assign()`.
    pub member: Option<MemberRef>,
    /// Without those that are stuck.
    pub rows: Vec<&'a PartitionView>,
    /// Records a second.
    pub reads: f64,
    pub arrives: f64,
}

impl<'a> Flow<'a> {
    /// `None` if no member has a backlog, or no pace is known yet.
    pub fn of(case: &Case<'a>) -> Option<Self> {
        let (behind, still) = (case.behind(), case.still());
        let is_among = |rows: &[&PartitionView], row| rows.iter().any(|it| std::ptr::eq(*it, row));
        let is_read = |row: &&'a PartitionView| {
            row.lag.records().is_some() && (is_among(&behind, *row) || !is_among(&still, *row))
        };
        let mut rows = Vec::from_iter(case.rows().filter(is_read));
        rows.sort_by_key(|row| row.owner);
        let window = window(case);
        let (mut busy, mut others) = (Vec::new(), Vec::new());
        for rows in rows.chunk_by(|a, b| a.owner == b.owner) {
            let arrives = arrival(case, rows, window)?;
            let reader = Reader {
                member: case.owner(rows[0]).map(MemberRef::from),
                rows: rows.to_vec(),
                reads: arrives,
                arrives,
            };
            match rows.iter().any(|row| is_among(&behind, *row)) {
                true => busy.push(reader),
                false => others.push(reader),
            }
        }
        let paces = busy.iter().map(|it| committed_pace(case, &it.rows, window));
        let paces: Option<Vec<f64>> = paces.collect();
        let is_exact = paces.is_some();
        let paces = paces.or_else(|| watched_paces(case, &busy, &rows))?;
        (busy.iter_mut().zip(paces)).for_each(|(reader, pace)| reader.reads = pace);
        (!busy.is_empty()).then_some(Self {
            busy,
            others,
            window,
            is_exact,
        })
    }

    /// The rows of the members that have a backlog.
    pub fn rows(&self) -> Vec<&'a PartitionView> {
        self.busy.iter().flat_map(|it| it.rows.clone()).collect()
    }

    pub fn reads(&self) -> f64 {
        self.busy.iter().map(|it| it.reads).sum()
    }

    pub fn arrives(&self) -> f64 {
        self.busy.iter().map(|it| it.arrives).sum()
    }

    /// What one member manages.
    pub fn pace(&self) -> f64 {
        self.reads() / self.busy.len() as f64
    }

    pub fn lag(&self) -> f64 {
        let lags = self.rows().into_iter().filter_map(|row| row.lag.records());
        lags.map(|lag| lag as f64).sum()
    }

    pub fn falls_behind(&self) -> bool {
        self.busy.iter().any(|it| it.reads < it.arrives)
    }
}

/// The longest in which neither the members changed nor the trouble began.
fn window(case: &Case) -> Duration {
    let began = (case.group.trouble_began()).filter(|began| began.bound == Bound::About);
    let rebalanced = case.rebalances().next_back().map(|it| it.finished_at);
    let leapt = case.group.leaps.last().map(|leap| leap.at);
    let changed = began.map(|it| it.at).max(rebalanced).max(leapt);
    let calm = changed.map_or(Duration::MAX, |at| case.now().since(at));
    let fitting = PACE_WINDOWS.into_iter().find(|it| it.mul_f32(1.2) <= calm);
    fitting.unwrap_or(PACE_WINDOWS[PACE_WINDOWS.len() - 1])
}

/// Records a second, of late.
pub fn arrival(case: &Case, rows: &[&PartitionView], window: Duration) -> Option<f64> {
    let by_stamps =
        Arrivals::of(case, rows).and_then(|it| it.rate(case.now() - window, case.now()));
    let watched = || {
        rows.iter()
            .map(|it| Some(f64::from(it.rates.produced?)))
            .sum()
    };
    // Records whose stamps run behind seem not to come at all.
    (by_stamps.filter(|rate| *rate > 0.0))
        .or_else(watched)
        .or(by_stamps)
}

/// From the member's last commit before the window to its last one in it.
fn committed_pace(case: &Case, rows: &[&PartitionView], window: Duration) -> Option<f64> {
    let past = &case.facts.commits;
    let last_commit_by = |time: Timestamp| {
        let commits = rows.iter().flat_map(|row| past.commits_of(&row.partition));
        commits.map(|it| it.at).filter(|at| *at <= time).max()
    };
    let pace = |window: Duration| {
        let from = last_commit_by(case.now() - window)?;
        let to = last_commit_by(case.now()).filter(|to| to.since(from) >= window / 2)?;
        let read = |row: &&PartitionView| {
            let [then, now] =
                [from, to].map(|at| past.commit_at(&row.partition, at, row.committed));
            now?.checked_sub(then?)
                .filter(|it| *it >= 0)
                .map(|it| it as f64)
        };
        Some(rows.iter().map(read).sum::<Option<f64>>()? / to.since(from).as_secs_f64())
    };
    let windows = PACE_WINDOWS.into_iter();
    windows.filter(|it| *it <= window).find_map(pace)
}

/// Where past commits are hidden: what arrives less the slope of the group's lag, shared evenly.
fn watched_paces(case: &Case, busy: &[Reader], read: &[&PartitionView]) -> Option<Vec<f64>> {
    let by_slope = || {
        let since = case.view.history.start()?.max(case.group.known_since);
        let watched = case.now().since(since).min(window(case));
        let is_whole = read.len() == case.rows().count();
        let rise = lag_slope(case, watched).filter(|_| is_whole && watched >= SHORTEST_WATCH)?;
        let rows = Vec::from_iter(busy.iter().flat_map(|it| it.rows.clone()));
        let reads = (arrival(case, &rows, watched)? - rise).max(0.0);
        Some(vec![reads / busy.len() as f64; busy.len()])
    };
    let by_rates = |reader: &Reader| {
        let rates = reader.rows.iter().map(|row| row.rates.consumed);
        rates.map(|rate| Some(f64::from(rate?))).sum()
    };
    // Rates are measured from commit to commit, which is better unless partitions are read in turns.
    let lately = case.now() - case.thresholds.stalled_after() / 2;
    let mut rows = busy.iter().flat_map(|it| &it.rows);
    // Between two commits the lag of any consumer rises.
    let has_a_rate = |it: &Reader| it.rows.iter().any(|row| row.rates.consumed > Some(0.0));
    match rows.all(|row| row.last_advance > Some(lately)) {
        _ if !busy.iter().all(has_a_rate) => None,
        true => busy.iter().map(by_rates).collect(),
        false => by_slope(),
    }
}

/// By least squares, which evens out the saw of the commits.
fn lag_slope(case: &Case, span: Duration) -> Option<f64> {
    let lags = (case.view.history).lag(case.group.series, case.now(), span, WATCHED_POINTS);
    let step = span.as_secs_f64() / WATCHED_POINTS as f64;
    let known = (0..)
        .zip(lags)
        .filter_map(|(it, lag)| Some((f64::from(it) * step, lag?)));
    let points = Vec::from_iter(known);
    let middle = points.iter().map(|(at, _)| at).sum::<f64>() / points.len() as f64;
    let spread: f64 = points.iter().map(|(at, _)| (at - middle).powi(2)).sum();
    let tilt: f64 = points.iter().map(|(at, lag)| (at - middle) * lag).sum();
    (spread > 0.0).then(|| tilt / spread)
}
