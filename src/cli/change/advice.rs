//! What a preview says besides its table. A flag is advised only where the command would take it.

use lagtop_client::records::Insight;
use lagtop_common::model::human::exact;
use lagtop_watch::reset::{EVICTION_WARNING, Error, Guards, Live, Mode, Plan, name_some};

use super::ChangeFlags;
use crate::cli::note;

/// Of a skipped record's key and value.
const SHOWN_CHARACTERS: usize = 200;

pub fn describe(plans: &[Plan], flags: &ChangeFlags, is_backup: bool) {
    for plan in plans {
        describe_one(plan, flags, plans.len() > 1);
    }
    if is_backup {
        return;
    }
    if plans
        .iter()
        .any(|plan| plan.moves_metadata() && !plan.keeps_metadata())
    {
        note("--keep-metadata keeps the metadata; undo restores it either way.");
    }
    let unchecked: Vec<_> = plans.iter().filter(|plan| plan.may_hide_a_job).collect();
    if !unchecked.is_empty() {
        let groups = name_some(unchecked.iter().map(|plan| &plan.group));
        note(format_args!(
            "warning: if a job commits for {groups} with assign(), it will overwrite this; \
             --observe 10s looks for one"
        ));
    }
}

fn describe_one(plan: &Plan, flags: &ChangeFlags, is_one_of_many: bool) {
    let group = match is_one_of_many {
        true => format!("{}: ", plan.group),
        false => String::new(),
    };
    for record in &plan.skipped_records {
        let insight = Insight::of(&plan.insights, record);
        let (offset, quoted) = (
            exact(record.offset),
            insight.quote(record, SHOWN_CHARACTERS),
        );
        note(format_args!("Record {offset}: {quoted}"));
        for clause in insight.findings().iter().chain(&insight.obstacles()) {
            note(format_args!("  {clause}"));
        }
    }
    let consequences = plan.consequences();
    if !consequences.is_empty() {
        note(format_args!("{group}{}", consequences.join(" ")));
    }
    for warning in &plan.warnings {
        let is_named = warning.starts_with(&format!("{} ", plan.group));
        let group = if is_named { "" } else { &group };
        note(format_args!("warning: {group}{warning}"));
    }
    let waits = matches!(flags.mode(), Mode::WhenEmpty { .. });
    if let Some(why) = plan.moving_source() {
        let advice = match (waits, flags.live) {
            (true, _) => "",
            (_, true) => " --when-empty in place of --live waits for it to stop.",
            _ => " Add --when-empty to wait for it to stop.",
        };
        note(format_args!("warning: {why}.{advice}"));
    }
    if let Some(why) = plan.lagging_mirror() {
        note(format_args!(
            "{group}For now, {why}; the change waits for it."
        ));
    }
    if let Some(source) = plan.source_name().filter(|_| waits) {
        note(format_args!(
            "{group}The offsets of {source} are read again once both groups have stopped."
        ));
    }
    if flags.live {
        match plan.live() {
            Live::Impossible(_) => return,
            Live::NeedsForce(why) if flags.force => note(format_args!("warning: {why}")),
            _ => {}
        }
        if !plan.members.is_empty() {
            note(format_args!("{}. {EVICTION_WARNING}", plan.occupants()));
        }
    }
}

/// Says what `--execute` would meet.
pub fn end_dry_run(plans: &[Plan], flags: &ChangeFlags, guards: &Guards, is_backup: bool) {
    const DRY_RUN: &str = "Dry run: nothing was changed";
    if let Err(refusal) = guards.allow_writing() {
        return note(format_args!("{DRY_RUN}, and {refusal}."));
    }
    let obstacles = plans
        .iter()
        .filter_map(|plan| Some(explain(&obstacle(plan, flags)?, plan)));
    let obstacles: Vec<_> = obstacles.collect();
    // Nobody needs to stop a group to export its offsets.
    if !is_backup {
        obstacles.iter().for_each(note);
    }
    match obstacles.is_empty() {
        true => note(format_args!("{DRY_RUN}. Add --execute to apply it.")),
        false => note(format_args!("{DRY_RUN}.")),
    }
}

fn obstacle(plan: &Plan, flags: &ChangeFlags) -> Option<Error> {
    match (flags.mode(), plan.live()) {
        (Mode::Now, _) if plan.is_blocked() => Some(Error::HasMembers(plan.occupants())),
        (Mode::Live { force: false, .. }, Live::NeedsForce(why)) => Some(Error::NeedsForce(why)),
        (Mode::Live { .. }, Live::Impossible(why)) => Some(Error::Refused(why)),
        _ => None,
    }
}

/// The error, with the flags that get past it.
pub fn explain(error: &Error, plan: &Plan) -> String {
    match (error, plan.live_among_members()) {
        (Error::HasMembers(_), live) => {
            let evict = match live {
                Live::Possible => ", or --live to evict them",
                Live::NeedsForce(_) => ", or --live --force to evict them, which may not hold",
                Live::Impossible(_) => "",
            };
            format!("{error}. Stop them, or add --when-empty to wait for that{evict}.")
        }
        (Error::Refused(why), Live::Impossible(reason)) if *why == reason => {
            format!("{error}. Use --when-empty in place of --live.")
        }
        (Error::NeedsForce(_), _) => format!("{error}. Add --force to try anyway."),
        (Error::Stale(_), _) => format!("{error}. Run the command again for a new plan."),
        _ => error.to_string(),
    }
}
