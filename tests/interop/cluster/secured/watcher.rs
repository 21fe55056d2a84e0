//! A lagtop that keeps polling, seen through its metrics.

use std::{collections::BTreeSet, path::PathBuf};

use super::{SECURE, Secured};
use crate::support::{Server, http, wait_until};

pub struct Watcher(Server);

impl Watcher {
    pub fn start(secured: &Secured, properties: &str) -> Self {
        let mut command = secured.scene.home.command(&[
            "export",
            "--metrics",
            "127.0.0.1:0",
            "--interval",
            "250ms",
        ]);
        command.args(secured.connect(&secured.kafka.address_of(SECURE), properties));
        let watcher = Self(Server::start(command));
        wait_until("the first poll", || {
            watcher.metric("lagtop_up ") == Some(1.0)
        });
        watcher
    }

    pub fn scrape(&self) -> String {
        http::get(&self.0.address, "/metrics").unwrap()
    }

    /// The value of the first series that starts so.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let page = self.scrape();
        page.lines()
            .find(|line| line.starts_with(series))?
            .rsplit(' ')
            .next()?
            .parse()
            .ok()
    }

    pub fn lag(&self, group: &str, topic: &str, partition: usize) -> Option<f64> {
        self.metric(&format!(
            "kafka_consumergroup_lag{{consumergroup=\"{group}\",partition=\"{partition}\",topic=\"{topic}\"}}"
        ))
    }

    /// Its open sockets, by inode.
    pub fn sockets(&self) -> BTreeSet<PathBuf> {
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", self.0.process.0.id())).unwrap();
        let targets = descriptors
            .flatten()
            .filter_map(|entry| entry.path().read_link().ok());
        targets
            .filter(|target| target.to_string_lossy().starts_with("socket:"))
            .collect()
    }
}
