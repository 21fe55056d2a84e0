use super::*;
use crate::{
    model::{Timestamp, TopicId},
    testing::damage::mutations,
};

const ORDERS: TopicId = TopicId([7; 16]);

fn commit() -> OffsetValue {
    OffsetValue {
        offset: 1_200,
        leader_epoch: None,
        metadata: Some("m".into()),
        committed_at: Timestamp(5),
        expires_at: None,
        topic_id: None,
    }
}

fn one_of_each() -> Vec<Entry> {
    let partition = TopicPartition::new("orders", 2);
    let member = MemberId::from("a-1");
    let changes = [
        Change::Offset(
            partition.clone(),
            Some(OffsetValue {
                leader_epoch: Some(3),
                topic_id: Some(ORDERS),
                ..commit()
            }),
        ),
        Change::Offset(
            partition.clone(),
            Some(OffsetValue {
                expires_at: Some(Timestamp(60_000)),
                ..commit()
            }),
        ),
        Change::Offset(partition, None),
        Change::Classic(Some(ClassicGroup {
            protocol_type: "consumer".into(),
            generation: 4,
            protocol: Some("range".into()),
            leader: Some(member.clone()),
            changed_at: Some(Timestamp(9)),
            members: vec![ClassicMember {
                id: member.clone(),
                instance_id: Some("pod-0".into()),
                client_id: "a".into(),
                host: "/127.0.0.1".into(),
                rebalance_timeout_ms: 300_000,
                session_timeout_ms: 45_000,
                subscription: Bytes::from_static(b"in"),
                assignment: Bytes::from_static(b"out"),
            }],
        })),
        Change::GroupEpoch(Some(GroupEpoch {
            epoch: 6,
            topics_hash: -1,
        })),
        Change::TopicCounts(Some(TopicCounts(vec![(ORDERS, "orders".into(), 3)]))),
        Change::Member(
            member.clone(),
            Some(MemberMetadata {
                client_id: "a\x1b".into(),
                topics: ["orders".into()].into(),
                regex: Some("re.*".into()),
                ..MemberMetadata::default()
            }),
        ),
        Change::TargetEpoch(Some(TargetEpoch(6))),
        Change::Target(
            member.clone(),
            Some(TargetAssignment([(ORDERS, 0), (ORDERS, 1)].into())),
        ),
        Change::Current(
            member,
            Some(CurrentAssignment {
                epoch: 5,
                previous_epoch: 4,
                progress: Progress::Revoking,
                assigned: [((ORDERS, 0), 2), ((ORDERS, 1), 5)].into(),
                revoking: [((ORDERS, 2), 2)].into(),
            }),
        ),
        Change::Regex(
            "re.*".into(),
            Some(ResolvedRegex {
                topics: vec!["refunds".into()],
                version: 1,
                resolved_at: Timestamp(2),
            }),
        ),
    ];
    let group = GroupId::from("billing");
    changes
        .map(|change| Entry {
            group: group.clone(),
            change,
        })
        .into()
}

fn read_back(entry: &Entry) -> Result<Entry, DecodeError> {
    let (key, value) = entry.encode();
    Entry::decode(&key, value.as_deref())
}

#[test]
fn every_type_reads_back() {
    for entry in one_of_each() {
        assert_eq!(read_back(&entry), Ok(entry));
    }
}

#[test]
fn the_bytes_and_their_descriptions_do_not_drift() {
    let lines = one_of_each().into_iter().map(|entry| {
        let (key, value) = entry.encode();
        let line = describe(Some(&key), value.as_deref());
        format!("{line}\n  {key:x}\n  {:x}\n", value.unwrap_or_default())
    });
    insta::assert_snapshot!("records", lines.collect::<String>());
}

#[test]
fn offsets_written_by_older_brokers_are_read() {
    let key = b"\0\0\0\x01g\0\x01t\0\0\0\x02";
    let v0 = b"\0\0\0\0\0\0\0\0\x04\xb0\0\x01m\0\0\0\0\0\0\0\x05";
    let v3 = b"\0\x03\0\0\0\0\0\0\x04\xb0\xff\xff\xff\xff\0\x01m\0\0\0\0\0\0\0\x05";
    for value in [&v0[..], v3] {
        assert_eq!(
            Entry::decode(key, Some(value)).unwrap().change,
            Change::Offset(TopicPartition::new("t", 2), Some(commit()))
        );
    }
}

#[test]
fn what_cannot_be_read_says_why() {
    assert_eq!(
        Entry::decode(b"\0\x63", None),
        Err(DecodeError::UnknownType(99))
    );
    assert_eq!(
        Entry::decode(b"\0\x02\0\x01g", Some(b"\0\x05")),
        Err(DecodeError::NewerVersion(5))
    );
    assert_eq!(
        describe(Some(b"\0\x0b"), None),
        "share group record, type 11"
    );
    assert_eq!(describe(None, None), "a malformed record");
}

#[test]
fn fuzzed_records_are_refused_or_read_consistently() {
    for entry in one_of_each() {
        let (key, value) = entry.encode();
        let value = value.unwrap_or_default();
        let keys = mutations(&key).map(|key| (key, value.clone()));
        for (key, value) in keys.chain(mutations(&value).map(|value| (key.clone(), value))) {
            assert!(!describe(Some(&key), Some(&value)).contains(char::is_control));
            if let Ok(entry) = Entry::decode(&key, Some(&value)) {
                assert_eq!(read_back(&entry), Ok(entry));
            }
        }
    }
}

#[test]
fn a_group_is_read_in_redpandas_form_and_in_kafkas() {
    // An id of three bytes starts as Redpanda's version does.
    let members = ["a-1", "billing-2"].map(|id| ClassicMember {
        id: id.into(),
        client_id: "billing".into(),
        host: "10.0.0.1".into(),
        rebalance_timeout_ms: 300_000,
        session_timeout_ms: 45_000,
        assignment: "assigned".into(),
        ..ClassicMember::default()
    });
    for is_redpanda in [true, false] {
        let mut value = Writer::new(false);
        value.i16(3);
        value.str("consumer");
        value.i32(25);
        value.str("range");
        value.str("a-1");
        value.i64(5);
        value.array(&members, |value, member| {
            if is_redpanda {
                value.i16(3);
            }
            value.str(&member.id);
            value.nullable_str(None);
            value.str(&member.client_id);
            value.str(&member.host);
            value.i32(member.rebalance_timeout_ms);
            value.i32(member.session_timeout_ms);
            value.bytes(&member.subscription);
            value.bytes(&member.assignment);
        });
        let group: ClassicGroup = read(Some(&value.finish())).unwrap().unwrap();
        assert_eq!((group.generation, &group.members[..]), (25, &members[..]));
    }
}
