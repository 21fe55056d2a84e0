//! Sets up the search for causes on a connection.

use std::path::PathBuf;

use lagtop_client::route::Proxy;
use lagtop_explain::inquiry::Inquirer;

use super::{Connection, Context};

impl Context {
    pub fn inquirer(&self, connection: &Connection) -> Inquirer {
        Inquirer {
            cluster: connection.cluster.clone(),
            changer: connection.changer.clone(),
            thresholds: self.config.thresholds(Some(&connection.name)),
            limits: self.config.past,
            budget: None,
            flags: self.flags_for(connection).into(),
        }
    }

    /// What another command needs to reach the same cluster.
    fn flags_for(&self, connection: &Connection) -> Vec<(&'static str, String)> {
        let options = &self.options;
        let path = |path: &Option<PathBuf>| path.as_ref().map(|it| it.display().to_string());
        let name = Some(connection.name.clone());
        let is_named =
            name != options.bootstrap_server && self.config.clusters.contains_key(&connection.name);
        let mut flags = match is_named {
            true => vec![("--cluster", name)],
            false => vec![
                ("-b", options.bootstrap_server.clone()),
                ("--command-config", path(&options.command_config)),
                ("--data-dir", path(&options.data_dir)),
            ],
        };
        if !is_named || options.cluster.contains(&connection.name) {
            flags.extend(options.map.iter().map(|it| ("--map", Some(it.to_string()))));
            // Written so, it has no login.
            let proxy = options
                .proxy
                .as_deref()
                .and_then(|it| it.parse::<Proxy>().ok());
            flags.push(("--proxy", proxy.map(|it| it.to_string())));
            let registry = options.schema_registry.clone();
            flags.push((
                "--schema-registry",
                registry.filter(|url| !url.contains('@')),
            ));
        }
        let given = |(flag, value): (_, Option<String>)| Some((flag, value?));
        flags.into_iter().filter_map(given).collect()
    }
}
