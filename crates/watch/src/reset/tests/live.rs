//! Evicting a running group.

use std::time::Duration;

use lagtop_common::model::{GroupKind, GroupState};

use super::*;
use crate::testing::cluster::orders;

fn live(force: bool) -> Mode {
    Mode::Live {
        force,
        watch: Duration::ZERO,
        timeout: Some(Duration::ZERO),
    }
}

fn running() -> Scene {
    let scene = Scene::new();
    scene.cluster.state().start("billing");
    scene
}

#[tokio::test]
async fn a_lost_race_is_tried_three_times_at_most() {
    for (races_lost, offsets) in [(2, vec![10, 10, 10]), (3, vec![40, 60])] {
        let scene = running();
        scene.cluster.state().races_lost = races_lost;
        let applied = scene
            .apply(&scene.plan(rewind()).await, live(false))
            .await
            .unwrap();
        assert_eq!(
            (scene.offsets(), applied.succeeded()),
            (offsets, races_lost < 3)
        );
        assert_eq!(scene.cluster.state().evictions, 3);
    }
}

#[tokio::test]
async fn the_journal_gets_the_offset_found_after_the_eviction_and_the_verdict() {
    let scene = running();
    scene.cluster.state().last_commit = Some((orders(0), 44));
    scene
        .apply(&scene.plan(rewind()).await, live(false))
        .await
        .unwrap();
    let entry = scene.changer.journal.entry(1).unwrap();
    assert_eq!(entry.to_csv(Side::Old), "orders,0,44\norders,1,60\n");
    assert_eq!(entry.status(), "could not tell");
}

#[tokio::test]
async fn a_skip_that_came_too_late_puts_the_group_back() {
    let scene = running();
    scene.cluster.state().last_commit = Some((orders(0), 55));
    let plan = scene.plan(Action::Skip(orders(0), 1)).await;
    let applied = scene.apply(&plan, live(false)).await.unwrap();
    assert_eq!(
        (scene.offsets(), applied.entry.status()),
        (vec![55, 60], "refused")
    );
}

#[tokio::test]
async fn nobody_is_evicted_where_it_cannot_work_or_was_not_forced() {
    let scene = running();
    let refusal = async |action, force| {
        let plan = scene.plan(action).await;
        scene.apply(&plan, live(force)).await.unwrap_err()
    };
    assert!(
        refusal(Action::DeleteGroup, true)
            .await
            .to_string()
            .contains("deletes commits")
    );
    scene.cluster.state().group("billing").kind = GroupKind::Streams;
    assert!(
        refusal(rewind(), true)
            .await
            .to_string()
            .contains("streams group")
    );
    scene.cluster.state().group("billing").kind = GroupKind::Consumer;
    assert!(
        matches!(refusal(rewind(), false).await, Error::NeedsForce(why) if why.contains("KIP-848"))
    );
    scene.cluster.state().group("billing").state = GroupState::Reconciling;
    assert!(
        refusal(rewind(), true)
            .await
            .to_string()
            .contains("not stable")
    );
    assert_eq!(scene.cluster.state().evictions, 0);
}

#[tokio::test]
async fn a_static_member_is_named_and_evicted_from_a_group_that_cannot_settle() {
    let scene = running();
    {
        let mut state = scene.cluster.state();
        let group = state.group("billing");
        (group.kind, group.state) = (GroupKind::Consumer, GroupState::Reconciling);
        group.members[0].instance_id = Some("pod-0".into());
    }
    let plan = scene.plan(rewind()).await;
    assert!(
        plan.occupants()
            .ends_with("(10.0.0.7, static instance pod-0)")
    );
    assert!(plan.warnings[0].contains("pod-0 goes 45s after it stops"));
    assert!(scene.apply(&plan, live(true)).await.unwrap().succeeded());
    assert_eq!(scene.offsets(), [10, 10, 10]);
}

#[tokio::test]
async fn what_an_old_cluster_cannot_do_is_said_in_the_preview() {
    let scene = running();
    scene.cluster.state().inabilities = lagtop_client::cluster::Inabilities {
        to_evict: true,
        to_delete_offsets: true,
    };
    let plan = scene.plan(rewind()).await;
    assert!(matches!(plan.live(), Live::Impossible(why) if why.contains("cannot evict")));

    assert!(!plan.can_be_undone());
    let warnings = plan.warnings.concat();
    assert!(warnings.contains("undo cannot take back a first commit"));

    // A whole group can be deleted on any cluster.
    let seed = Request::new("fresh".into(), rewind());
    let seed = scene.changer.plan(&seed).await.unwrap();
    assert!(scene.apply(&seed, Mode::Now).await.unwrap().can_be_undone);
    let undo = scene.plan_undo().await.unwrap();
    assert!(scene.apply(&undo, Mode::Now).await.unwrap().succeeded());
    assert_eq!(scene.cluster.state().snapshot.group("fresh"), None);

    let delete = Request::new("billing".into(), Action::DeleteOffsets(Selection::Group));
    let refusal = scene.changer.plan(&delete).await.unwrap_err();
    assert!(refusal.to_string().contains("cannot delete offsets"));
}
