//! A group's generations, from its records in `__consumer_offsets`.

use std::collections::{BTreeMap, HashSet};

use lagtop_common::{
    format::{
        member::{CONSUMER_PROTOCOL, decode_assignment},
        offsets_topic::{Change, ClassicGroup, PartitionId},
    },
    model::{GroupSnapshot, Member, MemberId, Snapshot, Timestamp, TopicPartition},
};

use crate::lag::Generation;

/// The newest are kept.
const MAX_GENERATIONS: usize = 500;

/// `changes` are oldest first, with none missing from there to the `present` group.
pub fn generations(
    changes: Vec<(Timestamp, Change)>,
    present: Option<&GroupSnapshot>,
    snapshot: &Snapshot,
) -> Vec<Generation> {
    let mut members = members_before(&changes, present);
    let mut before = Some(members.values().cloned().collect());
    let mut found = Vec::new();
    for (at, change) in changes {
        // KIP-848 writes who joined or left, then the new epoch, then the members' new targets.
        match change {
            Change::Classic(Some(state)) => {
                before = None;
                found.push(classic_generation(state, at));
            }
            Change::Member(id, Some(metadata)) => {
                let member = members.entry(id.clone()).or_default();
                (member.id, member.client_id, member.host) =
                    (id, metadata.client_id, metadata.host);
            }
            Change::Member(id, None) => drop(members.remove(&id)),
            Change::GroupEpoch(Some(next)) => {
                let generation = |epoch, members| Generation {
                    epoch: Some(epoch),
                    at,
                    members,
                };
                found.extend(
                    before
                        .take()
                        .map(|it| generation(next.epoch.saturating_sub(1), it)),
                );
                found.push(generation(next.epoch, members.values().cloned().collect()));
            }
            Change::Target(id, Some(target)) => {
                let assignment: Vec<_> = target
                    .0
                    .iter()
                    .filter_map(|it| name(it, snapshot))
                    .collect();
                let latest = found
                    .last_mut()
                    .into_iter()
                    .flat_map(|last| &mut last.members);
                for member in latest.filter(|it| it.id == id).chain(members.get_mut(&id)) {
                    member.assignment.clone_from(&assignment);
                }
            }
            _ => {}
        }
    }
    found.drain(..found.len().saturating_sub(MAX_GENERATIONS));
    found
}

/// Those who are there now or have left, and did not join meanwhile. What they owned is known only if
/// it has not changed.
fn members_before(
    changes: &[(Timestamp, Change)],
    present: Option<&GroupSnapshot>,
) -> BTreeMap<MemberId, Member> {
    let present = present.into_iter().flat_map(|group| &group.members);
    let mut members: BTreeMap<_, _> = present.map(|it| (it.id.clone(), it.clone())).collect();
    let mut reassigned = HashSet::new();
    for (_, change) in changes.iter().rev() {
        match change {
            Change::Member(id, Some(_)) => drop(members.remove(id)),
            Change::Member(id, None) => members.entry(id.clone()).or_default().id = id.clone(),
            Change::Target(id, _) => drop(reassigned.insert(id)),
            _ => {}
        }
    }
    for member in members
        .values_mut()
        .filter(|it| reassigned.contains(&it.id))
    {
        member.assignment.clear();
    }
    members
}

fn name((id, number): &PartitionId, snapshot: &Snapshot) -> Option<TopicPartition> {
    let (name, _) = snapshot.topics.iter().find(|(_, it)| it.id == Some(*id))?;
    Some(TopicPartition::new(name.clone(), *number))
}

pub fn classic_generation(state: ClassicGroup, at: Timestamp) -> Generation {
    let has_assignments = state.protocol_type == CONSUMER_PROTOCOL;
    let members = state.members.into_iter().map(|member| Member {
        assignment: decode_assignment(&member.assignment)
            .filter(|_| has_assignments)
            .unwrap_or_default(),
        id: member.id,
        client_id: member.client_id,
        host: member.host,
        ..Member::default()
    });
    Generation {
        epoch: Some(state.generation),
        at,
        members: members.collect(),
    }
}
