//! Brokers from before Kafka 4.0, with ZooKeeper: the main commands are right, and what they lack is said.

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::scene::{Scene, column};
use crate::{
    kafka::ZooKeeperBroker,
    support::{PATIENCE, wait_until},
};

#[test]
fn the_main_commands_are_right_on_older_brokers() {
    let versions: &[_] = match std::env::var_os("LAGTOP_LONG") {
        Some(_) => &["2.3.1", "2.8.2", "3.9.2"],
        None => &["2.8.2"],
    };
    for version in versions {
        println!("Kafka {version}");
        let broker = ZooKeeperBroker::start(version, "num.partitions=2");
        take_through(&Scene::new(broker.address.clone()), version);
    }
}

fn take_through(scene: &Scene, version: &str) {
    let run = |line: &str| {
        let args: Vec<_> = line.split(' ').chain(["-b", &scene.address]).collect();
        let ran = scene.home.run(&args);
        println!("$ {line}\n{}{}", ran.stdout, ran.stderr);
        ran
    };
    let committed = || column(&scene.report("billing", &[]), "committed");
    wait_until("the broker", || run("topic list").code == Some(0));
    run("topic create orders").ok();
    scene.produce("orders", &[5, 7]);
    scene.commit("billing", "orders", &[1, 2]);
    assert_eq!(
        column(&scene.report("billing", &["--age"]), "lag"),
        json!([4, 5])
    );

    run("reset --group billing --topic orders --to-latest --execute").ok();
    assert_eq!(committed(), json!([5, 7]));
    run("undo --execute").ok();
    run("skip --group billing --topic orders:0 --execute").ok();
    assert_eq!(committed(), json!([2, 2]));

    // The marker at the end of the log is no lag.
    let producer = scene.producer(Some("payments"));
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    (producer.send(BaseRecord::<(), _>::to("orders").partition(0).payload("v"))).unwrap();
    producer.flush(PATIENCE).unwrap();
    let abort = run("abort --topic orders:0 --observe 1s");
    match version < "3.0" {
        true => abort.fails_with(1, "came with Kafka 3.0"),
        false => abort.fails_with(0, "payments"),
    }
    producer.commit_transaction(PATIENCE).unwrap();
    scene.commit("audit", "orders", &[6, 7]);
    wait_until("the marker", || {
        scene.report("audit", &[])["partitions"][0]["log_end"] == 7
    });
    assert_eq!(scene.report("audit", &[])["lag"], 0);

    let member = scene.join("billing", "orders", "classic");
    let group = scene.report("billing", &[]);
    assert_eq!(column(&group, "client_id"), json!(["worker", "worker"]));
    let why = run("why --group billing --format json").json();
    assert_eq!(why["groups"][0]["lag"], group["lag"]);
    let history = run("history --group billing --since 1m --step 1s --format json").json();
    let points = history["groups"][0]["points"].as_array().unwrap();
    assert_eq!(points.last().unwrap()["lag"], group["lag"]);
    let live =
        run("reset --group billing --topic orders --to-earliest --live --watch 0s --execute");
    drop(member);
    let deletion = run("delete-offsets --group audit --topic orders:1 --execute");
    if version < "2.4" {
        live.fails_with(1, "came with Kafka 2.4");
        deletion.fails_with(1, "came with Kafka 2.4");
    } else {
        live.ok();
        deletion.ok();
        assert_eq!(committed(), json!([0, 0]));
        assert_eq!(
            column(&scene.report("audit", &[]), "committed"),
            json!([6, null])
        );
    }
    run("delete-group --group audit --execute").ok();
    assert!(!run("lag").ok().contains("audit"));
}
