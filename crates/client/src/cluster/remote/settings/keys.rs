//! The client properties that lagtop knows, each under one name.

macro_rules! keys {
    ($($name:ident = $key:literal,)*) => {
        $(pub const $name: &str = $key;)*
        /// The last three are accepted and need no reading: they follow from the other settings.
        pub const KNOWN: &[&str] =
            &[$($name,)* "ssl.truststore.type", "ssl.keystore.type", "sasl.oauthbearer.method"];
    };
}

keys! {
    BOOTSTRAP = "bootstrap.servers",
    CLIENT_ID = "client.id",
    TIMEOUT = "request.timeout.ms",
    PARTITIONER = "partitioner",
    PARTITIONER_CLASS = "partitioner.class",
    IGNORES_KEYS = "partitioner.ignore.keys",
    PROTOCOL = "security.protocol",
    TRUST_FILE = "ssl.truststore.location",
    TRUST_PASSWORD = "ssl.truststore.password",
    TRUST_PEM = "ssl.truststore.certificates",
    KEYSTORE_FILE = "ssl.keystore.location",
    KEYSTORE_PASSWORD = "ssl.keystore.password",
    CERTIFICATE_FILE = "ssl.certificate.location",
    CERTIFICATE_PEM = "ssl.keystore.certificate.chain",
    KEY_FILE = "ssl.key.location",
    KEY_PEM = "ssl.keystore.key",
    KEY_PASSWORD = "ssl.key.password",
    NAME_CHECK = "ssl.endpoint.identification.algorithm",
    VERIFY = "enable.ssl.certificate.verification",
    MECHANISM = "sasl.mechanism",
    JAAS = "sasl.jaas.config",
    USERNAME = "sasl.username",
    PASSWORD = "sasl.password",
    TOKEN = "sasl.oauthbearer.token",
    OIDC_URL = "sasl.oauthbearer.token.endpoint.url",
    OIDC_CLIENT = "sasl.oauthbearer.client.id",
    OIDC_SECRET = "sasl.oauthbearer.client.secret",
    OIDC_SCOPE = "sasl.oauthbearer.scope",
    OIDC_URLENCODE = "sasl.oauthbearer.header.urlencode",
    OIDC_CA = "https.ca.location",
    EXTENSIONS = "sasl.oauthbearer.extensions",
    HANDLER = "sasl.login.callback.handler.class",
    AWS_CREDENTIALS = "sasl.aws.credentials",
    SERVICE = "sasl.kerberos.service.name",
    KEYTAB = "sasl.kerberos.keytab",
    PRINCIPAL = "sasl.kerberos.principal",
}

/// They expire, so they are fetched when needed. Only these may come from a command in a properties file.
pub const DEFERRED: [&str; 2] = [TOKEN, AWS_CREDENTIALS];

/// Where Java and librdkafka spell one setting differently, the spelling used above.
pub const ALIASES: &[(&str, &str)] = &[
    ("metadata.broker.list", BOOTSTRAP),
    ("ssl.ca.location", TRUST_FILE),
    ("ssl.ca.pem", TRUST_PEM),
    ("ssl.certificate.pem", CERTIFICATE_PEM),
    ("ssl.key.pem", KEY_PEM),
    ("sasl.mechanisms", MECHANISM),
    ("sasl.oauthbearer.client.credentials.client.id", OIDC_CLIENT),
    (
        "sasl.oauthbearer.client.credentials.client.secret",
        OIDC_SECRET,
    ),
];

pub fn canonical(key: &str) -> &str {
    let alias = ALIASES.iter().find(|(alias, _)| *alias == key);
    alias.map_or(key, |(_, known)| known)
}
