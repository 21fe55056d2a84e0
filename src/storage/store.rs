//! An open data folder: its topics' logs, and the rounds that sync them and move the checkpoint.

use std::{
    collections::HashSet,
    mem,
    path::Path,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    Log, Result, TopicEntry, checkpoint::Checkpoint, error::IoContext, files::Files,
    folder::Folder, log::State, recovery::Recovery,
};
use crate::{
    disk::{Disk, Lock},
    model::{Timestamp, TopicId},
};

/// The logs that have changed, so that a round costs nothing for those that have not.
#[derive(Default)]
pub(super) struct Backlog {
    pub to_sync: Mutex<Vec<Weak<Log>>>,
    pub to_record: Mutex<Vec<Weak<Log>>>,
}

/// Names the sync round that will cover everything appended so far.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

pub struct Store {
    folder: Folder,
    lock: Mutex<Option<Lock>>,
    files: Arc<Files>,
    backlog: Arc<Backlog>,
    /// The topics that have a folder.
    stored: Mutex<HashSet<TopicId>>,
    /// Held for the length of a round.
    rounds: Mutex<Rounds>,
    syncs_started: AtomicU64,
    syncs_finished: AtomicU64,
}

struct Rounds {
    checkpoint: Checkpoint,
    established: bool,
}

impl Store {
    /// Locks and recovers the folder, and returns its topics with their logs.
    pub fn open(
        disk: Arc<dyn Disk>,
        path: &Path,
        now: Timestamp,
    ) -> Result<(Self, Vec<(TopicEntry, Vec<Arc<Log>>)>)> {
        let (folder, lock) = Folder::open(disk.clone(), path)?;
        let boot_id = disk.boot_id();
        let checkpoint = Checkpoint::new(path, boot_id);
        let mut recorded = checkpoint.read(&*disk)?;
        let listings = folder.list()?;
        let store = Self {
            folder,
            lock: Mutex::new(Some(lock)),
            files: Arc::new(Files::new(disk.clone())),
            backlog: Arc::default(),
            stored: Mutex::new(listings.iter().map(|listing| listing.entry.id).collect()),
            rounds: Mutex::new(Rounds {
                checkpoint,
                established: false,
            }),
            syncs_started: AtomicU64::new(0),
            syncs_finished: AtomicU64::new(0),
        };

        let mut topics = Vec::new();
        for listing in listings {
            let recovery = Recovery {
                disk: &*disk,
                folder: &listing.folder,
                // Without a checkpoint nothing tells torn from damaged, and refusing loses nothing.
                power_was_cut: recorded.boot_id.is_some_and(|then| then != boot_id),
                now,
            };
            let logs = store.new_logs(&listing.entry, 0);
            let mut names = &listing.segments[..];
            for log in &logs {
                let own;
                (own, names) =
                    names.split_at(names.partition_point(|name| name.partition == log.key.1));
                let recorded = recorded.logs.remove(&log.key).unwrap_or_default();
                let (mut state, outdated) = recovery.run(log.key.1, own, recorded)?;
                if outdated {
                    log.mark_changed(&mut state);
                }
                *log.state.lock() = state;
            }
            topics.push((listing.entry, logs));
        }
        Ok((store, topics))
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    pub fn cluster_id(&self) -> &str {
        &self.folder.cluster_id
    }

    /// Empty logs for the topic's partitions from `first` on. They take appends once the topic is saved.
    pub fn new_logs(&self, entry: &TopicEntry, first: i32) -> Vec<Arc<Log>> {
        let folder: Arc<Path> = self.folder.topic(entry).into();
        let new_log = |partition| Log {
            key: (entry.id, partition),
            folder: folder.clone(),
            files: self.files.clone(),
            backlog: self.backlog.clone(),
            state: Mutex::new(State::default()),
            changed: Notify::new(),
        };
        (first..entry.partitions)
            .map(new_log)
            .map(Arc::new)
            .collect()
    }

    pub fn is_saved(&self, topic: TopicId) -> bool {
        self.stored.lock().contains(&topic)
    }

    /// Durably creates the topic, or updates its entry. One change to the topics at a time.
    pub fn save_topic(&self, entry: &TopicEntry) -> Result<()> {
        self.begin_round().map(drop)?;
        if self.is_saved(entry.id) {
            return self.folder.write_topic(&self.folder.topic(entry), entry);
        }
        self.folder.create_topic(entry)?;
        self.files.sync_folder(&self.folder.topics())?;
        self.stored.lock().insert(entry.id);
        Ok(())
    }

    pub fn delete_topic(&self, entry: &TopicEntry, logs: &[Arc<Log>]) -> Result<()> {
        let round = self.begin_round()?;
        let retired = self.folder.retire_topic(entry)?;
        logs.iter().for_each(|log| log.mark_deleted());
        drop(round);
        self.files.sync_folder(&self.folder.topics())?;
        self.stored.lock().remove(&entry.id);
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
        let logs = take(&self.backlog.to_sync, |state| state.awaits_sync = false);
        (logs.iter().try_for_each(|log| log.sync())).inspect_err(|_| put_back(&logs))?;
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
        let logs = take(&self.backlog.to_record, |state| {
            state.awaits_checkpoint = false
        });
        (self.record(&mut round.checkpoint, &logs)).inspect_err(|_| put_back(&logs))
    }

    fn record(&self, checkpoint: &mut Checkpoint, logs: &[Arc<Log>]) -> Result<()> {
        let entries = logs
            .iter()
            .map(|log| Ok((log.key, log.prepare_checkpoint()?)));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let ends: Vec<_> = entries.iter().map(|(_, recorded)| recorded.end()).collect();
        checkpoint.record(&self.files, entries, |topic| self.is_saved(*topic))?;
        for (log, end) in logs.iter().zip(ends) {
            log.state.lock().recorded_end = end;
        }
        Ok(())
    }

    fn begin_round(&self) -> Result<parking_lot::MutexGuard<'_, Rounds>> {
        let mut round = self.rounds.lock();
        self.files.check_writable()?;
        if !round.established {
            self.folder.establish()?;
            // A checkpoint exists before any log does, so that a missing one means that it was removed.
            if self.stored.lock().is_empty() {
                (round.checkpoint).record(&self.files, Vec::new(), |_| false)?;
            }
            round.established = true;
        }
        Ok(round)
    }

    /// Closes the descriptors and maps that have not been used since the last call.
    pub fn release_idle_files(&self) {
        self.files.release_idle();
    }

    /// Takes a last checkpoint, refuses further writes and frees the folder. Later calls do nothing.
    pub fn close(&self) -> Result<()> {
        let Some(_lock) = self.lock.lock().take() else {
            return Ok(());
        };
        let outcome = self.checkpoint();
        self.files.stop("the engine is closed".into());
        outcome
    }
}

/// Empties a list of the backlog. Logs go in topic-id order, which puts the engine's own topics last:
/// a commit should not be durable before the records that it refers to.
fn take(list: &Mutex<Vec<Weak<Log>>>, unmark: impl Fn(&mut State)) -> Vec<Arc<Log>> {
    let taken = mem::take(&mut *list.lock());
    let mut logs: Vec<_> = taken.iter().filter_map(Weak::upgrade).collect();
    logs.iter().for_each(|log| unmark(&mut log.state.lock()));
    logs.sort_unstable_by_key(|log| log.key);
    logs
}

fn put_back(logs: &[Arc<Log>]) {
    logs.iter()
        .for_each(|log| log.mark_changed(&mut log.state.lock()));
}
