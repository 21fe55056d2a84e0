//! `lagtop record`: the flight recorder.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Context as _;
use lagtop_common::model::human;
use lagtop_watch::monitor::{Monitor, recording::Tape};

use super::{
    choosing::GroupFlags,
    watching::{Watching, report_outages},
};
use crate::cli::{Context, exit, note};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to create
    file: PathBuf,
    /// The file never grows past this many MiB; the oldest polls make room
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u64).range(1..=65_536))]
    max_size: u64,
    /// Stop after this long, such as 8h [default: when interrupted]
    #[arg(long, value_name = "TIME", value_parser = human::parse_span)]
    duration: Option<Duration>,
    #[command(flatten)]
    groups: GroupFlags,
    #[command(flatten)]
    watching: Watching,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let interrupted = exit::interrupted()?;
    let connection = context.connect_to_watch().await?;
    let settings = args
        .watching
        .settings(args.groups.scope(&connection), &context);
    let file = args.file.display();
    let cannot_record = || format!("cannot record to {file}");
    let tape = Tape::create(&args.file, &settings.thresholds, args.max_size << 20)
        .with_context(cannot_record)?;
    let (monitor, recorder) = Monitor::record(connection.cluster, settings, tape);
    note(format_args!(
        "recording {} to {file}; Ctrl-C stops",
        connection.name
    ));
    tokio::select! {
        _ = tokio::time::timeout(args.duration.unwrap_or(Duration::MAX), report_outages(&monitor)) => {}
        () = interrupted => {}
    }
    let feed = monitor.feed();
    drop(monitor);
    recorder.await?.with_context(cannot_record)?;
    let (polls, failed) = {
        let feed = feed.borrow();
        (feed.polls, feed.failed_polls)
    };
    anyhow::ensure!(
        polls > failed,
        "no poll succeeded, so {file} holds only the failures"
    );
    note(format_args!(
        "recorded {}; play them with `lagtop replay {file}`",
        human::counted(polls, "poll")
    ));
    Ok(ExitCode::SUCCESS)
}
