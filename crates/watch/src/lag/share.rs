//! Share groups. Their members share partitions and finish records in any order, so a subtraction
//! cannot give their lag. The start offset stands in for the commit in every other rule.

use std::borrow::Cow;

use lagtop_common::model::{GroupKind, Unknown, human::counted};

use super::{GroupView, Lag, PartitionView};

impl Lag {
    /// From the lag of the start offset, and the broker's count of the records that are not done.
    pub(super) fn of_share_group(self, counted: Option<u64>) -> Self {
        match (self, counted) {
            (unknown @ (Self::NoCommit { .. } | Self::Unknown(_)), _) => unknown,
            (ahead @ Self::AheadOfLog { .. }, _) => ahead,
            (_, Some(0)) | (Self::Ok { behind: 0 }, None) => Self::Ok { behind: 0 },
            (_, None) => Self::Unknown(Unknown::Unavailable(
                "the broker does not count this share group's lag, as it does from Kafka 4.2"
                    .into(),
            )),
            (Self::Ok { .. }, Some(behind)) => Self::Ok { behind },
            (Self::Unchecked { .. }, Some(behind)) => Self::Unchecked { behind },
            (Self::OpenTransaction { .. }, Some(behind)) => Self::OpenTransaction { behind },
            (Self::MarkersOnly { .. }, Some(raw)) => Self::MarkersOnly { raw },
            // The count includes what is lost. That is at least the record at the start offset.
            (Self::BehindRetention { behind: held, .. }, Some(all)) => {
                let behind = held.min(all - 1);
                let lost = all - behind;
                Self::BehindRetention { behind, lost }
            }
        }
    }
}

impl GroupView {
    /// How many members are assigned a partition that has no one owner.
    pub fn sharers(&self, row: &PartitionView) -> Option<usize> {
        let members = self.members.iter().map(|view| &view.member);
        let sharers = members.filter(|it| it.assignment.binary_search(&row.partition).is_ok());
        (self.kind == GroupKind::Share && row.owner.is_none())
            .then(|| sharers.count())
            .filter(|count| *count > 0)
    }

    /// The owner's client id, or how many members share the partition.
    pub fn reader(&self, row: &PartitionView) -> Option<Cow<'_, str>> {
        let owner = self.owner(row).map(|member| Cow::from(&member.client_id));
        owner.or_else(|| Some(counted(self.sharers(row)?, "member").into()))
    }
}
