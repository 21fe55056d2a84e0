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

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    /// The first line that a server saw, which is also the proxy, and why the request failed.
    #[expect(deprecated, reason = "the ring provider, as in the product")]
    async fn fail(scheme: &str, reply: String) -> (String, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let provider = rustls::crypto::ring::default_provider().into();
        let tls =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let tls = tls
            .unwrap()
            .with_root_certificates(rustls::RootCertStore::empty());
        let http = Http {
            tls: tls.with_no_client_auth().into(),
            proxies: Matcher::builder().all(format!("http://{address}")).build(),
        };
        let serve = async {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut line = String::new();
            socket.read_line(&mut line).await.unwrap();
            let _ = socket.write_all(reply.as_bytes()).await;
            (line, socket)
        };
        let request = Request::get(format!("{scheme}://{address}/secret"));
        let ((line, _), sent) = tokio::join!(serve, http.send(request, Bytes::new()));
        (line, sent.unwrap_err())
    }

    #[tokio::test]
    async fn https_goes_through_the_proxy_and_a_reply_has_a_limit() {
        let (line, why) = fail("https", "HTTP/1.1 407 No\r\n\r\n".into()).await;
        assert!(
            line.starts_with("CONNECT 127.0.0.1:") && why.contains("proxy"),
            "{line} {why}"
        );

        let body = "x".repeat(MAX_REPLY_BYTES + 1);
        let (line, why) = fail("http", format!("HTTP/1.1 200 OK\r\n\r\n{body}")).await;
        assert!(
            line.starts_with("GET /secret ") && why.contains("limit"),
            "{line} {why}"
        );
    }
}
