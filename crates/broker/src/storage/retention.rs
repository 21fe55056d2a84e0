//! Moving a log's start: on request, by age and by size. Files go whole, oldest first.

use std::sync::Arc;

use lagtop_common::model::{Offset, Timestamp};

use super::{Log, Policy, Result, StorageError, log::State, segment::remove_files};

impl Log {
    /// Hides the records below `offset` and returns the new start. It is durable at the next checkpoint.
    pub fn advance_start(self: &Arc<Self>, offset: Offset) -> Result<Offset> {
        let state = &mut *self.state.lock();
        self.check_writable(state)?;
        let bounds = state.bounds();
        if !(0..=bounds.end).contains(&offset) {
            return Err(StorageError::OutOfRange { offset, bounds });
        }
        self.raise_start(state, offset);
        Ok(state.start)
    }

    fn raise_start(self: &Arc<Self>, state: &mut State, offset: Offset) {
        if offset > state.start {
            state.start = offset;
            state.prune_aborted();
            self.mark_changed(state);
        }
    }

    /// Forgets the producers that have written nothing after `cutoff` and have no transaction open.
    pub fn forget_producers(self: &Arc<Self>, cutoff: Timestamp) {
        let state = &mut *self.state.lock();
        let known = state.producers.len();
        state.producers.forget_silent_since(cutoff);
        // The checkpoint must forget them too, or the next start would bring them back.
        if state.producers.len() < known {
            self.mark_changed(state);
        }
    }

    /// Moves the start past what the policy no longer keeps.
    pub fn expire(self: &Arc<Self>, policy: &Policy, now: Timestamp) -> Result<()> {
        let state = &mut *self.state.lock();
        self.check_writable(state)?;

        let (mut start, mut size) = (state.start, state.size());
        for facts in state.segments.iter().map(|segment| &segment.facts) {
            size -= facts.size;
            let too_old = (policy.retention_age).is_some_and(|age| now.since(facts.newest()) > age);
            let too_much = policy.retention_bytes.is_some_and(|limit| size >= limit);
            if facts.next > start && !(policy.delete && (too_old || too_much)) {
                break;
            }
            start = start.max(facts.next);
        }
        self.raise_start(state, start);
        // A log always keeps one file, whose name holds its end.
        let active = state.segments.last().map(|active| active.facts);
        if active.is_some_and(|active| active.size > 0 && active.next <= start) {
            self.roll(state, now)?;
        }
        Ok(())
    }

    /// Removes the files that lie below the start. Needs no checkpoint, for which a full disk has no room.
    pub fn remove_expired_files(self: &Arc<Self>) -> Result<()> {
        loop {
            let mut state = self.state.lock();
            self.check_writable(&state)?;
            let [oldest, successor, ..] = &state.segments[..] else {
                return Ok(());
            };
            if oldest.facts.next > state.start
                || state.named_up_to < Some(successor.facts.name.base)
            {
                return Ok(());
            }
            let oldest = state.segments.remove(0);
            self.mark_changed(&mut state);
            drop(state);
            self.files.forget(&oldest);
            // One at a time and for certain: a file that outlived its successor would leave a hole.
            let removed = remove_files(&*self.files.disk, &oldest.path);
            if let Err(error) = removed {
                self.state.lock().segments.insert(0, oldest);
                return Err(error);
            }
            self.files.sync_folder(&self.folder)?;
        }
    }
}
