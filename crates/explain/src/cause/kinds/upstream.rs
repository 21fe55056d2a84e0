//! The group gets nothing, because the application that writes its topic writes nothing.

use lagtop_watch::lag::{Link, Proof, Verdict};

use super::{Case, Cause, Found, Kind, Miss};
use crate::cause::{Subject, Task};

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let chain = &case.group.upstream;
    let root = chain.last().and_then(|link| case.view.group(&link.writer));
    let Some((first, root)) = chain.first().zip(root) else {
        let why = "who writes its topics: the cluster does not prove it, and `writes` in [[groups]] would say";
        return Err(match case.group.verdict {
            Verdict::Starved => Miss::Unchecked(why.into()),
            _ => Miss::Moot,
        });
    };
    let state = match root.verdict {
        _ if root.is_paused() => "is paused".to_owned(),
        Verdict::NoConsumers => "has no consumers".to_owned(),
        verdict if root.has_stopped() => format!("is {}", verdict.label()),
        _ if root.silences.is_empty() => "writes nothing".to_owned(),
        _ => "gets nothing either".to_owned(),
    };
    let summary = match chain.len() {
        1 => format!("{}, which writes {}, {state}", root.id, first.topic),
        _ => format!("{}, further upstream of {}, {state}", root.id, first.topic),
    };
    let mut proof = Vec::from_iter(chain.iter().map(|link| describe(case, link)));
    let unfed = root.silences.first().filter(|_| !root.has_stopped());
    proof.extend(unfed.map(|(topic, _)| {
        format!(
            "{} reads {topic}, which is silent too, and whose writer is not known",
            root.id
        )
    }));
    Ok(vec![Cause {
        is_proven: root.has_stopped() && chain.iter().all(|link| link.proof != Proof::Declared),
        is_secondary: case.group.verdict > Verdict::Starved,
        proof,
        advice: format!("look at {}, and leave this group alone", root.id),
        next: case.steps([Task::Why(root.id.clone())]),
        subject: Subject {
            upstream_group: Some(root.id.clone()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::Upstream, summary)
    }])
}

fn describe(case: &Case, link: &Link) -> String {
    let how = match link.proof {
        Proof::Transactions => "its transactions show",
        Proof::Streams => "its producer ids show",
        Proof::Connect => "Connect says",
        Proof::Declared => "the config says",
    };
    let since = link.silence.since;
    format!(
        "{} has been silent for {}; {} writes it, as {how}",
        link.topic,
        since.age(case.now()),
        link.writer
    )
}
