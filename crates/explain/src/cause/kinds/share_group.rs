//! A share group that falls behind. Its partitions set no ceiling on its members.

use lagtop_common::model::human::counted;
use lagtop_watch::lag::Verdict;

use super::{Case, Cause, Found, Kind, Miss, offsets_moved};
use crate::cause::{Subject, flow::per_second};

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let (group, members) = (case.group, case.group.members.len());
    if members == 0 {
        return Err(Miss::Moot);
    }
    let rates = group.rates.consumed.zip(group.rates.produced);
    let rates = rates.filter(|&(done, arrives)| 0.0 < done && done < arrives);
    let Some((done, arrives)) = rates.filter(|_| group.verdict == Verdict::Growing) else {
        let why = "which member holds a record: the cluster does not tell that of a share group";
        return Err(Miss::Unchecked(why.to_owned()));
    };
    let pace = f64::from(done) / members as f64;
    let needed = (f64::from(arrives) / pace).ceil() as usize;
    let (have, each) = (counted(members, "consumer"), per_second(pace));
    let summary = format!("it has {have} at {each} each, and needs {needed} to keep up");
    Ok(vec![Cause {
        proof: vec![format!(
            "{} arrive, and a share group may have more consumers than partitions",
            per_second(arrives.into())
        )],
        advice: format!("scale to {needed} consumers or more"),
        subject: Subject {
            consumers_needed: Some(needed),
            ..Subject::default()
        },
        ..Cause::likely(Kind::TooFewConsumers, summary)
    }])
}

/// No right would show its earlier moves.
pub fn starts_moved(case: &Case, found: &[Cause]) -> Found {
    let why = "earlier resets: the cluster does not tell a share group's past";
    offsets_moved::check(case, found).map_err(|miss| match miss {
        Miss::Unchecked(_) => Miss::Unchecked(why.to_owned()),
        other => other,
    })
}
