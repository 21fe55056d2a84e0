//! The one HTTP client. It follows no redirect, so credentials go only where they were addressed.
//!
//! Where its route has no proxy, `https` requests go through the one that the environment names.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Response, Uri, client::conn::http1, header, http::request};
use hyper_util::rt::TokioIo;
use lagtop_common::model::{human, text::printable};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio_rustls::TlsConnector;

use super::route::{Address, Proxy, Route, Stream};

const TIMEOUT: Duration = Duration::from_secs(20);
/// Part of `TIMEOUT`, so that a silent proxy is named as such.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct Http {
    tls: TlsConnector,
    route: Route,
    timeout: Duration,
}

impl Http {
    pub fn new(tls: Arc<ClientConfig>) -> Self {
        let (tls, route) = (tls.into(), Route::default());
        Self {
            tls,
            route,
            timeout: TIMEOUT,
        }
    }

    /// For requests that do harm when they are repeated.
    pub fn waiting(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For a server that belongs to a cluster, and is reached as its brokers are.
    pub fn through(self, route: Route) -> Self {
        Self { route, ..self }
    }

    /// An error is the rest of a sentence about the server.
    pub async fn send(
        &self,
        request: request::Builder,
        body: Bytes,
    ) -> Result<Response<Bytes>, String> {
        let unasked = |error: anyhow::Error| format!("could not be asked: {}", error.root_cause());
        let url = request.uri_ref().cloned().unwrap_or_default();
        let (sent, began) = (body.len(), Instant::now());
        let (server, request) = addressed(&url, request, body).map_err(unasked)?;
        let mut route = self.route.clone();
        if !route.has_proxy() {
            let proxy = Proxy::from_environment(&url);
            let proxy = proxy.map_err(|why| format!("could not be asked: {why}"))?;
            route = route.or(proxy.map(Route::from).unwrap_or_default());
        }
        let exchange = async {
            let socket = route.connect(&server, CONNECT_TIMEOUT).await;
            let socket = socket.map_err(|why| match route.maps(&server) {
                true => format!("(mapped to {}) {why}", route.reachable(&server)),
                false => why.to_string(),
            })?;
            let tls_name = (url.scheme_str() == Some("https")).then_some(server.host);
            (self.exchange(Box::new(socket), tls_name, request).await).map_err(unasked)
        };
        let response = tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(|_| format!("did not answer within {}", human::span(self.timeout)))??;
        let (status, back, took) = (response.status(), response.body().len(), began.elapsed());
        tracing::debug!(
            "{}: HTTP {status}, {sent} B out, {back} B back in {took:.1?}",
            place(&url)
        );
        Ok(response)
    }

    async fn exchange(
        &self,
        mut stream: Box<dyn Stream>,
        tls_name: Option<String>,
        request: Request<Full<Bytes>>,
    ) -> anyhow::Result<Response<Bytes>> {
        if let Some(name) = tls_name {
            stream = Box::new(
                self.tls
                    .connect(ServerName::try_from(name)?, stream)
                    .await?,
            );
        }
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        // It ends with the sender.
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
        Ok(Response::from_parts(head, body))
    }
}

/// The URL's server, and the request as that server wants it: with the host apart from the path.
fn addressed(
    url: &Uri,
    request: request::Builder,
    body: Bytes,
) -> anyhow::Result<(Address, Request<Full<Bytes>>)> {
    let port = match url.scheme_str() {
        Some("https") => 443,
        Some("http") => 80,
        _ => anyhow::bail!("its URL must start with https:// or http://"),
    };
    let server = Address::parse(&place(url), Some(port)).context("its URL has no valid host")?;
    let query = url.query().map(|query| format!("?{query}"));
    let request = request
        .uri(format!("{}{}", url.path(), query.unwrap_or_default()))
        .header(header::HOST, place(url))
        .header(header::USER_AGENT, "lagtop");
    Ok((server, request.body(Full::new(body))?))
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

    /// The head of the request that reached `{}` in the route, and why the request failed.
    #[expect(deprecated, reason = "the ring provider, as in the product")]
    async fn fail(route: &str, reply: String) -> (String, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let route = route.replace("{}", &listener.local_addr().unwrap().to_string());
        let route = match route.parse() {
            Ok(map) => Route::new(vec![map], None),
            Err(_) => Route::new(Vec::new(), route.parse().ok()),
        };
        let provider = rustls::crypto::ring::default_provider().into();
        let tls =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let tls = tls
            .unwrap()
            .with_root_certificates(rustls::RootCertStore::empty());
        let http = Http::new(tls.with_no_client_auth().into()).through(route.unwrap());
        let serve = async {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            let _ = socket.write_all(reply.as_bytes()).await;
            (head, socket)
        };
        let request = Request::get("http://me:hunter2@far.invalid?secret");
        let ((head, _), sent) = tokio::join!(serve, http.send(request, Bytes::new()));
        (head, sent.unwrap_err())
    }

    #[tokio::test]
    async fn a_request_takes_its_route_and_a_reply_has_a_limit() {
        let (head, why) = fail("http://{}", "HTTP/1.1 407 No\r\n\r\n".into()).await;
        assert!(head.starts_with("CONNECT far.invalid:80 "), "{head}");
        assert!(why.contains("the proxy at 127.0.0.1:"), "{why}");

        let reply = format!("HTTP/1.1 200 OK\r\n\r\n{}", "x".repeat(MAX_REPLY_BYTES + 1));
        let (head, why) = fail("far.invalid:80={}", reply).await;
        let expected = "GET /?secret HTTP/1.1\r\nhost: far.invalid\r\n";
        assert!(head.starts_with(expected), "{head}");
        assert!(why.contains("limit"), "{why}");
    }
}
