//! `lagtop completions`.

use std::{io::Write, process::ExitCode};

use crate::cli::{Context, usage};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell to write them for
    shell: clap_complete::Shell,
}

pub async fn run(args: Args, _context: Context) -> anyhow::Result<ExitCode> {
    // The generator panics on a failed write, so it is given memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut usage::command(), "lagtop", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
