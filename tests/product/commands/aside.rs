//! `skip --dead-letter`, `skip --save` and `produce --format json`.

use serde_json::{Value, json};

use super::*;

const SKIP: &str = "skip --group billing --topic orders:1";

fn values(lines: &str) -> Vec<Value> {
    let value = |line| serde_json::from_str::<Value>(line).unwrap()["value"].take();
    lines.lines().map(value).collect()
}

#[test]
fn skipped_records_are_kept_first_and_stay_after_an_undo() {
    let home = shop(100);
    run(&home, "topic create dead --partitions 1").ok();
    let file = home.path().join("bad.jsonl");
    let skip = format!("{SKIP} --count 2 --dead-letter dead --save bad.jsonl");
    let preview = run(&home, &skip);
    assert!(
        preview.stderr.contains("First copies them to dead/0 and /"),
        "{preview:?}"
    );
    assert!(!file.exists() && run(&home, "consume --topic dead").ok().is_empty());

    std::fs::write(&file, r#"{"value":"from before, without a line end"}"#).unwrap();
    run(&home, &format!("{skip} --execute")).ok();
    assert_eq!(commits(&home, "billing"), [40, 42]);
    assert_eq!(
        run(&home, "consume --topic dead").ok(),
        "order 81\norder 83\n"
    );
    assert_eq!(
        values(&std::fs::read_to_string(&file).unwrap())[1..],
        ["order 81", "order 83"]
    );
    assert!(
        run(&home, "journal")
            .ok()
            .contains("on orders/1, set aside")
    );
    assert!(
        run(&home, "journal 2")
            .stderr
            .contains("2 records set aside in dead/0 from offset 0 and /")
    );

    let undone = run(&home, "undo --execute");
    assert!(
        undone
            .stderr
            .contains("the copies remain in dead/0 from offset 0"),
        "{undone:?}"
    );
    assert_eq!(commits(&home, "billing"), [40, 40]);
}

#[test]
fn nothing_is_skipped_unless_the_copy_is_made() {
    let home = shop(100);
    run(
        &home,
        "topic create compacted --config cleanup.policy=compact",
    )
    .ok();
    std::fs::write(home.path().join("kept"), "kept\n").unwrap();
    for (flags, why) in [
        (
            "--dead-letter dead",
            "create it with `lagtop topic create dead`",
        ),
        ("--dead-letter orders", "a topic of their own"),
        ("--dead-letter compacted --save kept", "nothing was skipped"),
        ("--save nowhere/bad.jsonl", "its folder does not exist"),
        ("--save .", "not a regular file"),
    ] {
        run(&home, &format!("{SKIP} {flags} --execute")).fails_with(1, why);
    }
    assert_eq!(commits(&home, "billing"), [40, 40]);
    assert_eq!(std::fs::read(home.path().join("kept")).unwrap(), b"kept\n");
}

#[test]
fn more_dead_letters_than_fit_one_batch_keep_their_order() {
    let home = shop(40);
    let lines: String = (0..30)
        .map(|n| format!("{n}{}\n", " ".repeat(100_000)))
        .collect();
    home.run_with_input(&words("produce --topic orders:1"), &lines)
        .ok();
    run(&home, "topic create dead").ok();
    run(
        &home,
        &format!("{SKIP} --past 69 --dead-letter dead --execute"),
    )
    .ok();
    assert!(run(&home, "consume --topic dead").ok() == lines);
}

#[test]
fn a_bad_line_of_json_is_named_after_those_before_it_are_written() {
    let home = Home::new();
    let produce = words("produce --topic notes --format json");
    let good = "\u{feff}{\"value\":null}\r\n\r\n{\"key\":\"\",\"value\":{\"base64\":\"/w==\"}}\n";
    for (bad, why) in [
        (r#"{"key":"k"}"#, "missing field `value`"),
        (r#"{"value":"v","kye":"k"}"#, "kye: unknown field"),
        (r#"{"value":{"id":1}}"#, "value: expected a string, null or"),
        (
            r#"{"value":"v","headers":[{"name":"n","value":{"base64":"?"}}]}"#,
            "headers[0].value: this is not valid base64",
        ),
        (r#"{"value":"v"} {}"#, "it is not one line of JSON"),
        ("order 7", "it is not an object"),
    ] {
        let ran = home.run_with_input(&produce, &format!("{good}{bad}\n{good}"));
        ran.fails_with(1, &format!("after writing 2 records: line 4: {why}"));
    }
    let written = values(&run(&home, "consume --topic notes --format json").ok());
    assert_eq!(
        (written.len(), &written[..2]),
        (12, &[json!(null), json!({"base64": "/w=="})][..])
    );
}

#[test]
fn blank_lines_have_no_key_and_lines_that_end_in_cr_are_refused() {
    let home = Home::new();
    home.run_with_input(
        &words("produce --topic notes --key-separator ="),
        "a=1\n\nb=\n\r\n",
    )
    .ok();
    home.run_with_input(&words("produce --topic notes"), "one\rtwo\r")
        .fails_with(1, "CR alone");
    home.run_with_input(&words("produce --topic notes"), "\0\rbinary")
        .ok();
    assert_eq!(
        run(&home, "consume --topic notes").ok(),
        "1\n\n\0\rbinary\n"
    );
}
