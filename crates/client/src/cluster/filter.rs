//! Chooses groups by name, from a listing and before anything is asked about them.

use std::{fmt, str::FromStr};

use lagtop_common::model::{GroupId, text::printable};
use serde::{Deserialize, Serialize, Serializer};
use wildmatch::WildMatch;

const MAX_GLOB_BYTES: usize = 1_024;

/// Matches a whole name. `*` is any run of characters, and `?` is any one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(WildMatch);

impl Glob {
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }

    pub fn pattern(&self) -> String {
        self.0.pattern()
    }
}

impl Serialize for Glob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.pattern())
    }
}

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.len() > MAX_GLOB_BYTES {
            return Err(format!(
                "a glob has 1 to {MAX_GLOB_BYTES} bytes, like 'ci-*'"
            ));
        }
        // Taken literally, these would match nothing, and an --ignore would then spare no group.
        if text.contains(['[', '{', '|', '^', '\\']) {
            return Err(
                "a glob knows only * and ?; give several globs for alternatives, \
                        and write ? for a character like [ that is part of the name"
                    .into(),
            );
        }
        Ok(Self(WildMatch::new(text)))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The default keeps every group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupFilter {
    /// Kept, whatever the globs say.
    pub named: Vec<GroupId>,
    /// With none, every group matches.
    pub matching: Vec<Glob>,
    pub ignoring: Vec<Glob>,
}

impl GroupFilter {
    pub fn keeps(&self, group: &GroupId) -> bool {
        let any = |globs: &[Glob]| globs.iter().any(|glob| glob.0.matches(group));
        self.named.contains(group)
            || ((self.matching.is_empty() || any(&self.matching)) && !any(&self.ignoring))
    }

    pub fn keeps_all(&self) -> bool {
        self.matching.is_empty() && self.ignoring.is_empty()
    }
}

/// `billing, ci-* except ci-main`, safe for a terminal.
impl fmt::Display for GroupFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = |globs: &[Glob]| Vec::from_iter(globs.iter().map(|glob| glob.0.pattern()));
        let mut kept = Vec::from_iter(self.named.iter().map(|id| id.as_str().to_owned()));
        kept.extend(texts(&self.matching));
        let mut text = if kept.is_empty() {
            "all".to_owned()
        } else {
            kept.join(", ")
        };
        if !self.ignoring.is_empty() {
            text += &format!(" except {}", texts(&self.ignoring).join(", "));
        }
        f.write_str(&printable(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_wins_over_ignoring_and_ignoring_over_matching() {
        let globs = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        let filter = GroupFilter {
            named: vec!["ci-11".into()],
            matching: globs(&["ci-*", "a.b"]),
            ignoring: globs(&["ci-??"]),
        };
        let names = [
            "ci-1", "ci-11", "ci-12", "ci-注", "CI-1", "my-ci-1", "a.b", "axb", "",
        ];
        let kept: Vec<_> = names
            .into_iter()
            .filter(|id| filter.keeps(&(*id).into()))
            .collect();
        assert_eq!(kept, ["ci-1", "ci-11", "ci-注", "a.b"]);
        assert_eq!(filter.to_string(), "ci-11, ci-*, a.b except ci-??");
        assert!(GroupFilter::default().keeps(&"".into()));
    }

    #[test]
    fn what_would_silently_match_nothing_is_refused() {
        for text in [
            "",
            "ci-[0-9]*",
            "{a,b}",
            "^ci-.*",
            "a|b",
            &"a".repeat(1_025),
        ] {
            assert!(text.parse::<Glob>().is_err(), "{text}");
        }
    }
}
