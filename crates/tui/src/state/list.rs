//! The rows of a list and the selection in it. The selection follows a row's identity, not its number.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SortKey {
    /// Problems first, and otherwise by name.
    #[default]
    Status,
    Name,
    Lag,
    Age,
    Rate,
    Size,
    Time,
    Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sort {
    pub key: SortKey,
    pub reversed: bool,
}

impl Sort {
    /// Names start from A, and everything else from the largest.
    pub fn is_ascending(self) -> bool {
        (self.key == SortKey::Name) != self.reversed
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cursor {
    index: usize,
    top: usize,
    len: usize,
    /// Until a row is chosen the first is selected, so the worst problem shows without a key press.
    pub chosen: bool,
    pub sort: Sort,
}

impl Cursor {
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn select(&mut self, index: usize) {
        self.index = index.min(self.len.saturating_sub(1));
        self.chosen = true;
    }

    pub fn move_by(&mut self, rows: isize) {
        self.select(self.index.saturating_add_signed(rows));
    }

    /// The rows that show in `height`; the selected one is among them.
    pub fn window(&self, height: usize) -> Range<usize> {
        let top = self
            .top
            .min(self.index)
            .min(self.len.saturating_sub(height));
        let top = top
            .max((self.index + 1).saturating_sub(height))
            .min(self.len);
        top..(top + height).min(self.len)
    }

    /// Keeps the present window, so that the next move scrolls no more than it must.
    pub fn settle(&mut self, height: usize) {
        self.top = self.window(height).start;
    }
}

#[derive(Clone, Debug)]
pub struct List<T> {
    rows: Vec<T>,
    pub cursor: Cursor,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::sorted_by(SortKey::default())
    }
}

impl<T> List<T> {
    pub fn sorted_by(key: SortKey) -> Self {
        let sort = Sort {
            key,
            reversed: false,
        };
        Self {
            rows: Vec::new(),
            cursor: Cursor {
                sort,
                ..Cursor::default()
            },
        }
    }

    pub fn rows(&self) -> &[T] {
        &self.rows
    }

    pub fn selected(&self) -> Option<&T> {
        self.rows.get(self.cursor.index)
    }

    pub fn visible(&self, height: u16) -> &[T] {
        &self.rows[self.cursor.window(height.into())]
    }

    /// When the selected row is gone, its neighbour takes its place.
    pub fn replace(&mut self, rows: Vec<T>, same: impl Fn(&T, &T) -> bool) {
        let found = |selected| rows.iter().position(|row| same(row, selected));
        let index = match self.cursor.chosen {
            true => self.selected().and_then(found).unwrap_or(self.cursor.index),
            false => 0,
        };
        self.cursor.index = index.min(rows.len().saturating_sub(1));
        self.cursor.len = rows.len();
        self.rows = rows;
    }

    /// Returns whether there is such a row.
    pub fn select_where(&mut self, wanted: impl Fn(&T) -> bool) -> bool {
        let found = self.rows.iter().position(wanted);
        found.inspect(|index| self.cursor.select(*index)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_row_stays_selected_wherever_it_moves() {
        let mut list = List::default();
        list.replace(vec!['a', 'b', 'c'], char::eq);
        list.replace(vec!['c', 'a', 'b'], char::eq);
        assert_eq!(list.selected(), Some(&'c'));
        list.cursor.move_by(1);
        list.replace(vec!['b', 'c', 'a'], char::eq);
        assert_eq!(list.selected(), Some(&'a'));
        list.replace(vec!['b', 'c'], char::eq);
        assert_eq!(list.selected(), Some(&'c'));
    }

    #[test]
    fn the_window_scrolls_no_more_than_it_must() {
        let mut list = List::default();
        list.replace((0..10).collect(), i32::eq);
        list.cursor.select(6);
        list.cursor.settle(3);
        list.cursor.move_by(-1);
        assert_eq!(list.visible(3), [4, 5, 6]);
        assert_eq!(list.visible(0), [0; 0]);
        assert_eq!(list.visible(99).len(), 10);
    }
}
