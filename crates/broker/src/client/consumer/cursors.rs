//! Where a consumer stands in each of its partitions, and the reading that moves it on.
//!
//! A position moves only past records that are returned, or that no application sees.

use std::collections::BTreeMap;

use lagtop_common::{
    model::{Isolation, Offset, RecordKind, TopicPartition},
    wire::ErrorCode,
};

use super::{OffsetReset, builder::Settings};
use crate::{
    client::{Error, ErrorKind, Record, Result},
    engine::Engine,
};

/// Of each partition in one poll. A larger batch is still read whole.
const MAX_READ_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
pub(super) struct Cursor {
    pub position: Option<Offset>,
    pub paused: bool,
}

#[derive(Debug)]
pub(super) struct Cursors {
    by_partition: BTreeMap<TopicPartition, Cursor>,
    /// The partition to read first. It rotates, so that a busy one starves no other.
    first: usize,
    /// A subscriber waits for its group to drop a deleted topic; an assigned reader is told.
    subscribed: bool,
}

impl Cursors {
    pub(super) fn new(subscribed: bool) -> Self {
        Self {
            by_partition: BTreeMap::new(),
            first: 0,
            subscribed,
        }
    }

    /// Whether the partition is new.
    pub(super) fn add(&mut self, partition: TopicPartition) -> bool {
        let before = self.by_partition.len();
        self.by_partition.entry(partition).or_default();
        self.by_partition.len() > before
    }

    pub(super) fn remove(&mut self, partitions: &[TopicPartition]) {
        for partition in partitions {
            self.by_partition.remove(partition);
        }
    }

    pub(super) fn get(&mut self, partition: &TopicPartition) -> Result<&mut Cursor> {
        self.by_partition.get_mut(partition).ok_or_else(|| {
            let message = format!("{partition} is not assigned to this consumer");
            Error::new(ErrorKind::NotAssigned, message)
        })
    }

    pub(super) fn partitions(&self) -> Vec<TopicPartition> {
        self.by_partition.keys().cloned().collect()
    }

    pub(super) fn position(&self, partition: &TopicPartition) -> Option<Offset> {
        self.by_partition.get(partition)?.position
    }

    pub(super) fn positions(&self) -> Vec<(TopicPartition, Offset)> {
        self.positions_where(|_| true)
    }

    /// The positions at which a new record would be read.
    pub(super) fn reading(&self) -> Vec<(TopicPartition, Offset)> {
        self.positions_where(|cursor| !cursor.paused)
    }

    fn positions_where(&self, keep: fn(&Cursor) -> bool) -> Vec<(TopicPartition, Offset)> {
        (self.by_partition.iter())
            .filter(|(_, cursor)| keep(cursor))
            .filter_map(|(partition, cursor)| Some((partition.clone(), cursor.position?)))
            .collect()
    }

    pub(super) fn forget_positions(&mut self) {
        for cursor in self.by_partition.values_mut() {
            cursor.position = None;
        }
    }

    /// What is there now. An error that follows some records is kept back for the next call.
    pub(super) fn read(&mut self, engine: &Engine, settings: &Settings) -> Result<Vec<Record>> {
        let mut cursors: Vec<_> = self.by_partition.iter_mut().enumerate().collect();
        let first = self.first.min(cursors.len());
        cursors.rotate_left(first);
        let mut records = Vec::new();
        for (index, (partition, cursor)) in cursors {
            let reader = Reader {
                engine,
                settings,
                partition,
            };
            let before = records.len();
            match reader.read(cursor, &mut records) {
                Ok(()) if records.len() > before => self.first = index + 1,
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::NotFound && self.subscribed => {
                    cursor.position = None;
                }
                Err(error) if records.is_empty() => return Err(error),
                Err(_) => {
                    self.first = index;
                    break;
                }
            }
        }
        Ok(records)
    }
}

struct Reader<'a> {
    engine: &'a Engine,
    settings: &'a Settings,
    partition: &'a TopicPartition,
}

impl Reader<'_> {
    /// Places the cursor even when there is no room to read, so that "latest" means the time of assignment.
    fn read(&self, cursor: &mut Cursor, records: &mut Vec<Record>) -> Result<()> {
        if cursor.position.is_none() && !cursor.paused {
            cursor.position = self.starting_position()?;
        }
        let before = records.len();
        let room = self.settings.max_poll_records - before;
        let Some(position) = (cursor.position.as_mut()).filter(|_| !cursor.paused && room > 0)
        else {
            return Ok(());
        };
        // Markers and aborted records may fill a whole read.
        while records.len() == before {
            let isolation = self.settings.isolation;
            let found =
                (self.engine).read(self.partition, *position, room, MAX_READ_BYTES, isolation);
            match found {
                Ok(found) if found.next <= *position => break,
                Ok(found) => {
                    *position = found.next;
                    let data = (found.records.into_iter()).filter(|it| it.kind == RecordKind::Data);
                    records.extend(data.map(|stored| Record::new(self.partition, stored)));
                }
                Err(error) if error.code == ErrorCode::OffsetOutOfRange => {
                    *position = self.reset(Some(*position))?;
                }
                Err(error) => return Err(Error::from_engine(error)),
            }
        }
        Ok(())
    }

    /// `None` while a transaction that would change the commit is open.
    fn starting_position(&self) -> Result<Option<Offset>> {
        let partitions = std::slice::from_ref(self.partition);
        let mut commits =
            (self.engine.groups()).committed(&self.settings.group, Some(partitions), true);
        match commits.pop().map(|(_, commit)| commit) {
            Some(Err(_)) => Ok(None),
            Some(Ok(Some(commit))) if commit.offset >= 0 => Ok(Some(commit.offset)),
            _ => self.reset(None).map(Some),
        }
    }

    fn reset(&self, out_of_range: Option<Offset>) -> Result<Offset> {
        let Self {
            settings,
            partition,
            ..
        } = self;
        let log = self.engine.bounds(partition).map_err(Error::from_engine)?;
        let (kind, problem) = match (settings.auto_offset_reset, settings.isolation, out_of_range) {
            (OffsetReset::Earliest, ..) => return Ok(log.start),
            (OffsetReset::Latest, Isolation::ReadCommitted, _) => {
                return Ok(log.stable.max(log.start));
            }
            (OffsetReset::Latest, Isolation::ReadUncommitted, _) => return Ok(log.end),
            (OffsetReset::None, _, None) => (
                ErrorKind::NoOffset,
                format!("group {} has no commit on {partition}", settings.group),
            ),
            (OffsetReset::None, _, Some(offset)) => (
                ErrorKind::OffsetOutOfRange,
                format!("offset {offset} is outside {partition}"),
            ),
        };
        let advice = format!("seek to an offset from {} to {}", log.start, log.end);
        Err(Error::new(kind, format!("{problem}; {advice}")))
    }
}
