//! Silences, restarts and refusals, one at a time.

use std::time::Duration;

use lagtop_watch::lag::Verdict::*;

use super::{super::target::Remedy, world::World};

const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn a_notice_leaves_in_the_poll_of_its_verdict() {
    let mut world = World::new("", &[0]).await;
    for (verdict, notice) in [(Growing, "opened billing"), (Stalled, "worsened billing")] {
        assert_eq!(world.hears(20).await, NOTHING);
        world.set("billing", verdict);
        assert_eq!(world.hears(2).await, [notice]);
    }
}

#[tokio::test]
async fn silenced_trouble_is_told_when_the_silence_ends_and_only_if_it_holds() {
    let mut world = World::new("", &[0]).await;
    world.set("told", Growing);
    world.set("told-and-over", Growing);
    assert_eq!(world.hears(20).await.len(), 2);
    for group in ["told", "told-and-over", "new", "new-and-over"] {
        world.silence(group, Duration::from_mins(5));
        world.set(group, Stalled);
    }
    assert_eq!(world.hears(60).await, NOTHING);
    world.set("told", Growing);
    world.set("told-and-over", CaughtUp);
    world.set("new-and-over", CaughtUp);
    world.restart("", &[0]).await;
    assert_eq!(world.hears(238).await, ["resolved told-and-over"]);
    assert_eq!(world.hears(2).await, ["opened new", "opened told"]);
    assert!(world.pagers[0].received[0].incident.silenced.is_some());
}

#[tokio::test]
async fn going_back_to_earlier_flags_pages_nothing_twice() {
    let mut world = World::new("", &[0]).await;
    world.hears(2).await;
    world.restart("!ci-*", &[0]).await;
    world.set("billing", Stalled);
    assert_eq!(world.hears(10).await, ["opened billing"]);
    world.restart("", &[0]).await;
    assert_eq!(world.hears(100).await, NOTHING);
    world.restart("!bill*", &[0]).await;
    assert_eq!(world.hears(100).await, ["resolved billing"]);
}

#[tokio::test]
async fn another_teams_watch_keeps_its_incidents() {
    for (groups, pagers) in [("search*", &[0, 2][..]), ("!bill*", &[0, 1])] {
        let mut world = World::new("", &[0, 2]).await;
        world.set("billing", Stalled);
        world.set("search", Stalled);
        assert_eq!(world.hears(10).await.len(), 2);
        world.restart(groups, pagers).await;
        assert_eq!(world.hears(100).await, NOTHING);
        world.set("search", CaughtUp);
        assert_eq!(world.hears(100).await, ["resolved search"]);
        world.restart("", &[0, 2]).await;
        world.set("billing", CaughtUp);
        assert_eq!(world.hears(100).await, ["resolved billing"]);
        assert!(world.pagers.iter().all(|it| it.open.is_empty()));
    }
}

#[tokio::test]
async fn a_cluster_that_was_replaced_meanwhile_is_told_until_the_next_start() {
    let mut world = World::new("", &[0]).await;
    world.set("billing", Stalled);
    world.hears(2).await;
    world.restart("", &[0]).await;
    world.cluster_id = "two";
    world.set("billing", CaughtUp);
    assert_eq!(world.hears(4).await, ["resolved billing"]);
    world.restart("", &[0]).await;
    assert_eq!(world.hears(300).await, ["opened cluster"]);
    assert!(
        world
            .incident(None)
            .unwrap()
            .evidence
            .contains("two, and not one")
    );
    world.restart("", &[0]).await;
    assert_eq!(world.hears(100).await, ["resolved cluster"]);
}

#[tokio::test]
async fn what_was_refused_is_offered_until_it_is_taken() {
    for refusal in [Remedy::Drop, Remedy::GiveUp] {
        let mut world = World::new("", &[0]).await;
        world.pagers[0].refusal = Some(refusal);
        world.set("billing", Stalled);
        world.hears(700).await;
        world.pagers[0].refusal = None;
        assert_eq!(world.hears(600).await, ["opened billing"]);
    }
}
