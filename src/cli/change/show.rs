//! Plans and journal entries as text.

use std::fmt::Display;

use lagtop_client::cluster::Stored;
use lagtop_common::model::{Bounds, Offset, text::printable};
use lagtop_explain::report::Table;
use lagtop_watch::reset::{Entry, Plan, Step};

const BAR_CELLS: i128 = 20;

pub fn plans(plans: &[Plan]) -> String {
    let mut table = Table::new(&[
        "GROUP",
        "TOPIC",
        ">PARTITION",
        ">OLD-OFFSET",
        ">NEW-OFFSET",
        "LOG",
        "TARGET-TIME",
        "EFFECT",
    ]);
    for plan in plans {
        for step in &plan.steps {
            let clamped = step
                .clamped_from
                .map(|asked| format!(" (clamped from {asked})"));
            let effect = match step.accuracy() {
                Some(accuracy) => format!("{accuracy}; {}", step.movement()),
                None => format!("{}{}", step.movement(), clamped.unwrap_or_default()),
            };
            table.row([
                plan.group.to_string(),
                step.partition.topic.to_string(),
                step.partition.partition.to_string(),
                offset(&step.old),
                offset(&step.new),
                or_dash(bar(step)),
                or_dash(step.target_time),
                effect,
            ]);
        }
    }
    text(&table)
}

/// The log from start to end: `=` stays read, `<` is read again, `>` is skipped, `.` stays unread.
fn bar(step: &Step) -> Option<String> {
    let Bounds { start, end, .. } = step.bounds.filter(|bounds| bounds.start < bounds.end)?;
    let new = step.new_offset()?;
    let old = step.old_offset().unwrap_or(new);
    let scale =
        |offset: Offset| (i128::from(offset.clamp(start, end)) - i128::from(start)) * BAR_CELLS;
    let length = i128::from(end) - i128::from(start);
    let (low, high) = (scale(old.min(new)), scale(old.max(new)));
    // Rounding outwards keeps the smallest move visible.
    let moved = low / length..if low == high {
        0
    } else {
        (high + length - 1) / length
    };
    let cell = |index| match index {
        _ if moved.contains(&index) && new < old => '<',
        _ if moved.contains(&index) => '>',
        _ if index < moved.start => '=',
        _ => '.',
    };
    Some(format!(
        "[{}]",
        (0..BAR_CELLS).map(cell).collect::<String>()
    ))
}

pub fn heading(entry: &Entry) -> String {
    let Entry {
        id,
        at,
        user,
        cluster,
        summary,
        ..
    } = entry;
    let heading = format!(
        "Change {id} to {} on {cluster}, by {user} at {at}: {summary}; {}.",
        entry.subject(),
        entry.result()
    );
    printable(&heading).into_owned()
}

pub fn entry(entry: &Entry) -> String {
    let mut table = Table::new(&[
        "GROUP",
        "TOPIC",
        ">PARTITION",
        ">OLD-OFFSET",
        ">NEW-OFFSET",
        "RESULT",
    ]);
    for row in &entry.rows {
        table.row([
            entry.group.to_string(),
            row.partition.topic.to_string(),
            row.partition.partition.to_string(),
            offset(&row.old),
            offset(&row.new),
            row.result(),
        ]);
    }
    text(&table)
}

pub fn entries(entries: &[Entry]) -> String {
    let mut table = Table::new(&[
        ">ID",
        "TIME",
        "USER",
        "CLUSTER",
        "GROUP",
        ">PARTITIONS",
        "STATUS",
        "CHANGE",
    ]);
    for entry in entries {
        table.row([
            &entry.id.to_string(),
            &entry.at.to_string(),
            &entry.user,
            &entry.cluster,
            entry.subject(),
            &entry.rows.len().to_string(),
            entry.status(),
            &entry.summary,
        ]);
    }
    text(&table)
}

fn offset(commit: &Option<Stored>) -> String {
    or_dash(commit.as_ref().map(|commit| commit.offset))
}

fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(super) fn text(table: &Table) -> String {
    let mut bytes = Vec::new();
    table
        .write(&mut bytes)
        .expect("writing to memory cannot fail");
    String::from_utf8_lossy(&bytes).into_owned()
}
