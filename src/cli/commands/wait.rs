//! `lagtop wait`: holds a script until a backlog has drained.

use std::{process::ExitCode, sync::Arc, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use lagtop_common::model::{human, text::printable};
use lagtop_explain::report::gate::{Backlog, Finding, Outcome};
use lagtop_watch::{
    lag::{CatchUp, View},
    monitor::{Monitor, look},
};

use super::{
    limits::{LimitArgs, say},
    watching::Watching,
};
use crate::cli::{Context, exit, note};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    limits: LimitArgs,
    /// Give up after this long, such as 10m [default: never]
    #[arg(long, value_name = "TIME", value_parser = human::parse_span)]
    timeout: Option<Duration>,
    #[command(flatten)]
    watching: Watching,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let interrupted = exit::interrupted()?;
    let (connection, limits) = (context.connect_to_watch().await?, args.limits.limits(false));
    let settings = args
        .watching
        .settings(args.limits.groups.scope(&connection), &context);
    let (scope, thresholds) = (settings.scope.clone(), settings.thresholds.clone());
    let monitor = Monitor::watch(connection.cluster.clone(), settings);
    let judge = |view: &View| args.limits.judge(view, |group| limits.judge(group));
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{bar:24} {wide_msg}")?);
    let mut finding = Finding {
        outcome: Outcome::CannotTell,
        reason: "the cluster has not answered".into(),
    };

    let waiting = async {
        let (mut feed, mut doubt_was_told) = (monitor.feed(), false);
        while finding.outcome != Outcome::Pass && feed.changed().await.is_ok() {
            let latest = feed.borrow_and_update().clone();
            let view = match (latest.error, latest.view) {
                // On a large cluster, a poll repeats older figures for stopped groups. Those pass no gate.
                (None, Some(view))
                    if view.groups.iter().any(|group| group.read_at.is_some())
                        && judge(&view).outcome == Outcome::Pass =>
                {
                    let fresh = look(
                        &*connection.cluster,
                        &scope,
                        &thresholds,
                        limits.max_age.is_some(),
                    )
                    .await;
                    fresh.map(Arc::new).map_err(|error| error.to_string())
                }
                (None, Some(view)) => Ok(view),
                (error, _) => Err(error.unwrap_or_default()),
            };
            match view {
                Ok(view) => {
                    finding = judge(&view);
                    show_progress(&bar, &view, &finding);
                }
                Err(reason) => {
                    let outcome = Outcome::CannotTell;
                    finding = Finding { outcome, reason };
                    bar.set_message(printable(&finding.reason).into_owned());
                }
            }
            // A mistyped group would otherwise hang a pipeline without a word.
            let in_doubt = finding.outcome == Outcome::CannotTell;
            if in_doubt && !doubt_was_told && bar.is_hidden() {
                note(format_args!("lagtop: still waiting: {}", finding.reason));
            }
            doubt_was_told = in_doubt;
        }
    };
    let gave_up = tokio::select! {
        waited = tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), waiting) => waited.err().map(|_| "timed out"),
        () = interrupted => Some("interrupted"),
    };
    bar.finish_and_clear();
    if let Some(why) = gave_up {
        finding.reason = format!("{why}: {}", finding.reason);
    }
    say(&finding);
    Ok(if finding.outcome == Outcome::Pass {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn show_progress(bar: &ProgressBar, view: &View, finding: &Finding) {
    let groups = || view.groups.iter();
    let left = groups()
        .filter_map(|group| Backlog::of(group).ok())
        .fold(0_u64, |sum, backlog| sum.saturating_add(backlog.records));
    let most = bar.length().unwrap_or(0).max(left);
    let estimate = match groups().filter_map(|group| group.catch_up).max() {
        Some(CatchUp::In(time)) => format!(
            "; about {} to go",
            human::span(Duration::from_secs(time.as_secs().max(1)))
        ),
        Some(CatchUp::Never) => "; not catching up".to_owned(),
        Some(CatchUp::Done) | None => String::new(),
    };
    bar.set_length(most.max(1));
    bar.set_position(most - left);
    bar.set_message(format!("{}{estimate}", printable(&finding.reason)));
}
