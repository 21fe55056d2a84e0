//! Plans every group of a command.

use std::time::Duration;

use anyhow::bail;
use futures_util::{StreamExt, stream};
use lagtop_common::model::human::span;
use lagtop_watch::reset::{Changer, Error, Plan, Request};

use super::{ChangeFlags, progress::Display};
use crate::cli::note;

const PLANNED_AT_ONCE: usize = 8;
/// Beyond this many groups, a preview goes without record timestamps.
const MAX_DETAILED_GROUPS: usize = 20;
/// Long enough to see a job that commits at Kafka's default interval.
const MEMBERLESS_LOOK: Duration = Duration::from_secs(6);

/// The plans, and whether no group had to be left out of a backup.
pub async fn plan(
    changer: &Changer,
    mut requests: Vec<Request>,
    flags: &ChangeFlags,
    is_backup: bool,
) -> anyhow::Result<(Vec<Plan>, bool)> {
    let (plans, is_whole) = plan_each(changer, &mut requests, is_backup).await?;
    let may_be_a_job = flags.live && plans.iter().any(|plan| plan.members.is_empty());
    let Some(length) = flags.observe.or(may_be_a_job.then_some(MEMBERLESS_LOOK)) else {
        return Ok((plans, is_whole));
    };
    note(format_args!(
        "Observing for {} how the offsets move...",
        span(length)
    ));
    let groups: Vec<_> = plans.into_iter().map(|plan| plan.group).collect();
    let seen = changer.observe(&groups, length).await?;
    for (request, seen) in requests.iter_mut().zip(seen) {
        request.seen = seen;
    }
    let (plans, is_still_whole) = plan_each(changer, &mut requests, is_backup).await?;
    Ok((plans, is_whole && is_still_whole))
}

/// Keeps in `requests` those that have a plan.
async fn plan_each(
    changer: &Changer,
    requests: &mut Vec<Request>,
    is_backup: bool,
) -> anyhow::Result<(Vec<Plan>, bool)> {
    let count = requests.len();
    let display = Display::new("Planned", count);
    let seen = match count {
        ..=MAX_DETAILED_GROUPS => None,
        _ => Some(changer.look_at_all(requests).await?),
    };
    let results = stream::iter(std::mem::take(requests)).map(async |request| match &seen {
        None => (changer.plan(&request).await, request),
        Some(seen) => (changer.plan_briefly(&request, seen).await, request),
    });
    let mut results = results.buffered(PLANNED_AT_ONCE);
    let (mut plans, mut is_whole) = (Vec::new(), true);
    while let Some((result, request)) = results.next().await {
        let group = &request.group;
        match result {
            Ok(plan) => {
                plans.push(plan);
                requests.push(request);
            }
            Err(error @ Error::NotCopied(_)) => {
                bail!("{error}. Add --when-empty to wait for the mirror.")
            }
            Err(error) if count == 1 => bail!(error),
            Err(error @ Error::Refused(_)) if is_backup => {
                display.suspend(|| note(format_args!("lagtop: {group} is left out: {error}")));
                is_whole = false;
            }
            Err(error) => bail!("{group}: {error}"),
        }
        display.count_one();
    }
    anyhow::ensure!(!plans.is_empty(), "no group is left; nothing was changed");
    Ok((plans, is_whole))
}
