//! Picks the backend: a Kafka cluster, a lagtop that serves the data folder, or the folder itself.

use std::{net::SocketAddr, sync::Arc};

use super::Context;
use crate::{cluster::Cluster, reset::Changer};

/// A cluster, with what the flags and `config.toml` say about it.
#[derive(Clone)]
pub struct Connection {
    /// For people: the name from `config.toml`, or else the address or folder.
    pub name: String,
    pub cluster: Arc<dyn Cluster>,
    /// Holds the guards too.
    pub changer: Changer,
    pub colour: Option<String>,
    /// Where clients reach the engine, if this process serves it.
    pub listening: Option<SocketAddr>,
}

impl Context {
    /// The chosen cluster, for a command that does one thing. A data folder must exist.
    pub async fn connect(&self) -> anyhow::Result<Connection> {
        anyhow::bail!("no backend is built yet")
    }

    /// Like [`Self::connect`], but a missing data folder is created.
    pub async fn connect_or_create(&self) -> anyhow::Result<Connection> {
        self.connect().await
    }

    /// Like [`Self::connect_or_create`], but an engine opened here also listens.
    pub async fn connect_or_serve(&self) -> anyhow::Result<Connection> {
        self.connect().await
    }

    /// A cluster from `config.toml`.
    pub async fn connect_to(&self, _name: &str) -> anyhow::Result<Connection> {
        self.connect().await
    }

    /// Stops the engine that this process opened, if any, and syncs what it holds.
    pub(super) async fn close(&self) -> anyhow::Result<()> {
        Ok(())
    }
}
