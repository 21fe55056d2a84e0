//! Serves `/metrics`. A scrape reads the latest view and never causes a poll.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::Semaphore, task::spawn_blocking, time};

use super::metrics;
use crate::watch::monitor::{Feed, Monitor};

const MAX_CONNECTIONS: usize = 64;
/// Pages are built one at a time, since a large cluster's takes tens of megabytes.
static RENDERING: Semaphore = Semaphore::const_new(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(60);
/// After a failed accept, which usually means that descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Runs until it is dropped.
pub async fn serve_metrics(listener: TcpListener, monitor: Monitor) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let monitor = monitor.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| respond(request, &monitor));
            let connection = http1::Builder::new()
                .keep_alive(false)
                .timer(TokioTimer::new())
                .header_read_timeout(REQUEST_TIMEOUT)
                .serve_connection(TokioIo::new(stream), service);
            let _ = time::timeout(SCRAPE_TIMEOUT, connection).await;
            drop(permit);
        });
    }
}

async fn respond(
    request: Request<Incoming>,
    monitor: &Monitor,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let reply = |status, content_type, body: String| {
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Ok(response)
    };
    if request.uri().path() != "/metrics"
        || !matches!(*request.method(), Method::GET | Method::HEAD)
    {
        return reply(
            StatusCode::NOT_FOUND,
            "text/plain",
            "lagtop serves GET /metrics\n".into(),
        );
    }
    let _turn = RENDERING.acquire().await;
    let feed = latest(monitor);
    match spawn_blocking(|| metrics::render(feed)).await {
        Ok(Ok(page)) => reply(StatusCode::OK, metrics::CONTENT_TYPE, page),
        _ => reply(
            StatusCode::INTERNAL_SERVER_ERROR,
            "text/plain",
            "the metrics could not be written\n".into(),
        ),
    }
}

/// A monitor that has died leaves its last word behind, which must not pass for the present.
pub(super) fn latest(monitor: &Monitor) -> Feed {
    let feed = monitor.feed();
    let mut latest = feed.borrow().clone();
    if feed.has_changed().is_err() {
        latest.error = Some("polling has stopped".into());
    }
    latest
}
