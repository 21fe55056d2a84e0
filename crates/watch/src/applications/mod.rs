//! Reads what applications leave in the cluster: the states of connectors, and who writes a silent topic.
//!
//! A cluster without Kafka Connect, on which no topic has fallen silent, is asked nothing.

mod connect;
#[cfg(test)]
mod tests;
mod writers;

use std::{collections::BTreeMap, sync::Arc};

use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::{GroupId, Snapshot};
use parking_lot::Mutex;

use self::writers::Writers;
use super::lag::{Applications, Connector, View};

/// Clones share what has been read. Each read decides at once what it needs, and borrows nothing while it runs.
#[derive(Clone, Default)]
pub struct ApplicationReader(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    connect: connect::Watch,
    writers: Writers,
}

/// For a command that looks once.
pub async fn connectors(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    scope: &Scope,
) -> BTreeMap<GroupId, Arc<Connector>> {
    let mut watch = connect::Watch::default();
    if let Some(mut round) = watch.next_round(snapshot, scope) {
        round.read(cluster).await;
        watch.take(round);
    }
    watch.known(snapshot, scope).0
}

impl ApplicationReader {
    /// What is known of the groups in this snapshot.
    pub fn known(&self, snapshot: &Snapshot, scope: &Scope) -> Applications {
        let Known { connect, writers } = &mut *self.0.lock();
        let (connectors, mut written) = connect.known(snapshot, scope);
        for (topic, proven) in writers.known() {
            written
                .entry(topic.clone())
                .or_default()
                .extend_from_slice(proven);
        }
        Applications {
            connectors,
            writers: written,
        }
    }

    /// Whether there are connectors whose states have yet to be read. Until then a paused one seems stalled.
    pub fn is_starting(&self) -> bool {
        self.0.lock().connect.is_starting()
    }

    pub fn read_connectors(
        &self,
        cluster: &Arc<dyn Cluster>,
        snapshot: &Snapshot,
        scope: &Scope,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let mut round = self.0.lock().connect.next_round(snapshot, scope)?;
        let (cluster, known) = (cluster.clone(), self.0.clone());
        Some(async move {
            round.read(&*cluster).await;
            known.lock().connect.take(round);
        })
    }

    pub fn read_writers(
        &self,
        cluster: &Arc<dyn Cluster>,
        view: &View,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let search = self.0.lock().writers.next_search(view)?;
        let (cluster, known) = (cluster.clone(), self.0.clone());
        Some(async move {
            let found = search.run(&*cluster).await;
            known.lock().writers.take(&search, found);
        })
    }
}
