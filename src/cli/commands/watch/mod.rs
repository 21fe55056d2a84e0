//! `lagtop watch`: incidents without a screen.

mod setup;

use std::{io::Write, pin::pin, process::ExitCode};

use anyhow::bail;
use futures_util::future::{join_all, select_all};
use lagtop_common::model::{Timestamp, text::printable};
use lagtop_explain::{
    notify::{Lines, Sender, sample},
    report::Exported,
};
use setup::{Plan, Watch, check_routes, plan, receivers_of};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    choosing::GroupFlags,
    export::{Exporter, consumers_needed},
    watching::Watching,
};
use crate::cli::{
    Context,
    exit::{Usage, interrupted},
    note,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    groups: GroupFlags,
    /// Post every incident there, as JSON or in the form of Slack, Teams, Discord, Google Chat or PagerDuty; may be repeated
    #[arg(long, value_name = "URL")]
    webhook: Vec<String>,
    /// Also serve /metrics and /healthz there, such as 127.0.0.1:9308
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// Give series by topic instead of by partition, for large clusters
    #[arg(long, requires = "metrics")]
    metrics_by_topic: bool,
    /// The form of the lines on standard output
    #[arg(long, value_enum, default_value_t)]
    format: Lines,
    /// Send a sample to every webhook and route, and stop
    #[arg(long)]
    test: bool,
    #[command(flatten)]
    watching: Watching,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    check_routes(&context)?;
    if args.test {
        context.each_cluster()?;
        return send_samples(&args, &context).await;
    }
    let mut interrupted = pin!(interrupted()?);
    let mut hangups = signal(SignalKind::hangup())?;
    let exporter = match &args.metrics {
        Some(address) => Some(Exporter::bind(address).await?),
        None => None,
    };
    let mut watches = Vec::new();
    for plan in plan(&args, &context, &[]).await? {
        watches.push(plan.begin(&args, None).await?);
    }
    if let Some(exporter) = &exporter {
        note(format_args!("serving /metrics on {}", exporter.address));
    }
    let outcome = loop {
        let watching = select_all(
            watches
                .iter()
                .map(|it| Box::pin(it.notifier.run(&it.monitor))),
        );
        let plans = tokio::select! {
            (error, ..) = watching => break Err(error.into()),
            () = serve(exporter.as_ref(), &watches, args.metrics_by_topic) => break Ok(ExitCode::FAILURE),
            () = &mut interrupted => break Ok(ExitCode::SUCCESS),
            plans = replan(&mut hangups, &args, &context, &watches) => plans,
        };
        note("read config.toml again");
        for (watch, plan) in watches.iter_mut().zip(plans) {
            let chronicle = watch.notifier.chronicle.clone();
            tokio::task::spawn_blocking(move || chronicle.write());
            *watch = plan
                .begin(&args, Some(watch.notifier.outbox.clone()))
                .await?;
        }
    };
    join_all(watches.iter().map(|it| it.notifier.outbox.save())).await;
    watches.iter().try_for_each(|it| it.context.close())?;
    outcome
}

async fn serve(exporter: Option<&Exporter>, watches: &[Watch], by_topic: bool) {
    let exported = watches.iter().map(|it| {
        let notifier = it.notifier.clone();
        Exported {
            name: notifier.sender.cluster.clone(),
            monitor: it.monitor.clone(),
            consumers_needed: consumers_needed(&it.monitor, notifier.inquirer.clone()),
            watchfulness: Some(Box::new(move || notifier.watchfulness())),
        }
    });
    match exporter {
        Some(exporter) => exporter.serve(exported.collect(), by_topic).await,
        None => std::future::pending().await,
    }
}

/// Waits for a SIGHUP after which the config is sound.
async fn replan(
    hangups: &mut Signal,
    args: &Args,
    first: &Context,
    running: &[Watch],
) -> Vec<Plan> {
    loop {
        hangups.recv().await;
        let planned = async {
            let context = Context::new(first.options.clone())?;
            check_routes(&context)?;
            plan(args, &context, running).await
        };
        match planned.await {
            Ok(plans) => return plans,
            Err(error) => note(format_args!("lagtop: keeping the old config: {error:#}")),
        }
    }
}

/// It asks nothing of any cluster.
async fn send_samples(args: &Args, context: &Context) -> anyhow::Result<ExitCode> {
    let receivers = receivers_of(args, context, |_| true, false).await?;
    if receivers.is_empty() {
        let advice =
            "there is nobody to send a sample to; give --webhook, or add [[routes]] to config.toml";
        return Err(Usage(advice.into()).into());
    }
    let options = &context.options;
    let cluster = options
        .cluster
        .first()
        .or(options.bootstrap_server.as_ref());
    let sender = Sender {
        cluster: cluster.map_or("a test cluster", String::as_str).to_owned(),
        ..Sender::default()
    };
    let attempts = receivers
        .iter()
        .map(|it| it.try_once(&sender, sample(Timestamp::now())));
    let mut failures = Vec::new();
    for (receiver, outcome) in receivers.iter().zip(join_all(attempts).await) {
        match outcome {
            Ok(()) => writeln!(
                std::io::stdout(),
                "{} took the sample",
                printable(&receiver.name)
            )?,
            Err(why) => failures.push(format!("{} {why}", receiver.name)),
        }
    }
    if !failures.is_empty() {
        bail!("{}", failures.join("; "));
    }
    Ok(ExitCode::SUCCESS)
}
