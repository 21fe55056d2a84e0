//! Two engines, with the test itself for a mirror between them.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{busy::Busy, *};
use crate::support::{Process, Server, wait_until};

const MOVE: &str = "reset --cluster dr --group billing --from-cluster prod";
/// So many records of the source had expired before the mirror began, so the offsets differ.
const EXPIRED: i64 = 30;

struct Pair {
    home: Home,
    prod: Server,
    _dr: Server,
    _folders: [Home; 2],
    /// The stamp of the first record. They are 10 ms apart.
    began: i64,
}

impl Pair {
    /// `orders` has 200 records on each partition, and its copy has those before `copied`.
    fn new(partitions: i32, copied: i64, settings_of_dr: &str) -> Self {
        let folders = [Home::new(), Home::new()];
        let (prod, dr, home) = (folders[0].serve(), folders[1].serve(), Home::new());
        home.write_config(&format!(
            "[clusters.prod]\nbootstrap_servers = '{}'\n[clusters.dr]\nbootstrap_servers = '{}'\n{settings_of_dr}",
            prod.address, dr.address
        ));
        let began = jiff::Timestamp::now().as_millisecond() - 600_000;
        let pair = Self {
            home,
            prod,
            _dr: dr,
            _folders: folders,
            began,
        };
        pair.run(&format!(
            "topic create orders --partitions {partitions} --cluster prod"
        ))
        .ok();
        pair.run(&format!(
            "topic create prod.orders --partitions {partitions} --cluster dr"
        ))
        .ok();
        let records = if partitions > 2 { copied } else { 200 };
        pair.write("prod", "orders", partitions, 0..records);
        pair.write("dr", "prod.orders", partitions, EXPIRED..copied);
        pair
    }

    fn run(&self, line: &str) -> Ran {
        run(&self.home, line)
    }

    fn write(&self, cluster: &str, topic: &str, partitions: i32, numbers: std::ops::Range<i64>) {
        let records = (0..partitions).flat_map(|partition| {
            numbers.clone().map(move |number| {
                json!({"partition": partition, "timestamp": self.began + number * 10, "value": format!("order {number}")})
            })
        });
        self.produce(cluster, topic, records);
    }

    fn produce(&self, cluster: &str, topic: &str, records: impl IntoIterator<Item = Value>) {
        let lines = String::from_iter(records.into_iter().map(|record| format!("{record}\n")));
        let line = format!("produce --cluster {cluster} --topic {topic} --format json");
        self.home.run_with_input(&words(&line), &lines).ok();
    }

    fn commit(&self, offset: i64) {
        let line = format!(
            "reset --cluster prod --group billing --topic orders --to-offset {offset} --execute"
        );
        self.run(&line).ok();
    }

    fn moved(&self) -> Vec<Value> {
        let report = self
            .run("lag --cluster dr --group billing --format json")
            .json();
        let rows = report["groups"][0]["partitions"].as_array().unwrap();
        rows.iter().map(|row| row["committed"].clone()).collect()
    }

    /// One of MirrorMaker's checkpoints or, without a group, offset syncs.
    fn translate(&self, group: Option<&str>, partition: i32, upstream: i64, downstream: i64) {
        let string = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let (number, offsets) = (
            partition.to_be_bytes().to_vec(),
            [upstream, downstream].map(i64::to_be_bytes).concat(),
        );
        let (cluster, topic, key, value) = match group {
            Some(group) => (
                "dr",
                "prod.checkpoints.internal",
                [string(group), string("prod.orders"), number].concat(),
                [vec![0, 0], offsets, string("")].concat(),
            ),
            None => (
                "prod",
                "mm2-offset-syncs.dr.internal",
                [string("orders"), number].concat(),
                offsets,
            ),
        };
        self.run(&format!(
            "topic create {topic} --partitions 1 --cluster {cluster}"
        ));
        let [key, value] =
            [key, value].map(|bytes| json!({"base64": BASE64_STANDARD.encode(bytes)}));
        let record = json!({"key": key, "value": value, "timestamp": self.began + upstream * 10});
        self.produce(cluster, topic, [record]);
    }
}

#[test]
fn a_move_is_previewed_guarded_applied_and_undone() {
    let pair = Pair::new(2, 200, "protected = true");
    pair.commit(120);
    let preview = pair.run(MOVE);
    assert!(
        preview
            .stderr
            .contains("Goes on exactly where billing on prod is."),
        "{preview:?}"
    );
    assert_eq!(preview.ok().matches("exact; first commit").count(), 2);
    pair.run(&format!("{MOVE} --execute"))
        .fails_with(1, "this cluster is protected");
    pair.run(&format!("{MOVE} --execute --confirm billing"))
        .ok();
    assert_eq!(pair.moved(), [120 - EXPIRED; 2]);

    pair.run("reset --cluster prod --group blue --topic orders --to-offset 50 --execute")
        .ok();
    pair.run(&format!(
        "{MOVE} --from-group blue --topic orders:1 --execute --confirm billing"
    ))
    .ok();
    assert_eq!(pair.moved(), [120 - EXPIRED, 50 - EXPIRED]);
    assert!(pair.run("journal").ok().contains("move from blue on prod"));
    pair.run("undo --cluster dr --execute --confirm billing")
        .ok();
    assert_eq!(pair.moved(), [120 - EXPIRED; 2]);
}

#[test]
fn a_move_that_could_skip_records_is_refused() {
    let pair = Pair::new(2, 100, "");
    pair.run(MOVE)
        .fails_with(1, "on prod, there is no group billing");
    pair.commit(120);
    pair.run(MOVE)
        .fails_with(1, "has not been copied to prod.orders/0 yet");
    pair.commit(EXPIRED - 1);
    pair.run(MOVE)
        .fails_with(1, "has later records, but not offset 29 of orders/0");
    pair.run(&format!("{MOVE} --topic refunds"))
        .fails_with(1, "billing on prod has no offsets on refunds");
    pair.run(&format!("{MOVE} --to-latest"))
        .fails_with(2, "cannot be used with");
    pair.run("reset --cluster prod --group billing --from-cluster prod")
        .fails_with(1, "are the same cluster");
    pair.run("topic delete prod.orders --cluster dr --execute")
        .ok();
    pair.run(MOVE).fails_with(1, "dr has no copy of orders");
    pair.run("topic create orders --partitions 3 --cluster dr")
        .ok();
    pair.run(MOVE)
        .fails_with(1, "orders has 2 partitions on prod, and orders has 3 on dr");
}

#[test]
fn a_move_waits_for_the_group_to_stop_and_then_for_the_mirror() {
    let pair = Pair::new(2, 100, "");
    pair.commit(50);
    let consumer = Busy::start(
        &pair.prod.address,
        "orders",
        &[("group.id", "billing")],
        |_, _| {},
    );
    let lag = || {
        pair.run("lag --cluster prod --group billing --format json")
            .json()
    };
    wait_until("billing to read it all", || lag()["groups"][0]["lag"] == 0);
    let mut command = pair
        .home
        .command(&words(&format!("{MOVE} --when-empty --execute")));
    let mut process = Process(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(process.0.stderr.take().unwrap()).lines();
    let mut says = |text: &str| assert!(lines.any(|line| line.unwrap().contains(text)), "{text}");
    says("waiting for billing on prod to stop");
    drop(consumer);
    says("waiting, as the mirror has not yet copied");
    pair.write("dr", "prod.orders", 2, 100..200);
    says("Goes on exactly where billing on prod is.");
    assert!(process.0.wait().unwrap().success());
    assert_eq!(pair.moved(), [200 - EXPIRED; 2]);
}

#[test]
fn checkpoints_are_decoded_and_warned_of_and_the_sources_offsets_are_not_imported() {
    let pair = Pair::new(2, 200, "");
    pair.commit(120);
    pair.translate(Some("billing"), 0, 120, 60);
    assert!(!pair.run(MOVE).stderr.contains("overwrite"));
    pair.translate(Some("billing"), 1, 190, 160);
    pair.run(MOVE)
        .fails_with(0, "its checkpoints move prod.orders/1 to 160.");
    let checkpoints = pair
        .run("consume --cluster dr --topic prod.checkpoints.internal --format json")
        .ok();
    assert!(
        checkpoints.contains(r#""upstream_offset":190,"downstream_offset":160"#),
        "{checkpoints}"
    );

    let import = words("reset --cluster dr --group billing --from-file - --execute");
    let import = |rows| pair.home.run_with_input(&import, rows);
    import("prod.orders,0,190\n").fails_with(
        1,
        "past the end of prod.orders/0. dr holds a mirror of prod",
    );
    import("prod.orders,0,120\n").fails_with(0, "warning: dr holds a mirror of prod");
}

#[test]
fn the_requests_of_a_move_do_not_grow_with_its_partitions() {
    let [few, many] = [10, 1_000].map(|partitions| {
        let pair = Pair::new(partitions, EXPIRED + 10, "");
        pair.commit(EXPIRED + 5);
        let ran = pair.run(&format!("{MOVE} --execute --verbose"));
        assert_eq!(pair.moved(), vec![5; partitions as usize]);
        let requests = ran.stderr.lines().filter(|it| it.contains(" B back in "));
        let metadata = requests.clone().filter(|it| it.contains(": Metadata v"));
        let metadata = metadata.count();
        (requests.count() - metadata, metadata)
    });
    // A round of reads is sent together, but as two requests once it asks for more than 16 MiB.
    assert!(few.0 > 0 && many.0 <= few.0 + 2, "{few:?}, {many:?}");
    // Steps that run side by side may or may not find a layout cached.
    assert!(many.1 < few.1 * 2, "{few:?}, {many:?}");
}

#[test]
fn a_mirror_that_has_stopped_is_a_stalled_row_that_takes_no_change() {
    let pair = Pair::new(2, 150, "mirror_of = 'prod'");
    let row = || pair.run("lag --cluster dr --format json").json()["groups"][0].clone();
    assert_eq!(
        (&row()["group"], &row()["lag"]),
        (&json!("mirror:prod"), &Value::Null)
    );
    (0..2).for_each(|partition| pair.translate(None, partition, 100, 100 - EXPIRED));
    assert_eq!(row()["lag"], 100);
    let why = pair.run("why --cluster dr --format json").stdout;
    assert!(
        why.contains("\"stalled\"") && why.contains("\"mirror\""),
        "{why}"
    );
    assert_eq!(
        pair.run("check --cluster dr --group mirror:prod --max-age 5m")
            .code,
        Some(1)
    );
    for change in [
        "reset --all-topics --to-latest",
        "delete-group",
        "skip --topic orders@prod:0",
    ] {
        pair.run(&format!(
            "{change} --cluster dr --group mirror:prod --execute"
        ))
        .fails_with(1, "is no consumer group");
    }

    pair.write("dr", "prod.orders", 2, 150..200);
    assert_eq!(row()["verdict"], "caught_up");
    pair.run("check --cluster dr --group mirror:prod --max-age 5m")
        .ok();

    pair.run(&format!(
        "{} --execute",
        "reset --cluster dr --group billing --topic prod.orders --to-earliest"
    ))
    .ok();
    let Pair { home, prod, .. } = &pair;
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&prod.process.0),
        rustix::process::Signal::KILL,
    )
    .unwrap();
    assert_eq!(
        run(home, "check --cluster dr --group mirror:prod --max-lag 0").code,
        Some(3)
    );
    assert_eq!(pair.moved(), [0, 0]);
}
