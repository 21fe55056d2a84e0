//! `lagtop export`: Prometheus metrics.

use std::{
    collections::BTreeMap,
    io::Write,
    net::SocketAddr,
    process::ExitCode,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Context as _;
use lagtop_common::model::GroupId;
use lagtop_explain::{
    inquiry::Inquirer,
    report::{Exported, serve_metrics},
};
use lagtop_watch::{
    lag::Verdict,
    monitor::{Monitor, Settings},
};
use tokio::{net::TcpListener, sync::watch};

use super::{
    choosing::GroupFlags,
    watching::{Watching, report_outages},
};
use crate::cli::{Context, exit, note};

/// The rest between two inquiries into groups that fall behind.
const INQUIRY_REST: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to serve /metrics, such as 127.0.0.1:9308
    #[arg(long, value_name = "ADDR")]
    metrics: String,
    /// Give series by topic instead of by partition, for large clusters
    #[arg(long)]
    metrics_by_topic: bool,
    #[command(flatten)]
    groups: GroupFlags,
    #[command(flatten)]
    watching: Watching,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let interrupted = exit::interrupted()?;
    let exporter = Exporter::bind(&args.metrics).await?;
    let connection = context.connect_to_watch().await?;
    let settings = args
        .watching
        .settings(args.groups.scope(&connection), &context);
    tokio::select! {
        () = exporter.run(context.inquirer(&connection), settings, args.metrics_by_topic) => {}
        () = interrupted => {}
    }
    Ok(ExitCode::SUCCESS)
}

pub struct Exporter {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Exporter {
    pub async fn bind(address: &str) -> anyhow::Result<Self> {
        // `:9308` is how Prometheus's own programs spell "every interface".
        let full = address
            .strip_prefix(':')
            .filter(|port| !port.contains(':'))
            .map_or(address.to_owned(), |port| format!("0.0.0.0:{port}"));
        let listener = TcpListener::bind(full).await.with_context(|| {
            format!("cannot serve metrics on {address}; give --metrics a free HOST:PORT")
        })?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
        })
    }

    /// Prints its address, then polls and serves until it is dropped.
    pub async fn run(self, inquirer: Inquirer, settings: Settings, by_topic: bool) {
        let _ = writeln!(std::io::stdout(), "serving /metrics on {}", self.address);
        let monitor = Monitor::watch(inquirer.cluster.clone(), settings);
        let reporting = async {
            report_outages(&monitor).await;
            note(
                "lagtop: polling has stopped on an internal error, so lagtop_up stays 0; restart lagtop",
            );
        };
        let exported = Exported {
            name: String::new(),
            monitor: monitor.clone(),
            watchfulness: None,
            consumers_needed: consumers_needed(&monitor, Arc::new(inquirer.into())),
        };
        tokio::join!(self.serve(vec![exported], by_topic), reporting);
    }

    pub async fn serve(&self, clusters: Vec<Exported>, by_topic: bool) {
        serve_metrics(&self.listener, clusters.into(), by_topic).await;
    }
}

/// Follows the groups that fall behind, for as long as the answer is held. The figure takes a whole inquiry, since
/// a hot key or a quota looks the same from outside, and more consumers do not help there.
pub fn consumers_needed(
    monitor: &Monitor,
    inquirer: Arc<OnceLock<Inquirer>>,
) -> watch::Receiver<BTreeMap<GroupId, usize>> {
    let ((sender, receiver), mut feed) = (watch::channel(BTreeMap::new()), monitor.feed());
    tokio::spawn(async move {
        while feed.changed().await.is_ok() && !sender.is_closed() {
            let latest = feed.borrow_and_update().clone();
            let is_current = latest.error.is_none() && !latest.reading_past;
            let Some((view, inquirer)) = latest.view.filter(|_| is_current).zip(inquirer.get())
            else {
                continue;
            };
            let growing = view
                .groups
                .iter()
                .filter(|it| it.verdict == Verdict::Growing);
            let diagnoses = inquirer.explain(&view, growing.collect()).await;
            let needed = diagnoses.iter().filter_map(|(id, diagnosis)| {
                let mut causes = diagnosis.causes.iter();
                Some((
                    id.clone(),
                    causes.find_map(|it| it.subject.consumers_needed)?,
                ))
            });
            sender.send_replace(needed.collect());
            if !diagnoses.is_empty() {
                drop(view);
                tokio::time::sleep(INQUIRY_REST).await;
            }
        }
    });
    receiver
}
