//! Reading and mixing colours, and fitting them to what a terminal can show.

use ratatui::{buffer::Buffer, style::Color};
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColorSupport {
    None,
    Sixteen,
    Indexed,
    Full,
}

impl ColorSupport {
    /// `variable` gives an environment variable that is set and not empty.
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let term = variable("TERM").unwrap_or_default();
        let is_basic = ["linux", "ansi", "xterm", "screen", "rxvt"].contains(&term.as_str())
            || term.starts_with("vt")
            || term.ends_with("-16color")
            || term.ends_with("-color");
        if variable("NO_COLOR").is_some() {
            Self::None
        } else if matches!(
            variable("COLORTERM").as_deref(),
            Some("truecolor" | "24bit")
        ) {
            Self::Full
        } else if is_basic {
            Self::Sixteen
        } else {
            Self::Indexed
        }
    }
}

pub fn parse_color(text: &str) -> Result<Color, String> {
    match text {
        "default" => Ok(Color::Reset),
        _ => text.parse().map_err(|_| {
            format!("{text:?} is not a colour; write \"#rrggbb\", a name such as \"red\", or \"default\"")
        }),
    }
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Color, D::Error> {
    parse_color(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// `None` unless both colours are RGB: only the terminal knows what a named one looks like.
pub fn blend(from: Color, to: Color, amount: f64) -> Option<Color> {
    let (Color::Rgb(r0, g0, b0), Color::Rgb(r1, g1, b1)) = (from, to) else {
        return None;
    };
    let mix = |from: u8, to: u8| {
        (f64::from(from) + (f64::from(to) - f64::from(from)) * amount.clamp(0.0, 1.0)).round() as u8
    };
    Some(Color::Rgb(mix(r0, r1), mix(g0, g1), mix(b0, b1)))
}

pub fn to_256_colors(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        cell.fg = nearest_indexed(cell.fg);
        cell.bg = nearest_indexed(cell.bg);
    }
}

/// The closer of xterm's 6x6x6 colour cube and its ramp of 24 greys.
fn nearest_indexed(color: Color) -> Color {
    const CUBE_LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let Color::Rgb(red, green, blue) = color else {
        return color;
    };
    let wanted = [red, green, blue];
    let error = |shown: [u8; 3]| -> u32 {
        let channels = wanted.iter().zip(shown);
        channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    let cube = wanted.map(|channel| match channel {
        0..48 => 0,
        48..115 => 1,
        _ => (channel - 35) / 40,
    });
    let mean = (wanted.map(u16::from).iter().sum::<u16>() / 3) as u8;
    let grey = (mean.saturating_sub(3) / 10).min(23);
    if error([8 + 10 * grey; 3]) < error(cube.map(|level| CUBE_LEVELS[usize::from(level)])) {
        Color::Indexed(232 + grey)
    } else {
        Color::Indexed(16 + 36 * cube[0] + 6 * cube[1] + cube[2])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_says_how_many_colours_there_are() {
        let detect = |set: &[(&str, &str)]| {
            ColorSupport::detect(|name| {
                let found = set.iter().find(|(variable, _)| *variable == name);
                found.map(|(_, value)| value.to_string())
            })
        };
        assert_eq!(detect(&[("TERM", "linux")]), ColorSupport::Sixteen);
        assert_eq!(detect(&[("TERM", "tmux-256color")]), ColorSupport::Indexed);
        assert_eq!(detect(&[("COLORTERM", "truecolor")]), ColorSupport::Full);
        assert_eq!(
            detect(&[("COLORTERM", "truecolor"), ("NO_COLOR", "1")]),
            ColorSupport::None
        );
    }

    #[test]
    fn colours_of_the_palette_map_to_themselves() {
        assert_eq!(
            nearest_indexed(Color::Rgb(255, 135, 0)),
            Color::Indexed(208)
        );
        assert_eq!(nearest_indexed(Color::Rgb(18, 18, 18)), Color::Indexed(233));
        assert_eq!(nearest_indexed(Color::Red), Color::Red);
    }
}
