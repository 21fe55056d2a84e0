//! Whole starts: every step of reading, and the verdicts that they lead to.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use lagtop_client::cluster::{Cluster, Skew};

use super::{keeping_up, memory::*};
use crate::{
    lag::{Analyzer, Bound, Verdict, View},
    monitor::{
        Feed, Monitor, Settings, look_at, look_back,
        recording::{Cursor, Recording, Tape},
    },
    past::{Budget, Limits},
    testing::cluster::orders,
};

/// Five minutes ago.
const BEGAN: i64 = 2_701;

fn incidents(bystanders: usize) -> Memory {
    let mut memory = Memory::new();
    for other in 0..bystanders {
        memory.run(&format!("other-{other}"), keeping_up);
    }
    memory.run("stuck", |second| [second * 10, second.min(BEGAN) * 10]);
    memory.run("slowed", |second| {
        [second * 10 - (second - BEGAN).max(0) * 4; 2]
    });
    memory.consume("departed", 1..BEGAN + 1, keeping_up);
    memory.rebalance(BEGAN, "departed", 2, &[]);
    memory.consume("forgotten", 1..102, keeping_up);
    memory.rebalance(101, "forgotten", 2, &[]);
    memory
}

async fn start(memory: Memory, past: Limits) -> (View, Arc<Memory>) {
    let (memory, mut settings) = (Arc::new(memory), Settings::default());
    settings.past = past;
    let cluster: Arc<dyn Cluster> = memory.clone();
    (look_back(&cluster, &settings).await.unwrap(), memory)
}

/// Its verdict, the second when that began, and the bound.
fn told(view: &View, group: &str) -> (Verdict, i64, Bound) {
    let group = view.group(group).unwrap();
    let second = (group.began.at.0 - at(0).0) / 1_000;
    (group.verdict, second, group.began.bound)
}

#[track_caller]
fn assert_dated(view: &View) {
    assert_eq!(told(view, "stuck"), (Verdict::Stalled, BEGAN, Bound::Exact));
    let (verdict, second, _) = told(view, "slowed");
    assert_eq!(verdict, Verdict::Growing);
    assert!(second.abs_diff(BEGAN) <= 15, "{second}");
    let (verdict, second, bound) = told(view, "departed");
    assert_eq!((verdict, second), (Verdict::NoConsumers, BEGAN));
    assert_ne!(bound, Bound::AtLeast);
    assert_eq!(told(view, "other-0").0, Verdict::CaughtUp);
}

const ONE_MIB: Limits = Limits {
    max_fetch_mib: 1,
    max_lookups: 1_000,
};

#[tokio::test]
async fn a_start_dates_trouble_that_lies_beyond_what_it_can_read_whole() {
    let memory = incidents(50).seal().compact_before(1_000);
    let (view, memory) = start(memory, ONE_MIB).await;
    assert_dated(&view);
    let forgotten = view.group("forgotten").unwrap();
    assert_eq!(forgotten.idle_since, Some(at(101)));
    assert_eq!(forgotten.last_commit, Some(at(101)));
    assert!(memory.fetched_bytes.load(Relaxed) <= ONE_MIB.bytes());
    assert!(memory.lookups.load(Relaxed) <= ONE_MIB.max_lookups);
}

#[tokio::test]
async fn all_the_reads_of_a_command_share_one_budget() {
    let memory = Arc::new(incidents(50).seal());
    let (cluster, budget): (Arc<dyn Cluster>, _) = (memory.clone(), Budget::of_command(ONE_MIB));
    let settings = Settings {
        past: ONE_MIB,
        budget: Some(budget),
        ..Settings::default()
    };
    for _ in 0..2 {
        look_at(&*cluster, &settings, None, at(BEGAN))
            .await
            .unwrap();
    }
    assert!(memory.fetched_bytes.load(Relaxed) <= ONE_MIB.bytes());
    assert!(memory.lookups.load(Relaxed) <= ONE_MIB.max_lookups);
}

#[tokio::test]
async fn groups_in_doubt_do_not_use_up_the_search_for_a_stalled_groups_transaction() {
    let (mut memory, held_from) = (Memory::new(), BEGAN * PER_SECOND);
    memory.run("held", |second| [second * 10, second.min(BEGAN) * 10]);
    let log = memory.logs.get_mut(&orders(1)).unwrap();
    log[held_from as usize].transaction = Some(7);
    // Each is further behind, and has made one commit, too lately to be judged.
    let doubtful = Vec::from_iter((0..30).map(|number| format!("new-{number}")));
    for group in &doubtful {
        memory.state.start(group).assignment.truncate(2);
        memory.consume(group, NOW - 25..NOW - 24, |_| [5; 2]);
    }
    let (memory, settings) = (memory.seal(), Settings::default());
    let (view, _) = (look_at(&memory, &settings, None, at(NOW - 5)).await).unwrap();
    let verdict = |id: &str| view.group(id).unwrap().verdict;
    assert!(doubtful.iter().all(|id| verdict(id) == Verdict::Unknown));
    let row = view.group("held").unwrap().partition(&orders(1)).unwrap();
    assert_eq!(row.lag.status(), "open_transaction");
}

#[tokio::test]
async fn a_start_tells_the_same_however_wrong_this_machines_clock_is() {
    for lead_seconds in [-7_200, -60, 60, 7_200] {
        let mut memory = incidents(1).seal();
        memory.skew = Skew::of(lead_seconds * 1_000);
        for record in memory.logs.values_mut().flatten() {
            record.timestamp = record.timestamp.map(|at| memory.skew.to_cluster(at));
        }
        assert_dated(&start(memory, Limits::default()).await.0);
    }
}

#[tokio::test]
async fn a_start_before_the_compaction_is_only_a_lower_bound() {
    let memory = incidents(1).seal().compact_before(2_850);
    let (view, _) = start(memory, Limits::default()).await;
    assert_eq!(
        told(&view, "stuck"),
        (Verdict::Stalled, 2_846, Bound::AtLeast)
    );
    let (verdict, second, bound) = told(&view, "slowed");
    assert_eq!(verdict, Verdict::Growing);
    assert!(bound == Bound::AtLeast || second.abs_diff(BEGAN) <= 15);
}

#[tokio::test]
async fn an_earlier_stall_neither_excuses_nor_backdates_the_next() {
    let mut memory = Memory::new();
    memory.run("stuck", |second| match second {
        2_871..2_946 => [second * 10, 28_710],
        _ => [second * 10, second.min(2_961) * 10],
    });
    let (view, _) = start(memory.seal(), Limits::default()).await;
    assert_eq!(
        told(&view, "stuck"),
        (Verdict::Stalled, 2_961, Bound::Exact)
    );
}

#[tokio::test]
async fn with_only_describe_the_suspects_are_known_and_nobody_is_convicted() {
    let mut memory = incidents(1).seal();
    memory.is_denied = true;
    let (view, _) = start(memory, Limits::default()).await;
    for group in ["stuck", "slowed"].map(|id| view.group(id).unwrap()) {
        assert_eq!((group.verdict, group.suspect), (Verdict::Unknown, true));
    }
    assert_eq!(view.group("other-0").unwrap().verdict, Verdict::CaughtUp);
}

#[tokio::test]
async fn limits_of_zero_look_nothing_up() {
    let off = Limits {
        max_fetch_mib: 0,
        max_lookups: 0,
    };
    let (view, memory) = start(incidents(1).seal(), off).await;
    assert_eq!(memory.lookups.load(Relaxed), 0);
    assert!(view.groups.iter().all(|group| group.rebuilt.is_none()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recording_replays_to_the_same_verdicts_and_starts() {
    let (folder, settings) = (tempfile::tempdir().unwrap(), Settings::default());
    let path = folder.path().join("start.lagrec");
    let tape = Tape::create(&path, &settings.thresholds, 1 << 30).unwrap();
    let (monitor, task) = Monitor::record(Arc::new(incidents(1).seal()), settings.clone(), tape);
    let mut feed = monitor.feed();
    let is_read = feed.wait_for(|feed| feed.view.is_some() && !feed.reading_past);
    let live = is_read.await.unwrap().view.clone().unwrap();
    drop(monitor);
    task.await.unwrap().unwrap();

    let (recording, mut cursor) = (Recording::open(&path).unwrap(), Cursor::default());
    let (mut analyzer, mut replayed) = (Analyzer::new(settings.thresholds), None);

    while let Some(entry) = recording.next(&mut cursor, live.taken_at).unwrap() {
        replayed = entry.view(&mut analyzer).ok();
    }
    let replayed = replayed.unwrap();
    assert_dated(&replayed);
    for (live, replayed) in live.groups.iter().zip(&replayed.groups) {
        assert_eq!(
            (live.verdict, live.began, &live.evidence, &live.rebuilt),
            (
                replayed.verdict,
                replayed.began,
                &replayed.evidence,
                &replayed.rebuilt
            )
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_of_the_past_that_failed_is_tried_again() {
    let memory = Arc::new(incidents(1).seal());
    memory.reads_fail.store(true, Relaxed);
    let monitor = Monitor::watch(memory.clone(), Settings::default());
    let mut feed = monitor.feed();
    let is_dated = |feed: &Feed| {
        let stuck = feed.view.as_ref().map(|view| told(view, "stuck"));
        stuck == Some((Verdict::Stalled, BEGAN, Bound::Exact))
    };
    let first = feed.wait_for(|feed| feed.view.is_some() && !feed.reading_past);
    assert!(!is_dated(&first.await.unwrap()));
    memory.reads_fail.store(false, Relaxed);
    memory.polls.fetch_add(30_000, Relaxed);
    let dated = tokio::time::timeout(Duration::from_secs(60), feed.wait_for(is_dated));
    assert!(dated.await.is_ok());
}
