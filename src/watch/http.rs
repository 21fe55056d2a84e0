//! The one HTTP client. It follows no redirect, so credentials go only where they were addressed.
//!
//! `https` requests go through the proxy in `HTTPS_PROXY` or `ALL_PROXY`, unless `NO_PROXY` exempts them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, StatusCode, Uri, header, http::request};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::{
        legacy::{
            Client,
            connect::{HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioExecutor,
};
use rustls::ClientConfig;

use crate::common::model::{human, text::printable};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Http {
    tls: Arc<ClientConfig>,
    proxies: Matcher,
}

impl Http {
    pub fn new(tls: Arc<ClientConfig>) -> Self {
        let proxies = Matcher::from_env();
        Self { tls, proxies }
    }

    /// An error is the rest of a sentence about the server.
    pub async fn send(
        &self,
        request: request::Builder,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes), String> {
        let request = request.header(header::USER_AGENT, "lagtop");
        tokio::time::timeout(TIMEOUT, self.exchange(request, body))
            .await
            .map_err(|_| format!("did not answer within {}", human::span(TIMEOUT)))?
            .map_err(|error| format!("could not be asked: {}", error.root_cause()))
    }

    async fn exchange(
        &self,
        request: request::Builder,
        body: Bytes,
    ) -> anyhow::Result<(StatusCode, Bytes)> {
        let (sent, began) = (body.len(), Instant::now());
        let request: Request<_> = request.body(Full::new(body))?;
        let (url, tls) = (request.uri().clone(), self.tls.clone());
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        let client = Client::builder(TokioExecutor::new());
        let proxy = self.proxies.intercept(&url);
        let response = match proxy.filter(|_| url.scheme_str() == Some("https")) {
            None => (client.build(HttpsConnector::from((tcp, tls)))).request(request),
            Some(proxy) => {
                let is_plain = proxy.uri().scheme_str() == Some("http");
                anyhow::ensure!(is_plain, "the proxy's URL must start with http://");
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                (client.build(HttpsConnector::from((tunnel, tls)))).request(request)
            }
        };
        let (head, body) = response.await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let (status, back, took) = (head.status, body.len(), began.elapsed());
        tracing::debug!(
            "{}: HTTP {status}, {sent} B out, {back} B back in {took:.1?}",
            place(&url)
        );
        Ok((status, body))
    }
}

/// The host and port, for messages. The rest of a URL may hold a secret.
pub fn place(url: &Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    printable(authority.rsplit('@').next().unwrap_or_default()).into_owned()
}
