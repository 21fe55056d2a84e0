//! A member's side of the classic group protocol: join, sync, heartbeat, leave.
//!
//! Nothing here waits. A join or sync that the coordinator has not answered stays pending across polls.

use std::{collections::BTreeSet, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use lagtop_common::{
    format::member::{CONSUMER_PROTOCOL, Subscription, decode_assignment},
    model::{MemberId, Offset, TopicName, TopicPartition},
    wire::ErrorCode,
};

use super::{Assignor, assignor::Basis, builder::Settings};
use crate::{
    client::{Error, ErrorKind, Result},
    engine::{Engine, block_on},
    group::{Caller, Client, Join, JoinRefused, Joined, Leaver, Protocol, SyncRequest, Synced},
};

/// What the consumer must do next.
pub(super) enum Step {
    Nothing,
    /// Get ready for a rebalance, then call [`Membership::join`].
    Join,
    /// These are now all of its partitions, sorted.
    Assigned(Vec<TopicPartition>),
    /// It is no longer a member.
    Removed,
}

pub(super) enum Answer {
    Joined(Result<Joined, JoinRefused>),
    Synced(Result<Synced, ErrorCode>),
}

type Request = MaybeDone<BoxFuture<'static, Answer>>;

enum Phase {
    MustJoin,
    Waiting(Request),
    Stable,
}

pub(super) struct Membership {
    caller: Caller,
    client: Client,
    assignor: Assignor,
    topics: BTreeSet<TopicName>,
    phase: Phase,
    /// The generation that gave it the partitions it holds.
    assigned_in: Option<i32>,
    /// Empty unless it leads.
    basis: Basis,
}

impl Membership {
    pub(super) fn new(settings: &Settings, topics: BTreeSet<TopicName>) -> Self {
        Self {
            caller: Caller::outsider(settings.group.clone()),
            client: Client::in_process(&settings.client_id),
            assignor: settings.assignor,
            topics,
            phase: Phase::MustJoin,
            assigned_in: None,
            basis: Basis::default(),
        }
    }

    /// `None` until it has joined: an outsider's commit could overwrite an operator's reset.
    pub(super) fn caller(&self) -> Option<&Caller> {
        (self.caller.generation >= 0).then_some(&self.caller)
    }

    /// Resolves when the coordinator answers the pending request.
    pub(super) fn pending(&mut self) -> Option<&mut Request> {
        match &mut self.phase {
            Phase::Waiting(request) => Some(request),
            _ => None,
        }
    }

    pub(super) fn step(&mut self, engine: &Engine) -> Result<Step> {
        let answer = match &mut self.phase {
            Phase::MustJoin => return Ok(Step::Join),
            Phase::Stable => {
                return match engine.groups().heartbeat(&self.caller) {
                    Ok(()) if self.basis.is_stale(engine) => Ok(Step::Join),
                    Ok(()) => Ok(Step::Nothing),
                    Err(code) => self.refused(code),
                };
            }
            Phase::Waiting(request) => {
                block_on(&mut *request, Duration::ZERO);
                std::pin::Pin::new(request).take_output()
            }
        };
        match answer {
            None => Ok(Step::Nothing),
            Some(Answer::Joined(Ok(joined))) => {
                self.sync(engine, joined);
                self.step(engine)
            }
            Some(Answer::Joined(Err(JoinRefused { code, member }))) => {
                if let Some(member) = member {
                    self.caller.member = member;
                }
                self.refused(code)
            }
            Some(Answer::Synced(Ok(synced))) => {
                self.phase = Phase::Stable;
                self.assigned_in = Some(self.caller.generation);
                let partitions = decode_assignment(&synced.assignment);
                Ok(Step::Assigned(partitions.unwrap_or_default()))
            }
            Some(Answer::Synced(Err(code))) => self.refused(code),
        }
    }

    fn refused(&mut self, code: ErrorCode) -> Result<Step> {
        self.phase = Phase::MustJoin;
        match code {
            ErrorCode::RebalanceInProgress | ErrorCode::MemberIdRequired => Ok(Step::Join),
            ErrorCode::IllegalGeneration | ErrorCode::UnknownMemberId => {
                if code == ErrorCode::UnknownMemberId {
                    self.caller.member = MemberId::default();
                }
                self.caller.generation = -1;
                self.assigned_in = None;
                Ok(Step::Removed)
            }
            _ => {
                let reason = match code {
                    ErrorCode::InconsistentGroupProtocol => {
                        format!("its members do not all offer {}", self.assignor.protocol())
                    }
                    _ => code.to_string(),
                };
                let message = format!("cannot join group {}: {reason}", self.caller.group);
                Err(Error::new(ErrorKind::of(code), message))
            }
        }
    }

    pub(super) fn join_again(&mut self) {
        self.phase = Phase::MustJoin;
    }

    pub(super) fn join(
        &mut self,
        engine: &Engine,
        settings: &Settings,
        owned: Vec<TopicPartition>,
    ) {
        let subscription = Subscription {
            topics: self.topics.iter().cloned().collect(),
            owned,
            generation: self.assigned_in,
        };
        let join = Join {
            group: self.caller.group.clone(),
            member: self.caller.member.clone(),
            client: self.client.clone(),
            session_timeout: settings.max_poll_interval,
            rebalance_timeout: settings.max_poll_interval,
            protocol_type: CONSUMER_PROTOCOL.to_owned(),
            protocols: vec![Protocol {
                name: self.assignor.protocol().to_owned(),
                metadata: subscription.encode(),
            }],
            // With its id in hand it can leave while the join is pending.
            id_first: true,
            ..Join::default()
        };
        self.ask(engine.groups().join(join).map(Answer::Joined));
    }

    fn sync(&mut self, engine: &Engine, joined: Joined) {
        self.caller.member = joined.member;
        self.caller.generation = joined.generation;
        // Only the leader is given the members, so the others assign nothing.
        let (assignments, basis) = self.assignor.assign(engine, &joined.members);
        self.basis = basis;
        let request = SyncRequest {
            caller: self.caller.clone(),
            protocol_type: Some(joined.protocol_type),
            protocol: Some(joined.protocol),
            assignments,
        };
        self.ask(engine.groups().sync(request).map(Answer::Synced));
    }

    fn ask(&mut self, request: impl Future<Output = Answer> + Send + 'static) {
        self.phase = Phase::Waiting(maybe_done(request.boxed()));
    }

    pub(super) fn report_positions(
        &self,
        engine: &Engine,
        positions: Vec<(TopicPartition, Offset)>,
    ) {
        if let Some(caller) = self.caller() {
            engine.groups().report_positions(caller, positions);
        }
    }

    pub(super) fn leave(self, engine: &Engine) {
        let Caller { group, member, .. } = self.caller;
        if !member.is_empty() {
            let leaver = Leaver {
                member,
                instance_id: None,
            };
            // A refusal means that it is gone already.
            let _ = engine.groups().leave(&group, &self.client, &[leaver]);
        }
    }
}
