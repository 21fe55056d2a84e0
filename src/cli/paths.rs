//! Where lagtop keeps things, by the XDG base directory rules.

use std::path::PathBuf;

use anyhow::Context as _;
use etcetera::{BaseStrategy, base_strategy::Xdg};

#[derive(Debug)]
pub struct Paths {
    pub config_file: PathBuf,
    /// The user's own themes.
    pub themes: PathBuf,
    /// The embedded engine's folder.
    pub data: PathBuf,
    pub journal: PathBuf,
}

impl Paths {
    pub fn find(data_dir: Option<PathBuf>) -> anyhow::Result<Self> {
        let xdg = Xdg::new().context("cannot find your home folder; set HOME")?;
        let config = xdg.config_dir().join("lagtop");
        let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
        Ok(Self {
            config_file: config.join("config.toml"),
            themes: config.join("themes"),
            data: data_dir.unwrap_or_else(|| xdg.data_dir().join("lagtop")),
            journal: state.join("lagtop/journal"),
        })
    }
}
