//! What stands in a change's way, or makes it final, is said beforehand; and the advice works.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::Lagtop;
use crate::{
    kafka::{Kafka, Setup, unique},
    support::{Home, PATIENCE, Ran, consumer::Closable, wait_until},
};

/// A topic of 100 records, and a group at offset 40.
struct Scene {
    lagtop: Lagtop,
    topic: String,
    group: String,
}

impl Scene {
    fn at(address: String) -> Self {
        let scene = Self {
            lagtop: Lagtop::at(address),
            topic: unique("orders"),
            group: unique("billing"),
        };
        scene
            .lagtop
            .run(&format!("topic create {} --partitions 1", scene.topic))
            .ok();
        scene.produce(100);
        scene.change("commit --offset 40 --execute").ok();
        scene
    }

    fn produce(&self, count: usize) {
        let command = format!("produce --topic {}", self.topic);
        self.lagtop
            .run_with_input(&command, &"x\n".repeat(count))
            .ok();
    }

    fn change(&self, line: &str) -> Ran {
        self.lagtop.run(&format!(
            "{line} --group {} --topic {}:0",
            self.group, self.topic
        ))
    }

    fn report(&self) -> serde_json::Value {
        let ran = self
            .lagtop
            .run(&format!("lag --group {} --format json", self.group));
        ran.json()["groups"][0].take()
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.lagtop.address);
        config
    }

    /// A consumer reads a record, and closes.
    fn visit(&self, more: &[(&str, &str)]) {
        let mut config = self.config();
        config.set("group.id", &self.group);
        for (name, value) in more {
            config.set(*name, *value);
        }
        let consumer: Closable = config.create().unwrap();
        consumer.subscribe(&[&self.topic]).unwrap();
        wait_until("a record", || {
            matches!(consumer.poll(Duration::from_millis(100)), Some(Ok(_)))
        });
    }
}

fn on_kafka_and_the_engine(test: impl Fn(&dyn Fn() -> Scene)) {
    test(&|| Scene::at(Kafka::Latest.address()));
    let home = Home::new();
    let engine = home.serve();
    test(&|| Scene::at(engine.address.clone()));
}

#[test]
fn a_stopped_static_member_is_named_with_its_session_and_evicted() {
    on_kafka_and_the_engine(|scene| {
        for (protocol, session) in [
            (
                ("session.timeout.ms", "120000"),
                "pod-0 goes 2m after it stops",
            ),
            (("group.protocol", "consumer"), "pod-0 stopped at"),
        ] {
            let scene = scene();
            scene.visit(&[("group.instance.id", "pod-0"), protocol]);
            wait_until(session, || {
                scene.change("reset --to-offset 5").stderr.contains(session)
            });
            let refused = scene.change("reset --to-offset 5 --execute");
            assert!(
                refused.stderr.contains("static instance pod-0"),
                "{refused:#?}"
            );
            refused.fails_with(1, ", or --live to evict them");
            scene
                .change("reset --to-offset 5 --live --watch 0s --execute")
                .ok();
            let report = scene.report();
            assert!(
                report["members"] == 0 && report["partitions"][0]["committed"] == 5,
                "{report}"
            );
        }
    });
}

#[test]
fn a_job_that_commits_where_members_once_did_is_warned_of() {
    on_kafka_and_the_engine(|scene| {
        for protocol in ["classic", "consumer"] {
            let scene = scene();
            scene.visit(&[("group.protocol", protocol)]);
            wait_until("the member to leave", || scene.report()["members"] == 0);
            // Neither the member's commit nor our own is a job's.
            for offset in [5, 6] {
                let quiet = scene.change(&format!("reset --to-offset {offset} --execute"));
                assert!(
                    quiet.code == Some(0) && !quiet.stderr.contains("assign()"),
                    "{quiet:#?}"
                );
            }
            let job: BaseConsumer = scene
                .config()
                .set("group.id", &scene.group)
                .create()
                .unwrap();
            let mut offsets = TopicPartitionList::new();
            offsets
                .add_partition_offset(&scene.topic, 0, Offset::Offset(70))
                .unwrap();
            job.commit(&offsets, CommitMode::Sync).unwrap();
            let warned = scene.change("reset --to-offset 5");
            assert!(
                warned.stderr.contains("something else committed for it"),
                "{warned:#?}"
            );
            let copy = scene
                .lagtop
                .run(&format!("reset --group green --from-group {}", scene.group));
            assert!(copy.stderr.contains("still moving"), "{copy:#?}");
        }
    });
}

#[test]
fn a_skip_is_refused_while_an_open_transaction_holds_the_partition() {
    let scene = Scene::at(Kafka::Latest.address());
    scene.change("reset --to-latest --execute").ok();
    let producer: BaseProducer = scene
        .config()
        .set("transactional.id", unique("writer"))
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    producer
        .send(BaseRecord::<(), _>::to(&scene.topic).payload("open"))
        .unwrap();
    producer.flush(PATIENCE).unwrap();
    scene
        .change("skip --execute")
        .fails_with(1, "held at offset 100 by an open transaction");
    assert!(
        scene
            .change("reset --to-latest")
            .stderr
            .contains("open transaction")
    );
    assert_eq!(
        scene.report()["partitions"][0]["status"],
        "open_transaction"
    );
    producer.commit_transaction(PATIENCE).unwrap();
    wait_until("the marker", || {
        scene.change("skip --execute").code == Some(0)
    });
}

#[test]
fn the_group_without_a_name_is_restored_from_its_row() {
    let scene = Scene::at(Kafka::Latest.address());
    let (topic, import) = (&scene.topic, "reset --all-groups --from-file - --execute");
    scene
        .lagtop
        .run_with_input(import, &format!(",{topic},0,9\n"))
        .ok();
    let export = scene.lagtop.run(&format!(
        "reset --group= --topic {topic} --to-current --export"
    ));
    assert_eq!(export.ok(), format!("{topic},0,9\n"));
}

#[test]
fn a_preview_on_a_new_cluster_does_not_make_it_create_its_offsets_topic() {
    let cluster = Setup::new(Kafka::Latest).start();
    let lagtop = Lagtop::at(cluster.address());
    lagtop.run("topic create orders --partitions 1").ok();
    let reset = "reset --group billing --topic orders --to-latest";
    let preview = lagtop.run(reset);
    assert!(preview.stderr.contains("this creates it"), "{preview:#?}");
    assert!(
        !lagtop
            .run("topic list --all")
            .ok()
            .contains("__consumer_offsets")
    );
    lagtop.run(&format!("{reset} --execute")).ok();
}
