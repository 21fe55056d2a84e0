//! The engine's settings, under the names that a Kafka broker gives them.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::text::closest;

use super::topic_config::{self, whole_number};
use crate::group;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Whether a write is synced before it is acknowledged.
    pub sync_always: bool,
    pub auto_create_topics: bool,
    pub default_partitions: i32,
    pub max_connections: usize,
    pub connection_max_idle: Duration,
    pub groups: group::Settings,
    pub(super) flush_interval: Duration,
    pub(super) retention_check_interval: Duration,
    pub(super) cleaner_backoff: Duration,
    pub(super) producer_id_expiration: Duration,
    pub transaction_max_timeout: Duration,
    pub(super) transactional_id_expiration: Duration,
    pub(super) internal_segment_bytes: i64,
    /// Under their names as topic configs.
    pub(super) topic_defaults: BTreeMap<&'static str, String>,
    /// Whether retention was given in milliseconds rather than hours.
    has_retention_ms: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sync_always: false,
            auto_create_topics: true,
            default_partitions: 1,
            max_connections: 4_096,
            connection_max_idle: Duration::from_mins(10),
            groups: group::Settings::default(),
            flush_interval: Duration::from_secs(1),
            retention_check_interval: Duration::from_mins(5),
            cleaner_backoff: Duration::from_secs(1),
            producer_id_expiration: Duration::from_hours(24),
            transaction_max_timeout: Duration::from_mins(15),
            transactional_id_expiration: Duration::from_hours(7 * 24),
            internal_segment_bytes: 4 << 20,
            topic_defaults: BTreeMap::new(),
            has_retention_ms: false,
        }
    }
}

const RETENTION_HOURS: &str = "log.retention.hours";

impl Settings {
    /// The error names the setting and what it takes.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let number = |least, most| whole_number(name, value, least..=most);
        let millis =
            || number(1, i32::MAX.into()).map(|millis| Duration::from_millis(millis as u64));
        match name {
            "auto.create.topics.enable" => {
                self.auto_create_topics = topic_config::boolean(name, value)?
            }
            "num.partitions" => {
                self.default_partitions = number(1, super::MAX_PARTITIONS as i64)? as i32
            }
            "max.connections" => self.max_connections = number(1, 1_000_000)? as usize,
            "connections.max.idle.ms" => self.connection_max_idle = millis()?,
            "log.flush.interval.messages" => {
                if value.trim() != "1" {
                    return Err(format!(
                        "{name} can only be 1, which syncs before every acknowledgement"
                    ));
                }
                self.sync_always = true;
            }
            "log.flush.interval.ms" => self.flush_interval = millis()?,
            "log.retention.check.interval.ms" => self.retention_check_interval = millis()?,
            "log.cleaner.backoff.ms" => self.cleaner_backoff = millis()?,
            "producer.id.expiration.ms" => self.producer_id_expiration = millis()?,
            "transaction.max.timeout.ms" => self.transaction_max_timeout = millis()?,
            "transactional.id.expiration.ms" => self.transactional_id_expiration = millis()?,
            "offsets.topic.segment.bytes" => {
                self.internal_segment_bytes =
                    number(topic_config::MIN_SEGMENT_BYTES, i32::MAX.into())?;
            }
            RETENTION_HOURS => {
                let millis = (number(-1, i32::MAX.into())? * 3_600_000).max(-1);
                // As in Kafka, `log.retention.ms` wins.
                if !self.has_retention_ms {
                    self.topic_defaults
                        .insert("retention.ms", millis.to_string());
                }
            }
            _ if self.groups.set(name, value)? => {}
            _ => {
                let known = topic_config::by_broker_name(name).ok_or_else(|| self.unknown(name))?;
                known.check(name, value)?;
                self.has_retention_ms |= known.name == "retention.ms";
                self.topic_defaults
                    .insert(known.name, value.trim().to_owned());
            }
        }
        Ok(())
    }

    /// The engine's own settings and its defaults for topics, as a broker describes them.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let millis = |span: Duration| span.as_millis().to_string();
        let mut all = vec![
            (
                "auto.create.topics.enable",
                self.auto_create_topics.to_string(),
            ),
            ("num.partitions", self.default_partitions.to_string()),
            ("max.connections", self.max_connections.to_string()),
            ("connections.max.idle.ms", millis(self.connection_max_idle)),
            ("log.flush.interval.ms", millis(self.flush_interval)),
            (
                "log.retention.check.interval.ms",
                millis(self.retention_check_interval),
            ),
            ("log.cleaner.backoff.ms", millis(self.cleaner_backoff)),
            (
                "producer.id.expiration.ms",
                millis(self.producer_id_expiration),
            ),
            (
                "transaction.max.timeout.ms",
                millis(self.transaction_max_timeout),
            ),
            (
                "transactional.id.expiration.ms",
                millis(self.transactional_id_expiration),
            ),
            (
                "offsets.topic.segment.bytes",
                self.internal_segment_bytes.to_string(),
            ),
            (
                "offsets.retention.minutes",
                (self.groups.offset_retention.as_secs() / 60).to_string(),
            ),
        ];
        all.extend(topic_config::KNOWN.iter().filter_map(|known| {
            let set = self.topic_defaults.get(known.name).map(String::as_str);
            Some((known.broker_name?, set.unwrap_or(known.default).to_owned()))
        }));
        all
    }

    fn unknown(&self, name: &str) -> String {
        let own = self.describe().into_iter().map(|(name, _)| name);
        match closest(
            name,
            own.chain(group::Settings::NAMES).chain([RETENTION_HOURS]),
        ) {
            Some(meant) => format!("the engine has no setting {name:?}; did you mean {meant}?"),
            None => format!("the engine has no setting {name:?}; docs/engine.md lists them"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_described_setting_can_be_set_and_is_documented() {
        let manual = include_str!("../../../../docs/engine.md");
        for (name, value) in Settings::default().describe() {
            assert_eq!(Settings::default().set(name, &value), Ok(()));
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }

    #[test]
    fn mistakes_are_explained() {
        let refusal = |name, value| Settings::default().set(name, value).unwrap_err();
        assert!(refusal("num.partition", "3").contains("did you mean num.partitions?"));
        assert!(refusal("log.retention.ms", "7d").starts_with("log.retention.ms must be a whole"));
        assert!(refusal("log.cleanup.policy", "purge").contains("compact"));
    }
}
