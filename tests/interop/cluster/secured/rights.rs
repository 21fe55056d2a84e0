//! What a user with few rights sees, and how each missing right is named.

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::{SECURE, Secured, login};
use crate::{
    cluster::scene::{assert_says, column, find},
    kafka::{Kafka, Tool},
    support::{PATIENCE, wait_for},
};

pub fn describe_alone_is_enough_to_watch(secured: &Secured) {
    let (scene, watcher) = (&secured.scene, login("PLAIN", "watcher"));
    let run = |args: &str| {
        secured.run(
            &secured.kafka.address_of(SECURE),
            &watcher,
            &Vec::from_iter(args.split(' ')),
        )
    };
    scene.topic("hidden", 1);
    scene.topic("open-marked", 1);
    let producer = scene.producer(Some("writer"));
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    producer
        .send(BaseRecord::<str, str>::to("open-marked").payload("v"))
        .unwrap();
    producer.commit_transaction(PATIENCE).unwrap();
    scene.commit("open-idle", "open-orders", &[0, 1, 2]);
    scene.commit("open-marked", "open-marked", &[1]);
    scene.commit("open-classic", "open-orders", &[1]);
    let _members = ["classic", "consumer"]
        .map(|protocol| scene.join(&format!("open-{protocol}"), "hidden", protocol));

    let grant = "--add --allow-principal User:watcher --operation Describe --resource-pattern-type prefixed --topic open- --group open-";
    let acls = Tool("org.apache.kafka.tools.AclCommand");
    Kafka::Latest
        .run(acls, &scene.address, &Vec::from_iter(grant.split(' ')))
        .ok();
    let report = wait_for("the rights to reach every broker", || {
        let report = run("lag --format json --age").json();
        let lag = |group| find(&report, group).and_then(|group| group["lag"].as_u64());
        let is_whole = report["groups"].as_array()?.len() == 4
            && lag("open-idle") == Some(6)
            && lag("open-marked") == Some(1);
        is_whole.then_some(report)
    });
    let group = |name| find(&report, name).unwrap();
    // Without Read, the marker cannot be seen for what it is.
    assert_eq!(column(group("open-marked"), "status"), json!(["ok"]));
    assert_eq!(
        column(&scene.report("open-marked", &[]), "status"),
        json!(["markers_only"])
    );
    assert_eq!(
        column(group("open-idle"), "age_seconds"),
        json!([null, null, null])
    );
    assert_eq!(
        column(group("open-classic"), "status"),
        json!(["denied", "ok"])
    );
    assert_eq!(column(group("open-classic"), "lag"), json!([null, 2]));
    assert_says(
        &group("open-classic")["partitions"][0]["note"],
        "Describe on topic hidden",
    );
    assert_says(&group("open-consumer")["error"], "Describe on every topic");

    for (command, right) in [
        ("lag --group billing", "Describe on group billing"),
        (
            "reset --group open-idle --all-topics --to-latest --execute",
            "Read on group open-idle",
        ),
        (
            "delete-offsets --group open-idle --topic open-orders --execute",
            "Delete on group open-idle",
        ),
        (
            "delete-group --group open-idle --execute",
            "Delete on group open-idle",
        ),
        ("topic create open-new", "Create on topic open-new"),
    ] {
        let ran = run(command);
        assert!(
            format!("{}{}", ran.stdout, ran.stderr).contains(&format!("needs {right}")),
            "{ran:#?}"
        );
    }
    assert_eq!(scene.report("open-idle", &[])["lag"], 6);
}
