//! Steps through a segment's batches, checking that each follows the one before.

use std::path::Path;

use lagtop_common::{
    format::batch::{Batch, BatchError},
    model::Offset,
};

use super::{Damage, LEADER_EPOCH};

/// Stays where it is when it meets damage.
#[derive(Clone)]
pub struct Walk<'a> {
    pub path: &'a Path,
    /// From `position` to the end of the segment.
    pub rest: &'a [u8],
    pub position: u64,
    /// What the batch at `position` must start with.
    pub offset: Offset,
}

impl<'a> Walk<'a> {
    /// The next batch, checked in all but its checksum.
    pub fn peek(&self) -> Result<Option<Batch<'a>>, Damage> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let batch = Batch::first(self.rest).map_err(|error| self.damage(error))?;
        let (found, expected) = (batch.header.base_offset(), self.offset);
        if found != expected {
            return Err(self.damage(format!("the batch has offset {found}, not {expected}")));
        }
        if batch.header.leader_epoch() != LEADER_EPOCH {
            return Err(self.damage(BatchError::Malformed("it has an unknown leader epoch")));
        }
        Ok(Some(batch))
    }

    pub fn verify(&self, batch: &Batch) -> Result<(), Damage> {
        batch.verify().map_err(|error| self.damage(error))
    }

    pub fn step_over(&mut self, batch: &Batch) {
        self.skip(batch.size(), batch.header.next_offset());
    }

    /// Takes the next batch, checked in full.
    pub fn next_verified(&mut self) -> Result<Option<Batch<'a>>, Damage> {
        let batch = self.peek()?;
        if let Some(batch) = &batch {
            self.verify(batch)?;
            self.step_over(batch);
        }
        Ok(batch)
    }

    /// Moves from a damaged batch to the next sound one, if there is one.
    pub fn skip_damage(&mut self) -> bool {
        let sound = (1..self.rest.len()).find_map(|skipped| {
            let batch = Batch::first(&self.rest[skipped..]).ok()?;
            let base = batch.header.base_offset();
            let plausible = self.offset < base && batch.header.next_offset() < Offset::MAX;
            (plausible && batch.header.leader_epoch() == LEADER_EPOCH && batch.verify().is_ok())
                .then_some((skipped, base))
        });
        sound
            .map(|(bytes, offset)| self.skip(bytes, offset))
            .is_some()
    }

    pub fn damage(&self, reason: impl ToString) -> Damage {
        Damage::new(self.path, self.position, reason)
    }

    fn skip(&mut self, bytes: usize, next: Offset) {
        self.rest = &self.rest[bytes..];
        self.position += bytes as u64;
        self.offset = next;
    }
}
