//! `topic`, `produce`, `consume`, and the generated help.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::*;
use crate::support::Process;

#[test]
fn lines_come_back_as_they_went_in() {
    let home = Home::new();
    home.run_with_input(
        &words("produce --topic notes"),
        "one\r\n\n\x1b[2J注文\nlast",
    )
    .ok();
    assert_eq!(
        run(&home, "consume --topic notes").ok(),
        "one\n\n\x1b[2J注文\nlast\n"
    );
    let record = run(
        &home,
        "consume --topic notes --from 3 --count 1 --format json",
    )
    .json();
    assert_eq!(
        (&record["offset"], &record["value"]),
        (&3.into(), &"last".into())
    );
    assert_eq!(run(&home, "consume --topic notes --from now").ok(), "");
    run(&home, "consume --topic notse").fails_with(1, "did you mean notes?");
}

#[test]
fn a_file_from_windows_loses_its_byte_order_mark_or_is_refused() {
    let home = Home::new();
    let produce = words("produce --topic notes");
    home.run_with_input(&produce, "\u{feff}one\r\ntwo\r\n").ok();
    assert_cmd::Command::from_std(home.command(&produce))
        .write_stdin(b"\xff\xfea\0\r\0\n\0")
        .assert()
        .code(1);
    assert_eq!(run(&home, "consume --topic notes").ok(), "one\ntwo\n");
}

#[test]
fn a_key_keeps_to_its_partition_and_a_bad_line_says_how_far_it_got() {
    let home = Home::new();
    run(&home, "topic create keyed --partitions 4").ok();
    let produce = words("produce --topic keyed --key-separator =");
    home.run_with_input(&produce, "a=1\na=2=3\nno key\na=4\n")
        .fails_with(1, "2 records: line 3");
    // Kafka's Java client sends the key `a` to partition 0 of 4.
    assert_eq!(run(&home, "consume --topic keyed:0").ok(), "1\n2=3\n");
    home.run_with_input(&produce, &"x".repeat(1_000_001))
        .fails_with(1, "longer than");
}

#[test]
fn following_prints_new_records_and_ends_quietly_with_its_reader() {
    let home = shop(100);
    let _server = home.serve();
    let mut command = home.command(&words("consume --topic orders:0 --from 99 --follow"));
    let mut follower = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines();
    let produce = || {
        home.run_with_input(&words("produce --topic orders:0"), "new\n")
            .ok()
    };
    assert_eq!(lines.next().unwrap().unwrap(), "order 198");
    produce();
    assert_eq!(lines.next().unwrap().unwrap(), "new");
    drop(lines);
    crate::support::wait_until("the follower to end", || {
        produce();
        follower.0.try_wait().unwrap().is_some()
    });
    assert!(follower.0.wait().unwrap().success());
}

#[test]
fn a_topic_is_deleted_only_when_executed() {
    let home = shop(100);
    run(&home, "topic create orders").fails_with(1, "cannot create topic orders");
    run(&home, "topic delete __consumer_offsets --execute").fails_with(1, "internal");
    run(&home, "topic delete orders").ok();
    let listed = run(&home, "topic list").ok();
    assert_eq!(
        listed.split_whitespace().collect::<Vec<_>>()[3..],
        ["orders", "2", "200"]
    );
    run(&home, "topic delete orders --execute").ok();
    assert!(!run(&home, "topic list").ok().contains("orders"));
}

#[test]
fn completions_and_manual_pages_cover_the_commands() {
    let home = Home::new();
    assert!(run(&home, "completions zsh").ok().contains("--when-empty"));
    assert!(run(&home, "man").ok().contains("lagtop\\-undo"));
    run(&home, "man --dir man1").ok();
    assert!(home.path().join("man1/lagtop-reset.1").exists());
}
