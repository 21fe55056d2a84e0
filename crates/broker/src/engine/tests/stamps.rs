//! Retention and compaction go by the records' stamps, except in segments that an older lagtop began.

use std::{path::Path, time::Duration};

use lagtop_common::{disk::Disk, format::batch::Builder};

use super::{FOLDER, Rig, orders};

const MINUTE: Duration = Duration::from_mins(1);

fn write(rig: &Rig, key: &str, age: Duration) {
    let mut builder = Builder::new();
    builder.push(rig.now() - age, Some(key.as_bytes()), Some(b"v"));
    rig.append(&orders(), &builder.finish()).unwrap();
}

/// As after an upgrade, nothing says that the segments go by stamps.
fn upgraded(rig: &Rig) -> Rig {
    let disk = rig.disk.after_kill();
    disk.remove(&Path::new(FOLDER).join("checkpoint")).unwrap();
    let rig = Rig::open(disk, rig.now()).unwrap();
    rig.checkpoint().unwrap();
    rig.after_kill()
}

#[test]
fn a_new_record_does_not_keep_a_backfill_alive() {
    for (restart, kept) in [
        (Rig::after_kill as fn(&Rig) -> Rig, &["new"][..]),
        (upgraded, &["old", "new"]),
    ] {
        let rig = Rig::with_orders(&[("retention.ms", "60000"), ("segment.ms", "60000")]);
        write(&rig, "old", 2 * MINUTE);
        let rig = restart(&rig);
        write(&rig, "new", Duration::ZERO);
        rig.clean().unwrap();
        assert_eq!(rig.keys(), kept);
    }
}

#[test]
fn the_min_compaction_lag_does_not_spare_records_with_old_stamps() {
    for (restart, kept) in [(Rig::after_kill as fn(&Rig) -> Rig, 1), (upgraded, 20)] {
        let rig = Rig::with_orders(&[
            ("cleanup.policy", "compact"),
            ("min.compaction.lag.ms", "60000"),
        ]);
        (0..20).for_each(|_| write(&rig, "k", 2 * MINUTE));
        // Each starts a segment.
        let filler = rig.batch(Builder::new(), "filler", Some(&"x".repeat(900)));
        rig.append(&orders(), &filler).unwrap();
        let rig = restart(&rig);
        rig.clean().unwrap();
        assert_eq!(rig.keys().len(), kept);
    }
}

#[test]
fn the_max_compaction_lag_counts_from_the_stamp() {
    let rig = Rig::with_orders(&[
        ("cleanup.policy", "compact"),
        ("min.cleanable.dirty.ratio", "1"),
        ("max.compaction.lag.ms", "60000"),
    ]);
    for age in [6, 4, 2] {
        write(&rig, "k", age * MINUTE);
        rig.clean().unwrap();
    }
    assert_eq!(rig.keys().len(), 2);
}
