//! `lagtop reset`: the reset flags of `kafka-consumer-groups`, and a few more.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context as _, anyhow, bail};
use lagtop_client::cluster::{GroupFilter, Scope};
use lagtop_common::model::{
    GroupId, OFFSETS_TOPIC, Offset, Timestamp, Unknown,
    human::{counted, parse_span},
};
use lagtop_watch::reset::{
    Action, Mode, Plan, Request, Selection, SourceGroup, Target, TopicSelection, keeps_offsets,
    name_some, offsets_csv, offsets_csv::OffsetFile, typed,
};

use super::choosing::GroupFlags;
use crate::cli::{
    Connection, Context, change,
    change::{ChangeFlags, MetadataFlag},
    exit::Usage,
    note,
};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["group", "match", "all_groups"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    groups: GroupFlags,
    /// Every consumer group
    #[arg(long, conflicts_with_all = ["group", "match"])]
    all_groups: bool,
    /// A topic, or some of its partitions, like orders:0,1; may be repeated
    #[arg(long, value_name = "TOPIC[:P,..]", value_parser = typed::topic, conflicts_with = "from_file")]
    topic: Vec<TopicSelection>,
    /// Every partition that the group has committed to or is assigned
    #[arg(long, conflicts_with = "topic")]
    all_topics: bool,
    /// Print the new offsets as CSV, for --from-file here or in Kafka's tool
    #[arg(long)]
    export: bool,
    /// Taken so that a command line of Kafka's tool can be pasted.
    #[arg(long, hide = true)]
    reset_offsets: bool,
    #[command(flatten)]
    metadata: MetadataFlag,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    change: ChangeFlags,
}

/// The destinations that go with no other.
const HERE: [&str; 9] = [
    "to_earliest",
    "to_latest",
    "to_current",
    "to_offset",
    "shift_by",
    "to_datetime",
    "by_duration",
    "as_of",
    "from_file",
];

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = true)]
#[command(group = clap::ArgGroup::new("here").args(HERE).conflicts_with_all(["from_cluster", "from_group"]))]
#[command(next_help_heading = "Where to")]
struct Destination {
    /// The oldest record still held
    #[arg(long)]
    to_earliest: bool,
    /// The log end, skipping all that is unread
    #[arg(long)]
    to_latest: bool,
    /// Where the group is; with --export, a backup
    #[arg(long)]
    to_current: bool,
    /// This offset, or the nearest that the log has
    #[arg(long, value_name = "OFFSET", value_parser = typed::shift, allow_hyphen_values = true)]
    to_offset: Option<Offset>,
    /// Forward by this many offsets, or back if negative
    #[arg(long, value_name = "N", value_parser = typed::shift, allow_hyphen_values = true)]
    shift_by: Option<i64>,
    /// A time, like "2026-01-31 12:00", 14:30 or "1h ago"; UTC unless it says otherwise
    #[arg(long, value_name = "TIME", value_parser = time)]
    to_datetime: Option<Timestamp>,
    /// This long ago, like 1h or PT15M
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    by_duration: Option<Duration>,
    /// Where the group's own commits stood at this time; refused unless that is known for certain
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Timestamp>,
    /// The offsets in a CSV file; - is standard input
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Where another group is
    #[arg(long, value_name = "GROUP")]
    from_group: Option<GroupId>,
    /// At the records where the group, or --from-group, is on a cluster that this one mirrors
    #[arg(long, value_name = "NAME")]
    from_cluster: Option<String>,
}

fn time(text: &str) -> Result<Timestamp, String> {
    typed::time(text, Timestamp::now())
}

impl Destination {
    /// `None` for a file.
    fn target(&self) -> Option<Target> {
        let ago = |span| Timestamp::now() - span;
        (self.to_earliest.then_some(Target::Earliest))
            .or(self.to_latest.then_some(Target::Latest))
            .or(self.to_current.then_some(Target::Current))
            .or(self.to_offset.map(Target::Offset))
            .or(self.shift_by.map(Target::Shift))
            .or(self
                .to_datetime
                .or(self.by_duration.map(ago))
                .map(Target::Time))
            .or(self.as_of.map(Target::AsOf))
            .or(self.from_group.clone().map(Target::Group))
    }
}

pub async fn run(mut args: Args, context: Context) -> anyhow::Result<ExitCode> {
    args.groups.named.sort();
    args.groups.named.dedup();
    let needs_scope = args.to.from_file.is_none()
        && args.to.from_group.is_none()
        && args.to.from_cluster.is_none();
    if needs_scope && args.topic.is_empty() && !args.all_topics {
        return Err(Usage("say which partitions, with --topic or --all-topics".to_owned()).into());
    }
    let mut connection = context.connect().await?;
    let mut gaps = Vec::new();
    let mut requests = match (&args.to.from_file, args.to.target()) {
        _ if let Some(name) = &args.to.from_cluster => {
            let source = context.connect_to(name).await?;
            connection.changer = connection.changer.moving_from(source.cluster.clone());
            let target = |group: &GroupId| {
                Target::Cluster(SourceGroup {
                    cluster: name.clone(),
                    group: args.to.from_group.as_ref().unwrap_or(group).clone(),
                    waits: matches!(args.change.mode(), Mode::WhenEmpty { .. }),
                })
            };
            // Patterns choose among the groups that are to come.
            resets(&args, target, &source, &mut gaps).await?
        }
        (Some(path), _) => read_file(path)
            .and_then(|file| imports(file, &args.groups))
            .with_context(|| format!("cannot use {}", path.display()))?,
        (None, Some(target)) => resets(&args, |_| target.clone(), &connection, &mut gaps).await?,
        (None, None) => unreachable!("the parser requires one destination"),
    };
    for request in &mut requests {
        request.keeps_metadata = args.metadata.keep_metadata;
    }
    let names_groups = args.groups.named.len() != 1 || !args.groups.are_all_named();
    let export = move |plans: &[Plan]| {
        offsets_csv::write(plans.iter().flat_map(|plan| {
            let group = names_groups.then_some(&plan.group);
            let steps = plan.steps.iter();
            steps.filter_map(move |step| Some((group, &step.partition, step.new_offset()?)))
        }))
    };
    let export = args.export.then_some(&export as _);
    let status = change::run_showing(&connection, requests, &args.change, export).await?;
    match gaps.first() {
        Some(gap) => bail!("the export may lack some groups: {gap}"),
        None => Ok(status),
    }
}

/// A backup goes on without the groups that cannot be listed, and `gaps` gets the reasons.
async fn resets(
    args: &Args,
    target: impl Fn(&GroupId) -> Target,
    connection: &Connection,
    gaps: &mut Vec<String>,
) -> anyhow::Result<Vec<Request>> {
    let selection = match args.topic.is_empty() {
        true => Selection::Group,
        false => Selection::Topics(args.topic.clone()),
    };
    let mut groups = args.groups.named.clone();
    if !args.groups.are_all_named() {
        let scope = Scope {
            topics: Some(vec![OFFSETS_TOPIC.into()]),
            ..args.groups.scope(connection)
        };
        let snapshot = connection.cluster.snapshot(&scope).await?;
        let is_backup = args.export && !args.change.execute && !snapshot.groups.is_empty();
        if let Some(gap) = snapshot.gaps.first().filter(|_| !is_backup) {
            bail!("cannot list every group: {gap}");
        }
        if snapshot.unknown_topics.get(OFFSETS_TOPIC) == Some(&Unknown::Missing) {
            note(format_args!(
                "warning: the cluster shows no {OFFSETS_TOPIC}; if it is Event Hubs, \
                 it does not list stopped groups, so name those with --group"
            ));
        }
        *gaps = snapshot.gaps;
        let all = snapshot.groups.into_iter().filter(|group| {
            let has_nothing = group.commits.is_empty() && group.unknown.is_none();
            keeps_offsets(&group.kind) && !(has_nothing && selection == Selection::Group)
        });
        groups.extend(all.map(|group| group.id));
        groups.sort();
        groups.dedup();
        if !scope.filter.keeps_all() {
            say_matched(&groups, &scope.filter)?;
        }
        anyhow::ensure!(
            !groups.is_empty(),
            "{} has no groups with offsets",
            connection.name
        );
    }
    let request = |group: &GroupId| {
        Request::new(
            group.clone(),
            Action::Reset(selection.clone(), target(group)),
        )
    };
    Ok(groups.iter().map(request).collect())
}

fn say_matched(groups: &[GroupId], filter: &GroupFilter) -> anyhow::Result<()> {
    anyhow::ensure!(
        !groups.is_empty(),
        "no group with offsets matches ({filter})"
    );
    let (count, names) = (counted(groups.len(), "group"), name_some(groups.iter()));
    note(format_args!("{count} matched ({filter}): {names}."));
    Ok(())
}

fn read_file(path: &Path) -> anyhow::Result<OffsetFile> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut bytes = Vec::new();
    source
        .take(offsets_csv::MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    offsets_csv::read(&bytes).map_err(|why| anyhow!(why))
}

/// The file names its groups outright, so `config.toml` hides none of them.
fn imports(mut file: OffsetFile, flags: &GroupFlags) -> anyhow::Result<Vec<Request>> {
    let (mut groups, filter) = (flags.named.clone(), flags.filter());
    if !flags.are_all_named() && !filter.keeps_all() {
        anyhow::ensure!(
            !file.contains_key(&None),
            "it has no group column, so it needs exactly one --group"
        );
        file.retain(|id, _| id.as_ref().is_some_and(|id| filter.keeps(id)));
        groups.extend(
            file.keys()
                .flatten()
                .filter(|id| !flags.named.contains(id))
                .cloned(),
        );
        say_matched(&groups, &filter)?;
    }
    let import = |group, offsets| Request::new(group, Action::Import(offsets));
    match (file.remove(&None), &groups[..]) {
        (Some(offsets), [group]) => Ok(vec![import(group.clone(), offsets)]),
        (Some(_), _) => bail!("it has no group column, so it needs exactly one --group"),
        (None, []) => {
            let named = file.into_iter();
            Ok(named
                .filter_map(|(group, offsets)| Some(import(group?, offsets)))
                .collect())
        }
        (None, groups) => {
            let hint = match file.contains_key(&Some("".into())) {
                true => {
                    "; an empty first cell is the group named \"\", so delete that column if it is a margin"
                }
                false => "",
            };
            let rows_of = |group: &GroupId| match file.remove(&Some(group.clone())) {
                Some(offsets) => Ok(import(group.clone(), offsets)),
                None => {
                    bail!("it has four columns, and no row starts with the group {group}{hint}")
                }
            };
            let requests = groups.iter().map(rows_of).collect::<anyhow::Result<_>>()?;
            if let Some(Some(first)) = file.keys().next() {
                let others = counted(file.len(), "other group");
                note(format_args!(
                    "warning: the file's rows for {others} are left out, such as {first}"
                ));
            }
            Ok(requests)
        }
    }
}
