//! One broker from before Kafka 4.0, with its own ZooKeeper, on loopback. Both are killed when dropped.

use std::{
    fs::{self, File},
    net::TcpStream,
};

use super::{cluster::reserve_port, from_runner, java::java_with};
use crate::support::{Process, wait_until};

pub struct ZooKeeperBroker {
    pub address: String,
    // Before the folder, so that they die before it goes.
    _processes: [Process; 2],
    _folder: tempfile::TempDir,
}

impl ZooKeeperBroker {
    /// `version` is one that `tests/interop/run` fetches. `more` is added to the broker's properties.
    pub fn start(version: &str, more: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let jars = format!(
            "{}/zookeeper-kafka-{version}/*",
            from_runner("LAGTOP_CACHE")
        );
        let [keeper, broker] = [reserve_port(), reserve_port()].map(|it| it.local_addr().unwrap());
        let run = |class: &str, settings: String, address| {
            let log = folder.path().join(format!("{class}.log"));
            fs::write(folder.path().join(class), settings).unwrap();
            let mut java = java_with(&jars);
            java.args(["-Dzookeeper.jmx.log4j.disable=true", class, class]);
            let java = java
                .current_dir(&folder)
                .stderr(File::create(&log).unwrap());
            let mut process = Process(java.spawn().unwrap());
            wait_until(&format!("{class} to listen"), || {
                let has_ended = process.0.try_wait().unwrap().is_some();
                assert!(!has_ended, "{}", fs::read_to_string(&log).unwrap());
                TcpStream::connect(address).is_ok()
            });
            process
        };
        let keeper_settings = format!(
            "dataDir=keeper\nclientPortAddress=127.0.0.1\nclientPort={}\nadmin.enableServer=false\n",
            keeper.port()
        );
        let broker_settings = format!(
            "broker.id=0\nlog.dirs=data\nlisteners=PLAINTEXT://{broker}\nzookeeper.connect={keeper}\n\
             zookeeper.connection.timeout.ms=60000\n{}\n{more}",
            include_str!("broker.properties")
                .replace("\nprocess.roles", "\n#")
                .replace("\ncontroller.", "\n#")
        );
        Self {
            address: broker.to_string(),
            _processes: [
                run(
                    "org.apache.zookeeper.server.ZooKeeperServerMain",
                    keeper_settings,
                    keeper,
                ),
                run("kafka.Kafka", broker_settings, broker),
            ],
            _folder: folder,
        }
    }
}
