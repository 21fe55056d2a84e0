//! One profile of AWS's shared files, `~/.aws/config` and `~/.aws/credentials`.

use std::{collections::BTreeMap, path::PathBuf};

use ini::{Ini, ParseOption};

use super::environment::Environment;
use crate::cluster::remote::settings::files;

pub struct Profile {
    pub name: String,
    settings: BTreeMap<String, String>,
}

impl Profile {
    /// Without a name, the one in `AWS_PROFILE` or the default. One that no file has is empty.
    pub fn read(name: Option<&str>, environment: &Environment) -> Result<Self, String> {
        let name = name
            .or(environment.get("AWS_PROFILE"))
            .unwrap_or("default")
            .to_owned();
        let mut settings = BTreeMap::new();
        for (path_variable, usual_path) in [
            ("AWS_CONFIG_FILE", "~/.aws/config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ] {
            let path = environment.get(path_variable).unwrap_or(usual_path);
            for (section, entries) in &parse(path.into())? {
                let section = section.unwrap_or_default();
                if section.strip_prefix("profile ").unwrap_or(section).trim() == name {
                    let entries = entries.iter();
                    settings.extend(entries.map(|(key, it)| (key.to_lowercase(), it.to_owned())));
                }
            }
        }
        Ok(Self { name, settings })
    }

    /// A blank value counts as none.
    pub fn get(&self, key: &str) -> Option<String> {
        self.settings.get(key).filter(|it| !it.is_empty()).cloned()
    }
}

fn parse(path: PathBuf) -> Result<Ini, String> {
    if !files::expand(&path).exists() {
        return Ok(Ini::new());
    }
    let literally = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        ..ParseOption::default()
    };
    // The parser's own words may quote a key.
    Ini::load_from_str_opt(&files::read_secret(&path)?, literally).map_err(|error| {
        let (path, line) = (files::shown(&path), error.line);
        format!("{path}: line {line}, or one before it, is neither [PROFILE] nor NAME = VALUE")
    })
}
