//! A record of `__consumer_offsets` in one line, for people.

use super::{Change, CurrentAssignment, DecodeError, Entry, OffsetValue, Progress};
use crate::model::{
    TopicPartition,
    human::{counted, exact},
    text::printable,
};

/// Safe for a terminal. A record that cannot be read is described as such.
pub fn describe(key: Option<&[u8]>, value: Option<&[u8]>) -> String {
    match Entry::decode(key.unwrap_or_default(), value) {
        Ok(entry) => printable(&format!("{}: {}", entry.group, change(&entry.change))).into_owned(),
        Err(DecodeError::UnknownType(kind @ 10..=15)) => format!("share group record, type {kind}"),
        Err(DecodeError::UnknownType(kind @ (17 | 19..=23))) => {
            format!("streams group record, type {kind}")
        }
        Err(error) => error.to_string(),
    }
}

fn change(change: &Change) -> String {
    match change {
        Change::Offset(partition, Some(value)) => commit(partition, value),
        Change::Offset(partition, None) => format!("offset of {partition} deleted"),
        Change::Classic(Some(group)) => match &group.protocol {
            Some(protocol) if !group.members.is_empty() => format!(
                "generation {}, {}, {protocol}",
                group.generation,
                counted(group.members.len(), "member")
            ),
            _ => format!("generation {}, empty", group.generation),
        },
        Change::Classic(None) | Change::GroupEpoch(None) => "group deleted".to_owned(),
        Change::GroupEpoch(Some(value)) => format!("group epoch {}", value.epoch),
        Change::TopicCounts(Some(topics)) => format!("reads {}", counted(topics.0.len(), "topic")),
        Change::TopicCounts(None) => "topic list deleted".to_owned(),
        Change::Member(member, Some(metadata)) => {
            let names = metadata.topics.iter().map(|topic| topic.as_str());
            let regex = metadata.regex.as_deref().filter(|regex| !regex.is_empty());
            let topics = names.chain(regex).collect::<Vec<_>>().join(", ");
            let client = &metadata.client_id;
            format!("member {member} ({client}) subscribes to [{topics}]")
        }
        Change::Member(member, None) => format!("member {member} removed"),
        Change::TargetEpoch(Some(epoch)) => format!("targets computed for epoch {}", epoch.0),
        Change::TargetEpoch(None) => "targets deleted".to_owned(),
        Change::Target(member, Some(target)) => {
            let partitions = counted(target.0.len(), "partition");
            format!("member {member} is to own {partitions}")
        }
        Change::Target(member, None) => format!("target of member {member} deleted"),
        Change::Current(member, Some(current)) => format!("member {member} {}", holding(current)),
        Change::Current(member, None) => format!("assignment of member {member} deleted"),
        Change::Regex(regex, Some(resolved)) => {
            let topics = counted(resolved.topics.len(), "topic");
            format!("pattern {regex} matches {topics}")
        }
        Change::Regex(regex, None) => format!("pattern {regex} dropped"),
    }
}

fn commit(partition: &TopicPartition, value: &OffsetValue) -> String {
    let mut line = format!("{partition} committed at {}", exact(value.offset));
    if let Some(metadata) = &value.metadata {
        line += &format!(", metadata \"{metadata}\"");
    }
    if let Some(expires_at) = value.expires_at {
        line += &format!(", expires {expires_at}");
    }
    line
}

fn holding(current: &CurrentAssignment) -> String {
    let partitions = counted(current.assigned.len(), "partition");
    let progress = match current.progress {
        Progress::Stable => String::new(),
        Progress::Revoking => format!(", giving up {}", current.revoking.len()),
        Progress::Waiting => ", waiting for more".to_owned(),
    };
    format!("owns {partitions} at epoch {}{progress}", current.epoch)
}
