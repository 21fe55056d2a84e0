//! Serves `/metrics` and `/healthz`. A scrape reads the latest view and never causes a poll.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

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
use lagtop_common::model::GroupId;
use lagtop_watch::monitor::{Feed, Monitor};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    task::spawn_blocking,
    time,
};

use super::metrics::{self, Reading, Watchfulness};

const MAX_CONNECTIONS: usize = 64;
/// Pages are built one at a time, since a large cluster's takes tens of megabytes.
static RENDERING: Semaphore = Semaphore::const_new(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(60);
/// After a failed accept, which usually means that descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// One cluster.
pub struct Exported {
    /// A label, where there are several.
    pub name: String,
    pub monitor: Monitor,
    pub watchfulness: Option<Box<dyn Fn() -> Watchfulness + Send + Sync>>,
    pub consumers_needed: watch::Receiver<BTreeMap<GroupId, usize>>,
}

/// Runs until it is dropped.
pub async fn serve_metrics(listener: &TcpListener, clusters: Arc<[Exported]>, by_topic: bool) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let clusters = clusters.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| respond(request, &clusters, by_topic));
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
    clusters: &[Exported],
    by_topic: bool,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let reply = |status, content_type, body: String| {
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Ok(response)
    };
    let say = |status, words: &str| reply(status, "text/plain", words.to_owned());
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    // A restart mends a dead monitor, but not a cluster that is down.
    let has_died = |it: &Exported| it.monitor.feed().has_changed().is_err();
    match request.uri().path() {
        "/metrics" if is_read => {}
        "/healthz" if is_read && clusters.iter().any(has_died) => {
            return say(StatusCode::SERVICE_UNAVAILABLE, "polling has stopped\n");
        }
        "/healthz" if is_read => return say(StatusCode::OK, "ok"),
        _ => {
            return say(
                StatusCode::NOT_FOUND,
                "lagtop serves GET /metrics and /healthz\n",
            );
        }
    }
    let _turn = RENDERING.acquire().await;
    let readings = Vec::from_iter(clusters.iter().map(|it| Reading {
        cluster: (clusters.len() > 1).then(|| it.name.clone()),
        feed: latest(&it.monitor),
        watchfulness: it.watchfulness.as_ref().map(|ask| ask()),
        consumers_needed: it.consumers_needed.borrow().clone(),
    }));
    match spawn_blocking(move || metrics::render(readings, by_topic)).await {
        Ok(Ok(page)) => reply(StatusCode::OK, metrics::CONTENT_TYPE, page),
        _ => say(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the metrics could not be written\n",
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
