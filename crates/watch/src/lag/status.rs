//! The lag rules: the one place where a commit is subtracted from a log end.

use lagtop_common::model::{
    Bounds, Offset, Unknown,
    human::{counted, exact},
};

/// How far one group is behind on one partition, or why that is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lag {
    Ok {
        behind: u64,
    },
    /// As `Ok`, but at most: whether only markers and aborted records remain could not be checked.
    Unchecked {
        behind: u64,
    },
    /// The group has stored no offset, or a negative one. It may have up to `held` records to read.
    NoCommit {
        held: u64,
    },
    /// Retention removed `lost` records that the group never read.
    BehindRetention {
        behind: u64,
        lost: u64,
    },
    AheadOfLog {
        by: u64,
    },
    /// The `raw` offsets that remain hold only transaction markers and aborted records.
    MarkersOnly {
        raw: u64,
    },
    /// The group has read all that is stable; a producer holds back a `read_committed` consumer.
    OpenTransaction {
        behind: u64,
    },
    Unknown(Unknown),
}

impl Lag {
    /// `markers_from` is an offset from which a probe found nothing but markers and aborted records.
    pub fn of(
        commit: Option<Offset>,
        bounds: Result<Bounds, Unknown>,
        markers_from: Option<Offset>,
    ) -> Self {
        let Bounds { start, stable, end } = match bounds {
            Ok(bounds) => bounds,
            Err(why) => return Self::Unknown(why),
        };
        // Start and end come from separate requests, so retention can carry the start past the end.
        let held = end.abs_diff(start.min(end));
        let Some(commit) = commit.filter(|offset| *offset >= 0) else {
            return Self::NoCommit { held };
        };
        let behind = end.abs_diff(commit);
        if commit > end {
            Self::AheadOfLog { by: behind }
        } else if commit < start {
            Self::BehindRetention {
                behind: held,
                lost: start.abs_diff(commit),
            }
        } else if commit < end && markers_from.is_some_and(|from| from <= commit) {
            Self::MarkersOnly { raw: behind }
        } else if commit == stable && stable < end {
            Self::OpenTransaction { behind }
        } else {
            Self::Ok { behind }
        }
    }

    /// The same, where the probe for markers was due and was not made.
    pub fn unchecked(self) -> Self {
        match self {
            Self::Ok {
                behind: behind @ 1..,
            } => Self::Unchecked { behind },
            other => other,
        }
    }

    /// The records left to read, if that is known.
    pub fn records(&self) -> Option<u64> {
        match *self {
            Self::Ok { behind }
            | Self::Unchecked { behind }
            | Self::BehindRetention { behind, .. }
            | Self::OpenTransaction { behind } => Some(behind),
            Self::MarkersOnly { .. } => Some(0),
            Self::NoCommit { .. } | Self::AheadOfLog { .. } | Self::Unknown(_) => None,
        }
    }

    /// Whether not even its offsets tell what waits.
    pub(super) fn is_unreadable(&self) -> bool {
        matches!(self, Self::AheadOfLog { .. } | Self::Unknown(_))
    }

    /// Log end minus commit, as Kafka's own tool prints it.
    pub fn raw(&self) -> Option<i64> {
        let signed = |count: u64| i64::try_from(count).ok();
        match *self {
            Self::Ok { behind }
            | Self::Unchecked { behind }
            | Self::OpenTransaction { behind }
            | Self::MarkersOnly { raw: behind } => signed(behind),
            Self::BehindRetention { behind, lost } => signed(behind.saturating_add(lost)),
            Self::AheadOfLog { by } => signed(by).map(|by| -by),
            Self::NoCommit { .. } | Self::Unknown(_) => None,
        }
    }

    /// Records that retention removed unread, if that is known.
    pub fn lost(&self) -> Option<u64> {
        match self {
            Self::BehindRetention { lost, .. } => Some(*lost),
            known => known.records().map(|_| 0),
        }
    }

    /// What the number alone would not say.
    #[inline]
    pub fn remark(&self) -> Option<String> {
        Some(match self {
            Self::Ok { .. } => return None,
            Self::Unchecked { .. } => "at most: not checked for transaction markers".to_owned(),
            Self::NoCommit { held: 0 } => "no commit, and no records".to_owned(),
            Self::NoCommit { held } => format!("no commit; up to {} to read", exact(*held)),
            Self::BehindRetention { lost, .. } => {
                format!("{} lost to retention", counted(*lost, "record"))
            }
            Self::AheadOfLog { by } => format!("the commit is {} past the log end", exact(*by)),
            Self::MarkersOnly { raw } => format!(
                "{} left, only markers or aborted records, which read_committed skips",
                counted(*raw, "offset")
            ),
            Self::OpenTransaction { .. } => {
                "an open transaction holds back read_committed consumers".to_owned()
            }
            Self::Unknown(Unknown::Missing) => "the partition does not exist".to_owned(),
            Self::Unknown(why) => why.to_string(),
        })
    }

    /// Its name in reports.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Ok { .. } => "ok",
            Self::Unchecked { .. } => "unchecked",
            Self::NoCommit { .. } => "no_commit",
            Self::BehindRetention { .. } => "behind_retention",
            Self::AheadOfLog { .. } => "ahead_of_log",
            Self::MarkersOnly { .. } => "markers_only",
            Self::OpenTransaction { .. } => "open_transaction",
            Self::Unknown(Unknown::Denied(_)) => "denied",
            Self::Unknown(_) => "unavailable",
        }
    }
}
