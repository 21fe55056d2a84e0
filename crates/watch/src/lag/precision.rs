//! How far a lag may be from the truth. Every output asks here, so that they all qualify the same figures.

use lagtop_common::model::Timestamp;

use super::{Began, Bound, GroupView, Lag, MemberView, PartitionView, Severity, TopicView, Total};

impl Bound {
    /// Of a lag. It `may_overcount` offsets that hold no record: compacted away, or markers that were not looked for.
    pub fn new(leaves_out: bool, may_overcount: bool) -> Self {
        match (leaves_out, may_overcount) {
            (false, false) => Self::Exact,
            (true, false) => Self::AtLeast,
            (false, true) => Self::AtMost,
            (true, true) => Self::About,
        }
    }

    /// Of `total`, which is the sum of `rows`.
    pub fn of<'a>(total: Total, rows: impl IntoIterator<Item = &'a PartitionView>) -> Self {
        let may_overcount = rows.into_iter().any(PartitionView::may_overcount);
        Self::new(total.unknown_partitions > 0, may_overcount)
    }

    /// Of the sum of two figures, or the greater.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Exact, only) | (only, Self::Exact) => only,
            (one, other) if one == other => one,
            _ => Self::About,
        }
    }
}

impl PartitionView {
    pub fn may_overcount(&self) -> bool {
        matches!(self.lag, Lag::Unchecked { .. })
            || (self.compacted && self.lag.records() > Some(0))
    }

    pub fn precision(&self) -> Bound {
        Bound::new(false, self.may_overcount())
    }
}

impl GroupView {
    pub fn precision(&self) -> Bound {
        Bound::new(self.total.unknown_partitions > 0, self.some_may_overcount)
    }

    pub fn precision_for(&self, member: &MemberView) -> Bound {
        let owned = member.member.assignment.iter();
        Bound::of(member.total, owned.filter_map(|it| self.partition(it)))
    }

    pub fn idle(&self) -> Option<Began> {
        let (at, bound) = (self.idle_since?, self.idle_bound);
        Some(Began { at, bound })
    }

    /// When the trouble began, if the verdict is of trouble.
    pub fn trouble_began(&self) -> Option<Began> {
        (self.verdict.severity() >= Severity::Warning).then_some(self.began)
    }

    /// When its trouble began, unless that may have been at any time before.
    pub fn trouble_date(&self) -> Option<Timestamp> {
        let dated = self.trouble_began().filter(|it| it.bound != Bound::AtLeast);
        dated.map(|began| began.at)
    }

    /// The greatest is told first: the worst verdict, then the newest trouble, then the largest lag.
    pub fn urgency(&self) -> impl Ord + use<> {
        let began = self.trouble_date();
        (self.needs_a_look(), self.verdict, began, self.total.lag)
    }
}

impl TopicView {
    /// Of its number of records.
    pub fn precision(&self) -> Bound {
        let is_partial = self.topic.partitions.iter().any(Result::is_err);
        Bound::new(is_partial, self.topic.compacted && self.records > Some(0))
    }
}

/// The part of these rows' lag that lies on topics which the group no longer reads.
pub fn lag_no_longer_read<'a>(rows: impl IntoIterator<Item = &'a PartitionView>) -> u64 {
    let left = rows.into_iter().filter(|row| row.no_longer_read);
    left.filter_map(|row| row.lag.records())
        .fold(0, u64::saturating_add)
}
