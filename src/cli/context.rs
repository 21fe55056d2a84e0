//! What every command is given: the global flags, the configuration, and the way to a cluster.

use std::{ops::Deref, sync::Arc};

use super::{config::Config, exit::Usage, options::Options, paths::Paths};

/// Cheap to clone.
#[derive(Clone)]
pub struct Context(Arc<Setup>);

pub struct Setup {
    pub options: Options,
    pub paths: Paths,
    pub config: Config,
}

impl Context {
    pub(super) fn new(options: Options) -> anyhow::Result<Self> {
        options.check().map_err(Usage)?;
        let paths = Paths::find(options.data_dir.clone())?;
        let config = Config::load(&paths.config_file)?;
        Ok(Self(Arc::new(Setup {
            options,
            paths,
            config,
        })))
    }
}

impl Deref for Context {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.0
    }
}
