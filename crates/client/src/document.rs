//! Files that people write and hand over, read the same however their editor saved them.

use encoding_rs::UTF_8;
use lagtop_common::model::text::printable;
use serde::de::DeserializeOwned;

/// The text of a file in UTF-8, or in what its byte order mark says, with `\n` line ends.
pub fn decode_lossily(bytes: &[u8]) -> String {
    UTF_8
        .decode(bytes)
        .0
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// The same, where only a comment may hold what is not text.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = decode_lossily(bytes);
    let is_invalid = |line: &str| {
        // A file of one line may be a password, which can begin with anything.
        let is_comment = ["#", "!", "//"]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
            && line.trim() != text.trim();
        line.contains('\0') || (!is_comment && line.contains(char::REPLACEMENT_CHARACTER))
    };
    match text.lines().position(is_invalid) {
        Some(index) => Err(format!(
            "line {} is not valid text; save the file as plain text in UTF-8",
            index + 1
        )),
        None => Ok(text),
    }
}

/// Reads a TOML file. An error names the line and the setting, and never repeats a secret.
pub fn from_toml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = decode(bytes)?;
    let explain = |error: toml::de::Error, setting: String| {
        let Some(span) = error.span().filter(|span| span.end > 0) else {
            return printable(error.message()).into_owned();
        };
        let before = &text[..text.floor_char_boundary(span.start)];
        let line = before.matches('\n').count() + 1;
        let is_secret = ["password", "secret", "token", "jaas", "properties", "proxy"]
            .iter()
            .any(|word| setting.contains(word));
        let cause = match error.message().rsplit_once(", expected ") {
            _ if is_secret && error.message().starts_with("invalid") => {
                "this value is not valid here; text goes between double quotes".to_owned()
            }
            // Text in the wrong place may be a secret that was meant for another.
            Some((found, expected)) if found.starts_with("invalid type: string") => {
                format!("invalid type: string, expected {expected}")
            }
            _ => error.message().to_owned(),
        };
        let place = match setting.trim_matches('.') {
            "" => format!("line {line}"),
            setting => format!("line {line}, {setting}"),
        };
        let is_theirs = |url: &str| text.contains(url);
        printable(&without_urls(&format!("{place}: {cause}"), is_theirs)).into_owned()
    };
    let document = toml::Deserializer::parse(&text).map_err(|it| explain(it, String::new()))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        let setting = error.path().to_string();
        explain(error.into_inner(), setting)
    })
}

/// A URL may be a secret as a whole, as a webhook's is. Those that are `theirs`, and no example, are left out.
pub fn without_urls(message: &str, theirs: impl Fn(&str) -> bool) -> String {
    let ends_url = |it: char| it.is_whitespace() || "\"'`".contains(it);
    let mut told = String::new();
    for piece in message.split_inclusive(ends_url) {
        let word = piece.trim_end_matches(ends_url);
        let url = word
            .split_once("://")
            .map(|(before, rest)| (before, rest.trim_end_matches([':', ',', ';', '.'])));
        match url.filter(|(_, rest)| !rest.is_empty() && theirs(&format!("://{rest}"))) {
            Some((before, _)) => told.extend([before, "://…", &piece[word.len()..]]),
            None => told += piece,
        }
    }
    told
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type Tables = BTreeMap<String, BTreeMap<String, String>>;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let windows = "a = \"é\"\r\nb\r\n";
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(unit).collect()
        };
        for saved in [
            format!("\u{feff}{windows}").into_bytes(),
            utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
            utf16(&format!("\u{feff}{windows}"), u16::to_be_bytes),
            windows.replace("\r\n", "\r").into_bytes(),
        ] {
            assert_eq!(decode(&saved).unwrap(), "a = \"é\"\nb\n");
        }
        let error = decode(b"# caf\xe9\r\npassword = \"caf\xe9\"").unwrap_err();
        assert_eq!(
            error,
            "line 2 is not valid text; save the file as plain text in UTF-8"
        );
        assert!(decode(&utf16(windows, u16::to_le_bytes)).is_err());
        assert!(decode(b"PK\x03\x04\0\0").is_err());
    }

    #[test]
    fn an_error_names_the_setting_but_not_a_secret() {
        let error = |text: &str| from_toml::<Tables>(text.as_bytes()).unwrap_err();
        assert!(error("[prod]\n\nuser = 7").starts_with("line 3, prod.user: invalid type"));
        for (text, place) in [
            ("[prod]\npassword = 271828", "line 2, prod.password: "),
            ("prod = { password = 271828 }", "line 1, prod.password: "),
            ("properties = \"password=271828\"", "line 1, properties: "),
            ("[prod]\npassword = \"271828", "line 2: "),
        ] {
            let error = error(text);
            assert!(
                error.starts_with(place) && !error.contains("271828"),
                "{error}"
            );
        }
    }
}
