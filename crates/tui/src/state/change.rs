//! An offset change on its way from a key press to its outcome. What it does is `reset`'s business.

use std::{sync::Arc, time::Duration};

use lagtop_common::model::{GroupId, Timestamp, TopicPartition};
use lagtop_watch::reset::{
    Abort, Applied, DeadLetters, Mode, Plan, Progress, Request, Selection, Target,
};
use tui_input::Input;

use super::List;

/// How long a change stays armed, waiting for its group to empty or to settle.
pub const ARMED_FOR: Duration = Duration::from_mins(15);

#[derive(Debug)]
pub struct Change {
    /// `None` until the journal has said which change is to be undone.
    pub group: Option<GroupId>,
    pub intent: Intent,
    /// What a reset or a deletion can apply to, each with its label.
    pub scopes: List<(String, Selection)>,
    pub stage: Stage,
    /// What was last sent to be planned.
    pub question: Option<Question>,
    /// The rows of the preview or the outcome, by number.
    pub rows: List<usize>,
    /// Whether commit metadata is carried over to the new offsets.
    pub keeps_metadata: bool,
    /// Where the last preview had skipped records copied to.
    pub dead_letters: DeadLetters,
    /// Why the last step did not go ahead.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// Holds the letter that was chosen, and the target once it is known.
    Reset(Option<char>, Option<Target>),
    Commit(TopicPartition),
    Skip,
    Delete,
    Undo,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Request(Box<Request>),
    UndoLast,
    /// By its number in the journal.
    Undo(u64),
}

#[derive(Debug)]
pub enum Stage {
    /// Nothing is planned: a target is yet to be chosen, or planning failed.
    Open,
    Typing(Field),
    /// Holds what was typed, to return to if it is refused.
    Planning(Option<Field>),
    Preview(Arc<Plan>),
    /// The operator reads what evicting the members costs.
    Warned(Arc<Plan>),
    /// A protected cluster asks for the group's name.
    Naming(Arc<Plan>, Mode, Input),
    Applying {
        plan: Arc<Plan>,
        progress: Progress,
        since: Timestamp,
    },
    Done(Box<Applied>),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub kind: FieldKind,
    pub input: Input,
    /// The first character typed replaces a suggestion.
    pub is_suggestion: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Offset,
    Shift,
    Time,
    AsOf,
    Group,
    DeadLetter,
    File,
}

#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Earliest,
    Latest,
    HourAgo,
    Typed(FieldKind),
}

/// An abort on its way to being agreed to.
#[derive(Debug)]
pub enum Aborting {
    Watching(TopicPartition),
    Preview(Arc<Abort>),
    /// A protected cluster asks for the topic's name.
    Naming(Arc<Abort>, Input),
}

impl Aborting {
    /// How long the transaction must be seen without a write.
    pub const WATCH: Duration = Duration::from_secs(5);
}

/// The targets of a reset, each with its letter and its label.
pub const CHOICES: [(char, &str, Choice); 8] = [
    ('e', "earliest", Choice::Earliest),
    ('l', "latest", Choice::Latest),
    ('h', "1h ago", Choice::HourAgo),
    ('t', "time", Choice::Typed(FieldKind::Time)),
    ('a', "as of", Choice::Typed(FieldKind::AsOf)),
    ('o', "offset", Choice::Typed(FieldKind::Offset)),
    ('s', "shift", Choice::Typed(FieldKind::Shift)),
    ('g', "group", Choice::Typed(FieldKind::Group)),
];

impl Change {
    pub fn new(group: Option<GroupId>, intent: Intent) -> Self {
        Self {
            group,
            intent,
            scopes: List::default(),
            stage: Stage::Open,
            question: None,
            rows: List::default(),
            keeps_metadata: false,
            dead_letters: DeadLetters::default(),
            problem: None,
        }
    }

    pub fn plan(&self) -> Option<&Plan> {
        match &self.stage {
            Stage::Preview(plan)
            | Stage::Warned(plan)
            | Stage::Naming(plan, ..)
            | Stage::Applying { plan, .. } => Some(plan),
            Stage::Open | Stage::Typing(_) | Stage::Planning(_) | Stage::Done(_) => None,
        }
    }

    pub fn show_rows(&mut self, count: usize) {
        self.rows = List::default();
        self.rows.replace((0..count).collect(), usize::eq);
    }
}
