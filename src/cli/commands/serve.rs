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
    engine::{advertised, engine_options, open_and_listen},
    exit::{Usage, interrupted},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also serve Prometheus metrics there, such as 127.0.0.1:9308
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// Give a setting of config.toml's [engine] table, like num.partitions=6; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Listen there too, and tell those clients another address, like 0.0.0.0:29092=host.docker.internal:29092
    #[arg(long, value_name = "ADDR[=ADVERTISED]")]
    also_listen: Vec<String>,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let mut options = engine_options(&context)?;
    for setting in &args.set {
        let (name, value) = setting.split_once('=').ok_or_else(|| {
            Usage(format!(
                "--set takes NAME=VALUE, like num.partitions=6, not {setting:?}"
            ))
        })?;
        (options.settings.set(name, value)).map_err(|error| Usage(format!("--set: {error}")))?;
    }
    let interrupted = interrupted()?;
    let exporter = match &args.metrics {
        Some(address) => Some(Exporter::bind(address).await?),
        None => None,
    };
    let (engine, server) = open_and_listen(&context, options, &args.also_listen)?;
    let folder = engine.folder().display();
    // Scripts take the line's last word for the address of --listen.
    let addresses: Vec<_> = server
        .addresses()
        .iter()
        .rev()
        .map(ToString::to_string)
        .collect();
    let _ = writeln!(
        io::stdout(),
        "serving {folder:?} on {}",
        addresses.join(" and ")
    );
    let export = async {
        let Some(exporter) = exporter else {
            return std::future::pending().await;
        };
        let cluster =
            Embedded::new(engine.clone()).advertising(Some(advertised(&context, &server)));
        let settings = Watching::default().settings(Default::default(), &context);
        let (name, guards) = (folder.to_string(), context.guards());
        let connection = context.connection(name, Arc::new(cluster), guards, Default::default());
        exporter
            .run(context.inquirer(&connection), settings, false)
            .await;
    };
    tokio::select! {
        () = export => {}
        () = interrupted => {}
        failure = engine.failure() => return Err(failure.into()),
    }
    drop(server);
    engine.close()?;
    Ok(ExitCode::SUCCESS)
}
