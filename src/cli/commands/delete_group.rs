//! `lagtop delete-group`.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
    time::Duration,
};

use anyhow::{bail, ensure};

use super::{choosing::GroupFlags, watching::Watching};
use crate::{
    cli::{Context, change, change::ChangeFlags, note},
    common::model::{
        Timestamp,
        human::{counted, parse_span, span},
    },
    watch::{
        lag::{Bound, GroupView},
        monitor::{look, look_back},
        reset::{Action, Mode, Request, name_some},
    },
};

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

    let settings = Watching::default().settings(args.groups.scope(&connection), &context);
    let view = match args.idle_for {
        Some(_) => look_back(&connection.cluster, &settings).await?,
        None => look(&*connection.cluster, &settings.scope, false).await?,
    };
    if let Some(gap) = view.gaps.first() {
        bail!("cannot list every group: {gap}");
    }
    if let Some(absent) = args.groups.named.iter().find(|id| view.group(id).is_none()) {
        bail!("there is no group {absent}; `lagtop lag` lists them");
    }
    let filter = &settings.scope.filter;
    ensure!(
        !view.groups.is_empty(),
        "no group matches ({filter}); `lagtop lag` lists them"
    );
    note(format_args!(
        "{} matched ({filter}).",
        counted(view.groups.len(), "group")
    ));

    let (mut doomed, mut spared) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for group in &view.groups {
        match args.reason_to_spare(group, view.taken_at) {
            Some(reason) => spared.entry(reason).or_default().push(&group.id),
            None => doomed.push(group),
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
    change::sweep(&connection, &doomed, view.taken_at, &args.change).await
}

impl Args {
    fn reason_to_spare(&self, group: &GroupView, now: Timestamp) -> Option<String> {
        let awaits_members = self.idle_for.is_none() && self.change.mode() != Mode::Now;
        if group.unknown.is_some() {
            return Some("unreadable".to_owned());
        }
        if !group.members.is_empty() && !awaits_members {
            return Some("with members".to_owned());
        }
        let least = self.idle_for?;
        // "About" leaves room for members that came, read nothing and went.
        match group.idle().filter(|idle| idle.bound != Bound::About) {
            Some(idle) if now.since(idle.at) >= least => None,
            Some(idle) if idle.bound != Bound::AtLeast => {
                Some(format!("active in the last {}", span(least)))
            }
            _ => Some("since it is not known how long they have been idle".to_owned()),
        }
    }
}
