//! Compaction: rewrites old segments so that only the last record of each key is left.
//!
//! It touches only what is checkpointed and below the last stable offset, so the record that replaces
//! another is durable and committed before the other goes.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use lagtop_common::{
    format::batch::{Batch, BatchError},
    model::{Offset, Timestamp},
};

use super::{
    Log, Policy, Result,
    checkpoint::Cleaned,
    log::State,
    producers::Aborted,
    rewrite::Rewrite,
    segment::{Facts, View, remove_files},
};

/// One pass takes in this many keys, about 50 MiB of memory; the next goes on from there.
const MAX_KEYS_PER_PASS: usize = if cfg!(test) { 8 } else { 1_500_000 };

impl Log {
    pub fn wants_compaction(&self, policy: &Policy, now: Timestamp) -> bool {
        let state = self.state.lock();
        let (mut dirty_bytes, mut all_bytes, mut overdue) = (0, 0, false);
        for facts in cleanable(&state, policy, now) {
            all_bytes += facts.size;
            if facts.next > state.cleaned.until {
                dirty_bytes += facts.size;
                overdue |= now.since(facts.began) > policy.max_compaction_lag;
            }
        }
        let dirty_enough = dirty_bytes as f64 >= policy.min_dirty_ratio * all_bytes as f64;
        (dirty_bytes > 0 && (dirty_enough || overdue))
            || (all_bytes > 0 && tombstones_expired_below(state.cleaned, policy, now).is_some())
    }

    /// Runs one pass. Call it just after a checkpoint, and never beside another pass or retention.
    /// Once `cancelled` holds, the pass is given up at no cost to the log.
    pub fn compact(
        self: &Arc<Self>,
        policy: &Policy,
        now: Timestamp,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<()> {
        let state = self.state.lock();
        self.check_writable(&state)?;
        let mut inputs: Vec<_> = cleanable(&state, policy, now).collect();
        let cleaned = state.cleaned;
        let expired_below = tombstones_expired_below(cleaned, policy, now);
        let mut sieve = Sieve::new(&state.aborted, expired_below.unwrap_or(0));
        drop(state);

        let mut until = cleaned.until;
        'keys: for facts in inputs.iter().filter(|facts| facts.next > cleaned.until) {
            let view = self.whole_segment(facts)?;
            let mut walk = view.walk();
            while let Some(batch) = walk.next_verified()? {
                if cancelled() {
                    return Ok(());
                } else if sieve.latest.len() >= MAX_KEYS_PER_PASS {
                    break 'keys;
                } else if walk.offset > until {
                    sieve.learn(&batch).map_err(|error| walk.damage(error))?;
                    until = walk.offset;
                }
            }
        }

        inputs.retain(|facts| facts.name.base < until);
        let mut inputs = inputs.iter().peekable();
        let mut kept = Vec::new();
        while let Some(first) = inputs.peek() {
            let mut output = Rewrite::begin(&*self.files.disk, &self.folder, first.name)?;
            for facts in inputs.by_ref() {
                let view = self.whole_segment(facts)?;
                let mut walk = view.walk();
                while let Some(batch) = walk.next_verified()? {
                    if cancelled() {
                        return Ok(());
                    }
                    kept.clear();
                    (sieve.sift(&batch, &mut kept)).map_err(|error| walk.damage(error))?;
                    (Batch::all(&kept).flatten()).try_for_each(|batch| output.push(&batch))?;
                }
                output.cover(facts);
                // Merging would keep old records alive under retention, which goes by a file's newest.
                if policy.delete || output.size() >= policy.segment_bytes {
                    break;
                }
            }
            self.swap_in(output)?;
        }

        let state = &mut *self.state.lock();
        let waiting = cleaned.tombstones.filter(|_| expired_below.is_none());
        let tombstones = waiting.or(sieve.kept_tombstones.then_some((until, now)));
        state.cleaned = Cleaned { until, tombstones };
        state.prune_aborted();
        self.mark_changed(state);
        Ok(())
    }

    fn whole_segment(&self, facts: &Facts) -> Result<View> {
        let state = self.state.lock();
        self.check_writable(&state)?;
        let index =
            (state.segments).partition_point(|other| other.facts.name.base < facts.name.base);
        state.segments[index].whole(&self.files)
    }

    fn swap_in(self: &Arc<Self>, output: Rewrite) -> Result<()> {
        let segment = output.finish()?;
        self.files.sync_folder(&self.folder)?;
        let mut state = self.state.lock();
        let index = |offset| (state.segments).partition_point(|old| old.facts.name.base < offset);
        let covered = index(segment.facts.name.base)..index(segment.facts.next);
        let replaced: Vec<_> = state.segments.splice(covered, [segment]).collect();
        self.mark_changed(&mut state);
        drop(state);
        for old in replaced {
            self.files.forget(&old);
            remove_files(&*self.files.disk, &old.path)?;
        }
        self.files.sync_folder(&self.folder)
    }
}

fn cleanable(state: &State, policy: &Policy, now: Timestamp) -> impl Iterator<Item = Facts> {
    let limit = state.bounds().stable.min(state.recorded_end);
    let sealed = &state.segments[..state.segments.len().saturating_sub(1)];
    (sealed.iter().map(|segment| segment.facts)).take_while(move |facts| {
        let newest = match state.goes_by_stamps(facts) {
            true => facts.newest(),
            false => facts.last_written,
        };
        let settled =
            facts.name.base < state.cleaned.until || now.since(newest) >= policy.min_compaction_lag;
        policy.compact && facts.next <= limit && settled
    })
}

fn tombstones_expired_below(cleaned: Cleaned, policy: &Policy, now: Timestamp) -> Option<Offset> {
    let (below, since) = cleaned.tombstones?;
    (now.since(since) >= policy.tombstone_retention).then_some(below)
}

/// Decides what stays. It first learns the new part of the log, then sifts all of it in order.
struct Sieve {
    /// Keys are known by a 128-bit hash with a secret seed, which no producer can make collide.
    hashers: [RandomState; 2],
    latest: HashMap<[u64; 2], Offset>,
    /// For each producer, in order.
    aborted: HashMap<i64, Vec<Aborted>>,
    tombstones_expired_below: Offset,
    /// Producers whose current transaction has records left, and so still needs its marker.
    needing_marker: HashSet<i64>,
    kept_tombstones: bool,
}

impl Sieve {
    fn new(all_aborted: &[Aborted], tombstones_expired_below: Offset) -> Self {
        let mut aborted = HashMap::<_, Vec<_>>::new();
        for entry in all_aborted {
            aborted.entry(entry.producer_id).or_default().push(*entry);
        }
        Self {
            hashers: Default::default(),
            latest: HashMap::new(),
            aborted,
            tombstones_expired_below,
            needing_marker: HashSet::new(),
            kept_tombstones: false,
        }
    }

    fn hash(&self, key: &[u8]) -> [u64; 2] {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(key))
    }

    fn is_aborted(&self, batch: &Batch) -> bool {
        let offset = batch.header.base_offset();
        let entries = (batch.header.producer()).and_then(|producer| self.aborted.get(&producer.id));
        entries.is_some_and(|entries| {
            let next = entries.get(entries.partition_point(|entry| entry.marker < offset));
            next.is_some_and(|entry| entry.first <= offset)
        })
    }

    fn learn(&mut self, batch: &Batch) -> std::result::Result<(), BatchError> {
        if !batch.header.is_control() && !self.is_aborted(batch) {
            for record in batch.records()?.iter() {
                let record = record?;
                if let Some(key) = record.key {
                    self.latest.insert(self.hash(key), record.offset);
                }
            }
        }
        Ok(())
    }

    /// Writes what is left of the batch to the empty `kept`, if anything is.
    fn sift(&mut self, batch: &Batch, kept: &mut Vec<u8>) -> std::result::Result<(), BatchError> {
        let header = &batch.header;
        let producer_id = header.producer().map_or(-1, |producer| producer.id);
        let expired = header.base_offset() < self.tombstones_expired_below;
        if header.is_control() {
            let needed = self.needing_marker.remove(&producer_id);
            if needed || !expired {
                self.kept_tombstones |= !needed;
                kept.extend(header.as_bytes().iter().chain(batch.body));
            }
        } else if !self.is_aborted(batch) {
            let mut kept_tombstone = false;
            let count = batch.retain(kept, |record| {
                // A record without a key dates from before the topic was compacted. Kafka drops it too.
                let Some(key) = record.key else { return false };
                let latest = self.latest.get(&self.hash(key));
                let keep = latest.is_none_or(|latest| record.offset >= *latest)
                    && !(expired && record.value.is_none());
                kept_tombstone |= keep && record.value.is_none();
                keep
            })?;
            self.kept_tombstones |= kept_tombstone;
            if count == 0 {
                kept.clear();
            } else if header.is_transactional() {
                self.needing_marker.insert(producer_id);
            }
        }
        Ok(())
    }
}
