//! The open incidents and every receiver's mailbox, in one file, so that a crash leaves them in step.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use lagtop_common::{
    disk::{Disk, Lock, parent},
    model::{human::counted, text::printable},
};
use lagtop_watch::monitor::{Incident, read_versioned};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, task::spawn_blocking, time::timeout};

use super::{Heir, Receiver, mailbox::Mailbox};

const VERSION: u32 = 2;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The file is written whole at each change, and one incident is much like the next, so a large one is compressed.
const MAX_PLAIN_BYTES: usize = 64 << 10;
/// A disk that hangs holds a notice up for this long.
const DISK_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OutboxState {
    version: u32,
    /// Its name. Version 1 has none.
    #[serde(default)]
    pub cluster: Option<String>,
    /// As it was last seen.
    #[serde(default)]
    pub cluster_id: Option<String>,
    /// The id that it had before, until an incident has told of the change.
    #[serde(default)]
    pub former_id: Option<String>,
    pub open: Vec<Arc<Incident>>,
    /// By the receiver's key.
    pub mailboxes: BTreeMap<String, Mailbox>,
    #[serde(skip)]
    is_unsaved: bool,
}

impl OutboxState {
    pub fn mailbox(&mut self, receiver: &Receiver) -> &mut Mailbox {
        self.mailboxes.entry(receiver.key.clone()).or_default()
    }

    /// Keeps the mailboxes of these receivers, and no others.
    fn serve(&mut self, receivers: &[Receiver]) {
        let is_gone = |key: &String, _: &mut Mailbox| receivers.iter().all(|it| it.key != *key);
        let mut gone = Vec::from_iter(self.mailboxes.extract_if(.., is_gone));
        for receiver in receivers {
            // While its URL is unknown, a receiver goes by the command that prints it.
            let is_same = |(key, old): &mut (String, Mailbox)| {
                let is_unknown = [&*key, &receiver.key]
                    .map(Some)
                    .contains(&old.fetcher.as_ref());
                is_unknown && old.fetcher == receiver.fetcher
            };
            let mailbox = (self.mailboxes.entry(receiver.key.clone()))
                .or_insert_with(|| gone.extract_if(.., is_same).next().unwrap_or_default().1);
            mailbox.fetcher.clone_from(&receiver.fetcher);
            mailbox.offer_again();
        }
        if let lost @ 1.. = gone.iter().map(|(_, it)| it.queued()).sum::<usize>() {
            let lost = counted(lost, "notice");
            tracing::warn!("dropped {lost} for receivers that are no longer named");
        }
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Outbox {
    state: Arc<Mutex<OutboxState>>,
    file: Arc<tokio::sync::Mutex<File>>,
    changes: watch::Sender<()>,
}

struct File {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// Without it, nothing is written.
    lock: Option<Lock>,
    is_failing: bool,
}

impl Outbox {
    /// `None` if another process has it. Any other trouble costs what the file held, and a warning says so.
    pub fn open(disk: Arc<dyn Disk>, folder: &Path, heir: &Heir) -> Option<Self> {
        let path = heir.path(folder);
        let locking = (disk.create_folder_durably(parent(&path)))
            .and_then(|()| disk.try_lock(&path.with_added_extension("lock")));
        let mut lock = match locking {
            Ok(lock) => Some(lock?),
            Err(error) => {
                warn_unsaved(&path, &error);
                None
            }
        };
        let mut state = read(&*disk, &path).unwrap_or_else(|error| {
            let shown = path.display().to_string();
            tracing::warn!(
                "open incidents may be announced again: cannot read {}: {error}",
                printable(&shown)
            );
            lock.take_if(|_| error.kind() == ErrorKind::Unsupported);
            OutboxState::default()
        });
        (state.version, state.cluster) = (VERSION, Some(heir.cluster.to_owned()));
        let state = Mutex::new(state);
        let mut file = File {
            disk,
            path,
            lock,
            is_failing: false,
        };
        file.hand_to(heir, &state);
        Some(Self {
            state: Arc::new(state),
            file: Arc::new(file.into()),
            changes: watch::Sender::new(()),
        })
    }

    /// For when the config has changed.
    pub async fn serve(&self, heir: &Heir<'_>) {
        // While the disk hangs, a courier makes its own mailbox.
        if let Ok(mut file) = timeout(DISK_PATIENCE, self.file.lock()).await {
            file.hand_to(heir, &self.state);
        }
    }

    /// As [`Self::save`], with no thread and no time limit.
    #[cfg(test)]
    pub(super) async fn save_here(&self) {
        let mut file = self.file.lock().await;
        if self.state.lock().is_unsaved {
            file.write(&self.state);
        }
    }

    pub(super) fn look(&self) -> MutexGuard<'_, OutboxState> {
        self.state.lock()
    }

    /// One step, as far as the file and the couriers can tell.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut OutboxState) -> T) -> T {
        let mut state = self.state.lock();
        state.is_unsaved = true;
        self.changes.send_replace(());
        change(&mut state)
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Returns once all changes so far are on disk, or cannot be.
    pub async fn save(&self) {
        let saving = async {
            let (mut file, state) = (self.file.clone().lock_owned().await, self.state.clone());
            if state.lock().is_unsaved && file.lock.is_some() {
                let _ = spawn_blocking(move || file.write(&state)).await;
            }
        };
        let _ = timeout(DISK_PATIENCE, saving).await;
    }
}

impl File {
    fn hand_to(&mut self, heir: &Heir, state: &Mutex<OutboxState>) {
        state.lock().serve(heir.receivers);
        if self.lock.is_none() {
            return;
        }
        let remains = heir.inherit(&*self.disk, &self.path, &mut state.lock());
        self.write(state);
        // Only now, so that a crash in between loses nothing.
        for left in remains.iter().filter(|_| !self.is_failing) {
            let written = match &left.state {
                Some(state) => (serde_json::to_vec(state).map_err(io::Error::from))
                    .and_then(|json| self.disk.replace(&left.path, &json)),
                None => self.disk.remove(&left.path),
            };
            written.unwrap_or_else(|error| warn_unsaved(&left.path, &error));
        }
    }

    fn write(&mut self, state: &Mutex<OutboxState>) {
        let json = {
            let mut state = state.lock();
            state.is_unsaved = false;
            serde_json::to_vec(&*state).map_err(io::Error::from)
        };
        let packed = json.and_then(|json| match json.len() {
            ..=MAX_PLAIN_BYTES => Ok(json),
            _ => zstd::bulk::compress(&json, 1),
        });
        let written = packed.and_then(|bytes| self.disk.replace(&self.path, &bytes));
        let was_failing = std::mem::replace(&mut self.is_failing, written.is_err());
        if let Err(error) = written {
            state.lock().is_unsaved = true;
            if !was_failing {
                warn_unsaved(&self.path, &error);
            }
        }
    }
}

pub(super) fn read(disk: &dyn Disk, path: &Path) -> io::Result<OutboxState> {
    read_versioned(disk, path, VERSION, MAX_FILE_BYTES)
}

fn warn_unsaved(path: &Path, error: &io::Error) {
    let path = path.display().to_string();
    tracing::warn!(
        "notices are still sent, but a restart would repeat or lose some: cannot write {}: {error}",
        printable(&path)
    );
}
