//! From the flags and `config.toml` to the watch of one cluster, at the start and at each SIGHUP.
//!
//! All that a wrong config can make fail is in the [`Plan`], so the old watch goes on until the new one is sure to.

use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, anyhow};
use futures_util::future::try_join_all;
use lagtop_client::cluster::GroupFilter;
use lagtop_common::disk::RealDisk;
use lagtop_explain::notify::{Heir, Notifier, Outbox, Receiver, Route, Sender, receivers};
use lagtop_watch::monitor::{Monitor, Origin};

use super::Args;
use crate::cli::{Connection, Context, exit::Usage, note};

pub struct Plan {
    context: Context,
    receivers: Vec<Receiver>,
    /// With none, the cluster is opened beside the others, and is out of sight until that succeeds.
    connection: Option<Connection>,
}

pub struct Watch {
    pub context: Context,
    pub notifier: Notifier,
    pub monitor: Monitor,
    connection: Option<Connection>,
}

pub fn check_routes(context: &Context) -> anyhow::Result<()> {
    let mut named = context
        .config
        .routes
        .iter()
        .flat_map(|route| &route.clusters);
    match named.find(|name| !context.config.clusters.contains_key(*name)) {
        Some(unknown) => Err(context.no_such_cluster(unknown).context("in [[routes]]")),
        None => Ok(()),
    }
}

/// Those of the flags, and of the routes that apply.
pub async fn receivers_of(
    args: &Args,
    context: &Context,
    applies: impl Fn(&Route) -> bool,
    may_wait: bool,
) -> anyhow::Result<Vec<Receiver>> {
    let given = Vec::from_iter(args.webhook.iter().cloned().map(Route::webhook));
    receivers(&given, false).await.map_err(Usage)?;
    let routes = context.config.routes.iter().filter(|route| applies(route));
    let all = receivers(Vec::from_iter(given.iter().chain(routes)), may_wait).await;
    all.map_err(|why| anyhow!("{}: {why}", context.paths.config_file.display()))
}

/// One for each cluster, in the order of the `running` watches, of which there are none at the start.
pub async fn plan(args: &Args, context: &Context, running: &[Watch]) -> anyhow::Result<Vec<Plan>> {
    let clusters = context.each_cluster()?;
    let is_alone = clusters.len() == 1;
    let plans = clusters
        .into_iter()
        .enumerate()
        .map(async |(place, context)| {
            let old = running.get(place);
            let is_chosen = |name: &String| context.options.cluster.contains(name);
            let applies = |it: &Route| it.clusters.is_empty() || it.clusters.iter().any(is_chosen);
            let mut receivers = receivers_of(args, &context, applies, old.is_none()).await?;
            receivers.push(Receiver::standard_output(args.format));
            let connection = match old {
                // An engine in this process keeps its clients.
                Some(old) if !context.options.is_remote() => old.connection.clone(),
                _ if is_alone || old.is_some_and(|it| it.notifier.inquirer.get().is_some()) => {
                    Some(context.connect_to_watch().await?)
                }
                _ => None,
            };
            anyhow::Ok(Plan {
                context,
                receivers,
                connection,
            })
        });
    try_join_all(plans).await
}

impl Plan {
    /// It fails only at the start, when there is no `outbox` to go on with.
    pub async fn begin(self, args: &Args, outbox: Option<Outbox>) -> anyhow::Result<Watch> {
        let Self {
            context,
            receivers,
            connection,
        } = self;
        let (name, groups) = match &connection {
            Some(connection) => (connection.name.clone(), connection.groups.clone()),
            None => {
                let name = context.options.cluster[0].clone();
                let named = (context.config.clusters.get(&name))
                    .ok_or_else(|| context.no_such_cluster(&name))?;
                let groups = GroupFilter {
                    named: Vec::new(),
                    matching: named.matching.clone(),
                    ignoring: named.ignore.clone(),
                };
                (name, groups)
            }
        };
        let settings = (args.watching).settings(args.groups.scope_within(&groups), &context);
        let heir = Heir {
            cluster: &name,
            flags: &args.groups.filter(),
            scope: &settings.scope,
            receivers: &receivers,
        };
        if let Some(outbox) = &outbox {
            outbox.serve(&heir).await;
        }
        let outbox = outbox
            .or_else(|| Outbox::open(Arc::new(RealDisk), &context.paths.outboxes, &heir))
            .with_context(|| {
                format!("another lagtop watch has these groups of {name}; stop it, or give this one its own XDG_STATE_HOME")
            })?;
        let told = Vec::from_iter(receivers.iter().map(|it| it.name.as_str())).join(", ");
        let groups = &settings.scope.filter;
        note(format_args!(
            "watching {name} (groups: {groups}); incidents go to {told}"
        ));
        let chronicle = context.chronicle(&name, &settings, Origin::Announced);
        let inquirer = Arc::new(OnceLock::new());
        let (monitor, flags) = match &connection {
            Some(connection) => {
                let flags = inquirer
                    .get_or_init(|| context.inquirer(connection))
                    .flags
                    .clone();
                (Monitor::watch(connection.cluster.clone(), settings), flags)
            }
            None => {
                let shared = (context.clone(), name.clone(), inquirer.clone());
                let open = move || {
                    let (context, name, inquirer) = shared.clone();
                    async move {
                        let connection = context.connect_to(&name).await;
                        let connection = connection.map_err(|error| format!("{error:#}"))?;
                        inquirer.get_or_init(|| context.inquirer(&connection));
                        Ok(connection.cluster)
                    }
                };
                let flags = [("--cluster", name.clone())].into();
                (Monitor::watch_once_open(settings, open), flags)
            }
        };
        let notifier = Notifier {
            sender: Sender {
                cluster: name,
                flags,
            },
            chronicle,
            inquirer,
            outbox,
            receivers: receivers.into(),
        };
        Ok(Watch {
            context,
            notifier,
            monitor,
            connection,
        })
    }
}
