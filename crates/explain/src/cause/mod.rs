//! Names why a group is in trouble. Pure: the same view and facts give the same causes.
//!
//! Each kind of cause has a file in `kinds`, which either finds it or says why not. Whatever a check needs beyond
//! the view is in [`Facts`], and [`Case::wants`] says what to read for it. Every sentence is safe for a terminal.

mod arrivals;
mod as_of;
mod case;
mod facts;
mod flow;
mod json;
mod kinds;
mod step;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::BTreeMap;

pub use case::{Case, is_worth_a_case};
pub use facts::{Facts, Journalled, PACE_WINDOWS, Timeouts, Wants, looks_over};
pub use kinds::{Kind, add_shared_dependencies, quota_of};
use lagtop_common::model::{BrokerId, GroupId, Offset, Timestamp, TopicPartition};
pub use step::{Step, Task, skipped_file};

pub type Diagnoses = BTreeMap<GroupId, Diagnosis>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    /// The best first.
    pub causes: Vec<Cause>,
    /// What speaks against the other causes.
    pub ruled_out: Vec<String>,
    /// What could not be looked into, with the missing right where that is the reason.
    pub unchecked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub kind: Kind,
    /// Otherwise it is likely: the figures fit it best, but something else could give the same.
    pub is_proven: bool,
    /// A clause, short enough to join a verdict's evidence.
    pub summary: String,
    /// The figures that it rests on.
    pub proof: Vec<String>,
    /// More of them, that quote keys or records. They are only for whoever asked: see [`Self::without_contents`].
    pub contents: Vec<String>,
    /// What stands in for the contents everywhere else.
    redacted: Vec<String>,
    /// What to do, in words.
    pub advice: String,
    pub next: Vec<Step>,
    pub subject: Subject,
    /// It holds, but another cause explains the trouble better.
    is_secondary: bool,
    /// More consumers would not help, or would do harm.
    forbids_scaling: bool,
    /// When the group stopped or slowed, if nothing in the group itself is to blame.
    onset: Option<Timestamp>,
}

/// What a cause is about, for scripts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    pub partition: Option<TopicPartition>,
    pub offset: Option<Offset>,
    /// Of a record at or after `offset` that something speaks against.
    pub suspect_offset: Option<Offset>,
    pub key: Option<String>,
    pub key_share: Option<f64>,
    /// The fewest that keep up.
    pub consumers_needed: Option<usize>,
    pub transactional_id: Option<String>,
    pub producer_id: Option<i64>,
    pub client_id: Option<String>,
    pub broker: Option<BrokerId>,
    pub connector: Option<String>,
    pub task: Option<i32>,
    /// The class of the application's own error, and its message, which counts among the contents.
    pub exception: Option<String>,
    pub message: Option<String>,
    /// The root of a silence.
    pub upstream_group: Option<GroupId>,
    /// The first of the groups that have this cause in common.
    pub together_with: Option<GroupId>,
}

impl Diagnosis {
    /// What is told after the causes, each list under its heading. What was ruled out matters only without one, and
    /// is only named unless it is wanted `in_full`.
    pub fn remainder(&self, in_full: bool) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let names = self.ruled_out.iter().filter_map(|it| it.split(": ").next());
        let ruled_out = match in_full {
            _ if !self.causes.is_empty() => Vec::new(),
            true => self.ruled_out.clone(),
            false => Vec::from_iter(
                names
                    .map(str::to_owned)
                    .reduce(|all, name| format!("{all}; {name}")),
            ),
        };
        [
            ("No cause found. Ruled out", ruled_out),
            ("Not checked", self.unchecked.clone()),
        ]
        .into_iter()
        .filter(|(_, sentences)| !sentences.is_empty())
    }
}

impl Cause {
    fn likely(kind: Kind, summary: String) -> Self {
        Self {
            kind,
            is_proven: false,
            summary,
            proof: Vec::new(),
            contents: Vec::new(),
            redacted: Vec::new(),
            advice: String::new(),
            next: Vec::new(),
            subject: Subject::default(),
            is_secondary: false,
            forbids_scaling: false,
            onset: None,
        }
    }

    /// Its name in JSON.
    pub fn certainty(&self) -> &'static str {
        if self.is_proven { "proven" } else { "likely" }
    }

    /// What introduces the summary.
    pub fn label(&self) -> &'static str {
        match self.is_proven {
            true => "Proven cause",
            false => "Likely cause",
        }
    }

    /// All that supports the summary.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        self.proof.iter().chain(&self.contents).map(String::as_str)
    }

    /// For all that is stored, logged or sent elsewhere: records are described, and nothing is quoted.
    pub fn without_contents(mut self) -> Self {
        self.proof.append(&mut self.redacted);
        self.contents.clear();
        (self.subject.key, self.subject.message) = (None, None);
        self
    }
}
