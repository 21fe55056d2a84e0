//! `lagtop why`: who is in trouble, since when, and why; or who was, at a past time.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::ensure;
use futures_util::{StreamExt, stream::FuturesUnordered};
use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::{
    GroupId, OFFSETS_TOPIC, Timestamp,
    human::{parse_span, span},
};
use lagtop_explain::{
    cause::is_worth_a_case,
    inquiry::Inquirer,
    report::why::{DeadLetters, Why, write_json, write_markdown},
};
use lagtop_watch::{
    lag::{GroupView, Verdict, View},
    monitor::{Monitor, Period, Settings, Timeline, look_at, look_back, look_back_lately, retrace},
    past::{Budget, Limits, moment::Blank},
    reset::redrive,
};

use super::{
    as_of::{check_names, note_filter, only_kept, past_time},
    choosing::GroupFlags,
    watching::Watching,
};
use crate::cli::{Connection, Context, exit, note};

const MAX_CHARTS: usize = 10;
/// A chart shows twice the time that the trouble has lasted, within these limits.
const CHART_SPANS: (Duration, Duration) = (Duration::from_mins(5), Duration::from_hours(24));

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    groups: GroupFlags,
    /// Answer for a past time, like 14:02 or "2h ago"; UTC unless it ends with a zone or "local"
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: Option<String>,
    /// Watch for this long first, which tells more where the cluster hides its commits
    #[arg(long, value_name = "SPAN", value_parser = parse_span, conflicts_with = "at")]
    observe: Option<Duration>,
    /// The form of the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Quote keys and values in Markdown too, which otherwise only describes records
    #[arg(long)]
    show_records: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// For a ticket: adds offsets and a chart
    Markdown,
    Json,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let at = args.at.as_deref();
    let at = at.map(|text| past_time("--at", text, Timestamp::now()));
    let at = at.transpose()?.flatten();
    let clusters = context.each_cluster()?;
    if let [only] = &clusters[..] {
        let mut text = Vec::new();
        let outcome = answer(&args, at, only, &mut text).await;
        print(&text)?;
        return outcome.map(|()| ExitCode::SUCCESS);
    }
    // Each is printed as it comes, so that a cluster that is down delays no other.
    let ask = async |context: &Context| {
        let mut text = Vec::new();
        let outcome = answer(&args, at, context, &mut text).await;
        (context.options.cluster.concat(), text, outcome)
    };
    let mut answers = FuturesUnordered::from_iter(clusters.iter().map(ask));
    let (mut status, mut gap) = (ExitCode::SUCCESS, "");
    while let Some((name, text, outcome)) = answers.next().await {
        if !text.is_empty() {
            print(&[gap.as_bytes(), &text].concat())?;
            gap = if args.format == Format::Json {
                ""
            } else {
                "\n"
            };
        }
        if let Err(error) = outcome {
            let (error, about) = (format!("{error:#}"), format!("cluster {name}: "));
            note(format_args!(
                "lagtop: {about}{}",
                error.trim_start_matches(&about)
            ));
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn print(text: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text)?;
    out.flush()
}

/// For one cluster. It may write something, and fail nevertheless.
async fn answer(
    args: &Args,
    at: Option<Timestamp>,
    context: &Context,
    out: &mut Vec<u8>,
) -> anyhow::Result<()> {
    let connection = match args.observe {
        Some(_) => context.connect_to_watch().await?,
        None => context.connect().await?,
    };
    let (cluster, named) = (&connection.cluster, &args.groups.named);
    let mut settings = Watching::default()
        .settings(args.groups.scope(&connection), context)
        .for_causes();
    settings.budget = Some(Budget::of_command(settings.past));
    // The verdicts would read as far back as they may, and leave nothing for causes and charts.
    settings.past.max_fetch_mib -= settings.past.max_fetch_mib / 4;
    let (view, blanks, ended) = match at {
        Some(at) => {
            let (view, blanks) = rebuild(at, &connection, &settings, context).await?;
            (Arc::new(view), Some(blanks), Vec::new())
        }
        None => {
            let (view, ended) = look_back_lately(cluster, &settings).await?;
            (Arc::new(view), None, ended)
        }
    };
    let is_blank = |id: &GroupId| blanks.as_ref().is_some_and(|it| it.contains_key(id));
    check_names(
        named,
        |id| view.group(id).is_some() || is_blank(id),
        &**cluster,
    )
    .await?;
    let view = match args.observe {
        Some(time) => watch_on(view, time, cluster, &settings).await?,
        None => view,
    };

    note_filter(
        &args.groups,
        &settings.scope,
        view.groups.is_empty() && blanks.iter().all(|it| it.is_empty()),
    );
    let is_asked = |it: &&GroupView| is_worth_a_case(it) || named.contains(&it.id);
    // Whoever should write a silent topic is seldom among the groups that were chosen.
    let is_narrow = settings.scope.groups.is_some() || !settings.scope.filter.keeps_all();
    let is_starved = |it: &GroupView| {
        it.upstream.is_empty()
            && (it.verdict == Verdict::Starved
                || (named.contains(&it.id) && !it.silences.is_empty()))
    };
    let mut whole = view.clone();
    if at.is_none() && is_narrow && view.groups.iter().any(is_starved) {
        let all = Settings {
            scope: Scope::default(),
            ..settings.clone()
        };
        whole = look_back(cluster, &all).await.map_or(whole, Arc::new);
    }
    let asked = whole
        .groups
        .iter()
        .filter(|it| view.group(&it.id).is_some());
    let asked = asked.filter(is_asked).collect();
    let inquirer = Inquirer {
        budget: settings.budget.clone(),
        ..context.inquirer(&connection)
    };
    let diagnoses = inquirer.explain(&whole, asked).await;
    let waiting = match at {
        None => redrive::survey_for(&**cluster, &view, &settings.scope).await,
        Some(_) => Vec::new(),
    };
    let mut why = Why::new(&connection.name, &view, blanks.as_ref(), named, &diagnoses);
    why.dead_letters = DeadLetters {
        topics: &waiting,
        flags: &inquirer.flags,
        now: view.taken_at,
    };
    why.ended = &ended;
    match args.format {
        Format::Text => why.write_text(out)?,
        Format::Json => write_json(&why, out)?,
        Format::Markdown => {
            let charts = charts(&why.listed, view.taken_at, at, &**cluster, &settings).await;
            write_markdown(&why, charts.as_ref(), args.show_records, out)?;
        }
    }
    if args.format == Format::Json {
        for gap in &view.gaps {
            note(format_args!(
                "lagtop: groups may be missing on {}: {gap}",
                connection.name
            ));
        }
    }
    ensure!(
        why.has_answer(),
        "nothing is known of that time; `lagtop history` shows how far back the cluster remembers"
    );
    Ok(())
}

/// From kept history alone, if the cluster does not answer.
async fn rebuild(
    at: Timestamp,
    connection: &Connection,
    settings: &Settings,
    context: &Context,
) -> anyhow::Result<(View, BTreeMap<GroupId, Blank>)> {
    let store = settings.store.as_ref();
    let error = match look_at(&*connection.cluster, settings, store, at).await {
        Ok(rebuilt) => return Ok(rebuilt),
        Err(error) => error,
    };
    let (mut view, mut blanks) = (View::default(), BTreeMap::new());
    if let Some((store, id)) = store.zip(context.last_id(connection)) {
        view.gaps.push(only_kept(&id, &error));
        (view.taken_at, view.cluster_id, view.past) = (at, Some(id), Some(Default::default()));
        store.add_to_moment(&mut view, &mut blanks, &settings.scope);
    }
    ensure!(!view.groups.is_empty(), error);
    Ok((view, blanks))
}

async fn watch_on(
    mut view: Arc<View>,
    time: Duration,
    cluster: &Arc<dyn Cluster>,
    settings: &Settings,
) -> anyhow::Result<Arc<View>> {
    if time.is_zero() {
        return Ok(view);
    }
    let mut interrupted = std::pin::pin!(exit::interrupted()?);
    note(format_args!(
        "Watching for {}; Ctrl-C answers now.",
        span(time)
    ));
    let monitor = Monitor::watch(
        cluster.clone(),
        Settings {
            budget: None,
            ..settings.clone()
        },
    );
    let (mut feed, began) = (monitor.feed(), tokio::time::Instant::now());
    loop {
        tokio::select! {
            changed = feed.changed() => changed?,
            () = &mut interrupted => return Ok(view),
        }
        let latest = feed.borrow_and_update().clone();
        // Its first views know less than the one in hand.
        if latest.reading_past && latest.error.is_none() || latest.polls < 2 {
            continue;
        }
        view = latest.view.unwrap_or(view);
        if began.elapsed() >= time {
            if let Some(error) = latest.error {
                note(format_args!(
                    "lagtop: this is as of the last poll that succeeded: {error}"
                ));
            }
            return Ok(view);
        }
    }
}

/// Charts are an extra, with a quarter of the limits: without them the answer still stands.
async fn charts(
    groups: &[&GroupView],
    end: Timestamp,
    until: Option<Timestamp>,
    cluster: &dyn Cluster,
    settings: &Settings,
) -> Option<Timeline> {
    let groups = &groups[..groups.len().min(MAX_CHARTS)];
    let lasted = groups.first()?.trouble_began().map(|it| end.since(it.at));
    let shown = lasted.unwrap_or_default().saturating_mul(2);
    let period = Period {
        since: end - shown.clamp(CHART_SPANS.0, CHART_SPANS.1),
        until,
        step: None,
    };
    let settings = Settings {
        scope: Scope {
            groups: Some(groups.iter().map(|group| group.id.clone()).collect()),
            topics: Some(vec![OFFSETS_TOPIC.into()]),
            ..settings.scope.clone()
        },
        past: Limits {
            max_fetch_mib: settings.past.max_fetch_mib.div_ceil(4),
            max_lookups: settings.past.max_lookups / 4,
        },
        ..settings.clone()
    };
    let timeline = retrace(cluster, &settings, period).await;
    timeline
        .inspect_err(|error| note(format_args!("lagtop: no charts: {error}")))
        .ok()
}
