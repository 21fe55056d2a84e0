//! The embedded backend: a lagtop that serves the data folder, or an engine opened in this process.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::bail;
use lagtop_broker::{
    engine,
    engine::{Engine, OpenError},
    server::Server,
};
use lagtop_client::cluster::remote::Properties;

use super::{
    Connection, Context,
    engine::{advertised, engine_options, open_and_listen},
};
use crate::cli::embedded::Embedded;

/// How long to wait for another command to finish with the folder.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const LOCK_RETRY: Duration = Duration::from_millis(20);

/// What a command asks of a folder that nobody serves.
#[derive(Clone, Copy, Default)]
pub(super) struct Need {
    pub create: bool,
    pub listen: bool,
}

/// An engine that this process must close.
pub(super) struct Opened {
    engine: Arc<Engine>,
    server: Option<Server>,
}

impl Context {
    pub(super) async fn open_folder(&self, need: Need) -> anyhow::Result<Connection> {
        let folder = &self.paths.data;
        let name = match &self.options.data_dir {
            Some(given) => format!("embedded ({})", given.display()),
            None => "embedded".to_owned(),
        };
        let started = Instant::now();
        let opened = loop {
            if let Some(address) = engine::served_at(folder) {
                let cluster = self.remote(Some(&address), Properties::default()).await?;
                let guards = self
                    .guards_for(&*cluster, Some(&cluster), |_, _| false)
                    .await;
                return Ok(self.connection(
                    name,
                    cluster,
                    guards,
                    self.decoder(None, Default::default()),
                ));
            }
            match self.open_engine(need) {
                Err(error) if matches!(error.downcast_ref(), Some(OpenError::Locked(_))) => {}
                opened => break opened?,
            }
            if started.elapsed() > LOCK_PATIENCE {
                bail!(
                    "another program has {} open and does not serve it; wait for it to end, or start `lagtop serve` first so that commands can share the folder",
                    folder.display()
                );
            }
            tokio::time::sleep(LOCK_RETRY).await;
        };
        let listening = opened.server.as_ref().map(Server::address);
        let address = opened
            .server
            .as_ref()
            .map(|server| advertised(self, server));
        let cluster = Arc::new(Embedded::new(opened.engine.clone()).advertising(address));
        *self.opened.lock() = Some(opened);
        let guards = self.guards_for(&*cluster, None, |_, _| false).await;
        Ok(Connection {
            listening,
            ..self.connection(
                name,
                cluster,
                guards,
                self.decoder(None, Default::default()),
            )
        })
    }

    fn open_engine(&self, need: Need) -> anyhow::Result<Opened> {
        let options = engine_options(self)?;
        if !need.create && !engine::is_data_folder(&options.folder) {
            bail!(
                "the embedded engine has no data in {}. For a Kafka cluster add -b HOST:PORT; to start the engine run `lagtop serve`",
                options.folder.display()
            );
        }
        let (engine, server) = match need.listen {
            true => open_and_listen(self, options, &[])
                .map(|(engine, server)| (engine, Some(server)))?,
            false => (Engine::open(options)?, None),
        };
        Ok(Opened { engine, server })
    }

    /// Only the embedded engine does: on a Kafka cluster a mistyped name must not become a topic.
    pub fn creates_topics_on_first_use(&self) -> bool {
        !self.options.is_remote()
            && engine_options(self).is_ok_and(|options| options.settings.auto_create_topics)
    }

    /// Stops the engine that this process opened, if any, and syncs what it holds.
    pub(super) fn close_engine(&self) -> anyhow::Result<()> {
        if let Some(Opened { engine, server }) = self.opened.lock().take() {
            drop(server);
            engine.close()?;
        }
        Ok(())
    }
}
