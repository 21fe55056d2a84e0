//! Why a change was not made. After any of these, no offset has moved.

use lagtop_client::cluster::ClusterError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request makes no sense here, or a guard forbids it.
    #[error("{0}")]
    Refused(String),
    /// Waiting for the group to empty, or evicting its members, may still work.
    #[error("{0}")]
    HasMembers(String),
    /// Waiting for the mirror may still work.
    #[error("{0}")]
    NotCopied(String),
    /// A live change is likely to be overwritten, and was not forced.
    #[error("{0}")]
    NeedsForce(String),
    /// The preview no longer holds: plan again.
    #[error("{0} since the preview; nothing was changed")]
    Stale(String),
    #[error("cancelled; nothing was changed")]
    Cancelled,
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("{0}")]
    Journal(String),
}

macro_rules! refuse {
    ($($words:tt)*) => {
        return Err($crate::reset::Error::Refused(format!($($words)*)))
    };
}
pub(super) use refuse;
