//! Sends the rows of a journalled change, and gives each its outcome.

use lagtop_client::cluster::{ClusterError, CommitMode, NewOffset, Refusal, Stored};
use lagtop_common::model::Unknown;

use super::{Changer, Entry, Kind, Outcome, Plan, Row, Tracker};
use crate::past::moment::NO_COMMIT;

impl Changer {
    /// Stores the rows that have a new offset. A share group's others lose theirs in the same request.
    pub(super) async fn commit(&self, entry: &mut Entry, mode: CommitMode, tracker: &Tracker) {
        let mode = if entry.is_share {
            CommitMode::Share
        } else {
            mode
        };
        let clears = entry.is_share && entry.kind != Kind::DeleteGroup;
        let rows: Vec<_> = entry
            .rows
            .iter_mut()
            .filter(|row| (row.new.is_some() || clears) && row.passed.is_none())
            .collect();
        let offsets: Vec<_> = rows.iter().map(|row| new_offset(row)).collect();
        if offsets.is_empty() {
            return;
        }
        let request = self.cluster.commit(&entry.group, &offsets, mode);
        let answers = match tracker.unless_abandoned(request).await {
            Ok(answers) => answers,
            Err(error) => return unanswered(rows, &error),
        };
        for (row, answer) in rows.into_iter().zip(answers) {
            if let Ok(before) = answer.before {
                row.old = before;
            }
            row.outcome = Some(outcome(row, answer.result, answer.after));
        }
    }

    /// A group can pass a target between the last look and the commit, which has then rewound it.
    pub(super) async fn put_back_if_passed(
        &self,
        plan: &Plan,
        entry: &mut Entry,
        mode: CommitMode,
        tracker: &Tracker,
    ) {
        let mut reverse = entry.clone();
        let rows = entry.rows.iter_mut().zip(&plan.steps);
        let rewound: Vec<_> = rows
            .filter(|(row, step)| step.never_back && row.has_moved() && row.goes_back())
            .map(|(row, _)| row)
            .collect();
        let reversed = |row: &&mut Row| Row {
            new: row.old.clone(),
            ..Row::clone(row)
        };
        reverse.rows = rewound.iter().map(reversed).collect();
        self.commit(&mut reverse, mode, tracker).await;
        for (row, reverse) in rewound.into_iter().zip(reverse.rows) {
            let passed = "the group had just passed the target";
            if reverse.outcome != Some(Outcome::Done) || reverse.goes_back() {
                let why = format!("{passed}, and may read some records again");
                row.outcome = Some(Outcome::Unconfirmed(why));
            } else if plan.kind == Kind::Skip {
                row.outcome = Some(Outcome::Refused(format!(
                    "{passed}, and was left where it was"
                )));
            } else {
                row.passed = row.new.as_ref().map(|new| new.offset);
                (row.new, row.outcome) = (reverse.new, reverse.outcome);
            }
        }
    }

    /// Deletes the commits of the rows that have no new offset, or the whole group.
    pub(super) async fn delete(&self, plan: &Plan, entry: &mut Entry, tracker: &Tracker) {
        let rows: Vec<_> = entry
            .rows
            .iter_mut()
            .filter(|row| row.new.is_none())
            .collect();
        let partitions: Vec<_> = rows.iter().map(|row| row.partition.clone()).collect();
        let results = if plan.deletes_group {
            let result = tracker
                .unless_abandoned(self.cluster.delete_group(&plan.group))
                .await;
            entry.group_outcome = Some(match &result {
                Ok(Ok(())) => Outcome::Done,
                Ok(Err(refusal)) => Outcome::refused(refusal),
                Err(error) => Outcome::Unconfirmed(error.to_string()),
            });
            result.map(|result| vec![result; rows.len()])
        } else if partitions.is_empty() || plan.is_share() {
            return;
        } else {
            tracker
                .unless_abandoned(self.cluster.delete_offsets(&plan.group, &partitions))
                .await
        };
        let results = match results {
            Ok(results) => results,
            Err(error) => return unanswered(rows, &error),
        };
        let after = tracker
            .unless_abandoned(self.cluster.snapshot(&plan.scope()))
            .await;
        let after = after.ok().filter(|now| plan.is_readable_in(now));
        for (row, result) in rows.into_iter().zip(results) {
            let found = match &after {
                Some(after) => Ok(super::plan::stored(
                    after.group(&plan.group),
                    &row.partition,
                )),
                None => Err(Unknown::Unavailable("the group could not be read".into())),
            };
            row.outcome = Some(outcome(row, result, found));
        }
    }
}

fn new_offset(row: &Row) -> NewOffset {
    NewOffset {
        partition: row.partition.clone(),
        offset: row.new.as_ref().map_or(NO_COMMIT, |new| new.offset),
        metadata: row.new.as_ref().and_then(|new| new.metadata.clone()),
    }
}

/// A request without an answer may still have been carried out.
fn unanswered(rows: Vec<&mut Row>, error: &ClusterError) {
    for row in rows {
        row.outcome = Some(Outcome::Unconfirmed(error.to_string()));
    }
}

fn outcome(
    row: &Row,
    result: Result<(), Refusal>,
    found: Result<Option<Stored>, Unknown>,
) -> Outcome {
    match (result, found) {
        // A commit that timed out inside the broker can still be stored.
        (Err(Refusal::Unknown(why @ Unknown::Unavailable(_))), _) => {
            Outcome::Unconfirmed(why.to_string())
        }
        (Err(refusal), _) => Outcome::refused(&refusal),
        (Ok(()), Err(why)) => Outcome::Unconfirmed(format!("accepted, but not read back: {why}")),
        (Ok(()), Ok(found)) if found == row.new => Outcome::Done,
        (Ok(()), Ok(found)) => Outcome::Differs(found.map(|found| found.offset)),
    }
}
