//! An open data folder: its topics' logs, and the rounds that sync them and move the checkpoint.

use std::{
    collections::HashMap,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use lagtop_common::{
    disk::{Disk, Lock},
    model::{Timestamp, TopicId},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{
    Log, Result, TopicEntry,
    backlog::{Backlog, put_back, sync_each},
    census::Census,
    checkpoint::Checkpoint,
    error::IoContext,
    files::Files,
    folder::Folder,
    inventory::{Inventory, TopicRules},
    last_run::{self, CleanStop, LastRun},
    log::State,
    recovery::{Leftovers, recover},
};

pub type StoredTopic = (TopicEntry, Vec<Arc<Log>>);

/// Names the sync round that will cover everything appended so far.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

pub struct Store {
    folder: Folder,
    lock: Mutex<Option<Lock>>,
    files: Arc<Files>,
    backlog: Arc<Backlog>,
    census: Arc<Census>,
    /// The topics that have a folder.
    stored: Mutex<HashMap<TopicId, TopicEntry>>,
    /// Held for the length of a round, of either kind.
    rounds: Mutex<Checkpoint>,
    last_run: LastRun,
    leftovers: Vec<Leftovers>,
    started: AtomicBool,
    /// Whether this process has made the folder's own files durable.
    established: AtomicBool,
    syncs_started: AtomicU64,
    syncs_finished: AtomicU64,
}

impl Store {
    /// Locks and reads the folder, and returns its topics with their logs. Write nothing before [`Self::start`].
    pub fn open(
        disk: Arc<dyn Disk>,
        path: &Path,
        rules: &TopicRules,
        max_open_files: usize,
        now: Timestamp,
    ) -> Result<(Self, Vec<StoredTopic>)> {
        let (folder, lock) = Folder::open(disk.clone(), path)?;
        let checkpoint = Checkpoint::new(path, disk.boot_id());
        let (mut inventory, listings) = Inventory::take(&*disk, &folder, &checkpoint, rules)?;
        let faults = listings.iter().flat_map(|listing| &listing.fault);
        let mut damage = (inventory.checkpoint_damage.iter()).chain(faults.map(|it| &it.damage));
        if let Some(damage) = damage.next() {
            return Err(damage.clone().into());
        }
        let entries = listings.iter().map(|it| (it.entry.id, it.entry.clone()));
        let mut store = Self {
            folder,
            lock: Mutex::new(Some(lock)),
            files: Arc::new(Files::new(disk.clone(), max_open_files)),
            backlog: Arc::default(),
            census: Arc::default(),
            stored: Mutex::new(entries.collect()),
            rounds: Mutex::new(checkpoint),
            last_run: inventory.last_run,
            leftovers: Vec::new(),
            started: AtomicBool::new(false),
            established: AtomicBool::new(false),
            syncs_started: AtomicU64::new(0),
            syncs_finished: AtomicU64::new(0),
        };

        let mut topics = Vec::new();
        for listing in listings {
            let logs = store.new_logs(&listing.entry, 0);
            for log in &logs {
                let mut found = recover(inventory.surveyor(&listing, log.key.1), now)?;
                if found.outdated {
                    log.mark_changed(&mut found.state);
                    // A power cut has brought the note back, after the engine had run again.
                    store.last_run.stopped_cleanly_in = None;
                }
                store.leftovers.extend(found.leftovers);
                store.census.add(found.state.producers.len());
                *log.state.lock() = found.state;
            }
            topics.push((listing.entry, logs));
        }
        Ok((store, topics))
    }

    /// Clears away what the last process left. The note of a clean stop is gone for good at the first sync.
    pub fn start(&self) -> Result<()> {
        let disk = &*self.files.disk;
        (self.leftovers.iter()).try_for_each(|leftovers| leftovers.clear(disk))?;
        CleanStop::remove(disk, self.path())?;
        self.started.store(true, Ordering::SeqCst);
        Ok(())
    }

    pub fn last_run(&self) -> LastRun {
        self.last_run
    }

    /// Call it once all that follows from a repair is durable.
    pub fn forget_repair(&self) -> Result<()> {
        last_run::forget_repair(&*self.files.disk, self.path())
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    pub fn cluster_id(&self) -> &str {
        &self.folder.cluster_id
    }

    pub fn producer_census(&self) -> &Census {
        &self.census
    }

    /// Empty logs for the topic's partitions from `first` on. They take appends once the topic is saved.
    pub fn new_logs(&self, entry: &TopicEntry, first: i32) -> Vec<Arc<Log>> {
        let folder: Arc<Path> = self.folder.topic(entry).into();
        let new_log = |partition| Log {
            key: (entry.id, partition),
            folder: folder.clone(),
            files: self.files.clone(),
            backlog: self.backlog.clone(),
            census: self.census.clone(),
            state: Mutex::new(State::default()),
            changed: Notify::new(),
            syncing: Mutex::new(()),
        };
        (first..entry.partitions)
            .map(new_log)
            .map(Arc::new)
            .collect()
    }

    pub fn is_saved(&self, topic: TopicId) -> bool {
        self.stored.lock().contains_key(&topic)
    }

    /// Durably creates the topic, or updates its entry. One change to the topics at a time.
    pub fn save_topic(&self, entry: &TopicEntry) -> Result<()> {
        self.establish()?;
        if self.is_saved(entry.id) {
            self.folder.write_topic(&self.folder.topic(entry), entry)?;
        } else {
            self.folder.create_topic(entry)?;
            self.files.sync_folder(&self.folder.topics())?;
        }
        self.stored.lock().insert(entry.id, entry.clone());
        Ok(())
    }

    pub fn delete_topic(&self, entry: &TopicEntry, logs: &[Arc<Log>]) -> Result<()> {
        let round = self.begin_round()?;
        let retired = self.folder.retire_topic(entry)?;
        logs.iter().for_each(|log| log.mark_deleted());
        // Under the round, or a stop meanwhile would note a topic that has no folder.
        self.files.sync_folder(&self.folder.topics())?;
        self.stored.lock().remove(&entry.id);
        drop(round);
        if let Err(error) = self.files.disk.remove(&retired).cannot("remove", &retired) {
            tracing::warn!("{error}; the next start tries again");
        }
        Ok(())
    }

    pub fn ticket(&self) -> Ticket {
        Ticket(self.syncs_started.load(Ordering::SeqCst) + 1)
    }

    pub fn has_synced(&self, ticket: Ticket) -> bool {
        self.syncs_finished.load(Ordering::SeqCst) >= ticket.0
    }

    /// Makes durable all that was appended before the ticket was taken. Callers share rounds.
    pub fn sync(&self, ticket: Ticket) -> Result<()> {
        let _round = self.begin_round()?;
        if self.has_synced(ticket) {
            return Ok(());
        }
        let number = self.syncs_started.fetch_add(1, Ordering::SeqCst) + 1;
        let logs = self.backlog.take_unsynced();
        sync_each(&logs, Log::sync).inspect_err(|_| put_back(&logs))?;
        self.syncs_finished.store(number, Ordering::SeqCst);
        Ok(())
    }

    /// Syncs the logs that changed and records how far they reach. Does nothing if none did.
    pub fn checkpoint(&self) -> Result<()> {
        // A round in progress may have emptied the list and not yet written it.
        let idle = self.rounds.lock();
        if self.backlog.to_record.lock().is_empty() {
            return Ok(());
        }
        drop(idle);
        let mut round = self.begin_round()?;
        let logs = self.backlog.take_unrecorded();
        (self.record(&mut round, &logs)).inspect_err(|_| put_back(&logs))
    }

    fn record(&self, checkpoint: &mut Checkpoint, logs: &[Arc<Log>]) -> Result<()> {
        let entries = sync_each(logs, |log| Ok((log.key, log.prepare_checkpoint()?)))?;
        let ends: Vec<_> = entries.iter().map(|(_, recorded)| recorded.end()).collect();
        checkpoint.record(&self.files, entries, |topic| self.is_saved(*topic))?;
        for (log, end) in logs.iter().zip(ends) {
            log.state.lock().recorded_end = end;
        }
        Ok(())
    }

    /// Makes one log durable, without waiting for a round over the others.
    pub fn sync_log(&self, log: &Log) -> Result<()> {
        self.establish()?;
        log.sync()
    }

    fn establish(&self) -> Result<()> {
        if !self.established.load(Ordering::SeqCst) {
            drop(self.begin_round()?);
        }
        self.files.check_writable()
    }

    fn begin_round(&self) -> Result<MutexGuard<'_, Checkpoint>> {
        let mut checkpoint = self.rounds.lock();
        self.files.check_writable()?;
        if !self.established.load(Ordering::SeqCst) {
            self.folder.establish()?;
            // A checkpoint exists before any log does, so that a missing one means that it was removed.
            if self.stored.lock().is_empty() {
                checkpoint.record(&self.files, Vec::new(), |_| false)?;
            }
            self.established.store(true, Ordering::SeqCst);
        }
        Ok(checkpoint)
    }

    /// Closes the descriptors and maps that have not been used since the last call.
    pub fn release_idle_files(&self) {
        self.files.release_idle();
    }

    /// Refuses all writes from now on, for this reason.
    pub fn stop(&self, reason: String) {
        self.files.stop(reason);
    }

    /// Takes a last checkpoint, refuses further writes and frees the folder. Later calls do nothing.
    pub fn close(&self) -> Result<()> {
        let Some(_lock) = self.lock.lock().take() else {
            return Ok(());
        };
        if !self.started.load(Ordering::SeqCst) {
            return Ok(());
        }
        let outcome = self.checkpoint();
        let is_clean = outcome.is_ok() && self.files.check_writable().is_ok();
        self.files.stop("the engine is closed".into());
        if is_clean && let Err(error) = self.note_clean_stop() {
            tracing::debug!("{error}; the next start takes this stop for a crash");
        }
        outcome
    }

    fn note_clean_stop(&self) -> Result<()> {
        let (disk, checkpoint) = (&*self.files.disk, self.rounds.lock());
        let Some(checksum) = checkpoint.checksum(disk)? else {
            return Ok(());
        };
        let note = CleanStop {
            boot_id: checkpoint.boot_id,
            checksum,
            topics: self.stored.lock().values().cloned().collect(),
        };
        // A process that has only read waits for no sync.
        note.write(disk, self.path(), self.established.load(Ordering::SeqCst))
    }
}
