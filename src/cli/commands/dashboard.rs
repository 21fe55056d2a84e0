//! `lagtop` without a command: the dashboard.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::anyhow;
use async_trait::async_trait;
use lagtop_explain::report::why::ticket;
use lagtop_tui::{ClusterOpener, Config, Dashboard, Session, parse_color};
use lagtop_watch::monitor::{Monitor, Origin, Settings};

use super::{choosing::GroupFlags, watching::Watching};
use crate::cli::{Connection, Context};

/// Polling an engine in this process costs next to nothing, so it is done more often.
const IN_PROCESS_INTERVAL: Duration = Duration::from_secs(1);

/// Shared by every command that opens the dashboard.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "dashboard")]
pub struct Args {
    /// A built-in theme, or one from the themes folder beside config.toml
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Draw with ASCII characters only
    #[arg(long)]
    ascii: bool,
    /// How often to poll, such as 500ms or 5s
    #[arg(long, value_name = "TIME", value_parser = Config::parse_interval)]
    pub interval: Option<Duration>,
}

/// Checks the terminal, the themes and the keys. Call it before starting anything.
pub fn prepare(args: &Args, context: &Context) -> anyhow::Result<Dashboard> {
    let mut config = context.config.dashboard.clone();
    config.theme = args.theme.clone().or(config.theme);
    config.ascii = args.ascii.then_some(true).or(config.ascii);
    Ok(Dashboard::new(
        &config,
        &context.config.keys,
        &context.paths.themes,
        ticket,
    )?)
}

/// Starts watching a cluster.
pub fn session(
    args: &Args,
    groups: &GroupFlags,
    context: &Context,
    connection: Connection,
) -> Session {
    let defaults = Settings::default();
    let interval = args.interval.or(context.config.dashboard.interval);
    let interval = interval
        .or(connection.listening.map(|_| IN_PROCESS_INTERVAL))
        .unwrap_or(defaults.interval);
    let settings = Settings {
        interval,
        thresholds: context.config.thresholds(Some(&connection.name)),
        ..Watching::default().settings(groups.scope(&connection), context)
    };
    let scope = &settings.scope;
    let is_narrowed = scope.groups.is_some() || !scope.filter.keeps_all();
    let monitor = Monitor::watch_with_tape(Arc::clone(&connection.cluster), settings.clone());
    Session {
        chosen_groups: is_narrowed.then(|| scope.filter.to_string()),
        inquirer: Some(context.inquirer(&connection)),
        chronicle: (context.chronicle(&connection.name, &settings, Origin::Observed))
            .following(&monitor),
        name: connection.name,
        colour: connection.colour,
        monitor,
        interval,
        cluster: Some(connection.cluster),
        changer: Some(connection.changer),
        listening: connection.listening.map(|address| address.to_string()),
    }
}

struct NamedClusters(Args, GroupFlags, Context);

#[async_trait]
impl ClusterOpener for NamedClusters {
    fn names(&self) -> Vec<String> {
        self.2.config.clusters.keys().cloned().collect()
    }

    fn chosen(&self) -> Vec<String> {
        self.2.options.cluster.clone()
    }

    async fn open(&self, name: &str) -> Result<Session, String> {
        let Self(args, groups, context) = self;
        let connection = context
            .connect_to(name)
            .await
            .map_err(|error| format!("{error:#}"))?;
        Ok(session(args, groups, context, connection))
    }
}

pub async fn run(args: Args, groups: GroupFlags, context: Context) -> anyhow::Result<ExitCode> {
    // A production cluster must not lose its warning colour to a typing mistake.
    for (name, cluster) in &context.config.clusters {
        if let Some(Err(cause)) = cluster.colour.as_deref().map(parse_color) {
            return Err(anyhow!("config.toml: [clusters.{name}] colour: {cause}"));
        }
    }
    let chosen = context.each_cluster()?;
    let dashboard = prepare(&args, &context)?;
    let first = chosen[0].connect_or_serve().await?;
    let session = session(&args, &groups, &context, first);
    dashboard
        .with_opener(Arc::new(NamedClusters(args, groups, context)))
        .run(session)
        .await?;
    Ok(ExitCode::SUCCESS)
}
