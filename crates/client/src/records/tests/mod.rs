//! Bytes written by hand, to fail in chosen places. `tests/interop/records` has those of real serializers.

mod sound;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use bytes::Bytes;
use lagtop_common::{
    model::{Record, RecordKind, Timestamp, TopicPartition},
    testing::damage::mutations,
};
use proptest::{collection::vec, option, prelude::*};
use serde_json::{Value, json};

use super::{neighbours::Traits, reading::Outcome, *};
use crate::cluster::{Registry, RegistryError};

const AVRO: &str = r#"{"type":"record","name":"Order","fields":[{"name":"id","type":"string"},
    {"name":"items","type":{"type":"array","items":{"type":"record","name":"Item","fields":[
        {"name":"sku","type":"string"},{"name":"cents","type":["long","null"],"default":null}]}}},
    {"name":"next","type":["null","Order"]}]}"#;
const AVRO_ORDER: &[u8] = b"\0\0\0\0\x01\x04o1\x04\x02a\x00\x0e\x02b\x02\x00\x00";
const PROTO: &str = r#"syntax = "proto3"; package shop;
    import "confluent/meta.proto"; import "google/protobuf/any.proto";
    message Order { string id = 1 [(confluent.field_meta) = {doc: "x"}]; Item item = 2; Order next = 3;
        google.protobuf.Any extra = 4; message Item { string sku = 1; int64 cents = 2; } }"#;
const PROTO_ORDER: &[u8] = b"\0\0\0\0\x02\0\x0a\x02o1\x12\x05\x0a\x01a\x10\x07";
const JSON: &str = r##"{"required":["id"],"additionalProperties":false,"$defs":{"cents":{"type":"integer"}},
    "properties":{"id":{"enum":["o1"]},"next":{"$ref":"#"},
        "cents":{"items":{"oneOf":[{"type":"null"},{"$ref":"#/$defs/cents"}]}}}}"##;
const JSON_ORDER: &[u8] = b"\0\0\0\0\x03{\"id\":\"o1\",\n\"cents\":[12345678901234567890123,null]}";

#[derive(Default)]
struct Shelf {
    asked: AtomicUsize,
    is_silent: bool,
}

#[async_trait]
impl Registry for Shelf {
    async fn get(&self, path: &str) -> Result<Option<Bytes>, RegistryError> {
        let path = path.trim_end_matches("?subject=orders-value");
        self.asked.fetch_add(1, Ordering::Relaxed);
        let deep = |open: &str, close: &str| open.repeat(120) + r#""int""# + &close.repeat(120);
        let (kind, schema) = match path.strip_prefix("/schemas/ids/").unwrap_or_default() {
            _ if self.is_silent => std::future::pending().await,
            "1" => ("AVRO", AVRO.to_owned()),
            "2" => ("PROTOBUF", PROTO.to_owned()),
            "3" => ("JSON", JSON.to_owned()),
            "4" => ("AVRO", r#"{"type":"array","items":"null"}"#.to_owned()),
            "5" => ("AVRO", deep(r#"{"type":"array","items":"#, "}")),
            "6" => ("PROTOBUF", "message M {".repeat(10_000)),
            "7" => (
                "JSON",
                r##"{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}"##.to_owned(),
            ),
            "8" => ("PROTOBUF", r#"syntax = "proto3"; message M { repeated M all = 1; bytes blob = 2; repeated int32 packed = 3; }"#.to_owned()),
"9" => ("JSON", json!({"items": {"enum": Vec::from_iter((0..100_000).rev())}}).to_string()),
_ => return Ok(None),
        };
        Ok(Some(
            json!({"schemaType": kind, "schema": schema})
                .to_string()
                .into(),
        ))
    }
}

fn decoder() -> Decoder {
    Decoder::new(Some(Arc::new(Shelf::default())), BTreeMap::new())
}

fn record(value: &[u8]) -> Record {
    Record {
        offset: 0,
        timestamp: None,
        kind: RecordKind::Data,
        transaction: None,
        key: None,
        value: Some(Bytes::copy_from_slice(value)),
        headers: Default::default(),
    }
}

async fn decode(decoder: &Decoder, record: &Record) -> Decoded {
    let topic = "orders".into();
    decoder.load(&topic, std::slice::from_ref(record)).await;
    decoder.decode(&topic, record)
}

/// The JSON so far, and the problem.
async fn read(decoder: &Decoder, value: &[u8]) -> (String, String) {
    let reading = decode(decoder, &record(value)).await.value.unwrap();
    let json = reading.json_so_far().unwrap_or_default().to_owned();
    (json, reading.problem().unwrap_or_default())
}

fn changed(bytes: &[u8], at: usize, to: u8) -> Vec<u8> {
    [&bytes[..at], &[to], &bytes[at + 1..]].concat()
}

#[tokio::test]
async fn a_fault_is_named_by_field_and_byte_and_what_came_before_is_kept() {
    let json = |text: &str| [&JSON_ORDER[..5], text.as_bytes()].concat();
    let whole =
        r#"{"id":"o1","items":[{"sku":"a","cents":7},{"sku":"b","cents":null}],"next":null}"#;
    let decoder = decoder();
    #[rustfmt::skip]
    let cases = [
        (AVRO_ORDER.to_vec(), whole, ""),
        (changed(AVRO_ORDER, 15, 18), r#"{"id":"o1","items":[{"sku":"a","cents":7},{"sku":"b"}]}"#,
            "does not decode at items[1].cents, byte 15: it picks branch 9, and the union has 2"),
        (AVRO_ORDER[..7].to_vec(), "", "does not decode at id, byte 5: it needs 2 bytes, and the record ends after 1"),
        ([AVRO_ORDER, b"!"].concat(), whole, "decodes, but is odd at byte 18: it goes on for 1 byte after its last field"),
        (PROTO_ORDER.to_vec(), r#"{"id":"o1","item":{"sku":"a","cents":7}}"#, ""),
        (b"\0\0\0\0\x02\x04\0\0\x10\x07".to_vec(), r#"{"sku":"","cents":7}"#, ""),
        (changed(PROTO_ORDER, 14, 0xff), r#"{"id":"o1"}"#,
            "does not decode at item.sku, byte 12: its text is not UTF-8"),
        (PROTO_ORDER[..14].to_vec(), r#"{"id":"o1"}"#, "does not decode at item, byte 10: it is cut short"),
        (b"\0\0\0\0\x02\x02\x0a".to_vec(), "", "does not decode: it names a message that the schema lacks"),
        (JSON_ORDER.to_vec(), r#"{"id":"o1", "cents":[12345678901234567890123,null]}"#, ""),
        (json(r#"{"id":"o1","cents":[1,"2"]}"#), r#"{"id":"o1","cents":[1,"2"]}"#,
            "decodes, but is odd at cents[1]: its type is string, not integer"),
        (json(r#"{"id":"o1","next":{}}"#), r#"{"id":"o1","next":{}}"#, "decodes, but is odd at next.id: it is required, and missing"),
        (json(r#"{"id":"o1","x":1}"#), r#"{"id":"o1","x":1}"#, "decodes, but is odd at x: the schema does not allow it"),
        (json("{\n\"id\" 1}"), "", "does not decode at byte 12: it is not JSON (expected `:`)"),
        (b"\0\0\0\0\x63".to_vec(), "", "is not decoded: the registry has no schema id 99"),
    ];
    for (value, json, problem) in cases {
        assert_eq!(
            read(&decoder, &value).await,
            (json.to_owned(), problem.to_owned())
        );
    }
}

/// On a test's thread, whose stack is as small as a worker's.
#[tokio::test]
async fn depth_and_size_have_limits_which_are_not_the_records_fault() {
    let field = |tag: u8, inner: Vec<u8>| {
        let mut bytes = vec![tag];
        prost_reflect::prost::encode_length_delimiter(inner.len(), &mut bytes).unwrap();
        [bytes, inner].concat()
    };
    let next = |levels, innermost| (0..levels).fold(innermost, |inner, _| field(0x1a, inner));
    let any = |inner, _| {
        field(
            0x22,
            [
                field(0x0a, b"type.googleapis.com/shop.Order".into()),
                field(0x12, inner),
            ]
            .concat(),
        )
    };
    let framed = |id: u8, payload: &[u8]| [&[0, 0, 0, 0, id], payload].concat();
    let proto = |payload: Vec<u8>| framed(2, &[&[0], &*payload].concat());
    let decoder = decoder();
    for (value, limit) in [
        (framed(1, &b"\0\0\x02".repeat(100_000)), "64 levels"),
        (proto(next(1_000, Vec::new())), "64 levels"),
        (proto((0..500).fold(Vec::new(), any)), "64 levels"),
        (proto((0..62).fold(next(99, Vec::new()), any)), "64 levels"),
        (framed(3, &b"[".repeat(100_000)), "64 levels"),
        (
            framed(4, b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"),
            "100 times",
        ),
        (framed(5, &[2; 200]), "64 levels"),
        (framed(6, b"\0"), "recursion limit"),
        (framed(1, &vec![0; 8 << 20]), "8 MiB"),
        (
            framed(8, &[&[0], &*b"\x0a\x02\x18\x01".repeat(2_000_000)].concat()),
            "too many fields",
        ),
    ] {
        let (_, problem) = read(&decoder, &value).await;
        assert!(
            problem.starts_with("is not decoded") && problem.contains(limit),
            "{problem}"
        );
    }
    assert_eq!(read(&decoder, &framed(7, b"1")).await.0, "1");
    let blob = framed(8, &[vec![0], field(0x12, vec![1; 1_000_000])].concat());
    assert_eq!(read(&decoder, &blob).await.1, "");
    let packed = framed(8, &[vec![0], field(0x1a, vec![1; 1_000_000])].concat());
    assert_eq!(
        read(&decoder, &packed).await.0.matches('1').count(),
        1_000_000
    );
}

#[tokio::test]
async fn a_long_enum_is_checked_for_every_item() {
    let decoder = decoder();
    let items = |last: &str| format!("\0\0\0\0\x09[{}{last}]", "0,77777.0,".repeat(20_000));
    assert_eq!(read(&decoder, items("99999").as_bytes()).await.1, "");
    for stranger in ["100000", "\"1\"", "[1]"] {
        let (_, problem) = read(&decoder, items(stranger).as_bytes()).await;
        assert!(problem.contains("at [40000]: it is none of"), "{problem}");
    }
}

#[tokio::test]
async fn no_damage_to_a_frame_or_its_payload_makes_a_bad_line() {
    let (decoder, mut random) = (decoder(), fastrand::Rng::with_seed(7));
    let mut values = Vec::new();
    for sound in [AVRO_ORDER, PROTO_ORDER, JSON_ORDER] {
        values.extend(mutations(sound).map(Vec::from));
        for _ in 0..2_000 {
            let noise = (0..random.usize(..24)).map(|_| random.u8(..) >> random.u8(..8));
            let noise: Vec<_> = noise.collect();
            values.push([&sound[..random.usize(..sound.len())], &noise].concat());
        }
    }
    for value in values {
        let mut record = record(&value);
        if random.bool() {
            let (id, payload) = value.split_at(random.usize(..=value.len().min(8)));
            record.value = Some(payload.to_vec().into());
            record.headers.push("__value_schema_id", id);
        }
        let (decoded, mut line) = (decode(&decoder, &record).await, Vec::new());
        lines::write(
            &mut line,
            &TopicPartition::new("orders", 0),
            &record,
            &decoded,
        );
        assert!(
            !line.contains(&b'\n') && serde_json::from_slice::<Value>(&line).is_ok(),
            "{value:?}"
        );
        let byte = decoded.value.as_ref().and_then(|it| it.fault()?.byte);
        assert!(byte <= Some(value.len()), "{value:?}");
    }
}

#[tokio::test]
async fn a_silent_registry_is_waited_for_once_and_a_schema_is_asked_for_once() {
    for is_silent in [false, true] {
        let shelf = Arc::new(Shelf {
            is_silent,
            ..Shelf::default()
        });
        let decoder = Decoder::new(Some(shelf.clone()), BTreeMap::new());
        let before = decoder.decode(&"orders".into(), &record(AVRO_ORDER));
        assert_eq!(before.value.unwrap().outcome, Outcome::Pending);
        for value in [AVRO_ORDER, JSON_ORDER, AVRO_ORDER] {
            let (_, problem) = read(&decoder, value).await;
            assert_eq!(problem.contains("did not answer within 10s"), is_silent);
        }
        assert_eq!(
            shelf.asked.load(Ordering::Relaxed),
            if is_silent { 1 } else { 2 }
        );
    }
}

#[tokio::test]
async fn bytes_that_only_look_framed_do_not_flood_the_registry() {
    let shelf = Arc::new(Shelf::default());
    let decoder = Decoder::new(Some(shelf.clone()), BTreeMap::new());
    let numbers = (1_000..3_000_u64).map(|number| record(&(number << 24).to_be_bytes()));
    let records = Vec::from_iter(numbers.chain([record(AVRO_ORDER), record(AVRO_ORDER)]));
    for _ in 0..2 {
        decoder.load(&"orders".into(), &records).await;
    }
    assert_eq!(shelf.asked.load(Ordering::Relaxed), 21);
    assert_eq!(read(&decoder, AVRO_ORDER).await.1, "");
}

#[tokio::test]
async fn framing_is_told_without_a_schema_but_not_read_into_numbers() {
    let mut record = record(b"\0\0\0\0\x07abc");
    record.key = Some(1_769_860_800_000_i64.to_be_bytes().to_vec().into());
    let decoded = decode(&Decoder::default(), &record).await;
    assert_eq!(
        decoded.value.unwrap().label(),
        "Confluent framing, schema id 7"
    );
    assert_eq!(decoded.key, None);
    for plain in [&[1; 40][..], &[0; 40]] {
        assert_eq!(
            decode(&decoder(), &self::record(plain)).await,
            Decoded::default()
        );
    }
}

#[tokio::test]
async fn a_file_decodes_its_topics_records_with_or_without_framing() {
    let folder = tempfile::tempdir().unwrap();
    let saved = |name: &str, text: &str| {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        std::fs::write(folder.path().join(name), from_windows).unwrap();
    };
    saved("order.AVSC", AVRO);
    saved(
        "order.proto",
        &PROTO.replace("import \"confluent/meta.proto\";", "import \"m.proto\";"),
    );
    saved(
        "m.proto",
        "syntax = \"proto3\"; import public \"confluent/meta.proto\";",
    );
    saved(
        "two.proto",
        "syntax = \"proto3\"; message A {} message B { string id = 1; }",
    );
    let set = protox::Compiler::new([folder.path()]).map(|mut compiler| {
        std::fs::write(
            folder.path().join("b.proto"),
            "message B { optional string id = 1; }",
        )
        .unwrap();
        compiler
            .open_file("b.proto")
            .unwrap()
            .encode_file_descriptor_set()
    });
    std::fs::write(folder.path().join("b.binpb"), set.unwrap()).unwrap();
    for (file, value, expected) in [
        ("order.AVSC", AVRO_ORDER, r#""id":"o1""#),
        ("order.AVSC", &AVRO_ORDER[5..], r#""id":"o1""#),
        ("order.AVSC", b"\0\x02\x06sku\x02\0\0", r#""sku":"sku""#),
        ("order.proto", PROTO_ORDER, r#""cents":7"#),
        ("order.proto", &PROTO_ORDER[6..], r#""cents":7"#),
        ("two.proto#B", &PROTO_ORDER[6..], r#""id":"o1""#),
        ("b.binpb", &PROTO_ORDER[6..], r#""id":"o1""#),
        ("two.proto", &PROTO_ORDER[6..], "several messages"),
        (
            "two.proto#C",
            &PROTO_ORDER[6..],
            "two.proto: it has no message C",
        ),
        ("none.avsc", AVRO_ORDER, "none.avsc: No such file"),
    ] {
        let files = SchemaFiles {
            key: None,
            value: Some(folder.path().join(file)),
        };
        let decoder = Decoder::new(None, [("ord*".to_owned(), files)].into());
        let (json, problem) = read(&decoder, value).await;
        let told = if problem.is_empty() { json } else { problem };
        assert!(told.contains(expected), "{file}: {told}");
    }
}

#[test]
fn a_record_stands_out_from_those_before_it() {
    let differences = |values: &[Option<&[u8]>], index| {
        let traits = values.iter().map(|value| {
            let record = Record {
                value: value.map(Bytes::copy_from_slice),
                ..record(b"")
            };
            Traits::of(
                &record,
                &Decoder::default().decode(&"orders".into(), &record),
                &mut 100,
            )
        });
        let found = neighbours::differences(&traits.collect::<Vec<_>>(), index);
        Vec::from_iter(found.into_iter().map(|it| it.clause)).join(". ")
    };
    let (avro, proto) = (Some(AVRO_ORDER), Some(PROTO_ORDER));
    let large = [AVRO_ORDER, &[0; 2_000]].concat();
    let json = Some(&br#"{"paid":{"cents":1},"to":{"city":"x"}}"#[..]);
    let where_framed = "where the records before it have schema id 1";
    #[rustfmt::skip]
    let cases = [
        ([avro, avro, avro, avro], String::new()),
        ([avro, proto, None, avro], String::new()),
        ([avro, avro, proto, avro], format!("the value has schema id 2, {where_framed}")),
        ([avro, avro, proto, proto], format!("the value has schema id 2, {where_framed}; those after it are like it")),
        ([avro, avro, json, avro], format!("the value has no Confluent framing, {where_framed}")),
        ([avro, avro, None, avro], format!("the value is null, {where_framed}")),
        ([avro, avro, Some(&large), avro],
            "the value is far larger, at 2,018 bytes, where the records before it have 18 bytes at most".into()),
        ([json, json, Some(b"{\"paid\":"), json], "the value is not valid JSON, where the records before it have JSON".into()),
        ([json, json, Some(br#"{"paid":{"cents":"1"}}"#), json],
            "paid.cents is a string, where the records before it have a number. \
             to is missing, where the records before it have an object".into()),
    ];
    for (values, expected) in cases {
        assert_eq!(differences(&values, 2), expected);
    }
    assert!(differences(&[None, avro, avro], 0).contains("the records after it"));
}

#[tokio::test]
async fn a_fault_that_every_record_has_is_laid_at_the_schemas_door() {
    let (decoder, topic, cut) = (decoder(), "orders".into(), &AVRO_ORDER[..9]);
    for (others, is_broken) in [(AVRO_ORDER, true), (cut, false)] {
        let numbered = (0..).zip([others, others, cut]);
        let records = Vec::from_iter(numbered.map(|(offset, it)| Record {
            offset,
            ..record(it)
        }));
        decoder.load(&topic, &records).await;
        let last = &glance(&decoder, &topic, &records)[&2];
        let blames_schema = last.findings().concat().contains("may be the wrong one");
        assert_eq!((last.is_broken(), blames_schema), (is_broken, !is_broken));
    }
}

#[test]
fn only_a_record_that_something_speaks_against_is_a_suspect() {
    // The commit is at 20, and the batch ends at 120.
    let suspects = |odd: &'static [u8], is_odd: fn(i64) -> bool| {
        let numbered = |offset| Record {
            offset,
            ..record(if is_odd(offset) { odd } else { br#"{"id":1}"# })
        };
        let records = Vec::from_iter((0..120).map(numbered));
        let insights = glance(&Decoder::default(), &"orders".into(), &records);
        let suspects = UnreadBatch::of(&records, &insights, 20..120).suspects;
        Vec::from_iter(suspects.iter().map(|it| (it.offset, it.preceding)))
    };
    assert_eq!(suspects(b"<html>", |at| at == 20), [(20, 0)]);
    assert_eq!(suspects(b"<html>", |at| at == 22), [(22, 2)]);
    assert_eq!(suspects(br#"{"id":"1"}"#, |at| at == 90), [(90, 70)]);
    assert_eq!(suspects(b"<html>", |at| at == 5), [], "it has been passed");
    assert_eq!(
        suspects(b"<html>", |at| at >= 22),
        [],
        "the producer has changed"
    );
    assert_eq!(
        suspects(b"{}", |at| at % 15 == 0),
        [],
        "the field is optional"
    );
}

fn data() -> impl Strategy<Value = Option<Bytes>> {
    let bytes = prop_oneof![vec(any::<u8>(), 0..12), any::<String>().prop_map(Vec::from)];
    option::of(bytes.prop_map(Bytes::from))
}

proptest! {
    #[test]
    fn any_record_reads_back_from_its_line(
        key in data(),
        value in data(),
        headers in vec((data().prop_map(Option::unwrap_or_default), data()), 0..4),
        timestamp in option::of(0..i64::MAX),
    ) {
        let headers = headers.into_iter().collect();
        let record = Record { key, value, headers, timestamp: timestamp.map(Timestamp), ..record(b"") };
        let (partition, mut line) = (TopicPartition::new("orders", 3), Vec::new());
        lines::write(&mut line, &partition, &record, &Decoder::default().decode(&partition.topic, &record));
        prop_assert!(!line.contains(&b'\n'));
        let parsed = lines::parse(&line).unwrap();
        prop_assert_eq!(parsed.home_in("orders"), Some(3));
        let back = parsed.record;
        prop_assert_eq!((back.key, back.value, back.headers), (record.key, record.value, record.headers));
        prop_assert_eq!(back.timestamp, record.timestamp.or(Some(crate::cluster::NewRecord::NO_TIME)));
    }
}
