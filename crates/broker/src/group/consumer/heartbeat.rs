//! The one request of KIP-848, with which a member joins, subscribes, acknowledges and leaves.

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::{Change, CurrentAssignment, MemberMetadata},
    model::{Cause, MemberId},
    wire::ErrorCode,
};

use super::{
    AWAY, Consumer, JOINING, LEAVING, Member, member::weigh_metadata, pattern::compile,
    target::ASSIGNORS,
};
use crate::group::{
    ConsumerHeartbeat, ConsumerReply, Context, Refused,
    requests::whole_millis,
    settings::{MAX_GROUP_BYTES, MAX_NAME_BYTES},
};

/// Members move only when they call, so they are asked to call sooner while the group rebalances.
const REBALANCING_INTERVAL: Duration = Duration::from_millis(250);

/// The checks that need no group, so that a bad request creates none.
pub fn check_heartbeat(request: &ConsumerHeartbeat) -> Result<(), Refused> {
    let refuse = |code, reason| {
        Err(Refused {
            code,
            reason: Some(reason),
        })
    };
    if let Some(reason) = flaw(request) {
        return refuse(ErrorCode::InvalidRequest, reason);
    }
    if (request.assignor.as_deref()).is_some_and(|name| !ASSIGNORS.contains(&name)) {
        let reason = "the assignors are uniform and range";
        return refuse(ErrorCode::UnsupportedAssignor, reason);
    }
    if (request.regex.as_deref()).is_some_and(|regex| compile(regex).is_none()) {
        let reason =
            "the subscription's pattern is not a valid regular expression, or is too large";
        return refuse(ErrorCode::InvalidRegularExpression, reason);
    }
    Ok(())
}

fn flaw(request: &ConsumerHeartbeat) -> Option<&'static str> {
    let optional = [&request.instance_id, &request.rack, &request.regex];
    let optional = optional.into_iter().flatten().map(String::len);
    let topics = request.topics.iter().flatten().map(|topic| topic.len());
    let longest = optional
        .chain(topics)
        .fold(request.member.len(), usize::max);
    Some(match request.epoch {
        _ if request.group.trim().is_empty() => "the group id is blank",
        _ if longest > MAX_NAME_BYTES => "a name or pattern is longer than 4,096 bytes",
        _ if request.instance_id.as_deref() == Some("") => "the instance id is blank",
        ..AWAY => "the member epoch is invalid",
        AWAY if request.instance_id.is_none() => "only a static member can leave for a while",
        JOINING if request.rebalance_timeout.is_none() => {
            "a joining member needs a rebalance timeout"
        }
        JOINING if request.owned.as_ref().is_none_or(|owned| !owned.is_empty()) => {
            "a joining member must report that it owns no partitions"
        }
        JOINING if request.topics.is_none() && request.regex.is_none() => {
            "a joining member needs topics or a pattern"
        }
        JOINING => return None,
        _ if request.member.is_empty() => "the member id is blank",
        _ => return None,
    })
}

impl Consumer {
    pub fn heartbeat(
        &mut self,
        request: ConsumerHeartbeat,
        context: &mut Context,
    ) -> Result<ConsumerReply, Refused> {
        let written = context.step.membership.len();
        let id = match request.epoch {
            LEAVING | AWAY => return self.leave(request, context),
            JOINING => self.admit(&request, context)?,
            _ => self.check_caller(&request)?,
        };
        self.subscribe(&id, &request, context)?;
        let reassigned = self.reconcile(&id, request.owned.as_ref(), context);
        if context.step.membership.len() > written {
            self.rest_if_settled(context);
        }
        let settings = context.settings;
        let interval =
            (settings.consumer_heartbeat_interval).min(settings.consumer_session_timeout / 2);
        let interval = match self.history.is_rebalancing() {
            true => interval.min(REBALANCING_INTERVAL),
            false => interval,
        };
        // A client says everything again after an error, when it may have missed a reply.
        let is_full = request.rebalance_timeout.is_some() && request.owned.is_some();
        let member = self.entry(id);
        member.keep_alive(context);
        let assigned = member.current.assigned.keys();
        Ok(ConsumerReply {
            member: member.id.clone(),
            epoch: member.current.epoch,
            interval,
            assignment: (reassigned || is_full).then(|| assigned.copied().collect()),
        })
    }

    /// The previous epoch will do when the reply that raised it was lost.
    fn check_caller(&self, request: &ConsumerHeartbeat) -> Result<MemberId, ErrorCode> {
        let member = self.member(&request.member, request.instance_id.as_deref())?;
        let current = &member.current;
        let missed_reply = request.epoch == current.previous_epoch
            && request.epoch < current.epoch
            && (request.owned.as_ref())
                .is_some_and(|owned| owned.iter().all(|it| current.assigned.contains_key(it)));
        if request.epoch != current.epoch && !missed_reply {
            return Err(ErrorCode::FencedMemberEpoch);
        }
        Ok(member.id.clone())
    }

    /// Finds a joining member its id and, if it is static and returning, its old place.
    fn admit(
        &mut self,
        request: &ConsumerHeartbeat,
        context: &mut Context,
    ) -> Result<MemberId, ErrorCode> {
        let id = match request.member.is_empty() {
            true => context.new_member_id(&request.client.id),
            false => request.member.clone(),
        };
        let instance_id = request.instance_id.as_deref();
        match instance_id.and_then(|instance_id| self.holder_of(instance_id)) {
            Some(old) if old.is_away() && (old.id == id || !self.members.contains_key(&id)) => {
                let (old_id, metadata, target) =
                    (old.id.clone(), old.metadata.clone(), old.target.clone());
                let current = CurrentAssignment {
                    assigned: old.current.assigned.clone(),
                    ..CurrentAssignment::default()
                };
                self.remove(&old_id, context);
                self.write(Change::Member(id.clone(), Some(metadata)), context);
                self.write(Change::Target(id.clone(), Some(target)), context);
                self.write(Change::Current(id.clone(), Some(current)), context);
                self.entry(id.clone()).keep_alive(context);
            }
            Some(old) if old.id != id => return Err(ErrorCode::UnreleasedInstanceId),
            _ if self.members.contains_key(&id) => {}
            _ if self.members.len() >= context.settings.max_members => {
                return Err(ErrorCode::GroupMaxSizeReached);
            }
            _ => {}
        }
        Ok(id)
    }

    /// Stores what the request says of its member, which a newcomer thereby becomes.
    fn subscribe(
        &mut self,
        id: &MemberId,
        request: &ConsumerHeartbeat,
        context: &mut Context,
    ) -> Result<(), ErrorCode> {
        let old = self.members.get(id).map(|member| &member.metadata);
        let new = updated(old.cloned().unwrap_or_default(), request);
        if old == Some(&new) {
            return Ok(());
        }
        let before = old.map_or(0, |old| size_of::<Member>() + weigh_metadata(old));
        let growth = (size_of::<Member>() + weigh_metadata(&new)).saturating_sub(before);
        if growth > 0 && (!context.has_room || self.weigh() + growth > MAX_GROUP_BYTES) {
            return Err(ErrorCode::GroupMaxSizeReached);
        }
        let is_newcomer = old.is_none();
        let wants_other_work = old.is_some_and(|old| {
            (&old.topics, &old.regex, &old.assignor) != (&new.topics, &new.regex, &new.assignor)
        });
        self.write(Change::Member(id.clone(), Some(new)), context);
        self.update_patterns(context.topics, &request.matches);
        let member = self.members[id].to_ref();
        if is_newcomer {
            self.next_epoch(Cause::Joined(member), context);
        } else if wants_other_work {
            self.next_epoch(Cause::Rejoined(member), context);
        }
        Ok(())
    }
}

fn updated(old: MemberMetadata, request: &ConsumerHeartbeat) -> MemberMetadata {
    let regex = request.regex.clone().or(old.regex);
    let rebalance_timeout_ms = request.rebalance_timeout.map(whole_millis);
    MemberMetadata {
        instance_id: request.instance_id.clone().or(old.instance_id),
        rack: request.rack.clone().or(old.rack),
        client_id: request.client.id.clone(),
        host: request.client.host.clone(),
        topics: request.topics.clone().unwrap_or(old.topics),
        regex: regex.filter(|regex| !regex.is_empty()),
        rebalance_timeout_ms: rebalance_timeout_ms.unwrap_or(old.rebalance_timeout_ms),
        assignor: request.assignor.clone().or(old.assignor),
    }
}
