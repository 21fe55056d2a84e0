//! One table for every list. Only the rows on screen are formatted.
//!
//! When room is short, whole columns go in order of priority. A number column is always as wide
//! as its widest number.

use ratatui::{
    layout::{Margin, Rect},
    text::{Line, Span},
};

use super::{
    canvas::{Canvas, below, cells},
    text::{fit, shorten},
};
use crate::{
    state::{Cursor, SortKey},
    theme::tinted,
};

const GAP: usize = 2;
/// Room that no column wants widens the gaps, up to this.
const WIDEST_GAP: usize = 5;

type Format<'a, R> = Box<dyn Fn(&R) -> Line<'static> + 'a>;
type Paint<'a, R> = Box<dyn Fn(&R, usize) -> Line<'static> + 'a>;

enum Content<'a, R> {
    Number(Format<'a, R>),
    /// Shortened in the middle of its first span.
    Name(Format<'a, R>),
    /// Cut at the end.
    Words(Format<'a, R>),
    /// Painted to the width it gets, up to the one given.
    Picture(Paint<'a, R>, usize),
}

pub struct Column<'a, R> {
    title: &'static str,
    /// Higher numbers are dropped sooner.
    priority: u8,
    least_width: usize,
    sorts_by: Option<SortKey>,
    content: Content<'a, R>,
}

impl<'a, R> Column<'a, R> {
    fn new(title: &'static str, priority: u8, width: usize, content: Content<'a, R>) -> Self {
        Self {
            title,
            priority,
            least_width: width,
            sorts_by: None,
            content,
        }
    }

    pub fn number<L: Into<Line<'static>>>(
        title: &'static str,
        priority: u8,
        width: usize,
        cell: impl Fn(&R) -> L + 'a,
    ) -> Self {
        Self::new(
            title,
            priority,
            width,
            Content::Number(Box::new(move |row| cell(row).into())),
        )
    }

    pub fn name<L: Into<Line<'static>>>(
        title: &'static str,
        priority: u8,
        width: usize,
        cell: impl Fn(&R) -> L + 'a,
    ) -> Self {
        Self::new(
            title,
            priority,
            width,
            Content::Name(Box::new(move |row| cell(row).into())),
        )
    }

    pub fn words<L: Into<Line<'static>>>(
        title: &'static str,
        priority: u8,
        width: usize,
        cell: impl Fn(&R) -> L + 'a,
    ) -> Self {
        Self::new(
            title,
            priority,
            width,
            Content::Words(Box::new(move |row| cell(row).into())),
        )
    }

    pub fn picture(
        title: &'static str,
        priority: u8,
        (least, most): (usize, usize),
        paint: impl Fn(&R, usize) -> Line<'static> + 'a,
    ) -> Self {
        Self::new(
            title,
            priority,
            least,
            Content::Picture(Box::new(paint), most),
        )
    }

    pub fn sorts_by(mut self, key: SortKey) -> Self {
        self.sorts_by = Some(key);
        self
    }
}

/// A column with its visible cells, and the room that it has and would like.
struct Measured<'a, R> {
    column: Column<'a, R>,
    cells: Vec<Line<'static>>,
    width: usize,
    wanted: usize,
}

impl<'a, R> Measured<'a, R> {
    /// `None` for a column that has nothing to show in any of these rows.
    fn new(column: Column<'a, R>, rows: &[R], table_width: usize) -> Option<Self> {
        let title = column.title.len() + usize::from(column.sorts_by.is_some());
        let least = column.least_width.max(title);
        let cells: Vec<_> = match &column.content {
            Content::Number(cell) | Content::Name(cell) | Content::Words(cell) => {
                rows.iter().map(cell).collect()
            }
            Content::Picture(..) => Vec::new(),
        };
        let widest = cells.iter().map(Line::width).max().unwrap_or(0);
        let (width, wanted) = match column.content {
            Content::Picture(_, most) => (least, most.max(least)),
            _ if widest == 0 => return None,
            Content::Number(_) => (widest.max(least), widest.max(least)),
            _ if column.priority == 0 => {
                (widest.min(table_width / 3).max(least), widest.max(least))
            }
            _ => (widest.min(least).max(title), widest.max(title)),
        };
        Some(Self {
            column,
            cells,
            width,
            wanted,
        })
    }
}

/// Drops columns until the rest fit, shares out what is left, and returns the gap between them.
fn share_width<R>(columns: &mut Vec<Measured<R>>, width: usize) -> usize {
    let used = |columns: &[Measured<R>]| {
        let widths = columns.iter().map(|column| column.width + GAP);
        widths.sum::<usize>().saturating_sub(GAP)
    };
    while used(columns) > width {
        let least_wanted = (0..columns.len()).max_by_key(|index| columns[*index].column.priority);
        columns.remove(least_wanted.unwrap_or(0));
    }
    let mut spare = width - used(columns);
    let gaps = columns.len().saturating_sub(1).max(1);
    let mut by_need: Vec<_> = columns.iter_mut().collect();
    by_need.sort_by_key(|measured| measured.column.priority);
    for column in by_need {
        let grant = (column.wanted - column.width).min(spare);
        column.width += grant;
        spare -= grant;
    }
    (GAP + spare / gaps).min(WIDEST_GAP)
}

pub struct Table<'a, R> {
    pub columns: Vec<Column<'a, R>>,
    /// The rows on screen: those of [`Cursor::window`].
    pub rows: Vec<R>,
    /// `None` for a table that cannot be moved in.
    pub cursor: Option<&'a Cursor>,
    pub focused: bool,
}

impl<R> Table<'_, R> {
    /// `area` is inside a pane, whose padding takes the gutter mark and whose border takes the scroll bar.
    pub fn draw(self, canvas: &mut Canvas, area: Rect) {
        let theme = canvas.theme;
        let body = below(area, 1);
        let measure = |column| Measured::new(column, &self.rows, area.width.into());
        let mut columns: Vec<_> = self.columns.into_iter().filter_map(measure).collect();
        let gap = share_width(&mut columns, area.width.into());
        if let Some(cursor) = self.cursor {
            draw_cursor(canvas, body, cursor, self.focused);
        }

        let mut x = area.x;
        for Measured {
            column,
            cells: mut lines,
            width,
            ..
        } in columns
        {
            let strip = Rect {
                x,
                width: cells(width),
                ..area
            };
            let sort = self.cursor.map(|cursor| cursor.sort);
            let title = match sort.filter(|sort| Some(sort.key) == column.sorts_by) {
                Some(sort) => {
                    let arrow = if sort.is_ascending() { '↑' } else { '↓' };
                    tinted(format!("{}{arrow}", column.title), theme.accent)
                }
                None => theme.muted(column.title),
            };
            if let Content::Picture(paint, _) = &column.content {
                lines = self.rows.iter().map(|row| paint(row, width)).collect();
            }
            for (row, line) in [title.into()].into_iter().chain(lines).enumerate() {
                match column.content {
                    Content::Number(_) => canvas.right(strip, row, line),
                    Content::Name(_) => canvas.line(strip, row, shorten_first(line, width)),
                    _ => canvas.line(strip, row, line),
                }
            }
            x = x.saturating_add(cells(width + gap));
        }
    }
}

pub fn shorten_first(mut line: Line<'static>, width: usize) -> Line<'static> {
    let excess = line.width().saturating_sub(width);
    if let Some(name) = line.spans.first_mut().filter(|_| excess > 0) {
        name.content = shorten(&name.content, name.width().saturating_sub(excess)).into();
    }
    fit(line, width)
}

/// The selection and the scroll bar for the rows of `body`.
pub fn draw_cursor(canvas: &mut Canvas, body: Rect, cursor: &Cursor, focused: bool) {
    let theme = canvas.theme;
    let height = usize::from(body.height);
    let window = cursor.window(height);
    if window.is_empty() {
        return;
    }
    let y = body.y + cells(cursor.index() - window.start);
    let row = Rect {
        y,
        height: 1,
        ..body
    }
    .outer(Margin::new(1, 0));
    if focused {
        canvas.buffer.set_style(row, theme.selected());
    }
    let mark = if focused {
        tinted("▌", theme.accent)
    } else {
        theme.muted("›")
    };
    canvas.line(row, 0, mark);

    if cursor.len() > height {
        let thumb = (height * height / cursor.len()).max(1);
        let top = (height - thumb) * window.start / (cursor.len() - height);
        let track = Rect {
            x: body.right().saturating_add(1),
            width: 1,
            ..body
        };
        for row in top..top + thumb {
            canvas.line(track, row, Span::styled("┃", theme.muted_style()));
        }
    }
}
