//! Reading groups: which there are, who is in them, and what they have committed.

pub mod commits;
pub mod describe;
mod listing;
mod members;
pub mod share;
pub mod streams;

use std::collections::HashMap;

use async_trait::async_trait;
use futures_util::future::join_all;
use lagtop_common::model::{GroupId, GroupKind, GroupSnapshot, GroupState, OFFSETS_TOPIC, Unknown};

use self::describe::Wanted;
use super::{
    Remote,
    miss::{Miss, Retry},
    net::Broker,
    routed_request::{Outcomes, RoutedRequest},
    topology::{Destination, Layouts},
};
use crate::cluster::{ClusterError, Pace, Scope};

/// Keeps the reply for groups of usual size within the frame limit.
const MAX_GROUPS_PER_REQUEST: usize = 2_500;

/// The groups of the last complete poll. They keep their rows while their coordinator is away.
pub type Roster = HashMap<GroupId, GroupKind>;

impl Remote {
    /// The groups, sorted, and why some may be absent. `layouts` has been asked about the offsets topic.
    pub(super) async fn groups(
        &self,
        scope: &Scope,
        layouts: &Layouts,
        pace: &Pace,
    ) -> Result<(Vec<GroupSnapshot>, Vec<String>), ClusterError> {
        let named = scope.groups.as_deref();
        let offsets_topic = layouts.get(OFFSETS_TOPIC);
        let mut gaps = Vec::new();
        let mut wanted = match named {
            Some([]) => Vec::new(),
            Some(named) if matches!(offsets_topic, None | Some(Err(Unknown::Missing))) => {
                self.without_offsets_topic(named, &mut gaps).await?
            }
            Some(named) => named.iter().map(Wanted::by_name).collect(),
            None => {
                let mut listed = self.list_groups(&mut gaps).await?;
                listed.extend(self.roster.lock().keys().map(Wanted::by_name));
                listed.retain(|group| scope.covers(&group.id));
                gaps.extend(listing::orphans(layouts));
                listed
            }
        };
        // Stable, so that a listed group wins over the same one from the roster.
        wanted.sort_by(|a, b| a.id.cmp(&b.id));
        wanted.dedup_by(|a, b| a.id == b.id);

        let mut groups = Vec::with_capacity(wanted.len());
        wanted.retain(|group| {
            let is_empty = matches!(group.listed, Some((_, GroupState::Empty)));
            let sleeping = is_empty.then(|| pace.sleeping(&group.id)).flatten();
            let is_due = sleeping.is_none();
            groups.extend(sleeping);
            is_due
        });
        let outcomes = self.run(&ReadGroups(self), &wanted).await?;
        let mut roster = self.roster.lock();
        let row = |(wanted, outcome): (Wanted, Result<GroupSnapshot, Miss>)| match outcome
            .map_err(|miss| miss.why)
        {
            Ok(group) => Some(group),
            Err(Unknown::Missing) => None,
            // It is no longer ours to see.
            Err(Unknown::Denied(_)) if named.is_none() && wanted.listed.is_none() => None,
            Err(why) => Some(GroupSnapshot {
                kind: roster
                    .get(&wanted.id)
                    .cloned()
                    .unwrap_or_else(|| wanted.outline().kind),
                state: GroupState::Unknown,
                unknown: Some(why),
                ..wanted.outline()
            }),
        };
        groups.extend(wanted.into_iter().zip(outcomes).filter_map(row));
        groups.sort_by(|a, b| a.id.cmp(&b.id));
        if named.is_none() {
            *roster = groups
                .iter()
                .map(|group| (group.id.clone(), group.kind.clone()))
                .collect();
            self.topology
                .lock()
                .coordinators
                .retain(|group, _| roster.contains_key(group));
        }
        Ok((groups, gaps))
    }

    /// Asking for a coordinator would make a new Kafka cluster create its offsets topic. But Event Hubs
    /// hides that topic and does not list stopped groups, so a named group is absent only if no broker
    /// lists any group or answers for this one.
    async fn without_offsets_topic(
        &self,
        named: &[GroupId],
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Wanted>, ClusterError> {
        let mut wanted = self.list_groups(gaps).await?;
        let mut has_coordinators = !wanted.is_empty();
        if !has_coordinators {
            let (brokers, ids) = (self.topology.lock().brokers.clone(), Vec::from_iter(named));
            let asked = brokers
                .values()
                .map(|broker| commits::fetch(self, broker, &ids, MAX_GROUPS_PER_REQUEST));
            let replies = join_all(asked.collect::<Vec<_>>()).await;
            let is_not_coordinator = |miss: &Miss| matches!(miss.retry, Retry::Soon | Retry::Later);
            has_coordinators = !replies.iter().all(|reply| {
                let answers = reply.as_ref().map(|answers| answers.iter());
                answers
                    .is_ok_and(|mut all| all.all(|it| it.as_ref().is_err_and(is_not_coordinator)))
            });
        }
        wanted.retain(|group| named.contains(&group.id));
        wanted.extend(
            named
                .iter()
                .filter(|_| has_coordinators)
                .map(Wanted::by_name),
        );
        Ok(wanted)
    }
}

/// Asks about ever fewer groups in a request, while the replies may be too large.
async fn shrinking<T, F>(groups: usize, ask: impl Fn(usize) -> F) -> Result<T, Miss>
where
    F: Future<Output = Result<T, Miss>>,
{
    let mut most = groups.clamp(1, MAX_GROUPS_PER_REQUEST);
    loop {
        match ask(most).await {
            Err(miss) if miss.retry == Retry::Smaller && most > 1 => most = most.div_ceil(8),
            outcome => return outcome,
        }
    }
}

struct ReadGroups<'a>(&'a Remote);

#[async_trait]
impl RoutedRequest for ReadGroups<'_> {
    type Item = Wanted;
    type Answer = GroupSnapshot;

    fn destination(group: &Wanted) -> Destination<'_> {
        Destination::Coordinator(&group.id)
    }

    async fn ask(
        &self,
        broker: &Broker,
        groups: &[&Wanted],
    ) -> Result<Outcomes<GroupSnapshot>, Miss> {
        let ids: Vec<_> = groups.iter().map(|group| &group.id).collect();
        let (commits, described) = tokio::join!(
            shrinking(ids.len(), |most| commits::fetch(self.0, broker, &ids, most)),
            shrinking(ids.len(), |most| describe::describe(broker, groups, most))
        );
        let answers = groups.iter().zip(commits?).zip(described?);
        let assemble = |((wanted, commits), described): (
            (&&Wanted, Result<Vec<_>, Miss>),
            Result<GroupSnapshot, Miss>,
        )| {
            let commits = commits?;
            let group = match described {
                Ok(group) => group,
                Err(miss) if miss.retry != Retry::Never => return Err(miss),
                Err(miss) if miss.why == Unknown::Missing && commits.is_empty() => {
                    return Err(miss);
                }
                // Event Hubs calls a stopped group Dead while it has commits.
                Err(miss) if miss.why == Unknown::Missing => GroupSnapshot {
                    state: GroupState::Empty,
                    ..wanted.outline()
                },
                Err(miss) => GroupSnapshot {
                    unknown: Some(miss.why),
                    ..wanted.outline()
                },
            };
            let commits = commits.into();
            Ok(GroupSnapshot { commits, ..group })
        };
        let mut groups: Outcomes<_> = answers.map(assemble).collect();
        add_share_offsets(broker, &mut groups).await?;
        Ok(groups)
    }
}

/// Only its description shows for certain that a group is a share group.
async fn add_share_offsets(
    broker: &Broker,
    groups: &mut Outcomes<GroupSnapshot>,
) -> Result<(), Miss> {
    let is_share = |it: &&mut GroupSnapshot| it.kind == GroupKind::Share && it.unknown.is_none();
    let shares: Vec<_> = groups.iter_mut().flatten().filter(is_share).collect();
    let ids: Vec<_> = shares.iter().map(|group| &group.id).collect();
    let found = shrinking(ids.len(), |most| share::fetch(broker, &ids, most)).await?;
    for (group, standing) in shares.into_iter().zip(found) {
        match standing {
            Ok(standing) => {
                (group.commits, group.share_lags) = (standing.starts.into(), standing.lags)
            }
            Err(miss) => group.unknown = Some(miss.why),
        }
    }
    Ok(())
}
