//! What an operator asks for, before anything is known about the cluster.

use std::{collections::BTreeMap, fmt};

use lagtop_common::model::{GroupId, Offset, Timestamp, TopicName, TopicPartition, human::exact};

use super::{DeadLetters, Entry, SourceGroup};
use crate::lag::{GroupView, Rates};

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub group: GroupId,
    pub action: Action,
    pub seen: Seen,
    /// Carries a commit's metadata over to another offset, which it may not describe.
    pub keeps_metadata: bool,
    /// For a skip.
    pub dead_letters: DeadLetters,
    /// Set on an undo of the last change, whose groups may be restored in several attempts.
    pub series: Option<Series>,
}

/// What the entries of one undo share, however many attempts it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series {
    pub(super) batch: u32,
    /// It answers for one entry of the journal, and not for the rest of that entry's command.
    pub(super) by_number: bool,
    /// Other entries are restored with this one.
    pub(super) has_company: bool,
}

impl Request {
    pub fn new(group: GroupId, action: Action) -> Self {
        Self {
            group,
            action,
            seen: Seen::default(),
            keeps_metadata: false,
            dead_letters: DeadLetters::default(),
            series: None,
        }
    }

    pub fn undo(entry: Entry) -> Self {
        Self::new(entry.group.clone(), Action::Undo(Box::new(entry)))
    }

    /// The other group whose offsets are copied.
    pub(super) fn source(&self) -> Option<&GroupId> {
        match &self.action {
            Action::Reset(_, Target::Group(source)) if *source != self.group => Some(source),
            _ => None,
        }
    }

    /// The topics that the request names.
    pub(super) fn topics(&self) -> Vec<TopicName> {
        let mut topics: Vec<_> = match &self.action {
            Action::Reset(Selection::Topics(topics), _)
            | Action::DeleteOffsets(Selection::Topics(topics)) => {
                topics.iter().map(|chosen| &chosen.topic).collect()
            }
            Action::Reset(..) | Action::DeleteOffsets(_) | Action::DeleteGroup => Vec::new(),
            Action::Commit(partition, _)
            | Action::Skip(partition, _)
            | Action::SkipPast(partition, _) => vec![&partition.topic],
            Action::Import(offsets) => offsets.keys().map(|row| &row.topic).collect(),
            Action::Undo(entry) => entry.rows.iter().map(|row| &row.partition.topic).collect(),
        };
        topics.extend(&self.dead_letters.topic);
        topics.sort();
        topics.dedup();
        topics.into_iter().cloned().collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Reset(Selection, Target),
    /// Exactly this offset, which must lie within the log.
    Commit(TopicPartition, Offset),
    /// Past the next so many records. Transaction markers do not count.
    Skip(TopicPartition, usize),
    /// Past the record at this offset.
    SkipPast(TopicPartition, Offset),
    Import(BTreeMap<TopicPartition, Offset>),
    DeleteOffsets(Selection),
    DeleteGroup,
    Undo(Box<Entry>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The partitions that the group has committed to or is assigned.
    Group,
    Topics(Vec<TopicSelection>),
}

impl Selection {
    pub fn topic(topic: TopicName) -> Self {
        Self::Topics(vec![TopicSelection {
            topic,
            partitions: None,
        }])
    }

    pub fn partitions(partitions: impl IntoIterator<Item = TopicPartition>) -> Self {
        let one = |partition: TopicPartition| TopicSelection {
            topic: partition.topic,
            partitions: Some(vec![partition.partition]),
        };
        Self::Topics(partitions.into_iter().map(one).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicSelection {
    pub topic: TopicName,
    /// `None` is all of them.
    pub partitions: Option<Vec<i32>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Earliest,
    Latest,
    /// Where the group is, or the log end where it has no commit.
    Current,
    Offset(Offset),
    Shift(i64),
    /// The first record stamped at or after this time, or else the log end.
    Time(Timestamp),
    /// Where the group's own commits stood at this time.
    AsOf(Timestamp),
    /// Where another group is.
    Group(GroupId),
    /// At the records where a group is on the cluster that this one mirrors.
    Cluster(SourceGroup),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earliest => f.write_str("to earliest"),
            Self::Latest => f.write_str("to latest"),
            Self::Current => f.write_str("to current"),
            Self::Offset(offset) => write!(f, "to offset {}", exact(*offset)),
            Self::Shift(by @ 0..) => write!(f, "by +{}", exact(*by)),
            Self::Shift(by) => write!(f, "by {}", exact(*by)),
            Self::Time(time) => write!(f, "to {time}"),
            Self::AsOf(time) => write!(f, "to its commits of {time}"),
            Self::Group(source) => write!(f, "to the offsets of {source}"),
            Self::Cluster(source) => write!(f, "to the place of {source}"),
        }
    }
}

/// What watching the group has shown, and one look cannot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seen {
    pub rates: BTreeMap<TopicPartition, Rates>,
    pub moves_without_members: bool,
}

impl Seen {
    pub fn of(group: &GroupView) -> Self {
        let rates = group.partitions.iter();
        Self {
            rates: rates
                .map(|row| (row.partition.clone(), row.rates))
                .collect(),
            moves_without_members: group.moves_without_members,
        }
    }
}
