//! The workload against its model: undisturbed, and with a fault at every write and sync.

use std::path::Path;

use lagtop_common::{
    disk::Disk, format::batch::Builder, model::Timestamp, testing::disk::Fault, wire::ErrorCode,
};

use super::{FOLDER, Rig, is_long_run, orders, workload::Workload};

/// Says which case failed.
pub struct Case(pub String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed with {}", self.0);
        }
    }
}

#[test]
fn the_log_follows_its_model_through_restarts_of_every_kind() {
    for seed in 0..if is_long_run() { 300 } else { 6 } {
        let _case = Case(format!("seed {seed}"));
        let mut workload = Workload::new(seed);
        for round in 0..6 {
            (0..50).for_each(|_| workload.step().unwrap());
            workload = match (seed + round) % 4 {
                0 => workload.after_kill(),
                1 | 2 => workload.after_power_cut(seed * 10 + round),
                _ => {
                    workload.rig.close().unwrap();
                    workload.model.promise_all();
                    workload.after_power_cut(0)
                }
            };
        }
        workload.assert_verifies();
    }
}

/// Runs the workload into the fault once for each of its writes and syncs.
fn at_every_step(fault: Fault, then: impl Fn(Workload, u64)) {
    const OPERATIONS: usize = 60;
    for seed in 1..=if is_long_run() { 10 } else { 1 } {
        let mut whole = Workload::new(seed);
        let before = whole.rig.disk.steps();
        (0..OPERATIONS).for_each(|_| whole.step().unwrap());
        let steps = whole.rig.disk.steps() - before;
        if seed == 1 {
            let is_first_generation =
                |path: &std::path::PathBuf| path.to_string_lossy().ends_with("-0.log");
            assert!(
                !whole
                    .rig
                    .files("table", "log")
                    .iter()
                    .all(is_first_generation),
                "no compaction"
            );
            assert!(
                !whole.rig.files("trimmed", "log")[0].ends_with("0-00000000000000000000-0.log"),
                "no retention"
            );
            assert!(
                whole.model.fates.contains(&super::model::Fate::Committed),
                "no commit"
            );
        }
        for step in 0..steps {
            let _case = Case(format!(
                "seed {seed}, {fault:?} after {step} of {steps} steps"
            ));
            let mut workload = Workload::new(seed);
            workload.rig.disk.fail_after(step, fault);
            let _ = (0..OPERATIONS).try_for_each(|_| workload.step());
            then(workload, step);
        }
    }
}

#[test]
fn a_crash_at_any_write_or_sync_breaks_no_promise() {
    at_every_step(Fault::Crash, |crashed, step| {
        crashed.after_power_cut(0);
        crashed.after_power_cut(step + 1);
        // What the killed process left unsynced must not trip the next one when the power goes.
        let mut restarted = crashed.after_kill();
        (0..5).for_each(|_| restarted.step().unwrap());
        restarted.after_power_cut(step).assert_verifies();
    });
}

#[test]
fn a_full_disk_refuses_writes_serves_reads_and_needs_no_restart() {
    at_every_step(Fault::Full, |mut workload, step| {
        for partition in workload.model.logs.keys() {
            workload.rig.try_read(partition).unwrap();
        }
        workload.rig.disk.repair();
        workload.check_nothing_is_lost();
        (0..8).for_each(|_| workload.step().unwrap());
        workload.after_power_cut(step);
    });
}

#[test]
fn after_a_failed_sync_nothing_is_acknowledged_and_reads_go_on() {
    let rig = Rig::with_orders(&[]);
    rig.fill(3);
    rig.disk.fail_after(0, Fault::SyncFails);
    assert_eq!(rig.sync().unwrap_err().code, ErrorCode::KafkaStorageError);
    // The kernel may have dropped the pages, so a sync that now succeeded would prove nothing.
    rig.disk.repair();
    assert!(rig.sync().is_err());
    let refused = rig.append(&orders(), &rig.batch(Builder::new(), "late", None));
    assert!(refused.unwrap_err().message.contains("restart lagtop"));
    assert_eq!(rig.try_read(&orders()).unwrap().len(), 3);
    rig.after_kill().fill(1);
}

#[test]
fn retention_frees_space_on_a_full_disk_even_beyond_the_checkpoint() {
    let rig = Rig::with_orders(&[("retention.bytes", "1")]);
    rig.fill(2);
    rig.checkpoint().unwrap();
    rig.fill(18);
    rig.disk.fail_after(0, Fault::Full);
    assert!(rig.clean().is_err());
    assert_eq!(rig.files("orders", "log").len(), 1);
    assert_eq!(rig.after_power_cut().bounds(&orders()).unwrap().end, 20);
}

#[test]
fn a_topic_is_created_and_deleted_whole_or_not_at_all() {
    for step in 0.. {
        let _case = Case(format!("a crash after {step} steps"));
        let rig = Rig::new();
        rig.disk.fail_after(step, Fault::Crash);
        let created = rig.create_topic("orders", Some(2), &[]).is_ok();
        let batch = rig.batch(Builder::new(), "a", None);
        let synced = rig
            .append(&orders(), &batch)
            .and_then(|_| rig.checkpoint())
            .is_ok();
        let deleted = rig.delete_topic("orders").is_ok();
        for seed in 0..8 {
            let recovered = Rig::open(rig.disk.after_power_cut(seed), Timestamp(0)).unwrap();
            match recovered.topic("orders") {
                Some(topic) => {
                    assert!(!deleted && topic.partition_count() == 2);
                    assert!(!synced || recovered.keys() == ["a"]);
                }
                None => assert!(!created || synced),
            }
        }
        if deleted {
            break;
        }
    }
}

#[test]
fn what_a_full_disk_refuses_leaves_no_draft_behind() {
    let rig = Rig::with_orders(&[]);
    rig.fill(1);
    rig.disk.fail_after(0, Fault::Full);
    let list = |folder: &str| rig.disk.list(&Path::new(FOLDER).join(folder)).unwrap();
    let before = (list(""), list("topics"));
    for _ in 0..2 {
        assert!(rig.create_topic("new", None, &[]).is_err() && rig.checkpoint().is_err());
    }
    assert_eq!((list(""), list("topics")), before);
}
