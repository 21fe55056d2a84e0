//! Plain text in aligned columns. Cells are escaped here, so any text may be passed in.

use std::io::{self, Write};

use lagtop_common::model::text::printable;
use unicode_width::UnicodeWidthStr;

const GUTTER: usize = 2;
const USUAL_CELL_BYTES: usize = 16;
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
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut cells = cells.into_iter();
        for (column_width, _) in &mut self.columns {
            let cell = cells.next();
            let cell = cell.as_ref().map_or("", AsRef::as_ref);
            let width = if cell.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                self.text.push_str(cell);
                cell.len()
            } else {
                let escaped = printable(cell);
                self.text.push_str(&escaped);
                escaped.width()
            };
            *column_width = width.max(*column_width);
            self.text.push(CELL_END.into());
        }
    }

    /// Makes room for so many more rows of usual length, since growing would copy them again and again.
    pub(super) fn reserve(&mut self, rows: usize) {
        self.text
            .reserve(rows * self.columns.len() * USUAL_CELL_BYTES);
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut line, mut rest) = (Vec::new(), self.text.as_str());
        let is_ascii = rest.is_ascii();
        let line_width = self.columns.iter().map(|(width, _)| width + GUTTER).sum();
        while !rest.is_empty() {
            line.clear();
            line.resize(line_width, b' ');
            let mut column_start = 0;
            for &(column_width, right_aligned) in &self.columns {
                let length = rest.bytes().take_while(|byte| *byte != CELL_END).count();
                let cell = &rest[..length];
                let padding = if is_ascii {
                    column_width - length
                } else {
                    // It may take more bytes than columns.
                    line.resize(line.len() + length, b' ');
                    column_width - cell.width()
                };
                let start = column_start + if right_aligned { padding } else { 0 };
                line[start..start + length].copy_from_slice(cell.as_bytes());
                column_start += length + padding + GUTTER;
                rest = &rest[length + 1..];
            }
            out.write_all(line.trim_ascii_end())?;
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}
