//! The braille chart without its colours, for the dashboard and for reports.

use lagtop_common::model::human;

/// A braille cell's dots from the bottom up, for its left and right half.
const DOTS: [[u32; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];
const BLANK_BRAILLE: u32 = 0x2800;

/// Rows count from the top.
pub struct Plot {
    top: f64,
    rows: usize,
    /// In dots, two for each column. Zero is a gap.
    heights: Vec<usize>,
}

impl Plot {
    pub fn new(values: &[Option<f64>], top: f64, rows: usize) -> Self {
        let mut plot = Self {
            top,
            rows,
            heights: Vec::new(),
        };
        plot.heights = values
            .iter()
            .map(|value| value.map_or(0, |it| plot.dots(it)))
            .collect();
        plot
    }

    /// Even zero gets one dot, or it could not be told from a gap.
    fn dots(&self, value: f64) -> usize {
        ((value / self.top * (self.rows * 4) as f64).round() as usize).max(1)
    }

    pub fn row_of(&self, value: f64) -> usize {
        self.rows.saturating_sub(self.dots(value).div_ceil(4))
    }

    /// The value to write beside a row, if any.
    pub fn mark(&self, row: usize) -> Option<f64> {
        match row {
            0 => Some(self.top),
            _ => (self.rows >= 6 && row == self.rows / 2).then_some(self.top / 2.0),
        }
    }

    /// For each column: its glyph and how many rows that lies below the curve, or `None` if it is empty.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = Option<(char, usize)>> {
        let floor = (self.rows - 1 - row) * 4;
        self.heights.chunks(2).map(move |pair| {
            let lowest = pair.iter().filter(|height| **height > floor).min()?;
            let halves = DOTS.iter().zip(pair);
            let filled =
                halves.flat_map(|(dots, height)| dots.iter().take(height.saturating_sub(floor)));
            let glyph = char::from_u32(BLANK_BRAILLE + filled.sum::<u32>())?;
            Some((glyph, (lowest - floor - 1) / 4))
        })
    }
}

/// The top of a scale for these lags: a round number, and never so low that noise looks like an incident.
pub fn scale_top(values: impl IntoIterator<Item = f64>) -> f64 {
    const LOWEST: f64 = 100.0;
    let peak = values.into_iter().fold(LOWEST, f64::max);
    let decade = 10_f64.powf(peak.log10().floor());
    let mut tops = [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * decade);
    tops.find(|top| *top >= peak).unwrap_or(decade * 10.0)
}

/// The same for ages in seconds. Its half is a round time too.
pub fn time_scale_top(values: impl IntoIterator<Item = f64>) -> f64 {
    const DAY: f64 = 86_400.0;
    let peak = values.into_iter().fold(0.0, f64::max);
    let seconds = [
        20.0, 40.0, 60.0, 120.0, 240.0, 360.0, 600.0, 1_200.0, 1_800.0,
    ];
    let hours = [1.0, 2.0, 4.0, 6.0, 12.0, 24.0].map(|hours| hours * 3_600.0);
    let round = seconds.into_iter().chain(hours).find(|top| *top >= peak);
    round.unwrap_or((peak / DAY / 2.0).ceil() * DAY * 2.0)
}

/// A round figure without its idle zeros: `1.5k`.
pub fn round_label(value: f64) -> String {
    let (digits, unit) = human::scaled(value);
    if !digits.contains('.') {
        return digits + unit;
    }
    digits
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
        + unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_ends_on_a_round_number() {
        assert_eq!(
            [3.0, 100.0, 1_234.0, 8_001.0].map(|peak| scale_top([peak])),
            [100.0, 100.0, 1_500.0, 10_000.0]
        );
        assert_eq!(
            [3.0, 61.0, 9e4].map(|peak| time_scale_top([peak])),
            [20.0, 120.0, 172_800.0]
        );
    }
}
