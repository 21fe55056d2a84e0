//! `lag`, `check`, `wait`, `export` and `record`, against the engine.

use std::process::Stdio;

use crate::support::{Home, Process, Server, http, wait_until};

/// A served engine whose group `billing` has 60 of the 100 records of `orders/0` to read.
fn backlog() -> (Home, Server) {
    let home = Home::new();
    let server = home.serve();
    home.run(&["topic", "create", "orders", "--partitions", "1"])
        .ok();
    home.run_with_input(&["produce", "--topic", "orders"], &"record\n".repeat(100))
        .ok();
    commit(&home, "40");
    (home, server)
}

fn commit(home: &Home, offset: &str) {
    home.run(&[
        "commit",
        "--group",
        "billing",
        "--topic",
        "orders:0",
        "--offset",
        offset,
        "--execute",
    ])
    .ok();
}

/// The exit status and the line of a gate on `billing`.
fn gate(home: &Home, command: &str, args: &[&str]) -> (i32, String) {
    let ran = home.run(&[&[command, "--group", "billing"], args].concat());
    (ran.code.unwrap(), ran.stdout.trim_end().to_owned())
}

#[test]
fn a_report_has_ages_only_when_asked_and_suggests_a_mistyped_name() {
    let (home, _server) = backlog();
    let row = |args: &[&str]| {
        home.run(&[&["lag", "--format", "json"], args].concat())
            .json()["groups"][0]["partitions"][0]
            .clone()
    };
    assert_eq!(
        (row(&[])["lag"].as_i64(), row(&[])["age_seconds"].as_f64()),
        (Some(60), None)
    );
    assert!(row(&["--age"])["age_seconds"].as_f64().unwrap() > 0.0);
    home.run(&["lag", "--group", "biling"])
        .fails_with(1, "did you mean billing?");
    home.run(&["lag", "--topic", "oders"])
        .fails_with(1, "did you mean orders?");
}

#[test]
fn check_passes_fails_or_cannot_tell() {
    let (home, server) = backlog();
    home.write_config("[verdicts]\ngroup_stalled_after = \"1s\"\n");
    assert_eq!(
        gate(&home, "check", &["--max-lag", "60"]),
        (0, "ok: billing: lag 60 is within 60".into())
    );
    assert_eq!(
        gate(&home, "check", &["--max-lag", "59"]),
        (1, "failed: billing: lag 60 is over 59".into())
    );
    assert_eq!(gate(&home, "check", &["--max-age", "1h"]).0, 0);
    assert_eq!(gate(&home, "check", &["--max-age", "1ms"]).0, 1);
    assert_eq!(
        gate(
            &home,
            "check",
            &["--max-lag", "60", "--fail-on", "no_consumers"]
        )
        .0,
        1
    );
    assert_eq!(
        gate(&home, "check", &["--fail-on", "stalled", "--observe", "1s"]).0,
        0
    );
    assert_eq!(gate(&home, "check", &["--fail-on", "sad"]).0, 2);
    assert_eq!(
        gate(&home, "check", &["--max-lag", "60", "--group", "absent"]).0,
        3
    );
    let address = server.address.clone();
    drop(server);
    assert_eq!(
        gate(&home, "check", &["--max-lag", "60", "-b", &address]).0,
        3
    );
}

#[test]
fn wait_holds_a_script_until_the_backlog_drains() {
    let (home, _server) = backlog();
    let mut waiting = Process(
        home.command(&["wait", "--group", "billing", "--interval", "250ms"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let (code, line) = gate(&home, "wait", &["--timeout", "2s"]);
    assert!(code == 1 && line.contains("timed out"), "{line}");
    assert!(waiting.0.try_wait().unwrap().is_none());
    commit(&home, "100");
    wait_until("wait to end", || waiting.0.try_wait().unwrap().is_some());
    assert!(waiting.0.wait().unwrap().success());
}

#[test]
fn metrics_follow_the_cluster_and_vanish_with_it() {
    let (home, server) = backlog();
    let exporter =
        Server::start(home.command(&["export", "--metrics", "127.0.0.1:0", "--interval", "250ms"]));
    let page = || http::get(&exporter.address, "/metrics").unwrap();
    wait_until("the lag", || {
        page().contains("kafka_consumergroup_lag{consumergroup=\"billing\",partition=\"0\",topic=\"orders\"} 60\n")
    });
    home.run(&["export", "--metrics", &exporter.address])
        .fails_with(1, "cannot serve metrics");
    home.run(&["delete-group", "--group", "billing", "--execute"])
        .ok();
    wait_until("the group to vanish", || !page().contains("billing"));
    drop(server);
    wait_until("the outage", || page().contains("lagtop_up 0"));
    assert!(!page().contains("kafka_"));
}

#[test]
fn a_scrape_causes_no_poll() {
    let (home, _server) = backlog();
    let exporter =
        Server::start(home.command(&["export", "--metrics", "127.0.0.1:0", "--interval", "1m"]));
    let polls = || {
        let page = http::get(&exporter.address, "/metrics").unwrap();
        let mut lines = page.lines();
        lines
            .find_map(|line| {
                line.strip_prefix("lagtop_polls_total ")?
                    .parse::<u64>()
                    .ok()
            })
            .unwrap()
    };
    // The first few polls follow each other closely, as the cluster's past comes in.
    wait_until("scrapes that leave the count of polls as it is", || {
        let before = polls();
        before > 0 && (0..100).all(|_| polls() == before)
    });
}

#[test]
fn serve_can_export_too() {
    let home = Home::new();
    let mut command = home.command(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--metrics",
        "127.0.0.1:0",
    ]);
    let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let second_line =
        std::io::BufRead::lines(std::io::BufReader::new(process.0.stdout.as_mut().unwrap()))
            .nth(1)
            .unwrap()
            .unwrap();
    let address = second_line.split(' ').next_back().unwrap();
    wait_until("the metrics", || {
        http::get(address, "/metrics")
            .unwrap()
            .contains("kafka_brokers 1\n")
    });
}

#[test]
fn a_recording_is_never_overwritten_and_a_wrong_file_is_named() {
    let (home, _server) = backlog();
    home.run(&["record", "drill.lagrec", "--duration", "500ms"])
        .ok();
    home.run(&["record", "drill.lagrec"])
        .fails_with(1, "the file exists");
    // Only the want of a terminal stops this one.
    home.run(&["replay", "drill.lagrec"])
        .fails_with(1, "terminal");
    std::fs::write(
        home.path().join("offsets.csv"),
        "orders,0,40\norders,1,40\n",
    )
    .unwrap();
    home.run(&["replay", "offsets.csv"])
        .fails_with(1, "not a lagtop recording");
}
