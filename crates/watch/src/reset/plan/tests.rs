//! The planning rules, on a topic of offsets 10 to 100 and a group at 40, 60 and no commit.

use lagtop_common::{model::Unknown, testing::disk::SimulatedDisk};

use super::*;
use crate::{
    reset::{Action, Error, Guards, Request, Selection, Target},
    testing::cluster::{FakeCluster, bounds, orders},
};

async fn plan(cluster: &FakeCluster, group: &str, action: Action) -> Result<Plan, Error> {
    let changer = cluster.changer(Guards::default(), &SimulatedDisk::new());
    changer.plan(&Request::new(group.into(), action)).await
}

fn on_topic(target: Target) -> Action {
    Action::Reset(Selection::topic("orders".into()), target)
}

fn on_group(target: Target) -> Action {
    Action::Reset(Selection::Group, target)
}

fn targets(plan: &Plan) -> Vec<Offset> {
    plan.steps.iter().filter_map(Step::new_offset).collect()
}

#[tokio::test]
async fn each_target_lands_where_kafkas_tool_would_put_it() {
    let cluster = FakeCluster::new();
    cluster.state().store("billing", &orders(1), 500, None);
    cluster.state().store("audit", &orders(2), 5, None);
    for (action, expected) in [
        (on_topic(Target::Earliest), &[10, 10, 10][..]),
        (on_topic(Target::Latest), &[100, 100, 100]),
        (on_topic(Target::Current), &[40, 500, 100]),
        (on_topic(Target::Offset(-1)), &[10, 10, 10]),
        (on_topic(Target::Time(Timestamp(20_500))), &[21, 21, 21]),
        (
            on_topic(Target::Time(Timestamp(i64::MAX))),
            &[100, 100, 100],
        ),
        (on_group(Target::Shift(-35)), &[10, 100]),
        (on_group(Target::Shift(i64::MAX)), &[100, 100]),
        (on_group(Target::Group("audit".into())), &[10]),
        (
            Action::Import([(orders(0), 0), (orders(2), 50)].into()),
            &[10, 50],
        ),
    ] {
        let plan = plan(&cluster, "billing", action.clone()).await.unwrap();
        assert_eq!(targets(&plan), expected, "{action:?}");
    }
}

#[tokio::test]
async fn the_preview_tells_the_consequences() {
    let cluster = FakeCluster::new();
    cluster.state().orders().partitions[2] = bounds(70, 100);
    let plan = plan(&cluster, "billing", on_topic(Target::Offset(50)))
        .await
        .unwrap();
    assert_eq!(
        plan.consequences(),
        [
            "Replays 10 records on 1 partition, written over 9s from 1970-01-01T00:00:50Z.",
            "Skips 10 records on 1 partition, written over 9s from 1970-01-01T00:00:40Z.",
            "Sets a first commit on 1 partition.",
            "Drops the commit metadata on 1 partition, as it describes the old offset.",
            "The target is clamped to the log on 1 partition.",
            "Leaves 130 records to read; time to catch up is unknown.",
        ]
    );
    assert_eq!(plan.steps[2].target_time, Some(Timestamp(70_000)));
}

#[tokio::test]
async fn a_negative_commit_is_no_position_to_skip_from() {
    let cluster = FakeCluster::new();
    cluster.state().store("audit", &orders(0), -1, None);
    let plan = plan(&cluster, "audit", on_group(Target::Latest)).await;
    assert_eq!(
        plan.unwrap().consequences(),
        ["Sets a first commit on 1 partition."]
    );
}

#[tokio::test]
async fn time_to_catch_up_follows_the_worst_partition() {
    let changer = FakeCluster::new().changer(Guards::default(), &SimulatedDisk::new());
    for (consumed, outlook) in [(2.0, "about 1m30s"), (1.0, "never"), (50.0, "unknown")] {
        let mut request = Request::new("billing".into(), on_group(Target::Earliest));
        let rates = |consumed| Rates {
            produced: Some(1.0),
            consumed: Some(consumed),
        };
        request.seen.rates = [(orders(0), rates(4.0)), (orders(1), rates(consumed))].into();
        let sentence = changer
            .plan(&request)
            .await
            .unwrap()
            .consequences()
            .pop()
            .unwrap();
        assert!(sentence.contains(outlook), "{sentence}");
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_met_says_why() {
    let cluster = FakeCluster::new();
    cluster.state().group("connect").kind = GroupKind::Connect;
    cluster.state().group("hidden").unknown = Some(Unknown::Denied("Describe".into()));
    let mistyped = Action::Reset(Selection::topic("oders".into()), Target::Latest);
    for (group, action, words) in [
        ("billing", mistyped, "no topic oders (did you mean orders?)"),
        (
            "biling",
            on_group(Target::Latest),
            "no group biling (did you mean billing?)",
        ),
        (
            "billing",
            on_topic(Target::Shift(1)),
            "no commit on orders/2",
        ),
        (
            "billing",
            on_group(Target::Group("nobody".into())),
            "no group nobody",
        ),
        (
            "billing",
            Action::Commit(orders(3), 50),
            "no partition orders/3",
        ),
        (
            "billing",
            Action::Commit(orders(0), 101),
            "runs from 10 to 100",
        ),
        (
            "billing",
            Action::SkipPast(orders(0), 39),
            "already passed offset 39",
        ),
        (
            "billing",
            Action::Skip(orders(2), 1),
            "no commit on orders/2",
        ),
        (
            "billing",
            Action::DeleteOffsets(Selection::partitions([orders(2)])),
            "no offsets there",
        ),
        (
            "connect",
            on_topic(Target::Latest),
            "keeps no consumer offsets",
        ),
        ("hidden", on_topic(Target::Latest), "needs Describe"),
    ] {
        let error = plan(&cluster, group, action).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    cluster.state().orders().partitions[1] = Err(Unknown::Unavailable("no leader".into()));
    let error = plan(&cluster, "billing", on_group(Target::Latest))
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), "cannot read orders/1: no leader");
}

#[tokio::test]
async fn naming_a_topic_seeds_a_new_group_with_a_warning() {
    let plan = plan(&FakeCluster::new(), "biling", on_topic(Target::Latest))
        .await
        .unwrap();
    assert_eq!(
        plan.warnings,
        [
            "there is no group biling (did you mean billing?); this creates it as a consumer group, which share consumers cannot join"
        ]
    );
}

#[tokio::test]
async fn a_skip_counts_records_and_not_markers() {
    let cluster = FakeCluster::new();
    cluster.state().markers = vec![40, 42, 99];
    let two = plan(&cluster, "billing", Action::Skip(orders(0), 2))
        .await
        .unwrap();
    assert_eq!(targets(&two), [44]);
    assert_eq!(
        two.skipped_records[0].value.as_deref(),
        Some(&b"value 41"[..])
    );
    let too_many = plan(&cluster, "billing", Action::Skip(orders(1), 500))
        .await
        .unwrap();
    assert_eq!(
        (targets(&too_many), too_many.warnings),
        (vec![99], vec!["only 39 records to skip".to_owned()])
    );
}

#[tokio::test]
async fn members_block_all_but_a_checkpoint_and_the_deletion_of_unread_topics() {
    let cluster = FakeCluster::new();
    let old_topic = TopicPartition::new("old", 0);
    let topic = cluster.state().orders().clone();
    cluster.state().snapshot.topics.insert("old".into(), topic);
    cluster.state().store("billing", &old_topic, 20, None);
    cluster.state().start("billing").positions = Some(vec![(orders(0), 45)]);
    for (action, is_blocked) in [
        (Action::Commit(orders(0), 45), false),
        (Action::Commit(orders(0), 46), true),
        (Action::Commit(orders(0), 39), true),
        (Action::Commit(orders(1), 60), true),
        (Action::Skip(orders(0), 1), true),
        (Action::DeleteOffsets(Selection::topic("old".into())), false),
        (
            Action::DeleteOffsets(Selection::topic("orders".into())),
            true,
        ),
        (Action::DeleteGroup, true),
    ] {
        let plan = plan(&cluster, "billing", action.clone()).await.unwrap();
        assert_eq!(plan.is_blocked(), is_blocked, "{action:?}");
        assert_eq!(
            plan.occupants(),
            "billing has 1 member: worker-1 (10.0.0.7)"
        );
    }
}

#[tokio::test]
async fn a_streams_applications_own_topics_move_only_when_named() {
    let cluster = FakeCluster::new();
    let internal = [
        "billing-counts-repartition",
        "billing-KTABLE-FK-JOIN-SUBSCRIPTION-RESPONSE-0000000014-topic",
        "billing-join-subscription-registration-topic",
    ];
    let input = ["audit-counts-repartition", "billing-changelog"];
    for name in internal.into_iter().chain(input) {
        let topic = cluster.state().orders().clone();
        cluster.state().snapshot.topics.insert(name.into(), topic);
        for group in ["billing", "saved"] {
            (cluster.state()).store(group, &TopicPartition::new(name, 0), 50, None);
        }
    }
    for target in [
        Target::Earliest,
        Target::Latest,
        Target::Group("saved".into()),
    ] {
        let plan = plan(&cluster, "billing", on_group(target)).await.unwrap();
        let topics = plan.steps.iter().map(|step| step.partition.topic.as_str());
        assert_eq!(Vec::from_iter(topics.filter(|it| *it != "orders")), input);
        assert!(internal.iter().all(|it| plan.warnings[0].contains(it)));
    }
    for whole in [on_group(Target::Current), Action::DeleteGroup] {
        assert_eq!(
            plan(&cluster, "billing", whole).await.unwrap().steps.len(),
            7
        );
    }
    let named = Selection::partitions([TopicPartition::new(internal[0], 0), orders(0)]);
    let both = plan(&cluster, "billing", Action::Reset(named, Target::Earliest));
    let both = both.await.unwrap();
    assert_eq!(targets(&both), [10, 10]);
    assert!(both.warnings[0].ends_with("processes records twice"));
}

#[tokio::test]
async fn an_offset_past_the_log_end_is_said_to_skip_what_is_unread() {
    for (partition, skipped) in [(0, 60), (2, 90)] {
        let import = Action::Import([(orders(partition), 5_000)].into());
        let plan = plan(&FakeCluster::new(), "billing", import).await.unwrap();
        assert_eq!(plan.steps[0].movement(), super::Movement::Skips(skipped));
        assert!(plan.consequences()[0].starts_with(&format!("Skips {skipped} records")));
        assert!(plan.warnings[0].ends_with("skips every unread record there"));
    }
}
