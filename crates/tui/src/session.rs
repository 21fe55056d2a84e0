//! What the command line hands to the dashboard: a cluster to watch, and ways to reach others.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lagtop_client::cluster::Cluster;
use lagtop_common::model::GroupId;
use lagtop_explain::inquiry::Inquirer;
use lagtop_watch::{
    monitor::{Chronicle, Monitor},
    reset::Changer,
};

/// One cluster, or one recording, as the dashboard sees it.
#[derive(Clone)]
pub struct Session {
    /// For the header: a name from `config.toml`, an address, "embedded", "demo" or a file name.
    pub name: String,
    /// The colour of the name in the header: `red` or `#ff8800`.
    pub colour: Option<String>,
    /// In words, if the monitor does not watch every group.
    pub chosen_groups: Option<String>,
    pub monitor: Monitor,
    pub chronicle: Chronicle,
    /// How often the monitor polls at first.
    pub interval: Duration,
    /// Absent in a replay.
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Absent in a replay. It holds the guards too.
    pub changer: Option<Changer>,
    /// Absent in a replay.
    pub inquirer: Option<Inquirer>,
    /// Where clients can connect, when the engine runs in this process.
    pub listening: Option<String>,
}

impl Session {
    /// A session that can only be watched, as a recording is.
    pub fn new(name: String, monitor: Monitor, chronicle: Chronicle) -> Self {
        Self {
            name,
            colour: None,
            chosen_groups: None,
            monitor,
            chronicle,
            interval: lagtop_watch::monitor::Settings::default().interval,
            cluster: None,
            changer: None,
            inquirer: None,
            listening: None,
        }
    }
}

/// Opens the named clusters of `config.toml`.
#[async_trait]
pub trait ClusterOpener: Send + Sync {
    fn names(&self) -> Vec<String>;

    /// Those to watch from the start.
    fn chosen(&self) -> Vec<String>;

    /// The error names the cause and the next step.
    async fn open(&self, name: &str) -> Result<Session, String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DemoAction {
    /// Stop all of the group's consumers.
    Stop,
    /// Start them again.
    Start,
    Add,
    Remove,
}

/// Lets keys steer the demo's consumers.
#[async_trait]
pub trait DemoControls: Send + Sync {
    /// Either way, returns one short sentence for the status row: "billing-3 started".
    async fn apply(&self, group: &GroupId, action: DemoAction) -> Result<String, String>;
}
