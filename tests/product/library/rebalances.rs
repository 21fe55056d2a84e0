//! Sharing a group: with other in-process consumers, and with librdkafka.

use std::sync::mpsc::{self, Receiver, Sender};

use lagtop::{Assignor, ErrorKind, RebalanceListener};
use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer as _},
};

use super::*;

/// Reports each call as a word and a number of partitions. Commits when it may, and when it may not.
struct Diary(Sender<(&'static str, usize)>);

impl RebalanceListener for Diary {
    fn assigned(&mut self, consumer: &mut Consumer, partitions: &[TopicPartition]) {
        assert!(consumer.poll(Duration::ZERO).is_err());
        self.0.send(("assigned", partitions.len())).unwrap();
    }

    fn revoked(&mut self, consumer: &mut Consumer, partitions: &[TopicPartition]) {
        consumer.commit().unwrap();
        self.0.send(("revoked", partitions.len())).unwrap();
    }

    fn lost(&mut self, consumer: &mut Consumer, partitions: &[TopicPartition]) {
        let late = consumer.commit_offsets(&[(partitions[0].clone(), 99)]);
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Rebalanced);
        self.0.send(("lost", partitions.len())).unwrap();
    }
}

fn with_diary(builder: ConsumerBuilder) -> (Consumer, Receiver<(&'static str, usize)>) {
    let (entries, diary) = mpsc::channel();
    (
        builder.listener(Diary(entries)).subscribe([TOPIC]).unwrap(),
        diary,
    )
}

fn numbers(consumer: &Consumer) -> Vec<i32> {
    consumer
        .assignment()
        .iter()
        .map(|each| each.partition)
        .collect()
}

#[test]
fn eager_assignors_revoke_everything_and_a_cooperative_one_only_what_moves() {
    let eager = [
        ("assigned", 4),
        ("revoked", 4),
        ("assigned", 2),
        ("revoked", 2),
    ];
    let cooperative = [("assigned", 4), ("revoked", 2), ("revoked", 2)];
    for (assignor, calls, step) in [
        (Assignor::Range, &eager[..], Some(1)),
        (Assignor::RoundRobin, &eager[..], Some(2)),
        (Assignor::CooperativeSticky, &cooperative[..], None),
    ] {
        let shop = Shop::new(4, 3);
        let (mut first, diary) = with_diary(shop.manual().assignor(assignor));
        assert_eq!(poll(&mut first).len(), 12);
        let mut second = shop.manual().assignor(assignor).subscribe([TOPIC]).unwrap();
        wait_until("the second to get its share", || {
            assert_eq!(
                [poll(&mut second), poll(&mut first)],
                [[], []],
                "read twice"
            );
            assert!(
                numbers(&first)
                    .iter()
                    .all(|held| !numbers(&second).contains(held))
            );
            numbers(&first).len() == 2 && numbers(&second).len() == 2
        });
        if let Some(step) = step {
            assert_eq!(numbers(&first)[1] - numbers(&first)[0], step);
        }
        first.close().unwrap();
        assert_eq!(Vec::from_iter(diary.try_iter()), calls, "{assignor:?}");
        settle([&mut second], [4]);
    }
}

#[test]
fn a_member_that_stops_polling_loses_its_partitions_and_its_right_to_commit() {
    let shop = Shop::new(2, 3);
    let (mut slow, diary) = with_diary(shop.manual().max_poll_interval(Duration::from_secs(1)));
    assert_eq!(poll(&mut slow).len(), 6);
    let mut other = shop.manual().subscribe([TOPIC]).unwrap();
    assert_eq!(next_offsets(&mut other), [0, 1, 2, 0, 1, 2]);

    assert_eq!(slow.commit().unwrap_err().kind(), ErrorKind::Rebalanced);
    settle([&mut slow, &mut other], [1, 1]);
    assert_eq!(
        Vec::from_iter(diary.try_iter()),
        [("assigned", 2), ("lost", 2), ("assigned", 1)]
    );
    assert_eq!(shop.commit_of(0), None);
}

#[test]
fn a_member_dropped_while_it_joins_holds_nobody_up() {
    let shop = Shop::new(2, 0);
    let mut first = shop.manual().subscribe([TOPIC]).unwrap();
    settle([&mut first], [2]);
    poll(&mut shop.manual().subscribe([TOPIC]).unwrap());
    shop.add(0, 1);
    assert_eq!(next_offsets(&mut first), [0]);
    assert_eq!(numbers(&first), [0, 1]);
}

#[test]
fn the_group_follows_topics_as_they_come_and_go() {
    let shop = Shop::with(&[("auto.create.topics.enable", "false")], 1, 0);
    let mut consumer = shop.manual().subscribe([TOPIC, "refunds"]).unwrap();
    settle([&mut consumer], [1]);
    shop.create_topic("refunds", 2, &[]).unwrap();
    settle([&mut consumer], [3]);
    shop.delete_topic(TOPIC).unwrap();
    settle([&mut consumer], [2]);
}

#[test]
fn a_member_with_another_assignor_is_told_so() {
    let shop = Shop::new(1, 0);
    let mut first = shop.manual().subscribe([TOPIC]).unwrap();
    settle([&mut first], [1]);
    let mut second = shop
        .manual()
        .assignor(Assignor::RoundRobin)
        .subscribe([TOPIC])
        .unwrap();
    let error = second.poll(PATIENCE).unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot join group billing: its members do not all offer roundrobin"
    );
}

#[test]
fn it_shares_a_group_with_librdkafka_whichever_of_them_leads() {
    for (assignor, name) in [
        (Assignor::Range, "range"),
        (Assignor::CooperativeSticky, "cooperative-sticky"),
    ] {
        let shop = Shop::new(4, 0);
        let theirs: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", shop.listen(0).unwrap().to_string())
            .set("group.id", GROUP)
            .set("heartbeat.interval.ms", "50")
            .set("partition.assignment.strategy", name)
            .create()
            .unwrap();
        // The first member leads, and then the one that is left.
        for _leader in ["ours", "theirs"] {
            let mut ours = shop.manual().assignor(assignor).subscribe([TOPIC]).unwrap();
            poll(&mut ours);
            theirs.subscribe(&[TOPIC]).unwrap();
            let held_by_them = || {
                theirs.poll(Duration::from_millis(10));
                let held = theirs.assignment().unwrap();
                Vec::from_iter(held.elements().iter().map(|each| each.partition()))
            };
            wait_until("each to hold its own half", || {
                poll(&mut ours);
                let mut all = [numbers(&ours), held_by_them()].concat();
                all.sort();
                numbers(&ours).len() == 2 && all == [0, 1, 2, 3]
            });
            drop(ours);
            wait_until("librdkafka to hold them all", || held_by_them().len() == 4);
        }
    }
}

/// A task that never yields has only so many channel reads before tokio makes the rest wait.
#[tokio::test]
async fn groups_go_on_rebalancing_inside_an_async_task() {
    let shop = Shop::new(1, 1);
    for turn in 0..100 {
        let mut consumer = shop.manual().subscribe([TOPIC]).unwrap();
        let records = consumer.poll(Duration::ZERO).unwrap();
        assert_eq!(records.len(), 1, "turn {turn}");
    }
}
