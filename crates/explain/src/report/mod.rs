//! Views as text for people, scripts and Prometheus. What is not known is left out, `null` or `-`, never 0.

mod chart;
mod clock;
mod dead_letters;
mod exporter;
pub mod gate;
pub mod history;
mod kafka_format;
mod lag_table;
mod machine;
mod metrics;
mod postmortem;
mod table;
mod ticket;
pub mod why;

use std::io::{self, Write};

pub use clock::Clock;
pub use exporter::{Exported, serve_metrics};
use lagtop_common::model::{Timestamp, TopicName, human::counted};
use lagtop_watch::lag::{Bound, GroupView, Lag, PartitionView, Total, View};
pub use metrics::{Deliveries, Watchfulness};
pub use table::Table;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    /// The columns of `kafka-consumer-groups --describe`
    Kafka,
}

/// The part of a view that was asked for.
pub struct Report<'a> {
    taken_at: Timestamp,
    with_ages: bool,
    groups: Vec<Section<'a>>,
}

struct Section<'a> {
    group: &'a GroupView,
    rows: Vec<&'a PartitionView>,
    total: Total,
}

impl Section<'_> {
    fn precision(&self) -> Bound {
        Bound::of(self.total, self.rows.iter().copied())
    }
}

impl<'a> Report<'a> {
    /// With `topics`, only their rows are kept, and only the groups that have some or could not be read.
    pub fn new(view: &'a View, topics: &[TopicName], with_ages: bool) -> Self {
        let section =
            |group: &'a GroupView| {
                let rows: Vec<_> = group
                    .partitions
                    .iter()
                    .filter(|row| topics.is_empty() || topics.contains(&row.partition.topic))
                    .collect();
                let total = rows.iter().map(|row| &row.lag).collect();
                (topics.is_empty() || !rows.is_empty() || group.unknown.is_some())
                    .then_some(Section { group, rows, total })
            };
        Self {
            taken_at: view.taken_at,
            with_ages,
            groups: view.groups.iter().filter_map(section).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// What the format has no place for, in sentences for standard error.
    pub fn left_unsaid(&self, format: Format) -> Vec<String> {
        let mut sentences = Vec::new();
        if matches!(format, Format::Csv | Format::Kafka) {
            sentences.extend(self.groups.iter().filter_map(|Section { group, .. }| {
                let why = group.unknown.as_ref()?;
                Some(format!("group {} could not be read: {why}", group.id))
            }));
        }
        if format == Format::Kafka {
            let rows = || self.groups.iter().flat_map(|section| &section.rows);
            let counts_offsets = |row: &PartitionView| {
                row.may_overcount()
                    || row
                        .lag
                        .raw()
                        .is_some_and(|raw| raw > 0 && row.lag.records() != Some(raw.unsigned_abs()))
            };
            let unlisted = rows()
                .filter(|row| !kafka_format::lists(row) && row.lag != Lag::NoCommit { held: 0 });
            let unlisted = Some(unlisted.count()).filter(|count| *count > 0);
            sentences.extend(unlisted.map(|count| {
                let partitions = counted(count, "partition");
                format!("records wait on {partitions} without an owner or a commit; --format table has the rows")
            }));
            let cases = [
                (
                    rows().filter(|row| counts_offsets(row)).count(),
                    "offsets that may hold no record",
                ),
                (
                    rows().filter(|row| row.no_longer_read).count(),
                    "a topic that the group no longer reads",
                ),
            ];
            sentences.extend(
                cases
                    .iter()
                    .filter(|(rows, _)| *rows > 0)
                    .map(|(rows, what)| {
                        format!(
                            "in {}, LAG counts {what}; --format table says which",
                            counted(*rows, "row")
                        )
                    }),
            );
        }
        sentences
    }

    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Table => lag_table::write(self, out),
            Format::Json => machine::write_json(self, out),
            Format::Csv => machine::write_csv(self, out),
            Format::Kafka => kafka_format::write(self, out),
        }
    }
}

#[cfg(test)]
mod tests;
