//! Following and cancelling a change that takes time.

use std::{fmt, time::Duration};

use lagtop_client::cluster::ClusterError;
use lagtop_common::model::{
    Member,
    human::{counted, span},
};
use tokio::sync::watch;

use super::{Error, live::MAX_ATTEMPTS, plan::name_members};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Progress {
    #[default]
    Applying,
    /// Holds the members that remain.
    WaitingForEmpty(Vec<Member>),
    /// The group whose offsets are copied, and its members.
    WaitingForSource(String, Vec<Member>),
    /// Holds what the mirror has yet to copy, in words.
    WaitingForMirror(String),
    WaitingForStable {
        attempt: usize,
    },
    /// The change is made; this is the time left to see whether it lasts.
    Watching(Duration),
    /// How far a redrive has got through its topic, and the letters that it has sent unless it is a preview.
    Redriving {
        percent: u8,
        sent: Option<u64>,
    },
    /// Cancelled, but a request has been sent and not answered.
    Stopping,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Applying => f.write_str("applying"),
            Self::WaitingForEmpty(members) => {
                write!(
                    f,
                    "waiting for the group to empty; it has {}",
                    name_members(members)
                )
            }
            Self::WaitingForSource(source, members) => write!(
                f,
                "waiting for {source} to stop, to copy its last offsets; it has {}",
                name_members(members)
            ),
            Self::WaitingForMirror(why) => write!(f, "waiting, as {why}"),
            Self::Redriving { percent, sent } => match sent {
                Some(sent) => write!(f, "{} sent back, {percent}% read", counted(*sent, "letter")),
                None => write!(f, "reading the dead letters, {percent}%"),
            },
            Self::Stopping => f.write_str(
                "the change has been sent, so it cannot be cancelled; waiting for the answer",
            ),
            Self::WaitingForStable { attempt } => write!(
                f,
                "waiting for the group to be stable, before attempt {attempt} of {MAX_ATTEMPTS}"
            ),
            Self::Watching(left) => {
                write!(
                    f,
                    "applied; watching whether it holds, {} left",
                    span(*left)
                )
            }
        }
    }
}

/// Shared by the task that applies a change and whoever shows it. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Tracker {
    progress: watch::Sender<Progress>,
    /// How often the change has been cancelled.
    cancelled: watch::Sender<u8>,
}

impl Tracker {
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Ends a wait or a watch. A commit that is under way is awaited, or after a second call journalled
    /// as unconfirmed, so cancel this way and let the task end, rather than dropping it.
    pub fn cancel(&self) {
        self.cancelled
            .send_modify(|times| *times = times.saturating_add(1));
    }

    pub(super) fn report(&self, progress: Progress) {
        self.progress
            .send_if_modified(|shown| std::mem::replace(shown, progress) != *shown);
    }

    /// Runs `work`, which must be safe to abandon, unless or until the change is cancelled.
    pub(super) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.cancelled_at_least(1) => Err(Error::Cancelled),
            done = work => Ok(done),
        }
    }

    /// Awaits the answer to a change, unless or until it is cancelled twice.
    pub(super) async fn unless_abandoned<T>(
        &self,
        request: impl Future<Output = Result<T, ClusterError>>,
    ) -> Result<T, ClusterError> {
        let abandoned = async {
            self.cancelled_at_least(1).await;
            self.report(Progress::Stopping);
            self.cancelled_at_least(2).await;
        };
        tokio::select! {
            biased;
            answer = request => answer,
            () = abandoned => Err(ClusterError::unavailable(
                "lagtop was stopped before the answer came; the change may or may not have been made",
            )),
        }
    }

    async fn cancelled_at_least(&self, times: u8) {
        let mut cancelled = self.cancelled.subscribe();
        // The sender is ours, so the channel stays open.
        let _ = cancelled.wait_for(|so_far| *so_far >= times).await;
    }
}
