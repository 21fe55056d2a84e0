//! A Kafka Connect task has failed, and Connect does not start it again.

use lagtop_common::model::{human::counted, text::printable};
use lagtop_watch::lag::Failure;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Case, Cause, Found, Kind, Miss, culprit, no_consumers::is_stopped_sink};
use crate::cause::{Subject, Task};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let group = case.group;
    let Some((connector, failure)) = group.connector.as_ref().zip(group.failure()) else {
        return Err(match group.connector.is_none() && is_stopped_sink(case) {
            true => Miss::Unchecked(
                "its connector's status, which takes Read on Connect's status topic".into(),
            ),
            false => Miss::Moot,
        });
    };
    let mut proof = vec![format!(
        "it failed at {}, on {}",
        case.when(failure.at),
        printable(&failure.worker)
    )];
    proof.extend((connector.tasks > 1).then(|| {
        let tasks = counted(connector.tasks, "task");
        format!("{} of its {tasks} failed", connector.failed_tasks())
    }));
    let mut cause = Cause {
        is_proven: true,
        // Other tasks have taken its partitions, and something else holds them up.
        is_secondary: !group.has_no_stand_in(),
        proof,
        subject: Subject {
            connector: Some(connector.name.clone()),
            task: failure.task,
            exception: failure.exception.clone(),
            message: failure.message.clone(),
            ..Subject::default()
        },
        ..Cause::likely(Kind::ConnectorFailed, connector.describe(failure))
    };
    cause.advice = "mend what it failed on, and then restart it".into();
    if let Some(row) = culprit::likeliest(case, &culprit::rows_to_search(case), Some(failure.at))
        && let Some(commit) = row.committed.filter(|_| !group.kind.is_mirror())
    {
        cause.summary += &format!("; it stands at offset {commit} of {}", row.partition);
        culprit::tell(case, row, culprit::suspect(case, row), &mut cause);
        cause.advice = "mend the connector or skip the record, and then restart it".into();
    }
    let error = failure
        .message
        .as_deref()
        .map(|it| format!("its error: {}", printable(it)));
    cause.contents.splice(..0, error);
    cause
        .next
        .extend(case.steps(restart(&connector.name, failure)));
    Ok(vec![cause])
}

/// A worker's id is its `host:port`, except in MirrorMaker, which takes no requests.
fn restart(name: &str, failure: &Failure) -> Option<Task> {
    let (host, port) = failure.worker.rsplit_once(':')?;
    let is_host = !host.is_empty()
        && host
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || ".-_:[]".contains(it));
    let (port, name) = (
        port.parse::<u16>().ok()?,
        utf8_percent_encode(name, PATH_SEGMENT),
    );
    is_host.then(|| {
        Task::Restart(format!(
            "http://{host}:{port}/connectors/{name}/restart?includeTasks=true&onlyFailed=true"
        ))
    })
}
