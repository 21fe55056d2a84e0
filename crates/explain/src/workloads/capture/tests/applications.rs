//! The captures of real frameworks hold the evidence that each of their scenes is about.

use std::{collections::BTreeSet, time::Duration};

use lagtop_client::cluster::{Cluster, QuotaName};
use lagtop_common::model::*;

use super::{Capture, Playback, poll, read, whole};

fn began(capture: &Capture, scene: &str) -> Timestamp {
    capture.scene(scene).truth.troubles[0].began
}

async fn partitions(cluster: &Playback, topic: &str) -> Vec<TopicPartition> {
    let count = poll(cluster).await.topics[topic].partitions.len();
    Vec::from_iter((0..count as i32).map(|number| TopicPartition::new(topic, number)))
}

async fn records(cluster: &Playback, topic: &str) -> Vec<Record> {
    let mut records = Vec::new();
    for partition in partitions(cluster, topic).await {
        let found = read(cluster, whole(&partition, 0), Isolation::ReadCommitted).await;
        records.extend(found.unwrap());
    }
    records
}

async fn writers(cluster: &Playback, topic: &str) -> BTreeSet<i64> {
    let found = cluster.producers(&partitions(cluster, topic).await).await;
    let producers = found.unwrap().into_iter().flat_map(Result::unwrap);
    producers.map(|producer| producer.id).collect()
}

#[tokio::test]
async fn producer_ids_lead_from_a_topic_to_its_writer() {
    for capture in Capture::applications() {
        let cluster = capture.cluster_at(capture.end());
        let ids = cluster.transactional_ids().await.unwrap().unwrap();
        let relay = ids.iter().find(|(id, _)| id == "upstream-stops-relay-0");
        let relay = relay.unwrap().1;
        assert_eq!(writers(&cluster, "validated").await, [relay].into());
        assert!(writers(&cluster, OFFSETS_TOPIC).await.contains(&relay));

        let middle = writers(&cluster, "starved-middle-by-user-repartition").await;
        assert!(!middle.is_empty());
        assert_eq!(writers(&cluster, "enriched").await, middle);

        let plain = writers(&cluster, "scored").await;
        assert!(!plain.is_empty() && ids.iter().all(|(_, id)| !plain.contains(id)));
        assert!(writers(&cluster, "plain-upstream-stops.1").await.is_empty());
    }
}

#[tokio::test]
async fn a_quota_is_there_from_when_it_was_set() {
    for capture in Capture::applications() {
        let cluster =
            capture.cluster_at(began(&capture, "quota-throttled") - Duration::from_secs(30));
        assert_eq!(cluster.fetch_quotas().await, Ok(Ok(Vec::new())));
        cluster.set_now(capture.end());
        let quotas = cluster.fetch_quotas().await.unwrap().unwrap();
        let entities = Vec::from_iter(
            quotas
                .into_iter()
                .map(|quota| (quota.user, quota.client_id)),
        );
        assert_eq!(
            entities,
            [(None, Some(QuotaName::Named("metered-0".into())))]
        );
    }
}

#[tokio::test]
async fn streams_groups_show_a_restore_and_a_missing_topic() {
    for capture in Capture::applications() {
        let cluster = capture.cluster_at(capture.end());
        let status = async |group: &str| cluster.streams_status(&group.into()).await.unwrap();
        let snapshot = poll(&cluster).await;
        let group = |name: &str| {
            snapshot
                .groups
                .iter()
                .find(|group| group.id.as_str() == name)
                .unwrap()
        };

        let not_ready = group("streams-not-ready");
        assert_eq!(
            (&not_ready.kind, not_ready.members.is_empty()),
            (&GroupKind::Streams, false)
        );
        assert_eq!(not_ready.state, GroupState::from_label("NotReady"));
        let sources = status("streams-not-ready").await.unwrap().source_topics;
        assert!(!snapshot.topics.contains_key(&sources[0]));

        let classic = "streams-restoring-classic";
        assert_eq!(group(classic).assignor.as_deref(), Some("stream"));
        assert_eq!(status(classic).await, Err(Unknown::Missing));

        let restored = async || {
            let tasks = status("streams-restoring").await.unwrap().tasks;
            assert!(
                tasks
                    .iter()
                    .all(|task| task.is_active && Some(task.offset) < task.end_offset)
            );
            tasks.iter().map(|task| task.offset).sum::<Offset>()
        };
        let later = restored().await;
        cluster.set_now(capture.end() - Duration::from_secs(90));
        assert!(restored().await < later);
    }
}

#[tokio::test]
async fn traces_and_headers_are_whole() {
    for capture in Capture::applications() {
        let cluster = capture.cluster_at(capture.end());
        assert!(poll(&cluster).await.topics["workers-state"].compacted);
        let statuses = records(&cluster, "workers-state").await;
        for task in ["sink-fails-0", "source-fails-0"] {
            let key = format!("status-task-{task}");
            let last = statuses
                .iter()
                .rfind(|record| record.key.as_deref() == Some(key.as_bytes()));
            let status: serde_json::Value =
                serde_json::from_slice(last.unwrap().value.as_ref().unwrap()).unwrap();
            assert_eq!(status["state"], "FAILED");
            assert!(status["trace"].as_str().unwrap().contains("Caused by:"));
        }
        let retry = records(&cluster, "payments-retry").await.remove(0);
        assert!(retry.due_at().is_some());
    }
}

#[test]
fn a_trouble_has_made_records_wait_when_it_is_due_unless_it_leaves_no_lag() {
    for capture in Capture::applications() {
        for scene in capture.scenes() {
            for trouble in &scene.truth.troubles {
                let due = trouble.began + trouble.due;
                let age = capture.true_age(&scene.group, due);
                let label = format!("{}, {}: {age:?}", capture.name, scene.name);
                assert!(due < capture.end(), "{label}");
                assert_eq!(age < trouble.due / 5, scene.truth.leaves_no_lag, "{label}");
            }
        }
    }
}

#[tokio::test]
async fn the_slow_application_needs_as_many_threads_as_its_truth_says() {
    for capture in Capture::applications() {
        let snapshot = poll(&capture.cluster_at(capture.end())).await;
        let written = |topic: &str| {
            let partitions = snapshot.topics[topic].partitions.iter().flatten();
            partitions.map(|bounds| bounds.end).sum::<Offset>() as f64
        };
        let threads = written("streams-too-slow.1") / written("streams-too-slow.2");
        let needed = capture.scene("streams-too-slow").truth.consumers_needed;
        assert_eq!(Some(threads.ceil() as usize), needed, "{threads}");
    }
}
