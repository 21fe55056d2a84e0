//! One poll: a snapshot, then the probes and internal topics that add to it.
//!
//! Each addition reads through an [`Extra`](super::extra::Extra) of its own, and gives what it has so far.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use lagtop_client::cluster::{Cluster, ClusterError, Pace, Scope};
use lagtop_common::model::{Commit, GroupId, Snapshot, Timestamp};

use super::{
    Settings,
    activity::ActivityReader,
    backfill::{Backfill, is_doubtful_later},
    extra::Extra,
    probe::{AgeBudget, Prober, probe_all},
};
use crate::{
    applications::ApplicationReader,
    lag::{Activity, Analyzer, GroupView, Observation, Past, Thresholds, Verdict, View},
    past::Budget,
};

/// Holds what is cached from one poll to the next.
#[derive(Default)]
pub struct Poller {
    prober: Prober,
    activity: ActivityReader,
    pub applications: ApplicationReader,
    connector_reads: Extra,
    writer_reads: Extra,
    pub pace: Pace,
}

impl Poller {
    /// `focus` and the `last` view decide where the probes are spent.
    pub async fn poll(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        scope: &Scope,
        focus: &[GroupId],
        last: Option<&View>,
    ) -> Result<Observation, ClusterError> {
        self.pace.groups_in_sight = [focus, scope.groups.as_deref().unwrap_or_default()].concat();
        self.pace.begin(Timestamp::now());
        let snapshot = settled_snapshot(&**cluster, scope, Some(&mut self.pace)).await?;
        let probing = self
            .prober
            .probe(cluster, &snapshot, AgeBudget::Watching { focus, last });
        let applications = &self.applications;
        let (probes, mut activity, (), ()) = tokio::join!(
            probing,
            self.activity.read(cluster, &snapshot),
            (self.connector_reads)
                .offer_next(|| applications.read_connectors(cluster, &snapshot, scope)),
            (self.writer_reads).offer_next(|| applications.read_writers(cluster, last?)),
        );
        // The internal topics tell of every group.
        activity.rebalances.retain(|it| scope.covers(&it.group));
        activity.generations.retain(|id, _| scope.covers(id));
        activity.commits.retain(|id, _| scope.covers(id));
        for (id, _) in activity.commits.iter().filter(|(_, seen)| seen.count > 0) {
            self.pace.wake(id);
        }
        Ok(Observation {
            applications: applications.known(&snapshot, scope),
            snapshot,
            probes,
            activity,
            ..Observation::default()
        })
    }
}

/// One view of the present. It knows lag but no rates, and ages only when they are asked for.
pub async fn look(
    cluster: &dyn Cluster,
    scope: &Scope,
    thresholds: &Thresholds,
    with_ages: bool,
) -> Result<View, ClusterError> {
    let budget = if with_ages {
        AgeBudget::Everything
    } else {
        AgeBudget::None
    };
    let observation = observe_once(cluster, scope, budget).await?;
    Ok(Analyzer::once(&observation, thresholds.clone()))
}

/// The lag alone, which is quicker.
pub async fn tally(
    cluster: &dyn Cluster,
    scope: &Scope,
    thresholds: &Thresholds,
) -> Result<View, ClusterError> {
    let observation = observe_once(cluster, scope, AgeBudget::None).await?;
    Ok(Analyzer::tally(&observation, thresholds.clone()))
}

async fn observe_once(
    cluster: &dyn Cluster,
    scope: &Scope,
    budget: AgeBudget<'_>,
) -> Result<Observation, ClusterError> {
    let snapshot = settled_snapshot(cluster, scope, None).await?;
    Ok(Observation {
        probes: probe_all(cluster, &snapshot, budget).await,
        snapshot,
        ..Observation::default()
    })
}

/// One view of the present, judged with what the cluster remembers. The scope must cover `__consumer_offsets`.
pub async fn look_back(
    cluster: &Arc<dyn Cluster>,
    settings: &Settings,
) -> Result<View, ClusterError> {
    look_back_probing(cluster, settings, false).await
}

/// The same. Only a group that may be in trouble needs its records' stamps, unless `all_ages` are wanted.
pub async fn look_back_probing(
    cluster: &Arc<dyn Cluster>,
    settings: &Settings,
    all_ages: bool,
) -> Result<View, ClusterError> {
    Ok(look_back_keeping(cluster, settings, all_ages).await?.0)
}

/// The same, with the last snapshot and the commits that were read.
pub(super) async fn look_back_keeping(
    cluster: &Arc<dyn Cluster>,
    settings: &Settings,
    all_ages: bool,
) -> Result<(View, Snapshot, Past), ClusterError> {
    let (mut settings, mut past) = (settings.clone(), Past::default());
    (settings.budget).get_or_insert_with(|| Budget::of_command(settings.past));
    let mut analyzer = Analyzer::new(settings.thresholds.clone());
    let (mut backfill, mut activity) = (Backfill::new(&settings), ActivityReader::default());
    backfill.reads_silences = !all_ages;
    let applications = ApplicationReader::default();
    let mut snapshot = settled_snapshot(&**cluster, &settings.scope, None).await?;
    backfill.go_on(cluster, &snapshot, &View::default(), None);
    let (mut news, mut has_doubted_stamps) = (activity.read(cluster, &snapshot).await, false);
    // Topics that are named are described in a poll's first step, and not in one of their own.
    let mut scope = settings.scope.clone();
    if let Some(named) = &mut scope.topics {
        named.extend(snapshot.topics.keys().cloned());
    }
    loop {
        let mut observation = Observation {
            activity: news,
            snapshot,
            past: backfill.take(),
            ..Observation::default()
        };
        let view = analyzer.observe(&observation);
        past.groups.append(&mut observation.past.groups);
        backfill.go_on(cluster, &observation.snapshot, &view, None);
        if !backfill.is_busy() {
            let budget = AgeBudget::Watching {
                focus: &[],
                last: Some(&view).filter(|_| !all_ages),
            };
            let connectors =
                applications.read_connectors(cluster, &observation.snapshot, &settings.scope);
            let (probes, _) = tokio::join!(
                probe_all(&**cluster, &observation.snapshot, budget),
                OptionFuture::from(connectors.filter(|_| !all_ages))
            );
            observation = Observation {
                probes,
                applications: applications.known(&observation.snapshot, &settings.scope),
                snapshot: observation.snapshot,
                activity: Activity {
                    source: observation.activity.source,
                    ..Activity::default()
                },
                ..Observation::default()
            };
            let (unprobed, view) = (view, analyzer.observe(&observation));
            // A group that seemed to keep up has an old record next: it is behind, or the stamps are.
            let is_put_in_doubt = |(before, group): (&GroupView, &GroupView)| {
                before.verdict == Verdict::Waiting && group.verdict == Verdict::Unknown
            };
            if !std::mem::replace(&mut has_doubted_stamps, true)
                && (all_ages || (unprobed.groups.iter().zip(&view.groups)).any(is_put_in_doubt))
            {
                backfill.read_doubtful(cluster, &observation.snapshot, &view, is_doubtful_later);
            }
            if !backfill.is_busy() {
                let Some(writers) = applications
                    .read_writers(cluster, &view)
                    .filter(|_| !all_ages)
                else {
                    return Ok((view, observation.snapshot, past));
                };
                writers.await;
                observation.applications =
                    applications.known(&observation.snapshot, &settings.scope);
                return Ok((analyzer.observe(&observation), observation.snapshot, past));
            }
        }
        // The past that is being read ends where this snapshot's logs do, so the next need not wait for it.
        let next = async {
            let snapshot = settled_snapshot(&**cluster, &scope, None).await?;
            Ok::<_, ClusterError>((activity.read(cluster, &snapshot).await, snapshot))
        };
        (news, snapshot) = tokio::join!(backfill.finished(), next).1?;
    }
}

/// A snapshot in which a commit below the log start means loss.
///
/// Kafka Streams commits and then deletes what it has read, and both can fall between reading the commit
/// and reading the start. So such a commit is read again, and with it the log end.
async fn settled_snapshot(
    cluster: &dyn Cluster,
    scope: &Scope,
    pace: Option<&mut Pace>,
) -> Result<Snapshot, ClusterError> {
    let mut snapshot = match pace {
        Some(pace) => cluster.follow(scope, pace).await?,
        None => cluster.snapshot(scope).await?,
    };
    let is_overtaken = |commit: &Commit| {
        let bounds = snapshot.bounds(&commit.partition);
        bounds.is_ok_and(|bounds| (0..bounds.start).contains(&commit.offset))
    };
    let running = snapshot
        .groups
        .iter()
        .filter(|group| !group.members.is_empty());
    let overtaken = running.filter(|group| group.commits.iter().any(is_overtaken));
    let overtaken: Vec<_> = overtaken.map(|group| group.id.clone()).collect();
    if overtaken.is_empty() {
        return Ok(snapshot);
    }
    let scope = Scope {
        groups: Some(overtaken),
        topics: Some(Vec::new()),
        ..Scope::default()
    };
    let later = cluster.snapshot(&scope).await?;
    for group in &mut snapshot.groups {
        let Some(again) = later.group(&group.id) else {
            continue;
        };
        for commit in &mut group.commits {
            let topic = snapshot.topics.get_mut(&commit.partition.topic);
            let bounds =
                topic.and_then(|it| it.partitions.get_mut(commit.partition.partition as usize));
            if let (Some(Ok(bounds)), Some(newer), Ok(longer)) = (
                bounds,
                again.commit(&commit.partition),
                later.bounds(&commit.partition),
            ) && commit.offset < bounds.start
            {
                (bounds.stable, bounds.end) = (longer.stable, longer.end);
                commit.clone_from(newer);
            }
        }
    }
    Ok(snapshot)
}
