//! Past log ends and the latest commits of the groups that read too slowly.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use futures_util::{StreamExt, stream};

use super::{GROUPS_AT_ONCE, PATIENCE};
use crate::{
    common::model::{GroupId, OFFSETS_TOPIC, TopicPartition},
    watch::{
        cause::PACE_WINDOWS,
        cluster::{Cluster, Scope},
        lag::{GroupPast, PastEnd},
        past::{self, Ask, Budget, Limits},
    },
};

const LOOKS: u32 = 32;
/// Of the `[past]` limits, an inquiry takes one part in this many.
const SHARE: usize = 4;
/// A window begins at a commit, which may come this long before it.
const LEAD: Duration = Duration::from_secs(15);

type Flow = (GroupPast, BTreeMap<TopicPartition, Vec<PastEnd>>);

/// Each group comes with the time over which its log ends are wanted.
pub async fn gather(
    cluster: &dyn Cluster,
    groups: &[(&GroupId, Duration)],
    limits: Limits,
) -> HashMap<GroupId, Flow> {
    let ids = Vec::from_iter(groups.iter().map(|(id, _)| (*id).clone()));
    if ids.is_empty() {
        return HashMap::new();
    }
    let scope = Scope {
        groups: Some(ids.clone()),
        topics: Some(vec![OFFSETS_TOPIC.into()]),
        ..Scope::default()
    };
    let Ok(snapshot) = cluster.snapshot(&scope).await else {
        return HashMap::new();
    };
    let (snapshot, now) = (&snapshot, snapshot.taken_at);
    let lookups = limits.max_lookups / SHARE / (groups.len() + 1);
    let commits = Ask {
        groups: ids.clone(),
        since: now - PACE_WINDOWS[0] - LEAD,
        ..Ask::default()
    };
    let ends = groups.iter().map(|(id, span)| {
        let ask = Ask {
            groups: vec![(*id).clone()],
            looks: (1..=LOOKS).map(|it| now - *span / LOOKS * it).collect(),
            ..Ask::default()
        };
        let budget = Budget::new(0, lookups, PATIENCE);
        async move { past::read_ends(cluster, snapshot, &ask, &budget).await }
    });
    let ends = stream::iter(Vec::from_iter(ends)).buffered(GROUPS_AT_ONCE);
    let budget = Budget::new(limits.bytes() / SHARE, lookups, PATIENCE);
    let (mut past, ends) = tokio::join!(
        past::read(cluster, snapshot, &commits, &budget),
        ends.collect::<Vec<_>>()
    );
    let flow = |(id, ends)| {
        let commits = past.groups.remove(&id).unwrap_or_default();
        (id, (commits, ends))
    };
    ids.into_iter().zip(ends).map(flow).collect()
}
