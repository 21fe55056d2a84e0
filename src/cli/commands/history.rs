//! `lagtop history`: lag and incidents over time, from what the cluster remembers and what was kept.

use std::{
    collections::BTreeMap,
    io::{BufWriter, IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

use lagtop_client::cluster::Scope;
use lagtop_common::model::{
    GroupId, OFFSETS_TOPIC, Timestamp,
    human::{counted, exact, parse_span, span},
};
use lagtop_explain::{inquiry::Inquirer, report::history};
use lagtop_watch::{
    monitor::{
        Incident, MAX_GROUPS, MAX_POINTS, Period, Review, Settings, Store, Timeline, USUAL_SPAN,
        look_back, retrace,
    },
    past::Budget,
    reset::Entry,
};

use super::{
    as_of::{check_names, note_filter, only_kept, past_time},
    choosing::GroupFlags,
    watching::Watching,
};
use crate::cli::{Context, exit::Usage, note};

/// Asked nothing in particular, it lists the kept incidents of this long.
const LAST_NIGHT: Duration = Duration::from_hours(24);
const SHORTEST_STEP: Duration = Duration::from_secs(1);
const USUAL_COLUMNS: u16 = 80;
/// A post-mortem looks through so many of the period's newest changes.
const JOURNAL_ENTRIES: usize = 1_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    groups: GroupFlags,
    /// From this long ago, like 6h, or from a time, like 09:30 (UTC) [default: an hour before the end]
    #[arg(long, value_name = "SPAN|TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Up to this time [default: now]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    /// The time between two points [default: a round one, for up to 120 points]
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    step: Option<Duration>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    /// Charts and incidents on a terminal; when piped, the incidents, or the points of the chosen groups
    #[default]
    Table,
    /// The skeleton of a post-mortem: each incident's cause, waits and chart, and one timeline
    Markdown,
    Csv,
    Json,
}

impl Args {
    fn period(&self, now: Timestamp) -> Result<Period, Usage> {
        let time = |flag, text: &Option<String>| {
            (text.as_deref().map(|text| past_time(flag, text, now))).transpose()
        };
        let until = time("--until", &self.until)?.flatten();
        let end = until.unwrap_or(now);
        let since = time("--since", &self.since)?.map_or(end - USUAL_SPAN, |it| it.unwrap_or(now));
        if since >= end {
            return Err(Usage(format!(
                "--since ({since}) must be before the end ({end})"
            )));
        }
        let least = Duration::from_secs(end.since(since).as_secs().div_ceil(MAX_POINTS.into()));
        match self.step {
            Some(step) if step < least.max(SHORTEST_STEP) => Err(Usage(format!(
                "--step must be {}s or more here: points are at least {} apart, and a group has at most {}",
                least.max(SHORTEST_STEP).as_secs(),
                span(SHORTEST_STEP),
                exact(MAX_POINTS)
            ))),
            step => Ok(Period { since, until, step }),
        }
    }
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let period = args.period(Timestamp::now())?;
    let connection = context.connect().await?;
    let mut settings = Watching::default().settings(args.groups.scope(&connection), &context);
    settings.budget = Some(Budget::of_command(settings.past));
    let mut overview = settings.clone();
    if matches!(args.format, Format::Markdown) {
        // The rest is for a closer look at each incident.
        overview.past.max_fetch_mib -= settings.past.max_fetch_mib / 4;
        overview.past.max_lookups -= settings.past.max_lookups / 3;
    }
    let (mut timeline, failure) = match retrace(&*connection.cluster, &overview, period).await {
        Ok(timeline) => (timeline, None),
        Err(error) => {
            let Some(id) = context.last_id(&connection) else {
                return Err(error.into());
            };
            let mut timeline = Timeline::unanswered(period, id.clone());
            timeline.gaps.push(only_kept(&id, &error));
            (timeline, Some(error))
        }
    };
    let is_survey = args.groups.named.is_empty() && args.groups.matching.is_empty();
    let listed_since = match is_survey && args.since.is_none() {
        true => timeline.until - LAST_NIGHT,
        false => timeline.since,
    };
    let add = |store: Store| store.add_to_timeline(&mut timeline, &settings.scope, listed_since);
    let earlier = context.store().map_or(0, add);
    let is_empty = timeline.lines.is_empty() && timeline.incidents.is_empty();
    if let Some(error) = failure.filter(|_| is_empty && earlier == 0) {
        return Err(error.into());
    }
    let was_found = |id: &GroupId| {
        timeline.left_out > 0
            || timeline.lines.iter().any(|line| line.group == *id)
            || (timeline.incidents.iter()).any(|it| it.group.as_ref() == Some(id))
    };
    check_names(&args.groups.named, was_found, &*connection.cluster).await?;

    note_filter(&args.groups, &settings.scope, timeline.lines.is_empty());
    let mut out = BufWriter::new(std::io::stdout().lock());
    match args.format {
        Format::Json => history::write_json(&timeline, &mut out)?,
        Format::Csv => history::write_csv(&timeline, &mut out)?,
        Format::Markdown => {
            let inquirer = context.inquirer(&connection);
            if period.until.is_none() {
                explain_the_present(&mut timeline.incidents, &settings, &inquirer).await;
            }
            let reviews = review(&mut timeline, &settings, &inquirer).await;
            let journal = changes(&timeline, &context);
            history::write_markdown(&connection.name, &timeline, &reviews, &journal, &mut out)?;
        }
        Format::Table if is_empty => note("no groups found"),
        Format::Table if out.get_ref().is_terminal() => {
            let columns = crossterm::terminal::size().map_or(USUAL_COLUMNS, |(it, _)| it);
            history::write_charts(&timeline, columns.into(), &mut out)?;
        }
        Format::Table if is_survey => history::write_incidents(&timeline, &mut out)?,
        Format::Table => history::write_rows(&timeline, &mut out)?,
    }
    out.flush()?;
    if earlier > 0
        && args.since.is_none()
        && matches!(args.format, Format::Table | Format::Markdown)
    {
        let (incidents, days) = (
            counted(earlier, "earlier incident"),
            context.config.history.keep_days,
        );
        note(format_args!("{incidents} kept; --since {days}d lists all."));
    }
    for gap in &timeline.gaps {
        note(format_args!("lagtop: groups may be missing: {gap}"));
    }
    if timeline.left_out > 0 {
        let rest = counted(timeline.left_out, "group");
        note(format_args!(
            "lagtop: {rest} left out, beyond the first {MAX_GROUPS}; --group chooses"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Trouble that goes on gets the causes that `why` gives: only the present shows quotas, restores and brokers.
async fn explain_the_present(incidents: &mut [Incident], settings: &Settings, inquirer: &Inquirer) {
    let open = incidents.iter_mut();
    let open = open.filter(|it| it.end.is_none() && it.causes.is_empty());
    let mut open = BTreeMap::from_iter(open.filter_map(|it| Some((it.group.clone()?, it))));
    if open.is_empty() {
        return;
    }
    // The other half is for the charts.
    let whole = settings.budget.as_ref();
    let lookups = whole.map_or(0, |it| it.lookups() / 2);
    let budget = Budget::new(usize::MAX, lookups, Duration::ZERO).part_of(whole);
    let settings = Settings {
        scope: Scope::of(open.keys().cloned().collect(), vec![OFFSETS_TOPIC.into()]),
        budget: Some(budget.into()),
        ..settings.clone()
    };
    let inquirer = Inquirer {
        budget: settings.budget.clone(),
        ..inquirer.clone()
    };
    let view = look_back(&inquirer.cluster, &settings).await;
    let view = view.unwrap_or_default();
    let troubled = view.groups.iter().filter(|it| it.is_problem()).collect();
    for (group, diagnosis) in inquirer.explain(&view, troubled).await {
        if let Some(incident) = open.get_mut(&group) {
            incident.causes = diagnosis.to_keep();
        }
    }
}

/// An incident that has no cause yet gets those that can still be told.
async fn review(timeline: &mut Timeline, settings: &Settings, inquirer: &Inquirer) -> Vec<Review> {
    let mut reviews = timeline.review(&*inquirer.cluster, settings).await;
    for review in reviews
        .iter_mut()
        .filter(|it| it.incident.causes.is_empty())
    {
        if let Some((view, group)) = review.peak.as_ref().zip(review.group()) {
            let found = inquirer.explain(view, vec![group]).await;
            review.incident.causes = found.values().flat_map(|it| it.to_keep()).collect();
        }
    }
    reviews
}

fn changes(timeline: &Timeline, context: &Context) -> Vec<Entry> {
    let is_wanted =
        |it: &Entry| it.cluster_id.as_deref() == timeline.cluster_id() && it.at <= timeline.until;
    let (entries, problems) = match context.journal().list(JOURNAL_ENTRIES, is_wanted) {
        Ok(listing) => (listing.entries, listing.unreadable),
        Err(error) => (Vec::new(), vec![error.to_string()]),
    };
    for problem in problems {
        note(format_args!(
            "lagtop: offset changes may be missing: {problem}"
        ));
    }
    entries
}
