//! Opens the embedded engine and its listener, as the flags and `config.toml` say.

use std::sync::Arc;

use anyhow::{anyhow, bail};
use lagtop_broker::{
    engine,
    engine::{Engine, Settings},
    server::{ListenError, ListenOptions, Listener, Server},
};

use super::{Context, exit::Usage, note, options::SyncMode};

const DEFAULT_ADDRESS: &str = "127.0.0.1:9092";

/// Opens the data folder and serves it, also on `more` addresses. Drop the server, then close the engine.
pub fn open_and_listen(
    context: &Context,
    options: engine::Options,
    more: &[String],
) -> anyhow::Result<(Arc<Engine>, Server)> {
    let flags = &context.options;
    // Comes before the port, which that other lagtop probably holds too.
    if let Some(address) = engine::served_at(&options.folder) {
        bail!(
            "another lagtop already serves {} on {address}. Run `lagtop` to watch it, or choose another folder with --data-dir",
            options.folder.display()
        );
    }
    let bind = |listen: &str, advertise: Option<&str>| {
        Listener::bind(&ListenOptions {
            listen: listen.into(),
            allow_remote: flags.allow_remote,
            advertise: advertise.map(Into::into),
        })
    };
    let listen = flags.listen.as_deref().unwrap_or(DEFAULT_ADDRESS);
    let listener = bind(listen, flags.advertise.as_deref()).map_err(explain)?;
    let bind_another = |given: &String| {
        let bound = match given.split_once('=') {
            Some((listen, advertise)) => bind(listen, Some(advertise)),
            None => bind(given, None),
        };
        bound.map_err(|error| match error {
            ListenError::Address { .. } => Usage(format!(
                "--also-listen takes HOST:PORT or HOST:PORT=ADVERTISED, like 0.0.0.0:29092=host.docker.internal:29092, not {given:?}"
            ))
            .into(),
            ListenError::Busy(address) => {
                anyhow!("{address} is in use; choose another port for --also-listen")
            }
            other => explain(other),
        })
    };
    let others = more.iter().map(bind_another).collect::<Result<_, _>>()?;
    let engine = Engine::open(options)?;
    let server = listener.serve_with(others, engine.clone());
    for address in server
        .addresses()
        .iter()
        .filter(|it| !it.ip().is_loopback())
    {
        note(format_args!(
            "warning: the engine has no authentication, so whoever can reach {address} can read, write and delete its data"
        ));
    }
    Ok((engine, server))
}

fn explain(error: ListenError) -> anyhow::Error {
    match error {
        ListenError::Address { .. } | ListenError::BeyondLoopback(_) => {
            Usage(error.to_string()).into()
        }
        other => anyhow!(other),
    }
}

pub fn advertised(context: &Context, server: &Server) -> String {
    let given = context.options.advertise.clone();
    given.unwrap_or_else(|| server.address().to_string())
}

/// The data folder, with the `[engine]` table of `config.toml` and `--sync`.
pub fn engine_options(context: &Context) -> anyhow::Result<engine::Options> {
    let mut options = engine::Options::new(&context.paths.data);
    configure(&mut options.settings, "", &context.config.engine).map_err(|error| {
        anyhow!(
            "[engine] in {}: {error}",
            context.paths.config_file.display()
        )
    })?;
    if let Some(mode) = context.options.sync {
        options.settings.sync_always = mode == SyncMode::Always;
    }
    Ok(options)
}

/// Kafka's names have dots, which TOML reads as nested tables unless the name is quoted. Both work.
fn configure(settings: &mut Settings, prefix: &str, table: &toml::Table) -> Result<(), String> {
    table.iter().try_for_each(|(key, value)| {
        let name = format!("{prefix}{key}");
        match value {
            toml::Value::Table(nested) => configure(settings, &format!("{name}."), nested),
            toml::Value::String(text) => settings.set(&name, text),
            other => settings.set(&name, &other.to_string()),
        }
    })
}
