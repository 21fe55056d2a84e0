//! The client against mocks, against our own server and against Apache Kafka.

mod backends;
mod contract;
mod faults;
mod mock;
mod replies;

use std::time::{Duration, Instant};

use crate::common::wire::{ApiKey, messages::ApiVersionsResponseData};

const PATIENCE: Duration = Duration::from_secs(90);

/// What a broker would advertise if it were old enough to stop at these versions.
pub fn capped(
    mut advertised: ApiVersionsResponseData,
    ceilings: &[(ApiKey, i16)],
) -> ApiVersionsResponseData {
    for api in &mut advertised.api_keys {
        let ceiling = ceilings.iter().find(|(key, _)| *key as i16 == api.api_key);
        api.max_version = api
            .max_version
            .min(ceiling.map_or(i16::MAX, |(_, version)| *version));
    }
    advertised
}

/// Asks `probe` until it has an answer.
async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
