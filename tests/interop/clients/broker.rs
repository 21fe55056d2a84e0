//! The broker under a scenario, operated through lagtop's own commands.

use std::time::Duration;

use serde_json::Value;

use crate::{
    kafka::{Kafka, unique},
    support::{Home, Ran, Server, wait_until},
};

pub struct Broker {
    pub address: String,
    _engine: Option<Server>,
    home: Home,
}

impl Broker {
    pub fn engine() -> Self {
        let home = Home::new();
        let engine = home.serve();
        Self {
            address: engine.address.clone(),
            _engine: Some(engine),
            home,
        }
    }

    /// The engine, and in a long run Apache Kafka.
    pub fn each(scenario: impl Fn(&Self)) {
        scenario(&Self::engine());
        if std::env::var_os("LAGTOP_LONG").is_some() {
            scenario(&Self {
                address: Kafka::Latest.address(),
                _engine: None,
                home: Home::new(),
            });
        }
    }

    pub fn lagtop(&self, args: &[&str]) -> Ran {
        self.home.run(&[args, &["-b", &self.address]].concat())
    }

    pub fn create_topic(&self, prefix: &str, partitions: i32) -> String {
        let (topic, partitions) = (unique(prefix), partitions.to_string());
        self.lagtop(&["topic", "create", &topic, "--partitions", &partitions])
            .ok();
        topic
    }

    /// The group's entry in the report, or null while there is no such group.
    pub fn group(&self, group: &str) -> Value {
        let ran = self.lagtop(&["lag", "--group", group, "--format", "json"]);
        let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
        report["groups"][0].clone()
    }

    #[track_caller]
    pub fn await_group(&self, group: &str, what: &str, holds: impl Fn(&Value) -> bool) {
        wait_until(what, || {
            // Each look starts a process, which would otherwise take the clients' CPU.
            std::thread::sleep(Duration::from_millis(200));
            holds(&self.group(group))
        });
    }

    /// Waits until the group has committed all that there is, and has this many members.
    #[track_caller]
    pub fn await_caught_up(&self, group: &str, members: usize) {
        self.await_group(group, &format!("no lag and {members} members"), |group| {
            group["lag"] == 0 && group["unknown_partitions"] == 0 && group["members"] == members
        });
    }

    pub fn reset(&self, group: &str, topic: &str, target: &str) {
        self.lagtop(&[
            "reset",
            "--group",
            group,
            "--topic",
            topic,
            target,
            "--execute",
        ])
        .ok();
    }
}
