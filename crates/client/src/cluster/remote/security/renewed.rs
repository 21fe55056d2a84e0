//! A credential that expires: fetched on demand, shared by all connections, replaced in good time.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

use crate::cluster::ClusterError;

/// For a credential that does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(60);
const MAX_LIFETIME: Duration = Duration::from_hours(24);
/// Spares the issuer one request for each broker when it is failing.
const FAILURE_MEMORY: Duration = Duration::from_secs(1);

/// A credential, and its lifetime if that is known.
pub type Fetched<T> = Result<(T, Option<Duration>), ClusterError>;

/// The last outcome, and until when it stands.
pub struct Renewed<T>(Mutex<Option<(Result<T, ClusterError>, Instant)>>);

impl<T: Clone> Renewed<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `fetch` runs only if nothing is held that still stands.
    pub async fn get(&self, fetch: impl Future<Output = Fetched<T>>) -> Result<T, ClusterError> {
        let mut held = self.0.lock().await;
        if let Some((outcome, until)) = &*held
            && Instant::now() < *until
        {
            return outcome.clone();
        }
        let (outcome, keep) = match fetch.await {
            // Sooner than a session is renewed, so that a renewal never presents what it began with.
            Ok((credential, lifetime)) => {
                let lifetime = lifetime.unwrap_or(ASSUMED_LIFETIME).min(MAX_LIFETIME);
                (Ok(credential), lifetime / 2)
            }
            Err(why) => (Err(why), FAILURE_MEMORY),
        };
        *held = Some((outcome.clone(), Instant::now() + keep));
        outcome
    }

    /// A broker refused it, so the next login gets another.
    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}
