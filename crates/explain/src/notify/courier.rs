//! Empties one mailbox, in order, for as long as it takes.

use std::{io, time::Duration};

use lagtop_common::model::{Timestamp, human::counted, text::printable};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Outbox, Receiver, Sender, alertmanager,
    mailbox::{BACK_OFF, Next},
    message::Notice,
    target::{Failure, Remedy, Target},
};

pub struct Courier {
    pub receiver: Receiver,
    pub sender: Sender,
    pub outbox: Outbox,
    /// A storm is over after so long without news.
    pub lull: Duration,
}

impl Courier {
    /// Ends only when nobody reads standard output any more.
    pub async fn run(self) -> io::Error {
        let target = self.target().await;
        let lull = target.is_for_people().then_some(self.lull);
        let (mut changes, mut repeat_at) = (self.outbox.changes(), Instant::now());
        loop {
            changes.mark_unchanged();
            let next = (self.outbox.look().mailbox(&self.receiver)).next(Timestamp::now(), lull);
            let mut notices = match next {
                Next::Send(notices) => notices,
                Next::Idle if repeat_at <= Instant::now() => {
                    repeat_at = Instant::now() + alertmanager::REPEAT_EVERY;
                    self.remind(target).await;
                    continue;
                }
                Next::Idle => {
                    let _ = tokio::time::timeout_at(repeat_at, changes.changed()).await;
                    continue;
                }
                Next::Wait(wait) => {
                    let _ = timeout(wait, changes.changed()).await;
                    continue;
                }
            };
            notices.truncate(target.fitting(&self.sender, &notices));
            self.outbox.save().await;
            let remedy = self.attempt(target, &notices).await.map(|it| it.remedy);
            if remedy == Some(Remedy::Stop) {
                return io::ErrorKind::BrokenPipe.into();
            }
            self.outbox.change(|state| {
                let mailbox = state.mailbox(&self.receiver);
                mailbox.settle(&notices, remedy, Timestamp::now(), fastrand::f64());
            });
            self.outbox.save().await;
        }
    }

    /// Its notices queue up while the command that prints its URL fails.
    async fn target(&self) -> &Target {
        let mut pause = Duration::ZERO;
        loop {
            match self.receiver.target().await {
                Ok(target) if pause.is_zero() => return target,
                Ok(target) => {
                    self.report(None, 0);
                    return target;
                }
                Err(why) => self.report(Some(&why.into()), 0),
            }
            pause = (pause * 2).clamp(BACK_OFF.0, BACK_OFF.1);
            sleep(pause).await;
        }
    }

    async fn remind(&self, target: &Target) {
        if !target.is_alertmanager() {
            return;
        }
        let notices = {
            let (mut state, now) = (self.outbox.look(), Timestamp::now());
            let open = state.open.clone();
            let mailbox = state.mailbox(&self.receiver);
            Vec::from_iter(open.iter().filter_map(|it| mailbox.reminder(it, now)))
        };
        let mut rest = &notices[..];
        while !rest.is_empty() {
            let (some, others) = rest.split_at(target.fitting(&self.sender, rest));
            if self.attempt(target, some).await.is_some() {
                return;
            }
            rest = others;
        }
    }

    async fn attempt(&self, target: &Target, notices: &[Notice]) -> Option<Failure> {
        let failure = target.send(&self.sender, notices).await.err();
        self.report(failure.as_ref(), notices.len());
        failure
    }

    /// Says when the receiver begins to fail, and when it recovers.
    fn report(&self, failure: Option<&Failure>, count: usize) {
        let was_up = {
            let mut state = self.outbox.look();
            let tally = &mut state.mailbox(&self.receiver).tally;
            tally.failures += u64::from(failure.is_some());
            tally.is_up.replace(failure.is_none()) != Some(false)
        };
        let name = &self.receiver.name;
        match failure.map(|it| (it.remedy, printable(&it.why))) {
            Some((Remedy::Drop, why)) if count > 1 => {
                tracing::debug!("{name} {why}; its notices go in smaller messages");
            }
            Some((Remedy::GiveUp, why)) => {
                let dropped = counted(count, "notice");
                tracing::warn!(
                    "{name} {why}, which no retry mends; dropped {dropped}. Mend or replace the hook; open incidents will be offered again"
                );
            }
            Some((Remedy::Drop, why)) => {
                tracing::warn!("{name} {why}; dropped {}", counted(count, "notice"));
            }
            Some((Remedy::Retry(_), why)) if was_up => {
                tracing::warn!("{name} {why}; its notices are kept, and will be retried");
            }
            None if !was_up => tracing::warn!("{name} takes notices again"),
            _ => {}
        }
    }
}
