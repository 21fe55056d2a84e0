//! Transactions from a producer's side: isolation, fencing, timeouts and restarts.

use std::time::Duration;

use lagtop_common::{
    format::batch::{Builder, Producer},
    model::RecordKind,
    testing::disk::Fault,
    wire::ErrorCode,
};

use super::{Rig, TIMEOUT, orders};

fn begin(rig: &Rig, id: &str) -> Producer {
    let producer = rig.init_producer(Some(id), TIMEOUT, None).unwrap();
    rig.add_to_transaction(id, producer, &[orders()]).unwrap();
    write(rig, producer, 0, id).unwrap();
    producer
}

fn write(rig: &Rig, producer: Producer, sequence: i32, key: &str) -> Result<(), ErrorCode> {
    let batch = rig.batch(
        Builder::new().transactional(producer, sequence),
        key,
        Some("v"),
    );
    rig.append(&orders(), &batch)
        .map(drop)
        .map_err(|error| error.code)
}

fn end(rig: &Rig, id: &str, producer: Producer, commit: bool) -> Result<(), ErrorCode> {
    rig.end_transaction(id, producer, commit)
        .map_err(|error| error.code)
}

#[test]
fn the_oldest_open_transaction_holds_back_everything_after_it() {
    let rig = Rig::with_orders(&[]);
    let (first, second) = (begin(&rig, "first"), begin(&rig, "second"));
    end(&rig, "second", second, true).unwrap();
    assert_eq!(
        (rig.bounds(&orders()).unwrap().stable, rig.keys().len()),
        (0, 0)
    );
    end(&rig, "first", first, false).unwrap();
    assert_eq!(rig.bounds(&orders()).unwrap().stable, 4);
    assert_eq!(rig.keys(), ["second"]);
}

#[test]
fn an_ended_transaction_takes_retries_but_no_records_and_no_other_ending() {
    let rig = Rig::with_orders(&[]);
    let producer = begin(&rig, "a");
    assert_eq!(
        [true, true].map(|commit| end(&rig, "a", producer, commit)),
        [Ok(()), Ok(())]
    );
    assert_eq!(
        end(&rig, "a", producer, false),
        Err(ErrorCode::InvalidTxnState)
    );
    assert_eq!(
        write(&rig, producer, 1, "late"),
        Err(ErrorCode::InvalidTxnState)
    );
    assert_eq!(
        end(&rig, "b", producer, true),
        Err(ErrorCode::InvalidProducerIdMapping)
    );
}

#[test]
fn a_successor_and_a_power_cut_each_abort_and_fence() {
    let ways: [fn(Rig) -> Rig; 3] = [
        |rig| {
            rig.init_producer(Some("a"), TIMEOUT, None).unwrap();
            rig
        },
        |rig| {
            // Neither the clean stop before it nor the one after makes up for it.
            rig.close().unwrap();
            let rig = rig.after_kill().after_power_cut();
            rig.close().unwrap();
            rig.after_kill()
        },
        |rig| {
            rig.sync().unwrap();
            rig.after_power_cut()
        },
    ];
    for way in ways {
        let rig = Rig::with_orders(&[]);
        let producer = begin(&rig, "a");
        let rig = way(rig);
        assert_eq!(
            (rig.bounds(&orders()).unwrap().stable, rig.keys().len()),
            (2, 0)
        );
        assert_eq!(
            write(&rig, producer, 1, "zombie"),
            Err(ErrorCode::InvalidProducerEpoch)
        );
        assert_eq!(
            end(&rig, "a", producer, true),
            Err(ErrorCode::ProducerFenced)
        );
    }
}

#[test]
fn an_open_transaction_carries_on_after_a_kill() {
    let rig = Rig::with_orders(&[]);
    let producer = begin(&rig, "a");
    let rig = rig.after_kill();
    write(&rig, producer, 1, "b").unwrap();
    end(&rig, "a", producer, true).unwrap();
    assert_eq!(rig.after_power_cut().keys(), ["a", "b"]);
}

#[test]
fn an_open_transaction_carries_on_after_a_clean_stop_and_a_reboot() {
    let mut rig = Rig::with_orders(&[]);
    let producer = begin(&rig, "a");
    for _ in 0..2 {
        rig.close().unwrap();
        rig = rig.after_power_cut().after_kill();
    }
    write(&rig, producer, 1, "b").unwrap();
    end(&rig, "a", producer, true).unwrap();
    assert_eq!(rig.keys(), ["a", "b"]);
}

#[test]
fn after_a_timeout_a_producer_can_only_abort_and_then_goes_on() {
    let rig = Rig::with_orders(&[]);
    let producer = begin(&rig, "a");
    rig.advance(TIMEOUT);
    rig.tick();
    let rig = rig.after_kill();
    assert_eq!(rig.bounds(&orders()).unwrap().stable, 2);
    rig.add_to_transaction("a", producer, &[orders()]).unwrap();
    assert_eq!(
        write(&rig, producer, 1, "rest"),
        Err(ErrorCode::InvalidProducerEpoch)
    );
    assert_eq!(
        end(&rig, "a", producer, true),
        Err(ErrorCode::TransactionAbortable)
    );
    end(&rig, "a", producer, false).unwrap();
    rig.add_to_transaction("a", producer, &[orders()]).unwrap();
    write(&rig, producer, 1, "next").unwrap();
    end(&rig, "a", producer, true).unwrap();
    assert_eq!(rig.keys(), ["next"]);
}

#[test]
fn no_producer_id_or_epoch_is_given_out_twice() {
    let rig = Rig::new();
    let init = |rig: &Rig, id| rig.init_producer(id, TIMEOUT, None).unwrap();
    let (plain, named) = (init(&rig, None), init(&rig, Some("a")));
    let rig = rig.after_power_cut();
    assert!(init(&rig, None).id > plain.id.max(named.id));
    assert!(init(&rig, Some("a")).epoch > named.epoch);
}

#[test]
fn an_unused_transactional_id_expires() {
    let rig = Rig::with_orders(&[("retention.ms", "-1")]);
    let producer = begin(&rig, "a");
    end(&rig, "a", producer, true).unwrap();
    rig.advance(Duration::from_hours(8 * 24));
    rig.clean().unwrap();
    let rig = rig.after_power_cut();
    assert_eq!(
        end(&rig, "a", producer, true),
        Err(ErrorCode::InvalidProducerIdMapping)
    );
    assert_eq!(rig.keys(), ["a"]);
}

#[test]
fn a_start_on_a_full_disk_serves_reads_and_writes_the_markers_it_owes_later() {
    for commit in [true, false] {
        let rig = Rig::with_orders(&[]);
        rig.append(&orders(), &rig.batch(Builder::new(), "plain", None))
            .unwrap();
        let producer = begin(&rig, "a");
        rig.sync().unwrap();
        if commit {
            end(&rig, "a", producer, true).unwrap();
        }
        let disk = rig.disk.after_power_cut(0);
        disk.fail_after(0, Fault::Full);
        let rig = Rig::open(disk, rig.now()).unwrap();
        rig.tick();
        assert_eq!(rig.keys(), ["plain"]);

        // A successor's records would become part of the transaction that is still open in the log.
        rig.disk.repair();
        let early = rig.init_producer(Some("a"), TIMEOUT, None);
        assert_eq!(early.unwrap_err().code, ErrorCode::ConcurrentTransactions);
        rig.tick();
        end(&rig, "a", begin(&rig, "a"), !commit).unwrap();
        assert_eq!(rig.keys(), ["plain", "a"]);
        let second_record = &rig.try_read(&orders()).unwrap()[1];
        assert_eq!(second_record.kind == RecordKind::Data, commit);
    }
}

#[test]
fn a_marker_that_retention_removed_before_a_checkpoint_does_not_commit_the_next_transaction() {
    let rig = Rig::with_orders(&[("retention.bytes", "1")]);
    let producer = begin(&rig, "a");
    rig.checkpoint().unwrap();
    end(&rig, "a", producer, true).unwrap();
    rig.fill(6);
    rig.add_to_transaction("a", producer, &[orders()]).unwrap();
    write(&rig, producer, 1, "undecided").unwrap();
    rig.disk.fail_after(0, Fault::Full);
    assert!(rig.clean().is_err());
    assert_eq!(rig.files("orders", "log").len(), 1);

    let rig = rig.after_kill();
    assert!(rig.keys().is_empty());
    end(&rig, "a", producer, true).unwrap();
    assert_eq!(rig.keys(), ["undecided"]);
}
