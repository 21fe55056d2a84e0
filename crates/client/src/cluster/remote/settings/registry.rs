//! A schema registry's client properties. Each is read as the broker setting that does the same job,
//! so that secrets, stores and tokens are handled by one piece of code.

use super::{Properties, Source, keys};

const PREFIX: &str = "schema.registry.";
const URL: &str = "schema.registry.url";
const BASIC_SOURCE: &str = "basic.auth.credentials.source";
const BEARER_SOURCE: &str = "bearer.auth.credentials.source";
pub const POOL_HEADER: &str = "confluent-identity-pool-id";
/// Properties that travel as these HTTP headers.
const HEADERS: [(&str, &str); 2] = [
    ("bearer.auth.logical.cluster", "target-sr-cluster"),
    ("bearer.auth.identity.pool.id", POOL_HEADER),
];
const READ_AS: [(&str, &str); 7] = [
    (URL, keys::BOOTSTRAP),
    ("basic.auth.user.info", keys::PASSWORD),
    ("bearer.auth.issuer.endpoint.url", keys::OIDC_URL),
    ("bearer.auth.client.id", keys::OIDC_CLIENT),
    ("bearer.auth.client.secret", keys::OIDC_SECRET),
    ("bearer.auth.scope", keys::OIDC_SCOPE),
    ("bearer.auth.token", keys::TOKEN),
];

/// Every key but the URL may stand with or without the prefix; TLS keys need it.
fn read_as(key: &str) -> Option<&str> {
    let bare = key.strip_prefix(PREFIX);
    let tls = bare.map(keys::canonical);
    let tls = tls.filter(|key| key.starts_with("ssl.") && keys::KNOWN.contains(key));
    let mut named = READ_AS.iter();
    tls.or_else(|| Some(named.find(|(own, _)| *own == key || Some(*own) == bare)?.1))
}

pub fn is_known(key: &str) -> bool {
    let bare = key.strip_prefix(PREFIX).unwrap_or(key);
    read_as(key).is_some()
        || [BASIC_SOURCE, BEARER_SOURCE].contains(&bare)
        || HEADERS.iter().any(|(name, _)| *name == bare)
}

/// A message about the broker setting, made to name the registry's.
pub fn reworded(message: String) -> String {
    let message = message.replace(" ssl.", " schema.registry.ssl.");
    (READ_AS.iter()).fold(message, |message, (own, read)| message.replace(read, own))
}

impl Properties {
    pub fn with_registry(mut self, url: &str) -> Self {
        self.sources
            .insert(URL.to_owned(), Source::Text(url.to_owned()));
        self
    }

    pub fn has_registry(&self) -> bool {
        (self.sources.get(URL)).is_some_and(|url| *url != Source::Text(String::new()))
    }

    /// The brokers' credentials stay only where the registry is told to inherit them.
    pub(in crate::cluster::remote) fn of_registry(&self) -> Self {
        let inherits = [BASIC_SOURCE, BEARER_SOURCE]
            .map(|key| self.registry_text(key).unwrap_or_default().to_uppercase())
            .iter()
            .any(|source| source.ends_with("_INHERIT"));
        let mut read = self.clone();
        read.jaas_file.take_if(|_| !inherits);
        read.sources
            .retain(|key, _| !key.contains("ssl.") && (inherits || !key.starts_with("sasl.")));
        for (key, source) in &self.sources {
            read.sources
                .extend(read_as(key).map(|key| (key.to_owned(), source.clone())));
        }
        read
    }

    pub(in crate::cluster::remote) fn registry_headers(&self) -> Vec<(&'static str, String)> {
        let header = |(key, header)| Some((header, self.registry_text(key)?.to_owned()));
        HEADERS.into_iter().filter_map(header).collect()
    }

    fn registry_text(&self, key: &str) -> Option<&str> {
        match self
            .sources
            .get(key)
            .or(self.sources.get(&format!("{PREFIX}{key}")))?
        {
            Source::Text(text) => Some(text),
            _ => None,
        }
    }
}
