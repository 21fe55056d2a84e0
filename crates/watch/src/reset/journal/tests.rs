//! The journal under crashes, damage and other versions.

use lagtop_common::testing::{
    damage::mutations,
    disk::{Fault, SimulatedDisk},
};

use super::*;
use crate::reset::{
    Guards, Held, Mode,
    tests::{Scene, rewind},
};

const VERSION_1: &[u8] = include_bytes!("fixtures/version-1.change");

#[tokio::test]
async fn whatever_step_fails_a_change_that_was_made_can_be_undone() {
    let whole = Scene::new();
    whole.change(rewind()).await.unwrap();
    let mut statuses = std::collections::BTreeSet::new();
    for fault in [Fault::Crash, Fault::Full, Fault::SyncFails] {
        for (step, seed) in
            (0..=whole.disk.steps()).flat_map(|step| (0..4).map(move |seed| (step, seed)))
        {
            let mut scene = Scene::new();
            scene.disk.fail_after(step, fault);
            let result = scene.change(rewind()).await;
            let Ok(applied) = result else {
                assert_eq!(scene.offsets(), [40, 60], "{fault:?} at {step}");
                continue;
            };
            let disk = scene.disk.after_power_cut(seed);
            scene.changer = scene.cluster.changer(Guards::default(), &disk);
            let listing = scene.changer.history(10).await.unwrap();
            assert_eq!((listing.entries.len(), listing.unreadable.len()), (1, 0));
            let status = listing.entries[0].status();
            assert!(
                status == "done" || !applied.succeeded(),
                "{fault:?} at {step}"
            );
            statuses.insert(status);

            let undo = scene.plan_undo().await.unwrap();
            scene.apply(&undo, Mode::Now).await.unwrap();
            assert_eq!(scene.offsets(), [40, 60], "{fault:?} at {step}");
        }
    }
    assert_eq!(Vec::from_iter(statuses), ["done", "interrupted"]);
}

#[test]
fn a_file_of_version_1_is_read_whole() {
    let entry = file::decode(7, VERSION_1).unwrap();
    assert_eq!(entry.to_csv(Side::Old), "orders,0,40\n");
    assert_eq!(
        entry.rows[0].old.clone().unwrap().metadata.as_deref(),
        Some("stream time")
    );
    assert_eq!(entry.watched.as_ref().unwrap().held, Held::Yes);
    assert_eq!(file::encode(&entry)[16..], VERSION_1[16..]);
}

#[test]
fn fuzzed_files_are_never_read_as_another_change() {
    let entry = file::decode(7, VERSION_1).unwrap();
    for bytes in mutations(VERSION_1) {
        assert!(
            file::decode(7, &bytes)
                .ok()
                .is_none_or(|read| read == entry)
        );
    }
}

#[test]
fn the_last_change_is_all_of_its_command_whatever_came_between() {
    let journal = Journal::on(Arc::new(SimulatedDisk::new()), "/journal".into());
    for (batch, group) in [(1, "a"), (2, "b"), (1, "c"), (2, "d")] {
        let entry = file::decode(0, VERSION_1).unwrap();
        journal
            .add(Entry {
                batch: Some(batch),
                group: group.into(),
                ..entry
            })
            .unwrap();
    }
    let last = journal.last_change(Some("fake")).unwrap().requests;
    assert_eq!(
        Vec::from_iter(last.iter().map(|undo| undo.group.as_str())),
        ["d", "b"]
    );
}

#[test]
fn a_newer_file_is_named_and_left_alone() {
    let disk = SimulatedDisk::new();
    let journal = Journal::on(Arc::new(disk.clone()), "/journal".into());
    let entry = journal.add(file::decode(0, VERSION_1).unwrap()).unwrap();
    let newer = b"lagtop journal 4\nanything";
    disk.replace(&journal.path(2), newer).unwrap();

    let error = journal
        .last_change(entry.cluster_id.as_deref())
        .unwrap_err();
    assert!(error.to_string().contains("version 4, from a newer lagtop"));
    assert_eq!(journal.add(entry).unwrap().id, 3);
    let listing = journal.list(10, |_| true).unwrap();
    assert_eq!((listing.entries.len(), listing.unreadable.len()), (2, 1));
    assert_eq!(disk.read(&journal.path(2)).unwrap(), newer);
}
