//! What members ask about their membership.
//!
//! A join or a sync is made at once. Its future needs no runtime, and may be polled late or dropped.

use lagtop_common::{
    model::{GroupId, Offset, TopicPartition},
    wire::ErrorCode,
};
use tokio::sync::oneshot;

use super::Coordination;
use crate::group::{
    Caller, Client, ConsumerHeartbeat, ConsumerReply, Coordinator, Join, JoinRefused, Joined,
    Leaver, Outcomes, Refused, Reply, Step, SyncRequest, Synced, Ticket, match_ahead,
};

impl Coordination<'_> {
    pub fn join(self, request: Join) -> impl Future<Output = Result<Joined, JoinRefused>> + use<> {
        let reply = self.ask(|coordinator, ticket, step| coordinator.join(request, ticket, step));
        async move {
            match reply?.await {
                Ok(Reply::Join(joined)) => joined,
                _ => Err(ErrorCode::CoordinatorNotAvailable.into()),
            }
        }
    }

    pub fn sync(
        self,
        request: SyncRequest,
    ) -> impl Future<Output = Result<Synced, ErrorCode>> + use<> {
        let reply = self.ask(|coordinator, ticket, step| coordinator.sync(request, ticket, step));
        async move {
            match reply?.await {
                Ok(Reply::Sync(synced)) => synced,
                _ => Err(ErrorCode::CoordinatorNotAvailable),
            }
        }
    }

    fn ask(
        self,
        act: impl FnOnce(&mut Coordinator, Ticket, &mut Step),
    ) -> Result<oneshot::Receiver<Reply>, ErrorCode> {
        let mut state = self.lock();
        state.check_backlog()?;
        let (ticket, reply) = state.new_ticket();
        state.tend(self.engine, |coordinator, step| {
            act(coordinator, ticket, step)
        });
        Ok(reply)
    }

    pub fn heartbeat(self, caller: &Caller) -> Result<(), ErrorCode> {
        self.lock()
            .coordinator
            .heartbeat(caller, self.engine.steady_now())
    }

    pub fn leave(
        self,
        group: &GroupId,
        by: &Client,
        leavers: &[Leaver],
    ) -> Result<Outcomes, ErrorCode> {
        self.lock().tend(self.engine, |coordinator, step| {
            coordinator.leave(group, by, leavers, step)
        })
    }

    /// One that brings a new pattern can take long, though not under the lock.
    pub fn consumer_heartbeat(
        self,
        mut request: ConsumerHeartbeat,
    ) -> Result<ConsumerReply, Refused> {
        if let Some(regex) = request.regex.as_deref().filter(|regex| !regex.is_empty())
            && !self.lock().coordinator.has_pattern(&request.group, regex)
        {
            let topics = self.engine.topics();
            request.matches = match_ahead(regex, topics.iter().map(|topic| topic.name.clone()));
        }
        let mut state = self.lock();
        state.check_backlog()?;
        state.tend(self.engine, |coordinator, step| {
            coordinator.consumer_heartbeat(request, step)
        })
    }

    /// Tells how far an in-process consumer has read, for the dashboard and for an operator's checkpoint.
    pub fn report_positions(self, caller: &Caller, positions: Vec<(TopicPartition, Offset)>) {
        self.lock().coordinator.report_positions(caller, positions);
    }
}
