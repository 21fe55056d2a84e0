//! The `[[routes]]` of `config.toml`: which incidents go where. No error repeats a URL or a command.

use lagtop_client::cluster::{Glob, GroupFilter, Source};
use lagtop_common::model::GroupId;
use lagtop_watch::{
    lag::{Severity, Verdict},
    monitor::OUT_OF_SIGHT,
};
use serde::Deserialize;

use super::format::Format;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Route {
    /// With none, every cluster.
    pub clusters: Vec<String>,
    pub(super) interest: Interest,
    pub(super) to: Destination,
}

#[derive(Clone, Debug, Default)]
pub struct Interest {
    groups: GroupFilter,
    /// With none, every one.
    verdicts: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Destination {
    /// The setting that gave it.
    pub kind: &'static str,
    pub source: Source,
    /// With none, its URL tells.
    pub format: Option<Format>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a [[routes]] table, with a line like webhook = \"URL\""
)]
struct Table {
    clusters: Vec<String>,
    #[serde(rename = "match")]
    matching: Vec<Glob>,
    ignore: Vec<Glob>,
    verdicts: Vec<String>,
    webhook: Option<toml::Value>,
    format: Option<Format>,
    alertmanager: Option<toml::Value>,
    pagerduty: Option<toml::Value>,
    command: Option<toml::Value>,
}

impl Route {
    /// For every incident.
    pub fn webhook(url: String) -> Self {
        Self {
            clusters: Vec::new(),
            interest: Interest::default(),
            to: Destination {
                kind: "webhook",
                source: Source::Text(url),
                format: None,
            },
        }
    }
}

impl Interest {
    /// A cluster that is out of sight concerns every group.
    pub fn covers(&self, group: Option<&GroupId>, verdict: &str) -> bool {
        group.is_none_or(|group| self.groups.keeps(group))
            && (self.verdicts.is_empty() || self.verdicts.iter().any(|it| it == verdict))
    }
}

impl TryFrom<Table> for Route {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let troubles = Verdict::ALL
            .into_iter()
            .filter(|it| it.severity() >= Severity::Warning);
        let known = Vec::from_iter(troubles.map(Verdict::name).chain([OUT_OF_SIGHT]));
        if let Some(other) = table
            .verdicts
            .iter()
            .find(|it| !known.contains(&it.as_str()))
        {
            return Err(format!(
                "no incident has the verdict {other:?}; choose from {}",
                known.join(", ")
            ));
        }
        if table.format.is_some() && table.webhook.is_none() {
            return Err("format goes only with webhook".into());
        }
        let settings = [
            ("webhook", table.webhook, table.format),
            (
                "alertmanager",
                table.alertmanager,
                Some(Format::Alertmanager),
            ),
            ("pagerduty", table.pagerduty, Some(Format::PagerDuty)),
            ("command", table.command, None),
        ];
        let mut given =
            (settings.into_iter()).filter_map(|(kind, value, format)| Some((kind, value?, format)));
        let (Some((kind, value, format)), None) = (given.next(), given.next()) else {
            return Err(
                "a route needs exactly one of webhook, alertmanager, pagerduty and command".into(),
            );
        };
        let source = if kind == "command" {
            line(&value)?
        } else {
            source(kind, &value)?
        };
        let to = Destination {
            kind,
            source,
            format,
        };
        let groups = GroupFilter {
            named: Vec::new(),
            matching: table.matching,
            ignoring: table.ignore,
        };
        let (clusters, verdicts) = (table.clusters, table.verdicts);
        Ok(Self {
            clusters,
            interest: Interest { groups, verdicts },
            to,
        })
    }
}

fn line(value: &toml::Value) -> Result<Source, &'static str> {
    match value.as_str().filter(|line| !line.trim().is_empty()) {
        // The shell would print it, on failing to find such a program.
        Some(line)
            if ["http://", "https://"]
                .iter()
                .any(|it| line.trim().starts_with(it)) =>
        {
            Err("command is a line for the shell; a URL goes in webhook")
        }
        Some(line) => Ok(Source::Text(line.to_owned())),
        None => Err("command is one line for the shell, between quotes"),
    }
}

fn source(setting: &str, value: &toml::Value) -> Result<Source, String> {
    let only = |key| {
        let table = value.as_table().filter(|table| table.len() == 1)?;
        Some(table.get(key)?.as_str()?.to_owned())
    };
    (value.as_str().map(|url| Source::Text(url.to_owned())))
        .or_else(|| only("env").map(Source::Env))
        .or_else(|| only("command").map(Source::Command))
        .ok_or_else(|| format!("give one of {setting} = \"URL\", {setting}.env = \"VARIABLE\" and {setting}.command = \"LINE\""))
}
