//! Pairs the source group's commits with the partitions that hold their copies, and says why a move is refused.

use std::collections::BTreeMap;

use lagtop_common::model::{
    Bounds, Commit, GroupSnapshot, Snapshot, TopicName, TopicPartition,
    human::{counted, exact},
};

use super::SourceGroup;
use crate::{
    mirror::{Miss, Wanted, copy_of, unreadable},
    reset::{
        Selection,
        error::{Error, refuse},
        name_some,
        plan::{keeps_offsets, missing_group, readable_group},
    },
};

/// Both clusters, each with its name.
pub struct Pair<'a> {
    pub from: &'a SourceGroup,
    pub source: (String, &'a Snapshot),
    pub target: (String, &'a Snapshot),
}

impl Pair<'_> {
    pub fn group(&self) -> Result<&GroupSnapshot, Error> {
        let ((source, there), (target, here)) = (&self.source, &self.target);
        if there.cluster_id.is_some() && there.cluster_id == here.cluster_id {
            refuse!(
                "{source} and {target} are the same cluster; copy the other group's offsets instead"
            );
        }
        match readable_group(&self.from.group, there)? {
            None => refuse!("on {source}, {}", missing_group(&self.from.group, there)),
            Some(group) if !keeps_offsets(&group.kind) => refuse!(
                "{} is a {:?} group, which keeps no consumer offsets",
                self.from,
                group.kind.label()
            ),
            Some(group) => Ok(group),
        }
    }

    /// The selected commits, each with the copy of its partition. A topic may be chosen by either name.
    pub fn wanted(
        &self,
        group: &GroupSnapshot,
        selection: &Selection,
    ) -> Result<Vec<Wanted>, Error> {
        let source = &self.source.0;
        let chosen = match selection {
            Selection::Topics(topics) => &topics[..],
            Selection::Group => &[],
        };
        let (mut wanted, mut unused) = (Vec::new(), Vec::from_iter(chosen));
        let mut originals = BTreeMap::new();
        let names = Vec::from_iter(self.target.1.topics.keys().cloned());
        for commits in group.commits_by_topic() {
            let topic = &commits[0].partition.topic;
            let copies = copy_of(topic, &self.from.cluster, &names);
            let is_named = |name: &TopicName| name == topic || copies.contains(&name);
            let named = Vec::from_iter(chosen.iter().filter(|it| is_named(&it.topic)));
            unused.retain(|it| !is_named(&it.topic));
            if named.is_empty() && !chosen.is_empty() {
                continue;
            }
            let by_name = copies
                .iter()
                .find(|copy| named.iter().any(|it| it.topic == ***copy));
            let copy = self.only_copy(topic, by_name.map_or(&copies[..], std::slice::from_ref))?;
            if let Some(other) = originals.insert(copy, topic) {
                refuse!("both {other} and {topic} of {source} pair with {copy}; name one of them");
            }
            let is_chosen = |commit: &&Commit| {
                let has = |numbers: &Vec<i32>| numbers.contains(&commit.partition.partition);
                chosen.is_empty()
                    || named
                        .iter()
                        .any(|it| it.partitions.as_ref().is_none_or(has))
            };
            for commit in commits.iter().filter(|it| it.offset >= 0).filter(is_chosen) {
                wanted.push(self.locate(commit, copy)?);
            }
        }
        match unused.first() {
            Some(chosen) => refuse!("{} has no offsets on {}", self.from, chosen.topic),
            None if wanted.is_empty() => refuse!("{} has no offsets there", self.from),
            None => Ok(wanted),
        }
    }

    fn only_copy<'a>(
        &self,
        topic: &TopicName,
        copies: &[&'a TopicName],
    ) -> Result<&'a TopicName, Error> {
        let ((source, there), (target, here)) = (&self.source, &self.target);
        let copy = match copies {
            [copy] => *copy,
            [] => refuse!(
                "{target} has no copy of {topic}, under that name or with a prefix; \
                 mirror it, or name the other topics"
            ),
            _ => refuse!(
                "{} on {target} could each be the copy of {topic}; name the one that is",
                name_some(copies.iter())
            ),
        };
        let count = here.topics[copy].partitions.len();
        match there.topics.get(topic).map(|it| it.partitions.len()) {
            Some(original) if original != count => refuse!(
                "{topic} has {} on {source}, and {copy} has {count} on {target}, \
                 so no offset there stands for one here",
                counted(original, "partition")
            ),
            _ => Ok(copy),
        }
    }

    fn locate(&self, commit: &Commit, copy: &TopicName) -> Result<Wanted, Error> {
        let ((source, there), (_, here)) = (&self.source, &self.target);
        let log = |snapshot: &Snapshot, partition: TopicPartition| match snapshot.bounds(&partition)
        {
            Ok(bounds) => Ok((partition, bounds)),
            Err(why) => Err(unreadable(&partition, &why)),
        };
        let wanted = Wanted {
            commit: commit.offset,
            source: log(there, commit.partition.clone())?,
            target: log(
                here,
                TopicPartition::new(copy.clone(), commit.partition.partition),
            )?,
            is_compacted: here.topics[copy].compacted,
        };
        let Bounds { start, end, .. } = wanted.source.1;
        // A partition that has expired on both has nothing to miss.
        let are_empty = start == end && wanted.target.1.start == wanted.target.1.end;
        if are_empty {
            return Ok(Wanted {
                commit: end,
                ..wanted
            });
        }
        if !(start..=end).contains(&commit.offset) {
            let [offset, start, end] = [commit.offset, start, end].map(exact);
            refuse!(
                "the record that {} had come to is gone: its commit on {} is {offset}, and that log runs \
                 from {start} to {end}. Reset it on {source} first, or name the other partitions",
                self.from,
                commit.partition
            );
        }
        Ok(wanted)
    }

    pub fn explain(&self, wanted: &Wanted, miss: Miss) -> String {
        const INSTEAD: &str = "reset to a time instead";
        let (source, target) = (&self.source.0, &self.target.0);
        let (original, copy) = (&wanted.source.0, &wanted.target.0);
        match miss {
            Miss::NotCopied => format!(
                "the last record that {} consumed has not been copied to {copy} yet, \
                 unless the mirror changes timestamps, keys or values",
                self.from
            ),
            Miss::Gone(offset) => format!(
                "{copy} on {target} has later records, but not offset {} of {original}: it is gone, \
                 was never copied, or got another timestamp, key or value on the way; {INSTEAD}",
                exact(offset)
            ),
            Miss::Foreign(offset) => format!(
                "offset {} of {copy} on {target} did not come from {source}, and stands among records \
                 that the group has consumed, so it would be skipped; {INSTEAD}",
                exact(offset)
            ),
            Miss::TooFew => {
                format!(
                    "the records around the commit on {original} are gone from one of the logs; {INSTEAD}"
                )
            }
            Miss::NoTimestamp(offset) => format!(
                "offset {} of {original} has no timestamp to find it by; reset to an offset instead",
                exact(offset)
            ),
        }
    }
}
