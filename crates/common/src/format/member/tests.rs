use super::*;
use crate::testing::damage::mutations;

fn partitions() -> Vec<TopicPartition> {
    [("orders", 0), ("orders", 2), ("refunds", 1)]
        .map(|(topic, partition)| TopicPartition::new(topic, partition))
        .into()
}

fn subscription() -> Subscription {
    Subscription {
        topics: vec!["orders".into(), "refunds".into()],
        owned: partitions(),
        generation: Some(7),
    }
}

#[test]
fn payloads_read_back() {
    assert_eq!(
        Subscription::decode(&subscription().encode()),
        Some(subscription())
    );
    assert_eq!(
        decode_assignment(&encode_assignment(&partitions())),
        Some(partitions())
    );
}

#[test]
fn a_newer_payload_is_read_as_far_as_it_is_known() {
    let newer = |payload: Bytes| Bytes::from([&[0, 99], &payload[2..], b"more"].concat());
    assert_eq!(
        Subscription::decode(&newer(subscription().encode())),
        Some(subscription())
    );
    assert_eq!(
        decode_assignment(&newer(encode_assignment(&partitions()))),
        Some(partitions())
    );
}

#[test]
fn a_subscription_that_claims_fields_it_lacks_still_gives_its_topics() {
    let payload = Bytes::from_static(b"\0\x01\0\0\0\x01\0\x06orders\xff\xff\xff\xff");
    let read = Subscription::decode(&payload).unwrap();
    assert_eq!(
        (read.topics, read.generation),
        (vec!["orders".into()], None)
    );
}

#[test]
fn empty_and_foreign_payloads_are_told_apart() {
    assert_eq!(decode_assignment(&Bytes::new()), Some(Vec::new()));
    assert_eq!(Subscription::decode(&Bytes::new()), None);
    let json = Bytes::from_static(br#"{"version":1,"host":"registry"}"#);
    assert_eq!(decode_assignment(&json), None);
    assert_eq!(Subscription::decode(&json), None);
}

#[test]
fn fuzzed_payloads_are_refused_or_read_consistently() {
    for payload in mutations(&subscription().encode()) {
        if let Some(read) = Subscription::decode(&payload) {
            assert_eq!(Subscription::decode(&read.encode()), Some(read));
        }
    }
    for payload in mutations(&encode_assignment(&partitions())) {
        if let Some(read) = decode_assignment(&payload) {
            assert_eq!(decode_assignment(&encode_assignment(&read)), Some(read));
        }
    }
}
