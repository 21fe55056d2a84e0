//! The logs that have changed, so that a round of syncs costs nothing for those that have not.

use std::{
    mem, panic,
    sync::{Arc, Weak},
    thread,
};

use parking_lot::Mutex;

use super::{Log, Result, log::State};

/// Syncs that run side by side share the file system's journal commits.
const MAX_THREADS: usize = 16;
const MIN_LOGS_PER_THREAD: usize = 8;

#[derive(Default)]
pub struct Backlog {
    pub to_sync: Mutex<Vec<Weak<Log>>>,
    pub to_record: Mutex<Vec<Weak<Log>>>,
}

impl Backlog {
    pub fn take_unsynced(&self) -> Vec<Arc<Log>> {
        take(&self.to_sync, |state| state.awaits_sync = false)
    }

    pub fn take_unrecorded(&self) -> Vec<Arc<Log>> {
        take(&self.to_record, |state| state.awaits_checkpoint = false)
    }
}

/// Logs come in topic-id order, which puts the engine's own topics last: a commit should not be synced
/// before the records that it refers to.
fn take(list: &Mutex<Vec<Weak<Log>>>, unmark: impl Fn(&mut State)) -> Vec<Arc<Log>> {
    let taken = mem::take(&mut *list.lock());
    let mut logs: Vec<_> = taken.iter().filter_map(Weak::upgrade).collect();
    logs.iter().for_each(|log| unmark(&mut log.state.lock()));
    logs.sort_unstable_by_key(|log| log.key);
    logs
}

/// Leaves the logs of a round that failed to the next one.
pub fn put_back(logs: &[Arc<Log>]) {
    for log in logs {
        log.mark_changed(&mut log.state.lock());
    }
}

/// Runs `sync` on every log and returns the results in order. The last few start when the rest are done.
pub fn sync_each<T: Send>(
    logs: &[Arc<Log>],
    sync: impl Fn(&Log) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let run = |logs: &[Arc<Log>]| -> Result<Vec<T>> { logs.iter().map(|log| sync(log)).collect() };
    let (many, last) = logs.split_at(logs.len().saturating_sub(MIN_LOGS_PER_THREAD));
    let share = many.len().div_ceil(MAX_THREADS).max(MIN_LOGS_PER_THREAD);
    let mut results = Vec::with_capacity(logs.len());
    thread::scope(|scope| {
        let spawn = |logs| {
            (
                logs,
                thread::Builder::new().spawn_scoped(scope, move || run(logs)),
            )
        };
        for (logs, thread) in many.chunks(share).map(spawn).collect::<Vec<_>>() {
            results.extend(match thread {
                Ok(thread) => thread
                    .join()
                    .unwrap_or_else(|panic| panic::resume_unwind(panic))?,
                Err(_) => run(logs)?,
            });
        }
        results.extend(run(last)?);
        Ok(results)
    })
}
