//! `config.toml`. Each table is typed by the module that uses it; this file joins them.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, anyhow};
use lagtop_client::{
    cluster::{Glob, remote::Properties},
    document::from_toml,
    records::SchemaFiles,
    route::{Mapping, Proxy},
};
use lagtop_common::model::{TopicName, text::printable};
use lagtop_watch::lag::{GroupLimits, Thresholds, written_span};
use serde::Deserialize;

const VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "version")]
    _version: u32,

    pub clusters: BTreeMap<String, NamedCluster>,

    /// For clusters without a name, and the engine.
    pub schema_registry: Option<String>,

    pub schemas: BTreeMap<String, SchemaFiles>,

    pub engine: toml::Table,

    pub verdicts: Thresholds,

    pub groups: Vec<GroupTable>,

    pub past: lagtop_watch::past::Limits,

    pub history: lagtop_watch::monitor::Retention,

    pub routes: Vec<lagtop_explain::notify::Route>,

    pub dashboard: lagtop_tui::Config,

    pub keys: lagtop_tui::Keys,
}

/// One `[[groups]]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupTable {
    #[serde(rename = "match")]
    matching: Vec<Glob>,
    /// With none, it holds on every cluster.
    #[serde(default)]
    clusters: Vec<String>,
    #[serde(default, with = "written_span")]
    max_age: Option<Duration>,
    #[serde(default, with = "written_span")]
    max_silence: Option<Duration>,
    #[serde(default)]
    writes: Vec<TopicName>,
}

/// One `[clusters.NAME]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NamedCluster {
    #[serde(alias = "bootstrap_server")]
    pub bootstrap_servers: Option<String>,
    pub command_config: Option<PathBuf>,
    /// These win over the file's.
    pub properties: Properties,
    pub map: Vec<Mapping>,
    pub proxy: Option<Proxy>,
    pub schema_registry: Option<String>,
    #[serde(alias = "color")]
    pub colour: Option<String>,
    pub read_only: bool,
    pub protected: bool,
    #[serde(rename = "match")]
    pub matching: Vec<Glob>,
    pub ignore: Vec<Glob>,
    /// The cluster that MirrorMaker copies to this one.
    pub mirror_of: Option<String>,
}

impl Config {
    /// The defaults, if there is no such file.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        match std::fs::read(path) {
            Ok(bytes) => {
                Self::parse(&bytes).map_err(|cause| anyhow!("{}: {cause}", path.display()))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }
        // The version comes first: a newer file's settings would otherwise read as mistakes.
        match from_toml::<Versioned>(bytes)?.version {
            Some(version) if version > VERSION => Err(format!(
                "version {version} is for a newer lagtop; this one reads version {VERSION}"
            )),
            _ => from_toml::<Self>(bytes)?.checked(),
        }
    }

    /// A limit that holds for nobody must not pass for one that holds.
    fn checked(self) -> Result<Self, String> {
        if !self.verdicts.groups.is_empty() {
            return Err("verdicts.groups: write each as a [[groups]] table of its own".into());
        }
        if self.groups.iter().any(|table| table.matching.is_empty()) {
            return Err("groups.match: name at least one group, or '*' for all".into());
        }
        for (name, named) in &self.clusters {
            let is_other =
                |source: &&String| *source != name && self.clusters.contains_key(*source);
            if let Some(source) = named.mirror_of.as_ref().filter(|source| !is_other(source)) {
                let (name, source) = (printable(name), printable(source));
                return Err(format!(
                    "clusters.{name}.mirror_of: there is no other [clusters.{source}]"
                ));
            }
        }
        let mut named = self.groups.iter().flat_map(|table| &table.clusters);
        match named.find(|name| !self.clusters.contains_key(*name)) {
            Some(name) => Err(format!(
                "groups.clusters: there is no [clusters.{}]",
                printable(name)
            )),
            None => Ok(self),
        }
    }

    /// What the groups of a cluster are judged by. `name` is `None` for one that has no table.
    pub fn thresholds(&self, name: Option<&str>) -> Thresholds {
        let holds = |table: &&GroupTable| {
            table.clusters.is_empty() || table.clusters.iter().any(|it| Some(it.as_str()) == name)
        };
        let limits = |table: &GroupTable| GroupLimits {
            globs: table.matching.iter().map(Glob::pattern).collect(),
            max_age: table.max_age,
            max_silence: table.max_silence,
            writes: table.writes.clone(),
        };
        Thresholds {
            groups: self.groups.iter().filter(holds).map(limits).collect(),
            ..self.verdicts.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_error_repeats_a_url_that_is_in_the_wrong_place() {
        for text in [
            "routes = ['URL']",
            "routes = 'URL'",
            "routes = [['URL']]",
            "[[routes]]\nverdicts = ['URL']",
            "[[routes]]\n'URL' = 1",
            "[[routes]]\ncommand = 'URL'",
            "[[routes]]\nmatch = 'URL'",
            "[verdicts]\nstalled_after = 'URL'",
            "clusters.prod = 'URL'",
        ] {
            let text = text.replace("URL", "https://hooks.example/T0/hunter2");
            let error = Config::parse(text.as_bytes()).unwrap_err();
            assert!(
                error.starts_with("line ") && !error.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn a_group_has_the_first_limit_that_holds_on_its_cluster() {
        let text = "[clusters.prod]\n[[groups]]\nmatch = ['a*']\nclusters = ['prod']\nmax_age = '30s'\n\
            [[groups]]\nmatch = ['*']\nmax_age = '5m'";
        let config = Config::parse(text.as_bytes()).unwrap();
        let limit = |cluster, group| {
            config
                .thresholds(cluster)
                .limits(group)
                .unwrap()
                .max_age
                .unwrap()
                .as_secs()
        };
        assert_eq!(
            [
                limit(Some("prod"), "audit"),
                limit(Some("prod"), "b"),
                limit(None, "audit")
            ],
            [30, 300, 300]
        );
        let mistyped = Config::parse(text.replace("['prod']", "['prd']").as_bytes());
        assert_eq!(
            mistyped.unwrap_err(),
            "groups.clusters: there is no [clusters.prd]"
        );
    }

    #[test]
    fn the_manual_shows_the_defaults_and_a_valid_cluster() {
        let sample = |page: &str, table: &str| {
            let blocks = page.split("```toml\n").skip(1);
            let mut samples = blocks.filter_map(|rest| rest.split("```").next());
            Config::parse(
                samples
                    .find(|text| text.contains(table))
                    .unwrap()
                    .as_bytes(),
            )
            .unwrap()
        };
        let shown = sample(include_str!("../../docs/commands.md"), "[dashboard]");
        let verdicts = sample(include_str!("../../docs/lag.md"), "[verdicts]").verdicts;
        let example = sample(include_str!("../../docs/clusters.md"), "[clusters.prod]");
        let default = Config::default();
        assert_eq!(verdicts, default.verdicts);
        assert_eq!(
            (&shown.dashboard, &shown.keys),
            (&default.dashboard, &default.keys)
        );
        assert_eq!((&shown.engine, shown.clusters.len()), (&default.engine, 0));
        assert!(example.clusters["prod"].bootstrap_servers.is_some());
        let files = sample(include_str!("../../docs/records.md"), "[schemas.").schemas;
        assert!(files["payments"].value.is_some());
    }
}
