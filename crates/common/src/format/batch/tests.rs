use bytes::Bytes;

use super::*;
use crate::model::{Offset, RecordKind, Timestamp};

const CODECS: [Codec; 5] = [
    Codec::None,
    Codec::Gzip,
    Codec::Snappy,
    Codec::Lz4,
    Codec::Zstd,
];

fn three_records(mut builder: Builder) -> Bytes {
    let headers = [("trace", Some("7"))].into_iter().collect();
    builder.push_with(Timestamp(1_000), Some(b"a"), Some(&[7; 300]), &headers);
    builder.push(Timestamp(900), None, Some(b""));
    builder.push(Timestamp(1_100), Some(b"c"), None);
    builder.finish()
}

/// Lays batches end to end, as a log does.
fn log_of(batches: &[Bytes]) -> Bytes {
    let (mut log, mut next) = (Vec::new(), 0);
    for bytes in batches {
        let mut batch = Batch::first(bytes).unwrap();
        batch.header.place(next, 0);
        next = batch.header.next_offset();
        log.extend([batch.header.as_bytes(), batch.body].concat());
    }
    log.into()
}

fn offsets(decoded: &Decoded) -> Vec<Offset> {
    decoded.records.iter().map(|record| record.offset).collect()
}

#[test]
fn every_codec_round_trips() {
    for codec in CODECS {
        let bytes = three_records(Builder::new().compressed(codec));
        let mut batch = Batch::first(&bytes).unwrap();
        assert_eq!(batch.header.codec(), Ok(codec));
        assert_eq!(batch.validate(false), Ok(()));
        assert!(batch.validate(true).is_err(), "one record has no key");
        let records = decode(&bytes, &[], 0, 10).unwrap().records;
        assert_eq!(records[0].value.as_deref(), Some(&[7; 300][..]));
        assert_eq!(records[0].headers.last("trace"), Some(&b"7"[..]));
        assert_eq!(records[1].timestamp, Some(Timestamp(900)));
        assert_eq!((&records[1].key, &records[2].value), (&None, &None));
    }
}

#[test]
fn decoding_starts_and_stops_inside_batches_and_ignores_a_cut_off_one() {
    let log = log_of(&[(); 3].map(|()| three_records(Builder::new())));
    let some = decode(&log, &[], 2, 2).unwrap();
    assert_eq!((offsets(&some), some.next), (vec![2, 3], 4));
    let cut = decode(&log.slice(..log.len() - 1), &[], 4, 100).unwrap();
    assert_eq!((offsets(&cut), cut.next), (vec![4, 5], 6));
}

#[test]
fn aborted_records_and_markers_are_labelled() {
    use RecordKind::*;
    let producer = Producer { id: 9, epoch: 0 };
    let log = log_of(&[
        three_records(Builder::new().transactional(producer, 0)),
        marker(producer, false, Timestamp(1)),
        three_records(Builder::new().transactional(producer, 3)),
        marker(producer, true, Timestamp(1)),
    ]);
    let aborted = AbortedTransaction {
        producer_id: 9,
        first_offset: 0,
    };
    let records = decode(&log, &[aborted], 2, 100).unwrap().records;
    let kinds: Vec<_> = records.iter().map(|record| record.kind).collect();
    assert_eq!(
        kinds,
        [Aborted, AbortMarker, Data, Data, Data, CommitMarker]
    );
}

#[test]
fn a_thinned_batch_keeps_its_offsets() {
    for codec in CODECS {
        let bytes = three_records(Builder::new().compressed(codec));
        for kept in [vec![], vec![1], vec![0, 1, 2]] {
            let mut thinned = Vec::new();
            let batch = Batch::first(&bytes).unwrap();
            (batch.retain(&mut thinned, |record| kept.contains(&record.offset))).unwrap();
            let decoded = decode(&thinned.into(), &[], 0, 10).unwrap();
            assert_eq!((offsets(&decoded), decoded.next), (kept, 3));
        }
    }
}

#[test]
fn a_decompression_bomb_is_refused() {
    let mut builder = Builder::new().compressed(Codec::Zstd);
    builder.push(Timestamp(0), None, Some(&vec![0; MAX_DECOMPRESSED_BYTES]));
    let bytes = builder.finish();
    let outcome = Batch::first(&bytes).unwrap().validate(false);
    assert_eq!(outcome, Err(BatchError::TooLarge));
}

/// The checksum is made to fit each mutation, or nothing would get past it.
#[test]
fn mutated_batches_never_panic_and_what_validates_decodes() {
    let long = std::env::var_os("LAGTOP_LONG").is_some();
    let originals = CODECS.map(|codec| three_records(Builder::new().compressed(codec)));
    for seed in 0..if long { 1_000_000 } else { 5_000 } {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = originals[random.usize(..CODECS.len())].to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, random.u8(..)),
                2 => bytes[at] = 0xff,
                _ => bytes[at] = random.u8(..),
            }
        }
        if let Some((head, body)) = bytes.split_first_chunk_mut() {
            let mut header = Header(*head);
            header.seal(body);
            *head = header.0;
        }
        let _ = decode(&bytes.clone().into(), &[], 0, 100);
        if let Ok(mut batch) = Batch::first(&bytes)
            && batch.validate(false).is_ok()
        {
            let stored = [batch.header.as_bytes(), batch.body].concat();
            let count = decode(&stored.into(), &[], 0, 100).map(|all| all.records.len());
            assert_eq!(
                count,
                Ok(batch.header.record_count() as usize),
                "seed {seed}"
            );
        }
    }
}
