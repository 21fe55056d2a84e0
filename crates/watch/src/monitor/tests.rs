//! The lag rules that span several polls, on a real broker.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use lagtop_client::cluster::{
    Cluster, CommitMode, NewOffset, NewRecord, NewTopic, Scope,
    remote::{Properties, Remote},
};
use lagtop_common::model::{GroupId, Timestamp, TopicPartition};

use super::Poller;
use crate::lag::{Age, Analyzer, Thresholds, View};

const PATIENCE: Duration = Duration::from_secs(90);
const COMMIT: i64 = 10;

/// One group on one partition, polled only when the test says so.
struct Watch {
    kafka: Arc<dyn Cluster>,
    group: GroupId,
    partition: TopicPartition,
    poller: Poller,
    analyzer: Analyzer,
}

impl Watch {
    async fn new() -> Self {
        let address = std::env::var("LAGTOP_KAFKA").expect("tests/interop/run sets this");
        let properties = Properties::default().with_timeout(PATIENCE);
        let name = format!("watch-{:08x}", fastrand::u32(..));
        Self {
            kafka: Arc::new(Remote::open(Some(&address), &properties).await.unwrap()),
            group: name.as_str().into(),
            partition: TopicPartition::new(name, 0),
            poller: Poller::default(),
            analyzer: Analyzer::new(Thresholds::default()),
        }
    }

    async fn create_topic(&self, records: usize) {
        let topic = NewTopic {
            name: self.partition.topic.clone(),
            partitions: Some(1),
            replication_factor: Some(1),
            configs: Vec::new(),
        };
        self.kafka.create_topic(&topic).await.unwrap().unwrap();
        let record = NewRecord {
            value: Some("v".into()),
            ..NewRecord::default()
        };
        let records = vec![record; records];
        let produced = self.kafka.produce(&self.partition, &records).await;
        produced.unwrap().unwrap();
        let offsets = [NewOffset {
            partition: self.partition.clone(),
            offset: COMMIT,
            metadata: None,
        }];
        let commit = self
            .kafka
            .commit(&self.group, &offsets, CommitMode::Stopped);
        commit.await.unwrap().remove(0).result.unwrap();
    }

    async fn delete_topic(&self) {
        let deleted = self.kafka.delete_topic(&self.partition.topic).await;
        deleted.unwrap().unwrap();
        // The coordinator drops the topic's commits a little later, and would take a new one with them.
        let deadline = Instant::now() + PATIENCE;
        loop {
            let snapshot = self.kafka.snapshot(&self.scope()).await.unwrap();
            if snapshot.groups.iter().all(|it| it.commits.is_empty()) {
                return;
            }
            assert!(Instant::now() < deadline, "the commit outlived its topic");
        }
    }

    fn scope(&self) -> Scope {
        Scope {
            groups: Some(vec![self.group.clone()]),
            topics: None,
            ..Scope::default()
        }
    }

    async fn poll(&mut self) -> View {
        let scope = self.scope();
        let seen = self.poller.poll(&self.kafka, &scope, &[], None).await;
        self.analyzer.observe(&seen.unwrap())
    }
}

/// Whether the history of the only row holds this lag, within the 5% that history keeps.
fn remembers(view: &View, lag: f64) -> bool {
    let series = view.groups[0].partitions[0].series;
    let span = Duration::from_mins(5);
    let history = view.history.lag(series, view.taken_at, span, 3_000);
    (history.into_iter().flatten()).any(|seen| (seen / lag - 1.0).abs() <= 0.05)
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn history_goes_with_a_recreated_topic_on_kafka() {
    let mut watch = Watch::new().await;
    watch.create_topic(100).await;
    watch.poll().await;
    let before = watch.poll().await;
    assert!(remembers(&before, 90.0));
    assert_eq!(before.groups[0].rates.produced, Some(0.0));

    // No poll sees the topic absent, the commit is the same and the log is longer: only the id tells.
    watch.delete_topic().await;
    let recreated_at = Timestamp::now();
    watch.create_topic(500).await;
    let after = watch.poll().await;
    let row = &after.groups[0].partitions[0];
    assert_eq!(row.lag.records(), Some(490));
    assert!(remembers(&after, 490.0) && !remembers(&after, 90.0));
    assert_eq!(row.rates.produced, None);

    let deadline = Instant::now() + PATIENCE;
    let mut view = after;
    loop {
        if let Some(Age::Exact(age)) = view.groups[0].partitions[0].age(view.taken_at) {
            break assert!(age <= view.taken_at.since(recreated_at), "{age:?}");
        }
        assert!(Instant::now() < deadline, "the age was never read");
        view = watch.poll().await;
    }
}

#[tokio::test]
#[ignore = "needs Apache Kafka: run tests/interop/run"]
async fn the_offsets_topic_is_measured_on_kafka() {
    let mut watch = Watch::new().await;
    watch.create_topic(100).await;
    let view = watch.poll().await;
    let health = view.offsets_topic.unwrap();
    let (records, bytes) = (health.records.unwrap(), health.size_bytes.unwrap());
    assert!(records > 0 && bytes > records, "{health:?}");
}
