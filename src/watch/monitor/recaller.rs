//! Decides what to read of the cluster's past, and reads it beside the polls.
//!
//! A start goes from cheap to dear: the last minutes of every group, then the last hour of those in trouble,
//! then the chart on screen, then when the stopped groups stopped. Each step chooses by the view that the
//! one before led to.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::task::JoinSet;

use crate::{
    common::model::{
        Commit, GroupId, Snapshot, Timestamp, TopicName, TopicPartition, TopicSnapshot,
    },
    watch::{
        cluster::Cluster,
        lag::{GroupView, PartitionView, Past, PastEnd, USUAL_LOOKS, Verdict, View},
        past::{self, Ask, Budget, Limits},
    },
};

/// Long enough for a storm, and for two commits of a group that makes one a minute.
const RECENT: Duration = Duration::from_secs(150);
/// Where commits are hidden, the log ends of this long ago show whose records have waited too long.
const SUSPECT_AGE: Duration = Duration::from_secs(75);
/// Commits are read from this long before the first time that is wanted.
const LEAD: Duration = Duration::from_secs(30);
/// The most groups for which one step seeks the time when a commit stopped.
const MAX_UNDATED: usize = 128;
/// The last hour is rebuilt for this many partitions of troubled groups, however many share a log.
const MAX_TROUBLED_ROWS: usize = 5_000;
const CHART_POINTS: u32 = 60;
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Recent,
    Troubled,
    Chart,
    Stopped,
}

impl Step {
    /// Its sixteenths of the limits: of the bytes, and of the lookups. The first chart is part of a start.
    fn share(self) -> (usize, usize) {
        match self {
            Self::Recent => (4, 2),
            Self::Troubled => (6, 9),
            Self::Chart => (2, 4),
            Self::Stopped => (4, 1),
        }
    }
}

pub struct Recaller {
    limits: Limits,
    /// What is left of the start, the next step last.
    steps: Vec<Step>,
    running: JoinSet<(Past, usize)>,
    /// Whether the last read to begin was a step of the start.
    is_start: bool,
    ready: Option<Past>,
    /// What the steps of the start have left over.
    spare_bytes: usize,
    /// The first snapshot's time and log ends.
    witness: Option<(Timestamp, BTreeMap<TopicName, TopicSnapshot>)>,
    /// How far back each group's chart has been asked for.
    charted: HashMap<GroupId, Duration>,
}

impl Recaller {
    pub fn new(limits: Limits) -> Self {
        let is_on = limits.max_fetch_mib > 0 || limits.max_lookups > 0;
        let steps = [Step::Stopped, Step::Chart, Step::Troubled, Step::Recent];
        Self {
            limits,
            steps: steps.into_iter().filter(|_| is_on).collect(),
            running: JoinSet::new(),
            is_start: false,
            ready: None,
            spare_bytes: 0,
            witness: None,
            charted: HashMap::new(),
        }
    }

    /// Whether a read is under way, or waits for a poll to take it.
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty() || self.ready.is_some()
    }

    pub fn has_steps_left(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether the start is still under way.
    pub fn is_starting(&self) -> bool {
        self.is_busy() && self.is_start
    }

    /// Ends when a read has, and never if none is under way.
    pub async fn finished(&mut self) {
        match self.running.join_next().await {
            Some(done) => {
                let (past, spare_bytes) = done.unwrap_or_default();
                (self.ready, self.spare_bytes) = (Some(past), spare_bytes);
            }
            None => std::future::pending().await,
        }
    }

    /// What has been read. Take it before the snapshot that it is to go with.
    pub fn take(&mut self) -> Past {
        self.ready.take().unwrap_or_default()
    }

    /// The poll that was to carry it has failed.
    pub fn put_back(&mut self, past: Past) {
        self.ready = Some(past).filter(|past| *past != Past::default());
    }

    /// Whether the selected group's chart over `span` has yet to be asked for.
    pub fn lacks(&self, (group, span): (&GroupId, Duration), now: Timestamp) -> bool {
        let is_before_watching = self
            .witness
            .as_ref()
            .is_some_and(|(began, _)| now - span < *began);
        is_before_watching && self.limits.max_lookups > 0 && self.charted.get(group) < Some(&span)
    }

    /// Starts the next read, if one is called for. `chart` is the selected group, and the time on screen.
    pub fn go_on(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        snapshot: &Snapshot,
        view: &View,
        chart: Option<(&GroupId, Duration)>,
    ) {
        while !self.is_busy() {
            let Some(step) = self.steps.pop().or(chart.map(|_| Step::Chart)) else {
                return;
            };
            let is_start = !self.steps.is_empty() || step != Step::Chart;
            self.is_start = is_start;
            let mut ask = match step {
                Step::Recent => recent(view),
                Step::Troubled => troubled(view),
                Step::Chart => self.chart(chart, view),
                Step::Stopped => stopped(view),
            };
            if !ask.looks.is_empty() {
                ask.witness.clone_from(&self.witness);
            }
            (self.witness).get_or_insert_with(|| (snapshot.taken_at, snapshot.topics.clone()));
            let (bytes, lookups) = step.share();
            let bytes = self.limits.bytes() / 16 * if is_start { bytes } else { 8 };
            self.spare_bytes = bytes + if is_start { self.spare_bytes } else { 0 };
            if ask.groups.is_empty() && !is_start {
                return;
            } else if ask.groups.is_empty() {
                continue;
            }
            let budget = Budget::new(
                self.spare_bytes,
                self.limits.max_lookups / 16 * lookups,
                PATIENCE,
            );
            let (cluster, snapshot) = (cluster.clone(), narrowed(snapshot, &ask));
            self.running.spawn(async move {
                let mut past = past::read(&*cluster, &snapshot, &ask, &budget).await;
                if step == Step::Recent {
                    past.ends = suspects_ends(&*cluster, &snapshot, &past, &budget).await;
                }
                (past, budget.bytes())
            });
        }
    }

    fn chart(&mut self, chart: Option<(&GroupId, Duration)>, view: &View) -> Ask {
        let now = view.taken_at;
        let Some((group, span)) = chart.filter(|chart| self.lacks(*chart, now)) else {
            return Ask::default();
        };
        self.charted.retain(|id, _| view.group(id).is_some());
        self.charted.insert(group.clone(), span);
        let until = self.witness.as_ref().map_or(now, |(began, _)| *began);
        let looks = (0..=CHART_POINTS).map(|point| until - span * point / CHART_POINTS);
        Ask {
            groups: vec![group.clone()],
            since: until - span - LEAD,
            looks: looks.collect(),
            ..Ask::default()
        }
    }
}

/// A copy with only the groups that are asked about.
fn narrowed(snapshot: &Snapshot, ask: &Ask) -> Snapshot {
    let asked: HashSet<_> = ask.groups.iter().collect();
    let groups = snapshot.groups.iter().filter(|it| asked.contains(&it.id));
    Snapshot {
        taken_at: snapshot.taken_at,
        topics: snapshot.topics.clone(),
        groups: groups.cloned().collect(),
        ..Snapshot::default()
    }
}

fn recent(view: &View) -> Ask {
    Ask {
        groups: view.groups.iter().map(|group| group.id.clone()).collect(),
        since: view.taken_at - RECENT,
        ..Ask::default()
    }
}

/// One look at the logs of the running groups whose commits are hidden. It needs only Describe.
async fn suspects_ends(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    past: &Past,
    budget: &Budget,
) -> BTreeMap<TopicPartition, Vec<PastEnd>> {
    let is_hidden = |id: &GroupId| past.groups.get(id).is_some_and(|it| it.whole.is_empty());
    let mut running: Vec<_> = (snapshot.groups.iter())
        .filter(|group| !group.members.is_empty() && is_hidden(&group.id))
        .collect();
    running.sort_by_cached_key(|group| {
        let behind = |it: &Commit| {
            Some(
                snapshot
                    .bounds(&it.partition)
                    .ok()?
                    .end
                    .saturating_sub(it.offset),
            )
        };
        Reverse(group.commits.iter().filter_map(behind).max())
    });
    let ask = Ask {
        groups: running.into_iter().map(|group| group.id.clone()).collect(),
        looks: vec![snapshot.taken_at - SUSPECT_AGE],
        ..Ask::default()
    };
    past::read_ends(cluster, snapshot, &ask, budget).await
}

fn troubled(view: &View) -> Ask {
    let now = view.taken_at;
    let mut groups: Vec<_> = view.groups.iter().collect();
    groups.retain(|it| {
        let is_running = !it.members.is_empty() || it.moves_without_members;
        // A consumer that keeps crashing may be away just now.
        (is_running || it.verdict != Verdict::NoConsumers)
            && it.verdict != Verdict::CaughtUp
            && !it.abandoned
            && (has_commits(it) || it.suspect)
    });
    groups.sort_by_key(|it| Reverse((it.needs_a_look(), it.verdict, it.total.lag)));
    let mut rows = 0;
    groups.retain(|it| {
        let has_room = rows < MAX_TROUBLED_ROWS;
        rows += it.partitions.len();
        has_room
    });
    let looks = USUAL_LOOKS.map(|ago| now - Duration::from_secs(ago));
    Ask {
        groups: groups.iter().map(|it| it.id.clone()).collect(),
        since: looks[looks.len() - 1] - LEAD,
        looks: looks.into(),
        undated: undated(&groups, |row| row.last_advance.is_none()),
        ..Ask::default()
    }
}

fn stopped(view: &View) -> Ask {
    let mut groups: Vec<_> = view.groups.iter().collect();
    groups.retain(|group| {
        let is_dated = group.rebuilt.as_ref().is_some_and(|it| it.has_last_write);
        group.members.is_empty() && has_commits(group) && !is_dated
    });
    // The fewer records have come since, the more lately it will have stopped.
    groups.sort_by_key(|group| group.total.lag);
    Ask {
        groups: groups.iter().map(|it| it.id.clone()).collect(),
        only_last_write: true,
        undated: undated(&groups, |_| true),
        ..Ask::default()
    }
}

fn has_commits(group: &GroupView) -> bool {
    group.rebuilt.as_ref().is_some_and(|it| it.has_commits)
}

/// Of each group's partitions that stand still, the one with the most unread records.
fn undated(
    groups: &[&GroupView],
    stands_still: fn(&PartitionView) -> bool,
) -> Vec<(GroupId, TopicPartition)> {
    let longest = |group: &&GroupView| {
        let rows = group
            .partitions
            .iter()
            .filter(|row| stands_still(row) && !row.no_longer_read && row.lag.records() > Some(0));
        let row = rows.max_by_key(|row| row.lag.records())?;
        Some((group.id.clone(), row.partition.clone()))
    };
    groups
        .iter()
        .filter_map(longest)
        .take(MAX_UNDATED)
        .collect()
}
