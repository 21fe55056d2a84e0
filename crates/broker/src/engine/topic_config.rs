//! Topic configs: the names Kafka knows, what each takes, and what the engine makes of them.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use lagtop_common::{model::text::closest, wire::ErrorCode};

use super::{Error, Result, Settings};
use crate::storage::Policy;

pub(super) const MIN_SEGMENT_BYTES: i64 = 1 << 10;
const MAX_VALUE_BYTES: usize = 256;

pub(super) struct Known {
    pub name: &'static str,
    pub default: &'static str,
    takes: Takes,
    /// The engine setting that gives the default. A config without one is stored but has no effect.
    pub broker_name: Option<&'static str>,
}

enum Takes {
    Number(i64, i64),
    Ratio,
    Boolean,
    OneOf(&'static [&'static str]),
    Policies,
    Text,
}

const fn acting(
    name: &'static str,
    default: &'static str,
    takes: Takes,
    broker_name: &'static str,
) -> Known {
    Known {
        name,
        default,
        takes,
        broker_name: Some(broker_name),
    }
}

const fn inert(name: &'static str, default: &'static str, takes: Takes) -> Known {
    Known {
        name,
        default,
        takes,
        broker_name: None,
    }
}

const INT: i64 = i32::MAX as i64;
const LONG: i64 = i64::MAX;
const NEVER: &str = "9223372036854775807";
const CODECS: &[&str] = &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"];

#[rustfmt::skip]
pub(super) const KNOWN: &[Known] = {
    use Takes::*;
    &[
        acting("cleanup.policy", "delete", Policies, "log.cleanup.policy"),
        acting("delete.retention.ms", "86400000", Number(0, LONG), "log.cleaner.delete.retention.ms"),
        acting("max.compaction.lag.ms", NEVER, Number(1, LONG), "log.cleaner.max.compaction.lag.ms"),
        acting("max.message.bytes", "1048588", Number(0, INT), "message.max.bytes"),
        acting("message.timestamp.after.max.ms", "3600000", Number(0, LONG), "log.message.timestamp.after.max.ms"),
        acting("message.timestamp.before.max.ms", NEVER, Number(0, LONG), "log.message.timestamp.before.max.ms"),
        acting("message.timestamp.type", "CreateTime", OneOf(&["CreateTime", "LogAppendTime"]), "log.message.timestamp.type"),
        acting("min.cleanable.dirty.ratio", "0.5", Ratio, "log.cleaner.min.cleanable.ratio"),
        acting("min.compaction.lag.ms", "0", Number(0, LONG), "log.cleaner.min.compaction.lag.ms"),
        acting("retention.bytes", "-1", Number(i64::MIN, LONG), "log.retention.bytes"),
        acting("retention.ms", "604800000", Number(-1, LONG), "log.retention.ms"),
        acting("segment.bytes", "1073741824", Number(MIN_SEGMENT_BYTES, INT), "log.segment.bytes"),
        acting("segment.ms", "604800000", Number(1, LONG), "log.roll.ms"),
        inert("compression.gzip.level", "-1", Number(-1, 9)),
        inert("compression.lz4.level", "9", Number(1, 17)),
        inert("compression.type", "producer", OneOf(CODECS)),
        inert("compression.zstd.level", "3", Number(-131_072, 22)),
        inert("file.delete.delay.ms", "60000", Number(0, LONG)),
        inert("flush.messages", NEVER, Number(1, LONG)),
        inert("flush.ms", NEVER, Number(0, LONG)),
        inert("follower.replication.throttled.replicas", "", Text),
        inert("index.interval.bytes", "4096", Number(0, INT)),
        inert("leader.replication.throttled.replicas", "", Text),
        inert("local.retention.bytes", "-2", Number(-2, LONG)),
        inert("local.retention.ms", "-2", Number(-2, LONG)),
        inert("min.insync.replicas", "1", Number(1, INT)),
        inert("preallocate", "false", Boolean),
        inert("remote.storage.enable", "false", OneOf(&["false"])),
        inert("segment.index.bytes", "10485760", Number(4, INT)),
        inert("segment.jitter.ms", "0", Number(0, LONG)),
        inert("unclean.leader.election.enable", "false", Boolean),
    ]
};

pub(super) fn by_broker_name(name: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.broker_name == Some(name))
}

type Checked<T> = std::result::Result<T, String>;

pub(super) fn whole_number(name: &str, value: &str, range: RangeInclusive<i64>) -> Checked<i64> {
    let number = value
        .trim()
        .parse()
        .ok()
        .filter(|number| range.contains(number));
    number.ok_or_else(|| {
        let (least, most) = range.into_inner();
        format!("{name} must be a whole number from {least} to {most}, not {value:?}")
    })
}

pub(super) fn boolean(name: &str, value: &str) -> Checked<bool> {
    (value.trim().to_lowercase().parse())
        .map_err(|_| format!("{name} must be true or false, not {value:?}"))
}

fn list(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

impl Known {
    /// `name` is the one that the user wrote.
    pub fn check(&self, name: &str, value: &str) -> Checked<()> {
        let (fits, expected) = match self.takes {
            _ if value.len() > MAX_VALUE_BYTES => {
                return Err(format!(
                    "{name} may be {MAX_VALUE_BYTES} bytes long at most"
                ));
            }
            Takes::Number(least, most) => return whole_number(name, value, least..=most).map(drop),
            Takes::Boolean => return boolean(name, value).map(drop),
            Takes::Text => return Ok(()),
            Takes::Ratio => (
                value
                    .trim()
                    .parse()
                    .is_ok_and(|ratio: f64| (0.0..=1.0).contains(&ratio)),
                "a number from 0 to 1".to_owned(),
            ),
            Takes::OneOf(choices) => (choices.contains(&value.trim()), choices.join(" or ")),
            Takes::Policies => (
                list(value).all(|policy| ["delete", "compact"].contains(&policy)),
                "delete, compact or both".to_owned(),
            ),
        };
        fits.then_some(())
            .ok_or_else(|| format!("{name} must be {expected}, not {value:?}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigSource {
    Topic,
    Engine,
    Default,
}

#[derive(Clone, Debug)]
pub struct TopicConfig {
    /// What was set for this topic.
    pub overrides: BTreeMap<String, String>,
    pub(super) policy: Policy,
    pub(super) max_batch_bytes: usize,
    pub(super) log_append_time: bool,
    pub(super) max_time_ahead: Duration,
    pub(super) max_time_behind: Option<Duration>,
}

impl TopicConfig {
    /// How many configs [`Self::describe`] gives.
    pub const COUNT: usize = KNOWN.len();

    pub fn new(overrides: BTreeMap<String, String>, settings: &Settings) -> Result<Self> {
        for (name, value) in &overrides {
            let known = KNOWN.iter().find(|known| known.name == name);
            (known
                .ok_or_else(|| unknown(name))
                .and_then(|known| known.check(name, value)))
            .map_err(|message| Error::new(ErrorCode::InvalidConfig, message))?;
        }
        let text = |name: &str| {
            let known = KNOWN.iter().find(|known| known.name == name);
            known.map_or("", |known| resolve(known, &overrides, settings).0.trim())
        };
        // A negative number stands for "no limit".
        let number = |name| text(name).parse::<u64>().ok();
        let span = |name| Duration::from_millis(number(name).unwrap_or(u64::MAX));
        let has_policy = |wanted| list(text("cleanup.policy")).any(|policy| policy == wanted);
        let mut segment_age = span("segment.ms");
        if has_policy("compact") {
            segment_age = segment_age.min(span("max.compaction.lag.ms"));
        }
        Ok(Self {
            policy: Policy {
                segment_bytes: number("segment.bytes").unwrap_or(u64::MAX),
                segment_age,
                delete: has_policy("delete"),
                retention_age: number("retention.ms").map(Duration::from_millis),
                retention_bytes: number("retention.bytes"),
                compact: has_policy("compact"),
                min_dirty_ratio: text("min.cleanable.dirty.ratio").parse().unwrap_or(1.0),
                min_compaction_lag: span("min.compaction.lag.ms"),
                max_compaction_lag: span("max.compaction.lag.ms"),
                tombstone_retention: span("delete.retention.ms"),
            },
            max_batch_bytes: number("max.message.bytes").unwrap_or(0) as usize,
            log_append_time: text("message.timestamp.type") == "LogAppendTime",
            max_time_ahead: span("message.timestamp.after.max.ms"),
            max_time_behind: (number("message.timestamp.before.max.ms"))
                .filter(|millis| *millis < LONG as u64)
                .map(Duration::from_millis),
            overrides,
        })
    }

    /// [`Self::new`] with the checks across configs, which a topic that is already stored need not pass.
    pub fn requested(overrides: BTreeMap<String, String>, settings: &Settings) -> Result<Self> {
        let config = Self::new(overrides, settings)?;
        let (least, most) = (
            config.policy.min_compaction_lag,
            config.policy.max_compaction_lag,
        );
        if least > most {
            let message = format!(
                "min.compaction.lag.ms, {}, must not be above max.compaction.lag.ms, {}",
                least.as_millis(),
                most.as_millis()
            );
            return Err(Error::new(ErrorCode::InvalidConfig, message));
        }
        Ok(config)
    }

    /// Every config with its value and where that comes from.
    pub fn describe<'a>(
        &'a self,
        settings: &'a Settings,
    ) -> impl Iterator<Item = (&'static str, &'a str, ConfigSource)> {
        KNOWN.iter().map(|known| {
            let (value, source) = resolve(known, &self.overrides, settings);
            (known.name, value, source)
        })
    }
}

fn resolve<'a>(
    known: &Known,
    overrides: &'a BTreeMap<String, String>,
    settings: &'a Settings,
) -> (&'a str, ConfigSource) {
    match (
        overrides.get(known.name),
        settings.topic_defaults.get(known.name),
    ) {
        (Some(value), _) => (value, ConfigSource::Topic),
        (None, Some(value)) => (value, ConfigSource::Engine),
        (None, None) => (known.default, ConfigSource::Default),
    }
}

fn unknown(name: &str) -> String {
    let name: String = name.chars().take(MAX_VALUE_BYTES).collect();
    match closest(&name, KNOWN.iter().map(|known| known.name)) {
        Some(meant) => format!("there is no topic config {name:?}; did you mean {meant}?"),
        None => format!("there is no topic config {name:?}"),
    }
}
