//! A playback answers as Kafka did, and each scene is what its truth says.

mod applications;

use std::{
    io::Write,
    sync::{Arc, LazyLock},
    time::Duration,
};

use lagtop_client::cluster::{Cluster, Read, Scope, Standing};
use lagtop_common::{
    format::offsets_topic::{Change, Entry, partition_of},
    model::*,
};

use super::{Capture, Playback, file};

static SIMULATED: LazyLock<Arc<Capture>> = LazyLock::new(|| Capture::simulated(1));

fn every_capture() -> Vec<Arc<Capture>> {
    [Capture::all(), vec![SIMULATED.clone()]].concat()
}

fn whole(partition: &TopicPartition, from: Offset) -> Read {
    Read {
        partition: partition.clone(),
        from,
        max_records: usize::MAX,
        max_bytes: usize::MAX,
        whole_batch: false,
        with_contents: true,
    }
}

async fn read(
    cluster: &Playback,
    read: Read,
    isolation: Isolation,
) -> Result<Vec<Record>, Unknown> {
    let mut answers = cluster.read(&[read], isolation).await.unwrap();
    answers.remove(0).map(|fetched| fetched.records)
}

async fn poll(cluster: &Playback) -> Snapshot {
    cluster.snapshot(&Scope::default()).await.unwrap()
}

#[tokio::test]
async fn the_offsets_topic_ends_in_the_commits_that_a_poll_finds() {
    for capture in every_capture() {
        let now = capture.end() - Duration::from_secs(100);
        let cluster = capture.cluster_at(capture.start);
        cluster.clone().set_now(now);
        let snapshot = poll(&cluster).await;
        assert_eq!(snapshot.taken_at, now);
        assert_eq!(snapshot.groups.len(), capture.scenes().len());
        let partitions = snapshot.topics[OFFSETS_TOPIC].partitions.len();
        for group in &snapshot.groups {
            let home = TopicPartition::new(OFFSETS_TOPIC, partition_of(&group.id, partitions));
            let records = read(&cluster, whole(&home, 0), Isolation::ReadCommitted).await;
            let records = records.unwrap();
            assert!(records.last().unwrap().timestamp <= Some(now));
            let commit = &group.commits[0];
            let key = Entry {
                group: group.id.clone(),
                change: Change::Offset(commit.partition.clone(), None),
            };
            let key = key.encode().0;
            let last = records
                .iter()
                .rfind(|record| record.key.as_ref() == Some(&key));
            let entry = Entry::decode(&key, last.unwrap().value.as_deref()).unwrap();
            assert!(
                matches!(entry.change, Change::Offset(_, Some(value)) if value.offset == commit.offset),
                "{}: {}",
                capture.name,
                group.id
            );
        }
    }
}

#[tokio::test]
async fn an_offset_by_time_is_the_first_record_that_is_stamped_so_late() {
    for capture in every_capture() {
        let cluster = capture.cluster_at(capture.end() - Duration::from_secs(100));
        for (name, topic) in poll(&cluster).await.topics {
            let partition = [TopicPartition::new(name, 0)];
            let all = whole(&partition[0], topic.bounds(0).unwrap().start);
            let records = read(&cluster, all, Isolation::ReadUncommitted)
                .await
                .unwrap();
            for time in [0, 1, 2].map(|halves| capture.start + capture.length / 2 * halves) {
                let first = records.iter().find(|record| record.timestamp >= Some(time));
                let expected = first.map(|record| (record.offset, record.timestamp.unwrap()));
                assert_eq!(
                    cluster.offsets_at(&partition, time).await,
                    Ok(vec![Ok(expected)])
                );
            }
        }
    }
}

#[tokio::test]
async fn a_read_keeps_to_its_limits_and_to_the_log() {
    let cluster = SIMULATED.cluster_at(SIMULATED.end());
    let partition = TopicPartition::new("hourly-job.1", 0);
    let end = poll(&cluster).await.bounds(&partition).unwrap().end;
    let count = async |from, max_records, max_bytes, whole_batch| {
        let limited = Read {
            max_records,
            max_bytes,
            whole_batch,
            ..whole(&partition, from)
        };
        let records = read(&cluster, limited, Isolation::ReadUncommitted).await;
        records.ok().map(|records| records.len())
    };
    assert_eq!(count(5, 3, 10_000, false).await, Some(3));
    assert_eq!(count(5, 9, 200, false).await, Some(2));
    assert_eq!(count(5, 9, 1, false).await, Some(0));
    assert_eq!(count(5, 9, 1, true).await, Some(1));
    assert_eq!(count(end, 9, 1, true).await, Some(0));
    assert_eq!(count(end + 1, 9, 1, true).await, None);
}

#[tokio::test]
async fn a_hidden_offsets_topic_is_unlisted_and_denied_while_commits_are_served() {
    let open = SIMULATED.cluster_at(SIMULATED.end());
    let hiding = open.clone().hiding_offsets_topic();
    let snapshot = poll(&hiding).await;
    assert!(!snapshot.topics.contains_key(OFFSETS_TOPIC));
    assert_eq!(snapshot.groups, poll(&open).await.groups);

    let partition = TopicPartition::new(OFFSETS_TOPIC, 0);
    let scope = Scope {
        groups: Some(vec!["hourly-job".into()]),
        topics: Some(vec![OFFSETS_TOPIC.into()]),
        ..Scope::default()
    };
    let named = hiding.snapshot(&scope).await.unwrap();
    assert!(named.topics.keys().eq([&"hourly-job.1".into()]));
    assert!(matches!(named.bounds(&partition), Err(Unknown::Denied(_))));
    let records = read(&hiding, whole(&partition, 0), Isolation::ReadCommitted).await;
    assert!(matches!(records, Err(Unknown::Denied(_))));
}

#[test]
fn simulated_groups_wait_as_long_as_their_stories_say() {
    let minutes = [
        ("nightly-job", 1_400..1_460),
        ("nightly-job-misses", 3_300..3_540),
        ("hourly-job", 55..62),
        ("daily-peak", 20..50),
        ("recurring-outage", 16..24),
        ("hourly-sink-dies", 230..302),
    ];
    for (name, expected) in minutes {
        let group = &SIMULATED.scene(name).group;
        let times = (0..=SIMULATED.length.as_secs() / 60)
            .map(|minute| SIMULATED.start + Duration::from_mins(minute));
        let longest = times.map(|time| SIMULATED.true_age(group, time)).max();
        let longest = longest.unwrap().as_secs() / 60;
        assert!(expected.contains(&longest), "{name}: {longest} minutes");
    }
}

#[test]
fn a_capture_of_another_version_is_refused() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(b"{\"version\": 2}\n{}").unwrap();
    let refusal = file::unpack(&packed.finish().unwrap()).err().unwrap();
    assert!(refusal.to_string().contains("version 2"), "{refusal}");
}

#[test]
fn commits_and_bounds_are_those_that_kafka_answered() {
    for capture in Capture::all() {
        let witnessed = &capture.witnessed;
        assert!(witnessed.commits.len() > 500 && witnessed.bounds.len() > 500);
        for ([asked, answered], group, partition, offset) in &witnessed.commits {
            // A commit is stamped a moment before the coordinator serves it.
            let mut times = (asked.0 - 1_000..=answered.0).rev().map(Timestamp);
            let is_served = |time| {
                let commits = capture.groups[group].commits_at(time);
                commits
                    .iter()
                    .any(|commit| commit.partition == *partition && commit.offset == *offset)
            };
            assert!(times.any(is_served), "{}: {group} at {asked}", capture.name);
        }
        for (times, partition, offsets) in &witnessed.bounds {
            let [before, after] = times.map(|time| {
                let Bounds { start, stable, end } = capture.log(partition).unwrap().bounds_at(time);
                [start, stable, end]
            });
            assert!(
                (0..3).all(|index| (before[index]..=after[index]).contains(&offsets[index])),
                "{}: {partition} had {offsets:?}, not between {before:?} and {after:?}",
                capture.name
            );
        }
    }
}

#[tokio::test]
async fn a_transaction_that_hangs_holds_readers_back_and_is_known_to_its_coordinator() {
    for capture in Capture::all() {
        let cluster = capture.cluster_at(capture.end());
        let partition = [TopicPartition::new("transaction-hangs.1", 0)];
        let bounds = poll(&cluster).await.bounds(&partition[0]).unwrap();
        let records = read(&cluster, whole(&partition[0], 0), Isolation::ReadCommitted).await;
        let last = records.unwrap().pop().unwrap();
        assert_eq!(
            (last.kind, last.offset + 1),
            (RecordKind::CommitMarker, bounds.stable)
        );

        let open = cluster.open_transactions(&partition).await.unwrap();
        let open = &open[0].as_ref().unwrap()[0];
        assert_eq!(open.first_offset, bounds.stable);
        let Standing::Known(known) = &open.standing else {
            panic!("{open:?}");
        };
        let trouble = capture.scene("transaction-hangs").truth.troubles[0];
        assert!(known.started.unwrap().0.abs_diff(trouble.began.0) < 5_000);
    }
}

#[test]
fn every_trouble_has_made_records_wait_by_the_time_that_it_is_due() {
    for capture in every_capture() {
        for scene in capture.scenes() {
            let truth = &scene.truth;
            let label = format!("{}, {}: {}", capture.name, scene.name, scene.story);
            assert!(!truth.harmful.is_empty(), "{label}");
            assert!(!truth.is_healthy() || truth.causes.is_empty(), "{label}");
            for trouble in &truth.troubles {
                let due = trouble.began + trouble.due;
                let earliest = truth.judged_from.max(truth.fair_from);
                assert!(earliest <= Some(trouble.began), "{label}");
                assert!(
                    due < capture.end() && truth.trouble_at(due).is_some(),
                    "{label}"
                );
                assert!(trouble.slack > Duration::ZERO, "{label}");
                let age = capture.true_age(&scene.group, due);
                let is_storm = truth.causes.iter().any(|cause| cause == "rebalancing");
                let shows = truth.leaves_no_lag || is_storm || age > trouble.due / 5;
                assert!(shows, "{label}: {age:?}");
            }
        }
    }
}
