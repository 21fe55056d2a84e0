//! Joins what the flags, `config.toml` and the client properties say about schemas.

use std::{path::PathBuf, sync::Arc};

use lagtop_client::{
    cluster::remote::{Properties, RemoteRegistry},
    records::{Decoder, SchemaFiles},
};

use super::Context;

impl Context {
    /// For the cluster that has these properties and, in `config.toml`, this name.
    ///
    /// An id means something else in another registry, so a named cluster never takes one meant for another.
    pub(super) fn decoder(&self, name: Option<&str>, mut properties: Properties) -> Decoder {
        let is_chosen = name.is_none_or(|name| self.options.cluster.iter().any(|it| it == name));
        let flag = self.options.schema_registry.as_ref().filter(|_| is_chosen);
        let configured = match name.and_then(|name| self.config.clusters.get(name)) {
            Some(named) => named.schema_registry.as_ref(),
            None => (self.config.schema_registry.as_ref()).filter(|_| !properties.has_registry()),
        };
        if let Some(url) = flag.or(configured) {
            properties = properties.with_registry(url);
        }
        let registry = RemoteRegistry::named_in(&properties).map(|it| Arc::new(it) as _);
        let found = |path: &Option<PathBuf>| Some(self.paths.beside_config(path.as_ref()?));
        let files = self.config.schemas.iter().map(|(topic, files)| {
            let (key, value) = (found(&files.key), found(&files.value));
            (topic.clone(), SchemaFiles { key, value })
        });
        Decoder::new(registry, files.collect())
    }
}
