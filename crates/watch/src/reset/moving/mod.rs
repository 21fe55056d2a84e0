//! Moves a group from another cluster to this one, which holds a copy of its topics.

mod pair;

use std::{collections::BTreeMap, sync::Arc};

use lagtop_client::{
    cluster::{Cluster, ClusterError, Scope},
    records::mirror_maker::{CHECKPOINTS_SUFFIX, Translation},
};
use lagtop_common::model::{
    GroupId, GroupSnapshot, Snapshot, TopicPartition, human::exact, text::printable,
};
use pair::Pair;

use super::{
    Action, Changer, Plan, Request, Selection, Target,
    error::{Error, refuse},
    name_some,
    plan::{self, Lookups, Places, readable_group},
};
use crate::mirror::{Miss, Tail, find_places, source_aliases};

/// The group that a move follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceGroup {
    /// As people know it.
    pub cluster: String,
    pub group: GroupId,
    /// The change will wait for records that the mirror has not copied yet, so they do not refuse the plan.
    pub waits: bool,
}

impl std::fmt::Display for SourceGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.group, printable(&self.cluster))
    }
}

impl Changer {
    /// The cluster that a [`Target::Cluster`] names.
    pub fn moving_from(self, source: Arc<dyn Cluster>) -> Self {
        let source = Some(source);
        Self { source, ..self }
    }

    /// Declares that this cluster holds a mirror of that one.
    pub fn mirroring(self, source: String) -> Self {
        let mirror_of = Arc::new(Some(source).into());
        Self { mirror_of, ..self }
    }

    async fn look_at_source(&self, from: &SourceGroup) -> Result<(&dyn Cluster, Snapshot), Error> {
        let Some(source) = self.source.as_deref() else {
            refuse!("{} is not connected", printable(&from.cluster));
        };
        let scope = Scope::of(vec![from.group.clone()], Vec::new());
        Ok((source, source.snapshot(&scope).await?))
    }

    pub(super) async fn plan_move(
        &self,
        request: &Request,
        selection: &Selection,
        from: &SourceGroup,
    ) -> Result<Plan, Error> {
        // The source comes first, so that the mirror has had time for what the group has just consumed.
        let (source, there) = self.look_at_source(from).await?;
        let scope = Scope {
            groups: Some(vec![request.group.clone()]),
            ..Scope::default()
        };
        let here = self.cluster.snapshot(&scope).await?;
        let pair = Pair {
            from,
            source: (printable(&from.cluster).into_owned(), &there),
            target: (printable(&self.name).into_owned(), &here),
        };
        let group = pair.group()?;
        let wanted = pair.wanted(group, selection)?;
        let mut places = Places {
            members: group.members.clone(),
            ..Places::default()
        };
        let mut misses = Vec::new();
        for (wanted, found) in
            (wanted.iter()).zip(find_places(source, &*self.cluster, &wanted).await?)
        {
            match found {
                Ok(place) => drop(places.found.insert(wanted.target.0.clone(), place)),
                Err(Miss::NotCopied) if from.waits => places.awaited.push(wanted.target.0.clone()),
                Err(miss) => misses.push((wanted, miss)),
            }
        }
        // What waiting cannot mend is told first.
        misses.sort_by_key(|(_, miss)| *miss == Miss::NotCopied);
        if let Some(&(first, miss)) = misses.first() {
            let names = name_some(misses.iter().map(|(wanted, _)| &wanted.source.0));
            let why = format!("cannot place {names}: {}", pair.explain(first, miss));
            return Err(match miss {
                Miss::NotCopied => Error::NotCopied(why),
                _ => Error::Refused(why),
            });
        }
        let lookups = Lookups {
            places,
            ..Lookups::default()
        };
        let mut plan = plan::build(request, &here, lookups)?;
        plan.fit(self.cluster.inabilities().await?)?;
        let warning = self.sync_warning(&plan, &here).await;
        plan.warnings.extend(warning);
        Ok(plan)
    }

    /// A plan that waits, as it would be now. A move searches for nothing while either group runs.
    pub(super) async fn follow_source(&self, plan: &Plan, now: &Snapshot) -> Result<Plan, Error> {
        let Action::Reset(selection, Target::Cluster(from)) = &plan.request.action else {
            return plan.following_source(now);
        };
        plan.check_topics(now)?;
        let (_, there) = self.look_at_source(from).await?;
        let source = readable_group(&from.group, &there).map_err(ClusterError::unavailable)?;
        let members = |group: Option<&GroupSnapshot>| group.map(|group| group.members.clone());
        let mut waiting = plan.clone();
        waiting.members = members(now.group(&plan.group)).unwrap_or_default();
        waiting.source_members = members(source).unwrap_or_default();
        if waiting.members.is_empty() && waiting.source_members.is_empty() {
            return self.plan_move(&plan.request, selection, from).await;
        }
        Ok(waiting)
    }

    /// MirrorMaker's sync moves a group without members forward to its checkpoints, and never back.
    async fn sync_warning(&self, plan: &Plan, here: &Snapshot) -> Option<String> {
        const IF_SYNCED: &str = "if MirrorMaker runs with sync.group.offsets.enabled";
        let mut checkpoints = BTreeMap::new();
        for topic in (here.topics.keys()).filter(|topic| topic.ends_with(CHECKPOINTS_SUFFIX)) {
            let take = |record: &_| {
                if let Some(Translation { key, value }) = Translation::of(topic, record)
                    && key.group.as_deref() == Some(plan.group.as_str())
                {
                    let partition = TopicPartition::new(key.topic, key.partition);
                    checkpoints.insert(partition, value.downstream_offset);
                }
            };
            if let Err(why) = Tail::default()
                .read(&*self.cluster, here, topic, take)
                .await
            {
                return Some(format!("{IF_SYNCED}, it may overwrite this; {why}"));
            }
        }
        let ahead = Vec::from_iter(plan.steps.iter().filter_map(|step| {
            let checkpoint = *checkpoints.get(&step.partition)?;
            (Some(checkpoint) > step.new_offset())
                .then(|| format!("{} to {}", step.partition, exact(checkpoint)))
        }));
        let group = &plan.group;
        if !ahead.is_empty() {
            return Some(format!(
                "{IF_SYNCED}, it will overwrite this while {group} has no members, and records are skipped: \
                 its checkpoints move {}. Add {group} to its groups.exclude first",
                name_some(ahead.iter())
            ));
        }
        (!checkpoints.is_empty() && !plan.source_members.is_empty()).then(|| {
            format!("{IF_SYNCED}, it goes on moving {group} forward for as long as the source's group reads")
        })
    }

    /// An offset file from the source would be clamped to the logs of its copy, and skip all that is unread.
    pub(super) async fn check_import(&self, plan: &mut Plan) -> Result<(), Error> {
        let list = async || {
            let topics = self.cluster.topic_names().await?;
            Ok::<_, Error>(
                source_aliases(&topics)
                    .first()
                    .map(|alias| alias.to_string()),
            )
        };
        let Some(source) = self.mirror_of.get_or_try_init(list).await? else {
            return Ok(());
        };
        let (source, target) = (printable(source), printable(&self.name));
        let why = format!(
            "{target} holds a mirror of {source}, and the same offset is another record on each. \
             If the file comes from {source}, move the group from that cluster instead"
        );
        if let Some(step) = plan.steps.iter().find(|step| step.overshoots()) {
            refuse!(
                "the file's offset lies past the end of {}. {why}",
                step.partition
            );
        }
        plan.warnings.push(why);
        Ok(())
    }
}
