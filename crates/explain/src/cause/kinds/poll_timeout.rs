//! Members take longer than `max.poll.interval.ms` over a batch, so their clients take them out of the group.
//! Their processes live on, and their commits fail.

use std::time::Duration;

use lagtop_common::model::{
    MemberId, MemberRef, Rebalance, Timestamp,
    human::{counted, span},
};

use super::{Case, Cause, Found, Kind, Miss, culprit, has, some_of};
use crate::cause::{Subject, Task};

/// Kafka's default, for where the members' own cannot be read.
const USUAL_INTERVAL: Duration = Duration::from_mins(5);
/// A member polls this soon after joining, and a poll that finds its departure may come this much later.
const AFTER_JOIN: Duration = Duration::from_secs(4);
/// Its last poll lies within a commit or two of the time when its commits stopped.
const AROUND_STOP: Duration = Duration::from_secs(12);

struct Departure<'a> {
    member: &'a MemberRef,
    at: Timestamp,
    /// The end of the rebalance before, which lists the member.
    given_at: Option<Timestamp>,
}

/// Since the trouble began, oldest first.
fn departures<'a>(case: &Case<'a>) -> Vec<Departure<'a>> {
    let since = case.group.trouble_began().map(|began| began.at);
    let all = Vec::from_iter(case.rebalances());
    let each = |(index, rebalance): (usize, &&'a Rebalance)| {
        let given_at = index.checked_sub(1).map(|before| all[before].finished_at);
        let at = rebalance.finished_at;
        rebalance.left.iter().map(move |member| Departure {
            member,
            at,
            given_at,
        })
    };
    let departures = all.iter().enumerate().flat_map(each);
    departures
        .filter(|it| since.is_some_and(|since| it.at > since))
        .collect()
}

/// The member that left last, and a time when the coordinator wrote down its timeouts.
pub fn last_to_leave(case: &Case) -> Option<(MemberId, Timestamp)> {
    let last = departures(case).pop()?;
    Some((last.member.id.clone(), last.given_at?))
}

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let (known, all) = (case.facts.timeouts.poll, departures(case));
    let interval = known.unwrap_or(USUAL_INTERVAL);
    // Some clients give the session timeout for both, and a member that dies leaves after that.
    if known.is_some() && known == case.facts.timeouts.session || has(found, Kind::ConnectorFailed)
    {
        return Err(Miss::Moot);
    }
    let stopped = case.rows().filter_map(|row| row.waiting_since).min();
    let is_after = |it: &Departure, start: Option<Timestamp>, slack| {
        start.is_some_and(|start| it.at.since(start).abs_diff(interval) <= slack)
    };
    let after_join = Vec::from_iter(
        all.iter()
            .filter(|it| is_after(it, it.given_at, AFTER_JOIN.min(interval / 5))),
    );
    let after_stop = Vec::from_iter(
        all.iter()
            .filter(|it| is_after(it, stopped, AROUND_STOP.min(interval / 5))),
    );
    let setting = match known {
        Some(_) => format!("their max.poll.interval.ms of {}", span(interval)),
        None => format!("{}, the default max.poll.interval.ms", span(interval)),
    };
    let mut cause = match (&after_join[..], &after_stop[..]) {
        ([_, .., last], _) if after_join.len() * 2 > all.len() => Cause {
            is_proven: known.is_some() && after_join.len() >= 3,
            proof: vec![format!(
                "{} left that long after joining; the last was {}, at {}",
                counted(after_join.len(), "member"),
                last.member.with_host(),
                case.when(last.at)
            )],
            advice: "lower max.poll.records, or raise max.poll.interval.ms".into(),
            ..describe(last, format!("members keep leaving after {setting}"))
        },
        (_, [.., last]) if case.group.members.is_empty() && after_stop.len() * 2 > all.len() => {
            Cause {
                proof: vec![format!(
                    "{} left at {}, that long after the commits stopped",
                    some_of(after_stop.iter().map(|it| it.member.with_host())),
                    case.when(last.at)
                )],
                advice:
                    "look at what they wait for, such as a database; they rejoin when it answers"
                        .into(),
                onset: stopped,
                ..describe(
                    last,
                    format!("its members are stuck, and left the group after {setting}"),
                )
            }
        }
        _ => return Err(Miss::Moot),
    };
    cause.proof.push(
        "a client does that when its application does not poll, so the process was alive".into(),
    );
    cause.next = case.steps([Task::History]);
    if let Some(row) = culprit::likeliest(case, &culprit::rows_to_search(case), None)
        && let Some(commit) = row.committed
    {
        cause.summary += &format!("; it stands at offset {commit} of {}", row.partition);
        culprit::tell(case, row, culprit::suspect(case, row), &mut cause);
    }
    Ok(vec![cause])
}

fn describe(last: &Departure, summary: String) -> Cause {
    Cause {
        subject: Subject {
            client_id: Some(last.member.client_id.clone()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::PollTimeout, summary)
    }
}
