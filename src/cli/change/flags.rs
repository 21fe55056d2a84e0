//! The flags that every offset change takes.

use std::time::Duration;

use lagtop_common::model::human::parse_span;
use lagtop_watch::reset::{DEFAULT_WATCH, Mode};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Applying")]
pub struct ChangeFlags {
    /// Make the change
    #[arg(long)]
    pub execute: bool,
    /// Only preview it, which is the default
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// Wait for the group's members to stop, and apply at that moment
    #[arg(long, conflicts_with = "live")]
    when_empty: bool,
    /// Evict the group's members, apply, and watch whether it holds
    #[arg(long)]
    pub live: bool,
    /// Go live even where the change is likely to be overwritten
    #[arg(long, requires = "live")]
    pub force: bool,
    /// How long to watch after a live change [default: 30s]
    #[arg(long, value_name = "SPAN", value_parser = parse_span, requires = "live")]
    watch: Option<Duration>,
    /// How long to wait for the group to empty [default: no limit] or be stable [default: 1m]
    #[arg(long, value_name = "SPAN", value_parser = span_or_millis)]
    timeout: Option<Duration>,
    /// Measure the group's pace for this long first, to estimate the time to catch up
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    pub observe: Option<Duration>,
    /// The group's name, for a protected cluster; a terminal asks for it
    #[arg(long, value_name = "GROUP")]
    pub confirm: Vec<String>,
}

/// For the commands that set new offsets.
#[derive(Debug, clap::Args)]
pub struct MetadataFlag {
    /// Carry each commit's metadata over to the new offset, though it describes the old one
    #[arg(long)]
    pub keep_metadata: bool,
}

impl ChangeFlags {
    pub fn mode(&self) -> Mode {
        let timeout = self.timeout;
        if self.live {
            Mode::Live {
                force: self.force,
                watch: self.watch.unwrap_or(DEFAULT_WATCH),
                timeout,
            }
        } else if self.when_empty {
            Mode::WhenEmpty { timeout }
        } else {
            Mode::Now
        }
    }
}

/// Kafka's tool takes its timeout in milliseconds.
fn span_or_millis(text: &str) -> Result<Duration, String> {
    text.parse()
        .map(Duration::from_millis)
        .or_else(|_| parse_span(text))
}
