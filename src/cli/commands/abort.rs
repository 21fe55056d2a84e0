//! `lagtop abort`: end the transaction that blocks a partition.

use std::{process::ExitCode, time::Duration};

use lagtop_common::model::{
    Timestamp, TopicPartition,
    human::{parse_span, span},
};
use lagtop_watch::reset::{TopicSelection, typed};

use super::topic;
use crate::cli::{Context, change, note};

const SHORTEST_WATCH: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The blocked partition, like orders:3
    #[arg(long, value_name = "TOPIC:P", value_parser = typed::partition)]
    topic: TopicPartition,
    /// Abort it, which cannot be undone
    #[arg(long)]
    execute: bool,
    /// Only preview it, which is the default
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// How long it must be seen without a write
    #[arg(long, value_name = "SPAN", default_value = "5s", value_parser = watch)]
    observe: Duration,
    /// The topic's name, for a protected cluster; a terminal asks for it
    #[arg(long, value_name = "TOPIC")]
    confirm: Option<String>,
}

fn watch(text: &str) -> Result<Duration, String> {
    let too_short = || format!("less than {} proves nothing", span(SHORTEST_WATCH));
    let watch = Some(parse_span(text)?).filter(|watch| *watch >= SHORTEST_WATCH);
    watch.ok_or_else(too_short)
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let (connection, partition) = (context.connect().await?, &args.topic);
    let changer = &connection.changer;
    if args.execute {
        changer.guards().allow_writing()?;
    }
    let chosen = TopicSelection {
        topic: partition.topic.clone(),
        partitions: Some(vec![partition.partition]),
    };
    topic::find(&connection, &chosen).await?;
    let plan = changer.plan_abort(partition, args.observe).await?;
    note(format_args!("On {}: {}.", connection.name, plan.summary()));
    let stamp = (plan.transaction.last_write).map(|at| format!("; its last write is stamped {at}"));
    note(format_args!(
        "It wrote nothing while watched for {}{}.",
        span(args.observe),
        stamp.unwrap_or_default()
    ));
    plan.preview(Timestamp::now()).iter().for_each(note);
    if !args.execute {
        match changer.guards().allow_writing() {
            Ok(()) => note("Dry run: nothing was changed. Add --execute to abort it."),
            Err(refusal) => note(format_args!("Dry run: nothing was changed, and {refusal}.")),
        }
        return Ok(ExitCode::SUCCESS);
    }
    let typed = change::confirm(changer.guards(), &partition.topic, args.confirm.as_slice())?;
    let applied = changer.abort(&plan, typed.as_deref()).await?;
    let entry = &applied.entry;
    note(format_args!("Change {}: {}.", entry.id, entry.result()));
    applied.journal_error.iter().for_each(note);
    Ok(ExitCode::from(u8::from(!applied.succeeded())))
}
