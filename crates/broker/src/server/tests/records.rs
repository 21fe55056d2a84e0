//! Produce, Fetch, ListOffsets and transactions.

use std::time::Duration;

use lagtop_common::{
    format::batch::{Codec, Producer},
    testing::disk::Fault,
    wire::ErrorCode,
};

use super::*;

#[tokio::test]
async fn every_version_of_fetch_reads_what_every_version_of_produce_wrote() {
    let broker = Broker::new(false);
    let sent = batch(Builder::new().compressed(Codec::Lz4), 5, 200);
    for (version, offset) in (3..=*versions::<ProduceRequestData>().end()).zip(0..) {
        let response = broker.ask(&produce(0, sent.clone()), version).await;
        assert_eq!(
            response.responses[0].partition_responses[0].base_offset,
            offset
        );
    }
    for version in versions::<FetchRequestData>() {
        let response = broker.ask(&fetch(&[0, 9, 0]), version).await;
        let [full, beyond, unknown] = &response.responses[0].partitions[..] else {
            panic!("{response:?}");
        };
        let records = full.records.as_ref().unwrap();
        assert!(records.starts_with(&sent) && records.len() == 7 * sent.len());
        assert_eq!(
            (full.high_watermark, &full.aborted_transactions),
            (7, &None)
        );
        assert_eq!((beyond.error_code, unknown.error_code), (1, 3));
        assert_eq!(beyond.records, Some(Bytes::new()));
    }
}

#[tokio::test]
async fn only_the_first_batch_of_a_reply_may_pass_its_limit() {
    let broker = Broker::new(false);
    for partition in [0, 0, 1] {
        broker
            .produce(partition, batch(Builder::new(), 5, 500))
            .await;
    }
    let size = batch(Builder::new(), 5, 500).len();
    for (reply_limit, partition_limit, expected) in [
        (10, 1 << 20, [size, 0]),
        (1 << 20, 128, [size, 0]),
        (1 << 20, size as i32, [size, size]),
    ] {
        let mut request = fetch(&[0, 0]).with_max_bytes(reply_limit);
        for partition in &mut request.topics[0].partitions {
            partition.partition_max_bytes = partition_limit;
        }
        let response = broker.ask(&request, 12).await;
        let partitions = response.responses[0].partitions.iter();
        let sizes = partitions.map(|it| it.records.as_ref().unwrap().len());
        assert_eq!(Vec::from_iter(sizes), expected);
    }
}

#[tokio::test]
async fn a_partition_that_a_fetch_repeats_is_read_once() {
    let broker = Broker::new(false);
    let mut request = fetch(&[9, 0]);
    request.topics.extend(fetch(&[0]).topics);
    let response = broker.ask(&request, 12).await;
    let answers = response.responses.iter().flat_map(|it| &it.partitions);
    let answers = answers.map(|it| (it.partition_index, it.error_code));
    assert_eq!(Vec::from_iter(answers), [(1, 0), (0, 0)]);
}

#[tokio::test]
async fn a_long_poll_waits_for_its_minimum() {
    let broker = Broker::new(false);
    let request = fetch(&[0, 0])
        .with_min_bytes(1_000)
        .with_max_wait_ms(600_000);
    let produce = async {
        for partition in [1, 0] {
            tokio::time::sleep(Duration::from_millis(20)).await;
            broker
                .produce(partition, batch(Builder::new(), 5, 600))
                .await;
        }
    };
    let (response, ()) = tokio::join!(broker.ask(&request, 12), produce);
    assert!(
        (response.responses[0].partitions.iter())
            .all(|it| it.records.as_ref().unwrap().len() > 600)
    );
}

#[tokio::test]
async fn bad_batches_are_refused_and_with_acks_0_close_the_connection() {
    let broker = Broker::new(false);
    let good = batch(Builder::new(), 5, 10);
    let mut flipped = good.to_vec();
    flipped[70] ^= 1;
    for (bytes, code) in [
        (flipped.into(), ErrorCode::CorruptMessage),
        (good.repeat(2).into(), ErrorCode::InvalidRecord),
        (
            batch(Builder::new(), 5, 2 << 20),
            ErrorCode::MessageTooLarge,
        ),
        (
            batch(Builder::new(), i64::MAX, 1),
            ErrorCode::InvalidTimestamp,
        ),
    ] {
        assert_eq!(broker.produce(0, bytes).await.error_code, code.code());
    }
    let unacknowledged = |partition| frame(&produce(partition, good.clone()).with_acks(0), 7);
    assert_eq!(broker.send(&unacknowledged(0)).await.unwrap(), "");
    assert!(broker.send(&unacknowledged(9)).await.is_err());
    assert_eq!(broker.produce(0, good).await.base_offset, 1);
}

#[tokio::test]
async fn under_sync_always_an_acknowledgement_means_durable() {
    let broker = Broker::new(true);
    let send = |partition| broker.produce(partition, batch(Builder::new(), 5, 10));
    let (first, second) = tokio::join!(send(0), send(1));
    assert_eq!((first.error_code, second.error_code), (0, 0));
    let disk = Arc::new(broker.disk.after_power_cut(0));
    let recovered = Engine::open(Options {
        disk,
        background: false,
        ..Options::new("/data")
    })
    .unwrap();
    let partitions = recovered.topic("orders").unwrap().snapshot().partitions;
    assert!(
        partitions
            .into_iter()
            .all(|bounds| bounds.unwrap().end == 1)
    );

    broker.disk.fail_after(0, Fault::SyncFails);
    assert_eq!(
        send(0).await.error_code,
        ErrorCode::KafkaStorageError.code()
    );
}

#[tokio::test]
async fn offsets_are_listed_by_kafkas_rules() {
    let broker = Broker::new(false);
    for time in [100, 300, 200] {
        broker.produce(0, batch(Builder::new(), time, 1)).await;
    }
    for version in versions::<ListOffsetsRequestData>() {
        let greatest = if version >= 7 { (0, 1) } else { (35, -1) };
        for (asked, expected) in [
            (&[-2][..], (0, 0)),
            (&[-1], (0, 3)),
            (&[150], (0, 1)),
            (&[301], (0, -1)),
            (&[-3], greatest),
            (&[-1, -2], (42, -1)),
        ] {
            let response = broker.ask(&list_offsets(asked), version).await;
            let answer = &response.topics[0].partitions[0];
            assert_eq!(
                (answer.error_code, answer.offset),
                expected,
                "{asked:?} in version {version}"
            );
        }
    }
}

#[tokio::test]
async fn an_aborted_transaction_is_listed_for_read_committed_in_every_version() {
    let broker = Broker::new(false);
    for version in versions::<EndTxnRequestData>() {
        let init = InitProducerIdRequestData::default()
            .with_transactional_id(Some(string("a")))
            .with_transaction_timeout_ms(60_000);
        let given = broker.ask(&init, version).await;
        let (id, epoch) = (given.producer_id, given.producer_epoch);
        for (partitions, codes) in [(vec![0, 9], &[55, 3][..]), (vec![0], &[0])] {
            let add = AddPartitionsToTxnRequestData {
                v3_and_below_transactional_id: string("a"),
                v3_and_below_producer_id: id,
                v3_and_below_producer_epoch: epoch,
                v3_and_below_topics: vec![
                    AddPartitionsToTxnTopic::default()
                        .with_name(string("orders"))
                        .with_partitions(partitions),
                ],
                ..Default::default()
            };
            let added = broker
                .ask(&add, version)
                .await
                .results_by_topic_v3_and_below;
            assert!(
                added[0]
                    .results_by_partition
                    .iter()
                    .map(|it| &it.partition_error_code)
                    .eq(codes)
            );
        }
        broker
            .produce(
                0,
                batch(
                    Builder::new().transactional(Producer { id, epoch }, 0),
                    5,
                    1,
                ),
            )
            .await;
        let abort = EndTxnRequestData::default()
            .with_transactional_id(string("a"))
            .with_producer_id(id);
        let fenced = broker
            .ask(&abort.clone().with_producer_epoch(epoch - 1), version)
            .await;
        assert_eq!(fenced.error_code, if version < 2 { 47 } else { 90 });
        assert_eq!(
            broker
                .ask(&abort.with_producer_epoch(epoch), version)
                .await
                .error_code,
            0
        );
    }
    for version in versions::<FetchRequestData>() {
        let response = broker
            .ask(&fetch(&[3]).with_isolation_level(1), version)
            .await;
        let aborted = response.responses[0].partitions[0]
            .aborted_transactions
            .iter()
            .flatten();
        assert!(
            aborted
                .map(|transaction| transaction.first_offset)
                .eq([2, 4, 6])
        );
    }
}
