//! Joins the group coordinator to the log and the clock.
//!
//! One lock covers deciding, writing and applying, so the order of the log is the order of events. It is
//! taken after the transaction coordinator's lock and before a partition's. Nothing syncs under it.

mod members;
mod offsets;
mod operator;
mod state;
#[cfg(test)]
mod tests;

use lagtop_common::{
    format::offsets_topic::{Entry, OffsetValue},
    model::{
        GroupId, GroupSnapshot, OFFSETS_TOPIC, RecordKind, Timestamp, TopicName, TopicPartition,
    },
    wire::ErrorCode,
};
pub use offsets::{NOT_STORED, unless_lost};
pub use operator::Exchange;
use parking_lot::Mutex;
use state::State;

use super::{Engine, Error, Internal, Settings, Topic};
use crate::group::{Coordinator, Description, Listed, Step, TopicInfo};

/// What the engine keeps of groups, and the calls with which it keeps them up to date.
pub struct Groups(Mutex<State>);

impl Groups {
    pub(super) fn new(settings: &Settings) -> Self {
        let (seed, _) = uuid::Uuid::new_v4().as_u64_pair();
        Self(Mutex::new(State::new(Coordinator::new(
            settings.groups.clone(),
            seed,
        ))))
    }

    /// Writes nothing.
    pub(super) fn load(&self, engine: &Engine) -> Result<(), Error> {
        let mut state = self.0.lock();
        let coordinator = &mut state.coordinator;
        for topic in engine.topics() {
            coordinator.set_topic(&topic.name, Some(info(&topic)), &mut Step::at(engine.now()));
        }
        engine.replay(Internal::Offsets, |record, producer| {
            match (record.kind, producer) {
                (RecordKind::CommitMarker, Some(id)) => coordinator.end_transaction(id, true),
                (RecordKind::AbortMarker, Some(id)) => coordinator.end_transaction(id, false),
                _ => {
                    let key = record.key.unwrap_or_default();
                    let entry = Entry::decode(&key, record.value.as_deref()).map_err(|error| {
                        let place = format!("{OFFSETS_TOPIC} holds, at offset {}", record.offset);
                        let advice = "open the folder with the lagtop that wrote it";
                        Error::new(
                            ErrorCode::CorruptMessage,
                            format!("{place}, {error}; {advice}"),
                        )
                    })?;
                    coordinator.apply(entry, producer);
                }
            }
            Ok(())
        })
    }

    /// Ends the start. A commit that outlived the records before it is moved back to the end of their log:
    /// their offsets will be used again, and its group would skip the new records.
    pub(super) fn resume(&self, engine: &Engine) {
        let last_run = engine.store.last_run();
        let lost_from = |partition: &TopicPartition, commit: &OffsetValue, had_members| {
            // An operator may mean an offset beyond the end. One with a leader epoch was read from the log.
            let has_lost_writes = last_run.rebooted || last_run.repaired;
            let may_be_lost = last_run.stopped_cleanly_in.is_none()
                && (commit.leader_epoch.is_some() || (had_members && has_lost_writes));
            let bounds = may_be_lost.then(|| engine.bounds(partition).ok())??;
            Some(bounds.end).filter(|end| *end < commit.offset)
        };
        let mut state = self.0.lock();
        let moved = state.tend(engine, |coordinator, step| {
            coordinator.rewind_commits(lost_from, step)
        });
        state.tend(engine, Coordinator::resume);
        drop(state);
        for (group, partition, from, to) in &moved {
            let group: &str = group;
            tracing::warn!(
                "{partition} has lost its last records, so the commit of group {group:?} goes back from {from} to {to}"
            );
        }
        // Before new records can be durable at those offsets.
        if !moved.is_empty()
            && let Err(error) = engine.sync_internal(Internal::Offsets)
        {
            engine.complain(&error);
        }
    }

    /// Gives the time, on the steady clock, at which to call again.
    pub(super) fn tick(&self, engine: &Engine) -> Timestamp {
        let mut state = self.0.lock();
        state.catch_up(engine);
        state.tend(engine, Coordinator::tick);
        state.coordinator.next_deadline()
    }

    /// Looks the topic up under the lock, since news of two changes may arrive in either order.
    pub(super) fn refresh_topic(&self, engine: &Engine, name: &TopicName) {
        self.0.lock().tend(engine, |coordinator, step| {
            coordinator.set_topic(name, engine.topic(name).as_deref().map(info), step);
        });
    }

    pub(super) fn end_transaction(
        &self,
        producer_id: i64,
        committed: bool,
        write_marker: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut state = self.0.lock();
        write_marker()?;
        state.coordinator.end_transaction(producer_id, committed);
        Ok(())
    }
}

fn info(topic: &Topic) -> TopicInfo {
    TopicInfo {
        id: topic.id,
        partitions: topic.partition_count(),
    }
}

/// The coordinator as members and operators use it. No call waits for the disk: before acknowledging a
/// change, call [`Engine::settle`] or [`Engine::sync`].
#[derive(Clone, Copy)]
pub struct Coordination<'a> {
    engine: &'a Engine,
}

impl Engine {
    pub fn groups(&self) -> Coordination<'_> {
        Coordination { engine: self }
    }
}

impl<'a> Coordination<'a> {
    fn lock(self) -> parking_lot::MutexGuard<'a, State> {
        self.engine.groups.0.lock()
    }

    pub fn list(self) -> Vec<Listed> {
        self.lock().coordinator.list()
    }

    pub fn describe(self, id: &str) -> Option<Description> {
        self.lock().coordinator.describe(id)
    }

    /// The named groups that exist, or else all, sorted. Members are held up for one group at a time.
    pub fn snapshots(self, named: Option<&[GroupId]>) -> Vec<GroupSnapshot> {
        let mut ids = named.map_or_else(|| self.lock().coordinator.group_ids(), <[_]>::to_vec);
        ids.sort_unstable();
        ids.dedup();
        let snapshot = |id| self.lock().coordinator.snapshot(id);
        ids.iter().filter_map(snapshot).collect()
    }
}
