//! OAuth's client-credentials grant: one POST to a token endpoint.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::{Request, StatusCode, Uri, header};
use lagtop_common::model::text::printable;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{Tls, renewed::Fetched};
use crate::{
    cluster::{
        ClusterError, ErrorKind,
        remote::settings::{Jaas, Values, keys},
    },
    http::Http,
};

pub struct Oidc {
    url: Uri,
    http: Http,
    authorization: SecretString,
    form: String,
}

/// Strimzi's options for grants that log in as someone else than the client.
const OTHER_GRANTS: [&str; 3] = [
    "oauth.refresh.token",
    "oauth.refresh.token.location",
    "oauth.password.grant.username",
];

impl Oidc {
    pub fn new(url: &str, values: &Values, jaas: &Jaas) -> Result<Self, String> {
        if let Some(option) = OTHER_GRANTS.iter().find(|it| jaas.option(it).is_some()) {
            return Err(format!(
                "{option} is not supported; use a client id and secret, or {}.command",
                keys::TOKEN
            ));
        }
        let malformed = || format!("{} must be an https, http or file URL", keys::OIDC_URL);
        // librdkafka takes a URL without a scheme for http, which only here keeps the secret off the network.
        let is_local = matches!(
            url.split([':', '/']).next(),
            Some("localhost" | "127.0.0.1")
        );
        let url = format!("{}{url}", if is_local { "http://" } else { "" });
        let url: Uri = url.parse().map_err(|_| malformed())?;
        let either = |java, strimzi| jaas.option(java).or(jaas.option(strimzi));
        let tls = match url.host().and(url.scheme_str()) {
            Some("https") => Tls::for_https(
                (values.get(keys::OIDC_CA))
                    .or(either(keys::TRUST_FILE, "oauth.ssl.truststore.location")),
                either(keys::TRUST_PASSWORD, "oauth.ssl.truststore.password"),
            )?,
            Some("http") => Tls::trusting_nobody()?,
            _ => return Err(malformed()),
        };
        let encode = values.flag(keys::OIDC_URLENCODE)? == Some(true);
        let credential = |key, option, strimzi| {
            let value = values.get(key).or(either(option, strimzi));
            let value = value.map(|value| {
                if encode {
                    urlencode(value)
                } else {
                    value.to_owned()
                }
            });
            value.ok_or_else(|| {
                format!(
                    "the token endpoint needs {key}, or {option} in {}",
                    keys::JAAS
                )
            })
        };
        let login = [
            credential(keys::OIDC_CLIENT, "clientId", "oauth.client.id")?,
            credential(keys::OIDC_SECRET, "clientSecret", "oauth.client.secret")?,
        ];
        let fields = [
            ("grant_type", Some("client_credentials")),
            (
                "scope",
                values
                    .get(keys::OIDC_SCOPE)
                    .or(either("scope", "oauth.scope")),
            ),
            ("audience", jaas.option("oauth.audience")),
        ];
        let field =
            |(name, value): (&str, Option<&str>)| Some(format!("{name}={}", urlencode(value?)));
        Ok(Self {
            url,
            http: Http::new(tls.config()).through(values.route.clone()),
            authorization: format!("Basic {}", STANDARD.encode(login.join(":"))).into(),
            form: Vec::from_iter(fields.into_iter().filter_map(field)).join("&"),
        })
    }

    /// A token, and its lifetime where the endpoint tells.
    pub async fn fetch(&self) -> Fetched<SecretString> {
        let failed = |kind, why: String| {
            let place = crate::http::place(&self.url);
            ClusterError::new(
                kind,
                format!("the token endpoint at {place} {}", printable(&why)),
            )
        };
        let request = Request::post(&self.url)
            .header(header::AUTHORIZATION, self.authorization.expose_secret())
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let answer = self.http.send(request, self.form.clone().into()).await;
        let answer = answer.map_err(|why| {
            failed(
                ErrorKind::Unavailable,
                format!("{why}; check {}", keys::OIDC_URL),
            )
        })?;
        let status = answer.status();
        let reply: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        if let Some(token) = reply["access_token"]
            .as_str()
            .filter(|_| status.is_success())
        {
            let lifetime = reply["expires_in"].as_u64().map(Duration::from_secs);
            return Ok((token.into(), lifetime));
        }
        let kind = match status {
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED => ErrorKind::LoginRefused,
            _ => ErrorKind::Unavailable,
        };
        let code = reply["error"].as_str().map(|code| format!(", {code:.80}"));
        let advice = "check its URL, and the client id, secret and scope";
        let why = format!(
            "gave no token ({status}{}); {advice}",
            code.unwrap_or_default()
        );
        Err(failed(kind, why))
    }
}

pub fn urlencode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
