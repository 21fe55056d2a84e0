//! The plan of a move from another cluster, and how exact it is.

use std::collections::BTreeMap;

use lagtop_common::model::{Member, TopicPartition, human::counted};

use super::{
    Kind, Plan, Step,
    build::{Builder, Title},
    name_some,
};
use crate::{
    mirror::Place,
    reset::{Action, Selection, SourceGroup, Target},
};

/// Where the source group's commits lie on this cluster.
#[derive(Debug, Default)]
pub struct Places {
    pub found: BTreeMap<TopicPartition, Place>,
    /// The mirror has not copied that far yet.
    pub awaited: Vec<TopicPartition>,
    /// The source group's.
    pub members: Vec<Member>,
}

impl Builder<'_> {
    pub fn move_from(
        &mut self,
        selection: &Selection,
        from: &SourceGroup,
        places: Places,
    ) -> Title {
        for (partition, place) in &places.found {
            let step = self.set(partition, place.offset);
            step.read_twice = Some(place.read_twice);
            step.target_time = place.stamp;
        }
        let is_moved =
            |it: &TopicPartition| places.found.contains_key(it) || places.awaited.contains(it);
        let mut topics = Vec::from_iter(places.found.keys().map(|it| &it.topic));
        topics.dedup();
        let all = topics.into_iter().flat_map(|topic| {
            let count = self
                .snapshot
                .topics
                .get(topic)
                .map_or(0, |it| it.partitions.len());
            (0..)
                .take(count)
                .map(|number| TopicPartition::new(topic.clone(), number))
        });
        let are_whole = match selection {
            Selection::Topics(topics) => topics.iter().all(|it| it.partitions.is_none()),
            Selection::Group => true,
        };
        let left = Vec::from_iter(all.filter(|it| are_whole && !is_moved(it)));
        self.warn_of(&left, &format!("left out, as {from} has no commit there"));
        self.plan.source_members = places.members;
        self.plan.awaited = places.awaited;
        Ok((Kind::Reset, format!("move from {from}")))
    }
}

impl Step {
    /// For a step of a move: `exact`, or `at most 12 records twice`.
    pub fn accuracy(&self) -> Option<String> {
        Some(match self.read_twice? {
            0 => "exact".to_owned(),
            count => format!("at most {} twice", counted(count, "record")),
        })
    }
}

impl Plan {
    /// The group on another cluster whose place is taken.
    pub fn moves_from(&self) -> Option<&SourceGroup> {
        match &self.request.action {
            Action::Reset(_, Target::Cluster(from)) => Some(from),
            _ => None,
        }
    }

    /// For a move: a sentence on what is read twice.
    pub fn accuracy(&self) -> Option<String> {
        let from = self.moves_from().filter(|_| !self.steps.is_empty())?;
        let counts = self.steps.iter().filter_map(|step| step.read_twice);
        let inexact = Vec::from_iter(counts.filter(|count| *count > 0));
        Some(match inexact.iter().copied().reduce(u64::saturating_add) {
            None => format!("Goes on exactly where {from} is."),
            Some(count) => format!(
                "Goes on where {from} is, but on {} the records do not tell the very place: \
                 reads at most {} twice.",
                counted(inexact.len(), "partition"),
                counted(count, "record")
            ),
        })
    }

    /// Says so if a move has partitions on which the mirror is behind the group.
    pub fn lagging_mirror(&self) -> Option<String> {
        let from = self.moves_from().filter(|_| !self.awaited.is_empty())?;
        let partitions = name_some(self.awaited.iter());
        Some(format!(
            "the mirror has not yet copied all that {from} consumed to {partitions}"
        ))
    }
}
