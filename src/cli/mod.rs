//! Arguments, configuration and commands. This is the one place that picks a backend.

mod commands;

use std::process::ExitCode;

use clap::Parser;

/// Who is behind, why, and how to fix it safely: consumer lag for Kafka and an embedded engine.
#[derive(Debug, Parser)]
#[command(name = "lagtop", version)]
struct Cli {
    #[command(flatten)]
    dashboard: commands::dashboard::Args,
    #[command(subcommand)]
    command: Option<commands::Command>,
}

/// What every command is given.
pub struct Context {}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = tokio::runtime::Runtime::new()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| {
            runtime.block_on(async {
                match cli.command {
                    Some(command) => command.run(Context {}).await,
                    None => commands::dashboard::run(cli.dashboard, Context {}).await,
                }
            })
        });
    outcome.unwrap_or_else(|error| {
        eprintln!("lagtop: {error:#}");
        ExitCode::FAILURE
    })
}
