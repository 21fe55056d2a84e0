//! A cluster's schema registry, as far as a reader needs it.

use async_trait::async_trait;
use bytes::Bytes;

#[async_trait]
pub trait Registry: Send + Sync {
    /// The body at a path such as `/schemas/ids/7`, or `None` if the registry has nothing there.
    /// An error names the registry, the cause and the next step.
    async fn get(&self, path: &str) -> Result<Option<Bytes>, String>;
}
