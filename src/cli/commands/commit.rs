//! `lagtop commit`: one exact offset on one partition.

use std::process::ExitCode;

use lagtop_common::model::{GroupId, Offset, TopicPartition};
use lagtop_watch::reset::{Action, Request, typed};

use crate::cli::{
    Context, change,
    change::{ChangeFlags, MetadataFlag},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The group to move
    #[arg(long)]
    group: GroupId,
    /// One partition, like orders:3
    #[arg(long, value_name = "TOPIC:P", value_parser = typed::partition)]
    topic: TopicPartition,
    /// The next offset that the group is to read
    #[arg(long, value_parser = typed::offset, allow_negative_numbers = true)]
    offset: Offset,
    #[command(flatten)]
    metadata: MetadataFlag,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let mut request = Request::new(args.group, Action::Commit(args.topic, args.offset));
    request.keeps_metadata = args.metadata.keep_metadata;
    change::run(&context.connect().await?, vec![request], &args.change).await
}
