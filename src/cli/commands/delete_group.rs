//! `lagtop delete-group`.

use std::{collections::BTreeSet, process::ExitCode};

use crate::{
    cli::{Context, change, change::ChangeFlags},
    common::model::GroupId,
    watch::reset::{Action, Request},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The group to delete; may be repeated
    #[arg(long, required = true)]
    group: Vec<GroupId>,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let groups = BTreeSet::from_iter(args.group).into_iter();
    let requests = groups.map(|group| Request::new(group, Action::DeleteGroup));
    change::run(&context.connect().await?, requests.collect(), &args.change).await
}
