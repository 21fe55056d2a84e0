//! `lagtop skip`: past records that a group cannot process.

use std::{num::NonZeroUsize, path::PathBuf, process::ExitCode};

use lagtop_common::model::{GroupId, Offset, TopicName, TopicPartition};
use lagtop_watch::reset::{Action, DeadLetters, Request, typed};

use crate::cli::{
    Context, change,
    change::{ChangeFlags, MetadataFlag},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The group that is stuck
    #[arg(long)]
    group: GroupId,
    /// One partition, like orders:3
    #[arg(long, value_name = "TOPIC:P", value_parser = typed::partition)]
    topic: TopicPartition,
    /// How many records to skip, from the group's commit
    #[arg(long, value_name = "N", default_value = "1")]
    count: NonZeroUsize,
    /// Skip up to and including this offset, unless the group has already passed it
    #[arg(long, value_name = "OFFSET", value_parser = typed::offset, conflicts_with = "count")]
    past: Option<Offset>,
    /// First copy the skipped records to this topic, which must exist
    #[arg(long, value_name = "TOPIC")]
    dead_letter: Option<TopicName>,
    /// First add the skipped records to this file, as lines for `produce --format json`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    metadata: MetadataFlag,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let action = match args.past {
        Some(offset) => Action::SkipPast(args.topic, offset),
        None => Action::Skip(args.topic, args.count.get()),
    };
    let mut request = Request::new(args.group, action);
    request.keeps_metadata = args.metadata.keep_metadata;
    request.dead_letters = DeadLetters {
        topic: args.dead_letter,
        file: args.save,
    };
    change::run(&context.connect().await?, vec![request], &args.change).await
}
