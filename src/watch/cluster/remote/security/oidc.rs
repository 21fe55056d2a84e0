//! OAuth's client-credentials grant: one POST to a token endpoint.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::{Request, StatusCode, Uri, header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::Tls;
use crate::{
    common::model::text::printable,
    watch::{
        cluster::{
            ClusterError, ErrorKind,
            remote::settings::{Jaas, Values, keys},
        },
        http::Http,
    },
};

pub struct Oidc {
    url: Uri,
    http: Http,
    authorization: SecretString,
    form: String,
}

impl Oidc {
    pub fn new(url: &str, values: &Values, jaas: &Jaas) -> Result<Self, String> {
        let malformed = || format!("{} must be an https, http or file URL", keys::OIDC_URL);
        let url: Uri = url.parse().map_err(|_| malformed())?;
        let tls = match url.host().and(url.scheme_str()) {
            Some("https") => {
                let trust = values.get(keys::OIDC_CA).or(jaas.option(keys::TRUST_FILE));
                Tls::for_https(trust, jaas.option(keys::TRUST_PASSWORD))?
            }
            Some("http") => Tls::trusting_nobody()?,
            _ => return Err(malformed()),
        };
        let encode = values.flag(keys::OIDC_URLENCODE)? == Some(true);
        let credential = |key, option| {
            let value = values.get(key).or(jaas.option(option));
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
            credential(keys::OIDC_CLIENT, "clientId")?,
            credential(keys::OIDC_SECRET, "clientSecret")?,
        ];
        let scope = values.get(keys::OIDC_SCOPE).or(jaas.option("scope"));
        let scope = scope.map(|scope| format!("&scope={}", urlencode(scope)));
        Ok(Self {
            url,
            http: Http::new(tls.config()).through(values.route.clone()),
            authorization: format!("Basic {}", STANDARD.encode(login.join(":"))).into(),
            form: format!("grant_type=client_credentials{}", scope.unwrap_or_default()),
        })
    }

    /// A token, and its lifetime where the endpoint tells.
    pub async fn fetch(&self) -> Result<(SecretString, Option<Duration>), ClusterError> {
        let failed = |kind, why: String| {
            let place = crate::watch::http::place(&self.url);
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

fn urlencode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
