//! The cluster's time. Only DescribeQuorum tells it: the quorum's leader was last caught up with itself just now.

use std::time::Duration;

use lagtop_common::{
    model::{Timestamp, human},
    wire,
    wire::{
        ApiKey,
        messages::{
            DescribeQuorumRequestData,
            describe_quorum_request::{PartitionData, TopicData},
        },
    },
};
use tokio::time::{Instant, timeout};

use super::Remote;
use crate::cluster::Skew;

const METADATA_LOG: &str = "__cluster_metadata";
const FIRST_VERSION_WITH_TIMES: i16 = 1;
/// No verdict turns on less.
const SLIGHT: Duration = Duration::from_secs(5);
/// The broker forwards the question, and would wait for long if there is no controller.
const PATIENCE: Duration = Duration::from_secs(1);
/// Someone who is told that their clock is wrong will set it.
const RECHECK_AFTER: Duration = Duration::from_secs(10);

/// With the time when it was measured.
pub type Measured = Option<(Skew, Instant)>;

impl Remote {
    /// Asks once, and again only while the clocks differ: every denial is a line in the broker's audit log.
    pub(super) async fn measure_skew(&self) -> Skew {
        let mut last = self.skew.lock().await;
        if let Some((skew, at)) = *last
            && (skew == Skew::default() || at.elapsed() < RECHECK_AFTER)
        {
            return skew;
        }
        let asked_at = Timestamp::now();
        let Ok(Some(told)) = timeout(PATIENCE, self.cluster_time()).await else {
            let known = last.map(|(skew, _)| skew).unwrap_or_default();
            return last.insert((known, Instant::now())).0;
        };
        // The answer is of some moment in between, however long this process was held up.
        let now = told.max(asked_at).min(Timestamp::now());
        let apart = told.since(now).max(now.since(told));
        let mut skew = Skew::default();
        if apart > SLIGHT {
            skew = Skew::of(told.0.saturating_sub(now.0));
            if last.is_none() {
                let way = if told > now { "behind" } else { "ahead of" };
                let apart = human::roughly(apart);
                tracing::warn!(
                    "this machine's clock is {apart} {way} the cluster's; ages allow for that, and times are this machine's"
                );
            }
        }
        last.insert((skew, Instant::now())).0
    }

    async fn cluster_time(&self) -> Option<Timestamp> {
        let broker = self.topology.lock().favourite.clone()?;
        let mut lease = broker.lease().await.ok()?;
        if !lease.supports(ApiKey::DescribeQuorum, FIRST_VERSION_WITH_TIMES) {
            return None;
        }
        let log = TopicData::default()
            .with_topic_name(wire::string(METADATA_LOG))
            .with_partitions(vec![PartitionData::default()]);
        let request = DescribeQuorumRequestData::default().with_topics(vec![log]);
        let reply = lease.ask(&request).await.ok()?;
        let quorum = reply.topics.first()?.partitions.first()?;
        let mut voters = quorum.current_voters.iter();
        let leader = voters.find(|voter| voter.replica_id == quorum.leader_id)?;
        Some(Timestamp(leader.last_caught_up_timestamp)).filter(|at| at.0 > 0)
    }
}
