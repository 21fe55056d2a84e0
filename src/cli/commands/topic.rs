//! `lagtop topic`: create, list and delete.

use std::process::ExitCode;

use anyhow::{Context as _, bail};
use lagtop_client::cluster::{NewTopic, Scope};
use lagtop_common::model::{Snapshot, TopicName, TopicPartition, TopicSnapshot, human::counted};
use lagtop_explain::report::Table;
use lagtop_watch::reset::{TopicSelection, select_topics};

use crate::cli::{Connection, Context, change, note};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Create a topic
    Create {
        /// The new topic's name
        name: TopicName,
        /// How many partitions it has [default: the cluster's]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
        partitions: Option<i32>,
        /// How many brokers hold each [default: the cluster's]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i16).range(1..))]
        replication_factor: Option<i16>,
        /// A setting, like retention.ms=60000; may be repeated
        #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
        config: Vec<(String, String)>,
    },
    /// List the topics
    List {
        /// Include internal topics
        #[arg(long)]
        all: bool,
    },
    /// Delete a topic with its records and all offsets on it; a dry run unless --execute
    Delete {
        /// The topic's name
        name: TopicName,
        /// Delete it, which cannot be undone
        #[arg(long)]
        execute: bool,
        /// The topic's name, for a protected cluster; a terminal asks for it
        #[arg(long, value_name = "TOPIC")]
        confirm: Option<String>,
    },
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Create {
            name,
            partitions,
            replication_factor,
            config: configs,
        } => {
            let topic = NewTopic {
                name,
                partitions,
                replication_factor,
                configs,
            };
            create(&context.connect_to_write().await?, &topic).await?;
        }
        Command::List { all } => list(&context.connect().await?, all).await?,
        Command::Delete {
            name,
            execute,
            confirm,
        } => {
            delete(
                &context.connect().await?,
                &name,
                execute,
                confirm.as_slice(),
            )
            .await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn create(connection: &Connection, topic: &NewTopic) -> anyhow::Result<()> {
    let name = &topic.name;
    let created = connection.cluster.create_topic(topic).await?;
    created.with_context(|| format!("cannot create topic {name}"))?;
    note(format_args!("Created topic {name} on {}.", connection.name));
    Ok(())
}

async fn list(connection: &Connection, all: bool) -> anyhow::Result<()> {
    let snapshot = look(connection, None).await?;
    let mut table = Table::new(&["TOPIC", ">PARTITIONS", ">OFFSETS"]);
    for (name, topic) in snapshot
        .topics
        .iter()
        .filter(|(_, topic)| all || !topic.internal)
    {
        let offsets = offsets(topic).map_or_else(|| "-".to_owned(), |count| count.to_string());
        table.row([name.as_str(), &topic.partitions.len().to_string(), &offsets]);
    }
    Ok(table.write(&mut std::io::stdout().lock())?)
}

async fn delete(
    connection: &Connection,
    name: &TopicName,
    execute: bool,
    confirm: &[String],
) -> anyhow::Result<()> {
    let whole = TopicSelection {
        topic: name.clone(),
        partitions: None,
    };
    let (partitions, snapshot) = find(connection, &whole).await?;
    let topic = &snapshot.topics[name];
    if topic.internal {
        bail!("{name} is an internal topic, which the cluster needs");
    }
    let held = offsets(topic).map_or_else(
        || "its records".to_owned(),
        |count| format!("up to {}", counted(count, "record")),
    );
    note(format_args!(
        "On {}: delete topic {name}, with {}, {held} and every group's offsets on it. This cannot be undone.",
        connection.name,
        counted(partitions.len(), "partition")
    ));
    if !execute {
        note("Dry run: nothing was changed. Add --execute to delete it.");
        return Ok(());
    }
    change::confirm(connection.changer.guards(), name, confirm)?;
    let deleted = connection.cluster.delete_topic(name).await?;
    deleted.with_context(|| format!("cannot delete topic {name}"))?;
    note(format_args!("Deleted topic {name}."));
    Ok(())
}

/// Offsets between start and end, if every partition is known. Compaction and transaction markers
/// leave fewer records than that.
fn offsets(topic: &TopicSnapshot) -> Option<u64> {
    let bounds = topic.partitions.iter().map(|bounds| bounds.as_ref().ok());
    bounds
        .map(|bounds| Some(bounds?.end.abs_diff(bounds?.start)))
        .try_fold(0, |sum: u64, held| sum.checked_add(held?))
}

/// One topic, or all of them.
pub(super) async fn look(
    connection: &Connection,
    topic: Option<&TopicName>,
) -> anyhow::Result<Snapshot> {
    let scope = Scope {
        groups: Some(Vec::new()),
        topics: topic.map(|topic| vec![topic.clone()]),
        ..Scope::default()
    };
    Ok(connection.cluster.snapshot(&scope).await?)
}

/// The chosen partitions, which must exist, and a snapshot that has their topic.
pub(super) async fn find(
    connection: &Connection,
    chosen: &TopicSelection,
) -> anyhow::Result<(Vec<TopicPartition>, Snapshot)> {
    let mut snapshot = look(connection, Some(&chosen.topic)).await?;
    if !snapshot.topics.contains_key(&chosen.topic) {
        snapshot.topics = look(connection, None).await?.topics;
    }
    Ok((
        select_topics(std::slice::from_ref(chosen), &snapshot)?,
        snapshot,
    ))
}
