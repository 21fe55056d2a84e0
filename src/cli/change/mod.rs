//! The course of every offset change: plan each group, preview, and with `--execute` apply.
//!
//! No group is changed unless all could be planned. After that, one that is refused does not stop the others.

mod flags;
mod progress;
pub mod show;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

pub use flags::ChangeFlags;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Connection, exit, note};
use crate::{
    common::model::{human::span, text::printable},
    watch::reset::{
        Applied, Changer, Consent, EVICTION_WARNING, Entry, Error, Guards, Live, Mode, Plan,
        Request, Tracker,
    },
};

const PLANNED_AT_ONCE: usize = 8;
/// Beyond this many groups, a preview goes without record timestamps.
const MAX_DETAILED_GROUPS: usize = 20;
/// Each waiting group is looked at five times a second.
const AWAITED_AT_ONCE: usize = 32;
/// Long enough to see a job that commits at Kafka's default interval.
const MEMBERLESS_LOOK: Duration = Duration::from_secs(6);

type Export = dyn Fn(&[Plan]) -> String + Sync;

/// Previews the requests as a table, and applies them if the flags say so.
pub async fn run(
    connection: &Connection,
    requests: Vec<Request>,
    flags: &ChangeFlags,
) -> anyhow::Result<ExitCode> {
    run_showing(connection, requests, flags, None).await
}

/// The same, with `export` making what goes to standard output in place of the tables.
pub async fn run_showing(
    connection: &Connection,
    requests: Vec<Request>,
    flags: &ChangeFlags,
    export: Option<&Export>,
) -> anyhow::Result<ExitCode> {
    let changer = connection.changer.batched();
    if flags.execute {
        changer.guards().allow_writing()?;
    }
    let plans = plan(&changer, requests, flags).await?;
    let titles = plans.iter().map(|plan| &plan.summary);
    let mut titles: Vec<_> = titles.map(String::as_str).collect();
    titles.dedup();
    note(format_args!(
        "On {}: {}",
        connection.name,
        titles.join(", ")
    ));
    print(&export.map_or_else(|| show::plans(&plans), |export| export(&plans)))?;
    for plan in &plans {
        describe(plan, flags, plans.len() > 1);
        // Nobody needs to stop a group to export its offsets.
        if plan.is_blocked() && !flags.execute && flags.mode() == Mode::Now && export.is_none() {
            note(explain(&Error::HasMembers(plan.occupants())));
        }
    }
    if !flags.execute {
        note("Dry run: nothing was changed. Add --execute to apply it.");
        return Ok(ExitCode::SUCCESS);
    }
    apply(&changer, &plans, flags, export.is_none()).await
}

async fn plan(
    changer: &Changer,
    mut requests: Vec<Request>,
    flags: &ChangeFlags,
) -> Result<Vec<Plan>, Error> {
    let plan_all = async |requests: &[Request]| -> Result<Vec<Plan>, Error> {
        let plans = stream::iter(requests).map(async |request| match requests.len() {
            ..=MAX_DETAILED_GROUPS => changer.plan(request).await,
            _ => changer.plan_briefly(request).await,
        });
        plans.buffered(PLANNED_AT_ONCE).try_collect().await
    };
    let plans = plan_all(&requests).await?;
    let may_be_a_job = flags.live && plans.iter().any(|plan| plan.members.is_empty());
    let Some(length) = flags.observe.or(may_be_a_job.then_some(MEMBERLESS_LOOK)) else {
        return Ok(plans);
    };
    note(format_args!(
        "Observing for {} how the offsets move...",
        span(length)
    ));
    let groups: Vec<_> = plans.into_iter().map(|plan| plan.group).collect();
    let seen = changer.observe(&groups, length).await?;
    for (request, seen) in requests.iter_mut().zip(seen) {
        request.seen = seen;
    }
    plan_all(&requests).await
}

/// A reader that has left must not end the command between its preview and its change.
fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn describe(plan: &Plan, flags: &ChangeFlags, is_one_of_many: bool) {
    let group = match is_one_of_many {
        true => format!("{}: ", plan.group),
        false => String::new(),
    };
    for record in &plan.skipped_records {
        note(show::skipped_record(record));
    }
    note(format_args!("{group}{}", plan.consequences().join(" ")));
    for warning in &plan.warnings {
        note(format_args!("warning: {warning}"));
    }
    if flags.live {
        match plan.live() {
            Live::NeedsForce(why) if flags.force => note(format_args!("warning: {why}")),
            Live::NeedsForce(why) if !flags.execute => note(explain(&Error::NeedsForce(why))),
            Live::Impossible(why) if !flags.execute => note(why),
            _ => {}
        }
        if !plan.members.is_empty() {
            note(format_args!("{}. {EVICTION_WARNING}", plan.occupants()));
        }
    }
}

/// The error, with the flag that gets past it.
fn explain(error: &Error) -> String {
    match error {
        Error::HasMembers(_) => format!(
            "{error}. Stop them, or add --when-empty to wait for that, or --live to evict them."
        ),
        Error::NeedsForce(_) => format!("{error}. Add --force to try anyway."),
        Error::Stale(_) => format!("{error}. Run the command again for a new plan."),
        _ => error.to_string(),
    }
}

async fn apply(
    changer: &Changer,
    plans: &[Plan],
    flags: &ChangeFlags,
    shows_tables: bool,
) -> anyhow::Result<ExitCode> {
    let mode = flags.mode();
    let mut jobs = Vec::new();
    for plan in plans {
        let typed = confirm(changer.guards(), &plan.group, &flags.confirm)?;
        jobs.push((plan, Consent { mode, typed }, Tracker::default()));
    }
    let interrupted = exit::interrupted()?;
    let trackers: Vec<_> = jobs.iter().map(|(_, _, tracker)| tracker.clone()).collect();
    tokio::spawn(async move {
        interrupted.await;
        trackers.iter().for_each(Tracker::cancel);
    });

    let display = progress::Display::default();
    let results = stream::iter(&jobs).map(async |(plan, consent, tracker)| {
        let applying = changer.apply(plan, consent, tracker);
        (plan, display.follow(&plan.group, tracker, applying).await)
    });
    let at_once = if mode == Mode::Now {
        1
    } else {
        AWAITED_AT_ONCE
    };
    let results: Vec<_> = results.buffer_unordered(at_once).collect().await;
    let mut status = ExitCode::SUCCESS;
    let mut changed = Vec::new();
    for (plan, result) in results {
        if !report(plan, &result, shows_tables) {
            status = ExitCode::FAILURE;
        }
        let entry = result.ok().map(|applied| applied.entry);
        changed.extend(entry.filter(Entry::may_have_changed).map(|entry| entry.id));
    }
    match changed[..] {
        [] => {}
        [id] => note(format_args!(
            "`lagtop undo {id} --execute` on the same cluster takes it back."
        )),
        _ => note("`lagtop undo --execute` on the same cluster takes them all back."),
    }
    Ok(status)
}

/// Says how a change went, and returns whether it went well.
fn report(plan: &Plan, result: &Result<Applied, Error>, shows_tables: bool) -> bool {
    let applied = match result {
        Ok(applied) => applied,
        Err(error) => {
            note(format_args!("lagtop: {}", explain(error)));
            return false;
        }
    };
    let entry = &applied.entry;
    let mut pairs = plan.steps.iter().zip(&entry.rows);
    let as_previewed = pairs.all(|(step, row)| step.old == row.old);
    if shows_tables && !(entry.is_done() && as_previewed) {
        // The change is made: a failure to print must not hide how it went.
        let _ = print(&format!("\n{}", show::entry(entry)));
    }
    note(format_args!(
        "Change {} to {}: {}.",
        entry.id,
        entry.group,
        entry.result()
    ));
    if let Some(error) = &applied.journal_error {
        note(format_args!("lagtop: {error}"));
    }
    applied.succeeded()
}

/// The name as the operator gave it for a protected cluster: by flag, or else at the terminal.
pub fn confirm(
    guards: &Guards,
    name: &str,
    confirmed: &[String],
) -> anyhow::Result<Option<String>> {
    guards.allow_writing()?;
    let mut typed = confirmed.iter().find(|given| *given == name).cloned();
    if guards.protected && confirmed.is_empty() && io::stdin().is_terminal() {
        write!(
            io::stderr(),
            "This cluster is protected. Type {} to go on: ",
            printable(name)
        )?;
        typed = io::stdin().lines().next().transpose()?;
    }
    match guards.allow(name, typed.as_deref()) {
        Ok(()) => Ok(typed),
        Err(_) if let Some(typed) = typed => {
            anyhow::bail!("{typed:?} is not {name:?}; nothing was changed")
        }
        Err(error) => {
            anyhow::bail!("{error}, at a terminal or with --confirm; nothing was changed")
        }
    }
}
