//! The report for people: the dashboard's partition rows, then a line for each group.

use std::io::{self, Write};

use lagtop_common::model::{
    GroupKind, Timestamp,
    human::{counted, exact},
};
use lagtop_watch::lag::{Bound, lag_no_longer_read};

use super::{Report, Section, Table};

const UNKNOWN: &str = "-";
const AGE_COLUMN: usize = 7;

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut headings = vec![
        "GROUP",
        "TOPIC",
        ">PARTITION",
        ">START",
        ">COMMITTED",
        ">END",
        ">LAG",
        "OWNER",
        "NOTE",
    ];
    if report.with_ages {
        headings.insert(AGE_COLUMN, ">AGE");
    }
    let mut partitions = Table::new(&headings);
    partitions.reserve(report.groups.iter().map(|it| it.rows.len()).sum());
    let mut groups = Table::new(&["GROUP", "TYPE", "STATE", ">MEMBERS", ">LAG", "NOTE"]);
    let [a, b, c, d, e] = &mut [itoa::Buffer::new(); 5];
    for section @ Section { group, rows, total } in &report.groups {
        for row in rows {
            let age = report.with_ages.then(|| row.age(group.taken_at)).flatten();
            let (age, remark) = (age.map(|age| age.to_string()), row.remark());
            let reader = group.reader(row);
            let cells = [
                group.id.as_str(),
                row.partition.topic.as_str(),
                a.format(row.partition.partition),
                number(b, row.bounds.map(|bounds| bounds.start)),
                number(c, row.committed),
                number(d, row.bounds.map(|bounds| bounds.end)),
                number(e, row.lag.records()),
                age.as_deref().unwrap_or(UNKNOWN),
                reader.as_deref().unwrap_or(UNKNOWN),
                remark.as_deref().unwrap_or_default(),
            ];
            let skipped = usize::from(!report.with_ages);
            partitions.row(
                cells[..AGE_COLUMN]
                    .iter()
                    .chain(&cells[AGE_COLUMN + skipped..]),
            );
        }
        groups.row([
            group.id.as_str(),
            group.kind.label(),
            group.state.label(),
            number(a, group.member_count()),
            number(b, total.lag),
            &note(section, report.taken_at),
        ]);
    }
    if report.groups.iter().any(|it| !it.rows.is_empty()) {
        partitions.write(out)?;
        writeln!(out)?;
    }
    groups.write(out)
}

/// `format!` would take a fifth of a large report's time.
fn number(digits: &mut itoa::Buffer, value: Option<impl itoa::Integer>) -> &str {
    value.map_or(UNKNOWN, |value| digits.format(value))
}

/// What the group's figures alone would not say.
fn note(section @ Section { group, rows, total }: &Section, now: Timestamp) -> String {
    if let Some(why) = &group.unknown {
        return why.to_string();
    }
    let mut notes = Vec::new();
    let precision = section.precision();
    if let Some(lag) = total.lag.filter(|_| precision != Bound::Exact) {
        notes.push(format!("{}{}", precision.words(), exact(lag)));
    }
    if total.unknown_partitions > 0 {
        notes.push(format!(
            "{} unknown",
            counted(total.unknown_partitions, "partition")
        ));
    }
    if let left @ 1.. = lag_no_longer_read(rows.iter().copied()) {
        notes.push(format!("{} on topics no longer read", exact(left)));
    }
    if group.kind == GroupKind::Share {
        notes.push("COMMITTED is its start offset".to_owned());
    }
    notes.extend(group.abandoned.then(|| "abandoned".to_owned()));
    notes.extend((group.idle()).map(|idle| format!("idle for {}", idle.age(now))));
    notes.join("; ")
}
