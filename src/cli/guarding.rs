//! Finds the guards of a connection: from the flags, and from each named cluster that it turns out to be.

use std::time::Duration;

use lagtop_client::cluster::{Cluster, Scope, remote::Remote};
use lagtop_watch::reset::Guards;

use super::{Context, cluster_ids::ClusterIds, config::NamedCluster};

/// The dashboard must open on a cluster that is down. One that answers later is watched, and not changed.
const PATIENCE: Duration = Duration::from_secs(3);

impl Context {
    /// `is_this` tells the named clusters that are known to be this one without asking it.
    pub(super) async fn guards_for(
        &self,
        cluster: &dyn Cluster,
        remote: Option<&Remote>,
        is_this: impl Fn(&str, &NamedCluster) -> bool,
    ) -> Guards {
        let mut guards = self.guards();
        let (same, others): (Vec<_>, Vec<_>) = (self.config.clusters.iter())
            .filter(|(_, named)| named.protected || named.read_only)
            .partition(|(name, named)| is_this(name, named));
        for (name, named) in same {
            add(&mut guards, name, named);
        }
        if others.is_empty() {
            return guards;
        }
        let path = &self.paths.cluster_ids;
        let known = ClusterIds::load(path).unwrap_or_else(|error| {
            let advice =
                "which tells guarded clusters by their ids; remove it and open each by name";
            let why = format!("the unreadable {} ({error}), {advice}", path.display());
            guards.read_only.get_or_insert(why);
            ClusterIds::default()
        });
        let mut suspects = Vec::new();
        for (name, named) in others {
            suspects.extend(known.of(name).iter().map(|id| (id, name, named)));
        }
        let found = match suspects.is_empty() {
            true => None,
            false => identify(cluster).await,
        };
        for (id, name, named) in suspects {
            if found.as_ref() == Some(id) {
                add(&mut guards, name, named);
            } else if let Some(remote) = remote {
                let why = format!(
                    "this is the guarded cluster {name} of config.toml; to change it, use --cluster {name}"
                );
                remote.forbid_changes_to(id.clone(), why);
            }
        }
        guards
    }

    /// Has the cluster's id stored under `name` once it is known.
    pub(super) fn remember_id(&self, remote: &Remote, name: &str, named: &NamedCluster) {
        let (path, name) = (self.paths.cluster_ids.clone(), name.to_owned());
        let is_guarded = named.protected || named.read_only;
        remote.on_identified(move |id| match ClusterIds::remember(&path, &name, id) {
            Err(error) if is_guarded => tracing::warn!(
                "cannot update {} ({error}), so the guards of {name} hold only at its own addresses",
                path.display()
            ),
            _ => {}
        });
    }
}

fn add(guards: &mut Guards, name: &str, named: &NamedCluster) {
    guards.protected |= named.protected;
    if named.read_only {
        guards.read_only = Some(format!("read_only in [clusters.{name}] of config.toml"));
    }
}

async fn identify(cluster: &dyn Cluster) -> Option<String> {
    let nothing = Scope {
        groups: Some(Vec::new()),
        topics: Some(Vec::new()),
        ..Scope::default()
    };
    let asked = tokio::time::timeout(PATIENCE, cluster.snapshot(&nothing)).await;
    asked.ok()?.ok()?.cluster_id
}
