//! Plain text in aligned columns. Cells are escaped here, so any text may be passed in.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
};

use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;

const GUTTER: usize = 2;

pub struct Table {
    /// Each column's width, and whether it is right-aligned.
    columns: Vec<(usize, bool)>,
    /// All cells end to end: one string for each would dominate a report of 50,000 rows.
    text: String,
    /// Where each cell ends in `text`, and its width.
    cells: Vec<(usize, usize)>,
}

impl Table {
    /// A heading that starts with `>` makes its column right-aligned.
    pub fn new(headings: &[&str]) -> Self {
        let columns = headings
            .iter()
            .map(|heading| (0, heading.starts_with('>')))
            .collect();
        let mut table = Self {
            columns,
            text: String::new(),
            cells: Vec::new(),
        };
        table.row(
            headings
                .iter()
                .map(|heading| heading.trim_start_matches('>')),
        );
        table
    }

    /// Missing cells are blank.
    pub fn row<C: Display>(&mut self, cells: impl IntoIterator<Item = C>) {
        let mut cells = cells.into_iter();
        for (column_width, _) in &mut self.columns {
            let start = self.text.len();
            if let Some(cell) = cells.next() {
                let _ = write!(self.text, "{cell}");
            }
            let mut width = self.text.len() - start;
            if !self.text.as_bytes()[start..]
                .iter()
                .all(|byte| matches!(byte, b' '..=b'~'))
            {
                let escaped = printable(&self.text[start..]).into_owned();
                width = escaped.width();
                self.text.replace_range(start.., &escaped);
            }
            *column_width = width.max(*column_width);
            self.cells.push((self.text.len(), width));
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut line, mut start) = (Vec::new(), 0);
        for row in self.cells.chunks(self.columns.len()) {
            line.clear();
            for (&(end, width), &(column_width, right_aligned)) in row.iter().zip(&self.columns) {
                let (before, after) = if right_aligned {
                    (column_width - width, 0)
                } else {
                    (0, column_width - width)
                };
                line.resize(line.len() + before, b' ');
                line.extend_from_slice(&self.text.as_bytes()[start..end]);
                line.resize(line.len() + after + GUTTER, b' ');
                start = end;
            }
            out.write_all(line.trim_ascii_end())?;
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}

/// A value, or `-` when it is not known.
pub struct OrDash<T>(pub Option<T>);

impl<T: Display> Display for OrDash<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.pad("-"),
        }
    }
}
