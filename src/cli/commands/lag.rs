//! `lagtop lag`: one report.

use std::{
    io::{BufWriter, Write},
    process::ExitCode,
};

use anyhow::bail;
use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::{EVENTS_TOPIC, OFFSETS_TOPIC, TopicName, text::closest};
use lagtop_explain::report::{Format, Report};
use lagtop_watch::{
    lag::View,
    monitor::{look, look_back_probing, tally},
};

use super::{as_of::check_names, choosing::GroupFlags, watching::Watching};
use crate::cli::{Context, allow_huge_pages, note};

const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    groups: GroupFlags,
    /// Only this topic; repeat it for several
    #[arg(long = "topic", value_name = "TOPIC")]
    topics: Vec<TopicName>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Add the age of each oldest unread record, and how long groups have been idle; it costs fetches
    #[arg(long)]
    age: bool,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    allow_huge_pages(true);
    let connection = context.connect().await?;
    let judges = args.age && matches!(args.format, Format::Table | Format::Json);
    let internal = [OFFSETS_TOPIC, EVENTS_TOPIC].into_iter().filter(|_| judges);
    let scope = Scope {
        topics: Some((args.topics.iter().cloned().chain(internal.map(Into::into))).collect()),
        ..args.groups.scope(&connection)
    };
    let (cluster, filter) = (connection.cluster, &scope.filter);
    let settings = Watching::default().settings(scope.clone(), &context);
    let view = if judges {
        look_back_probing(&cluster, &settings, true).await?
    } else if args.age || args.format == Format::Json {
        look(&*cluster, &scope, &settings.thresholds, args.age).await?
    } else {
        tally(&*cluster, &scope, &settings.thresholds).await?
    };
    check_names(&args.groups.named, |id| view.group(id).is_some(), &*cluster).await?;
    check_topics(&args, &view, &*cluster).await?;

    let report = Report::new(&view, &args.topics, args.age);
    let matches_none = view.groups.is_empty() && !filter.keeps_all();
    if matches_none {
        note(format_args!("lagtop: no group matches ({filter})"));
    } else if args.format == Format::Table && *filter != args.groups.filter() {
        note(format_args!("Groups, by config.toml: {filter}"));
    }
    if !report.is_empty() || args.format != Format::Table {
        let mut out = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, std::io::stdout().lock());
        report.write(args.format, &mut out)?;
        out.flush()?;
    } else if !matches_none {
        note(if args.topics.is_empty() {
            "no consumer groups"
        } else {
            "no group reads this topic"
        });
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
async fn check_topics(args: &Args, view: &View, cluster: &dyn Cluster) -> anyhow::Result<()> {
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
    let Some(topic) = topic else { return Ok(()) };
    let everything = cluster.snapshot(&Scope::default()).await?;
    match closest(topic, everything.topics.keys().map(TopicName::as_str)) {
        Some(near) => bail!("there is no topic {topic}; did you mean {near}?"),
        None => bail!("there is no topic {topic}; `lagtop topic list` lists them"),
    }
}
