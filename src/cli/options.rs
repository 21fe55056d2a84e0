//! The flags that commands share. Each command names those that it takes, and they may also stand before its name.

use std::{path::PathBuf, sync::LazyLock, time::Duration};

use clap::{Arg, Args, Command};
use lagtop_client::route::{Mapping, Route};
use lagtop_common::model::human::parse_span;

const CLUSTER: &str = "Which cluster";
const ENGINE: &str = "Embedded engine";
const LISTENING: [&str; 3] = ["listen", "allow_remote", "advertise"];

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Use the Kafka cluster at these brokers, like host1:9092,host2:9092
    #[arg(short, long, value_name = "HOSTS", help_heading = CLUSTER)]
    pub bootstrap_server: Option<String>,
    /// A client.properties file with the cluster's TLS and SASL settings
    #[arg(long, value_name = "FILE", help_heading = CLUSTER)]
    pub command_config: Option<PathBuf>,
    /// Use a cluster named in config.toml; the dashboard, why and watch take several
    #[arg(long, value_name = "NAME", help_heading = CLUSTER)]
    pub cluster: Vec<String>,
    /// Dial another address for one that a broker advertises, like kafka-1:9092=localhost:19092; may be repeated
    #[arg(long, value_name = "ADVERTISED=REACHABLE", help_heading = CLUSTER)]
    pub map: Vec<Mapping>,
    /// Reach the cluster through a socks5h://, socks5:// or http:// proxy
    #[arg(long, value_name = "URL", help_heading = CLUSTER)]
    pub proxy: Option<String>,
    /// Decode Avro, Protobuf and JSON Schema records with the schemas of this registry
    #[arg(long, value_name = "URL", help_heading = CLUSTER)]
    pub schema_registry: Option<String>,
    /// How long a cluster may take to answer [default: 10s]
    #[arg(long, value_name = "SPAN", value_parser = parse_span, help_heading = CLUSTER)]
    pub request_timeout: Option<Duration>,
    /// Refuse every change to offsets, groups and topics
    #[arg(long, help_heading = CLUSTER)]
    pub read_only: bool,
    /// Log each connection and request to standard error, or to a file under the dashboard
    #[arg(long, help_heading = CLUSTER)]
    pub verbose: bool,
    /// Neither read nor add to the history that lagtop keeps on disk
    #[arg(long, help_heading = CLUSTER)]
    pub no_history: bool,

    /// The engine's folder [default: ~/.local/share/lagtop]
    #[arg(long, value_name = "DIR", help_heading = ENGINE)]
    pub data_dir: Option<PathBuf>,
    /// Where the engine listens [default: 127.0.0.1:9092]
    #[arg(long, value_name = "ADDR", help_heading = ENGINE)]
    pub listen: Option<String>,
    /// Let --listen go beyond loopback, although the engine has no authentication
    #[arg(long, help_heading = ENGINE)]
    pub allow_remote: bool,
    /// The address that clients are told to use, for applications in containers
    #[arg(long, value_name = "HOST:PORT", help_heading = ENGINE)]
    pub advertise: Option<String>,
    /// Sync writes within a second (interval, the default) or before acknowledging them (always)
    #[arg(long, value_name = "WHEN", hide_possible_values = true, help_heading = ENGINE)]
    pub sync: Option<SyncMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SyncMode {
    /// Within a second of the acknowledgement
    Interval,
    /// Before the acknowledgement
    Always,
}

/// For a command that stays, and so may serve the engine meanwhile.
pub fn staying() -> Vec<Arg> {
    flags(|_| true)
}

/// For one that adds records and ends.
pub fn writing() -> Vec<Arg> {
    flags(|flag| !LISTENING.contains(&flag.get_id().as_str()))
}

/// For any other that opens a cluster.
pub fn connecting() -> Vec<Arg> {
    flags(|flag| !LISTENING.contains(&flag.get_id().as_str()) && flag.get_id() != "sync")
}

pub fn serving() -> Vec<Arg> {
    flags(|flag| flag.get_help_heading() == Some(ENGINE) || flag.get_id() == "verbose")
}

pub fn only(ids: &[&str]) -> Vec<Arg> {
    flags(|flag| ids.contains(&flag.get_id().as_str()))
}

fn flags(is_wanted: impl Fn(&&Arg) -> bool) -> Vec<Arg> {
    static ALL: LazyLock<Command> = LazyLock::new(|| Options::augment_args(Command::new("")));
    let wanted = ALL.get_arguments().filter(is_wanted);
    // Clap hands the value of a global flag up to where `Options` reads it.
    wanted.map(|flag| flag.clone().global(true)).collect()
}

impl Options {
    /// Clap does not compare global flags that stand on different sides of a command's name.
    pub fn check(&self) -> Result<(), String> {
        let chosen = [
            ("--bootstrap-server", self.bootstrap_server.is_some()),
            (
                "--command-config",
                self.command_config.is_some() && self.bootstrap_server.is_none(),
            ),
            ("--cluster", !self.cluster.is_empty()),
            ("--data-dir", self.data_dir.is_some()),
            ("--listen", self.listen.is_some() && self.data_dir.is_none()),
        ];
        let mut given = chosen.iter().filter(|(_, given)| *given);
        if let (Some((first, _)), Some((second, _))) = (given.next(), given.next()) {
            return Err(format!(
                "{first} and {second} choose different clusters; give one of them"
            ));
        }
        if self.route()? != Route::default() && !self.is_remote() {
            return Err("--map and --proxy need --bootstrap-server or --cluster".to_owned());
        }
        Ok(())
    }

    /// The proxy is read here, since clap would repeat a bad URL with its password.
    pub fn route(&self) -> Result<Route, String> {
        let proxy = self.proxy.as_deref().map(str::parse).transpose();
        Route::new(
            self.map.clone(),
            proxy.map_err(|why| format!("--proxy {why}"))?,
        )
    }

    /// Whether the flags choose a Kafka cluster rather than the embedded engine.
    pub fn is_remote(&self) -> bool {
        self.bootstrap_server.is_some() || self.command_config.is_some() || !self.cluster.is_empty()
    }
}
