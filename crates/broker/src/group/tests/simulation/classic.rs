//! A classic consumer: eager on even seeds, cooperative on odd ones.

use lagtop_common::format::member::decode_assignment;

use super::*;

#[derive(Clone, Copy)]
enum Stage {
    Outside,
    Joining(Ticket),
    Syncing(Ticket, i32),
    Reading,
}

pub struct ClassicProgram {
    slot: usize,
    is_cooperative: bool,
    stage: Stage,
    /// With the generation in which it was given `owned`.
    caller: Caller,
    owned: Vec<TopicPartition>,
    /// The partition count for which it last assigned, while it leads.
    assigned_for: Option<i32>,
}

impl ClassicProgram {
    fn send_join(&mut self, rig: &mut Rig) {
        if !self.is_cooperative {
            self.owned.clear();
        }
        let subscription = Subscription {
            owned: self.owned.clone(),
            generation: Some(self.caller.generation),
            ..reading("orders")
        };
        self.stage = Stage::Joining(rig.send_join(Join {
            member: self.caller.member.clone(),
            instance_id: instance_id(self.slot),
            protocols: vec![offering("simulated", &subscription)],
            id_first: self.slot == 2,
            can_skip_assignment: true,
            ..join(&name(self.slot))
        }));
    }

    fn send_sync(&mut self, joined: Joined, rig: &mut Rig) {
        self.caller.member = joined.member.clone();
        let assignor = match self.is_cooperative {
            true => assignors::cooperative_sticky,
            false => assignors::range,
        };
        // A leader that returns cannot tell what the last one knew, so it rejoins at its next heartbeat.
        let partitions = if joined.skip_assignment {
            0
        } else {
            rig.topics["orders"].partitions
        };
        self.assigned_for = (joined.leader == joined.member).then_some(partitions);
        let caller = Caller {
            generation: joined.generation,
            ..self.caller.clone()
        };
        let ticket = rig.send_sync(&caller, &rig.assign(&joined, assignor));
        self.stage = Stage::Syncing(ticket, joined.generation);
    }

    fn fail(&mut self, code: ErrorCode) {
        self.stage = Stage::Outside;
        if code != ErrorCode::RebalanceInProgress {
            self.owned.clear();
        }
        if matches!(
            code,
            ErrorCode::UnknownMemberId | ErrorCode::FencedInstanceId
        ) {
            self.caller.member = MemberId::default();
        }
    }
}

impl Program for ClassicProgram {
    fn start(slot: usize, seed: u64, _: &mut Rig) -> Self {
        Self {
            slot,
            is_cooperative: seed % 2 == 1,
            stage: Stage::Outside,
            caller: Caller {
                instance_id: instance_id(slot),
                ..outsider()
            },
            owned: Vec::new(),
            assigned_for: None,
        }
    }

    fn act(&mut self, rig: &mut Rig, loses_reply: bool) {
        match self.stage {
            Stage::Joining(_) | Stage::Syncing(..) if loses_reply => self.disconnect(),
            Stage::Outside => self.send_join(rig),
            Stage::Joining(ticket) => match rig.joined(ticket) {
                Some(Ok(joined)) => self.send_sync(joined, rig),
                Some(Err(refused)) => {
                    self.fail(refused.code);
                    self.caller.member = refused.member.unwrap_or(self.caller.member.clone());
                }
                None => {}
            },
            Stage::Syncing(ticket, generation) => match rig.synced(ticket) {
                Some(Ok(synced)) => {
                    let assigned = decode_assignment(&synced.assignment).unwrap();
                    let gave_up = self.owned.iter().any(|it| !assigned.contains(it));
                    (self.owned, self.caller.generation) = (assigned, generation);
                    self.stage = if gave_up {
                        Stage::Outside
                    } else {
                        Stage::Reading
                    };
                }
                Some(Err(code)) => self.fail(code),
                None => {}
            },
            Stage::Reading => match rig.heartbeat(&self.caller) {
                Err(code) if !loses_reply => self.fail(code),
                _ if self
                    .assigned_for
                    .is_some_and(|it| it != rig.topics["orders"].partitions) =>
                {
                    self.send_join(rig);
                }
                _ => {}
            },
        }
    }

    fn stop(&self, rig: &mut Rig) {
        if self.caller.instance_id.is_none() {
            let _ = rig.leave(&self.caller, &name(self.slot));
        }
    }

    fn disconnect(&mut self) {
        if !matches!(self.stage, Stage::Reading) {
            self.stage = Stage::Outside;
        }
    }

    fn caller(&self) -> Caller {
        self.caller.clone()
    }

    fn owned(&self) -> &[TopicPartition] {
        &self.owned
    }

    fn is_current(&self, group: &GroupSnapshot) -> bool {
        group.epoch == Some(self.caller.generation)
            && group.members.iter().any(|it| it.id == self.caller.member)
    }
}
