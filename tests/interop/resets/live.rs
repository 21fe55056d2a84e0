//! Rewinds of busy consumers, with each verdict held against what the consumers really read.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{BufRead, BufReader},
    process::Stdio,
    sync::{Arc, Mutex},
};

use super::{Lagtop, busy::Busy};
use crate::{
    kafka::{Kafka, unique},
    support::{Home, Process, wait_until},
};

const PARTITIONS: i32 = 2;
const RECORDS_EACH: usize = 60_000;
/// Where every group starts, so whatever it reads below this was read after the rewind.
const START: i64 = 10_000;
const STYLES: [&str; 3] = ["eager", "cooperative", "static"];

/// The offsets that each group has read on each partition.
#[derive(Clone, Default)]
struct Reads(Arc<Mutex<ByPartition>>);

type ByPartition = BTreeMap<(String, i32), BTreeSet<i64>>;

impl Reads {
    fn add(&self, group: &str, partition: i32, offset: i64) {
        let mut reads = self.0.lock().unwrap();
        reads
            .entry((group.to_owned(), partition))
            .or_default()
            .insert(offset);
    }

    fn has_all(&self, group: &str, partition: i32, mut offsets: std::ops::Range<i64>) -> bool {
        let reads = self.0.lock().unwrap();
        let read = reads.get(&(group.to_owned(), partition));
        read.is_some_and(|read| offsets.all(|offset| read.contains(&offset)))
    }
}

struct Rewind {
    group: String,
    is_java: bool,
    style: &'static str,
    target: i64,
}

impl Rewind {
    fn new(is_java: bool, style: &'static str, target: i64) -> Self {
        let client = if is_java { "java" } else { "librdkafka" };
        Self {
            group: unique(&format!("{client}-{style}")),
            is_java,
            style,
            target,
        }
    }

    fn command(&self) -> String {
        let Self { group, target, .. } = self;
        format!(
            "reset --group {group} --all-topics --to-offset {target} --live --watch 8s --execute"
        )
    }

    fn needs_force(&self) -> bool {
        !STYLES.contains(&self.style)
    }
}

struct Arena {
    lagtop: Lagtop,
    topic: String,
    reads: Reads,
}

impl Arena {
    fn new(address: String) -> Self {
        let (lagtop, topic) = (Lagtop::at(address), unique("backlog"));
        lagtop
            .run(&format!("topic create {topic} --partitions {PARTITIONS}"))
            .ok();
        let lines = "x\n".repeat(RECORDS_EACH * PARTITIONS as usize);
        lagtop
            .run_with_input(&format!("produce --topic {topic}"), &lines)
            .ok();
        Self {
            lagtop,
            topic,
            reads: Reads::default(),
        }
    }

    /// One consumer for each partition of each group, all the Java ones in one JVM.
    fn start(&self, rewinds: &[Rewind]) -> (Process, Vec<Busy>) {
        let Self {
            lagtop,
            topic,
            reads,
        } = self;
        let mut java = Kafka::Latest.program("resets/Busy.java");
        java.args([&lagtop.address, topic]);
        let mut others = Vec::new();
        for Rewind {
            group,
            is_java,
            style,
            ..
        } in rewinds
        {
            lagtop
                .run(&format!(
                    "reset --group {group} --topic {topic} --to-offset {START} --execute"
                ))
                .ok();
            for number in 0..PARTITIONS {
                if *is_java {
                    java.arg(format!("{group}:{style}:{number}"));
                    continue;
                }
                let instance = format!("instance-{number}");
                let by_style = match *style {
                    "cooperative" => ("partition.assignment.strategy", "cooperative-sticky"),
                    "static" => ("group.instance.id", instance.as_str()),
                    _ => ("partition.assignment.strategy", "range"),
                };
                let settings = [
                    ("group.id", group.as_str()),
                    ("queued.min.messages", "1000"),
                    by_style,
                ];
                let (reads, group) = (reads.clone(), group.clone());
                let read = move |partition, offset| reads.add(&group, partition, offset);
                others.push(Busy::start(&lagtop.address, topic, &settings, read));
            }
        }
        let mut java = Process(java.stdout(Stdio::piped()).spawn().unwrap());
        let (lines, reads) = (
            BufReader::new(java.0.stdout.take().unwrap()).lines(),
            reads.clone(),
        );
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                if let [group, partition, offset] = line.split(' ').collect::<Vec<_>>()[..] {
                    reads.add(group, partition.parse().unwrap(), offset.parse().unwrap());
                }
            }
        });
        (java, others)
    }

    fn commits(&self, group: &str) -> (Vec<i64>, i64) {
        let report = self
            .lagtop
            .run(&format!("lag --group {group} --format json"))
            .json();
        let group = &report["groups"][0];
        let rows = group["partitions"].as_array().unwrap().iter();
        (
            rows.filter_map(|row| row["committed"].as_i64()).collect(),
            group["members"].as_i64().unwrap(),
        )
    }

    fn await_work(&self, Rewind { group, style, .. }: &Rewind) {
        // Asking lagtop starts a process each time, which would starve a JVM that is still starting.
        wait_until(&format!("{group} to read"), || {
            (0..PARTITIONS).all(|partition| self.reads.has_all(group, partition, START..START + 1))
        });
        wait_until(&format!("{group} to commit"), || {
            let (commits, members) = self.commits(group);
            commits.iter().all(|commit| *commit > START)
                && (members == i64::from(PARTITIONS) || *style == "assign")
        });
    }

    /// lagtop's verdict, and whether the group read everything from the target up to its commit.
    fn play(&self, rewind: &Rewind) -> (&'static str, bool) {
        let Rewind { group, target, .. } = rewind;
        let mut command = rewind.command();
        if rewind.needs_force() {
            self.lagtop.run(&command).fails_with(1, "Add --force");
            command += " --force";
        }
        let ran = self.lagtop.run(&command);
        let verdicts = ["; held:", "; overwritten:", "; could not tell:", "refused:"];
        let verdict = verdicts
            .into_iter()
            .find(|words| ran.stderr.contains(words));
        let verdict = verdict
            .unwrap_or_else(|| panic!("{ran:#?}"))
            .trim_matches([';', ' ', ':']);
        assert_eq!(
            ran.code,
            Some(["overwritten", "refused"].contains(&verdict).into()),
            "{ran:#?}"
        );

        let commits = self.commits(group).0;
        let has_read_on = || {
            let mut partitions = (0..).zip(&commits);
            partitions.all(|(partition, commit)| {
                self.reads
                    .has_all(group, partition, *target..*commit.max(&(target + 1)))
            })
        };
        if verdict == "held" {
            // The consumers' reports may still be in the pipe; a record that was passed over never comes.
            wait_until(
                &format!("{group} to have read what lagtop calls held: {ran:#?}"),
                has_read_on,
            );
        }
        (verdict, has_read_on())
    }

    fn play_all(&self, rewinds: &[Rewind]) -> Vec<(&'static str, bool)> {
        let _consumers = self.start(rewinds);
        rewinds.iter().for_each(|rewind| self.await_work(rewind));
        std::thread::scope(|scope| {
            let plays: Vec<_> = rewinds
                .iter()
                .map(|rewind| scope.spawn(|| self.play(rewind)))
                .collect();
            plays.into_iter().map(|play| play.join().unwrap()).collect()
        })
    }
}

fn rewind_busy_groups(address: String) {
    let is_long = std::env::var_os("LAGTOP_LONG").is_some();
    // The nearest target is caught up with during the watch.
    let (rounds, targets) = if is_long {
        (9, &[0, START - 300][..])
    } else {
        (1, &[0][..])
    };
    let arena = Arena::new(address);
    let mut counts = BTreeMap::new();
    for _ in 0..rounds {
        let mut rewinds = vec![
            Rewind::new(true, "kip848", 0),
            Rewind::new(true, "assign", 0),
        ];
        for (style, target) in STYLES
            .into_iter()
            .flat_map(|style| targets.iter().map(move |t| (style, *t)))
        {
            rewinds.extend([true, false].map(|is_java| Rewind::new(is_java, style, target)));
        }
        for (rewind, (verdict, has_held)) in rewinds.iter().zip(arena.play_all(&rewinds)) {
            let kind = if rewind.needs_force() {
                rewind.style
            } else {
                "classic"
            };
            *counts.entry((kind, verdict, has_held)).or_insert(0) += 1;
            if rewind.style == "assign" {
                assert_eq!((verdict, has_held), ("overwritten", false));
            }
        }
        println!("so far, by (consumers, verdict, read on from the target): {counts:?}");
    }
    assert!(
        counts.contains_key(&("classic", "held", true)),
        "{counts:#?}"
    );
}

#[test]
fn busy_groups_on_kafka_are_never_falsely_called_held() {
    rewind_busy_groups(Kafka::Latest.address());
}

#[test]
fn busy_groups_on_the_engine_are_never_falsely_called_held() {
    let home = Home::new();
    let engine = home.serve();
    rewind_busy_groups(engine.address.clone());
}
