//! Topics, idempotence, retention and compaction, one scenario each.

use std::time::Duration;

use lagtop_common::{
    format::batch::{Builder, Codec, Producer},
    model::{Isolation, OFFSETS_TOPIC, Timestamp, TopicPartition},
    testing::disk::SimulatedDisk,
    wire::ErrorCode,
};

use super::{Rig, orders};
use crate::{
    engine::{Engine, MAX_PARTITIONS, block_on},
    group::{Caller, CommitRequest, PartitionCommit},
};

#[test]
fn a_first_start_waits_for_no_sync() {
    let disk = SimulatedDisk::new();
    disk.fail_after(0, lagtop_common::testing::disk::Fault::SyncFails);
    assert!(Rig::open(disk, Timestamp(0)).is_ok());
}

#[test]
fn bad_topics_are_refused_with_kafkas_codes() {
    let rig = Rig::with_orders(&[]);
    let refusal = |name: &str, partitions, config: &[(String, String)]| {
        rig.create_topic(name, Some(partitions), config)
            .err()
            .unwrap()
            .code
    };
    for name in ["", "..", "../up", "a b", &"x".repeat(250)] {
        assert_eq!(refusal(name, 1, &[]), ErrorCode::InvalidTopicException);
    }
    assert_eq!(refusal("orders", 1, &[]), ErrorCode::TopicAlreadyExists);
    assert_eq!(refusal("new", 0, &[]), ErrorCode::InvalidPartitions);
    assert_eq!(refusal("new", i32::MAX, &[]), ErrorCode::PolicyViolation);
    assert_eq!(
        refusal("new", 1, &[("retention".into(), "1".into())]),
        ErrorCode::InvalidConfig
    );
    let forged = rig.append(
        &TopicPartition::new(OFFSETS_TOPIC, 0),
        &rig.batch(Builder::new(), "k", None),
    );
    assert_eq!(forged.unwrap_err().code, ErrorCode::InvalidTopicException);
    assert!(rig.delete_topic(OFFSETS_TOPIC).is_err());
}

#[test]
fn a_topic_made_again_starts_from_nothing() {
    let rig = Rig::with_orders(&[]);
    rig.fill(8);
    rig.checkpoint().unwrap();
    let old_id = rig.topic("orders").unwrap().id;
    rig.delete_topic("orders").unwrap();
    rig.create("orders", 1, &[("retention.ms", "5")]);
    rig.grow_topic("orders", 3).unwrap();
    let topic = rig.after_power_cut().topic("orders").unwrap().snapshot();
    assert_ne!(topic.id, Some(old_id));
    assert_eq!((topic.partitions.len(), topic.size_bytes), (3, Some(0)));
    assert_eq!(topic.retention, Some(Duration::from_millis(5)));
}

#[test]
fn one_round_makes_many_partitions_durable() {
    let rig = Rig::new();
    rig.create("wide", 200, &[]);
    let batch = rig.batch(Builder::new(), "k", None);
    for (round, end) in [Engine::sync, Engine::checkpoint].into_iter().zip(1..) {
        for partition in 0..200 {
            rig.append(&TopicPartition::new("wide", partition), &batch)
                .unwrap();
        }
        round(&rig).unwrap();
        let partitions = rig
            .after_power_cut()
            .topic("wide")
            .unwrap()
            .snapshot()
            .partitions;
        assert!(
            partitions
                .into_iter()
                .all(|bounds| bounds.unwrap().end == end)
        );
    }
}

#[test]
fn retries_gaps_and_old_epochs_are_recognised_across_restarts() {
    let rig = Rig::with_orders(&[]);
    let append = |rig: &Rig, epoch, sequence| {
        let batch = rig.batch(
            Builder::new().idempotent(Producer { id: 7, epoch }, sequence),
            "k",
            None,
        );
        rig.append(&orders(), &batch).map_err(|error| error.code)
    };
    // Sequence numbers wrap. The first two are known from the checkpoint, the third from the log.
    assert_eq!(append(&rig, 1, i32::MAX), Ok(0));
    assert_eq!(append(&rig, 1, 0), Ok(1));
    rig.checkpoint().unwrap();
    assert_eq!(append(&rig, 1, 1), Ok(2));
    let rig = rig.after_kill();
    assert_eq!(
        [0, 1].map(|sequence| append(&rig, 1, sequence)),
        [Ok(1), Ok(2)]
    );
    assert_eq!(append(&rig, 1, 3), Err(ErrorCode::OutOfOrderSequenceNumber));
    assert_eq!(append(&rig, 0, 2), Err(ErrorCode::InvalidProducerEpoch));
    assert_eq!(append(&rig, 2, 2), Err(ErrorCode::OutOfOrderSequenceNumber));
    assert_eq!(append(&rig, 2, 0), Ok(3));
}

#[test]
fn retention_by_age_can_empty_a_log_which_keeps_its_offsets() {
    let rig = Rig::with_orders(&[("retention.ms", "1000")]);
    rig.fill(10);
    rig.advance(Duration::from_millis(600));
    rig.fill(2);
    for start in [10, 12] {
        rig.advance(Duration::from_millis(600));
        rig.clean().unwrap();
        let bounds = rig.after_power_cut().bounds(&orders()).unwrap();
        assert_eq!((bounds.start, bounds.end), (start, 12));
    }
    assert_eq!(rig.topic("orders").unwrap().snapshot().size_bytes, Some(0));
    let early = rig.fetch(&orders(), 11, 100, Isolation::ReadUncommitted);
    assert_eq!(early.unwrap_err().code, ErrorCode::OffsetOutOfRange);
}

#[test]
fn a_tombstone_outlives_its_data_by_the_delete_retention() {
    let rig = Rig::with_orders(&[
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", "1000"),
    ]);
    for (key, value) in [
        ("gone", Some("1")),
        ("kept", Some("1")),
        ("gone", None),
        ("kept", Some("2")),
    ] {
        rig.append(&orders(), &rig.batch(Builder::new(), key, value))
            .unwrap();
    }
    rig.fill(10);
    for expected in [&["gone", "kept"][..], &["gone", "kept"], &["kept"]] {
        rig.clean().unwrap();
        assert_eq!(rig.keys(), expected);
        rig.advance(Duration::from_millis(600));
    }
}

#[test]
fn endless_commits_do_not_grow_the_offsets_topic() {
    let rig = Rig::with_orders(&[]);
    for offset in 0..1_000 {
        let commit = PartitionCommit {
            partition: orders(),
            offset,
            leader_epoch: None,
            metadata: None,
        };
        let request = CommitRequest::new(Caller::outsider("billing".into()), vec![commit]);
        assert_eq!(rig.groups().commit(&request), [Ok(())]);
        if offset % 50 == 49 {
            rig.clean().unwrap();
            assert!(rig.topic(OFFSETS_TOPIC).unwrap().snapshot().size_bytes < Some(2_048));
        }
    }
    let committed = rig.after_kill().groups().committed("billing", None, false);
    assert_eq!(committed[0].1.clone().unwrap().unwrap().offset, 999);
}

#[test]
fn a_long_poll_ends_at_an_append_and_at_the_topics_deletion() {
    let rig = Rig::with_orders(&[]);
    let ends_after = |offset, change: &dyn Fn()| {
        let positions = [(orders(), offset)];
        let mut poll = Box::pin(rig.readable(&positions, Isolation::ReadCommitted));
        assert_eq!(block_on(&mut poll, Duration::ZERO), None);
        change();
        assert_eq!(block_on(&mut poll, Duration::ZERO), Some(()));
    };
    ends_after(0, &|| rig.fill(1));
    ends_after(1, &|| rig.delete_topic("orders").unwrap());
}

#[test]
fn the_engines_own_topics_do_not_count_towards_the_limit() {
    let rig = Rig::new();
    let fits = |partitions| rig.check_new_topic("wide", Some(partitions), &[]).is_ok();
    assert!(fits(MAX_PARTITIONS as i32) && !fits(MAX_PARTITIONS as i32 + 1));
}

#[test]
fn compaction_spares_records_for_the_min_compaction_lag() {
    let rig = Rig::with_orders(&[
        ("cleanup.policy", "compact"),
        ("min.compaction.lag.ms", "1000"),
    ]);
    for value in ["1", "2"] {
        rig.append(&orders(), &rig.batch(Builder::new(), "k", Some(value)))
            .unwrap();
    }
    rig.fill(10);
    for (millis, left) in [(999, 2), (1, 1)] {
        rig.advance(Duration::from_millis(millis));
        rig.clean().unwrap();
        assert_eq!(rig.keys().len(), left);
    }
}

#[test]
fn the_max_compaction_lag_rolls_and_compacts_a_log_that_is_hardly_dirty() {
    for (lag, left) in [("1000", 2), ("100000", 3)] {
        let rig = Rig::with_orders(&[
            ("cleanup.policy", "compact"),
            ("min.cleanable.dirty.ratio", "1"),
            ("max.compaction.lag.ms", lag),
        ]);
        let write = || {
            rig.append(&orders(), &rig.batch(Builder::new(), "k", Some("v")))
                .unwrap()
        };
        write();
        rig.fill(6);
        rig.clean().unwrap();
        write();
        rig.advance(Duration::from_millis(1_001));
        write();
        rig.clean().unwrap();
        assert_eq!(rig.keys().len(), left, "with a lag of {lag}");
    }
}

#[test]
fn log_append_time_replaces_the_producers_stamps() {
    let rig = Rig::with_orders(&[("message.timestamp.type", "LogAppendTime")]);
    let (topic, now) = (rig.topic("orders").unwrap(), rig.now());
    for codec in [Codec::None, Codec::Snappy] {
        let mut builder = Builder::new().compressed(codec);
        for time in [Timestamp(5), now + Duration::from_hours(2)] {
            builder.push(time, None, Some(b"v"));
        }
        let appended = rig.append_foreign(&topic, 0, &builder.finish()).unwrap();
        assert_eq!(appended.time, Some(now));
    }
    let rig = rig.after_kill();
    let stamps = rig
        .try_read(&orders())
        .unwrap()
        .into_iter()
        .map(|it| it.timestamp);
    assert_eq!(stamps.collect::<Vec<_>>(), [Some(now); 4]);
    assert_eq!(rig.offset_at(&orders(), Timestamp(6)), Ok(Some((0, now))));
    assert_eq!(rig.offset_at(&orders(), Timestamp(now.0 + 1)), Ok(None));
}

#[test]
fn what_kafka_would_refuse_is_refused_and_what_is_stored_already_still_opens() {
    let rig = Rig::with_orders(&[("message.timestamp.before.max.ms", "1000")]);
    rig.create("a.b", 1, &[]);
    let lags = [
        ("min.compaction.lag.ms", "2"),
        ("max.compaction.lag.ms", "1"),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()));
    let refusal = |name, configs| {
        rig.create_topic(name, None, configs)
            .err()
            .map(|it| it.code)
    };
    assert_eq!(refusal("a_b", &[]), Some(ErrorCode::InvalidTopicException));
    assert_eq!(refusal("lags", &lags), Some(ErrorCode::InvalidConfig));
    let altered = rig.configure_topic("a.b", false, |_| Ok(lags.clone().into()));
    assert_eq!(altered.unwrap_err().code, ErrorCode::InvalidConfig);

    let large = rig.batch(Builder::new(), "k", Some(&"x".repeat(1_024)));
    let old = rig.batch(Builder::new(), "k", None);
    rig.advance(Duration::from_millis(1_001));
    let codes = [large, old].map(|batch| rig.append(&orders(), &batch).unwrap_err().code);
    assert_eq!(
        codes,
        [ErrorCode::RecordListTooLarge, ErrorCode::InvalidTimestamp]
    );

    let mut stored = rig.topic("a.b").unwrap().entry();
    (stored.name, stored.id.0, stored.configs) = ("a_b".into(), [1; 16], lags.into());
    rig.store.save_topic(&stored).unwrap();
    assert!(rig.after_kill().topic("a_b").is_some());
}

#[test]
fn a_commit_writes_no_more_than_its_request_is_worth() {
    let rig = Rig::new();
    rig.create("orders", 300, &[]);
    let group = "g".repeat(4_096);
    let commit = |partition_of: fn(i32) -> i32| {
        let offsets = (0..300).map(|number| PartitionCommit {
            partition: TopicPartition::new("orders", partition_of(number)),
            offset: number.into(),
            leader_epoch: None,
            metadata: None,
        });
        let caller = Caller::outsider(group.as_str().into());
        rig.groups()
            .commit(&CommitRequest::new(caller, offsets.collect()))
    };
    assert_eq!(commit(|_| 0), [Ok(()); 300]);
    assert_eq!(
        commit(|number| number),
        [Err(ErrorCode::InvalidCommitOffsetSize); 300]
    );
    let offsets_topic = TopicPartition::new(OFFSETS_TOPIC, 0);
    assert_eq!(rig.bounds(&offsets_topic).unwrap().end, 1);
    let committed = rig.groups().committed(&group, None, false);
    assert_eq!(committed[0].1.clone().unwrap().unwrap().offset, 299);
}
