//! No frame may panic a handler, or leave a log that cannot be read.

use bytes::BufMut;
use futures_util::FutureExt;
use lagtop_common::{model::Isolation, wire::ErrorCode};

use super::*;
use crate::server::api;

fn mutated(random: &mut fastrand::Rng, originals: &[BytesMut]) -> BytesMut {
    let mut frame = originals[random.usize(..originals.len())].clone();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..frame.len());
        let any = random.u8(..);
        frame[at] = [0, 1, 0x7f, 0x80, 0xff, any][random.usize(..6)];
    }
    frame
}

/// Mostly zeros and ones, which decode as short lists and strings often enough to reach every handler.
fn invented(random: &mut fastrand::Rng) -> BytesMut {
    const BODY_BYTES: usize = 120;
    let apis: Vec<_> = api::all().collect();
    let api = apis[random.usize(..apis.len())];
    let mut frame = BytesMut::new();
    frame.put_u32(11 + BODY_BYTES as u32);
    frame.put_i16(api.key as i16);
    frame.put_i16(random.i16(api.versions.clone()));
    frame.put_bytes(0, 7);
    let alphabet: &[u8] = if random.bool() {
        &[0, 0, 0, 0, 0, 0, 0, 1]
    } else {
        &[0, 0, 1, 1, 2, 2, 0xff]
    };
    frame.extend((0..BODY_BYTES).map(|_| alphabet[random.usize(..alphabet.len())]));
    frame
}

#[tokio::test]
async fn mutated_and_invented_frames_are_answered_or_hung_up_on() {
    let records = batch(Builder::new(), 5, 3);
    let originals = [
        frame(&produce(0, records.clone()), 7),
        frame(&produce(0, records), 9),
        frame(&fetch(&[0, 0]), 4),
        frame(&fetch(&[0, 0]), 12),
        frame(&list_offsets(&[5]), 7),
        frame(&metadata("orders"), 12),
        frame(&create_topic("new").with_validate_only(true), 7),
    ];
    for seed in 0..if std::env::var_os("LAGTOP_LONG").is_some() {
        2_000
    } else {
        20
    } {
        let (broker, mut random) = (Broker::new(false), fastrand::Rng::with_seed(seed));
        for _ in 0..300 {
            let frame = if random.bool() {
                mutated(&mut random, &originals)
            } else {
                invented(&mut random)
            };
            let outcome = std::panic::AssertUnwindSafe(broker.send(&frame))
                .catch_unwind()
                .await;
            let panicked = match outcome {
                Ok(Err(Hangup::Engine(error))) => error.code == ErrorCode::UnknownServerError,
                other => other.is_err(),
            };
            assert!(!panicked, "seed {seed}: {frame:?}");
        }
        let partition = lagtop_common::model::TopicPartition::new("orders", 0);
        let read = (broker.shared.engine).read(
            &partition,
            0,
            usize::MAX,
            usize::MAX,
            Isolation::ReadUncommitted,
        );
        assert_eq!(
            read.unwrap().next,
            broker.shared.engine.bounds(&partition).unwrap().end
        );
    }
}
