//! OffsetFetch: for one group, or from version 8 for many. An unknown group has no commits, and is no error.

use lagtop_common::{
    model::TopicPartition,
    wire::{
        KafkaString,
        messages::{
            OffsetFetchRequestData, OffsetFetchRequestGroup, OffsetFetchResponseData,
            OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
            OffsetFetchResponseTopic, OffsetFetchResponseTopics,
        },
        string,
    },
};

use super::convert::{caller, code, once_each, partitions};
use crate::{
    engine::groups::Coordination,
    group::Committed,
    server::{
        api::{Call, Outcome, call::keep_last_mentions},
        budget::Tab,
        connection::Hangup,
    },
};

pub async fn handle(mut call: Call<'_>) -> Outcome {
    let request: OffsetFetchRequestData = call.request()?;
    let (groups, require_stable) = (call.engine.groups(), request.require_stable);
    let (response, mut tab) = (OffsetFetchResponseData::default(), call.tab());
    let response = if call.version >= 8 {
        let asked = once_each(request.groups, |group| group.group_id.clone()).into_iter();
        response.with_groups(
            asked
                .map(|it| one_of_many(groups, it, require_stable, &mut tab))
                .collect::<Result<_, _>>()?,
        )
    } else {
        let named = (request.topics.as_ref())
            .map(|topics| flatten(topics.iter().map(|it| (&it.name, &it.partition_indexes))));
        let committed =
            groups.committed(request.group_id.as_str(), named.as_deref(), require_stable);
        charge(&mut tab, &committed)?;
        response.with_topics(by_topic(&committed).map(in_older_form).collect())
    };
    call.reply(&response)
}

fn one_of_many(
    groups: Coordination,
    asked: OffsetFetchRequestGroup,
    require_stable: bool,
    tab: &mut Tab,
) -> Result<OffsetFetchResponseGroup, Hangup> {
    let member = asked.member_id.unwrap_or_default();
    let allowed = groups.check_reader(&caller(&asked.group_id, &member, &None, asked.member_epoch));
    let named = (asked.topics.as_ref())
        .map(|topics| flatten(topics.iter().map(|it| (&it.name, &it.partition_indexes))));
    let committed = match allowed {
        Ok(()) => groups.committed(asked.group_id.as_str(), named.as_deref(), require_stable),
        Err(_) => Vec::new(),
    };
    charge(tab, &committed)?;
    Ok(OffsetFetchResponseGroup::default()
        .with_group_id(asked.group_id)
        .with_error_code(code(&allowed))
        .with_topics(by_topic(&committed).collect()))
}

fn charge(tab: &mut Tab, committed: &[Committed]) -> Result<(), Hangup> {
    let values = committed.iter().flat_map(|(_, outcome)| outcome).flatten();
    let metadata = values.filter_map(|value| value.metadata.as_deref());
    tab.charge::<OffsetFetchResponsePartitions>(committed.len(), metadata.map(str::len).sum())
}

fn flatten<'a>(
    topics: impl Iterator<Item = (&'a KafkaString, &'a Vec<i32>)>,
) -> Vec<TopicPartition> {
    let mut topics: Vec<_> = topics
        .map(|(topic, numbers)| (topic, numbers.clone()))
        .collect();
    keep_last_mentions(
        &mut topics,
        |(topic, numbers)| (*topic, numbers),
        |number| *number,
    );
    (topics.into_iter())
        .flat_map(|(topic, numbers)| partitions(topic, numbers.into_iter()))
        .collect()
}

fn by_topic(committed: &[Committed]) -> impl Iterator<Item = OffsetFetchResponseTopics> {
    let partition = |(partition, outcome): &Committed| {
        let value = outcome.as_ref().ok().and_then(Option::as_ref);
        let metadata = value.and_then(|it| it.metadata.as_deref());
        OffsetFetchResponsePartitions::default()
            .with_partition_index(partition.partition)
            .with_committed_offset(value.map_or(-1, |it| it.offset))
            .with_committed_leader_epoch(value.and_then(|it| it.leader_epoch).unwrap_or(-1))
            .with_metadata(Some(metadata.map(string).unwrap_or_default()))
            .with_error_code(code(outcome))
    };
    committed
        .chunk_by(|a, b| a.0.topic == b.0.topic)
        .map(move |topic| {
            OffsetFetchResponseTopics::default()
                .with_name(string(&topic[0].0.topic))
                .with_partitions(topic.iter().map(partition).collect())
        })
}

fn in_older_form(topic: OffsetFetchResponseTopics) -> OffsetFetchResponseTopic {
    let partitions = topic.partitions.into_iter().map(|it| {
        OffsetFetchResponsePartition::default()
            .with_partition_index(it.partition_index)
            .with_committed_offset(it.committed_offset)
            .with_committed_leader_epoch(it.committed_leader_epoch)
            .with_metadata(it.metadata)
            .with_error_code(it.error_code)
    });
    OffsetFetchResponseTopic::default()
        .with_name(topic.name)
        .with_partitions(partitions.collect())
}
