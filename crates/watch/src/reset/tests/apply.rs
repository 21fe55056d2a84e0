//! Guards, staleness, partial failure and waiting for a group to empty.

use std::time::Duration;

use lagtop_common::model::TopicId;

use super::*;
use crate::testing::cluster::{State, bounds, orders};

#[tokio::test]
async fn guards_stop_a_change_before_the_journal() {
    let scene = Scene::new();
    let plan = scene.plan(rewind()).await;
    let apply = async |read_only: Option<&str>, typed: &str| {
        let guards = Guards {
            read_only: read_only.map(Into::into),
            protected: true,
        };
        let consent = Consent {
            mode: Mode::Now,
            typed: Some(typed.to_owned()),
        };
        let changer = scene.cluster.changer(guards, &scene.disk);
        changer.apply(&plan, &consent, &Tracker::default()).await
    };
    let error = apply(Some("a flag"), "billing").await.unwrap_err();
    assert_eq!(error.to_string(), "changes are turned off by a flag");
    assert!(
        apply(None, "Billing")
            .await
            .unwrap_err()
            .to_string()
            .contains("protected")
    );
    assert_eq!((scene.offsets(), scene.disk.steps()), (vec![40, 60], 0));
    assert!(apply(None, "billing").await.unwrap().succeeded());
}

#[tokio::test]
async fn a_preview_that_no_longer_holds_is_not_applied() {
    type Meanwhile = fn(&mut State);
    let cases: [(Action, Meanwhile, &str); 6] = [
        (
            rewind(),
            |state| state.store("billing", &orders(1), 61, None),
            "have moved",
        ),
        (
            rewind(),
            |state| state.orders().id = Some(TopicId([2; 16])),
            "was deleted",
        ),
        (
            rewind(),
            |state| state.orders().partitions.push(bounds(0, 0)),
            "gained partitions",
        ),
        (
            rewind(),
            |state| state.orders().partitions[0] = bounds(11, 100),
            "left the log",
        ),
        (
            rewind(),
            |state| state.snapshot.cluster_id = None,
            "another cluster",
        ),
        (
            Action::DeleteGroup,
            |state| state.store("billing", &orders(2), 11, None),
            "have moved",
        ),
    ];
    for (action, meanwhile, words) in cases {
        let scene = Scene::new();
        let plan = scene.plan(action).await;
        meanwhile(&mut scene.cluster.state());
        let error = scene.apply(&plan, Mode::Now).await.unwrap_err();
        assert!(
            matches!(&error, Error::Stale(why) if why.contains(words)),
            "{error}"
        );
        assert_eq!(scene.offsets()[0], 40);
    }
}

#[tokio::test]
async fn new_records_do_not_move_a_previewed_target() {
    let scene = Scene::new();
    let plan = scene
        .plan(Action::Reset(Selection::Group, Target::Latest))
        .await;
    scene.cluster.state().orders().partitions[0] = bounds(10, 900);
    scene.apply(&plan, Mode::Now).await.unwrap();
    assert_eq!(scene.offsets(), [100, 100]);
}

#[tokio::test]
async fn a_partial_failure_is_reported_by_partition_and_can_be_undone() {
    let scene = Scene::new();
    scene.cluster.state().denied = vec![orders(1)];
    let applied = scene.change(rewind()).await.unwrap();
    assert!(!applied.succeeded());
    assert_eq!(applied.entry.status(), "partly done");
    assert_eq!(
        applied.entry.rows[1].result(),
        "refused: needs Read on the topic"
    );
    assert_eq!(scene.offsets(), [10, 60, 10]);

    let undo = scene.plan_undo().await.unwrap();
    assert!(scene.apply(&undo, Mode::Now).await.unwrap().succeeded());
    assert_eq!(scene.offsets(), [40, 60]);
}

#[tokio::test]
async fn an_armed_change_applies_when_the_last_member_has_left() {
    let scene = Scene::new();
    scene.cluster.state().start("billing");
    let plan = scene
        .plan(Action::Reset(Selection::Group, Target::Shift(-5)))
        .await;
    assert!(matches!(
        scene.apply(&plan, Mode::Now).await,
        Err(Error::HasMembers(_))
    ));

    let tracker = Tracker::default();
    let consent = Consent {
        mode: Mode::WhenEmpty { timeout: None },
        typed: None,
    };
    let stop = async {
        let mut progress = tracker.progress();
        progress
            .wait_for(|now| now.to_string().contains("worker-1"))
            .await
            .unwrap();
        let mut state = scene.cluster.state();
        state.store("billing", &orders(0), 77, Some("later".into()));
        state.group("billing").members.clear();
    };
    let (applied, ()) = tokio::join!(scene.changer.apply(&plan, &consent, &tracker), stop);
    let row = applied.unwrap().entry.rows.remove(0);
    assert_eq!(scene.offsets(), [35, 55]);
    assert_eq!(row.old.unwrap().offset, 77);
    assert_eq!(row.new.unwrap().metadata, None);
}

#[tokio::test]
async fn an_armed_change_can_time_out_or_be_cancelled() {
    let scene = Scene::new();
    scene.cluster.state().start("billing");
    let plan = scene.plan(rewind()).await;
    let timeout = Some(Duration::ZERO);
    let error = scene
        .apply(&plan, Mode::WhenEmpty { timeout })
        .await
        .unwrap_err();
    assert!(error.to_string().contains("gave up") && error.to_string().contains("worker-1"));

    let tracker = Tracker::default();
    let consent = Consent {
        mode: Mode::WhenEmpty { timeout: None },
        typed: None,
    };
    let mut progress = tracker.progress();
    let cancel = async { progress.changed().await.map(|()| tracker.cancel()) };
    let (result, _) = tokio::join!(scene.changer.apply(&plan, &consent, &tracker), cancel);
    assert_eq!((result, scene.disk.steps()), (Err(Error::Cancelled), 0));
}

#[tokio::test]
async fn a_skip_never_moves_a_group_that_has_passed_the_record() {
    let scene = Scene::new();
    scene.cluster.state().start("billing");
    let plan = scene.plan(Action::Skip(orders(0), 1)).await;
    scene.cluster.state().store("billing", &orders(0), 50, None);
    scene.cluster.state().group("billing").members.clear();
    let error = scene.apply(&plan, Mode::Now).await.unwrap_err();
    assert!(
        error.to_string().contains("already passed offset 40"),
        "{error}"
    );
    assert_eq!(scene.offsets(), [50, 60]);
}
