//! The flags that `check` and `wait` share, and the line that both end with.

use std::{io::Write, time::Duration};

use crate::{
    common::model::{GroupId, human::parse_span, text::printable},
    watch::report::gate::{Finding, Limits, Outcome},
};

#[derive(Debug, clap::Args)]
pub struct LimitArgs {
    /// A group to judge; repeat it for several
    #[arg(long = "group", value_name = "GROUP", required = true)]
    pub groups: Vec<GroupId>,
    /// The highest total lag that passes; a partition without a commit counts as all it holds [default: 0, without another limit]
    #[arg(long, value_name = "RECORDS")]
    max_lag: Option<u64>,
    /// The greatest age of an unread record that passes, such as 5m
    #[arg(long, value_name = "TIME", value_parser = parse_span)]
    max_age: Option<Duration>,
}

impl LimitArgs {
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
