//! One poll: a snapshot, then the probes and internal topics that add to it.
//!
//! Each addition reads through an [`Extra`](super::extra::Extra) of its own, and gives what it has so far.

use std::sync::Arc;

use super::{
    activity::ActivityReader,
    probe::{AgeBudget, Prober, probe_all},
};
use crate::{
    common::model::GroupId,
    watch::{
        cluster::{Cluster, ClusterError, Scope},
        lag::{Analyzer, Observation, View},
    },
};

/// Holds what is cached from one poll to the next.
#[derive(Default)]
pub struct Poller {
    prober: Prober,
    activity: ActivityReader,
}

impl Poller {
    /// `focus` and the `last` view decide where the probes are spent.
    pub async fn poll(
        &mut self,
        cluster: &Arc<dyn Cluster>,
        scope: &Scope,
        focus: &[GroupId],
        last: Option<&View>,
    ) -> Result<Observation, ClusterError> {
        let snapshot = cluster.snapshot(scope).await?;
        let probing = self
            .prober
            .probe(cluster, &snapshot, AgeBudget::Watching { focus, last });
        let (probes, activity) = tokio::join!(probing, self.activity.read(cluster, &snapshot));
        Ok(Observation {
            snapshot,
            probes,
            activity,
            offsets_changed: Vec::new(),
        })
    }
}

/// One view of the present. It knows lag but no rates, and ages only when they are asked for.
pub async fn look(
    cluster: &dyn Cluster,
    scope: &Scope,
    with_ages: bool,
) -> Result<View, ClusterError> {
    let snapshot = cluster.snapshot(scope).await?;
    let budget = if with_ages {
        AgeBudget::Everything
    } else {
        AgeBudget::None
    };
    let probes = probe_all(cluster, &snapshot, budget).await;
    Ok(Analyzer::once(&Observation {
        snapshot,
        probes,
        ..Observation::default()
    }))
}
