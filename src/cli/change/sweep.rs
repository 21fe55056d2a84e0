//! Deleting many groups as one change: one row for each, one confirmation, and one undo.

use std::{collections::BTreeMap, process::ExitCode};

use super::{ChangeFlags, advice, applying, confirm_count, planning, print, show};
use crate::{
    cli::{Connection, note},
    common::model::{Timestamp, human::counted},
    watch::{
        lag::GroupView,
        report::Table,
        reset::{Action, Plan, Request, name_some},
    },
};

pub async fn sweep(
    connection: &Connection,
    groups: &[&GroupView],
    now: Timestamp,
    flags: &ChangeFlags,
) -> anyhow::Result<ExitCode> {
    let changer = connection.changer.batched();
    if flags.execute {
        changer.guards().allow_writing()?;
    }
    let request = |group: &&GroupView| Request::new(group.id.clone(), Action::DeleteGroup);
    let requests = groups.iter().map(request).collect();
    let (plans, _) = planning::plan(&changer, requests, flags, false).await?;
    let all = counted(plans.len(), "group");
    note(format_args!("On {}: delete {all}", connection.name));
    print(&table(&plans, groups, now))?;
    warn(&plans);
    if !flags.execute {
        advice::end_dry_run(&plans, flags, changer.guards(), false);
        return Ok(ExitCode::SUCCESS);
    }
    let confirmed = confirm_count(changer.guards(), &plans, flags)?;
    applying::apply(
        &changer,
        &plans,
        confirmed,
        flags,
        applying::Telling::Summary,
    )
    .await
}

fn table(plans: &[Plan], groups: &[&GroupView], now: Timestamp) -> String {
    let mut table = Table::new(&["GROUP", ">IDLE", ">OFFSETS", "TOPICS"]);
    let idle: BTreeMap<_, _> = groups.iter().map(|it| (&it.id, it.idle())).collect();
    for plan in plans {
        let idle = idle.get(&plan.group).copied().flatten();
        let mut topics: Vec<_> = plan
            .steps
            .iter()
            .map(|step| &step.partition.topic)
            .collect();
        topics.dedup();
        table.row([
            plan.group.as_str(),
            &idle.map_or("-".to_owned(), |idle| idle.age(now).to_string()),
            &plan.steps.len().to_string(),
            &name_some(topics.iter()),
        ]);
    }
    show::text(&table)
}

/// A warning that holds for several groups is given once.
fn warn(plans: &[Plan]) {
    let mut warned = BTreeMap::<_, Vec<_>>::new();
    for plan in plans {
        for warning in &plan.warnings {
            let general = warning.replacen(&plan.group.to_string(), "GROUP", 1);
            warned
                .entry(general)
                .or_default()
                .push((&plan.group, warning));
        }
    }
    for all in warned.values() {
        let (first, others) = (all[0].1, all[1..].iter().map(|(group, _)| group));
        match others.len() {
            0 => note(format_args!("warning: {first}")),
            _ => note(format_args!(
                "warning: {first}; likewise {}",
                name_some(others)
            )),
        }
    }
}
