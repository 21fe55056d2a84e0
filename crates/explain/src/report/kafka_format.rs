//! The layout of `kafka-consumer-groups --describe`, for scripts that already parse it.

use std::{
    fmt::Display,
    io::{self, Write},
};

use lagtop_common::model::text::printable;
use lagtop_watch::lag::{Lag, PartitionView};
use unicode_width::UnicodeWidthStr;

use super::{Report, Section};

const MIN_WIDTH: usize = 15;

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    for Section { group, rows, .. } in report
        .groups
        .iter()
        .filter(|section| !section.rows.is_empty())
    {
        let widest = |names: &mut dyn Iterator<Item = &str>| {
            names
                .map(|name| printable(name).width())
                .fold(MIN_WIDTH, usize::max)
        };
        let members = || group.members.iter().map(|view| &view.member);
        let group_width = widest(&mut std::iter::once(group.id.as_str()));
        let topic_width = widest(&mut rows.iter().map(|row| row.partition.topic.as_str()));
        let id_width = widest(&mut members().map(|member| member.id.as_str()));
        let host_width = widest(&mut members().map(|member| member.host.as_str()));
        // Formatting panics on a width beyond 16 bits, and a cluster chooses these names.
        let [group_width, topic_width, id_width, host_width] =
            [group_width, topic_width, id_width, host_width]
                .map(|width| width.min(u16::MAX.into()));
        writeln!(
            out,
            "\n{:group_width$} {:topic_width$} PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG             {:id_width$} {:host_width$} CLIENT-ID",
            "GROUP", "TOPIC", "CONSUMER-ID", "HOST",
        )?;
        let (assigned, unassigned): (Vec<&PartitionView>, Vec<_>) =
            (rows.iter().filter(|row| lists(row))).partition(|row| row.owner.is_some());
        for row in assigned.into_iter().chain(unassigned) {
            let owner = group.owner(row);
            writeln!(
                out,
                "{:group_width$} {:topic_width$} {:<10} {:<15} {:<15} {:<15} {:id_width$} {:host_width$} {}",
                group.id,
                row.partition.topic,
                row.partition.partition,
                OrDash(row.committed),
                OrDash(row.bounds.map(|bounds| bounds.end)),
                OrDash(row.lag.raw()),
                OrDash(owner.map(|member| &member.id)),
                OrDash(owner.map(|member| printable(&member.host))),
                OrDash(owner.map(|member| printable(&member.client_id))),
            )?;
        }
    }
    Ok(())
}

/// Kafka's tool has no row for a partition that is neither assigned nor committed to.
pub fn lists(row: &PartitionView) -> bool {
    row.owner.is_some() || row.committed.is_some() || matches!(row.lag, Lag::Unknown(_))
}

/// A value, or `-` when it is not known.
struct OrDash<T>(Option<T>);

impl<T: Display> Display for OrDash<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.pad("-"),
        }
    }
}
