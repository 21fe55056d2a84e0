//! A mirror that falls behind. It has no consumers to scale, and no record that lagtop could skip.

use lagtop_watch::lag::Verdict;

use super::{Case, Cause, Found, Kind, Miss, some_of};
use crate::cause::{Subject, Task};

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let troubled = Vec::from_iter(case.rows().filter(|row| row.is_problem()));
    let is_explained = found.iter().any(|cause| !cause.is_secondary);
    let Some(first) = troubled.first().filter(|_| !is_explained) else {
        return Err(Miss::Moot);
    };
    let place = some_of(troubled.iter().map(|row| &row.partition));
    let (summary, advice) = match case.group.verdict {
        Verdict::Stalled => (
            format!("MirrorMaker has stopped copying {place}"),
            "check that MirrorMaker runs, reaches both clusters and still has the topic in its list; then read its log",
        ),
        _ => (
            format!("MirrorMaker copies {place} too slowly"),
            "raise MirrorMaker's tasks.max, or look at the link between the clusters and at their quotas",
        ),
    };
    Ok(vec![Cause {
        advice: advice.to_owned(),
        next: case.steps([Task::Lag]),
        subject: Subject {
            partition: Some(first.partition.clone()),
            offset: first.committed,
            ..Subject::default()
        },
        ..Cause::likely(Kind::Mirror, summary)
    }])
}
