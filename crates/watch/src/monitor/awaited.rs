//! A monitor for a cluster that may not open, as when its password command fails or hangs.

use std::{pin::pin, sync::Arc, time::Duration};

use lagtop_client::cluster::Cluster;
use lagtop_common::model::text::printable;
use tokio::time::{sleep, timeout};

use super::{Monitor, Settings};

/// The pause between attempts doubles from the first to the second.
const BACK_OFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_mins(1));
/// An attempt that has taken this long counts as a failed poll, and so does each further interval.
const PATIENCE: Duration = Duration::from_secs(5);

impl Monitor {
    /// Its polls fail until `open` succeeds. It obeys no controls.
    pub fn watch_once_open<F>(settings: Settings, open: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Arc<dyn Cluster>, String>> + Send + 'static,
    {
        let (monitor, source) = Self::pair();
        let (feed, listeners) = (source.feed.clone(), source.feed);
        let relay = async move {
            let mut why =
                "it is taking long to open; check its password or token command".to_owned();
            let (mut pause, mut patience) = (Duration::ZERO, PATIENCE);
            let cluster = loop {
                let opening = open();
                let mut attempt = pin!(async move {
                    sleep(pause).await;
                    opening.await
                });
                let outcome = loop {
                    let waited = timeout(patience, &mut attempt).await;
                    patience = settings.interval;
                    match waited {
                        Ok(outcome) => break outcome,
                        Err(_) => {
                            feed.send_modify(|it| it.take_poll(Err(why.clone()), Duration::ZERO))
                        }
                    }
                };
                match outcome {
                    Ok(cluster) => break cluster,
                    Err(error) => why = error,
                }
                if pause.is_zero() {
                    tracing::warn!("{}; it will be tried again", printable(&why));
                }
                feed.send_modify(|it| it.take_poll(Err(why.clone()), Duration::ZERO));
                pause = (pause * 2).clamp(BACK_OFF.0, BACK_OFF.1);
            };
            let (watching, failed) = (Self::watch(cluster, settings), feed.borrow().polls);
            let mut polls = watching.feed();
            while polls.changed().await.is_ok() {
                let mut latest = polls.borrow_and_update().clone();
                latest.polls += failed;
                latest.failed_polls += failed;
                feed.send_replace(latest);
            }
        };
        tokio::spawn(async move {
            tokio::select! {
                () = relay => {}
                () = listeners.closed() => {}
            }
        });
        monitor
    }
}
