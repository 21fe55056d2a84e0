//! One partition stands still at a record, while its consumer lives.
//!
//! It is never proven: only the application knows why it does not go on.

use lagtop_client::records::Summary;
use lagtop_common::model::{MemberRef, Offset, human::counted};
use lagtop_watch::lag::{GroupView, PartitionView};

use super::{
    Case, Cause, Found, Kind, Miss, crash_loop, culprit, has, is_explained, ruled_out, some_of,
    stuck_member,
};

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let mut rows = case.stuck();
    if case.still().is_empty() {
        return ruled_out("a stuck record, member or transaction: no partition stands still");
    }
    // An unowned partition has another cause, unless the group is a job that uses assign().
    rows.retain(|it| {
        !case.group.reads_on(it) && (it.owner.is_some() || !has(found, Kind::UnreadPartitions))
    });
    if rows.is_empty() || is_explained(found) {
        return Err(Miss::Moot);
    }
    // A throttled consumer leaves some partitions waiting.
    rows.retain(|row| !has(found, Kind::Quota) || culprit::suspect(case, row).is_some());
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

pub fn is_singled_out(case: &Case, row: &PartitionView) -> bool {
    let is_odd = culprit::suspect(case, row).is_some_and(|it| it.is_malformed || it.preceding == 0);
    is_odd || !others(case, row, |theirs, ours| theirs == ours).is_empty()
}

fn describe(case: &Case, row: &PartitionView) -> Option<Cause> {
    let owner = case.owner(row);
    let who = owner.map_or("its consumer".to_owned(), |it| {
        MemberRef::from(it).with_host()
    });
    let (lead, suspect) = (format!("{who} cannot get"), culprit::suspect(case, row));
    let mut cause = at_commit(case, row, Kind::StuckRecord, &lead, suspect)?;
    let advancing = case.rows().filter(|it| {
        it.owner == row.owner
            && it.last_advance
                > row
                    .waiting_since
                    .map(|at| at + case.thresholds.stalled_after() / 2)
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

/// A cause that points at the record where a commit stands. Its summary reads on from `lead` with "past".
pub fn at_commit(
    case: &Case,
    row: &PartitionView,
    kind: Kind,
    lead: &str,
    suspect: Option<&Summary>,
) -> Option<Cause> {
    let first = case
        .facts
        .unread
        .get(&row.partition)
        .and_then(|it| it.first.as_ref());
    let offset = first.map(|it| it.offset).or(row.committed)?;
    let mut cause = Cause::likely(
        kind,
        format!("{lead} past offset {offset} of {}", row.partition),
    );
    let passed = others(case, row, |theirs, ours| theirs > ours);
    let stuck = others(case, row, |theirs, ours| theirs == ours);
    cause.proof.extend(
        (!stuck.is_empty()).then(|| format!("stalled at the same offset: {}", some_of(&stuck))),
    );
    cause.proof.push(match passed.is_empty() {
        true => "no other group has passed it".to_owned(),
        false => format!("other groups have passed it: {}", some_of(&passed)),
    });
    // A new member would only be handed the record.
    cause.forbids_scaling = true;
    cause.advice = "read the consumer's log for what it fails on, and look at what it calls".into();
    culprit::tell(case, row, suspect, &mut cause);
    Some(cause)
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
