//! Works out what an undo without a number means.
//!
//! It finishes the latest command if that is an unfinished undo, and otherwise takes it back. It takes
//! back an older command only past repeats of that command which moved nothing, and says so.

use std::collections::BTreeSet;

use lagtop_common::model::{Offset, TopicPartition, text::printable};

use super::{Entry, Journal, Outcome, Row};
use crate::reset::{
    Kind, Request, Series,
    error::{Error, refuse},
    name_some,
};

/// How many other entries may lie between two of one command, when processes write at once.
const MAX_BATCH_GAP: u64 = 100;
/// How many commands that moved nothing are passed over.
const MAX_REPEATS: usize = 20;

#[derive(Debug)]
pub struct LastChange {
    /// The undo of each entry, newest first. No two touch the same commit.
    pub requests: Vec<Request>,
    /// Set where this is not simply the reverse of the latest command.
    pub remark: Option<String>,
}

/// One cluster's part of the journal.
struct Search<'a> {
    journal: &'a Journal,
    /// Newest first.
    ids: Vec<u64>,
    cluster_id: Option<&'a str>,
}

impl Journal {
    pub(in crate::reset) fn last_change(
        &self,
        cluster_id: Option<&str>,
    ) -> Result<LastChange, Error> {
        let search = Search {
            journal: self,
            ids: self.ids()?,
            cluster_id,
        };
        let mut idle: Vec<Entry> = Vec::new();
        let mut commands = 0;
        for id in &search.ids {
            if idle.iter().any(|entry| entry.id == *id) {
                continue;
            }
            // An unreadable entry stops the search: it may be the very change that is meant.
            let newest = self.entry(*id)?;
            if !search.is_ours(&newest) {
                continue;
            }
            if matches!(newest.kind, Kind::Abort | Kind::Redrive) {
                refuse!(
                    "change {} ({}; {}) cannot be undone; \
                     to take back an older one, choose it from the journal",
                    newest.id,
                    printable(&newest.summary),
                    newest.result()
                );
            }
            if let Some(unfinished) = search.unfinished(&newest, &idle) {
                return Ok(unfinished.passing_over(&idle));
            }
            let command = search.command_of(&newest);
            if command.iter().any(Entry::has_moved) {
                if !idle.iter().all(|entry| entry.repeats_any_of(&command)) {
                    break;
                }
                return Ok(take_back(command).passing_over(&idle));
            }
            idle.extend(command);
            commands += 1;
            if commands > MAX_REPEATS {
                break;
            }
        }
        let Some(latest) = idle.first() else {
            refuse!("the journal has no change on this cluster to take back");
        };
        refuse!(
            "the latest change, {} to {} ({}; {}), has no offset to restore; \
             to take back an older one, choose it from the journal",
            latest.id,
            latest.group,
            printable(&latest.summary),
            latest.result()
        )
    }
}

impl Search<'_> {
    fn is_ours(&self, entry: &Entry) -> bool {
        entry.cluster_id.as_deref() == self.cluster_id
    }

    /// All the entries of the command that wrote `member`, newest first.
    fn command_of(&self, member: &Entry) -> Vec<Entry> {
        let reach = |ids: &mut dyn Iterator<Item = &u64>| {
            let mut found: Vec<Entry> = Vec::new();
            for id in ids.take_while(|_| member.batch.is_some()) {
                if id.abs_diff(found.last().unwrap_or(member).id) > MAX_BATCH_GAP {
                    break;
                }
                let entry = self.journal.entry(*id).ok();
                found.extend(
                    entry.filter(|entry| entry.batch == member.batch && self.is_ours(entry)),
                );
            }
            found
        };
        let mut entries = reach(&mut self.ids.iter().rev().filter(|id| **id > member.id));
        entries.reverse();
        entries.push(member.clone());
        entries.extend(reach(&mut self.ids.iter().filter(|id| **id < member.id)));
        entries
    }

    /// What remains to be restored, if `newest` belongs to an undo that did not get through.
    fn unfinished(&self, newest: &Entry, later: &[Entry]) -> Option<LastChange> {
        let undone = self.command_of(&self.journal.entry(newest.undoes()?).ok()?);
        let numbers: BTreeSet<_> = undone.iter().map(|entry| entry.id).collect();
        let is_attempt = |entry: &Entry| entry.undoes().is_some_and(|id| numbers.contains(&id));
        let earlier = self.ids.iter().filter(|id| **id <= newest.id);
        let earlier = earlier.filter_map(|id| self.journal.entry(*id).ok());
        let attempts: Vec<_> = earlier
            .filter(|entry| self.is_ours(entry))
            .take_while(|entry| is_attempt(entry) || !entry.has_moved())
            .filter(is_attempt)
            .chain(later.iter().filter(|entry| is_attempt(entry)).cloned())
            .collect();

        let whole = attempts.iter().find(|attempt| !attempt.by_number);
        let mut owed = moves_of(undone);
        owed.retain_mut(|entry| {
            let tries: Vec<_> = attempts
                .iter()
                .filter(|it| it.undoes() == Some(entry.id))
                .collect();
            let rows = tries.iter().flat_map(|attempt| &attempt.rows);
            let done = rows.filter(|row| row.outcome == Some(Outcome::Done));
            let restored: BTreeSet<_> = done.map(|row| &row.partition).collect();
            entry.rows.retain(|row| !restored.contains(&row.partition));
            let is_meant = whole.is_some() || entry.id == newest.undoes().unwrap_or_default();
            is_meant && entry.has_moved() && !tries.iter().any(|attempt| attempt.is_done())
        });
        let groups = name_some(owed.iter().map(|entry| &entry.group));
        let batch = whole.unwrap_or(newest).batch;
        (!owed.is_empty()).then(|| LastChange {
            requests: undo_each(owed, batch, whole.is_none()),
            remark: Some(format!(
                "The last undo did not get through for {groups}; this finishes it."
            )),
        })
    }
}

impl Entry {
    /// Whether this asked for nothing but what `command` had asked for.
    fn repeats_any_of(&self, command: &[Entry]) -> bool {
        let same_group = command.iter().filter(|entry| entry.group == self.group);
        let asked: BTreeSet<_> = same_group
            .flat_map(|entry| &entry.rows)
            .map(Row::target)
            .collect();

        !self.rows.is_empty() && self.rows.iter().all(|row| asked.contains(&row.target()))
    }
}

impl Row {
    fn target(&self) -> (&TopicPartition, Option<Offset>) {
        (
            &self.partition,
            self.passed.or(self.new.as_ref().map(|new| new.offset)),
        )
    }
}

impl LastChange {
    fn passing_over(mut self, idle: &[Entry]) -> Self {
        if !idle.is_empty() {
            let numbers = name_some(idle.iter().map(|entry| entry.id));
            let passing = format!("Passing over change {numbers}, which moved nothing.");
            self.remark = Some(
                self.remark
                    .map_or(passing.clone(), |more| format!("{passing} {more}")),
            );
        }
        self
    }
}

fn take_back(command: Vec<Entry>) -> LastChange {
    LastChange {
        requests: undo_each(moves_of(command), None, false),
        remark: None,
    }
}

/// The entries that moved something. Where a command moved one commit twice, the later attempt counts.
fn moves_of(mut command: Vec<Entry>) -> Vec<Entry> {
    let mut seen = BTreeSet::new();
    for Entry { group, rows, .. } in &mut command {
        rows.retain(|row| !row.has_moved() || seen.insert((group.clone(), row.partition.clone())));
    }
    command.retain(Entry::has_moved);
    command
}

fn undo_each(entries: Vec<Entry>, batch: Option<u32>, by_number: bool) -> Vec<Request> {
    let series = Series {
        batch: batch.unwrap_or_else(|| fastrand::u32(..)),
        by_number,
        has_company: entries.len() > 1,
    };
    let undo = |entry| Request {
        series: Some(series),
        ..Request::undo(entry)
    };
    entries.into_iter().map(undo).collect()
}
