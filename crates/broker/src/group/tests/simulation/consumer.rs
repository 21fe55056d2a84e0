//! A KIP-848 consumer, which takes partitions at once and needs a turn to give them up.

use super::*;

pub struct ConsumerProgram {
    slot: usize,
    assignor: &'static str,
    caller: Caller,
    owned: Vec<TopicPartition>,
    assigned: Vec<TopicPartition>,
    /// What the coordinator last heard that it owns; `None` after an error.
    reported: Option<Vec<TopicPartition>>,
}

impl ConsumerProgram {
    fn heartbeat(&self, epoch: i32, rig: &Rig) -> ConsumerHeartbeat {
        let first = first_heartbeat(&name(self.slot));
        let is_full = self.reported.is_none();
        let owned = self
            .owned
            .iter()
            .map(|it| (rig.topics[&it.topic].id, it.partition));
        ConsumerHeartbeat {
            member: self.caller.member.clone(),
            epoch,
            instance_id: instance_id(self.slot),
            rebalance_timeout: first.rebalance_timeout.filter(|_| is_full),
            topics: first.topics.clone().filter(|_| is_full),
            assignor: is_full.then(|| self.assignor.to_owned()),
            owned: (self.reported.as_ref() != Some(&self.owned)).then(|| owned.collect()),
            ..first
        }
    }
}

impl Program for ConsumerProgram {
    fn start(slot: usize, seed: u64, rig: &mut Rig) -> Self {
        Self {
            slot,
            assignor: ["uniform", "range"][seed as usize % 2],
            caller: Caller {
                member: format!("m{}", rig.next()).into(),
                generation: 0,
                ..outsider()
            },
            owned: Vec::new(),
            assigned: Vec::new(),
            reported: None,
        }
    }

    fn act(&mut self, rig: &mut Rig, loses_reply: bool) {
        let reply = rig.beat(self.heartbeat(self.caller.generation, rig));
        self.reported = Some(self.owned.clone());
        self.owned.retain(|it| self.assigned.contains(it));
        match reply {
            _ if loses_reply => self.disconnect(),
            Ok(reply) => {
                self.caller.generation = reply.epoch;
                if let Some(assignment) = reply.assignment {
                    self.assigned = assignment.into_iter().map(|(_, it)| orders(it)).collect();
                    let owned = self.owned.iter().chain(&self.assigned).cloned();
                    self.owned = Vec::from_iter(owned.collect::<BTreeSet<_>>());
                }
            }
            Err(_) => {
                (self.owned, self.assigned) = (Vec::new(), Vec::new());
                (self.caller.generation, self.reported) = (0, None);
            }
        }
    }

    fn stop(&self, rig: &mut Rig) {
        let epoch = if instance_id(self.slot).is_some() {
            -2
        } else {
            -1
        };
        let _ = rig.beat(self.heartbeat(epoch, rig));
    }

    fn disconnect(&mut self) {
        self.reported = None;
    }

    fn caller(&self) -> Caller {
        self.caller.clone()
    }

    fn owned(&self) -> &[TopicPartition] {
        &self.owned
    }

    fn is_current(&self, group: &GroupSnapshot) -> bool {
        group.members.iter().any(|it| it.id == self.caller.member)
    }
}
