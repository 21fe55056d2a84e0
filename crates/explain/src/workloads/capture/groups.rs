//! Each group over time: its members as the coordinator described them, and the commits in its log.

use std::collections::BTreeMap;

use lagtop_common::{
    format::offsets_topic::{Change, DecodeError, Entry, OffsetValue},
    model::{Commit, GroupId, GroupKind, GroupSnapshot, Timestamp, TopicPartition},
};

use super::{Topic, value_at};

/// Each change of what DescribeGroups answered. The snapshots have no commits.
pub type Descriptions = Vec<(Timestamp, GroupSnapshot)>;

#[derive(Default)]
pub struct Group {
    descriptions: Descriptions,
    /// `None` is a deletion.
    commits: BTreeMap<TopicPartition, Vec<(Timestamp, Option<OffsetValue>)>>,
}

impl Group {
    /// Replays the offsets topic as a coordinator does.
    pub fn all(
        described: impl IntoIterator<Item = (GroupId, Descriptions)>,
        offsets_topic: &Topic,
    ) -> BTreeMap<GroupId, Self> {
        let mut groups = BTreeMap::<_, Self>::new();
        for (id, descriptions) in described {
            groups.entry(id).or_default().descriptions = descriptions;
        }
        let logs = offsets_topic.logs.iter();
        for (time, record) in logs.flat_map(|log| log.effective_records()) {
            let key = record.key.as_deref().unwrap_or_default();
            let entry = match Entry::decode(key, record.value.as_deref()) {
                // The members of a streams group.
                Err(DecodeError::UnknownType(_)) => continue,
                entry => entry.expect("a record of a group"),
            };
            if let Change::Offset(partition, value) = entry.change {
                let commits = &mut groups.entry(entry.group).or_default().commits;
                commits.entry(partition).or_default().push((time, value));
            }
        }
        groups
    }

    pub fn commits_at(&self, time: Timestamp) -> Vec<Commit> {
        let standing = self.commits.iter().filter_map(|(partition, changes)| {
            let value = value_at(changes, time)?.as_ref()?;
            Some(Commit {
                partition: partition.clone(),
                offset: value.offset,
                metadata: value.metadata.clone(),
                committed_at: None,
            })
        });
        standing.collect()
    }

    /// `None` before the group exists.
    pub fn snapshot_at(&self, id: &GroupId, time: Timestamp) -> Option<GroupSnapshot> {
        let commits = self.commits_at(time);
        let described = match value_at(&self.descriptions, time) {
            Some(described) => described.clone(),
            None if commits.is_empty() => return None,
            None => GroupSnapshot {
                kind: GroupKind::Simple,
                ..GroupSnapshot::default()
            },
        };
        Some(GroupSnapshot {
            id: id.clone(),
            commits: commits.into(),
            ..described
        })
    }
}
