//! What can go wrong in a data folder, in words that name the file and the next step.

use std::{
    io,
    path::{Path, PathBuf},
};

use lagtop_common::model::{Bounds, Offset};

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{0}. Stop lagtop and run `lagtop verify` to see what can be done")]
    Damaged(Damage),
    #[error("another lagtop is using {}", .0.display())]
    Locked(PathBuf),
    #[error(
        "{} is in format {found}, which is newer than this lagtop reads. Upgrade lagtop; nothing was changed",
        path.display()
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("{} is not a lagtop data folder: it has no readable lagtop.json. Name another with --data-dir, or if it was one, run `lagtop verify`", .0.display())]
    Foreign(PathBuf),
    #[error("nothing more can be written: {0}")]
    Stopped(String),
    #[error("the topic was deleted")]
    Deleted,
    #[error("offset {offset} is outside the log, which runs from {} to {}", bounds.start, bounds.end)]
    OutOfRange { offset: Offset, bounds: Bounds },
    #[error("a newer epoch of this producer has written here")]
    StaleEpoch,
    #[error("the batch has sequence number {found}, but {expected} is next")]
    OutOfSequence { expected: i32, found: i32 },
    #[error("the producer has a transaction open here, and this batch is not part of it")]
    OutsideTransaction,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is damaged at byte {position}: {reason}", path.display())]
pub struct Damage {
    pub path: PathBuf,
    pub position: u64,
    pub reason: String,
}

impl Damage {
    pub(super) fn new(path: &Path, position: u64, reason: impl ToString) -> Self {
        Self {
            path: path.into(),
            position,
            reason: reason.to_string(),
        }
    }
}

impl From<Damage> for StorageError {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

pub(super) trait IoContext<T> {
    /// Completes "cannot ...".
    fn cannot(self, action: &'static str, path: &Path) -> super::Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> super::Result<T> {
        self.map_err(|cause| StorageError::Io {
            action,
            path: path.into(),
            cause,
        })
    }
}

/// Turns "not found" into `None`.
pub(super) fn optional<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
