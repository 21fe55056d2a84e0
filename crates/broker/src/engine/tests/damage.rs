//! Files that changed while the engine was stopped.

use std::path::Path;

use lagtop_common::{
    disk::{Access, Disk},
    model::{Record, Timestamp},
    testing::disk::SimulatedDisk,
};

use super::{FOLDER, Rig, is_long_run, orders};
use crate::{engine, engine::Finding};

/// A cleanly closed folder with three segments, and its records.
fn stopped() -> (Rig, Vec<Record>) {
    let rig = Rig::with_orders(&[]);
    rig.fill(12);
    let records = rig.try_read(&orders()).unwrap();
    rig.close().unwrap();
    (rig, records)
}

pub fn flip(disk: &SimulatedDisk, path: &Path, position: u64) {
    let byte = disk.read(path).unwrap()[position as usize] ^ (1 << (position % 8));
    disk.open(path, Access::Write)
        .unwrap()
        .write_at(position, &[&[byte]])
        .unwrap();
}

fn open(disk: &SimulatedDisk) -> Result<Rig, String> {
    Rig::open(disk.after_kill(), Timestamp(0)).map_err(|error| error.to_string())
}

fn verify(disk: &SimulatedDisk, repair: bool) -> Vec<Finding> {
    let verified = engine::verify(Rig::options(disk), repair).unwrap();
    assert!(verified.obstacle.is_none(), "{:?}", verified.obstacle);
    verified.report.findings
}

#[test]
fn no_flipped_byte_is_served_and_a_repair_loses_only_its_batch() {
    let (rig, records) = stopped();
    for path in rig.files("orders", "log") {
        let stride = if is_long_run() { 1 } else { 3 };
        for position in (0..rig.disk.size(&path).unwrap()).step_by(stride) {
            let disk = rig.disk.after_kill();
            flip(&disk, &path, position);
            let error = open(&disk)
                .unwrap()
                .try_read(&orders())
                .unwrap_err()
                .message;
            assert!(error.contains(&*path.to_string_lossy()), "{error}");

            let findings = verify(&disk, true);
            let [
                Finding::Lost {
                    damage, offsets, ..
                },
            ] = &findings[..]
            else {
                panic!("byte {position} of {path:?}: {findings:?}");
            };
            assert!(
                damage.position <= position && offsets.clone().count() == 1,
                "{findings:?}"
            );
            let mut expected = records.clone();
            expected.remove(offsets.start as usize);
            assert_eq!(open(&disk).unwrap().try_read(&orders()).unwrap(), expected);
            assert_eq!(verify(&disk, false), []);
        }
    }
}

#[test]
fn a_missing_or_shortened_segment_stops_the_start_until_it_is_repaired() {
    let (rig, _) = stopped();
    for path in &rig.files("orders", "log") {
        for size in [None, Some(0), Some(250)] {
            let disk = rig.disk.after_kill();
            match size {
                Some(size) => disk
                    .open(path, Access::Write)
                    .unwrap()
                    .truncate(size)
                    .unwrap(),
                None => disk.remove(path).unwrap(),
            }
            let error = open(&disk).err().unwrap();
            assert!(
                error.contains(&*path.to_string_lossy()) && error.contains("lagtop verify"),
                "{error}"
            );
            assert_eq!(verify(&disk, true).len(), 1);
            let repaired = open(&disk).unwrap();
            assert_eq!(repaired.bounds(&orders()).unwrap().end, 12);
            assert!(repaired.try_read(&orders()).unwrap().len() >= 7);
        }
    }
}

#[test]
fn past_the_checkpoint_only_the_very_end_counts_as_torn_after_a_kill() {
    let rig = Rig::with_orders(&[]);
    rig.fill(3);
    let path = &rig.files("orders", "log")[0];
    let (torn, damaged) = (rig.disk.after_kill(), rig.disk.after_kill());
    let file = torn.open(path, Access::Write).unwrap();
    file.truncate(file.size().unwrap() - 1).unwrap();
    assert!(matches!(verify(&torn, false)[..], [Finding::TornTail(_)]));
    assert_eq!(open(&torn).unwrap().bounds(&orders()).unwrap().end, 2);

    // In the length, and in a record.
    for position in [10, 100] {
        let disk = damaged.after_kill();
        flip(&disk, path, position);
        assert!(open(&disk).err().unwrap().contains("damaged at byte 0"));
    }
}

#[test]
fn after_a_kill_only_retention_can_excuse_a_missing_oldest_segment() {
    for (policy, is_damage) in [("compact", true), ("delete", false)] {
        let rig = Rig::with_orders(&[("cleanup.policy", policy)]);
        rig.fill(12);
        rig.checkpoint().unwrap();
        let disk = rig.disk.after_kill();
        disk.remove(&rig.files("orders", "log")[0]).unwrap();
        assert_eq!(open(&disk).is_err(), is_damage);
        match &verify(&disk, false)[..] {
            [Finding::Lost { offsets, .. }] if is_damage => assert_eq!(*offsets, 0..5),
            [Finding::Expired(_, offsets)] if !is_damage => assert_eq!(*offsets, 0..5),
            other => panic!("{policy}: {other:?}"),
        }
    }
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let (rig, records) = stopped();
    let path = &rig.files("orders", "index")[0];
    let original = rig.disk.read(path).unwrap();
    for position in 0..original.len() as u64 {
        let disk = rig.disk.after_kill();
        flip(&disk, path, position);
        let reopened = open(&disk).unwrap();
        assert_eq!(reopened.try_read(&orders()).unwrap(), records);
        assert_eq!(reopened.disk.read(path).unwrap(), original);
    }
}

#[test]
fn a_damaged_checkpoint_loses_no_record() {
    let (rig, records) = stopped();
    let path = Path::new(FOLDER).join("checkpoint");
    for position in 0..rig.disk.size(&path).unwrap() {
        let disk = rig.disk.after_kill();
        flip(&disk, &path, position);
        let reopened = open(&disk).unwrap_or_else(|_| {
            assert!(matches!(verify(&disk, true)[..], [Finding::Checkpoint(_)]));
            open(&disk).unwrap()
        });
        assert_eq!(reopened.try_read(&orders()).unwrap(), records);
    }
}

#[test]
fn a_newer_or_foreign_folder_is_refused_untouched() {
    let (rig, _) = stopped();
    for (identity, complaint) in [
        (r#"{"format":2}"#, "newer"),
        ("?", "not a lagtop data folder"),
    ] {
        let disk = rig.disk.after_kill();
        disk.replace(&Path::new(FOLDER).join("lagtop.json"), identity.as_bytes())
            .unwrap();
        let steps = disk.steps();
        let error = Rig::open(disk.clone(), Timestamp(0)).err().unwrap();
        assert!(error.to_string().contains(complaint), "{error}");
        assert_eq!(disk.steps(), steps);
    }
}
