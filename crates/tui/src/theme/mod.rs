//! Themes: a colour for each of a few roles, never one for each widget.

mod ascii;
mod catalog;
mod color;

use std::borrow::Cow;

pub use ascii::to_ascii;
pub use catalog::Themes;
pub use color::{ColorSupport, blend, parse_color, to_256_colors};
use lagtop_watch::lag::Severity;
use ratatui::{
    style::{Color, Modifier, Style},
    text::Span,
};
use serde::Deserialize;

/// One theme file. The default has no colours at all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Theme {
    #[serde(skip)]
    pub name: String,
    #[serde(with = "color")]
    pub surface: Color,
    #[serde(with = "color")]
    pub selection: Color,
    #[serde(with = "color")]
    pub border: Color,
    #[serde(with = "color")]
    pub muted: Color,
    #[serde(with = "color")]
    pub text: Color,
    #[serde(with = "color")]
    pub bright: Color,
    #[serde(with = "color")]
    pub accent: Color,
    #[serde(with = "color")]
    pub ok: Color,
    #[serde(with = "color")]
    pub warning: Color,
    #[serde(with = "color")]
    pub critical: Color,
    #[serde(with = "color")]
    pub series: Color,
    #[serde(with = "color")]
    pub mark: Color,
    #[serde(with = "color")]
    pub heat_low: Color,
    #[serde(with = "color")]
    pub heat_mid: Color,
    #[serde(with = "color")]
    pub heat_high: Color,
}

pub fn tinted(text: impl Into<Cow<'static, str>>, color: Color) -> Span<'static> {
    Span::styled(text, Style::new().fg(color))
}

impl Theme {
    pub fn base(&self) -> Style {
        Style::new().fg(self.text).bg(self.surface)
    }

    /// Without a tint to give, the selected row is bold; its gutter mark is always there.
    pub fn selected(&self) -> Style {
        match self.selection {
            Color::Reset => Style::new().add_modifier(Modifier::BOLD),
            tint => Style::new().bg(tint),
        }
    }

    pub fn muted_style(&self) -> Style {
        dim_unless_colored(self.muted)
    }

    pub fn border_style(&self) -> Style {
        dim_unless_colored(self.border)
    }

    pub fn faint(&self, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        Span::styled(text, self.border_style())
    }

    pub fn muted(&self, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        Span::styled(text, self.muted_style())
    }

    pub fn text(&self, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        tinted(text, self.text)
    }

    pub fn bright(&self, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        tinted(text, self.bright)
    }

    pub fn strong(&self, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        bold(self.bright(text))
    }

    pub fn key(&self, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        bold(tinted(text, self.accent))
    }

    /// The colour of trouble, or `calm` where there is none.
    pub fn alarm(&self, severity: Severity, calm: Color) -> Color {
        match severity {
            Severity::Healthy | Severity::Unknown => calm,
            Severity::Warning => self.warning,
            Severity::Critical => self.critical,
        }
    }

    /// `color`, taken `amount` of the way to the background. Named colours stay as they are.
    pub fn faded(&self, color: Color, amount: f64) -> Color {
        blend(color, self.surface, amount).unwrap_or(color)
    }
}

pub fn bold(span: Span<'static>) -> Span<'static> {
    span.patch_style(Modifier::BOLD)
}

fn dim_unless_colored(color: Color) -> Style {
    match color {
        Color::Reset => Style::new().fg(color).add_modifier(Modifier::DIM),
        color => Style::new().fg(color),
    }
}
