//! The dashboard.
//!
//! `update` is pure, drawing changes nothing, and the runtime does all I/O. Drawing never waits for
//! the network: it shows the monitor's last view.

mod action;
mod config;
mod keymap;
mod layout;
mod runtime;
mod screens;
mod session;
mod state;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod widgets;

use std::{
    io::{self, IsTerminal},
    path::Path,
    sync::Arc,
};

pub use config::{Config, Keys};
use keymap::Keymap;
use lagtop_explain::cause::Diagnosis;
use lagtop_watch::lag::{GroupView, View};
pub use runtime::warnings::Notices;
pub use session::{ClusterOpener, DemoAction, DemoControls, Session};
pub use theme::parse_color;
use theme::{ColorSupport, Themes};

/// Writes one group's trouble on the named cluster as Markdown. Reports use the dashboard's chart, so it cannot name them.
pub type Ticket = fn(&str, &View, &GroupView, Option<&Diagnosis>) -> String;

/// Why the dashboard could not start or go on. The text names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A dashboard whose terminal, themes and keys have been checked.
pub struct Dashboard {
    themes: Themes,
    keymap: Keymap,
    colors: ColorSupport,
    ascii: bool,
    mouse: bool,
    ticket: Ticket,
    warnings: tokio::sync::mpsc::Receiver<String>,
    opener: Option<Arc<dyn ClusterOpener>>,
    demo: Option<Arc<dyn DemoControls>>,
}

impl Dashboard {
    /// Call this before starting an engine, so that a broken theme costs nothing.
    pub fn new(
        config: &Config,
        keys: &Keys,
        theme_folder: &Path,
        ticket: Ticket,
    ) -> Result<Self, Error> {
        let colors = ColorSupport::detect(variable);
        let themes =
            Themes::load(config.theme.as_deref(), Some(theme_folder), colors).map_err(Error)?;
        let keymap = Keymap::new(keys).map_err(|cause| Error(format!("config.toml: {cause}")))?;
        let is_dumb = variable("TERM").is_some_and(|name| name == "dumb");
        if is_dumb || !io::stdout().is_terminal() || !io::stdin().is_terminal() {
            return Err(Error(
                "the dashboard needs a terminal; `lagtop lag` prints the same rows as text".into(),
            ));
        }
        Ok(Self {
            themes,
            keymap,
            colors,
            ascii: config.ascii.unwrap_or_else(lacks_unicode),
            mouse: config.mouse,
            ticket,
            warnings: runtime::warnings::capture(),
            opener: None,
            demo: None,
        })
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
    pub async fn run(self, session: Session) -> Result<(), Error> {
        let outcome = runtime::run(self, session).await;
        outcome.map_err(|error| Error(format!("the dashboard stopped: {error}")))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// With no locale at all, as in most containers, the terminal is far more likely than not to do UTF-8.
fn lacks_unicode() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .find_map(variable);
    let is_legacy = |locale: String| {
        let locale = locale.to_lowercase();
        locale == "c" || locale == "posix" || (locale.contains('.') && !locale.contains("utf"))
    };
    locale.is_some_and(is_legacy)
        || variable("TERM").is_some_and(|name| name == "linux" || name.starts_with("vt"))
}
