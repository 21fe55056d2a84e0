//! Decides what to read of the cluster's past, and reads it beside the polls.
//!
//! A start goes from cheap to dear: the last minutes of every group, then the days of those in doubt, then the chart
//! on screen. A group that falls into doubt later, or whose read failed, gets its turn then.

mod asks;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

pub use asks::is_doubtful_later;
use lagtop_client::cluster::Cluster;
use lagtop_common::model::{GroupId, Snapshot, Timestamp, TopicName, TopicSnapshot};
use tokio::task::{JoinSet, spawn_blocking};

use self::asks::{earlier_days, is_doubtful_at_first, is_final, is_stopped, narrowed, suspects};
use super::{Settings, Store};
use crate::{
    lag::{GroupView, Past, Verdict, View},
    past::{self, Ask, Budget, Limits},
};

/// Commits are read from this long before the first time that is wanted.
const LEAD: Duration = Duration::from_secs(30);
/// The rest between two reads for groups in doubt. It doubles with each try of a group.
const REST: Duration = Duration::from_secs(20);
const MAX_TRIES: u32 = 5;
const CHART_POINTS: u32 = 60;
const PATIENCE: Duration = Duration::from_secs(15);

/// Sixteenths of the limits: of the bytes, and of the lookups. The first four make one start.
type Share = (usize, usize);
const RECENT_SHARE: Share = (4, 2);
const RUNNING_SHARE: Share = (6, 9);
const STOPPED_SHARE: Share = (4, 1);
const FIRST_CHART_SHARE: Share = (2, 4);
const SILENCE_SHARE: Share = (0, 3);
const CHART_SHARE: Share = (8, 4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Recent,
    InDoubt,
    Growing,
    FirstChart,
    Watching,
}

#[derive(Default)]
struct Finished {
    past: Past,
    spare_bytes: usize,
    /// Groups that need not be asked about again.
    known: Vec<GroupId>,
}

pub struct Backfill {
    /// Whether it is of interest when topics fell silent.
    pub reads_silences: bool,
    recent: Duration,
    limits: Limits,
    whole: Option<Arc<Budget>>,
    store: Option<Store>,
    next: Stage,
    running: JoinSet<Finished>,
    /// Whether the last read to begin was part of the start.
    is_start: bool,
    ready: Option<Past>,
    spare_bytes: usize,
    /// The first snapshot's time and log ends.
    witness: Option<(Timestamp, BTreeMap<TopicName, TopicSnapshot>)>,
    /// How often each group's days have been asked for, and when they may be again.
    tries: HashMap<GroupId, (u32, Timestamp)>,
    /// Groups whose growth has been held against the same hours of earlier days.
    compared: HashSet<GroupId>,
    /// Topics whose silence has been looked into.
    silent: HashSet<TopicName>,
    rested_at: Timestamp,
    /// How far back each group's chart has been asked for.
    charted: HashMap<GroupId, Duration>,
}

impl Backfill {
    pub fn new(settings: &Settings) -> Self {
        Self {
            reads_silences: true,
            recent: settings.recent,
            limits: settings.past,
            whole: settings.budget.clone(),
            store: settings.store.clone(),
            next: Stage::Recent,
            running: JoinSet::new(),
            is_start: false,
            ready: None,
            spare_bytes: 0,
            witness: None,
            tries: HashMap::new(),
            compared: HashSet::new(),
            silent: HashSet::new(),
            rested_at: Timestamp::default(),
            charted: HashMap::new(),
        }
    }

    /// Whether a read is under way, or waits for a poll to take it.
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty() || self.ready.is_some()
    }

    pub fn has_steps_left(&self) -> bool {
        self.next < Stage::Watching
    }

    /// Whether the start is still under way.
    pub fn is_starting(&self) -> bool {
        self.is_busy() && self.is_start
    }

    /// Ends when a read has, and never if none is under way.
    pub async fn finished(&mut self) {
        let Some(done) = self.running.join_next().await else {
            return std::future::pending().await;
        };
        let done = done.unwrap_or_default();
        let never_again = |id| (id, (MAX_TRIES, Timestamp::default()));
        self.tries.extend(done.known.into_iter().map(never_again));
        self.ready = Some(done.past);
        self.spare_bytes = done.spare_bytes;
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
        let is_before_watching = self.began().is_some_and(|began| now - span < began);
        is_before_watching && self.limits.max_lookups > 0 && self.charted.get(group) < Some(&span)
    }

    fn began(&self) -> Option<Timestamp> {
        self.witness.as_ref().map(|(began, _)| *began)
    }

    /// Starts the next read, if one is called for. `chart` is the selected group, and the time on screen.
    pub fn go_on(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        snapshot: &Snapshot,
        view: &View,
        chart: Option<(&GroupId, Duration)>,
    ) {
        if self.limits.max_fetch_mib == 0 && self.limits.max_lookups == 0 {
            self.next = Stage::Watching;
            return;
        }
        while !self.is_busy() {
            let stage = self.next;
            self.is_start = stage < Stage::Watching;
            self.next = match stage {
                Stage::Recent => Stage::InDoubt,
                Stage::InDoubt => Stage::Growing,
                Stage::Growing => Stage::FirstChart,
                Stage::FirstChart | Stage::Watching => Stage::Watching,
            };
            match stage {
                Stage::Recent => self.read_recent(cluster, snapshot),
                Stage::InDoubt => self.read_doubtful(cluster, snapshot, view, is_doubtful_at_first),
                Stage::Growing => self.read_doubtful(cluster, snapshot, view, |_| false),
                Stage::FirstChart => self.read_chart(cluster, snapshot, view, chart),
                Stage::Watching => {
                    if view.taken_at >= self.rested_at {
                        self.read_doubtful(cluster, snapshot, view, is_doubtful_later);
                    }
                    return self.read_chart(cluster, snapshot, view, chart);
                }
            }
        }
    }

    fn budget(&mut self, (bytes, lookups): Share) -> Budget {
        let spare = std::mem::take(&mut self.spare_bytes) * usize::from(self.is_start);
        let bytes = self.limits.bytes() / 16 * bytes + spare;
        Budget::new(bytes, self.limits.max_lookups / 16 * lookups, PATIENCE)
            .part_of(self.whole.as_ref())
    }

    fn read_recent(&mut self, cluster: &Arc<dyn Cluster>, snapshot: &Snapshot) {
        self.witness = Some((snapshot.taken_at, snapshot.topics.clone()));
        if snapshot.groups.is_empty() {
            return;
        }
        let ask = Ask {
            groups: snapshot
                .groups
                .iter()
                .map(|group| group.id.clone())
                .collect(),
            since: snapshot.taken_at - self.recent,
            ..Ask::default()
        };
        let (store, cluster_id) = (self.store.clone(), snapshot.cluster_id.clone());
        let (cluster, snapshot) = (cluster.clone(), narrowed(snapshot, &ask.groups));
        let budget = self.budget(RECENT_SHARE);
        self.running.spawn(async move {
            let kept = spawn_blocking(move || Some(store?.usual(&cluster_id?)));
            let mut past = past::read(&*cluster, &snapshot, &ask, &budget).await;
            let ask = suspects(&snapshot, &past);
            past.ends = past::read_ends(&*cluster, &snapshot, &ask, &budget).await;
            let mut kept = kept.await.ok().flatten().unwrap_or_default();
            for (id, group) in &mut past.groups {
                group.kept = kept.remove(id).or(group.kept);
            }
            Finished {
                past,
                spare_bytes: budget.bytes(),
                known: Vec::new(),
            }
        });
    }

    /// Reads the days of the groups that `is_doubtful` picks, unless they have been read.
    pub fn read_doubtful(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        snapshot: &Snapshot,
        view: &View,
        is_doubtful: fn(&GroupView) -> bool,
    ) {
        let now = view.taken_at;
        self.tries.retain(|id, _| view.group(id).is_some());
        self.compared.retain(|id| view.group(id).is_some());
        let may_be_a_peak = |group: &GroupView| {
            group.verdict == Verdict::Growing
                && group.rebuilt.as_ref().is_some_and(|it| it.has_earlier_days)
                && !self.compared.contains(&group.id)
        };
        let is_due = |group: &&GroupView| {
            let has_past = Some(group.known_since) <= self.began() && group.rebuilt.is_some();
            let may_try = |(tries, at): &(u32, Timestamp)| *tries < MAX_TRIES && *at <= now;
            let is_open = is_doubtful(group) && self.tries.get(&group.id).is_none_or(may_try);
            has_past && (is_open || may_be_a_peak(group))
        };
        let groups = view.groups.iter().filter(is_due);
        let peaks = groups.clone().filter(|group| may_be_a_peak(group));
        let peaks = Vec::from_iter(peaks.map(|group| group.id.clone()));
        let (stopped, running) = groups.partition(|group| is_stopped(group));
        let [mut running, stopped] = [asks::running(running, now), asks::stopped(stopped, now)];
        if self.is_busy() {
            return;
        }
        self.silent.retain(|name| view.topic(name).is_some());
        let affordable = self.limits.max_lookups / 16
            * SILENCE_SHARE.1
            * usize::from(self.reads_silences && self.next != Stage::FirstChart);
        let silent = asks::silent(view, &mut self.silent, affordable);
        let mut asked = [&running.groups[..], &stopped.groups].concat();
        if asked.is_empty() && silent.groups.is_empty() {
            return;
        }
        for id in &asked {
            let (tries, at) = self.tries.entry(id.clone()).or_default();
            *at = now + REST * (1 << MAX_TRIES.min(*tries));
            *tries += 1;
        }
        if !peaks.is_empty() {
            running.looks.extend(earlier_days(now));
        }
        self.compared.extend(peaks);
        self.rested_at = now + REST;
        running.witness.clone_from(&self.witness);
        let budgets = [
            self.budget(RUNNING_SHARE),
            self.budget(STOPPED_SHARE),
            self.budget(SILENCE_SHARE),
        ];
        asked.extend_from_slice(&silent.groups);
        let (cluster, snapshot) = (cluster.clone(), narrowed(snapshot, &asked));
        self.running.spawn(async move {
            let (mut past, of_stopped, ends) = tokio::join!(
                past::read(&*cluster, &snapshot, &running, &budgets[0]),
                past::read(&*cluster, &snapshot, &stopped, &budgets[1]),
                past::read_ends(&*cluster, &snapshot, &silent, &budgets[2])
            );
            past.absorb(of_stopped);
            past.absorb(Past {
                ends,
                ..Past::default()
            });
            let known = past
                .groups
                .iter()
                .filter(|(_, group)| is_final(group, &snapshot));
            Finished {
                known: known.map(|(id, _)| id.clone()).collect(),
                spare_bytes: budgets.iter().map(Budget::bytes).sum(),
                past,
            }
        });
    }

    fn read_chart(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        snapshot: &Snapshot,
        view: &View,
        chart: Option<(&GroupId, Duration)>,
    ) {
        let now = view.taken_at;
        let Some((group, span)) = chart.filter(|it| self.lacks(*it, now) && !self.is_busy()) else {
            return;
        };
        self.charted.retain(|id, _| view.group(id).is_some());
        self.charted.insert(group.clone(), span);
        let until = self.began().unwrap_or(now);
        let looks = (0..=CHART_POINTS).map(|point| until - span * point / CHART_POINTS);
        let ask = Ask {
            groups: vec![group.clone()],
            since: until - span - LEAD,
            looks: looks.collect(),
            witness: self.witness.clone(),
            ..Ask::default()
        };
        let budget = self.budget(if self.is_start {
            FIRST_CHART_SHARE
        } else {
            CHART_SHARE
        });
        let (cluster, snapshot) = (cluster.clone(), narrowed(snapshot, &ask.groups));
        self.running.spawn(async move {
            let mut past = past::read(&*cluster, &snapshot, &ask, &budget).await;
            past.is_for_chart = true;
            Finished {
                past,
                ..Finished::default()
            }
        });
    }
}
