//! Takes each request about membership to its group, under the right protocol.

use lagtop_common::{
    model::{GroupId, Offset, Timestamp, TopicPartition},
    wire::ErrorCode,
};

use super::{
    Caller, Client, ConsumerHeartbeat, ConsumerReply, Context, Coordinator, Join, JoinRefused,
    Leaver, Outcomes, Refused, Reply, Step, SyncRequest, Ticket,
    classic::{self, Classic},
    consumer::{self, Consumer},
    settings::MAX_LEAVERS,
    state::{Group, Membership},
};

impl Coordinator {
    /// The reply comes in this step or a later one.
    pub fn join(&mut self, request: Join, ticket: Ticket, step: &mut Step) {
        if let Err(refused) = self.try_join(request, ticket, step) {
            step.replies.push((ticket, Reply::Join(Err(refused))));
        }
    }

    fn try_join(
        &mut self,
        request: Join,
        ticket: Ticket,
        step: &mut Step,
    ) -> Result<(), JoinRefused> {
        let id = named(&request.group)?.clone();
        classic::check_join(&request, &self.settings)?;
        let is_new = request.member.is_empty();
        if is_new {
            self.admit(&id)?;
            self.create(&id);
        }
        let join = |group: &mut Group, context: &mut Context| {
            if is_new && group.is_empty() && matches!(group.membership, Membership::Consumer(_)) {
                group.convert(Membership::default(), context);
            }
            let is_empty = group.is_empty();
            match &mut group.membership {
                Membership::Classic(classic) => classic.join(request, ticket, context),
                Membership::Consumer(_) if is_empty => Err(ErrorCode::UnknownMemberId.into()),
                Membership::Consumer(_) => Err(ErrorCode::InconsistentGroupProtocol.into()),
            }
        };
        let joined = self.update(&id, step, join);
        joined.unwrap_or(Err(ErrorCode::UnknownMemberId.into()))
    }

    /// The reply comes in this step or a later one.
    pub fn sync(&mut self, request: SyncRequest, ticket: Ticket, step: &mut Step) {
        let id = request.caller.group.clone();
        let sync = |group: &mut Group, context: &mut Context| match &mut group.membership {
            Membership::Classic(classic) => classic.sync(request, ticket, context),
            Membership::Consumer(_) => Err(ErrorCode::UnknownMemberId),
        };
        let synced = named(&id).and_then(|id| {
            let synced = self.update(id, step, sync);
            synced.unwrap_or(Err(ErrorCode::UnknownMemberId))
        });
        if let Err(code) = synced {
            step.replies.push((ticket, Reply::Sync(Err(code))));
        }
    }

    pub fn heartbeat(&mut self, caller: &Caller, now: Timestamp) -> Result<(), ErrorCode> {
        self.classic(&caller.group)?.heartbeat(caller, now)
    }

    /// Notes how far an in-process consumer has read. A report from a past generation is dropped.
    pub fn report_positions(&mut self, caller: &Caller, positions: Vec<(TopicPartition, Offset)>) {
        if let Ok(classic) = self.classic(&caller.group) {
            classic.report_positions(caller, positions);
        }
    }

    fn classic(&mut self, id: &GroupId) -> Result<&mut Classic, ErrorCode> {
        match self.groups.get_mut(named(id)?).map(|it| &mut it.membership) {
            Some(Membership::Classic(classic)) => Ok(classic),
            _ => Err(ErrorCode::UnknownMemberId),
        }
    }

    /// A member removed by another client than its own is recorded as evicted.
    pub fn leave(
        &mut self,
        id: &GroupId,
        by: &Client,
        leavers: &[Leaver],
        step: &mut Step,
    ) -> Result<Outcomes, ErrorCode> {
        if leavers.len() > MAX_LEAVERS {
            return Err(ErrorCode::InvalidRequest);
        }
        let leave = |group: &mut Group, context: &mut Context| match &mut group.membership {
            Membership::Classic(classic) => classic.leave(by, leavers, context),
            Membership::Consumer(consumer) => consumer.evict(leavers, context),
        };
        let outcomes = self.update(named(id)?, step, leave);
        Ok(outcomes.unwrap_or_else(|| vec![Err(ErrorCode::UnknownMemberId); leavers.len()]))
    }

    /// Empties a group, so that a commit from outside in the same step is accepted.
    pub fn evict_all(&mut self, id: &GroupId, step: &mut Step) {
        self.update(id, step, |group, context| match &mut group.membership {
            Membership::Classic(classic) => classic.evict_all(context),
            Membership::Consumer(consumer) => consumer.evict_all(context),
        });
    }

    /// Whether the group knows the topics that this pattern matches.
    pub fn has_pattern(&self, id: &GroupId, regex: &str) -> bool {
        let membership = self.groups.get(id).map(|group| &group.membership);
        matches!(membership, Some(Membership::Consumer(consumer)) if consumer.has_pattern(regex))
    }

    pub fn consumer_heartbeat(
        &mut self,
        request: ConsumerHeartbeat,
        step: &mut Step,
    ) -> Result<ConsumerReply, Refused> {
        consumer::check_heartbeat(&request)?;
        let (id, is_joining) = (request.group.clone(), request.epoch == 0);
        if is_joining {
            self.admit(&id)?;
            self.create(&id);
        }
        let beat = |group: &mut Group, context: &mut Context| {
            let is_classic = matches!(group.membership, Membership::Classic(_));
            if is_joining && is_classic && group.is_empty() {
                group.convert(Membership::Consumer(Consumer::default()), context);
            }
            match &mut group.membership {
                Membership::Consumer(consumer) => consumer.heartbeat(request, context),
                Membership::Classic(_) if !is_joining => Err(ErrorCode::GroupIdNotFound.into()),
                Membership::Classic(_) => Err(Refused {
                    code: ErrorCode::GroupIdNotFound,
                    reason: Some("the group has members on the classic protocol; stop them first"),
                }),
            }
        };
        let written = step.membership.len();
        let reply = self.visit(&id, step, beat);
        if step.membership.len() > written {
            self.refresh(&id);
        }
        reply.unwrap_or(Err(ErrorCode::GroupIdNotFound.into()))
    }
}

/// A blank group may store offsets, but may not have members or be deleted.
pub(super) fn named(id: &GroupId) -> Result<&GroupId, ErrorCode> {
    if id.is_empty() {
        return Err(ErrorCode::InvalidGroupId);
    }
    Ok(id)
}
