//! The ways out of a KIP-848 group: leaving, being evicted, and running out of time.

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::{Change, CurrentAssignment},
    model::{Cause, MemberId},
    wire::ErrorCode,
};

use super::{AWAY, Consumer, Matches, Member};
use crate::group::{ConsumerHeartbeat, ConsumerReply, Context, Leaver, Outcomes, Refused};

impl Consumer {
    pub(super) fn leave(
        &mut self,
        request: ConsumerHeartbeat,
        context: &mut Context,
    ) -> Result<ConsumerReply, Refused> {
        let member = self.member(&request.member, request.instance_id.as_deref())?;
        if request.epoch == AWAY {
            let current = CurrentAssignment {
                epoch: AWAY,
                assigned: member.current.assigned.clone(),
                ..CurrentAssignment::default()
            };
            self.set_current(&request.member, current, context);
        } else {
            let left = |it: &Member| (it.id == request.member).then(|| Cause::Left(it.to_ref()));
            self.remove_where(left, context);
        }
        Ok(ConsumerReply {
            member: request.member,
            epoch: request.epoch,
            interval: Duration::ZERO,
            assignment: None,
        })
    }

    /// The members of such a group leave by heartbeat, so a LeaveGroup request is an operator's.
    pub fn evict(&mut self, leavers: &[Leaver], context: &mut Context) -> Outcomes {
        let find = |leaver: &Leaver| match leaver.instance_id.as_deref() {
            Some(instance_id) if leaver.member.is_empty() => self
                .holder_of(instance_id)
                .ok_or(ErrorCode::UnknownMemberId),
            instance_id => self.member(&leaver.member, instance_id),
        };
        let found: Vec<_> = (leavers.iter())
            .map(|leaver| find(leaver).map(|member| member.id.clone()))
            .collect();
        let is_named = |member: &Member| found.iter().flatten().any(|id| *id == member.id);
        self.remove_where(
            |it| is_named(it).then(|| Cause::Evicted(it.to_ref())),
            context,
        );
        found.into_iter().map(|it| it.map(drop)).collect()
    }

    pub fn evict_all(&mut self, context: &mut Context) {
        self.remove_where(|it| Some(Cause::Evicted(it.to_ref())), context);
    }

    pub fn expire_members(&mut self, context: &mut Context) {
        let now = context.now;
        let overdue = |member: &Member| {
            (member.deadline() <= now).then(|| match member.session_ends <= now {
                true => Cause::TimedOut(member.to_ref()),
                false => Cause::TooSlow(member.to_ref()),
            })
        };
        self.remove_where(overdue, context);
    }

    /// Removes the members for which `why` has a cause, all in one epoch.
    fn remove_where(&mut self, why: impl Fn(&Member) -> Option<Cause>, context: &mut Context) {
        let with_cause = |member: &Member| Some((member.id.clone(), why(member)?));
        let doomed: Vec<_> = self.members.values().filter_map(with_cause).collect();
        for (id, _) in &doomed {
            self.remove(id, context);
        }
        if let Some((_, cause)) = doomed.into_iter().next() {
            self.update_patterns(context.topics, &Matches::new());
            self.next_epoch(cause, context);
            self.rest_if_settled(context);
        }
    }

    pub(super) fn remove(&mut self, id: &MemberId, context: &mut Context) {
        self.write(Change::Current(id.clone(), None), context);
        self.write(Change::Target(id.clone(), None), context);
        self.write(Change::Member(id.clone(), None), context);
    }
}
