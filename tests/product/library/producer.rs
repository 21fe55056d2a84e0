//! What a producer writes, and where.

use lagtop::{ErrorKind, Header, Timestamp};
use rdkafka::{
    ClientConfig,
    producer::{BaseProducer, BaseRecord, Producer},
};

use super::*;

#[test]
fn a_record_reads_back_as_it_was_sent() {
    let shop = Shop::new(1, 0);
    let headers = [Header {
        name: "trace".to_owned(),
        value: Some("7f".into()),
    }];
    let full = NewRecord::new("")
        .key("k")
        .headers(&headers)
        .timestamp(Timestamp(1_000));
    let sent = shop
        .producer()
        .unwrap()
        .send_batch(&orders(0), [full, NewRecord::tombstone("k")]);
    assert_eq!(sent.unwrap(), 0..2);

    let records = poll(&mut shop.manual().assign([orders(0)]).unwrap());
    assert_eq!(records[0].key, Some("k".into()));
    assert_eq!(records[0].value, Some("".into()));
    assert_eq!(records[0].headers, headers);
    assert_eq!(records[0].timestamp, Some(Timestamp(1_000)));
    assert_eq!(records[1].value, None);
    assert!(records[1].timestamp > records[0].timestamp);
}

#[test]
fn a_key_goes_where_another_clients_java_partitioner_sends_it() {
    let shop = Shop::new(7, 0);
    let theirs: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", shop.listen(0).unwrap().to_string())
        .set("partitioner", "murmur2")
        .create()
        .unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<Vec<u8>> = (0..100)
        .map(|length| (0..length).map(|_| random.u8(..)).collect())
        .collect();
    for key in &keys {
        theirs
            .send(BaseRecord::to(TOPIC).key(key).payload(""))
            .unwrap();
    }
    theirs.flush(PATIENCE).unwrap();

    let records = poll(&mut shop.manual().subscribe([TOPIC]).unwrap());
    assert_eq!(records.len(), keys.len());
    let mut ours = shop.producer().unwrap();
    for record in records {
        let key = record.key.unwrap();
        let (partition, _) = ours.send(TOPIC, NewRecord::new("").key(&key)).unwrap();
        assert_eq!(partition, record.partition, "{key:?}");
    }
}

#[test]
fn records_without_a_key_take_turns_in_a_topic_made_on_first_use() {
    let shop = Shop::with(&[("num.partitions", "3")], 1, 0);
    let mut producer = shop.producer().unwrap();
    let places = [(); 4].map(|()| {
        let (partition, offset) = producer.send("new", NewRecord::new("")).unwrap();
        (partition.partition, offset)
    });
    assert_eq!(places, [(0, 0), (1, 0), (2, 0), (0, 1)]);
}

#[test]
fn a_refused_batch_leaves_nothing_and_the_producer_carries_on() {
    let shop = Shop::new(1, 0);
    let mut producer = shop.producer().unwrap();
    let (small, large) = (NewRecord::new("small"), vec![0; 2 << 20]);
    producer.send(TOPIC, small).unwrap();
    let refused = producer.send_batch(&orders(0), [small, NewRecord::new(&large)]);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    let internal = producer.send("__consumer_offsets", small);
    assert_eq!(internal.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(producer.send(TOPIC, small).unwrap().1, 1);

    shop.delete_topic(TOPIC).unwrap();
    assert_eq!(producer.send(TOPIC, small).unwrap().1, 0);
}
