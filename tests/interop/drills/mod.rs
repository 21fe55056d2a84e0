//! Incidents staged on Apache Kafka with librdkafka: diagnosed live, alerted on by Prometheus, and replayed.

mod actors;

use std::{
    net::TcpListener,
    process::{Command, Stdio},
};

use actors::Stage;
use rdkafka::producer::Producer;

use crate::{
    kafka::{Kafka, unique},
    support::{Home, PATIENCE, Process, Server, http, terminal::Terminal, wait_for, wait_until},
};

pub fn prometheus(home: &Home, exporter: &str) -> Server {
    let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/alerts.yml");
    let config = format!(
        "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: ['{rules}']\n\
         scrape_configs: [{{job_name: lagtop, static_configs: [{{targets: ['{exporter}']}}]}}]\n"
    );
    std::fs::write(home.path().join("prometheus.yml"), config).unwrap();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let mut command = Command::new("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        &format!("--web.listen-address={address}"),
    ]);
    let process = command
        .current_dir(home.path())
        .stderr(Stdio::null())
        .spawn()
        .expect("install prometheus");
    Server {
        address,
        process: Process(process),
    }
}

#[test]
fn the_shipped_alerts_fire_for_trouble_and_for_nothing_else() {
    let cases = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/interop/drills/alerts.test.yml"
    );
    let ran = Command::new("promtool")
        .args(["test", "rules", cases])
        .output()
        .expect("install prometheus, which brings promtool");
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
}

fn is_firing(prometheus: &Server, alert: &str, group: &str) -> bool {
    let reply = http::get(&prometheus.address, "/api/v1/alerts")
        .map(|body| serde_json::from_str::<serde_json::Value>(&body).unwrap());
    reply.is_some_and(|reply| {
        let mut alerts = reply["data"]["alerts"].as_array().unwrap().iter();
        alerts.any(|found| {
            found["state"] == "firing"
                && found["labels"]["alertname"] == alert
                && found["labels"]["consumergroup"] == group
        })
    })
}

#[test]
fn a_stuck_partition_and_a_rebalance_storm_are_diagnosed_alerted_on_and_replayed() {
    let (home, address) = (Home::new(), Kafka::Latest.address());
    let stage = Stage::open(&home, &address);
    let (billing, search) = (stage.billing.as_str(), stage.search.as_str());
    let watch = |command: &[&str]| {
        home.command(
            &[
                command,
                &["-b", &address, "--group", billing, "--group", search],
            ]
            .concat(),
        )
    };
    let recorder = Process(watch(&["record", "drill.lagrec"]).spawn().unwrap());
    let exporter = Server::start(watch(&["export", "--metrics", "127.0.0.1:0"]));
    let prometheus = prometheus(&home, &exporter.address);
    wait_until("both groups to be healthy", || {
        http::get(&exporter.address, "/metrics")
            .unwrap()
            .matches("verdict=\"caught_up\"")
            .count()
            == 2
    });

    let transaction = stage.open_transaction(&home);
    stage.begin_incidents();
    let check = |group, verdict| {
        let ran = home.run(&[
            "check",
            "-b",
            &address,
            "--group",
            group,
            "--fail-on",
            verdict,
            "--observe",
            "80s",
        ]);
        assert_eq!(ran.code, Some(1), "{ran:#?}");
        ran.stdout
    };
    let stalled = check(billing, "stalled");
    assert!(
        stalled.contains("/3 has not moved for")
            && stalled.contains("while 5 others advance; owner billing-"),
        "{stalled}"
    );
    // A watcher that starts late reads the storm so far from `__consumer_offsets`, past the open transaction.
    let storm = check(search, "rebalancing");
    assert!(
        storm.contains("search-flapping on 127.0.0.1 joined") && !storm.contains("at least"),
        "{storm}"
    );
    wait_until("the stall alert", || {
        is_firing(&prometheus, "ConsumerGroupStalled", billing)
    });
    wait_until("the storm alert", || {
        is_firing(&prometheus, "ConsumerGroupRebalancing", search)
    });

    // Five partitions keep up, and the sixth decides.
    let never = format!("lagtop_consumergroup_catch_up_seconds{{consumergroup=\"{billing}\"}} inf");
    let metrics = http::get(&exporter.address, "/metrics").unwrap();
    assert!(metrics.contains(&never), "{metrics}");

    let mut gate = Process(
        home.command(&[
            "wait",
            "-b",
            &address,
            "--group",
            billing,
            "--max-lag",
            "150",
        ])
        .spawn()
        .unwrap(),
    );
    assert_eq!(
        home.run(&[
            "wait",
            "-b",
            &address,
            "--group",
            billing,
            "--max-lag",
            "150",
            "--timeout",
            "3s"
        ])
        .code,
        Some(1)
    );
    assert!(gate.0.try_wait().unwrap().is_none());
    transaction.abort_transaction(PATIENCE).unwrap();
    stage.end_incidents();
    assert!(wait_for("the backlog to drain", || gate.0.try_wait().unwrap()).success());

    // The recorder dies by `kill -9`, as it might in an incident.
    drop((recorder, exporter, prometheus));
    let mut replay = Terminal::start(&home, &["replay", "drill.lagrec"]);
    // At the start of the later incident both are under way. One press is enough if they began together.
    let shows = |replay: &Terminal, group, verdict| {
        replay
            .screen()
            .lines()
            .any(|row| row.contains(group) && row.contains(verdict))
    };
    let diagnosed = |replay: &Terminal| {
        [
            shows(replay, "billing-", "stalled"),
            shows(replay, "search-", "rebalancing"),
        ]
    };
    replay.sees(&["billing-"]).press("n");
    wait_until("the first incident", || diagnosed(&replay).contains(&true));
    if diagnosed(&replay).contains(&false) {
        replay.press("n");
    }
    wait_until("both incidents", || diagnosed(&replay) == [true, true]);
}

#[test]
fn offsets_that_move_without_members_are_called_an_assign_job() {
    let (home, address) = (Home::new(), Kafka::Latest.address());
    let (topic, group) = (unique("clicks"), unique("job"));
    home.run(&[
        "topic",
        "create",
        &topic,
        "--partitions",
        "1",
        "-b",
        &address,
    ])
    .ok();
    home.run_with_input(
        &["produce", "--topic", &topic, "-b", &address],
        &"click\n".repeat(5_000),
    )
    .ok();
    let mut offsets = 1..;
    let mut commit = || {
        let (partition, offset) = (format!("{topic}:0"), offsets.next().unwrap().to_string());
        home.run(&[
            "commit",
            "--group",
            &group,
            "--topic",
            &partition,
            "--offset",
            &offset,
            "--execute",
            "-b",
            &address,
        ])
        .ok();
    };
    commit();
    let mut dashboard = Terminal::start(&home, &["-b", &address, "--interval", "250ms"]);
    dashboard.sees(&["live"]).press(&format!("/{group}\r"));
    wait_until("the warning", || {
        commit();
        dashboard
            .screen()
            .contains("its offsets move without members")
    });
}
