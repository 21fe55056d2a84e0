//! One partition stands still at a record, while its consumer lives.
//!
//! It is never proven: only the application knows why it does not go on.

use super::{
    Case, Cause, Found, Kind, Miss, crash_loop, has, ruled_out, some_of, stuck_member,
    unread_partitions::is_read_on,
};
use crate::{
    common::model::{MemberRef, Offset, Record, RecordKind, human::counted, text::printable},
    watch::{
        cause::{Subject, Task},
        lag::{GroupView, PartitionView},
        records::{Insight, Insights},
    },
};

const QUOTED_CHARACTERS: usize = 120;
/// Where more records after the commit stand out, that is how the topic is.
const MAX_SUSPECTS: usize = 3;

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let mut rows = case.stuck();
    if case.still().is_empty() {
        return ruled_out("a stuck record, member or transaction: no partition stands still");
    }
    // An unowned partition has another cause, unless the group is a job that uses assign().
    rows.retain(|it| {
        !is_read_on(it) && (it.owner.is_some() || !has(found, Kind::UnreadPartitions))
    });
    if rows.is_empty() || has(found, Kind::CrashLoop) {
        return Err(Miss::Moot);
    }
    let stopped = stuck_member::stopped(case);
    // A member that stops as a whole is the better guess, unless something points at one of its records.
    rows.retain(|row| {
        let member = stopped.iter().find(|it| it.rows[0].owner == row.owner);
        member.is_none_or(|it| {
            (it.rows.len() == 1 && stopped.len() == 1) || is_singled_out(case, row)
        })
    });
    Ok(rows
        .into_iter()
        .filter_map(|row| describe(case, row))
        .collect())
}

fn is_singled_out(case: &Case, row: &PartitionView) -> bool {
    let is_odd = first_unread(case, row).is_some_and(|it| insight(case, row, it).stands_out());
    is_odd || !others(case, row, |theirs, ours| theirs == ours).is_empty()
}

fn describe(case: &Case, row: &PartitionView) -> Option<Cause> {
    let owner = case.owner(row);
    let who = owner.map_or("its consumer".to_owned(), |it| {
        MemberRef::from(it).with_host()
    });
    let offset = first_unread(case, row)
        .map(|it| it.offset)
        .or(row.committed)?;
    let summary = format!("{who} cannot get past offset {offset} of {}", row.partition);
    let mut cause = at_commit(case, row, Kind::StuckRecord, summary)?;
    let advancing = case.rows().filter(|it| {
        it.owner == row.owner
            && it.last_advance
                > row
                    .waiting_since
                    .map(|at| at + case.thresholds.stalled_after / 2)
    });
    if let count @ 1.. = advancing.count() {
        cause.proof.insert(
            0,
            format!("it goes on with {}", counted(count, "other partition")),
        );
    }
    let owners = crash_loop::owners(case, row);
    if let earlier @ 1.. = owners.gone.len() + owners.stayed {
        let sentence = format!(
            "it changed hands {} since, and did not move",
            counted(earlier, "time")
        );
        cause.proof.insert(0, sentence);
    }
    cause.subject.client_id = owner.map(|it| it.client_id.clone());
    Some(cause)
}

/// A cause that points at the record where a commit stands.
pub fn at_commit(
    case: &Case,
    row: &PartitionView,
    kind: Kind,
    mut summary: String,
) -> Option<Cause> {
    let (partition, record) = (&row.partition, first_unread(case, row));
    let offset = record.map(|it| it.offset).or(row.committed)?;
    let mut proof = Vec::new();
    let passed = others(case, row, |theirs, ours| theirs > ours);
    let stuck = others(case, row, |theirs, ours| theirs == ours);
    proof.extend(
        (!stuck.is_empty()).then(|| format!("stalled at the same offset: {}", some_of(&stuck))),
    );
    proof.push(match passed.is_empty() {
        true => "no other group has passed it".to_owned(),
        false => format!("other groups have passed it: {}", some_of(&passed)),
    });
    let mut contents = Vec::from_iter(record.into_iter().flat_map(|it| quote(case, row, it)));
    match record
        .map(|it| insight(case, row, it))
        .filter(|it| it.stands_out())
    {
        Some(insight) if insight.is_broken() => summary += ", a record that does not decode",
        Some(_) => summary += ", a record unlike its neighbours",
        None => {
            let caveat =
                "a consumer commits after a batch, so the culprit may lie up to a batch further on";
            proof.push(caveat.into());
            if let Some(suspect) = suspect_after(case, row, offset) {
                proof.push(format!(
                    "the next that stands out is at offset {}",
                    suspect.offset
                ));
                contents.extend(quote(case, row, suspect));
            }
        }
    }
    let tasks = [
        Task::View(partition.clone(), offset),
        Task::Skip(partition.clone(), offset),
    ];
    Some(Cause {
        proof,
        contents,
        advice:
            "look at the record and at the consumer's log; fix the consumer, or skip the record"
                .into(),
        next: case.steps(tasks),
        subject: Subject {
            partition: Some(partition.clone()),
            offset: Some(offset),
            ..Subject::default()
        },
        ..Cause::likely(kind, summary)
    })
}

fn first_unread<'a>(case: &Case<'a>, row: &PartitionView) -> Option<&'a Record> {
    let mut records = case.facts.records.get(&row.partition)?.iter();
    records.find(|it| Some(it.offset) >= row.committed && it.kind == RecordKind::Data)
}

/// The other groups whose commit on that partition compares so. One that is level counts only if it is stalled too.
fn others(case: &Case, row: &PartitionView, holds: fn(Offset, Offset) -> bool) -> Vec<String> {
    let compares = |group: &&GroupView| {
        let theirs = group.partition(&row.partition);
        let theirs = theirs.filter(|it| it.committed != row.committed || it.verdict == row.verdict);
        let both = theirs.and_then(|it| it.committed).zip(row.committed);
        group.id != case.group.id && both.is_some_and(|(theirs, ours)| holds(theirs, ours))
    };
    let groups = case.view.groups.iter().filter(compares);
    groups.map(|group| group.id.to_string()).collect()
}

fn insight<'a>(case: &Case<'a>, row: &PartitionView, record: &Record) -> &'a Insight {
    static NONE: Insights = Insights::new();
    Insight::of(
        case.facts.insights.get(&row.partition).unwrap_or(&NONE),
        record,
    )
}

/// The first record that does not decode, or else the first of a few that differ from the rest.
fn suspect_after<'a>(case: &Case<'a>, row: &PartitionView, offset: Offset) -> Option<&'a Record> {
    let later = case.facts.records.get(&row.partition)?.iter();
    let later = later.filter(|it| it.offset > offset && it.kind == RecordKind::Data);
    let odd = Vec::from_iter(later.filter(|it| insight(case, row, it).stands_out()));
    let broken = odd.iter().find(|it| insight(case, row, it).is_broken());
    broken
        .or(odd.first().filter(|_| odd.len() <= MAX_SUSPECTS))
        .copied()
}

/// The record, and what there is to say of it. Even a field's name may be a key of a map, so all of it is contents.
fn quote(case: &Case, row: &PartitionView, record: &Record) -> Vec<String> {
    let insight = insight(case, row, record);
    let quoted = format!(
        "record {}: {}",
        record.offset,
        insight.quote(record, QUOTED_CHARACTERS)
    );
    [vec![quoted], insight.findings(), insight.obstacles()].concat()
}

/// The start of a key or a value, as text.
pub fn excerpt(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(QUOTED_CHARACTERS * 4)]);
    let start = String::from_iter(text.chars().take(QUOTED_CHARACTERS));
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{}{more}", printable(&start))
}
