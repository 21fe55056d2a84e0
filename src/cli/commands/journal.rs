//! `lagtop journal`: past offset changes. It needs no cluster unless a flag chooses one.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use lagtop_watch::reset::{Entry, Side};

use crate::cli::{Context, change::show, note};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this change, partition by partition
    id: Option<u64>,
    /// Print its offsets as CSV, for --from-file here or in Kafka's tool [default: old]
    #[arg(long, value_name = "WHICH", requires = "id", num_args = 0..=1, default_missing_value = "old")]
    export: Option<Which>,
    /// How many of the newest changes to list
    #[arg(long, value_name = "N", default_value_t = 50, conflicts_with = "id")]
    limit: usize,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Which {
    /// Those from before the change
    Old,
    /// Those that it set
    New,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    if let Some(id) = args.id {
        let entry = context.journal().entry(id)?;
        io::stdout().write_all(one(&entry, args.export).as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let listing = if context.options.is_remote() || context.options.data_dir.is_some() {
        context.connect().await?.changer.history(args.limit).await?
    } else {
        context.journal().list(args.limit, |_| true)?
    };
    if listing.entries.is_empty() {
        note("The journal has no changes.");
    } else {
        io::stdout().write_all(show::entries(&listing.entries).as_bytes())?;
    }
    for problem in &listing.unreadable {
        note(format_args!("lagtop: {problem}"));
    }
    Ok(ExitCode::from(u8::from(!listing.unreadable.is_empty())))
}

fn one(entry: &Entry, export: Option<Which>) -> String {
    note(show::heading(entry));
    match export {
        None if entry.rows.is_empty() => String::new(),
        None => show::entry(entry),
        Some(Which::Old) => entry.to_csv(Side::Old),
        Some(Which::New) => entry.to_csv(Side::New),
    }
}
