//! One of three brokers frozen, then killed, under a lagtop that keeps watching.

use rdkafka::admin::{NewTopic, TopicReplication};
use serde_json::json;

use super::{SECURE, Secured, login, watcher::Watcher};
use crate::{
    cluster::scene::column,
    support::{wait_for, wait_until},
};

/// Their names hash to the three partitions of the offsets topic, and so to three coordinators.
const GROUPS: [&str; 3] = ["a", "b", "c"];
/// The first bootstrap address.
const VICTIM: usize = 0;

pub fn a_frozen_or_killed_broker_costs_only_its_own_rows(secured: &mut Secured) {
    let scene = &secured.scene;
    scene.create(&NewTopic::new(
        "lone",
        3,
        TopicReplication::Variable(&[&[0], &[1], &[2]]),
    ));
    scene.create(&NewTopic::new(
        "copied",
        1,
        TopicReplication::Variable(&[&[0, 1, 2]]),
    ));
    for (topic, counts, commits) in [
        ("lone", &[5, 5, 5][..], &[1, 1, 1][..]),
        ("copied", &[5], &[1]),
    ] {
        scene.produce(topic, counts);
        GROUPS
            .iter()
            .for_each(|group| scene.commit(group, topic, commits));
    }
    let properties = login("SCRAM-SHA-512", "admin") + "request.timeout.ms=3000";
    let watcher = Watcher::start(secured, &properties);
    let await_lags = |what, expected: [Option<f64>; 4]| {
        let rows = [("copied", 0), ("lone", 0), ("lone", 1), ("lone", 2)];
        wait_until(what, || {
            GROUPS.iter().all(|group| {
                rows.map(|(topic, partition)| watcher.lag(group, topic, partition)) == expected
            })
        });
    };
    let (whole, without_victim) = ([Some(4.0); 4], [Some(4.0), None, Some(4.0), Some(4.0)]);
    await_lags("every row", whole);

    secured.kafka.freeze(VICTIM);
    await_lags(
        "the frozen broker's groups and copied partition to move",
        without_victim,
    );
    secured.kafka.thaw(VICTIM);
    await_lags("the thawed broker's row", whole);

    secured.kafka.kill(VICTIM);
    await_lags(
        "the killed broker's row to go, and no other",
        without_victim,
    );
    let report = wait_for("a report with one row unknown", || {
        let ran = secured.run(
            &secured.kafka.address_of(SECURE),
            &properties,
            &["lag", "--group", "a", "--format", "json"],
        );
        let report = (ran.code == Some(0)).then(|| ran.json()["groups"][0].take());
        report.filter(|report| {
            report["unknown_partitions"] == 1
                && report["partitions"][1]["note"]
                    .to_string()
                    .contains("no leader")
        })
    });
    assert_eq!(
        column(&report, "status"),
        json!(["ok", "unavailable", "ok", "ok"])
    );
    assert_eq!(report["lag"], 12);
    secured.kafka.restart(VICTIM);
    await_lags("the restarted broker's row", whole);
}
