//! Reading a log by offset and by time. Every batch that leaves here has passed its checksum.

use bytes::Bytes;
use lagtop_common::{
    format::batch::AbortedTransaction,
    model::{Bounds, Isolation, Offset, Timestamp},
};

use super::{
    Damage, Log, Result, StorageError, index::Seek, producers::overlapping, segment::View,
    walk::Walk,
};

#[derive(Clone, Debug)]
pub struct Slice {
    /// Whole batches, straight from the map. The first may start before the requested offset.
    pub bytes: Bytes,
    /// Filled only under `ReadCommitted`.
    pub aborted: Vec<AbortedTransaction>,
    pub bounds: Bounds,
    /// The offset after these batches.
    pub next: Offset,
}

/// How many bytes a read may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// Or the first batch if that is larger, so that a reader always advances.
    AtLeastOneBatch(usize),
    AtMost(usize),
}

impl Log {
    /// Whether a read from `offset` touches only pages just written, and so will not wait for the disk.
    pub fn is_fresh(&self, offset: Offset) -> bool {
        offset >= self.state.lock().synced_end
    }

    /// Whether a read from `offset` would find nothing, and no error either.
    pub fn is_exhausted(&self, offset: Offset, isolation: Isolation) -> bool {
        let state = self.state.lock();
        let bounds = state.bounds();
        !state.deleted && (bounds.visible_end(isolation)..=bounds.end).contains(&offset)
    }

    /// Whole batches of one segment.
    pub fn fetch(&self, from: Offset, room: Room, isolation: Isolation) -> Result<Slice> {
        let mut cursor = from;
        loop {
            let mut state = self.state.lock();
            if state.deleted {
                return Err(StorageError::Deleted);
            }
            let bounds = state.bounds();
            if !(bounds.start..=bounds.end).contains(&from) {
                return Err(StorageError::OutOfRange {
                    offset: from,
                    bounds,
                });
            }
            let limit = bounds.visible_end(isolation);
            let mut slice = Slice {
                bytes: Bytes::new(),
                aborted: Vec::new(),
                bounds,
                next: cursor,
            };
            if cursor >= limit || room == Room::AtMost(0) {
                return Ok(slice);
            }
            let cleaned_until = state.cleaned.until;
            let holder = (state.segments).partition_point(|segment| segment.facts.next <= cursor);
            let view = state.segments[holder].seek(&self.files, Seek::Offset(cursor))?;
            drop(state);

            (slice.bytes, slice.next) = take_batches(&view, cursor, limit, room)?;
            if slice.bytes.is_empty() && slice.next > cursor {
                cursor = slice.next;
                continue;
            }
            if isolation == Isolation::ReadCommitted {
                let state = self.state.lock();
                if (state.start, state.cleaned.until) != (bounds.start, cleaned_until) {
                    // The entries for what was just read may have been pruned meanwhile.
                    continue;
                }
                slice.aborted = overlapping(&state.aborted, cursor, slice.next);
            }
            return Ok(slice);
        }
    }

    /// The first record stamped at or after `time`, with its stamp.
    pub fn offset_at(&self, time: Timestamp) -> Result<Option<(Offset, Timestamp)>> {
        let mut from = 0;
        loop {
            let mut state = self.state.lock();
            from = state.start.max(from);
            let Some(segment) = (state.segments.iter_mut())
                .find(|segment| segment.facts.next > from && segment.facts.latest >= time)
            else {
                return Ok(None);
            };
            let (view, next) = (
                segment.seek(&self.files, Seek::Time(time))?,
                segment.facts.next,
            );
            drop(state);
            if let Some(found) = find_time(view.walk(), from, time)? {
                return Ok(Some(found));
            }
            from = next;
        }
    }

    /// The first record with the greatest stamp.
    pub fn latest_record(&self) -> Result<Option<(Offset, Timestamp)>> {
        let mut state = self.state.lock();
        let start = state.start;
        let whole = (state.segments.iter()).filter(|segment| segment.facts.name.base >= start);
        let mut latest = whole.fold(Timestamp(-1), |latest, segment| {
            latest.max(segment.facts.latest)
        });
        // The greatest stamp of the segment that holds the start may be that of a deleted record.
        let partial = (state.segments.iter_mut())
            .find(|segment| segment.facts.next > start)
            .filter(|segment| segment.facts.latest > latest)
            .map(|segment| segment.seek(&self.files, Seek::Offset(start)));
        drop(state);
        if let Some(view) = partial.transpose()? {
            let mut walk = view.walk();
            while let Some(batch) = walk.next_verified()? {
                if batch.header.base_offset() >= start {
                    latest = latest.max(batch.header.max_timestamp());
                } else if batch.header.next_offset() > start {
                    let records = batch.records().map_err(|error| walk.damage(error))?;
                    let kept = records
                        .iter()
                        .flatten()
                        .filter(|record| record.offset >= start);
                    latest = kept.fold(latest, |latest, record| latest.max(record.timestamp));
                }
            }
        }
        if latest.0 < 0 {
            Ok(None)
        } else {
            self.offset_at(latest)
        }
    }
}

/// Returns the batches and the offset after them. Damage is an error only when nothing comes before it.
fn take_batches(view: &View, from: Offset, limit: Offset, room: Room) -> Result<(Bytes, Offset)> {
    let mut walk = view.walk();
    while let Some(batch) = walk.peek()? {
        let next = batch.header.next_offset();
        if next > from {
            // Some clients stall on a reply that holds only empty batches, so they get one only at the end.
            if batch.header.record_count() > 0 || next >= limit {
                break;
            }
            walk.verify(&batch)?;
        }
        walk.step_over(&batch);
    }
    if walk.offset <= from && walk.rest.is_empty() {
        return Err(walk.damage("the file ends before its last offset").into());
    }

    let available = walk.rest;
    let mut taken = 0;
    while walk.offset < limit {
        let step = walk.peek().and_then(|batch| {
            let fitting = batch.filter(|batch| match room {
                Room::AtLeastOneBatch(_) if taken == 0 => true,
                Room::AtLeastOneBatch(bytes) | Room::AtMost(bytes) => taken + batch.size() <= bytes,
            });
            fitting
                .map(|batch| walk.verify(&batch).map(|()| batch))
                .transpose()
        });
        match step {
            Ok(Some(batch)) => {
                taken += batch.size();
                walk.step_over(&batch);
            }
            Err(damage) if taken == 0 => return Err(damage.into()),
            Ok(None) | Err(_) => break,
        }
    }
    Ok((
        view.bytes.slice_ref(&available[..taken]),
        walk.offset.max(from),
    ))
}

fn find_time(
    mut walk: Walk,
    from: Offset,
    time: Timestamp,
) -> std::result::Result<Option<(Offset, Timestamp)>, Damage> {
    while let Some(batch) = walk.peek()? {
        if batch.header.next_offset() > from {
            walk.verify(&batch)?;
            if batch.header.max_timestamp() >= time {
                for record in batch.records().map_err(|error| walk.damage(error))?.iter() {
                    let record = record.map_err(|error| walk.damage(error))?;
                    if record.offset >= from && record.timestamp >= time {
                        return Ok(Some((record.offset, record.timestamp)));
                    }
                }
            }
        }
        walk.step_over(&batch);
    }
    Ok(None)
}
