//! The coordinator on the real log, over a disk that can fail.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use lagtop_common::{
    format::{batch::Producer, events},
    model::{OFFSETS_TOPIC, Offset, Record, Timestamp, TopicPartition},
    testing::disk::{Fault, SimulatedDisk},
};

use super::NOT_STORED;
use crate::{
    engine::{Engine, Internal, OpenError, Options},
    group::{Caller, Client, CommitRequest, ConsumerHeartbeat, PartitionCommit},
};

const MINUTE: Duration = Duration::from_mins(1);

fn try_open(disk: &SimulatedDisk, clock: &Arc<AtomicI64>) -> Result<Arc<Engine>, OpenError> {
    let clock = clock.clone();
    let clock = Arc::new(move || Timestamp(clock.load(Ordering::Relaxed)));
    let mut options = Options {
        disk: Arc::new(disk.clone()),
        clock: clock.clone(),
        steady_clock: clock,
        background: false,
        ..Options::new("/data")
    };
    options
        .settings
        .set("offsets.topic.segment.bytes", "16384")
        .unwrap();
    Engine::open(options)
}

/// With the topic `orders`, and a clock that stands still.
fn open(disk: &SimulatedDisk) -> Arc<Engine> {
    let engine = try_open(disk, &Arc::default()).unwrap();
    if engine.topic("orders").is_none() {
        engine.create_topic("orders", Some(2), &[]).unwrap();
    }
    engine
}

/// The same offset for both partitions.
fn request(caller: Caller, offset: Offset) -> CommitRequest {
    let commit = |partition| PartitionCommit {
        partition: TopicPartition::new("orders", partition),
        offset,
        leader_epoch: None,
        metadata: None,
    };
    CommitRequest::new(caller, vec![commit(0), commit(1)])
}

fn from_outside(offset: Offset) -> CommitRequest {
    request(Caller::outsider("g".into()), offset)
}

fn offsets(engine: &Engine) -> Vec<Offset> {
    let committed = engine.groups().committed("g", None, false).into_iter();
    committed
        .map(|(_, it)| it.unwrap().unwrap().offset)
        .collect()
}

fn join(engine: &Engine, name: &str) -> Caller {
    let request = ConsumerHeartbeat {
        group: "g".into(),
        member: name.into(),
        client: Client {
            id: name.into(),
            host: "/10.0.0.1".into(),
        },
        rebalance_timeout: Some(MINUTE),
        topics: Some(["orders".into()].into()),
        owned: Some([].into()),
        ..ConsumerHeartbeat::default()
    };
    let reply = engine.groups().consumer_heartbeat(request).unwrap();
    Caller {
        member: reply.member,
        generation: reply.epoch,
        ..Caller::outsider("g".into())
    }
}

fn commit_in_open_transaction(engine: &Engine, id: &str, offset: Offset) -> Producer {
    let producer = engine.init_producer(Some(id), MINUTE, None).unwrap();
    engine.add_offsets_to_transaction(id, producer).unwrap();
    let commit = || {
        engine
            .groups()
            .commit_in_transaction(&from_outside(offset), producer)
    };
    assert_eq!(
        engine.within_transaction(id, producer, commit).unwrap(),
        [Ok(()); 2]
    );
    producer
}

#[test]
fn a_crash_at_any_step_keeps_each_synced_commit_whole() {
    for steps in 0.. {
        let disk = SimulatedDisk::new();
        let engine = open(&disk);
        engine.groups().commit(&from_outside(0));
        engine.sync().unwrap();
        disk.fail_after(steps, Fault::Crash);
        let is_synced = |offset: &Offset| {
            engine.groups().commit(&from_outside(*offset)) == [Ok(()); 2] && engine.sync().is_ok()
        };
        let synced = (1..=5).take_while(is_synced).last().unwrap_or(0);
        for survivor in [disk.after_kill(), disk.after_power_cut(steps)] {
            let found = offsets(&open(&survivor));
            assert!(
                found == [synced; 2] || found == [synced + 1; 2],
                "step {steps}: {found:?}"
            );
        }
        if synced == 5 {
            break;
        }
    }
}

#[test]
fn on_a_full_disk_commits_fail_and_members_still_get_partitions() {
    let disk = SimulatedDisk::new();
    let engine = open(&disk);
    engine.groups().commit(&from_outside(1));
    disk.fail_after(0, Fault::Full);
    let member = join(&engine, "a");
    assert_eq!(
        engine.groups().commit(&request(member.clone(), 2)),
        [Err(NOT_STORED); 2]
    );
    assert_eq!(offsets(&engine), [1, 1]);
    assert_eq!(
        engine.groups().snapshots(None)[0].members[0]
            .assignment
            .len(),
        2
    );

    disk.repair();
    assert_eq!(engine.groups().commit(&request(member, 3)), [Ok(()); 2]);
    let restarted = open(&disk.after_kill());
    assert_eq!(
        restarted.groups().snapshots(None),
        engine.groups().snapshots(None)
    );
}

#[test]
fn compaction_leaves_little_to_replay_and_keeps_the_outcome_of_transactions() {
    let disk = SimulatedDisk::new();
    let engine = open(&disk);
    let clean = || {
        engine.sync().unwrap();
        engine.checkpoint().unwrap();
        engine.compact().unwrap();
    };
    let is_long = std::env::var_os("LAGTOP_LONG").is_some();
    for offset in 1..=if is_long { 1_000_000 } else { 5_000 } {
        engine.groups().commit(&from_outside(offset));
        if offset % 2_000 == 0 {
            clean();
        }
    }
    for (offset, commits) in [(7_000, true), (8_000, false)] {
        let producer = commit_in_open_transaction(&engine, "t", offset);
        engine.end_transaction("t", producer, commits).unwrap();
    }
    for offset in 0..500 {
        engine
            .groups()
            .commit(&request(Caller::outsider("other".into()), offset));
    }
    let producer = commit_in_open_transaction(&engine, "t", 9_000);
    clean();

    let engine = open(&disk.after_kill());
    let mut records = 0;
    let count = |_, _| {
        records += 1;
        Ok(())
    };
    engine.replay(Internal::Offsets, count).unwrap();
    let bytes = engine
        .topic(OFFSETS_TOPIC)
        .unwrap()
        .snapshot()
        .size_bytes
        .unwrap();
    assert!(
        records < 300 && bytes < 40_000,
        "{records} records in {bytes} bytes are left"
    );
    assert_eq!(offsets(&engine), [7_000; 2]);
    engine.end_transaction("t", producer, true).unwrap();
    assert_eq!(offsets(&engine), [9_000; 2]);
}

#[test]
fn the_history_and_the_sessions_carry_on_after_a_restart() {
    let disk = SimulatedDisk::new();
    join(&open(&disk), "a");
    let clock = Arc::new(AtomicI64::new(1_000_000));
    let engine = try_open(&disk.after_kill(), &clock).unwrap();
    engine.tick();
    assert_eq!(engine.groups().snapshots(None)[0].members.len(), 1);
    clock.fetch_add(45_000, Ordering::Relaxed);
    engine.tick();
    let mut causes = Vec::new();
    let read = |record: Record, _| {
        causes.push(
            events::decode(&record.value.unwrap())
                .unwrap()
                .cause
                .describe(),
        );
        Ok(())
    };
    engine.replay(Internal::Events, read).unwrap();
    assert_eq!(causes, ["a joined", "a timed out"]);
}

#[test]
fn a_record_from_a_newer_lagtop_stops_the_start_and_is_named() {
    let disk = SimulatedDisk::new();
    let newer = (b"\0\x02\0\x01g"[..].into(), Some(b"\0\x09"[..].into()));
    open(&disk)
        .append_internal(Internal::Offsets, &[newer], None)
        .unwrap();
    let refusal = try_open(&disk.after_kill(), &Arc::default())
        .err()
        .unwrap()
        .to_string();
    assert!(
        refusal.contains("offset 0") && refusal.contains("newer"),
        "{refusal}"
    );
}
