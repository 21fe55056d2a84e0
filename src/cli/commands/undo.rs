//! `lagtop undo`.

use std::process::ExitCode;

use lagtop_watch::reset::{Action, Request};

use crate::cli::{Context, change, change::ChangeFlags, note};

/// The changes of one command are all alike, and the preview lists their groups.
const MAX_HEADINGS: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A number from `lagtop journal` [default: the last change on this cluster]
    id: Option<u64>,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let connection = context.connect().await?;
    let requests = match args.id {
        Some(id) => vec![Request::undo(context.journal().entry(id)?)],
        None => {
            let last = connection.changer.last_change().await?;
            last.remark.iter().for_each(note);
            last.requests
        }
    };
    for request in requests.iter().take(MAX_HEADINGS) {
        if let Action::Undo(entry) = &request.action {
            note(change::show::heading(entry));
        }
    }
    change::run(&connection, requests, &args.change).await
}
