use std::{sync::Arc, time::Duration};

use lagtop_common::model::{
    Bounds, Commit, GroupKind, GroupSnapshot, GroupState, Member, Snapshot, Timestamp,
    TopicPartition, TopicSnapshot, Unknown,
};
use lagtop_watch::{
    lag::{Age, Analyzer, Began, Bound, GroupView, Lag, Observation, Probed, Verdict, View},
    monitor::{Feed, Monitor, Settings, recording::Tape},
    testing::{cluster::FakeCluster, traffic::view_after},
};

use super::{
    Format, Report, exporter,
    gate::{self, Limits, Outcome},
    metrics::{self, Reading},
    why::Why,
};

const HOSTILE: &str = "=cmd|\"注\"\\\n\x1b[2J\u{9b}";
const NOW: Timestamp = Timestamp(1_769_860_800_000);

fn view() -> View {
    view_after(&[observation()])
}

/// `billing` has a partition of each status; the other groups read some of the same topic.
fn observation() -> Observation {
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
            commits: vec![commit(TopicPartition::new("refunds", 0), 4)].into(),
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
    Observation {
        snapshot,
        probes: probes.into(),
        ..Observation::default()
    }
}

fn report(view: &View, format: Format) -> String {
    let mut out = Vec::new();
    Report::new(view, &[], true)
        .write(format, &mut out)
        .unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_report_without_verdicts_is_the_same_unjudged() {
    let mut observation = observation();
    let groups = &mut observation.snapshot.groups;
    let mut job = GroupSnapshot {
        id: "job".into(),
        kind: GroupKind::Simple,
        ..groups[0].clone()
    };
    job.commits[0].committed_at = Some(NOW - Duration::from_hours(72));
    let console = GroupSnapshot {
        id: "console-consumer-7".into(),
        ..groups[0].clone()
    };
    groups.splice(2..2, [console, job]);
    let [judged, tallied] = [Analyzer::once, Analyzer::tally].map(|analyze| {
        let (view, mut out) = (analyze(&observation, Default::default()), Vec::new());
        let report = Report::new(&view, &[], false);
        for format in [Format::Table, Format::Csv, Format::Kafka] {
            report.write(format, &mut out).unwrap();
            out.extend(report.left_unsaid(format).concat().bytes());
        }
        String::from_utf8(out).unwrap()
    });
    assert_eq!(tallied, judged);
    assert_eq!(tallied.matches("abandoned").count(), 2, "{tallied}");
}

#[test]
fn every_status_in_every_format() {
    for (name, format) in [
        ("table", Format::Table),
        ("json", Format::Json),
        ("csv", Format::Csv),
        ("kafka", Format::Kafka),
    ] {
        let text = report(&view(), format);
        assert!(!text.contains(['\x1b', '\u{9b}']), "{name}");
        insta::assert_snapshot!(name, text);
    }
    let json: serde_json::Value = serde_json::from_str(&report(&view(), Format::Json)).unwrap();
    assert_eq!(json["groups"][0]["group"], HOSTILE);
}

#[test]
fn metrics_leave_out_what_is_not_known() {
    let feed = Feed {
        view: Some(Arc::new(view())),
        polls: 1,
        ..Feed::default()
    };
    insta::assert_snapshot!("metrics", render(feed.clone()));
    let after_failure = render(Feed {
        error: Some("no answer".into()),
        ..feed
    });
    assert!(
        after_failure.contains("lagtop_up 0") && !after_failure.contains("kafka_"),
        "{after_failure}"
    );
}

fn render(feed: Feed) -> String {
    let reading = Reading {
        feed,
        ..Reading::default()
    };
    metrics::render(vec![reading], false).unwrap()
}

fn feed(view: View) -> Feed {
    Feed {
        view: Some(Arc::new(view)),
        ..Feed::default()
    }
}

fn page(view: View) -> String {
    render(feed(view))
}

#[test]
fn by_topic_figures_are_summed_and_clusters_share_each_family() {
    let reading = |name: &str, verdict| {
        let mut view = view();
        let billing = &mut view.groups[1];
        (billing.verdict, billing.max_age) = (verdict, Some(Duration::from_secs(30)));
        billing.usual.age = Some(Duration::from_secs(5));
        Reading {
            cluster: Some(name.to_owned()),
            feed: feed(view),
            consumers_needed: [("billing".into(), 4)].into(),
            ..Reading::default()
        }
    };
    let readings = vec![
        reading("a", Verdict::Growing),
        reading("b", Verdict::Draining),
    ];
    let page = metrics::render(readings, true).unwrap();
    let orders = r#"{consumergroup="billing",topic="orders",cluster="b"}"#;
    let lag = view().groups[1].total.lag.unwrap();
    holds(
        &page,
        &[
            "lagtop_up{cluster=\"a\"} 1\nlagtop_up{cluster=\"b\"} 1\n",
            &format!("kafka_consumergroup_lag{orders} {lag}\n"),
            &format!("age_at_least_seconds{orders} 3.2\n"),
            r#"kafka_topic_partition_current_offset{topic="refunds",cluster="a"} 17"#,
            r#"usual_age_seconds{consumergroup="billing",cluster="a"} 5.0"#,
            r#"max_age_seconds{consumergroup="billing",cluster="a"} 30.0"#,
            r#"consumers_needed{consumergroup="billing",cluster="a"} 4"#,
        ],
    );
    for absent in [
        "partition=",
        r#"partition_current_offset{topic="orders""#,
        r#"consumers_needed{consumergroup="billing",cluster="b"}"#,
    ] {
        assert!(!page.contains(absent), "{absent} is in\n{page}");
    }
    let mut series = std::collections::HashSet::new();
    let mut names = page.lines().filter_map(|line| line.rsplit_once(' '));
    assert!(names.all(|(name, _)| series.insert(name)), "{page}");
}

#[track_caller]
fn holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in\n{text}");
    }
}

/// `billing` alone, with two rows: 60 behind on `orders/0`, which `change` qualifies, and 0 on `orders/4`.
fn qualified(change: fn(&mut lagtop_watch::lag::PartitionView)) -> View {
    let mut view = view();
    view.groups.retain(|group| &*group.id == "billing");
    let billing = &mut view.groups[0];
    billing
        .partitions
        .retain(|row| [0, 4].contains(&row.partition.partition));
    billing.total.unknown_partitions = 0;
    change(&mut billing.partitions[0]);
    view
}

#[test]
fn an_upper_bound_is_one_in_every_output() {
    let compacted = qualified(|row| row.compacted = true);
    let unchecked = qualified(|row| row.lag = Lag::Unchecked { behind: 60 });
    for (view, status) in [(compacted, "ok"), (unchecked, "unchecked")] {
        holds(
            &report(&view, Format::Table),
            &["at most: ", "60  at most 60\n"],
        );
        holds(
            &report(&view, Format::Csv),
            &[status, ",at_most,false\n", ",exact,false\n"],
        );
        let json: serde_json::Value = serde_json::from_str(&report(&view, Format::Json)).unwrap();
        let (group, rows) = (&json["groups"][0], &json["groups"][0]["partitions"]);
        assert_eq!(
            [
                &group["lag_bound"],
                &rows[0]["lag_bound"],
                &rows[0]["status"],
                &rows[1]["lag_bound"]
            ],
            ["at_most", "at_most", status, "exact"]
        );
        let unsaid = Report::new(&view, &[], false).left_unsaid(Format::Kafka);
        holds(
            &unsaid.concat(),
            &["in 2 rows, LAG counts offsets that may hold no record"],
        );
        holds(
            &page(view),
            &[
                r#"lagtop_consumergroup_lag_at_most{consumergroup="billing",partition="0",topic="orders"} 1"#,
                r#"lagtop_consumergroup_lag_sum_bound{consumergroup="billing",topic="orders",bound="at_most"} 1"#,
            ],
        );
    }
    assert!(!page(qualified(|_| {})).contains("at_most"));
}

#[test]
fn a_topic_that_is_no_longer_read_is_named_in_every_output() {
    let view = qualified(|row| row.no_longer_read = true);
    holds(
        &report(&view, Format::Table),
        &["no longer reads this topic", "60 on topics no longer read"],
    );
    holds(&report(&view, Format::Csv), &[",exact,true\n"]);
    holds(
        &report(&view, Format::Json),
        &[r#""lag_no_longer_read":60"#, r#""no_longer_read":true"#],
    );
    let unsaid = Report::new(&view, &[], false).left_unsaid(Format::Kafka);
    holds(
        &unsaid.concat(),
        &["in 1 row, LAG counts a topic that the group no longer reads"],
    );
    holds(
        &page(view),
        &[r#"lagtop_consumergroup_no_longer_read{consumergroup="billing",topic="orders"} 1"#],
    );
}

#[test]
fn an_age_that_was_not_read_is_marked_in_the_metrics() {
    let labels = r#"{consumergroup="billing",partition="0",topic="orders"}"#;
    let about = page(qualified(|row| {
        row.oldest = Some(Age::About(Duration::from_secs(9)).began(view().taken_at))
    }));
    holds(
        &about,
        &[
            &format!("age_seconds{labels} 9"),
            &format!("age_estimated{labels} 1"),
        ],
    );
    let at_least = page(qualified(|row| {
        row.oldest = Some(Age::AtLeast(Duration::from_secs(9)).began(view().taken_at))
    }));
    holds(&at_least, &[&format!("age_at_least_seconds{labels} 9")]);
    assert!(!at_least.contains(&format!("age_seconds{labels}")));
}

#[test]
fn the_start_of_trouble_and_of_idleness_are_reported_with_their_bounds() {
    let mut view = qualified(|_| {});
    let (billing, at) = (&mut view.groups[0], NOW - Duration::from_hours(48));
    billing.verdict = Verdict::NoConsumers;
    billing.began = Began {
        at,
        bound: Bound::AtLeast,
    };
    (billing.idle_since, billing.abandoned) = (Some(at), true);
    holds(
        &report(&view, Format::Table),
        &["abandoned; idle for at least 2d"],
    );
    holds(
        &report(&view, Format::Json),
        &[
            r#""verdict":"no_consumers","since":"2026-01-29T12:00:00Z","since_bound":"at_least""#,
            r#""idle_since":"2026-01-29T12:00:00Z","idle_since_bound":"at_least","abandoned":true"#,
        ],
    );
    holds(
        &page(view),
        &[
            r#"trouble_since_timestamp_seconds{consumergroup="billing",bound="at_least"} 1769688000"#,
            r#"idle_since_timestamp_seconds{consumergroup="billing",bound="at_least"} 1769688000"#,
            r#"lagtop_consumergroup_abandoned{consumergroup="billing"} 1"#,
        ],
    );
}

#[test]
fn the_shipped_alerts_use_only_metrics_that_are_served() {
    let mut view = view();
    let billing = &mut view.groups[1];
    (billing.abandoned, billing.loses_data_in) = (true, Some(Duration::ZERO));
    billing.partitions[0].no_longer_read = true;
    billing.partitions[2].oldest =
        Some(Age::AtLeast(Duration::from_secs(1)).began(billing.taken_at));
    let page = page(view);
    let words = include_str!("../../../../examples/alerts.yml")
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    let names: Vec<_> = words
        .filter(|word| word.starts_with("lagtop_") || word.starts_with("kafka_"))
        .collect();
    assert!(names.len() > 10);
    for name in names {
        holds(&page, &[&format!("# TYPE {name} ")]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_exporter_is_down_once_polling_has_died() {
    // The first poll succeeds, and does not fit the tape, which ends the thread.
    let (folder, settings) = (tempfile::tempdir().unwrap(), Settings::default());
    let tape = Tape::create(&folder.path().join("tape"), &settings.thresholds, 1).unwrap();
    let (monitor, polling) = Monitor::record(Arc::new(FakeCluster::new()), settings, tape);
    polling.await.unwrap().unwrap_err();
    assert!(monitor.feed().borrow().view.is_some());
    let page = render(exporter::latest(&monitor));
    assert!(
        page.contains("lagtop_up 0") && !page.contains("kafka_"),
        "{page}"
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
        gate::judge(&view, &[group.into()], |group| limits.judge(group)).outcome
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

#[test]
fn why_tells_the_newest_stopped_groups_and_names_the_rest() {
    let stopped = |number: i64| GroupView {
        id: format!("ci-{number}").as_str().into(),
        verdict: Verdict::NoConsumers,
        began: Began::exactly(Timestamp(number)),
        ..GroupView::default()
    };
    let view = View {
        groups: (0..6).map(stopped).collect(),
        ..view()
    };
    let (diagnoses, mut text) = (Default::default(), Vec::new());
    let named = ["ci-0".into()];
    let why = Why::new("kafka", &view, None, &named, &diagnoses);
    why.write_text(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    let told = text
        .lines()
        .filter_map(|it| it.split_once(": no consumers"));
    assert_eq!(
        Vec::from_iter(told.map(|it| it.0)),
        ["ci-5", "ci-4", "ci-3", "ci-0"]
    );
    assert!(text.contains("No consumers either for ci-2"), "{text}");
    assert_eq!(why.listed.len(), 6);
}
