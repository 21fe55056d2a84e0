//! Picks the backend: a Kafka cluster, a lagtop that serves the data folder, or the folder itself.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context as _, anyhow};
use lagtop_client::{
    cluster::{
        Cluster, ClusterError, GroupFilter,
        remote::{Properties, Remote},
    },
    records::Decoder,
    route::{Address, Route},
};
use lagtop_common::model::text::closest;
use lagtop_watch::{
    mirror::{Mirrored, Named},
    reset::{Changer, Guards},
};

use super::{Context, config::NamedCluster, exit::Usage, folder::Need};

/// A cluster, with what the flags and `config.toml` say about it.
#[derive(Clone)]
pub struct Connection {
    /// For people: the name from `config.toml`, or else the address or folder.
    pub name: String,
    pub cluster: Arc<dyn Cluster>,
    /// Holds the guards and the decoder too.
    pub changer: Changer,
    pub colour: Option<String>,
    /// The groups that `config.toml` chooses, where the flags do not.
    pub groups: GroupFilter,
    /// Where clients reach the engine, if this process serves it.
    pub listening: Option<SocketAddr>,
}

impl Context {
    /// The chosen cluster, for a command that does one thing. A data folder must exist.
    pub async fn connect(&self) -> anyhow::Result<Connection> {
        self.choose(Need::default()).await
    }

    /// For adding topics or records: the guards must allow that, and a missing data folder is created.
    pub async fn connect_to_write(&self) -> anyhow::Result<Connection> {
        self.guards().allow_writing()?;
        let connection = self
            .choose(Need {
                create: true,
                listen: false,
            })
            .await?;
        connection.changer.guards().allow_writing()?;
        Ok(connection)
    }

    /// For a command that stays: an engine opened here listens, so that clients can go on.
    pub async fn connect_to_watch(&self) -> anyhow::Result<Connection> {
        self.choose(Need {
            create: false,
            listen: true,
        })
        .await
    }

    /// Like [`Self::connect_to_watch`], but a missing data folder is created.
    pub async fn connect_or_serve(&self) -> anyhow::Result<Connection> {
        self.choose(Need {
            create: true,
            listen: true,
        })
        .await
    }

    /// A cluster from `config.toml`.
    pub async fn connect_to(&self, name: &str) -> anyhow::Result<Connection> {
        let named = self.config.clusters.get(name);
        let named = named.ok_or_else(|| self.no_such_cluster(name))?;
        let mut properties = self.properties_of(named, self.command_config(named)?)?;
        // The flags are not for a cluster that is picked later, on the dashboard.
        if self.options.cluster.iter().any(|chosen| chosen == name) {
            properties.route = self.options.route().map_err(Usage)?.or(properties.route);
        }
        let decoder = self.decoder(Some(name), properties.clone());
        let remote = self.remote(named.bootstrap_servers.as_deref(), properties);
        let cluster = remote.await.with_context(|| format!("cluster {name}"))?;
        self.remember_id(&cluster, name, named);
        let is_this = |other: &str, _: &NamedCluster| other == name;
        let guards = self.guards_for(&*cluster, Some(&cluster), is_this).await;
        let mut connection = match &named.mirror_of {
            None => self.connection(name.to_owned(), cluster, guards, decoder),
            Some(source) => {
                let target = Named {
                    name: name.to_owned(),
                    cluster,
                };
                let opening = self.clone().open_source(source.clone());
                let mirrored = Mirrored::new(source.clone(), opening, target);
                self.connection(name.to_owned(), Arc::new(mirrored), guards, decoder)
            }
        };
        if let Some(source) = &named.mirror_of {
            connection.changer = connection.changer.mirroring(source.clone());
        }
        Ok(Connection {
            colour: named.colour.clone(),
            groups: GroupFilter {
                named: Vec::new(),
                matching: named.matching.clone(),
                ignoring: named.ignore.clone(),
            },
            ..connection
        })
    }

    /// The source of a mirror is only read, so it needs no guards.
    async fn open_source(self, name: String) -> Result<Arc<dyn Cluster>, ClusterError> {
        let name = name.as_str();
        let opened = async {
            let named =
                (self.config.clusters.get(name)).ok_or_else(|| self.no_such_cluster(name))?;
            let properties = self.properties_of(named, self.command_config(named)?)?;
            self.remote(named.bootstrap_servers.as_deref(), properties)
                .await
        };
        match opened.await {
            Ok(remote) => Ok(remote),
            Err(why) => Err(ClusterError::settings(format!("cluster {name}: {why:#}"))),
        }
    }

    async fn choose(&self, need: Need) -> anyhow::Result<Connection> {
        match &self.options.cluster[..] {
            [] => {}
            [name] => return self.connect_to(name).await,
            _ => {
                return Err(
                    Usage("this command takes one --cluster; run it once for each".into()).into(),
                );
            }
        }
        if !self.options.is_remote() {
            return self.open_folder(need).await;
        }
        let file = self.options.command_config.as_deref();
        let mut properties = (file.map(Properties::from_file).transpose()?).unwrap_or_default();
        properties.route = self.options.route().map_err(Usage)?;
        let hosts = self.options.bootstrap_server.as_deref();
        let cluster = self.remote(hosts, properties.clone()).await?;
        let name = hosts.map_or_else(|| cluster.bootstrap_list(), str::to_owned);
        if need.listen && !self.options.no_history {
            self.remember_address(&cluster, name.clone());
        }
        // Reaching a guarded cluster by its address must not get around its guards.
        let addresses = properties.starting_points(Some(&name));
        let is_this = |_: &str, named: &NamedCluster| self.has_any_of(named, &addresses);
        let guards = self.guards_for(&*cluster, Some(&cluster), is_this).await;
        Ok(self.connection(name, cluster, guards, self.decoder(None, properties)))
    }

    fn properties_of(&self, named: &NamedCluster, file: Properties) -> anyhow::Result<Properties> {
        let mut properties = file.overlay(named.properties.clone());
        properties.route = Route::new(named.map.clone(), named.proxy.clone())
            .map_err(|why| anyhow!("{}: {why}", self.paths.config_file.display()))?;
        Ok(properties)
    }

    fn command_config(&self, named: &NamedCluster) -> anyhow::Result<Properties> {
        Ok(match &named.command_config {
            Some(file) => Properties::from_file(&self.paths.beside_config(file))?,
            None => Properties::default(),
        })
    }

    fn has_any_of(&self, named: &NamedCluster, addresses: &[Address]) -> bool {
        // One cluster's broken file must not keep anyone from the others.
        let file = self.command_config(named).unwrap_or_default();
        let properties = self.properties_of(named, file).unwrap_or_default();
        let own = properties.starting_points(named.bootstrap_servers.as_deref());
        (own.iter()).any(|own| addresses.iter().any(|address| address.is(own)))
    }

    pub(super) async fn remote(
        &self,
        hosts: Option<&str>,
        mut properties: Properties,
    ) -> anyhow::Result<Arc<Remote>> {
        if let Some(timeout) = self.options.request_timeout {
            properties = properties.with_timeout(timeout);
        }
        let properties =
            properties.with_java_options(&std::env::var("KAFKA_OPTS").unwrap_or_default());
        Ok(Arc::new(Remote::open(hosts, &properties).await?))
    }

    pub(super) fn connection(
        &self,
        name: String,
        cluster: Arc<dyn Cluster>,
        guards: Guards,
        decoder: Decoder,
    ) -> Connection {
        Connection {
            changer: Changer::new(cluster.clone(), name.clone(), guards, self.journal())
                .within(self.config.past)
                .decoding_with(decoder),
            name,
            cluster,
            colour: None,
            groups: GroupFilter::default(),
            listening: None,
        }
    }

    pub(super) fn no_such_cluster(&self, name: &str) -> anyhow::Error {
        let names: Vec<_> = self.config.clusters.keys().map(String::as_str).collect();
        let hint = match closest(name, names.iter().copied()) {
            Some(guess) => format!("did you mean {guess}?"),
            None if names.is_empty() => {
                format!("add a [clusters.{name}] table, or use -b HOST:PORT")
            }
            None => format!("it has {}", names.join(", ")),
        };
        anyhow!(
            "{} has no cluster {name}; {hint}",
            self.paths.config_file.display()
        )
    }
}
