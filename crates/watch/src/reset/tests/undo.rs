//! Taking a change back.

use lagtop_common::model::{Timestamp, TopicId};
use proptest::{collection::vec, option, prelude::*};

use super::*;
use crate::testing::cluster::{bounds, orders};

fn any_action() -> impl Strategy<Value = Action> {
    let partition = || (0..3).prop_map(orders);
    let selection = || {
        prop_oneof![
            Just(Selection::Group),
            vec(partition(), 1..4).prop_map(Selection::partitions),
        ]
    };
    let target = prop_oneof![
        Just(Target::Earliest),
        Just(Target::Latest),
        Just(Target::Current),
        Just(Target::Group("audit".into())),
        (-20..200_i64).prop_map(Target::Offset),
        (-200..200_i64).prop_map(Target::Shift),
        (0..200_000_i64).prop_map(|millis| Target::Time(Timestamp(millis))),
    ];
    prop_oneof![
        4 => (selection(), target).prop_map(|(selection, target)| Action::Reset(selection, target)),
        1 => (partition(), 10..=100_i64).prop_map(|(at, offset)| Action::Commit(at, offset)),
        1 => (partition(), 1..80_usize).prop_map(|(at, count)| Action::Skip(at, count)),
        1 => vec((partition(), 0..200_i64), 1..4).prop_map(|rows| Action::Import(rows.into_iter().collect())),
        1 => selection().prop_map(Action::DeleteOffsets),
        1 => Just(Action::DeleteGroup),
    ]
}

proptest! {
    #[test]
    fn any_changes_undone_in_reverse_restore_offsets_and_metadata(
        commits in vec(option::of((0..200_i64, option::of("\\PC{1,8}"))), 3),
        denied in option::of(0..3),
        actions in vec(any_action(), 1..5),
    ) {
        let scene = Scene::new();
        let stored = || scene.cluster.state().snapshot.group("billing").map_or(Vec::new(), |group| group.commits.to_vec());
        scene.cluster.state().group("billing").commits.clear();
        scene.cluster.state().store("audit", &orders(2), 33, Some("not ours".into()));
        for (partition, commit) in (0..).zip(commits) {
            if let Some((offset, metadata)) = commit {
                scene.cluster.state().store("billing", &orders(partition), offset, metadata.map(Into::into));
            }
        }
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let mut done = Vec::new();
            scene.cluster.state().denied.extend(denied.map(orders));
            for action in actions {
                let Ok(plan) = scene.changer.plan(&Request::new("billing".into(), action)).await else {
                    continue;
                };
                let before = stored();
                let entry = scene.apply(&plan, Mode::Now).await.unwrap().entry;
                done.extend(entry.has_moved().then_some((entry.id, before)));
            }
            scene.cluster.state().denied.clear();
            for (id, before) in done.into_iter().rev() {
                let undo = Request::undo(scene.changer.journal.entry(id).unwrap());
                let plan = scene.changer.plan(&undo).await.unwrap();
                assert!(scene.apply(&plan, Mode::Now).await.unwrap().succeeded());
                assert_eq!(stored(), before);
            }
        });
    }
}

#[tokio::test]
async fn undo_warns_of_retention_and_does_not_clamp() {
    let scene = Scene::new();
    scene
        .change(Action::Reset(Selection::Group, Target::Latest))
        .await
        .unwrap();
    scene.cluster.state().orders().partitions[0] = bounds(50, 100);
    scene.cluster.state().store("billing", &orders(1), 99, None);
    let plan = scene.plan_undo().await.unwrap();
    assert_eq!(plan.steps[0].new_offset(), Some(40));
    assert!(plan.warnings[0].starts_with("orders/1: the group has moved on"));
    assert!(plan.warnings[1].starts_with("orders/0: retention has removed"));
}

#[tokio::test]
async fn undo_stays_off_a_recreated_topic_and_another_cluster() {
    let scene = Scene::new();
    let entry = scene.change(rewind()).await.unwrap().entry;
    scene.cluster.state().orders().id = Some(TopicId([2; 16]));
    assert!(
        scene
            .plan_undo()
            .await
            .unwrap_err()
            .to_string()
            .contains("was deleted")
    );

    scene.cluster.state().snapshot.cluster_id = Some("other".to_owned());
    assert!(
        scene
            .plan_undo()
            .await
            .unwrap_err()
            .to_string()
            .contains("no change on this cluster")
    );
    let error = scene.changer.plan(&Request::undo(entry)).await.unwrap_err();
    assert!(error.to_string().contains("another cluster"));
}

#[tokio::test]
async fn undo_deletes_the_group_that_its_change_created_unless_it_has_come_into_use() {
    let uses: [fn(&mut crate::testing::cluster::State); 3] = [
        |_| {},
        |state| state.store("new", &orders(1), 20, None),
        |state| state.start("new").subscription = Some(Vec::new()),
    ];
    for (index, used) in uses.into_iter().enumerate() {
        let scene = Scene::new();
        let exists = || scene.cluster.state().snapshot.group("new").is_some();
        let seed = Request::new("new".into(), Action::Commit(orders(0), 50));
        let seed = scene.changer.plan(&seed).await.unwrap();
        scene.apply(&seed, Mode::Now).await.unwrap();
        used(&mut scene.cluster.state());
        let undo = scene.plan_undo().await.unwrap();
        let says = |plan: &Plan, words| plan.consequences().concat().contains(words);
        assert_eq!(says(&undo, "Deletes the group"), index == 0);
        assert!(scene.apply(&undo, Mode::Now).await.unwrap().succeeded());
        assert_eq!(exists(), index > 0);
        let redo = scene.plan_undo().await.unwrap();
        assert_eq!(says(&redo, "Creates it again"), index == 0);
    }
}

#[tokio::test]
async fn a_commit_since_its_preview_keeps_an_undo_from_deleting_the_group() {
    let scene = Scene::new();
    scene.cluster.state().snapshot.groups.clear();
    scene.change(Action::Commit(orders(0), 50)).await.unwrap();
    let undo = scene.plan_undo().await.unwrap();
    scene.cluster.state().store("billing", &orders(1), 20, None);
    let refused = scene.apply(&undo, Mode::Now).await;
    assert!(matches!(refused, Err(Error::Stale(_))));
    assert_eq!(scene.offsets(), [50, 20]);
}
