//! Drawing on a frame. Everything is clipped to the area it is given, so any size is safe.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
    style::{Modifier, Style},
    text::{Line, Span},
    widgets::{Block, BorderType, Clear, Widget},
};

use super::text::fit;
use crate::theme::Theme;

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    /// Where the terminal's cursor goes, while text is being typed.
    pub cursor: Option<Position>,
}

/// The part of a pane that is inside its border and padding.
pub fn inside(pane: Rect) -> Rect {
    pane.inner(Margin::new(2, 1))
}

/// `area` without its first `rows`.
pub fn below(area: Rect, rows: u16) -> Rect {
    let rows = rows.min(area.height);
    Rect {
        y: area.y + rows,
        height: area.height - rows,
        ..area
    }
}

/// `area` without its first `columns`.
pub fn indented(area: Rect, columns: u16) -> Rect {
    let columns = columns.min(area.width);
    Rect {
        x: area.x + columns,
        width: area.width - columns,
        ..area
    }
}

/// A count of rows or columns as the terminal counts them.
pub fn cells(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}

impl Canvas<'_> {
    pub fn line(&mut self, area: Rect, row: usize, line: impl Into<Line<'static>>) {
        let area = area.intersection(self.buffer.area);
        if row < area.height.into() && area.width > 0 {
            let line = fit(line.into(), area.width.into());
            self.buffer
                .set_line(area.x, area.y + cells(row), &line, area.width);
        }
    }

    pub fn right(&mut self, area: Rect, row: usize, line: impl Into<Line<'static>>) {
        let line = line.into();
        self.line(
            indented(area, area.width.saturating_sub(cells(line.width()))),
            row,
            line,
        );
    }

    /// Says so in the last row when some lines do not fit.
    pub fn lines(&mut self, area: Rect, mut lines: Vec<Line<'static>>) {
        let height = usize::from(area.height);
        if lines.len() > height && height > 1 {
            let hidden = lines.split_off(height - 1).len();
            lines.push(self.theme.muted(format!("… {hidden} more lines")).into());
        }
        for (row, line) in lines.into_iter().enumerate() {
            self.line(area, row, line);
        }
    }

    /// In the middle of `area`, each line centred.
    pub fn centered(&mut self, area: Rect, lines: Vec<Line<'static>>) {
        let area = below(area, area.height.saturating_sub(cells(lines.len())) / 2);
        for (row, line) in lines.into_iter().enumerate() {
            let margin = area.width.saturating_sub(cells(line.width())) / 2;
            self.line(indented(area, margin), row, line);
        }
    }

    /// Draws a border with a title, and returns the area inside.
    pub fn pane(&mut self, area: Rect, title: impl Into<Line<'static>>) -> Rect {
        self.framed(area, title.into(), self.theme.border_style())
    }

    /// A pane on top of the screen, which recedes behind it.
    pub fn dialog(&mut self, area: Rect, title: impl Into<Line<'static>>) -> Rect {
        self.dim(self.buffer.area);
        self.clear(area);
        self.framed(area, title.into(), Style::new().fg(self.theme.accent))
    }

    pub fn clear(&mut self, area: Rect) {
        Clear.render(area, self.buffer);
        self.buffer.set_style(area, self.theme.base());
    }

    fn framed(&mut self, area: Rect, title: Line<'static>, border: Style) -> Rect {
        let block = Block::bordered().border_type(BorderType::Rounded);
        block.border_style(border).render(area, self.buffer);
        self.caption(area, Corner::TopLeft, title);
        inside(area)
    }

    /// Writes on a pane's border. A caption on the right gives way to whatever is already there.
    pub fn caption(&mut self, pane: Rect, corner: Corner, caption: impl Into<Line<'static>>) {
        let edge = pane.inner(Margin::new(1, 0)).intersection(self.buffer.area);
        let mut line = fit(caption.into(), edge.width.saturating_sub(2).into());
        if line.width() == 0 || edge.is_empty() {
            return;
        }
        line.spans.insert(0, Span::raw(" "));
        line.push_span(" ");
        let row = match corner {
            Corner::TopLeft | Corner::TopRight => 0,
            Corner::BottomLeft | Corner::BottomRight => edge.height - 1,
        };
        let start = match corner {
            Corner::TopLeft | Corner::BottomLeft => edge.x,
            Corner::TopRight | Corner::BottomRight => edge.right() - cells(line.width()),
        };
        let columns = start..start + cells(line.width());
        if columns
            .clone()
            .all(|x| self.buffer[(x, edge.y + row)].symbol() == "─")
        {
            for x in columns {
                self.buffer[(x, edge.y + row)].modifier = Modifier::empty();
            }
            self.line(indented(edge, start - edge.x), row.into(), line);
        }
    }

    /// Makes what is drawn recede: stale data, or the screen behind a dialog.
    pub fn dim(&mut self, area: Rect) {
        for position in area.intersection(self.buffer.area).positions() {
            let cell = &mut self.buffer[position];
            let faded = self.theme.faded(cell.fg, 0.5);
            if faded == cell.fg {
                cell.modifier = Modifier::DIM | (cell.modifier & Modifier::REVERSED);
            }
            cell.fg = faded;
            cell.bg = self.theme.faded(cell.bg, 0.5);
        }
    }

    /// A field being typed in, scrolled so that the cursor shows.
    pub fn input(&mut self, area: Rect, input: &tui_input::Input) {
        let mut typed: Vec<_> = input.value().chars().take(input.cursor()).collect();
        let width = |typed: &[char]| Span::raw(String::from_iter(typed)).width();
        while !typed.is_empty() && width(&typed) >= area.width.into() {
            typed.remove(0);
        }
        let after = input.value().chars().skip(input.cursor());
        let shown: String = typed.iter().copied().chain(after).collect();
        self.line(area, 0, self.theme.strong(shown));
        if !area.is_empty() {
            self.cursor = Some(Position::new(area.x + cells(width(&typed)), area.y));
        }
    }
}

#[derive(Clone, Copy)]
pub enum Corner {
    TopLeft,
    TopRight,
    BottomLeft,
    BottomRight,
}
