//! Kafka client properties, from a `client.properties` file or a table of `config.toml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use java_properties::{LineContent, PropertiesIter};
use lagtop_common::model::text;
use serde::{Deserialize, Deserializer, de::Error};

use super::{files, keys, registry, source::Source};
use crate::{
    cluster::ClusterError,
    document,
    route::{Address, Route},
};

/// Values are kept as written. Commands are run and variables read only when a cluster is opened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties {
    pub(super) sources: BTreeMap<String, Source>,
    /// Kafka's clients have no property for it.
    pub route: Route,
    /// The JAAS file that Kafka's own tools would be given.
    pub(super) jaas_file: Option<PathBuf>,
}

impl Properties {
    /// Reads Java's or librdkafka's spelling. Such files also configure producers and consumers, so
    /// unknown keys are passed over.
    pub fn from_file(path: &Path) -> Result<Self, ClusterError> {
        let contents = files::read(path).map_err(ClusterError::settings)?;
        Self::parse(&contents)
            .map_err(|why| ClusterError::settings(format!("{}: {why}", files::shown(path))))
    }

    /// These properties, with those of `other` in place of any that both have.
    pub fn overlay(mut self, other: Self) -> Self {
        self.sources.extend(other.sources);
        self
    }

    /// Sets how long to wait for a connection, and for each reply.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.set(keys::TIMEOUT, Source::Text(timeout.as_millis().to_string()));
        self
    }

    /// Takes from a value of `KAFKA_OPTS` the name of a JAAS file.
    pub fn with_java_options(mut self, options: &str) -> Self {
        let words = shlex::split(options).unwrap_or_default();
        let path = (words.iter().rev())
            .find_map(|word| word.strip_prefix("-Djava.security.auth.login.config="));
        // A second equals sign tells Java to read no other.
        let path = path.map(|path| path.trim_start_matches('=').trim_start_matches("file:"));
        self.jaas_file = path.map(PathBuf::from);
        self
    }

    /// The bootstrap list, `own` or else the one written here, and what its addresses are mapped to.
    /// It runs no command and resolves no name.
    pub fn starting_points(&self, own: Option<&str>) -> Vec<Address> {
        let written = match self.sources.get(keys::BOOTSTRAP) {
            Some(Source::Text(list)) => list,
            _ => "",
        };
        let list = Address::parse_list(own.unwrap_or(written)).unwrap_or_default();
        let both = |address| [address, self.route.reachable(address)];
        list.iter().flat_map(both).cloned().collect()
    }

    pub(in crate::cluster::remote) fn parse(contents: &[u8]) -> Result<Self, String> {
        let text = keep_literal_backslashes(&document::decode(contents)?);
        let mut properties = Self::default();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = line.map_err(|error| {
                let number = error.line_number().unwrap_or(1);
                format!("line {number} has a malformed \\u escape; write a backslash as \\\\")
            })?;
            if let LineContent::KVPair(key, value) = line.consume_content() {
                let value = value.trim().to_owned();
                match key.strip_suffix(".command") {
                    Some(key) if keys::DEFERRED.contains(&key) => {
                        properties.set(key, Source::Command(value))
                    }
                    _ => properties.set(&key, Source::Text(value)),
                }
            }
        }
        Ok(properties)
    }

    fn set(&mut self, key: &str, source: Source) {
        self.sources.insert(keys::canonical(key).to_owned(), source);
    }

    /// An unquoted dotted key reaches us as nested tables, and `{ env = .. }` as one more level.
    fn set_from_toml(&mut self, key: &str, value: toml::Value) -> Result<(), String> {
        let value = match value {
            toml::Value::Table(table) => {
                let mut entries = table.into_iter();
                return entries.try_for_each(|(name, value)| {
                    self.set_from_toml(&format!("{key}.{name}"), value)
                });
            }
            toml::Value::String(text) => text,
            toml::Value::Integer(number) => number.to_string(),
            toml::Value::Boolean(flag) => flag.to_string(),
            _ => {
                return Err(format!(
                    "the property {key:?} must be text, a whole number, true or false"
                ));
            }
        };
        let (key, source) = match key.rsplit_once('.') {
            Some((key, "env")) => (key, Source::Env(value)),
            Some((key, "command")) => (key, Source::Command(value)),
            _ => (key, Source::Text(value)),
        };
        if !keys::KNOWN.contains(&keys::canonical(key)) && !registry::is_known(key) {
            let hint = text::closest(key, keys::KNOWN.iter().copied())
                .map(|known| format!("; did you mean {known}?"));
            return Err(format!(
                "lagtop does not use the property {key:?}{}",
                hint.unwrap_or_default()
            ));
        }
        self.set(key, source);
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut properties = Self::default();
        for (key, value) in toml::Table::deserialize(deserializer)? {
            properties
                .set_from_toml(&key, value)
                .map_err(D::Error::custom)?;
        }
        Ok(properties)
    }
}

/// librdkafka's files have no escapes, and only they have these keys.
fn keep_literal_backslashes(text: &str) -> String {
    let is_literal = |line: &str| {
        let key = line.split('=').next().unwrap_or_default();
        [keys::USERNAME, keys::PASSWORD].contains(&key.trim())
    };
    text.split_inclusive('\n')
        .map(|line| {
            if is_literal(line) {
                line.replace('\\', "\\\\")
            } else {
                line.to_owned()
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "# production\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n\
        sasl.jaas.config=M required \\\n    username=\"zoë\" \\\n    password=\"a#b\";\n";

    fn value(properties: &Properties, key: &str) -> Source {
        properties.sources[key].clone()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = Properties::parse(CLEAN.as_bytes()).unwrap();
        let jaas = "M required username=\"zoë\" password=\"a#b\";";
        assert_eq!(value(&clean, keys::JAAS), Source::Text(jaas.into()));

        let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        let saved: [Vec<u8>; 7] = [
            windows.clone().into(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
            CLEAN.replace('\n', "\r").into(),
            CLEAN
                .replace("=SASL_SSL", " : SASL_SSL \t\n")
                .replace('ë', "\\u00eb")
                .into(),
            CLEAN
                .replace("sasl.mechanism", "sasl.mechanisms")
                .trim_end()
                .into(),
        ];
        for (index, contents) in saved.iter().enumerate() {
            assert!(
                Properties::parse(contents).unwrap() == clean,
                "variant {index}"
            );
        }
    }

    #[test]
    fn a_librdkafka_password_keeps_its_backslashes() {
        let properties = Properties::parse(b"sasl.password=a\\user\\\nclient.id=x").unwrap();
        assert_eq!(
            value(&properties, keys::PASSWORD),
            Source::Text("a\\user\\".into())
        );
    }

    #[test]
    fn a_broken_file_is_refused_with_its_line() {
        let error = Properties::parse(b"a=1\nssl.truststore.location=C:\\users\\me").unwrap_err();
        assert!(error.starts_with("line 2"), "{error}");
        assert!(
            Properties::parse(b"\xfe\xed\xfe\xed\0\0\0\x02")
                .unwrap_err()
                .contains("is not valid text")
        );
    }

    #[test]
    fn a_toml_table_takes_dotted_keys_and_secrets_from_elsewhere() {
        let table = r#"
            "security.protocol" = "SSL"
            request.timeout.ms = 500
            sasl.password = { env = "PASSWORD" }
            "ssl.key.password" = { command = "pass key" }"#;
        let properties: Properties = toml::from_str(table).unwrap();
        assert_eq!(
            value(&properties, keys::PROTOCOL),
            Source::Text("SSL".into())
        );
        assert_eq!(
            value(&properties, keys::TIMEOUT),
            Source::Text("500".into())
        );
        assert_eq!(
            value(&properties, keys::PASSWORD),
            Source::Env("PASSWORD".into())
        );
        assert_eq!(
            value(&properties, keys::KEY_PASSWORD),
            Source::Command("pass key".into())
        );
        assert!(!format!("{properties:?}").contains("pass key"));

        let error = toml::from_str::<Properties>("sasl.pasword = 'x'").unwrap_err();
        assert!(
            error.message().contains("did you mean sasl.password?"),
            "{error}"
        );
    }
}
