//! Arguments, configuration and commands. This is the one place that picks a backend.

mod backend;
mod change;
mod cluster_ids;
mod commands;
mod config;
mod context;
mod decoding;
mod demo;
mod embedded;
mod engine;
pub mod exit;
mod folder;
mod guarding;
mod inquiry;
mod keeping;
mod logging;
mod options;
mod paths;
mod usage;

use std::process::ExitCode;

pub use backend::Connection;
use clap::Parser;
pub use context::Context;
pub use exit::note;

/// More workers than this only lengthen the start.
const MAX_WORKERS: usize = 8;

#[derive(Debug, Parser)]
#[command(name = "lagtop", version, max_term_width = 110)]
struct Cli {
    #[command(flatten)]
    dashboard: commands::dashboard::Args,
    #[command(flatten)]
    groups: commands::choosing::GroupFlags,
    #[command(subcommand)]
    command: Option<commands::Command>,
    #[command(flatten)]
    options: options::Options,
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    allow_huge_pages(false);
    run(usage::parse()).unwrap_or_else(|error| exit::report(&error))
}

/// They add 8 MiB to an idle process, and save a large report a sixth of its time.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn allow_huge_pages(are_allowed: bool) {
    #[cfg(target_os = "linux")]
    {
        mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, are_allowed.into());
        let _ = rustix::thread::disable_transparent_huge_pages(!are_allowed);
    }
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let context = Context::new(cli.options)?;
    let has_screen = cli
        .command
        .as_ref()
        .is_none_or(commands::Command::has_screen);
    let log = (has_screen && context.options.verbose).then_some(&*context.paths.log);
    match has_screen {
        true => logging::under_the_dashboard(log)?,
        false => logging::to_stderr(context.options.verbose),
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_WORKERS))
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let outcome = match cli.command {
            Some(command) => command.run(context.clone()).await,
            None => commands::dashboard::run(cli.dashboard, cli.groups, context.clone()).await,
        };
        // A failed sync matters more than however the command ended.
        context.close().and(outcome)
    });
    // A thread that waits on standard input, or is in mid-poll, must neither delay the exit nor lose its timers.
    std::mem::forget(runtime);
    if let Some(log) = log {
        note(format_args!("The log is in {}", log.display()));
    }
    outcome
}
