//! What deserializers read is read here too, and is not held against a record.

use std::io::Write;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use prost_reflect::{prost::Message as _, prost_types::FileDescriptorProto};

use super::*;
use crate::records::neighbours::Suspicion;

/// Answers by path, and forbids schema 403.
struct Paths(Vec<(&'static str, Value)>);

#[async_trait]
impl Registry for Paths {
    async fn get(&self, path: &str) -> Result<Option<Bytes>, RegistryError> {
        if path.starts_with("/schemas/ids/403") {
            return Err(RegistryError::Schema("forbidden".into()));
        }
        let found = self.0.iter().find(|(own, _)| *own == path);
        Ok(found.map(|(_, body)| body.to_string().into()))
    }
}

const FIRST: &str = "/schemas/ids/1?subject=orders-value";

fn serving(paths: Vec<(&'static str, Value)>) -> Decoder {
    Decoder::new(Some(Arc::new(Paths(paths))), BTreeMap::new())
}

fn with_schema(kind: &str, schema: &str) -> Decoder {
    serving(vec![(FIRST, json!({"schemaType": kind, "schema": schema}))])
}

fn framed(payload: &[u8]) -> Vec<u8> {
    [b"\0\0\0\0\x01", payload].concat()
}

#[tokio::test]
async fn what_a_deserializer_reads_is_decoded_or_at_worst_odd() {
    let debezium = r#"// A comment.
        {"type":"record","name":"1st","namespace":"my-db.public.orders","doc":null, /* Another. */ "fields":[
        {"name":"order-id","type":"int","doc":"http://x","default":NaN},
        {"name":"größe","type":{"type":"enum","name":"Größe","symbols":["x-l"]}},{"name":"again","type":"Größe"}]}"#;
    let maps = r#"syntax = "proto3"; message M { map<int32, string> m = 1;
        message A { string a = 1; } message B { int32 b = 2; } }"#;
    let connect = r#"syntax = "proto3"; import "google/type/dayofweek.proto"; message M {
        google.type.DayOfWeek day = 1 [(confluent.field_meta) = {params: [{key: "k", value: "v"}]}]; }"#;
    let known = r#"syntax = "proto3"; import "google/protobuf/any.proto"; import "google/protobuf/timestamp.proto";
        message M { google.protobuf.Any any = 1; google.protobuf.Timestamp at = 2; int32 n = 3;
        oneof one { int32 x = 4; int32 y = 5; } }"#;
    let proto2 = "message M { optional string s = 1; optional group G = 2 { repeated sint32 n = 3; } extensions 9; }
        extend M { optional bool e = 9; }";
    let passed_on = r#"syntax = "proto3"; import public "google/type/decimal.proto";"#;
    let edition = FileDescriptorProto {
        syntax: Some("editions".into()),
        ..Default::default()
    };
    let edition = BASE64_STANDARD.encode(edition.encode_to_vec());
    let refused = "is not decoded: cannot use schema id 1: it is written in a Protobuf edition, and lagtop reads only proto2 and proto3";
    #[rustfmt::skip]
    let cases: [(&str, &str, &[u8], &str, &str); _] = [
        ("AVRO", r#""bytes""#, b"\xffab", r#""/2Fi""#, ""),
        ("AVRO", debezium, b"\x02\0\0", r#"{"order-id":1,"größe":"x-l","again":"x-l"}"#, ""),
        ("PROTOBUF", maps, b"\x04\0\0\x0a\x01x", r#"{"a":"x"}"#, ""),
        ("PROTOBUF", maps, b"\x04\0\x02\x10\x07", r#"{"b":7}"#, ""),
        // As Apicurio 3 names it.
        ("PROTOBUF", "message Z {} message Note { optional int32 b = 2; }", b"\x06\x0a\x04Note\x10\x07", r#"{"b":7}"#, ""),
        // As Python counts.
        ("PROTOBUF", maps, b"\x04\0\x02\x0a\x01x", r#"{"a":"x"}"#, ""),
        ("PROTOBUF", maps, b"\x04\0\x04\x10\x07", r#"{"b":7}"#, ""),
        ("PROTOBUF", maps, b"\0\x0a\x02\x08\x01\x0a\x05\x08\x01\x12\x01x", r#"{"m":{"1":"x"}}"#, ""),
        ("PROTOBUF", connect, b"\0\x08\x01", r#"{"day":"MONDAY"}"#, ""),
        ("PROTOBUF", passed_on, b"\0\x0a\x011", r#"{"value":"1"}"#, ""),
        ("PROTOBUF", known, b"\0\x0a\x08\x0a\x03t/X\x12\x01a\x18\x07", r#"{"any":{"@type":"t/X","value":"YQ=="},"n":7}"#, ""),
        ("PROTOBUF", known, b"\0\x0a\x09\x0a\x03t/M\x12\x02\x18\x01", r#"{"any":{"@type":"t/M","n":1},"n":0}"#, ""),
        ("PROTOBUF", known, b"\0\x12\x07\x08\x80\x80\x80\x80\x80\x20", r#"{"at":{"seconds":1099511627776,"nanos":0},"n":0}"#, ""),
        ("PROTOBUF", known, b"\0\x28\x01\x20\x02\x12\x02\x08\x01\x12\x02\x10\x01", r#"{"at":"1970-01-01T00:00:01.000000001Z","n":0,"x":2}"#, ""),
        ("PROTOBUF", known, b"\0\x1a\x01x", r#"{"n":0}"#,
            "decodes, but is odd at n, byte 6: its wire type is not the schema's, so it is left out"),
        ("PROTOBUF", proto2, b"\0\x13\x18\x01\x1a\x02\x02\x04\x14\x48\x01", r#"{"g":{"n":[-1,1,2]},"[e]":true}"#, ""),
        ("PROTOBUF", proto2, b"\0\x0a\x01\xff", "{\"s\":\"\u{fffd}\"}", "decodes, but is odd at s, byte 6: its text is not UTF-8"),
        ("PROTOBUF", "edition = \"2023\";\nmessage M {}", b"\0", "", refused),
        ("PROTOBUF", &edition, b"\0", "", refused),
        ("JSON", "{}", br#"[NaN,"NaN",-Infinity]"#, r#"["NaN","NaN","-Infinity"]"#, "decodes, but is odd at byte 6: JSON has no NaN or Infinity"),
        ("JSON", "{}", b"{}\xff", "{}", "decodes, but is odd at byte 7: it goes on after its value"),
    ];
    let (mut found, mut expected) = (Vec::new(), Vec::new());
    for (kind, schema, payload, json, problem) in cases {
        found.push(read(&with_schema(kind, schema), &framed(payload)).await);
        expected.push((json.to_owned(), problem.to_owned()));
    }
    let wrong = Vec::from_iter(found.iter().zip(&expected).filter(|(a, b)| a != b));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn an_id_and_its_references_are_those_of_the_topics_context() {
    let holder = |name: &str| {
        let money = json!({"type": "fixed", "name": "Money", "size": 1});
        let schema =
            json!({"type": "record", "name": name, "fields": [{"name": "m", "type": money}]});
        json!({"schema": schema.to_string()})
    };
    let order = r#"{"type":"record","name":"Order","fields":[{"name":"a","type":"A"},{"name":"b","type":"B"}]}"#;
    let references = [("A", "a"), ("B", ":.us:b")]
        .map(|(name, subject)| json!({"name": name, "subject": subject, "version": 1}));
    let decoder = serving(vec![
        ("/schemas/ids/1", json!({"schema": "\"int\""})),
        (
            FIRST,
            json!({"subject": ":.eu:orders-value", "schema": order, "references": references}),
        ),
        (
            "/subjects/%3A%2Eeu%3Aa/versions/1?deleted=true",
            holder("A"),
        ),
        (
            "/subjects/%3A%2Eus%3Ab/versions/1?deleted=true",
            holder("B"),
        ),
    ]);
    let forbidden = read(&decoder, b"\0\0\0\x01\x93x").await;
    assert_eq!(forbidden.1, "is not decoded: forbidden");
    let (json, problem) = read(&decoder, &framed(b"\0\0")).await;
    assert_eq!(
        (&*json, &*problem),
        (r#"{"a":{"m":"AA=="},"b":{"m":"AA=="}}"#, "")
    );
}

#[tokio::test]
async fn keys_that_are_numbers_are_not_decoded_and_cost_the_values_nothing() {
    let keyed = |key: &[u8]| Record {
        key: Some(Bytes::copy_from_slice(key)),
        ..record(&framed(b"abc"))
    };
    let schema = json!({"schema": r#"{"type":"fixed","name":"F","size":3}"#});
    for (subject, expected) in [("users-value", None), (":.eu:orders-key", Some("\"MS0A\""))] {
        let decoder = serving(vec![
            (FIRST, schema.clone()),
            ("/schemas/ids/1?subject=orders-key", schema.clone()),
            (
                "/schemas/ids/1/versions?subject=orders-key&deleted=true",
                json!([{"subject": subject}]),
            ),
        ]);
        let key = decode(&decoder, &keyed(&20_000_000_u64.to_be_bytes()))
            .await
            .key;
        assert_eq!(key.as_ref().map(|it| it.json().unwrap()), expected);
    }
    let decoder = serving(vec![(FIRST, schema)]);
    let keys_only = (2..100_u64).map(|id| Record {
        value: None,
        ..keyed(&(id << 24).to_be_bytes())
    });
    decoder
        .load(&"orders".into(), &Vec::from_iter(keys_only))
        .await;
    assert_eq!(read(&decoder, &framed(b"abc")).await.0, "\"YWJj\"");
}

#[tokio::test]
async fn an_oddity_is_weak_evidence_and_our_way_to_show_a_value_is_none() {
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}"#;
    let (decoder, topic) = (with_schema("AVRO", schema), "orders".into());
    for (last, suspicion) in [
        (
            &b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"[..],
            Suspicion::None,
        ),
        (b"\x02!", Suspicion::Unusual),
        (b"\xff", Suspicion::Malformed),
    ] {
        let numbered = (0..).zip([b"\x02", &b"\x04"[..], last]);
        let records = Vec::from_iter(numbered.map(|(offset, it)| Record {
            offset,
            ..record(&framed(it))
        }));
        decoder.load(&topic, &records).await;
        let insight = &glance(&decoder, &topic, &records)[&2];
        assert_eq!(insight.suspicion, suspicion);
        assert_eq!(insight.is_broken(), suspicion == Suspicion::Malformed);
        assert_eq!(insight.findings().is_empty(), suspicion == Suspicion::None);
    }
}

#[tokio::test]
async fn other_registries_framing_is_named_and_a_file_decodes_it() {
    let folder = tempfile::tempdir().unwrap();
    let proto = r#"syntax = "proto3"; message Z { string id = 1; } message A {}"#;
    std::fs::write(folder.path().join("s.avsc"), AVRO).unwrap();
    std::fs::write(folder.path().join("s.proto"), proto).unwrap();
    let (avro, id) = (&AVRO_ORDER[5..], uuid::Uuid::from_u128(0x4000_8000 << 48));
    let glue = |compression: u8, rest: &[u8]| {
        record(&[&[3, compression][..], id.as_bytes(), rest].concat())
    };
    let apicurio = |rest: &[u8]| record(&[b"\0\0\0\0\0\0\0\0\x07", rest].concat());
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(avro).unwrap();
    let mut by_header = record(avro);
    (by_header.headers).push("apicurio.value.globalId", &7_i64.to_be_bytes());
    let (in_glue, in_apicurio) = (
        &*format!("AWS Glue framing, schema id {id}"),
        "Apicurio framing, schema id 7",
    );
    for (file, record, label) in [
        ("s.avsc", glue(0, avro), in_glue),
        ("s.avsc", glue(5, &zlib.finish().unwrap()), in_glue),
        ("s.proto", glue(0, b"\x01\x0a\x02o1"), in_glue),
        ("s.avsc", apicurio(avro), in_apicurio),
        ("s.avsc", by_header, in_apicurio),
        ("s.proto", apicurio(b"\x03\x0a\x01Z\x0a\x02o1"), in_apicurio),
    ] {
        let unread = decode(&decoder(), &record).await.value.unwrap();
        assert_eq!(unread.label(), label);
        assert!(unread.problem().unwrap().contains("name a schema file"));
        let files = SchemaFiles {
            key: None,
            value: Some(folder.path().join(file)),
        };
        let decoder = Decoder::new(None, [("orders".to_owned(), files)].into());
        let reading = decode(&decoder, &record).await.value.unwrap();
        assert!(
            reading.is_sound() && reading.json().unwrap().starts_with(r#"{"id":"o1""#),
            "{reading:?}"
        );
    }
}
