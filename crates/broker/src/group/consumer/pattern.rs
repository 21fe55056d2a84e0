//! A subscription by regular expression, with the topics that it matches.
//!
//! A large pattern takes long over many topics, so each name is matched once, and where the caller
//! can, ahead of the coordinator's step.

use std::collections::{BTreeSet, HashMap};

use lagtop_common::model::TopicName;
use regex_lite::{Regex, RegexBuilder};

use crate::group::{Catalog, settings::MAX_NAME_BYTES};

/// For one compiled pattern.
pub const MAX_PATTERN_BYTES: usize = 128 << 10;

/// Whether each of some names matches a pattern.
pub type Matches = HashMap<TopicName, bool>;

pub struct Pattern {
    regex: Regex,
    pub topics: BTreeSet<TopicName>,
}

impl Pattern {
    /// `None` when it is invalid or too large.
    pub fn resolve(source: &str, catalog: &Catalog, known: &Matches) -> Option<Self> {
        let regex = compile(source)?;
        let matches =
            |name: &&TopicName| (known.get(*name).copied()).unwrap_or_else(|| regex.is_match(name));
        let topics = catalog.names().filter(matches).cloned().collect();
        Some(Self { regex, topics })
    }

    pub fn set_topic(&mut self, name: &TopicName, exists: bool) {
        if !exists {
            self.topics.remove(name);
        } else if !self.topics.contains(name) && self.regex.is_match(name) {
            self.topics.insert(name.clone());
        }
    }
}

/// Empty for a pattern that will be refused.
pub fn match_ahead(source: &str, names: impl Iterator<Item = TopicName>) -> Matches {
    let Some(regex) = compile(source) else {
        return Matches::new();
    };
    (names.map(|name| (name.clone(), regex.is_match(&name)))).collect()
}

/// The pattern must match the whole of a topic's name. `None` when it is invalid or too large.
pub fn compile(source: &str) -> Option<Regex> {
    if source.len() > MAX_NAME_BYTES {
        return None;
    }
    let source = without_quoting(source);
    let build = |source: &str| {
        RegexBuilder::new(source)
            .size_limit(MAX_PATTERN_BYTES)
            .build()
    };
    // Alone first: the wrapping could balance a stray bracket.
    build(&source)
        .and_then(|_| build(&format!("^(?:{source})$")))
        .ok()
}

/// Escapes what stands between `\Q` and `\E`, as Java's `Pattern.quote` writes it, or from `\Q` to the end.
fn without_quoting(mut source: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = source.split_once('\\') {
        plain.push_str(before);
        source = match after.strip_prefix('Q') {
            Some(quoted) => {
                let (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
                plain.push_str(&regex_lite::escape(literal));
                rest
            }
            None => {
                let (escaped, rest) = after.split_at(after.ceil_char_boundary(1));
                plain.extend(["\\", escaped]);
                rest
            }
        };
    }
    plain + source
}
