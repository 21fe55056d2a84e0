//! JSON as Java and Python take it: with comments, `NaN` and `Infinity`.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::{Captures, Regex};

/// Strings are matched too, so that nothing is found inside one.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|NaN|-?Infinity"#).expect("it is valid")
});

/// Puts `NaN` and `Infinity` in quotes.
pub fn quote_non_finite(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    TOKENS.replace_all(text, |found: &Captures| match &found[0] {
        other if other.starts_with(['"', '/']) => other.to_owned(),
        number => format!("\"{number}\""),
    })
}

/// Line breaks stay, so that an error names the right line.
pub fn without_comments(text: &str) -> Cow<'_, str> {
    TOKENS.replace_all(text, |found: &Captures| match &found[0] {
        comment if comment.starts_with('/') => comment.replace(|it| it != '\n', " "),
        other => other.to_owned(),
    })
}
