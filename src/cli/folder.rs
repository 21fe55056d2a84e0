//! The embedded backend: a lagtop that serves the data folder, or an engine opened in this process.

use super::{Connection, Context};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Existing,
    /// A missing folder is created.
    Any,
    /// A missing folder is created, and clients can connect.
    Served,
}

impl Context {
    pub(super) async fn open_folder(&self, _need: Need) -> anyhow::Result<Connection> {
        anyhow::bail!("the embedded engine is not built yet; use -b")
    }

    pub fn creates_topics_on_first_use(&self) -> bool {
        !self.options.is_remote()
    }

    /// Stops the engine that this process opened, if any, and syncs what it holds.
    pub(super) async fn close(&self) -> anyhow::Result<()> {
        Ok(())
    }
}
