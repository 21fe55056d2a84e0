//! `lagtop undo`.

use std::process::ExitCode;

use crate::{
    cli::{Context, change, change::ChangeFlags, note},
    watch::reset::Request,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A number from `lagtop journal` [default: the last change on this cluster]
    id: Option<u64>,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let connection = context.connect().await?;
    let entries = match args.id {
        Some(id) => vec![context.journal().entry(id)?],
        None => connection.changer.last_change().await?,
    };
    for entry in &entries {
        note(change::show::heading(entry));
    }
    let requests = entries.into_iter().map(Request::undo).collect();
    change::run(&connection, requests, &args.change).await
}
