//! `lagtop demo`: the dashboard on a throw-away engine. Nothing of it outlives the process.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context as _;
use async_trait::async_trait;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use futures_util::FutureExt;
use lagtop_client::{cluster::Cluster, records::Decoder};
use lagtop_common::model::GroupId;
use lagtop_explain::inquiry::Inquirer;
use lagtop_tui::{DemoAction, DemoControls, Session};
use lagtop_watch::{
    lag::{GroupLimits, Thresholds},
    monitor::{Chronicle, Monitor, Origin, Settings},
    reset::{Changer, Guards, Journal},
};

use super::dashboard;
use crate::cli::{
    Context,
    demo::{Controls, Crew, Demo, SCENARIOS, Scenario, Schemas},
    embedded::Embedded,
    exit::interrupted,
};

const NAME: &str = "demo";
const INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to stage
    #[arg(default_value = SCENARIOS[0].name, value_parser = scenario_parser())]
    scenario: &'static Scenario,
    #[command(flatten)]
    dashboard: dashboard::Args,
}

fn scenario_parser() -> impl TypedValueParser<Value = &'static Scenario> {
    let names = (SCENARIOS.iter()).map(|each| PossibleValue::new(each.name).help(each.summary));
    PossibleValuesParser::new(names)
        .try_map(|name| Scenario::named(&name).ok_or("no such scenario"))
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let dashboard = dashboard::prepare(&args.dashboard, &context)?;
    // From here on a signal must not end the process before the folder is removed.
    let signal = interrupted()?;
    let folder = (tempfile::Builder::new().prefix("lagtop-demo-").tempdir())
        .context("cannot make a folder for the demo; set TMPDIR to one that you may write to")?;
    let demo = Demo::start(args.scenario, &folder.path().join("engine"))?;

    let shown = async {
        let address = demo.engine().listen(0)?;
        let interval = args.dashboard.interval.unwrap_or(INTERVAL);
        let journal = Journal::at(folder.path().join("journal"));
        let (inquirer, monitor) = watch(
            &demo,
            interval,
            Some(address.to_string()),
            context.guards(),
            journal,
        );
        let settings = Settings {
            thresholds: inquirer.thresholds.clone(),
            ..Settings::default()
        };
        let chronicle = Chronicle::new(&settings, None, Origin::Observed)
            .heeding(context.silences(), NAME)
            .following(&monitor);
        let session = Session {
            interval,
            changer: Some(inquirer.changer.clone()),
            cluster: Some(inquirer.cluster.clone()),
            inquirer: Some(inquirer),
            listening: Some(address.to_string()),
            ..Session::new(NAME.to_owned(), monitor, chronicle)
        };
        // One that came while the demo was starting; the dashboard hears the later ones itself.
        if signal.now_or_never().is_none() {
            dashboard
                .with_demo(Arc::new(demo.controls()))
                .run(session)
                .await?;
        }
        anyhow::Ok(())
    }
    .await;
    let finished = demo.finish();
    shown?;
    finished?;
    Ok(ExitCode::SUCCESS)
}

/// Verdicts come in seconds here, where a real cluster needs minutes to rule out a false alarm.
fn watch(
    demo: &Demo,
    interval: Duration,
    address: Option<String>,
    guards: Guards,
    journal: Journal,
) -> (Inquirer, Monitor) {
    let mut groups = Vec::new();
    for (topic, writer, readers) in demo.scenario.pipelines() {
        groups.push(GroupLimits {
            globs: vec![writer.to_owned()],
            writes: vec![topic.into()],
            ..GroupLimits::default()
        });
        groups.push(GroupLimits {
            globs: readers.map(str::to_owned).collect(),
            max_silence: Some(Duration::from_secs(5)),
            ..GroupLimits::default()
        });
    }
    let thresholds = Thresholds {
        groups,
        stalled_after: Some(Duration::from_secs(3)),
        group_stalled_after: Some(Duration::from_secs(6)),
        growing_after: Some(Duration::from_secs(4)),
        no_consumers_after: Some(Duration::from_secs(2)),
        rebalance_window: Duration::from_secs(20),
        resolved_after: Duration::from_secs(4),
        retention_warning: Duration::from_secs(60),
        ..Thresholds::default()
    };
    let flags = address.iter().map(|it| ("-b", it.clone())).collect();
    let cluster: Arc<dyn Cluster> =
        Arc::new(Embedded::new(demo.engine().core().clone()).advertising(address));
    let settings = Settings {
        interval,
        thresholds,
        ..Settings::default()
    };
    let decoder = Decoder::new(Some(Arc::new(Schemas)), Default::default());
    let inquirer = Inquirer {
        changer: Changer::new(cluster.clone(), NAME.to_owned(), guards, journal)
            .decoding_with(decoder),
        cluster: cluster.clone(),
        thresholds: settings.thresholds.clone(),
        limits: settings.past,
        budget: None,
        flags,
    };
    (inquirer, Monitor::watch_with_tape(cluster, settings))
}

#[async_trait]
impl DemoControls for Controls {
    async fn apply(&self, group: &GroupId, action: DemoAction) -> Result<String, String> {
        let action = match action {
            DemoAction::Stop => Crew::stop,
            DemoAction::Start => Crew::start,
            DemoAction::Add => Crew::add,
            DemoAction::Remove => Crew::remove,
        };
        self.steer(group, action)
    }
}

#[cfg(test)]
mod tests;
