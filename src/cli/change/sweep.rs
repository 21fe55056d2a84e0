//! Deleting many groups as one change: one row for each, one confirmation, and one undo.

use std::{collections::BTreeMap, process::ExitCode};

use lagtop_common::model::{GroupId, human::counted};
use lagtop_explain::report::Table;
use lagtop_watch::reset::{Action, Idleness, Plan, Request, name_some};

use super::{ChangeFlags, advice, applying, confirm_count, planning, print, show};
use crate::cli::{Connection, note};

pub async fn sweep(
    connection: &Connection,
    groups: Vec<GroupId>,
    idleness: &Idleness,
    only_if_idle: bool,
    flags: &ChangeFlags,
) -> anyhow::Result<ExitCode> {
    let changer = connection.changer.batched();
    if flags.execute {
        changer.guards().allow_writing()?;
    }
    let request = |group: &GroupId| Request::new(group.clone(), Action::DeleteGroup);
    let requests = groups.iter().map(request).collect();
    let (mut plans, _) = planning::plan(&changer, requests, flags, false).await?;
    let all = counted(plans.len(), "group");
    note(format_args!("On {}: delete {all}", connection.name));
    print(&table(&plans, idleness))?;
    warn(&plans);
    if !flags.execute {
        advice::end_dry_run(&plans, flags, changer.guards(), false);
        return Ok(ExitCode::SUCCESS);
    }
    confirm_count(changer.guards(), &plans, flags)?;
    // Planning and confirming take time, and a commit that repeats an offset would show nowhere else.
    if only_if_idle {
        let woken = changer.woken(groups, idleness).await?;
        plans.retain(|plan| !woken.contains(&plan.group));
        if !woken.is_empty() {
            let names = name_some(woken.iter());
            note(format_args!(
                "Left out, no longer known to be idle: {names}."
            ));
        }
    }
    let confirmed = plans
        .iter()
        .map(|it| Some(it.group.as_str().to_owned()))
        .collect();
    applying::apply(
        &changer,
        &plans,
        confirmed,
        flags,
        applying::Telling::Summary,
    )
    .await
}

fn table(plans: &[Plan], idleness: &Idleness) -> String {
    let mut table = Table::new(&["GROUP", ">IDLE", ">OFFSETS", "TOPICS"]);
    for plan in plans {
        let idle = idleness.since.get(&plan.group);
        let mut topics: Vec<_> = plan
            .steps
            .iter()
            .map(|step| &step.partition.topic)
            .collect();
        topics.dedup();
        table.row([
            plan.group.as_str(),
            &idle.map_or("-".to_owned(), |idle| {
                idle.age(idleness.read_at).to_string()
            }),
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
