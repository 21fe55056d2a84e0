use lagtop_common::model::RecordKind;

use super::*;

fn headers(pairs: &[(&str, &[u8])]) -> Headers {
    (pairs.iter().map(|(name, value)| (name, Some(value)))).collect()
}

#[test]
fn each_hop_has_its_own_partition() {
    let spring = headers(&[
        ("kafka_original-topic", b"orders"),
        ("kafka_original-partition", &[0, 0, 1, 2]),
        ("kafka_original-topic", b"orders-retry"),
        ("kafka_original-partition", &[0, 0, 0, 1]),
    ]);
    let found = ["orders", "orders-retry", "other"].map(|it| partition_in(it, &spring));
    assert_eq!(found, [Some(258), Some(1), None]);
    let connect = headers(&[
        ("__connect.errors.topic", b"orders"),
        ("__connect.errors.partition", b"1234"),
    ]);
    assert_eq!(partition_in("orders", &connect), Some(1234));
}

fn retried() -> Headers {
    headers(&[
        ("traceparent", b"00-ab"),
        ("kafka_replyTopic", b"replies"),
        ("lagtop.redrives", b"2"),
        ("kafka_original-topic", b"orders"),
        ("kafka_original-partition", &[0, 0, 0, 3]),
        ("kafka_original-offset", &[0, 0, 0, 0, 0, 0, 0x12, 0x67]),
        ("kafka_original-timestamp", &[0, 0, 1, 0x9b, 0, 0, 0, 0]),
        ("kafka_original-timestamp-type", b"CreateTime"),
        ("kafka_dlt-original-consumer-group", b"billing"),
        ("retry_topic-attempts", &[0, 0, 0, 2]),
        ("retry_topic-backoff-timestamp", &[1, 0x9b, 0, 0, 0, 0]),
        ("kafka_original-topic", b"orders-retry"),
        ("kafka_original-partition", &[0, 0, 0, 1]),
        ("kafka_dlt-original-consumer-group", b"billing-retry"),
        (
            "kafka_exception-fqcn",
            b"o.s.ListenerExecutionFailedException",
        ),
        ("kafka_exception-cause-fqcn", b"java.net.ConnectException"),
        ("kafka_exception-message", b"refused\x1b[2J"),
        ("kafka_exception-stacktrace", b"at ..."),
        ("retry_topic-attempts", &[0, 0, 0, 3]),
    ])
}

#[test]
fn springs_retries_lead_back_to_the_first_topic() {
    let headers = retried();
    let letter = Letter::of(&headers).unwrap();
    assert_eq!(
        letter.to_string(),
        "from orders/3 at offset 4,711, by billing, after redrive 2: java.net.ConnectException: refused\\u{1b}[2J"
    );
    assert_eq!(letter.attempts, Some(3));
    let shown = |at: usize| {
        let (name, value) = headers.iter().nth(at).unwrap();
        header_value(name, value.unwrap())
    };
    let time = Timestamp(0x019b << 32).to_string();
    assert_eq!([0, 4, 6, 10].map(shown), ["00-ab", "3", &time, &time]);
}

#[test]
fn the_writer_of_the_last_failure_is_believed() {
    let mut all: Headers = (retried().iter().filter(|it| it.0 != REDRIVES.as_bytes())).collect();
    for (prefix, more, words) in [
        (
            "__connect.errors.",
            ["connector.name", "exception.class.name"],
            ", by connect-a: b",
        ),
        ("__streams.errors.", ["exception", "message"], ": a: b"),
        ("__dlq.errors.", ["group", "message"], ", by a: b"),
        ("dead-letter-", ["exception-class-name", "reason"], ": a: b"),
        ("lagtop.source.", ["group", "later"], ", by a"),
    ] {
        let names = ["topic", "partition", "offset"].into_iter().chain(more);
        for (name, value) in names.zip(["in", "1", "7", "a", "b"]) {
            all.push(&format!("{prefix}{name}"), value.as_bytes());
        }
        let letter = Letter::of(&all).unwrap();
        assert_eq!(letter.to_string(), format!("from in/1 at offset 7{words}"));
    }
}

fn letter_with(headers: Headers) -> Record {
    Record {
        offset: 0,
        timestamp: Some(Timestamp(9)),
        kind: RecordKind::Data,
        transaction: None,
        key: None,
        value: None,
        headers,
    }
}

#[test]
fn a_letter_goes_back_with_its_own_headers_and_is_no_letter_then() {
    let sent = redriven(
        letter_with(retried()),
        Some(Timestamp(5)),
        &mut BytesMut::new(),
    )
    .headers;
    let own = headers(&[
        ("traceparent", b"00-ab"),
        ("kafka_replyTopic", b"replies"),
        ("lagtop.source.timestamp", b"5"),
        ("lagtop.redrives", b"3"),
    ]);
    assert_eq!((Letter::of(&sent), &sent), (None, &own));
}

#[test]
fn a_name_that_is_no_text_goes_back_as_it_is() {
    let own: RawHeader = (b"tr\xe4ce", None);
    let sent = redriven(
        letter_with(retried().iter().chain([own]).collect()),
        None,
        &mut BytesMut::new(),
    );
    assert!(sent.headers.iter().any(|header| header == own));
}
