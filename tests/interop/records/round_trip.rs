//! `consume --format json | produce --format json`, with librdkafka at both ends.

use proptest::{
    collection::vec,
    option,
    prelude::*,
    test_runner::{Config, TestRunner},
};
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    message::{Header, Headers, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::Scene;
use crate::support::PATIENCE;

type Data = Option<Vec<u8>>;
/// Key, value, headers and timestamp.
type Record = (Data, Data, Vec<(String, Data)>, i64);

fn data() -> impl Strategy<Value = Data> {
    let framed = vec(any::<u8>(), 0..8).prop_map(|rest| [b"\0\0\0\0\x07\n", &*rest].concat());
    option::of(prop_oneof![
        Just(Vec::new()),
        vec(any::<u8>(), 0..40),
        any::<String>().prop_map(Vec::from),
        framed
    ])
}

fn write(config: &ClientConfig, topic: &str, records: &[Record]) {
    let producer: BaseProducer = config.create().unwrap();
    for (key, value, headers, timestamp) in records {
        let headers = headers
            .iter()
            .fold(OwnedHeaders::new(), |all, (key, value)| {
                all.insert(Header {
                    key,
                    value: value.as_ref(),
                })
            });
        let mut record = BaseRecord::to(topic).headers(headers).timestamp(*timestamp);
        (record.key, record.payload) = (key.as_ref(), value.as_ref());
        producer.send(record).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

fn read(config: &ClientConfig, topic: &str, count: usize) -> Vec<Record> {
    let consumer: BaseConsumer = config
        .clone()
        .set("group.id", "none")
        .set("enable.auto.commit", "false")
        .create()
        .unwrap();
    let mut start = TopicPartitionList::new();
    start
        .add_partition_offset(topic, 0, Offset::Beginning)
        .unwrap();
    consumer.assign(&start).unwrap();
    let next = |_| {
        let message = consumer.poll(PATIENCE).unwrap().unwrap();
        let headers = message.headers().into_iter().flat_map(|all| all.iter());
        let headers = headers.map(|it| (it.key.to_owned(), it.value.map(Vec::from)));
        let (key, value) = (
            message.key().map(Vec::from),
            message.payload().map(Vec::from),
        );
        (
            key,
            value,
            headers.collect(),
            message.timestamp().to_millis().unwrap(),
        )
    };
    (0..count).map(next).collect()
}

#[test]
fn any_record_survives_the_round_trip() {
    Scene::on_both(|scene| {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &scene.address);
        let record = (
            data(),
            data(),
            vec(("[aé\"]{1,2}", data()), 0..4),
            1..1_700_000_000_000_i64,
        );
        // Each case costs two topics, so there are few, of many records.
        let few = Config {
            cases: 2,
            max_shrink_iters: 20,
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(few).run(&vec(record, 500), |records| {
            let [from, to] =
                [(); 2].map(|()| scene.topic("--partitions 1 --config retention.ms=-1"));
            write(&config, &from, &records);
            let lines = scene
                .run(&format!("consume --topic {from} --format json"))
                .ok();
            scene
                .run_with_input(&format!("produce --topic {to} --format json"), &lines)
                .ok();
            prop_assert_eq!(read(&config, &to, records.len()), records);
            Ok(())
        });
        outcome.unwrap();
    });
}
