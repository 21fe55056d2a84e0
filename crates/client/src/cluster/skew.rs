//! The cluster's times by this machine's clock.
//!
//! On a laptop that is five minutes fast, every commit would seem to have stood for five minutes. So what judges
//! reads through these functions. What shows or copies records does not.

use lagtop_common::model::{Isolation, Offset, Timestamp, TopicPartition, Unknown};

use super::{Cluster, ClusterError, Fetched, Read};

/// How far the cluster's clock is ahead of this machine's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skew {
    millis: i64,
}

impl Skew {
    pub fn of(millis: i64) -> Self {
        Self { millis }
    }

    pub fn to_cluster(self, local: Timestamp) -> Timestamp {
        Timestamp(local.0.saturating_add(self.millis))
    }

    pub fn to_local(self, of_cluster: Timestamp) -> Timestamp {
        Timestamp(of_cluster.0.saturating_sub(self.millis))
    }
}

pub async fn read_locally(
    cluster: &dyn Cluster,
    reads: &[Read],
    isolation: Isolation,
) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError> {
    let (answers, skew) = tokio::join!(cluster.read(reads, isolation), cluster.skew());
    let mut answers = answers?;
    for record in answers.iter_mut().flatten().flat_map(|it| &mut it.records) {
        record.timestamp = record.timestamp.map(|at| skew.to_local(at));
    }
    Ok(answers)
}

pub async fn offsets_at_locally(
    cluster: &dyn Cluster,
    mut places: Vec<(TopicPartition, Timestamp)>,
) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
    let skew = cluster.skew().await;
    for (_, time) in &mut places {
        *time = skew.to_cluster(*time);
    }
    let mut answers = cluster.offsets_at_each(&places).await?;
    for (_, stamp) in answers.iter_mut().flatten().flatten() {
        *stamp = skew.to_local(*stamp);
    }
    Ok(answers)
}
