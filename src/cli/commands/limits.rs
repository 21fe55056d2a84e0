//! The flags that `check` and `wait` share, and the line that both end with.

use std::{io::Write, time::Duration};

use lagtop_common::model::{human::parse_span, text::printable};
use lagtop_explain::report::gate::{self, Finding, Limits, Outcome};
use lagtop_watch::lag::{GroupView, View};

use super::choosing::GroupFlags;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["group", "match", "ignore"]).required(true).multiple(true))]
pub struct LimitArgs {
    #[command(flatten)]
    pub groups: GroupFlags,
    /// The highest total lag that passes; a partition without a commit counts as all it holds [default: 0, without another limit]
    #[arg(long, value_name = "RECORDS")]
    max_lag: Option<u64>,
    /// The greatest age of an unread record that passes, such as 5m
    #[arg(long, value_name = "TIME", value_parser = parse_span)]
    max_age: Option<Duration>,
}

impl LimitArgs {
    /// Judges the chosen groups. A pattern passes only if it matched some, and none can have been missed.
    pub fn judge(&self, view: &View, test: impl Fn(&GroupView) -> (Outcome, String)) -> Finding {
        let groups = self.groups.chosen(view);
        let finding = gate::judge(view, &groups, test);
        let reason = match view.gaps.first() {
            _ if self.groups.are_all_named() => return finding,
            Some(gap) if finding.outcome != Outcome::Fail => {
                format!("cannot list every group: {gap}")
            }
            None if groups.is_empty() => {
                format!(
                    "no group matches ({}); `lagtop lag` lists them",
                    self.groups.filter()
                )
            }
            _ => return finding,
        };
        let outcome = Outcome::CannotTell;
        Finding { outcome, reason }
    }

    pub fn limits(&self, has_other_test: bool) -> Limits {
        let unlimited = self.max_age.is_none() && !has_other_test;
        Limits {
            max_lag: self.max_lag.or(unlimited.then_some(0)),
            max_age: self.max_age,
        }
    }
}

/// A closed output is ignored: the exit status must still tell the truth.
pub fn say(finding: &Finding) {
    let word = match finding.outcome {
        Outcome::Pass => "ok",
        Outcome::Fail => "failed",
        Outcome::CannotTell => "unknown",
    };
    let _ = writeln!(std::io::stdout(), "{word}: {}", printable(&finding.reason));
}
