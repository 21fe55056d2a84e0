//! A transaction that is open, or hangs, holds back a `read_committed` consumer.

use lagtop_client::cluster::{OpenTransaction, Standing};
use lagtop_common::model::{human::some_of, text::printable};
use lagtop_watch::lag::PartitionView;

use super::{Case, Cause, Found, Kind, Miss, ruled_out};
use crate::cause::{Subject, Task, case::span};

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let still = case.still();
    let held = still.iter().filter(|row| case.is_held(row));
    let each = Vec::from_iter(
        held.filter_map(|row| describe(case, row))
            .chain(pending(case)),
    );
    // An abort ends it on all its partitions.
    let is_same = |first: &Cause, later: &Cause| {
        first.kind == Kind::OpenTransaction
            && first.subject.producer_id.is_some()
            && later.subject.producer_id == first.subject.producer_id
    };
    let causes = Vec::from_iter(each.chunk_by(is_same).map(|same| {
        let mut first = same[0].clone();
        if same.len() > 1 {
            let others = same[1..].iter().flat_map(|it| &it.subject.partition);
            (first.proof).push(format!("it holds {} too", some_of(others)));
        }
        first
    }));
    match causes {
        _ if still.is_empty() => Err(Miss::Moot),
        none if none.is_empty() => ruled_out("a transaction: none is open where the commits stand"),
        causes => Ok(causes),
    }
}

fn describe(case: &Case, row: &PartitionView) -> Option<Cause> {
    let (partition, first) = (&row.partition, row.bounds?.stable);
    let summary = format!("an open transaction holds {partition} at offset {first}");
    let mut cause = Cause {
        proof: vec!["the group has read all before it, and read_committed goes no further".into()],
        advice: "wait for its producer to end it, or abort it, which cannot be undone".into(),
        next: case.steps([Task::Abort(partition.clone())]),
        subject: Subject {
            partition: Some(partition.clone()),
            offset: Some(first),
            ..Subject::default()
        },
        ..Cause::likely(Kind::OpenTransaction, summary)
    };
    // Without the right to ask, the stable offset alone tells of it.
    if let Some(open) = case.facts.transactions.get(partition) {
        identify(
            case,
            open.iter().find(|it| it.first_offset == first)?,
            &mut cause,
        );
    }
    Some(cause)
}

/// The coordinator gives no member those commits until the transaction ends, so a new one cannot start.
fn pending(case: &Case) -> Option<Cause> {
    let (partition, open) = case.facts.pending_offsets.as_ref()?;
    // An application that commits in transactions always has a young one open.
    open.last_write
        .filter(|at| case.now().since(*at) >= case.thresholds.stalled_after())?;
    let mut cause = Cause {
        proof: vec!["until it ends, a member that starts waits for the group's offsets".into()],
        advice: "wait for its producer to end it, or abort it, which cannot be undone".into(),
        next: case.steps([Task::Abort(partition.clone())]),
        subject: Subject {
            partition: Some(partition.clone()),
            offset: Some(open.first_offset),
            ..Subject::default()
        },
        ..Cause::likely(
            Kind::OpenTransaction,
            "an open transaction holds its next commits".into(),
        )
    };
    identify(case, open, &mut cause);
    Some(cause)
}

fn identify(case: &Case, open: &OpenTransaction, cause: &mut Cause) {
    let (id, producer) = (open.transactional_id(), open.producer_id);
    cause.subject.transactional_id = id.map(str::to_owned);
    cause.subject.producer_id = Some(producer);
    let named = id.map(|id| format!("transactional id {}, ", printable(id)));
    let mut proof = vec![format!(
        "{}producer id {producer}",
        named.unwrap_or_default()
    )];
    let written = open.last_write.filter(|at| *at <= case.now());
    proof.extend(written.map(|at| format!("its last record is stamped {}", case.when(at))));
    match &open.standing {
        Standing::Known(known) => {
            cause.is_proven = true;
            proof.extend(
                known
                    .started
                    .map(|at| format!("it began at {}", case.when(at))),
            );
            let left = known.times_out_at().map(|at| at.since(case.now()));
            if let Some(left) = left.filter(|left| !left.is_zero()) {
                let (timeout, left) = (span(known.timeout), span(left));
                proof.push(format!("it times out in {left}, after {timeout}"));
                cause.advice = format!("wait up to {left}, or abort it, which cannot be undone");
            }
        }
        Standing::Hanging { .. } => {
            (cause.kind, cause.is_proven) = (Kind::HangingTransaction, true);
            cause.summary = cause.summary.replacen("an open", "a hanging", 1);
            proof.push("no coordinator knows of it, so it will never time out".to_owned());
            cause.advice = "abort it, which cannot be undone".to_owned();
        }
        Standing::Untold(why) => proof.push(format!("whether it hangs is not known: {why}")),
    }
    cause.proof.splice(..0, proof);
}
