//! Causes for a time that has passed: in a view that was rebuilt, or one that is replayed.
//!
//! The group may have moved on, so no step is offered that would change it, and no advice to do so.

use super::{Case, Diagnosis, Kind, Task, Wants};

impl Wants {
    /// What the logs still hold. The rest would be answered for the present.
    pub fn of_the_past(self) -> Self {
        Self {
            records: self.records,
            keys: self.keys,
            flow: self.flow,
            first_stamps: self.first_stamps,
            timeouts: self.timeouts,
            ..Self::default()
        }
    }
}

impl Case<'_> {
    /// Takes out of its `diagnosis` what cannot be said, or done, afterwards.
    pub fn fit_to_the_past(&self, diagnosis: &mut Diagnosis) {
        let is_rebuilt = self.view.past.is_some();
        let unchecked = if is_rebuilt {
            // Some checks take what they do not see for absent.
            diagnosis.ruled_out.clear();
            "brokers, retention, quotas and the failures of connectors that run again, whose past the cluster does not tell"
        } else {
            "records, transactions, quotas and the journal, which a recording does not hold"
        };
        diagnosis.unchecked.push(unchecked.to_owned());
        // A member without an id stands in for however many there were.
        if self.group.members.iter().any(|it| it.member.id.is_empty()) {
            use Kind::*;
            let needs_no_members = [OpenTransaction, OffsetsMoved, StuckRecord, Burst];
            (diagnosis.causes).retain(|it| needs_no_members.contains(&it.kind));
            (diagnosis.unchecked).push("its members, who are not known for that time".to_owned());
        }
        for cause in &mut diagnosis.causes {
            // A quota would look the same.
            cause.is_proven &= cause.kind != Kind::SlowerConsumers;
            cause.advice = "see whether it still holds, before changing anything".to_owned();
            // A recording does not say how to reach its cluster.
            (cause.next).retain(|step| is_rebuilt && matches!(step.task, Task::View(..)));
            let ask_again = is_rebuilt.then(|| Task::Why(self.group.id.clone()));
            cause.next.extend(self.steps(ask_again));
            if !is_rebuilt && cause.kind == Kind::OffsetsMoved {
                // What follows the leap itself is the journal's word on it.
                cause.proof.truncate(1);
            }
        }
    }
}
