//! A change does what its preview said, whatever happens between the two.

use std::time::Duration;

use lagtop_common::model::{Bounds, GroupKind};

use super::*;
use crate::testing::cluster::{Loss, bounds, orders};

const WHEN_EMPTY: Mode = Mode::WhenEmpty { timeout: None };
const LIVE: Mode = Mode::Live {
    force: false,
    watch: Duration::ZERO,
    timeout: None,
};

fn to(target: Target) -> Action {
    Action::Reset(Selection::topic("orders".into()), target)
}

fn metadata(scene: &Scene) -> Option<String> {
    let commit = scene.cluster.state().group("billing").commits[0].clone();
    commit.metadata.map(|text| text.to_string())
}

#[tokio::test]
async fn metadata_stays_with_its_offset_unless_it_is_kept_and_undo_restores_it() {
    for (action, keeps_metadata, words, after) in [
        (
            to(Target::Offset(50)),
            false,
            "Drops the commit metadata on 1 partition",
            None,
        ),
        (
            Action::Skip(orders(0), 1),
            false,
            "Drops the commit metadata",
            None,
        ),
        (
            Action::Commit(orders(0), 50),
            true,
            "Keeps the commit metadata",
            Some("stream time"),
        ),
        (
            to(Target::Offset(40)),
            false,
            "Replays 20",
            Some("stream time"),
        ),
    ] {
        let scene = Scene::new();
        let request = Request {
            keeps_metadata,
            ..Request::new("billing".into(), action)
        };
        let plan = scene.changer.plan(&request).await.unwrap();
        assert!(plan.consequences().concat().contains(words), "{plan:?}");
        scene.apply(&plan, Mode::Now).await.unwrap();
        assert_eq!(metadata(&scene).as_deref(), after, "{words}");
        scene
            .apply(&scene.plan_undo().await.unwrap(), Mode::Now)
            .await
            .unwrap();
        assert_eq!(metadata(&scene).as_deref(), Some("stream time"));
    }
}

#[tokio::test]
async fn a_group_that_reads_past_a_forward_target_is_left_there() {
    for (target, after) in [
        (Target::Latest, [150, 100, 170]),
        (Target::Current, [150, 60, 170]),
    ] {
        for mode in [Mode::Now, WHEN_EMPTY, LIVE] {
            let scene = Scene::new();
            scene.cluster.state().start("billing");
            let plan = scene.plan(to(target.clone())).await;
            {
                let mut state = scene.cluster.state();
                state.orders().partitions = vec![bounds(10, 200); 3];
                state.store("billing", &orders(2), 170, None);
                // This one lands between the last look and the commit.
                state.last_commit = Some((orders(0), 150));
                state.group("billing").members.retain(|_| mode == LIVE);
            }
            let applied = scene.apply(&plan, mode).await.unwrap();
            assert_eq!(scene.offsets(), after, "{target} {mode:?}");
            assert!(
                applied.succeeded() && applied.entry.result().contains("2 partitions left alone")
            );
            assert_eq!(
                applied.entry.rows[2].result(),
                "left alone: already past 100"
            );
        }
    }
}

#[tokio::test]
async fn a_previewed_replay_never_turns_into_a_skip() {
    let scene = Scene::new();
    scene.cluster.state().start("billing");
    let plan = scene.plan(Action::Commit(orders(0), 30)).await;
    scene.cluster.state().store("billing", &orders(0), 20, None);
    assert!(matches!(
        scene.apply(&plan, LIVE).await,
        Err(Error::Stale(_))
    ));
    assert_eq!(scene.offsets(), [20, 60]);
}

#[tokio::test]
async fn a_copy_waits_for_its_source_and_takes_the_offsets_at_which_it_stopped() {
    let scene = Scene::new();
    scene.cluster.state().store("blue", &orders(0), 50, None);
    scene.cluster.state().start("blue");
    let plan = scene
        .plan(Action::Reset(
            Selection::Group,
            Target::Group("blue".into()),
        ))
        .await;
    assert!(plan.moving_source().unwrap().starts_with("blue is running"));

    let (tracker, consent) = (
        Tracker::default(),
        Consent {
            mode: WHEN_EMPTY,
            typed: None,
        },
    );
    let mut progress = tracker.progress();
    let stop = async {
        let waits = progress.wait_for(|now| matches!(now, Progress::WaitingForSource(..)));
        drop(waits.await.unwrap());
        let mut state = scene.cluster.state();
        state.store("blue", &orders(0), 77, None);
        state.store("blue", &orders(2), 88, None);
        state.group("blue").members.clear();
    };
    let (applied, ()) = tokio::join!(scene.changer.apply(&plan, &consent, &tracker), stop);
    assert!(applied.unwrap().succeeded());
    assert_eq!(scene.offsets(), [77, 60, 88]);
}

#[tokio::test]
async fn what_cannot_work_or_cannot_be_undone_is_said_beforehand() {
    let scene = Scene::new();
    scene.cluster.state().orders().partitions[0] = Ok(Bounds {
        start: 10,
        stable: 41,
        end: 100,
    });
    let plan = scene.plan(Action::Skip(orders(0), 5)).await;
    assert!(plan.warnings[0].contains("beyond the start of an open transaction"));
    scene.cluster.state().markers = vec![40];
    for skip in [Action::Skip(orders(0), 1), Action::SkipPast(orders(0), 50)] {
        let refusal = scene
            .changer
            .plan(&Request::new("billing".into(), skip))
            .await;
        assert!(
            refusal
                .unwrap_err()
                .to_string()
                .contains("held at offset 41 by an open transaction")
        );
    }

    scene.cluster.state().group("billing").commits.clear();
    scene.cluster.state().group("billing").kind = GroupKind::Share;
    let plan = scene.plan(Action::DeleteGroup).await;
    assert_eq!(
        plan.consequences(),
        ["Deletes the group, which undo cannot bring back."]
    );
}

#[tokio::test]
async fn a_second_cancellation_leaves_an_unanswered_change_unconfirmed_and_undoable() {
    for action in [rewind(), Action::DeleteGroup] {
        let scene = Scene::new();
        let plan = scene.plan(action).await;
        scene.cluster.state().loss = Some(Loss::Silence);
        let (tracker, consent) = (Tracker::default(), Consent::default());
        let mut progress = tracker.progress();
        let cancel_twice = async {
            while scene.cluster.state().loss.is_some() {
                tokio::task::yield_now().await;
            }
            tracker.cancel();
            drop(
                progress
                    .wait_for(|now| *now == Progress::Stopping)
                    .await
                    .unwrap(),
            );
            tracker.cancel();
        };
        let (applied, ()) =
            tokio::join!(scene.changer.apply(&plan, &consent, &tracker), cancel_twice);
        assert!(!applied.unwrap().succeeded());
        assert_eq!(
            scene.changer.journal.entry(1).unwrap().status(),
            "unconfirmed"
        );
        scene
            .apply(&scene.plan_undo().await.unwrap(), Mode::Now)
            .await
            .unwrap();
        assert_eq!(scene.offsets(), [40, 60]);
    }
}
