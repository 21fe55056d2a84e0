//! The first half of a rebalance: gathering the members, and choosing their leader and protocol.

use std::time::Duration;

use lagtop_common::{
    model::{Cause, IN_PROCESS_HOST, MemberId},
    wire::ErrorCode,
};

use super::{
    Classic, Member, Phase,
    member::{Waiting, weigh_protocols},
};
use crate::group::{
    Context, Join, JoinRefused, Joined, JoinedMember, Reply, Settings, Ticket,
    settings::{MAX_GROUP_BYTES, MAX_NAME_BYTES, MAX_PROTOCOLS},
};

/// The checks that need no group, so that a bad request creates none.
pub fn check_join(request: &Join, settings: &Settings) -> Result<(), ErrorCode> {
    let allowed = settings.min_session_timeout..=settings.max_session_timeout;
    if !allowed.contains(&request.session_timeout) && request.client.host != IN_PROCESS_HOST {
        return Err(ErrorCode::InvalidSessionTimeout);
    }
    if request.protocol_type.is_empty() || request.protocols.is_empty() {
        return Err(ErrorCode::InconsistentGroupProtocol);
    }
    let protocols = request.protocols.iter().map(|protocol| &protocol.name);
    let mut names = protocols
        .chain(&request.instance_id)
        .chain([&request.protocol_type]);
    // The group's record could not hold it. Only an in-process client can send so long an id.
    let is_unstorable = request.client.id.len() > i16::MAX as usize;
    if is_unstorable
        || request.protocols.len() > MAX_PROTOCOLS
        || names.any(|name| name.len() > MAX_NAME_BYTES)
    {
        return Err(ErrorCode::InvalidRequest);
    }
    Ok(())
}

impl Classic {
    /// With `Ok`, the ticket is the group's to answer.
    pub fn join(
        &mut self,
        request: Join,
        ticket: Ticket,
        context: &mut Context,
    ) -> Result<(), JoinRefused> {
        let instance_id = request.instance_id.as_deref();
        let known = match instance_id {
            Some(instance_id) if request.member.is_empty() => self.holder_of(instance_id).cloned(),
            None if request.member.is_empty() || self.invited.contains_key(&request.member) => None,
            _ => Some(self.member(&request.member, instance_id)?.id.clone()),
        };
        self.check_fit(&request, known.as_ref(), context)?;
        match known {
            Some(old) if request.member.is_empty() => self.replace(&old, request, ticket, context),
            Some(_) => self.rejoin(request, ticket, context),
            None if request.member.is_empty() && request.id_first && instance_id.is_none() => {
                let id = context.new_member_id(&request.client.id);
                let deadline = context.now + request.session_timeout;
                self.invited.insert(id.clone(), deadline);
                return Err(JoinRefused {
                    code: ErrorCode::MemberIdRequired,
                    member: Some(id),
                });
            }
            None => self.add(request, ticket, context),
        }
        Ok(())
    }

    /// The members must keep a protocol in common, and the group must stay within its limits.
    fn check_fit(
        &self,
        request: &Join,
        known: Option<&MemberId>,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        let is_shared = |name: &str| self.members.values().all(|it| it.metadata(name).is_some());
        let fits = request.protocol_type == self.protocol_type
            && request.protocols.iter().any(|it| is_shared(&it.name));
        if !fits && !self.members.is_empty() {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        let is_newcomer = known.is_none() && request.member.is_empty();
        let is_crowded = self.members.len() + self.invited.len() >= context.settings.max_members;
        let before = known.map_or(0, |id| weigh_protocols(&self.members[id].protocols));
        let growth = weigh_protocols(&request.protocols).saturating_sub(before);
        let is_heavy = !context.has_room || self.weigh() + growth > MAX_GROUP_BYTES;
        if (is_newcomer && is_crowded) || (growth > 0 && is_heavy) {
            return Err(ErrorCode::GroupMaxSizeReached);
        }
        Ok(())
    }

    fn add(&mut self, request: Join, ticket: Ticket, context: &mut Context) {
        let id = match self.invited.remove_entry(&request.member) {
            Some((id, _)) => id,
            None => {
                context.new_member_id(request.instance_id.as_ref().unwrap_or(&request.client.id))
            }
        };
        self.protocol_type.clone_from(&request.protocol_type);
        let mut member = Member {
            id: id.clone(),
            instance_id: request.instance_id.clone(),
            waiting: Some(Waiting::Join(ticket)),
            ..Member::default()
        };
        member.update(request);
        let cause = Cause::Joined(member.to_ref());
        self.members.insert(id, member);
        if let Phase::Joining {
            not_before: Some(not_before),
            deadline,
        } = &mut self.phase
        {
            *not_before = (context.now + context.settings.initial_rebalance_delay).min(*deadline);
        }
        self.rebalance(cause, context);
    }

    fn rejoin(&mut self, request: Join, ticket: Ticket, context: &mut Context) {
        let id = request.member.clone();
        let Some(member) = self.members.get_mut(&id) else {
            return;
        };
        // A leader rejoins unchanged when it sees new partitions. Anyone else has only lost a reply.
        let missed_reply = member.protocols == request.protocols
            && match self.phase {
                Phase::Syncing => true,
                Phase::Stable => self.leader.as_ref() != Some(&id),
                Phase::Empty | Phase::Joining { .. } => false,
            };
        if missed_reply {
            member.keep_alive(context.now);
            return context.reply(ticket, Reply::Join(Ok(self.joined(&id))));
        }
        member.update(request);
        member.wait(Waiting::Join(ticket), context);
        let cause = match self.topics_changed {
            true => Cause::TopicsChanged,
            false => Cause::Rejoined(member.to_ref()),
        };
        self.rebalance(cause, context);
    }

    /// A static member is back. It takes its own place, where possible without a rebalance.
    fn replace(&mut self, old: &MemberId, request: Join, ticket: Ticket, context: &mut Context) {
        let Some(mut member) = self.members.remove(old) else {
            return;
        };
        member.refuse(ErrorCode::FencedInstanceId, context);
        let id = context.new_member_id(member.instance_id.as_deref().unwrap_or_default());
        let (old_topics, can_skip_assignment) = (member.topics.take(), request.can_skip_assignment);
        member.id = id.clone();
        member.positions.clear();
        member.update(request);
        member.keep_alive(context.now);
        let (cause, same_topics) = (Cause::Joined(member.to_ref()), member.topics == old_topics);
        self.members.insert(id.clone(), member);
        let leads = self.leader.as_ref() == Some(old);
        if leads {
            self.leader = Some(id.clone());
        }
        if self.phase != Phase::Stable || !same_topics || self.vote() != self.protocol {
            if let Some(member) = self.members.get_mut(&id) {
                member.wait(Waiting::Join(ticket), context);
            }
            return self.rebalance(cause, context);
        }
        self.come_to_rest(context);
        let mut joined = self.joined(&id);
        if leads && can_skip_assignment {
            joined.skip_assignment = true;
        } else if leads {
            // An older client that is told it leads would assign, and a stable group ignores that.
            (joined.leader, joined.members) = (old.clone(), Vec::new());
        }
        context.reply(ticket, Reply::Join(Ok(joined)));
    }

    /// Begins a rebalance unless one is gathering members already, and takes it as far as it can go.
    pub(super) fn rebalance(&mut self, cause: Cause, context: &mut Context) {
        self.history.disturb(cause, context.now);
        if !matches!(self.phase, Phase::Joining { .. }) {
            for member in self.members.values_mut() {
                member.sync_by = None;
                if !member.has_joined() {
                    member.refuse(ErrorCode::RebalanceInProgress, context);
                }
            }
            let delay = context.settings.initial_rebalance_delay;
            let delay = delay.min(self.rebalance_timeout());
            self.phase = Phase::Joining {
                not_before: (self.is_empty() && !delay.is_zero()).then(|| context.now + delay),
                deadline: context.now + self.rebalance_timeout(),
            };
        }
        self.try_complete_join(context);
    }

    pub(super) fn try_complete_join(&mut self, context: &mut Context) {
        let Phase::Joining { not_before, .. } = self.phase else {
            return;
        };
        let all_here = self.invited.is_empty() && self.members.values().all(Member::has_joined);
        if self.members.is_empty() || (all_here && not_before.is_none()) {
            self.complete_join(context);
        }
    }

    /// Starts the next generation with the members that are left. Static ones may not have joined.
    pub(super) fn complete_join(&mut self, context: &mut Context) {
        let deadline = context.now + self.rebalance_timeout();
        let joined = self.members.values().filter(|member| member.has_joined());
        let leader = joined.min_by_key(|member| Some(&member.id) != self.leader.as_ref());
        if leader.is_none() && !self.members.is_empty() {
            self.phase = Phase::Joining {
                not_before: None,
                deadline: deadline.max(context.now + Duration::from_secs(1)),
            };
            return;
        }
        self.leader = leader.map(|member| member.id.clone());
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol = self.vote();
        self.topics_changed = false;
        if self.members.is_empty() {
            self.phase = Phase::Empty;
            return self.come_to_rest(context);
        }
        self.phase = Phase::Syncing;
        let mut tickets = Vec::new();
        for member in self.members.values_mut() {
            member.sync_by = Some(deadline);
            if let Some(Waiting::Join(ticket)) = member.waiting.take() {
                member.keep_alive(context.now);
                tickets.push((ticket, member.id.clone()));
            }
        }
        for (ticket, id) in tickets {
            context.reply(ticket, Reply::Join(Ok(self.joined(&id))));
        }
    }

    fn rebalance_timeout(&self) -> Duration {
        let timeouts = self.members.values().map(|it| it.rebalance_timeout);
        timeouts.max().unwrap_or_default()
    }

    /// Each member votes for its favourite among the protocols that all of them offer.
    fn vote(&self) -> Option<String> {
        let offered = self.members.values().next()?.protocols.iter();
        let mut tally: Vec<(&String, usize)> = offered.map(|it| (&it.name, 0)).collect();
        tally.retain(|(name, _)| self.members.values().all(|it| it.metadata(name).is_some()));
        for member in self.members.values() {
            let mut favourites = member.protocols.iter();
            let place =
                favourites.find_map(|it| tally.iter().position(|(name, _)| **name == it.name));
            tally[place?].1 += 1;
        }
        let winner = tally.into_iter().max_by_key(|&(name, votes)| (votes, name));
        winner.map(|(name, _)| name.clone())
    }

    fn joined(&self, id: &MemberId) -> Joined {
        let protocol = self.protocol.clone().unwrap_or_default();
        let describe = |member: &Member| JoinedMember {
            id: member.id.clone(),
            instance_id: member.instance_id.clone(),
            metadata: member.metadata(&protocol).cloned().unwrap_or_default(),
        };
        Joined {
            member: id.clone(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            members: match self.leader.as_ref() == Some(id) {
                true => self.members.values().map(describe).collect(),
                false => Vec::new(),
            },
            protocol,
            skip_assignment: false,
        }
    }
}
