use std::time::Duration;

use lagtop_client::cluster::{Coordinated, OpenTransaction, Standing};
use lagtop_common::model::Unknown;

use super::{Scene, rewind};
use crate::{
    reset::{Abort, Error, Guards, Request},
    testing::cluster::{Loss, orders},
};

const QUIET: Duration = Duration::from_millis(20);
const HANGING: Standing = Standing::Hanging {
    transactional_id: None,
};

fn known(is_ending: bool) -> Standing {
    Standing::Known(Coordinated {
        transactional_id: "writer\x1b".into(),
        coordinator: 1,
        started: None,
        timeout: Duration::from_mins(15),
        is_ending,
        partitions: vec![orders(0), orders(1)],
    })
}

/// Producer 7 has a transaction open in the first two partitions.
fn blocked(standing: Standing) -> Scene {
    let scene = Scene::new();
    let open = OpenTransaction {
        producer_id: 7,
        producer_epoch: 0,
        first_offset: 50,
        last_write: None,
        last_sequence: 3,
        coordinator_epoch: 0,
        standing,
    };
    scene.cluster.state().transactions = vec![(orders(0), open.clone()), (orders(1), open)];
    scene
}

async fn plan(scene: &Scene) -> Result<Abort, Error> {
    scene.changer.plan_abort(&orders(0), QUIET).await
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[tokio::test]
async fn an_abort_is_journalled_and_no_undo_reaches_past_it() {
    let scene = blocked(known(false));
    scene.change(rewind()).await.unwrap();
    let plan = plan(&scene).await.unwrap();
    assert!(scene.changer.abort(&plan, None).await.unwrap().succeeded());
    let entry = scene.changer.history(1).await.unwrap().entries.remove(0);
    assert_eq!(
        [&entry.summary, entry.status(), &entry.result()],
        [
            "abort the open transaction of writer\\u{1b} (producer 7) at orders/0, offset 50",
            "done",
            "the transaction has ended"
        ]
    );
    assert_refused(scene.plan_undo().await, "cannot be undone");
    let by_number = scene.changer.plan(&Request::undo(entry)).await;
    assert_refused(by_number, "change 2 is an abort, which cannot be undone");
}

#[tokio::test]
async fn only_a_transaction_that_is_known_or_proven_to_hang_is_aborted() {
    let untold = Standing::Untold(Unknown::Denied("Describe on the cluster".into()));
    assert_refused(
        plan(&blocked(untold)).await,
        "needs Describe on the cluster",
    );
    assert_refused(plan(&blocked(known(true))).await, "already ending");
    assert_refused(plan(&Scene::new()).await, "no open transaction");
}

#[tokio::test]
async fn a_write_to_any_of_its_partitions_refuses_the_plan_or_makes_it_stale() {
    for (standing, written) in [(HANGING, 0), (known(false), 0), (known(false), 1)] {
        let scene = blocked(standing);
        let write = || scene.cluster.state().transactions[written].1.last_sequence += 1;
        // It runs once the plan has had its first look, and sleeps.
        let meanwhile = async { write() };
        assert_refused(tokio::join!(plan(&scene), meanwhile).0, "still writing");
        let plan = plan(&scene).await.unwrap();
        write();
        assert_refused(scene.changer.abort(&plan, None).await, "since the preview");
        assert_eq!(scene.cluster.state().transactions.len(), 2);
    }
}

#[tokio::test]
async fn the_guards_of_an_offset_change_hold() {
    let scene = blocked(HANGING);
    let plan = plan(&scene).await.unwrap();
    let guarded = |read_only: Option<&str>, protected| {
        let read_only = read_only.map(Into::into);
        let guards = Guards {
            read_only,
            protected,
        };
        scene.cluster.changer(guards, &scene.disk)
    };
    let (read_only, protected) = (guarded(Some("--read-only"), false), guarded(None, true));
    assert_refused(read_only.abort(&plan, Some("orders")).await, "turned off");
    assert_refused(protected.abort(&plan, Some("order")).await, "protected");
    assert!(scene.changer.history(1).await.unwrap().entries.is_empty());
    let confirmed = protected.abort(&plan, Some("orders")).await;
    assert!(confirmed.unwrap().succeeded());
}

#[tokio::test]
async fn a_refusal_and_a_lost_answer_are_journalled_as_such() {
    let scene = blocked(HANGING);
    let plan = plan(&scene).await.unwrap();
    scene.cluster.state().denied = vec![orders(0)];
    scene.changer.abort(&plan, None).await.unwrap();
    scene.cluster.state().loss = Some(Loss::Request);
    scene.changer.abort(&plan, None).await.unwrap();
    let entries = scene.changer.history(9).await.unwrap().entries;
    let statuses: Vec<_> = entries.iter().map(|entry| entry.status()).collect();
    assert_eq!(statuses, ["unconfirmed", "refused"]);
}
