//! Who else will read the records that go back.

use std::collections::BTreeSet;

use lagtop_client::cluster::Scope;
use lagtop_common::model::{GroupSnapshot, TopicName, text::printable};

use super::{Choice, Tally};
use crate::reset::{Changer, Error, name_some};

const MAX_READERS: usize = 50;

impl Changer {
    /// A sentence for each of the `targets`.
    pub(super) async fn other_readers(
        &self,
        choice: &Choice,
        targets: &BTreeSet<TopicName>,
        tally: &Tally,
    ) -> Result<Vec<String>, Error> {
        let every_group = Scope {
            topics: Some(Vec::new()),
            ..Scope::default()
        };
        let snapshot = self.cluster.snapshot(&every_group).await?;
        let readers = |topic: &TopicName| {
            let groups = snapshot.groups.iter().filter(|it| reads(it, topic));
            Vec::from_iter(groups.map(|it| &it.id))
        };
        let mut sentences = Vec::new();
        for topic in targets {
            let going = tally.0.keys().filter(|(fate, it)| {
                fate.goes() && it.source.as_ref().or(choice.to.as_ref()) == Some(topic)
            });
            let writers = BTreeSet::from_iter(going.map(|(_, it)| it.group.as_ref()));
            // Where two groups failed, each gets the other's letters too.
            let sole = writers
                .first()
                .copied()
                .flatten()
                .filter(|_| writers.len() == 1);
            let others = readers(topic).into_iter().filter(|it| Some(*it) != sole);
            let mut others = Vec::from_iter(others.map(ToString::to_string));
            if others.len() > MAX_READERS {
                let more = others.split_off(MAX_READERS).len();
                others.push(format!("and {more} more"));
            }
            sentences.push(match (sole, others.join(", ")) {
                (Some(sole), others) if others.is_empty() => {
                    format!("No group but {sole} reads {topic}.")
                }
                (None, others) if others.is_empty() => format!("No group reads {topic}."),
                (Some(sole), others) => format!(
                    "Besides {sole}, these read {topic} and will get the records again: {others}."
                ),
                (None, others) => {
                    format!("These read {topic} and will get the records again: {others}.")
                }
            });
        }
        let handlers = readers(&choice.topic);
        if !handlers.is_empty() {
            let (topic, names) = (&choice.topic, name_some(handlers.iter()));
            sentences.push(format!("Warning: {topic} is itself read by {names}, which may have dealt with these letters."));
        }
        sentences.extend(
            (snapshot.gaps.iter()).map(|gap| format!("Groups may be missing: {}.", printable(gap))),
        );
        Ok(sentences)
    }
}

fn reads(group: &GroupSnapshot, topic: &TopicName) -> bool {
    let assigned = group.members.iter().flat_map(|it| &it.assignment);
    let mut partitions = assigned.chain(group.commits.iter().map(|it| &it.partition));
    partitions.any(|it| it.topic == *topic)
}
