//! `lagtop completions`.

use std::process::ExitCode;

use crate::cli::Context;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _context: Context) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this command is not built yet")
}
