//! `lagtop check`: one answer, as an exit status.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::anyhow;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::human::parse_span;
use lagtop_explain::report::{
    gate,
    gate::{Finding, Outcome},
};
use lagtop_watch::{
    lag::{Age, GroupView, Severity, Verdict, View},
    monitor::{Monitor, look, look_back_probing},
};

use super::{
    limits::{LimitArgs, say},
    watching::Watching,
};
use crate::cli::{Context, exit};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    limits: LimitArgs,
    /// Also fail on these verdicts, separated by commas
    #[arg(long, value_name = "VERDICT", value_delimiter = ',', value_parser = problem_verdict())]
    fail_on: Vec<Verdict>,
    /// How long to watch for a verdict [default: long enough for all of --fail-on]
    #[arg(long, value_name = "TIME", value_parser = parse_span, requires = "fail_on")]
    observe: Option<Duration>,
    #[command(flatten)]
    watching: Watching,
}

fn problem_verdict() -> impl TypedValueParser<Value = Verdict> {
    let problems = || {
        Verdict::ALL
            .into_iter()
            .filter(|verdict| verdict.severity() >= Severity::Warning)
    };
    let names = problems().map(|verdict| clap::builder::PossibleValue::new(verdict.name()));
    PossibleValuesParser::new(names).try_map(move |name| {
        problems()
            .find(|verdict| verdict.name() == name)
            .ok_or("not a verdict")
    })
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let finding = match examine(&args, &context).await {
        Err(error) if error.is::<exit::Usage>() => return Err(error),
        Err(error) => Finding {
            outcome: Outcome::CannotTell,
            reason: format!("{error:#}"),
        },
        Ok(finding) => finding,
    };
    say(&finding);
    Ok(match finding.outcome {
        Outcome::Pass => ExitCode::SUCCESS,
        Outcome::Fail => ExitCode::FAILURE,
        Outcome::CannotTell => ExitCode::from(exit::CANNOT_TELL),
    })
}

async fn examine(args: &Args, context: &Context) -> anyhow::Result<Finding> {
    let connection = context.connect().await?;
    let scope = args.limits.groups.scope(&connection);
    let (cluster, limits) = (
        connection.cluster,
        args.limits.limits(!args.fail_on.is_empty()),
    );
    let watched = match args.fail_on.is_empty() {
        true => Arc::default(),
        false => observe(args, cluster.clone(), scope.clone(), context).await?,
    };
    // A source connector has a verdict, but no lag, so the look below would miss it.
    let sources = watched.groups.iter().filter(|it| it.is_source());
    let sources = Vec::from_iter(sources.map(|it| it.id.clone()));
    let of_sources = gate::judge(&watched, &sources, |it| {
        gate::judge_verdict(it, &args.fail_on)
    });
    if of_sources.outcome == Outcome::Fail {
        return Ok(of_sources);
    }
    let settings = args.watching.settings(scope, context);
    let scope = Scope {
        topics: Some(Vec::new()),
        ..settings.scope.clone()
    };
    let mut view = look(
        &*cluster,
        &scope,
        &settings.thresholds,
        limits.max_age.is_some(),
    )
    .await?;
    // An old stamp is a long wait only if the stamps do not run behind, which takes the past to tell.
    let is_old = |group: &GroupView| {
        limits
            .max_age
            .is_some_and(|limit| group.age.map(Age::duration) > Some(limit))
    };
    if view.groups.iter().any(is_old) {
        view = look_back_probing(&cluster, &settings, true).await?;
    }
    Ok(args.limits.judge(&view, |group| {
        let by_limits = limits.judge(group);
        if args.fail_on.is_empty() {
            return by_limits;
        }
        let by_verdict = match watched.group(&group.id) {
            Some(group) => gate::judge_verdict(group, &args.fail_on),
            None => (Outcome::CannotTell, "it has only just appeared".into()),
        };
        match (by_verdict, by_limits) {
            (by_verdict, (Outcome::Pass, _)) => by_verdict,
            ((Outcome::Fail, first), (_, second)) => (Outcome::Fail, format!("{first}; {second}")),
            // A limit that is certainly exceeded needs no verdict.
            (_, by_limits) => by_limits,
        }
    }))
}

/// Watches until a verdict fails the check, every group that exists has passed, or the time is up.
async fn observe(
    args: &Args,
    cluster: Arc<dyn Cluster>,
    scope: Scope,
    context: &Context,
) -> anyhow::Result<Arc<View>> {
    let thresholds = &context.config.verdicts;
    let settings = args.watching.settings(scope, context);
    let two_polls = settings.interval * 2;
    let monitor = Monitor::watch(cluster, settings);
    let (mut feed, mut began) = (monitor.feed(), None);
    loop {
        feed.changed().await?;
        let latest = feed.borrow_and_update().clone();
        let view = latest
            .view
            .filter(|_| latest.error.is_none())
            .ok_or_else(|| anyhow!(latest.error.unwrap_or_default()))?;
        let watched = view.taken_at.since(*began.get_or_insert(view.taken_at));
        let outcome = |group: &GroupView| gate::judge_verdict(group, &args.fail_on).0;
        let is_done = |group: &GroupView| match (args.observe, outcome(group)) {
            (Some(asked), _) => watched >= asked,
            // A stall that began just now shows only after `stalled_after`.
            (None, Outcome::Pass) => {
                !args.fail_on.contains(&Verdict::Stalled)
                    || view.taken_at.since(group.known_since) >= thresholds.stalled_after()
            }
            (None, _) => watched >= gate::time_to_tell(&args.fail_on, thresholds) + two_polls,
        };
        let groups = args.limits.groups.chosen(&view);
        let present = || groups.iter().filter_map(|id| view.group(id));
        if present().any(|group| outcome(group) == Outcome::Fail) || present().all(is_done) {
            return Ok(view);
        }
    }
}
