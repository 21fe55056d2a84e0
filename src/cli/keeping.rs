//! The history store and the silences, for the commands that read or add to them.

use std::{path::PathBuf, sync::Arc};

use lagtop_client::cluster::remote::Remote;
use lagtop_common::disk::RealDisk;
use lagtop_watch::monitor::{Chronicle, Origin, Settings, Silences, Store};

use super::{Connection, Context, cluster_ids::ClusterIds};

impl Context {
    /// `None` with `--no-history`.
    pub fn store(&self) -> Option<Store> {
        let (folder, retention) = (self.paths.history.clone(), self.config.history);
        (!self.options.no_history).then(|| Store::new(Arc::new(RealDisk), folder, retention))
    }

    pub fn silences(&self) -> Silences {
        Silences::new(Arc::new(RealDisk), self.paths.silences.clone())
    }

    fn address_ids(&self) -> PathBuf {
        self.paths.cluster_ids.with_file_name("address-ids.json")
    }

    /// History is kept by cluster id, which a cluster that is down cannot be asked for.
    pub(super) fn remember_address(&self, remote: &Remote, address: String) {
        let path = self.address_ids();
        remote.on_identified(move |id| {
            if let Err(error) = ClusterIds::remember(&path, &address, id) {
                tracing::debug!("cannot update {}: {error}", path.display());
            }
        });
    }

    /// The id that the cluster last answered with.
    pub fn last_id(&self, connection: &Connection) -> Option<String> {
        let path = match self.options.cluster.is_empty() {
            true => self.address_ids(),
            false => self.paths.cluster_ids.clone(),
        };
        let known = ClusterIds::load(&path).ok()?;
        known.of(&connection.name).last().cloned()
    }

    /// What it has taken is written when the command ends.
    pub fn chronicle(&self, cluster: &str, settings: &Settings, origin: Origin) -> Chronicle {
        let chronicle =
            Chronicle::new(settings, self.store(), origin).heeding(self.silences(), cluster);
        self.chronicles.lock().push(chronicle.clone());
        chronicle
    }

    /// Saves and stops what this process has begun.
    pub fn close(&self) -> anyhow::Result<()> {
        let chronicles = std::mem::take(&mut *self.chronicles.lock());
        chronicles.iter().for_each(Chronicle::write);
        self.close_engine()
    }
}
