//! A KRaft cluster of a test's own, on loopback. It is killed when dropped.
//!
//! Every node is both broker and controller, so any one of three may be killed or frozen. Each has a
//! listener named `PLAINTEXT`, which also carries the traffic between brokers.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rdkafka::{
    ClientConfig,
    producer::{BaseProducer, Producer},
};
use rustix::process::{Pid, Signal, kill_process};

use super::{Kafka, finish};
use crate::support::{Process, wait_until};

const PLAINTEXT: &str = "PLAINTEXT";
const CONTROLLER: &str = "CONTROLLER";

struct Listener {
    name: String,
    protocol: String,
    advertised: String,
}

/// What to start. Settings are added to those in `broker.properties`, and win over them.
pub struct Setup {
    kafka: Kafka,
    nodes: usize,
    listeners: Vec<Listener>,
    properties: String,
    format_args: Vec<String>,
    java_args: Vec<String>,
}

impl Setup {
    pub fn new(kafka: Kafka) -> Self {
        let bare = Self {
            kafka,
            nodes: 1,
            listeners: Vec::new(),
            properties: String::new(),
            format_args: Vec::new(),
            java_args: Vec::new(),
        };
        bare.listener(CONTROLLER, PLAINTEXT)
            .listener(PLAINTEXT, PLAINTEXT)
    }

    /// Nodes have ids from 0. Internal and auto-created topics get a replica on each.
    pub fn nodes(mut self, nodes: usize) -> Self {
        self.nodes = nodes;
        self
    }

    /// One more listener on each node, such as `("SECURE", "SASL_SSL")`.
    pub fn listener(self, name: &str, protocol: &str) -> Self {
        self.listener_advertised_as(name, protocol, "127.0.0.1:{port}")
    }

    /// In `advertised`, `{port}` stands for the port that the listener gets.
    pub fn listener_advertised_as(mut self, name: &str, protocol: &str, advertised: &str) -> Self {
        self.listeners.push(Listener {
            name: name.to_owned(),
            protocol: protocol.to_owned(),
            advertised: advertised.to_owned(),
        });
        self
    }

    pub fn property(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.properties += &format!("{name}={value}\n");
        self
    }

    /// For `kafka-storage format`, such as `--add-scram`.
    pub fn format_args(mut self, args: &[&str]) -> Self {
        self.format_args.extend(args.iter().map(|&arg| arg.into()));
        self
    }

    /// For each JVM. A class path here replaces the release's own.
    pub fn java_args(mut self, args: &[&str]) -> Self {
        self.java_args.extend(args.iter().map(|&arg| arg.into()));
        self
    }

    /// Returns once every broker is in the cluster's metadata.
    pub fn start(self) -> Cluster {
        // Held until the nodes start, so that no port is handed out twice.
        let reserved: Vec<Vec<_>> = (0..self.nodes)
            .map(|_| self.listeners.iter().map(|_| reserve_port()).collect())
            .collect();
        let port = |socket: &TcpListener| socket.local_addr().unwrap().port();
        let mut cluster = Cluster {
            processes: (0..self.nodes).map(|_| None).collect(),
            ports: reserved
                .iter()
                .map(|sockets| sockets.iter().map(port).collect())
                .collect(),
            folder: tempfile::tempdir().unwrap(),
            setup: self,
        };
        // A leading letter, because an id that starts with a dash reads as an option.
        let id = BASE64_URL_SAFE_NO_PAD.encode((fastrand::u128(..) >> 2).to_be_bytes());
        std::thread::scope(|scope| {
            for node in cluster.nodes() {
                let (cluster, id) = (&cluster, &id);
                scope.spawn(move || cluster.format(node, id));
            }
        });
        drop(reserved);
        cluster.nodes().for_each(|node| cluster.spawn(node));
        cluster.nodes().for_each(|node| cluster.await_node(node));
        cluster
    }
}

pub fn reserve_port() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

pub struct Cluster {
    // First, so that the nodes die before their folder goes.
    processes: Vec<Option<Process>>,
    /// By node, then in the order of the setup's listeners.
    ports: Vec<Vec<u16>>,
    folder: tempfile::TempDir,
    setup: Setup,
}

impl Cluster {
    /// Every node's `PLAINTEXT` address, with commas between.
    pub fn address(&self) -> String {
        self.address_of(PLAINTEXT)
    }

    /// Every node's address for the named listener, with commas between.
    pub fn address_of(&self, listener: &str) -> String {
        let addresses: Vec<_> = self
            .nodes()
            .map(|node| self.node_address(node, listener))
            .collect();
        addresses.join(",")
    }

    pub fn node_address(&self, node: usize, listener: &str) -> String {
        let index = self
            .setup
            .listeners
            .iter()
            .position(|each| each.name == listener);
        format!("127.0.0.1:{}", self.ports[node][index.expect(listener)])
    }

    /// `kill -9`.
    pub fn kill(&mut self, node: usize) {
        self.processes[node] = None;
    }

    /// Starts a killed node on its old data and ports, and waits until it is back in the metadata.
    pub fn restart(&mut self, node: usize) {
        self.spawn(node);
        self.await_node(node);
    }

    /// The node keeps its connections open and answers nothing.
    pub fn freeze(&self, node: usize) {
        self.signal(node, Signal::STOP);
    }

    pub fn thaw(&self, node: usize) {
        self.signal(node, Signal::CONT);
    }

    fn signal(&self, node: usize, signal: Signal) {
        let process = self.processes[node].as_ref().expect("the node was killed");
        kill_process(Pid::from_child(&process.0), signal).unwrap();
    }

    fn nodes(&self) -> std::ops::Range<usize> {
        0..self.setup.nodes
    }

    fn file(&self, node: usize, kind: &str) -> PathBuf {
        self.folder.path().join(format!("{node}.{kind}"))
    }

    fn format(&self, node: usize, cluster_id: &str) {
        fs::write(self.file(node, "properties"), self.properties(node)).unwrap();
        let mut command = self.setup.kafka.java();
        command
            .args(&self.setup.java_args)
            .args(["kafka.tools.StorageTool", "format", "--config"])
            .arg(self.file(node, "properties"))
            .args(["--cluster-id", cluster_id])
            .args(&self.setup.format_args);
        finish(command, "").ok();
    }

    fn properties(&self, node: usize) -> String {
        let Setup {
            nodes,
            listeners,
            properties,
            ..
        } = &self.setup;
        let each_listener = |entry: fn(&Listener, u16) -> String| {
            let entries = listeners.iter().zip(&self.ports[node]);
            let entries: Vec<_> = entries.map(|(each, &port)| entry(each, port)).collect();
            entries.join(",")
        };
        let bound = each_listener(|each, port| format!("{}://127.0.0.1:{port}", each.name));
        let protocols = each_listener(|each, _| format!("{}:{}", each.name, each.protocol));
        let advertised = each_listener(|each, port| {
            let address = each.advertised.replace("{port}", &port.to_string());
            format!("{}://{address}", each.name)
        });
        let voters: Vec<_> = self
            .nodes()
            .map(|voter| format!("{voter}@{}", self.node_address(voter, CONTROLLER)))
            .collect();
        format!(
            "{base}\n\
             node.id={node}\n\
             log.dirs={data}\n\
             listeners={bound}\n\
             advertised.listeners={advertised}\n\
             listener.security.protocol.map={protocols}\n\
             controller.quorum.voters={voters}\n\
             default.replication.factor={nodes}\n\
             offsets.topic.replication.factor={nodes}\n\
             transaction.state.log.replication.factor={nodes}\n\
             {properties}",
            base = include_str!("broker.properties"),
            data = self.file(node, "data").display(),
            voters = voters.join(","),
        )
    }

    fn spawn(&mut self, node: usize) {
        let log = File::create(self.file(node, "log")).unwrap();
        let child = self
            .setup
            .kafka
            .java()
            .args(&self.setup.java_args)
            .arg("kafka.Kafka")
            .arg(self.file(node, "properties"))
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        self.processes[node] = Some(Process(child.unwrap()));
    }

    fn await_node(&mut self, node: usize) {
        let address = self.node_address(node, PLAINTEXT);
        let log = self.file(node, "log");
        let running = self.processes.iter().flatten().count();
        let process = &mut self.processes[node].as_mut().unwrap().0;
        wait_until(&format!("broker {node} to listen"), || {
            if process.try_wait().unwrap().is_some() {
                panic!(
                    "broker {node} exited:\n{}",
                    fs::read_to_string(&log).unwrap()
                );
            }
            TcpStream::connect(&address).is_ok()
        });
        let client: BaseProducer = ClientConfig::new()
            .set("bootstrap.servers", &address)
            .create()
            .unwrap();
        wait_until(&format!("broker {node} to see the others"), || {
            let metadata = client.client().fetch_metadata(None, Duration::from_secs(2));
            metadata.is_ok_and(|metadata| metadata.brokers().len() >= running)
        });
    }
}
