//! What a watcher reads of a large cluster over the wire, with the time in the test's hands.

use std::time::Duration;

use lagtop_client::cluster::{
    Cluster, CommitMode, NewOffset, NewRecord, Pace, Rounds, Scope,
    remote::{Properties, Remote},
};
use lagtop_common::model::{Snapshot, Timestamp, TopicPartition};
use lagtop_watch::lag::{Analyzer, Observation, Thresholds};

use super::backends::OwnEngine;
use crate::cli::embedded::Embedded;

const POLL: Duration = Duration::from_secs(2);
const PARTITIONS: i32 = 30;

/// Sixty topics, of which each of the first thirty has a stopped group of the same name.
struct Estate {
    own: OwnEngine,
    inside: Embedded,
    remote: Remote,
    pace: Pace,
    now: Timestamp,
}

impl Estate {
    async fn start() -> Self {
        let own = OwnEngine::start();
        let mut estate = Self {
            inside: Embedded::new(own.engine.clone()),
            remote: (Remote::open(Some(&own.address()), &Properties::default()).await).unwrap(),
            pace: Pace::default(),
            now: Timestamp(0),
            own,
        };
        estate.pace.rounds = Rounds::FOR_A_SCREEN;
        for number in 0..60 {
            let name = format!("t{number:02}");
            (estate.own.engine.create_topic(&name, Some(PARTITIONS), &[])).unwrap();
            if number < 30 {
                estate.commit(&name, &name, 0).await;
            }
        }
        // The groups' topics come first.
        for has_unread in [false, true] {
            let topics = estate.poll().await.topics;
            assert!(topics.contains_key("t29") && topics.contains_key("__lagtop_events"));
            assert_eq!(topics.contains_key("t30"), has_unread);
        }
        estate
    }

    async fn commit(&self, group: &str, topic: &str, first: i64) {
        let offset = |number| NewOffset {
            partition: TopicPartition::new(topic, number),
            offset: if number == 0 { first } else { 0 },
            metadata: None,
        };
        let (group, offsets) = (group.into(), Vec::from_iter((0..PARTITIONS).map(offset)));
        let done = self.inside.commit(&group, &offsets, CommitMode::Stopped);
        assert!(done.await.unwrap().iter().all(|it| it.result.is_ok()));
    }

    async fn produce(&self, topic: &str, count: usize) {
        let (first, records) = (
            TopicPartition::new(topic, 0),
            vec![NewRecord::default(); count],
        );
        self.inside
            .produce(&first, &records)
            .await
            .unwrap()
            .unwrap();
    }

    async fn poll(&mut self) -> Snapshot {
        self.now = self.now + POLL;
        self.pace.begin(self.now);
        let scope = Scope::default();
        self.remote.follow(&scope, &mut self.pace).await.unwrap()
    }

    /// The first poll that shows it, which must come within so many seconds.
    async fn within(&mut self, seconds: u64, shows: impl Fn(&Snapshot) -> bool) -> Snapshot {
        for _ in 0..seconds / POLL.as_secs() {
            let snapshot = self.poll().await;
            if shows(&snapshot) {
                return snapshot;
            }
        }
        panic!("not shown within {seconds} s");
    }
}

fn end(snapshot: &Snapshot, topic: &str) -> i64 {
    snapshot.topics[topic].bounds(0).unwrap().end
}

fn commit(snapshot: &Snapshot, group: &str) -> i64 {
    snapshot.group(group).unwrap().commits[0].offset
}

#[tokio::test]
async fn what_changes_shows_in_time_and_a_new_commit_brings_its_log_end() {
    let mut estate = Estate::start().await;
    estate.produce("t20", 9).await;
    estate.commit("t20", "t20", 7).await;
    let woken = estate.within(8, |it| commit(it, "t20") == 7).await;
    assert_eq!(end(&woken, "t20"), 9);
    estate.produce("t20", 1).await;
    estate.within(2, |it| end(it, "t20") == 10).await;

    estate.produce("t50", 3).await;
    estate.commit("newcomer", "t50", 2).await;
    let joined = estate.within(2, |it| it.group("newcomer").is_some()).await;
    assert_eq!(end(&joined, "t50"), 3);

    estate.own.engine.grow_topic("t21", 31).unwrap();
    (estate.within(8, |it| it.topics["t21"].partitions.len() == 31)).await;

    estate.produce("t22", 4).await;
    estate.produce("t51", 5).await;
    estate.pace.groups_in_sight = vec!["t22".into()];
    estate.pace.topics_in_sight = vec!["t51".into()];
    (estate.within(2, |it| (end(it, "t22"), end(it, "t51")) == (4, 5))).await;

    estate.produce("t23", 6).await;
    estate.own.engine.delete_topic("t52").unwrap();
    estate.own.engine.create_topic("new", None, &[]).unwrap();
    let is_all_there = |it: &Snapshot| {
        end(it, "t23") == 6 && it.topics.contains_key("new") && !it.topics.contains_key("t52")
    };
    estate.within(60, is_all_there).await;
}

#[tokio::test]
async fn an_old_commit_is_never_taken_for_overtaken() {
    let mut estate = Estate::start().await;
    estate.pace.topics_in_sight = vec!["t20".into()];
    (estate.within(8, |it| it.group("t20").unwrap().read_at.is_none())).await;
    estate.produce("t20", 9).await;
    estate.commit("t20", "t20", 7).await;
    let first = TopicPartition::new("t20", 0);
    estate.own.engine.delete_records(&first, 7).unwrap();
    assert_eq!(commit(&estate.poll().await, "t20"), 7);
}

#[tokio::test]
async fn a_quiet_minute_costs_a_fraction_and_what_is_old_says_so() {
    let mut estate = Estate::start().await;
    let bytes = |estate: &Estate| {
        let traffic = estate.remote.traffic().unwrap();
        traffic.sent_bytes + traffic.received_bytes
    };
    let whole_poll = bytes(&estate);
    estate.pace.groups_in_sight = vec!["t20".into()];
    for _ in 0..29 {
        estate.poll().await;
    }
    let snapshot = estate.poll().await;
    assert!((bytes(&estate) - whole_poll) / 30 < whole_poll / 6);

    let observation = Observation {
        snapshot,
        ..Observation::default()
    };
    let view = Analyzer::once(&observation, Thresholds::default());
    assert_eq!(view.group("t20").unwrap().read_at, None);
    let old = view.groups.iter().filter(|it| it.read_at.is_some());
    assert!(old.count() >= 27);
}
