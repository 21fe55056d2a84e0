//! `lagtop silence`: keeps groups from paging for a time. Only a new silence needs a cluster.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::Error;
use lagtop_client::cluster::Glob;
use lagtop_common::model::{
    GroupId, Timestamp,
    human::{counted, whole_span},
    text::printable,
};
use lagtop_explain::report::Table;
use lagtop_watch::monitor::Silence;

use super::choosing::GroupFlags;
use crate::cli::{Context, note};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("groups").multiple(true).requires("length")))]
pub struct Args {
    /// This group; repeat it for several
    #[arg(long, value_name = "GROUP", group = "groups")]
    group: Vec<GroupId>,
    /// The groups whose names match, like 'billing-*'; may be repeated
    #[arg(long = "match", value_name = "GLOB", group = "groups")]
    matching: Vec<Glob>,
    /// For how long, such as 30m or 2h; at most 30d
    #[arg(long = "for", value_name = "SPAN", requires = "groups", value_parser = Silence::parse_length)]
    length: Option<Duration>,
    /// Why, for whoever sees it on screen or in history
    #[arg(long, value_name = "TEXT", requires = "groups", value_parser = Silence::parse_reason)]
    reason: Option<String>,
    /// End this silence now
    #[arg(long, value_name = "ID", conflicts_with_all = ["groups", "length", "reason"])]
    end: Option<u64>,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    if let Some(id) = args.end {
        let ended = context.silences().end(id, Timestamp::now());
        let subject = ended.map_err(Error::msg)?.subject();
        writeln!(io::stdout(), "Ended silence {id}, of {subject}.")?;
    } else if let Some(length) = args.length {
        add(args, length, &context).await?;
    } else {
        list(&context)?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(args: Args, length: Duration, context: &Context) -> anyhow::Result<()> {
    let connection = context.connect().await?;
    let flags = GroupFlags {
        named: args.group,
        matching: args.matching,
        ignoring: Vec::new(),
    };
    let seen = connection.cluster.snapshot(&flags.scope(&connection)).await;
    let since = Timestamp::now();
    let silence = context.silences().add(Silence {
        id: 0,
        cluster: connection.name,
        cluster_id: seen.as_ref().ok().and_then(|it| it.cluster_id.clone()),
        groups: flags.named,
        matching: flags.matching,
        since,
        until: since + length,
        reason: args.reason.unwrap_or_default(),
    });
    let silence = silence.map_err(Error::msg)?;
    let (id, subject, cluster) = (silence.id, silence.subject(), printable(&silence.cluster));
    writeln!(
        io::stdout(),
        "Silenced {subject} on {cluster} until {}. To end it sooner: lagtop silence --end {id}",
        silence.until
    )?;
    match seen {
        Ok(seen) => {
            for id in silence.groups.iter().filter(|id| seen.group(id).is_none()) {
                note(format_args!(
                    "{cluster} shows no group {}; check its name.",
                    printable(id)
                ));
            }
            if !silence.matching.is_empty() {
                note(format_args!(
                    "That is {} now.",
                    counted(seen.groups.len(), "group")
                ));
            }
        }
        Err(error) => note(format_args!(
            "It holds only for a watch that calls the cluster {cluster} too, since its id could not be read: {error}"
        )),
    }
    Ok(())
}

fn list(context: &Context) -> anyhow::Result<()> {
    let now = Timestamp::now();
    let silences = context.silences().list(now).map_err(Error::msg)?;
    if silences.is_empty() {
        note("Nothing is silenced. To silence a group, give --group and --for.");
        return Ok(());
    }
    let mut table = Table::new(&[">ID", "CLUSTER", "GROUPS", "UNTIL", ">LEFT", "REASON"]);
    for silence in silences {
        let (subject, left) = (silence.subject(), whole_span(silence.until.since(now)));
        let (id, until) = (silence.id.to_string(), silence.until.to_string());
        table.row([id, silence.cluster, subject, until, left, silence.reason]);
    }
    Ok(table.write(&mut io::stdout())?)
}
