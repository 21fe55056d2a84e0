//! Positions: where reading starts, and how it moves.

use lagtop::ErrorKind;

use super::*;

fn reader(shop: &Shop, policy: OffsetReset) -> Consumer {
    let consumer = shop.manual().auto_offset_reset(policy);
    consumer.assign([orders(0)]).unwrap()
}

#[test]
fn without_a_commit_the_reset_policy_decides() {
    let shop = Shop::new(1, 2);
    assert_eq!(
        next_offsets(&mut reader(&shop, OffsetReset::Earliest)),
        [0, 1]
    );

    let mut latest = reader(&shop, OffsetReset::Latest);
    assert_eq!(poll(&mut latest), []);
    shop.add(0, 1);
    assert_eq!(next_offsets(&mut latest), [2]);

    let mut strict = reader(&shop, OffsetReset::None);
    assert_eq!(
        strict.poll(PATIENCE).unwrap_err().kind(),
        ErrorKind::NoOffset
    );
    strict.seek(&orders(0), 1).unwrap();
    assert_eq!(next_offsets(&mut strict), [1, 2]);
}

#[test]
fn past_the_log_end_the_reset_policy_decides() {
    let shop = Shop::new(1, 2);
    reader(&shop, OffsetReset::None)
        .commit_offsets(&[(orders(0), 9)])
        .unwrap();
    assert_eq!(
        next_offsets(&mut reader(&shop, OffsetReset::Earliest)),
        [0, 1]
    );

    let mut latest = reader(&shop, OffsetReset::Latest);
    assert_eq!(poll(&mut latest), []);
    assert_eq!(latest.position(&orders(0)), Some(2));

    let error = reader(&shop, OffsetReset::None).poll(PATIENCE).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OffsetOutOfRange);
    assert_eq!(
        error.to_string(),
        "offset 9 is outside orders/0; seek to an offset from 0 to 2"
    );
}

#[test]
fn behind_retention_the_reset_policy_decides() {
    let settings = [
        ("log.retention.ms", "1"),
        ("log.retention.check.interval.ms", "10"),
    ];
    let shop = Shop::with(&settings, 1, 3);
    reader(&shop, OffsetReset::None)
        .commit_offsets(&[(orders(0), 1)])
        .unwrap();
    wait_until("retention", || shop.offsets(&orders(0)).unwrap() == (3..3));

    let error = reader(&shop, OffsetReset::None).poll(PATIENCE).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OffsetOutOfRange);
    let mut earliest = reader(&shop, OffsetReset::Earliest);
    poll(&mut earliest);
    assert_eq!(earliest.position(&orders(0)), Some(3));
}

#[test]
fn an_error_in_one_partition_costs_no_records_of_another() {
    let shop = Shop::new(2, 2);
    let strict = shop.manual().auto_offset_reset(OffsetReset::None);
    let mut consumer = strict.assign([orders(0), orders(1)]).unwrap();
    consumer.seek(&orders(0), 0).unwrap();
    assert_eq!(next_offsets(&mut consumer), [0, 1]);
    shop.add(0, 1);
    assert_eq!(
        consumer.poll(PATIENCE).unwrap_err().kind(),
        ErrorKind::NoOffset
    );
    assert_eq!(consumer.position(&orders(0)), Some(2));
}

#[test]
fn partitions_take_turns_and_a_paused_one_sits_out() {
    let shop = Shop::new(3, 10);
    let mut consumer = shop
        .manual()
        .max_poll_records(2)
        .subscribe([TOPIC])
        .unwrap();
    let turns = |consumer: &mut Consumer| [(); 4].map(|()| poll(consumer)[0].partition.partition);
    assert_eq!(turns(&mut consumer), [0, 1, 2, 0]);
    consumer.set_paused(&orders(1), true).unwrap();
    assert_eq!(turns(&mut consumer), [2, 0, 2, 0]);
    consumer.set_paused(&orders(1), false).unwrap();
    assert_eq!(next_offsets(&mut consumer), [2, 3]);
}

#[test]
fn seeking_moves_the_position_and_not_the_commit() {
    let shop = Shop::new(2, 4);
    let mut consumer = reader(&shop, OffsetReset::Earliest);
    consumer.commit_offsets(&[(orders(0), 1)]).unwrap();
    consumer.seek(&orders(0), 3).unwrap();
    assert_eq!(next_offsets(&mut consumer), [3]);
    consumer.seek_to_committed();
    assert_eq!(next_offsets(&mut consumer), [1, 2, 3]);
    assert_eq!(
        consumer.seek(&orders(1), 0).unwrap_err().kind(),
        ErrorKind::NotAssigned
    );
    assert_eq!(
        consumer.seek(&orders(0), -1).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}

#[test]
fn the_largest_settings_work_like_any_other() {
    let shop = Shop::new(1, 2);
    let mut consumer = (shop.manual().auto_commit(Some(Duration::MAX)))
        .max_poll_interval(Duration::MAX)
        .max_poll_records(usize::MAX)
        .offset_retention(Duration::MAX)
        .subscribe([TOPIC])
        .unwrap();
    assert_eq!(consumer.poll(Duration::MAX).unwrap().len(), 2);
    consumer.close().unwrap();
    shop.engine.close().unwrap();
    let reopened = Engine::open(&shop.folder).unwrap();
    assert_eq!(reopened.committed(GROUP, &orders(0)), Some(2));
}
