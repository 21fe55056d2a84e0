//! A consumer that gives up on some records, and writes them away with Spring's headers.

use std::{ops::Range, time::Duration};

use lagtop_broker::client::{Header, NewRecord, Producer, Record, Result, TopicPartition};
use lagtop_common::format::checksum;

use super::scenarios::DEAD_LETTERS;

/// In the life of a consumer. It is over when the dashboard opens, so these records pass once they are sent back.
const OUTAGE: Range<Duration> = Duration::from_secs(40)..Duration::from_secs(60);
const ONE_TIMEOUT_IN: u32 = 5;
/// These fail however often they come.
const ONE_INVALID_IN: u32 = 1_000;

pub(super) fn ship(
    record: &Record,
    group: &str,
    age: Duration,
    producer: &mut Producer,
) -> Result<()> {
    let value = record.value.as_deref().unwrap_or_default();
    let (exception, message) = match checksum(&[value]) {
        hash if hash % ONE_INVALID_IN == 1 => (
            "com.shop.InvalidAddressException",
            "the postcode is not in this country",
        ),
        hash if hash % ONE_TIMEOUT_IN == 0 && OUTAGE.contains(&age) => (
            "java.net.SocketTimeoutException",
            "the carrier did not answer in 5000 ms",
        ),
        _ => return Ok(()),
    };
    let source = &record.partition;
    let added: [(&str, &[u8]); 6] = [
        ("original-topic", source.topic.as_bytes()),
        ("original-partition", &source.partition.to_be_bytes()),
        ("original-offset", &record.offset.to_be_bytes()),
        ("original-consumer-group", group.as_bytes()),
        ("exception-cause-fqcn", exception.as_bytes()),
        ("exception-message", message.as_bytes()),
    ];
    let mut headers = record.headers.clone();
    headers.extend(added.map(|(name, value)| Header {
        name: format!("kafka_dlt-{name}"),
        value: Some(value.to_vec().into()),
    }));
    let letter = NewRecord::new(value).key(record.key.as_deref().unwrap_or_default());
    let to = TopicPartition::new(DEAD_LETTERS, source.partition);
    producer
        .send_batch(&to, [letter.headers(&headers)])
        .map(drop)
}
