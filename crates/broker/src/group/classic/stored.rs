//! A classic group to and from its record in the log.

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::{Change, ClassicGroup, ClassicMember},
    model::Cause,
};

use super::{Classic, Member, Phase};
use crate::group::{Catalog, Client, Context, Protocol, history::Roster, requests::whole_millis};

impl Classic {
    /// The group is stable or empty: tells the log and the history.
    pub(super) fn come_to_rest(&mut self, context: &mut Context) {
        self.settled_at = Some(context.step.wall_time);
        context.record(Change::Classic(Some(self.to_record())));
        self.history.settle(self.roster(), context);
    }

    pub fn to_record(&self) -> ClassicGroup {
        let protocol = self.protocol.as_deref().unwrap_or_default();
        let member = |member: &Member| ClassicMember {
            id: member.id.clone(),
            instance_id: member.instance_id.clone(),
            client_id: member.client.id.clone(),
            host: member.client.host.clone(),
            rebalance_timeout_ms: whole_millis(member.rebalance_timeout),
            session_timeout_ms: whole_millis(member.session_timeout),
            subscription: member.metadata(protocol).cloned().unwrap_or_default(),
            assignment: member.assignment.clone(),
        };
        ClassicGroup {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            changed_at: self.settled_at,
            members: self.members.values().map(member).collect(),
        }
    }

    pub fn restore(stored: ClassicGroup, topics: &Catalog) -> Self {
        let span = |millis: i32| Duration::from_millis(millis.max(0) as u64);
        let restore = |member: ClassicMember| {
            let mut restored = Member {
                id: member.id.clone(),
                instance_id: member.instance_id,
                client: Client {
                    id: member.client_id,
                    host: member.host,
                },
                session_timeout: span(member.session_timeout_ms),
                rebalance_timeout: span(member.rebalance_timeout_ms),
                ..Member::default()
            };
            let protocol = Protocol {
                name: stored.protocol.clone().unwrap_or_default(),
                metadata: member.subscription,
            };
            restored.offer(vec![protocol], &stored.protocol_type);
            restored.assign(member.assignment, &stored.protocol_type, topics);
            (member.id, restored)
        };
        Self {
            phase: match stored.members.is_empty() {
                true => Phase::Empty,
                false => Phase::Stable,
            },
            members: stored.members.into_iter().map(restore).collect(),
            settled_at: stored.changed_at,
            generation: stored.generation,
            protocol_type: stored.protocol_type,
            protocol: stored.protocol,
            leader: stored.leader,
            ..Self::default()
        }
    }

    pub fn resume(&mut self, context: &mut Context) {
        self.history.settle(self.roster(), context);
        for member in self.members.values_mut() {
            member.keep_alive(context.now);
        }
        // These ended with the process that held the engine, so nobody need wait for them.
        let ended = |it: &Member| it.is_in_process().then(|| Cause::TimedOut(it.to_ref()));
        self.remove_where(ended, context);
    }

    fn roster(&self) -> Roster {
        let members = self.members.values();
        let members = members.map(|member| (member.to_ref(), member.partitions.clone()));
        Roster::new(self.generation, members)
    }
}
