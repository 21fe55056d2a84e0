//! Which partitions a request means, and what to say when it names one that is not there.

use std::collections::BTreeSet;

use lagtop_common::model::{
    GroupId, Snapshot, TopicName, TopicPartition, TopicSnapshot, Unknown,
    human::counted,
    text::{closest, printable},
};

use crate::reset::{
    Action, Request, Selection, Target, TopicSelection,
    error::{Error, refuse},
};

/// The partitions of a reset or a deletion, sorted.
pub fn select(
    request: &Request,
    selection: &Selection,
    snapshot: &Snapshot,
) -> Result<Vec<TopicPartition>, Error> {
    let Selection::Topics(topics) = selection else {
        let all = of_group(request, snapshot).into_iter();
        return Ok(all.filter(|it| !needs_naming(request, &it.topic)).collect());
    };
    select_topics(topics, snapshot)
}

/// The chosen partitions, sorted. The error for an unknown topic suggests one from `snapshot`.
pub fn select_topics(
    topics: &[TopicSelection],
    snapshot: &Snapshot,
) -> Result<Vec<TopicPartition>, Error> {
    let mut partitions = BTreeSet::new();
    for chosen in topics {
        let count = existing_topic(&chosen.topic, snapshot)?.partitions.len();
        let all = || (0..).take(count).collect();
        for number in chosen.partitions.clone().unwrap_or_else(all) {
            let partition = TopicPartition::new(chosen.topic.clone(), number);
            check_exists(&partition, snapshot)?;
            partitions.insert(partition);
        }
    }
    Ok(partitions.into_iter().collect())
}

/// Whether a reset of the whole group leaves this topic out. A backup moves nothing, and has every commit.
pub(super) fn needs_naming(request: &Request, topic: &str) -> bool {
    matches!(&request.action, Action::Reset(Selection::Group, target) if *target != Target::Current)
        && is_streams_internal(&request.group, topic)
}

/// Kafka Streams names its own topics after the application, whose id is the group's. Kafka's reset tool also goes by the name.
pub(super) fn is_streams_internal(group: &str, topic: &str) -> bool {
    const ENDINGS: [&str; 4] = [
        "-repartition",
        "-changelog",
        "-subscription-registration-topic",
        "-subscription-response-topic",
    ];
    let name = topic
        .strip_prefix(group)
        .and_then(|it| it.strip_prefix('-'));
    name.is_some_and(|name| {
        ENDINGS.iter().any(|ending| name.ends_with(ending))
            || (name.contains("KTABLE-FK-JOIN-SUBSCRIPTION-") && name.ends_with("-topic"))
    })
}

pub(super) fn of_group(request: &Request, snapshot: &Snapshot) -> BTreeSet<TopicPartition> {
    let (group, needs_commit) = match &request.action {
        Action::Reset(_, Target::Group(source)) => (source, true),
        Action::Reset(_, target) => (
            &request.group,
            matches!(target, Target::Current | Target::Shift(_)),
        ),
        _ => (&request.group, true),
    };
    let Some(group) = snapshot.group(group) else {
        return BTreeSet::new();
    };
    let committed = group.commits.iter().map(|commit| &commit.partition);
    let assigned = group.members.iter().flat_map(|member| &member.assignment);
    committed
        .chain(assigned.filter(|_| !needs_commit))
        .cloned()
        .collect()
}

pub(super) fn check_exists(partition: &TopicPartition, snapshot: &Snapshot) -> Result<(), Error> {
    let count = existing_topic(&partition.topic, snapshot)?.partitions.len();
    if !usize::try_from(partition.partition).is_ok_and(|number| number < count) {
        refuse!(
            "there is no partition {partition}: the topic has {}, numbered from 0",
            counted(count, "partition")
        );
    }
    Ok(())
}

fn existing_topic<'a>(
    name: &TopicName,
    snapshot: &'a Snapshot,
) -> Result<&'a TopicSnapshot, Error> {
    match (snapshot.topics.get(name), snapshot.unknown_topics.get(name)) {
        (Some(topic), _) => Ok(topic),
        (None, None | Some(Unknown::Missing)) => {
            let guess = suggestion(name, snapshot.topics.keys().map(TopicName::as_str));
            refuse!("there is no topic {name}{guess}")
        }
        (None, Some(why)) => refuse!("cannot read topic {name}: {why}"),
    }
}

pub fn missing_group(id: &GroupId, snapshot: &Snapshot) -> String {
    let guess = suggestion(id, snapshot.groups.iter().map(|group| group.id.as_str()));
    format!("there is no group {id}{guess}")
}

fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    closest(typed, names).map_or_else(String::new, |name| {
        format!(" (did you mean {}?)", printable(name))
    })
}
