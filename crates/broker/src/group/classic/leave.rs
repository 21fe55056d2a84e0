//! The ways out of a classic group: leaving, being evicted, and running out of time.

use lagtop_common::{
    model::{Cause, MemberId},
    wire::ErrorCode,
};

use super::{Classic, Member, Phase};
use crate::group::{Client, Context, Leaver, Outcomes};

impl Classic {
    pub fn leave(&mut self, by: &Client, leavers: &[Leaver], context: &mut Context) -> Outcomes {
        let mut first_cause = None;
        let mut leave = |leaver: &Leaver| {
            if self.invited.remove(&leaver.member).is_some() {
                return Ok(());
            }
            let instance_id = leaver.instance_id.as_deref();
            let id = match instance_id {
                Some(instance_id) if leaver.member.is_empty() => {
                    (self.holder_of(instance_id).cloned()).ok_or(ErrorCode::UnknownMemberId)?
                }
                _ => self.member(&leaver.member, instance_id)?.id.clone(),
            };
            let member = self
                .remove(&id, context)
                .ok_or(ErrorCode::UnknownMemberId)?;
            first_cause.get_or_insert(match member.client == *by && id == leaver.member {
                true => Cause::Left(member.to_ref()),
                false => Cause::Evicted(member.to_ref()),
            });
            Ok(())
        };
        let outcomes = leavers.iter().map(&mut leave).collect();
        match first_cause {
            Some(cause) => self.rebalance(cause, context),
            None => self.try_complete_join(context),
        }
        outcomes
    }

    pub fn evict_all(&mut self, context: &mut Context) {
        self.remove_where(|it| Some(Cause::Evicted(it.to_ref())), context);
    }

    pub fn expire_members(&mut self, context: &mut Context) {
        let now = context.now;
        self.invited.retain(|_, deadline| *deadline > now);
        let overdue = |member: &Member| {
            member.deadline().filter(|deadline| *deadline <= now)?;
            Some(match member.session_ends <= now {
                true => Cause::TimedOut(member.to_ref()),
                false => Cause::TooSlow(member.to_ref()),
            })
        };
        self.remove_where(overdue, context);
        let Phase::Joining {
            not_before,
            deadline,
        } = &mut self.phase
        else {
            return;
        };
        not_before.take_if(|time| *time <= now);
        if *deadline > now {
            return self.try_complete_join(context);
        }
        // A static member keeps its place until its session ends.
        self.members
            .retain(|_, it| it.has_joined() || it.instance_id.is_some());
        self.complete_join(context);
    }

    /// Removes the members for which `why` has a cause, all in one rebalance.
    pub(super) fn remove_where(
        &mut self,
        why: impl Fn(&Member) -> Option<Cause>,
        context: &mut Context,
    ) {
        let with_cause = |member: &Member| Some((member.id.clone(), why(member)?));
        let doomed: Vec<_> = self.members.values().filter_map(with_cause).collect();
        for (id, _) in &doomed {
            self.remove(id, context);
        }
        if let Some((_, cause)) = doomed.into_iter().next() {
            self.rebalance(cause, context);
        }
    }

    fn remove(&mut self, id: &MemberId, context: &mut Context) -> Option<Member> {
        let mut member = self.members.remove(id)?;
        member.refuse(ErrorCode::UnknownMemberId, context);
        Some(member)
    }
}
