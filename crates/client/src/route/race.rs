//! Trying alternatives in order, without waiting out one that is slow.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};

/// Starts the next attempt when one fails, or when `head_start` has passed. Failing that, every error.
pub async fn first_success<T, E>(
    attempts: Vec<impl Future<Output = Result<T, E>>>,
    head_start: Duration,
) -> Result<T, Vec<E>> {
    let mut untried = attempts.into_iter();
    let mut running = FuturesUnordered::new();
    let mut errors = Vec::new();
    loop {
        running.extend(untried.next());
        match tokio::time::timeout(head_start, running.next()).await {
            Ok(Some(Ok(success))) => return Ok(success),
            Ok(Some(Err(error))) => errors.push(error),
            Ok(None) => return Err(errors),
            Err(_still_waiting) => {}
        }
    }
}
