//! Following and cancelling a change that takes time.

use std::{fmt, time::Duration};

use tokio::sync::watch;

use super::{Error, live::MAX_ATTEMPTS, plan::name_members};
use crate::common::model::{Member, human::span};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Progress {
    #[default]
    Applying,
    /// Holds the members that remain.
    WaitingForEmpty(Vec<Member>),
    WaitingForStable {
        attempt: usize,
    },
    /// The change is made; this is the time left to see whether it lasts.
    Watching(Duration),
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
    cancelled: watch::Sender<bool>,
}

impl Tracker {
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Ends a wait or a watch. A commit that is under way is finished and journalled, so cancel
    /// this way and let the task end, rather than dropping it.
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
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
        let mut cancelled = self.cancelled.subscribe();
        tokio::select! {
            biased;
            _ = cancelled.wait_for(|cancelled| *cancelled) => Err(Error::Cancelled),
            done = work => Ok(done),
        }
    }
}
