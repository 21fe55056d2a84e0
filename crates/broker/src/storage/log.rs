//! One partition's log: its state, and appending to it.

use std::{mem, path::Path, sync::Arc};

use lagtop_common::{
    disk::Access,
    format::batch::Batch,
    model::{Bounds, Offset, Timestamp},
};
use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};

use super::{
    LEADER_EPOCH, Policy, Result, StorageError,
    backlog::Backlog,
    census::Census,
    checkpoint::{Cleaned, Extra, LogKey, Recorded},
    error::IoContext,
    files::Files,
    producers::{Aborted, ActiveProducer, Producers},
    segment::{Facts, Segment, SegmentName},
};

pub struct Log {
    pub(super) key: LogKey,
    pub(super) folder: Arc<Path>,
    pub(super) files: Arc<Files>,
    pub(super) backlog: Arc<Backlog>,
    pub(super) census: Arc<Census>,
    pub(super) state: Mutex<State>,
    pub(super) changed: Notify,
    /// The kernel reports a failed sync once, so a second caller must wait to hear how the first went.
    pub(super) syncing: Mutex<()>,
}

#[derive(Default)]
pub(super) struct State {
    /// The last one takes appends. Empty until the first append.
    pub segments: Vec<Segment>,
    pub start: Offset,
    pub producers: Producers,
    /// In marker order.
    pub aborted: Vec<Aborted>,
    pub cleaned: Cleaned,
    /// Segments that begin below this go by the time of arrival, as the lagtop that began them did.
    pub stamped_from: Offset,
    pub synced_end: Offset,
    /// The end that the checkpoint has. Only segments below it are rewritten.
    pub recorded_end: Offset,
    /// The base of the newest segment whose name is durable.
    pub named_up_to: Option<Offset>,
    /// Whether the log is on each of the backlog's lists.
    pub awaits_sync: bool,
    pub awaits_checkpoint: bool,
    pub deleted: bool,
}

impl State {
    pub fn end(&self) -> Offset {
        (self.segments.last()).map_or(self.start, |last| last.facts.next)
    }

    pub fn bounds(&self) -> Bounds {
        let (start, end) = (self.start, self.end());
        let stable = self.producers.first_open().unwrap_or(end).max(start);
        Bounds { start, stable, end }
    }

    pub fn size(&self) -> u64 {
        self.segments.iter().map(|segment| segment.facts.size).sum()
    }

    pub fn goes_by_stamps(&self, segment: &Facts) -> bool {
        segment.name.base >= self.stamped_from
    }

    /// The time by which a batch ages the segment: as in Kafka its greatest stamp, if it has one.
    pub fn time_of(&self, segment: &Facts, batch: &Batch, now: Timestamp) -> Timestamp {
        match batch.header.max_timestamp() {
            stamp if stamp.0 >= 0 && self.goes_by_stamps(segment) => stamp,
            _ => now,
        }
    }

    /// Drops the entries whose records retention or compaction has removed.
    pub fn prune_aborted(&mut self) {
        let needed_from = self.start.max(self.cleaned.until);
        let stale = (self.aborted).partition_point(|entry| entry.marker < needed_from);
        self.aborted.drain(..stale);
    }
}

impl Log {
    pub fn bounds(&self) -> Bounds {
        self.state.lock().bounds()
    }

    pub fn size_bytes(&self) -> u64 {
        self.state.lock().size()
    }

    pub fn producers(&self) -> Vec<ActiveProducer> {
        self.state.lock().producers.active()
    }

    /// Completes at the first append, or the topic's deletion, after this call. Needs no runtime.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// Hands a sound batch to the kernel and returns its first offset. A retry is not written again.
    pub fn append(
        self: &Arc<Self>,
        mut batch: Batch,
        policy: &Policy,
        now: Timestamp,
    ) -> Result<Offset> {
        let state = &mut *self.state.lock();
        self.check_writable(state)?;
        if let Some(offset) = state.producers.check(&batch.header)? {
            return Ok(offset);
        }
        let is_full = |facts: &Facts| {
            facts.size + batch.size() as u64 > policy.segment_bytes
                || state.time_of(facts, &batch, now).since(facts.began) > policy.segment_age
        };
        let active = state.segments.last().map(|active| &active.facts);
        if active.is_none_or(|facts| facts.size > 0 && is_full(facts)) {
            self.roll(state, now)?;
        }

        let last = state.segments.len() - 1;
        let time = state.time_of(&state.segments[last].facts, &batch, now);
        let active = &mut state.segments[last];
        let Facts { next, size, .. } = active.facts;
        batch.header.place(next, LEADER_EPOCH);
        let file = self.files.file(active.id, &active.path)?;
        if let Err(error) = file.write_at(size, &[batch.header.as_bytes(), batch.body]) {
            // No reader has seen these bytes. If they came back after a roll, they would pass for damage.
            let cut = file.truncate(size).and_then(|()| file.sync());
            self.files.vital(cut, "truncate", &active.path)?;
            return Err(error).cannot("write", &active.path);
        }
        active.note(&batch, time, now);
        let known = state.producers.len();
        state.aborted.extend(state.producers.apply(&batch, now));
        self.census.add(state.producers.len() - known);
        self.mark_changed(state);
        self.changed.notify_waiters();
        Ok(next)
    }

    pub(super) fn check_writable(&self, state: &State) -> Result<()> {
        if state.deleted {
            return Err(StorageError::Deleted);
        }
        self.files.check_writable()
    }

    pub(super) fn roll(self: &Arc<Self>, state: &mut State, now: Timestamp) -> Result<()> {
        // If a power cut kept the second file and lost the first, recovery would take that for retention.
        if let ([first], None) = (&state.segments[..], state.named_up_to) {
            self.files.sync_folder(&self.folder)?;
            state.named_up_to = Some(first.facts.name.base);
        }
        let name = SegmentName {
            partition: self.key.1,
            base: state.end(),
            generation: 0,
        };
        let segment = Segment::new(&self.folder, Facts::empty(name, now));
        let created = self.files.disk.open(&segment.path, Access::Create);
        created.cannot("create", &segment.path)?;
        state.segments.push(segment);
        self.mark_changed(state);
        Ok(())
    }

    pub(super) fn mark_changed(self: &Arc<Self>, state: &mut State) {
        if !mem::replace(&mut state.awaits_sync, true) {
            self.backlog.to_sync.lock().push(Arc::downgrade(self));
        }
        if !mem::replace(&mut state.awaits_checkpoint, true) {
            self.backlog.to_record.lock().push(Arc::downgrade(self));
        }
    }

    /// Makes all that is appended so far durable, without holding up appends.
    pub(super) fn sync(&self) -> Result<()> {
        let _syncing = self.syncing.lock();
        self.files.check_writable()?;
        let state = self.state.lock();
        let (end, named_up_to) = (state.end(), state.named_up_to);
        let newest = state.segments.last().map(|last| last.facts.name.base);
        let unsynced: Vec<_> = (state.segments.iter())
            .filter(|segment| segment.synced_size < segment.facts.size)
            .map(|segment| (segment.id, segment.path.clone(), segment.facts.size))
            .collect();
        drop(state);

        let outcome = (unsynced.iter())
            .try_for_each(|(id, path, _)| {
                (self.files).vital(self.files.file(*id, path)?.sync(), "sync", path)
            })
            .and_then(|()| match newest > named_up_to {
                true => self.files.sync_folder(&self.folder),
                false => Ok(()),
            });

        let mut state = self.state.lock();
        if state.deleted {
            return Ok(());
        }
        outcome?;
        for (id, _, size) in unsynced {
            if let Some(segment) = state.segments.iter_mut().rfind(|segment| segment.id == id) {
                segment.synced_size = size;
            }
        }
        state.synced_end = end;
        state.named_up_to = state.named_up_to.max(newest);
        Ok(())
    }

    /// Syncs the log, and returns what the checkpoint may then say of it.
    pub(super) fn prepare_checkpoint(&self) -> Result<Recorded> {
        let state = self.state.lock();
        let recorded_aborts =
            (state.aborted).partition_point(|entry| entry.marker < state.recorded_end);
        let recorded = Recorded {
            start: state.start,
            segments: state.segments.iter().map(|segment| segment.facts).collect(),
            producers: state.producers.changed_from(state.recorded_end),
            aborted: state.aborted[recorded_aborts..].to_vec(),
            cleaned: state.cleaned,
            extra: Some(Extra {
                stamped_from: state.stamped_from,
                producers_since: state.producers.longest_silence(),
            }),
        };
        drop(state);
        self.sync()?;
        for segment in &mut self.state.lock().segments {
            (segment.index).store(&*self.files.disk, &segment.path, segment.synced_size);
        }
        Ok(recorded)
    }

    pub(super) fn mark_deleted(&self) {
        let mut state = self.state.lock();
        state.deleted = true;
        (state.segments.iter()).for_each(|segment| self.files.forget(segment));
        self.changed.notify_waiters();
    }
}
