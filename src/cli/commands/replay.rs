//! `lagtop replay`: a recording in the dashboard.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context as _;
use lagtop_tui::Session;
use lagtop_watch::monitor::{Chronicle, Monitor, recording::Recording};

use super::dashboard;
use crate::cli::Context;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file from `lagtop record`, or saved from the dashboard
    file: PathBuf,
    #[command(flatten)]
    dashboard: dashboard::Args,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let recording = Recording::open(&args.file)
        .with_context(|| format!("cannot replay {}", args.file.display()))?;
    let dashboard = dashboard::prepare(&args.dashboard, &context)?;
    let name = args
        .file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let chronicle = Chronicle::of_recording(recording.clone());
    dashboard
        .run(Session::new(name, Monitor::replay(recording), chronicle))
        .await?;
    Ok(ExitCode::SUCCESS)
}
