//! The second half of a rebalance: passing the leader's assignment on to the members.

use std::collections::HashMap;

use bytes::Bytes;
use lagtop_common::{model::MemberId, wire::ErrorCode};

use super::{Classic, Phase, member::Waiting};
use crate::group::{Context, Reply, SyncRequest, Synced, Ticket, settings::MAX_GROUP_BYTES};

impl Classic {
    /// With `Ok`, the ticket is the group's to answer.
    pub fn sync(
        &mut self,
        request: SyncRequest,
        ticket: Ticket,
        context: &mut Context,
    ) -> Result<(), ErrorCode> {
        let caller = &request.caller;
        self.current_member(caller)?;
        let agrees = (request.protocol_type).is_none_or(|it| it == self.protocol_type)
            && (request.protocol.is_none() || request.protocol == self.protocol);
        if !agrees {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        if let Phase::Joining { .. } = self.phase {
            return Err(ErrorCode::RebalanceInProgress);
        }
        let assigns = self.phase == Phase::Syncing && self.leader.as_ref() == Some(&caller.member);
        if assigns {
            self.check_growth(&request.assignments, context)?;
        }
        let member = self.current_member(caller)?;
        member.sync_by = None;
        member.wait(Waiting::Sync(ticket), context);
        if assigns {
            self.assign(request.assignments, context);
        }
        if self.phase == Phase::Stable {
            self.hand_out_assignments(context);
        }
        Ok(())
    }

    fn check_growth(&self, new: &[(MemberId, Bytes)], context: &Context) -> Result<(), ErrorCode> {
        let before: usize = self.members.values().map(|it| it.assignment.len()).sum();
        let after: usize = new.iter().map(|(_, assignment)| assignment.len()).sum();
        // At the limit on memory, the groups that are already here must still be able to rebalance.
        let is_heavy = self.weigh() - before + after > MAX_GROUP_BYTES
            || (!context.has_room && after > 2 * before);
        if after > before && is_heavy {
            return Err(ErrorCode::GroupMaxSizeReached);
        }
        Ok(())
    }

    /// A member that the leader left out gets an empty assignment.
    fn assign(&mut self, assignments: Vec<(MemberId, Bytes)>, context: &mut Context) {
        let mut assignments: HashMap<_, _> = assignments.into_iter().collect();
        for member in self.members.values_mut() {
            let assignment = assignments.remove(&member.id).unwrap_or_default();
            member.assign(assignment, &self.protocol_type, context.topics);
        }
        self.phase = Phase::Stable;
        self.come_to_rest(context);
    }

    fn hand_out_assignments(&mut self, context: &mut Context) {
        for member in self.members.values_mut() {
            if let Some(Waiting::Sync(ticket)) = member.waiting {
                member.waiting = None;
                member.keep_alive(context.now);
                let synced = Synced {
                    protocol_type: self.protocol_type.clone(),
                    protocol: self.protocol.clone().unwrap_or_default(),
                    assignment: member.assignment.clone(),
                };
                context.reply(ticket, Reply::Sync(Ok(synced)));
            }
        }
    }
}
