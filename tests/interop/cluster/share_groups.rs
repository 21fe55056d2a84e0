//! A share group with a real share consumer. Kafka's `kafka-share-groups` is the oracle.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use super::scene::{Scene, column, find};
use crate::{
    kafka::{Kafka, Tool, unique},
    support::{Process, Ran, wait_until},
};

struct Queue {
    scene: Scene,
    topic: String,
    group: String,
}

impl Queue {
    /// 100 records, and a share group that Kafka's tool has set before them.
    fn new() -> Self {
        let queue = Self {
            scene: Scene::new(Kafka::Latest.address()),
            topic: unique("jobs"),
            group: unique("workers"),
        };
        queue.scene.topic(&queue.topic, 1);
        queue.scene.produce(&queue.topic, &[100]);
        queue.oracle(&format!(
            "--reset-offsets --topic {} --to-earliest --execute",
            queue.topic
        ));
        queue
    }

    fn oracle(&self, line: &str) -> String {
        let args: Vec<_> = line.split(' ').chain(["--group", &self.group]).collect();
        (Kafka::Latest.run(Tool::SHARE_GROUPS, &self.scene.address, &args)).ok()
    }

    /// The start offset and the lag, by Kafka's tool.
    fn described(&self) -> [i64; 2] {
        let table = self.oracle("--describe --offsets");
        let rows: Vec<Vec<_>> = (table.trim().lines())
            .map(|line| line.split_whitespace().collect())
            .collect();
        ["START-OFFSET", "LAG"].map(|heading| {
            let index = rows[0].iter().position(|it| *it == heading);
            rows[1][index.expect(&table)].parse().expect(&table)
        })
    }

    fn reported(&self) -> [i64; 2] {
        let report = self.scene.report(&self.group, &[]);
        ["committed", "lag"].map(|field| column(&report, field)[0].as_i64().unwrap())
    }

    fn lagtop(&self, line: &str) -> Ran {
        let args: Vec<_> = line.split(' ').chain(["-b", &self.scene.address]).collect();
        self.scene.home.run(&args)
    }

    fn on_group(&self, line: &str) -> Ran {
        self.lagtop(&format!("{line} --group {}", self.group))
    }

    /// A member that has taken `count` records, and their offsets.
    fn consume(&self, count: usize, released: i64) -> (Process, Vec<i64>) {
        let mut java = Kafka::Latest.program("cluster/Sharing.java");
        java.args([&self.scene.address, &self.topic, &self.group]);
        java.args([count.to_string(), released.to_string()]);
        let mut member = Process(
            java.stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut output = BufReader::new(member.0.stdout.take().unwrap()).lines();
        let offsets = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        (member, offsets)
    }

    fn stop(&self, mut member: Process) {
        member.0.wait().unwrap();
        wait_until("the member to leave", || {
            self.scene.report(&self.group, &[])["members"] == 0
        });
    }
}

#[test]
fn a_share_group_has_the_brokers_lag_and_is_reset_and_restored() {
    let queue = Queue::new();
    let (member, _) = queue.consume(100, 10);
    queue.scene.produce(&queue.topic, &[8]);
    // End minus start would be about 100.
    let [start, lag] = queue.described();
    assert_eq!((queue.reported(), lag), ([start, lag], 9));

    let report = queue.scene.report(&queue.group, &[]);
    let listed = queue.lagtop("lag --format json").json();
    assert_eq!(find(&listed, &queue.group).unwrap()["lag"], 9);
    assert_eq!(
        json!([
            report["type"],
            report["members"],
            column(&report, "client_id")
        ]),
        json!(["share", 1, ["sharer"]])
    );
    queue.on_group("check --max-lag 9").ok();
    assert_eq!(queue.on_group("check --max-lag 8").code, Some(1));

    let reset = "reset --all-topics --to-offset 95 --execute";
    queue.on_group(reset).fails_with(1, "has 1 member");
    (queue.on_group(&format!("{reset} --live"))).fails_with(1, "cannot be evicted");
    queue.stop(member);
    let [start, _] = queue.reported();
    (queue.on_group(reset)).fails_with(0, "undo restores only the start offset");
    assert_eq!([queue.described(), queue.reported()], [[95, 13]; 2]);

    queue.lagtop("undo --execute").ok();
    assert_eq!(queue.reported(), [start, 108 - start]);
    (queue.on_group(&format!("delete-offsets --topic {} --execute", queue.topic))).ok();
    assert_eq!(
        queue.scene.report(&queue.group, &[])["partitions"],
        json!([])
    );
    queue.lagtop("undo --execute").ok();
    queue.on_group(reset).ok();

    // It comes back as a share group, which is all that a share consumer can join.
    queue.on_group("delete-group --execute").ok();
    queue.lagtop("undo --execute").ok();
    let (member, offsets) = queue.consume(13, -1);
    assert_eq!(offsets, Vec::from_iter(95..108));
    queue.on_group("wait --timeout 30s").ok();
    queue.stop(member);
}
