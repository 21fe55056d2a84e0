//! `lagtop why` names the causes of trouble that real clients got into before it was started.
//!
//! `LAGTOP_LONG=1 tests/interop/run causes --nocapture` plays every scene with the default thresholds, and prints the
//! table in `docs/causes.md`. `LAGTOP_SEED=N` then plays two seeds from N, and `--ignored` stages a broker's loss.

mod members;
mod scenes;
mod stage;

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use scenes::{Event, Plan, SCENES};
use serde_json::Value;
use stage::{Play, Stage};

use crate::{
    kafka::{Kafka, Setup, Tool, unique},
    support::{wait_for, wait_until},
};

const SHORT_THRESHOLDS: &str = "[verdicts]\nstalled_after = '8s'\ngroup_stalled_after = '12s'\n\
    no_consumers_after = '8s'\nmax_rebalances = 4\n";
const CALM: Duration = Duration::from_secs(120);
/// From the cue, which the events follow within a minute.
const TROUBLE: Duration = Duration::from_secs(210);
const ACLS: Tool = Tool("org.apache.kafka.tools.AclCommand");
const LOGIN: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
    sasl.username=watcher\nsasl.password=secret\n";

fn is_long() -> bool {
    std::env::var_os("LAGTOP_LONG").is_some()
}

fn lagtop(stage: &Stage, line: &str) -> Value {
    let line = format!("{line} --format json");
    stage.home.run(&Vec::from_iter(line.split(' '))).json()
}

fn groups(report: &Value) -> impl Iterator<Item = &Value> {
    report["groups"].as_array().unwrap().iter()
}

fn causes<'a>(answer: &'a Value, plan: &Plan) -> &'a [Value] {
    let group = groups(answer).find(|it| it["group"] == plan.name);
    group.map_or(&[], |it| it["causes"].as_array().unwrap())
}

fn is_right(answer: &Value, plan: &Plan) -> bool {
    match causes(answer, plan).first() {
        Some(first) => plan.scene.causes.iter().any(|it| first["kind"] == *it),
        None => plan.scene.causes.is_empty(),
    }
}

/// What may never be said: a proven cause that does not hold, or any cause of a healthy group.
fn slanders(stage: &Stage, answer: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for Play { plan, .. } in &stage.plays {
        for cause in causes(answer, plan) {
            let holds =
                (plan.scene.causes.iter().chain(plan.scene.besides)).any(|it| cause["kind"] == *it);
            if !holds && (cause["certainty"] == "proven" || plan.scene.causes.is_empty()) {
                found.push(format!("{}: {cause}", plan.name));
            }
        }
    }
    found
}

fn await_commits(stage: &Stage, prefix: &str) {
    wait_until("every group to commit everywhere", || {
        thread::sleep(Duration::from_secs(1));
        let report = lagtop(
            stage,
            &format!("lag -b {} --match {prefix}-*", stage.address),
        );
        let has_committed = |group: &&Value| {
            let mut rows = group["partitions"].as_array().unwrap().iter();
            rows.len() > 0 && rows.all(|row| row["committed"].is_i64())
        };
        groups(&report).filter(has_committed).count() == stage.plays.len()
    });
}

#[test]
fn each_staged_cause_is_named_and_no_healthy_group_gets_one() {
    match is_long() {
        true => every_scene(),
        false => quick_scenes(),
    }
}

fn quick_scenes() {
    let (address, prefix) = (Kafka::Latest.address(), unique("why"));
    let quick = (0..SCENES.len()).filter(|index| SCENES[*index].is_quick);
    let second = Duration::from_secs(1);
    let plans = quick.map(|index| Plan {
        commit_interval: second,
        backoff: second * 2,
        delay: Duration::ZERO,
        ..Plan::new(index, 0, &prefix)
    });
    Stage::play(&address, plans.collect(), |stage, cue| {
        stage.home.write_config(SHORT_THRESHOLDS);
        await_commits(stage, &prefix);
        cue();
        let answer = wait_for("every cause", || {
            let answer = lagtop(stage, &format!("why -b {address} --match {prefix}-*"));
            let wrong = stage.plays.iter().filter(|it| !is_right(&answer, &it.plan));
            let wrong = Vec::from_iter(wrong.map(|it| it.plan.scene.name));
            println!("not yet: {wrong:?}");
            thread::sleep(second * wrong.len().min(2) as u32);
            wrong.is_empty().then_some(answer)
        });
        assert_eq!(slanders(stage, &answer), [""; 0]);
        let plan = &stage.plays[0].plan;
        let stuck = &causes(&answer, plan)[0];
        assert_eq!(stuck["partition"], plan.victim);
        assert!(
            stuck["evidence"]
                .as_str()
                .unwrap()
                .contains(members::POISON),
            "{stuck}"
        );
    });
}

fn every_scene() {
    let users =
        "org.apache.kafka.common.security.plain.PlainLoginModule required user_watcher=\"secret\";";
    let kafka = Setup::new(Kafka::Latest)
        .listener("LOGIN", "SASL_PLAINTEXT")
        .property("sasl.enabled.mechanisms", "PLAIN")
        .property("listener.name.login.plain.sasl.jaas.config", users)
        .property(
            "authorizer.class.name",
            "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        )
        .property("super.users", "User:ANONYMOUS")
        .property("transaction.partition.verification.enable", false)
        .property("group.consumer.heartbeat.interval.ms", 3_000)
        .property("log.retention.check.interval.ms", 2_000)
        .start();
    let address = kafka.address();
    for rights in [
        "Describe --topic * --group * --transactional-id * --cluster",
        "Read --topic why --resource-pattern-type prefixed",
    ] {
        let grant = format!("--add --allow-principal User:watcher --operation {rights}");
        (Kafka::Latest.run(ACLS, &address, &Vec::from_iter(grant.split(' ')))).ok();
    }
    let seeds = match std::env::var("LAGTOP_SEED").map(|seed| seed.parse::<u64>().unwrap()) {
        Ok(seed) => seed..seed + 2,
        Err(_) => 0..4,
    };
    let plans = (0..SCENES.len())
        .flat_map(|index| seeds.clone().map(move |seed| Plan::new(index, seed, "why")));
    Stage::play(&address, plans.collect(), |stage, cue| {
        std::fs::write(stage.home.path().join("login"), LOGIN).unwrap();
        // The rarest commits take longer to come than a wait allows.
        thread::sleep(CALM / 2);
        await_commits(stage, "why");
        thread::sleep(CALM);
        cue();
        thread::sleep(TROUBLE);
        let hidden = format!("-b {} --command-config login", kafka.address_of("LOGIN"));
        let ways = [
            format!("-b {address}"),
            hidden.clone(),
            hidden + " --observe 2m",
        ];
        let answers = ways.map(|way| lagtop(stage, &format!("why {way}")));
        let [with_the_past, ..] = print_table(stage, &answers);
        let still_growing = follow_the_advice(stage, &answers[0]);
        assert_eq!(answers.map(|it| slanders(stage, &it)).concat(), [""; 0]);
        assert!(with_the_past >= 0.9);
        assert_eq!(still_growing, [""; 0]);
    });
}

/// Returns for each answer the share of the troubled groups whose first cause is right.
fn print_table(stage: &Stage, answers: &[Value; 3]) -> [f64; 3] {
    for (answer, play) in answers
        .iter()
        .flat_map(|it| stage.plays.iter().map(move |play| (it, play)))
    {
        if !is_right(answer, &play.plan) {
            let said = groups(answer).find(|it| it["group"] == play.plan.name);
            println!(
                "missed {} on {}: {}",
                play.plan.name,
                answer["cluster"],
                said.unwrap_or_default()
            );
        }
    }
    println!("| Scene | Cause | Right (proven) | Without | Without, watching 2m |");
    for plays in stage
        .plays
        .chunk_by(|a, b| a.plan.scene.name == b.plan.scene.name)
    {
        let cells = answers.each_ref().map(|answer| {
            let right = Vec::from_iter(plays.iter().filter(|it| is_right(answer, &it.plan)));
            let first = right
                .iter()
                .filter_map(|it| causes(answer, &it.plan).first());
            let proven = first.filter(|it| it["certainty"] == "proven").count();
            format!("{} ({proven})", right.len())
        });
        let scene = plays[0].plan.scene;
        println!(
            "| {} | {} | {} |",
            scene.name,
            scene.causes.join(", "),
            cells.join(" | ")
        );
    }
    let troubled = Vec::from_iter(
        stage
            .plays
            .iter()
            .filter(|it| !it.plan.scene.causes.is_empty()),
    );
    answers.each_ref().map(|answer| {
        let right = troubled
            .iter()
            .filter(|it| is_right(answer, &it.plan))
            .count();
        println!(
            "{right} of {} troubled groups right on {}",
            troubled.len(),
            answer["cluster"]
        );
        right as f64 / troubled.len() as f64
    })
}

/// Scales each group that lacks consumers to the advised number. Returns the members whose lag still grows.
fn follow_the_advice(stage: &Stage, answer: &Value) -> Vec<String> {
    const WINDOW: Duration = Duration::from_secs(30);
    let mut line = format!("lag -b {}", stage.address);
    for play @ Play { plan, .. } in &stage.plays {
        let needed = causes(answer, plan)
            .iter()
            .find_map(|it| it["consumers_needed"].as_u64());
        let lacks = [Event::TooFewFromTheStart, Event::ScaleDown, Event::Surge];
        let Some(needed) = needed.filter(|_| lacks.iter().any(|it| plan.has(*it))) else {
            continue;
        };
        println!("{} is scaled to {needed}", plan.name);
        (0..needed as usize).for_each(|number| stage.start(play, number, plan.pace));
        line += &format!(" --group {}", plan.name);
    }
    assert!(line.contains("--group"), "no group was advised");
    // The mean over a window evens out the saw of the commits.
    let mean_lags = || {
        let (began, mut sums, mut looks) = (Instant::now(), BTreeMap::<_, f64>::new(), 0.0);
        while began.elapsed() < WINDOW {
            let report = lagtop(stage, &line);
            for row in groups(&report).flat_map(|it| it["partitions"].as_array().unwrap()) {
                *sums.entry(row["client_id"].to_string()).or_default() +=
                    row["lag"].as_f64().unwrap();
            }
            looks += 1.0;
            thread::sleep(Duration::from_millis(700));
        }
        BTreeMap::from_iter(sums.into_iter().map(|(member, sum)| (member, sum / looks)))
    };
    thread::sleep(WINDOW);
    let before = mean_lags();
    thread::sleep(WINDOW);
    let after = mean_lags();
    // A member that has caught up has a lag of a few commits, which goes up and down.
    let grows = |(member, lag): &(String, f64)| *lag > before[member].max(200.0);
    let growing = after.into_iter().filter(grows);
    Vec::from_iter(
        growing.map(|(member, lag)| format!("{member}: from {} to {lag}", before[&member])),
    )
}

#[test]
#[ignore = "three more brokers are too slow for every run"]
fn an_offline_broker_is_one_finding_for_all_its_groups() {
    let mut kafka = Setup::new(Kafka::Latest).nodes(3).start();
    let healthy = SCENES.iter().position(|it| it.events.is_empty()).unwrap();
    let plans = (0..4).map(|seed| Plan::new(healthy, seed, "why"));
    let address = kafka.address();
    Stage::play(&address, plans.collect(), |stage, _| {
        await_commits(stage, "why");
        let names_it = |answer: &Value, node: usize| {
            let first = |play: &Play| {
                causes(answer, &play.plan)
                    .first()
                    .cloned()
                    .unwrap_or_default()
            };
            let mut firsts = stage.plays.iter().map(first);
            firsts.all(|it| {
                it["kind"] == "broker" && it["broker"] == node && it["certainty"] == "proven"
            })
        };
        for node in [1, 0] {
            let why = || lagtop(stage, &format!("why -b {address}"));
            wait_until("calm", || {
                groups(&why()).all(|it| it["causes"] == Value::Array(Vec::new()))
            });
            kafka.kill(node);
            wait_until("the broker to be named", || names_it(&why(), node));
            let text = stage.home.run(&["why", "-b", &address]).ok();
            println!("{text}");
            assert_eq!(
                text.matches(&format!("broker {node} is offline")).count(),
                1
            );
            assert!(text.contains("the same holds for 3 more groups"));
            kafka.restart(node);
        }
    });
}
