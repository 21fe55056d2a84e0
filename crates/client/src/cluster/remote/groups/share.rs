//! DescribeShareGroupOffsets: where share groups start, and their lag, which only the broker can count.

use std::collections::{BTreeMap, HashMap};

use lagtop_common::{
    model::{Commit, GroupId, TopicName, TopicPartition, Unknown},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};

use crate::cluster::remote::{
    miss::{Miss, Right},
    net::Broker,
    routed_request::Outcomes,
};

#[derive(Default)]
pub struct Standing {
    /// Sorted. A partition that the group has yet to fetch from has none.
    pub starts: Vec<Commit>,
    pub lags: BTreeMap<TopicPartition, u64>,
}

/// Asks nothing if there are no `groups`.
pub async fn fetch(
    broker: &Broker,
    groups: &[&GroupId],
    most_per_request: usize,
) -> Result<Outcomes<Standing>, Miss> {
    let mut outcomes = Vec::new();
    for groups in groups.chunks(most_per_request) {
        let mut lease = broker.lease().await?;
        if !lease.supports(ApiKey::DescribeShareGroupOffsets, 0) {
            let why = "this broker does not describe share groups, which came with Kafka 4.2";
            let unsupported = |_| Err(Unknown::Unavailable(why.into()).into());
            outcomes.extend(groups.iter().map(unsupported));
            continue;
        }
        let entries = groups.iter().map(|group| {
            DescribeShareGroupOffsetsRequestGroup::default()
                .with_group_id(wire::string(group))
                .with_topics(None)
        });
        let request =
            DescribeShareGroupOffsetsRequestData::default().with_groups(entries.collect());
        let reply = lease.ask(&request).await?;
        let by_id: HashMap<_, _> = (reply.groups.iter())
            .map(|group| (group.group_id.as_str(), group))
            .collect();
        outcomes.extend(
            groups.iter().map(|group| {
                standing(group, by_id.get(group.as_str()).ok_or_else(Miss::left_out)?)
            }),
        );
    }
    Ok(outcomes)
}

fn standing(
    group: &GroupId,
    reply: &DescribeShareGroupOffsetsResponseGroup,
) -> Result<Standing, Miss> {
    match Right::Describe.check_group(reply.error_code, group) {
        Err(miss) if miss.why == Unknown::Missing => return Ok(Standing::default()),
        other => other?,
    }
    let (mut starts, mut lags) = (BTreeMap::new(), BTreeMap::new());
    for topic in &reply.topics {
        let name = TopicName::from(topic.topic_name.as_str());
        for entry in &topic.partitions {
            // Its state outlives a deleted topic for a while.
            if entry.error_code == ErrorCode::UnknownTopicOrPartition.code() {
                continue;
            }
            Right::Describe.check_topic(entry.error_code, &name)?;
            if entry.start_offset >= 0 {
                let partition = TopicPartition::new(name.clone(), entry.partition_index);
                lags.extend(entry.lag.try_into().map(|lag| (partition.clone(), lag)));
                starts.insert(partition, entry.start_offset);
            }
        }
    }
    let start = |(partition, offset)| Commit {
        partition,
        offset,
        metadata: None,
        committed_at: None,
    };
    let starts = starts.into_iter().map(start).collect();
    Ok(Standing { starts, lags })
}
