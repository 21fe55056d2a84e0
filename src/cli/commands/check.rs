//! `lagtop check`: one answer, as an exit status.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::anyhow;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{
    limits::{LimitArgs, say},
    watching::Watching,
};
use crate::{
    cli::{Context, exit},
    common::model::human::parse_span,
    watch::{
        cluster::{Cluster, Scope},
        lag::{Severity, Verdict},
        monitor::{Monitor, look},
        report::{
            gate,
            gate::{Finding, Outcome},
        },
    },
};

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
    let by_verdict = if args.fail_on.is_empty() {
        None
    } else {
        Some(observe(args, cluster.clone(), scope.clone(), context).await?)
    };
    let scope = Scope {
        topics: Some(Vec::new()),
        ..scope
    };
    let view = look(&*cluster, &scope, limits.max_age.is_some()).await?;
    let by_limits = args.limits.judge(&view, |group| limits.judge(group));
    Ok(match by_verdict {
        None => by_limits,
        Some(by_verdict) if by_limits.outcome == Outcome::Pass => by_verdict,
        Some(by_verdict) if by_verdict.outcome == Outcome::Fail => Finding {
            reason: format!("{}; {}", by_verdict.reason, by_limits.reason),
            ..by_limits
        },
        // A limit that is certainly exceeded needs no verdict.
        Some(_) => by_limits,
    })
}

/// Watches until a verdict fails the check, or the time is up.
async fn observe(
    args: &Args,
    cluster: Arc<dyn Cluster>,
    scope: Scope,
    context: &Context,
) -> anyhow::Result<Finding> {
    let (groups, thresholds) = (&args.limits.groups.named, &context.config.verdicts);
    let settings = args.watching.settings(scope, context);
    let needed = args
        .fail_on
        .iter()
        .map(|verdict| gate::time_to_tell(*verdict, thresholds))
        .max()
        .unwrap_or_default();
    // Left to choose, it watches on while the group may yet prove stuck or merely slow to commit.
    let longest = args
        .observe
        .unwrap_or(needed.max(thresholds.group_stalled_after) + settings.interval * 2);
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
        let finding = args.limits.judge(&view, |group| {
            gate::judge_verdict(group, &args.fail_on, view.taken_at, thresholds)
        });
        let is_final = match finding.outcome {
            Outcome::Fail => true,
            Outcome::Pass => match args.observe {
                Some(asked) => watched >= asked,
                None => view
                    .groups
                    .iter()
                    .all(|it| view.taken_at.since(it.known_since) >= needed),
            },
            Outcome::CannotTell => {
                watched >= longest
                    || view.groups.is_empty()
                    || groups.iter().any(|id| view.group(id).is_none())
            }
        };
        if is_final {
            return Ok(finding);
        }
    }
}
