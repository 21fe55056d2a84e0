//! `lagtop serve`: the engine without a screen.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use super::{export::Exporter, watching::Watching};
use crate::cli::{
    Context,
    embedded::Embedded,
    engine::{advertised, open_and_listen},
    exit::{Usage, interrupted},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also serve Prometheus metrics there, such as 127.0.0.1:9308
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    if context.options.is_remote() {
        let advice = "serve runs the embedded engine; leave out --bootstrap-server and --cluster";
        return Err(Usage(advice.into()).into());
    }
    let interrupted = interrupted()?;
    let exporter = match &args.metrics {
        Some(address) => Some(Exporter::bind(address).await?),
        None => None,
    };
    let (engine, server) = open_and_listen(&context)?;
    let folder = engine.folder().display();
    let _ = writeln!(io::stdout(), "serving {folder:?} on {}", server.address());
    match exporter {
        Some(exporter) => {
            let cluster = Arc::new(
                Embedded::new(engine.clone()).advertising(Some(advertised(&context, &server))),
            );
            tokio::select! {
                () = exporter.run(cluster, Watching::default().settings(Default::default(), &context)) => {}
                () = interrupted => {}
            }
        }
        None => interrupted.await,
    }
    drop(server);
    engine.close()?;
    Ok(ExitCode::SUCCESS)
}
