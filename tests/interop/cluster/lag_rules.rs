//! The lag rules on a real broker. `unavailable` and `denied` need the secured cluster, and are there.

use std::time::{SystemTime, UNIX_EPOCH};

use kacrab_protocol::generated::{
    ApiKey, OffsetCommitRequestData, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use rdkafka::{
    admin::{NewTopic, TopicReplication},
    producer::{BaseRecord, Producer},
};
use serde_json::json;

use super::{
    by_hand::{ask, text},
    scene::{Scene, assert_says, column, find},
};
use crate::{
    kafka::{Kafka, unique},
    support::{PATIENCE, wait_for, wait_until},
};

fn scene(partitions: i32) -> (Scene, String, String) {
    let (scene, topic) = (Scene::new(Kafka::Latest.address()), unique("rules"));
    scene.topic(&topic, partitions);
    (scene, topic, unique("rules"))
}

#[test]
fn commits_inside_before_and_past_the_log_are_told_apart() {
    for kafka in Kafka::BOTH {
        let (scene, topic, group) = (
            Scene::new(kafka.address()),
            unique("rules"),
            unique("rules"),
        );
        scene.topic(&topic, 4);
        scene.produce(&topic, &[10; 4]);
        scene.commit(&group, &topic, &[4, 10, 2, 25]);
        scene.delete_records_before(&topic, &[0, 0, 7]);

        let report = scene.report(&group, &[]);
        assert_eq!(
            column(&report, "status"),
            json!(["ok", "ok", "behind_retention", "ahead_of_log"])
        );
        assert_eq!(column(&report, "lag"), json!([6, 0, 3, null]));
        assert_eq!(column(&report, "raw_lag"), json!([6, 0, 8, -15]));
        assert_eq!(report["partitions"][2]["lost"], 5);
        assert_says(&report["partitions"][3]["note"], "15");
        let totals = ["state", "members", "lag", "unknown_partitions"].map(|field| &report[field]);
        assert_eq!(json!(totals), json!(["Empty", 0, 9, 1]));
    }
}

#[test]
fn a_negative_commit_keeps_its_row() {
    let (scene, topic, group) = scene(1);
    scene.produce(&topic, &[5]);
    scene.commit(&group, &topic, &[2]);
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(-1);
    let topic = OffsetCommitRequestTopic::default()
        .with_name(text(&topic))
        .with_partitions(vec![partition]);
    let commit = OffsetCommitRequestData::default()
        .with_group_id(text(&group))
        .with_topics(vec![topic]);
    ask(&scene, ApiKey::OffsetCommit, 8, |body, version| {
        commit.write(body, version)
    });

    let report = scene.report(&group, &[]);
    assert_eq!(column(&report, "status"), json!(["no_commit"]));
    assert_eq!(column(&report, "lag"), json!([null]));
    assert_says(&report["partitions"][0]["note"], "up to 5");
}

#[test]
fn rows_are_the_union_of_committed_and_assigned_partitions() {
    for protocol in ["classic", "consumer"] {
        let (scene, topic, group) = scene(2);
        let former = format!("{topic}-former");
        scene.topic(&former, 1);
        scene.produce(&topic, &[5, 8]);
        scene.commit(&group, &topic, &[1]);
        scene.commit(&group, &former, &[0]);
        let _member = scene.join(&group, &topic, protocol);

        let report = wait_for("a stable group", || {
            Some(scene.report(&group, &[])).filter(|report| report["state"] == "Stable")
        });
        assert_eq!(report["type"], protocol);
        assert_eq!(column(&report, "status"), json!(["ok", "no_commit", "ok"]));
        assert_eq!(column(&report, "lag"), json!([4, null, 0]));
        assert_eq!(
            column(&report, "client_id"),
            json!(["worker", "worker", null])
        );
        assert_says(&report["partitions"][1]["note"], "up to 8");
        assert_says(&report["partitions"][2]["note"], "no longer reads");
    }
}

#[test]
fn transactions_are_looked_into_and_never_guessed_at() {
    let (scene, topic, group) = scene(4);
    scene.produce(&topic, &[0, 0, 1, 0]);
    let producer = scene.producer(Some(&unique("writer")));
    producer.init_transactions(PATIENCE).unwrap();
    let write = |partitions: &[i32]| {
        producer.begin_transaction().unwrap();
        for &partition in partitions {
            producer
                .send(
                    BaseRecord::<str, str>::to(&topic)
                        .partition(partition)
                        .payload("v"),
                )
                .unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    };
    write(&[0, 0, 1]);
    producer.commit_transaction(PATIENCE).unwrap();
    write(&[1, 1]);
    producer.abort_transaction(PATIENCE).unwrap();
    write(&[3, 3]);
    // Before a commit marker; before a marker and an aborted transaction; before one real record; at the LSO.
    scene.commit(&group, &topic, &[2, 1, 0, 0]);

    let report = scene.report(&group, &[]);
    assert_eq!(
        column(&report, "status"),
        json!(["markers_only", "markers_only", "ok", "open_transaction"])
    );
    assert_eq!(column(&report, "lag"), json!([0, 0, 1, 2]));
    assert_eq!(column(&report, "raw_lag"), json!([1, 4, 1, 2]));
    assert_says(&report["partitions"][1]["note"], "read_committed");
    assert_says(&report["partitions"][3]["note"], "read_committed");
    producer.abort_transaction(PATIENCE).unwrap();
}

#[test]
fn lag_on_a_compacted_topic_is_an_upper_bound() {
    let (scene, topic, group) = (
        Scene::new(Kafka::Latest.address()),
        unique("rules"),
        unique("rules"),
    );
    scene.create(
        &NewTopic::new(&topic, 1, TopicReplication::Fixed(1)).set("cleanup.policy", "compact"),
    );
    scene.produce(&topic, &[3]);
    scene.commit(&group, &topic, &[0]);
    let report = scene.report(&group, &[]);
    assert_eq!(report["lag"], 3);
    assert_says(&report["partitions"][0]["note"], "at most");
}

#[test]
fn age_is_that_of_the_first_unread_record_and_zero_when_caught_up() {
    const HOUR: i64 = 3_600;
    let (scene, topic, group) = scene(3);
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs() as i64;
    let (producer, large) = (scene.producer(None), vec![b'v'; 300_000]);
    for partition in 0..3 {
        for hours in [3, 2, 1] {
            let record = BaseRecord::<str, _>::to(&topic)
                .partition(partition)
                .payload(&large);
            producer
                .send(record.timestamp((now - hours * HOUR) * 1000))
                .unwrap();
        }
    }
    producer.flush(PATIENCE).unwrap();
    scene.commit(&group, &topic, &[0, 1, 3]);

    assert_eq!(
        column(&scene.report(&group, &[]), "age_seconds"),
        json!([null, null, null])
    );
    let ages = column(&scene.report(&group, &["--age"]), "age_seconds");
    let hours = [0, 1, 2].map(|row| ages[row].as_f64().map(|seconds| seconds as i64 / HOUR));
    assert_eq!(hours, [Some(3), Some(2), Some(0)]);
    assert_eq!(ages[2], 0.0);
}

#[test]
fn watching_creates_no_topic_and_no_group() {
    let (scene, topic, group) = scene(1);
    let (absent_group, absent_topic) = (unique("absent"), unique("absent"));
    let lag = |more: &[&str]| {
        scene
            .home
            .run(&[&["lag", "-b", &scene.address, "--format", "json"], more].concat())
    };
    scene.commit(&group, &topic, &[0]);
    for _ in 0..2 {
        lag(&["--group", &absent_group]).fails_with(1, "there is no group");
        lag(&["--topic", &absent_topic]).fails_with(1, "there is no topic");
    }
    let report = lag(&[]).json();
    assert!(find(&report, &absent_group).is_none());
    assert_eq!(find(&report, &group).unwrap()["members"], 0);
    // Fails if the topic exists.
    scene.topic(&absent_topic, 1);

    scene.delete_topic(&topic);
    wait_until("the commits to go with their topic", || {
        find(&lag(&[]).json(), &group).is_none_or(|group| group["partitions"] == json!([]))
    });
}

#[test]
fn every_tail_of_a_wide_aborted_transaction_is_checked() {
    let (scene, name) = (Scene::new(Kafka::Latest.address()), unique("tails"));
    scene.topic(&name, 100);
    let (producer, value) = (scene.producer(Some(&name)), vec![b'v'; 2_000]);
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    for number in 0..2_000 {
        let record = BaseRecord::<str, _>::to(&name).partition(number % 100);
        producer.send(record.payload(&value)).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    producer.abort_transaction(PATIENCE).unwrap();
    scene.commit(&name, &name, &[0; 100]);
    let report = crate::support::wait_for("the markers", || {
        Some(scene.report(&name, &[])).filter(|it| column(it, "raw_lag") == json!(vec![21; 100]))
    });
    assert_eq!(column(&report, "status"), json!(vec!["markers_only"; 100]));
}
