//! `lagtop man`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context as _;

use crate::cli::{Context, usage};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write a page for each command into this folder instead
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub async fn run(args: Args, _context: Context) -> anyhow::Result<ExitCode> {
    match args.dir {
        None => clap_mangen::Man::new(usage::command()).render(&mut std::io::stdout())?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(usage::command(), &folder))
            .with_context(|| format!("cannot write the pages into {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}
