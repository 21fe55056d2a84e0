//! OAuth's client-credentials grant: one POST to a token endpoint.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, StatusCode, Uri, header};
use hyper_util::rt::TokioIo;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::Tls;
use crate::{
    common::model::{human, text::printable},
    watch::cluster::remote::{
        net,
        settings::{Address, Jaas, Values, keys},
    },
};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 1 << 20;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

pub struct Oidc {
    address: Address,
    path: String,
    tls: Option<Tls>,
    authorization: SecretString,
    form: String,
}

impl Oidc {
    pub fn new(url: &str, values: &Values, jaas: &Jaas) -> Result<Self, String> {
        let malformed = || format!("{} must be an https, http or file URL", keys::OIDC_URL);
        let url: Uri = url.parse().map_err(|_| malformed())?;
        let (tls, default_port) = match url.scheme_str() {
            Some("https") => {
                let trust = values.get(keys::OIDC_CA).or(jaas.option(keys::TRUST_FILE));
                (
                    Some(Tls::for_https(trust, jaas.option(keys::TRUST_PASSWORD))?),
                    443,
                )
            }
            Some("http") => (None, 80),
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
            address: Address {
                host: url
                    .host()
                    .ok_or_else(malformed)?
                    .trim_matches(['[', ']'])
                    .to_owned(),
                port: url.port_u16().unwrap_or(default_port),
            },
            path: url
                .path_and_query()
                .map_or("/", |path| path.as_str())
                .to_owned(),
            tls,
            authorization: format!("Basic {}", STANDARD.encode(login.join(":"))).into(),
            form: format!("grant_type=client_credentials{}", scope.unwrap_or_default()),
        })
    }

    /// A token, and its lifetime where the endpoint tells.
    pub async fn fetch(&self) -> Result<(SecretString, Option<Duration>), String> {
        let failed =
            |why: String| format!("the token endpoint at {} {}", self.address, printable(&why));
        let (status, body) = tokio::time::timeout(TIMEOUT, self.post())
            .await
            .map_err(|_| failed(format!("did not answer within {}", human::span(TIMEOUT))))?
            .map_err(|error| {
                failed(format!(
                    "could not be asked: {error}; check {}",
                    keys::OIDC_URL
                ))
            })?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        match reply["access_token"].as_str() {
            Some(token) if status.is_success() => Ok((
                token.into(),
                reply["expires_in"].as_u64().map(Duration::from_secs),
            )),
            _ => Err(failed(format!(
                "gave no token ({status}{}); check its URL, and the client id, secret and scope",
                reply["error"]
                    .as_str()
                    .map(|code| format!(", {code:.80}"))
                    .unwrap_or_default()
            ))),
        }
    }

    async fn post(&self) -> Result<(StatusCode, Bytes), AnyError> {
        let stream = net::dial(&self.address, self.tls.as_ref()).await?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let host = self.address.to_string();
        let default_port = if self.tls.is_some() { ":443" } else { ":80" };
        let request = Request::post(&self.path)
            .header(
                header::HOST,
                host.strip_suffix(default_port).unwrap_or(&host),
            )
            .header(header::USER_AGENT, "lagtop")
            .header(header::AUTHORIZATION, self.authorization.expose_secret())
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Full::new(Bytes::from(self.form.clone())))?;
        // Ends by itself once the sender and the response are dropped.
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await?.into_parts();
        Ok((
            head.status,
            Limited::new(body, MAX_REPLY_BYTES)
                .collect()
                .await?
                .to_bytes(),
        ))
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
