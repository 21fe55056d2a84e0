//! `lagtop` without a command: the dashboard.

use std::{process::ExitCode, time::Duration};

use crate::{
    cli::Context,
    tui::{Config, Dashboard},
};

/// Shared by every command that opens the dashboard.
#[derive(Debug, clap::Args)]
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
        Some(&context.paths.themes),
    )?)
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    prepare(&args, &context)?;
    anyhow::bail!("this command is not built yet")
}
