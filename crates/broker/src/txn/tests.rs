use std::time::Duration;

use lagtop_common::{
    format::batch::Producer,
    model::{Timestamp, TopicId},
};

use super::*;

const NOW: Timestamp = Timestamp(1_000);
const TIMEOUT: Duration = Duration::from_secs(10);
const PARTITION: Partition = (TopicId([1; 16]), 0);

/// Gives out id `a`, with producer id `unused` if it needs a new one.
fn init(
    coordinator: &mut Coordinator,
    current: Option<Producer>,
    unused: i64,
) -> Result<State, TxnError> {
    let Init::Write(state) = coordinator.init("a", TIMEOUT, current, Some(unused), NOW)? else {
        panic!("nothing to write");
    };
    coordinator.apply("a".into(), Some(state.clone()));
    Ok(state)
}

fn open(coordinator: &mut Coordinator) -> Producer {
    let producer = init(coordinator, None, 7).unwrap().producer;
    let state = coordinator.add("a", producer, &[PARTITION], NOW).unwrap();
    coordinator.apply("a".into(), state);
    producer
}

#[test]
fn a_producer_may_bump_its_own_epoch_and_retry_that_once() {
    let mut coordinator = Coordinator::new(0);
    let first = init(&mut coordinator, None, 7).unwrap().producer;
    let second = init(&mut coordinator, Some(first), 8).unwrap().producer;
    assert_eq!(second, Producer { id: 7, epoch: 1 });
    let retried = coordinator.init("a", TIMEOUT, Some(first), None, NOW);
    assert_eq!(retried, Ok(Init::Repeated(second)));
    init(&mut coordinator, None, 8).unwrap();
    assert_eq!(
        init(&mut coordinator, Some(second), 8),
        Err(TxnError::Fenced)
    );
}

#[test]
fn running_out_of_epochs_brings_a_new_producer_id() {
    let mut coordinator = Coordinator::new(0);
    let mut state = init(&mut coordinator, None, 7).unwrap();
    state.producer.epoch = i16::MAX - 1;
    coordinator.apply("a".into(), Some(state));
    assert_eq!(
        init(&mut coordinator, None, 8).unwrap().producer,
        Producer { id: 8, epoch: 0 }
    );
}

#[test]
fn while_a_transaction_closes_nothing_else_can_touch_it() {
    let mut coordinator = Coordinator::new(0);
    let producer = open(&mut coordinator);
    assert!(
        coordinator
            .end("a", producer, true, |_| Some(5), NOW)
            .unwrap()
            .is_some()
    );
    assert_eq!(
        coordinator.check_write(None, producer, &PARTITION),
        Err(TxnError::WrongPhase)
    );
    assert_eq!(
        coordinator.add("a", producer, &[PARTITION], NOW),
        Err(TxnError::Busy)
    );
    assert_eq!(
        coordinator.end("a", producer, true, |_| None, NOW),
        Err(TxnError::Busy)
    );
    assert_eq!(init(&mut coordinator, None, 8), Err(TxnError::Busy));
    assert_eq!(coordinator.time_out(NOW + TIMEOUT), []);
    coordinator.release("a");
    assert_eq!(coordinator.time_out(NOW + TIMEOUT).len(), 1);
}

#[test]
fn a_commit_decides_the_records_before_it_and_none_after() {
    let mut coordinator = Coordinator::new(0);
    let producer = open(&mut coordinator);
    assert_eq!(
        coordinator.settle(producer, PARTITION, 2),
        Settlement::LeaveOpen
    );
    let closing = coordinator
        .end("a", producer, true, |_| Some(5), NOW)
        .unwrap()
        .unwrap();
    coordinator.apply("a".into(), Some(closing.state));
    for (first, commit) in [(4, true), (5, false)] {
        assert_eq!(
            coordinator.settle(producer, PARTITION, first),
            Settlement::Mark {
                commit,
                held: Some("a".into())
            }
        );
    }
}

#[test]
fn entries_round_trip_and_mutated_or_newer_ones_do_no_harm() {
    let mut coordinator = Coordinator::new(0);
    let producer = open(&mut coordinator);
    let state = coordinator
        .add("a", producer, &[(PARTITION.0, 1)], NOW)
        .unwrap();
    let entry = Entry::Transaction("a".into(), state);
    let (key, value) = entry.encode().unwrap();
    let mut value = value.unwrap();
    assert_eq!(Entry::decode(&key, Some(&value)), Some(entry));
    for mutated in lagtop_common::testing::damage::mutations(&value) {
        if let Some(Entry::Transaction(id, state)) = Entry::decode(&key, Some(&mutated)) {
            coordinator.apply(id, state);
        }
    }
    value[0] += 1;
    assert_eq!(Entry::decode(&key, Some(&value)), None);
}

#[test]
fn past_the_limit_on_partitions_a_producer_may_only_do_as_much_as_before() {
    let mut coordinator = Coordinator::new(0);
    let producer = init(&mut coordinator, None, 7).unwrap().producer;
    let all: Vec<_> = (0..=MAX_PARTITIONS as i32)
        .map(|it| (PARTITION.0, it))
        .collect();
    for _ in 0..2 {
        assert_eq!(
            coordinator.add("a", producer, &all, NOW),
            Err(TxnError::TooManyPartitions)
        );
        let opened = coordinator.add("a", producer, &all[1..], NOW).unwrap();
        coordinator.apply("a".into(), opened);
        let closing = coordinator.end("a", producer, true, |_| Some(5), NOW);
        coordinator.apply("a".into(), closing.unwrap().map(|it| it.state));
        coordinator.release("a");
    }
}
