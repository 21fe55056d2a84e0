//! What every command is given: the global flags, the configuration, and the way to a cluster.

use std::{collections::HashSet, ops::Deref, sync::Arc};

use lagtop_watch::{
    monitor::Chronicle,
    reset::{Guards, Journal},
};
use parking_lot::Mutex;

use super::{config::Config, exit::Usage, folder::Opened, options::Options, paths::Paths};

/// Cheap to clone.
#[derive(Clone)]
pub struct Context(Arc<Setup>);

pub struct Setup {
    pub options: Options,
    pub paths: Paths,
    pub config: Config,
    pub(super) chronicles: Mutex<Vec<Chronicle>>,
    pub(super) opened: Mutex<Option<Opened>>,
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
            chronicles: Mutex::default(),
            opened: Mutex::default(),
        })))
    }

    /// One for each `--cluster`, in their order, as if it had been the only one; or else just this one.
    pub fn each_cluster(&self) -> anyhow::Result<Vec<Self>> {
        let names = &self.options.cluster;
        if names.len() < 2 {
            return Ok(vec![self.clone()]);
        }
        let alone = |name: &String| match self.config.clusters.contains_key(name) {
            true => Self::new(Options {
                cluster: vec![name.clone()],
                ..self.options.clone()
            }),
            false => Err(self.no_such_cluster(name)),
        };
        let mut seen = HashSet::new();
        names
            .iter()
            .filter(|name| seen.insert(*name))
            .map(alone)
            .collect()
    }

    pub fn journal(&self) -> Journal {
        Journal::at(self.paths.journal.clone())
    }

    /// The guards that the flags set. A named cluster can add to them.
    pub fn guards(&self) -> Guards {
        Guards {
            read_only: self.options.read_only.then(|| "--read-only".to_owned()),
            protected: false,
        }
    }
}

impl Deref for Context {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.0
    }
}
