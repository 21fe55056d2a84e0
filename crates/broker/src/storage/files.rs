//! The descriptors and maps of all segments, opened on first use and capped, and the switch that stops writes.

use std::{
    collections::HashMap,
    io,
    path::Path,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use lagtop_common::disk::{Access, Disk, File, Map};
use parking_lot::Mutex;
use rustix::io::Errno;

use super::{Damage, Result, StorageError, error::IoContext, segment::Segment};

const MAX_MAPS: usize = 16_384;
/// A map reaches this far past a growing file, so that it is seldom made again.
const MAP_STEP_BYTES: usize = 32 << 20;

pub struct Files {
    pub disk: Arc<dyn Disk>,
    open: Cache<dyn File>,
    maps: Cache<dyn Map>,
    stopped: OnceLock<String>,
}

impl Files {
    pub fn new(disk: Arc<dyn Disk>, max_open: usize) -> Self {
        Self {
            disk,
            open: Cache::new(max_open),
            maps: Cache::new(MAX_MAPS),
            stopped: OnceLock::new(),
        }
    }

    pub fn file(&self, id: u64, path: &Path) -> Result<Arc<dyn File>> {
        if let Some(file) = self.open.get(id) {
            return Ok(file);
        }
        let file = self.disk.open(path, Access::Write).cannot("open", path)?;
        self.open.insert(id, file.clone());
        Ok(file)
    }

    /// The segment's bytes from `position` to its present size.
    pub fn bytes(&self, segment: &Segment, position: u64) -> Result<Bytes> {
        let size = segment.facts.size as usize;
        let cached = self.maps.get(segment.id);
        let map = match cached.filter(|map| map.capacity() >= size) {
            Some(map) => map,
            None => {
                let path = &segment.path;
                let file = self.file(segment.id, path)?;
                let found = file.size().cannot("measure", path)?;
                if found < segment.facts.size {
                    return Err(Damage::new(path, found, "the file was cut short").into());
                }
                let capacity = size.max(1).next_multiple_of(MAP_STEP_BYTES);
                let map = file.map(capacity).cannot("map", path)?;
                self.maps.insert(segment.id, map.clone());
                map
            }
        };
        Ok(map.slice(position as usize..size))
    }

    pub fn forget(&self, segment: &Segment) {
        self.open.remove(segment.id);
        self.maps.remove(segment.id);
    }

    /// Closes whatever has not been used since the last call.
    pub fn release_idle(&self) {
        self.open.release_idle();
        self.maps.release_idle();
    }

    pub fn check_writable(&self) -> Result<()> {
        match self.stopped.get() {
            Some(reason) => Err(StorageError::Stopped(reason.clone())),
            None => Ok(()),
        }
    }

    pub fn stop(&self, reason: String) {
        self.stopped.get_or_init(|| reason);
    }

    /// Passes on the outcome of a step after whose failure the disk's contents are unknown.
    pub fn vital(&self, outcome: io::Result<()>, action: &'static str, path: &Path) -> Result<()> {
        // The step never began: its topic has just been deleted, or no descriptor was left to open its folder.
        let never_began = outcome.as_ref().is_err_and(|error| {
            error.kind() == io::ErrorKind::NotFound
                || matches!(
                    Errno::from_io_error(error),
                    Some(Errno::MFILE | Errno::NFILE)
                )
        });
        outcome.cannot(action, path).inspect_err(|error| {
            if !never_began {
                self.stop(format!("{error}. Check the disk, then restart lagtop"));
            }
        })
    }

    pub fn sync_folder(&self, folder: &Path) -> Result<()> {
        self.vital(self.disk.sync_folder(folder), "sync", folder)
    }
}

/// Drops its least recently used entries when full. A handle in use lives on until its user is done.
struct Cache<T: ?Sized> {
    capacity: usize,
    state: Mutex<CacheState<T>>,
}

struct CacheState<T: ?Sized> {
    /// Each with the value of `uses` at its last use.
    entries: HashMap<u64, (Arc<T>, u64)>,
    uses: u64,
    uses_at_last_release: u64,
}

impl<T: ?Sized> Cache<T> {
    fn new(capacity: usize) -> Self {
        let state = Mutex::new(CacheState {
            entries: HashMap::new(),
            uses: 0,
            uses_at_last_release: 0,
        });
        Self { capacity, state }
    }

    fn get(&self, id: u64) -> Option<Arc<T>> {
        let state = &mut *self.state.lock();
        let (handle, used) = state.entries.get_mut(&id)?;
        state.uses += 1;
        *used = state.uses;
        Some(handle.clone())
    }

    fn insert(&self, id: u64, handle: Arc<T>) {
        let mut state = self.state.lock();
        if state.entries.len() >= self.capacity {
            let mut uses: Vec<_> = state.entries.values().map(|(_, used)| *used).collect();
            let cutoff = *uses.select_nth_unstable(self.capacity / 8).1;
            state.entries.retain(|_, (_, used)| *used > cutoff);
        }
        state.uses += 1;
        let entry = (handle, state.uses);
        // Unmapping takes a while, so it happens outside the lock.
        let replaced = state.entries.insert(id, entry);
        drop(state);
        drop(replaced);
    }

    fn remove(&self, id: u64) -> Option<Arc<T>> {
        (self.state.lock().entries.remove(&id)).map(|(handle, _)| handle)
    }

    fn release_idle(&self) {
        let mut state = self.state.lock();
        let cutoff = state.uses_at_last_release;
        state.uses_at_last_release = state.uses;
        let idle: Vec<_> = (state.entries.extract_if(|_, (_, used)| *used <= cutoff)).collect();
        drop(state);
        drop(idle);
    }
}
