//! Groups that stop or slow down within seconds of each other, on healthy brokers, wait for one thing.
//!
//! It is never proven, and is found among the groups' own first causes: those that blame nothing in the group itself.

use std::time::Duration;

use lagtop_common::model::{GroupId, Timestamp, human::counted};

use super::{Cause, Kind, some_of};
use crate::cause::{Diagnoses, Subject};

/// Commits come about five seconds apart, and date a stop no better.
const TOGETHER: Duration = Duration::from_secs(10);

/// Puts it first for each of such groups. They are named by the first, in [`Subject::together_with`].
pub fn add(diagnoses: &mut Diagnoses) {
    let onset = |causes: &[Cause]| causes.first()?.onset;
    let onsets = diagnoses
        .iter()
        .filter_map(|(id, it)| Some((onset(&it.causes)?, id.clone())));
    let mut onsets: Vec<(Timestamp, GroupId)> = onsets.collect();
    onsets.sort();
    let mut rest = &onsets[..];
    while let Some((began, first)) = rest.first() {
        let together;
        (together, rest) =
            rest.split_at(rest.partition_point(|(at, _)| at.since(*began) <= TOGETHER));
        let [_, .., (ended, _)] = together else {
            continue;
        };
        let groups = counted(together.len(), "group");
        let seconds = ended.since(*began).as_secs() + 1;
        let cause = Cause {
            proof: vec![
                format!("they are {}", some_of(together.iter().map(|(_, id)| id))),
                "no broker is to blame, and nothing in the groups themselves".to_owned(),
            ],
            advice:
                "look at what they all call, such as a database or an API, before restarting any"
                    .into(),
            subject: Subject {
                together_with: Some(first.clone()),
                ..Subject::default()
            },
            ..Cause::likely(
                Kind::SharedDependency,
                format!("{groups} stopped or slowed within {seconds}s of each other"),
            )
        };
        for (_, id) in together {
            diagnoses
                .entry(id.clone())
                .or_default()
                .causes
                .insert(0, cause.clone());
        }
    }
}
