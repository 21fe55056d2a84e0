//! The verdicts, and the thresholds at which they are given.

use std::time::Duration;

use lagtop_common::model::TopicName;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// Records that wait no longer than this are being read promptly.
const PROMPT: Duration = Duration::from_secs(20);
/// Nobody is woken for a shorter wait: a member that dies is replaced within 45 s.
pub const PAGE_AFTER: Duration = Duration::from_secs(60);
/// What a group is allowed until its usual wait is known.
pub const UNKNOWN_WAIT: Duration = Duration::from_mins(10);

/// Ordered from best to worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Verdict {
    CaughtUp,
    /// Behind as it usually is: on purpose, or between runs.
    Waiting,
    Steady,
    Draining,
    #[default]
    Unknown,
    /// Over its `max_silence`.
    Starved,
    /// Over its `max_age`.
    Late,
    NoConsumers,
    Growing,
    Rebalancing,
    Stalled,
    LosingData,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Healthy,
    Unknown,
    Warning,
    Critical,
}

impl Verdict {
    pub const ALL: [Self; 12] = [
        Self::CaughtUp,
        Self::Waiting,
        Self::Steady,
        Self::Draining,
        Self::Unknown,
        Self::Starved,
        Self::Late,
        Self::NoConsumers,
        Self::Growing,
        Self::Rebalancing,
        Self::Stalled,
        Self::LosingData,
    ];

    /// The name in JSON, metrics and flags.
    pub fn name(self) -> &'static str {
        match self {
            Self::CaughtUp => "caught_up",
            Self::Waiting => "waiting",
            Self::Late => "late",
            Self::Starved => "starved",
            Self::Steady => "steady",
            Self::Draining => "draining",
            Self::Unknown => "unknown",
            Self::NoConsumers => "no_consumers",
            Self::Growing => "growing",
            Self::Rebalancing => "rebalancing",
            Self::Stalled => "stalled",
            Self::LosingData => "losing_data",
        }
    }

    /// The words on screen: 12 columns at most.
    pub fn label(self) -> &'static str {
        match self {
            Self::CaughtUp => "caught up",
            Self::NoConsumers => "no consumers",
            Self::LosingData => "losing data",
            other => other.name(),
        }
    }

    pub fn severity(self) -> Severity {
        match self {
            Self::CaughtUp | Self::Waiting | Self::Steady | Self::Draining => Severity::Healthy,
            Self::Unknown => Severity::Unknown,
            Self::Starved | Self::Late | Self::NoConsumers | Self::Growing | Self::Rebalancing => {
                Severity::Warning
            }
            Self::Stalled | Self::LosingData => Severity::Critical,
        }
    }
}

/// The `[verdicts]` table of `config.toml`. Each of the first four times, if written, also holds for notices, and while the usual wait is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// How long a partition with unread records may stand still while its siblings advance.
    #[serde(with = "written_span")]
    pub stalled_after: Option<Duration>,
    /// The same when nothing in the group advances, which a slow committer also looks like.
    #[serde(with = "written_span")]
    pub group_stalled_after: Option<Duration>,
    /// How long lag must keep rising to be called growing.
    #[serde(with = "written_span")]
    pub growing_after: Option<Duration>,
    /// How long a group may be without members, as it is during a restart.
    #[serde(with = "written_span")]
    pub no_consumers_after: Option<Duration>,
    /// A rise of fewer records than this is noise.
    pub min_growth: u64,
    /// This many rebalances within `rebalance_window` are too many.
    pub max_rebalances: u32,
    #[serde(with = "span_text")]
    pub rebalance_window: Duration,
    /// How long before retention reaches unread records the countdown shows.
    #[serde(with = "span_text")]
    pub retention_warning: Duration,
    /// How long a group may be without members or commits before it is taken to be junk.
    #[serde(with = "span_text")]
    pub abandoned_after: Duration,
    /// How long a group must be well before its incident is over.
    #[serde(with = "span_text")]
    pub resolved_after: Duration,
    /// How long the cluster may be unreadable before that is an incident.
    #[serde(with = "span_text")]
    pub out_of_sight_after: Duration,
    /// From `[[groups]]`. The first that matches holds.
    pub groups: Vec<GroupLimits>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupLimits {
    pub globs: Vec<String>,
    #[serde(default, with = "written_span")]
    pub max_age: Option<Duration>,
    #[serde(default, with = "written_span")]
    pub max_silence: Option<Duration>,
    #[serde(default)]
    pub writes: Vec<TopicName>,
}

impl Thresholds {
    pub fn stalled_after(&self) -> Duration {
        self.stalled_after.unwrap_or(PROMPT)
    }

    pub fn group_stalled_after(&self) -> Duration {
        self.group_stalled_after.unwrap_or(PAGE_AFTER)
    }

    pub fn growing_after(&self) -> Duration {
        self.growing_after.unwrap_or(PAGE_AFTER)
    }

    pub fn no_consumers_after(&self) -> Duration {
        self.no_consumers_after.unwrap_or(Duration::from_secs(15))
    }

    /// A group whose records wait for less is caught up.
    pub fn prompt(&self) -> Duration {
        self.stalled_after().min(PROMPT)
    }

    pub fn limits(&self, group: &str) -> Option<&GroupLimits> {
        let matches = |glob: &String| WildMatch::new(glob).matches(group);
        let mut all = self.groups.iter();
        all.find(|limits| limits.globs.iter().any(matches))
    }
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            stalled_after: None,
            group_stalled_after: None,
            growing_after: None,
            no_consumers_after: None,
            min_growth: 100,
            max_rebalances: 5,
            rebalance_window: Duration::from_secs(120),
            retention_warning: Duration::from_secs(3_600),
            // Spares a nightly job.
            abandoned_after: Duration::from_hours(26),
            resolved_after: Duration::from_secs(60),
            out_of_sight_after: Duration::from_secs(20),
            groups: Vec::new(),
        }
    }
}

pub mod written_span {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct Span(#[serde(with = "super::span_text")] Duration);

    pub fn serialize<S: Serializer>(
        span: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        span.map(Span).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Span(span)| span))
    }
}

mod span_text {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{}ms", span.as_millis()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        lagtop_common::model::human::parse_span(&String::deserialize(deserializer)?)
            .map_err(D::Error::custom)
    }
}
