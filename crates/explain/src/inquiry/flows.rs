//! Past log ends and the latest commits of the groups that read too slowly.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::OFFSETS_TOPIC;
use lagtop_watch::{
    lag::{GroupView, Past},
    past::{self, Ask, Budget, Limits},
};

use super::PATIENCE;
use crate::cause::{PACE_WINDOWS, looks_over};

/// Of the `[past]` limits, an inquiry takes one part in this many.
const SHARE: usize = 2;
/// Where lookups are short, the times are thinned to one in so many; after that, groups are left out.
const THINNEST: usize = 3;
/// A window begins at a commit, which may come this long before it.
const LEAD: Duration = Duration::from_secs(15);

/// Each group comes with the time over which its log ends are wanted. They share the requests.
pub async fn gather(
    cluster: &dyn Cluster,
    groups: &[(&GroupView, Duration)],
    limits: Limits,
    whole: Option<&Arc<Budget>>,
) -> Option<Past> {
    let looks = looks_over(groups.iter().map(|(_, span)| *span).max()?);
    let ids = Vec::from_iter(groups.iter().map(|(group, _)| group.id.clone()));
    let scope = Scope::of(ids.clone(), vec![OFFSETS_TOPIC.into()]);
    let snapshot = &cluster.snapshot(&scope).await.ok()?;
    let budget = Budget::new(limits.bytes() / SHARE, limits.max_lookups / SHARE, PATIENCE);
    let budget = budget.part_of(whole);
    let (now, lookups) = (snapshot.taken_at, budget.lookups());
    let rows = groups.iter().flat_map(|(group, _)| &group.partitions);
    let partitions = BTreeSet::from_iter(rows.map(|row| &row.partition)).len();
    let one_in = (looks.len() * partitions).div_ceil(lookups.max(1));
    let looks = looks.into_iter().step_by(one_in.clamp(1, THINNEST));
    let ends = Ask {
        groups: ids.clone(),
        looks: looks.map(|ago| now - ago).collect(),
        ..Ask::default()
    };
    let commits = Ask {
        groups: ids,
        since: now - PACE_WINDOWS[0] - LEAD,
        ..Ask::default()
    };
    let (past, ends) = tokio::join!(
        past::read(cluster, snapshot, &commits, &budget),
        past::read_ends(cluster, snapshot, &ends, &budget)
    );
    Some(Past { ends, ..past })
}
