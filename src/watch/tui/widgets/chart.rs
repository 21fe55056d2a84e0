//! Lag over time: the braille chart and the sparkline. Both start at zero and leave gaps empty.

use ratatui::{
    layout::Rect,
    style::Color,
    text::{Line, Span},
};

use super::{
    canvas::{Canvas, cells, indented},
    window::{Window, scale_top},
};
use crate::{
    common::model::{Timestamp, human},
    watch::tui::theme::{Theme, tinted},
};

/// A braille cell's dots from the bottom up, for its left and right half.
const DOTS: [[u32; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];
const BLANK_BRAILLE: u32 = 0x2800;
/// The time axis, under values that were not watched.
pub const REBUILT: &str = "┄";

pub struct Chart {
    pub window: Window,
    /// Two for each column of the plot.
    pub values: Vec<Option<f64>>,
    /// Which values were rebuilt from the cluster's past, rather than watched.
    pub rebuilt: Vec<bool>,
    pub color: Color,
    /// Drawn on the time axis, later ones on top.
    pub marks: Vec<(Timestamp, Span<'static>)>,
}

impl Chart {
    /// The scale takes the first `margin` columns of `area`, and the time axis its last row.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, margin: u16) {
        let theme = canvas.theme;
        let plot = indented(area, margin);
        let rows = usize::from(area.height.saturating_sub(1));
        if rows == 0 || plot.is_empty() {
            return;
        }
        let top = scale_top(self.values.iter().flatten().copied());
        // Even zero gets one dot, or it could not be told from a gap.
        let dots_high = |value: f64| ((value / top * (rows * 4) as f64).round() as usize).max(1);
        let heights: Vec<_> = self
            .values
            .iter()
            .map(|value| value.map_or(0, dots_high))
            .collect();

        let scale = Rect {
            width: margin.min(area.width),
            ..area
        };
        for row in 0..rows {
            let label = match row {
                0 => Some(top),
                _ if rows >= 6 && row == rows / 2 => Some(top / 2.0),
                _ => None,
            };
            let tick = theme.faint(if label.is_some() { " ┤" } else { " │" });
            let label = theme.muted(label.map(round_label).unwrap_or_default());
            canvas.right(scale, row, vec![label, tick]);
            let floor = (rows - 1 - row) * 4;
            let columns = heights.chunks(2).enumerate();
            let spans = columns.map(|(column, pair)| self.cell(theme, column, pair, floor));
            canvas.line(plot, row, Line::from_iter(spans));
        }
        canvas.right(scale, rows, vec![theme.muted("0"), theme.faint(" └")]);
        let axis = (0..usize::from(plot.width)).map(|column| match self.is_rebuilt(column) {
            true => theme.muted(REBUILT),
            false => theme.faint("─"),
        });
        canvas.line(plot, rows, Line::from_iter(axis));

        for (time, mark) in &self.marks {
            if let Some(half_column) = self.window.bucket(*time, self.values.len()) {
                canvas.line(indented(plot, cells(half_column / 2)), rows, mark.clone());
            }
        }
    }

    pub fn is_rebuilt(&self, column: usize) -> bool {
        self.rebuilt.get(column * 2) == Some(&true) && self.values[column * 2].is_some()
    }

    /// The cell whose lowest dot is `floor` dots up. The area fades with depth below the curve.
    fn cell(&self, theme: &Theme, column: usize, heights: &[usize], floor: usize) -> Span<'static> {
        let filled = DOTS
            .iter()
            .zip(heights)
            .flat_map(|(dots, height)| dots.iter().take(height.saturating_sub(floor)));
        let Some(glyph) = char::from_u32(BLANK_BRAILLE + filled.sum::<u32>())
            .filter(|glyph| u32::from(*glyph) != BLANK_BRAILLE)
        else {
            return Span::raw(" ");
        };
        let lowest = heights
            .iter()
            .copied()
            .filter(|height| *height > floor)
            .min()
            .unwrap_or(0);
        let depth = (lowest.saturating_sub(floor + 1) / 4) as f64;
        let surface = if self.is_rebuilt(column) { 0.7 } else { 1.0 };
        tinted(
            glyph.to_string(),
            theme.faded(self.color, 0.62 * (1.0 - surface * 0.55_f64.powf(depth))),
        )
    }
}

/// A round figure without its idle zeros: `1.5k`.
pub fn round_label(value: f64) -> String {
    let (digits, unit) = human::scaled(value);
    match digits.contains('.') {
        true => format!(
            "{}{unit}",
            digits.trim_end_matches('0').trim_end_matches('.')
        ),
        false => digits + unit,
    }
}

/// Labels for the two ends and the middle of a time axis that is drawn above `row`.
pub fn time_labels(canvas: &mut Canvas, row: Rect, window: Window, now: &str) {
    let theme = canvas.theme;
    let ago = |span| theme.muted(format!(" -{} ", human::span(span)));
    if row.width >= 40 {
        let middle = ago(window.span / 2);
        canvas.line(
            indented(row, (row.width - cells(middle.width())) / 2),
            0,
            middle,
        );
    }
    if row.width >= 20 {
        canvas.line(row, 0, ago(window.span));
        canvas.right(row, 0, theme.muted(format!(" {now} ")));
    }
}

pub fn sparkline(values: &[Option<f64>], color: Color) -> Line<'static> {
    // The tallest blocks are left out, so that rows stay apart.
    const BARS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];
    let top = scale_top(values.iter().flatten().copied());
    let bar = |value: f64| BARS[((value / top * 5.0).round() as usize).min(5)];
    let bars: String = values.iter().map(|value| value.map_or(' ', bar)).collect();
    tinted(bars, color).into()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ratatui::buffer::{Buffer, Cell};

    use super::*;

    #[test]
    fn a_gap_is_empty_and_zero_is_not() {
        let values = vec![Some(0.0), Some(0.0), None, None, Some(50.0), Some(100.0)];
        assert_eq!(sparkline(&values, Color::Reset).to_string(), "▁▁  ▄▆");

        let window = Window {
            end: Timestamp(6_000),
            span: Duration::from_secs(6),
        };
        let marks = vec![(Timestamp(3_000), Span::raw("◆"))];
        let area = Rect::new(0, 0, 8, 3);
        let mut buffer = Buffer::empty(area);
        let mut canvas = Canvas {
            buffer: &mut buffer,
            theme: &Theme::default(),
            cursor: None,
        };
        Chart {
            window,
            values,
            rebuilt: vec![true; 2],
            color: Color::Reset,
            marks,
        }
        .draw(&mut canvas, area, 5);
        let rows: Vec<String> = buffer
            .content
            .chunks(8)
            .map(|row| row.iter().map(Cell::symbol).collect())
            .collect();
        assert_eq!(rows, ["100 ┤  ⢸", "    │⣀ ⣿", "  0 └┄◆─"]);
    }
}
