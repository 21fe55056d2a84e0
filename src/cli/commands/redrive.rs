//! `lagtop redrive`: send dead letters back to their topics, once.

use std::{
    num::{NonZeroU32, NonZeroU64},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::bail;
use indicatif::{ProgressBar, ProgressFinish};
use lagtop_client::cluster::Glob;
use lagtop_common::model::{Timestamp, human::counted};
use lagtop_explain::report::Table;
use lagtop_watch::reset::{
    TopicSelection, Tracker,
    redrive::{Choice, Fate, NO_SOURCE, Redrive, Tally},
};

use super::{as_of::past_time, topic};
use crate::cli::{Context, change, exit::Interruptions, note};

/// With `--execute` the preview reads only this much, so that a large topic is not read twice.
const BRIEF_PREVIEW_BYTES: usize = 16 << 20;
/// How often progress is written where there is no terminal.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The topic that holds the dead letters
    #[arg(long, value_name = "DEAD_LETTERS")]
    topic: String,
    /// Where letters go whose headers name no source
    #[arg(long, value_name = "TOPIC")]
    to: Option<String>,
    /// Only those whose exception matches, with or without its package, like '*Timeout*'
    #[arg(long, value_name = "GLOB")]
    error: Option<Glob>,
    /// Only those stamped at or after this time, like 14:02 or "2h ago"
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Only the oldest N
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU64>,
    /// Send at most N a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Also send those that were sent before, and those that are held for coming back three times
    #[arg(long)]
    again: bool,
    /// Send them, which cannot be undone
    #[arg(long)]
    execute: bool,
    /// Only preview it, which is the default
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// The dead-letter topic's name, for a protected cluster; a terminal asks for it
    #[arg(long, value_name = "TOPIC")]
    confirm: Option<String>,
}

pub async fn run(args: Args, context: Context) -> anyhow::Result<ExitCode> {
    let now = Timestamp::now();
    let since = args.since.map(|text| past_time("--since", &text, now));
    let choice = Choice {
        topic: args.topic.into(),
        to: args.to.map(Into::into),
        error: args.error,
        since: since.transpose()?.map(|time| time.unwrap_or(now)),
        count: args.count.map(Into::into),
        rate: args.rate,
        again: args.again,
    };
    let connection = context.connect().await?;
    let (changer, name) = (&connection.changer, choice.topic.clone());
    if args.execute {
        changer.guards().allow_writing()?;
    }
    let whole = TopicSelection {
        topic: name.clone(),
        partitions: None,
    };
    topic::find(&connection, &whole).await?;
    let is_brief = args.execute && !changer.guards().protected;
    let budget_bytes = if is_brief {
        BRIEF_PREVIEW_BYTES
    } else {
        usize::MAX
    };
    let tracker = Tracker::default();
    let plan = showing(
        &tracker,
        changer.plan_redrive(choice, budget_bytes, &tracker),
    )
    .await?;
    note(format_args!(
        "On {}: {}",
        connection.name,
        plan.choice.summary()
    ));
    show(&plan)?;
    let stays = plan
        .account
        .tally
        .letters(|it| matches!(it, Fate::Stays(_)))
        > 0;
    if !plan.has_work() {
        note("Nothing to send.");
        return Ok(ExitCode::from(u8::from(args.execute && stays)));
    } else if !args.execute {
        let letters = counted(plan.account.tally.letters(Fate::goes), "letter");
        match changer.guards().allow_writing() {
            Ok(()) => note(format_args!(
                "Dry run: nothing was sent. Add --execute to send {letters}."
            )),
            Err(refusal) => note(format_args!("Dry run: nothing was sent, and {refusal}.")),
        }
        return Ok(ExitCode::SUCCESS);
    }

    let typed = change::confirm(changer.guards(), &name, args.confirm.as_slice())?;
    let (tracker, mut interruptions) = (Tracker::default(), Interruptions::catch()?);
    let interrupted = async {
        interruptions.next().await;
        tracker.cancel();
        interruptions.next().await;
    };
    let sending = showing(
        &tracker,
        changer.redrive(&plan, typed.as_deref(), &tracker, note),
    );
    let (applied, account) = tokio::select! {
        done = sending => done?,
        () = interrupted => bail!("stopped in the middle of a batch; run it again to send the rest"),
    };
    let told = plan.account.staying(&name);
    account
        .staying(&name)
        .iter()
        .filter(|it| !told.contains(it))
        .for_each(note);
    note(format_args!(
        "Change {}: {}.",
        applied.entry.id,
        applied.entry.result()
    ));
    applied.journal_error.iter().for_each(note);
    Ok(ExitCode::from(u8::from(!applied.succeeded())))
}

fn show(plan: &Redrive) -> anyhow::Result<()> {
    let tally = &plan.account.tally;
    let (rows, mut table) = (tally.rows(Timestamp::now()), Table::new(&Tally::HEADINGS));
    if !rows.is_empty() {
        rows.into_iter().for_each(|row| table.row(row));
        let mut text = Vec::new();
        table.write(&mut text)?;
        change::print(&String::from_utf8_lossy(&text))?;
    }
    plan.preview().iter().for_each(note);
    for (fate, advice) in [
        (
            Fate::Stays(NO_SOURCE.into()),
            "--to names a topic for the letters without a source.",
        ),
        (
            Fate::Held,
            "--again sends those that are held, but also those that were sent before.",
        ),
        (
            Fate::GoesAgain,
            "Each run with --again sends them all again, also after one that was cut short.",
        ),
    ] {
        if tally.letters(|it| *it == fate) > 0 {
            note(advice);
        }
    }
    Ok(())
}

/// Runs `work` with its progress on a spinner, or without a terminal on a line now and then.
async fn showing<T>(tracker: &Tracker, work: impl Future<Output = T>) -> T {
    let (mut work, mut updates) = (std::pin::pin!(work), tracker.progress());
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let mut told_at = Instant::now();
    loop {
        tokio::select! {
            done = &mut work => return done,
            Ok(()) = updates.changed() => {}
        }
        let line = updates.borrow_and_update().to_string();
        if spinner.is_hidden() && told_at.elapsed() >= PROGRESS_INTERVAL {
            told_at = Instant::now();
            note(&line);
        }
        spinner.set_message(line);
        spinner.tick();
    }
}
