//! Statuses as workers write them. `watch::workloads` has the real frameworks.

use lagtop_common::model::{Bounds, Record, RecordKind, Timestamp, TopicSnapshot};

use super::connect::{Statuses, may_hold_statuses};
use crate::lag::{Connector, ConnectorState};

fn connectors(records: &[(&str, Option<&str>)]) -> Vec<Connector> {
    let mut statuses = Statuses::default();
    for (offset, (key, value)) in (0..).zip(records) {
        statuses.take(&Record {
            offset,
            timestamp: Some(Timestamp(offset)),
            kind: RecordKind::Data,
            transaction: None,
            key: Some(key.to_string().into()),
            value: value.map(|it| it.to_owned().into()),
            headers: Default::default(),
        });
    }
    statuses.connectors()
}

const RUNNING: Option<&str> = Some(r#"{"state":"RUNNING","trace":null,"worker_id":"w:8083"}"#);
const PAUSED: Option<&str> = Some(r#"{"state":"PAUSED","worker_id":"w:8083"}"#);
const FAILED: Option<&str> = Some(
    r#"{"state":"FAILED","worker_id":"w:8083","trace":"a.Outer: x\n\tat y\nCaused by: a.Middle: z\nCaused by: b.Root: token 'card 4111'\n\t... 3 more"}"#,
);

#[test]
fn a_failed_task_is_told_by_its_root_cause_and_a_deleted_connector_not_at_all() {
    let all = connectors(&[
        ("status-connector-eu-sink-2", RUNNING),
        ("status-task-eu-sink-2-0", RUNNING),
        ("status-task-eu-sink-2-11", FAILED),
        ("status-connector-gone", RUNNING),
        ("status-task-gone-0", FAILED),
        ("status-connector-gone", None),
        ("status-task-odd", FAILED),
        ("status-connector-odd", Some("<html>")),
    ]);
    let [connector] = &all[..] else {
        panic!("{all:?}")
    };
    let failure = connector.failure().unwrap();
    assert_eq!(
        connector.describe(failure),
        "task 11 of connector eu-sink-2 failed with b.Root"
    );
    assert_eq!(failure.message.as_deref(), Some("token 'card 4111'"));
    assert_eq!((connector.tasks, failure.at), (2, Timestamp(2)));
}

#[test]
fn a_state_that_is_written_again_keeps_its_date() {
    let key = "status-connector-sink";
    let all = connectors(&[(key, RUNNING), (key, PAUSED), (key, PAUSED)]);
    assert_eq!(
        (all[0].state, all[0].since),
        (ConnectorState::Paused, Timestamp(1))
    );
}

#[test]
fn what_may_be_the_config_topic_is_never_looked_into() {
    let compacted = |count| TopicSnapshot {
        compacted: true,
        partitions: vec![
            Ok(Bounds {
                start: 0,
                stable: 9,
                end: 9
            });
            count
        ],
        ..TopicSnapshot::default()
    };
    for name in [
        "connect-configs",
        "workers-settings",
        "status-cluster-CONFIG",
    ] {
        assert!(!may_hold_statuses(name, &compacted(1)), "{name}");
    }
    assert!(may_hold_statuses("connect-status", &compacted(1)));
    assert!(may_hold_statuses("workers-state", &compacted(5)));
}
