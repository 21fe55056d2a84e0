//! What an undo without a number takes back.

use super::*;
use crate::testing::cluster::{Loss, orders};

const GROUPS: [&str; 3] = ["a", "b", "c"];

/// One command has moved each group from 50 to 100.
async fn mistake() -> Scene {
    let scene = Scene::new();
    for group in GROUPS {
        scene.cluster.state().store(group, &orders(0), 50, None);
    }
    move_to(&scene, &GROUPS, 100).await;
    scene
}

async fn move_to(scene: &Scene, groups: &[&str], offset: Offset) {
    let request = |group: &&str| Request::new((*group).into(), Action::Commit(orders(0), offset));
    run(scene, groups.iter().map(request).collect()).await;
}

/// As one command, in which a group may be refused.
async fn run(scene: &Scene, requests: Vec<Request>) {
    let changer = scene.changer.batched();
    for request in requests {
        let plan = changer.plan(&request).await.unwrap();
        let _ = changer
            .apply(&plan, &Consent::default(), &Tracker::default())
            .await;
    }
}

async fn undo(scene: &Scene) -> String {
    let last = scene.changer.last_change().await.unwrap();
    run(scene, last.requests).await;
    last.remark.unwrap_or_default()
}

fn commits(scene: &Scene) -> [Offset; 3] {
    GROUPS.map(|group| scene.cluster.state().group(group).commits[0].offset)
}

#[tokio::test]
async fn an_unfinished_undo_is_finished_and_then_taken_back_as_one() {
    let scene = mistake().await;
    scene.cluster.state().start("c");
    undo(&scene).await;
    assert_eq!(commits(&scene), [50, 50, 100]);
    scene.cluster.state().group("c").members.clear();
    scene.cluster.state().store("a", &orders(0), 55, None);
    assert!(undo(&scene).await.contains("did not get through for c;"));
    assert_eq!(commits(&scene), [55, 50, 50]);
    undo(&scene).await;
    assert_eq!(commits(&scene), [100; 3]);
}

#[tokio::test]
async fn an_undo_without_an_answer_is_tried_again() {
    for loss in [Loss::Request, Loss::Reply] {
        let scene = mistake().await;
        scene.cluster.state().loss = Some(loss);
        undo(&scene).await;
        undo(&scene).await;
        assert_eq!(commits(&scene), [50; 3], "{loss:?}");
        undo(&scene).await;
        assert_eq!(commits(&scene), [100; 3], "{loss:?}");
    }
}

#[tokio::test]
async fn an_undo_by_number_owes_nothing_to_the_other_groups() {
    let scene = mistake().await;
    run(
        &scene,
        vec![Request::undo(scene.changer.journal.entry(2).unwrap())],
    )
    .await;
    assert_eq!(commits(&scene), [100, 50, 100]);
    undo(&scene).await;
    assert_eq!(commits(&scene), [100; 3]);
}

#[tokio::test]
async fn a_repeat_that_moved_nothing_is_passed_over_aloud() {
    let scene = mistake().await;
    move_to(&scene, &["b"], 100).await;
    let by_number = Request::undo(scene.changer.journal.entry(4).unwrap());
    assert!(matches!(
        scene.changer.plan(&by_number).await,
        Err(Error::Refused(_))
    ));
    assert!(undo(&scene).await.starts_with("Passing over change 4"));
    assert_eq!(commits(&scene), [50; 3]);
}

#[tokio::test]
async fn any_other_change_with_nothing_to_restore_hides_the_older_ones() {
    let refused = Action::Commit(orders(1), 20);
    for (group, action) in [
        ("billing", Action::Commit(orders(0), 40)),
        ("a", refused),
        ("bare", Action::DeleteGroup),
    ] {
        let scene = mistake().await;
        scene.cluster.state().group("bare");
        scene.cluster.state().denied = vec![orders(1)];
        run(&scene, vec![Request::new(group.into(), action)]).await;
        let error = scene.changer.last_change().await.unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("the latest change, 4 to {group}")),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_group_with_nothing_left_to_restore_does_not_leave_the_undo_unfinished() {
    let scene = Scene::new();
    scene.cluster.state().loss = Some(Loss::Request);
    move_to(&scene, &["a", "b"], 100).await;
    undo(&scene).await;
    scene.cluster.state().store("a", &orders(0), 70, None);
    assert_eq!(undo(&scene).await, "");
    assert_eq!(scene.cluster.state().group("a").commits[0].offset, 70);
}
