//! Properties with their secrets fetched and Java's `${provider:...}` placeholders filled in.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use secrecy::{ExposeSecret, SecretString};

use super::{
    Properties, files, keys,
    source::{Source, variable},
};
use crate::route::Route;

pub struct Values {
    values: BTreeMap<&'static str, SecretString>,
    deferred: BTreeMap<&'static str, Source>,
    pub(super) jaas_file: Option<PathBuf>,
    /// For the servers that these values name.
    pub route: Route,
}

impl Values {
    pub async fn resolve(properties: &Properties) -> Result<Self, String> {
        let (mut values, mut deferred) = (BTreeMap::new(), BTreeMap::new());
        for &key in keys::KNOWN {
            let value = match properties.sources.get(key) {
                None => continue,
                Some(source) if keys::DEFERRED.contains(&key) => {
                    deferred.insert(key, source.clone());
                    continue;
                }
                Some(Source::Text(text)) => fill_placeholders(text, properties)
                    .map_err(|why| format!("cannot get {key}: {why}"))?
                    .into(),
                Some(source) => source.resolve(key).await?,
            };
            values.insert(key, value);
        }
        Ok(Self {
            values,
            deferred,
            jaas_file: properties.jaas_file.clone(),
            route: properties.route.clone(),
        })
    }

    /// One of [`keys::DEFERRED`].
    pub fn deferred(&self, key: &str) -> Option<&Source> {
        self.deferred.get(key)
    }

    /// A blank value counts as none.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.get_even_blank(key).filter(|value| !value.is_empty())
    }

    pub fn get_even_blank(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(ExposeSecret::expose_secret)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        let parse = |value: &str| value.to_lowercase().parse();
        let flag = self.get(key).map(parse).transpose();
        flag.map_err(|_| format!("{key} must be true or false"))
    }
}

/// As in Java, a placeholder whose provider the file does not declare is plain text.
fn fill_placeholders(text: &str, properties: &Properties) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((placeholder, after)) = opened.split_once('}')
    {
        let (provider, reference) = placeholder.split_once(':').unwrap_or_default();
        filled += before;
        filled += &match properties
            .sources
            .get(&format!("config.providers.{provider}.class"))
        {
            Some(Source::Text(class)) => provide(class, reference)?,
            _ => format!("${{{placeholder}}}"),
        };
        rest = after;
    }
    Ok(filled + rest)
}

fn provide(class: &str, reference: &str) -> Result<String, String> {
    let (path, name) = reference.rsplit_once(':').unwrap_or(("", reference));
    let path = Path::new(path);
    match class.rsplit('.').next() {
        Some("EnvVarConfigProvider") => variable(name),
        Some("DirectoryConfigProvider") => files::read_secret(&path.join(name)),
        Some("FileConfigProvider") => {
            let mut file = Properties::from_file(path).map_err(|error| error.to_string())?;
            match file.sources.remove(keys::canonical(name)) {
                Some(Source::Text(value)) => Ok(value),
                _ => Err(format!("{} has no {name:?}", files::shown(path))),
            }
        }
        _ => Err(format!(
            "lagtop cannot run the Java class {class:?}; take the secret from a command in config.toml"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn declared_providers_fill_their_placeholders() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("secrets"), "\u{feff}word=from-file\r\n").unwrap();
        let folder = folder.path().display();
        let text = format!(
            "config.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider\n\
             config.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider\n\
             config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider\n\
             sasl.password=${{f:{folder}/secrets:word}} ${{d:{folder}:secrets}} ${{e:CARGO_PKG_NAME}} ${{x:y}}${{"
        );
        let values = Values::resolve(&Properties::parse(text.as_bytes()).unwrap())
            .await
            .unwrap();
        assert_eq!(
            values.get(keys::PASSWORD),
            Some("from-file word=from-file lagtop-client ${x:y}${")
        );
    }
}
