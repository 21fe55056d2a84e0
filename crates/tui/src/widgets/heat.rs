//! The cells of the partition-by-time heatmap.

use lagtop_explain::plot::round_label;
use ratatui::text::{Line, Span};

use crate::theme::{Theme, blend, tinted};

/// `share` runs from 0 to 1. Where colours cannot be mixed, shades stand in for them.
fn cell(theme: &Theme, share: f64) -> Span<'static> {
    let stops = [
        theme.heat_low,
        theme.faded(theme.series, 0.25),
        theme.heat_mid,
        theme.heat_high,
    ];
    let position = share.clamp(0.0, 1.0) * 3.0;
    let step = (position as usize).min(2);
    match blend(stops[step], stops[step + 1], position - step as f64) {
        Some(color) => tinted("▇", color),
        None => {
            let step = position.round() as usize;
            tinted(["░", "▒", "▓", "█"][step], stops[step])
        }
    }
}

/// One partition's lag over time, against the `top` of the scale. A gap stays empty.
pub fn row(theme: &Theme, values: &[Option<f64>], top: f64) -> Line<'static> {
    let cell = |value: &Option<f64>| value.map_or(Span::raw(" "), |lag| cell(theme, lag / top));
    values.iter().map(cell).collect()
}

pub fn legend(theme: &Theme, top: f64) -> Line<'static> {
    let mut line = Line::from(theme.muted("0 "));
    line.extend((0..10).map(|step| cell(theme, f64::from(step) / 9.0)));
    line.push_span(theme.muted(format!(" {}", round_label(top))));
    line
}
