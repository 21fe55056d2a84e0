//! `lagtop abort` on a broker with ACLs, which lets a producer write without asking its coordinator.

use std::sync::atomic::{AtomicBool, Ordering};

use kacrab_protocol::generated::*;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::{
    by_hand::{ask, text},
    scene::Scene,
};
use crate::{
    differential::{Script, Sender},
    kafka::{Cluster, Kafka, Setup, Tool},
    support::{PATIENCE, Ran, wait_until},
};

const LOGIN: &str = "LOGIN";
const STRAY_PRODUCER: i64 = 4_242;

/// Kafka's codes for the parts of an ACL.
mod acl {
    pub const TOPIC: i8 = 2;
    pub const CLUSTER: i8 = 4;
    pub const TRANSACTIONAL_ID: i8 = 5;
    pub const LITERAL: i8 = 3;
    pub const PREFIXED: i8 = 4;
    pub const READ: i8 = 3;
    pub const WRITE: i8 = 4;
    pub const ALTER: i8 = 7;
    pub const DESCRIBE: i8 = 8;
    pub const DENY: i8 = 2;
    pub const ALLOW: i8 = 3;
}

/// Each has the rights of the one before, and one more.
const USERS: [&str; 6] = ["nobody", "reader", "lister", "viewer", "operator", "blind"];

struct Stage {
    kafka: Cluster,
    scene: Scene,
    /// Its partition 0 has a transaction that no coordinator knows.
    stray: String,
}

#[test]
fn both_kinds_of_transaction_are_aborted_and_nothing_on_doubt() {
    let stage = Stage::start();
    let producer = stage.scene.producer(Some("pay-1"));
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    write(&producer, 0);
    stage.refuses_while_any_partition_is_written(&producer);
    stage.names_each_missing_right();
    stage.dates_it_on_a_wrong_clock();
    stage.fences_the_known_one(&producer);
    stage.marks_the_hanging_one();

    let home = &stage.scene.home;
    let journal = home.run(&["journal"]).ok();
    let statuses = ["done", "refused"].map(|status| journal.matches(status).count());
    assert_eq!(statuses, [2, 2], "{journal}");
    (home.run(&["undo", "-b", &stage.scene.address])).fails_with(1, "cannot be undone");
}

fn write(producer: &BaseProducer, partition: i32) {
    let record = BaseRecord::<str, str>::to("orders").partition(partition);
    producer.send(record.payload("v")).unwrap();
    producer.flush(PATIENCE).unwrap();
}

impl Stage {
    fn start() -> Self {
        let users = USERS.map(|user| format!("user_{user}=\"secret\""));
        let kafka = Setup::new(Kafka::Latest)
            .listener(LOGIN, "SASL_PLAINTEXT")
            .property("sasl.enabled.mechanisms", "PLAIN")
            .property(
                "listener.name.login.plain.sasl.jaas.config",
                format!(
                    "org.apache.kafka.common.security.plain.PlainLoginModule required {};",
                    users.join(" ")
                ),
            )
            .property(
                "authorizer.class.name",
                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            )
            .property("super.users", "User:ANONYMOUS")
            .property("transaction.partition.verification.enable", false)
            .start();
        let scene = Scene::new(kafka.address());
        grant(&scene);
        scene.topic("orders", 2);
        let mut script = Script::start(&scene.address, 0);
        let sender = Sender {
            id: STRAY_PRODUCER,
            epoch: 0,
            sequence: 0,
        };
        assert!(script.produce(0, Some(sender)) > 0);
        let stray = script.topic.to_string();
        scene.produce(&stray, &[2]);
        Self {
            kafka,
            scene,
            stray,
        }
    }

    fn abort(&self, user: &str, topic: &str, more: &[&str]) -> Ran {
        let login = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanisms=PLAIN\nsasl.username={user}\nsasl.password=secret\n"
        );
        std::fs::write(self.scene.home.path().join(user), login).unwrap();
        let (address, partition) = (self.kafka.address_of(LOGIN), format!("{topic}:0"));
        let connect = ["-b", &address, "--command-config", user];
        let args = ["abort", "--topic", &partition, "--observe", "1s"];
        self.scene.home.run(&[&args, &connect[..], more].concat())
    }

    fn refuses_while_any_partition_is_written(&self, producer: &BaseProducer) {
        let is_done = AtomicBool::new(false);
        let ran = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    write(producer, 1);
                }
            });
            let ran = self.abort("operator", "orders", &["--execute"]);
            is_done.store(true, Ordering::Relaxed);
            ran
        });
        ran.fails_with(1, "is still writing its transaction");
    }

    fn names_each_missing_right(&self) {
        for (user, topic, right) in [
            ("nobody", "orders", "Read on topic orders"),
            // To these two the healthy transaction is not listed, just as if it hung.
            ("reader", "orders", "Describe on every transactional id"),
            ("blind", "orders", "Describe on every transactional id"),
            ("lister", &self.stray, "Describe on the cluster"),
            ("viewer", &self.stray, "Alter on the cluster"),
            ("viewer", "orders", "Write on transactional id pay-1"),
        ] {
            (self.abort(user, topic, &["--execute"])).fails_with(1, &format!("needs {right}"));
        }
    }

    fn dates_it_on_a_wrong_clock(&self) {
        let abort = ["abort", "--topic=orders:0", "--observe=1s", "-b"];
        let args = [&abort[..], &[&self.scene.address]].concat();
        for lead in [3_600, -3_600] {
            let preview = self.scene.home.run_ahead(lead, &args).stderr;
            let spans = ["It began ", "anyway in "].map(|words| {
                let rest = preview.split_once(words).expect(&preview).1;
                let span = rest.split([' ', ',']).next().unwrap();
                span.parse::<jiff::SignedDuration>().unwrap().as_secs()
            });
            // Together they are its timeout, which is librdkafka's default.
            assert!((58..=60).contains(&spans.iter().sum::<i64>()), "{preview}");
        }
    }

    fn fences_the_known_one(&self, producer: &BaseProducer) {
        let dry_run = self.abort("operator", "orders", &[]);
        dry_run.fails_with(0, "discards what it wrote to 2 partitions");
        let read_only = self.abort("operator", "orders", &["--execute", "--read-only"]);
        read_only.fails_with(1, "turned off");
        let done = self.abort("operator", "orders", &["--execute"]);
        done.fails_with(0, "the transaction has ended");
        assert!(producer.commit_transaction(PATIENCE).is_err());
        (self.abort("operator", "orders", &[])).fails_with(1, "has no open transaction");
    }

    fn marks_the_hanging_one(&self) {
        let (address, topic) = (&self.scene.address, self.stray.as_str());
        let find = ["find-hanging", "--topic", topic, "--partition", "0"];
        let hanging = Kafka::Latest.run(Tool::TRANSACTIONS, address, &find).ok();
        assert!(hanging.contains(&STRAY_PRODUCER.to_string()), "{hanging}");
        let done = self.abort("operator", topic, &["--execute"]);
        done.fails_with(0, "abort the hanging transaction of producer 4242");
        // The stray records are gone, and those behind them are free.
        let consume = ["consume", "--topic", topic, "-b", address];
        wait_until("the records behind it", || {
            self.scene.home.run(&consume).ok() == "v\nv\n"
        });
    }
}

fn grant(scene: &Scene) {
    use acl::*;
    let rules = [
        (0, ALLOW, DESCRIBE, TOPIC, LITERAL, "*"),
        (1, ALLOW, READ, TOPIC, LITERAL, "*"),
        (2, ALLOW, DESCRIBE, TRANSACTIONAL_ID, LITERAL, "*"),
        (3, ALLOW, DESCRIBE, CLUSTER, LITERAL, "kafka-cluster"),
        (4, ALLOW, ALTER, CLUSTER, LITERAL, "kafka-cluster"),
        (4, ALLOW, WRITE, TRANSACTIONAL_ID, LITERAL, "*"),
        (5, DENY, DESCRIBE, TRANSACTIONAL_ID, PREFIXED, "pay-"),
    ];
    let mut request = CreateAclsRequestData::default();
    for (first_user, permission, operation, resource, pattern, name) in rules {
        request
            .creations
            .extend(USERS[first_user..].iter().map(|user| {
                AclCreation::default()
                    .with_principal(text(&format!("User:{user}")))
                    .with_host(text("*"))
                    .with_permission_type(permission)
                    .with_operation(operation)
                    .with_resource_type(resource)
                    .with_resource_pattern_type(pattern)
                    .with_resource_name(text(name))
            }));
    }
    let mut reply = ask(scene, ApiKey::CreateAcls, 3, |body, version| {
        request.write(body, version)
    });
    let results = CreateAclsResponseData::read(&mut reply, 3).unwrap().results;
    assert!(results.iter().all(|it| it.error_code == 0), "{results:?}");
}
