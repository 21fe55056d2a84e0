//! Consumer groups on `lagtop serve`, with librdkafka as the members.

mod members;

use std::collections::BTreeSet;

use members::{Members, PARTITIONS, produce};
use serde_json::{Value, json};

use crate::support::{Home, Ran, Server, terminal::Terminal, wait_until};

const CLASSIC: &[(&str, &str)] = &[
    ("session.timeout.ms", "3000"),
    ("heartbeat.interval.ms", "100"),
];
const COOPERATIVE: &[(&str, &str)] = &[
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("heartbeat.interval.ms", "100"),
];
const KIP_848: &[(&str, &str)] = &[("group.protocol", "consumer")];

/// With the topic `orders`, and timeouts short enough to wait for.
fn serve() -> (Home, Server) {
    let home = Home::new();
    home.write_config(
        r#"
        [engine]
        "group.min.session.timeout.ms" = 1000
        "group.consumer.heartbeat.interval.ms" = 100
        "#,
    );
    let server = home.serve();
    let partitions = PARTITIONS.to_string();
    home.run(&["topic", "create", "orders", "--partitions", &partitions])
        .ok();
    (home, server)
}

fn report(home: &Home) -> Value {
    home.run(&["lag", "--group", "billing", "--format", "json"])
        .json()["groups"][0]
        .take()
}

fn column(report: &Value, field: &str) -> Vec<Value> {
    let partitions = report["partitions"].as_array().unwrap().iter();
    partitions
        .map(|partition| partition[field].clone())
        .collect()
}

fn reset(home: &Home) -> Ran {
    let reset = [
        "reset",
        "--group",
        "billing",
        "--all-topics",
        "--to-earliest",
        "--execute",
    ];
    home.run(&reset)
}

#[test]
fn three_share_a_topic_lose_a_member_are_reset_and_outlast_a_kill() {
    let (home, server) = serve();
    let mut members = Members::new(&server.address, CLASSIC);
    members.add("first", &[]);
    members.add("second", &[]);
    // A static member says no goodbye, so to the engine its end is a kill.
    members.add("third", &[("group.instance.id", "third")]);
    members.settle();
    produce(&server.address, 10);
    members.read_and_commit(0..10);
    let owners = column(&report(&home), "client_id");
    assert_eq!(
        BTreeSet::from_iter(owners.iter().flat_map(Value::as_str)).len(),
        3
    );
    reset(&home).fails_with(1, "second");

    members.remove("third");
    members.settle();
    drop(members);
    produce(&server.address, 2);
    drop(server);

    let server = home.serve();
    assert_eq!(
        column(&report(&home), "committed"),
        vec![json!(10); PARTITIONS]
    );
    assert_eq!(column(&report(&home), "lag"), vec![json!(2); PARTITIONS]);
    Terminal::start(&home, &[])
        .sees(&["billing"])
        .press("4")
        .sees(&["third timed out"]);
    reset(&home).ok();
    let mut members = Members::new(&server.address, CLASSIC);
    members.add("fourth", &[]);
    members.read_and_commit(0..12);
}

#[test]
fn a_newcomer_takes_its_share_while_the_others_keep_theirs() {
    for settings in [COOPERATIVE, KIP_848] {
        let (home, server) = serve();
        let mut members = Members::new(&server.address, settings);
        members.add("first", &[]);
        members.add("second", &[]);
        let before = members.settle();
        produce(&server.address, 3);
        members.read_and_commit(0..3);
        members.add("third", &[]);
        let after = members.settle();
        assert!(
            before
                .iter()
                .zip(&after)
                .all(|(before, after)| after.is_subset(before))
        );
        produce(&server.address, 3);
        members.read_and_commit(3..6);
        let report = report(&home);
        assert_eq!([&report["members"], &report["lag"]], [3, 0]);
    }
}

#[test]
fn members_keep_their_places_through_a_kill_of_the_engine() {
    for settings in [COOPERATIVE, KIP_848] {
        let (home, server) = serve();
        let address = server.address.clone();
        let mut members = Members::new(&address, settings);
        members.add("first", &[]);
        members.add("second", &[]);
        let before = members.settle();
        drop(server);
        let _server = Server::start(home.command(&["serve", "--listen", &address]));
        assert_eq!(report(&home)["members"], 2);
        produce(&address, 3);
        members.read_and_commit(0..3);
        assert_eq!(members.settle(), before);
    }
}

#[test]
fn a_pattern_picks_up_a_topic_that_appears_later() {
    let (home, server) = serve();
    let mut members = Members::new(&server.address, KIP_848);
    members.add("first", &[]).subscribe_to("^ord.*");
    members.settle();
    home.run(&["topic", "create", "ordinals", "--partitions", "1"])
        .ok();
    wait_until("the new topic", || {
        members.poll()[0].len() == PARTITIONS + 1
    });
}
