//! The commands, one file each.

mod abort;
mod as_of;
mod check;
pub mod choosing;
mod commit;
mod completions;
mod consume;
pub mod dashboard;
mod delete_group;
mod delete_offsets;
mod demo;
mod export;
mod history;
mod journal;
mod lag;
mod limits;
mod man;
mod produce;
mod record;
mod redrive;
mod replay;
mod reset;
mod serve;
mod silence;
mod skip;
mod topic;
mod undo;
mod verify;
mod wait;
mod watch;
mod watching;
mod why;

use std::process::ExitCode;

use super::{Context, options};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Open the dashboard on a throw-away engine with live producers and consumers
    #[command(args(options::only(&["read_only", "verbose"])))]
    Demo(demo::Args),
    /// Run the engine without a screen
    #[command(args(options::serving()))]
    Serve(serve::Args),
    /// Print one report of consumer lag
    #[command(args(options::connecting()))]
    Lag(lag::Args),
    /// Say which groups are in trouble, since when, and on what evidence
    #[command(args(options::staying()))]
    Why(why::Args),
    /// List incidents, and show lag over time
    #[command(args(options::connecting()))]
    History(history::Args),
    /// Move a group's offsets; a dry run unless --execute
    #[command(args(options::connecting()))]
    Reset(reset::Args),
    /// Set the offset of one partition; a dry run unless --execute
    #[command(args(options::connecting()))]
    Commit(commit::Args),
    /// Move a group past records it cannot process; a dry run unless --execute
    #[command(args(options::connecting()))]
    Skip(skip::Args),
    /// Delete a group's offsets for some topics; a dry run unless --execute
    #[command(args(options::connecting()))]
    DeleteOffsets(delete_offsets::Args),
    /// Delete a group and its offsets; a dry run unless --execute
    #[command(args(options::connecting()))]
    DeleteGroup(delete_group::Args),
    /// End the transaction that blocks a partition; a dry run unless --execute
    #[command(args(options::connecting()))]
    Abort(abort::Args),
    /// Send dead letters back to their topics, once; a dry run unless --execute
    #[command(args(options::writing()))]
    Redrive(redrive::Args),
    /// List past offset changes, or export one
    #[command(args(options::connecting()))]
    Journal(journal::Args),
    /// Take back an offset change; a dry run unless --execute
    #[command(args(options::connecting()))]
    Undo(undo::Args),
    /// Create, list and delete topics
    #[command(args(options::writing()))]
    Topic(topic::Args),
    /// Write lines from standard input to a topic
    #[command(args(options::writing()))]
    Produce(produce::Args),
    /// Print a topic's records as lines
    #[command(args(options::staying()))]
    Consume(consume::Args),
    /// Exit 0 if a group is within its limits, 1 if not, 3 if that cannot be told
    #[command(args(options::connecting()))]
    Check(check::Args),
    /// Wait until a group is within its limits
    #[command(args(options::staying()))]
    Wait(wait::Args),
    /// Announce incidents and keep history, without a screen
    #[command(args(options::staying()))]
    Watch(watch::Args),
    /// Keep groups from paging for a time, or list the silences
    #[command(args(options::connecting()))]
    Silence(silence::Args),
    /// Serve Prometheus metrics
    #[command(args(options::staying()))]
    Export(export::Args),
    /// Record what the dashboard would show to a file
    #[command(args(options::staying()))]
    Record(record::Args),
    /// Open a recording in the dashboard
    Replay(replay::Args),
    /// Check a data folder for damage
    #[command(args(options::only(&["read_only", "data_dir"])))]
    Verify(verify::Args),
    /// Print shell completions
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
}

impl Command {
    pub fn has_screen(&self) -> bool {
        matches!(self, Self::Demo(_) | Self::Replay(_))
    }

    pub async fn run(self, context: Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args, context).await,
            Self::Serve(args) => serve::run(args, context).await,
            Self::Lag(args) => lag::run(args, context).await,
            Self::Why(args) => why::run(args, context).await,
            Self::History(args) => history::run(args, context).await,
            Self::Reset(args) => reset::run(args, context).await,
            Self::Commit(args) => commit::run(args, context).await,
            Self::Skip(args) => skip::run(args, context).await,
            Self::DeleteOffsets(args) => delete_offsets::run(args, context).await,
            Self::DeleteGroup(args) => delete_group::run(args, context).await,
            Self::Abort(args) => abort::run(args, context).await,
            Self::Redrive(args) => redrive::run(args, context).await,
            Self::Journal(args) => journal::run(args, context).await,
            Self::Undo(args) => undo::run(args, context).await,
            Self::Topic(args) => topic::run(args, context).await,
            Self::Produce(args) => produce::run(args, context).await,
            Self::Consume(args) => consume::run(args, context).await,
            Self::Check(args) => check::run(args, context).await,
            Self::Wait(args) => wait::run(args, context).await,
            Self::Watch(args) => watch::run(args, context).await,
            Self::Silence(args) => silence::run(args, context).await,
            Self::Export(args) => export::run(args, context).await,
            Self::Record(args) => record::run(args, context).await,
            Self::Replay(args) => replay::run(args, context).await,
            Self::Verify(args) => verify::run(args, context).await,
            Self::Completions(args) => completions::run(args, context).await,
            Self::Man(args) => man::run(args, context).await,
        }
    }
}
