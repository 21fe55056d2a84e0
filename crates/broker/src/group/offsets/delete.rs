//! Deleting offsets and groups on request, and the offsets of topics that are gone.

use lagtop_common::{
    format::offsets_topic::{Change, OffsetValue},
    model::{GroupId, TopicPartition},
    wire::ErrorCode,
};

use crate::group::{Catalog, Coordinator, Outcomes, Step, membership::named, state::Membership};

impl Coordinator {
    pub fn delete_offsets(
        &self,
        id: &GroupId,
        partitions: &[TopicPartition],
        step: &mut Step,
    ) -> Result<Outcomes, ErrorCode> {
        let group = self
            .groups
            .get(named(id)?)
            .ok_or(ErrorCode::GroupIdNotFound)?;
        if let Membership::Classic(classic) = &group.membership
            && !classic.is_empty()
            && !classic.is_of_consumers()
        {
            return Err(ErrorCode::NonEmptyGroup);
        }
        let delete = |partition: &TopicPartition| {
            let exists = self.topics.id_of(partition);
            exists.ok_or(ErrorCode::UnknownTopicOrPartition)?;
            if group.subscribes_to(&partition.topic) {
                return Err(ErrorCode::GroupSubscribedToTopic);
            }
            if group.offsets.get(partition).is_some() || group.offsets.is_pending(partition) {
                step.stage(id, Change::Offset(partition.clone(), None));
            }
            Ok(())
        };
        let outcomes = partitions.iter().map(delete).collect();
        step.drop_superseded_offsets();
        Ok(outcomes)
    }

    pub fn delete_group(&self, id: &GroupId, step: &mut Step) -> Result<(), ErrorCode> {
        let group = self.groups.get(id).ok_or(ErrorCode::GroupIdNotFound)?;
        if !group.is_empty() {
            return Err(ErrorCode::NonEmptyGroup);
        }
        let offsets = group.offsets.all();
        let offsets = offsets.map(|(partition, _)| Change::Offset(partition.clone(), None));
        for tombstone in offsets.chain(group.tombstones()) {
            step.stage(id, tombstone);
        }
        Ok(())
    }
}

/// Deletes those of `offsets` whose topic is gone, or has been made anew under the same name.
pub(in crate::group) fn delete_orphans<'a>(
    id: &GroupId,
    offsets: impl Iterator<Item = (&'a TopicPartition, &'a OffsetValue)>,
    topics: &Catalog,
    step: &mut Step,
) {
    for (partition, value) in offsets {
        let topic = topics.get(&partition.topic);
        if topic.is_none_or(|topic| value.topic_id.is_some_and(|id| id != topic.id)) {
            step.stage(id, Change::Offset(partition.clone(), None));
        }
    }
}
