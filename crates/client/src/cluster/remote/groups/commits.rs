//! OffsetFetch, always for all of a group's topics. Topics that may not be described are left out by
//! the broker without a word.

use std::collections::HashMap;

use lagtop_common::{
    model::{Commit, GroupId, TopicPartition, Unknown},
    wire,
    wire::{ApiKey, messages::*},
};

use crate::cluster::remote::{
    Remote,
    miss::{Miss, Right},
    net::{Broker, Lease, Pending},
    routed_request::Outcomes,
};

const FIRST_BATCHED_VERSION: i16 = 8;
/// A large poll is cut in this many requests, so that one reply is decoded while the next is being made.
const REQUESTS_PER_POLL: usize = 4;
const MIN_GROUPS_PER_REQUEST: usize = 100;

pub async fn fetch(
    remote: &Remote,
    broker: &Broker,
    groups: &[&GroupId],
    most_per_request: usize,
) -> Result<Outcomes<Vec<Commit>>, Miss> {
    let mut lease = broker.lease().await?;
    let query = Query::send(&mut lease, groups, most_per_request)?;
    query.receive(remote, &mut lease).await
}

/// The requests for some groups' commits, sent and not yet answered.
pub struct Query<'a> {
    batched: bool,
    requests: Vec<(&'a [&'a GroupId], Pending<OffsetFetchRequestData>)>,
}

impl<'a> Query<'a> {
    /// A broker that cannot batch gets one request for each group, pipelined.
    pub fn send(
        lease: &mut Lease,
        groups: &'a [&'a GroupId],
        most_per_request: usize,
    ) -> Result<Self, Miss> {
        let batched = lease.supports(ApiKey::OffsetFetch, FIRST_BATCHED_VERSION);
        let share = groups
            .len()
            .div_ceil(REQUESTS_PER_POLL)
            .max(MIN_GROUPS_PER_REQUEST)
            .min(most_per_request);
        let send = |groups: &'a [&'a GroupId]| {
            let entry = |group: &&GroupId| {
                OffsetFetchRequestGroup::default().with_group_id(wire::string(group))
            };
            let request = if batched {
                OffsetFetchRequestData::default().with_groups(groups.iter().map(entry).collect())
            } else {
                OffsetFetchRequestData::default().with_group_id(wire::string(groups[0]))
            };
            Ok((groups, lease.send(&request)?))
        };
        let requests = groups.chunks(if batched { share } else { 1 }).map(send);
        Ok(Self {
            batched,
            requests: requests.collect::<Result<_, Miss>>()?,
        })
    }

    pub async fn receive(
        self,
        remote: &Remote,
        lease: &mut Lease<'_>,
    ) -> Result<Outcomes<Vec<Commit>>, Miss> {
        let mut outcomes = Vec::new();
        for (groups, pending) in self.requests {
            let reply = lease.receive(pending).await?;
            if self.batched {
                let by_id: HashMap<_, _> = reply
                    .groups
                    .iter()
                    .map(|group| (group.group_id.as_str(), group))
                    .collect();
                outcomes.extend(groups.iter().map(|group| {
                    commits(
                        remote,
                        group,
                        by_id.get(group.as_str()).ok_or_else(Miss::left_out)?,
                    )
                }));
            } else {
                outcomes.push(commits(remote, groups[0], &as_batched(reply)));
            }
        }
        Ok(outcomes)
    }
}

fn commits(
    remote: &Remote,
    group: &GroupId,
    reply: &OffsetFetchResponseGroup,
) -> Result<Vec<Commit>, Miss> {
    match Right::Describe.check_group(reply.error_code, group) {
        // A share group, which keeps no commits.
        Err(miss) if miss.why == Unknown::Missing => return Ok(Vec::new()),
        other => other?,
    }
    // Sorting topics and then numbers is far cheaper than comparing a name for every commit.
    let mut topics = Vec::from_iter(&reply.topics);
    topics.sort_unstable_by_key(|topic| topic.name.as_bytes());
    topics.dedup_by_key(|topic| &topic.name);
    let mut commits = Vec::with_capacity(topics.iter().map(|topic| topic.partitions.len()).sum());
    for topic in topics {
        let name = remote.topology.lock().topic_name(topic.name.as_str());
        let first = commits.len();
        for entry in &topic.partitions {
            Right::Describe.check_topic(entry.error_code, &name)?;
            let metadata = entry
                .metadata
                .as_ref()
                .filter(|metadata| !metadata.is_empty());
            commits.push(Commit {
                partition: TopicPartition::new(name.clone(), entry.partition_index),
                offset: entry.committed_offset,
                metadata: metadata.map(|metadata| metadata.as_str().into()),
                committed_at: None,
            });
        }
        commits[first..].sort_unstable_by_key(|commit| commit.partition.partition);
    }
    commits.dedup_by(|a, b| {
        a.partition.partition == b.partition.partition && a.partition.topic == b.partition.topic
    });
    Ok(commits)
}

fn as_batched(reply: OffsetFetchResponseData) -> OffsetFetchResponseGroup {
    let partition = |entry: OffsetFetchResponsePartition| OffsetFetchResponsePartitions {
        partition_index: entry.partition_index,
        committed_offset: entry.committed_offset,
        metadata: entry.metadata,
        error_code: entry.error_code,
        ..Default::default()
    };
    let topic = |topic: OffsetFetchResponseTopic| {
        let partitions = topic.partitions.into_iter().map(partition).collect();
        OffsetFetchResponseTopics::default()
            .with_name(topic.name)
            .with_partitions(partitions)
    };
    OffsetFetchResponseGroup::default()
        .with_error_code(reply.error_code)
        .with_topics(reply.topics.into_iter().map(topic).collect())
}
