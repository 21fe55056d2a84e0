//! The report for people: the dashboard's partition rows, then a line for each group.

use std::{
    fmt::Display,
    io::{self, Write},
};

use super::{Report, Section, Table, table::OrDash};
use crate::model::human::counted;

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
    const AGE_COLUMN: usize = 7;
    if report.with_ages {
        headings.insert(AGE_COLUMN, ">AGE");
    }
    let mut partitions = Table::new(&headings);
    let mut groups = Table::new(&["GROUP", "TYPE", "STATE", ">MEMBERS", ">LAG", "NOTE"]);
    for section @ Section { group, rows, total } in &report.groups {
        for row in rows {
            let cells: [&dyn Display; 10] = [
                &group.id.as_str(),
                &row.partition.topic.as_str(),
                &row.partition.partition,
                &OrDash(row.bounds.map(|bounds| bounds.start)),
                &OrDash(row.committed),
                &OrDash(row.bounds.map(|bounds| bounds.end)),
                &OrDash(row.lag.records()),
                &OrDash(row.age),
                &OrDash(group.owner(row).map(|member| &member.client_id)),
                &row.remark().unwrap_or_default(),
            ];
            partitions.row(
                (0..)
                    .zip(cells)
                    .filter(|(column, _)| report.with_ages || *column != AGE_COLUMN)
                    .map(|(_, cell)| cell),
            );
        }
        let members = OrDash(group.member_count());
        let cells: [&dyn Display; 6] = [
            &group.id.as_str(),
            &group.kind.label(),
            &group.state.label(),
            &members,
            &OrDash(total.lag),
            &note(section),
        ];
        groups.row(cells);
    }
    partitions.write(out)?;
    writeln!(out)?;
    groups.write(out)
}

fn note(Section { group, total, .. }: &Section) -> String {
    match (&group.unknown, total.unknown_partitions) {
        (Some(why), _) => why.to_string(),
        (None, 0) => String::new(),
        (None, unknown) => format!("{} unknown", counted(unknown, "partition")),
    }
}
