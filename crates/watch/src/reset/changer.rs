//! One cluster's way to change offsets: it gathers what a plan needs, and reads the journal.

use std::{sync::Arc, time::Duration};

use lagtop_client::{
    cluster::{Cluster, Scope},
    records::{self, Decoder},
};
use lagtop_common::model::{GroupId, Offset, Snapshot};
use tokio::sync::OnceCell;

use super::{
    Action, Entry, Guards, Journal, Kind, LastChange, Listing, Plan, Request, Seen, Target,
    error::{Error, refuse},
    plan::{self, Lookups},
    probe, typed,
};
use crate::{lag::Rates, past::Limits};

/// How long the preview of a skip waits for the neighbours of its records, and for their schemas.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(2);

/// Cheap to clone.
#[derive(Clone)]
pub struct Changer {
    pub(super) cluster: Arc<dyn Cluster>,
    pub(super) name: String,
    pub(super) guards: Guards,
    pub(super) journal: Journal,
    pub(super) batch: Option<u32>,
    pub(super) past: Limits,
    /// The cluster that groups are moved from.
    pub(super) source: Option<Arc<dyn Cluster>>,
    /// The name of a cluster that this one mirrors, as it was declared or has been looked up.
    pub(super) mirror_of: Arc<OnceCell<Option<String>>>,
    pub(super) decoder: Decoder,
}

impl Changer {
    /// `name` is how people know the cluster.
    pub fn new(cluster: Arc<dyn Cluster>, name: String, guards: Guards, journal: Journal) -> Self {
        Self {
            cluster,
            name,
            guards,
            journal,
            batch: None,
            past: Limits::default(),
            source: None,
            mirror_of: Arc::default(),
            decoder: Decoder::default(),
        }
    }

    /// What each plan may read of the cluster's past.
    pub fn within(self, past: Limits) -> Self {
        Self { past, ..self }
    }

    /// What the preview of a skip reads its records with.
    pub fn decoding_with(self, decoder: Decoder) -> Self {
        Self { decoder, ..self }
    }

    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    pub fn guards(&self) -> &Guards {
        &self.guards
    }

    /// A changer whose changes count as one when the last change is undone.
    pub fn batched(&self) -> Self {
        Self {
            batch: Some(fastrand::u32(..)),
            ..self.clone()
        }
    }

    /// Works out what a request would do. It changes nothing, so guards and members do not stop it.
    pub async fn plan(&self, request: &Request) -> Result<Plan, Error> {
        if let Action::Reset(selection, Target::Cluster(from)) = &request.action {
            let mut plan = self.plan_move(request, selection, from).await?;
            self.recall(&mut plan).await;
            return Ok(plan);
        }
        let snapshot = self.look_for(request, true).await?;
        let mut plan = self.plan_in(request, &snapshot).await?;
        probe::add_times(&*self.cluster, &mut plan).await;
        self.recall(&mut plan).await;
        if let [step] = &plan.steps[..] {
            let (cluster, shown) = (&*self.cluster, &plan.skipped_records);
            plan.insights = records::inspect(
                cluster,
                &self.decoder,
                &step.partition,
                shown,
                SCHEMA_PATIENCE,
            )
            .await;
        }
        Ok(plan)
    }

    /// One look for many requests, for [`Self::plan_briefly`].
    pub async fn look_at_all(&self, requests: &[Request]) -> Result<Snapshot, Error> {
        let scope = Scope::union(requests.iter().map(scope_of));
        Ok(self.cluster.snapshot(&scope).await?)
    }

    /// A plan without record timestamps, suggested groups or the group's recent past, which cost too much for hundreds of groups.
    pub async fn plan_briefly(&self, request: &Request, seen: &Snapshot) -> Result<Plan, Error> {
        if let Action::Reset(selection, Target::Cluster(from)) = &request.action {
            return self.plan_move(request, selection, from).await;
        }
        match (request.topics().iter()).all(|name| seen.topics.contains_key(name)) {
            true => self.plan_in(request, seen).await,
            false => (self.plan_in(request, &self.look_for(request, false).await?)).await,
        }
    }

    async fn plan_in(&self, request: &Request, snapshot: &Snapshot) -> Result<Plan, Error> {
        if let Action::Undo(entry) = &request.action
            && entry.kind == Kind::Abort
        {
            refuse!("change {} is an abort, which cannot be undone", entry.id);
        }
        if let Action::Undo(entry) = &request.action
            && entry.kind == Kind::Redrive
        {
            refuse!("change {} is a redrive, which cannot be undone", entry.id);
        }
        let lookups = self.look_up(request, snapshot).await?;
        let mut plan = plan::build(request, snapshot, lookups)?;
        plan.fit(self.cluster.inabilities().await?)?;
        self.check_dead_letter_topic(&plan).await?;
        if plan.kind == Kind::Import {
            self.check_import(&mut plan).await?;
        }
        let echo = |time| typed::echo_time(time, &jiff::tz::TimeZone::system());
        match request.action {
            Action::Reset(_, Target::Time(time)) => {
                plan.summary = format!("reset to {}", echo(time))
            }
            Action::Reset(_, Target::AsOf(time)) => {
                plan.summary = format!("reset to its commits of {}", echo(time));
            }
            _ => {}
        }
        Ok(plan)
    }

    /// The groups and topics of a request; or, if one is missing, all that it may have meant.
    async fn look_for(&self, request: &Request, suggests_groups: bool) -> Result<Snapshot, Error> {
        let scope = scope_of(request);
        let (groups, topics) = (scope.groups.clone().unwrap_or_default(), request.topics());
        let mut snapshot = self.cluster.snapshot(&scope).await?;
        let lacks_group = groups.iter().any(|id| snapshot.group(id).is_none());
        let lacks_topic = topics
            .iter()
            .any(|name| !snapshot.topics.contains_key(name));
        let wider = Scope {
            groups: (!(lacks_group && suggests_groups)).then_some(groups),
            topics: (!lacks_topic).then_some(topics),
            ..Scope::default()
        };
        if wider != scope
            && let Ok(wide) = self.cluster.snapshot(&wider).await
        {
            snapshot.topics = wide.topics.into_iter().chain(snapshot.topics).collect();
            snapshot.groups.extend(wide.groups);
            snapshot.groups.sort_by(|a, b| a.id.cmp(&b.id));
            snapshot.groups.dedup_by(|a, b| a.id == b.id);
        }
        Ok(snapshot)
    }

    async fn look_up(&self, request: &Request, snapshot: &Snapshot) -> Result<Lookups, Error> {
        let cluster = &*self.cluster;
        let unread = |partition| {
            let bounds = snapshot.bounds(partition).ok()?;
            let commit = snapshot.group(&request.group)?.commit(partition)?;
            (commit.offset >= 0).then(|| commit.offset.max(bounds.start)..bounds.end)
        };
        let mut lookups = Lookups::default();
        match &request.action {
            Action::Reset(selection, Target::Time(time)) => {
                let mut partitions = plan::select(request, selection, snapshot)?;
                partitions.retain(|partition| snapshot.bounds(partition).is_ok());
                lookups.offsets_at_time = probe::offsets_at(cluster, partitions, *time).await?;
            }
            Action::Reset(selection, Target::AsOf(time)) => {
                let mut partitions = plan::select(request, selection, snapshot)?;
                partitions.retain(|partition| snapshot.bounds(partition).is_ok());
                lookups.commits_then = self
                    .commits_as_of(&request.group, &partitions, *time)
                    .await?;
            }
            Action::Skip(partition, count) => {
                let unread = unread(partition).unwrap_or_default();
                lookups.records = probe::records(cluster, partition, unread, *count).await?;
            }
            Action::SkipPast(partition, last) => {
                let unread = unread(partition).unwrap_or_default();
                let skipped = unread.start..unread.end.min(last.saturating_add(1));
                // Only for show: the target does not depend on them.
                let records = probe::records_up_to(cluster, partition, skipped).await;
                lookups.records = records.unwrap_or_default();
            }
            _ => {}
        }
        Ok(lookups)
    }

    /// Looks at some groups twice, `span` apart, for callers that have not been watching them.
    pub async fn observe(&self, groups: &[GroupId], span: Duration) -> Result<Vec<Seen>, Error> {
        let scope = Scope {
            groups: Some(groups.to_vec()),
            topics: Some(Vec::new()),
            ..Scope::default()
        };
        let first = self.cluster.snapshot(&scope).await?;
        tokio::time::sleep(span).await;
        let second = self.cluster.snapshot(&scope).await?;
        let seen = |id: &GroupId| compare(id, &first, &second).unwrap_or_default();
        Ok(groups.iter().map(seen).collect())
    }

    /// The newest changes made on this cluster, newest first.
    pub async fn history(&self, limit: usize) -> Result<Listing, Error> {
        let id = self.cluster_id().await?;
        let is_ours = move |entry: &Entry| entry.cluster_id == id;
        self.journal
            .blocking(move |journal| journal.list(limit, is_ours))
            .await
    }

    /// What an undo without a number means on this cluster.
    pub async fn last_change(&self) -> Result<LastChange, Error> {
        let id = self.cluster_id().await?;
        self.journal
            .blocking(move |journal| journal.last_change(id.as_deref()))
            .await
    }

    /// The undo of one entry of the journal.
    pub async fn plan_undo(&self, id: u64) -> Result<Plan, Error> {
        let entry = self
            .journal
            .blocking(move |journal| journal.entry(id))
            .await?;
        self.plan(&Request::undo(entry)).await
    }

    /// The undo of the last change, for a caller that shows one plan at a time.
    pub async fn plan_last_undo(&self) -> Result<Plan, Error> {
        let LastChange { requests, remark } = self.last_change().await?;
        let [request] = &requests[..] else {
            refuse!(
                "the last change has {} groups to restore; undo each from the journal view, or all with `lagtop undo`",
                requests.len()
            );
        };
        let mut plan = self.plan(request).await?;
        plan.warnings.extend(remark);
        Ok(plan)
    }

    pub(super) async fn cluster_id(&self) -> Result<Option<String>, Error> {
        let nothing = Scope {
            groups: Some(Vec::new()),
            topics: Some(Vec::new()),
            ..Scope::default()
        };
        Ok(self.cluster.snapshot(&nothing).await?.cluster_id)
    }
}

fn scope_of(request: &Request) -> Scope {
    let groups = [&request.group].into_iter().chain(request.source());
    Scope {
        groups: Some(groups.cloned().collect()),
        topics: Some(request.topics()),
        ..Scope::default()
    }
}

fn compare(id: &str, first: &Snapshot, second: &Snapshot) -> Option<Seen> {
    let (before, after) = (first.group(id)?, second.group(id)?);
    let seconds = second.taken_at.since(first.taken_at).as_secs_f32();
    let rate = |from: Option<Offset>, to: Option<Offset>| {
        let gain = to?
            .checked_sub(from?)
            .filter(|gain| *gain >= 0 && seconds > 0.0)?;
        Some(gain as f32 / seconds)
    };
    let mut seen = Seen::default();
    for commit in &after.commits {
        let earlier = before.commit(&commit.partition).map(|commit| commit.offset);
        let end = |snapshot: &Snapshot| Some(snapshot.bounds(&commit.partition).ok()?.end);
        let rates = Rates {
            produced: rate(end(first), end(second)),
            consumed: rate(earlier, Some(commit.offset)),
        };
        seen.rates.insert(commit.partition.clone(), rates);
        seen.moves_without_members |=
            before.members.is_empty() && after.members.is_empty() && earlier != Some(commit.offset);
    }
    Some(seen)
}
