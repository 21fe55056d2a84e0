//! What StreamsGroupDescribe tells beyond members: the topology's topics, and how far each task has restored.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use lagtop_common::{
    model::{GroupId, TopicName, Unknown},
    wire,
    wire::{
        ApiKey,
        messages::{
            StreamsGroupDescribeRequestData,
            streams_group_describe_response::{DescribedGroup, Member, TaskIds},
        },
    },
};

use super::members;
use crate::cluster::{
    StreamsStatus, TaskProgress,
    remote::{
        miss::{Miss, Retry},
        net::Broker,
        routed_request::{Outcomes, RoutedRequest},
        topology::Destination,
    },
};

pub struct DescribeStreams;

#[async_trait]
impl RoutedRequest for DescribeStreams {
    type Item = GroupId;
    type Answer = StreamsStatus;

    fn destination(group: &GroupId) -> Destination<'_> {
        Destination::Coordinator(group)
    }

    async fn ask(
        &self,
        broker: &Broker,
        groups: &[&GroupId],
    ) -> Result<Outcomes<StreamsStatus>, Miss> {
        let mut lease = broker.lease().await?;
        if !lease.supports(ApiKey::StreamsGroupDescribe, 0) {
            let why = format!("{} has no streams protocol", broker.name());
            return Err(Miss::unavailable(why, Retry::Never));
        }
        let ids = groups.iter().map(|group| wire::string(group)).collect();
        let request = StreamsGroupDescribeRequestData::default().with_group_ids(ids);
        let reply = lease.ask(&request).await?;
        let answer = |id: &&GroupId| {
            let mut described = reply.groups.iter();
            let group = described.find(|group| group.group_id.as_str() == id.as_str());
            let group = group.ok_or(Unknown::Missing)?;
            // Its errors mean what they mean in a poll.
            members::streams(group).1.map(|_| status(group))
        };
        Ok(groups.iter().map(answer).collect())
    }
}

/// A captured reply's group, as a poll and `streams_status` would give it.
pub fn streams_group(
    group: &DescribedGroup,
) -> Option<(lagtop_common::model::GroupSnapshot, StreamsStatus)> {
    Some((members::streams(group).1.ok()?, status(group)))
}

fn status(group: &DescribedGroup) -> StreamsStatus {
    let (mut sources, mut internal) = (BTreeSet::new(), BTreeSet::new());
    let topology = group.topology.iter();
    for subtopology in topology.flat_map(|topology| topology.subtopologies.iter().flatten()) {
        sources.extend(subtopology.source_topics.iter().map(|name| name.as_str()));
        let repartitions = subtopology.repartition_source_topics.iter();
        let topics = repartitions.chain(&subtopology.state_changelog_topics);
        internal.extend(topics.map(|topic| topic.name.as_str()));
    }
    // A table's source topic can serve as its changelog, and is still the user's.
    let internal = internal.difference(&sources).copied();
    let reason = group.error_message.as_ref().filter(|text| !text.is_empty());
    StreamsStatus {
        internal_topics: internal.map(TopicName::from).collect(),
        source_topics: sources.into_iter().map(TopicName::from).collect(),
        reason: reason.map(ToString::to_string),
        tasks: group.members.iter().flat_map(progress).collect(),
    }
}

/// A member also reports the state that it has on disk from tasks that it no longer runs.
fn progress(member: &Member) -> Vec<TaskProgress> {
    let assignment = &member.assignment;
    let active: HashSet<_> = tasks(&assignment.active_tasks).collect();
    let standby = tasks(&assignment.standby_tasks).chain(tasks(&assignment.warmup_tasks));
    let standby: HashSet<_> = standby.collect();
    let ends: HashMap<_, _> = (member.task_end_offsets.iter())
        .map(|end| ((end.subtopology_id.as_str(), end.partition), end.offset))
        .collect();
    let mut found = Vec::new();
    for reported in &member.task_offsets {
        let task = (reported.subtopology_id.as_str(), reported.partition);
        if is_offset(&reported.offset) && (active.contains(&task) || standby.contains(&task)) {
            found.push(TaskProgress {
                client_id: member.client_id.to_string(),
                subtopology: task.0.to_owned(),
                partition: task.1,
                is_active: active.contains(&task),
                offset: reported.offset,
                end_offset: ends.get(&task).copied().filter(is_offset),
            });
        }
    }
    found.sort_by(|a, b| (&a.subtopology, a.partition).cmp(&(&b.subtopology, b.partition)));
    found
}

fn tasks(ids: &[TaskIds]) -> impl Iterator<Item = (&str, i32)> {
    ids.iter().flat_map(|ids| {
        let numbers = ids.partitions.iter();
        numbers.map(|&number| (ids.subtopology_id.as_str(), number))
    })
}

/// Streams sends a negative number or the largest one where it has no sum.
fn is_offset(sum: &i64) -> bool {
    (0..i64::MAX).contains(sum)
}
