//! Recordings: what each poll saw, so that a replay reaches the same verdicts. `docs/storage.md` has the layout.
//!
//! A recording holds names, offsets and times. It never holds record contents, commit metadata or credentials.

mod codec;
mod frames;
mod numbers;
mod reader;
#[cfg(test)]
mod sample;
mod tape;
#[cfg(test)]
mod tests;
mod v1;
mod v2;

use lagtop_common::model::Timestamp;
pub use reader::{Cursor, Recording};
pub use tape::Tape;

use crate::lag::{Analyzer, Observation, View};

/// One poll.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Seen(Box<Observation>),
    Failed(Timestamp, String),
}

impl Entry {
    pub fn time(&self) -> Timestamp {
        match self {
            Self::Seen(observation) => observation.snapshot.taken_at,
            Self::Failed(time, _) => *time,
        }
    }

    pub fn view(&self, analyzer: &mut Analyzer) -> Result<View, String> {
        match self {
            Self::Seen(observation) => Ok(analyzer.observe(observation)),
            Self::Failed(_, reason) => {
                analyzer.note_failed_poll();
                Err(reason.clone())
            }
        }
    }
}

/// Converts a list, to or from its stored type.
fn each<T: Into<U>, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().map(Into::into).collect()
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("it is not a lagtop recording; make one with `lagtop record FILE`")]
    NotARecording,
    #[error(
        "it is in format version {0}, which is newer than this lagtop; upgrade lagtop to play it"
    )]
    Newer(u16),
    #[error("it ends before its first poll; record for longer")]
    Empty,
    #[error("it is damaged at byte {0}; what comes before that still plays")]
    Damaged(u64),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
