//! What the logs remember of idempotent producers, and when they forget.

use std::{path::Path, time::Duration};

use lagtop_common::{
    disk::Disk,
    format::batch::{Builder, Producer},
    model::TopicPartition,
};

use super::{FOLDER, Rig};

const PARTITIONS: i64 = 4;

fn rig() -> Rig {
    let rig = Rig::new();
    rig.create("orders", PARTITIONS as i32, &[("retention.ms", "-1")]);
    rig
}

/// Sends the producer's first batch, and tells whether it was taken for a retry.
fn is_remembered(rig: &Rig, id: i64) -> bool {
    let partition = TopicPartition::new("orders", (id % PARTITIONS) as i32);
    let builder = Builder::new().idempotent(Producer { id, epoch: 0 }, 0);
    let end = rig.bounds(&partition).unwrap().end;
    rig.append(&partition, &rig.batch(builder, "k", None))
        .unwrap()
        < end
}

#[test]
fn past_the_limit_over_all_partitions_the_longest_silent_are_forgotten() {
    let mut rig = rig();
    for id in 0..=40 {
        assert!(id == 0 || is_remembered(&rig, 0));
        assert!(!is_remembered(&rig, id));
        rig.advance(Duration::from_secs(1));
        rig.tick();
        if id == 20 {
            rig.checkpoint().unwrap();
            rig = rig.after_kill();
        }
    }
    assert!((11..=40).all(|id| is_remembered(&rig, id)));
    assert!(!(0..11).any(|id| is_remembered(&rig, id)));
}

#[test]
fn an_expired_producer_does_not_come_back_with_a_restart() {
    let rig = rig();
    assert!(!is_remembered(&rig, 7));
    rig.checkpoint().unwrap();
    assert!(is_remembered(&rig.after_kill(), 7));
    rig.advance(Duration::from_hours(25));
    rig.clean().unwrap();
    assert!(!is_remembered(&rig.after_kill(), 7));
}

#[test]
fn a_checkpoint_holds_only_the_producers_that_have_written_since_the_last() {
    let growth = |silent: i64| {
        let rig = rig();
        let ids = || (0..=silent).map(|number| number * PARTITIONS);
        assert!(!ids().any(|id| is_remembered(&rig, id)));
        // The second start rewrites the file, and so leaves room to append.
        let rig = rig.after_kill();
        rig.checkpoint().unwrap();
        let size = || {
            rig.disk
                .size(&Path::new(FOLDER).join("checkpoint"))
                .unwrap()
        };
        let before = size();
        rig.fill(1);
        rig.checkpoint().unwrap();
        let restarted = rig.after_kill();
        assert!(ids().all(|id| is_remembered(&restarted, id)));
        size() - before
    };
    // The same segments, but for the length of some numbers.
    assert!(growth(10) <= growth(0) + 4);
}
