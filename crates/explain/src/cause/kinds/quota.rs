//! A fetch quota lets a client read less than arrives for it.
//!
//! It is never proven: a broker tells only the client itself that it is being throttled.

use std::collections::BTreeSet;

use lagtop_client::cluster::{FetchQuota, QuotaName};
use lagtop_common::model::{
    Member,
    human::{scaled, short},
    text::printable,
};

use super::{Case, Cause, Found, Kind, Miss, broker::placement, ruled_out};
use crate::cause::{PACE_WINDOWS, Subject, Task, flow::arrival};

/// A quota is felt from this share of it on, since replies carry more than the records.
const FELT_SHARE: f64 = 0.8;

/// The one that holds for a client id, whoever its user is.
pub fn quota_of<'a>(quotas: &'a [FetchQuota], client_id: &str) -> Option<&'a FetchQuota> {
    let for_all_users = quotas
        .iter()
        .filter(|it| !matches!(it.user, Some(QuotaName::Named(_))));
    let rank = |quota: &'a FetchQuota| match &quota.client_id {
        Some(QuotaName::Named(name)) => {
            (name == client_id).then_some((quota.user.is_none(), 0, quota))
        }
        Some(QuotaName::Default) => Some((quota.user.is_none(), 1, quota)),
        None => Some((false, 2, quota)),
    };
    let best = for_all_users
        .filter_map(rank)
        .min_by_key(|(lacks_user, rank, _)| (*lacks_user, *rank));
    best.map(|(.., quota)| quota)
}

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let Some(quotas) = &case.facts.quotas else {
        return Err(Miss::Moot);
    };
    let mut members = case.group.members.iter().map(|it| &it.member);
    if let Some(cause) = members.find_map(|member| throttled(case, quotas, member)) {
        return Ok(vec![cause]);
    }
    match quotas
        .iter()
        .any(|it| matches!(it.user, Some(QuotaName::Named(_))))
    {
        true => Err(Miss::Unchecked(
            "quotas on users: a broker does not tell whose a member is".into(),
        )),
        false => ruled_out("a quota: none is below its traffic"),
    }
}

fn throttled(case: &Case, quotas: &[FetchQuota], member: &Member) -> Option<Cause> {
    let quota = quota_of(quotas, &member.client_id)?.bytes_per_second;
    // All the clients of one id share it.
    let shares_it = |row: &&_| {
        case.owner(row)
            .is_some_and(|it| it.client_id == member.client_id)
    };
    let rows = Vec::from_iter(case.rows().filter(shares_it));
    rows.iter().find(|row| row.is_problem())?;
    let (records, size) = (
        arrival(case, &rows, PACE_WINDOWS[0])?,
        case.facts.record_bytes?,
    );
    let brokers = BTreeSet::from_iter(
        rows.iter()
            .map(|row| placement(case.view, &row.partition).and_then(|it| it.leader)),
    );
    let arrives = records * size / brokers.len() as f64;
    let name = printable(&member.client_id);
    let summary = format!(
        "a quota lets {name} fetch {} from a broker, where {} arrive for it",
        bytes(quota),
        bytes(arrives)
    );
    (arrives >= quota * FELT_SHARE).then(|| Cause {
        proof: vec![format!(
            "{} records a second arrive, of about {} bytes each",
            short(records),
            size.round()
        )],
        advice: format!("raise consumer_byte_rate for client id {name}, with kafka-configs"),
        next: case.steps([Task::History]),
        subject: Subject {
            client_id: Some(member.client_id.clone()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::Quota, summary)
    })
}

fn bytes(per_second: f64) -> String {
    let (digits, unit) = scaled(per_second);
    format!("{digits} {unit}B/s")
}
