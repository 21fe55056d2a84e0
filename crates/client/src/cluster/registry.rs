//! A cluster's schema registry, as far as a reader needs it.

use async_trait::async_trait;
use bytes::Bytes;

/// Each names the registry, the cause and the next step.
#[derive(Debug)]
pub enum RegistryError {
    /// Asking for another schema would go no better.
    Outage(String),
    /// Only this schema cannot be had.
    Schema(String),
}

#[async_trait]
pub trait Registry: Send + Sync {
    /// The body at a path such as `/schemas/ids/7`, or `None` if the registry has nothing there.
    async fn get(&self, path: &str) -> Result<Option<Bytes>, RegistryError>;
}
