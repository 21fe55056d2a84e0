//! Plain text in aligned columns. Cells are escaped here, so any text may be passed in.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
};

use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;

const GUTTER: usize = 2;
/// Escaping keeps it out of the cells.
const CELL_END: u8 = b'\t';

pub struct Table {
    /// Each column's width, and whether it is right-aligned.
    columns: Vec<(usize, bool)>,
    /// All cells, each ended by [`CELL_END`]: one string for each would dominate a report of 50,000 rows.
    text: String,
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
            self.text.push(CELL_END.into());
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut line, mut rest) = (Vec::new(), self.text.as_str());
        let is_ascii = rest.is_ascii();
        while !rest.is_empty() {
            line.clear();
            let mut column_start = 0;
            for &(column_width, right_aligned) in &self.columns {
                let length = rest.bytes().take_while(|byte| *byte != CELL_END).count();
                let cell = &rest[..length];
                let padding = column_width - if is_ascii { length } else { cell.width() };
                line.resize(column_start + if right_aligned { padding } else { 0 }, b' ');
                line.extend_from_slice(cell.as_bytes());
                column_start += length + padding + GUTTER;
                rest = &rest[length + 1..];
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
