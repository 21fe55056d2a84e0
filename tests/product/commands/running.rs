//! Changes to a group whose librdkafka consumer is at work.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    sync::mpsc::{self, Receiver},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{busy::Busy, *};
use crate::support::{PATIENCE, Process, Server, wait_until};

const REWIND: &str = "reset --group billing --all-topics --to-earliest --execute";

/// The consumer has begun to read from offset 10,000, and sends what it reads from then on.
fn running() -> (Home, Busy, Receiver<(i32, i64)>, Server) {
    let home = shop(20_000);
    run(
        &home,
        "reset --group billing --all-topics --to-offset 10000 --execute",
    )
    .ok();
    let server = home.serve();
    let (sender, read) = mpsc::channel();
    let settings = [("group.id", "billing"), ("client.id", "billing-1")];
    let consumer = Busy::start(
        &server.address,
        "orders",
        &settings,
        move |partition, offset| {
            let _ = sender.send((partition, offset));
        },
    );
    read.recv_timeout(PATIENCE).unwrap();
    (home, consumer, read, server)
}

/// Starts a rewind that waits for the group, and returns once it says so.
fn armed(home: &Home) -> Process {
    let mut command = home.command(&words(&format!("{REWIND} --when-empty")));
    let mut process = Process(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(process.0.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| {
        line.unwrap()
            .contains("to empty; it has 1 member: billing-1")
    }));
    process
}

#[test]
fn a_running_group_is_previewed_refused_and_moved_once_it_stops() {
    let (home, consumer, _, _server) = running();
    let preview = run(&home, "reset --group billing --all-topics --to-earliest");
    assert!(
        preview.stderr.contains("--when-empty") && preview.code == Some(0),
        "{preview:#?}"
    );
    let backup = run(
        &home,
        "reset --all-groups --all-topics --to-current --export",
    );
    assert!(!backup.stderr.contains("Stop them"), "{backup:#?}");
    assert!(backup.ok().starts_with("billing,orders,0,"));
    let deletion = run(&home, "delete-group --group billing --execute").stderr;
    assert!(
        deletion.contains("--when-empty") && !deletion.contains("--live"),
        "{deletion}"
    );
    let copy = run(&home, "reset --group green --from-group billing").stderr;
    assert!(copy.contains("warning: billing is running"), "{copy}");
    run(&home, REWIND).fails_with(1, "billing has 1 member: billing-1");
    run(&home, &format!("{REWIND} --when-empty --timeout 300ms"))
        .fails_with(1, "gave up after 300ms");

    let mut cancelled = armed(&home);
    kill_process(Pid::from_child(&cancelled.0), Signal::INT).unwrap();
    assert_eq!(cancelled.0.wait().unwrap().code(), Some(1));
    assert!(
        commits(&home, "billing")
            .iter()
            .all(|commit| *commit >= 10_000)
    );

    let mut waiting = armed(&home);
    drop(consumer);
    assert!(waiting.0.wait().unwrap().success());
    assert_eq!(commits(&home, "billing"), [0, 0]);
}

#[test]
fn a_live_rewind_makes_the_consumer_read_from_the_start() {
    let (home, consumer, read, _server) = running();
    let live = run(&home, &format!("{REWIND} --live --watch 1s"));
    assert!(
        live.stderr.contains("Every member is evicted")
            && live.stderr.contains("undo 3 --when-empty")
            && live.code == Some(0),
        "{live:#?}"
    );
    wait_until("the first record again", || {
        read.try_iter().any(|(_, offset)| offset == 0)
    });
    drop(consumer);
    run(&home, "undo --execute").ok();
    assert!(
        commits(&home, "billing")
            .iter()
            .all(|commit| *commit >= 10_000)
    );
}

#[test]
fn the_advice_after_a_refused_undo_finishes_it() {
    let home = shop(100);
    run(&home, "reset --group audit --from-group billing --execute").ok();
    run(
        &home,
        "reset --all-groups --all-topics --to-latest --execute",
    )
    .ok();
    let server = home.serve();
    let consumer = Busy::start(
        &server.address,
        "orders",
        &[("group.id", "billing")],
        |_, _| {},
    );
    wait_until("a member", || {
        run(&home, "lag --group billing --format json").json()["groups"][0]["members"] == 1
    });
    run(&home, "undo --execute").fails_with(1, "The undo is unfinished for billing");
    drop(consumer);
    run(&home, "undo --when-empty --execute").ok();
    assert_eq!(
        [commits(&home, "audit"), commits(&home, "billing")],
        [[40; 2]; 2]
    );
}
