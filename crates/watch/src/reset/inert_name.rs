//! Names in an offset file that a spreadsheet would run as a formula, or a terminal as a command.
//!
//! Such a name is written behind an apostrophe, with `%` and its control characters percent-encoded.
//! Every other name is written as it is, so Kafka's tool still reads the file.

use std::borrow::Cow;

use lagtop_common::model::text::is_unprintable;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub fn encode(name: &str) -> Cow<'_, str> {
    let visible = name.trim_start();
    let is_blank = visible.is_empty() && !name.is_empty();
    if !is_blank
        && !visible.starts_with(['=', '+', '-', '@', '\''])
        && !name.contains(is_unprintable)
    {
        return name.into();
    }
    let mut cell = String::from('\'');
    for character in name.chars() {
        if character == '%' || is_blank || is_unprintable(character) {
            cell.extend(utf8_percent_encode(
                &character.to_string(),
                NON_ALPHANUMERIC,
            ));
        } else {
            cell.push(character);
        }
    }
    cell.into()
}

/// A cell that [`encode`] would not have written is a name as it stands.
pub fn decode(cell: &str) -> Cow<'_, str> {
    let name = cell
        .strip_prefix('\'')
        .and_then(|rest| percent_decode_str(rest).decode_utf8().ok());
    name.filter(|name| encode(name) == cell)
        .unwrap_or(cell.into())
}
