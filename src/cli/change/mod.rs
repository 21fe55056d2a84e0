//! The course of every offset change: plan each group, preview, and with `--execute` apply.
//!
//! No group is changed unless all could be planned. After that, one that is refused does not stop the others.

mod advice;
mod applying;
mod flags;
mod planning;
mod progress;
pub mod show;
mod sweep;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

pub use flags::{ChangeFlags, MetadataFlag};
use lagtop_common::model::{human::counted, text::printable};
use lagtop_watch::reset::{Guards, Kind, Plan, Request, name_some};
pub use sweep::sweep;

use super::{Connection, note};

const MAX_NAMES_ASKED: usize = 5;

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
    let is_backup = export.is_some() && !flags.execute;
    let (plans, is_whole) = planning::plan(&changer, requests, flags, is_backup).await?;
    let mut titles: Vec<_> = plans.iter().map(|plan| plan.summary.as_str()).collect();
    titles.dedup();
    note(format_args!(
        "On {}: {}",
        connection.name,
        name_some(titles.into_iter())
    ));
    print(&export.map_or_else(|| show::plans(&plans), |export| export(&plans)))?;
    advice::describe(&plans, flags, is_backup);
    if flags.execute {
        // The undo of a cleanup is confirmed as the cleanup was.
        let is_undo = plans.iter().all(|plan| plan.kind == Kind::Undo);
        let are_many = plans.len() > MAX_NAMES_ASKED;
        let by_count = is_undo
            && match &flags.confirm[..] {
                [] => are_many,
                given => given.contains(&counted(plans.len(), "group")),
            };
        let confirm = |plan: &Plan| confirm(changer.guards(), &plan.group, &flags.confirm);
        let confirmed = match by_count {
            true => confirm_count(changer.guards(), &plans, flags)?,
            false => plans.iter().map(confirm).collect::<Result<_, _>>()?,
        };
        let telling = match export {
            Some(_) => applying::Telling::Sentences,
            None if is_undo && are_many => applying::Telling::Summary,
            None => applying::Telling::Tables,
        };
        return applying::apply(&changer, &plans, confirmed, flags, telling).await;
    }
    advice::end_dry_run(&plans, flags, changer.guards(), is_backup);
    Ok(ExitCode::from(u8::from(!is_whole)))
}

/// A reader that has left must not end the command between its preview and its change.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// The count stands for the names. It no longer fits if a pattern matches more than it did in the dry run.
fn confirm_count(
    guards: &Guards,
    plans: &[Plan],
    flags: &ChangeFlags,
) -> anyhow::Result<Vec<Option<String>>> {
    confirm(guards, &counted(plans.len(), "group"), &flags.confirm)?;
    Ok(plans
        .iter()
        .map(|plan| Some(plan.group.as_str().to_owned()))
        .collect())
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
