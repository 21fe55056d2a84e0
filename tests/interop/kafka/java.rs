//! Runs Kafka's own tools, and programs written against its jars.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

use super::Kafka;
use crate::support::{PATIENCE, Ran};

const INTEROP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop");

/// The class behind one of Kafka's `bin/kafka-*.sh` scripts.
#[derive(Clone, Copy, Debug)]
pub struct Tool(pub &'static str);

impl Tool {
    pub const CONSUMER_GROUPS: Self =
        Self("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand");
    pub const SHARE_GROUPS: Self = Self("org.apache.kafka.tools.consumer.group.ShareGroupCommand");
    pub const TOPICS: Self = Self("org.apache.kafka.tools.TopicCommand");
    pub const TRANSACTIONS: Self = Self("org.apache.kafka.tools.TransactionsCommand");
    pub const CONSOLE_PRODUCER: Self = Self("org.apache.kafka.tools.ConsoleProducer");
    pub const CONSOLE_CONSUMER: Self = Self("org.apache.kafka.tools.consumer.ConsoleConsumer");
}

impl Kafka {
    /// A JVM with this release's jars. Add JVM options, a class and its arguments.
    pub fn java(self) -> Command {
        java_with(&format!("{}/*", self.jars()))
    }

    /// One of this release's tools, pointed at `address`, which may be Kafka or lagtop.
    pub fn tool(self, tool: Tool, address: &str, args: &[&str]) -> Command {
        let mut command = self.java();
        command
            .args([tool.0, "--bootstrap-server", address])
            .args(args);
        command
    }

    /// Runs [`Kafka::tool`] to its end.
    pub fn run(self, tool: Tool, address: &str, args: &[&str]) -> Ran {
        finish(self.tool(tool, address, args), "")
    }

    /// A one-file program without a package, by its path under `tests/interop`. Add its arguments.
    pub fn program(self, source: &str) -> Command {
        let source = Path::new(INTEROP).join(source);
        let mut command = java_with(&format!("{}/*:{}", self.jars(), compile(&source).display()));
        command.arg(source.file_stem().unwrap());
        command
    }
}

pub fn java_with(class_path: &str) -> Command {
    let mut command = Command::new("java");
    command
        .arg(format!("@{INTEROP}/kafka/jvm.options"))
        .args(["-cp", class_path]);
    command
}

/// Compiles each source once in a run, and returns the folder of its classes.
fn compile(source: &Path) -> PathBuf {
    static COMPILED: Mutex<BTreeMap<PathBuf, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap_or_else(|held| held.into_inner());
    let classes = compiled.entry(source.to_owned()).or_insert_with(|| {
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("classes")
            .join(source.strip_prefix(INTEROP).unwrap());
        let mut javac = Command::new("javac");
        javac
            .args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"])
            .args(["-proc:none", "-cp", &format!("{}/*", Kafka::Latest.jars())])
            .arg("-d")
            .args([&classes, source]);
        finish(javac, "").ok();
        classes
    });
    classes.clone()
}

/// Runs any command to its end, with `input` on its standard input.
pub fn finish(command: Command, input: &str) -> Ran {
    let output = assert_cmd::Command::from_std(command)
        .write_stdin(input)
        .timeout(PATIENCE * 2)
        .output()
        .unwrap();
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
