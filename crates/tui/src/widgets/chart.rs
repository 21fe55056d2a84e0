//! Lag or age over time: the braille chart and the sparkline. Both start at zero and leave gaps empty.

use std::time::Duration;

use lagtop_common::model::{Timestamp, human};
use lagtop_explain::plot::{Plot, round_label, scale_top, time_scale_top};
use ratatui::{
    layout::Rect,
    style::Color,
    text::{Line, Span},
};

use super::{
    canvas::{Canvas, cells, indented},
    window::Window,
};
use crate::theme::{Theme, tinted};

/// The time axis, under values that were not watched.
pub const REBUILT: &str = "┄";
/// The upper edge of the usual range.
pub const USUAL: &str = "╌";

#[derive(Clone, Copy)]
pub enum Measure {
    Lag,
    /// In seconds, against what the group usually reaches or is allowed.
    Age {
        usual: Option<f64>,
    },
}

impl Measure {
    fn label(self, value: f64) -> String {
        match self {
            Self::Lag => round_label(value),
            Self::Age { .. } => human::span(Duration::try_from_secs_f64(value).unwrap_or_default()),
        }
    }
}

pub struct Chart {
    pub measure: Measure,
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
        let values = self.values.iter().flatten().copied();
        let (top, usual) = match self.measure {
            Measure::Lag => (scale_top(values), None),
            Measure::Age { usual } => (time_scale_top(values.chain(usual)), usual),
        };
        let shape = Plot::new(&self.values, top, rows);
        let scale = Rect {
            width: margin.min(area.width),
            ..area
        };
        for row in 0..rows {
            let label = shape.mark(row).map(|value| self.measure.label(value));
            let tick = theme.faint(if label.is_some() { " ┤" } else { " │" });
            canvas.right(
                scale,
                row,
                vec![theme.muted(label.unwrap_or_default()), tick],
            );
            let is_usual = usual.map(|usual| shape.row_of(usual)) == Some(row);
            let cell = |(column, cell)| match cell {
                // What lies within the usual range is no part of the trouble.
                Some((glyph, depth)) if usual.is_some_and(|it| shape.row_of(it) <= row) => {
                    self.cell(theme, column, glyph, depth, theme.series)
                }
                Some((glyph, depth)) => self.cell(theme, column, glyph, depth, self.color),
                None if is_usual => theme.muted(USUAL),
                None => Span::raw(" "),
            };
            canvas.line(
                plot,
                row,
                Line::from_iter(shape.cells(row).enumerate().map(cell)),
            );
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

    /// The area fades with its `depth` below the curve.
    fn cell(
        &self,
        theme: &Theme,
        column: usize,
        glyph: char,
        depth: usize,
        color: Color,
    ) -> Span<'static> {
        let surface = if self.is_rebuilt(column) { 0.7 } else { 1.0 };
        let fade = 0.62 * (1.0 - surface * 0.55_f64.powf(depth as f64));
        tinted(glyph.to_string(), theme.faded(color, fade))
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
            measure: Measure::Lag,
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
