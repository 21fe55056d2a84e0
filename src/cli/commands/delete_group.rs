//! `lagtop delete-group`.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
    time::Duration,
};

use anyhow::{bail, ensure};
use lagtop_common::model::human::{counted, parse_span, span};
use lagtop_watch::{
    lag::{Bound, GroupView},
    monitor::look,
    reset::{Action, Idleness, Mode, Request, name_some},
};

use super::choosing::GroupFlags;
use crate::cli::{Context, change, change::ChangeFlags, note};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["group", "match", "idle_for"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    groups: GroupFlags,
    /// Only the groups known to have had neither members nor commits for this long, like 2d
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    idle_for: Option<Duration>,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let connection = context.connect().await?;
    if args.groups.are_all_named() && args.idle_for.is_none() {
        let groups = BTreeSet::from_iter(args.groups.named).into_iter();
        let requests = groups.map(|group| Request::new(group, Action::DeleteGroup));
        return change::run(&connection, requests.collect(), &args.change).await;
    }

    let scope = args.groups.scope(&connection);
    let view = look(
        &*connection.cluster,
        &scope,
        &context.config.verdicts,
        false,
    )
    .await?;
    if let Some(gap) = view.gaps.first() {
        bail!("cannot list every group: {gap}");
    }
    if let Some(absent) = args.groups.named.iter().find(|id| view.group(id).is_none()) {
        bail!("there is no group {absent}; `lagtop lag` lists them");
    }
    let filter = &scope.filter;
    ensure!(
        !view.groups.is_empty(),
        "no group matches ({filter}); `lagtop lag` lists them"
    );
    note(format_args!(
        "{} matched ({filter}).",
        counted(view.groups.len(), "group")
    ));

    let empty = view.groups.iter().filter(|group| group.members.is_empty());
    let idleness = match args.idle_for {
        Some(_) => {
            connection
                .changer
                .idleness(empty.map(|it| it.id.clone()).collect())
                .await?
        }
        None => Idleness {
            read_at: view.taken_at,
            since: empty
                .filter_map(|it| Some((it.id.clone(), it.idle()?)))
                .collect(),
        },
    };
    let (mut doomed, mut spared) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for group in &view.groups {
        match args.reason_to_spare(group, &idleness) {
            Some(reason) => spared.entry(reason).or_default().push(&group.id),
            None => doomed.push(group.id.clone()),
        }
    }
    for (reason, groups) in spared {
        note(format_args!(
            "Left out, {reason}: {}.",
            name_some(groups.iter())
        ));
    }
    // For a cleanup that runs on a schedule, this is success.
    if doomed.is_empty() {
        note("No group is left to delete.");
        return Ok(ExitCode::SUCCESS);
    }
    let only_if_idle = args.idle_for.is_some();
    change::sweep(&connection, doomed, &idleness, only_if_idle, &args.change).await
}

impl Args {
    fn reason_to_spare(&self, group: &GroupView, idleness: &Idleness) -> Option<String> {
        let awaits_members = self.idle_for.is_none() && self.change.mode() != Mode::Now;
        if group.unknown.is_some() {
            return Some("unreadable".to_owned());
        }
        if !group.members.is_empty() && !awaits_members {
            return Some("with members".to_owned());
        }
        let least = self.idle_for?;
        match idleness.since.get(&group.id) {
            Some(idle) if idleness.read_at.since(idle.at) >= least => None,
            Some(idle) if idle.bound != Bound::AtLeast => {
                Some(format!("active in the last {}", span(least)))
            }
            _ => Some("since it is not known how long they have been idle".to_owned()),
        }
    }
}
