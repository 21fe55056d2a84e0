//! `why` names causes on the engine, and asks several clusters at once.

use std::{
    io::{BufRead, BufReader, Read},
    net::TcpListener,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::{past::AT_ONCE, run, shop, words};
use crate::support::Process;

#[test]
fn a_rewind_is_found_in_the_journal_and_its_pasted_step_is_a_dry_run() {
    let home = shop(100);
    home.write_config(AT_ONCE);
    let server = home.serve();
    let on_server = |line: &str| run(&home, &format!("{line} -b {}", server.address));
    on_server("reset --group billing --topic orders --to-earliest --execute").ok();
    let answer = on_server("why --format json").json();
    let causes = answer["groups"][0]["causes"].as_array().unwrap();
    let moved = causes.iter().find(|it| it["kind"] == "offsets_moved");
    let step = format!("lagtop undo 2 -b {}", server.address);
    let moved = moved.unwrap_or_else(|| panic!("{answer:#}"));
    assert_eq!(
        json!([moved["certainty"], moved["next"]]),
        json!(["proven", [step]])
    );
    assert!(on_server("why").ok().contains(&format!("\n      {step}\n")));
    assert!((on_server("why --format markdown").ok()).contains(&format!("```sh\n{step}\n```")));

    let script = format!("lagtop() {{ \"$0\" \"$@\"; }}; {step}");
    let mut shell = Command::new("bash");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_lagtop")]);
    assert!(
        shell
            .envs(home.environment())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(super::commits(&home, "billing"), [0, 0]);
}

#[test]
fn a_cluster_that_is_down_delays_no_other_and_fails_the_command() {
    let home = shop(100);
    let (server, silent) = (home.serve(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (up, down) = (&server.address, silent.local_addr().unwrap());
    let table =
        |name: &str, address: &str| format!("[clusters.{name}]\nbootstrap_servers = '{address}'\n");
    let tables = [
        table("down", &down.to_string()),
        table("eu", up),
        table("us", up),
    ];
    home.write_config(&(AT_ONCE.to_owned() + &tables.concat()));
    let line = "why --format json --request-timeout 5m --cluster down --cluster eu --cluster us";
    let mut command = home.command(&words(line));
    let mut why = Process(
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let lines = BufReader::new(why.0.stdout.take().unwrap()).lines().take(2);
    let mut answers: Vec<Value> = lines.map(|it| it.unwrap().parse().unwrap()).collect();
    answers.sort_by_key(|it| it["cluster"].to_string());
    for (answer, name) in answers.iter().zip(["eu", "us"]) {
        let step = format!("lagtop history --group billing --cluster {name}");
        assert_eq!(
            answer["groups"][0]["causes"][0]["next"],
            json!([step]),
            "{answer:#}"
        );
    }
    assert_eq!((answers.len(), why.0.try_wait().unwrap()), (2, None));

    drop(silent);
    let mut errors = String::new();
    why.0
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut errors)
        .unwrap();
    assert!(errors.starts_with("lagtop: cluster down: "), "{errors}");
    assert_eq!(why.0.wait().unwrap().code(), Some(1));
    let text = run(&home, "why --cluster eu --cluster us").ok();
    assert!(text.contains("eu at ") && text.contains("us at "), "{text}");
}

#[test]
fn a_failed_source_connector_fails_a_gate_and_is_never_called_unknown() {
    let home = shop(100);
    let create = "topic create connect-status --config cleanup.policy=compact";
    run(&home, create).ok();
    let statuses = r#"status-connector-files={"state":"RUNNING","worker_id":"w:8083"}
status-task-files-0={"state":"FAILED","worker_id":"w:8083","trace":"a.Full: disk"}
"#;
    let produce = words("produce --topic connect-status --key-separator =");
    home.run_with_input(&produce, statuses).ok();
    let said = "failed: connect-files: stalled: Connect reports 1 failed task of connector files\n";
    for chosen in ["--group connect-files", "--group billing --match connect-*"] {
        let gate = run(&home, &format!("check {chosen} --fail-on stalled"));
        assert_eq!((gate.code, &*gate.stdout), (Some(1), said));
    }
    let why = run(&home, "why --group connect-files").ok();
    assert_eq!(why.matches("failed with a.Full").count(), 1, "{why}");
    for command in ["lag", "history"] {
        run(&home, &format!("{command} --group connect-files"))
            .fails_with(1, "is a connector without a consumer group");
    }
}
