//! `why` and `history` on the engine.

use serde_json::json;

use super::{
    incident::{Incident, now},
    run, shop,
};
use crate::support::{Home, terminal::Terminal};

/// With these, a group that only a reset has committed for counts as stopped at once.
pub const AT_ONCE: &str = "[verdicts]\ngroup_stalled_after = \"1ms\"\n";

#[test]
fn an_incident_that_nobody_watched_is_told_on_either_protocol() {
    for protocol in ["classic", "consumer"] {
        let home = Home::new();
        let server = home.serve();
        Incident::begin(home, &server.address, "orders", "billing", protocol)
            .is_told_then_and_afterwards();
    }
}

#[test]
fn only_problems_are_listed_worst_first_and_the_rest_is_counted() {
    let home = shop(100);
    home.write_config(AT_ONCE);
    for (group, offset) in [("audit", 10), ("search", 100), ("console-consumer-1", 0)] {
        let line = format!("reset --group {group} --topic orders --to-offset {offset} --execute");
        run(&home, &line).ok();
    }
    let text = run(&home, "why").ok();
    let headings = text
        .lines()
        .filter_map(|it| it.split_once(": no consumers for "));
    assert_eq!(
        headings.map(|it| it.0).collect::<Vec<_>>(),
        ["audit", "billing"],
        "{text}"
    );
    assert!(
        text.ends_with("\n1 other group healthy, 1 abandoned.\n"),
        "{text}"
    );
    let healthy = run(
        &home,
        "why --group search --observe 1ms --listen 127.0.0.1:0",
    )
    .ok();
    assert!(healthy.contains("search: caught up; lag 0"), "{healthy}");
    let chosen = run(&home, "why --match *i* --ignore a*").ok();
    assert!(
        chosen.contains("billing: ") && !chosen.contains("audit"),
        "{chosen}"
    );
    let others = &run(&home, "why --format json").json()["others"];
    assert_eq!(*others, json!({"healthy": 1, "unknown": 0, "abandoned": 1}));
}

#[test]
fn a_past_that_was_not_read_is_a_gap_with_a_reason_and_never_a_number() {
    let home = shop(100);
    let before = now();
    run(
        &home,
        "reset --group billing --topic orders --to-latest --execute",
    )
    .ok();
    let at = |format| {
        run(
            &home,
            &format!("why --group billing --at {before} --format {format}"),
        )
    };
    assert_eq!(at("json").json()["groups"][0]["lag"], 120);

    home.write_config("[past]\nmax_fetch_mib = 0\n");
    let unknown = at("text");
    assert!(
        unknown
            .stdout
            .contains("That time is not known for billing: not read within"),
        "{unknown:#?}"
    );
    unknown.fails_with(1, "nothing is known of that time");
    let history = run(&home, "history --format json").json();
    let (last, earlier) = history["groups"][0]["points"]
        .as_array()
        .unwrap()
        .split_last()
        .unwrap();
    assert_eq!(json!([last["lag"], last["source"]]), json!([0, "observed"]));
    assert!(earlier.len() > 100, "{history}");
    assert!(
        earlier
            .iter()
            .all(|it| it["lag"].is_null() && it["gap"] == "over_budget"),
        "{history}"
    );
}

#[test]
fn history_is_a_chart_on_a_terminal_and_rows_elsewhere() {
    let home = shop(100);
    home.write_config(AT_ONCE);
    run(
        &home,
        "reset --group =1+1 --topic orders --to-latest --execute",
    )
    .ok();
    let mut terminal = Terminal::start(&home, &["history", "--group", "billing"]);
    for part in [
        "billing  lag 120 at",
        "150 ┤",
        ": the group had no commits",
        "no consumers",
    ] {
        terminal.sees(&[part]);
    }
    assert_eq!(terminal.ends(), 0);

    let rows = run(&home, "history --group billing --since 1d --step 6h").ok();
    let last: Vec<_> = rows.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(
        (rows.lines().count(), last[0], last[2]),
        (6, "billing", "120"),
        "{rows}"
    );
    let csv = run(&home, "history --group =1+1 --format csv").ok();
    assert!(
        csv.starts_with("group,at,lag,source,lag_bound,gap\n'=1+1,"),
        "{csv}"
    );
    assert!(
        csv.contains("Z,,rebuilt,,no_commits\n") && csv.ends_with("Z,0,observed,exact,\n"),
        "{csv}"
    );
}

#[test]
fn mistakes_name_their_cause() {
    let home = shop(100);
    for (line, code, cause) in [
        ("why --group biling", 1, "did you mean billing?"),
        ("why --group biling --at 1m", 1, "did you mean billing?"),
        ("history --group biling", 1, "did you mean billing?"),
        ("why --at 2999-01-01", 2, "is in the future"),
        ("why --at 1970-01-01", 2, "give a later time"),
        ("why --at teatime", 2, "is not a time"),
        ("why --at 1m --observe 1m", 2, "cannot be used with"),
        ("history --since 1h --until 2h", 2, "must be before the end"),
        ("history --step 0s", 2, "--step must be 2s or more"),
    ] {
        run(&home, line).fails_with(code, cause);
    }
}
