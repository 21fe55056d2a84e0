//! Reading groups: which there are, who is in them, and what they have committed.

pub mod commits;
pub mod describe;
mod listing;
mod members;

use std::collections::HashMap;

use async_trait::async_trait;

use self::describe::Wanted;
use super::{
    Remote,
    errand::{Errand, Outcomes},
    miss::{Miss, Retry},
    net::Broker,
    topology::{Destination, Layouts},
};
use crate::{
    common::model::{GroupId, GroupKind, GroupSnapshot, GroupState, OFFSETS_TOPIC, Unknown},
    watch::cluster::ClusterError,
};

/// Keeps the reply for groups of usual size within the frame limit.
const MAX_GROUPS_PER_REQUEST: usize = 2_500;

/// The groups of the last complete poll. They keep their rows while their coordinator is away.
pub type Roster = HashMap<GroupId, GroupKind>;

impl Remote {
    /// The groups, sorted, and why some may be absent. `layouts` has been asked about the offsets topic.
    pub(super) async fn groups(
        &self,
        named: Option<&[GroupId]>,
        layouts: &Layouts,
    ) -> Result<(Vec<GroupSnapshot>, Vec<String>), ClusterError> {
        let offsets_topic = layouts.get(OFFSETS_TOPIC);
        let mut gaps = Vec::new();
        let mut wanted = match named {
            Some([]) => Vec::new(),
            // Asking for a coordinator would make the cluster create the offsets topic.
            Some(named) if matches!(offsets_topic, None | Some(Err(Unknown::Missing))) => {
                let mut listed = self.list_groups(&mut gaps).await?;
                listed.retain(|group| named.contains(&group.id));
                listed
            }
            Some(named) => named.iter().map(Wanted::by_name).collect(),
            None => {
                let mut listed = self.list_groups(&mut gaps).await?;
                listed.extend(self.roster.lock().keys().map(Wanted::by_name));
                gaps.extend(listing::orphans(layouts));
                listed
            }
        };
        // Stable, so that a listed group wins over the same one from the roster.
        wanted.sort_by(|a, b| a.id.cmp(&b.id));
        wanted.dedup_by(|a, b| a.id == b.id);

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
        let groups: Vec<_> = wanted.into_iter().zip(outcomes).filter_map(row).collect();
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
impl Errand for ReadGroups<'_> {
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
                Err(miss) => GroupSnapshot {
                    unknown: Some(match miss.why {
                        Unknown::Missing => {
                            Unknown::Unavailable("the broker did not describe the group".into())
                        }
                        why => why,
                    }),
                    ..wanted.outline()
                },
            };
            Ok(GroupSnapshot { commits, ..group })
        };
        Ok(answers.map(assemble).collect())
    }
}
