//! `lagtop delete-offsets`.

use std::process::ExitCode;

use lagtop_common::model::GroupId;
use lagtop_watch::reset::{Action, Request, Selection, TopicSelection, typed};

use crate::cli::{Context, change, change::ChangeFlags};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The group that is to forget them
    #[arg(long)]
    group: GroupId,
    /// A topic, or some of its partitions, like orders:0,1; may be repeated
    #[arg(long, value_name = "TOPIC[:P,..]", value_parser = typed::topic, required = true)]
    topic: Vec<TopicSelection>,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let action = Action::DeleteOffsets(Selection::Topics(args.topic));
    let request = Request::new(args.group, action);
    change::run(&context.connect().await?, vec![request], &args.change).await
}
