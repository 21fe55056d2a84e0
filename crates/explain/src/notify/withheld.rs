//! Tells a group or topic that is gone from one that the cluster no longer shows.
//!
//! Listings leave out what is denied, and Event Hubs leaves out stopped groups. Only a question by name tells.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::{GroupId, Snapshot, Unknown, text::printable};
use lagtop_watch::{
    lag::{GroupView, Lag, View},
    monitor::Incident,
};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(5);

/// Of the groups that are named or in trouble, those that cannot be seen, and why.
pub async fn find(
    cluster: Option<&dyn Cluster>,
    scope: &Scope,
    view: &View,
    all: &[Arc<Incident>],
) -> BTreeMap<GroupId, String> {
    let open = all.iter().filter(|it| it.end.is_none());
    let troubled = Vec::from_iter(open.filter_map(|it| Some((it.group.as_ref()?, it))));
    let ids = (scope.filter.named.iter()).chain(troubled.iter().map(|it| it.0));
    let denied = ids.filter_map(|id| Some((id.clone(), denial(view.group(id)?)?)));
    let mut withheld = BTreeMap::from_iter(denied);
    // One that is in trouble is asked for below, and is missed here once its incident has ended.
    let is_absent = |id: &&GroupId| {
        view.group(id).is_none() && !all.iter().any(|it| it.group.as_ref() == Some(*id))
    };
    let absent = scope.filter.named.iter().filter(is_absent);
    let why = "the cluster shows no such group; check the name after --group";
    withheld.extend(absent.map(|id| (id.clone(), why.to_owned())));

    let (mut vanished, mut topics) = (Vec::new(), BTreeSet::new());
    for (id, incident) in troubled {
        let is_whole = (view.group(id)).is_some_and(|it| !incident.has_lost_a_topic(it));
        if !is_whole && scope.covers(id) && view.gaps.is_empty() {
            vanished.push((id, incident));
            topics.extend(incident.topics.iter().cloned());
        }
    }
    let Some(cluster) = cluster.filter(|_| !vanished.is_empty()) else {
        return withheld;
    };
    let groups = vanished.iter().map(|it| it.0.clone()).collect();
    let asked = Scope::of(groups, Vec::from_iter(topics));
    let answer = timeout(PATIENCE, cluster.snapshot(&asked)).await;
    for (id, incident) in vanished {
        let why = match &answer {
            Ok(Ok(snapshot)) => reason(id, incident, view, snapshot),
            Ok(Err(error)) => Some(printable(&error.to_string()).into_owned()),
            Err(_) => Some("the cluster does not say whether it still exists".to_owned()),
        };
        withheld.extend(why.map(|why| (id.clone(), why)));
    }
    withheld
}

fn denial(group: &GroupView) -> Option<String> {
    let read = group.partitions.iter().filter(|row| !row.no_longer_read);
    let rows = read.filter_map(|row| match &row.lag {
        Lag::Unknown(why) => Some(why),
        _ => None,
    });
    let mut all = group.unknown.iter().chain(rows);
    (all.find(|why| matches!(why, Unknown::Denied(_)))).map(Unknown::to_string)
}

/// `None` if what the view lacks is really gone.
pub(super) fn reason(
    id: &GroupId,
    incident: &Incident,
    view: &View,
    asked: &Snapshot,
) -> Option<String> {
    let group = asked.group(id)?;
    let topics = (incident.topics.iter()).filter_map(|name| asked.unknown_topics.get(name));
    let mut unknown = group.unknown.iter().chain(topics);
    let why = unknown.find(|why| **why != Unknown::Missing);
    let unlisted = "the cluster does not list it; name it with --group";
    (why.map(Unknown::to_string)).or_else(|| view.group(id).is_none().then(|| unlisted.to_owned()))
}
