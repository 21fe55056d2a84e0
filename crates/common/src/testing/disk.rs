//! A disk in memory that keeps written and synced state apart, and fails on request.
//!
//! A power cut keeps any subset of the unsynced changes, and may tear a write.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, ErrorKind},
    ops::Range,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::disk::{Access, Disk, File, Lock, Map, parent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Every change fails, as if the process were gone. The first write is left half done.
    Crash,
    /// Writes fail half done; other changes work.
    Full,
    /// Syncs fail; other changes work.
    SyncFails,
}

#[derive(Clone, Default)]
struct Contents {
    bytes: Vec<u8>,
    names: BTreeMap<String, usize>,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
    /// Atomically unlinks one name and links another.
    Relink(Option<String>, Option<(String, usize)>),
}

impl Contents {
    fn apply(&mut self, change: &Change) {
        match change {
            Change::Write(at, bytes) => {
                let end = at + bytes.len();
                self.bytes.resize(self.bytes.len().max(end), 0);
                self.bytes[*at..end].copy_from_slice(bytes);
            }
            Change::Truncate(size) => self.bytes.resize(*size, 0),
            Change::Relink(old, new) => {
                old.as_ref().map(|name| self.names.remove(name));
                self.names.extend(new.clone());
            }
        }
    }
}

/// A file or a folder.
#[derive(Clone, Default)]
struct Node {
    written: Contents,
    synced: Contents,
    unsynced: Vec<Change>,
}

#[derive(Default)]
struct State {
    /// The root is first.
    nodes: Vec<Node>,
    locks: HashSet<PathBuf>,
    boot: u128,
    steps: u64,
    fault: Option<(u64, Fault)>,
}

impl State {
    fn find(&self, path: &Path) -> io::Result<usize> {
        names(path).try_fold(0, |folder, name| {
            let found = self.nodes[folder].written.names.get(&name);
            found.copied().ok_or(ErrorKind::NotFound.into())
        })
    }

    /// Counts one change or sync, and returns the fault that it meets.
    fn step(&mut self) -> Option<Fault> {
        self.steps += 1;
        let (after, fault) = self.fault?;
        (self.steps > after).then_some(fault)
    }

    fn change(&mut self, node: usize, mut change: Change) -> io::Result<()> {
        let fault = self.step();
        let just_began = self.fault.is_some_and(|(after, _)| self.steps == after + 1);
        let outcome = match (fault, &mut change) {
            (Some(Fault::Crash), Change::Write(..)) if !just_began => return Err(crashed()),
            (Some(Fault::Crash | Fault::Full), Change::Write(_, bytes)) => {
                bytes.truncate(bytes.len() / 2);
                Err(ErrorKind::StorageFull.into())
            }
            (Some(Fault::Crash), _) => return Err(crashed()),
            _ => Ok(()),
        };
        self.nodes[node].written.apply(&change);
        self.nodes[node].unsynced.push(change);
        outcome
    }

    fn sync(&mut self, node: usize) -> io::Result<()> {
        if let Some(Fault::Crash | Fault::SyncFails) = self.step() {
            return Err(crashed());
        }
        let node = &mut self.nodes[node];
        (node.unsynced.drain(..)).for_each(|change| node.synced.apply(&change));
        Ok(())
    }

    fn find_or_create(&mut self, folder: usize, name: String) -> io::Result<usize> {
        if let Some(&found) = self.nodes[folder].written.names.get(&name) {
            return Ok(found);
        }
        let node = self.nodes.len();
        self.nodes.push(Node::default());
        self.change(folder, Change::Relink(None, Some((name, node))))?;
        Ok(node)
    }
}

fn crashed() -> io::Error {
    io::Error::other("simulated I/O error")
}

fn names(path: &Path) -> impl Iterator<Item = String> {
    path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy().into_owned()),
        _ => None,
    })
}

fn name(path: &Path) -> String {
    names(path).last().unwrap_or_default()
}

/// Clones share one disk.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

impl Default for SimulatedDisk {
    fn default() -> Self {
        Self::new()
    }
}

impl SimulatedDisk {
    pub fn new() -> Self {
        Self::with(vec![Node::default()], 0)
    }

    fn with(nodes: Vec<Node>, boot: u128) -> Self {
        Self(Arc::new(Mutex::new(State {
            nodes,
            boot,
            ..State::default()
        })))
    }

    /// How many changes and syncs have been tried.
    pub fn steps(&self) -> u64 {
        self.0.lock().steps
    }

    /// Lets `steps` more changes and syncs succeed; the fault holds from then on.
    pub fn fail_after(&self, steps: u64, fault: Fault) {
        let mut state = self.0.lock();
        state.fault = Some((state.steps + steps, fault));
    }

    pub fn repair(&self) {
        self.0.lock().fault = None;
    }

    /// A healthy copy as the next process finds it after `kill -9`: written, but no more synced than before.
    pub fn after_kill(&self) -> Self {
        let state = self.0.lock();
        Self::with(state.nodes.clone(), state.boot)
    }

    /// A healthy copy as it is found after a power cut. Seed 0 loses all that was not synced.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let state = self.0.lock();
        let mut random = fastrand::Rng::with_seed(seed);
        let survivors = state.nodes.iter().map(|node| {
            let mut kept = node.synced.clone();
            let chance = if seed == 0 { 0 } else { random.u8(..=4) };
            for mut change in node.unsynced.iter().cloned() {
                if let Change::Write(_, bytes) = &mut change
                    && random.u8(..8) == 0
                {
                    bytes.truncate(random.usize(..=bytes.len()));
                }
                if random.u8(..4) < chance {
                    kept.apply(&change);
                }
            }
            Node {
                written: kept.clone(),
                synced: kept,
                unsynced: Vec::new(),
            }
        });
        Self::with(survivors.collect(), state.boot + 1)
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn File>> {
        let mut state = self.0.lock();
        let node = if access == Access::Create {
            let folder = state.find(parent(path))?;
            state.find_or_create(folder, name(path))?
        } else {
            state.find(path)?
        };
        Ok(Arc::new(Handle(self.clone(), node)))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.open(path, Access::Read)?.size()
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        let names = &state.nodes[state.find(folder)?].written.names;
        Ok(names.keys().cloned().collect())
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        names(folder).try_fold(0, |parent, name| state.find_or_create(parent, name))?;
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        let node = state.find(folder)?;
        state.sync(node)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent());
        let mut state = self.0.lock();
        let (folder, node) = (state.find(parent(from))?, state.find(from)?);
        state.change(
            folder,
            Change::Relink(Some(name(from)), Some((name(to), node))),
        )
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        match state.find(path).and(state.find(parent(path))) {
            Ok(folder) => state.change(folder, Change::Relink(Some(name(path)), None)),
            Err(_) => Ok(()),
        }
    }

    fn try_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        self.open(path, Access::Create)?;
        let free = self.0.lock().locks.insert(path.into());
        Ok(free.then(|| Box::new(Locked(self.clone(), path.into())) as Lock))
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        loop {
            match self.try_lock(path)? {
                Some(lock) => return Ok(lock),
                None => std::thread::yield_now(),
            }
        }
    }

    fn boot_id(&self) -> u128 {
        self.0.lock().boot
    }
}

struct Locked(SimulatedDisk, PathBuf);

impl Drop for Locked {
    fn drop(&mut self) {
        self.0.0.lock().locks.remove(&self.1);
    }
}

#[derive(Clone)]
struct Handle(SimulatedDisk, usize);

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.0.lock().nodes[self.1].written.bytes.len() as u64)
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        let state = self.0.0.lock();
        let range = position as usize..position as usize + buffer.len();
        let bytes = state.nodes[self.1].written.bytes.get(range);
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, position: u64, parts: &[&[u8]]) -> io::Result<()> {
        let write = Change::Write(position as usize, parts.concat());
        self.0.0.lock().change(self.1, write)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        (self.0.0.lock()).change(self.1, Change::Truncate(size as usize))
    }

    fn sync(&self) -> io::Result<()> {
        self.0.0.lock().sync(self.1)
    }

    fn map(&self, capacity: usize) -> io::Result<Arc<dyn Map>> {
        Ok(Arc::new(Mapped(self.clone(), capacity)))
    }
}

struct Mapped(Handle, usize);

impl Map for Mapped {
    fn capacity(&self) -> usize {
        self.1
    }

    /// Panics where a real map would raise SIGBUS.
    fn slice(self: Arc<Self>, range: Range<usize>) -> Bytes {
        assert!(range.end <= self.1);
        let mut bytes = vec![0; range.len()];
        self.0.read_at(range.start as u64, &mut bytes).unwrap();
        bytes.into()
    }
}
