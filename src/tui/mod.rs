//! The dashboard.
//!
//! `update` is pure, drawing changes nothing, and the runtime does all I/O. Drawing never waits for
//! the network: it shows the monitor's last view.

mod config;
mod session;

use std::{path::Path, sync::Arc};

pub use config::{Config, Keys};
pub use session::{ClusterOpener, DemoAction, DemoControls, Session};

/// Why the dashboard could not start or go on. The text names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A dashboard whose terminal, themes and keys have been checked.
#[derive(Default)]
pub struct Dashboard {
    opener: Option<Arc<dyn ClusterOpener>>,
    demo: Option<Arc<dyn DemoControls>>,
}

impl Dashboard {
    /// Call this before starting an engine, so that a broken theme costs nothing.
    pub fn new(
        _config: &Config,
        _keys: &Keys,
        _theme_folder: Option<&Path>,
    ) -> Result<Self, Error> {
        Ok(Self::default())
    }

    pub fn with_opener(mut self, opener: Arc<dyn ClusterOpener>) -> Self {
        self.opener = Some(opener);
        self
    }

    pub fn with_demo(mut self, demo: Arc<dyn DemoControls>) -> Self {
        self.demo = Some(demo);
        self
    }

    /// Returns when the user quits or a signal asks to, with the terminal restored.
    pub async fn run(self, _session: Session) -> Result<(), Error> {
        Err(Error("the dashboard is not built yet".to_owned()))
    }
}
