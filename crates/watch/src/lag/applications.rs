//! What applications say of themselves in the cluster, and what that means for a group's verdict.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use lagtop_common::model::{
    GroupId, GroupKind, Timestamp, TopicName,
    human::{counted, whole_span},
    text::printable,
};

use super::{
    Began, Condition, GroupView, Verdict, evidence::ago, group::Moment, verdict::PAGE_AFTER,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Applications {
    /// By the group that stands for each. A source has none, and goes by `connect-NAME`.
    pub connectors: BTreeMap<GroupId, Arc<Connector>>,
    /// Who is proven to write the topics that have fallen silent.
    pub writers: BTreeMap<TopicName, Vec<(GroupId, Proof)>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connector {
    pub name: String,
    pub state: ConnectorState,
    /// When it entered that state.
    pub since: Timestamp,
    pub tasks: usize,
    /// Oldest first.
    pub failures: Vec<Failure>,
    /// Its states before, each from its time on, oldest first. They are not recorded.
    pub earlier: Vec<(Timestamp, ConnectorState)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConnectorState {
    #[default]
    Running,
    Paused,
    Stopped,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    /// `None` is the connector itself.
    pub task: Option<i32>,
    pub at: Timestamp,
    /// Its worker's REST address.
    pub worker: String,
    /// The class of the exception at the root of the trace.
    pub exception: Option<String>,
    /// That exception's message. It can quote a record, so it is not recorded.
    pub message: Option<String>,
}

/// How it is known that a group writes a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The producer that commits the group's offsets wrote it.
    Transactions,
    /// The producer of a Streams application's own topics wrote it.
    Streams,
    /// Connect's status topic says so.
    Connect,
    /// `writes` says so.
    Declared,
}

impl Proof {
    pub const ALL: [Self; 4] = [
        Self::Transactions,
        Self::Streams,
        Self::Connect,
        Self::Declared,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Transactions => "transactions",
            Self::Streams => "streams",
            Self::Connect => "connect",
            Self::Declared => "declared",
        }
    }
}

impl ConnectorState {
    pub const ALL: [Self; 3] = [Self::Running, Self::Paused, Self::Stopped];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
        }
    }
}

impl Connector {
    /// As it was then. A failure that has been mended since is not known.
    pub fn as_of(&self, at: Timestamp) -> Option<Self> {
        let mut states = self
            .earlier
            .iter()
            .copied()
            .chain([(self.since, self.state)]);
        let (since, state) = states.rfind(|(since, _)| *since <= at)?;
        let mut then = Self {
            state,
            since,
            ..self.clone()
        };
        then.failures.retain(|failure| failure.at <= at);
        Some(then)
    }

    /// Someone has told it to stand still.
    pub fn is_paused(&self) -> bool {
        self.state != ConnectorState::Running
    }

    /// The one that came first, and will have caused the others.
    pub fn failure(&self) -> Option<&Failure> {
        self.failures.first().filter(|_| !self.is_paused())
    }

    pub fn failed_tasks(&self) -> usize {
        self.failures.iter().filter(|it| it.task.is_some()).count()
    }

    /// `task 0 of connector orders failed with java.io.IOException`
    pub fn describe(&self, failure: &Failure) -> String {
        let task = failure.task.map(|task| format!("task {task} of "));
        let with = failure
            .exception
            .as_deref()
            .map(|class| format!(" with {}", printable(class)));
        let (task, with) = (task.unwrap_or_default(), with.unwrap_or_default());
        format!("{task}connector {} failed{with}", printable(&self.name))
    }
}

impl GroupView {
    pub fn failure(&self) -> Option<&Failure> {
        self.connector.as_ref()?.failure()
    }

    /// No other task takes the partitions of one that fails. MirrorMaker's never do.
    pub fn has_no_stand_in(&self) -> bool {
        self.members.is_empty() || self.kind.is_mirror()
    }

    pub fn is_paused(&self) -> bool {
        self.connector.as_ref().is_some_and(|it| it.is_paused())
    }

    /// The row of a source connector, which is no group: it has neither members nor commits.
    pub fn is_source(&self) -> bool {
        self.kind == GroupKind::Connect && self.connector.is_some() && self.members.is_empty()
    }

    pub fn is_streams(&self) -> bool {
        self.kind == GroupKind::Streams || self.assignor.as_deref() == Some("stream")
    }

    /// It has consumers, and they have nothing to read from.
    pub fn reads_nothing(&self) -> bool {
        let consumes = matches!(
            self.kind,
            GroupKind::Classic | GroupKind::Consumer | GroupKind::Streams | GroupKind::Share
        );
        self.state.is_not_ready()
            || (consumes && !self.members.is_empty() && self.partitions.is_empty())
    }

    /// Its members want different topics and share one, so each gets only a part of that.
    /// Listeners that share a group id and no topic lose nothing.
    pub fn contested_topic(&self) -> Option<&TopicName> {
        let all = || {
            self.members
                .iter()
                .filter_map(|it| it.member.subscription.as_ref())
        };
        let first = all().next()?;
        // The members of a streams group are told what to read.
        if self.is_streams() || all().all(|topics| topics == first) {
            return None;
        }
        let mut readers = BTreeSet::new();
        for topics in BTreeSet::from_iter(all().map(BTreeSet::from_iter)) {
            if let Some(topic) = topics.into_iter().find(|topic| !readers.insert(*topic)) {
                return Some(topic);
            }
        }
        None
    }
}

/// The stall that the application itself reports. Connect never starts a failed task again.
pub(super) fn stall(
    group: &GroupView,
    not_ready_since: Option<Began>,
    moment: Moment,
) -> Option<Condition> {
    if let Some(failure) = group.failure().filter(|_| group.has_no_stand_in()) {
        return Some(Condition::Holds {
            since: Began::exactly(failure.at.min(moment.now)),
            is_due: true,
        });
    }
    let since = not_ready_since?;
    let lasted = moment.now.since(since.at);
    // Every streams group begins so, while its internal topics are created.
    let is_starting =
        since == Began::exactly(since.at) && lasted < moment.thresholds.stalled_after();
    Some(if is_starting {
        Condition::Unknown
    } else {
        Condition::Holds {
            since,
            is_due: lasted >= PAGE_AFTER,
        }
    })
}

/// The evidence, where the application's own word is the best.
pub(super) fn sentence(group: &GroupView, moment: Moment) -> Option<String> {
    match (group.verdict, &group.connector, group.due) {
        (Verdict::Stalled, Some(connector), _) if group.has_no_stand_in() => {
            let name = printable(&connector.name);
            connector.failure().map(|_| match connector.failed_tasks() {
                0 => format!("Connect reports connector {name} as failed"),
                tasks => format!(
                    "Connect reports {} of connector {name}",
                    counted(tasks, "failed task")
                ),
            })
        }
        (Verdict::Waiting, Some(connector), _) if connector.is_paused() => Some(format!(
            "connector {} was {} {} ago",
            printable(&connector.name),
            connector.state.name(),
            ago(connector.since, moment)
        )),
        (Verdict::Waiting, _, Some(due)) => {
            let next = match due.since(moment.now) {
                wait if wait.as_secs() == 0 => "is due now".to_owned(),
                wait => format!("in {}", whole_span(wait)),
            };
            Some(format!("holds retries until they are due; the next {next}"))
        }
        (Verdict::Stalled | Verdict::Unknown, ..) if group.state.is_not_ready() => {
            Some("the broker calls it not ready, and gives it no tasks".to_owned())
        }
        (Verdict::Unknown, ..) if group.reads_nothing() && !group.state.is_rebalancing() => {
            Some(format!(
                "has {}, and no partition to read",
                counted(group.members.len(), "member")
            ))
        }
        _ => None,
    }
}
