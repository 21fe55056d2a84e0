//! The dashboard's chart as plain lines, for commands that print one.

use std::time::Duration;

use ratatui::{
    buffer::{Buffer, Cell},
    layout::Rect,
    style::Color,
};

use super::{
    canvas::{Canvas, cells},
    chart::Chart,
    window::Window,
};
use crate::{common::model::Timestamp, watch::tui::theme::Theme};

/// The columns that the scale takes, before the plot.
pub const SCALE_COLUMNS: u16 = 7;

/// Two `values` fill a column. The last of the `rows` is the time axis.
pub fn lines(values: Vec<Option<f64>>, rows: u16) -> Vec<String> {
    let width = cells(values.len() / 2).saturating_add(SCALE_COLUMNS);
    let area = Rect::new(0, 0, width, rows);
    let mut buffer = Buffer::empty(area);
    let mut canvas = Canvas {
        buffer: &mut buffer,
        theme: &Theme::default(),
        cursor: None,
    };
    // Only marks are placed by the window.
    let (end, span) = (Timestamp::default(), Duration::ZERO);
    let chart = Chart {
        window: Window { end, span },
        values,
        rebuilt: Vec::new(),
        color: Color::Reset,
        marks: Vec::new(),
    };
    chart.draw(&mut canvas, area, SCALE_COLUMNS);
    let text = |row: &[Cell]| row.iter().map(Cell::symbol).collect::<String>();
    let rows = buffer.content.chunks(width.into());
    rows.map(|row| text(row).trim_end().to_owned()).collect()
}
