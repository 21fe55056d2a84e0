//! What `why` and `history` share: times in the past, and groups that must exist.

use anyhow::bail;
use jiff::tz::TimeZone;
use lagtop_client::cluster::{Cluster, ClusterError, Scope};
use lagtop_common::model::{
    GroupId, Timestamp,
    text::{closest, printable},
};
use lagtop_watch::{applications::connectors, reset::typed};

use super::choosing::GroupFlags;
use crate::cli::{exit::Usage, note};

/// 2010. Near 1970, a lookup by time means something else to Kafka.
const EARLIEST: Timestamp = Timestamp(1_262_304_000_000);

/// The value of `flag`, or `None` for the present.
pub fn past_time(flag: &str, text: &str, now: Timestamp) -> Result<Option<Timestamp>, Usage> {
    let time = typed::time(text, now).map_err(|why| Usage(format!("{flag}: {why}")))?;
    let echo = typed::echo_time(time, &TimeZone::system());
    if time > now {
        return Err(Usage(format!(
            "{flag} {echo} is in the future; give an earlier time"
        )));
    }
    if time < EARLIEST {
        return Err(Usage(format!(
            "{flag} {echo} is before any cluster existed; give a later time"
        )));
    }
    Ok((time < now).then_some(time))
}

/// Groups that a pattern or `config.toml` leaves out must not pass for healthy ones.
pub fn note_filter(flags: &GroupFlags, scope: &Scope, found_none: bool) {
    let filter = &scope.filter;
    if found_none && !filter.keeps_all() {
        note(format_args!("lagtop: no group matches ({filter})"));
    } else if *filter != flags.filter() {
        note(format_args!("Groups, by config.toml: {filter}"));
    }
}

/// Stands among the reasons why groups may be missing.
pub fn only_kept(id: &str, error: &ClusterError) -> String {
    let id = printable(id);
    format!("this is only what was kept of cluster {id}, which does not answer: {error}")
}

/// A mistyped name must not look like a group without problems.
pub async fn check_names(
    named: &[GroupId],
    was_found: impl Fn(&GroupId) -> bool,
    cluster: &dyn Cluster,
) -> anyhow::Result<()> {
    let Some(group) = named.iter().find(|id| !was_found(id)) else {
        return Ok(());
    };
    let everything = cluster.snapshot(&Scope::default()).await?;
    if let Some(gap) = everything.gaps.first() {
        bail!("cannot tell whether group {group} exists: {gap}");
    }
    let scope = Scope::of(vec![group.clone()], Vec::new());
    if (connectors(cluster, &everything, &scope).await).contains_key(group) {
        bail!(
            "{group} is a connector without a consumer group, so it has no lag; `lagtop why` lists it when it has failed"
        );
    }
    let others = everything.groups.iter().map(|it| it.id.as_str());
    match closest(group, others.filter(|other| *other != group.as_str())) {
        Some(near) => bail!("there is no group {group}; did you mean {near}?"),
        None => bail!("there is no group {group}; `lagtop lag` lists them"),
    }
}
