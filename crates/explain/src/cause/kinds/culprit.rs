//! The record that stops a consumer, if one does. Only here is a skip offered: on evidence against a record,
//! and for that record. A commit that stands still is no such evidence, even in several groups at once: a
//! database that is down stops them all at sound records.

use std::{cmp::Reverse, time::Duration};

use lagtop_client::records::Summary;
use lagtop_common::model::{
    Timestamp,
    human::{counted, exact},
};
use lagtop_watch::lag::PartitionView;

use super::{Case, Cause, crash_loop, no_consumers};
use crate::cause::Task;

/// A consumer that dies stops on all its partitions, and the record may be on any. So many are searched.
const MAX_SEARCHED: usize = 64;
/// Few consumers commit more rarely. A record that came this long after the stop did not bring it about.
const LONGEST_COMMIT_INTERVAL: Duration = Duration::from_mins(5);

pub fn rows_to_search<'a>(case: &Case<'a>) -> Vec<&'a PartitionView> {
    let has_died = no_consumers::is_stopped_sink(case) || crash_loop::check(case, &[]).is_ok();
    let mut rows = Vec::from_iter(
        case.rows()
            .filter(|it| has_died && it.lag.records() > Some(0)),
    );
    rows.sort_by_key(|row| Reverse(case.age(row)));
    rows.truncate(MAX_SEARCHED);
    rows
}

pub fn suspect<'a>(case: &Case<'a>, row: &PartitionView) -> Option<&'a Summary> {
    let batch = case.facts.unread.get(&row.partition)?;
    let stopped = row.waiting_since.max(batch.first.as_ref()?.timestamp);
    let is_timely =
        |it: &&Summary| stopped.is_none_or(|at| it.timestamp <= Some(at + LONGEST_COMMIT_INTERVAL));
    batch.suspects.iter().find(is_timely)
}

/// Of the `rows` of a consumer that died `by` that time: one with a malformed record, or the only one with an
/// unusual record.
pub fn likeliest<'a>(
    case: &Case,
    rows: &[&'a PartitionView],
    by: Option<Timestamp>,
) -> Option<&'a PartitionView> {
    let mut found = Vec::from_iter(
        rows.iter()
            .filter_map(|row| Some((*row, suspect(case, row)?))),
    );
    found.retain(|(_, it)| by.is_none() || it.timestamp <= by);
    let malformed = found.iter().find(|(_, it)| it.is_malformed);
    Some(malformed.or(found.first().filter(|_| found.len() == 1))?.0)
}

/// Adds to `cause` what the row's records show. Its summary must end with the place of the commit.
pub fn tell(case: &Case, row: &PartitionView, suspect: Option<&Summary>, cause: &mut Cause) {
    let (partition, batch) = (&row.partition, case.facts.unread.get(&row.partition));
    let first = batch.and_then(|it| it.first.as_ref());
    cause.subject.partition = Some(partition.clone());
    cause.subject.offset = first.map(|it| it.offset).or(row.committed);
    if let Some(shown) = suspect.or(first) {
        (cause.contents, cause.redacted) = (shown.quoted.clone(), shown.redacted.clone());
    }
    let Some(suspect) = suspect else {
        let looked_at = batch.map(|it| it.count).filter(|count| *count > 0);
        cause.proof.extend(looked_at.map(|count| {
            format!(
                "nothing singles out a record among the {} looked at from there on",
                exact(count as u64)
            )
        }));
        cause.next = case.steps(
            cause
                .subject
                .offset
                .map(|at| Task::View(partition.clone(), at)),
        );
        return;
    };
    let offset = suspect.offset;
    let record = match suspect.is_broken {
        true => "a record that does not decode",
        false => "a record unlike its neighbours",
    };
    if suspect.preceding == 0 {
        cause.summary += &format!(", {record}");
    } else {
        cause.summary += &format!("; at offset {offset} is {record}");
        cause.proof.push(format!(
            "a consumer commits after a batch, so a skip of record {offset} also takes the {} before it",
            counted(suspect.preceding, "record")
        ));
    }
    cause.advice =
        "look at the record and at the consumer's log; fix the consumer, or skip the record".into();
    cause.next = case.steps([
        Task::View(partition.clone(), offset),
        Task::Skip(partition.clone(), offset),
    ]);
    cause.subject.suspect_offset = Some(offset);
}
