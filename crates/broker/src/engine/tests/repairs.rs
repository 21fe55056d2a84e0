//! The workload's folder with a file flipped, cut or removed: it opens whole or names what is lost, and a
//! repair keeps all the rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::{Path, PathBuf},
};

use lagtop_common::{
    disk::{Access, Disk},
    format::batch::{Batch, Builder},
    model::{OFFSETS_TOPIC, Offset, RecordKind, Timestamp, TopicPartition},
    testing::disk::SimulatedDisk,
};

use super::{
    FOLDER, Rig, TIMEOUT,
    crashes::Case,
    damage::flip,
    is_long_run,
    model::{Fate, Model, Written},
    workload::{ID, Workload},
};
use crate::engine::{Finding, verify};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stop {
    Clean,
    KillAfterCheckpoint,
    /// Nothing but the logs tells of the last writes, so their removal cannot be noticed.
    Kill,
}

#[derive(Clone, Copy, Debug)]
enum Harm {
    Flip(u64),
    Cut(u64),
    Remove,
}

#[test]
fn whatever_is_flipped_cut_or_removed_only_what_verify_names_is_lost() {
    let mut restored_markers = BTreeSet::new();
    for seed in 0..if is_long_run() { 15 } else { 3 } {
        let stop = [Stop::Clean, Stop::KillAfterCheckpoint, Stop::Kill][seed as usize % 3];
        let mut workload = Workload::new(seed);
        (0..150).for_each(|_| workload.step().unwrap());
        match stop {
            Stop::Clean => workload.rig.close().unwrap(),
            Stop::KillAfterCheckpoint => workload.rig.checkpoint().unwrap(),
            Stop::Kill => (0..12).for_each(|_| workload.write().unwrap()),
        }
        let mut random = fastrand::Rng::with_seed(seed);
        for path in tree(&workload.rig.disk, Path::new(FOLDER)) {
            for harm in harms(&workload.rig.disk, &path, stop, &mut random) {
                let _case = Case(format!("seed {seed}, {stop:?}, {harm:?} in {path:?}"));
                let findings = harm_and_repair(&workload, &path, harm);
                restored_markers.extend(findings.iter().filter_map(|finding| match finding {
                    Finding::Marker { commit, .. } => Some(*commit),
                    _ => None,
                }));
            }
        }
    }
    assert_eq!(restored_markers, [false, true].into());
}

fn tree(disk: &SimulatedDisk, folder: &Path) -> Vec<PathBuf> {
    let children = disk.list(folder).unwrap().into_iter();
    (children.map(|name| folder.join(name)))
        .flat_map(|child| [vec![child.clone()], tree(disk, &child)].concat())
        .collect()
}

fn harms(disk: &SimulatedDisk, path: &Path, stop: Stop, random: &mut fastrand::Rng) -> Vec<Harm> {
    let bytes = disk.read(path).unwrap();
    let is_folder = !disk.list(path).unwrap().is_empty();
    // After a crash, a topic that is gone may have been deleted on request.
    let may_be_deleted = is_folder && !path.to_string_lossy().contains("/__");
    let mut harms = Vec::new();
    if stop == Stop::Clean || (stop == Stop::KillAfterCheckpoint && !may_be_deleted) {
        harms.push(Harm::Remove);
    }
    if !bytes.is_empty() {
        let mut anywhere = || random.u64(..bytes.len() as u64);
        harms.extend([Harm::Flip(anywhere()), Harm::Flip(anywhere())]);
        harms.extend((stop != Stop::Kill).then(|| Harm::Cut(anywhere())));
    }
    let mut position = 0;
    for batch in Batch::all(&bytes).flatten() {
        let end = position + batch.size() as u64;
        if batch.header.is_control() {
            harms.push(Harm::Flip(random.u64(position..end)));
            harms.extend((stop != Stop::Kill).then_some(Harm::Cut(position)));
        }
        position = end;
    }
    harms
}

fn harm_and_repair(workload: &Workload, path: &Path, harm: Harm) -> Vec<Finding> {
    let (original, now) = (&workload.rig.disk, workload.rig.now());
    let disk = original.after_kill();
    match harm {
        Harm::Flip(position) => flip(&disk, path, position),
        Harm::Cut(size) => (disk.open(path, Access::Write).unwrap().truncate(size)).unwrap(),
        Harm::Remove => disk.remove(path).unwrap(),
    }
    let refusal = Rig::open(disk.after_kill(), now).err();
    let check = |repair| verify(Rig::options(&disk), repair);
    // These two are JSON, in which a flip can leave a value that only a person can correct.
    let found = match check(false).and_then(|_| check(true)) {
        Ok(verified) if verified.obstacle.is_none() => verified.report.findings,
        Ok(verified) => {
            let obstacle = verified.obstacle.unwrap().to_string();
            assert!(
                path.ends_with("topic.json") && obstacle.contains("topic.json"),
                "{obstacle}"
            );
            return Vec::new();
        }
        Err(error) => {
            assert!(path.ends_with("lagtop.json"), "{error}");
            assert!(
                error.to_string().contains("lagtop.json is in format"),
                "{error}"
            );
            return Vec::new();
        }
    };
    assert!(
        refusal.is_none() || found.iter().any(Finding::is_damage),
        "{refusal:?}"
    );
    assert!(
        !check(false)
            .unwrap()
            .report
            .findings
            .iter()
            .any(Finding::is_damage)
    );

    let lost: Vec<_> = found.iter().filter_map(|it| lost(it, original)).collect();
    // The logs alone must tell the same as with the checkpoint.
    let without_checkpoint = disk.after_kill();
    without_checkpoint
        .remove(&Path::new(FOLDER).join("checkpoint"))
        .unwrap();
    for disk in [disk.after_kill(), without_checkpoint] {
        check_survivors(&Rig::open(disk, now).unwrap(), &workload.model, &lost);
    }
    found
}

fn lost(finding: &Finding, original: &SimulatedDisk) -> Option<(TopicPartition, Range<Offset>)> {
    match finding {
        Finding::Lost {
            partition, offsets, ..
        }
        | Finding::Expired(partition, offsets) => Some((partition.clone(), offsets.clone())),
        Finding::TornTail(damage) => {
            let prefix =
                |path: &Path| Some(path.file_name()?.to_str()?.split('-').next()?.to_owned());
            let (topic, number) = (prefix(damage.path.parent()?)?, prefix(&damage.path)?);
            let bytes = original.read(&damage.path).unwrap();
            let header = Batch::first(&bytes[damage.position as usize..])
                .unwrap()
                .header;
            let partition = TopicPartition::new(topic, number.parse().unwrap());
            Some((partition, header.base_offset()..header.next_offset()))
        }
        _ => None,
    }
}

fn check_survivors(rig: &Rig, model: &Model, lost: &[(TopicPartition, Range<Offset>)]) {
    let newcomer = rig.init_producer(None, TIMEOUT, None).unwrap();
    let successor = rig.init_producer(Some(ID), TIMEOUT, None).unwrap();
    let committed = rig.groups().committed(ID, None, true).pop();
    let committed = committed.map(|(_, value)| value.unwrap().unwrap().offset as usize);
    assert!(committed.is_none_or(|number| model.fates[number] == Fate::Committed));
    if !lost
        .iter()
        .any(|(partition, _)| &*partition.topic == OFFSETS_TOPIC)
    {
        assert_eq!(
            committed,
            model.fates.iter().rposition(|it| *it == Fate::Committed)
        );
    }

    for (partition, log) in &model.logs {
        let is_committed = |written: &&Written| {
            (written.transaction).is_none_or(|number| model.fates[number] == Fate::Committed)
        };
        let visible: Vec<_> = log.written.iter().filter(is_committed).collect();
        let read = || -> BTreeMap<_, _> {
            (rig.try_read(partition).unwrap().into_iter())
                .filter(|record| record.kind == RecordKind::Data)
                .map(|record| (record.offset, (record.key.unwrap(), record.value)))
                .collect()
        };
        let mut found = read();
        let survivors = found.len();
        for written in &visible {
            let mut later = visible.iter().filter(|it| it.offset > written.offset);
            let may_be_gone = written.offset < log.greatest_start
                || (lost.iter())
                    .any(|(it, offsets)| it == partition && offsets.contains(&written.offset))
                || (&*partition.topic == "table"
                    && (written.value.is_none() || later.any(|it| it.key == written.key)));
            match found.remove(&written.offset) {
                Some(record) => assert_eq!(record, (written.key.clone(), written.value.clone())),
                None => assert!(may_be_gone, "{partition} lost {}", written.offset),
            }
        }
        assert!(
            found.is_empty(),
            "{partition} shows uncommitted {:?}",
            found.keys()
        );

        // No new batch may pass for the retry of an old one.
        (rig.add_to_transaction(ID, successor, std::slice::from_ref(partition))).unwrap();
        for mut builder in [
            Builder::new().idempotent(newcomer, 0),
            Builder::new().transactional(successor, 0),
        ] {
            builder.push(Timestamp(0), Some(b"new"), None);
            rig.append(partition, &builder.finish()).unwrap();
        }
        rig.end_transaction(ID, successor, true).unwrap();
        assert_eq!(read().len(), survivors + 2, "{partition}");
    }
}
