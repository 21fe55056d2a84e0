//! What a start makes of commits and producer ids, and what the clocks and a panic do to a running engine.

use std::{sync::atomic::Ordering, time::Duration};

use lagtop_common::{
    format::batch::{self, Builder},
    model::{Offset, TopicPartition},
    wire::ErrorCode,
};

use super::{Rig, TIMEOUT, damage::flip, orders};
use crate::{
    engine::{Internal, block_on, verify},
    group::{Caller, CommitRequest, ConsumerHeartbeat, PartitionCommit},
};

fn commit(rig: &Rig, offset: Offset, leader_epoch: Option<i32>) {
    let commit = PartitionCommit {
        partition: orders(),
        offset,
        leader_epoch,
        metadata: None,
    };
    let request = CommitRequest::new(Caller::outsider("billing".into()), vec![commit]);
    assert_eq!(rig.groups().commit(&request), [Ok(())]);
}

fn join(rig: &Rig) {
    let join = ConsumerHeartbeat {
        group: "billing".into(),
        rebalance_timeout: Some(TIMEOUT),
        topics: Some(["orders".into()].into()),
        owned: Some([].into()),
        ..ConsumerHeartbeat::default()
    };
    rig.groups().consumer_heartbeat(join).unwrap();
}

fn committed(rig: &Rig) -> Offset {
    let (_, value) = rig.groups().committed("billing", None, true).remove(0);
    value.unwrap().unwrap().offset
}

#[test]
fn a_commit_that_outlives_its_records_goes_back_to_the_end_of_the_log() {
    for leader_epoch in [None, Some(0)] {
        let rig = Rig::with_orders(&[]);
        rig.fill(5);
        rig.checkpoint().unwrap();
        rig.fill(5);
        if leader_epoch.is_none() {
            join(&rig);
            rig.groups().reset(&"billing".into(), &[], true).unwrap();
        }
        commit(&rig, 10, leader_epoch);
        rig.sync_internal(Internal::Offsets).unwrap();
        let rig = rig.after_power_cut();
        rig.fill(8);
        rig.store.sync_log(&rig.log(&orders()).unwrap()).unwrap();
        let rig = rig.after_power_cut();
        assert_eq!(
            (committed(&rig), rig.bounds(&orders()).unwrap().end),
            (5, 13)
        );
    }
}

#[test]
fn a_commit_ahead_of_a_log_that_lost_nothing_stays() {
    let rig = Rig::with_orders(&[]);
    commit(&rig, 10, None);
    join(&rig);
    let rig = rig.after_kill();
    rig.close().unwrap();
    assert_eq!(committed(&rig.after_power_cut()), 10);
}

#[test]
fn the_engines_own_topics_cannot_join_a_transaction_and_a_marker_there_does_no_harm() {
    let rig = Rig::with_orders(&[]);
    let producer = rig.init_producer(Some("a"), TIMEOUT, None).unwrap();
    for topic in rig.topics().iter().filter(|topic| topic.is_internal()) {
        let partitions = [orders(), TopicPartition::new(topic.name.clone(), 0)];
        let refused = rig.add_to_transaction("a", producer, &partitions);
        assert_eq!(
            refused.unwrap_err().code,
            ErrorCode::TopicAuthorizationFailed
        );
        (rig.append_own(topic, 0, &batch::marker(producer, false, rig.now()))).unwrap();
    }
    assert_eq!(
        rig.after_kill().transaction("a").unwrap().producer,
        producer
    );
}

#[test]
fn after_a_repair_no_producer_id_is_given_out_again_even_one_that_has_not_written() {
    let rig = Rig::with_orders(&[]);
    let silent = rig.init_producer(None, TIMEOUT, None).unwrap();
    rig.close().unwrap();
    flip(&rig.disk, &rig.files("__lagtop_transactions", "log")[0], 65);
    verify(Rig::options(&rig.disk), true).unwrap();
    // The first start must leave the second what it has made of the repair.
    let rig = rig.after_power_cut().after_power_cut();
    assert!(rig.init_producer(None, TIMEOUT, None).unwrap().id > silent.id);
}

#[test]
fn verify_ends_with_a_start_that_changes_nothing() {
    let rig = Rig::with_orders(&[]);
    let unreadable = ("?".into(), Some("?".into()));
    (rig.append_internal(Internal::Transactions, &[unreadable], None)).unwrap();
    let disk = rig.disk.after_kill();
    let verified = verify(Rig::options(&disk), false).unwrap();
    assert_eq!((verified.report.findings, disk.steps()), (Vec::new(), 0));
    assert!(
        verified
            .obstacle
            .unwrap()
            .to_string()
            .contains("newer lagtop")
    );
}

#[test]
fn a_step_of_the_wall_clock_evicts_nobody() {
    let rig = Rig::with_orders(&[]);
    join(&rig);
    let members = || {
        rig.tick();
        rig.groups().snapshots(None)[0].members.len()
    };
    rig.clock.fetch_add(3_600_000, Ordering::Relaxed);
    assert_eq!(members(), 1);
    rig.clock.fetch_sub(7_200_000, Ordering::Relaxed);
    rig.advance(Duration::from_secs(46));
    assert_eq!(members(), 0);
}

#[test]
fn a_thread_that_panics_stops_the_engine() {
    let rig = Rig::with_orders(&[]);
    (rig.engine
        .repeat("doomed", Duration::ZERO, |_| panic!("on purpose")))
    .unwrap();
    let failure = block_on(rig.failure(), TIMEOUT).unwrap();
    assert!(failure.message.contains("doomed"), "{failure}");
    let refused = rig.append(&orders(), &rig.batch(Builder::new(), "late", None));
    assert!(refused.unwrap_err().message.contains(&failure.message));
}
