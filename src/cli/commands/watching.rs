//! The flags of the commands that keep polling without a screen.

use std::time::Duration;

use lagtop_client::cluster::Scope;
use lagtop_tui::Config;
use lagtop_watch::monitor::{Monitor, Settings};

use crate::cli::{Context, note};

#[derive(Debug, Default, clap::Args)]
pub struct Watching {
    /// How often to poll, such as 500ms or 5s [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = Config::parse_interval)]
    interval: Option<Duration>,
}

impl Watching {
    pub fn settings(&self, scope: Scope, context: &Context) -> Settings {
        Settings {
            interval: self.interval.unwrap_or(Settings::default().interval),
            thresholds: (context.config)
                .thresholds(context.options.cluster.first().map(String::as_str)),
            scope,
            past: context.config.past,
            store: context.store(),
            ..Settings::default()
        }
    }
}

/// Says when polls begin to fail, and when they recover. Ends only with the monitor.
pub async fn report_outages(monitor: &Monitor) {
    let mut feed = monitor.feed();
    let mut was_failing = false;
    while feed.changed().await.is_ok() {
        let error = feed.borrow_and_update().error.clone();
        match &error {
            Some(error) if !was_failing => note(format_args!(
                "lagtop: polls are failing, and will be retried: {error}"
            )),
            None if was_failing => note("lagtop: polls succeed again"),
            _ => {}
        }
        was_failing = error.is_some();
    }
}
