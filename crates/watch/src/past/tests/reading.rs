//! What one read gives, and where it leaves a gap.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use lagtop_common::{
    format::offsets_topic::Change,
    model::{Bounds, OFFSETS_TOPIC, RecordKind, Timestamp, TopicId, TopicPartition},
};

use super::{keeping_up, memory::*};
use crate::{
    lag::{Gap, Past, PastEnd},
    past::{Ask, Budget, read, timestamp_checks::drop_the_untrue},
    testing::cluster::{bounds, orders},
};

const LOOKS: [i64; 4] = [503, 1_503, 2_503, 2_903];
const AMPLE: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(90);

fn billing() -> Memory {
    let mut memory = Memory::new();
    memory.run("billing", keeping_up);
    memory
}

async fn read_within(memory: &Memory, budget: Budget) -> Past {
    let ask = Ask {
        groups: vec!["billing".into()],
        looks: LOOKS.map(at).into(),
        ..Ask::default()
    };
    read(memory, &memory.state.snapshot, &ask, &budget).await
}

/// The lag of partition 0 at each look, and the reason for the gap. Two seconds' records are right.
fn lags(past: &Past) -> ([Option<i64>; 4], Option<Gap>) {
    let (group, partition) = (&past.groups["billing"], orders(0));
    let lag = |second| {
        let mut ends = past.ends_of(&partition).iter();
        let end = ends.find(|end| end.at == at(second))?;
        Some(end.offset - group.commit_at(&partition, end.at, Some(29_960))?)
    };
    (LOOKS.map(lag), group.edge.map(|edge| edge.why))
}

async fn lags_of(memory: &Memory) -> ([Option<i64>; 4], Option<Gap>) {
    lags(&read_within(memory, Budget::new(AMPLE, AMPLE, PATIENCE)).await)
}

#[tokio::test]
async fn a_whole_past_has_no_gap_and_is_fetched_about_once() {
    let mut memory = billing().seal();
    assert_eq!(lags_of(&memory).await, ([Some(20); 4], None));
    let held = memory.offsets_log().len() * RECORD_BYTES;
    assert!(memory.fetched_bytes.load(Relaxed) < held * 11 / 10);
}

#[tokio::test]
async fn no_line_is_drawn_through_compacted_commits() {
    let memory = billing().seal().compact_before(2_000);
    let past = read_within(&memory, Budget::new(AMPLE, AMPLE, PATIENCE)).await;
    let known = [None, None, Some(20), Some(20)];
    assert_eq!(lags(&past), (known, Some(Gap::Compacted)));
    assert_eq!(past.groups["billing"].edge.unwrap().at, at(1_996));
}

#[tokio::test]
async fn a_small_budget_is_kept_and_spent_on_samples() {
    let mut memory = billing();
    (0..20).for_each(|other| memory.run(&format!("other-{other}"), keeping_up));
    let memory = memory.seal();
    for (bytes, lookups) in [(0, 0), (0, 100), (3_000, 3), (20_000, 12), (80_000, 100)] {
        let past = read_within(&memory, Budget::new(bytes, lookups, PATIENCE)).await;
        assert!(memory.fetched_bytes.swap(0, Relaxed) <= bytes);
        assert!(memory.lookups.swap(0, Relaxed) <= lookups);
        let (lags, why) = lags(&past);
        assert_eq!(why, Some(Gap::OverBudget));
        assert!(lags.iter().flatten().all(|lag| *lag == 20), "{lags:?}");
        assert_eq!(lags == [Some(20); 4], bytes == 80_000, "{bytes}: {lags:?}");
    }
}

#[tokio::test]
async fn reads_that_are_denied_or_never_answered_are_gaps() {
    let mut memory = billing().seal();
    memory.is_denied = true;
    assert_eq!(lags_of(&memory).await, ([None; 4], Some(Gap::Hidden)));
    memory.state.reads_hang = true;
    let past = read_within(&memory, Budget::new(AMPLE, AMPLE, Duration::ZERO)).await;
    assert_eq!(lags(&past), ([None; 4], Some(Gap::OverBudget)));
}

#[tokio::test]
async fn commits_of_aborted_and_open_transactions_do_not_count() {
    let mut memory = billing();
    memory.write_commit(1_502, "billing", 15_020).kind = RecordKind::Aborted;
    memory.write_commit(2_998, "billing", 29_980);
    let mut memory = memory.seal();
    let end = memory.offsets_log().len() as i64;
    let topic = memory.state.snapshot.topics.get_mut(OFFSETS_TOPIC).unwrap();
    let (start, stable) = (0, end - 100);
    topic.partitions = vec![Ok(Bounds { start, stable, end })];
    let past = read_within(&memory, Budget::new(AMPLE, AMPLE, PATIENCE)).await;
    assert_eq!(lags(&past), ([Some(20); 4], None));
    assert_eq!(past.groups["billing"].last_commit, Some(at(2_996)));
}

#[tokio::test]
async fn a_commit_in_a_transaction_counts_from_its_marker_even_behind_an_open_one() {
    let mut memory = Memory::new();
    memory.consume("billing", 2_000..2_001, |_| [100, 100]);
    for (sent, offset, ended, kind) in [
        (2_100, 200, 2_400, RecordKind::AbortMarker),
        (2_500, 300, 2_800, RecordKind::CommitMarker),
    ] {
        memory.write_commit(sent, "billing", offset).transaction = Some(7);
        let marker = memory.write_commit(ended, "billing", 0);
        (marker.kind, marker.transaction) = (kind, Some(7));
    }
    memory.state.store("billing", &orders(0), 300, None);
    let mut memory = memory.seal();
    let end = memory.offsets_log().len() as i64;
    let topic = memory.state.snapshot.topics.get_mut(OFFSETS_TOPIC).unwrap();
    let (start, stable) = (0, 2);
    topic.partitions = vec![Ok(Bounds { start, stable, end })];
    let past = read_within(&memory, Budget::new(AMPLE, AMPLE, PATIENCE)).await;
    let commit = |second| past.groups["billing"].commit_at(&orders(0), at(second), Some(300));
    assert_eq!([2_450, 2_700, 2_900].map(commit), [100, 100, 300].map(Some));
}

#[tokio::test]
async fn records_with_unknown_or_damaged_keys_are_passed_over() {
    let mut memory = billing();
    for key in [None, Some(""), Some("\0\x0ashare"), Some("\0\x01\x7f\x7f")] {
        memory.write_commit(1_502, "billing", 1).key = key.map(Into::into);
    }
    assert_eq!(lags_of(&memory.seal()).await, ([Some(20); 4], None));
}

#[tokio::test]
async fn the_log_is_not_trusted_across_a_groups_damaged_record() {
    let mut memory = billing();
    memory.write(1_502, "billing", Change::Classic(None)).value = Some("\0\0\x7f".into());
    let since_then = [None, None, Some(20), Some(20)];
    assert_eq!(
        lags_of(&memory.seal()).await,
        (since_then, Some(Gap::Hidden))
    );
}

#[tokio::test]
async fn a_commit_that_cannot_be_decoded_is_not_taken_for_silence() {
    let mut memory = billing();
    memory.write_commit(1_502, "billing", 1).value = Some("\0\x63newer".into());
    let known = [None, None, Some(20), Some(20)];
    assert_eq!(lags_of(&memory.seal()).await, (known, Some(Gap::Hidden)));
}

#[tokio::test]
async fn a_broker_with_another_hash_gives_no_past() {
    // Kafka would keep `billing` in partition 4. That one is empty, and then holds a stranger.
    let mut memory = billing().seal();
    let elsewhere = std::mem::take(memory.offsets_log());
    for strangers in [0, 1] {
        memory.write_commit(1_502, "classic-g", 1);
        let held = memory.offsets_log()[..strangers].to_vec();
        let partition = lagtop_common::model::TopicPartition::new(OFFSETS_TOPIC, 4);
        memory.logs.insert(partition, held);
        let topic = memory.state.snapshot.topics.get_mut(OFFSETS_TOPIC).unwrap();
        topic.partitions = vec![bounds(0, elsewhere.len() as i64); 4];
        topic.partitions.push(bounds(0, strangers as i64));
        assert_eq!(lags_of(&memory).await, ([None; 4], Some(Gap::Hidden)));
    }
}

#[tokio::test]
async fn the_past_ends_where_the_topic_was_recreated() {
    // Newer brokers store the topic's id with a commit. On older ones only the offsets tell.
    for former_id in [TopicId([2; 16]), TopicId([0; 16])] {
        let mut memory = Memory::new();
        memory.stamp(|offset| Timestamp(at(2_000).0 + offset * 1_000 / 30));
        for second in (1..2_000).step_by(5) {
            memory.write(second, "billing", commit(0, second, former_id));
        }
        memory.consume("billing", 2_001..NOW, |second| [(second - 2_000) * 30; 2]);
        let known = [None, None, Some(60), Some(60)];
        assert_eq!(lags_of(&memory.seal()).await, (known, Some(Gap::Recreated)));
    }
}

#[tokio::test]
async fn the_past_ends_where_retention_has_left_nothing() {
    let mut memory = billing().seal();
    memory.delete_before(20_000);
    let known = [None, None, Some(20), Some(20)];
    assert_eq!(lags_of(&memory).await, (known, Some(Gap::Retention)));
    memory.delete_before(NOW * PER_SECOND);
    assert_eq!(lags_of(&memory).await, ([None; 4], Some(Gap::Retention)));
}

#[tokio::test]
async fn stamps_that_run_ahead_or_behind_give_no_line() {
    // The group that is a minute behind contradicts no log end, so the stamps alone must tell.
    for (skew, delay) in [(3_600, 0), (30, 0), (30, 60), (-120, 0), (-3_600, 0)] {
        let mut memory = Memory::new();
        memory.stamp(|offset| Timestamp(at(skew).0 + offset * 100));
        memory.run("billing", |second| keeping_up((second - delay).max(0)));
        let found = lags_of(&memory.seal()).await;
        assert_eq!(found, ([None; 4], Some(Gap::Clocks)), "{skew} s");
    }
}

#[tokio::test]
async fn one_early_record_with_a_late_stamp_gives_no_line() {
    let mut memory = billing().seal();
    memory.logs.get_mut(&orders(0)).unwrap()[100].timestamp = Some(at(2_000));
    assert_eq!(lags_of(&memory).await, ([None; 4], Some(Gap::Clocks)));
}

#[tokio::test]
async fn a_backlog_drained_from_a_quiet_topic_is_not_blamed_on_clocks() {
    let mut memory = Memory::new();
    memory.stamp(|offset| Timestamp(at(0).0 + offset));
    memory.run("billing", |second| [second * 5; 2]);
    let known = LOOKS.map(|second| Some(NOW * PER_SECOND - (second - 2) * 5));
    assert_eq!(lags_of(&memory.seal()).await, (known, None));
}

#[test]
fn old_stamps_on_a_repartition_topic_hold_only_while_its_input_has_waited_as_long() {
    let (mut memory, relay) = (Memory::new(), TopicPartition::new("app-repartition", 0));
    let topic = memory.state.snapshot.topics.entry(relay.topic.clone());
    topic.or_default().partitions = vec![bounds(0, 500)];
    memory.state.store("app", &orders(0), 500, None);
    memory.state.store("app", &relay, 100, None);
    // Five minutes ago, by the stamps, the repartition topic already had all that it has now.
    let is_believed = |input_end: i64| {
        let look = |offset, next_at| PastEnd {
            at: at(NOW - 300),
            offset,
            next_at,
        };
        let mut past = Past {
            ends: [
                (orders(0), vec![look(input_end, Some(at(NOW - 299)))]),
                (relay.clone(), vec![look(500, None)]),
            ]
            .into(),
            stamps_run_behind: [relay.topic.clone()].into(),
            ..Past::default()
        };
        drop_the_untrue(&mut past, &memory.state.snapshot, &Ask::default());
        !past.ends_of(&relay).is_empty()
    };
    assert!(is_believed(520));
    // It has read input that came since, so the stamps are times of its own choosing.
    assert!(!is_believed(300));
}
