//! Joins what the store has kept to what the cluster remembers. Both calls block.

use std::collections::{BTreeMap, BTreeSet};

use lagtop_client::cluster::Scope;
use lagtop_common::model::{GroupId, GroupState, Timestamp};

use super::{
    Line, MAX_GROUPS, Point, Timeline,
    incidents::{Incident, join},
    store::{Grid, Seen, Store},
};
use crate::{
    lag::{Bound, Gap, GroupView, Severity, Total, Verdict, View},
    past::moment::Blank,
};

impl Store {
    /// A point that was watched becomes the highest lag up to the next point. Returns how many
    /// incidents are kept from before `since`, and so left out.
    pub fn add_to_timeline(
        &self,
        timeline: &mut Timeline,
        scope: &Scope,
        since: Timestamp,
    ) -> usize {
        let Some(cluster) = &timeline.cluster_id else {
            return 0;
        };
        let mut kept = self.incidents(cluster, Timestamp::default(), Timestamp::now());
        kept.retain(|it| it.began.at <= timeline.until);
        kept.retain(|it| it.group.iter().all(|id| scope.covers(id)));
        let is_earlier = |it: &mut Incident| !it.touches(since, timeline.until);
        let earlier = kept.extract_if(.., is_earlier).count();

        // A group that has been deleted since is worth a line if it was asked for, or in trouble.
        let mut groups = BTreeSet::from_iter(timeline.lines.iter().map(|it| it.group.clone()));
        let troubled = kept.iter().filter_map(|it| it.group.as_ref());
        let more = scope.filter.named.iter().chain(troubled).take(MAX_GROUPS);
        groups.extend(more.cloned());
        // Without the cluster, only the store knows which groups there were.
        let is_alone = timeline.recalled.is_none();
        self.add_lag(timeline, |id| {
            groups.contains(id) || (is_alone && scope.covers(&id.into()))
        });
        kept.append(&mut timeline.incidents);
        timeline.incidents = join(kept);
        earlier
    }

    pub(super) fn add_lag(&self, timeline: &mut Timeline, wanted: impl Fn(&str) -> bool) {
        let Some(cluster) = &timeline.cluster_id else {
            return;
        };
        let grid = Grid {
            start: timeline.times[0],
            step: timeline.step,
            cells: timeline.times.len() as u32,
        };
        let lag = self.lag(cluster, grid, wanted);
        let blank = match timeline.recalled {
            Some(_) => Blank::Gap(Gap::Recreated),
            None => Blank::Unavailable,
        };
        for group in lag.groups() {
            let place = timeline.lines.binary_search_by(|it| it.group.cmp(group));
            if place.is_err() && timeline.recalled.is_none() && timeline.lines.len() >= MAX_GROUPS {
                timeline.left_out += 1;
                continue;
            }
            let place = place.unwrap_or_else(|place| {
                let points = timeline.times.iter().map(|&at| Point {
                    at,
                    lag: Err(blank),
                    is_observed: false,
                });
                let (group, points) = (group.clone(), points.collect());
                timeline.lines.insert(place, Line { group, points });
                place
            });
            let points = timeline.lines[place].points.iter_mut();
            for point in points.filter(|point| !point.is_observed) {
                let moment = point.at..Grid::moment(point.at).end();
                if let Some(seen) = lag.over(point.records(), group, moment) {
                    (point.lag, point.is_observed) = (Ok((seen.lag, seen.precision)), true);
                }
            }
        }
    }

    /// Gives a rebuilt view the groups that it lacks, and the verdicts that only watching could give.
    pub fn add_to_moment(
        &self,
        view: &mut View,
        blanks: &mut BTreeMap<GroupId, Blank>,
        scope: &Scope,
    ) {
        let (Some(cluster), at) = (&view.cluster_id, view.taken_at) else {
            return;
        };
        let grid = Grid::moment(at);
        let lag = self.lag(cluster, grid, |id| scope.covers(&id.into()));
        let incidents = self.incidents(cluster, at, Timestamp::now());
        let held = incidents.iter().filter(|it| it.touches(at, at));
        let held = held.filter_map(|it| Some((it.group.as_ref()?, it)));
        let held: BTreeMap<_, _> = held.filter(|(id, _)| scope.covers(id)).collect();
        for id in BTreeSet::from_iter(lag.groups().chain(held.keys().copied())) {
            let group = as_kept(id, lag.seen(id, at..grid.end()), held.get(id).copied());
            match view.groups.binary_search_by(|it| it.id.cmp(id)) {
                Err(place) => view.groups.insert(place, group),
                Ok(place) => {
                    let rebuilt = &mut view.groups[place];
                    let is_news = rebuilt.verdict == Verdict::Unknown || group.is_problem();
                    let is_known = group.verdict != Verdict::Unknown;
                    // An incident spans the well moments between its troubles.
                    let has_lag = rebuilt.total.lag != Some(0) || !group.is_problem();
                    if is_news && is_known && has_lag && rebuilt.trouble_began().is_none() {
                        (rebuilt.verdict, rebuilt.began) = (group.verdict, group.began);
                        (rebuilt.evidence, rebuilt.suspect) = (group.evidence, false);
                    }
                }
            }
            let cause = held.get(id).and_then(|it| it.cause());
            let group = view.groups.iter_mut().find(|it| it.id == *id);
            if let Some((group, cause)) = group.filter(|it| it.is_problem()).zip(cause) {
                (group.notes).push(format!("{cause} (as found during the incident)"));
            }
            blanks.remove(id);
        }
    }
}

fn as_kept(id: &GroupId, seen: Option<Seen>, incident: Option<&Incident>) -> GroupView {
    // A cell can be much longer than the trouble in it, so only an incident says that there was any.
    let is_trouble = |verdict: &Verdict| verdict.severity() >= Severity::Warning;
    let verdict = seen.map(|seen| seen.verdict);
    let verdict = verdict.filter(|it| !is_trouble(it) || incident.is_some());
    let incident = incident.filter(|_| seen.is_none_or(|seen| is_trouble(&seen.verdict)));
    let evidence = incident.map(|it| format!("later in this incident, {}", it.evidence));
    let precision = seen.map_or(Bound::Exact, |seen| seen.precision);
    GroupView {
        id: id.clone(),
        state: GroupState::Unknown,
        verdict: (verdict.or(incident.map(|it| it.verdict))).unwrap_or_default(),
        began: incident.map(|it| it.began).unwrap_or_default(),
        total: Total {
            lag: seen.map(|seen| seen.lag),
            // How many is not kept.
            unknown_partitions: matches!(precision, Bound::AtLeast | Bound::About).into(),
        },
        some_may_overcount: matches!(precision, Bound::AtMost | Bound::About),
        evidence: evidence.unwrap_or_else(|| "as it was watched at the time".to_owned()),
        notes: vec!["from the kept history, which holds no partitions or members".to_owned()],
        ..GroupView::default()
    }
}
