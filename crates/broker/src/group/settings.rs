//! The coordinator's settings, under Kafka's names, and its fixed limits.

use std::time::Duration;

pub(super) const MAX_GROUPS: usize = 100_000;
/// For the names of groups, members, instances, racks and protocols, and for a subscription's pattern.
pub(super) const MAX_NAME_BYTES: usize = 4_096;
/// How many assignors, or other protocols, one classic member may offer.
pub(super) const MAX_PROTOCOLS: usize = 32;
/// How many members one request may remove.
pub(super) const MAX_LEAVERS: usize = 10_000;
/// For what one group's members bring: a classic group is written as a single record.
pub(super) const MAX_GROUP_BYTES: usize = 32 << 20;
/// For all groups together, offsets included.
pub(super) const MAX_STATE_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub min_session_timeout: Duration,
    pub max_session_timeout: Duration,
    /// How long an empty classic group waits for more members before its first assignment.
    pub initial_rebalance_delay: Duration,
    pub max_members: usize,
    pub consumer_session_timeout: Duration,
    pub consumer_heartbeat_interval: Duration,
    pub offset_retention: Duration,
    pub retention_check_interval: Duration,
    pub max_metadata_bytes: usize,
}

/// Kafka's defaults, except that the first rebalance is not delayed and a group's size has a limit.
impl Default for Settings {
    fn default() -> Self {
        Self {
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_mins(30),
            initial_rebalance_delay: Duration::ZERO,
            max_members: 2_000,
            consumer_session_timeout: Duration::from_secs(45),
            consumer_heartbeat_interval: Duration::from_secs(5),
            offset_retention: Duration::from_hours(7 * 24),
            retention_check_interval: Duration::from_mins(10),
            max_metadata_bytes: 4_096,
        }
    }
}

impl Settings {
    /// The names that [`Self::set`] takes.
    pub const NAMES: [&str; 9] = [
        "group.min.session.timeout.ms",
        "group.max.session.timeout.ms",
        "group.initial.rebalance.delay.ms",
        "group.max.size",
        "group.consumer.session.timeout.ms",
        "group.consumer.heartbeat.interval.ms",
        "offsets.retention.minutes",
        "offsets.retention.check.interval.ms",
        "offset.metadata.max.bytes",
    ];

    /// `Ok(false)` when the setting is not the coordinator's.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
        let number = |least: u64, most: u64| {
            let number = value.trim().parse().ok();
            number
                .filter(|it| (least..=most).contains(it))
                .ok_or_else(|| {
                    format!("{name} must be a whole number from {least} to {most}, not {value:?}")
                })
        };
        let most = i32::MAX as u64;
        let millis = |least| number(least, most).map(Duration::from_millis);
        match name {
            "group.min.session.timeout.ms" => self.min_session_timeout = millis(1)?,
            "group.max.session.timeout.ms" => self.max_session_timeout = millis(1)?,
            "group.initial.rebalance.delay.ms" => self.initial_rebalance_delay = millis(0)?,
            "group.max.size" => self.max_members = number(1, most)? as usize,
            "group.consumer.session.timeout.ms" => self.consumer_session_timeout = millis(1)?,
            "group.consumer.heartbeat.interval.ms" => self.consumer_heartbeat_interval = millis(1)?,
            "offsets.retention.minutes" => {
                self.offset_retention = Duration::from_mins(number(1, most)?);
            }
            "offsets.retention.check.interval.ms" => self.retention_check_interval = millis(1)?,
            "offset.metadata.max.bytes" => {
                self.max_metadata_bytes = number(0, i16::MAX as u64)? as usize;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_changes_a_setting_and_a_bad_value_is_explained() {
        for name in Settings::NAMES {
            let mut settings = Settings::default();
            assert_eq!(settings.set(name, "7"), Ok(true));
            assert_ne!(settings, Settings::default(), "{name}");
        }
        assert_eq!(Settings::default().set("log.dirs", "7"), Ok(false));
        let refused = Settings::default().set("offsets.retention.minutes", "1h");
        assert!(refused.unwrap_err().contains("whole number from 1"));
    }
}
