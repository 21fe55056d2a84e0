//! The kinds of trouble, each kept apart. A verdict is the worst that holds; gates and incidents ask for their own.

use super::{Began, Verdict};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    Holds {
        since: Began,
        /// It has lasted long enough to wake someone.
        is_due: bool,
    },
    Clear,
    #[default]
    Unknown,
}

impl Condition {
    pub fn since(self) -> Option<Began> {
        match self {
            Self::Holds { since, .. } => Some(since),
            Self::Clear | Self::Unknown => None,
        }
    }

    pub(super) fn is_due(self) -> bool {
        matches!(self, Self::Holds { is_due: true, .. })
    }

    pub(super) fn clear_if(is_known: bool) -> Self {
        if is_known { Self::Clear } else { Self::Unknown }
    }

    /// Of two partitions: it holds from the earlier start, and is clear only if it is for both.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (
                Self::Holds { since, is_due },
                Self::Holds {
                    since: also,
                    is_due: too,
                },
            ) => Self::Holds {
                since: if also.at < since.at { also } else { since },
                is_due: is_due || too,
            },
            (holds @ Self::Holds { .. }, _) | (_, holds @ Self::Holds { .. }) => holds,
            (Self::Clear, Self::Clear) => Self::Clear,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    pub starved: Condition,
    pub late: Condition,
    pub no_consumers: Condition,
    pub growing: Condition,
    pub rebalancing: Condition,
    pub stalled: Condition,
    pub losing_data: Condition,
}

impl Conditions {
    /// Each with its verdict, the worst first.
    pub fn all(&self) -> [(Verdict, Condition); 7] {
        [
            (Verdict::LosingData, self.losing_data),
            (Verdict::Stalled, self.stalled),
            (Verdict::Rebalancing, self.rebalancing),
            (Verdict::Growing, self.growing),
            (Verdict::NoConsumers, self.no_consumers),
            (Verdict::Late, self.late),
            (Verdict::Starved, self.starved),
        ]
    }

    pub fn worst(&self) -> Option<(Verdict, Began)> {
        let mut all = self.all().into_iter();
        all.find_map(|(verdict, condition)| Some((verdict, condition.since()?)))
    }

    /// Whether some trouble has lasted long enough to open an incident.
    pub fn is_due(&self) -> bool {
        let mut all = self.all().into_iter();
        all.any(|(_, condition)| condition.is_due())
    }
}
