//! Follows a cluster's internal topics for what polls cannot see: rebalances, and when groups commit.
//!
//! This is an extra. It reads within a budget, jumps ahead when it cannot keep up, and skips what it
//! does not understand; lag never depends on it.

mod follower;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use lagtop_client::cluster::Cluster;
use lagtop_common::{
    format::offsets_topic::Change,
    model::{Certainty, EVENTS_TOPIC, GroupId, OFFSETS_TOPIC, Snapshot, Timestamp},
};
use parking_lot::Mutex;

use self::follower::Follower;
use super::extra::Extra;
use crate::{
    lag::{Activity, Generation},
    past::{
        classic_generation,
        offsets_reader::{Note, What},
    },
};

/// Older commits than the last poll are backlog and count toward no rate, give or take the broker's clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// For each group, while the reader is behind.
const HELD_GENERATIONS: usize = 100;

#[derive(Default)]
pub struct ActivityReader {
    reads: Extra,
    /// Of the engine's events, and of the offsets topic.
    followers: Arc<tokio::sync::Mutex<[Follower; 2]>>,
    inbox: Arc<Mutex<Inbox>>,
    last_poll: Option<Timestamp>,
    /// Polls have inferred the rebalances between these times, so the log must not report them again.
    inferred: Option<(Timestamp, Timestamp)>,
    /// Generations from before that, held until the reader has caught up.
    backlog: BTreeMap<GroupId, Vec<Generation>>,
}

/// What has been read and not yet handed to a poll.
#[derive(Default)]
struct Inbox {
    activity: Activity,
    /// How completely rebalances had been read as of the poll that started the last round.
    source: Option<(Certainty, Timestamp)>,
    /// Groups whose latest record of members could not be read.
    unreadable: BTreeSet<GroupId>,
}

impl ActivityReader {
    pub async fn read(&mut self, cluster: &Arc<dyn Cluster>, snapshot: &Snapshot) -> Activity {
        let now = snapshot.taken_at;
        let last_poll = self.last_poll.replace(now).unwrap_or(now);
        let [events_topic, offsets_topic] =
            [EVENTS_TOPIC, OFFSETS_TOPIC].map(|it| snapshot.only_topic(it));
        let (cluster, followers) = (cluster.clone(), self.followers.clone());
        let inbox = self.inbox.clone();
        let round = async move {
            let [events, offsets] = &mut *followers.lock().await;
            let (new_events, new_offsets) = tokio::join!(
                events.follow(&*cluster, &events_topic),
                offsets.follow(&*cluster, &offsets_topic)
            );
            let mut inbox = inbox.lock();
            inbox.source = None;
            if !events_topic.topics.is_empty() && events.is_trusted(now) {
                inbox.source = Some((Certainty::Exact, now));
                let rebalances = new_events.into_iter().flat_map(|piece| piece.rebalances);
                inbox.activity.rebalances.extend(rebalances);
            } else if offsets.is_trusted(now) && offsets.is_caught_up {
                inbox.source = Some((Certainty::Logged, now));
            }
            for note in new_offsets.into_iter().flat_map(|piece| piece.notes) {
                add(&mut inbox, note, last_poll);
            }
        };
        self.reads.offer(round).await;

        let (mut activity, source) = {
            let mut inbox = self.inbox.lock();
            (std::mem::take(&mut inbox.activity), inbox.source)
        };
        // The engine's events carry their own times, so they may come late.
        let is_current = |(it, as_of): &(_, _)| *it == Certainty::Exact || *as_of >= last_poll;
        activity.source = source.filter(is_current).map(|(certainty, _)| certainty);
        self.sift_generations(&mut activity, last_poll, now);
        self.inbox.lock().leave_to_polls(&mut activity, snapshot);
        activity
    }

    /// Leaves each rebalance to be reported once: by the log, or by the polls that stood in for it.
    fn sift_generations(&mut self, activity: &mut Activity, last_poll: Timestamp, now: Timestamp) {
        if activity.source != Some(Certainty::Logged) {
            let from = self.inferred.map_or(last_poll, |(from, _)| from);
            self.inferred = Some((from, now));
        }
        let is_news =
            |it: &Generation| (self.inferred).is_none_or(|(from, to)| it.at <= from || it.at > to);
        for (group, mut generations) in std::mem::take(&mut activity.generations) {
            generations.retain(is_news);
            if !generations.is_empty() {
                self.backlog.entry(group).or_default().extend(generations);
            }
        }
        match activity.source {
            Some(Certainty::Logged) => {
                activity.generations = std::mem::take(&mut self.backlog);
                self.inferred = None;
            }
            Some(_) => self.backlog.clear(),
            None => (self.backlog.values_mut())
                .for_each(|held| drop(held.drain(..held.len().saturating_sub(HELD_GENERATIONS)))),
        }
    }
}

impl Inbox {
    fn leave_to_polls(&mut self, activity: &mut Activity, snapshot: &Snapshot) {
        self.unreadable.retain(|id| snapshot.group(id).is_some());
        for id in &self.unreadable {
            activity.generations.entry(id.clone()).or_default();
        }
    }
}

fn add(
    inbox: &mut Inbox,
    Note {
        group, at, what, ..
    }: Note,
    watched_since: Timestamp,
) {
    let activity = &mut inbox.activity;
    match what {
        What::Commit(_, Some(_)) | What::UnreadableCommit => {
            let seen = activity.commits.entry(group).or_default();
            seen.count += u32::from(at >= watched_since - CLOCK_SLACK);
            seen.latest = seen.latest.max(at);
        }
        What::UnreadableMembers => drop(inbox.unreadable.insert(group)),
        What::Members(change) => match *change {
            Change::Classic(Some(state)) => {
                inbox.unreadable.remove(&group);
                let generations = activity.generations.entry(group).or_default();
                generations.push(classic_generation(state, at));
            }
            Change::Classic(None) => drop(inbox.unreadable.insert(group)),
            _ => {}
        },
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use lagtop_common::format::offsets_topic::ClassicGroup;

    use super::*;
    use crate::{
        lag::{Analyzer, Observation, Thresholds},
        testing::cluster::FakeCluster,
    };

    #[test]
    fn polls_count_the_rebalances_of_a_group_whose_record_cannot_be_read() {
        for (state, inferred) in [(None, 3), (Some(ClassicGroup::default()), 0)] {
            let (cluster, mut inbox) = (FakeCluster::new(), Inbox::default());
            let mut analyzer = Analyzer::new(Thresholds::default());
            cluster.state().start("billing");
            let (group, at) = (GroupId::from("billing"), cluster.state().snapshot.taken_at);
            for change in [Change::Classic(None), Change::Classic(state)] {
                let (group, what) = (group.clone(), What::Members(Box::new(change)));
                add(
                    &mut inbox,
                    Note {
                        offset: 0,
                        group,
                        at,
                        what,
                        producer: None,
                    },
                    at,
                );
            }
            let views = (0..4).map(|poll| {
                cluster.state().group("billing").members[0].id = format!("m{poll}").as_str().into();
                let mut snapshot = cluster.state().snapshot.clone();
                snapshot.taken_at = at + Duration::from_secs(2 * poll);
                let mut activity = std::mem::take(&mut inbox.activity);
                activity.source = Some(Certainty::Logged);
                inbox.leave_to_polls(&mut activity, &snapshot);
                analyzer.observe(&Observation {
                    snapshot,
                    activity,
                    ..Observation::default()
                })
            });
            assert_eq!(Vec::from_iter(views)[3].rebalances.len(), inferred);
        }
    }
}
