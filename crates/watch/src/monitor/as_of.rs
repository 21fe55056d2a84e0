//! Reads a cluster's past once, and has the analyzer judge moments of it.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use lagtop_client::cluster::{Cluster, ClusterError, Fetched, Read};
use lagtop_common::model::{
    Commit, GroupId, GroupSnapshot, Isolation, Offset, Snapshot, Timestamp, TopicPartition,
};

use super::{
    Settings, Store,
    probe::{AgeBudget, probe_all},
};
use crate::{
    applications,
    lag::{
        Analyzer, Conditions, Connector, GroupView, Past, RebalanceView, Thresholds, USUAL_LOOKS,
        Verdict, View,
    },
    past::{
        self, Ask, Budget,
        moment::{Blank, Memory, Moment, NO_COMMIT},
    },
};

const PATIENCE: Duration = Duration::from_secs(60);
/// Of the groups that seem troubled at one moment, this many have their waiting records read.
const MAX_PROBED_GROUPS: usize = 200;
/// For so many stalled groups, and as many in doubt, so many partitions are searched for a transaction, each by
/// so many bytes.
const SEARCHED: (usize, usize, usize) = (20, 8, 128 << 10);
/// An open transaction may be what settles a doubt.
const MAY_BE_STALLED: [Verdict; 2] = [Verdict::Stalled, Verdict::Unknown];

/// The present, before its past has been read.
#[derive(Debug)]
pub(super) struct Present {
    pub snapshot: Snapshot,
    /// The furthest behind first: they are the last to go when the limits are tight.
    pub groups: Vec<GroupId>,
    connectors: BTreeMap<GroupId, Arc<Connector>>,
}

impl Present {
    pub async fn take(cluster: &dyn Cluster, settings: &Settings) -> Result<Self, ClusterError> {
        let mut snapshot = cluster.snapshot(&settings.scope).await?;
        let mut groups = std::mem::take(&mut snapshot.groups);
        (groups.iter_mut()).for_each(|group| list_every_partition(group, &snapshot));
        snapshot.groups = groups;
        let mut groups: Vec<_> = snapshot.groups.iter().collect();
        groups.sort_by_cached_key(|group| past::urgency(group, &snapshot));
        Ok(Self {
            connectors: applications::connectors(cluster, &snapshot, &settings.scope).await,
            groups: groups.into_iter().map(|it| it.id.clone()).collect(),
            snapshot,
        })
    }

    /// Reads the log ends at the `looks`, and the commits as far back as the limits allow: a stall
    /// may have begun long before the time in question.
    pub async fn recall(
        &self,
        cluster: &dyn Cluster,
        settings: &Settings,
        mut looks: Vec<Timestamp>,
        until: Timestamp,
    ) -> Past {
        // Stamps that run behind show only at the end of a log.
        looks.extend(looks_before(self.snapshot.taken_at).step_by(3).take(2));
        let ask = Ask {
            groups: self.groups.clone(),
            pauses_until: Some(until),
            looks,
            ..Ask::default()
        };
        let budget = Budget::new(settings.past.bytes(), settings.past.max_lookups, PATIENCE);
        let budget = budget.part_of(settings.budget.as_ref());
        past::read(cluster, &self.snapshot, &ask, &budget).await
    }

    pub fn memories<'a>(&'a self, past: &'a Past) -> impl Iterator<Item = Memory<'a>> {
        let groups = self.groups.iter().filter_map(|id| self.snapshot.group(id));
        groups.map(move |group| Memory {
            snapshot: &self.snapshot,
            past,
            group,
            connector: self.connectors.get(&group.id).map(|it| &**it),
        })
    }

    /// The groups that are `wanted` as they stood at `at`, a time whose log ends were looked up; and apart, those
    /// of which nothing is known for then.
    pub async fn view_at(
        &self,
        cluster: &dyn Cluster,
        past: &Past,
        settings: &Settings,
        at: Timestamp,
        wanted: impl Fn(&GroupId) -> bool,
    ) -> (View, BTreeMap<GroupId, Blank>) {
        let mut view = View {
            taken_at: at,
            cluster_id: self.snapshot.cluster_id.clone(),
            gaps: self.snapshot.gaps.clone(),
            ..View::default()
        };
        let (mut blanks, mut earlier) = (BTreeMap::new(), Past::default());
        let mut searches = BTreeMap::<Verdict, usize>::new();
        for memory in self.memories(past) {
            let id = &memory.group.id;
            let mut moment = match wanted(id).then(|| memory.moment(at, usize::MAX)) {
                Some(Ok(moment)) => moment,
                Some(Err(blank)) => {
                    blanks.insert(id.clone(), blank);
                    continue;
                }
                None => continue,
            };
            let (mut group, rebalances) = judge(&moment, &settings.thresholds);
            if group.verdict != Verdict::CaughtUp
                && !group.abandoned
                && earlier.groups.len() < MAX_PROBED_GROUPS
            {
                let searched = searches.entry(group.verdict).or_default();
                if MAY_BE_STALLED.contains(&group.verdict) && *searched < SEARCHED.0 {
                    *searched += 1;
                    find_transactions(cluster, &mut moment, &group, &settings.thresholds).await;
                }
                probe(cluster, &mut moment).await;
                (group, _) = judge(&moment, &settings.thresholds);
                earlier.absorb(moment.observation.past);
            }
            view.groups.push(group);
            view.rebalances.extend(rebalances);
        }
        view.groups.sort_by(|a, b| a.id.cmp(&b.id));
        (view.rebalances).sort_by_key(|it| Reverse(it.rebalance.finished_at));
        view.past = Some(earlier);
        (view, blanks)
    }
}

/// Log ends are looked up where a group has commits, and a partition without one can hold records too.
fn list_every_partition(group: &mut GroupSnapshot, snapshot: &Snapshot) {
    let mut missing = Vec::new();
    for name in group.commits_by_topic().map(|it| &it[0].partition.topic) {
        let count = snapshot
            .topics
            .get(name)
            .map_or(0, |it| it.partitions.len());
        let all = (0..)
            .take(count)
            .map(|number| TopicPartition::new(name.clone(), number));
        missing.extend(all.filter(|it| group.commit(it).is_none()));
    }
    group
        .commits
        .extend(missing.into_iter().map(|partition| Commit {
            partition,
            offset: NO_COMMIT,
            metadata: None,
            committed_at: None,
        }));
    group.commits.sort_by(|a, b| a.partition.cmp(&b.partition));
}

/// The times whose log ends a verdict at `at` needs.
pub(super) fn looks_before(at: Timestamp) -> impl Iterator<Item = Timestamp> {
    (USUAL_LOOKS.into_iter()).map(move |ago| at - Duration::from_secs(ago))
}

/// Reads the records that were waiting, for their age, and in case they were only transaction markers.
pub(super) async fn probe(cluster: &dyn Cluster, moment: &mut Moment) {
    let observation = &mut moment.observation;
    observation.probes = probe_all(cluster, &observation.snapshot, AgeBudget::Everything).await;
}

/// No stable offset of the past is kept, but a transaction that had no marker yet was open.
async fn find_transactions(
    cluster: &dyn Cluster,
    moment: &mut Moment,
    group: &GroupView,
    thresholds: &Thresholds,
) {
    let rows_with = |verdict| (group.partitions.iter()).filter(move |row| row.verdict == verdict);
    let stalled = MAY_BE_STALLED.into_iter().flat_map(rows_with);
    let reads = Vec::from_iter(stalled.take(SEARCHED.1).filter_map(|row| {
        Some(Read {
            partition: row.partition.clone(),
            from: row.committed?,
            max_records: SEARCHED.2,
            max_bytes: SEARCHED.2,
            whole_batch: true,
            with_contents: false,
        })
    }));
    let open_from = |fetched: Fetched, end: Offset| {
        let mut records = fetched.records.iter().filter(|it| it.offset < end);
        let first = records.find(|it| !it.kind.is_marker())?;
        let producer = Some(first.transaction?);
        let seen_for = fetched.records.last()?.timestamp?.since(first.timestamp?);
        let is_enough = fetched.next >= end || seen_for >= thresholds.stalled_after();
        let had_ended = records.any(|it| it.kind.is_marker() && it.transaction == producer);
        (is_enough && !had_ended).then_some(first.offset)
    };
    let answers = cluster.read(&reads, Isolation::ReadUncommitted).await;
    for (Read { partition, .. }, answer) in reads.iter().zip(answers.unwrap_or_default()) {
        let topic = moment.observation.snapshot.topics.get_mut(&partition.topic);
        let log = topic.and_then(|it| it.partitions.get_mut(partition.partition as usize));
        if let (Some(Ok(log)), Ok(fetched)) = (log, answer) {
            log.stable = open_from(fetched, log.end).unwrap_or(log.stable);
        }
    }
}

/// With the rebalances up to then, newest first.
pub(super) fn judge(moment: &Moment, thresholds: &Thresholds) -> (GroupView, Vec<RebalanceView>) {
    let mut view = Analyzer::once(&moment.observation, thresholds.clone());
    let mut group = view.groups.pop().unwrap_or_default();
    if group.verdict == Verdict::Stalled && moment.doubts_members {
        (group.verdict, group.suspect) = (Verdict::Unknown, true);
        group.evidence += "; whether it had members then is not known";
        group.conditions = Conditions::default();
    }
    (group, view.rebalances)
}

/// The groups as they stood at `at`; and apart, those of which nothing is known for that time.
/// The scope must cover `__consumer_offsets`.
pub async fn look_at(
    cluster: &dyn Cluster,
    settings: &Settings,
    store: Option<&Store>,
    at: Timestamp,
) -> Result<(View, BTreeMap<GroupId, Blank>), ClusterError> {
    let present = Present::take(cluster, settings).await?;
    let looks = looks_before(at).chain([at]).collect();
    let past = present.recall(cluster, settings, looks, at).await;
    let (mut view, mut blanks) = (present.view_at(cluster, &past, settings, at, |_| true)).await;
    if let Some(store) = store {
        store.add_to_moment(&mut view, &mut blanks, &settings.scope);
    }
    Ok((view, blanks))
}
