//! Starts the client programs beside this file.
//!
//! `produce ADDRESS TOPIC` sends each line of input as both key and value. `consume ADDRESS TOPIC GROUP`
//! prints `PARTITION OFFSET VALUE` for each record, and closes properly on SIGTERM.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    kafka::{Kafka, finish, from_runner},
    support::{Process, wait_for},
};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/clients");

#[derive(Clone, Copy)]
pub enum Client {
    Java { protocol: &'static str },
    Python(&'static str),
    Go(&'static str),
    KafkaJs,
    Kcat,
}

impl Client {
    pub fn produce(self, address: &str, topic: &str, values: &[String]) {
        let mut command = self.command();
        let input: String = if let Self::Kcat = self {
            command.args(["-P", "-b", address, "-t", topic, "-K:"]);
            values.iter().map(|v| format!("{v}:{v}\n")).collect()
        } else {
            command.args(["produce", address, topic]);
            values.iter().map(|v| format!("{v}\n")).collect()
        };
        finish(command, &input).ok();
    }

    pub fn consume(self, address: &str, topic: &str, group: &str) -> Member {
        let mut command = self.command();
        if let Self::Kcat = self {
            command.args(["-b", address, "-qu", "-f", "%p %o %s\n", "-G", group, topic]);
        } else {
            command.args(["consume", address, topic, group]);
        }
        Member::start(command)
    }

    fn command(self) -> Command {
        let cache = from_runner("LAGTOP_CACHE");
        match self {
            Self::Java { protocol } => {
                let mut command = Kafka::Latest.program("clients/java/Client.java");
                command.env("GROUP_PROTOCOL", protocol);
                command
            }
            Self::Python(script) => {
                let mut command = Command::new(format!("{cache}/python/bin/python"));
                command.arg(format!("{HERE}/python/{script}"));
                command
            }
            Self::Go(program) => Command::new(format!("{cache}/go/{program}")),
            Self::KafkaJs => {
                let mut command = Command::new("node");
                command
                    .arg(format!("{HERE}/node/client.js"))
                    .env("NODE_PATH", format!("{cache}/node/node_modules"));
                command
            }
            Self::Kcat => Command::new("kcat"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delivery {
    pub partition: i32,
    pub offset: i64,
    pub value: String,
}

impl Delivery {
    /// `None` for a line of the client's own logging.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            partition: words.next()?.parse().ok()?,
            offset: words.next()?.parse().ok()?,
            value: words.next()?.to_owned(),
        })
    }
}

/// A running member of a group.
pub struct Member {
    process: Process,
    output: Receiver<Delivery>,
    delivered: Vec<Delivery>,
}

impl Member {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .filter_map(|line| Delivery::parse(&line))
                .try_for_each(|delivery| sender.send(delivery))
        });
        Self {
            process: Process(child),
            output,
            delivered: Vec::new(),
        }
    }

    /// What it has read so far, of the values that start with `prefix`.
    pub fn read(&mut self, prefix: &str) -> Vec<Delivery> {
        assert_eq!(self.process.0.try_wait().unwrap(), None, "the client died");
        self.delivered.extend(self.output.try_iter());
        let mut found = self.delivered.clone();
        found.retain(|delivery| delivery.value.starts_with(prefix));
        found
    }

    /// Asks it to close, and returns all that it read.
    pub fn stop(mut self) -> Vec<Delivery> {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
        wait_for("the client to close", || self.process.0.try_wait().unwrap());
        self.delivered.extend(self.output);
        self.delivered
    }
}
