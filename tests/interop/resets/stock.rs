//! The same command lines through `kafka-consumer-groups` and through lagtop.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdout, Stdio},
};

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions},
    client::DefaultClientContext,
    consumer::{BaseConsumer, CommitMode, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::{Lagtop, busy::Busy};
use crate::{
    kafka::{Kafka, unique},
    support::{PATIENCE, Process, wait_until},
};

const MINUTE: i64 = 60_000;
/// Partition 0 is behind retention, 2 is ahead of the log, and 3 has no commit.
const COMMITS: [(i32, i64); 3] = [(0, 5), (1, 60), (2, 500)];

/// Kafka's tool, kept running between calls.
struct Stock {
    process: Process,
    output: Lines<BufReader<ChildStdout>>,
}

/// A topic of three partitions with a record a minute up to a while ago, and an empty fourth.
struct Scene {
    stock: Stock,
    lagtop: Lagtop,
    topic: String,
    first_time: i64,
}

impl Scene {
    fn new(kafka: Kafka) -> Self {
        let mut command = kafka.program("resets/Stock.java");
        let mut process = Process(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let output = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let scene = Self {
            stock: Stock { process, output },
            lagtop: Lagtop::at(kafka.address()),
            topic: unique("orders"),
            first_time: jiff::Timestamp::now().as_millisecond() - 300 * MINUTE,
        };
        let topic = &scene.topic;
        scene
            .lagtop
            .run(&format!("topic create {topic} --partitions 4"))
            .ok();
        let producer: BaseProducer = scene
            .config()
            .set("enable.idempotence", "true")
            .create()
            .unwrap();
        for (partition, number) in
            (0..3).flat_map(|partition| (0..100).map(move |n| (partition, n)))
        {
            // A gap of two hours keeps --by-duration from depending on when each tool runs.
            let minutes = number + if number < 70 { 0 } else { 120 };
            let record = BaseRecord::<(), _>::to(topic)
                .partition(partition)
                .payload("order");
            producer
                .send(record.timestamp(scene.first_time + minutes * MINUTE))
                .unwrap();
        }
        producer.flush(PATIENCE).unwrap();
        let admin: AdminClient<DefaultClientContext> = scene.config().create().unwrap();
        let deleted = admin.delete_records(&scene.offsets(&[(0, 10)], ""), &AdminOptions::new());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        runtime.block_on(deleted).unwrap();
        scene
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.lagtop.address);
        config
    }

    fn offsets(&self, offsets: &[(i32, i64)], metadata: &str) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            let mut row = list.add_partition(&self.topic, *partition);
            row.set_offset(Offset::Offset(*offset)).unwrap();
            row.set_metadata(metadata);
        }
        list
    }

    /// A new group at [`COMMITS`].
    fn group(&self) -> Group {
        let name = unique("billing");
        let consumer: BaseConsumer = self.config().set("group.id", &name).create().unwrap();
        let offsets = self.offsets(&COMMITS, "kept");
        wait_until("a coordinator", || {
            consumer.commit(&offsets, CommitMode::Sync).is_ok()
        });
        Group {
            name,
            consumer,
            partitions: self.offsets(&[0, 1, 2, 3].map(|p| (p, 0)), ""),
        }
    }

    fn stock(&mut self, line: &str) -> String {
        let input = self.stock.process.0.stdin.as_mut().unwrap();
        let line = format!("--bootstrap-server {} {line}", self.lagtop.address);
        writeln!(input, "{}", line.replace(' ', "\t")).unwrap();
        let lines = self.stock.output.by_ref().map(Result::unwrap);
        lines
            .take_while(|line| line != "-- end --")
            .map(|line| line + "\n")
            .collect()
    }

    fn save(&self, text: &str) -> String {
        let path = self.lagtop.home.path().join(unique("offsets"));
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    }
}

struct Group {
    name: String,
    consumer: BaseConsumer,
    partitions: TopicPartitionList,
}

impl Group {
    /// As librdkafka reads them.
    fn commits(&self) -> Vec<(Offset, String)> {
        let list = self
            .consumer
            .committed_offsets(self.partitions.clone(), PATIENCE)
            .unwrap();
        let rows = list.elements().into_iter();
        rows.map(|row| (row.offset(), row.metadata().to_owned()))
            .collect()
    }

    fn offsets(&self) -> Vec<Offset> {
        self.commits()
            .into_iter()
            .map(|(offset, _)| offset)
            .collect()
    }
}

/// The lines that name the topic, in order and without padding. The stock tool mixes warnings in.
fn rows(output: &str, topic: &str) -> Vec<String> {
    let is_row = |line: &&str| {
        let mut words = line.split([' ', ',']);
        !line.starts_with("Warn:") && words.any(|word| word == topic || word == "LAG")
    };
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rows: Vec<_> = output.lines().filter(is_row).map(squeeze).collect();
    rows.sort();
    assert!(!rows.is_empty(), "no rows in {output:?}");
    rows
}

#[test]
fn every_reset_scenario_gives_the_offsets_of_the_stock_tool() {
    for kafka in Kafka::BOTH {
        let mut scene = Scene::new(kafka);
        let topic = scene.topic.clone();
        let time = |minutes: i64, shape: &str, hours: i8| {
            let instant =
                jiff::Timestamp::from_millisecond(scene.first_time + minutes * MINUTE).unwrap();
            let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(hours));
            instant
                .to_zoned_datetime(zone)
                .strftime(&format!("%Y-%m-%dT%H:%M:%S%.3f{shape}"))
                .to_string()
        };
        let file = scene.save(&format!("{topic},0,3\n{topic},1,33\n{topic},2,999\n"));
        for scenario in [
            format!("--topic {topic} --to-earliest"),
            format!("--topic {topic} --to-latest"),
            format!("--topic {topic} --to-current"),
            format!("--topic {topic} --to-offset 50"),
            format!("--topic {topic}:0,3 --to-offset -1"),
            format!("--topic {topic}:1 --to-offset 1000"),
            "--all-topics --to-earliest".to_owned(),
            "--all-topics --shift-by 20".to_owned(),
            "--all-topics --shift-by -55".to_owned(),
            format!("--topic {topic} --to-datetime {}", time(5, "", 0)),
            format!("--topic {topic} --to-datetime {}", time(30, "Z", 0)),
            format!("--topic {topic} --to-datetime {}", time(40, "%:z", -5)),
            format!("--topic {topic} --to-datetime {}", time(299, "+02", 2)),
            format!("--topic {topic} --by-duration PT3H"),
            format!("--from-file {file}"),
        ] {
            let (theirs, ours) = (scene.group(), scene.group());
            let flags = format!("--reset-offsets {scenario} --export --execute --group");
            let expected = scene.stock(&format!("{flags} {}", theirs.name));
            let exported = scene
                .lagtop
                .run(&format!("reset {flags} {}", ours.name))
                .ok();
            assert_eq!(
                rows(&exported, &topic),
                rows(&expected, &topic),
                "{kafka:?} {scenario}"
            );
            assert_eq!(ours.offsets(), theirs.offsets(), "{kafka:?} {scenario}");
            // Kafka's tool also erases the metadata of a commit that stays where it is.
            let stays = ours.offsets()[1] == Offset::Offset(COMMITS[1].1);
            let metadata = if stays {
                "kept".to_owned()
            } else {
                theirs.commits().remove(1).1
            };
            assert_eq!(ours.commits()[1].1, metadata, "{kafka:?} {scenario}");

            scene.lagtop.run("undo --execute").ok();
            let seeded = COMMITS.map(|(_, offset)| (Offset::Offset(offset), "kept".to_owned()));
            assert_eq!(ours.commits()[..3], seeded, "{kafka:?} {scenario}");
            assert_eq!(ours.offsets()[3], Offset::Invalid, "{kafka:?} {scenario}");
        }
    }
}

#[test]
fn metadata_is_kept_on_request() {
    let scene = Scene::new(Kafka::Latest);
    let group = scene.group();
    let flags = format!("--group {} --topic {}:1 --execute", group.name, scene.topic);
    for (change, offset) in [
        ("reset --to-offset 20", 20),
        ("skip", 21),
        ("commit --offset 30", 30),
    ] {
        scene
            .lagtop
            .run(&format!("{change} {flags} --keep-metadata"))
            .ok();
        assert_eq!(
            group.commits()[1],
            (Offset::Offset(offset), "kept".to_owned())
        );
    }
}

#[test]
fn each_tool_reads_the_offset_files_of_the_other() {
    let mut scene = Scene::new(Kafka::Latest);
    let (first, second) = (scene.group(), scene.group());
    let at = |offset| {
        [
            Offset::Offset(offset),
            Offset::Offset(offset),
            Offset::Offset(offset),
            Offset::Invalid,
        ]
    };
    let both = format!("--group {} --group {}", first.name, second.name);
    for (groups, offset) in [(format!("--group {}", second.name), 20), (both, 30)] {
        let export =
            |offset| format!("{groups} --all-topics --to-offset {offset} --export --dry-run");
        let ours = scene.save(&scene.lagtop.run(&format!("reset {}", export(offset))).ok());
        scene.stock(&format!(
            "--reset-offsets {groups} --from-file {ours} --execute"
        ));
        assert_eq!(second.offsets(), at(offset));

        let theirs = scene.stock(&format!("--reset-offsets {}", export(offset + 1)));
        let theirs = scene.save(&theirs);
        scene
            .lagtop
            .run(&format!("reset {groups} --from-file {theirs} --execute"))
            .ok();
        assert_eq!(second.offsets(), at(offset + 1));
    }
    assert_eq!(first.offsets(), at(31));

    let before = scene.save(&scene.lagtop.run("journal 1 --export").ok());
    scene.stock(&format!(
        "--reset-offsets --group {} --from-file {before} --execute",
        second.name
    ));
    assert_eq!(second.offsets(), at(20));
}

#[test]
fn describe_and_delete_agree_with_the_stock_tool() {
    let mut scene = Scene::new(Kafka::Latest);
    let (topic, group) = (scene.topic.clone(), scene.group());
    let name = &group.name;
    let compare = |scene: &mut Scene| {
        let theirs = scene.stock(&format!("--describe --group {name}"));
        let ours = scene
            .lagtop
            .run(&format!("lag --format kafka --group {name}"))
            .ok();
        assert_eq!(rows(&ours, &topic), rows(&theirs, &topic));
    };
    compare(&mut scene);

    let (sender, read) = std::sync::mpsc::channel();
    let settings = [("group.id", name.as_str()), ("enable.auto.commit", "false")];
    let member = Busy::start(&scene.lagtop.address, &topic, &settings, move |_, _| {
        sender.send(()).unwrap_or(())
    });
    read.recv_timeout(PATIENCE).unwrap();
    compare(&mut scene);
    drop(member);

    let twin = scene.group();
    scene.stock(&format!(
        "--delete-offsets --group {} --topic {topic}:0,2",
        twin.name
    ));
    let delete =
        format!("delete-offsets --group {name} --topic {topic}:0,2 --when-empty --execute");
    scene.lagtop.run(&delete).ok();
    assert_eq!(group.commits(), twin.commits());
    scene
        .lagtop
        .run(&format!("delete-group --group {name} --execute"))
        .ok();
    assert!(!scene.stock("--list").contains(name));
}
