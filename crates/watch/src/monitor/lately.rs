//! Trouble that ended within the last hour, for someone who opens `why` just after it.
//!
//! A watcher will have kept it. Otherwise the commits that `why` has read show which groups stood still or kept
//! rebalancing, and only those are retraced. So a slowdown that nobody watched is not found.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use lagtop_client::cluster::{Cluster, ClusterError};
use lagtop_common::model::{GroupId, Snapshot, Timestamp};

use super::{
    Ending, Incident, Settings, USUAL_SPAN, as_of::looks_before, incidents::join,
    poller::look_back_keeping, timeline::follow,
};
use crate::{
    lag::{Gap, GroupPast, PAGE_AFTER, Past, View},
    past::{self, Ask, Budget, moment::Memory},
};

const MAX_RETRACED: usize = 10;
/// Of the limit on lookups, one part in so many goes to the pauses, and as much to retracing.
const SHARE: usize = 8;
const A_MOMENT: Duration = Duration::from_millis(1);
/// A group is judged just before its pause ends, and then at these times, to find when it had recovered.
const SECONDS_AFTER: [u64; 6] = [0, 20, 60, 180, 600, 1_800];
const PATIENCE: Duration = Duration::from_secs(5);

/// As [`look_back`](super::look_back), with the incidents that have ended lately, in the order in which they began.
pub async fn look_back_lately(
    cluster: &Arc<dyn Cluster>,
    settings: &Settings,
) -> Result<(View, Vec<Incident>), ClusterError> {
    let (view, snapshot, past) = look_back_keeping(cluster, settings, false).await?;
    let (now, since) = (view.taken_at, view.taken_at - USUAL_SPAN);
    let is_over = |it: &Incident| {
        (it.end).is_some_and(|end| end.how != Ending::Unseen && end.at >= since)
            && it.group.iter().all(|id| settings.scope.covers(id))
    };
    let store = settings.store.as_ref().zip(view.cluster_id.as_ref());
    let mut ended = store.map_or(Vec::new(), |(store, id)| store.incidents(id, since, now));
    ended.retain(is_over);

    let mut suspects = suspects(&**cluster, settings, &view, &snapshot, &past).await;
    suspects.retain(|id, _| ended.iter().all(|it| it.group.as_ref() != Some(id)));
    let mut latest = Vec::from_iter(suspects);
    latest.sort_by_key(|(_, end)| Reverse(*end));
    latest.truncate(MAX_RETRACED);
    let budget = Budget::new(0, settings.past.max_lookups / SHARE, PATIENCE);
    let (cluster, budget) = (&**cluster, budget.part_of(settings.budget.as_ref()));
    let retraced = latest.iter().map(async |(id, end)| {
        let times = SECONDS_AFTER.map(|seconds| *end - A_MOMENT + Duration::from_secs(seconds));
        let mut times = Vec::from_iter(times.into_iter().filter(|at| *at < now));
        let mut ask = Ask {
            groups: vec![id.clone()],
            looks: looks_before(*end).chain(times.iter().copied()).collect(),
            ..Ask::default()
        };
        let mut known = past.groups.get(id)?.clone();
        // Its log ends may not have been looked up until now.
        known.edge.take_if(|edge| edge.why == Gap::OverBudget);
        ask.looks
            .retain(|at| known.edge.is_none_or(|edge| edge.at <= *at));
        let past = &Past {
            groups: [(id.clone(), known)].into(),
            ends: past::read_ends(cluster, &snapshot, &ask, &budget).await,
            ..Past::default()
        };
        let (snapshot, group) = (&snapshot, snapshot.group(id)?);
        let memory = Memory {
            snapshot,
            past,
            group,
            connector: view.group(id)?.connector.as_deref(),
        };
        times.push(now);
        Some(
            follow(cluster, memory, &times, &settings.thresholds, &mut 1)
                .await
                .1,
        )
    });
    let retraced = join_all(retraced).await.into_iter().flatten().flatten();
    ended.extend(retraced.filter(is_over));
    Ok((view, join(ended)))
}

/// Of the groups that are well now, each with the end of its pause or storm.
async fn suspects(
    cluster: &dyn Cluster,
    settings: &Settings,
    view: &View,
    snapshot: &Snapshot,
    past: &Past,
) -> BTreeMap<GroupId, Timestamp> {
    let (since, thresholds) = (view.taken_at - USUAL_SPAN, &settings.thresholds);
    let unusual_pause = |id: &GroupId| {
        let group = view
            .group(id)
            .filter(|it| !it.needs_a_look() && !it.abandoned)?;
        let usual = group.usual.stand.max(group.usual.absence);
        let least = usual.unwrap_or_default().saturating_mul(2).max(PAGE_AFTER);
        Some(group.max_age.unwrap_or(least))
    };
    let budget = Budget::new(0, settings.past.max_lookups / SHARE, PATIENCE);
    let budget = budget.part_of(settings.budget.as_ref());
    let mut suspects =
        past::kept_waiting(cluster, snapshot, past, since, unusual_pause, &budget).await;
    let end_of_storm = |group: &GroupPast| {
        let runs = (group.generations).windows(thresholds.max_rebalances.max(1) as usize);
        let mut spans = runs.map(|run| (run[0].at, run[run.len() - 1].at));
        let is_storm = |(first, last): &(Timestamp, Timestamp)| {
            *last >= since && last.since(*first) <= thresholds.rebalance_window
        };
        Some(spans.rfind(is_storm)?.1 + A_MOMENT * 2)
    };
    let well = past
        .groups
        .iter()
        .filter(|(id, _)| unusual_pause(id).is_some());
    suspects.extend(well.filter_map(|(id, group)| Some((id.clone(), end_of_storm(group)?))));
    suspects
}
