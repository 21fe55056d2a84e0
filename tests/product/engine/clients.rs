//! librdkafka's producer and admin client, unchanged.

use rdkafka::{
    admin::{
        AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication,
    },
    client::DefaultClientContext,
};

use super::*;

#[test]
fn every_codec_is_stored_as_it_came_and_read_back() {
    let home = Home::new();
    let server = home.serve();
    let value = "squeezable ".repeat(10_000);
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let settings = [("compression.type", codec), ("enable.idempotence", "true")];
        produce(&server, "orders", &[&value, &value], &settings).unwrap();
    }
    assert!(consume(&server, "orders") == vec![value.clone(); 8]);
    assert!(
        super::folder::segment(&home, "orders")
            .metadata()
            .unwrap()
            .len()
            < value.len() as u64
    );
}

#[tokio::test]
async fn a_topic_is_configured_and_then_compacted_in_the_background() {
    let home = Home::new();
    home.write_config("[engine]\nlog.cleaner.backoff.ms = 20\n\"log.flush.interval.ms\" = 20\n");
    let server = home.serve();
    let admin: AdminClient<DefaultClientContext> = config(&server, &[]).create().unwrap();
    let (options, topic) = (AdminOptions::new(), ResourceSpecifier::Topic("prices"));
    let new = NewTopic::new("prices", 1, TopicReplication::Fixed(1));
    assert!(admin.create_topics(&[new], &options).await.unwrap()[0].is_ok());
    let change = (AlterConfig::new(topic).set("cleanup.policy", "compact"))
        .set("segment.bytes", "1024")
        .set("min.cleanable.dirty.ratio", "0");
    assert!(admin.alter_configs(&[change], &options).await.unwrap()[0].is_ok());
    let described = admin
        .describe_configs(&[topic], &options)
        .await
        .unwrap()
        .remove(0)
        .unwrap();
    assert_eq!(
        described.get("cleanup.policy").unwrap().value.as_deref(),
        Some("compact")
    );

    let producer = producer(&server, &[("batch.num.messages", "1")]);
    let price = |number: usize| format!("{number:>600}");
    for (number, key) in ["tea", "coffee", "coffee", "coffee", "coffee", "milk"]
        .into_iter()
        .enumerate()
    {
        assert!(
            producer
                .send(BaseRecord::to("prices").key(key).payload(&price(number)))
                .is_ok()
        );
    }
    producer.flush(PATIENCE).unwrap();
    wait_until("compaction", || {
        consume(&server, "prices") == [0, 4, 5].map(price)
    });
}
