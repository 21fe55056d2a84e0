//! Looking at the engine.

use std::collections::BTreeSet;

use bytes::Bytes;
use lagtop_broker::engine::{Engine, Error};
use lagtop_client::cluster::{Cleanup, Fetched, Read, ReadBudget, Scope};
use lagtop_common::{
    model::{GroupSnapshot, Isolation, Record, Snapshot, TopicName, Unknown},
    wire::ErrorCode,
};

pub fn snapshot(engine: &Engine, scope: &Scope) -> Snapshot {
    let mut groups = engine.groups().snapshots(scope.groups.as_deref());
    groups.retain(|group| scope.groups.is_some() || scope.covers(&group.id));
    let mut names: BTreeSet<TopicName> = match &scope.topics {
        Some(named) => named.iter().cloned().collect(),
        None => engine.topics().iter().map(|it| it.name.clone()).collect(),
    };
    for topic in groups.iter().flat_map(topics_of) {
        if !names.contains(topic) {
            names.insert(topic.clone());
        }
    }
    let mut snapshot = Snapshot {
        taken_at: engine.now(),
        cluster_id: Some(engine.cluster_id().to_string()),
        brokers: 1,
        outside_clients: Some(engine.outside_clients()),
        groups,
        ..Snapshot::default()
    };
    for name in names {
        if let Some(topic) = engine.topic(&name) {
            snapshot.topics.insert(name, topic.snapshot());
        } else {
            snapshot.unknown_topics.insert(name, Unknown::Missing);
        }
    }
    snapshot
}

fn topics_of(group: &GroupSnapshot) -> impl Iterator<Item = &TopicName> {
    let committed = group.commits.iter().map(|commit| &commit.partition);
    let assigned = group.members.iter().flat_map(|member| &member.assignment);
    committed.chain(assigned).map(|partition| &partition.topic)
}

pub fn read(
    engine: &Engine,
    read: &Read,
    isolation: Isolation,
    budget: &ReadBudget,
) -> Result<Fetched, Unknown> {
    if budget.is_spent() {
        return Err(Unknown::Unavailable(ReadBudget::SPENT.into()));
    }
    // The engine always gives a whole batch.
    let decoded = engine.read(
        &read.partition,
        read.from,
        read.max_records,
        read.max_bytes,
        isolation,
    );
    let decoded = decoded.map_err(unknown)?;
    let size = |record: &Record| {
        [&record.key, &record.value]
            .into_iter()
            .flatten()
            .map(Bytes::len)
            .sum::<usize>()
    };
    let bytes = decoded.records.iter().map(size).sum();
    Ok(budget.keep(read, decoded, bytes))
}

pub fn cleanup(engine: &Engine, topic: &str) -> Result<Cleanup, Unknown> {
    let topic = engine.existing_topic(topic).map_err(unknown)?;
    let configs = topic.config.describe(engine.settings());
    Ok(Cleanup::of(&Vec::from_iter(
        configs.map(|(name, value, _)| (name, value)),
    )))
}

pub fn unknown(error: Error) -> Unknown {
    match error.code {
        ErrorCode::UnknownTopicOrPartition => Unknown::Missing,
        _ => Unknown::Unavailable(error.to_string().into()),
    }
}
