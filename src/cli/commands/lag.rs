//! `lagtop lag`: one report.

use std::{
    io::{BufWriter, Write},
    process::ExitCode,
};

use anyhow::bail;

use crate::{
    cli::{Context, note},
    common::model::{GroupId, TopicName, text::closest},
    watch::{
        cluster::{Cluster, Scope},
        lag::View,
        monitor::look,
        report::{Format, Report},
    },
};

const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this group; repeat it for several
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<GroupId>,
    /// Only this topic; repeat it for several
    #[arg(long = "topic", value_name = "TOPIC")]
    topics: Vec<TopicName>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Add the age of each oldest unread record, which costs a fetch
    #[arg(long)]
    age: bool,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let cluster = context.connect().await?.cluster;
    let scope = Scope {
        groups: (!args.groups.is_empty()).then(|| args.groups.clone()),
        topics: Some(args.topics.clone()),
    };
    let view = look(&*cluster, &scope, args.age).await?;
    check_names(&args, &view, &*cluster).await?;

    let report = Report::new(&view, &args.topics, args.age);
    if report.is_empty() && args.format == Format::Table {
        note(if args.topics.is_empty() {
            "no consumer groups"
        } else {
            "no group reads this topic"
        });
    } else {
        let mut out = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, std::io::stdout().lock());
        report.write(args.format, &mut out)?;
        out.flush()?;
    }
    for gap in &view.gaps {
        note(format_args!("lagtop: groups may be missing: {gap}"));
    }
    for sentence in report.left_unsaid(args.format) {
        note(format_args!("lagtop: {sentence}"));
    }
    // The process ends here, and freeing each row would only delay that.
    std::mem::forget(view);
    Ok(ExitCode::SUCCESS)
}

/// A mistyped name must not look like a group without lag.
async fn check_names(args: &Args, view: &View, cluster: &dyn Cluster) -> anyhow::Result<()> {
    let group = args.groups.iter().find(|id| view.group(id).is_none());
    let is_read = |name: &TopicName| {
        view.groups
            .iter()
            .flat_map(|group| &group.partitions)
            .any(|row| row.partition.topic == *name)
    };
    let topic = args
        .topics
        .iter()
        .find(|name| view.topics.iter().all(|topic| topic.name != **name) && !is_read(name));
    if group.is_none() && topic.is_none() {
        return Ok(());
    }
    let everything = cluster.snapshot(&Scope::default()).await?;
    let advice = |near: Option<&str>, list: &str| {
        near.map_or(format!("`lagtop {list}` lists them"), |near| {
            format!("did you mean {near}?")
        })
    };
    if let Some(group) = group {
        bail!(
            "there is no group {group}; {}",
            advice(
                closest(
                    group,
                    everything.groups.iter().map(|group| group.id.as_str())
                ),
                "lag"
            )
        );
    }
    if let Some(topic) = topic {
        bail!(
            "there is no topic {topic}; {}",
            advice(
                closest(topic, everything.topics.keys().map(TopicName::as_str)),
                "topic list"
            )
        );
    }
    Ok(())
}
