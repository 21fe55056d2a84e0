//! One scenario for every client: produce, share a group through a rebalance, commit, resume after a reset.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig,
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::{
    broker::Broker,
    programs::{Client, Delivery, Member},
};
use crate::{
    kafka::unique,
    support::{PATIENCE, wait_until},
};

const PARTITIONS: i32 = 4;
const RECORDS: usize = 80;
const REWIND: usize = 3;

macro_rules! clients {
    ($($name:ident: $client:expr,)*) => {$(
        #[test]
        fn $name() {
            Broker::each(|broker| play($client, broker));
        }
    )*};
}

clients! {
    java_classic: Client::Java { protocol: "classic" },
    java_kip_848: Client::Java { protocol: "consumer" },
    confluent_kafka: Client::Python("with_confluent_kafka.py"),
    kafka_python: Client::Python("with_kafka_python.py"),
    kcat: Client::Kcat,
    kafkajs: Client::KafkaJs,
    franz_go: Client::Go("franz"),
    sarama: Client::Go("sarama"),
}

fn play(client: Client, broker: &Broker) {
    let address = &broker.address;
    let topic = broker.create_topic("orders", PARTITIONS);
    let group = unique("billing");
    let join = || client.consume(address, &topic, &group);

    let mut members = vec![join()];
    await_sharing(&mut members, address, &topic);
    members.push(join());
    await_sharing(&mut members, address, &topic);

    let values: Vec<_> = (0..RECORDS).map(|n| format!("order-{n:02}")).collect();
    client.produce(address, &topic, &values);
    wait_until("every record to be read", || {
        let read = members.iter_mut().map(|member| member.read("order").len());
        read.sum::<usize>() >= RECORDS
    });
    broker.await_caught_up(&group, 2);

    let shares: Vec<_> = members.iter_mut().map(|each| each.read("order")).collect();
    let mut read: Vec<_> = shares.iter().flatten().map(|d| d.value.clone()).collect();
    read.sort();
    assert_eq!(read, values, "each record is read once");
    let [first, second] = [0, 1].map(|member| partitions(&shares[member]));
    assert_eq!((first.len(), second.len()), (2, 2));
    assert!(first.is_disjoint(&second), "{first:?} and {second:?}");

    let log: BTreeSet<_> = members.into_iter().flat_map(Member::stop).collect();
    broker.await_caught_up(&group, 0);
    broker.reset(&group, &topic, &format!("--shift-by=-{REWIND}"));

    let mut expected: Vec<_> = (0..PARTITIONS)
        .flat_map(|partition| {
            let records = log.iter().filter(move |d| d.partition == partition);
            records.rev().take(REWIND).cloned()
        })
        .collect();
    let mut resumed = join();
    wait_until("the rewound records to be read", || {
        resumed.read("").len() >= expected.len()
    });
    let mut reread = resumed.stop();
    reread.sort();
    expected.sort();
    assert_eq!(reread, expected, "it resumes at the reset offsets");
    broker.await_caught_up(&group, 0);
}

fn partitions(deliveries: &[Delivery]) -> BTreeSet<i32> {
    deliveries.iter().map(|each| each.partition).collect()
}

/// Sends rounds of one probe to each partition, until the members have read a round in equal shares.
///
/// Most clients start at the log end by default, and only a delivery shows that they have found it.
fn await_sharing(members: &mut [Member], address: &str, topic: &str) {
    const ROUND_INTERVAL: Duration = Duration::from_millis(300);
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", address)
        .create()
        .unwrap();
    let share = PARTITIONS as usize / members.len();
    let mut rounds: Vec<String> = Vec::new();
    let mut next_round = Instant::now();
    wait_until("the members to share the partitions", || {
        if Instant::now() >= next_round {
            let probe = unique("probe");
            for partition in 0..PARTITIONS {
                let record = BaseRecord::<(), _>::to(topic).partition(partition);
                producer.send(record.payload(&probe)).unwrap();
            }
            producer.flush(PATIENCE).unwrap();
            rounds.push(probe);
            next_round = Instant::now() + ROUND_INTERVAL;
        }
        let read: Vec<_> = members.iter_mut().map(|each| each.read("probe")).collect();
        let is_shared = |probe: &String| {
            read.iter()
                .all(|own| own.iter().filter(|each| each.value == *probe).count() == share)
        };
        rounds.iter().any(is_shared)
    });
}
