//! Rebuilds a log's state from the checkpoint and its files, reading only what the checkpoint does not cover.

use std::path::{Path, PathBuf};

use super::{
    Damage, Result,
    checkpoint::Recorded,
    error::IoContext,
    log::State,
    producers::Producers,
    segment::{Facts, Segment, SegmentName, View, remove_files},
};
use crate::common::{
    disk::{Access, Disk},
    model::{Offset, Timestamp},
};

pub struct Recovery<'a> {
    pub disk: &'a dyn Disk,
    pub folder: &'a Path,
    /// Whether unsynced writes may have reached the disk out of order. If not, only the very last can be torn.
    pub power_was_cut: bool,
    pub now: Timestamp,
}

impl Recovery<'_> {
    /// `names` are one partition's files in order. Also tells whether the checkpoint is out of date.
    pub fn run(
        &self,
        partition: i32,
        names: &[SegmentName],
        recorded: Recorded,
    ) -> Result<(State, bool)> {
        let durable_end = recorded.end();
        let mut state = State {
            start: recorded.start,
            producers: recorded.producers,
            aborted: recorded.aborted,
            cleaned: recorded.cleaned,
            synced_end: durable_end,
            recorded_end: durable_end,
            named_up_to: recorded.segments.last().map(|last| last.name.base),
            ..State::default()
        };
        // Retention has removed batches that the checkpoint never saw, and they may have ended transactions.
        if names.first().is_some_and(|first| first.base > durable_end) {
            state.producers = Producers::default();
        }
        let mut discarded = Vec::new();
        let mut torn = false;
        for (index, name) in names.iter().enumerate() {
            let end = state.end();
            let previous = state.segments.last().map(|last| last.facts.name);
            let superseded = previous.is_some_and(|last| last.generation > 0 && name.base < end);
            if !superseded && !torn && previous.is_some() && name.base != end {
                if end < durable_end || name.base < end || !self.power_was_cut {
                    return Err(self.missing(partition, end, name.base).into());
                }
                torn = true;
            }
            if superseded || torn {
                discarded.push(self.folder.join(name.to_string()));
                continue;
            }
            let known =
                (recorded.segments).binary_search_by_key(&name.base, |facts| facts.name.base);
            let known = known.ok().map(|index| recorded.segments[index]);
            let facts = known.filter(|facts| facts.name == *name);
            let mut segment =
                Segment::new(self.folder, facts.unwrap_or(Facts::empty(*name, self.now)));
            torn = self.catch_up(&mut segment, &mut state, index + 1 == names.len())?;
            state.segments.push(segment);
        }

        let end = state.segments.last().map_or(0, |last| last.facts.next);
        if end < durable_end {
            return Err(self.missing(partition, end, durable_end).into());
        }
        self.discard(&discarded)?;
        // Retention removes files before the checkpoint hears of it.
        state.start = state.start.max(names.first().map_or(0, |first| first.base));
        let found = state.segments.iter().map(|segment| &segment.facts);
        let outdated = !found.eq(&recorded.segments);
        Ok((state, outdated))
    }

    /// Reads what the file holds beyond the segment's facts, and tells whether a torn tail was cut off.
    fn catch_up(&self, segment: &mut Segment, state: &mut State, is_last: bool) -> Result<bool> {
        let path = segment.path.clone();
        let size = self.disk.size(&path).cannot("measure", &path)?;
        let Facts {
            size: known_size,
            next,
            name,
            ..
        } = segment.facts;
        if size < known_size {
            let reason = format!("the file ends there, but {known_size} bytes were synced");
            return Err(Damage::new(&path, size, reason).into());
        } else if size == known_size {
            return Ok(false);
        }

        let file = self.disk.open(&path, Access::Write).cannot("open", &path)?;
        let map = file.map(size as usize).cannot("map", &path)?;
        let view = View {
            bytes: map.slice(known_size as usize..size as usize),
            path: path.clone(),
            position: known_size,
            offset: next,
        };
        let mut walk = view.walk();
        let fault = loop {
            match walk.next_verified() {
                Ok(Some(batch)) => {
                    segment.note(&batch, self.now);
                    if batch.header.base_offset() >= state.recorded_end {
                        state
                            .aborted
                            .extend(state.producers.apply(&batch, self.now));
                    }
                }
                Ok(None) => return Ok(false),
                Err(fault) => break fault,
            }
        };

        // A rewritten segment is synced before it gets its name.
        let was_synced = walk.offset < state.recorded_end || (name.generation > 0 && !is_last);
        if was_synced || !self.power_was_cut && (!is_last || walk.has_sound_successor()) {
            return Err(fault.into());
        }
        drop(view);
        let cut = file.truncate(fault.position).and_then(|()| file.sync());
        cut.cannot("truncate", &path)?;
        tracing::warn!(
            "cut an unfinished write of {} bytes off the end of {}",
            size - fault.position,
            path.display()
        );
        Ok(true)
    }

    fn discard(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        // The name of a superseding file must be durable first, and these must not come back later.
        let sync = || {
            self.disk
                .sync_folder(self.folder)
                .cannot("sync", self.folder)
        };
        sync()?;
        (paths.iter()).try_for_each(|path| remove_files(self.disk, path))?;
        sync()
    }

    fn missing(&self, partition: i32, base: Offset, until: Offset) -> Damage {
        let name = SegmentName {
            partition,
            base,
            generation: 0,
        };
        let reason =
            format!("the file is missing, and with it the offsets from {base} up to {until}");
        Damage::new(&self.folder.join(name.to_string()), 0, reason)
    }
}
