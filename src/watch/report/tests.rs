use std::{sync::Arc, time::Duration};

use super::{
    Format, Report,
    gate::{self, Limits, Outcome},
    metrics,
};
use crate::{
    common::model::{
        Bounds, Commit, GroupSnapshot, GroupState, Member, Snapshot, Timestamp, TopicPartition,
        TopicSnapshot, Unknown,
    },
    testing::traffic::view_after,
    watch::{
        lag::{Observation, Probed, View},
        monitor::Feed,
    },
};

const HOSTILE: &str = "=cmd|\"注\"\\\n\x1b[2J\u{9b}";
const NOW: Timestamp = Timestamp(1_769_860_800_000);

/// `billing` has a partition of each status; the other groups read some of the same topic.
fn view() -> View {
    let orders = |partition| TopicPartition::new("orders", partition);
    let log = |start, stable, end| Ok(Bounds { start, stable, end });
    let unavailable = Err(Unknown::Unavailable("no leader".into()));
    let denied = Err(Unknown::Denied("Describe on topic orders".into()));
    let partitions = vec![
        log(0, 100, 100),
        log(10, 100, 100),
        log(50, 100, 100),
        log(0, 100, 100),
        log(0, 100, 100),
        log(0, 90, 100),
        unavailable,
        denied,
    ];
    let commit = |partition, offset| Commit {
        partition,
        offset,
        metadata: None,
        committed_at: None,
    };
    let commits = (0..)
        .zip([40, -1, 20, 130, 99, 90, 5, 5])
        .map(|(partition, offset)| commit(orders(partition), offset));
    let member = Member {
        id: "billing-1-7f".into(),
        client_id: "billing-1".into(),
        host: "/10.0.0.7".into(),
        assignment: vec![orders(0), orders(1)],
        ..Member::default()
    };
    let groups = vec![
        GroupSnapshot {
            id: HOSTILE.into(),
            commits: vec![commit(TopicPartition::new("refunds", 0), 4)],
            ..GroupSnapshot::default()
        },
        GroupSnapshot {
            id: "billing".into(),
            state: GroupState::Stable,
            members: vec![member],
            commits: commits.collect(),
            ..GroupSnapshot::default()
        },
        GroupSnapshot {
            id: "secret".into(),
            unknown: Some(Unknown::Denied("Describe on group secret".into())),
            ..GroupSnapshot::default()
        },
    ];
    let topics = [
        ("orders", partitions),
        ("refunds", vec![log(0, 10, 10), log(0, 7, 7)]),
    ];
    let topics = topics.map(|(name, partitions)| {
        (
            name.into(),
            TopicSnapshot {
                partitions,
                ..TopicSnapshot::default()
            },
        )
    });
    let probes = [
        (
            orders(0),
            Probed {
                times: [(40, NOW - Duration::from_millis(3_200))].into(),
                ..Probed::default()
            },
        ),
        (
            orders(4),
            Probed {
                markers_from: Some(99),
                ..Probed::default()
            },
        ),
    ];
    let snapshot = Snapshot {
        taken_at: NOW,
        brokers: 3,
        topics: topics.into(),
        groups,
        ..Snapshot::default()
    };
    view_after(&[Observation {
        snapshot,
        probes: probes.into(),
        ..Observation::default()
    }])
}

fn report(format: Format) -> String {
    let mut out = Vec::new();
    Report::new(&view(), &[], true)
        .write(format, &mut out)
        .unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_status_in_every_format() {
    for (name, format) in [
        ("table", Format::Table),
        ("json", Format::Json),
        ("csv", Format::Csv),
        ("kafka", Format::Kafka),
    ] {
        let text = report(format);
        assert!(!text.contains(['\x1b', '\u{9b}']), "{name}");
        insta::assert_snapshot!(name, text);
    }
    let json: serde_json::Value = serde_json::from_str(&report(Format::Json)).unwrap();
    assert_eq!(json["groups"][0]["group"], HOSTILE);
}

#[test]
fn metrics_leave_out_what_is_not_known() {
    let feed = Feed {
        view: Some(Arc::new(view())),
        polls: 1,
        ..Feed::default()
    };
    insta::assert_snapshot!("metrics", metrics::render(feed.clone()).unwrap());
    let after_failure = metrics::render(Feed {
        error: Some("no answer".into()),
        ..feed
    })
    .unwrap();
    assert!(
        after_failure.contains("lagtop_up 0") && !after_failure.contains("kafka_"),
        "{after_failure}"
    );
}

#[test]
fn a_gate_counts_uncommitted_partitions_and_never_passes_on_doubt() {
    let view = view();
    let outcome = |group: &str, max_lag, max_age| {
        let limits = Limits {
            max_lag: Some(max_lag),
            max_age,
        };
        gate::judge(&view, &[group.into()], |group| limits.judge(&view, group)).outcome
    };
    assert_eq!(outcome(HOSTILE, 6 + 7, None), Outcome::Pass);
    assert_eq!(outcome(HOSTILE, 6 + 6, None), Outcome::Fail);
    assert_eq!(
        outcome(HOSTILE, 100, Some(Duration::MAX)),
        Outcome::CannotTell
    );
    for group in ["billing", "secret", "absent"] {
        assert_eq!(
            outcome(group, u64::MAX, None),
            Outcome::CannotTell,
            "{group}"
        );
    }
}
