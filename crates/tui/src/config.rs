//! The `[dashboard]` and `[keys]` tables of `config.toml`.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::human;
use serde::{Deserialize, Deserializer, de::Error};

/// The `[dashboard]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A built-in theme, or a file in the user's theme folder, without `.toml`.
    pub theme: Option<String>,
    /// How often to poll. Unset, it depends on the backend.
    #[serde(deserialize_with = "interval")]
    pub interval: Option<Duration>,
    /// Draw with ASCII only. Unset, it follows the locale.
    pub ascii: Option<bool>,
    pub mouse: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            theme: None,
            interval: None,
            ascii: None,
            mouse: true,
        }
    }
}

impl Config {
    /// Reads a poll interval, from the file or from a flag.
    pub fn parse_interval(text: &str) -> Result<Duration, String> {
        let interval = human::parse_span(text)?;
        if (Duration::from_millis(100)..=Duration::from_secs(3_600)).contains(&interval) {
            Ok(interval)
        } else {
            Err(format!("{text:?} is not an interval from 100ms to 1h"))
        }
    }
}

fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    Config::parse_interval(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(D::Error::custom)
}

/// The `[keys]` table: for each action named, the keys that replace its defaults.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Keys(pub(super) BTreeMap<String, KeyList>);

impl Keys {
    pub(super) fn uses(&self, key: &str) -> bool {
        self.0.values().any(|keys| match keys {
            KeyList::One(one) => one == key,
            KeyList::Many(many) => many.iter().any(|it| it == key),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    expecting = "a key or a list of keys, such as \"R\" or [\"R\", \"ctrl+r\"]"
)]
pub(super) enum KeyList {
    One(String),
    Many(Vec<String>),
}
