//! When commits happen, and when they are refused.

use std::sync::mpsc;

use lagtop::ErrorKind;

use super::*;

#[test]
fn auto_commit_covers_only_what_earlier_polls_returned() {
    let shop = Shop::new(1, 6);
    let eager = shop.manual().auto_commit(Some(Duration::ZERO));
    let mut consumer = eager.max_poll_records(2).subscribe([TOPIC]).unwrap();
    assert_eq!(next_offsets(&mut consumer), [0, 1]);
    assert_eq!(shop.commit_of(0), None);
    assert_eq!(next_offsets(&mut consumer), [2, 3]);
    assert_eq!(shop.commit_of(0), Some(2));
}

#[test]
fn closing_commits_and_dropping_does_not() {
    let shop = Shop::new(1, 3);
    let read_all = |interval| {
        let mut consumer = shop
            .manual()
            .auto_commit(interval)
            .subscribe([TOPIC])
            .unwrap();
        assert_eq!(next_offsets(&mut consumer), [0, 1, 2]);
        poll(&mut consumer);
        consumer
    };
    let hourly = Some(Duration::from_hours(1));
    drop(read_all(hourly));
    read_all(None).close().unwrap();
    assert_eq!(shop.commit_of(0), None);
    read_all(hourly).close().unwrap();
    assert_eq!(shop.commit_of(0), Some(3));
}

#[test]
fn asynchronous_commits_call_back_later_and_in_order() {
    let shop = Shop::with(&[("log.flush.interval.messages", "1")], 1, 3);
    let mut consumer = shop
        .manual()
        .max_poll_records(1)
        .subscribe([TOPIC])
        .unwrap();
    let (report, reports) = mpsc::channel();
    let mut read_and_commit = || {
        next_offsets(&mut consumer);
        let report = report.clone();
        consumer.commit_async(move |offsets, outcome| {
            report.send((offsets[0].1, outcome.is_ok())).unwrap();
        });
    };
    read_and_commit();
    assert!(reports.try_recv().is_err());
    read_and_commit();
    read_and_commit();
    consumer.close().unwrap();
    assert_eq!(
        Vec::from_iter(reports.try_iter()),
        [(1, true), (2, true), (3, true)]
    );
    assert_eq!(shop.commit_of(0), Some(3));
}

#[test]
fn a_reader_outside_a_running_group_cannot_commit_for_it() {
    let shop = Shop::new(1, 3);
    let mut member = shop.manual().subscribe([TOPIC]).unwrap();
    poll(&mut member);
    let mut outsider = shop.manual().assign([orders(0)]).unwrap();
    poll(&mut outsider);
    let error = outsider.commit().unwrap_err();
    assert!(
        error.to_string().contains("the group has members"),
        "{error}"
    );

    let (report, reports) = mpsc::channel();
    outsider.commit_async(move |_, outcome| report.send(outcome).unwrap());
    poll(&mut outsider);
    assert_eq!(
        reports.try_recv().unwrap().unwrap_err().kind(),
        ErrorKind::Rebalanced
    );
    assert_eq!(shop.commit_of(0), None);
}

#[test]
fn a_consumers_own_retention_expires_only_its_commits() {
    let shop = Shop::with(&[("offsets.retention.check.interval.ms", "10")], 2, 1);
    let commit = |builder: ConsumerBuilder, partition| {
        let mut consumer = builder.assign([]).unwrap();
        consumer.commit_offsets(&[(orders(partition), 1)]).unwrap();
    };
    commit(shop.manual(), 0);
    commit(shop.manual().offset_retention(Duration::from_millis(50)), 1);
    wait_until("the commit to expire", || shop.commit_of(1).is_none());
    assert_eq!(shop.commit_of(0), Some(1));
}
