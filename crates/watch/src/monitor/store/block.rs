//! Groups' lag over a period, in cells of equal length. Merging keeps the peak, so it can be done in any
//! order and any number of times.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use lagtop_common::model::{GroupId, Timestamp};

use super::v1::Cell;
use crate::lag::{Bound, Verdict, View};

/// What was seen of one group during one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    /// The highest. Where the lag varied, the precision says "at most".
    pub lag: u64,
    pub precision: Bound,
    /// The worst.
    pub verdict: Verdict,
}

impl Seen {
    fn and(self, other: Self) -> Self {
        let varied = Bound::new(false, self.lag != other.lag);
        Self {
            lag: self.lag.max(other.lag),
            precision: self.precision.and(other.precision).and(varied),
            verdict: self.verdict.max(other.verdict),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grid {
    pub start: Timestamp,
    pub step: Duration,
    pub cells: u32,
}

impl Grid {
    /// The one cell that is this millisecond.
    pub fn moment(start: Timestamp) -> Self {
        let (step, cells) = (Duration::from_millis(1), 1);
        Self { start, step, cells }
    }

    pub fn end(self) -> Timestamp {
        self.time_of(self.cells)
    }

    fn time_of(self, cell: u32) -> Timestamp {
        self.start + self.step.saturating_mul(cell)
    }

    /// The cells that share some time with the period.
    pub fn cells_in(self, period: Range<Timestamp>) -> Range<usize> {
        let step = self.step.as_millis().max(1);
        let [from, to] = [period.start, period.end].map(|it| it.since(self.start).as_millis());
        let end = to.div_ceil(step).min(self.cells.into());
        (from / step).min(end) as usize..end as usize
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub grid: Grid,
    pub(super) rows: BTreeMap<GroupId, Box<[Cell]>>,
}

impl Block {
    pub fn new(grid: Grid) -> Self {
        let rows = BTreeMap::new();
        Self { grid, rows }
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.rows.keys()
    }

    /// The start of the first cell in which any group was seen.
    pub fn first_seen(&self) -> Option<Timestamp> {
        let first = |row: &[Cell]| row.iter().position(|cell| cell.seen().is_some());
        let cell = self.rows.values().filter_map(|row| first(row)).min()?;
        Some(self.grid.time_of(cell as u32))
    }

    /// Over the cells that share some time with the period.
    pub fn seen(&self, group: &str, period: Range<Timestamp>) -> Option<Seen> {
        let cells = &self.rows.get(group)?[self.grid.cells_in(period)];
        cells.iter().filter_map(|it| it.seen()).reduce(Seen::and)
    }

    /// The same, unless the lag that was `rebuilt` for that time is higher: then part of it was not watched.
    pub fn over(
        &self,
        rebuilt: Option<u64>,
        group: &str,
        period: Range<Timestamp>,
    ) -> Option<Seen> {
        self.seen(group, period)
            .filter(|seen| Some(seen.lag) >= rebuilt)
    }

    /// A view stands for the time from the poll before it.
    pub fn add_view(&mut self, view: &View, from: Timestamp) {
        let cells = (self.grid).cells_in(from..Grid::moment(view.taken_at).end());
        for group in &view.groups {
            if let Some(lag) = group.total.lag.filter(|_| !cells.is_empty()) {
                let seen = Seen {
                    lag,
                    precision: group.precision(),
                    verdict: group.verdict,
                };
                merge(&mut self.row(group.id.clone())[cells.clone()], seen);
            }
        }
    }

    /// Takes in one group's cells from another grid.
    pub(super) fn add_row(&mut self, group: GroupId, from: Grid, cells: &[Cell]) {
        let grid = self.grid;
        let known = (0..from.cells).zip(cells).filter_map(|(index, cell)| {
            let within = grid.cells_in(from.time_of(index)..from.time_of(index + 1));
            Some((within, cell.seen()?)).filter(|(within, _)| !within.is_empty())
        });
        let mut known = known.peekable();
        if known.peek().is_some() {
            let row = self.row(group);
            known.for_each(|(within, seen)| merge(&mut row[within], seen));
        }
    }

    fn row(&mut self, group: GroupId) -> &mut [Cell] {
        let empty = || vec![Cell::default(); self.grid.cells as usize].into();
        self.rows.entry(group).or_insert_with(empty)
    }
}

fn merge(cells: &mut [Cell], seen: Seen) {
    for cell in cells {
        *cell = cell.seen().map_or(seen, |known| known.and(seen)).into();
    }
}
