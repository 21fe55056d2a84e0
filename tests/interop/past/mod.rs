//! lagtop is opened on Apache Kafka only after the trouble began. One test has every scene, to start one broker.

mod actors;
mod scrapes;

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use actors::{PARTITIONS, Stage, TOPICS};
use scrapes::Scrape;
use serde_json::Value;

use crate::{
    kafka::{Cluster, Kafka, Setup, Tool},
    support::{Home, Server, wait_for, wait_until},
};

const THRESHOLDS: &str = "[verdicts]\nstalled_after = '10s'\ngroup_stalled_after = '15s'\n\
    growing_after = '10s'\nno_consumers_after = '10s'\n";
const STALLED: [&str; 4] = ["stuck", "java-classic", "java-kip848", "aborting"];
const DEPARTED: [&str; 2] = ["departed-classic", "departed-kip848"];
const STORMS: [&str; 2] = ["storm-classic", "storm-kip848"];
const HEALTHY: [&str; 3] = ["healthy", "ahead", "behind"];
const JUNK_GROUPS: usize = 5;
/// Each way.
const DELAY: Duration = Duration::from_millis(25);
const CONFIGS: Tool = Tool("org.apache.kafka.tools.ConfigCommand");
const ACLS: Tool = Tool("org.apache.kafka.tools.AclCommand");

fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

fn all(groups: &[&'static str], verdict: &'static str) -> Vec<(&'static str, &'static str)> {
    groups.iter().map(|group| (*group, verdict)).collect()
}

#[test]
fn trouble_is_told_and_dated_by_a_lagtop_that_never_saw_it_begin() {
    let scene = Scene::start();
    let mut stage = Stage::open(&scene.address);
    let calm = all(&[&STALLED[..], &DEPARTED, &HEALTHY].concat(), "caught_up");
    let mut cued_at = 0.0;
    // The second incident must not be dated by the first.
    for _ in 0..2 {
        stage.cue(false);
        scene.opens_on(&scene.address, &calm);
        cued_at = stage.cue(true);
        scene.all_is_dated(&scene.address, cued_at);
    }
    scene.gates_decide_at_once();
    scene.a_wrong_clock_changes_no_verdict(cued_at);
    scene.shows_a_gap("ahead", "clocks");
    scene.shows_a_gap("behind", "clocks");
    scene.all_is_dated(&scene.distant, cued_at);
    scene.a_quota_costs_only_knowledge(cued_at);
    scene.without_the_offsets_topic(cued_at);
    if std::env::var_os("LAGTOP_LONG").is_some() {
        let opened = scene.opens_on(&scene.address, &[("slowed", "growing")]);
        let (_, began) = opened.began("slowed").unwrap();
        assert!((began - cued_at).abs() <= 15.0, "{began}, {cued_at}");
    }
    scene.compaction_leaves_lower_bounds(cued_at);
    scene.shows_a_gap("healthy", "compacted");
}

struct Scene {
    home: Home,
    address: String,
    /// The same broker, behind a delay.
    distant: String,
    kafka: Cluster,
}

impl Scene {
    fn start() -> Self {
        let relay = TcpListener::bind("127.0.0.1:0").unwrap();
        let distant = relay.local_addr().unwrap().to_string();
        let users = "org.apache.kafka.common.security.plain.PlainLoginModule required user_watcher=\"secret\";";
        let kafka = Setup::new(Kafka::Latest)
            .listener_advertised_as("DISTANT", "PLAINTEXT", &distant)
            .listener("LOGIN", "SASL_PLAINTEXT")
            .property("sasl.enabled.mechanisms", "PLAIN")
            .property("listener.name.login.plain.sasl.jaas.config", users)
            .property(
                "authorizer.class.name",
                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            )
            .property("super.users", "User:ANONYMOUS")
            .property("log.message.timestamp.after.max.ms", 7_200_000)
            .property("log.cleaner.backoff.ms", 500)
            .start();
        delay(relay, kafka.address_of("DISTANT"));
        let scene = Self {
            home: Home::new(),
            address: kafka.address(),
            distant,
            kafka,
        };
        scene.home.write_config(THRESHOLDS);
        for (topic, _) in TOPICS {
            (scene.lagtop(&format!("topic create {topic} --partitions {PARTITIONS}"))).ok();
        }
        for number in 0..JUNK_GROUPS {
            let commit =
                format!("commit --group junk-{number} --topic orders:0 --offset 0 --execute");
            wait_until("a commit", || scene.lagtop(&commit).code == Some(0));
        }
        scene
    }

    fn lagtop(&self, words: &str) -> crate::support::Ran {
        let words = format!("{words} -b {}", self.address);
        self.home.run(&Vec::from_iter(words.split(' ')))
    }

    fn tool(&self, tool: Tool, words: &str) {
        (Kafka::Latest.run(tool, &self.address, &Vec::from_iter(words.split(' ')))).ok();
    }

    /// In a home of its own, so that it knows nothing of earlier ones.
    fn export(&self, address: &str, properties: &str) -> (Server, Home) {
        let home = Home::new();
        home.write_config(THRESHOLDS);
        std::fs::write(home.path().join("client.properties"), properties).unwrap();
        let words =
            format!("export -b {address} --metrics 127.0.0.1:0 --command-config client.properties");
        let exporter = Server::start(home.command(&Vec::from_iter(words.split(' '))));
        (exporter, home)
    }

    /// Starts one exporter after another, until the very first page of one has these verdicts.
    fn opens_on(&self, address: &str, verdicts: &[(&str, &str)]) -> Scrape {
        wait_for(&format!("a start on {verdicts:?}"), || {
            let first = Scrape::of(&self.export(address, "").0);
            let found = verdicts.iter().map(|(group, _)| first.verdict(group));
            println!("{:?}", Vec::from_iter(found));
            first.has_verdicts(verdicts).then_some(first)
        })
    }

    fn all_is_dated(&self, address: &str, cued_at: f64) {
        let verdicts = [
            all(&STALLED, "stalled"),
            all(&DEPARTED, "no_consumers"),
            all(&STORMS, "rebalancing"),
            all(&HEALTHY, "caught_up"),
            all(&["junk-0"], "no_consumers"),
        ];
        let opened = self.opens_on(address, &verdicts.concat());
        for group in STALLED.iter().chain(&DEPARTED) {
            opened.assert_began(group, cued_at);
        }
        assert_eq!(opened.began("junk-0").unwrap().0, "exact");
    }

    fn gates_decide_at_once(&self) {
        for (group, verdict) in [("stuck", "stalled"), ("storm-kip848", "rebalancing")] {
            let ran = self.lagtop(&format!(
                "check --group {group} --fail-on {verdict} --observe 1ms"
            ));
            assert_eq!(ran.code, Some(1), "{ran:#?}");
        }
    }

    fn a_wrong_clock_changes_no_verdict(&self, cued_at: f64) {
        for (lead, way) in [(600, "ahead of"), (-600, "behind")] {
            wait_until("the same verdicts and starts", || {
                let why = ["why", "--format=json", "--no-history", "-b", &self.address];
                let ran = self.home.run_ahead(lead, &why);
                let warning = format!("{way} the cluster's");
                assert!(ran.stderr.contains(&warning), "{ran:#?}");
                let report: Value = serde_json::from_str(&ran.stdout).unwrap();
                println!("{report}");
                let groups = report["groups"].as_array().unwrap();
                let find = |id: &str| groups.iter().find(|group| group["group"] == id);
                let is_dated = |group: &Value| {
                    let began: jiff::Timestamp = group["since"].as_str().unwrap().parse().unwrap();
                    let off = (began.as_second() - lead) as f64 - cued_at;
                    group["verdict"] == "stalled" && off.abs() <= 10.0
                };
                find("healthy").is_none() && find("stuck").is_some_and(is_dated)
            });
        }
    }

    /// Of the last minute, no point in the older half may have a lag.
    fn shows_a_gap(&self, group: &str, reason: &str) {
        let history = format!("history --group {group} --since 1m --step 5s --format csv");
        wait_until(&format!("a gap for {reason} in {group}"), || {
            let rows = self.lagtop(&history).ok();
            let older = rows.lines().skip(1).take(6);
            older.filter(|row| row.ends_with(reason)).count() == 6
        });
    }

    fn a_quota_costs_only_knowledge(&self, cued_at: f64) {
        let quota = "--alter --client poor --add-config consumer_byte_rate=1024";
        self.tool(CONFIGS, quota);
        let (exporter, _home) = self.export(&self.address, "client.id=poor\n");
        wait_until("the stall to be named", || {
            let page = Scrape::of(&exporter);
            page.assert_not_made_up("stuck", cued_at);
            page.has_verdicts(&[("stuck", "stalled"), ("healthy", "caught_up")])
        });
    }

    /// First with only Describe, then with Read on the group's topic too.
    fn without_the_offsets_topic(&self, cued_at: f64) {
        let login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
            sasl.username=watcher\nsasl.password=secret\n";
        for rights in ["Describe --topic * --group *", "Read --topic orders"] {
            let grant = format!("--add --allow-principal User:watcher --operation {rights}");
            self.tool(ACLS, &grant);
            let (exporter, _home) = self.export(&self.kafka.address_of("LOGIN"), login);
            let first = Scrape::of(&exporter);
            assert_ne!(first.began(DEPARTED[0]).unwrap().0, "exact");
            first.assert_not_made_up(DEPARTED[0], cued_at);
            wait_until("the stall to be named", || {
                let page = Scrape::of(&exporter);
                page.assert_not_made_up("stuck", cued_at);
                page.has_verdicts(&[("stuck", "stalled"), ("healthy", "caught_up")])
            });
        }
    }

    /// Java repeats its commit, so compaction takes away the one that shows when it stopped.
    fn compaction_leaves_lower_bounds(&self, cued_at: f64) {
        let eagerly = "segment.ms=1000,min.cleanable.dirty.ratio=0.001";
        let alter = format!("--alter --topic __consumer_offsets --add-config {eagerly}");
        self.tool(CONFIGS, &alter);
        wait_until("a start after the compaction", || {
            let first = Scrape::of(&self.export(&self.address, "").0);
            (STALLED.iter()).for_each(|group| first.assert_not_made_up(group, cued_at));
            (DEPARTED.iter()).for_each(|group| first.assert_began(group, cued_at));
            first.began("java-classic").is_none_or(|it| it.0 != "exact")
        });
    }
}

/// Relays to the broker for as long as the tests run.
fn delay(relay: TcpListener, broker: String) {
    let copy = |mut from: TcpStream, mut to: TcpStream| {
        let mut bytes = vec![0; 1 << 20];
        while let Ok(length @ 1..) = from.read(&mut bytes) {
            thread::sleep(DELAY);
            let _ = to.write_all(&bytes[..length]);
        }
        let _ = to.shutdown(Shutdown::Both);
    };
    thread::spawn(move || {
        for client in relay.incoming().flatten() {
            let broker = TcpStream::connect(&broker).unwrap();
            let back = (broker.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || copy(client, broker));
            thread::spawn(move || copy(back.0, back.1));
        }
    });
}
