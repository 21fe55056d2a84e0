//! The verdicts, and the thresholds at which they are given.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    CaughtUp,
    Steady,
    Draining,
    #[default]
    Unknown,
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
    pub const ALL: [Self; 9] = [
        Self::CaughtUp,
        Self::Steady,
        Self::Draining,
        Self::Unknown,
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
            Self::CaughtUp | Self::Steady | Self::Draining => Severity::Healthy,
            Self::Unknown => Severity::Unknown,
            Self::NoConsumers | Self::Growing | Self::Rebalancing => Severity::Warning,
            Self::Stalled | Self::LosingData => Severity::Critical,
        }
    }
}

/// The `[verdicts]` table of `config.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// How long a partition with unread records may stand still while its siblings advance.
    #[serde(with = "span_text")]
    pub stalled_after: Duration,
    /// The same when nothing in the group advances, which a slow committer also looks like.
    #[serde(with = "span_text")]
    pub group_stalled_after: Duration,
    /// How long lag must keep rising to be called growing.
    #[serde(with = "span_text")]
    pub growing_after: Duration,
    /// How long a group may be without members, as it is during a restart.
    #[serde(with = "span_text")]
    pub no_consumers_after: Duration,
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
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            stalled_after: Duration::from_secs(20),
            group_stalled_after: Duration::from_secs(90),
            growing_after: Duration::from_secs(60),
            no_consumers_after: Duration::from_secs(15),
            min_growth: 100,
            max_rebalances: 5,
            rebalance_window: Duration::from_secs(120),
            retention_warning: Duration::from_secs(3_600),
            // Spares a nightly job.
            abandoned_after: Duration::from_hours(26),
            resolved_after: Duration::from_secs(60),
            out_of_sight_after: Duration::from_secs(20),
        }
    }
}

mod span_text {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format!("{}ms", span.as_millis()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        crate::common::model::human::parse_span(&String::deserialize(deserializer)?)
            .map_err(D::Error::custom)
    }
}
