//! Hands out the cells of history frames, and takes them back when a group or partition goes away.

use std::collections::VecDeque;

use lagtop_common::model::Timestamp;

use super::{History, Series, packed::Packed};

#[derive(Clone, Debug, Default)]
pub struct Slots {
    /// For partitions, then for groups.
    pools: [Pool; 2],
}

#[derive(Clone, Debug, Default)]
struct Pool {
    size: u32,
    /// Oldest first, each with the time it was freed.
    free: VecDeque<(u32, Timestamp)>,
}

impl Slots {
    pub fn take(&mut self, of_group: bool, now: Timestamp) -> Series {
        let pool = &mut self.pools[usize::from(of_group)];
        let rested = pool
            .free
            .pop_front_if(|(_, freed)| now.since(*freed) >= History::SLOT_REST);
        let slot = rested.map_or(pool.size, |(slot, _)| slot);
        pool.size = pool.size.max(slot + 1);
        Series {
            slot,
            of_group,
            since: now,
        }
    }

    pub fn release(&mut self, series: Series, now: Timestamp) {
        self.pools[usize::from(series.of_group)]
            .free
            .push_back((series.slot, now));
    }

    pub fn are_many(&self) -> bool {
        self.sizes().1 > Packed::WORTHWHILE_ABOVE
    }

    /// How many cells a frame needs: for groups, and for partitions.
    pub fn sizes(&self) -> (usize, usize) {
        (self.pools[1].size as usize, self.pools[0].size as usize)
    }
}
